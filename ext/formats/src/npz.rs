//! NumPy's ZIP archive of arrays.

use std::fs::File;
use std::io::{BufReader, Read};
use std::sync::Arc;

use flate2::read::DeflateDecoder;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use crate::cursor::Cursor;
use crate::{Entry, Error, Result, Stored, invalid, npy};

/// Deflate can do no better.
const BEST_COMPRESSION: u64 = 1032;

/// The crate's own reader borrows its archive, so it cannot pass from one thread to the next.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    start: u64,
    packed_bytes: u64,
    is_deflated: bool,
    pub checksum: u32,
}

impl Member {
    pub fn open(&self, file: &Arc<File>) -> Box<dyn Read + Send> {
        let packed = Cursor::new(file, self.start).take(self.packed_bytes);
        if self.is_deflated { Box::new(DeflateDecoder::new(packed)) } else { Box::new(packed) }
    }
}

impl From<ZipError> for Error {
    fn from(error: ZipError) -> Self {
        match error {
            ZipError::Io(error) => error.into(),
            other => Self::Invalid(format!("it is truncated or damaged: {other}")),
        }
    }
}

pub(crate) fn entries(file: &Arc<File>, file_size: u64) -> Result<Vec<Entry>> {
    let mut archive = ZipArchive::new(BufReader::new(Cursor::new(file, 0)))?;
    let mut entries = Vec::new();
    for index in 0..archive.len() {
        let listed = archive.by_index_raw(index)?;
        let (name, size, method) = (listed.name(), listed.size(), listed.compression());
        let member = Member {
            start: listed.data_start().unwrap_or(u64::MAX),
            packed_bytes: listed.compressed_size(),
            is_deflated: method == CompressionMethod::DEFLATE,
            checksum: listed.crc32(),
        };
        let describe = || {
            if listed.encrypted() || !(member.is_deflated || method == CompressionMethod::STORE) {
                invalid!("it is encrypted, or compressed in a way that NumPy does not use");
            }
            let most = member.packed_bytes.saturating_mul(if member.is_deflated { BEST_COMPRESSION } else { 1 });
            if size > most || member.start.saturating_add(member.packed_bytes) > file_size {
                invalid!("it claims {size} bytes, more than the archive holds");
            }
            Ok(Stored { member: Some(member), ..npy::read_header(&mut member.open(file), size)? })
        };
        if !listed.is_dir() {
            entries.push(Entry::new(name.strip_suffix(".npy").unwrap_or(name).into(), describe())?);
        }
    }
    Ok(entries)
}
