//! nvJitLink itself: loading it, and running it once.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::path::Path;
use std::ptr;

use sgc_loader::toolkit::{self, Component, Found};

use crate::CompileError;
use crate::process::{Tool, Use};
use crate::strings::Strings;

const UNRECOGNIZED_OPTION: u32 = 1;

type Handle = *mut c_void;

/// nvJitLink's numbers for the kinds of input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Cubin = 1,
    Ptx,
    LtoIr,
    Fatbin,
    Object,
    Archive,
}

/// An input, with the name that errors give it.
pub struct Part {
    pub name: String,
    pub format: Format,
    pub bytes: Vec<u8>,
}

pub struct JitLink {
    _use: Use,
    found: Found,
}

/// Calls the entry point of that name, whose parameters have those types, and gives its status.
macro_rules! call {
    ($linker:expr, $name:expr, $($argument:expr => $type:ty),*) => {
        $linker.entry_point($name).map(|address| {
            transmute::<*const c_void, unsafe extern "C" fn($($type),*) -> u32>(address)($($argument),*)
        })
    };
}

impl JitLink {
    pub fn load(driver_major: Option<u32>) -> Result<Self, CompileError> {
        let in_use = Use::begin();
        let found = in_use.library(Tool::JitLink, || toolkit::open(Component::JitLink, driver_major), |_| ())?;
        Ok(Self { _use: in_use, found })
    }

    pub fn path(&self) -> &Path {
        &self.found.path
    }

    /// The linked cubin, or PTX if the options have `-ptx`, and the linker's remarks.
    pub fn run(&self, parts: &[&Part], options: &[String]) -> Result<(Vec<u8>, String), CompileError> {
        let (flags, names) = (Strings::new(options)?, Strings::new(parts.iter().map(|part| &part.name))?);
        let mut link = Link { linker: self, handle: ptr::null_mut() };
        // SAFETY: the types are those of nvJitLink.h. All that is passed outlives the link, and has its size with it.
        let status = unsafe {
            let (count, flags) = (flags.count.unsigned_abs(), flags.pointers.as_ptr());
            let mut status = call!(self, "nvJitLinkCreate", &mut link.handle => *mut Handle, count => u32, flags => *const *const c_char)?;
            for (part, &name) in parts.iter().zip(&names.pointers) {
                if status == 0 {
                    let (format, start, size) = (part.format as u32, part.bytes.as_ptr(), part.bytes.len());
                    status = call!(self, "nvJitLinkAddData", link.handle => Handle, format => u32, start => *const u8, size => usize, name => *const c_char)?;
                    if status != 0 {
                        return Err(link.failure(&format!("{} cannot be linked", part.name), status));
                    }
                }
            }
            if status == 0 { call!(self, "nvJitLinkComplete", link.handle => Handle)? } else { status }
        };
        match status {
            0 => {
                let wants_ptx = options.iter().any(|option| option == "-ptx");
                let image = link.bytes(if wants_ptx { "LinkedPtx" } else { "LinkedCubin" })?;
                Ok((image, link.text("InfoLog")))
            }
            UNRECOGNIZED_OPTION => {
                Err(CompileError::Invalid(format!("nvJitLink refused one of {options:?}. {}", link.text("ErrorLog"))))
            }
            _ => Err(link.failure("the link failed", status)),
        }
    }

    fn entry_point(&self, name: &str) -> Result<*const c_void, CompileError> {
        let lacking = || CompileError::broken(format!("{} lacks {name}: install a newer one", self.path().display()));
        self.found.library.symbol(name).filter(|address| !address.is_null()).ok_or_else(lacking)
    }
}

struct Link<'a> {
    linker: &'a JitLink,
    handle: Handle,
}

impl Link<'_> {
    /// What `nvJitLinkGet{what}` gives.
    fn bytes(&self, what: &str) -> Result<Vec<u8>, CompileError> {
        let (linker, mut size) = (self.linker, 0);
        // SAFETY: every such pair has these types, the link is live, and there is room for the size that it gave.
        unsafe {
            let mut status =
                call!(linker, &format!("nvJitLinkGet{what}Size"), self.handle => Handle, &mut size => *mut usize)?;
            let mut bytes = vec![0u8; size + 1];
            if status == 0 && size > 0 {
                status = call!(linker, &format!("nvJitLinkGet{what}"), self.handle => Handle, bytes.as_mut_ptr() => *mut u8)?;
            }
            bytes.truncate(size);
            if status == 0 {
                Ok(bytes)
            } else {
                Err(CompileError::broken(format!("nvJitLink gave no {what} (status {status})")))
            }
        }
    }

    fn text(&self, log: &str) -> String {
        let bytes = if self.handle.is_null() { Vec::new() } else { self.bytes(log).unwrap_or_default() };
        let text = CStr::from_bytes_until_nul(&bytes).map_or(&bytes[..], CStr::to_bytes);
        String::from_utf8_lossy(text).into_owned()
    }

    fn failure(&self, what: &str, status: u32) -> CompileError {
        let log = self.text("ErrorLog");
        let cause =
            if log.trim().is_empty() { format!("nvJitLink's status is {status}") } else { log.trim_end().into() };
        CompileError::Failed { message: format!("{what}:\n{cause}"), log }
    }
}

impl Drop for Link<'_> {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the link is live, and is not used again.
            _ = unsafe { call!(self.linker, "nvJitLinkDestroy", &mut self.handle => *mut Handle) };
        }
    }
}
