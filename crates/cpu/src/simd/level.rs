//! The choice of an instruction set.

use std::sync::OnceLock;
use std::{env, fmt};

use dftops_core::DType;

use super::Vector;
use crate::Error;

/// Code that is generic over the vector type, for [`Simd::with_vector`].
pub trait WithVector {
    type Output;

    /// The processor has the instruction set of `V`.
    fn call<V: Vector>(self) -> Self::Output;
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Simd(Level);

/// Lists the levels that a target has, best first: each one's name, module and test.
macro_rules! levels {
    ($(#[cfg($target:meta)] $level:ident = ($name:literal, $module:ident, $is_available:expr);)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        enum Level {
            $(#[cfg($target)] $level,)*
        }

        impl Simd {
            /// Those of this processor, best first.
            pub fn available() -> impl Iterator<Item = Self> {
                [$(#[cfg($target)] $is_available.then_some(Self(Level::$level)),)*].into_iter().flatten()
            }

            /// Its name in `DFTOPS_SIMD`.
            pub fn name(self) -> &'static str {
                match self.0 {
                    $(#[cfg($target)] Level::$level => $name,)*
                }
            }

            pub fn with_vector<U: WithVector>(self, precision: DType, user: U) -> U::Output {
                match self.0 {
                    $(
                        #[cfg($target)]
                        Level::$level if precision == DType::F64 => user.call::<super::$module::F64>(),
                        #[cfg($target)]
                        Level::$level => user.call::<super::$module::F32>(),
                    )*
                }
            }
        }
    };
}

levels! {
    #[cfg(target_arch = "x86_64")]
    Avx512 = ("avx512", avx512, super::avx512::is_available());
    #[cfg(target_arch = "x86_64")]
    Avx2 = ("avx2", avx2, super::avx2::is_available());
    #[cfg(target_arch = "aarch64")]
    Neon = ("neon", neon, true);
    #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
    Simd128 = ("simd128", wasm, true);
    // It could never be chosen there, and would add to a web page's download.
    #[cfg(not(all(target_arch = "wasm32", target_feature = "simd128")))]
    Portable = ("portable", portable, true);
}

impl Simd {
    /// The one that `DFTOPS_SIMD` names when first asked, or else the best.
    pub fn in_use() -> Result<Self, Error> {
        static CHOICE: OnceLock<Result<Simd, Error>> = OnceLock::new();
        let choose =
            || Self::named(&env::var_os("DFTOPS_SIMD").unwrap_or_default().to_string_lossy());
        CHOICE.get_or_init(choose).clone()
    }

    fn named(name: &str) -> Result<Self, Error> {
        Self::available().find(|simd| name.is_empty() || simd.name() == name).ok_or_else(|| {
            let available = Self::available().map(Self::name).collect::<Vec<_>>().join(", ");
            Error::Simd { asked: name.to_owned(), available }
        })
    }
}

impl fmt::Display for Simd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
