//! Finds the loops and the nesting that the graph's jumps stand for.
//!
//! It follows Ramsey's "Beyond Relooper": a block with one way in stands inside its branch, and one with several stands
//! after the code of the block that dominates it. What a loop leads to stands after the loop.

use petgraph::Direction::Incoming;
use petgraph::algo::dominators;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{DfsPostOrder, Walker};

use crate::Error;
use crate::graph::{BlockId, End, Graph};

pub struct Layout {
    /// The head of the innermost loop that each block is in. A head is in its own loop.
    loop_of: Vec<Option<BlockId>>,
    /// For a head, the loop around its own.
    outer_loop: Vec<Option<BlockId>>,
    /// Whether the block is reached by a jump, instead of standing where its one way in is.
    pub stands_apart: Vec<bool>,
    /// What stands after each block's own code, and after its loop, in order.
    pub after_code: Vec<Vec<BlockId>>,
    pub after_loop: Vec<Vec<BlockId>>,
}

impl Layout {
    pub fn of(graph: &Graph) -> crate::Result<Self> {
        let mut flow = DiGraphMap::<BlockId, ()>::new();
        flow.add_node(0);
        // Only what can be reached, since a skipped block is no way in.
        let mut pending = vec![0];
        while let Some(id) = pending.pop() {
            for &next in graph.blocks[id].end.successors() {
                pending.extend((!flow.contains_node(next)).then_some(next));
                flow.add_edge(id, next, ());
            }
        }
        let mut order: Vec<_> = DfsPostOrder::new(&flow, 0).iter(&flow).collect();
        order.reverse();
        let (count, dominators) = (graph.blocks.len(), dominators::simple_fast(&flow, 0));
        let mut rank = vec![0; count];
        order.iter().enumerate().for_each(|(index, &id)| rank[id] = index);
        let (nobody, nothing) = (vec![None; count], vec![Vec::new(); count]);
        let mut layout = Self {
            loop_of: nobody.clone(),
            outer_loop: nobody,
            stands_apart: vec![false; count],
            after_code: nothing.clone(),
            after_loop: nothing,
        };
        // Outer loops come first, so inner ones take their blocks over.
        for &head in &order {
            let mut pending: Vec<_> =
                flow.neighbors_directed(head, Incoming).filter(|&it| rank[it] >= rank[head]).collect();
            if !pending.is_empty() {
                layout.outer_loop[head] = layout.loop_of[head].replace(head);
            }
            while let Some(id) = pending.pop() {
                if rank[id] < rank[head] {
                    let message = "a loop with two ways in cannot run on the GPU; write it with `loop` and `break`";
                    return Err(Error::Unsupported { message: message.into(), backtrace: Vec::new() });
                }
                if layout.loop_of[id].replace(head) != Some(head) {
                    pending.extend(flow.neighbors_directed(id, Incoming));
                }
            }
        }
        for &id in &order {
            let Some(dominator) = dominators.immediate_dominator(id) else { continue };
            let ways_in = flow.neighbors_directed(id, Incoming).filter(|&it| rank[it] < rank[id]).count();
            let only_raises = ways_in == 1 && matches!(graph.blocks[id].end, End::Raise(..));
            let left =
                layout.loops_around(dominator).filter(|&head| !only_raises && !layout.is_inside(id, head)).last();
            match left {
                Some(head) => layout.after_loop[head].push(id),
                None if ways_in > 1 => layout.after_code[dominator].push(id),
                None => continue,
            }
            layout.stands_apart[id] = true;
        }
        Ok(layout)
    }

    pub fn is_loop_head(&self, id: BlockId) -> bool {
        self.loop_of[id] == Some(id)
    }

    /// Innermost first.
    fn loops_around(&self, id: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.loop_of[id], |&head| self.outer_loop[head])
    }

    fn is_inside(&self, id: BlockId, head: BlockId) -> bool {
        self.loops_around(id).any(|it| it == head)
    }

    /// Whether C++ lets the second block see what the first declares.
    pub fn sees(&self, declarer: BlockId, user: BlockId) -> bool {
        self.loop_of[declarer].is_none_or(|head| self.is_inside(user, head))
    }
}
