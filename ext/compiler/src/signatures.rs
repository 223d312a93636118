//! Learns the parameter types of `extern "C"` kernels, whose symbols do not tell them.
//!
//! A probe asks the compiler for the mangled name of a template over `decltype(kernel)`. The template is declared and never
//! defined, so it leaves nothing in the output. Probes for guessed names ride along with the real compile; kernels
//! that the guess missed cost further runs of the front end.

use std::collections::{BTreeMap, BTreeSet};

use crate::CompileError;
use crate::kernels::{Guesses, is_name};
use crate::unit::{Backend, EXPRESSION_FILE, Output, Unit, Verdict};

const DECLARATION: &str = "template <class __sgc_type> __global__ void __sgc_signature();\n";
/// For nvcc, whose probes are in a compile of their own.
pub const DEFINITION: &str = "template <class __sgc_type> __global__ void __sgc_signature() {}\n";
const SCOPE_FILE: &str = "__sgc_scope";

/// Each kernel's symbol and its probe's symbol.
pub type Signatures = BTreeMap<String, String>;

/// Compiles `unit`. The output is as it would be with no probes.
pub fn compile(backend: &dyn Backend, unit: &Unit, guesses: &Guesses) -> Result<(Output, Signatures), CompileError> {
    let names: Vec<_> = guesses.kernels.iter().cloned().collect();
    let mut output = backend.run(&with_probes(unit.clone(), &names))?;
    let mut signatures = answers(output.symbols.get(unit.expressions.len()..).unwrap_or_default());
    if !names.is_empty() && (output.log.contains(EXPRESSION_FILE) || output.log.contains("__sgc_")) {
        output = backend.run(unit)?;
    }

    let kernels = sgc_image::ptx::symbols(&output.ptx).kernels.into_iter().map(|kernel| kernel.symbol);
    let wanted: BTreeSet<_> = kernels.filter(|symbol| !symbol.starts_with("_Z") && is_name(symbol)).collect();
    let missing = |known: &Signatures| wanted.iter().filter(|&name| !known.contains_key(name)).cloned().collect();
    let mut rest: Vec<String> = missing(&signatures);
    if !rest.is_empty() {
        let qualified = names.iter().filter(|name| name.rsplit_once("::").is_some_and(|(_, end)| wanted.contains(end)));
        signatures.extend(ask(backend, unit, rest.into_iter().chain(qualified.cloned()).collect(), Vec::new()));
        rest = missing(&signatures);
    }
    if !rest.is_empty() && !guesses.namespaces.is_empty() {
        let scoped = rest.iter().map(|symbol| format!("{SCOPE_FILE}::{symbol}")).collect();
        signatures.extend(ask(backend, unit, scoped, guesses.namespaces.iter().cloned().collect()));
    }
    signatures.retain(|symbol, _| wanted.contains(symbol));
    Ok((output, signatures))
}

/// Two expressions for each name: the kernel, because a macro or a namespace may hide which it is, and its type.
fn with_probes(mut unit: Unit, names: &[String]) -> Unit {
    if !names.is_empty() {
        unit.source.splice(..0, DECLARATION.bytes());
    }
    for (index, name) in names.iter().enumerate() {
        // NVRTC sorts expressions and merges equal ones. The numbers keep each on its own line of the log.
        unit.expressions.push(format!("/*{index:09}a*/{name}"));
        unit.expressions.push(format!("/*{index:09}b*/__sgc_signature<decltype({name})>"));
    }
    unit
}

pub fn is_probe(expression: &str) -> bool {
    expression.starts_with("/*0")
}

fn answers(symbols: &[Option<String>]) -> Signatures {
    symbols.as_chunks().0.iter().filter_map(|[kernel, probe]| kernel.clone().zip(probe.clone())).collect()
}

/// Runs the front end alone, dropping the names and namespaces that it rejects until it accepts the rest.
fn ask(backend: &dyn Backend, unit: &Unit, mut names: Vec<String>, mut namespaces: Vec<String>) -> Signatures {
    let unit = Unit { expressions: Vec::new(), symbols_only: true, ..unit.clone() };
    while !names.is_empty() {
        let mut probed = with_probes(unit.clone(), &names);
        let directives: String = namespaces.iter().map(|name| format!("using namespace ::{name};\n")).collect();
        probed.source.extend(format!("#line 1 \"{SCOPE_FILE}\"\nnamespace {SCOPE_FILE} {{\n{directives}}}\n").bytes());
        let Ok(output) = backend.run(&probed) else { break };
        if output.verdict == Verdict::Compiled {
            return answers(&output.symbols);
        }
        if !drop_rejected(&mut namespaces, &output.log, SCOPE_FILE, 1)
            && !drop_rejected(&mut names, &output.log, EXPRESSION_FILE, 2)
        {
            break;
        }
    }
    Signatures::new()
}

/// Drops the items that have an error in `file`, where they start on line 2. Tells whether there were any.
fn drop_rejected(items: &mut Vec<String>, log: &str, file: &str, lines_each: usize) -> bool {
    let line_of = |text: &str| text.strip_prefix(file)?.strip_prefix('(')?.split_once(')')?.0.parse::<usize>().ok();
    let rejected: BTreeSet<_> =
        log.lines().filter_map(|text| Some(line_of(text)?.checked_sub(2)? / lines_each)).collect();
    let before = items.len();
    *items = items.drain(..).enumerate().filter(|(index, _)| !rejected.contains(index)).map(|(_, item)| item).collect();
    items.len() < before
}
