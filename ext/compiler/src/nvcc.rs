//! Runs an installed nvcc on what NVRTC would have been given.
//!
//! nvcc hands its arguments to a shell. So it works in a folder of its own, where links stand for the caller's folders
//! and files hold the caller's macros.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use tempfile::TempDir;

use crate::flags::Flags;
use crate::unit::{Backend, EXPRESSION_FILE, Output, Unit, Verdict};
use crate::{CompileError, signatures};

/// The variables that change what nvcc makes.
pub const VARIABLES: [&str; 5] =
    ["NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH"];
const OWN_VARIABLE: &str = "SGC_CUDA_NVCC";
const HEADERS: &str = "sgc-headers";
const SOURCE: &str = "sgc-headers/sgc-program.cu";
const SETTINGS: &str = "sgc-settings.h";

pub struct Nvcc {
    pub path: PathBuf,
}

impl Nvcc {
    pub fn find() -> Result<Self, CompileError> {
        let under = |variable| env::var_os(variable).map(|root| Path::new(&root).join("bin"));
        let folders = [under("CUDA_HOME"), under("CUDA_PATH")].into_iter().flatten();
        let search_path = env::var_os("PATH").unwrap_or_default();
        let folders = folders.chain(env::split_paths(&search_path));
        let folders =
            folders.chain(["/usr/local/cuda/bin".into(), "/opt/cuda/bin".into()]).chain(under("CONDA_PREFIX"));
        let (files, advice): (Vec<PathBuf>, _) = match env::var_os(OWN_VARIABLE).filter(|path| !path.is_empty()) {
            Some(path) => (vec![path.clone().into()], format!("{OWN_VARIABLE}={} is no program", path.display())),
            None => (
                folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join("nvcc")).collect(),
                format!(
                    "it is not under CUDA_HOME, CUDA_PATH, PATH, /usr/local/cuda, /opt/cuda or CONDA_PREFIX. Install it \
                     with the CUDA toolkit or `conda install -c conda-forge cuda-nvcc`, or set {OWN_VARIABLE} to its file"
                ),
            ),
        };
        let runs =
            |file: &PathBuf| fs::metadata(file).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        let path = files.into_iter().find(runs).and_then(|file| std::path::absolute(file).ok());
        path.map(|path| Self { path }).ok_or_else(|| CompileError::NoCompiler(format!("nvcc was not found: {advice}")))
    }

    fn call(&self, folder: &Path, arguments: &[&str]) -> Result<(bool, String), CompileError> {
        let mut command = Command::new(&self.path);
        // The host's compiler would translate its errors.
        command.args(arguments).current_dir(folder).env("TMPDIR", ".").env("LC_ALL", "C").stdin(Stdio::null());
        let output = command.output().map_err(|error| self.broken(&error))?;
        Ok((output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()))
    }

    fn broken(&self, error: &io::Error) -> CompileError {
        CompileError::broken(format!("{} could not be run: {error}", self.path.display()))
    }

    /// Turns one file of the workshop into another, which it gives. `stage` is `--ptx` or `--cubin`.
    fn make(
        &self,
        shop: &Workshop,
        stage: &str,
        arch: &str,
        input: (&str, &[u8]),
    ) -> Result<(Output, Vec<u8>), CompileError> {
        let folder = shop.folder.path();
        fs::write(folder.join(input.0), input.1).map_err(|error| self.broken(&error))?;
        let own = [stage, "--gpu-architecture", arch, "--output-file", "sgc-output", input.0];
        let (is_made, log) =
            self.call(folder, &[&shop.flags.iter().map(String::as_str).collect::<Vec<_>>(), &own[..]].concat())?;
        let refuses = |line: &str| line.starts_with("nvcc fatal") && line.to_lowercase().contains("option");
        let verdict = match is_made {
            true => Verdict::Compiled,
            false if log.lines().any(refuses) => Verdict::BadFlag,
            false => Verdict::BadSource,
        };
        let made = if is_made { fs::read(folder.join("sgc-output")).unwrap_or_default() } else { Vec::new() };
        Ok((Output::new(verdict, shop.with_true_paths(&log, |_| true)), made))
    }

    fn make_ptx(
        &self,
        shop: &Workshop,
        unit: &Unit,
        lines: impl Iterator<Item = String>,
    ) -> Result<Output, CompileError> {
        let ending = format!("#line 2 \"{EXPRESSION_FILE}\"\n{}", lines.collect::<String>());
        let source = [&shop.pre_includes, &unit.source, ending.as_bytes()].concat();
        let (output, ptx) = self.make(shop, "--ptx", &shop.arch.replace("sm_", "compute_"), (SOURCE, &source))?;
        let fits_in_quotes =
            |path: &str| path.bytes().all(|byte| (b' '..=b'~').contains(&byte) && !b"\"\\".contains(&byte));
        Ok(Output { ptx: shop.with_true_paths(&String::from_utf8_lossy(&ptx), fits_in_quotes).into(), ..output })
    }

    /// Learns the symbols from variables that point to them, in a compile whose code is thrown away.
    fn probe(&self, shop: &Workshop, unit: &Unit) -> Result<Output, CompileError> {
        let unit = Unit { source: [&unit.source, signatures::DEFINITION.as_bytes()].concat(), ..unit.clone() };
        let numbered = || unit.expressions.iter().enumerate();
        let lines = numbered()
            .map(|(number, name)| format!("__device__ void* sgc_name_{number} = (void*)({});\n", address_of(name)));
        let output = self.make_ptx(shop, &unit, lines)?;
        let ptx = String::from_utf8_lossy(&output.ptx);
        let symbol = |(number, _)| {
            let value = ptx.split_once(&format!("sgc_name_{number} = "))?.1.split_once(';')?.0;
            Some(value.trim_start_matches("generic(").trim_end_matches(')').to_owned())
        };
        Ok(Output { symbols: numbered().map(symbol).collect(), ..Output::new(output.verdict, output.log.clone()) })
    }
}

