//! How the library is linked.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // ONNX Runtime closes the library with each session, which would leak the plans every time.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
        // Unlike LLD, GNU's linker drops the unwinding tables of the code that it leaves out, which in
        // the wheel is all of WebGPU.
        println!("cargo::rustc-link-arg-cdylib=-fuse-ld=bfd");
    }
}
