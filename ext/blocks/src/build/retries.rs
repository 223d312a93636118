//! Builds a frame again when one of its loops has widened a type, and keeps all that came before the frame.

use super::paths::Path;
use super::{Builder, Step, Stop};
use crate::code::{Code, Flow};
use crate::graph::End;

/// How far the building had come. Until the frame ends, all of these only grow.
struct Mark {
    path: Path,
    nodes: usize,
    blocks: usize,
    sites: usize,
    serials: usize,
    /// For each frame, the paths that had returned from it and that had broken out of its call.
    exits: Vec<(usize, usize)>,
    had_doubt: bool,
    storage_bytes: [i64; 2],
}

impl Builder<'_, '_> {
    pub(super) fn walk_until_settled(&mut self, code: &Code, flow: &Flow) -> Step<()> {
        let mark = (!flow.loop_heads.is_empty()).then(|| self.mark());
        loop {
            match (self.walk(code, flow), &mark) {
                (Err(Stop::Widened), Some(mark)) => self.go_back(mark),
                (outcome, _) => return outcome,
            }
        }
    }

    /// Boxed, so that nested calls take little stack.
    fn mark(&self) -> Box<Mark> {
        let exits = self.frames.iter().map(|it| (it.returns.len(), it.breaks.as_ref().map_or(0, |it| it.1.len())));
        Box::new(Mark {
            path: self.path.clone(),
            nodes: self.graph.nodes.len(),
            blocks: self.graph.blocks.len(),
            sites: self.sites.len(),
            serials: self.serials,
            exits: exits.collect(),
            had_doubt: self.doubt.is_some(),
            storage_bytes: self.storage_bytes,
        })
    }

    fn go_back(&mut self, mark: &Mark) {
        self.graph.nodes.truncate(mark.nodes);
        self.graph.blocks.truncate(mark.blocks);
        // Captured values go in the first block, wherever they are read.
        for block in [0, mark.path.block] {
            self.graph.blocks[block].nodes.retain(|&id| id < mark.nodes);
        }
        self.graph.blocks[mark.path.block].end = End::Open;
        self.captured.retain(|_, operand| operand.node().is_some_and(|id| id < mark.nodes));
        self.liftable.retain(|&id, _| id < mark.nodes);
        self.divisible.retain(|&id| id < mark.nodes);
        self.sites.truncate(mark.sites);
        for (frame, &(returns, breaks)) in self.frames.iter_mut().zip(&mark.exits) {
            frame.returns.truncate(returns);
            frame.breaks.iter_mut().for_each(|(_, paths)| paths.truncate(breaks));
        }
        self.serials = mark.serials;
        self.doubt.take_if(|_| !mark.had_doubt);
        self.storage_bytes = mark.storage_bytes;
        self.path = mark.path.clone();
    }
}
