//! A stored tensor seen as a matrix, of which a few numbers can be read without loading the rest.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::rc::Rc;

use dftops_core::DType;
use dftops_files::Folder;

use crate::proto::TensorProto;

/// Where [`Matrix::has_waves`] looks, as shares of a row. A short window is 0 at most of them.
const PROBED_TAPS: [f64; 8] = [0.49, 0.52, 0.4, 0.61, 0.27, 0.11, 0.03, 0.01];
const PROBED_ROWS: usize = 7;
/// Loose, so that a basis that training has moved a little is still found, and reported.
const WAVE_TOLERANCE: f64 = 0.1;

/// An axis of a view of a stored tensor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Extent {
    pub len: usize,
    pub stride_elems: usize,
}

impl Extent {
    pub const UNIT: Self = Self { len: 1, stride_elems: 0 };

    /// The axes of a tensor, as it is stored.
    pub fn all_of(tensor: &TensorProto) -> Option<Vec<Self>> {
        let shape = tensor.shape().ok().filter(|shape| !shape.contains(&0))?;
        let of = |axis| Self { len: shape[axis], stride_elems: shape[axis + 1..].iter().product() };
        Some((0..shape.len()).map(of).collect())
    }

    /// This axis and `inner` as one, if they lie so in memory.
    pub fn merged(self, inner: Self) -> Option<Self> {
        (self.stride_elems == inner.len * inner.stride_elems)
            .then_some(Self { len: self.len * inner.len, ..inner })
    }
}

enum Source<'a> {
    Bytes(Cow<'a, [u8]>),
    /// The tensor's field for its type.
    Typed,
    File {
        file: File,
        offset_bytes: u64,
    },
}

/// In a Fourier basis, a row is a part of a bin, and a tap is a sample of a frame.
#[derive(Clone)]
pub struct Matrix<'a> {
    tensor: &'a TensorProto,
    dtype: DType,
    source: Rc<Source<'a>>,
    start_elems: usize,
    pub rows: Extent,
    pub taps: Extent,
}

/// Equal for equal views of one tensor.
pub type Identity = (*const TensorProto, usize, [Extent; 2]);

impl<'a> Matrix<'a> {
    /// `None` if it is not of real numbers, too small to be a basis, or in a file that is not there.
    pub fn new(
        tensor: &'a TensorProto,
        [rows, taps]: [Extent; 2],
        folder: Option<&Folder>,
    ) -> Option<Self> {
        let dtype = tensor.element_type().float()?;
        (rows.len.min(taps.len) > PROBED_ROWS).then_some(())?;
        let source = match tensor.external().ok()? {
            Some(external) => Source::File {
                file: File::open(external.path(folder?).ok()?).ok()?,
                offset_bytes: external.offset_bytes,
            },
            None if tensor.has_raw_data() => Source::Bytes(tensor.raw_data().into()),
            None => Source::Typed,
        };
        Some(Self { tensor, dtype, source: source.into(), start_elems: 0, rows, taps })
    }

    /// With all its numbers in memory. `None` if the tensor has fewer than its shape says.
    pub fn loaded(&self, folder: Option<&Folder>) -> Option<Self> {
        let source = Source::Bytes(self.tensor.bytes(folder).ok()?).into();
        Some(Self { source, ..self.clone() })
    }

    pub fn identity(&self) -> Identity {
        (self.tensor, self.start_elems, [self.rows, self.taps])
    }

    pub fn transposed(&self) -> Self {
        Self { rows: self.taps, taps: self.rows, ..self.clone() }
    }

    /// Half of the rows, from `first` on and `step` apart.
    pub fn half(&self, first: usize, step: usize) -> Self {
        let Extent { len, stride_elems } = self.rows;
        let rows = Extent { len: len / 2, stride_elems: step * stride_elems };
        Self { start_elems: self.start_elems + first * stride_elems, rows, ..self.clone() }
    }

    /// NaN where the data ends too soon.
    pub fn at(&self, row: usize, tap: usize) -> f64 {
        let at = self.start_elems + row * self.rows.stride_elems + tap * self.taps.stride_elems;
        self.number(at).unwrap_or(f64::NAN)
    }

