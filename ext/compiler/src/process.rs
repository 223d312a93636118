//! Loads NVIDIA's compilers, in a forked child too.

use std::fs::File;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::path::Path;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use sgc_loader::Library;
use sgc_loader::toolkit::{Found, NotFound};

use crate::CompileError;

#[derive(Clone, Copy)]
pub enum Tool {
    Nvrtc,
    Nvrtc12,
    JitLink,
}

/// One process's use of the libraries. A forked child makes its own, so it never waits for its parent's lock.
struct Process {
    id: u32,
    users: AtomicUsize,
    /// It was forked while a thread was inside one, whose own locks then stay held for ever.
    inherited_busy: bool,
    /// For each tool.
    loaded: Mutex<[Option<Found>; 3]>,
}

impl Process {
    fn current() -> &'static Self {
        static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());
        let id = std::process::id();
        loop {
            let address = CURRENT.load(Ordering::SeqCst);
            // SAFETY: it holds null or a leaked box.
            let inherited_busy = match unsafe { address.as_ref() } {
                Some(process) if process.id == id => return process,
                Some(parent) => parent.inherited_busy || parent.users.load(Ordering::SeqCst) > 0,
                None => false,
            };
            let fresh = Box::new(Self { id, users: AtomicUsize::new(0), inherited_busy, loaded: Mutex::default() });
            let _ = CURRENT.compare_exchange(address, Box::into_raw(fresh), Ordering::SeqCst, Ordering::SeqCst);
        }
    }
}

/// While it lives, this thread counts as being inside one of the libraries.
pub struct Use(&'static Process);

impl Use {
    pub fn begin() -> Self {
        let process = Process::current();
        process.users.fetch_add(1, Ordering::SeqCst);
        Self(process)
    }

    /// The first call in a process opens the library, and passes it to `prepare`.
    pub fn library(
        &self,
        tool: Tool,
        open: impl FnOnce() -> Result<Found, NotFound>,
        prepare: impl FnOnce(&Library),
    ) -> Result<Found, CompileError> {
        let mut all = self.0.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = &all[tool as usize] {
            return Ok(found.clone());
        }
        let mut found = open()?;
        if self.0.inherited_busy {
            found.library = open_copy(&found.path).map_err(|reason| {
                let file = found.path.display();
                CompileError::broken(format!(
                    "this process was forked during a compile, and cannot load {file} afresh: {reason}"
                ))
            })?;
        }
        prepare(&found.library);
        Ok(all[tool as usize].insert(found).clone())
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        self.0.users.fetch_sub(1, Ordering::SeqCst);
    }
}

/// The loader gives a copy of the file fresh state, and so fresh locks.
fn open_copy(path: &Path) -> Result<Library, String> {
    let copy = || {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"sgc-compiler".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(std::io::Error::last_os_error());
        }
        // SAFETY: nothing else owns the new descriptor.
        let mut copy = unsafe { File::from_raw_fd(descriptor) };
        std::io::copy(&mut File::open(path)?, &mut copy)?;
        // It stays open: the loader would take a later copy with the same number for this one.
        Ok(copy.into_raw_fd())
    };
    Library::open(format!("/proc/self/fd/{}", copy().map_err(|error| error.to_string())?).as_ref())
}
