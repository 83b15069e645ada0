//! The one bounded cache, for plans, kernels and tables.
//!
//! It is a list, because its keys are quicker to compare than to hash, and some entries may never
//! be dropped. It holds no lock, so each owner decides what a `fork` does to it.

/// Entries in the order of their last use.
#[derive(Debug)]
pub struct Cache<Entry>(Vec<Entry>);

impl<Entry> Default for Cache<Entry> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Entry> Cache<Entry> {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// The most recently used entry that is wanted. This counts as a use of it.
    pub fn find(&mut self, is_wanted: impl FnMut(&Entry) -> bool) -> Option<&mut Entry> {
        let position = self.0.iter().rposition(is_wanted)?;
        self.0[position..].rotate_left(1);
        self.0.last_mut()
    }

    /// Adds an entry. The owner then calls [`Self::trim`] with each of its limits.
    pub fn insert(&mut self, entry: Entry) {
        self.0.push(entry);
    }

    /// Drops the least recently used entries until the weights of the others sum to `limit` or
    /// less. The newest entry always stays, and so does any that weighs nothing.
    pub fn trim(&mut self, limit: usize, weight: impl Fn(&Entry) -> usize) {
        let mut total = self.0.iter().map(&weight).fold(0, usize::saturating_add);
        let older = ..self.0.len().saturating_sub(1);
        let dropped = self.0.extract_if(older, |entry| {
            let freed = if total > limit { weight(entry) } else { 0 };
            total = total.saturating_sub(freed);
            freed > 0
        });
        dropped.for_each(drop);
    }

    /// From the least recently used.
    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    /// The most recently used entry.
    pub fn latest(&mut self) -> Option<&mut Entry> {
        self.0.last_mut()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_idle_go_first_and_the_weightless_and_the_newest_stay() {
        let mut cache = Cache::new();
        [0, 1, 2, 3, 4].into_iter().for_each(|weight| cache.insert(weight));
        assert_eq!(cache.find(|&weight| weight == 1), Some(&mut 1));
        cache.trim(8, |&weight| weight);
        assert_eq!(cache.entries(), [0, 3, 4, 1]);
        cache.insert(9);
        cache.trim(8, |&weight| weight);
        assert_eq!(cache.entries(), [0, 9]);
    }
}
