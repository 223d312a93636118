//! Finds what has no bearing on a block's result.

use crate::graph::{BlockId, End, Form, Graph, Operand};

pub type Users = [Option<Vec<BlockId>>];

/// The block of each use of each node, or `None` for a node that has no bearing on anything.
pub fn users(graph: &Graph) -> Vec<Option<Vec<BlockId>>> {
    let ends = |end: &End| match end {
        End::Branch(operand, _) | End::Raise(_, operand) => vec![*operand],
        End::Return(value) => value.operands(),
        End::Open | End::Jump(..) => Vec::new(),
    };
    let effects = graph.nodes.iter().enumerate().filter(|(_, node)| match node.form {
        Form::Guard(_) => node.operands[0] != Operand::Boolean(false),
        _ => matches!(node.form, Form::Store | Form::Effect(_)),
    });
    let roots = effects.map(|(id, node)| Operand::Node(id, node.ty));
    let needed = graph.sources(roots.chain(graph.blocks.iter().flat_map(|block| ends(&block.end))), |_| true);
    let mut users = vec![None; graph.nodes.len()];
    needed.into_iter().for_each(|id| users[id] = Some(Vec::new()));
    for (id, block) in graph.blocks.iter().enumerate() {
        let computed = block.nodes.iter().filter(|&&it| users[it].is_some() && graph.nodes[it].form != Form::Merge);
        let mut used: Vec<_> =
            computed.flat_map(|&it| graph.nodes[it].operands.clone()).chain(ends(&block.end)).collect();
        if let End::Jump(_, moves) = &block.end {
            used.extend(moves.iter().filter(|(merge, _)| users[*merge].is_some()).map(|(_, operand)| *operand));
        }
        for node in used.into_iter().filter_map(Operand::node) {
            users[node].iter_mut().for_each(|blocks: &mut Vec<_>| blocks.push(id));
        }
    }
    users
}

/// Leads each branch past the blocks that only jump, so that `break` and `continue` stand where they are decided.
pub fn skip_empty_blocks(graph: &mut Graph, users: &Users) {
    let onward = |graph: &Graph, id: BlockId| match &graph.blocks[id].end {
        End::Jump(target, moves) => {
            let moved = moves.iter().filter(|(merge, operand)| operand.node() != Some(*merge)).map(|(merge, _)| merge);
            moved.chain(&graph.blocks[id].nodes).all(|&node| users[node].is_none()).then_some(*target)
        }
        _ => None,
    };
    for id in 0..graph.blocks.len() {
        let End::Branch(condition, mut arms) = graph.blocks[id].end else { continue };
        for side in 0..2 {
            // An empty loop leads onward for ever.
            let further = std::iter::successors(Some(arms[side]), |&it| onward(graph, it)).take(graph.blocks.len());
            arms[side] = further.take_while(|&it| it != arms[1 - side]).last().unwrap_or(arms[side]);
        }
        graph.blocks[id].end = End::Branch(condition, arms);
    }
}
