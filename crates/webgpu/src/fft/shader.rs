//! The WGSL of a pass. It depends on the radix and the dtypes, and not on shapes or strides.

use dftops_core::roots::root;
use dftops_core::{DType, Parts, Stft};

use super::pass::{Array, Pass, PassKind, THREADS};

/// The butterflies that a shader can hold, the largest first.
const RADICES: [usize; 7] = [13, 11, 7, 5, 4, 3, 2];

/// The butterflies of a transform, if it needs no others.
pub fn radices(mut len: usize) -> Option<Vec<usize>> {
    let mut radices = Vec::new();
    while len > 1 {
        let radix = RADICES.into_iter().find(|&radix| len.is_multiple_of(radix))?;
        radices.push(radix);
        len /= radix;
    }
    Some(radices)
}

pub fn name(pass: &Pass) -> String {
    match pass.kind {
        PassKind::Butterflies { radix, .. } => format!("fft_{radix}"),
        PassKind::Overlap { .. } => "overlap_frames".into(),
    }
}

pub fn source(pass: &Pass) -> String {
    let (load, store) = (&pass.load, &pass.store);
    let mut parts = vec![
        format!("const THREADS = {THREADS}u;"),
        include_str!("../../shaders/parameters.wgsl").into(),
        include_str!("../../shaders/rounding.wgsl").into(),
        reader("input", &load.array),
        reader("operand", load.operand.as_ref().unwrap_or(&load.array)),
        writer(&store.array),
    ];
    match pass.kind {
        PassKind::Overlap { .. } => parts.extend([
            format!("const RELATIVE_FLOOR = {:e};", Stft::relative_envelope_floor(DType::F32)),
            include_str!("../../shaders/overlap.wgsl").into(),
        ]),
        PassKind::Butterflies { radix, done, columns_per_group } => parts.extend([
            format!("const RADIX = {radix}u;"),
            format!("const COLUMNS = {columns_per_group}u;"),
            format!("const JOINS = {};", done > 1),
            format!("const TRANSFORMS = {};", pass.lines.axis.is_some()),
            format!("const HAS_REAL_BINS = {};", store.real_bins.is_some()),
            format!("const FRAMES = {};", load.framing.is_some()),
            format!("const MIRRORS = {};", load.mirrors),
            format!("const HAS_OPERAND = {};", load.operand.is_some()),
            format!("const HAS_LOAD_FACTORS = {};", load.factors.is_some()),
            format!("const HAS_STORE_FACTORS = {};", store.factors.is_some()),
            include_str!("../../shaders/butterflies.wgsl").into(),
            tile_transform(radix),
        ]),
    }
    parts.join("\n")
}

/// Half precision is unpacked from words, which needs no feature of the device.
fn reader(name: &str, array: &Array) -> String {
    let number = |at: &str| match array.element.dtype() {
        DType::F16 => format!("unpack2x16float({name}[{at} / 2])[{at} % 2]"),
        DType::BF16 => {
            format!("bitcast<f32>(({name}[{at} / 2] >> u32({at} % 2 * 16)) << 16u)")
        }
        DType::F32 => format!("bitcast<f32>({name}[{at}])"),
        other => unreachable!("the planner refuses {other}"),
    };
    let imaginary = match array.imaginary_offset {
        Some(_) => number(&format!("(at + parameters.{name}.imaginary)")),
        None => "0.0".into(),
    };
    format!("fn read_{name}(at: i32) -> vec2f {{ return vec2f({}, {imaginary}); }}", number("at"))
}

