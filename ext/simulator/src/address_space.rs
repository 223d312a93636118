//! Every allocation by address, and the choice of addresses for new ones.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Weak;

use sgc_interpreter::{Extent, Region, Written};

use crate::abi::Handle;
use crate::backing::{Backing, GUARD, Mapping};
use crate::interprocess::SharedFile;
use crate::misuse;
use crate::status::{INVALID_VALUE, OUT_OF_MEMORY, Status, require};

/// Device addresses lie above all host addresses. The odd start keeps two 32-bit kernel arguments from resembling one.
const DEVICE_ADDRESSES: Range<usize> = 0x0007_3a5c_0000_0000..0x000f_0000_0000_0000;
const ALIGNMENT: usize = 512;
/// The unused addresses between device allocations, so that a stray index reaches no other allocation.
const GAP: usize = 256 << 20;
/// How many freed allocations are remembered, to say that an address was in one.
const REMEMBERED: usize = 1024;
/// How many freed pinned or managed allocations stay mapped, so that a late use is reported and does not crash.
const QUARANTINE: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    /// A module's variable.
    Global,
    Pooled,
    Managed,
    Pinned,
    /// From a kernel's `malloc`.
    Heap,
    /// Another process's.
    Opened,
}

pub struct Allocation {
    pub kind: Kind,
    /// The pool of pooled memory, and the context of all other.
    pub owner: Handle,
    pub device: usize,
    pub address: usize,
    pub size: usize,
    pub id: u64,
    /// Its stream has yet to reach the allocation.
    pub awaited: bool,
    /// A free is queued or captured.
    pub freeing: bool,
    /// For memory allocated during a capture: alive while a graph has the allocation's node.
    pub graph: Option<Weak<()>>,
    backing: Backing,
    written: Written,
}

impl Allocation {
    pub fn context(&self) -> Option<Handle> {
        (self.kind != Kind::Pooled).then_some(self.owner)
    }

    pub fn is_host_visible(&self) -> bool {
        matches!(self.kind, Kind::Managed | Kind::Pinned)
    }

    pub fn region(&mut self) -> Region<'_> {
        // SAFETY: the backing has this many bytes. Only the host's own threads can reach them without the machine's
        // lock, in pinned and managed memory, where they race with a kernel as they would on a GPU.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.backing.start(self.size), self.size) };
        Region { start: self.address as u64, bytes, written: &mut self.written }
    }

    pub fn shared_file(&mut self) -> Option<&mut SharedFile> {
        if let Backing::Shared(file) = &mut self.backing { Some(file) } else { None }
    }

    /// What other processes write cannot be seen, so all of it then counts as written.
    pub fn move_into(&mut self, file: SharedFile) {
        (self.backing, self.written) = (Backing::Shared(Box::new(file)), Written::everything());
    }

    /// Moves its bytes into a file that other processes can open, unless they are in one.
    pub fn share(&mut self) -> Status<&mut SharedFile> {
        const PAGE: [u8; 4096] = [0; 4096];
        if self.shared_file().is_none() {
            let file = SharedFile::create(self.size)?;
            // SAFETY: the new mapping has this many bytes, and nothing else knows it yet.
            let shared = unsafe { std::slice::from_raw_parts_mut(file.mapping.address() as *mut u8, self.size) };
            // Pages of zeros stay untouched, and so cost nothing.
            let pages = shared.chunks_mut(PAGE.len()).zip(self.region().bytes.chunks(PAGE.len()));
            pages.filter(|(_, from)| **from != PAGE[..from.len()]).for_each(|(to, from)| to.copy_from_slice(from));
            self.move_into(file);
        }
        self.shared_file().ok_or(INVALID_VALUE)
    }

    fn extent(&self, is_freed: bool) -> Extent {
        Extent { start: self.address as u64, size: self.size, is_freed }
    }

    pub fn reference(&self, address: usize) -> Reference {
        Reference { base: self.address, id: self.id, offset: address - self.address }
    }
}

/// A place in one allocation. Unlike an address, it never comes to mean a later allocation.
#[derive(Clone, Copy)]
pub struct Reference {
    pub base: usize,
    id: u64,
    offset: usize,
}

/// The bytes of device memory that an allocation takes.
pub fn footprint(size: usize) -> Status<usize> {
    size.checked_next_multiple_of(ALIGNMENT).ok_or(OUT_OF_MEMORY)
}

pub struct AddressSpace {
    pub allocations: BTreeMap<usize, Allocation>,
    /// Where the next device allocation goes. Addresses come round again only after millions of allocations.
    frontier: usize,
    /// The latest first.
    freed: VecDeque<Extent>,
    quarantine: VecDeque<Mapping>,
    last_id: u64,
}

impl AddressSpace {
    pub const fn new() -> Self {
        Self {
            allocations: BTreeMap::new(),
            freed: VecDeque::new(),
            frontier: DEVICE_ADDRESSES.start,
            quarantine: VecDeque::new(),
            last_id: 0,
        }
    }

