//! Memory as a kernel of one context sees it.

use sgc_interpreter::{Extent, Memory, Region};

use crate::abi::Handle;
use crate::address_space::Kind;
use crate::machine::Machine;
use crate::memory::{READ, READ_WRITE};

pub struct KernelMemory<'a> {
    pub machine: &'a mut Machine,
    pub context: Handle,
    pub device: usize,
}

/// The bytes of the heap that a `malloc` takes, with its header.
pub fn heap_footprint(size: usize) -> usize {
    size.checked_next_multiple_of(16).map_or(usize::MAX, |size| size.saturating_add(16))
}

impl Memory for KernelMemory<'_> {
    fn region(&mut self, address: u64, writes: bool) -> Option<Region<'_>> {
        let allocation = self.machine.memory.containing(address as usize)?;
        let reference = allocation.reference(address as usize);
        if allocation.device != self.device {
            self.machine.check_reach(self.context, reference, if writes { READ_WRITE } else { READ }).ok()?;
        }
        Some(self.machine.memory.get(reference)?.region())
    }

    fn sample(&mut self, texture: u64, point: [Option<f32>; 3]) -> Option<[u32; 4]> {
        crate::texture::sample(self.machine, texture as usize, point)
    }

    fn nearest(&self, address: u64) -> Option<Extent> {
        self.machine.memory.nearest(address as usize)
    }

    fn allocate(&mut self, size: usize) -> Option<u64> {
        let (context, size) = (self.machine.contexts.get(self.context).ok()?, size.max(1));
        let used = context.heap_used.checked_add(heap_footprint(size)).filter(|&used| used <= context.limits.heap())?;
        let address = self.machine.memory.insert(Kind::Heap, self.context, self.device, size).ok()?.address;
        context.heap_used = used;
        Some(address as u64)
    }

    fn set_condition(&mut self, condition: u64, holds: bool) -> bool {
        self.machine.conditions.get_mut(&(condition as Handle)).map(|value| *value = holds).is_some()
    }

    fn free(&mut self, address: u64) -> bool {
        let is_ours = self.machine.memory.allocations.get(&(address as usize)).is_some_and(|it| it.kind == Kind::Heap);
        if is_ours {
            self.machine.release(address as usize);
        }
        is_ours
    }
}