/// Two invocations may write the halves of one word, so those are atomic.
fn writer(array: &Array) -> String {
    let half = |bits| {
        let shift = "u32(at % 2 * 16)";
        let clear = format!("atomicAnd(&output[at / 2], ~(0xffffu << {shift}));");
        ("atomic<u32>", format!("{clear} atomicOr(&output[at / 2], {bits} << {shift});"))
    };
    let (word, write) = match array.element.dtype() {
        DType::F16 => half("to_float16(value)"),
        DType::BF16 => half("to_bfloat16(value)"),
        DType::F32 => ("f32", "output[at] = value;".into()),
        other => unreachable!("the planner refuses {other}"),
    };
    let first = match array.parts {
        Parts::Magnitude => "sqrt(dot(value, value))",
        Parts::Power => "dot(value, value)",
        _ => "value.x",
    };
    let imaginary = match array.imaginary_offset {
        Some(_) => "write_number(at + parameters.output.imaginary, value.y); ",
        None => "",
    };
    format!(
        "@group(0) @binding(6) var<storage, read_write> output: array<{word}>;\n\
         fn write_number(at: i32, value: f32) {{ {write} }}\n\
         fn write_output(at: i32, value: vec2f) {{ write_number(at, {first}); {imaginary}}}\n"
    )
}

/// Decimation in frequency works in place, so a column may fill the workgroup's memory. It leaves
/// each bin at the place whose digits are those of the bin, reversed.
fn tile_transform(len: usize) -> String {
    let (mut stages, mut place, mut span) = (String::new(), String::from("0u"), len);
    for radix in radices(len).expect("a column has radices") {
        stages += &stage(radix, span);
        place += &format!(" + bin / {}u % {radix}u * {}u", len / span, span / radix);
        span /= radix;
    }
    format!(
        "fn transform_tile(thread: u32) {{\n{stages}}}\n\
         fn place_of(bin: u32) -> u32 {{ return {place}; }}\n"
    )
}

/// Splits each transform of `span` points into `radix` shorter ones.
fn stage(radix: usize, span: usize) -> String {
    let gap = span / radix;
    let mut lines = vec![
        format!("let at = i / {gap}u * {span}u + i % {gap}u;"),
        format!("let turn = i % {gap}u * (parameters.len / {span}u);"),
    ];
    lines.extend((0..radix).map(|j| format!("let x{j} = tile[at + {}u];", j * gap)));
    lines.extend(butterfly(radix));
    lines.extend((0..radix).map(|k| match k * gap {
        offset if k == 0 || gap == 1 => format!("tile[at + {offset}u] = y{k};"),
        offset => format!("tile[at + {offset}u] = times(y{k}, roots[{k}u * turn]);"),
    }));
    let head = format!("for (var i = thread; i < COLUMNS * RADIX / {radix}u; i += THREADS)");
    format!(
        "    {head} {{\n        {}\n    }}\n    workgroupBarrier();\n",
        lines.join("\n        ")
    )
}

/// The transform from `x0, x1, ...` to `y0, y1, ...`. Points `j` and `radix - j` share their
/// cosines and sines, and so do the bins.
fn butterfly(radix: usize) -> Vec<String> {
    let pairs = 1..radix.div_ceil(2);
    let mut lines: Vec<_> = (pairs.clone())
        .map(|j| {
            format!("let s{j} = x{j} + x{0}; let d{j} = times_minus_i(x{j} - x{0});", radix - j)
        })
        .collect();
    for k in 0..=radix / 2 {
        let turn = |j: usize| root(j * k % radix, radix).conj();
        let mut even: String = pairs.clone().map(|j| term(turn(j).re, 's', j)).collect();
        if radix.is_multiple_of(2) {
            even += &term(turn(radix / 2).re, 'x', radix / 2);
        }
        let odd: String = pairs.clone().map(|j| term(turn(j).im, 'd', j)).collect();
        lines.push(match odd.strip_prefix(" + ") {
            None => format!("let y{k} = x0{even};"),
            Some(odd) => format!(
                "let e{k} = x0{even}; let o{k} = {odd}; let y{k} = e{k} + o{k}; let y{} = e{k} - o{k};",
                radix - k
            ),
        });
    }
    lines
}

/// ` + factor * name`, without the arithmetic that 0 and 1 make needless.
fn term(factor: f64, letter: char, index: usize) -> String {
    let sign = if factor < 0.0 { '-' } else { '+' };
    match factor.abs() as f32 {
        ..1e-9 => String::new(),
        1.0 => format!(" {sign} {letter}{index}"),
        size => format!(" {sign} {size:?} * {letter}{index}"),
    }
}
