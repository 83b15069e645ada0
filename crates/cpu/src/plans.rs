//! The plans that were used last.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dftops_core::{Cache, Call};

use crate::run::Executable;
use crate::{Error, Simd, prepare};

const MAX_PLANS: usize = 64;
/// The newest plan is kept even if it alone is larger.
const MAX_BYTES: usize = 256 << 20;

struct Entry {
    simd: Simd,
    call: Call,
    executable: Arc<dyn Executable>,
    bytes: usize,
}

#[derive(Default)]
pub struct Plans(Mutex<Cache<Entry>>);

impl Plans {
    pub fn get(&self, simd: Simd, call: &Call) -> Result<Arc<dyn Executable>, Error> {
        if let Some(entry) = self.cache().find(|entry| entry.simd == simd && entry.call == *call) {
            return Ok(entry.executable.clone());
        }
        // The lock is free, so other threads go on while this one plans.
        let (executable, bytes) = prepare::build(simd, call)?;
        let executable = Arc::<dyn Executable>::from(executable);

        let mut cache = self.cache();
        cache.insert(Entry { simd, call: call.clone(), executable: executable.clone(), bytes });
        cache.trim(MAX_PLANS, |_| 1);
        cache.trim(MAX_BYTES, |entry| entry.bytes);
        Ok(executable)
    }

    fn cache(&self) -> MutexGuard<'_, Cache<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spectrum::call;

    #[test]
    fn plans_in_use_stay_and_the_others_go() {
        let plans = Plans::default();
        let get = |len| plans.get(Simd::in_use().unwrap(), &call(len).unwrap()).unwrap();
        let (busy, idle) = (get(1), get(2));
        for len in 3..2 * MAX_PLANS {
            get(len);
            assert!(Arc::ptr_eq(&busy, &get(1)));
        }
        assert_eq!(plans.cache().entries().len(), MAX_PLANS);
        assert_eq!(Arc::strong_count(&idle), 1);
    }
}
