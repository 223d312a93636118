//! Compiles the kernels of a whole program, which NVRTC has refused as it stands.
//!
//! Host code and host headers are left out, what remains is all device code, and every line keeps its number.

mod attributes;
mod launches;
mod library;
mod macros;
mod mentions;
mod outline;
mod selection;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::BTreeSet;

pub use attributes::are_ignored as ignores_attributes;
use library::Fate;
use macros::Macros;
use selection::Selection;
use tokens::Tokens;

use crate::CompileError;
use crate::signatures::Signatures;
use crate::sources::{Edit, Headers, Sources};
use crate::unit::{Output, Unit, Verdict};

const PRELUDE: &str = "sgc-prelude.h";
/// Giving up one declaration can show errors in others, but seldom more than twice.
const MOST_COMPILES: usize = 12;
const REDEFINED_MACRO: u32 = 47;
const NAMES_IN_NOTE: usize = 12;
/// Parts of NVRTC's errors about host code and the host's library.
const HOST_ERRORS: [&str; 5] = [
    "JIT mode",
    "namespace \"std\" has no member",
    "device-side kernel launch",
    "/thrust/",
    "namespace \"cub\" has no member \"Device",
];

/// One way to compile: the unit for a source and its headers, and what becomes of a unit.
pub trait Attempt {
    fn unit(&self, source: &[u8], headers: Headers) -> Unit;
    fn run(&self, unit: &Unit) -> Result<(Output, Signatures), CompileError>;
    /// Whether other programs may call the source's `__host__ __device__` functions.
    fn exports_functions(&self) -> bool;
}

/// `None` if the source has no device code and no host's header. `name` is what the log calls it, and `asked` is other text that names code.
pub fn compile(
    attempt: &impl Attempt,
    sources: &Sources,
    name: &str,
    asked: &[u8],
) -> Result<Option<(Output, Signatures)>, CompileError> {
    let paths = sources.user_paths().skip(1).map(|path| path.to_string_lossy().into_owned());
    let names: Vec<String> = [name.to_owned()].into_iter().chain(paths).collect();
    let (asked, mut is_edited, mut compiles) = (Tokens::of(asked).code, sources.own_files(), 0);
    'editing_more: loop {
        let read =
            |(text, &is_edited): (_, &bool)| if is_edited { Tokens::of(text) } else { Tokens::of(text).without_code() };
        let files: Vec<Tokens> = sources.user_texts().zip(&is_edited).map(read).collect();
        let macros = Macros::of(&files);
        let mut selection = Selection::new(&files, &macros, &asked, attempt.exports_functions());
        if !selection.has_device_code() && sources.foreign_includes().next().is_none() && !is_edited.contains(&false) {
            return Ok(None);
        }
        loop {
            let (output, signatures) = attempt.run(&unit(attempt, sources, &files, &is_edited, &selection))?;
            let errors = errors(&output.log, &names);
            compiles += 1;
            // A library's file stays as it is until it fails by itself, and not for a template's arguments.
            let failing =
                errors.iter().filter(|(file, _, text)| !is_edited[*file] && !text.contains("detected during"));
            let failing: Vec<usize> = failing.map(|(file, ..)| *file).collect();
            if compiles < MOST_COMPILES && !failing.is_empty() {
                failing.into_iter().for_each(|file| is_edited[file] = true);
                continue 'editing_more;
            }
            if compiles == MOST_COMPILES || !selection.give_way(&errors) {
                return Ok(Some((explain(output, &selection, name), signatures)));
            }
        }
    }
}

/// Adds to the log what has been left out, and the errors that this has hidden.
fn explain(mut output: Output, selection: &Selection, name: &str) -> Output {
    let needed = selection.errors_of_called(&[&*String::from_utf8_lossy(&output.ptx), &output.log].concat());
    if !needed.is_empty() {
        (output.verdict, output.log) = (Verdict::BadSource, needed);
    } else if output.verdict != Verdict::Compiled {
        let cause = selection.errors_of_named(&output.log);
        if !output.log.contains(&cause) {
            output.log.insert_str(0, &cause);
        }
    } else {
        output.log += &note(name, selection.host_functions());
    }
    output
}

