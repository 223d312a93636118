//! Builds NVRTC's flags, and reads what the caller's own flags mean for the cache.
//!
//! NVRTC takes each flag whole: it splits none at a space, a comma or a quote. It does trim their ends.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::defines::Define;
use crate::{CompileError, Linkage, Request, includes, text};

/// Parts of the names of flags that read or write files which the cache cannot follow.
const FILE_FLAGS: [&str; 6] = ["pch", "time", "optf", "options-file", "bundled-headers", "@"];

#[derive(Debug, Default)]
pub struct Flags {
    /// All but the architecture and the toolkit's folders.
    pub list: Vec<Vec<u8>>,
    pub include_folders: Vec<PathBuf>,
    pub pre_includes: Vec<PathBuf>,
    /// The names and texts of the headers that hold defines. Flags in the list include them.
    pub define_headers: Vec<(String, Vec<u8>)>,
    pub arch: Option<String>,
    pub no_source_include: bool,
    /// The output names its source by an absolute path.
    pub debug_information: bool,
    pub uncacheable: bool,
    /// The macros that the options define or undefine.
    overridden: Vec<String>,
}

impl Flags {
    pub fn new(request: &Request) -> Result<Self, CompileError> {
        let mut flags = Self::default();
        for path in &request.include_paths {
            let folder = absolute("include path", path)?;
            flags.list.push(include(&folder));
            flags.include_folders.push(folder);
        }
        if let Some(option) = request.options.iter().find(|option| !text::is_one_line(option.as_bytes())) {
            return Err(CompileError::Invalid(format!("option {option:?} has a NUL byte or a line break")));
        }
        let mut options = request.options.iter().map(|option| option.trim_ascii());
        while let Some(option) = options.next() {
            flags.add_option(option, &mut options)?;
        }
        if request.linkage != Linkage::Whole {
            flags.list.push("--relocatable-device-code=true".into());
        }
        flags.add_defines(request)?;
        flags.uncacheable |= flags.list.iter().any(|flag| {
            let scan = includes::scan(flag.strip_prefix(b"-D").unwrap_or(flag));
            scan.unpredictable || !scan.includes.is_empty()
        });
        Ok(flags)
    }

    /// Whether the caller gave a flag of this name, with one dash or two.
    pub fn has(&self, name: &str) -> bool {
        self.list.iter().any(|flag| {
            flag.strip_prefix(b"--").or(flag.get(1..)).is_some_and(|rest| rest.starts_with(name.as_bytes()))
        })
    }

    /// They go first, so that the options can override them.
    fn add_defines(&mut self, request: &Request) -> Result<(), CompileError> {
        let mut first = Vec::new();
        for (number, (head, value)) in request.defines.iter().enumerate() {
            let define = Define::new(head, value.as_deref())?;
            if define.is_setting() {
                first.push(define.flag());
            } else if !self.overridden.iter().any(|name| name == define.name()) {
                let header = define.header(number);
                first.push(format!("--pre-include={}", header.0).into());
                self.define_headers.push(header);
            }
        }
        self.list.splice(..0, first);
        Ok(())
    }

    fn add_option<'a>(
        &mut self,
        option: &'a str,
        rest: &mut impl Iterator<Item = &'a str>,
    ) -> Result<(), CompileError> {
        let (name, attached) = split(option);
        let mut value = || {
            let value = attached.or_else(|| rest.next()).filter(|value| !value.is_empty());
            value.ok_or_else(|| CompileError::Invalid(format!("option {option:?} needs a value")))
        };
        match name {
            "-arch" | "--gpu-architecture" => self.arch = Some(value()?.into()),
            "-I" | "--include-path" => {
                let folder = absolute("include path", value()?.as_ref())?;
                self.list.push(include(&folder));
                self.include_folders.push(folder);
            }
            "-include" | "--pre-include" => {
                let header = value()?;
                self.list.push(format!("--pre-include={header}").into());
                self.pre_includes.push(header.into());
            }
            "-D" | "--define-macro" | "-U" | "--undefine-macro" => {
                let (flag, value) = (if matches!(name, "-D" | "--define-macro") { "-D" } else { "-U" }, value()?);
                self.list.push(format!("{flag}{value}").into());
                self.overridden.extend(value.split(['=', '(', ' ']).next().map(String::from));
            }
            _ => {
                self.no_source_include |= matches!(name, "-no-source-include" | "--no-source-include");
                self.debug_information |=
                    matches!(name, "-G" | "--device-debug" | "-lineinfo" | "--generate-line-info");
                self.uncacheable |= FILE_FLAGS.iter().any(|part| option.contains(part));
                self.list.push(option.into());
            }
        }
        Ok(())
    }
}

/// The slash keeps a space at the end of the name.
pub fn include(folder: &Path) -> Vec<u8> {
    [b"--include-path=", folder.join("").as_os_str().as_bytes()].concat()
}

pub fn absolute(role: &str, path: &Path) -> Result<PathBuf, CompileError> {
    if path.as_os_str().as_bytes().contains(&0) {
        return Err(CompileError::Invalid(format!("{role} {path:?} has a NUL byte")));
    }
    std::path::absolute(path).map_err(|error| CompileError::Invalid(format!("{role} {path:?}: {error}")))
}

/// A flag's name and its value, from `--name=value`, `--name value` or `-Ivalue`.
fn split(option: &str) -> (&str, Option<&str>) {
    let one_letter = ["-I", "-D", "-U"].iter().any(|flag| option.starts_with(flag));
    let end = if one_letter { 2 } else { option.find(['=', ' ', '\t']).unwrap_or(option.len()) };
    let (name, rest) = option.split_at(end);
    let value = rest.trim_ascii_start();
    (name, (!rest.is_empty()).then(|| value.strip_prefix('=').unwrap_or(value).trim_ascii_start()))
}
