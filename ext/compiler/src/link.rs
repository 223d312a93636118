//! Links programs and files into one image, through the disk cache.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use memchr::memmem;
use sgc_image::Image;
use sgc_loader::toolkit::{self, Component};

use crate::arch::Arch;
use crate::cache::Cache;
use crate::entry::Key;
use crate::jit_link::{Format, JitLink, Part};
use crate::{CompileError, Compiled};

/// The part of the CUDA runtime with which kernels launch kernels.
const DEVICE_RUNTIME: &str = "libcudadevrt.a";
const LTO_IR_MAGIC: [u8; 4] = [0xED, 0x43, 0x4E, 0x7F];
const CUDA_MACHINE: [u8; 2] = [190, 0];

#[derive(Clone, Debug)]
pub enum LinkInput {
    Program(Arc<Compiled>),
    File { name: String, bytes: Vec<u8> },
}

#[derive(Clone, Debug, Default)]
pub struct LinkRequest {
    pub inputs: Vec<LinkInput>,
    /// The device's own, such as `sm_90`.
    pub arch: String,
    /// nvJitLink's own flags.
    pub options: Vec<String>,
    /// Asks for PTX as well, which there is only if every input was compiled for link-time optimisation.
    pub wants_ptx: bool,
    pub cache: bool,
    pub driver_major: Option<u32>,
}

/// The result has a cubin, and what the programs knew of their kernels. Its PTX may be empty.
pub fn link(request: &LinkRequest) -> Result<Compiled, CompileError> {
    Arch::parse(&request.arch)?;
    let programs =
        || request.inputs.iter().filter_map(|input| if let LinkInput::Program(it) = input { Some(it) } else { None });
    // Code for `sm_90a` links only into an image for `sm_90a`.
    let is_variant = |target: &&str| target.strip_suffix(['a', 'f']) == Some(&request.arch);
    let arch = programs().map(|program| target(&program.ptx)).find(is_variant).unwrap_or(&request.arch);
    let parts = request.inputs.iter().zip(1..).map(|(input, number)| part(input, number, arch));
    let parts = parts.collect::<Result<Vec<_>, _>>()?;
    let mut options = vec![format!("-arch={arch}")];
    options.extend(parts.iter().any(|part| part.format == Format::LtoIr).then(|| "-lto".into()));
    options.extend(request.options.iter().cloned());

    let runtime = device_runtime(request.driver_major);
    let cache = if request.cache { Cache::open() } else { None };
    let key = |linker: &Path| key(&parts, &options, request.wants_ptx, [Some(linker), runtime.as_deref()]);
    let located = toolkit::locate(Component::JitLink, request.driver_major);
    let linked = match cache.as_ref().zip(located).and_then(|(cache, linker)| cache.read(&key(&linker))) {
        Some(hit) => hit,
        None => {
            let linker = JitLink::load(request.driver_major)?;
            let linked =
                run(&linker, &parts, &options, request.wants_ptx, runtime.as_deref()).map_err(with_source_names)?;
            cache.inspect(|cache| cache.write(&key(linker.path()), &linked));
            linked
        }
    };
    Ok(Compiled {
        instances: programs().flat_map(|program| program.instances.clone()).collect(),
        signatures: programs().flat_map(|program| program.signatures.clone()).collect(),
        log: programs().map(|program| program.log.as_str()).chain([&*linked.log]).collect(),
        ..linked
    })
}

fn run(
    linker: &JitLink,
    parts: &[Part],
    options: &[String],
    wants_ptx: bool,
    runtime: Option<&Path>,
) -> Result<Compiled, CompileError> {
    refuse_repeats(parts)?;
    let parts: Vec<&Part> = parts.iter().collect();
    let (cubin, log) = match linker.run(&parts, options) {
        // The runtime is added only on demand, because it brings kernels of its own.
        Err(CompileError::Failed { message, log }) if log.contains("cudaCDP") || log.contains("'cuda") => {
            let Some(bytes) = runtime.and_then(|file| fs::read(file).ok()) else {
                let advice =
                    format!("That needs {DEVICE_RUNTIME}, from the CUDA toolkit or `pip install nvidia-cuda-runtime`.");
                return Err(CompileError::Failed { message: format!("{message}\n{advice}"), log });
            };
            let runtime = Part { name: DEVICE_RUNTIME.into(), format: Format::Archive, bytes };
            let (cubin, log) = linker.run(&[&parts[..], &[&runtime]].concat(), options)?;
            return Ok(Compiled { cubin: Some(cubin), log, ..Compiled::default() });
        }
        result => result?,
    };
    let mut ptx = Vec::new();
    if wants_ptx && parts.iter().all(|part| part.format == Format::LtoIr) {
        ptx = linker.run(&parts, &[options, &["-ptx".into()]].concat())?.0;
        ptx.retain(|&byte| byte != 0);
    }
    Ok(Compiled { ptx, cubin: Some(cubin), log, ..Compiled::default() })
}

