//! Gives a model its own copy of its external data, so that a later export cannot change it.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use dftops_files::Folder;

use super::Error;
use crate::proto::{self, External, ModelProto, TensorProto};

/// Hosts map large tensors into memory, and read them with aligned loads.
const PAGE_BYTES: u64 = 4096;
const LINE_BYTES: u64 = 64;

/// Where its external data is, from the model's folder.
pub fn data_files(model: &mut ModelProto) -> BTreeSet<String> {
    let mut locations = BTreeSet::new();
    model.visit_tensors(&mut |tensor| {
        locations.extend(tensor.external().ok().flatten().map(|data| data.location.to_owned()));
    });
    locations
}

/// One tensor's bytes in a file.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Piece {
    path: PathBuf,
    offset_bytes: u64,
    size_bytes: u64,
}

impl Piece {
    /// The file is checked to hold it.
    fn of(tensor: &TensorProto, folder: &Folder) -> Result<Option<Self>, proto::Error> {
        let Some(external) = tensor.external()? else { return Ok(None) };
        let path = external.path(folder)?;
        let file_bytes = path.metadata().map_err(|error| external.unreadable(error))?.len();
        let rest_bytes = file_bytes.saturating_sub(external.offset_bytes);
        let size_bytes = external.size_bytes.unwrap_or(rest_bytes);
        if size_bytes > rest_bytes {
            return Err(proto::Error::DataSize { needed: size_bytes as usize, got: rest_bytes });
        }
        Ok(Some(Self { path, offset_bytes: external.offset_bytes, size_bytes }))
    }

    fn copy_to(&self, target: &mut impl io::Write) -> io::Result<()> {
        let mut source = File::open(&self.path)?;
        source.seek(SeekFrom::Start(self.offset_bytes))?;
        match io::copy(&mut source.take(self.size_bytes), target)? {
            copied if copied == self.size_bytes => Ok(()),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}

/// The contents of a data file that is yet to be written: pieces, each with its place.
pub struct Gathered(Vec<(u64, Piece)>);

impl Gathered {
    pub fn write(&self, mut file: &File) -> io::Result<()> {
        self.0.iter().try_for_each(|(place, piece)| {
            file.set_len(*place)?;
            file.seek(SeekFrom::Start(*place))?;
            piece.copy_to(&mut file)
        })
    }
}

/// Points every external tensor at one new file, `location`. Data that no tensor uses is left behind.
pub fn gather_data(
    model: &mut ModelProto,
    folder: &Folder,
    location: &str,
) -> Result<Gathered, Error> {
    let (mut places, mut end) = (HashMap::new(), 0_u64);
    model.try_visit_tensors(|tensor| {
        let Some(piece) = Piece::of(tensor, folder).map_err(|it| within(tensor, it))? else {
            return Ok(());
        };
        let size_bytes = piece.size_bytes;
        let offset_bytes = *places.entry(piece).or_insert_with(|| {
            let is_large = size_bytes >= 16 * PAGE_BYTES;
            let place = end.next_multiple_of(if is_large { PAGE_BYTES } else { LINE_BYTES });
            end = place + size_bytes;
            place
        });
        tensor.set_external(External { location, offset_bytes, size_bytes: Some(size_bytes) });
        Ok::<_, Error>(())
    })?;
    let mut pieces: Vec<_> = places.into_iter().map(|(piece, place)| (place, piece)).collect();
    pieces.sort_by_key(|(place, piece)| (*place, piece.size_bytes));
    Ok(Gathered(pieces))
}

/// Moves the external data into the model.
pub fn embed_data(model: &mut ModelProto, folder: &Folder) -> Result<(), Error> {
    let mut total_bytes = 0;
    model.try_visit_tensors(|tensor| {
        let Some(piece) = Piece::of(tensor, folder).map_err(|it| within(tensor, it))? else {
            return Ok(());
        };
        total_bytes += piece.size_bytes;
        if total_bytes > ModelProto::MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let mut bytes = Vec::with_capacity(piece.size_bytes as usize);
        piece.copy_to(&mut bytes).map_err(|source| {
            let location = piece.path.display().to_string();
            within(tensor, proto::Error::ExternalFile { location, source })
        })?;
        (tensor.raw_data, tensor.data_location) = (Some(bytes.into()), None);
        tensor.external_data.clear();
        Ok(())
    })
}

fn within(tensor: &TensorProto, reason: proto::Error) -> Error {
    Error::Tensor { name: tensor.name().into(), reason }
}
