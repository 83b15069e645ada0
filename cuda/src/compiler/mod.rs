//! Turns kernel source into a cubin, by NVRTC or from the cache on disk.
//!
//! It is a cubin and not PTX, because a driver refuses PTX from a newer toolkit than its own.

use std::ffi::{CStr, CString};
use std::sync::Mutex;
use std::time::Instant;
use std::{io, ptr, thread};

use cudarc::nvrtc::sys::nvrtcProgram;

use crate::background::COMPILER_STACK_BYTES;
use crate::library::call;
use crate::store::{Entry, Shelf, note_failure};
use crate::{Error, Library, lock};

/// Each compilation takes some hundreds of megabytes.
const MAX_THREADS: usize = 8;

macro_rules! headers {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../kernels/", $name)))),*] };
}

/// What a kernel's source may include.
const HEADERS: [(&str, &str); 7] = headers![
    "storage.cuh",
    "complex.cuh",
    "butterfly.cuh",
    "point.cuh",
    "access.cuh",
    "steps.cuh",
    "mirror.cuh"
];

pub struct Compiled {
    pub cubin: Vec<u8>,
    /// What the assembler said of registers and spills.
    pub log: String,
    /// How long NVRTC took, in whichever process ran it.
    pub seconds: f64,
}

impl Compiled {
    fn to_bytes(&self) -> Vec<u8> {
        [&self.seconds.to_le_bytes(), self.log.as_bytes(), b"\0", &self.cubin].concat()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (seconds, rest) = bytes.split_first_chunk()?;
        let log = CStr::from_bytes_until_nul(rest).ok()?.to_str().ok()?;
        let cubin = rest[log.len() + 1..].to_vec();
        Some(Self { cubin, log: log.into(), seconds: f64::from_le_bytes(*seconds) })
    }
}

/// The cubin of `source` for sm_`architecture`, from the cache if it is there.
pub fn cubin(source: &str, architecture: u32) -> Result<Vec<u8>, Error> {
    Ok(cached(source, architecture)?.cubin)
}

/// As [`compile`], from the cache if it is there.
pub fn cached(source: &str, architecture: u32) -> Result<Compiled, Error> {
    through_cache(source, architecture, note_failure)
}

/// Sees that the cache has `source`. It logs nothing, as the host's logger may be gone by the end.
pub(crate) fn fill_cache(source: &str, architecture: u32) -> Result<(), Error> {
    through_cache(source, architecture, drop).map(drop)
}

/// Does so on several threads. A source that fails does so again when it is asked for.
pub(crate) fn fill_cache_together(mut sources: Vec<(&str, u32)>) {
    sources.sort_unstable();
    sources.dedup();
    let (helpers, left) = (threads().min(sources.len()).saturating_sub(1), Mutex::new(sources));
    let next = || lock(&left).pop();
    let work = || std::iter::from_fn(next).for_each(|it| _ = fill_cache(it.0, it.1));
    thread::scope(|scope| {
        for _ in 0..helpers {
            _ = thread::Builder::new().stack_size(COMPILER_STACK_BYTES).spawn_scoped(scope, work);
        }
        work();
    });
}

/// How many sources compile at once.
pub(crate) fn threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS)
}

/// `None` if the cache lacks it.
pub(crate) fn look_up(source: &str, architecture: u32) -> Result<Option<Compiled>, Error> {
    Ok(entry(source, architecture)?.read().and_then(|bytes| Compiled::from_bytes(&bytes)))
}

/// All that a cubin depends on.
pub(crate) fn inputs(source: &str, architecture: u32) -> Result<Vec<String>, Error> {
    let texts = [source].into_iter().chain(HEADERS.map(|(_, text)| text)).map(String::from);
    Ok(texts.chain(options(architecture)).chain([Library::Nvrtc.identity()?]).collect())
}

fn entry(source: &str, architecture: u32) -> Result<Entry, Error> {
    Ok(Entry::new(Shelf::Kernels, inputs(source, architecture)?))
}

fn through_cache(
    source: &str,
    architecture: u32,
    on_write: fn(io::Result<()>),
) -> Result<Compiled, Error> {
    if let Some(compiled) = look_up(source, architecture)? {
        return Ok(compiled);
    }
    let compiled = compile(source, architecture)?;
    on_write(entry(source, architecture)?.write(&compiled.to_bytes()));
    Ok(compiled)
}

/// Takes NVRTC through its first compilation, on the least of kernels.
pub(crate) fn warm_up(architecture: u32) -> Result<(), Error> {
    compile("extern \"C\" __global__ void warm_up(int* one) { *one = 1; }", architecture).map(drop)
}

/// Runs NVRTC, which needs no GPU.
pub fn compile(source: &str, architecture: u32) -> Result<Compiled, Error> {
    let (start, program) = (Instant::now(), Program::new(source)?);
    let options = options(architecture).map(|option| c_string(&option));
    let options = options.each_ref().map(|option| option.as_ptr());
    let (mut cubin_bytes, mut log_bytes) = (0, 0);
    // SAFETY: the program is alive, and each buffer has the size that NVRTC has just stated.
    unsafe {
        let outcome =
            call!(nvrtc::nvrtcCompileProgram(program.0, options.len() as i32, options.as_ptr()));
        call!(nvrtc::nvrtcGetProgramLogSize(program.0, &mut log_bytes))?;
        let mut log = vec![0_u8; log_bytes + 1];
        call!(nvrtc::nvrtcGetProgramLog(program.0, log.as_mut_ptr().cast()))?;
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into();
        outcome.map_err(|error| Error::Compile(format!("{error}\n{log}")))?;

        call!(nvrtc::nvrtcGetCUBINSize(program.0, &mut cubin_bytes))?;
        let mut cubin = vec![0_u8; cubin_bytes];
        call!(nvrtc::nvrtcGetCUBIN(program.0, cubin.as_mut_ptr().cast()))?;
        Ok(Compiled { cubin, log, seconds: start.elapsed().as_secs_f64() })
    }
}

fn options(architecture: u32) -> [String; 4] {
    [
        format!("--gpu-architecture=sm_{architecture}"),
        "--std=c++17".into(),
        // Early NVRTC 12 takes a generic lambda for host code without it.
        "--device-as-default-execution-space".into(),
        "--ptxas-options=-v".into(),
    ]
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("our source and options have no NUL")
}

struct Program(nvrtcProgram);

impl Program {
    fn new(source: &str) -> Result<Self, Error> {
        let (source, mut raw) = (c_string(source), ptr::null_mut());
        let names = HEADERS.map(|(name, _)| c_string(name));
        let texts = HEADERS.map(|(_, text)| c_string(text));
        let [names, texts] = [&names, &texts].map(|all| all.each_ref().map(|one| one.as_ptr()));
        // SAFETY: both arrays have the stated length, and NVRTC copies the strings.
        unsafe {
            call!(nvrtc::nvrtcCreateProgram(
                &mut raw,
                source.as_ptr(),
                c"pass.cu".as_ptr(),
                HEADERS.len() as i32,
                texts.as_ptr(),
                names.as_ptr(),
            ))
        }?;
        Ok(Self(raw))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is ours.
        let _ = unsafe { call!(nvrtc::nvrtcDestroyProgram(&mut self.0)) };
    }
}
