//! One run of a compiler, in NVRTC's terms.

use crate::CompileError;
use crate::flags::Flags;

/// The file in which the log places name expressions, one to a line from line 2.
pub const EXPRESSION_FILE: &str = "__nv_name_map";

/// One run's input.
#[derive(Clone)]
pub struct Unit {
    pub path: Vec<u8>,
    pub source: Vec<u8>,
    pub headers: Vec<(Vec<u8>, Vec<u8>)>,
    pub flags: Vec<Vec<u8>>,
    pub expressions: Vec<String>,
    /// Only the expressions' symbols are wanted, and no code or warnings.
    pub symbols_only: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Compiled,
    BadFlag,
    BadSource,
}

/// One run's output. All but the log is empty unless it compiled.
pub struct Output {
    pub verdict: Verdict,
    pub log: String,
    pub ptx: Vec<u8>,
    pub cubin: Vec<u8>,
    pub lto_ir: Vec<u8>,
    /// The symbol of each expression.
    pub symbols: Vec<Option<String>>,
}

impl Output {
    pub fn new(verdict: Verdict, log: String) -> Self {
        Self { verdict, log, ptx: Vec::new(), cubin: Vec::new(), lto_ir: Vec::new(), symbols: Vec::new() }
    }
}

/// NVRTC or nvcc.
pub trait Backend {
    fn title(&self) -> String;
    fn supported_archs(&self) -> Result<Vec<u32>, CompileError>;
    /// What it needs beside the caller's flags.
    fn own_flags(&self, callers: &Flags) -> Vec<Vec<u8>>;
    fn run(&self, unit: &Unit) -> Result<Output, CompileError>;
}
