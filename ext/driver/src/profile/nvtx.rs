//! Names spans of time for Nsight Systems. They are not of the nested kind, which belongs to a native thread.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;

use sgc_loader::toolkit::{self, Component};

use crate::{Error, Kind, Result, source};

type Start = unsafe extern "C" fn(*const c_char) -> u64;
type End = unsafe extern "C" fn(u64);

#[derive(Clone, Copy)]
pub struct Ranges(Start, End);

impl Ranges {
    pub fn load() -> Result<Self> {
        let missing = |message: String| Error::new(Kind::LibraryNotFound, message);
        let found = toolkit::open(Component::Nvtx, source::driver_major()).map_err(|it| missing(it.to_string()))?;
        let find = |name| found.library.symbol(name).ok_or_else(|| missing(format!("this NVTX has no {name}")));
        let (start, end) = (find("nvtxRangeStartA")?, find("nvtxRangeEnd")?);
        // SAFETY: these are the signatures in nvToolsExt.h.
        Ok(unsafe { Self(transmute::<*const c_void, Start>(start), transmute::<*const c_void, End>(end)) })
    }

    pub fn start(self, name: &CStr) -> u64 {
        // SAFETY: the name ends in NUL, and is copied.
        unsafe { self.0(name.as_ptr()) }
    }

    pub fn end(self, range: u64) {
        // SAFETY: it takes any number.
        unsafe { self.1(range) }
    }
}
