//! Builds NVRTC's flags, and reads what the caller's own flags mean for the cache.
//!
//! NVRTC takes each flag whole: it splits none at a space, a comma or a quote. It does trim their ends.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::kernels::is_name;
use crate::{CompileError, Request, includes, text};

/// Parts of the names of flags that read or write files which the cache cannot follow.
const FILE_FLAGS: [&str; 6] = ["pch", "time", "optf", "options-file", "bundled-headers", "@"];

#[derive(Debug, Default)]
pub struct Flags {
    /// All but the architecture and the toolkit's folders.
    pub list: Vec<Vec<u8>>,
    pub include_folders: Vec<PathBuf>,
    pub pre_includes: Vec<PathBuf>,
    pub arch: Option<String>,
    pub no_source_include: bool,
    /// The output names its source by an absolute path.
    pub debug_information: bool,
    pub uncacheable: bool,
}

impl Flags {
    pub fn new(request: &Request) -> Result<Self, CompileError> {
        let mut flags = Self::default();
        for (name, value) in &request.defines {
            flags.list.push(define(name, value.as_deref())?);
        }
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
            "-D" | "--define-macro" => self.list.push(format!("-D{}", value()?).into()),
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
    let one_letter = option.starts_with("-I") || option.starts_with("-D");
    let end = if one_letter { 2 } else { option.find(['=', ' ', '\t']).unwrap_or(option.len()) };
    let (name, rest) = option.split_at(end);
    let value = rest.trim_ascii_start();
    (name, (!rest.is_empty()).then(|| value.strip_prefix('=').unwrap_or(value).trim_ascii_start()))
}

fn define(name: &str, value: Option<&[u8]>) -> Result<Vec<u8>, CompileError> {
    if !is_macro_head(name) {
        return Err(CompileError::Invalid(format!("define {name:?} is not a macro's name, such as TILE or MAX(a, b)")));
    }
    let value = value.unwrap_or(b"1");
    if !text::is_one_line(value) {
        return Err(CompileError::Invalid(format!("the value of define {name} has a NUL byte or a line break")));
    }
    Ok([b"-D", name.replace(' ', "").as_bytes(), b"=", value].concat())
}

fn is_macro_head(head: &str) -> bool {
    let Some((name, parameters)) = head.strip_suffix(')').and_then(|head| head.split_once('(')) else {
        return is_name(head);
    };
    let is_parameter = |parameter: &str| parameter == "..." || is_name(parameter);
    is_name(name) && (parameters.is_empty() || parameters.split(',').map(|p| p.trim_matches(' ')).all(is_parameter))
}
