//! NumPy's `.npy` and `.npz` files.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;

use dftops_core::shape;
use npyz::{Endianness, NpyHeader, Order, TypeChar};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use dftops_runtime::{DataType, Tensor};

/// NumPy's own limit.
const MAX_HEADER_BYTES: u64 = 10_000;
const MAX_HEADER_BRACKETS: usize = 8;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("this is not a readable .npy file: its header is damaged or cut short")]
    NotNpy,
    #[error("its header is too long for an .npy file of plain numbers")]
    LongHeader,
    #[error(
        "this is not a readable .npz file: it is damaged, cut short, or not as NumPy packs one"
    )]
    NotNpz,
    #[error("this is a zip archive with no .npy file in it, such as a PyTorch checkpoint")]
    NoArrays,
    #[error("its dtype is {0}, and only arrays of booleans and numbers are read")]
    DType(String),
    #[error("array {name:?}")]
    Member { name: String, source: Box<Self> },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Tensor(#[from] dftops_runtime::Error),
}

pub struct Array {
    pub tensor: Tensor,
    /// If so, the tensor has gained a last axis of 2.
    pub is_complex: bool,
}

/// Reads an array in either order and byte order.
pub fn read_npy(mut file: impl Read) -> Result<Array, Error> {
    let header = read_header(&mut file)?;
    let unsupported = || Error::DType(header.dtype().descr());
    let npyz::DType::Plain(kind) = header.dtype() else { return Err(unsupported()) };
    let (dtype, is_complex) = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 2) => (DataType::F16, false),
        (TypeChar::Float, 4) => (DataType::F32, false),
        (TypeChar::Float, 8) => (DataType::F64, false),
        (TypeChar::Complex, 8) => (DataType::F32, true),
        (TypeChar::Complex, 16) => (DataType::F64, true),
        (TypeChar::Bool, 1) => (DataType::Bool, false),
        (TypeChar::Int, size) => {
            (format!("int{}", 8 * size).parse().map_err(|_| unsupported())?, false)
        }
        (TypeChar::Uint, size) => {
            (format!("uint{}", 8 * size).parse().map_err(|_| unsupported())?, false)
        }
        _ => return Err(unsupported()),
    };
    let lens: Vec<_> = header.shape().iter().map(|&len| len as usize).collect();
    let shape: Vec<_> = lens.iter().copied().chain(is_complex.then_some(2)).collect();

    // Memory grows with the data that is there, not with what the header claims.
    let size_bytes =
        shape::size_bytes(&shape, dtype.size_bytes()).map_err(dftops_runtime::Error::from)?;
    let mut bytes = Vec::new();
    file.take(size_bytes as u64 + 1).read_to_end(&mut bytes)?; // to the end, where a zip checks its sum
    bytes.truncate(size_bytes);
    if kind.endianness() != Endianness::of_machine() {
        bytes.chunks_mut(dtype.size_bytes()).for_each(<[u8]>::reverse);
    }
    let mut tensor = Tensor::from_bytes(dtype, &shape, &bytes)?;
    if header.order() == Order::Fortran {
        to_row_major(
            &bytes,
            tensor.bytes_mut().unwrap_or_default(),
            &lens,
            kind.size_field() as usize,
        );
    }
    Ok(Array { tensor, is_complex })
}

/// `npyz` allocates the length that a header declares, and backtracks at each bracket.
fn read_header(file: &mut impl Read) -> Result<NpyHeader, Error> {
    let mut bytes = vec![0; 12];
    file.read_exact(&mut bytes).map_err(|_| Error::NotNpy)?;
    let end = match bytes[..] {
        [0x93, _, _, _, _, _, 1, _, a, b, ..] => 10 + u64::from(u16::from_le_bytes([a, b])),
        [0x93, .., a, b, c, d] => 12 + u64::from(u32::from_le_bytes([a, b, c, d])),
        _ => 0,
    };
    file.take(end.min(MAX_HEADER_BYTES).saturating_sub(12)).read_to_end(&mut bytes)?;
    let brackets = bytes[12..].iter().filter(|byte| b"([{".contains(byte)).count();
    if end > MAX_HEADER_BYTES || brackets > MAX_HEADER_BRACKETS {
        return Err(Error::LongHeader);
    }
    NpyHeader::from_reader(&bytes[..]).map_err(|_| Error::NotNpy)
}

