//! Every allocation by address, and the choice of addresses for new ones.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Weak;

use crate::abi::Handle;
use crate::backing::{Backing, Mapping};
use crate::misuse;
use crate::status::{INVALID_VALUE, OUT_OF_MEMORY, Status, require};

/// Device addresses lie above all host addresses. The odd start keeps two 32-bit kernel arguments from resembling one.
const DEVICE_ADDRESSES: Range<usize> = 0x0007_3a5c_0000_0000..0x000f_0000_0000_0000;
const ALIGNMENT: usize = 512;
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
}

impl Allocation {
    pub fn context(&self) -> Option<Handle> {
        (self.kind != Kind::Pooled).then_some(self.owner)
    }

    pub fn is_host_visible(&self) -> bool {
        matches!(self.kind, Kind::Managed | Kind::Pinned)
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
    /// The start and end of each free stretch of device addresses below `frontier`.
    gaps: BTreeMap<usize, usize>,
    frontier: usize,
    quarantine: VecDeque<Mapping>,
    last_id: u64,
}

impl AddressSpace {
    pub const fn new() -> Self {
        Self {
            allocations: BTreeMap::new(),
            gaps: BTreeMap::new(),
            frontier: DEVICE_ADDRESSES.start,
            quarantine: VecDeque::new(),
            last_id: 0,
        }
    }

    pub fn insert(&mut self, kind: Kind, owner: Handle, device: usize, size: usize) -> Status<&mut Allocation> {
        let (backing, address) = if matches!(kind, Kind::Managed | Kind::Pinned) {
            let mapping = self.take_mapping(size)?;
            let address = mapping.address();
            (Backing::Mapped(mapping), address)
        } else {
            (Backing::for_device(size)?, self.take_addresses(footprint(size)?)?)
        };
        self.last_id += 1;
        let id = self.last_id;
        let allocation =
            Allocation { kind, owner, device, address, size, id, awaited: false, freeing: false, graph: None, backing };
        Ok(self.allocations.entry(address).or_insert(allocation))
    }

    pub fn remove(&mut self, address: usize) {
        let Some(allocation) = self.allocations.remove(&address) else { return };
        if !allocation.is_host_visible() {
            self.return_addresses(address..address + allocation.size.next_multiple_of(ALIGNMENT));
        } else if let Backing::Mapped(mut mapping) = allocation.backing {
            mapping.discard();
            self.quarantine.push_front(mapping);
            self.quarantine.truncate(QUARANTINE);
        }
    }

    pub fn containing(&self, address: usize) -> Option<&Allocation> {
        let (base, allocation) = self.allocations.range(..=address).next_back()?;
        (address - base < allocation.size).then_some(allocation)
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
        if let Some((&start, &end)) = self.gaps.iter().find(|&(start, end)| end - start >= length) {
            self.gaps.remove(&start);
            self.gaps.extend((start + length < end).then_some((start + length, end)));
            return Ok(start);
        }
        require(length <= DEVICE_ADDRESSES.end - self.frontier, OUT_OF_MEMORY)?;
        self.frontier += length;
        Ok(self.frontier - length)
    }

    fn return_addresses(&mut self, freed: Range<usize>) {
        let end = self.gaps.remove(&freed.end).unwrap_or(freed.end);
        let before = self.gaps.range(..freed.start).next_back().filter(|&(_, &end)| end == freed.start);
        self.gaps.insert(before.map_or(freed.start, |(&start, _)| start), end);
    }
}
