//! The order in which to visit a piece of code.

use std::collections::HashSet;

use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{DfsPostOrder, Walker};

use super::{Code, Instruction};

pub struct Flow {
    /// Each instruction that can be reached. It comes after all that lead to it, but for those that loop back.
    pub order: Vec<usize>,
    pub loop_heads: HashSet<usize>,
}

impl Code {
    pub fn flow(&self, entry: usize) -> Flow {
        let mut graph = DiGraphMap::<usize, ()>::new();
        graph.add_node(entry);
        for (place, instruction) in self.instructions.iter().enumerate() {
            let successors = match *instruction {
                Instruction::Jump(target) => [Some(target), None],
                Instruction::Branch(_, target) => [Some(place + 1), Some(target)],
                Instruction::Leave | Instruction::Break | Instruction::Return => [None, None],
                _ => [Some(place + 1), None],
            };
            graph.extend(successors.into_iter().flatten().map(|next| (place, next)));
        }
        let mut order: Vec<_> = DfsPostOrder::new(&graph, entry).iter(&graph).collect();
        order.reverse();
        let (mut seen, mut loop_heads) = (HashSet::new(), HashSet::new());
        for &place in &order {
            seen.insert(place);
            loop_heads.extend(graph.neighbors(place).filter(|next| seen.contains(next)));
        }
        Flow { order, loop_heads }
    }
}
