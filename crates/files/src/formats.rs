//! Names a file that is not of the format that was asked for.

/// Formats that have a mark of their own: its place, the mark, and what to call such a file.
const MARKS: &[(usize, &[u8], &str)] = &[
    // These three start with a number, which may look like any of the others.
    (4, b"\0\0\0\0{\"", "it is a safetensors file"),
    (4, b"ORTM", "it is in ONNX Runtime's own format (.ort)"),
    (4, b"TFL3", "it is a TensorFlow Lite model"),
    (0, b"\x93NUMPY", "it is a NumPy array (.npy)"),
    (0, b"PK\x03\x04", "it is a zip archive, such as a PyTorch checkpoint or an .npz file"),
    (0, b"dftopsmd", "it is a dftops module"),
    (0, b"ftrt", "it is a TensorRT engine"),
    (0, b"ptrt", "it is a TensorRT engine"),
    (0, b"GGUF", "it is a GGUF file"),
    (0, b"\x89HDF\r\n", "it is an HDF5 file"),
    (0, b"MATLAB ", "it is a MATLAB file"),
    (0, b"\x1f\x8b\x08", "it is compressed with gzip"),
    (257, b"ustar", "it is a tar archive"),
    (8, b"WAVE", "it is a WAV file"),
    (0, b"fLaC", "it is a FLAC file"),
    (0, b"\x89PNG", "it is a PNG image"),
    (0, b"\xff\xd8\xff", "it is a JPEG image"),
];

/// So much of a file tells whether it is text.
const SAMPLE_BYTES: usize = 1024;

/// What a file surely is, as a clause. ONNX's binary files have no mark, so they give `None`.
pub fn describe(bytes: &[u8]) -> Option<&'static str> {
    let has = |place: usize, mark| bytes.get(place..).is_some_and(|rest| rest.starts_with(mark));
    let marked = MARKS.iter().find(|&&(place, mark, _)| has(place, mark));
    describe_text(bytes)
        .or(marked.map(|&(_, _, clause)| clause))
        .or(is_pickle(bytes).then_some("it is a pickle, such as a PyTorch checkpoint"))
}

/// As [`describe`], for a file that could not be read.
pub fn describe_unreadable(bytes: &[u8]) -> &'static str {
    describe(bytes).unwrap_or("it is damaged, cut short, or of another format")
}

/// The protocol's number, and then an instruction that can come first.
fn is_pickle(bytes: &[u8]) -> bool {
    matches!(bytes, [0x80, 2..=5, b'}' | b']' | b'(' | b'c' | 0x8a | 0x95, ..])
}

pub fn is_text(bytes: &[u8]) -> bool {
    describe_text(bytes).is_some()
}

fn describe_text(bytes: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(SAMPLE_BYTES)]).to_lowercase();
    if text.contains(|it: char| it.is_control() && !it.is_whitespace()) {
        return None;
    }
    let text = text.trim_start_matches('\u{feff}').trim_start();
    // ONNX's own syntax opens with `<`, its JSON with `{"`, and protobuf's text with the field.
    let first_word = text.trim_start_matches(|it: char| it.is_whitespace() || "<{\"".contains(it));
    let is_onnx = ["ir_version", "irversion"].iter().any(|field| first_word.starts_with(field));
    Some(match text {
        "" if bytes.len() <= SAMPLE_BYTES => "it is empty",
        _ if is_onnx => "it is an ONNX model as text, which onnx.load and onnx.save convert",
        _ if text.starts_with("version https://git-lfs") => {
            "it is a Git LFS pointer, so run git lfs pull"
        }
        _ if text.starts_with("<!doctype html") || text.starts_with("<html") => {
            "it is a web page, so download the file itself"
        }
        _ if text.contains(char::REPLACEMENT_CHARACTER) => return None,
        _ => "it is text",
    })
}
