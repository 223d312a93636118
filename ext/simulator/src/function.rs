//! A module's kernels: their attributes, parameters and occupancy.

use std::ffi::{CString, c_int};
use std::sync::Arc;

use sgc_interpreter::{Kernel, Program};

use crate::abi::{Handle, Out, SharedForBlock, Text};
use crate::context::CACHE_CONFIGS;
use crate::device::{
    ARCHITECTURE, BLOCKS_PER_MULTIPROCESSOR, MAX_THREADS_PER_BLOCK, MULTIPROCESSORS, REGISTERS_PER_MULTIPROCESSOR,
    RESERVED_SHARED_PER_BLOCK, SHARED_PER_BLOCK, SHARED_PER_BLOCK_OPT_IN, SHARED_PER_MULTIPROCESSOR,
    THREADS_PER_MULTIPROCESSOR, WARP_SIZE,
};
use crate::machine::healthy;
use crate::status::{INVALID_VALUE, Status, require};

const MAX_THREADS: usize = 0;
const STATIC_SHARED: usize = 1;
const LOCAL_BYTES: usize = 3;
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
    pub fn registers(&self) -> u16 {
        self.0[REGISTERS] as u16
    }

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

/// One kernel of a loaded module.
#[derive(Clone)]
pub struct Code {
    pub program: Arc<Program>,
    pub index: usize,
    /// The addresses of the program's variables.
    pub variables: Arc<[u64]>,
}

impl Code {
    pub fn kernel(&self) -> &Kernel {
        &self.program.kernels[self.index]
    }
}

pub struct Function {
    pub context: Handle,
    pub name: CString,
    pub code: Code,
    pub attributes: Attributes,
}

impl Function {
    /// `architecture` is the PTX's target: 75 for `sm_75`.
    pub fn new(context: Handle, code: Code, architecture: usize) -> Self {
        let (kernel, mut values) = (code.kernel(), [0; 16]);
        let bound =
            kernel.required_block.or(kernel.max_block).map(|block| block.into_iter().fold(1, usize::saturating_mul));
        values[MAX_THREADS] = bound.unwrap_or(usize::MAX).clamp(1, MAX_THREADS_PER_BLOCK) as c_int;
        values[STATIC_SHARED] = kernel.static_shared as c_int;
        values[LOCAL_BYTES] = kernel.local_bytes as c_int;
        values[CLUSTER_WIDTH..=CLUSTER_DEPTH]
            .copy_from_slice(&kernel.required_cluster.unwrap_or_default().map(|it| it as c_int));
        // Nothing is compiled, so every kernel has the most registers that never limit its occupancy.
        values[REGISTERS] = (REGISTERS_PER_MULTIPROCESSOR / THREADS_PER_MULTIPROCESSOR) as c_int;
        values[PTX_VERSION] = architecture as c_int;
        values[BINARY_VERSION] = ARCHITECTURE as c_int;
        values[MAX_DYNAMIC_SHARED] = SHARED_PER_BLOCK.saturating_sub(kernel.static_shared) as c_int;
        values[SHARED_CARVEOUT] = -1;
        let name = CString::new(kernel.symbol.as_str()).unwrap_or_default();
        Self { context, name, code, attributes: Attributes(values) }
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
    let (start, bytes) =
        *healthy()?.functions.get(function)?.code.kernel().parameters.get(index).ok_or(INVALID_VALUE)?;
    offset.set(start)?;
    size.set_if_wanted(bytes);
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
