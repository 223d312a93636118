//! A struct's array field stands for its place. In Ruby, assigning the field would leave the old Array as it was.

use super::{Builder, Step};
use crate::graph::{Form, Graph, Node, Operand, Ty};
use crate::value::Value;

/// Gives a pointer to a field from one to its struct, and the offset.
pub const FIELD: &str = "sgc::field_at";

/// What an array in a struct may be a part of, on any path.
struct Origins {
    captures: Vec<usize>,
    /// Of the innermost field.
    offsets: Vec<Operand>,
}

impl Origins {
    fn of(graph: &Graph, list: &Value) -> Self {
        let is_pointer = |node: &Node| matches!(node.ty, Ty::Pointer(_));
        let is_field = |node: &Node| matches!(&node.form, Form::Function(name) if &**name == FIELD);
        let pointer = list.operands().first().copied();
        let mut captures = graph.sources(pointer, is_pointer);
        captures.retain(|&id| is_pointer(&graph.nodes[id]) && matches!(graph.nodes[id].form, Form::Captured(_)));
        let nearest = graph.sources(pointer, |node| is_pointer(node) && !is_field(node));
        let fields = nearest.into_iter().map(|id| &graph.nodes[id]).filter(|node| is_field(node));
        Self { captures, offsets: fields.map(|field| field.operands[1]).collect() }
    }

    fn meet(&self, other: &Self) -> bool {
        self.captures.iter().any(|it| other.captures.contains(it))
            && self.offsets.iter().any(|it| other.offsets.contains(it))
    }
}

impl Builder<'_, '_> {
    /// Takes a field that has been assigned out of the program's variables, wherever it may be of the same struct.
    pub(super) fn outdate(&mut self, list: &Value) -> Step<()> {
        let own = Origins::of(&self.graph, list);
        let is_replaced = |held: &Value| held.is_like(list) && own.meet(&Origins::of(&self.graph, held));
        // The frames above these are making the assignment.
        let callers = self.frames.iter().rposition(|frame| !frame.is_core()).map_or(0, |depth| depth + 1);
        if self.frames[..callers].iter().filter_map(|frame| frame.receiver.as_ref()).any(is_replaced) {
            return Err(
                self.refusal("an array field cannot be assigned in its own method's block; copy it with `to_a` first")
            );
        }
        self.path.frames[..callers].iter_mut().flatten().for_each(|value| value.outdate(&is_replaced));
        Ok(())
    }
}
