# Shared by the scripts: sourcing it moves to the repository's root. All that they fetch or build
# goes under target/.

set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
export CARGO_TARGET_DIR=$root/target
tools=$root/target/tools
# For pytest. Each worker may load PyTorch, so more would ask for much memory.
two_workers=(--numprocesses 2 --dist worksteal)

# Ends a part of the tests that this machine cannot run. scripts/test says so, or in CI fails.
cannot_run() {
    echo "cannot run: $*" >&2
    exit 77
}

# once FUNCTION: skips what this run of scripts/test has done already.
once() {
    if [[ -z ${TEST_RUN:-} || ! -e $TEST_RUN/$1 ]]; then
        "$1" >&2
        [[ -z ${TEST_RUN:-} ]] || touch "$TEST_RUN/$1"
    fi
}

# Installs Debian packages, where we may.
install_packages() {
    if (($#)) && ((EUID == 0)) && command -v apt-get >/dev/null; then
        (apt-get update -qq && apt-get install -qq -y --no-install-recommends "$@") >&2 || true
    fi
}

# need COMMAND [DEBIAN_PACKAGE...]: installs the packages where we may, and else gives up.
need() {
    local command=$1
    shift
    command -v "$command" >/dev/null || install_packages "$@"
    command -v "$command" >/dev/null || cannot_run "$command is missing${1:+; install $*}"
}

# Sees to a Vulkan driver for WebGPU. Mesa's include lavapipe, which runs on the CPU.
need_lavapipe() {
    local drivers='/usr/share/vulkan/icd.d/*.json'
    compgen -G "$drivers" >/dev/null || install_packages mesa-vulkan-drivers libvulkan1
    compgen -G "$drivers" >/dev/null || cannot_run "there is no Vulkan driver; install mesa-vulkan-drivers libvulkan1"
}

need_chromium() {
    need chromium chromium
}

# Prints the folder of conda-forge's Rust. It has the other targets, and is the oldest version that
# must build the project.
cross_rust() {
    local rust=$tools/rust-1.94
    if [[ ! -x $rust/bin/cargo ]]; then
        need micromamba
        micromamba create -q -y -p "$rust" -c conda-forge rust=1.94.0 \
            rust-std-{aarch64-unknown-linux-gnu,wasm32-unknown-unknown}=1.94.0 >/dev/null ||
            cannot_run "Rust 1.94 could not be installed"
    fi
    echo "$rust"
}

uv() {
    if [[ ! -x $tools/uv/bin/uv ]]; then
        need python3 python3 python3-venv
        python3 -m venv "$tools/uv" >&2 && "$tools/uv/bin/pip" install -q uv==0.13.15 >&2 ||
            cannot_run "uv could not be installed"
    fi
    "$tools/uv/bin/uv" "$@"
}

# python_env NAME: prints the path of an environment that holds tests/requirements/NAME.txt.
python_env() {
    local env=$root/target/envs/$1 requirements=$root/tests/requirements/$1.txt
    if ! cmp -s "$requirements" "$env/requirements.txt"; then
        echo "setting up the Python environment $1" >&2
        uv venv -q --clear --python python3 "$env" >&2 &&
            uv pip install -q --python "$env" -r "$requirements" >&2 ||
            cannot_run "the packages of $requirements could not be installed"
        cp "$requirements" "$env/requirements.txt"
    fi
    echo "$env"
}

# python_packages NAME: prints that environment's site-packages.
python_packages() {
    local env
    env=$(python_env "$1") || exit
    echo "$env"/lib/python3*/site-packages
}

# Also leaves libdftops.so and libtrt_dft_plugins.so in target/release.
build_wheel() {
    local light
    light=$(python_env light)
    rm -rf build target/wheel
    uv build -q --wheel --no-build-isolation --python "$light" --out-dir target/wheel
}

# install_wheel NAME...: builds the wheel, and installs it in those environments.
install_wheel() {
    local name env
    once build_wheel
    for name; do
        env=$(python_env "$name")
        uv pip install -q --python "$env" --no-deps --reinstall target/wheel/*.whl
    done
}

# install_harmonics NAME: puts torch-harmonics into that environment. It asks for PyTorch 2.14, and
# works with ours. The older releases that allow ours fail to import.
install_harmonics() {
    uv pip install -q --python "$(python_env "$1")" --no-deps torch-harmonics==0.9.4
}

# Cargo gives a crate the features that all the chosen packages ask of it, and compiles it again for
# each other choice. So the scripts keep to one choice for each profile: the next two functions.

# cargo_dev SUBCOMMAND ARGUMENT...: Cargo on every package, in the dev profile.
cargo_dev() {
    PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1 cargo "$1" --locked --workspace "${@:2}"
}

# build_release ARGUMENT...: builds a program or an example from the crates of the wheel.
build_release() {
    local wheel_packages=(dftops-python dftops-capi trt-dft-plugins) # as in setup.py
    cargo build -q --locked --release "${wheel_packages[@]/#/--package=}" "$@"
}

# test_program SOURCE: builds the integration test in that file, and prints its path.
test_program() {
    cargo_dev test -q --test "$(basename "$1" .rs)" --no-run --message-format json-render-diagnostics |
        grep -F "/$1\"" | grep -oP '"executable":"\K[^"]+'
}

# Builds the plugin library with Rust's debug checks, and prints its path. `cargo build` would choose
# other features, so this asks for the test `replay`, which depends on the library.
debug_plugin() {
    cargo_dev test -q --test replay --no-run --message-format json-render-diagnostics |
        grep -oP '[^"]+/libtrt_dft_plugins\.so(?=")'
}

# Lists the Python sources whose types cannot be checked without PyTorch.
sources_with_torch() {
    grep -rlE --include='*.py' '^\s*(import|from) (torch|dftops\.torch|blocks|exports)\b' \
        python benches examples scripts web/demo
}

# crate_source NAME VERSION: prints the folder of a crate that is wanted for its files alone.
crate_source() {
    local home=$tools/crates/$1-$2
    if [[ ! -d $home/vendor/$1 ]]; then
        mkdir -p "$home/src" && touch "$home/src/lib.rs"
        printf '[package]\nname = "fetch"\nedition = "2024"\n[dependencies]\n%s\n[workspace]\n' \
            "$1 = { version = \"=$2\", default-features = false }" >"$home/Cargo.toml"
        (cd "$home" && cargo vendor -q >/dev/null) || cannot_run "the crate $1 could not be fetched"
    fi
    echo "$home/vendor/$1"
}

# Prints the folder of NVIDIA's CUDA headers.
cuda_include() {
    local packages
    packages=$(python_packages cuda13) || exit
    echo "$packages/nvidia/cu13/include"
}

# Builds the stand-ins for the driver, cuFFT and NVRTC into target/stand-in.
build_stand_ins() {
    local include
    include=$(cuda_include)
    need g++ g++
    need make make
    flock target make -s -j2 -C tests/stand_in OUT="$root/target/stand-in" CUDA_INCLUDE="$include" "$@" >&2
}

# `cargo test`, with each test program run on the stand-ins.
test_on_stand_in() {
    build_stand_ins
    cargo_dev test --config "target.'cfg(unix)'.runner=['$root/scripts/on-stand-in']" "$@"
}

# The same, with the real compiler's machine code.
test_on_machine_code() {
    build_stand_ins machine-code
    cargo_dev test --config "target.'cfg(unix)'.runner=['$root/scripts/on-stand-in','--machine-code']" "$@"
}

# Runs a program on the stand-ins, and fails on a bad access or a leak.
under_valgrind() {
    need valgrind valgrind
    DFTOPS_BACKGROUND=0 scripts/on-stand-in valgrind -q --error-exitcode=1 --suppressions=tests/stand_in/valgrind.supp \
        --leak-check=full --{show,errors-for}-leak-kinds=definite "$@"
}

# build_plugin_hosts [FOLDER MAKE_ARGUMENT...]: builds plugin-host/10/host and 11/host in that folder,
# or in target/. NVIDIA's headers ship in the crate trtx-sys, where those of TensorRT-RTX 1.3 have the
# ABI of TensorRT 10.
build_plugin_hosts() {
    local headers include version out=${1:-$root/target}
    headers=$(crate_source trtx-sys 0.9.1)/TensorRT-Headers
    include=$(cuda_include)
    build_stand_ins OUT="$out/stand-in" "${@:2}"
    for version in 10:TRT-RTX-1.3 11:TRT-Enterprise-11.4; do
        make -s -j2 -C tests/plugin_host MAJOR="${version%:*}" OUT="$out/plugin-host/${version%:*}" \
            TENSORRT_INCLUDE="$headers/${version#*:}" CUDA_INCLUDE="$include" \
            DRIVER="$out/stand-in/driver/libcuda.so.1" "${@:2}" >&2
    done
}

rebuild_web() {
    "$root/scripts/build-web"
    [[ -z ${TEST_RUN:-} ]] || rm -f "$TEST_RUN/build_wheel" # An earlier wheel lacks the page.
}

# Builds the npm package and its pages into web/dist.
build_web() {
    once rebuild_web
}
