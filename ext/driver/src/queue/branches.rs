//! The order among the steps of a capture. Each stream in it is a branch, known by its serial.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use super::{Access, Resource, Touch, share_bytes};
use crate::api::CUgraphNode;

/// A place in a capture: what a step that is put there comes after.
#[derive(Clone, Default)]
pub(super) struct Point {
    pub nodes: Vec<CUgraphNode>,
    /// The branches and numbers of the steps that come directly before.
    tips: Vec<(u64, usize)>,
    /// The last step of each branch that comes before at all.
    latest: BTreeMap<u64, usize>,
}

struct Use {
    branch: u64,
    step: usize,
    /// Covers every use of this kind on this branch.
    addresses: Range<u64>,
    access: Access,
}

#[derive(Default)]
pub(super) struct Branches {
    ends: HashMap<u64, Point>,
    uses: HashMap<*const Resource, Vec<Use>>,
}

impl Point {
    fn follows(&self, branch: u64, step: usize) -> bool {
        self.latest.get(&branch).is_some_and(|&latest| latest >= step)
    }

    pub fn steps(&self) -> Vec<usize> {
        self.tips.iter().map(|&(_, step)| step).collect()
    }

    /// Makes it come after `other` too.
    pub fn merge(&mut self, other: &Self) {
        let new_tips: Vec<_> =
            other.tips.iter().copied().filter(|&(branch, step)| !self.follows(branch, step)).collect();
        self.tips.retain(|tip| other.tips.contains(tip) || !other.follows(tip.0, tip.1));
        self.tips.extend(new_tips);
        for (&branch, &step) in &other.latest {
            self.latest.entry(branch).and_modify(|latest| *latest = step.max(*latest)).or_insert(step);
        }
        self.nodes.extend(&other.nodes);
        self.nodes.sort_unstable();
        self.nodes.dedup();
    }
}

impl Branches {
    pub fn end_of(&mut self, branch: u64) -> &mut Point {
        self.ends.entry(branch).or_default()
    }

    /// The uses of a resource that the branch's next step would not come after.
    fn unordered<'a>(&'a self, branch: u64, resource: &Rc<Resource>) -> impl Iterator<Item = &'a Use> + use<'a> {
        let (end, uses) = (self.ends.get(&branch), self.uses.get(&Rc::as_ptr(resource)));
        uses.into_iter().flatten().filter(move |it| !end.is_some_and(|end| end.follows(it.branch, it.step)))
    }

    pub fn has_passed(&self, branch: u64, resource: &Rc<Resource>) -> bool {
        self.unordered(branch, resource).next().is_none()
    }

    /// The branches that such a step must wait for, by the rules that order streams outside a capture.
    pub fn awaited_by(&self, branch: u64, touches: &[Touch]) -> Vec<u64> {
        let mut awaited = Vec::new();
        for Touch { resource, addresses, access } in touches {
            let overlaps = |it: &&Use| share_bytes(&it.addresses, addresses);
            let earlier = self.unordered(branch, resource).filter(overlaps).filter(|it| access.waits_for(it.access));
            awaited.extend(earlier.map(|it| it.branch));
        }
        awaited.sort_unstable();
        awaited.dedup();
        awaited
    }

    /// Makes the step the end of its branch, and gives the other steps that come directly before it.
    pub fn advance(&mut self, branch: u64, step: usize, touches: &[Touch]) -> Vec<usize> {
        for Touch { resource, addresses, access } in touches {
            let uses = self.uses.entry(Rc::as_ptr(resource)).or_default();
            match uses.iter_mut().find(|it| it.branch == branch && it.access == *access) {
                Some(alike) => {
                    alike.addresses =
                        alike.addresses.start.min(addresses.start)..alike.addresses.end.max(addresses.end);
                    alike.step = step;
                }
                None => uses.push(Use { branch, step, addresses: addresses.clone(), access: *access }),
            }
        }
        let end = self.end_of(branch);
        let before = end.steps().into_iter().filter(|&it| it != step).collect();
        end.tips = vec![(branch, step)];
        end.latest.insert(branch, step);
        before
    }

    /// The last step that `origin` does not come after.
    pub fn unjoined(&self, origin: u64) -> Option<usize> {
        let is_joined = |branch, step| self.ends.get(&origin).is_some_and(|end| end.follows(branch, step));
        let tips = self.ends.values().flat_map(|end| &end.tips);
        tips.filter(|&&(branch, step)| !is_joined(branch, step)).map(|&(_, step)| step).max()
    }
}
