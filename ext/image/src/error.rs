//! Why bytes are refused as an image.

use crate::{Format, MAX_IMAGE_BYTES};

/// Why bytes cannot be handed to the driver.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImageError {
    #[error("the image is empty")]
    Empty,
    #[error("the image has {size} bytes, more than the limit of {MAX_IMAGE_BYTES} (1 GiB)")]
    TooLarge { size: u64 },
    #[error("the {format} is truncated: it needs at least {needed} bytes but has {actual}")]
    Truncated { format: Format, needed: u64, actual: u64 },
    #[error("the {format} is damaged: {reason}")]
    Damaged { format: Format, reason: String },
    #[error("the image is not PTX, a cubin or a fatbin: {0}")]
    Foreign(&'static str),
}

impl ImageError {
    pub(crate) fn damaged(format: Format, reason: impl ToString) -> Self {
        Self::Damaged { format, reason: reason.to_string() }
    }
}

/// The `size` bytes at `offset`, where both numbers come from the image itself.
pub(crate) fn extent(format: Format, bytes: &[u8], offset: u64, size: u64) -> Result<&[u8], ImageError> {
    let (needed, actual) = (offset.saturating_add(size), bytes.len() as u64);
    if needed > actual {
        return Err(ImageError::Truncated { format, needed, actual });
    }
    Ok(&bytes[offset as usize..needed as usize])
}
