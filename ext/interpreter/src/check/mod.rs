//! Finds races: two accesses to the same bytes, of which one writes, one is plain, and neither happens before the other.

mod clocks;
mod knowledge;
mod shadow;

use rustc_hash::FxHashSet;

pub use clocks::{Clocks, Flags, View};
pub use shadow::{Record, Shadow};

use crate::report::Hazard;

/// More than this from one launch would only bury the first.
const MAX_HAZARDS: usize = 100;

/// What checking keeps for a launch.
#[derive(Default)]
pub struct LaunchCheck {
    pub shadow: Shadow,
    pub flags: Flags,
    pub hazards: Vec<Hazard>,
    reported: FxHashSet<[Option<u32>; 2]>,
}

impl LaunchCheck {
    /// Each line, or pair of lines, is reported once.
    pub fn is_news(&mut self, site: u32, other: Option<u32>) -> bool {
        let (site, is_full) = (Some(site), self.reported.len() >= MAX_HAZARDS);
        !is_full && self.reported.insert([site.min(other), site.max(other)])
    }
}

/// What checking keeps for a block.
pub struct BlockCheck {
    pub clocks: Clocks,
    pub shadow: Shadow,
}
