//! Compiles CUDA C++ with NVRTC or nvcc, and links it with nvJitLink, through a disk cache.
//!
//! Calls block and need a large stack. They may run on several threads at once, and in a forked child.

mod api;
mod arch;
mod cache;
mod defines;
mod diagnosis;
mod entry;
mod flags;
mod headers;
mod includes;
mod jit_link;
mod job;
mod kernels;
mod lexer;
mod link;
mod nvcc;
mod nvrtc;
mod process;
mod signatures;
mod sources;
mod strings;
#[cfg(test)]
mod testing;
mod text;
mod unit;
mod whole;

use std::path::{Path, PathBuf};

use sgc_loader::toolkit::{self, Component, NotFound};

use cache::Cache;
use job::{Inputs, Job};
pub use link::{LinkInput, LinkRequest, link};
use nvcc::Nvcc;
use nvrtc::{Choice, Nvrtc};

/// The most bytes that a source or a header may have.
pub const MAX_SOURCE_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compiler {
    #[default]
    Nvrtc,
    Nvcc,
}

/// What a program can be linked as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    Whole,
    Relocatable,
    /// Relocatable, with code for link-time optimisation too.
    Optimisable,
}

/// What to compile, and how.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub source: Vec<u8>,
    /// The file name shown in errors.
    pub name: Vec<u8>,
    /// The source file's folder, for its `#include "..."`. Without one, the working directory serves.
    pub directory: Option<PathBuf>,
    /// `sm_90`, `sm_90a`, or `compute_90` for PTX only. An `-arch` among the options takes its place.
    pub arch: String,
    /// An arch newer than NVRTC compiles to PTX for the newest that it knows, instead of failing.
    pub ptx_fallback: bool,
    pub defines: Vec<(String, Option<Vec<u8>>)>,
    pub include_paths: Vec<PathBuf>,
    /// Each header's name, as `#include` spells it, and its text.
    pub headers: Vec<(String, Vec<u8>)>,
    pub compiler: Compiler,
    pub linkage: Linkage,
    /// The compiler's own flags.
    pub options: Vec<String>,
    /// Templates to instantiate, such as `scale<float>`.
    pub instantiate: Vec<String>,
    pub cache: bool,
    /// The CUDA release whose NVRTC is preferred, unless the architecture needs another.
    pub driver_major: Option<u32>,
}

/// A compiled program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Compiled {
    /// Has no trailing NUL.
    pub ptx: Vec<u8>,
    pub cubin: Option<Vec<u8>>,
    pub is_relocatable: bool,
    pub lto_ir: Option<Vec<u8>>,
    pub log: String,
    pub cached: bool,
    /// Each `instantiate` expression and its symbol.
    pub instances: Vec<(String, String)>,
    /// Each `extern "C"` kernel's symbol, and a mangled name for `sgc_image::parameters_of_type_argument`.
    /// A kernel that C++ cannot name on its own, such as one with an overload, is left out.
    pub signatures: Vec<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error(transparent)]
    NotFound(#[from] NotFound),
    #[error("{0}")]
    NoCompiler(String),
    #[error("{0}")]
    BadImage(String),
    /// A bad argument, which the text names.
    #[error("{0}")]
    Invalid(String),
    /// The message holds the first errors, and the log all that the compiler said.
    #[error("{message}")]
    Failed { message: String, log: String },
}

impl CompileError {
    /// A failure of the tool, and not of its input.
    fn broken(message: String) -> Self {
        Self::Failed { message, log: String::new() }
    }
}

/// Compiles a request, or takes the result from the cache without loading NVRTC.
pub fn compile(request: &Request) -> Result<Compiled, CompileError> {
    let job = Job::new(request)?;
    let cache = if request.cache { Cache::open() } else { None };
    let kept = |inputs: &Inputs| cache.as_ref().zip(inputs.key).and_then(|(cache, key)| cache.read(&key));
    let keep = |compiled: &Compiled, inputs: &Inputs, compiler: &Path| {
        // A header may have been saved while the compiler ran.
        if let Some((cache, key)) = cache.as_ref().zip(inputs.key)
            && job.read_inputs(compiler).key == Some(key)
        {
            cache.write(&key, compiled);
        }
    };
    if request.compiler == Compiler::Nvcc {
        let nvcc = Nvcc::find()?;
        let inputs = job.read_inputs(&nvcc.path);
        let afresh = || job.compile_with_nvcc(&nvcc, &inputs).inspect(|compiled| keep(compiled, &inputs, &nvcc.path));
        return kept(&inputs).map_or_else(afresh, Ok);
    }

    let choice = Choice::new(job.arch(), request.driver_major);
    let expected = choice.locate()?;
    let mut inputs = job.read_inputs(&expected);
    if let Some(hit) = kept(&inputs) {
        return Ok(hit);
    }
    let nvrtc = Nvrtc::load(choice)?;
    if nvrtc.path() != expected {
        inputs = job.read_inputs(nvrtc.path());
        if let Some(hit) = kept(&inputs) {
            return Ok(hit);
        }
    }
    job.compile(&nvrtc, &inputs).inspect(|compiled| keep(compiled, &inputs, nvrtc.path()))
}

/// The cache's folder, which may not exist yet. `None` when there is no home, or the folder is not safe to use.
pub fn cache_directory() -> Option<PathBuf> {
    Cache::open().map(Cache::into_directory)
}

/// The folders of the CUDA headers that match NVRTC. Empty when none are installed.
pub fn header_directories(driver_major: Option<u32>) -> Result<Vec<PathBuf>, NotFound> {
    Ok(headers::matching(&toolkit::open(Component::Nvrtc, driver_major)?.path))
}
