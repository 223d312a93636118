//! A checked request: its inputs, its cache key, and its compile.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::arch::Arch;
use crate::entry::Key;
use crate::flags::{self, Flags};
use crate::kernels::Guesses;
use crate::nvcc::{self, Nvcc};
use crate::nvrtc::Nvrtc;
use crate::signatures::Signatures;
use crate::sources::{Headers, Search, Sources};
use crate::unit::{Backend, EXPRESSION_FILE, Output, Unit, Verdict};
use crate::whole::{self, Attempt};
use crate::{
    CompileError, Compiled, Compiler, Linkage, MAX_SOURCE_BYTES, Request, diagnosis, headers, signatures, text,
};

/// What NVRTC is told that the source is called. A `#line` gives the real name, which NVRTC could take for a flag.
const STAND_IN_NAME: &str = "sgc-program.cu";
const DEFAULT_NAME: &[u8] = b"kernel.cu";
const LONGEST_NAME: usize = 4096;

pub struct Job<'a> {
    request: &'a Request,
    name: &'a [u8],
    path: PathBuf,
    source: Vec<u8>,
    headers: Vec<(String, Vec<u8>)>,
    flags: Flags,
    arch: Arch,
}

/// What a job reads from disk.
pub struct Inputs {
    toolkit_folders: Vec<PathBuf>,
    sources: Sources,
    /// `None` when the output cannot be cached.
    pub key: Option<Key>,
}

impl<'a> Job<'a> {
    pub fn new(request: &'a Request) -> Result<Self, CompileError> {
        let name = if request.name.is_empty() { DEFAULT_NAME } else { &request.name };
        if name.contains(&0) || name.len() > LONGEST_NAME {
            return Err(CompileError::Invalid(format!("the name has a NUL byte, or over {LONGEST_NAME} bytes")));
        }
        let source = prepare(&format!("the source of {}", String::from_utf8_lossy(name)), &request.source)?;
        let mut headers: Vec<(String, Vec<u8>)> = Vec::new();
        for (name, text) in &request.headers {
            require_one_line("header name", name)?;
            if headers.iter().any(|(known, _)| known == name) {
                return Err(CompileError::Invalid(format!("header {name:?} is given twice")));
            }
            headers.push((name.clone(), prepare(&format!("header {name:?}"), text)?));
        }
        request.instantiate.iter().try_for_each(|expression| require_one_line("instantiate", expression))?;
        if (request.compiler, request.linkage) == (Compiler::Nvcc, Linkage::Optimisable) {
            return Err(CompileError::Invalid("lto: needs NVRTC; with nvcc, use relocatable:".into()));
        }
        let folder = match &request.directory {
            Some(folder) if folder != OsStr::new("") => flags::absolute("directory", folder)?,
            _ => PathBuf::new(),
        };
        let flags = Flags::new(request)?;
        headers.extend(flags.define_headers.iter().cloned());
        let arch = Arch::parse(flags.arch.as_ref().unwrap_or(&request.arch))?;
        Ok(Self { request, name, path: folder.join(STAND_IN_NAME), source, headers, flags, arch })
    }

    pub fn arch(&self) -> &Arch {
        &self.arch
    }

    pub fn read_inputs(&self, compiler: &Path) -> Inputs {
        let toolkit_folders = match self.request.compiler {
            Compiler::Nvrtc => headers::matching(compiler),
            Compiler::Nvcc => Vec::new(),
        };
        let search = Search {
            in_memory: &self.headers,
            pre_includes: &self.flags.pre_includes,
            user_folders: &self.flags.include_folders,
            toolkit_folders: &toolkit_folders,
            beside_includer: !self.flags.no_source_include,
        };
        let sources = Sources::read(&self.path, &self.source, &search);
        Inputs { key: self.key(compiler, &toolkit_folders, &sources), toolkit_folders, sources }
    }

