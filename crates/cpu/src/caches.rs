//! The sizes of the processor's data caches.

use std::fs;
use std::sync::OnceLock;

/// The largest last-level caches serve so many cores that one thread cannot count on more.
const MAX_CACHED_BYTES: usize = 16 << 20;

/// The bytes of the first, the second and the third level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Caches(pub [usize; 3]);

impl Caches {
    /// For a level that the system does not describe.
    pub const USUAL: Self = Self([32 << 10, 1 << 20, 32 << 20]);

    /// Those of the first core, so that plans do not depend on which kind of core makes them.
    pub fn of_machine() -> Self {
        static CACHES: OnceLock<Caches> = OnceLock::new();
        *CACHES.get_or_init(|| {
            let mut caches = Self::USUAL;
            for (level, bytes) in (0..4).filter_map(data_cache) {
                caches.0[level] = bytes;
            }
            caches
        })
    }

    /// A larger buffer is taken to be in main memory, since all cores share the last level.
    pub fn max_cached_bytes(self) -> usize {
        (self.0[2] / 4).min(MAX_CACHED_BYTES)
    }
}

/// Whether a core streams through the last level nearly as fast as through the second. AMD's cores
/// do, and they alone have SSE4a.
pub fn is_last_level_fast() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("sse4a");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The level, from 0, and the size of the cache that Linux lists under `index`.
fn data_cache(index: usize) -> Option<(usize, usize)> {
    let read = |field| {
        fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{field}")).ok()
    };
    let level =
        ["1\n", "2\n", "3\n"].iter().position(|&name| read("level").as_deref() == Some(name))?;
    let kibibytes: usize = read("size")?.strip_suffix("K\n")?.parse().ok()?;
    (read("type")? != "Instruction\n" && kibibytes > 0).then_some((level, kibibytes << 10))
}
