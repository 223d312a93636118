//! Gives NVRTC the caller's macros.
//!
//! NVRTC reads a `-D` before its built-in header, where `T`, `size` and `width` are names like any other. So a macro
//! goes in a header of its own, which comes after that one and before everything of the caller's.

use crate::kernels::is_name;
use crate::{CompileError, text};

/// The starts and the names of the macros that the built-in header tests, in NVRTC 12.0 to 13.0.
const SETTING_STARTS: [&str; 4] = ["_", "CUDA", "CU_", "NV_"];
const SETTINGS: [&str; 4] = ["NDEBUG", "NOMINMAX", "NULL", "warpSize"];

pub struct Define<'a> {
    /// The name, and the parameters if there are any.
    head: String,
    value: &'a [u8],
}

impl<'a> Define<'a> {
    pub fn new(head: &str, value: Option<&'a [u8]>) -> Result<Self, CompileError> {
        if !is_macro_head(head) {
            let message = format!("define {head:?} is not a macro's name, such as TILE or MAX(a, b)");
            return Err(CompileError::Invalid(message));
        }
        let value = value.unwrap_or(b"1");
        if !text::is_one_line(value) {
            return Err(CompileError::Invalid(format!("the value of define {head} has a NUL byte or a line break")));
        }
        Ok(Self { head: head.replace(' ', ""), value })
    }

    pub fn name(&self) -> &str {
        self.head.split('(').next().unwrap_or_default()
    }

    /// Whether it has to come before the built-in header.
    pub fn is_setting(&self) -> bool {
        SETTINGS.contains(&self.name()) || SETTING_STARTS.iter().any(|start| self.name().starts_with(start))
    }

    pub fn flag(&self) -> Vec<u8> {
        [b"-D", self.head.as_bytes(), b"=", self.value].concat()
    }

    /// A name and a text. As among flags, a later define replaces an earlier one without a warning.
    pub fn header(&self, number: usize) -> (String, Vec<u8>) {
        let start = format!("#undef {}\n#define {} ", self.name(), self.head);
        // Two line ends, in case the value ends in a backslash.
        let text = [start.as_bytes(), &text::escape_end_marks(self.value), b"\n\n"].concat();
        (format!("defines[{number}]:{}", self.name()), text)
    }
}

fn is_macro_head(head: &str) -> bool {
    let Some((name, parameters)) = head.strip_suffix(')').and_then(|head| head.split_once('(')) else {
        return is_name(head);
    };
    let is_parameter = |parameter: &str| parameter == "..." || is_name(parameter);
    is_name(name) && (parameters.is_empty() || parameters.split(',').map(|p| p.trim_matches(' ')).all(is_parameter))
}
