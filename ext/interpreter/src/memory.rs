//! What the interpreter needs of global memory.

use std::ops::Range;

use rangemap::RangeSet;

pub trait Memory {
    /// The allocation that has this address, if the kernel may use it in this way.
    fn region(&mut self, address: u64, writes: bool) -> Option<Region<'_>>;
    /// The allocation that this address most likely stems from, for a message.
    fn nearest(&self, address: u64) -> Option<Extent>;
    /// For a kernel's `malloc`.
    fn allocate(&mut self, size: usize) -> Option<u64>;
    /// For a kernel's `free`. False unless `allocate` gave this address and it is still in use.
    fn free(&mut self, address: u64) -> bool;
}

pub struct Region<'a> {
    pub start: u64,
    pub bytes: &'a mut [u8],
    pub written: &'a mut Written,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub start: u64,
    pub size: usize,
    pub is_freed: bool,
}

/// The bytes of an allocation that something has written.
pub struct Written {
    size: usize,
    /// `None` once they are all of them.
    ranges: Option<RangeSet<usize>>,
}

impl Written {
    pub fn nothing_of(size: usize) -> Self {
        Self { size, ranges: Some(RangeSet::new()) }
    }

    pub fn everything() -> Self {
        Self { size: 0, ranges: None }
    }

    pub fn is_complete(&self) -> bool {
        self.ranges.is_none()
    }

    pub fn add(&mut self, range: Range<usize>) {
        let Some(ranges) = self.ranges.as_mut().filter(|_| !range.is_empty()) else { return };
        ranges.insert(range);
        if ranges.iter().next() == Some(&(0..self.size)) {
            self.ranges = None;
        }
    }

    pub fn has_any_of(&self, range: Range<usize>) -> bool {
        self.ranges.as_ref().is_none_or(|ranges| ranges.overlaps(&range))
    }
}
