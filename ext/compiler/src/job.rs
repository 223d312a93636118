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
use crate::nvrtc::{Nvrtc, Unit, Verdict};
use crate::sources::{Search, Sources};
use crate::{CompileError, Compiled, MAX_SOURCE_BYTES, Request, headers, signatures, text};

/// What NVRTC is told that the source is called. A `#line` gives the real name, which NVRTC could take for a flag.
const STAND_IN_NAME: &str = "sgc-program.cu";
const DEFAULT_NAME: &[u8] = b"kernel.cu";
const LONGEST_NAME: usize = 4096;
const LINES_IN_MESSAGE: usize = 20;
const OLDEST_CUB: (u32, u32) = (2, 4);
const TOOLKIT_HEADER_STARTS: [&str; 8] =
    ["cuda", "cooperative_groups", "cuComplex.h", "mma.h", "cub/", "thrust/", "crt/", "nv/"];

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

    pub fn read_inputs(&self, nvrtc: &Path) -> Inputs {
        let toolkit_folders = headers::matching(nvrtc);
        let search = Search {
            in_memory: &self.headers,
            pre_includes: &self.flags.pre_includes,
            user_folders: &self.flags.include_folders,
            toolkit_folders: &toolkit_folders,
            beside_includer: !self.flags.no_source_include,
        };
        let sources = Sources::read(&self.path, &self.source, &search);
        Inputs { key: self.key(nvrtc, &toolkit_folders, &sources), toolkit_folders, sources }
    }

    fn key(&self, nvrtc: &Path, toolkit_folders: &[PathBuf], sources: &Sources) -> Option<Key> {
        // NVRTC reads more flags from this variable.
        if self.flags.uncacheable || env::var_os("NVRTC_APPEND_FLAGS").is_some_and(|flags| !flags.is_empty()) {
            return None;
        }
        let library = fs::metadata(nvrtc).ok()?;
        let library = (fs::canonicalize(nvrtc).ok()?, library.size(), library.mtime(), library.mtime_nsec());
        let working_directory = if self.flags.debug_information { Some(env::current_dir().ok()?) } else { None };
        let target = (&self.arch, self.request.ptx_fallback, &self.request.instantiate);
        let texts = (self.name, &self.flags.list, sources.digest?);
        let all = (env!("CARGO_PKG_VERSION"), library, toolkit_folders, working_directory, target, texts);
        // Debug output quotes and delimits every part, so different inputs never read the same.
        Some(blake3::hash(format!("{all:?}").as_bytes()))
    }

    pub fn compile(&self, nvrtc: &Nvrtc, inputs: &Inputs) -> Result<Compiled, CompileError> {
        let mut guesses = Guesses::default();
        inputs.sources.user_texts().for_each(|text| guesses.add(text));
        let (output, signatures) = signatures::compile(nvrtc, &self.unit(nvrtc, inputs)?, &guesses)?;
        let log = self.users_log(&output.log);
        match output.verdict {
            Verdict::BadFlag => {
                return Err(CompileError::Invalid(format!("{} refused an option: {log}", nvrtc.title())));
            }
            Verdict::BadSource => {
                return Err(match inputs.sources.oversized_in(&log) {
                    Some(file) => too_large(&format!("the included file {}", file.path.display()), file.bytes),
                    None => CompileError::Failed { message: self.summary(&log, nvrtc, inputs), log },
                });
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
            ptx: output.ptx,
            log,
            cached: false,
        })
    }

    fn unit(&self, nvrtc: &Nvrtc, inputs: &Inputs) -> Result<Unit, CompileError> {
        let arch = self.arch.resolve(&nvrtc.supported_archs()?, self.request.ptx_fallback, &nvrtc.title())?;
        let mut flags = vec![format!("--gpu-architecture={arch}").into_bytes()];
        // Else NVRTC raises the stack limit of the whole process, which does nothing for this thread.
        if !self.flags.has("modify-stack-limit") {
            flags.push("--modify-stack-limit=false".into());
        }
        // Else NVRTC initialises the driver to reach its cache, and a child forked later cannot use CUDA.
        if nvrtc.version >= (12, 9) && !self.flags.has("no-cache") {
            flags.push("--no-cache".into());
        }
        flags.extend(self.flags.list.iter().cloned());
        flags.extend(inputs.toolkit_folders.iter().map(|folder| flags::include(folder)));

        // The assembler cannot read a double quote in the name of a debug file.
        let readable = |&byte: &u8| if byte == b'"' && self.flags.debug_information { b'\'' } else { byte };
        let line = format!("#line 1 {}\n", text::literal(&self.name.iter().map(readable).collect::<Vec<_>>()));
        Ok(Unit {
            path: self.path.as_os_str().as_bytes().to_vec(),
            // Two line ends, in case the source ends in a backslash.
            source: [line.as_bytes(), &inputs.sources.source(), b"\n\n"].concat(),
            headers: inputs.sources.headers(),
            flags,
            expressions: self.request.instantiate.clone(),
        })
    }

    /// The log with the caller's names in place of those that NVRTC knows.
    fn users_log(&self, log: &str) -> String {
        let log = log.replace(&*self.path.to_string_lossy(), &String::from_utf8_lossy(self.name));
        let rename = |line: &str| match line.strip_prefix(signatures::EXPRESSION_FILE).and_then(|l| l.split_once(')')) {
            Some((_, diagnostic)) => format!("instantiate{diagnostic}"),
            None => line.to_owned(),
        };
        log.split_inclusive('\n').map(rename).collect()
    }

    /// The start of the log, from its first error.
    fn summary(&self, log: &str, nvrtc: &Nvrtc, inputs: &Inputs) -> String {
        let is_error = |line: &str| !line.starts_with(' ') && (line.contains("error:") || line.contains("error #"));
        let first = log.lines().position(is_error).unwrap_or(0);
        let mut lines = log.trim_end().lines().skip(first);
        let mut summary = format!("{} did not compile:", String::from_utf8_lossy(self.name));
        lines.by_ref().take(LINES_IN_MESSAGE).for_each(|line| summary.extend(["\n", line]));
        if let more @ 1.. = lines.count() {
            summary += &format!("\n({more} more lines are in the log)");
        }
        let misses = |start: &&str| log.contains(&format!("open source file \"{start}"));
        let cub_misses = |line: &str| line.split_once("open source file").is_some_and(|(at, _)| at.contains("cub/"));
        let cub = || headers::cub_version(self.flags.include_folders.iter().chain(&inputs.toolkit_folders));
        if let Some((major, minor)) = log.lines().any(cub_misses).then(cub).flatten().filter(|&it| it < OLDEST_CUB) {
            summary += &format!(
                "\nCUB {major}.{minor} needs host headers, which NVRTC lacks. Use CUB 2.4 or later, which comes with \
                 CUDA 12.5, or with `pip install -U nvidia-cuda-cccl-cu12` beside NVRTC's own wheel."
            );
        } else if TOOLKIT_HEADER_STARTS.iter().any(misses) {
            let wheels = match nvrtc.version.0 {
                12 => "nvidia-cuda-runtime-cu12 nvidia-cuda-cccl-cu12 nvidia-cuda-nvcc-cu12",
                _ => "nvidia-cuda-runtime nvidia-cuda-cccl nvidia-cuda-crt",
            };
            summary += &format!(
                "\nCUDA's headers must match {}. They come with the CUDA toolkit, or with \
                 `pip install {wheels}`.",
                nvrtc.title()
            );
        }
        summary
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
