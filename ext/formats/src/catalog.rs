//! What a file holds, and where.

use std::fs::File;
use std::sync::Arc;

use crate::cursor::{Cursor, at_most};
use crate::{Error, Result, Tensor, invalid, npy, npz, safetensors};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    Npz,
    Safetensors,
    Png,
}

pub struct Catalog {
    pub format: Format,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    /// Empty in a .npy file.
    pub name: String,
    /// Or why it cannot be loaded, which matters only to those who want it.
    pub stored: std::result::Result<Stored, String>,
}

#[derive(Clone)]
pub struct Stored {
    pub tensor: Tensor,
    pub is_column_major: bool,
    pub(crate) is_big_endian: bool,
    /// Where its elements start, in the file or in the archive's member.
    pub(crate) start: u64,
    pub(crate) member: Option<npz::Member>,
}

impl Entry {
    pub(crate) fn new(name: String, stored: Result<Stored>) -> Result<Self> {
        match stored.map_err(|error| error.of(&name)) {
            Ok(stored) => Ok(Self { name, stored: Ok(stored) }),
            Err(Error::Invalid(cause)) => Ok(Self { name, stored: Err(cause) }),
            Err(other) => Err(other),
        }
    }
}

impl Stored {
    /// Where its elements start in the file, if they lie there as they would in memory, with no checksum to compare.
    pub fn plain_start(&self) -> Option<u64> {
        (!self.is_big_endian && self.member.is_none()).then_some(self.start)
    }
}

impl Catalog {
    /// The first bytes tell the format.
    pub fn read(file: &Arc<File>) -> Result<Self> {
        let (size, mut cursor) = (file.metadata()?.len(), Cursor::new(file, 0));
        let (format, entries) = match &at_most(&mut cursor.clone(), 32)?[..] {
            [] => invalid!("it is empty"),
            start if start.starts_with(npy::SIGNATURE) => {
                (Format::Npy, vec![Entry::new(String::new(), npy::read_header(&mut cursor, size))?])
            }
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => (Format::Safetensors, safetensors::entries(&mut cursor, size)?),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => (Format::Npz, npz::entries(file, size)?),
            start if start.starts_with(b"version https://git-lfs") => {
                invalid!("it is only a Git LFS pointer; `git lfs pull` fetches the file itself")
            }
            start => invalid!(
                "it is no .npy, .npz or safetensors file: it starts with \"{}\"",
                start[..start.len().min(16)].escape_ascii()
            ),
        };
        Ok(Self { format, entries })
    }
}

/// Compares what a header promises with the bytes that follow it.
pub(crate) fn check_length(promised: u64, present: u64) -> Result<()> {
    if promised != present {
        let cause = if promised > present { "it is truncated" } else { "its header disagrees with its data" };
        invalid!("{cause}: the header describes {promised} bytes of elements, but {present} follow");
    }
    Ok(())
}
