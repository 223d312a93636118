//! The host memory that stands in for an allocation. It costs nothing until it is touched.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr;

use crate::interprocess::SharedFile;
use crate::status::{OUT_OF_MEMORY, Status, require};

/// What fresh memory holds, so that a program that counts on zeros finds out.
const POISON: u8 = 0xa5;
/// Larger allocations start as zeros, since poison would commit them.
const POISON_LIMIT: usize = 1 << 20;

/// The unused bytes after a mapping, so that a kernel's overrun does not land in the next one.
pub const GUARD: usize = 64 << 10;

pub enum Backing {
    /// Empty until the first use.
    Heap(Vec<u8>),
    Mapped(Mapping),
    Shared(Box<SharedFile>),
}

impl Backing {
    pub fn for_device(size: usize) -> Status<Self> {
        if size <= POISON_LIMIT { Ok(Self::Heap(Vec::new())) } else { Mapping::new(size).map(Self::Mapped) }
    }

    /// The first of the `size` bytes that it was made for.
    pub fn start(&mut self, size: usize) -> *mut u8 {
        match self {
            Self::Heap(bytes) => {
                if bytes.is_empty() {
                    *bytes = vec![POISON; size];
                }
                bytes.as_mut_ptr()
            }
            Self::Mapped(mapping) => mapping.address as *mut u8,
            Self::Shared(file) => file.mapping.address as *mut u8,
        }
    }
}

/// Private anonymous pages, or those of a file.
pub struct Mapping {
    address: usize,
    length: usize,
}

impl Mapping {
    pub fn new(length: usize) -> Status<Self> {
        Self::map(length, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1)
    }

    pub fn of_file(file: &File, length: usize) -> Status<Self> {
        Self::map(length, libc::MAP_SHARED, file.as_raw_fd())
    }

    fn map(length: usize, flags: i32, file: i32) -> Status<Self> {
        let guarded = length.checked_add(GUARD).ok_or(OUT_OF_MEMORY)?;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let address =
            unsafe { libc::mmap(ptr::null_mut(), guarded, libc::PROT_READ | libc::PROT_WRITE, flags, file, 0) };
        require(address != libc::MAP_FAILED, OUT_OF_MEMORY)?;
        Ok(Self { address: address as usize, length })
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn poison_if_small(&mut self) {
        if self.length <= POISON_LIMIT {
            // SAFETY: these are the mapping's own bytes.
            unsafe { ptr::write_bytes(self.address as *mut u8, POISON, self.length) };
        }
    }

    /// Gives the pages back to the system but keeps the addresses.
    pub fn discard(&mut self) {
        // SAFETY: these are the mapping's own pages.
        unsafe { libc::madvise(self.address as *mut _, self.length, libc::MADV_DONTNEED) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: these are the mapping's own pages.
        unsafe { libc::munmap(self.address as *mut _, self.length + GUARD) };
    }
}

/// Zeroes part of a backing, without committing the whole pages of a large part.
pub fn zero(bytes: &mut [u8]) {
    // Only a `Mapping` is this large, and unless it is a file's, its pages read as zeros once they are discarded.
    if bytes.len() > POISON_LIMIT {
        let (head, rest) = bytes.split_at_mut(bytes.as_ptr().addr().wrapping_neg() % page_size());
        let (pages, tail) = rest.split_at_mut(rest.len() - rest.len() % page_size());
        pages[0] = 1;
        // SAFETY: the pages are borrowed exclusively.
        if unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_DONTNEED) } == 0 && pages[0] == 0 {
            head.fill(0);
            tail.fill(0);
            return;
        }
    }
    bytes.fill(0);
}

/// Whether the process has memory at all these addresses.
pub fn is_mapped(address: usize, length: usize) -> bool {
    let lead = address % page_size();
    // SAFETY: `MS_ASYNC` changes nothing, and fails for a range with unmapped pages.
    address.checked_add(length).is_some()
        && unsafe { libc::msync((address - lead) as *mut _, lead + length, libc::MS_ASYNC) } == 0
}

pub fn host_memory() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    (unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as usize).saturating_mul(page_size())
}

fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}
