//! The order in which to visit a piece of code.

use petgraph::graph::DiGraph;
use petgraph::visit::{DfsPostOrder, Walker};

use super::Instruction;

pub struct Flow {
    pub start: usize,
    /// Each instruction that can be reached. It comes after all that lead to it, but for those that loop back.
    pub order: Vec<usize>,
    pub loop_heads: Vec<usize>,
}

impl Flow {
    pub fn of(instructions: &[Instruction], start: usize) -> Self {
        let edges = instructions.iter().enumerate().flat_map(|(place, instruction)| {
            let successors = match *instruction {
                Instruction::Jump(target) => [Some(target), None],
                Instruction::Branch(_, target) => [Some(place + 1), Some(target)],
                Instruction::Leave | Instruction::Break | Instruction::Return => [None, None],
                _ => [Some(place + 1), None],
            };
            successors.into_iter().flatten().map(move |next| (place, next))
        });
        let mut graph = DiGraph::<(), (), usize>::from_edges(edges);
        while graph.node_count() <= instructions.len() {
            graph.add_node(());
        }
        let mut order: Vec<_> = DfsPostOrder::new(&graph, start.into()).iter(&graph).map(|it| it.index()).collect();
        order.reverse();
        let (mut seen, mut loop_heads) = (vec![false; graph.node_count()], Vec::new());
        for &place in &order {
            seen[place] = true;
            loop_heads.extend(graph.neighbors(place.into()).map(|it| it.index()).filter(|&next| seen[next]));
        }
        Self { start, order, loop_heads }
    }
}
