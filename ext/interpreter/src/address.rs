//! Where each state space lies among generic addresses. The windows are above all host and device memory.

pub const SHARED: u64 = 0x0010_0001 << 32;
pub const LOCAL: u64 = 0x0010_0002 << 32;
/// A kernel's parameters.
pub const ARGUMENTS: u64 = 0x0010_0003 << 32;
/// The words that a cooperative launch synchronises its grid with.
pub const GRID: u64 = 0x0010_0004 << 32;
pub const FUNCTIONS: u64 = 0x0010_0005 << 32;

pub fn window(address: u64) -> u64 {
    address >> 32 << 32
}

pub fn within(window: u64, address: u64) -> u64 {
    window | u64::from(address as u32)
}

pub fn is_global(address: u64) -> bool {
    !matches!(window(address), SHARED | LOCAL | ARGUMENTS)
}

/// Each shared variable starts in the middle of a slot of its own, so a stray index reaches no other variable.
const SLOT_BITS: u32 = 20;
/// Keeps shared addresses positive in 32 bits.
pub const SLOTS: usize = 1 << (31 - SLOT_BITS);
/// The driver's own shared memory, which cooperative groups use.
pub const RESERVED_SLOT: usize = 0;
pub const DYNAMIC_SLOT: usize = 1;
pub const FIRST_STATIC_SLOT: usize = 2;

pub fn slot_start(slot: usize) -> u64 {
    (2 * slot as u64 + 1) << (SLOT_BITS - 1)
}

pub fn slot_of(address: u64) -> usize {
    (address as u32 >> SLOT_BITS) as usize
}

/// A thread has two stacks, so that an overrun of a local array cannot land in a call's parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stack {
    Locals,
    Parameters,
}

impl Stack {
    /// The most local memory that a GPU gives to a thread.
    pub const LIMIT: usize = 512 << 10;

    pub fn start(self) -> u64 {
        (2 * self as u64 + 1) << 28
    }

    pub fn of(address: u64) -> Self {
        if address as u32 >> 29 == 1 { Self::Parameters } else { Self::Locals }
    }
}
