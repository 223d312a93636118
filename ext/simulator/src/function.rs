//! A module's kernels: their attributes, parameters and occupancy.

use std::ffi::{CString, c_int};

use sgc_image::{Kernel, PtxParameter};

use crate::abi::{Handle, Out, SharedForBlock, Text};
use crate::context::CACHE_CONFIGS;
use crate::device::{
    ARCHITECTURE, BLOCKS_PER_MULTIPROCESSOR, MULTIPROCESSORS, REGISTERS_PER_MULTIPROCESSOR, RESERVED_SHARED_PER_BLOCK,
    SHARED_PER_BLOCK, SHARED_PER_BLOCK_OPT_IN, SHARED_PER_MULTIPROCESSOR, THREADS_PER_MULTIPROCESSOR, WARP_SIZE,
};
use crate::machine::healthy;
use crate::ptx::Outline;
use crate::status::{INVALID_VALUE, Status, require};

const MAX_THREADS: usize = 0;
const STATIC_SHARED: usize = 1;
const REGISTERS: usize = 4;
const PTX_VERSION: usize = 5;
const BINARY_VERSION: usize = 6;
const MAX_DYNAMIC_SHARED: usize = 8;
const SHARED_CARVEOUT: usize = 9;
const CLUSTER_WIDTH: usize = 11;
const CLUSTER_DEPTH: usize = 13;
const NON_PORTABLE_CLUSTER: usize = 14;
const CLUSTER_SCHEDULING: usize = 15;

const SHARED_GRANULE: usize = 128;

/// Values by attribute number.
#[derive(Clone, Copy)]
pub struct Attributes([c_int; 16]);

impl Attributes {
    fn size(&self, attribute: usize) -> usize {
        self.0[attribute] as usize
    }

    pub fn allows(&self, threads: usize, dynamic_shared: usize) -> bool {
        (1..=self.size(MAX_THREADS)).contains(&threads) && dynamic_shared <= self.size(MAX_DYNAMIC_SHARED)
    }

    pub fn max_cluster_blocks(&self) -> usize {
        if self.0[NON_PORTABLE_CLUSTER] == 0 { 8 } else { 16 }
    }

    /// How many blocks one multiprocessor runs at once.
    pub fn active_blocks(&self, threads: usize, dynamic_shared: usize) -> usize {
        if !self.allows(threads, dynamic_shared) {
            return 0;
        }
        let shared = self.size(STATIC_SHARED) + dynamic_shared + RESERVED_SHARED_PER_BLOCK;
        let by_shared = SHARED_PER_MULTIPROCESSOR / shared.next_multiple_of(SHARED_GRANULE);
        let by_threads = THREADS_PER_MULTIPROCESSOR / threads.next_multiple_of(WARP_SIZE);
        BLOCKS_PER_MULTIPROCESSOR.min(by_shared).min(by_threads)
    }
}

pub struct Function {
    pub context: Handle,
    pub name: CString,
    pub parameters: Vec<PtxParameter>,
    pub attributes: Attributes,
}

impl Function {
    pub fn new(context: Handle, kernel: Kernel, outline: &Outline) -> Self {
        let resources = outline.kernels.get(&kernel.symbol).copied().unwrap_or_default();
        let mut values = [0; 16];
        values[MAX_THREADS] = resources.max_threads as c_int;
        values[STATIC_SHARED] = resources.static_shared.try_into().unwrap_or(c_int::MAX);
        // Nothing is compiled, so every kernel has the most registers that never limit its occupancy.
        values[REGISTERS] = (REGISTERS_PER_MULTIPROCESSOR / THREADS_PER_MULTIPROCESSOR) as c_int;
        values[PTX_VERSION] = outline.architecture as c_int;
        values[BINARY_VERSION] = ARCHITECTURE as c_int;
        values[MAX_DYNAMIC_SHARED] = SHARED_PER_BLOCK.saturating_sub(resources.static_shared) as c_int;
        values[SHARED_CARVEOUT] = -1;
        let name = CString::new(kernel.symbol).unwrap_or_default();
        Self { context, name, parameters: kernel.parameters.unwrap_or_default(), attributes: Attributes(values) }
    }
}

fn attributes_of(function: Handle) -> Status<Attributes> {
    Ok(healthy()?.functions.get(function)?.attributes)
}

pub fn name(name: Text, function: Handle) -> Status {
    name.set(healthy()?.functions.get(function)?.name.as_ptr())
}

pub fn attribute(value: Out<c_int>, attribute: u32, function: Handle) -> Status {
    value.set(*attributes_of(function)?.0.get(attribute as usize).ok_or(INVALID_VALUE)?)
}

pub fn set_attribute(function: Handle, attribute: u32, value: c_int) -> Status {
    let mut machine = healthy()?;
    let Attributes(values) = &mut machine.functions.get_mut(function)?.attributes;
    let range = match attribute as usize {
        MAX_DYNAMIC_SHARED => 0..=SHARED_PER_BLOCK_OPT_IN as c_int - values[STATIC_SHARED],
        SHARED_CARVEOUT => -1..=100,
        CLUSTER_WIDTH..=CLUSTER_DEPTH | NON_PORTABLE_CLUSTER => 0..=c_int::MAX,
        CLUSTER_SCHEDULING => 0..=2,
        _ => return Err(INVALID_VALUE),
    };
    require(range.contains(&value), INVALID_VALUE)?;
    values[attribute as usize] = value;
    Ok(())
}

/// The preference is only a hint, and no call reads it back.
pub fn set_cache_config(function: Handle, config: u32) -> Status {
    healthy()?.functions.get(function)?;
    require(config < CACHE_CONFIGS, INVALID_VALUE)
}

pub fn parameter(function: Handle, index: usize, offset: Out<usize>, size: Out<usize>) -> Status {
    let parameter = *healthy()?.functions.get(function)?.parameters.get(index).ok_or(INVALID_VALUE)?;
    offset.set(parameter.offset)?;
    size.set_if_wanted(parameter.size);
    Ok(())
}

pub fn active_blocks(blocks: Out<c_int>, function: Handle, block: c_int, shared: usize) -> Status {
    let attributes = attributes_of(function)?;
    require(block > 0, INVALID_VALUE)?;
    blocks.set(attributes.active_blocks(block as usize, shared) as c_int)
}

/// Finds the largest block that keeps the most threads active. `shared_for` runs without the lock.
pub fn best_block_size(
    grid: Out<c_int>,
    block: Out<c_int>,
    function: Handle,
    shared_for: SharedForBlock,
    shared: usize,
    limit: c_int,
) -> Status {
    let attributes = attributes_of(function)?;
    let limit = usize::try_from(limit).map_err(|_| INVALID_VALUE)?;
    let largest = attributes.size(MAX_THREADS).min(if limit == 0 { usize::MAX } else { limit });
    let candidates = (1..=largest.div_ceil(WARP_SIZE)).map(|warps| largest.min(warps * WARP_SIZE)).map(|threads| {
        let shared = shared_for.map_or(shared, |shared_for| shared_for(threads as c_int));
        (threads, attributes.active_blocks(threads, shared))
    });
    let best = candidates.filter(|&(_, blocks)| blocks > 0).max_by_key(|&(threads, blocks)| threads * blocks);
    let (threads, blocks) = best.unwrap_or((0, 0));
    grid.set((blocks * MULTIPROCESSORS) as c_int)?;
    block.set(threads as c_int)
}
