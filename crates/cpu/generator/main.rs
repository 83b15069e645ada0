//! Writes the codelets: straight-line transforms of a few short lengths.
//!
//! A real codelet is the complex algorithm run on inputs with the right zeros and symmetries.
//! [`Code`] then drops all that is repeated or unused.

mod code;
mod dft;

use std::path::PathBuf;
use std::{env, fs, io};

use code::{Code, Term};

const RADICES: [usize; 17] = [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 20, 32];
/// Primes that have a codelet, but none with twiddles. Rader's method takes twice as long.
const PRIMES: [usize; 3] = [17, 19, 23];
/// Those that can also read interleaved complex numbers: the usual first steps of a transform.
const PARTING_RADICES: [usize; 7] = [8, 10, 12, 15, 16, 20, 32];
const REAL_LENGTHS: [usize; 20] =
    [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 20, 24, 28, 32, 64];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=generator");
    let mut source =
        format!("tables!({RADICES:?}, {PRIMES:?}, {PARTING_RADICES:?}, {REAL_LENGTHS:?});\n");
    source.extend(RADICES.into_iter().chain(PRIMES).map(complex));
    source.extend(REAL_LENGTHS.map(from_real));
    source.extend(REAL_LENGTHS.map(to_real));
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(folder.join("codelets.rs"), source)
}

fn complex(n: usize) -> String {
    let mut code = Code::default();
    code.dft(n, &|code, j| code.load_pair(j), &mut |code, k, bin| code.store_bin(k, bin));
    code.render(&format!("Radix<{n}>"), n)
}

fn from_real(n: usize) -> String {
    let mut code = Code::default();
    let sample = |code: &mut Code, j| [code.load_sample(j), Term::ZERO];
    let mut stored = vec![false; n / 2 + 1];
    // Of a bin and its mirror image, the one that comes first serves.
    code.dft(n, &sample, &mut |code, k, [re, im]| {
        let (k, im) = if 2 * k > n { (n - k, im.times(-1.0)) } else { (k, im) };
        if !std::mem::replace(&mut stored[k], true) {
            code.store_bin(k, [re, im]);
        }
    });
    code.render(&format!("FromReal<{n}>"), n / 2 + 1)
}

fn to_real(n: usize) -> String {
    let mut code = Code::default();
    let bin = |code: &mut Code, k: usize| {
        let [re, im] = code.load_pair(k.min(n - k));
        let sign = if k == 0 { 0.0 } else { (n as isize - 2 * k as isize).signum() as f64 };
        [re, im.times(sign)]
    };
    code.dft(n, &bin, &mut |code, j, [re, _]| code.store_sample(j, re));
    code.render(&format!("ToReal<{n}>"), n / 2 + 1)
}
