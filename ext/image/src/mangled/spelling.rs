//! Writes a node as C++.

use std::fmt;

use super::node::{Kind, Node};

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&declare(self, ""))
    }
}

/// C++ writes a type around its declarator: the `*` of a pointer to an array ends up inside `int (*)[4]`.
fn declare(node: &Node, declarator: &str) -> String {
    let children = node.children();
    let grouped = || match declarator.chars().next() {
        None | Some('[') => declarator.to_owned(),
        Some(_) if declarator.starts_with(" (") => declarator.to_owned(),
        Some(_) => format!(" ({declarator})"),
    };
    let name = match node.kind() {
        Kind::Pointer(symbol) => return declare(&children[0], &format!("{symbol}{declarator}")),
        Kind::Array => return declare(&children[0], &format!("{}[{}]", grouped(), children[1])),
        Kind::Function => return declare(&children[0], &format!("{}({})", grouped(), join(&children[1..], ", "))),
        Kind::Qualified(qualifiers) if matches!(node.unqualified().kind(), Kind::Pointer(_)) => {
            return declare(&children[0], &format!(" {qualifiers}{declarator}"));
        }
        Kind::Qualified(_) if children[0].kind() == node.kind() => {
            return declare(&children[0], declarator);
        }
        Kind::Qualified(qualifiers) => return format!("{qualifiers} {}", declare(&children[0], declarator)),
        Kind::Text(text) => text.clone(),
        Kind::Builtin(spelling, _) => (*spelling).to_owned(),
        Kind::Unnamed => String::new(),
        Kind::Scoped => join(children, "::"),
        Kind::Template => format!("{}<{}>", children[0], join(&children[1..], ", ")),
        Kind::Parameter(_) => "auto".to_owned(),
        Kind::Pack => join(children, ", "),
        Kind::Expansion => format!("{}...", children[0]),
        Kind::Expression([before, between, after]) => {
            let operands: Vec<_> = children.iter().map(Node::to_string).collect();
            format!("{before}{}{after}", operands.join(between))
        }
    };
    name + declarator
}

/// Empty packs and unnamed namespaces leave no separator behind.
fn join(nodes: &[Node], separator: &str) -> String {
    let texts: Vec<_> = nodes.iter().map(Node::to_string).filter(|text| !text.is_empty()).collect();
    texts.join(separator)
}
