//! The tree of a mangled name, bounded in depth and size.

use std::rc::Rc;

use crate::SourceType;

pub(super) const MAX_DEPTH: usize = 96;
/// About the length of the text. Back references can double it with every few bytes of a symbol.
pub(super) const MAX_WEIGHT: usize = 1 << 16;

/// What a node is. Each comment names the children.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    /// An identifier, a literal, or anything else whose structure no longer matters.
    Text(String),
    Builtin(&'static str, SourceType),
    /// A namespace that the source does not name.
    Unnamed,
    /// The scope and the member.
    Scoped,
    /// The template, then its arguments.
    Template,
    /// The type that is `const` or `volatile`.
    Qualified(&'static str),
    /// The type that `*`, `&` or `&&` refers to.
    Pointer(&'static str),
    /// The element and the length.
    Array,
    /// The result, then the parameters.
    Function,
    /// A template parameter, by position.
    Parameter(usize),
    /// The arguments of a parameter pack.
    Pack,
    /// The pattern before `...`.
    Expansion,
    /// The operands, with the text before, between and after them.
    Expression([&'static str; 3]),
}

#[derive(Clone, Debug)]
pub(super) struct Node(Rc<Inner>);

#[derive(Debug)]
struct Inner {
    kind: Kind,
    children: Vec<Node>,
    depth: usize,
    weight: usize,
}

impl Node {
    /// `None` past the bounds, which makes it safe to walk any node recursively.
    pub fn new(kind: Kind, children: impl Into<Vec<Node>>) -> Option<Self> {
        let children = children.into();
        let own_weight = if let Kind::Text(text) = &kind { 1 + text.len() } else { 4 };
        let depth = 1 + children.iter().map(|child| child.0.depth).max().unwrap_or(0);
        let weight = own_weight + children.iter().map(Node::weight).sum::<usize>();
        (depth <= MAX_DEPTH && weight <= MAX_WEIGHT).then(|| Self(Rc::new(Inner { kind, children, depth, weight })))
    }

    pub fn text(text: impl Into<String>) -> Option<Self> {
        Self::new(Kind::Text(text.into()), [])
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub fn children(&self) -> &[Node] {
        &self.0.children
    }

    pub fn weight(&self) -> usize {
        self.0.weight
    }

    /// The arguments that a name ends with.
    pub fn template_arguments(&self) -> Option<&[Node]> {
        match self.kind() {
            Kind::Template => Some(&self.children()[1..]),
            Kind::Scoped => self.children()[1].template_arguments(),
            _ => None,
        }
    }

    pub fn unqualified(&self) -> &Node {
        match self.kind() {
            Kind::Qualified(_) => self.children()[0].unqualified(),
            _ => self,
        }
    }
}
