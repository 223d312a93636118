//! A PTX module as it is written. What its names and opcodes mean is for the reader to say.

use crate::PtxClass;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct SyntaxError {
    pub line: u32,
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct Module<'a> {
    /// Such as `sm_75`.
    pub target: &'a str,
    pub target_line: u32,
    /// The numbers and paths that `.file` gives.
    pub files: Vec<(u32, String)>,
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
    /// Second names of functions, each with the first.
    pub aliases: Vec<(&'a str, &'a str)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Register,
    Parameter,
    Local,
    Shared,
    Global,
    Constant,
    /// A texture, sampler or surface reference.
    Opaque,
}

#[derive(Debug)]
pub struct Variable<'a> {
    pub name: &'a str,
    pub line: u32,
    pub space: Space,
    pub class: PtxClass,
    /// Of all its elements, in bytes.
    pub size: usize,
    /// The elements of a vector type, or 1.
    pub lanes: usize,
    pub alignment: usize,
    /// For `%r<9>`, which declares `%r0` to `%r8`.
    pub count: Option<usize>,
    pub is_predicate: bool,
    pub is_external: bool,
    pub initial: Initial<'a>,
}

/// What an initialiser gives. All other bytes are zero, and take no room here.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Initial<'a> {
    /// Stretches of bytes, by offset.
    pub runs: Vec<(usize, Vec<u8>)>,
    pub addresses: Vec<(&'a str, AddressPart)>,
}

/// Bytes of a variable that hold all or a part of a symbol's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressPart {
    pub offset: usize,
    pub size: usize,
    /// Added to the address.
    pub addend: u64,
    /// The bits that the sum is then shifted right by.
    pub shift: u32,
}

#[derive(Debug, Default)]
pub struct Function<'a> {
    pub name: &'a str,
    pub line: u32,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    /// Directives such as `.maxntid`, with their numbers.
    pub directives: Vec<(&'a str, Vec<usize>)>,
    /// `None` for a mere declaration.
    pub body: Option<Vec<Statement<'a>>>,
}

#[derive(Debug)]
pub enum Statement<'a> {
    OpenScope,
    CloseScope,
    Label(&'a str),
    /// A named list of labels, for `brx`.
    Targets(&'a str, Vec<&'a str>),
    Variable(Box<Variable<'a>>),
    /// Where in the source the instructions that follow come from.
    Location {
        position: Position,
        inlined_at: Option<Position>,
    },
    Instruction(Instruction<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug)]
pub struct Instruction<'a> {
    pub line: u32,
    pub guard: Option<Operand<'a>>,
    /// With its modifiers: `ld.global.f32`.
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand<'a> {
    /// With its component, if it has one: `%tid.x`.
    Name(&'a str),
    /// `!p`
    Not(&'a str),
    /// `name + 4`
    Sum(&'a str, u64),
    Literal(Literal),
    /// `[name + 4]` or `[4]`
    Address(Option<&'a str>, u64),
    /// `a|b`
    Pair(Box<[Operand<'a>; 2]>),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`, in a call.
    List(Vec<Operand<'a>>),
    /// `[a, {b, c}]`, a place in a texture or a tensor.
    Coordinates(Vec<Operand<'a>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Literal {
    Integer(u64),
    /// The bits of a float.
    Single(u32),
    Double(u64),
}
