//! Calling a library of CPU kernels that TVM compiled, with no part of TVM installed.
//!
//! Such a library imports TVM's function for raising errors. If we exported one, it would also take
//! the errors of a real TVM in the process. So a private copy is loaded, in which it is bound to ours.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::Arc;

use elf::abi::{SHN_ABS, STB_LOCAL, STT_FUNC, STT_OBJECT, STV_HIDDEN};
use elf::endian::NativeEndian;
use elf::symbol::{Elf64_Sym, Symbol};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::abi::{self, Any, SafeCall, Span};
use super::services;
use crate::dlpack::{Lent, Raw};
use crate::{Error, Function, Tensor, Value};

const FUNCTION_PREFIX: &str = "__tvm_ffi_";
/// TVM's kernels take this for granted.
const ALIGNMENT_BYTES: usize = 64;

struct Loaded {
    library: Library,
    /// The loader knows a library by its path, so this one's must not be reused while it is open.
    _file: File,
}

/// The functions of a library, by name.
///
/// # Safety
/// As for [`crate::Module::load_tvm`].
pub unsafe fn load(mut image: Vec<u8>) -> Result<Vec<(String, Function)>, Error> {
    let symbols = symbols(&image).map_err(|_| {
        let found = dftops_files::formats::describe_unreadable(&image);
        unreadable(format!("{found}; it must be a shared library (.so) from TVM's export_library"))
    })?;
    let (mut names, mut slots) = (Vec::new(), Vec::new());
    for (name, symbol, offset_bytes) in symbols {
        let is_tvms =
            name.trim_start_matches('_').starts_with("TVM") || name.ends_with("_library_bin");
        match (name.strip_prefix(FUNCTION_PREFIX), services::find(name.trim_start_matches('_'))) {
            (_, Some(address)) if symbol.is_undefined() => {
                bind(&mut image[offset_bytes..], address)
            }
            (_, Some(address)) if symbol.st_symtype() == STT_OBJECT => slots.push((name, address)),
            (Some(short), _) if symbol.st_symtype() == STT_FUNC => names.push(short.to_owned()),
            _ if is_tvms => {
                return Err(unreadable(format!("it needs {name}, so is no plain CPU kernel")));
            }
            _ => {}
        }
    }
    if names.is_empty() {
        return Err(unreadable(format!("it has no function {FUNCTION_PREFIX}NAME")));
    }
    // SAFETY: the caller vouches for the code. By TVM's ABI, these symbols have these types.
    unsafe {
        let loaded = Arc::new(open(&image)?);
        for (name, address) in slots {
            loaded.library.get::<*mut usize>(name).map_err(loader_error)?.write(address);
        }
        let function = |name: String| {
            let entry = loaded.library.get::<SafeCall>(format!("{FUNCTION_PREFIX}{name}"));
            let (entry, loaded) = (*entry.map_err(loader_error)?, loaded.clone());
            Ok((name, Function::new(move |arguments| loaded.call(entry, arguments))))
        };
        names.into_iter().map(function).collect()
    }
}

/// The dynamic symbols, each with its name and its place in the image.
fn symbols(image: &[u8]) -> Result<Vec<(String, Symbol, usize)>, elf::ParseError> {
    let file = elf::ElfBytes::<NativeEndian>::minimal_parse(image)?;
    let (Some(section), Some((table, names)), elf::file::Class::ELF64) =
        (file.section_header_by_name(".dynsym")?, file.dynamic_symbol_table()?, file.ehdr.class)
    else {
        return Ok(Vec::new());
    };
    let places = (section.sh_offset as usize..image.len()).step_by(size_of::<Elf64_Sym>());
    let entry = |(symbol, place): (Symbol, _)| {
        Ok((names.get(symbol.st_name as usize)?.into(), symbol, place))
    };
    table.iter().zip(places).map(entry).collect()
}

