//! A checked copy of a module image.

use std::collections::BTreeSet;
use std::fmt;

use crate::{ImageError, Symbols, cubin, fatbin, ptx};

/// The largest image that is accepted.
pub const MAX_IMAGE_BYTES: u64 = 1 << 30;

const ALIGNMENT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Ptx,
    Cubin,
    Fatbin,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ptx => "PTX",
            Self::Cubin => "cubin",
            Self::Fatbin => "fatbin",
        })
    }
}

/// Bytes for `cuModuleLoadDataEx`, which takes no length and so trusts every size that it finds inside them.
pub struct Image {
    format: Format,
    /// Padding up to an aligned address, the image, and a NUL. It never grows, so it never moves.
    storage: Vec<u8>,
    start: usize,
    symbols: Option<Symbols>,
}

impl Image {
    /// Checks the bytes and makes an aligned, NUL-terminated copy.
    pub fn parse(bytes: &[u8]) -> Result<Image, ImageError> {
        Self::read(bytes, None)
    }

    /// As [`parse`](Self::parse), with a fatbin's layouts taken from the cubin for this major compute capability.
    pub fn parse_for(bytes: &[u8], major: u32) -> Result<Image, ImageError> {
        Self::read(bytes, Some(major))
    }

    fn read(bytes: &[u8], major: Option<u32>) -> Result<Image, ImageError> {
        check_size(bytes)?;
        if bytes.starts_with(&cubin::MAGIC) {
            Ok(Self::new(Format::Cubin, bytes, cubin::read(bytes)?))
        } else if bytes.starts_with(&fatbin::MAGIC) {
            Ok(Self::new(Format::Fatbin, bytes, fatbin::read(bytes, major)?))
        } else {
            let text = ptx::loadable_text(bytes)?;
            Ok(Self::new(Format::Ptx, &text, Some(ptx::symbols(&text))))
        }
    }

    fn new(format: Format, bytes: &[u8], symbols: Option<Symbols>) -> Self {
        let mut storage = Vec::<u8>::with_capacity(bytes.len() + ALIGNMENT);
        let start = storage.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        storage.resize(start, 0);
        storage.extend_from_slice(bytes);
        storage.push(0);
        Self { format, storage, start, symbols }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// A 16-byte aligned pointer to [`len`](Self::len) bytes and a NUL, valid while the image lives.
    pub fn as_ptr(&self) -> *const u8 {
        self.as_bytes_with_nul().as_ptr()
    }

    /// What the driver will read.
    pub fn as_bytes_with_nul(&self) -> &[u8] {
        &self.storage[self.start..]
    }

    /// The size without the final NUL.
    #[expect(clippy::len_without_is_empty, reason = "an image is never empty")]
    pub fn len(&self) -> usize {
        self.as_bytes_with_nul().len() - 1
    }

    /// `None` where the image does not tell, as for a fatbin with only compressed members.
    pub fn symbols(&self) -> Option<&Symbols> {
        self.symbols.as_ref()
    }

    /// The symbols that no other input of a link may define. A fatbin tells of none.
    pub fn exports(&self) -> BTreeSet<&[u8]> {
        let bytes = &self.as_bytes_with_nul()[..self.len()];
        match self.format {
            Format::Ptx => ptx::exports(bytes),
            Format::Cubin => cubin::exports(bytes).unwrap_or_default(),
            Format::Fatbin => BTreeSet::new(),
        }
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image").field("format", &self.format).field("len", &self.len()).finish_non_exhaustive()
    }
}

fn check_size(bytes: &[u8]) -> Result<(), ImageError> {
    match bytes.len() as u64 {
        0 => Err(ImageError::Empty),
        size if size > MAX_IMAGE_BYTES => Err(ImageError::TooLarge { size }),
        _ => Ok(()),
    }
}