impl Backend for Nvcc {
    fn title(&self) -> String {
        self.path.display().to_string()
    }

    fn supported_archs(&self) -> Result<Vec<u32>, CompileError> {
        match self.call(Path::new("/"), &["--list-gpu-arch"])? {
            (true, list) => Ok(list.lines().filter_map(|line| line.strip_prefix("compute_")?.parse().ok()).collect()),
            (false, log) => Err(self.broken(&io::Error::other(log.trim_end().to_owned()))),
        }
    }

    fn own_flags(&self, _: &Flags) -> Vec<Vec<u8>> {
        Vec::new()
    }

    fn run(&self, unit: &Unit) -> Result<Output, CompileError> {
        let shop = Workshop::new(unit)?;
        let mut symbols = Vec::new();
        if !unit.expressions.is_empty() {
            let probed = self.probe(&shop, unit)?;
            if unit.symbols_only || probed.verdict != Verdict::Compiled {
                return Ok(probed);
            }
            symbols = probed.symbols;
        }
        // Host code that names an instance makes it, and leaves nothing else in the PTX.
        let instances = unit.expressions.iter().filter(|name| !signatures::is_probe(name)).enumerate();
        let lines =
            instances.map(|(number, name)| format!("void* sgc_instance_{number} = (void*)({});\n", address_of(name)));
        let mut output = Output { symbols, ..self.make_ptx(&shop, unit, lines)? };
        if shop.arch.starts_with("sm_") && !output.ptx.is_empty() {
            let (assembled, cubin) = self.make(&shop, "--cubin", &shop.arch, ("sgc-program.ptx", &output.ptx))?;
            output = Output { verdict: assembled.verdict, log: output.log + &assembled.log, cubin, ..output };
        }
        Ok(output)
    }
}

fn address_of(expression: &str) -> String {
    format!("&{}", expression.trim_start().trim_start_matches('&'))
}

/// The folder in which nvcc works, and the flags that refer to it.
struct Workshop {
    folder: TempDir,
    arch: String,
    flags: Vec<String>,
    pre_includes: Vec<u8>,
    /// Each link's name, and the folder as the caller spelt it.
    links: Vec<(String, PathBuf)>,
}

