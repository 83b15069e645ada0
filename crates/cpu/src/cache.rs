//! The plans that were used last.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Error;
use crate::request::Key;
use crate::run::Step;

const MOST_PLANS: usize = 64;
/// The newest plan is kept even if it alone is larger.
const MOST_BYTES: usize = 256 << 20;

struct Entry {
    key: Key,
    step: Arc<dyn Step>,
    bytes: usize,
}

/// The most recently used come first.
#[derive(Default)]
pub struct Cache(Mutex<VecDeque<Entry>>);

impl Cache {
    pub fn get(&self, key: Key) -> Result<Arc<dyn Step>, Error> {
        let mut entries = self.entries();
        let found = entries.iter().position(|entry| entry.key == key);
        if let Some(entry) = found.and_then(|index| entries.remove(index)) {
            let step = entry.step.clone();
            entries.push_front(entry);
            return Ok(step);
        }
        // Other threads go on while this one plans.
        drop(entries);
        let (step, bytes) = key.build()?;
        let step = Arc::<dyn Step>::from(step);

        let mut entries = self.entries();
        entries.push_front(Entry { key, step: step.clone(), bytes });
        entries.truncate(MOST_PLANS);
        while entries.len() > 1
            && entries.iter().map(|entry| entry.bytes).sum::<usize>() > MOST_BYTES
        {
            entries.pop_back();
        }
        Ok(step)
    }

    fn entries(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spectrum::key;

    #[test]
    fn plans_in_use_stay_and_the_others_go() {
        let cache = Cache::default();
        let get = |len| cache.get(key(len).unwrap()).unwrap();
        let (busy, idle) = (get(1), get(2));
        for len in 3..2 * MOST_PLANS {
            get(len);
            assert!(Arc::ptr_eq(&busy, &get(1)));
        }
        assert_eq!(cache.entries().len(), MOST_PLANS);
        assert_eq!(Arc::strong_count(&idle), 1);
    }
}
