//! Decoded PTX. One instruction of the text becomes one or a few of these.

use smallvec::SmallVec;

use crate::address::Stack;
use crate::registers::{Mask, Reg, Registers, Row};

pub type Regs = SmallVec<[Reg; 4]>;

pub struct Instruction {
    pub op: Op,
    /// Only branches, and what touches nothing but registers and memory, have one. The rest is branched around.
    pub guard: Option<Guard>,
    /// An index into the program's sites.
    pub site: u32,
}

#[derive(Clone, Copy)]
pub struct Guard {
    pub predicate: Reg,
    pub negated: bool,
}

pub type Compute = Box<dyn Fn(&mut Registers, Mask) + Send + Sync>;

pub enum Op {
    Compute(Compute),
    Fetch(Reg, Fetched),
    Load(Transfer),
    Store(Transfer),
    Atomic(Box<Atomic>),
    Sample(Box<Sample>),
    /// Copies as many pieces of 16 bytes as fit in the size.
    Copy {
        to: Place,
        from: Place,
        size: Reg,
    },
    Fence(Scope),
    /// Lets others run first.
    Sleep,
    Branch(u32),
    /// Takes room on the stack until the function returns, and gives its address.
    Reserve {
        to: Reg,
        size: Reg,
        alignment: u64,
    },
    /// Gives the stack back, from this address on.
    Unreserve(Reg),
    Control(Control),
}

/// What takes lanes out of step with the others, or ends them.
pub enum Control {
    BranchTable(Reg, Vec<u32>),
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    Barrier(Box<Barrier>),
    Collective(Box<Collective>),
}

/// A value that only a launch knows.
#[derive(Clone, Copy)]
pub enum Fetched {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    Warp,
    Multiprocessor,
    Multiprocessors,
    ActiveMask,
    Clock,
    Nanoseconds,
    DynamicShared,
    TotalShared,
    GridWorkspace,
    /// Bytes that lie within the kernel's parameters.
    Argument {
        offset: usize,
        size: usize,
        signed: bool,
    },
    /// The addresses of variables.
    Global(usize),
    Shared(usize),
    Stack(Stack, usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    Shared,
    Local,
    Parameter,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Block,
    Device,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub space: Space,
    pub base: Reg,
    pub offset: u64,
}

pub struct Transfer {
    pub place: Place,
    /// The bytes of each value.
    pub width: usize,
    pub signed: bool,
    /// Whether it is volatile or atomic, so that threads may talk through it.
    pub strong: bool,
    pub values: Regs,
}

pub struct Sample {
    pub texture: Reg,
    pub point: Regs,
    pub results: Regs,
}

/// Gives the new value from the old one and two operands. Its last argument tells whether the memory is global.
pub type Update = Box<dyn Fn(u128, [u128; 2], bool) -> u128 + Send + Sync>;

/// In each list of registers, the first holds the lowest `width` bytes.
pub struct Atomic {
    pub place: Place,
    pub width: usize,
    pub results: Regs,
    pub operands: [Regs; 2],
    pub update: Update,
    /// Whether the new value depends on the old one.
    pub reads: bool,
}

/// Where a function has an argument or a result.
#[derive(Clone, Copy)]
pub enum Slot {
    Register(Reg),
    Parameter { offset: usize, size: usize },
}

pub enum Callee {
    Function(usize),
    Pointer(Reg),
}

pub struct Call {
    pub callee: Callee,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
}

pub struct Barrier {
    pub number: Reg,
    /// `None` for the whole block.
    pub threads: Option<Reg>,
    pub waits: bool,
    pub vote: Option<Vote>,
}

pub struct Vote {
    pub to: Reg,
    pub predicate: Reg,
    /// From the threads that said yes, and all that voted.
    pub tally: fn(u32, u32) -> u64,
}

/// Gives one lane's two results from its number, the lanes that take part, and what each of them brought.
pub type Exchange = Box<dyn Fn(usize, Mask, &[Row; 3]) -> [u64; 2] + Send + Sync>;

/// Lanes of a warp wait for each other, perhaps at different instructions, and then share values.
pub struct Collective {
    /// `None` for whichever lanes are here.
    pub members: Option<Reg>,
    pub inputs: Regs,
    pub outputs: [Reg; 2],
    /// `None` for a barrier, which shares nothing but orders memory.
    pub exchange: Option<Exchange>,
}

/// A function that the driver provides.
#[derive(Clone, Copy)]
pub enum Builtin {
    Printf,
    Malloc,
    Free,
    AssertFail,
    SetCondition,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    /// `None` if the module only declares it.
    pub entry: Option<u32>,
    pub builtin: Option<Builtin>,
    pub is_kernel: bool,
    pub rows: usize,
    /// The bytes that a call takes on each stack.
    pub frame: [usize; 2],
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
}