impl Workshop {
    fn new(unit: &Unit) -> Result<Self, CompileError> {
        let unwritable = |error: io::Error| {
            let message = format!("nvcc's files could not be written under {}: {error}", env::temp_dir().display());
            CompileError::broken(message)
        };
        let folder = tempfile::Builder::new().prefix("sgc-nvcc").tempdir().map_err(unwritable)?;
        let flags = vec![format!("--include-path={HEADERS}"), format!("--compiler-options=-imacros,{SETTINGS}")];
        let mut shop = Self { folder, arch: String::new(), flags, pre_includes: Vec::new(), links: Vec::new() };
        let beside_source = shop.link(path(&unit.path).parent().unwrap_or(Path::new(""))).map_err(unwritable)?;
        shop.flags.push(format!("--compiler-options=-iquote,{beside_source}"));
        let mut settings = Vec::new();
        for flag in &unit.flags {
            if let Some(arch) = flag.strip_prefix(b"--gpu-architecture=") {
                shop.arch = String::from_utf8_lossy(arch).into_owned();
            } else if let Some(folder) = flag.strip_prefix(b"--include-path=") {
                let link = shop.link(path(folder)).map_err(unwritable)?;
                shop.flags.push(format!("--include-path={link}"));
            } else if let Some(header) = flag.strip_prefix(b"--pre-include=") {
                shop.pre_includes.extend([b"#include \"", header, b"\"\n"].concat());
            } else if let Some(define) = flag.strip_prefix(b"-D") {
                let mut parts = define.splitn(2, |&byte| byte == b'=');
                settings.extend(
                    [b"#define ", parts.next().unwrap_or_default(), b" ", parts.next().unwrap_or(b"1"), b"\n\n"]
                        .concat(),
                );
            } else if let Some(name) = flag.strip_prefix(b"-U") {
                settings.extend([b"#undef ", name, b"\n\n"].concat());
            } else {
                shop.flags.extend(plain_words(flag)?);
            }
        }
        // The headers with absolute names are files, which nvcc reads for itself.
        let headers = unit.headers.iter().map(|(name, text)| (path(name), text)).filter(|(name, _)| name.is_relative());
        if let Some((name, _)) =
            headers.clone().find(|(name, _)| name.components().any(|it| it == Component::ParentDir))
        {
            return Err(CompileError::Invalid(format!("header {name:?} cannot have `..` in its name for nvcc")));
        }
        let root = shop.folder.path();
        fs::create_dir(root.join(HEADERS))
            .and_then(|()| fs::write(root.join(SETTINGS), settings))
            .map_err(unwritable)?;
        for (file, text) in headers.map(|(name, text)| (root.join(HEADERS).join(name), text)) {
            file.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&file, text))
                .map_err(unwritable)?;
        }
        Ok(shop)
    }

    fn link(&mut self, target: &Path) -> io::Result<String> {
        let name = format!("sgc-folder-{}", self.links.len());
        symlink(std::path::absolute(target.join("."))?, self.folder.path().join(&name))?;
        self.links.push((name.clone(), target.join("")));
        Ok(name)
    }

    /// Puts the caller's folders in the place of the links, where `fits` allows.
    fn with_true_paths(&self, text: &str, fits: impl Fn(&str) -> bool) -> String {
        let root = fs::canonicalize(self.folder.path()).unwrap_or_else(|_| self.folder.path().into()).join("");
        let text = text.replace(&*root.to_string_lossy(), "").replace(&format!("{HEADERS}/"), "");
        let links = self.links.iter().map(|(name, folder)| (name, folder.to_string_lossy())).filter(|(_, it)| fits(it));
        links.fold(text, |text, (name, folder)| text.replace(&format!("{name}/"), &folder))
    }
}

fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// A flag, and its value if a space sets that apart.
fn plain_words(flag: &[u8]) -> Result<Vec<String>, CompileError> {
    let flag = String::from_utf8_lossy(flag);
    if let Some(mark) = flag.chars().find(|&it| !it.is_ascii_alphanumeric() && !" -_=,.+:/@".contains(it)) {
        return Err(CompileError::Invalid(format!("option {flag:?} has {mark:?}, which nvcc would give to a shell")));
    }
    Ok(flag.split_whitespace().map(String::from).collect())
}