    fn key(&self, compiler: &Path, toolkit_folders: &[PathBuf], sources: &Sources) -> Option<Key> {
        // NVRTC reads more flags from this variable.
        if self.flags.uncacheable || env::var_os("NVRTC_APPEND_FLAGS").is_some_and(|flags| !flags.is_empty()) {
            return None;
        }
        let library = fs::metadata(compiler).ok()?;
        let library = (fs::canonicalize(compiler).ok()?, library.size(), library.mtime(), library.mtime_nsec());
        let working_directory = if self.flags.debug_information { Some(env::current_dir().ok()?) } else { None };
        let target = (&self.arch, self.request.ptx_fallback, &self.request.instantiate, self.request.linkage);
        let texts = (self.name, &self.flags.list, sources.digest?);
        let variables = (self.request.compiler == Compiler::Nvcc).then(|| nvcc::VARIABLES.map(env::var_os));
        let all = (env!("CARGO_PKG_VERSION"), library, toolkit_folders, working_directory, target, texts, variables);
        // Debug output quotes and delimits every part, so different inputs never read the same.
        Some(blake3::hash(format!("{all:?}").as_bytes()))
    }

    /// Compiles the source as it stands, or else as a whole program.
    pub fn compile(&self, nvrtc: &Nvrtc, inputs: &Inputs) -> Result<Compiled, CompileError> {
        let run = Run::new(self, nvrtc, inputs)?;
        let mut outcome = run.as_it_stands()?;
        let (log, folders) = (&outcome.0.log, self.flags.include_folders.iter().chain(&inputs.toolkit_folders));
        let is_hopeless =
            inputs.sources.oversized_in(log).is_some() || diagnosis::outdated_cub(log, folders.clone()).is_some();
        let is_misread = outcome.0.verdict == Verdict::Compiled && whole::ignores_attributes(log);
        if is_misread || (outcome.0.verdict == Verdict::BadSource && !is_hopeless) {
            let macros = self.flags.list.iter().filter_map(|flag| flag.strip_prefix(b"-D"));
            let asked: Vec<&[u8]> = self.request.instantiate.iter().map(String::as_bytes).chain(macros).collect();
            let name = String::from_utf8_lossy(self.name);
            let edited = whole::compile(&run, &inputs.sources, &name, &asked.join(&b'\n'))?;
            outcome =
                edited.filter(|(output, _)| !is_misread || output.verdict == Verdict::Compiled).unwrap_or(outcome);
        }
        self.conclude(&run, outcome, |log| diagnosis::remedy(log, nvrtc.version, folders))
    }

    pub fn compile_with_nvcc(&self, nvcc: &Nvcc, inputs: &Inputs) -> Result<Compiled, CompileError> {
        let run = Run::new(self, nvcc, inputs)?;
        self.conclude(&run, run.as_it_stands()?, |_| None)
    }

    fn conclude(
        &self,
        run: &Run,
        (output, signatures): (Output, Signatures),
        remedy: impl FnOnce(&str) -> Option<String>,
    ) -> Result<Compiled, CompileError> {
        let log = self.users_log(&output.log);
        match output.verdict {
            Verdict::BadFlag => {
                return Err(CompileError::Invalid(format!("{} refused an option: {log}", run.backend.title())));
            }
            Verdict::BadSource => {
                if let Some(file) = run.inputs.sources.oversized_in(&log) {
                    return Err(too_large(&format!("the included file {}", file.path.display()), file.bytes));
                }
                let mut message = diagnosis::summary(&String::from_utf8_lossy(self.name), &log);
                message.extend(remedy(&log).map(|remedy| format!("\n{remedy}")));
                return Err(CompileError::Failed { message, log });
            }
            Verdict::Compiled if output.ptx.is_empty() => {
                return Err(CompileError::Invalid(format!("options {:?} give no PTX", self.request.options)));
            }
            Verdict::Compiled => {}
        }
        let instances = self.request.instantiate.iter().zip(output.symbols).map(|(expression, symbol)| {
            let unnamed = || CompileError::Invalid(format!("instantiate {expression:?} names no kernel or variable"));
            Ok((expression.clone(), symbol.ok_or_else(unnamed)?))
        });
        Ok(Compiled {
            instances: instances.collect::<Result<_, CompileError>>()?,
            signatures: signatures.into_iter().collect(),
            cubin: Some(output.cubin).filter(|cubin| !cubin.is_empty()),
            lto_ir: Some(output.lto_ir).filter(|code| !code.is_empty()),
            is_relocatable: self.request.linkage != Linkage::Whole,
            ptx: output.ptx,
            log,
            cached: false,
        })
    }

