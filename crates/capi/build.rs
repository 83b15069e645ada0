//! Chooses GNU's linker. Unlike LLD, it also drops the unwinding tables of the code that it leaves
//! out, which in the wheel is all of WebGPU.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-fuse-ld=bfd");
    }
}
