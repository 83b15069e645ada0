//! A tensor's data, which may be raw, in a typed field, or in another file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use dftops_core::onnx_type::Type;
use dftops_core::shape;
use dftops_files::Folder;

use protobuf::Message;

use super::{DimensionProto, EntryProto, Error, TensorProto, ValueInfoProto};

const _: () = assert!(cfg!(target_endian = "little"), "raw data is taken as it is");

/// Where a tensor's data lies outside its model.
#[derive(Clone, Copy, Debug)]
pub struct External<'a> {
    pub location: &'a str,
    pub offset_bytes: u64,
    pub size_bytes: Option<u64>,
}

impl External<'_> {
    /// The file, which must be inside `folder`, the model's.
    pub fn path(&self, folder: &Folder) -> Result<PathBuf, Error> {
        let path = folder.file(self.location).map_err(|source| self.unreadable(source))?;
        path.ok_or_else(|| Error::OutsideFolder(self.location.into()))
    }

    fn read(&self, folder: Option<&Folder>, needed: usize) -> Result<Vec<u8>, Error> {
        let path = self.path(folder.ok_or_else(|| Error::NoFolder(self.location.into()))?)?;
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.offset_bytes))?;
            file.take(needed as u64).read_to_end(&mut bytes)
        });
        read.map_err(|source| self.unreadable(source))?;
        Ok(bytes)
    }

    pub(crate) fn unreadable(&self, source: std::io::Error) -> Error {
        Error::ExternalFile { location: self.location.into(), source }
    }
}

impl TensorProto {
    /// Reads a `.pb` file, as in ONNX's backend tests. `None` for any other file.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        // Protobuf has no mark, and many another file parses as some message.
        let is_tensor = |proto: &Self| {
            let unknown = proto.special_fields.unknown_fields();
            proto.has_data_type() && (proto.has_raw_data() || unknown.iter().next().is_none())
        };
        Self::parse_from_bytes(bytes).ok().filter(is_tensor)
    }

    pub fn element_type(&self) -> Type {
        Type(self.data_type())
    }

    /// Its name, type and shape, as those of an input.
    pub fn declaration(&self) -> ValueInfoProto {
        let mut info = ValueInfoProto { name: self.name.clone(), ..ValueInfoProto::default() };
        let tensor = info.value_type.mut_or_insert_default().tensor_type.mut_or_insert_default();
        let dim = |&len| DimensionProto { dim_value: Some(len), ..DimensionProto::default() };
        tensor.elem_type = self.data_type;
        tensor.shape.mut_or_insert_default().dim = self.dims.iter().map(dim).collect();
        info
    }

    pub fn shape(&self) -> Result<Vec<usize>, Error> {
        let shape: Option<Vec<_>> = self.dims.iter().map(|&len| len.try_into().ok()).collect();
        let shape = shape.filter(|shape| shape::size_bytes(shape, size_of::<[f64; 2]>()).is_ok());
        shape.ok_or_else(|| Error::Shape(self.dims.clone()))
    }

    pub fn external(&self) -> Result<Option<External<'_>>, Error> {
        if self.data_location() == 0 {
            return Ok(None);
        }
        let entry = |key| self.external_data.iter().find(|entry| entry.key() == key);
        let offset_bytes = entry("offset").map_or(Some(0), |entry| entry.value().parse().ok());
        let (location, offset_bytes) =
            entry("location").zip(offset_bytes).ok_or(Error::ExternalEntry)?;
        let size_bytes = entry("length").and_then(|entry| entry.value().parse().ok());
        let by_shape = || {
            let count: usize = self.shape().ok()?.iter().product();
            Some((count * self.element_type().size_bytes()?) as u64)
        };
        let size_bytes = by_shape().or(size_bytes);
        Ok(Some(External { location: location.value(), offset_bytes, size_bytes }))
    }

    /// Replaces all that it says of its external data.
    pub(crate) fn set_external(&mut self, external: External) {
        let entries = [
            ("location", Some(external.location.to_owned())),
            ("offset", Some(external.offset_bytes.to_string())),
            ("length", external.size_bytes.map(|size| size.to_string())),
        ];
        let entry = |(key, value): (&str, Option<_>)| {
            Some(EntryProto { key: Some(key.into()), value: Some(value?), ..Default::default() })
        };
        self.external_data = entries.into_iter().filter_map(entry).collect();
    }

    /// Its elements, row-major. External data is sought in `folder`. Memory is taken for the data
    /// that is there, and not for what the shape declares.
    pub fn bytes(&self, folder: Option<&Folder>) -> Result<Cow<'_, [u8]>, Error> {
        let element = self.element_type();
        let size = element.size_bytes().ok_or(Error::Type(element))?;
        let needed = self.shape()?.iter().product::<usize>() * size;
        let bytes = match self.external()? {
            Some(external) => external.read(folder, needed)?.into(),
            None if self.has_raw_data() => Cow::from(self.raw_data()),
            None => self.typed_bytes(size).into(),
        };
        if bytes.len() == needed {
            Ok(bytes)
        } else {
            Err(Error::DataSize { needed, got: bytes.len() as u64 })
        }
    }

    /// Only one of the fields is in use. Narrow integers and 16-bit floats lie in wider words.
    fn typed_bytes(&self, size: usize) -> Vec<u8> {
        let narrow = self.int32_data.iter().map(|&word| word as u64);
        let words = narrow.chain(self.int64_data.iter().map(|&word| word as u64));
        (words.chain(self.uint64_data.iter().copied()))
            .flat_map(|word| word.to_le_bytes().into_iter().take(size))
            .chain(self.float_data.iter().flat_map(|value| value.to_le_bytes()))
            .chain(self.double_data.iter().flat_map(|value| value.to_le_bytes()))
            .collect()
    }
}
