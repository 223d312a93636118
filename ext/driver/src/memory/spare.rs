//! The last few small blocks freed on a stream, for its next arrays. The driver's pool takes over a microsecond to
//! take a block back and hand it out again.

use std::cell::RefCell;

use crate::Context;
use crate::api;
use crate::queue::Timeline;

const MOST_BLOCKS: usize = 8;
const LARGEST_BLOCK: u64 = 4 << 20;

/// Memory from a pool. The index is its place in the context's list.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub address: u64,
    pub bytes: u64,
    pub index: usize,
}

/// Blocks of the default pool, oldest first. The stream comes after every use of each.
#[derive(Default)]
pub(crate) struct Spares(RefCell<Vec<Block>>);

impl Spares {
    #[inline]
    pub fn take(&self, bytes: u64) -> Option<Block> {
        let mut blocks = self.0.borrow_mut();
        blocks.iter().rposition(|block| block.bytes == bytes).map(|index| blocks.remove(index))
    }

    /// Keeps the block if it is small, and returns one that the driver must free instead, if any.
    #[inline]
    pub fn keep(&self, block: Block) -> Option<Block> {
        if block.bytes > LARGEST_BLOCK {
            return Some(block);
        }
        let mut blocks = self.0.borrow_mut();
        blocks.push(block);
        (blocks.len() > MOST_BLOCKS).then(|| blocks.remove(0))
    }
}

impl Context {
    /// Gives the stream's spare blocks back to their pool. One that cannot be freed stays listed in the context.
    pub(crate) fn release_spares_of(&self, timeline: &Timeline) {
        let blocks = timeline.spares.0.take();
        let Some(_entered) = blocks.first().and_then(|_| timeline.enter().ok()) else { return };
        for block in blocks {
            // SAFETY: the block has no other owner, and the open stream comes after every use of it.
            if unsafe { api::cuMemFreeAsync(block.address, timeline.handle) }.is_ok() {
                self.pooled.borrow_mut().try_remove(block.index);
            }
        }
    }
}

impl crate::Runtime {
    /// For whatever counts or reclaims pool memory.
    pub fn release_spares(&self) {
        for context in self.live_contexts() {
            context.live_timelines().iter().for_each(|timeline| context.release_spares_of(timeline));
        }
    }
}
