//! Where the rows of a direct product are read and written.

use super::tiles::CHANNELWISE_HEIGHT;
use super::{Kind, sliding};

pub(in crate::cpu::product) struct Rows<T> {
    /// The address of each row's first tap. Those of each other tap follow, `pitch` further on. For
    /// sliding windows, they are those of the pixels that each line reaches.
    pub sources: Vec<*const T>,
    pub pitch: usize,
    pub taps: usize,
    /// Where each row is in the output.
    pub targets: Vec<usize>,
    pub count: usize,
    /// How many of the rows are in each line of an image.
    pub lines: Vec<usize>,
}

impl<T> Rows<T> {
    pub fn new() -> Self {
        let (sources, targets, lines) = Default::default();
        Self { sources, pitch: 0, taps: 0, targets, count: 0, lines }
    }

    pub fn set_to_one_tap(
        &mut self,
        sources: impl Iterator<Item = *const T>,
        targets: impl Iterator<Item = usize>,
    ) {
        self.sources.clear();
        self.sources.extend(sources);
        self.targets.clear();
        self.targets.extend(targets);
        (self.taps, self.count) = (1, self.targets.len());
    }

    /// Counts the rows, and repeats the last until it fills a tile. The pitch leaves room for that.
    pub(super) fn close(&mut self, kind: Kind) {
        self.count = self.targets.len();
        let Some(&last) = self.targets.last() else { return };
        match kind {
            Kind::Dense => {}
            Kind::Sliding(_) => self.targets.extend([last; sliding::HEIGHTS[0]]),
            Kind::Depthwise | Kind::Greatest => {
                let (count, filled) = (self.count, self.count.next_multiple_of(CHANNELWISE_HEIGHT));
                self.targets.resize(filled, last);
                for sources in self.sources.chunks_mut(self.pitch).take(self.taps) {
                    let last = sources[count - 1];
                    sources[count..filled].fill(last);
                }
            }
        }
    }
}
