//! A shared library that stays open for the life of the process.

use std::error::Error;
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};

/// An open library. It is never closed, because its entry points are kept in tables.
#[derive(Clone, Copy, Debug)]
pub struct Library(&'static unix::Library);

impl Library {
    /// Opens a path, or a bare name on the loader's path. The error is the loader's own message.
    pub fn open(name: &OsStr) -> Result<Self, String> {
        // SAFETY: opening runs the library's initialisers; the caller names a CUDA library, or the user chose it.
        match unsafe { unix::Library::open(Some(name), RTLD_NOW | RTLD_LOCAL) } {
            Ok(library) => Ok(Self(Box::leak(Box::new(library)))),
            Err(error) => Err(error.source().map_or_else(|| error.to_string(), ToString::to_string)),
        }
    }

    /// The address of an exported symbol.
    pub fn symbol(&self, name: &str) -> Option<*const c_void> {
        // SAFETY: the symbol is taken as a bare address, which has no type to get wrong.
        unsafe { self.0.get::<*const c_void>(name) }.ok().map(|symbol| symbol.into_raw().cast_const())
    }

    /// The file that holds `symbol`, as the loader found it.
    pub fn path_of(&self, symbol: &str) -> Option<PathBuf> {
        let mut info = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: dladdr fills `info` when it returns non-zero, with a name that lives as long as the library.
        let name = unsafe {
            if libc::dladdr(self.symbol(symbol)?, info.as_mut_ptr()) == 0 {
                return None;
            }
            CStr::from_ptr(info.assume_init().dli_fname)
        };
        Some(OsStr::from_bytes(name.to_bytes()).into())
    }
}
