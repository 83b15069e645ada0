// What generated WGSL kernels call. Each gets only the paragraphs that it needs. WGSL lets its own
// log and trigonometry be far less exact than a model needs, and lets a compiler assume no NaN.

// A constant expression may not be infinite, and a call is not one.
fn from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits);
}

fn max_of(a: f32, b: f32) -> f32 {
    return select(select(max(a, b), b, is_nan(b)), a, is_nan(a));
}

fn min_of(a: f32, b: f32) -> f32 {
    return select(select(min(a, b), b, is_nan(b)), a, is_nan(a));
}

fn div_of(a: i32, b: i32) -> i32 {
    return select(a / b, 0, b == 0);
}

// By long division, in which every step is exact. WGSL's own rounds the quotient.
fn rem_of(a: f32, b: f32) -> f32 {
    if ((bitcast<u32>(a) & 0x7fffffffu) >= 0x7f800000u || is_nan(b) || b == 0.0) {
        return from_bits(0x7fc00000u);
    }
    var rest = abs(a);
    var part = abs(b);
    while (part <= rest - part) {
        part *= 2.0;
    }
    while (rest >= abs(b)) {
        rest -= select(0.0, part, rest >= part);
        part *= 0.5;
    }
    return bitcast<f32>(bitcast<u32>(rest) | (bitcast<u32>(a) & 0x80000000u));
}

fn whole_power(base: i32, exponent: i32) -> i32 {
    var power = i32(exponent >= 0 || base == 1 || base == -1);
    var square = base;
    for (var bits = u32(abs(exponent)); bits != 0u; bits >>= 1u) {
        power *= select(1, square, (bits & 1u) == 1u);
        square *= square;
    }
    return power;
}

fn pow_of(base: f32, exponent: f32) -> f32 {
    if (exponent == 0.0 || base == 1.0) {
        return 1.0;
    }
    if (base < 0.0 && exponent != floor(exponent)) {
        return from_bits(0x7fc00000u);
    }
    let at_zero = select(from_bits(0x7f800000u), 0.0, exponent > 0.0);
    let size = select(pow(abs(base), exponent), at_zero, base == 0.0);
    return select(size, -size, base < 0.0 && abs(exponent % 2.0) == 1.0);
}

// Near 1, by the series of 2 atanh((x - 1) / (x + 1)).
fn log_of(x: f32) -> f32 {
    let s = (x - 1.0) / (x + 1.0);
    let q = s * s;
    let tail = 1.0 / 7 + q * (1.0 / 9 + q * (1.0 / 11 + q / 13));
    let near = 2.0 * s * (1.0 + q * (1.0 / 3 + q * (1.0 / 5 + q * tail)));
    return select(log(x), near, x > 0.5 && x < 2.0);
}

// sin(x + quarters * pi / 2). The first two parts of pi / 2 are short, so their multiples are exact.
fn turned_sine(x: f32, quarters: i32) -> f32 {
    let n = round(x * 0.63661977);
    let r = fma(n, -7.54979e-8, fma(n, -4.837513e-4, fma(n, -1.5703125, x)));
    let q = r * r;
    let sine = r + r * q * (-1.0 / 6 + q * (1.0 / 120 + q * (-1.0 / 5040 + q / 362880)));
    let cosine = 1.0 + q * (-0.5 + q * (1.0 / 24 + q * (-1.0 / 720 + q / 40320)));
    let turn = i32(n) + quarters;
    let size = select(sine, cosine, (turn & 1) == 1);
    return select(select(size, -size, (turn & 2) == 2), sin(x + f32(quarters) * 1.5707964), abs(x) > 1e5);
}

fn sin_of(x: f32) -> f32 {
    return turned_sine(x, 0);
}

fn cos_of(x: f32) -> f32 {
    return turned_sine(x, 1);
}

// Two reflections bring the argument within tan(pi / 8) of zero, for Taylor's series.
fn atan_of(x: f32) -> f32 {
    let t = select(abs(x), 1.0 / abs(x), abs(x) > 1.0);
    let r = select(t, (t - 1.0) / (t + 1.0), t > 0.41421357);
    let q = r * r;
    let tail = 1.0 / 9 - q * (1.0 / 11 - q * (1.0 / 13 - q / 15));
    let series = r - r * q * (1.0 / 3 - q * (1.0 / 5 - q * (1.0 / 7 - q * tail)));
    let near = series + select(0.0, 0.7853982, t > 0.41421357);
    return select(sign(x) * select(near, 1.5707964 - near, abs(x) > 1.0), x, is_nan(x));
}

fn tanh_of(x: f32) -> f32 {
    let q = x * x;
    let near = x + x * q * (-1.0 / 3 + q * (2.0 / 15 + q * (-17.0 / 315 + q * 62 / 2835)));
    let far = sign(x) * (1.0 - 2.0 / (exp(2.0 * min(abs(x), 10.0)) + 1.0));
    return select(select(far, near, abs(x) < 0.3), x, is_nan(x));
}

fn erf_of(x: f32) -> f32 {
    let square = x * x;
    let far = min(abs(x), 4.0);
    let inside = x * (ERF_NEAR);
    let outside = sign(x) * (1.0 - exp(ERF_FAR));
    return select(select(outside, inside, far < 1.0), x, is_nan(x));
}

// Other threads write the rest of the word.
fn store_packed(place: i32, width: u32, value: u32) {
    let shift = u32(place) * width % 32u;
    let word = u32(place) / (32u / width);
    let mask = ((1u << width) - 1u) << shift;
    atomicAnd(&output[word], ~mask);
    atomicOr(&output[word], (value << shift) & mask);
}
