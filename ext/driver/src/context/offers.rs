//! What this process has shared with others, and how they can tell that it still has it.
//!
//! The driver leaves the use of a stale handle undefined. So each offer locks one byte, at a random place, of an empty file
//! that all of a user's processes know. The system drops such a lock when its process ends, and no fork inherits it.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;

use super::{Context, Farewell, Part};
use crate::error::fail;
use crate::{Error, Result, Runtime, code};

/// All that another process needs to open something.
#[derive(Clone, Copy)]
pub struct Offer {
    /// The place of its lock.
    pub id: u64,
    /// The UUID.
    pub device: [u8; 16],
    pub handle: [u8; 64],
}

/// It stays open for good, since closing any descriptor of the file would drop all the process's locks.
#[derive(Default)]
struct Locks(OnceCell<File>);

impl Part for Locks {}

impl Locks {
    /// Sets, clears or asks about the lock at `id`, and gives the type that the system leaves in the request.
    fn control(runtime: &Runtime, command: i32, kind: i32, id: u64) -> Result<i32> {
        // SAFETY: `geteuid` has no preconditions.
        let path = || format!("/dev/shm/sgc-cuda-{}.lock", unsafe { libc::geteuid() });
        let explain = |error: io::Error| {
            Error::driver(code::OPERATING_SYSTEM, format!("sharing between processes needs {}: {error}", path()))
        };
        let known = &runtime.parts.get_or(Self::default).0;
        if known.get().is_none() {
            let mut options = OpenOptions::new();
            options.read(true).write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
            _ = known.set(options.open(path()).map_err(explain)?);
        }
        let file = known.get().expect("it has just been opened");
        // SAFETY: zeros are a valid request, and `fcntl` reads and writes only that.
        unsafe {
            let mut request: libc::flock = std::mem::zeroed();
            (request.l_type, request.l_start, request.l_len) = (kind as _, id as _, 1);
            match libc::fcntl(file.as_raw_fd(), command, &raw mut request) {
                0 => Ok(request.l_type.into()),
                _ => Err(explain(io::Error::last_os_error())),
            }
        }
    }
}

/// A context's offers by id. Each keeps what it stands for, which is therefore never collected.
pub(crate) struct Offers(&'static Runtime, RefCell<HashMap<u64, Box<dyn Any>>>);

impl Offers {
    pub fn of(context: &Context) -> &Self {
        context.parts.get_or(|| Self(context.core.runtime(), RefCell::default()))
    }

    pub fn make(context: &Context, handle: [u8; 64], kept: impl Any) -> Result<Offer> {
        let random = getrandom::u64().map_err(|error| Error::driver(code::OPERATING_SYSTEM, error.to_string()))?;
        // A lock's place is a signed number.
        let (id, device) = (random >> 2, context.device().uuid()?);
        Locks::control(context.core.runtime(), libc::F_SETLK, libc::F_RDLCK, id)?;
        Self::of(context).1.borrow_mut().insert(id, Box::new(kept));
        Ok(Offer { id, device, handle })
    }

    pub fn withdraw(&self, id: u64) {
        let kept = self.1.borrow_mut().remove(&id);
        _ = kept.map(|_| Locks::control(self.0, libc::F_SETLK, libc::F_UNLCK, id));
    }
}

impl Part for Offers {
    fn farewell(&self) -> Option<Farewell> {
        let ids: Vec<_> = self.1.borrow().keys().copied().collect();
        ids.into_iter().for_each(|id| self.withdraw(id));
        None
    }
}

impl Offer {
    /// What it stands for, if this process made it and still has that.
    pub(crate) fn own<T: Any + Clone>(&self, runtime: &Runtime) -> Option<T> {
        let kept = |context: &Context| Offers::of(context).1.borrow().get(&self.id)?.downcast_ref().cloned();
        runtime.live_contexts().iter().find_map(|context| kept(context))
    }

    /// Refuses one that no other process holds, or that is for another device than the context's.
    pub(crate) fn check_foreign(&self, context: &Context, what: &str) -> Result<()> {
        self.check_held_elsewhere(context.core.runtime(), what)?;
        let (own, mut devices) = (context.device(), context.core.runtime().initialise()?.iter());
        if own.uuid()? == self.device {
            return Ok(());
        }
        let theirs = devices.find(|device| device.uuid().is_ok_and(|uuid| uuid == self.device));
        let theirs =
            theirs.map_or("a device that this process cannot see".into(), |it| format!("device {}", it.ordinal()));
        fail!(
            code::INVALID_DEVICE,
            "the shared {what} is on {theirs}, but the current context is on device {}",
            own.ordinal()
        )
    }

    pub(crate) fn check_held_elsewhere(&self, runtime: &Runtime, what: &str) -> Result<()> {
        if self.id >> 62 != 0 || Locks::control(runtime, libc::F_GETLK, libc::F_WRLCK, self.id)? == libc::F_UNLCK {
            fail!(
                code::INVALID_HANDLE,
                "the shared {what} is gone: its owner has released it or has ended, or is of another user or machine"
            );
        }
        Ok(())
    }
}