/// Outside link-time optimisation, nvJitLink prints a second definition to standard error, and reports success.
fn refuse_repeats(parts: &[Part]) -> Result<(), CompileError> {
    let mut homes = HashMap::new();
    for part in parts.iter().filter(|part| matches!(part.format, Format::Cubin | Format::Ptx)) {
        let Ok(image) = Image::parse(&part.bytes) else { continue };
        for symbol in image.exports() {
            if let Some(first) = homes.insert(symbol.to_vec(), &part.name) {
                let log = format!("'{}' is defined in both {first} and {}", symbol.escape_ascii(), part.name);
                return Err(CompileError::Failed { message: format!("the link failed:\n{log}"), log });
            }
        }
    }
    Ok(())
}

fn part(input: &LinkInput, number: usize, arch: &str) -> Result<Part, CompileError> {
    let (name, format, bytes) = match input {
        LinkInput::Program(program) => {
            let name = format!("program {number}");
            match (&program.lto_ir, &program.cubin) {
                _ if !program.is_relocatable => {
                    let message =
                        format!("{name} cannot be linked: compile it with `relocatable: true` or `lto: true`");
                    return Err(CompileError::Invalid(message));
                }
                (Some(code), _) => (name, Format::LtoIr, code),
                (None, Some(cubin)) if target(&program.ptx) == arch => (name, Format::Cubin, cubin),
                _ => (name, Format::Ptx, &program.ptx),
            }
        }
        LinkInput::File { name, bytes } => return file(name, bytes),
    };
    Ok(Part { name, format, bytes: [&bytes[..], if format == Format::Ptx { &b"\0"[..] } else { &[] }].concat() })
}

fn file(name: &str, bytes: &[u8]) -> Result<Part, CompileError> {
    let (format, bytes) = match bytes {
        _ if bytes.starts_with(b"!<arch>\n") => (Format::Archive, bytes.to_vec()),
        _ if bytes.starts_with(&LTO_IR_MAGIC) => (Format::LtoIr, bytes.to_vec()),
        _ if bytes.starts_with(b"\x7FELF") && bytes.get(18..20).is_some_and(|machine| machine != CUDA_MACHINE) => {
            (Format::Object, bytes.to_vec())
        }
        _ => {
            let image = Image::parse(bytes).map_err(|error| CompileError::BadImage(format!("{name}: {error}")))?;
            match image.format() {
                sgc_image::Format::Ptx => (Format::Ptx, image.as_bytes_with_nul().to_vec()),
                sgc_image::Format::Cubin => (Format::Cubin, bytes.to_vec()),
                sgc_image::Format::Fatbin => (Format::Fatbin, bytes.to_vec()),
            }
        }
    };
    Ok(Part { name: name.into(), format, bytes })
}

/// The `sm_90` of `.target sm_90, debug`.
fn target(ptx: &[u8]) -> &str {
    const DIRECTIVE: &[u8] = b"\n.target ";
    let rest = memmem::find(ptx, DIRECTIVE).map_or(&[][..], |at| &ptx[at + DIRECTIVE.len()..]);
    rest.split(|byte| b",\n".contains(byte)).next().and_then(|name| str::from_utf8(name).ok()).unwrap_or_default()
}

/// It lies beside the runtime, which is beside NVRTC or in a wheel of its own.
fn device_runtime(driver_major: Option<u32>) -> Option<PathBuf> {
    let libraries =
        [Component::Nvrtc, Component::Runtime].into_iter().filter_map(|it| toolkit::locate(it, driver_major));
    let libraries = libraries.filter_map(|library| fs::canonicalize(library).ok());
    libraries.map(|library| library.with_file_name(DEVICE_RUNTIME)).find(|file| file.is_file())
}

fn key(parts: &[Part], options: &[String], wants_ptx: bool, tools: [Option<&Path>; 2]) -> Key {
    let identity =
        |file: &Path| fs::metadata(file).ok().map(|it| (it.dev(), it.ino(), it.size(), it.mtime(), it.mtime_nsec()));
    let parts: Vec<_> = parts.iter().map(|part| (part.format, blake3::hash(&part.bytes))).collect();
    let all = ("link", env!("CARGO_PKG_VERSION"), tools.map(|tool| tool.and_then(identity)), options, wants_ptx, parts);
    blake3::hash(format!("{all:?}").as_bytes())
}

/// The linker gives a symbol as it is mangled.
fn with_source_names(error: CompileError) -> CompileError {
    let CompileError::Failed { message, log } = error else { return error };
    let spell = |word: &str| if word.starts_with("_Z") { sgc_image::source_signature(word) } else { word.into() };
    CompileError::Failed { message: message.split('\'').map(spell).collect::<Vec<_>>().join("'"), log }
}
