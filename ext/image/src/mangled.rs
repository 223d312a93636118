//! Reads names mangled by the Itanium C++ ABI, as far as kernels and device variables use it.
//!
//! Demangling libraries give text, not types, and `cpp_demangle` prints `T*...` as if only the last of the pack were a
//! pointer. Arguments are converted by what is read here, so this module builds the types itself.

mod classify;
mod expression;
mod instantiate;
mod name;
mod node;
mod parser;
mod spelling;
mod types;

use crate::{Demangled, SourceParameter};
use node::{Kind, Node};
use parser::Parser;

/// `None` when the symbol is not a mangled name.
pub fn demangle(symbol: &str) -> Option<Demangled> {
    let mut parser = Parser::for_symbol(without_static_prefix(symbol))?;
    let name = parser.name()?;
    let parameters = parser.signature(&name).filter(|_| parser.at_end());
    Some(Demangled { name: name.to_string(), parameters: parameters.as_deref().map(describe) })
}

/// The parameters of the first function type, or pointer to one, among a name's template arguments. Instantiating
/// `probe<decltype(kernel)>` thus tells the signature of an `extern "C"` kernel.
pub fn parameters_of_type_argument(symbol: &str) -> Option<Vec<SourceParameter>> {
    let name = Parser::for_symbol(without_static_prefix(symbol))?.name()?;
    name.template_arguments()?.iter().find_map(function_parameters).map(describe)
}

fn function_parameters(argument: &Node) -> Option<&[Node]> {
    match argument.kind() {
        Kind::Function => Some(&argument.children()[1..]),
        Kind::Pointer(_) | Kind::Qualified(_) | Kind::Pack => argument.children().iter().find_map(function_parameters),
        _ => None,
    }
}

fn describe(types: &[Node]) -> Vec<SourceParameter> {
    let parameter = |node| SourceParameter {
        kind: classify::parameter(node),
        spelling: node.to_string(),
        pointee: classify::pointee(node),
    };
    types.iter().map(parameter).collect()
}

/// In relocatable code, a `static` symbol starts with `__nv_static_`, the length of a file's tag, and that tag.
pub(crate) fn without_static_prefix(symbol: &str) -> &str {
    let strip = || {
        let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse().ok()?..)?.strip_prefix('_')
    };
    strip().unwrap_or(symbol)
}
