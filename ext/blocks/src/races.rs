//! Refuses `counts[key] += 1`, where elements that run at once would lose each other's updates.

use crate::graph::{Form, Graph, Node, Operand};
use crate::{Error, Result};

/// Far beyond any index that a person writes twice.
const COMPARED_NODES: usize = 1000;

pub fn check(graph: &Graph) -> Result<()> {
    let behind =
        |operand| graph.sources([operand], |node| node.form != Form::Load).into_iter().map(|id| &graph.nodes[id]);
    for store in &graph.nodes {
        let (Form::Store, &[array, offset, value]) = (&store.form, &store.operands[..]) else { continue };
        let reads_same_place = |node: &Node| {
            node.form == Form::Load
                && [array, offset].into_iter().zip(&node.operands).all(|(a, &b)| is_same(graph, a, b))
        };
        let is_own_place =
            behind(offset).chain(behind(array)).any(|node| matches!(node.form, Form::Argument { is_index: true, .. }));
        // Moving values about in a part of an array, as a sort of each segment does, is no update of a shared place.
        let is_from_same_array = |node: &Node| node.form == Form::Load && is_same(graph, array, node.operands[0]);
        let moves = || varies(graph, offset) && behind(value).any(is_from_same_array);
        if !is_own_place
            && (behind(value).any(reads_same_place) || (is_extreme(graph, value, reads_same_place) && !moves()))
        {
            let message = "elements run at once, so updating a place whose index is constant or comes from the data would \
                           lose updates; use `array.atomic_add(index, value)`, `atomic_min` or `atomic_max`";
            return Err(Error::Unsupported { message: message.into(), backtrace: store.backtrace.clone() });
        }
    }
    Ok(())
}

/// As in `best[0] = x if x > best[0]`. Where every element has the same `x`, nothing is lost.
fn is_extreme(graph: &Graph, value: Operand, reads_same_place: impl Fn(&Node) -> bool) -> bool {
    let is_compared = |held: Operand, other| {
        held.node().is_some_and(|id| reads_same_place(&graph.nodes[id])) && is_same(graph, other, value)
    };
    let compares = |node: &Node| match (&node.form, &node.operands[..]) {
        (Form::Infix("<" | "<=" | ">" | ">="), &[a, b]) => is_compared(a, b) || is_compared(b, a),
        _ => false,
    };
    graph.nodes.iter().any(compares) && varies(graph, value)
}

/// Whether it can differ from one element to the next.
fn varies(graph: &Graph, operand: Operand) -> bool {
    graph.sources([operand], |_| true).into_iter().any(|id| matches!(graph.nodes[id].form, Form::Argument { .. }))
}

/// Whether the two are computed alike.
fn is_same(graph: &Graph, a: Operand, b: Operand) -> bool {
    let mut pending = vec![(a, b)];
    for _ in 0..COMPARED_NODES {
        let Some((a, b)) = pending.pop() else { return true };
        if a == b {
            continue;
        }
        let Some((a, b)) = a.node().zip(b.node()).map(|(a, b)| (&graph.nodes[a], &graph.nodes[b])) else { break };
        if a.form != b.form || matches!(a.form, Form::Merge | Form::Effect(_) | Form::Storage { .. }) {
            break;
        }
        pending.extend(a.operands.iter().copied().zip(b.operands.iter().copied()));
    }
    false
}
