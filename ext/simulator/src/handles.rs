//! Tables of objects by handle. No handle is given out twice, so every use of a destroyed object is noticed.

use std::collections::BTreeMap;

use crate::abi::Handle;
use crate::misuse;
use crate::status::{INVALID_HANDLE, Status};

const STRIDE: usize = 16;

pub struct Table<T> {
    noun: &'static str,
    first: Handle,
    next: Handle,
    pub live: BTreeMap<Handle, T>,
}

impl<T> Table<T> {
    /// Tables with different `series` share no handles.
    pub const fn new(noun: &'static str, series: usize) -> Self {
        Self { noun, first: series << 40, next: series << 40, live: BTreeMap::new() }
    }

    pub fn insert(&mut self, object: T) -> Handle {
        let handle = self.next;
        self.next += STRIDE;
        self.live.insert(handle, object);
        handle
    }

    pub fn get(&self, handle: Handle) -> Status<&T> {
        self.live.get(&handle).ok_or_else(|| self.refuse(handle))
    }

    pub fn get_mut(&mut self, handle: Handle) -> Status<&mut T> {
        self.get(handle)?;
        self.live.get_mut(&handle).ok_or(INVALID_HANDLE)
    }

    pub fn remove(&mut self, handle: Handle) -> Status<T> {
        self.live.remove(&handle).ok_or_else(|| self.refuse(handle))
    }

    /// The code for a handle that names nothing usable.
    pub fn refuse(&self, handle: Handle) -> u32 {
        if (self.first..self.next).contains(&handle) {
            misuse::report(format!("{} {handle:#x} was used after it was destroyed", self.noun));
        }
        INVALID_HANDLE
    }
}
