// The end of an inverse STFT, which adds up the windowed frames at each sample.

const LEAST_NORMAL = 0x1p-126f;

var<workgroup> peaks: array<f32, THREADS>;

fn weight_at(tap: i32) -> f32 {
    return read_operand(parameters.operand.start + tap * parameters.operand.stride).x;
}

// The size of the window's largest finite weight. The whole workgroup finds it together.
fn window_peak(thread: u32) -> f32 {
    var peak = 0.0;
    for (var tap = i32(thread); tap < parameters.framing.window_len; tap += i32(THREADS)) {
        let size = bitcast<u32>(weight_at(tap)) & 0x7fffffffu;
        peak = max(peak, bitcast<f32>(select(0u, size, size < 0x7f800000u)));
    }
    peaks[thread] = peak;
    workgroupBarrier();
    for (var gap = THREADS / 2u; gap > 0u; gap /= 2u) {
        if thread < gap {
            peaks[thread] = max(peaks[thread], peaks[thread + gap]);
        }
        workgroupBarrier();
    }
    return peaks[0];
}

// `shrink` brings the window's peak to about 1, which keeps its squares in range.
fn write_sample(column: Column, shrink: f32, envelope_floor: f32) {
    let framing = parameters.framing;
    // The sample lies under the window's tap `reach - frame * hop_len`.
    let reach = i32(column.point) + framing.pad_len - framing.window_start;
    var sum = 0.0;
    var envelope = 0.0;
    if reach >= 0 {
        for (var frame = min(reach / framing.hop_len, framing.frame_count - 1); frame >= 0; frame--) {
            let tap = reach - frame * framing.hop_len;
            if tap >= framing.window_len {
                break;
            }
            let weight = shrink * weight_at(tap);
            sum += weight * read_input(column.input + frame * framing.frame_len + framing.window_start + tap).x;
            envelope += weight * weight;
        }
    }
    if framing.divides != 0u {
        sum = select(sum / envelope * shrink, 0.0, envelope <= envelope_floor);
    }
    write_output(column.output + i32(column.point) * parameters.output.stride, vec2f(sum * parameters.store_scale, 0.0));
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    var shrink = 1.0;
    var envelope_floor = 0.0;
    if parameters.framing.divides != 0u {
        let peak = window_peak(thread);
        shrink = 1.0 / clamp(peak, LEAST_NORMAL, 1.0 / LEAST_NORMAL);
        let shrunk = peak * shrink;
        envelope_floor = RELATIVE_FLOOR * (shrunk * shrunk);
    }
    let first = (id.x + id.y * groups.x) * THREADS + thread;
    for (var number = first; number < parameters.columns; number += groups.x * groups.y * THREADS) {
        write_sample(locate(number), shrink, envelope_floor);
    }
}
