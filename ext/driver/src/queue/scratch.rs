//! The arrays that are allocated inside a capture.
//!
//! They get ordinary memory at once. The driver's own allocation nodes could not be in a body or a child graph, and their
//! memory would not exist between launches. What is freed inside the capture serves later arrays, and then the graph.

use std::collections::HashSet;
use std::rc::Rc;

use super::{Hold, Resource, Touch, User};

/// Only this many of the newest blocks are reused, or a long capture that frees nothing would take quadratic time.
const MOST_SEARCHED: usize = 1024;

/// A size in bytes, and a number for the allocator. Only a request that is alike can have the same memory.
pub(crate) type Request = (u64, usize);

struct Block {
    request: Request,
    /// The allocation itself.
    first: Hold,
    /// The array that has it now, or had it last.
    latest: Hold,
}

#[derive(Default)]
pub(super) struct Scratch {
    blocks: Vec<Block>,
    /// Arrays that have passed their memory on. The capture's touches keep these addresses from being reused.
    spent: HashSet<*const Resource>,
}

impl Block {
    fn pass_on(&mut self, spent: &mut HashSet<*const Resource>) -> Rc<Resource> {
        let heir = self.first.resource().heir(self.latest.resource());
        spent.insert(Rc::as_ptr(self.latest.resource()));
        self.latest = heir.hold();
        heir
    }

    fn is_free(&self) -> bool {
        self.latest.resource().is_freed()
    }
}

/// An array's allocation counts as writing all of it.
pub(super) fn whole(resource: Rc<Resource>, bytes: u64) -> Touch {
    Touch { addresses: resource.address..resource.address + bytes, resource, access: User::Array.writes() }
}

impl Scratch {
    pub fn add(&mut self, request: Request, resource: &Rc<Resource>) {
        self.blocks.push(Block { request, first: resource.hold(), latest: resource.hold() });
    }

    /// Memory for a new array, from a freed one whose uses are all past.
    pub fn reuse(&mut self, request: Request, has_passed: impl Fn(&Rc<Resource>) -> bool) -> Option<Rc<Resource>> {
        let suits = |it: &&mut Block| it.request == request && it.is_free() && has_passed(it.latest.resource());
        let oldest = self.blocks.len().saturating_sub(MOST_SEARCHED);
        self.blocks[oldest..].iter_mut().find(suits).map(|block| block.pass_on(&mut self.spent))
    }

    pub fn append(&mut self, other: Self) {
        self.blocks.extend(other.blocks);
        self.spent.extend(other.spent);
    }

    /// Gives the freed arrays' memory to the graph that has these touches.
    pub fn settle(mut self, touches: &mut Vec<Touch>) {
        for block in self.blocks.iter_mut().filter(|block| block.is_free()) {
            touches.push(whole(block.pass_on(&mut self.spent), block.request.0));
        }
        touches.retain(|touch| !self.spent.contains(&Rc::as_ptr(&touch.resource)));
    }
}
