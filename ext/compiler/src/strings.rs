//! Text as C libraries take it.

use std::ffi::{CString, c_char, c_int};

use crate::CompileError;

/// An array of C strings.
pub struct Strings {
    pub owned: Vec<CString>,
    pub pointers: Vec<*const c_char>,
    pub count: c_int,
}

impl Strings {
    pub fn new(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self, CompileError> {
        let owned = texts.into_iter().map(|text| c_string(text.as_ref())).collect::<Result<Vec<_>, _>>()?;
        let count = owned.len().try_into().map_err(|_| CompileError::Invalid("too many arguments".into()))?;
        Ok(Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), owned, count })
    }
}

pub fn c_string(bytes: &[u8]) -> Result<CString, CompileError> {
    CString::new(bytes).map_err(|_| CompileError::Invalid(format!("\"{}\" has a NUL byte", bytes.escape_ascii())))
}
