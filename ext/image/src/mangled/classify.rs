//! Reduces a C++ type to what decides which arguments it takes.

use super::node::{Kind, Node};
use sgc_element::Scalar::{self, *};

use crate::Pointee;
use crate::SourceType::{self, Other, Pointer, Vector};

const fn scalar(spelling: &str, scalar: Scalar) -> (&str, SourceType) {
    (spelling, SourceType::Scalar(scalar))
}

/// The codes of the built-in types, with their sizes on 64-bit Linux.
pub(super) const BUILTINS: &[(&str, (&str, SourceType))] = &[
    ("b", scalar("bool", Bool)),
    ("c", scalar("char", Int8)),
    ("a", scalar("signed char", Int8)),
    ("h", scalar("unsigned char", UInt8)),
    ("s", scalar("short", Int16)),
    ("t", scalar("unsigned short", UInt16)),
    ("i", scalar("int", Int32)),
    ("j", scalar("unsigned int", UInt32)),
    ("l", scalar("long", Int64)),
    ("m", scalar("unsigned long", UInt64)),
    ("x", scalar("long long", Int64)),
    ("y", scalar("unsigned long long", UInt64)),
    ("f", scalar("float", Float)),
    ("d", scalar("double", Double)),
    ("w", scalar("wchar_t", Int32)),
    ("Du", scalar("char8_t", UInt8)),
    ("Ds", scalar("char16_t", UInt16)),
    ("Di", scalar("char32_t", UInt32)),
    ("DF16_", scalar("_Float16", Half)),
    ("DF16b", scalar("__bf16", BFloat16)),
    ("v", ("void", Other)),
    ("n", ("__int128", Other)),
    ("o", ("unsigned __int128", Other)),
    ("e", ("long double", Other)),
    ("g", ("__float128", Other)),
    ("z", ("...", Other)),
    ("Da", ("auto", Other)),
    ("Dc", ("decltype(auto)", Other)),
    ("Dn", ("std::nullptr_t", Pointer(None))),
];

pub(super) fn parameter(node: &Node) -> SourceType {
    let node = node.unqualified();
    match node.kind() {
        Kind::Pointer(_) | Kind::Array => Pointer(element(&node.children()[0])),
        Kind::Function => Pointer(None),
        Kind::Builtin(_, kind) => *kind,
        Kind::Text(name) => cuda_type(name).unwrap_or(Other),
        _ => Other,
    }
}

pub(super) fn pointee(node: &Node) -> Pointee {
    let node = node.unqualified();
    let (Kind::Pointer(_) | Kind::Array) = node.kind() else { return Pointee::default() };
    let target = &node.children()[0];
    let alignment = match (target.unqualified().kind(), parameter(target)) {
        (Kind::Array, _) => return pointee(target),
        (Kind::Text(name), Vector { .. }) if name.ends_with("_32a") => Some(32),
        (_, SourceType::Scalar(base) | Vector { base, lanes: 3 }) => Some(base.size()),
        (_, Vector { base, lanes }) => Some((base.size() * lanes).min(16)),
        (Kind::Pointer(_), _) => Some(8),
        _ => None,
    };
    Pointee { alignment, is_const: matches!(target.kind(), Kind::Qualified(words) if words.contains("const")) }
}

fn element(node: &Node) -> Option<Scalar> {
    match (node.unqualified().kind(), parameter(node)) {
        // `char*` is how C spells raw memory, and a `bool*` has always taken flags of any type.
        (Kind::Builtin("char" | "bool", _), _) => None,
        (_, SourceType::Scalar(base) | Vector { base, .. }) => Some(base),
        _ => None,
    }
}

fn cuda_type(name: &str) -> Option<SourceType> {
    Some(match name {
        "__half" => SourceType::Scalar(Half),
        "__nv_bfloat16" => SourceType::Scalar(BFloat16),
        "__half2" => Vector { base: Half, lanes: 2 },
        "__nv_bfloat162" => Vector { base: BFloat16, lanes: 2 },
        "dim3" => Vector { base: UInt32, lanes: 3 },
        _ => vector(name)?,
    })
}

/// `float4` and its kin. CUDA 13 adds names such as `double4_32a` that differ in alignment only.
fn vector(name: &str) -> Option<SourceType> {
    let (base, lanes) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let base = match base {
        "char" => Int8,
        "uchar" => UInt8,
        "short" => Int16,
        "ushort" => UInt16,
        "int" => Int32,
        "uint" => UInt32,
        "long" | "longlong" => Int64,
        "ulong" | "ulonglong" => UInt64,
        "float" => Float,
        "double" => Double,
        _ => return None,
    };
    let lanes = match lanes {
        "1" => 1,
        "2" => 2,
        "3" => 3,
        "4" | "4_16a" | "4_32a" => 4,
        _ => return None,
    };
    Some(Vector { base, lanes })
}
