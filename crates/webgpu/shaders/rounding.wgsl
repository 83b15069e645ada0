// The bits of a half-precision number, for the transforms and the general kernels alike.

fn is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

// To the nearest, ties to even. pack2x16float may round either way, and need not overflow.
fn to_float16(x: f32) -> u32 {
    let bits = bitcast<u32>(x) & 0x7fffffffu;
    let normal = min((bits + 0xfffu + ((bits >> 13u) & 1u) - 0x38000000u) >> 13u, 0x7c00u);
    let size = select(normal, u32(round(abs(x) * 16777216.0)), bits < 0x38800000u);
    return select(size, 0x7e00u, is_nan(x)) | ((bitcast<u32>(x) >> 16u) & 0x8000u);
}

fn to_bfloat16(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    return select((bits + 0x7fffu + ((bits >> 16u) & 1u)) >> 16u, 0x7fffu, is_nan(x));
}