    pub fn insert(&mut self, kind: Kind, owner: Handle, device: usize, size: usize) -> Status<&mut Allocation> {
        let is_host_visible = matches!(kind, Kind::Managed | Kind::Pinned);
        let (backing, address) = if is_host_visible {
            let mapping = self.take_mapping(size)?;
            let address = mapping.address();
            (Backing::Mapped(mapping), address)
        } else {
            (Backing::for_device(size)?, self.take_addresses(footprint(size)?)?)
        };
        self.last_id += 1;
        let id = self.last_id;
        // What the host writes by itself cannot be seen.
        let written = if is_host_visible { Written::everything() } else { Written::nothing_of(size) };
        let allocation = Allocation {
            kind,
            owner,
            device,
            address,
            size,
            id,
            awaited: false,
            freeing: false,
            graph: None,
            backing,
            written,
        };
        Ok(self.allocations.entry(address).or_insert(allocation))
    }

    pub fn remove(&mut self, address: usize) {
        let Some(allocation) = self.allocations.remove(&address) else { return };
        self.freed.push_front(allocation.extent(true));
        self.freed.truncate(REMEMBERED);
        if let (true, Backing::Mapped(mut mapping)) = (allocation.is_host_visible(), allocation.backing) {
            mapping.discard();
            self.quarantine.push_front(mapping);
            self.quarantine.truncate(QUARANTINE);
        }
    }

    pub fn containing(&self, address: usize) -> Option<&Allocation> {
        let (base, allocation) = self.allocations.range(..=address).next_back()?;
        (address - base < allocation.size).then_some(allocation)
    }

    /// The allocation, live or lately freed, that a stray address is close to.
    pub fn nearest(&self, address: usize) -> Option<Extent> {
        let reach = if address >= DEVICE_ADDRESSES.start - GAP { GAP / 2 } else { GUARD / 2 } as u64;
        let neighbours = [self.allocations.range(..=address).next_back(), self.allocations.range(address..).next()];
        let live = neighbours.into_iter().flatten().map(|(_, allocation)| allocation.extent(false));
        let distance =
            |it: &Extent| (address as u64).abs_diff((address as u64).clamp(it.start, it.start + it.size as u64));
        live.chain(self.freed.iter().copied()).filter(|extent| distance(extent) < reach).min_by_key(distance)
    }

    /// Notes that these bytes have a value, so that a check lets a kernel read them.
    pub fn note_written(&mut self, start: Reference, bytes: Range<usize>) {
        if let Some(allocation) = self.get(start) {
            allocation.written.add(start.offset + bytes.start..start.offset + bytes.end);
        }
    }

    /// Checks that these bytes lie within one allocation.
    pub fn span(&self, address: usize, length: usize) -> Status<Reference> {
        let allocation = self.containing(address).ok_or(INVALID_VALUE)?;
        let reference = allocation.reference(address);
        require(length <= allocation.size - reference.offset, INVALID_VALUE)?;
        Ok(reference)
    }

    pub fn is_quarantined(&self, address: usize) -> bool {
        self.quarantine.iter().any(|mapping| address.wrapping_sub(mapping.address()) < mapping.length())
    }

    pub fn get(&mut self, reference: Reference) -> Option<&mut Allocation> {
        self.allocations.get_mut(&reference.base).filter(|allocation| allocation.id == reference.id)
    }

    /// The allocation, for work that is running now. A use outside its lifetime is reported.
    pub fn touch(&mut self, reference: Reference, work: &str) -> Option<&mut Allocation> {
        let allocation = self.get(reference);
        match &allocation {
            None => misuse::report(format!("{work} ran after its memory at {:#x} was freed", reference.base)),
            Some(allocation) if allocation.awaited => {
                misuse::report(format!("{work} ran before its memory at {:#x} was allocated", reference.base));
            }
            Some(_) => {}
        }
        allocation
    }

    /// Like `touch`, but gives the host address of the bytes.
    pub fn bytes(&mut self, reference: Reference, work: &str) -> Option<*mut u8> {
        let allocation = self.touch(reference, work)?;
        Some(allocation.backing.start(allocation.size).wrapping_add(reference.offset))
    }

    fn take_mapping(&mut self, size: usize) -> Status<Mapping> {
        let same_size = self.quarantine.iter().position(|mapping| mapping.length() == size);
        let mut mapping =
            same_size.and_then(|index| self.quarantine.remove(index)).map_or_else(|| Mapping::new(size), Ok)?;
        mapping.poison_if_small();
        Ok(mapping)
    }

    fn take_addresses(&mut self, length: usize) -> Status<usize> {
        let (span, mut has_wrapped) = (length.checked_add(GAP).ok_or(OUT_OF_MEMORY)?, false);
        loop {
            if span > DEVICE_ADDRESSES.end.saturating_sub(self.frontier) {
                require(!has_wrapped, OUT_OF_MEMORY)?;
                (self.frontier, has_wrapped) = (DEVICE_ADDRESSES.start, true);
                continue;
            }
            let start = self.frontier;
            match self.allocations.range(start..start + span).next_back() {
                Some((address, in_the_way)) => self.frontier = address + footprint(in_the_way.size)? + GAP,
                None => {
                    self.frontier += span;
                    return Ok(start);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_that_come_round_again_pass_over_live_allocations() {
        let mut memory = AddressSpace::new();
        let mut insert = |frontier: Option<usize>| {
            memory.frontier = frontier.unwrap_or(memory.frontier);
            memory.insert(Kind::Device, 0, 0, 1000).unwrap().address
        };
        let [first, second, after_the_end] = [None, None, Some(DEVICE_ADDRESSES.end - 1)].map(&mut insert);
        assert_eq!(after_the_end - second, second - first);
    }
}
