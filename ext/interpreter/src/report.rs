//! What the interpreter finds, and how it says so.

use std::fmt::{self, Display};
use std::sync::Arc;

/// A line of source, or of the PTX where that has no line information.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// Without its folder. `None` for the PTX.
    pub file: Option<Arc<str>>,
    pub line: u32,
    /// The line of another file that was inlined here.
    pub inlined: Option<(Arc<str>, u32)>,
    /// Whether the code is CUB's, which reads parts of its storage that it has not set, and ignores what it gets.
    pub(crate) is_in_cub: bool,
}

impl Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{file}:{}", self.line)?,
            None => write!(f, "line {} of the PTX", self.line)?,
        }
        self.inlined.iter().try_for_each(|(file, line)| write!(f, ", in {file}:{line}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    IllegalAddress,
    MisalignedAddress,
    IllegalInstruction,
    InvalidProgramCounter,
    StackOverflow,
    Assert,
    /// A trap, a wait that cannot end, or a misuse of `printf` or `free`.
    Failure,
    /// The host cannot hold the launch.
    OutOfResources,
}

/// What ended a launch early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Read,
    Write,
    Atomic,
}

impl Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "a read",
            Self::Write => "a write",
            Self::Atomic => "an atomic update",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub action: Action,
    pub site: Site,
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HazardKind {
    Race,
    UnsetRead,
}

/// A bug that does not stop a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hazard {
    pub kind: HazardKind,
    pub kernel: String,
    /// Such as "argument 2".
    pub memory: String,
    pub offset: u64,
    /// The one that revealed it, and for a race the earlier one too.
    pub accesses: Vec<Access>,
    pub message: String,
}

pub(crate) fn whereabouts([x, y, z]: [u32; 3], [i, j, k]: [u32; 3]) -> String {
    format!("block ({x}, {y}, {z}), thread ({i}, {j}, {k})")
}

/// "1 byte" or "4,000 bytes".
pub(crate) fn bytes(count: u64) -> String {
    format!("{} byte{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub(crate) fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}