/// Turns an imported symbol into a local one at an absolute address, which the loader takes as it is.
fn bind(entry: &mut [u8], address: usize) {
    entry[4..6].copy_from_slice(&[STB_LOCAL << 4 | STT_FUNC, STV_HIDDEN]);
    entry[6..8].copy_from_slice(&SHN_ABS.to_ne_bytes());
    entry[8..16].copy_from_slice(&(address as u64).to_ne_bytes());
}

unsafe fn open(image: &[u8]) -> Result<Loaded, Error> {
    let mut file = file_in_memory()?;
    file.write_all(image)?;
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    // SAFETY: the caller vouches for the code.
    let library =
        unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map_err(loader_error)?;
    Ok(Loaded { library, _file: file })
}

#[cfg(target_os = "linux")]
fn file_in_memory() -> io::Result<File> {
    // SAFETY: the descriptor is new, so the file owns it.
    unsafe {
        match libc::memfd_create(c"tvm-kernels".as_ptr(), libc::MFD_CLOEXEC) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(std::os::fd::FromRawFd::from_raw_fd(descriptor)),
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn file_in_memory() -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

impl Loaded {
    /// # Safety
    /// `entry` is a function of this library.
    unsafe fn call(&self, entry: SafeCall, arguments: &[Value]) -> Result<Value, Error> {
        let held: Vec<_> = arguments.iter().map(Argument::new).collect::<Result<_, _>>()?;
        let (packed, mut result) =
            (Vec::from_iter(held.iter().map(Argument::any)), Any::new(abi::NONE, 0));
        // SAFETY: `held` keeps alive what the arguments point to.
        match unsafe { entry(ptr::null_mut(), packed.as_ptr(), packed.len() as i32, &mut result) } {
            0 => result.to_scalar(),
            _ => Err(Error::Tvm(services::take_raised())),
        }
    }
}

/// What an [`Any`] is, or points to.
enum Argument {
    Scalar(Any),
    Text(CString),
    Bytes(Span<u8>),
    Tensor(Lent<Raw>),
}

impl Argument {
    fn new(value: &Value) -> Result<Self, Error> {
        let refusal = || Error::Tvm(format!("{} cannot be passed", value.kind()));
        Ok(match value {
            Value::None => Self::Scalar(Any::new(abi::NONE, 0)),
            &Value::Bool(value) => Self::Scalar(Any::new(abi::BOOL, value.into())),
            &Value::Int(value) => Self::Scalar(Any::new(abi::INT, value as u64)),
            Value::Float(value) => Self::Scalar(Any::new(abi::FLOAT, value.to_bits())),
            Value::Str(text) => Self::Text(CString::new(text.as_str()).map_err(|_| refusal())?),
            Value::Bytes(bytes) => Self::Bytes(Span { start: bytes.as_ptr(), len: bytes.len() }),
            Value::Tensor(tensor) => Self::Tensor(Lent::new(checked(tensor)?, |raw| raw)?),
            _ => return Err(refusal()),
        })
    }

    fn any(&self) -> Any {
        match self {
            Self::Scalar(any) => *any,
            Self::Text(text) => Any::pointing(abi::C_STRING, text.as_ptr()),
            Self::Bytes(span) => Any::pointing(abi::BYTES_POINTER, span),
            Self::Tensor(lent) => Any::pointing(abi::DL_TENSOR_POINTER, &lent.head),
        }
    }
}

/// A kernel may write to any tensor, and does not check its alignment.
fn checked(tensor: &Tensor) -> Result<&Tensor, Error> {
    let start = tensor.bytes().map(|bytes| bytes.as_ptr().addr());
    let is_aligned = start.is_some_and(|start| start.is_multiple_of(ALIGNMENT_BYTES));
    if !is_aligned || crate::dlpack::is_read_only(tensor) {
        return Err(Error::Tvm(format!(
            "a tensor must be on the CPU, writable, contiguous and aligned to {ALIGNMENT_BYTES} \
             bytes, as a copy is"
        )));
    }
    Ok(tensor)
}

fn unreadable(reason: String) -> Error {
    Error::Unreadable { noun: "TVM library", reason }
}

fn loader_error(error: libloading::Error) -> Error {
    unreadable(std::error::Error::source(&error).unwrap_or(&error).to_string())
}
