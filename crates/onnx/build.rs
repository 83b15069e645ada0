//! Generates the message types, with no need of `protoc`.

fn main() {
    println!("cargo::rerun-if-changed=onnx.proto");
    protobuf_codegen::Codegen::new()
        .pure()
        // Tensors then point into the file's contents. Many small copies would fragment the host's heap.
        // The lite runtime leaves out reflection, which is slow to compile.
        .customize(protobuf_codegen::Customize::default().tokio_bytes(true).lite_runtime(true))
        .include(".")
        .input("onnx.proto")
        .cargo_out_dir("schema")
        .run_from_script();
}
