// Transforms COLUMNS columns of RADIX points in workgroup memory. `src/fft/shader.rs` adds the
// constants, `transform_tile` and `place_of`.

// exp(-2 pi i k / parameters.len)
@group(0) @binding(3) var<storage, read> roots: array<vec2f>;
@group(0) @binding(4) var<storage, read> load_factors: array<vec2f>;
@group(0) @binding(5) var<storage, read> store_factors: array<vec2f>;

// The invocations that load or store one column.
const LANES = THREADS / COLUMNS;

var<workgroup> tile: array<vec2f, COLUMNS * RADIX>;

fn times(a: vec2f, b: vec2f) -> vec2f {
    return vec2f(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

fn times_minus_i(a: vec2f) -> vec2f {
    return vec2f(a.y, -a.x);
}

// Where along its line a tensor holds a point, or -1.
fn index_in(side: Side, point: u32) -> i32 {
    let is_high = point < side.len && point + side.high >= side.len;
    let high = select(-1, i32(side.low + side.high + point - side.len), is_high);
    let index = select(high, i32(point), point < side.low);
    let rolled = index + i32(side.roll);
    let count = i32(side.low + side.high);
    return select(select(rolled, rolled - count, rolled >= count), -1, index < 0);
}

// The windowed sample at a point of a frame.
fn load_framed(column: Column, point: i32) -> vec2f {
    let framing = parameters.framing;
    let last = framing.samples - 1;
    var index = column.frame * framing.hop_len + point - framing.pad_len;
    if framing.reflects != 0u {
        index = last - abs(last - abs(index));
    }
    let tap = point - framing.window_start;
    if index < 0 || index > last || tap < 0 || tap >= framing.window_len {
        return vec2f();
    }
    let weight = read_operand(column.operand + tap * parameters.operand.stride).x;
    return weight * (parameters.load_scale * read_input(column.input + index * parameters.input.stride));
}

fn load_held(column: Column, point: u32) -> vec2f {
    let index = index_in(parameters.input, point);
    if index < 0 {
        return vec2f();
    }
    let value = parameters.load_scale * read_input(column.input + index * parameters.input.stride);
    if HAS_OPERAND {
        let factor = read_operand(column.operand + index * parameters.operand.stride);
        return times(value, factor * vec2f(1.0, parameters.operand.imaginary_sign));
    }
    return value;
}

fn load(column: Column, point: u32) -> vec2f {
    if point >= parameters.input.len {
        return vec2f();
    }
    var value: vec2f;
    if FRAMES {
        value = load_framed(column, i32(point));
    } else if MIRRORS {
        let image = (parameters.input.len - point) % parameters.input.len;
        value = load_held(column, min(point, image));
        value.y = select(select(value.y, -value.y, image < point), 0.0, image == point);
    } else {
        value = load_held(column, point);
    }
    value.y *= parameters.input.imaginary_sign;
    if HAS_LOAD_FACTORS {
        value = times(value, load_factors[point]);
    }
    return value;
}

// Whether the line of a column is its own mirror image along the other transformed axes.
fn is_real_line(number: u32) -> bool {
    var rest = number;
    var is_real = true;
    for (var position = 0u; position < parameters.rank; position++) {
        let axis = parameters.axes[position];
        let index = i32(rest % axis.len);
        rest /= axis.len;
        is_real &= axis.own_images[0] < 0 || index == axis.own_images[0] || index == axis.own_images[1];
    }
    return is_real;
}

// By its bits, since a shader's arithmetic may lose the sign of a zero.
fn with_positive_zeros(value: vec2f) -> vec2f {
    let bits = bitcast<vec2u>(value);
    return bitcast<vec2f>(select(bits, vec2u(), bits == vec2u(0x80000000u)));
}

fn store(column: Column, point: u32, bin: vec2f, has_real_bins: bool) {
    let index = index_in(parameters.output, point);
    if index >= 0 {
        var value = bin;
        if HAS_STORE_FACTORS {
            value = times(value, store_factors[point]);
        }
        value *= parameters.store_scale * vec2f(1.0, parameters.output.imaginary_sign);
        if TRANSFORMS {
            value = with_positive_zeros(value);
        }
        if has_real_bins && (point == 0u || 2u * point == parameters.output.len) {
            value.y = parameters.real_bin_zero;
        }
        write_output(column.output + index * parameters.output.stride, value);
    }
}

// An invocation's column of the tile, and its lane, such that neighbours touch neighbouring memory.
fn share(side: Side, thread: u32) -> vec2u {
    let along = vec2u(thread / LANES, thread % LANES);
    return select(vec2u(thread % COLUMNS, thread / COLUMNS), along, side.is_along_columns != 0u);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let first = (id.x + id.y * groups.x) * COLUMNS;
    let gap = parameters.len / RADIX;

    let loaded = share(parameters.input, thread);
    let source = locate(min(first + loaded.x, parameters.columns - 1u));
    for (var place = loaded.y; place < RADIX; place += LANES) {
        var value = load(source, source.point + place * gap);
        if JOINS {
            value = times(value, roots[source.point % parameters.done * place * (gap / parameters.done)]);
        }
        tile[loaded.x * RADIX + place] = value;
    }
    workgroupBarrier();

    transform_tile(thread);

    let stored = share(parameters.output, thread);
    if first + stored.x < parameters.columns {
        let column = locate(first + stored.x);
        let start = column.point / parameters.done * parameters.done * RADIX + column.point % parameters.done;
        let has_real_bins = HAS_REAL_BINS && is_real_line(first + stored.x);
        for (var bin = stored.y; bin < RADIX; bin += LANES) {
            store(column, start + bin * parameters.done, tile[stored.x * RADIX + place_of(bin)], has_real_bins);
        }
    }
}
