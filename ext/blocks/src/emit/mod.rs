//! Writes the graph as C++ that a person can read.

mod expressions;
mod layout;
mod pruning;
mod statements;

use sgc_element::Scalar;

use crate::build::Built;
use crate::graph::{Form, Graph, Ty};
use crate::{Datum, Field, Request, Translation};
use expressions::Expressions;
use layout::Layout;

const LONGEST_NAME: usize = 40;

/// Writes the members of the functor.
pub fn functor(mut built: Built, request: &Request) -> crate::Result<Translation> {
    let users = pruning::users(&built.graph);
    pruning::skip_empty_blocks(&mut built.graph, &users);
    let layout = Layout::of(&built.graph)?;
    let expressions = Expressions::of(&built.graph, &layout, &users, request.single_precision);
    let fields = fields(&built.graph);
    let mut lines: Vec<_> = fields.iter().map(|field| format!("{} {};", field.member, field.name)).collect();
    let arguments =
        built.arguments.iter().enumerate().map(|(index, ty)| format!(", {} argument{index}", type_name(ty)));
    let (result, arguments) = (type_name(&built.result), arguments.collect::<String>());
    lines.push(String::new());
    lines.push(format!("__device__ __forceinline__ {result} operator()(sgc::Element& e{arguments}) const {{"));
    let mut accesses = Vec::new();
    for (text, node) in statements::body(&built.graph, &layout, &expressions) {
        let origin = node.and_then(|id| built.graph.nodes[id].backtrace.first());
        accesses.extend(origin.map(|location| (lines.len(), location.clone())));
        lines.push(text);
    }
    lines.push("}".into());
    let indented = |line: &String| if line.is_empty() { "\n".into() } else { format!("  {line}\n") };
    Ok(Translation {
        members: lines.iter().map(indented).collect(),
        fields,
        result: built.result,
        sites: built.sites,
        accesses,
    })
}

/// An array that is only read is passed as constant, so that other streams may read it meanwhile.
fn fields(graph: &Graph) -> Vec<Field> {
    let writers = graph.nodes.iter().filter(|node| matches!(node.form, Form::Store | Form::Effect(_)));
    let pointers =
        writers.flat_map(|node| node.operands.iter().copied().filter(|it| matches!(it.ty(), Ty::Pointer(_))));
    let written = graph.sources(pointers, |node| matches!(node.ty, Ty::Pointer(_)));
    let mut captures: Vec<_> = graph.captures.iter().enumerate().collect();
    captures.sort_by_key(|(_, capture)| capture.number);
    let field = |(index, capture): (usize, &crate::graph::Capture)| {
        let member = register_name(capture.ty);
        let parameter = match capture.ty {
            Ty::Pointer(_) if written.iter().any(|&id| graph.nodes[id].form == Form::Captured(index)) => member.clone(),
            Ty::Pointer(_) => format!("const {member}"),
            Ty::Integer => "long long".into(),
            Ty::Float => "double".into(),
            _ => member.clone(),
        };
        Field { name: field_name(graph, index), parameter, member }
    };
    captures.into_iter().map(field).collect()
}

fn field_name(graph: &Graph, index: usize) -> String {
    format!("{}_c{index}", plain(&graph.captures[index].name))
}

/// Only these letters of a program's name reach the source. With a number after them, they are no keyword or macro.
fn plain(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let joined = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    let name = joined.trim_start_matches(|letter: char| !letter.is_ascii_alphabetic());
    if name.is_empty() { "value".into() } else { name[..name.len().min(LONGEST_NAME)].trim_end_matches('_').into() }
}

fn type_name(ty: &Datum) -> String {
    if let Datum::List(types) = ty {
        return format!("sgc::Tuple<{}>", types.iter().map(type_name).collect::<Vec<_>>().join(", "));
    }
    match ty.name().map(|name| &**name) {
        Some("integer" | "index") => "sgc::Integer",
        Some("float" | "number") => "sgc::Float",
        Some("boolean") => "bool",
        Some("complex") => "sgc::Complex",
        Some("thread") => "sgc::Thread",
        _ => "sgc::Nil",
    }
    .into()
}

fn register_name(ty: Ty) -> String {
    match ty {
        Ty::Boolean => "bool".into(),
        Ty::Integer => "sgc::Integer".into(),
        Ty::Float => "sgc::Float".into(),
        Ty::Pointer(element) => format!("{}*", storage_name(element)),
        Ty::Nothing => "void".into(),
    }
}

/// The C++ type of an array's elements.
pub fn storage_name(element: Scalar) -> &'static str {
    match element {
        Scalar::Bool => "bool",
        Scalar::Int8 => "signed char",
        Scalar::UInt8 => "unsigned char",
        Scalar::Int16 => "short",
        Scalar::UInt16 => "unsigned short",
        Scalar::Int32 => "int",
        Scalar::UInt32 => "unsigned",
        Scalar::Int64 => "long long",
        Scalar::UInt64 => "unsigned long long",
        Scalar::Half => "sgc::Half",
        Scalar::BFloat16 => "sgc::BFloat16",
        Scalar::Float => "float",
        Scalar::Double => "double",
    }
}
