//! Writes an inverse transform in disguise, from the values in which the model holds its spectrum.

use dftops_core::operator::{Node, ShortTime};

use super::{Window, gains, input, short_time, signal_axes, times};
use crate::recognise::basis::{Disguise, Slide, Spectrum};
use crate::rewrite::writer::{Len, Wire, Writer};

pub fn signal(writer: &Writer, disguise: &Disguise) -> Wire {
    // A onesided transform counts each bin twice, but for the real ones.
    let times_counted = if disguise.basis.is_onesided() { 2.0 } else { 1.0 };
    let spectrum = spectrum(writer, disguise, times_counted * disguise.basis.real_bin_gain);
    let window = Window::new(disguise, 1.0 / times_counted);
    match disguise.slide {
        Some(slide) => istft(writer, disguise, slide, spectrum, &window),
        None => fft(writer, disguise, spectrum, window),
    }
}

/// With its parts along a last axis.
fn spectrum(writer: &Writer, disguise: &Disguise, real_bin_gain: f64) -> Wire {
    let Disguise { basis, dtype, axis, .. } = disguise;
    let (facts, rank) = (writer.facts, disguise.order.len());
    let [real, imaginary] = [0, 1].map(|part| gains(basis, part, real_bin_gain));
    let scaled = |input, factors: &[f64]| times(writer, input, *dtype, factors, rank - 1 - axis);
    let split = |name: &str, factors: &[f64], lens: [usize; 2]| {
        let len = |axis: usize| {
            let known = facts.dims(name).and_then(|dims| dims.get(axis)?.size());
            known.map_or_else(|| writer.dim(writer.value(name), axis), Len::Known)
        };
        let lens: Vec<_> =
            lens.map(Len::Known).into_iter().chain((axis + 1..rank).map(len)).collect();
        writer.reshape(scaled(with_leaks(writer, disguise, name), factors), *axis, &lens)
    };
    let (held, parts_axis) = match disguise.spectrum {
        Spectrum::Apart(names) => {
            let are_alike =
                facts.dims(names[0]).is_some_and(|dims| facts.dims(names[1]) == Some(dims));
            let parts = [(0, real), (1, imaginary)].map(|(part, factors)| {
                let mut own = scaled(input(writer, disguise, names[part], basis.bins), &factors);
                if !are_alike {
                    // The model's sum broadcasts the two.
                    own = writer
                        .op("Expand", &[own, writer.op("Shape", &[writer.value(names[1 - part])])]);
                }
                writer.over_axes("Unsqueeze", own, &[*axis])
            });
            (writer.concat(&parts, *axis as i64), *axis)
        }
        Spectrum::Interleaved(name) => {
            let factors: Vec<_> =
                real.into_iter().zip(imaginary).flat_map(<[f64; 2]>::from).collect();
            (split(name, &factors, [basis.bins, 2]), axis + 1)
        }
        Spectrum::Stacked(name) | Spectrum::Planes(name) => {
            (split(name, &[real, imaginary].concat(), [2, basis.bins]), *axis)
        }
    };
    let perm: Vec<_> = (0..=rank).filter(|&axis| axis != parts_axis).chain([parts_axis]).collect();
    writer.transpose(held, &perm)
}

/// Takes the other bins' leaks off the real bins. The stacked bins are the last axis but one.
fn with_leaks(writer: &Writer, Disguise { basis, dtype, .. }: &Disguise, name: &str) -> Wire {
    let (stacked, bins) = (writer.value(name), basis.bins);
    if !basis.is_leaky {
        return stacked;
    }
    let leaks = (0..4 * bins).map(|at| basis.leaks(at % bins)[at / (2 * bins)][at / bins % 2]);
    let places = (0..2 * bins).flat_map(|row| [0, bins - 1].map(|real| f64::from(row == real)));
    let leaked = writer.op("MatMul", &[writer.reals(*dtype, &[2, 2 * bins], leaks), stacked]);
    let placed = writer.op("MatMul", &[writer.reals(*dtype, &[2 * bins, 2], places), leaked]);
    writer.op("Sub", &[stacked, placed])
}

fn istft(
    writer: &Writer,
    disguise: &Disguise,
    slide: Slide,
    spectrum: Wire,
    window: &Window,
) -> Wire {
    let (basis, rank) = (&disguise.basis, disguise.order.len());
    let missing = [0, basis.frame_len / 2 + 1 - basis.bins].map(Len::Known);
    let spectrum = writer.pad(spectrum, (disguise.axis, rank + 1), missing, "constant");
    let start = (slide.pads[0] + basis.offset) as i64;
    let cut = (slide.pads[1] + basis.tail_len()) as i64 - slide.extra_len as i64;
    let node = short_time(disguise, slide, window.scaling, [start, cut]);
    let [start, cut] = [start, cut].map(|width| width - node.pad_len as i64);
    let node = Node::ShortTime(ShortTime { divides_by_envelope: false, ..node });
    let mut signal =
        writer.add(writer.supplied(&node, &[spectrum, window.framed(writer, disguise)]));

    let (axes, last) = (signal_axes(disguise, slide), rank - 2);
    let extra = [0, (-cut).max(0) as usize].map(Len::Known);
    signal = writer.pad(signal, (last, last + 1), extra, "constant");
    if start > 0 || cut > 0 {
        let end = if cut > 0 { -cut } else { i64::MAX };
        let [start, end, axis] = [start, end, last as i64].map(|number| writer.ints(&[number]));
        signal = writer.op("Slice", &[signal, start, end, axis]);
    }
    let perm: Vec<_> =
        (0..rank).filter_map(|axis| axes.iter().position(|&each| each == axis)).collect();
    writer.over_axes("Unsqueeze", writer.transpose(signal, &perm), &[1])
}

fn fft(writer: &Writer, disguise: &Disguise, spectrum: Wire, window: Window) -> Wire {
    let Disguise { basis, dtype, axis, .. } = disguise;
    let ((fft, taps), rank) = (window.fft(disguise, *axis), disguise.order.len());
    let mut frames = writer.add(writer.supplied(&Node::Fft(fft), &[spectrum]));
    if !basis.is_onesided() {
        frames = writer.gather(frames, writer.int(0), rank);
    }
    if basis.window.len() < basis.frame_len {
        let [start, end] = [basis.offset, basis.offset + basis.window.len()].map(Len::Known);
        frames = writer.slice(frames, *axis, start, end);
    }
    times(writer, frames, *dtype, &taps, rank - 1 - axis)
}