fn to_row_major(column_major: &[u8], row_major: &mut [u8], lens: &[usize], element_bytes: usize) {
    for (mut rest, element) in column_major.chunks(element_bytes).enumerate() {
        let mut place = 0;
        for len in lens {
            (place, rest) = (place * len + rest % len, rest / len);
        }
        row_major[place * element_bytes..][..element_bytes].copy_from_slice(element);
    }
}

/// An open `.npz` file, whose arrays are read as they are asked for.
pub struct Npz<R>(ZipArchive<R>);

impl<R: Read + Seek> Npz<R> {
    pub fn open(file: R) -> Result<Self, Error> {
        let archive = Self(ZipArchive::new(file).map_err(|_| Error::NotNpz)?);
        if archive.names().is_empty() { Err(Error::NoArrays) } else { Ok(archive) }
    }

    pub fn names(&self) -> Vec<String> {
        let names = self.0.file_names().flatten();
        names.filter_map(|name| Some(name.strip_suffix(".npy")?.to_owned())).collect()
    }

    pub fn read(&mut self, name: &str) -> Result<Array, Error> {
        let member = self.0.by_name(&format!("{name}.npy")).map_err(|_| Error::NotNpz);
        member.and_then(read_npy).map_err(|error| {
            // A member fails to be read if it does not unpack, or its checksum is wrong.
            let is_damage =
                matches!(&error, Error::Io(it) if it.kind() != io::ErrorKind::OutOfMemory);
            let source = if is_damage { Error::NotNpz } else { error }.into();
            Error::Member { name: name.into(), source }
        })
    }
}

/// Writes the whole file or leaves `path` as it was. NumPy has no bfloat16, so that becomes float32.
pub fn write_npy(path: &Path, tensor: &Tensor) -> Result<(), Error> {
    dftops_files::replace_file(path, |file| write_array(file, tensor))
}

/// As [`write_npy`], for arrays with their keys.
pub fn write_npz<'a>(
    path: &Path,
    arrays: impl IntoIterator<Item = (&'a str, &'a Tensor)>,
) -> Result<(), Error> {
    dftops_files::replace_file(path, |file| write_arrays(file, arrays))
}

fn write_arrays<'a>(
    file: &File,
    arrays: impl IntoIterator<Item = (&'a str, &'a Tensor)>,
) -> Result<(), Error> {
    let mut archive = ZipWriter::new_stream(BufWriter::new(file));
    let options =
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, tensor) in arrays {
        archive.start_file(format!("{name}.npy"), options).map_err(io::Error::from)?;
        write_array(&mut archive, tensor)?;
    }
    Ok(archive.finish().map_err(io::Error::from)?.flush()?)
}

fn write_array(mut file: impl Write, tensor: &Tensor) -> Result<(), Error> {
    let is_bfloat = tensor.dtype() == DataType::BF16;
    let tensor = if is_bfloat { &tensor.converted(DataType::F32)? } else { tensor };
    file.write_all(&npy_header(tensor))?;
    Ok(file.write_all(&tensor.to_bytes()?)?)
}

/// Version 2.0, padded so that the data starts at a multiple of 64 bytes.
fn npy_header(tensor: &Tensor) -> Vec<u8> {
    const PREFIX_BYTES: usize = 12;
    // The first letter of each type's name is NumPy's code for its kind.
    let letter = &tensor.dtype().name()[..1];
    let kind =
        format!("{}{letter}{}", Endianness::of_machine().to_str(), tensor.dtype().size_bytes());
    let shape: String = tensor.shape().iter().map(|len| format!("{len}, ")).collect();
    let text = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape}), }}");
    let width = (PREFIX_BYTES + text.len() + 1).next_multiple_of(64) - PREFIX_BYTES - 1;
    let text = format!("{text:width$}\n");
    [b"\x93NUMPY\x02\x00", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()].concat()
}