/// Whether a log has an error that a compiler with the host's headers would not make.
pub fn needs_nvcc(log: &str) -> bool {
    let names_hosts_type = |text: &str| text.contains("qualified name is not allowed") && text.contains("std::");
    let mut errors = log.split("\n\n").filter(|text| text.contains("error: "));
    errors.any(|text| names_hosts_type(text) || HOST_ERRORS.iter().any(|part| text.contains(part)))
}

fn unit(
    attempt: &impl Attempt,
    sources: &Sources,
    files: &[Tokens],
    is_edited: &[bool],
    selection: &Selection,
) -> Unit {
    let (mut edits, mut included, mut emptied) = (selection.edits(), BTreeSet::new(), BTreeSet::new());
    let has_host_code = !selection.host_functions().is_empty();
    for (file, include, is_installed) in sources.foreign_includes() {
        let Some(directive) = files[file].includes.iter().find(|it| it.contains(&include.span.start)) else { continue };
        let name = String::from_utf8_lossy(&include.name).into_owned();
        let edit: Option<Edit> = match library::fate(&name, is_installed, selection) {
            fate if !is_edited[file] => {
                emptied.extend((fate == Fate::LeftOut).then(|| name.clone()));
                None
            }
            Fate::LeftOut => Some((directive.clone(), Vec::new())),
            Fate::Unknown if has_host_code => {
                let warning =
                    format!("#warning {} was not found, and is left out", crate::text::literal(&include.name));
                Some((directive.clone(), warning.into()))
            }
            Fate::Unknown | Fate::Stays => None,
        };
        edits[file].extend(edit);
        included.insert(name);
    }
    let (source, mut headers) = sources.edited(edits);
    let emptied = emptied.iter().map(|name| (name.as_str(), String::new()));
    // CUB's own header of that name never works, whatever folder it is in.
    let is_free = |name: &str| !sources.has_in_memory(name) && (name == "cub/cub.cuh" || !sources.has_on_disk(name));
    let stand_ins =
        emptied.chain(library::stand_ins().map(|(name, text)| (name as &str, text))).filter(|(name, _)| is_free(name));
    let prelude = (PRELUDE, library::prelude(selection, &included));
    headers.extend(stand_ins.chain([prelude]).map(|(name, text)| (name.into(), text.into())));
    let mut unit = attempt.unit(&source, headers);
    // The prelude comes before the caller's macros, which may have any name.
    unit.flags.insert(0, format!("--pre-include={PRELUDE}").into());
    // `cuda::std` defines its macros again, with the same values.
    unit.flags.push(format!("--diag-suppress={REDEFINED_MACRO}").into());
    if !unit.flags.iter().any(|flag| flag.ends_with(b"-default-device") || flag.ends_with(b"-default-execution-space"))
    {
        unit.flags.push("--device-as-default-execution-space".into());
    }
    unit
}

/// The file, the line and the whole text of each error in a file of the user's.
fn errors<'a>(log: &'a str, names: &[String]) -> Vec<(usize, usize, &'a str)> {
    let place = |text: &str| {
        names.iter().enumerate().find_map(|(file, name)| {
            let (line, rest) = text.strip_prefix(name.as_str())?.strip_prefix('(')?.split_once("): ")?;
            Some((file, line.parse().ok().filter(|_| rest.trim_start_matches("catastrophic ").starts_with("error"))?))
        })
    };
    log.split_inclusive("\n\n").filter_map(|text| place(text).map(|(file, line)| (file, line, text))).collect()
}

fn note(name: &str, mut functions: Vec<&str>) -> String {
    if functions.len() > NAMES_IN_NOTE {
        functions.splice(NAMES_IN_NOTE.., ["..."]);
    }
    match functions[..] {
        [] => String::new(),
        _ => format!("{name}: note: host code is left out: {}\n", functions.join(", ")),
    }
}
