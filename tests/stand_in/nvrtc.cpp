// The stand-in for NVRTC, which compiles the same source for the host. If STAND_IN_NVRTC is the
// path of a real NVRTC, it hands the source to that.
//
// STAND_IN_EDIT is a sed script to run over the source and its headers first: tests plant their
// faults in kernels with it. STAND_IN_STALL names a file: a compilation waits while that exists.

#include <nvrtc.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "device.hpp"

namespace fs = std::filesystem;

struct _nvrtcProgram {
    std::vector<std::pair<std::string, std::string>> files;  // the source, then its headers
    std::string log, cubin;
};

namespace {

std::string contents(fs::path const& path) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return text.str();
}

nvrtcResult call(char const* function, std::function<void()> const& body) {
    return stand_in::entry(function, body) == CUDA_SUCCESS ? NVRTC_SUCCESS
                                                           : NVRTC_ERROR_INTERNAL_ERROR;
}

// A shell command that turns `source` into the file `cubin`.
std::string compiler(std::string const& source, int architecture,
                     std::vector<std::string> const& options) {
    fs::path const real = stand_in::setting("STAND_IN_NVRTC");
    if (real.empty()) {
        return "'" SOURCE_DIR "/compile' " + source + " " + std::to_string(architecture) +
               " cubin '" BUILD_DIR "/driver/libcuda.so.1'";
    }
    std::string command = "LD_LIBRARY_PATH='" + real.parent_path().string() +
                          "' '" BUILD_DIR "/real_nvrtc' \"$STAND_IN_NVRTC\" " + source +
                          " cubin -I.";
    for (auto const& option : options) command += " '" + option + "'";
    return command;
}

// The real NVRTC's destructors free what a compilation is using.
struct Compiling {
    static inline std::atomic<int> count;
    static inline pid_t process;
    Compiling() { ++count, process = getpid(); }
    ~Compiling() { --count; }
};

struct ExitCheck {
    ~ExitCheck() {
        if (Compiling::count == 0 || Compiling::process != getpid()) return;
        std::fputs("stand-in: the process exits during a compilation\n", stderr);
        std::abort();
    }
} const exit_check;

#define ENTRY(...) return call(__func__, [&] { __VA_ARGS__; })

}  // namespace

nvrtcResult nvrtcVersion(int* major, int* minor) { ENTRY(*major = 13, *minor = 0); }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, char const* source, char const* name,
                               int header_count, char const* const* headers,
                               char const* const* header_names) {
    return call(__func__, [&] {
        *program = new _nvrtcProgram{{{name, source}}, {}, {}};
        for (int h = 0; h < header_count; ++h)
            (*program)->files.emplace_back(header_names[h], headers[h]);
        stand_in::count("live objects");
    });
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
    ENTRY(delete *program; stand_in::count("live objects", -1));
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count,
                                char const* const* options) {
    int architecture = 0;
    for (int o = 0; o < option_count; ++o) {
        std::sscanf(options[o], "--gpu-architecture=sm_%d", &architecture);
    }
    if (architecture < 75) return NVRTC_ERROR_INVALID_OPTION;  // and only a real one gives a cubin
    // The real compiler takes no time to speak of on this kernel, whose cubin is never used.
    if (program->files[0].second.find("void warm_up(") != std::string::npos) return NVRTC_SUCCESS;
    if (nvrtcResult status = call(__func__, [] { stand_in::count("compilations"); })) return status;
    Compiling const compiling;
    while (fs::exists(stand_in::setting("STAND_IN_STALL"))) usleep(1000);

    std::string folder = fs::temp_directory_path() / "stand-in-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) return NVRTC_ERROR_INTERNAL_ERROR;
    for (auto const& [name, text] : program->files) std::ofstream(fs::path(folder) / name) << text;
    std::string const command =
        "cd '" + folder + "' && sed -i -e \"$STAND_IN_EDIT\" * && " +
        compiler(program->files[0].first, architecture, {options, options + option_count}) +
        " 2>log";
    bool const succeeded = std::system(command.c_str()) == 0;
    program->log = contents(fs::path(folder) / "log");
    program->cubin = contents(fs::path(folder) / "cubin");
    fs::remove_all(folder);
    return succeeded ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
    ENTRY(*size = program->log.size() + 1);
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
    ENTRY(std::strcpy(log, program->log.c_str()));
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
    ENTRY(*size = program->cubin.size());
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) {
    ENTRY(program->cubin.copy(cubin, program->cubin.size()));
}
