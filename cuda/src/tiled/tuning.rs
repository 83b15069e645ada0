//! The choices that a plan leaves open: each gives the same result, at another speed.

use std::fmt;
use std::str::FromStr;

/// The defaults were chosen by reasoning, not by timing. `dftops tune` tries the other values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tuning {
    /// Small signals share a tile up to this many values. 2048 gives 128 to 256 threads a
    /// butterfly each, and leaves room for many blocks on a multiprocessor.
    pub(super) tile_values: usize,
    /// A tile grows by choice up to this size. Two blocks of 100 KiB fit on the larger GPUs.
    pub(super) tile_kib: usize,
    /// Where neighbours in memory belong to different signals, a tile takes runs of this length.
    pub(super) run_bytes: usize,
    /// The largest composite factor that one stage takes.
    pub(super) radix: usize,
    /// A block has about one thread for each so many values of its tile.
    pub(super) thread_values: usize,
    /// The threads that a multiprocessor's 65536 registers are to hold: 800 have 80 each.
    pub(super) resident_threads: usize,
    /// Several passes take as much of the batch at once as puts this much between them. Two chunks
    /// of 10 MiB are under way together, and fit the half of an H100's L2 that one block reaches.
    pub(super) chunk_kib: usize,
}

/// One field of a [`Tuning`].
struct Knob {
    name: &'static str,
    field: fn(&mut Tuning) -> &mut usize,
    /// All that it may be. Every combination must give a right kernel, or be declined.
    values: &'static [usize],
}

macro_rules! knobs {
    ($($field:ident: $values:expr),* $(,)?) => {
        &[$(Knob { name: stringify!($field), field: |all| &mut all.$field, values: &$values }),*]
    };
}

const KNOBS: &[Knob] = knobs![
    tile_values: [512, 1024, 2048, 4096, 8192],
    tile_kib: [24, 48, 72, 100, 200],
    run_bytes: [32, 64, 128, 256],
    radix: [8, 10, 16, 20, 32],
    thread_values: [4, 8, 16, 32],
    resident_threads: [512, 800, 1024, 1536],
    chunk_kib: [2 << 10, 5 << 10, 10 << 10, 22 << 10],
];

impl Tuning {
    pub const DEFAULT: Self = Self {
        tile_values: 2048,
        tile_kib: 100,
        run_bytes: 128,
        radix: 32,
        thread_values: 8,
        resident_threads: 800,
        chunk_kib: 10 << 10,
    };

    /// For tests, whose tensors are smaller than any chunk that is worth trying.
    pub fn with_chunk_kib(self, chunk_kib: usize) -> Self {
        Self { chunk_kib, ..self }
    }

    /// What TensorRT times beside the default: a smaller tile, a larger one, and more work for each
    /// thread. Engines store a preset's position, so a new one goes at the end.
    pub const PRESETS: [Self; 3] = [
        Self { tile_values: 1024, tile_kib: 48, run_bytes: 64, ..Self::DEFAULT },
        Self { tile_values: 4096, tile_kib: 200, ..Self::DEFAULT },
        Self { thread_values: 16, ..Self::DEFAULT },
    ];

    /// The tunings that differ from this one in one field.
    pub fn neighbours(self) -> impl Iterator<Item = Self> {
        let each = KNOBS.iter().flat_map(|knob| knob.values.iter().map(move |&to| (knob, to)));
        each.map(move |(knob, value)| self.with(knob, value)).filter(move |other| *other != self)
    }

    fn with(mut self, knob: &Knob, value: usize) -> Self {
        *(knob.field)(&mut self) = value;
        self
    }

    fn get(mut self, knob: &Knob) -> usize {
        *(knob.field)(&mut self)
    }
}

/// The fields that differ from the default, as in `tile_values=512,radix=16`, or `default`.
impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changed = KNOBS.iter().filter(|knob| self.get(knob) != Self::DEFAULT.get(knob));
        let each: Vec<_> =
            changed.map(|knob| format!("{}={}", knob.name, self.get(knob))).collect();
        f.pad(&if each.is_empty() { "default".into() } else { each.join(",") })
    }
}

impl FromStr for Tuning {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut settings = text.split(',').filter(|&setting| setting != "default");
        settings.try_fold(Self::DEFAULT, |tuning, setting| {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            let knob = KNOBS.iter().find(|knob| knob.name == name).ok_or_else(|| {
                let names: Vec<_> = KNOBS.iter().map(|knob| knob.name).collect();
                format!("a tuning has no field {name:?}; it has {}", names.join(", "))
            })?;
            let value = value.parse().ok().filter(|value| knob.values.contains(value));
            let value = value.ok_or_else(|| format!("{name} must be one of {:?}", knob.values))?;
            Ok(tuning.with(knob, value))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tuning_is_read_as_it_is_written() {
        for tuning in Tuning::DEFAULT.neighbours().flat_map(Tuning::neighbours) {
            assert_eq!(tuning.to_string().parse(), Ok(tuning));
        }
        assert!(KNOBS.iter().all(|knob| knob.values.contains(&Tuning::DEFAULT.get(knob))));
    }

    #[test]
    fn a_value_that_is_not_listed_is_refused() {
        assert!("radix=0".parse::<Tuning>().unwrap_err().contains("radix must be one of"));
        assert!("speed=9".parse::<Tuning>().unwrap_err().contains("no field \"speed\""));
    }
}
