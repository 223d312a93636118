//! A context's limits, and how the driver rounds them.

use crate::abi::Out;
use crate::context::finish_work;
use crate::device::{MAX_PERSISTING_L2_CACHE, SHARED_PER_BLOCK_OPT_IN};
use crate::machine::initialized;
use crate::status::{INVALID_VALUE, Status, UNSUPPORTED_LIMIT};

const STACK_SIZE: u32 = 0;
const PRINTF_FIFO_SIZE: u32 = 1;
const MALLOC_HEAP_SIZE: u32 = 2;
const SYNC_DEPTH: u32 = 3;
const PENDING_LAUNCH_COUNT: u32 = 4;
const L2_FETCH_GRANULARITY: u32 = 5;
const PERSISTING_L2_CACHE_SIZE: u32 = 6;
const CIG_SHARED_FALLBACK: u32 = 9;

const MAX_HEAP: usize = 17_681_179_680;

/// Values by limit number.
pub struct Limits([usize; 9]);

impl Limits {
    pub const DEFAULT: Self = Self([1024, 8_650_752, 8 << 20, 0, 2048, 64, 11_796_480, SHARED_PER_BLOCK_OPT_IN, 0]);

    pub fn stack(&self) -> usize {
        self.0[STACK_SIZE as usize]
    }

    pub fn printf_buffer(&self) -> usize {
        self.0[PRINTF_FIFO_SIZE as usize]
    }

    pub fn heap(&self) -> usize {
        self.0[MALLOC_HEAP_SIZE as usize]
    }
}

fn check_supported(limit: u32) -> Status {
    if matches!(limit, SYNC_DEPTH | CIG_SHARED_FALLBACK) { Err(UNSUPPORTED_LIMIT) } else { Ok(()) }
}

/// What the limit reads after it is set to this value. `None` when the value is refused or the limit is read-only.
fn rounded(limit: u32, value: usize) -> Option<usize> {
    match limit {
        STACK_SIZE if value <= 512 << 10 => Some(value.next_multiple_of(16)),
        PRINTF_FIFO_SIZE => value.max(512 << 10).checked_next_multiple_of(256),
        MALLOC_HEAP_SIZE => Some(value.clamp(4 << 20, MAX_HEAP).next_multiple_of(64 << 10).min(MAX_HEAP)),
        PENDING_LAUNCH_COUNT => Some(value),
        L2_FETCH_GRANULARITY if value <= 128 => Some(value),
        PERSISTING_L2_CACHE_SIZE if value <= MAX_PERSISTING_L2_CACHE => {
            Some(value.next_multiple_of(MAX_PERSISTING_L2_CACHE / 10))
        }
        _ => None,
    }
}

pub fn get(value: Out<usize>, limit: u32) -> Status {
    let mut machine = initialized()?;
    let Limits(values) = machine.current()?.limits;
    check_supported(limit)?;
    value.set(*values.get(limit as usize).ok_or(INVALID_VALUE)?)
}

pub fn set(limit: u32, value: usize) -> Status {
    let mut machine = initialized()?;
    let context = machine.current()?.handle;
    check_supported(limit)?;
    let value = rounded(limit, value).ok_or(INVALID_VALUE)?;
    finish_work(machine, context)?.current()?.limits.0[limit as usize] = value;
    Ok(())
}
