//! The typed graph: blocks of nodes, each of which is computed in one place.

use std::rc::Rc;

use sgc_element::Scalar;

use crate::Location;
use crate::value::Value;

pub type NodeId = usize;
pub type BlockId = usize;

/// What fits in a register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ty {
    Boolean,
    Integer,
    Float,
    Pointer(Scalar),
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Boolean(bool),
    Integer(i64),
    /// As bits, so that a NaN equals itself and the two zeros differ.
    Float(u64),
    Null(Scalar),
    Node(NodeId, Ty),
}

impl Operand {
    pub fn float(value: f64) -> Self {
        Self::Float(value.to_bits())
    }

    pub fn ty(self) -> Ty {
        match self {
            Self::Boolean(_) => Ty::Boolean,
            Self::Integer(_) => Ty::Integer,
            Self::Float(_) => Ty::Float,
            Self::Null(element) => Ty::Pointer(element),
            Self::Node(_, ty) => ty,
        }
    }

    pub fn node(self) -> Option<NodeId> {
        if let Self::Node(id, _) = self { Some(id) } else { None }
    }
}

#[derive(Clone, PartialEq)]
pub enum Form {
    /// Takes one of its operands, by the path that leads to its block.
    Merge,
    /// What the block was given, as C++. An index differs from one element to the next.
    Argument {
        text: String,
        is_index: bool,
    },
    /// One of the functor's members.
    Captured(usize),
    Infix(&'static str),
    Prefix(&'static str),
    /// A condition and two values.
    Select,
    /// A function that only computes.
    Function(Rc<str>),
    /// A function that must be called here, and that may write through a pointer.
    Effect(Rc<str>),
    /// A pointer and an offset.
    Load,
    /// A pointer, an offset and a value.
    Store,
    /// Raises at this site if its operand is true.
    Guard(usize),
    /// Room for so many elements.
    Storage {
        is_shared: bool,
        count: i64,
    },
}

pub struct Node {
    pub ty: Ty,
    pub form: Form,
    pub operands: Vec<Operand>,
    pub block: BlockId,
    /// The first Ruby variable that held it.
    pub name: Option<Rc<str>>,
    /// Of a node that may touch memory.
    pub backtrace: Vec<Location>,
}

#[derive(Default)]
pub enum End {
    #[default]
    Open,
    /// With a value for each `Merge` of the target.
    Jump(BlockId, Vec<(NodeId, Operand)>),
    /// To the first block if the operand is true.
    Branch(Operand, [BlockId; 2]),
    Return(Value),
    /// A site, and a number for its message.
    Raise(usize, Operand),
}

#[derive(Default)]
pub struct Block {
    pub nodes: Vec<NodeId>,
    pub end: End,
}

/// A value that the kernel is given, or one part of it.
pub struct Capture {
    /// The host's number.
    pub number: i64,
    pub name: String,
    pub ty: Ty,
}

/// It starts at block 0.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub blocks: Vec<Block>,
    pub captures: Vec<Capture>,
}

impl End {
    pub fn successors(&self) -> &[BlockId] {
        match self {
            Self::Jump(target, _) => std::slice::from_ref(target),
            Self::Branch(_, targets) => targets,
            _ => &[],
        }
    }
}

impl Graph {
    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        self.blocks.len() - 1
    }

    pub fn add(&mut self, block: BlockId, ty: Ty, form: Form, operands: Vec<Operand>) -> Operand {
        self.blocks[block].nodes.push(self.nodes.len());
        self.nodes.push(Node { ty, form, operands, block, name: None, backtrace: Vec::new() });
        Operand::Node(self.nodes.len() - 1, ty)
    }

    /// These nodes and all that they are computed from. It looks behind a node only if `passes` says so.
    pub fn sources(&self, of: impl IntoIterator<Item = Operand>, passes: impl Fn(&Node) -> bool) -> Vec<NodeId> {
        let mut pending: Vec<_> = of.into_iter().filter_map(Operand::node).collect();
        let (mut seen, mut found) = (vec![false; self.nodes.len()], Vec::new());
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut seen[id], true) {
                found.push(id);
                if passes(&self.nodes[id]) {
                    pending.extend(self.nodes[id].operands.iter().filter_map(|operand| operand.node()));
                }
            }
        }
        found
    }
}