    /// The log with the caller's names in place of those that NVRTC knows.
    fn users_log(&self, log: &str) -> String {
        let log = log.replace(&*self.path.to_string_lossy(), &String::from_utf8_lossy(self.name));
        let rename = |line: &str| match line.strip_prefix(EXPRESSION_FILE).and_then(|l| l.split_once(')')) {
            Some((_, diagnostic)) => format!("instantiate{diagnostic}"),
            None => line.to_owned(),
        };
        log.split_inclusive('\n').map(rename).collect()
    }
}

/// A job, with its compiler and its inputs.
struct Run<'a> {
    job: &'a Job<'a>,
    backend: &'a dyn Backend,
    inputs: &'a Inputs,
    arch: String,
    guesses: Guesses,
}

impl<'a> Run<'a> {
    fn new(job: &'a Job, backend: &'a dyn Backend, inputs: &'a Inputs) -> Result<Self, CompileError> {
        let arch = job.arch.resolve(&backend.supported_archs()?, job.request.ptx_fallback, &backend.title())?;
        let mut guesses = Guesses::default();
        inputs.sources.user_texts().for_each(|text| guesses.add(text));
        Ok(Self { job, backend, inputs, arch, guesses })
    }

    fn as_it_stands(&self) -> Result<(Output, Signatures), CompileError> {
        let (source, headers) = self.inputs.sources.edited(Vec::new());
        self.run(&self.unit(&source, headers))
    }
}

impl Attempt for Run<'_> {
    fn unit(&self, source: &[u8], headers: Headers) -> Unit {
        let job = self.job;
        let mut flags = vec![format!("--gpu-architecture={}", self.arch).into_bytes()];
        flags.extend(self.backend.own_flags(&job.flags));
        flags.extend(job.flags.list.iter().cloned());
        flags.extend(self.inputs.toolkit_folders.iter().map(|folder| flags::include(folder)));

        // The assembler cannot read a double quote in the name of a debug file.
        let readable = |&byte: &u8| if byte == b'"' && job.flags.debug_information { b'\'' } else { byte };
        let line = format!("#line 1 {}\n", text::literal(&job.name.iter().map(readable).collect::<Vec<_>>()));
        Unit {
            path: job.path.as_os_str().as_bytes().to_vec(),
            // Two line ends, in case the source ends in a backslash.
            source: [line.as_bytes(), source, b"\n\n"].concat(),
            headers,
            flags,
            expressions: job.request.instantiate.clone(),
            symbols_only: false,
        }
    }

    fn run(&self, unit: &Unit) -> Result<(Output, Signatures), CompileError> {
        let (mut output, signatures) = signatures::compile(self.backend, unit, &self.guesses)?;
        // A run for link-time optimisation gives no PTX, which tells a program's kernels.
        if self.job.request.linkage == Linkage::Optimisable && output.verdict == Verdict::Compiled {
            let optimisable =
                self.backend.run(&Unit { flags: [&unit.flags[..], &["-dlto".into()]].concat(), ..unit.clone() })?;
            output = if optimisable.verdict == Verdict::Compiled {
                Output { lto_ir: optimisable.lto_ir, ..output }
            } else {
                optimisable
            };
        }
        Ok((output, signatures))
    }

    fn exports_functions(&self) -> bool {
        self.job.request.linkage != Linkage::Whole
    }
}

fn prepare(role: &str, saved: &[u8]) -> Result<Vec<u8>, CompileError> {
    if saved.len() > MAX_SOURCE_BYTES {
        return Err(too_large(role, saved.len() as u64));
    }
    text::prepare(saved).map(Into::into).map_err(|reason| CompileError::Invalid(format!("{role} {reason}")))
}

fn too_large(role: &str, bytes: u64) -> CompileError {
    CompileError::Invalid(format!("{role} has {bytes} bytes; the limit is {} MiB", MAX_SOURCE_BYTES >> 20))
}

fn require_one_line(role: &str, value: &str) -> Result<(), CompileError> {
    if value.trim().is_empty() || !text::is_one_line(value.as_bytes()) {
        return Err(CompileError::Invalid(format!("{role} {value:?} is empty, or has a NUL byte or a line break")));
    }
    Ok(())
}
