//! Files of tensors. Headers are read and checked first, and the elements then pass in pieces, so that a file of any
//! size needs little memory.

#![forbid(unsafe_code)]

mod catalog;
mod cursor;
mod element;
mod npy;
mod npz;
mod reader;
mod safetensors;
mod writer;

pub use catalog::{Catalog, Entry, Format, Stored};
pub use element::Element;
pub use reader::Reader;
pub use writer::Writer;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file is not what it should be, or the format cannot hold what it is given.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    System(std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

/// The formats' crates report damage as I/O errors too.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        if error.raw_os_error().is_some() {
            Self::System(error)
        } else {
            Self::Invalid(format!("it is damaged: {error}"))
        }
    }
}

impl Error {
    /// Names the tensor.
    fn of(self, name: &str) -> Self {
        match self {
            Self::Invalid(cause) if !name.is_empty() => Self::Invalid(format!("tensor {name:?}: {cause}")),
            other => other,
        }
    }
}

macro_rules! invalid {
    ($($message:tt)+) => {
        return Err($crate::Error::Invalid(format!($($message)+)))
    };
}
use invalid;

#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub element: Element,
    pub shape: Vec<u64>,
}

impl Tensor {
    /// As in NumPy.
    const MOST_DIMENSIONS: usize = 64;

    fn checked(element: Element, shape: Vec<u64>) -> Result<Self> {
        if shape.len() > Self::MOST_DIMENSIONS {
            invalid!("it has {} dimensions; the limit is {}", shape.len(), Self::MOST_DIMENSIONS);
        }
        let room = shape.iter().try_fold(element.size() as u64, |bytes, &size| bytes.checked_mul(size.max(1)));
        if room.is_none_or(|bytes| bytes > i64::MAX as u64) {
            invalid!("the shape {shape:?} is more than any memory can hold");
        }
        Ok(Self { element, shape })
    }

    pub fn bytes(&self) -> u64 {
        self.shape.iter().product::<u64>() * self.element.size() as u64
    }
}