    pub fn row(&self, row: usize) -> Vec<f64> {
        let (size, Extent { len, stride_elems }) = (self.dtype.size_bytes(), self.taps);
        let start = (self.start_elems + row * self.rows.stride_elems) * size;
        let span = match &*self.source {
            Source::Bytes(bytes) => bytes.get(start..start + ((len - 1) * stride_elems + 1) * size),
            _ => None,
        };
        match span {
            Some(span) if stride_elems == 1 => self.dtype.decode(span),
            Some(span) => {
                let words: Vec<_> =
                    span.chunks(stride_elems * size).map(|run| &run[..size]).collect();
                self.dtype.decode(&words.concat())
            }
            None => (0..len).map(|tap| self.at(row, tap)).collect(),
        }
    }

    fn number(&self, at: usize) -> Option<f64> {
        let (tensor, size) = (self.tensor, self.dtype.size_bytes());
        let decoded = |word: &[u8]| self.dtype.decode(word).pop();
        match (&*self.source, self.dtype) {
            (Source::Bytes(bytes), _) => decoded(bytes.get(at * size..)?.get(..size)?),
            (Source::Typed, DType::F32) => tensor.float_data.get(at).map(|&real| real.into()),
            (Source::Typed, DType::F64) => tensor.double_data.get(at).copied(),
            (Source::Typed, _) => decoded(&tensor.int32_data.get(at)?.to_le_bytes()[..size]),
            (Source::File { file, offset_bytes }, _) => {
                let (mut file, word) = (file, &mut [0; size_of::<f64>()][..size]);
                file.seek(SeekFrom::Start(offset_bytes.checked_add((at * size) as u64)?)).ok()?;
                file.read_exact(word).ok()?;
                decoded(word)
            }
        }
    }

    /// Whether it may be a Fourier basis, or half of one, either way round. Other weights fail
    /// after some thirty numbers.
    pub fn has_waves(&self) -> bool {
        let has_waves_down = |matrix: &Self, step| {
            let at = |share| (matrix.taps.len as f64 * share) as usize;
            let taps = PROBED_TAPS.map(at).into_iter();
            // Three tell, as one may hold a changed number.
            let mut answers = taps.filter_map(|tap| matrix.is_wave(tap, step));
            match (answers.next(), answers.next()) {
                (Some(first), Some(second)) if first == second => first,
                _ => answers.next() == Some(true),
            }
        };
        let ways = [self.clone(), self.transposed()];
        ways.iter().any(|matrix| [1, 2].into_iter().any(|step| has_waves_down(matrix, step)))
    }

    /// Whether one tap of the rows that are `step` apart is a sinusoid, whatever its frequency:
    /// `(x[k - 1] + x[k + 1]) / x[k]` is the same for each `k`. `None` for zeros, which tell nothing.
    fn is_wave(&self, tap: usize, step: usize) -> Option<bool> {
        if PROBED_ROWS * step >= self.rows.len {
            return Some(false);
        }
        // Bin 0 may have a gain of its own.
        let mut numbers = (1..=PROBED_ROWS).map(|bin| self.at(bin * step, tap));
        let mut last = [numbers.next()?, numbers.next()?, numbers.next()?];
        let mut peak = last.iter().fold(0.0, |peak, number| number.abs().max(peak));
        (peak != 0.0).then(|| {
            numbers.all(|next| {
                let [a, b, c] = last;
                (last, peak) = ([b, c, next], peak.max(next.abs()));
                ((a + c) * c - (b + next) * b).abs() <= WAVE_TOLERANCE * peak * peak
            })
        })
    }

    /// As the weights of a convolution that only cuts a signal into frames.
    pub fn is_identity(&self, folder: Option<&Folder>) -> bool {
        let is_whole = |all: Self| {
            let is_unit = |row| {
                all.row(row).into_iter().enumerate().all(|(tap, it)| it == f64::from(row == tap))
            };
            (0..all.rows.len).all(is_unit)
        };
        self.rows.len == self.taps.len
            && self.at(0, 0) == 1.0
            && self.loaded(folder).is_some_and(is_whole)
    }
}
