// What every pass is told at run time. `src/fft/parameters.rs` writes it. Starts and strides count real numbers.

struct Parameters {
    columns: u32,
    rank: u32,
    // The points of a line.
    len: u32,
    // The length of the transforms that earlier passes have finished.
    done: u32,
    input: Side,
    operand: Side,
    output: Side,
    load_scale: f32,
    store_scale: f32,
    // The imaginary part of a real bin.
    real_bin_zero: f32,
    framing: Framing,
    axes: array<Axis>,
}

// One tensor, along a line. Of `len` points it holds the first `low`, and then the last `high`.
struct Side {
    start: i32,
    stride: i32,
    len: u32,
    low: u32,
    high: u32,
    // Those points lie this many places further on, and wrap round.
    roll: u32,
    // How far an imaginary part lies after its real part.
    imaginary: i32,
    imaginary_sign: f32,
    // Whether a column's points are nearer in memory than the same point of the next column.
    is_along_columns: u32,
}

struct Framing {
    hop_len: i32,
    pad_len: i32,
    samples: i32,
    frame_len: i32,
    frame_count: i32,
    window_start: i32,
    window_len: i32,
    reflects: u32,
    divides: u32,
}

// Where a column's line starts in each tensor, its first point in that line, and the line's frame.
struct Column {
    input: i32,
    operand: i32,
    output: i32,
    point: u32,
    frame: i32,
}

// Columns are numbered over these, the finest first.
struct Axis {
    len: u32,
    step: Column,
    // Along an axis that an earlier pass transformed, the indices of the bins that are their own
    // mirror images. Along any other, -1.
    own_images: array<i32, 2>,
}

@group(0) @binding(0) var<storage, read> parameters: Parameters;
@group(0) @binding(1) var<storage, read> input: array<u32>;
@group(0) @binding(2) var<storage, read> operand: array<u32>;

fn locate(number: u32) -> Column {
    var column = Column(parameters.input.start, parameters.operand.start, parameters.output.start, 0u, 0);
    var rest = number;
    for (var position = 0u; position < parameters.rank; position++) {
        let axis = parameters.axes[position];
        let index = i32(rest % axis.len);
        rest /= axis.len;
        column.input += index * axis.step.input;
        column.operand += index * axis.step.operand;
        column.output += index * axis.step.output;
        column.point += u32(index) * axis.step.point;
        column.frame += index * axis.step.frame;
    }
    return column;
}
