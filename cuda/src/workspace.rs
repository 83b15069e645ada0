//! How much workspace a job is given.

use crate::Job;

/// The alignment of the parts of a workspace.
pub(crate) const WORKSPACE_ALIGNMENT: usize = 256;

/// A batch that would need more is done in chunks. This holds two of the largest that are tuned.
const MAX_BATCH_BYTES: usize = 48 << 20;
/// Our kernels may have to split a longer axis between passes.
const NEVER_SPLIT_LEN: usize = 1024;

impl Job {
    /// The workspace that it needs, with any strategy. A job that is no larger along any axis never needs
    /// more, so the size for a profile's largest shape covers the whole profile.
    pub fn workspace_bytes(&self) -> usize {
        self.frames_bytes().saturating_add(self.scratch_bytes())
    }

    /// The head of the workspace, where an inverse STFT's frames wait for their overlap-add.
    pub(crate) fn frames_bytes(&self) -> usize {
        self.overlap.as_ref().map_or(0, |_| WORKSPACE_ALIGNMENT + self.output.held_bytes())
    }

    /// The rest of the workspace, which is the strategy's. It always holds the smallest chunk.
    ///
    /// An engine has the workspace that it was built with. So this may never grow, unless the
    /// plugin keeps the older size for the older formats.
    pub(crate) fn scratch_bytes(&self) -> usize {
        if !self.transforms() {
            return 0;
        }
        // Our kernels take all the frames of a signal together.
        let frames = self.framed_axis().filter(|_| self.may_split()).map(|axis| self.batch[axis]);
        let chunk_bytes = self.bytes_for(frames.unwrap_or(1)).max(MAX_BATCH_BYTES);
        self.bytes_for(self.signals()).min(chunk_bytes)
    }

    /// Three spectra for each signal: one on each side of cuFFT, and its usual work area. To that it
    /// adds cuFFT's documented worst case for one signal, 8 complex numbers a sample, so that
    /// splitting the batch always succeeds. A real axis that our kernels may have to split needs
    /// four, for two buffers of whole complex signals.
    fn bytes_for(&self, signals: usize) -> usize {
        const FIXED_BYTES: usize = 1 << 20;
        let spectra = signals.saturating_mul(if self.may_split() { 4 } else { 3 });
        let usual = spectra.saturating_mul(self.bins());
        let complex_numbers = usual.saturating_add(self.samples().saturating_mul(8));
        let bytes = complex_numbers.saturating_mul(2 * self.arithmetic().size_bytes());
        bytes.saturating_add(FIXED_BYTES)
    }

    fn may_split(&self) -> bool {
        self.is_real && self.lengths.last() > Some(&NEVER_SPLIT_LEN)
    }
}
