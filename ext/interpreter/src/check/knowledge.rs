//! A vector clock that shares its parts with its copies, so that passing one on costs nothing and joining two costs
//! only their difference.

use std::sync::Arc;

const DIGIT_BITS: u32 = 3;
const WAYS: usize = 1 << DIGIT_BITS;

/// For each key, the time before which all is known to have happened.
#[derive(Clone, Default)]
pub struct Knowledge(Option<Arc<Node>>);

enum Node {
    Leaf { key: u64, time: u32 },
    Branch([Knowledge; WAYS]),
}

fn digit(key: u64, depth: u32) -> usize {
    (key >> (depth * DIGIT_BITS)) as usize % WAYS
}

impl Knowledge {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn time_of(&self, wanted: u64) -> u32 {
        let (mut here, mut depth) = (self, 0);
        loop {
            match here.0.as_deref() {
                Some(Node::Branch(children)) => (here, depth) = (&children[digit(wanted, depth)], depth + 1),
                Some(&Node::Leaf { key, time }) if key == wanted => return time,
                _ => return 0,
            }
        }
    }

    pub fn learn(&mut self, key: u64, time: u32) {
        if self.time_of(key) < time {
            self.join(&Self(Some(Arc::new(Node::Leaf { key, time }))));
        }
    }

    pub fn join(&mut self, other: &Self) {
        if !other.is_empty() && !self.is(other) {
            *self = self.joined(other, 0);
        }
    }

    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// Gives one of the two itself wherever it can, which keeps them shared.
    fn joined(&self, other: &Self, depth: u32) -> Self {
        match (self.0.as_deref(), other.0.as_deref()) {
            (None, _) => other.clone(),
            (_, None) => self.clone(),
            _ if self.is(other) => self.clone(),
            (Some(Node::Leaf { key, time }), Some(Node::Leaf { key: other_key, time: other_time }))
                if key == other_key =>
            {
                if time > other_time {
                    self.clone()
                } else {
                    other.clone()
                }
            }
            _ => {
                let children =
                    std::array::from_fn(|way| self.child(way, depth).joined(other.child(way, depth), depth + 1));
                let is_same = |it: &&Self| matches!(it.0.as_deref(), Some(Node::Branch(own)) if own.iter().zip(&children).all(|(a, b)| a.is(b)));
                let same = [other, self].into_iter().find(is_same).cloned();
                same.unwrap_or_else(|| Self(Some(Arc::new(Node::Branch(children)))))
            }
        }
    }

    fn child(&self, way: usize, depth: u32) -> &Self {
        static EMPTY: Knowledge = Knowledge(None);
        match self.0.as_deref() {
            Some(Node::Branch(children)) => &children[way],
            Some(&Node::Leaf { key, .. }) if digit(key, depth) == way => self,
            _ => &EMPTY,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Knowledge;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_join_has_the_later_time_of_every_key(lists in vec(vec((0..40_u64, 1..9_u32), 0..30), 1..5)) {
            let spread = |key: u64| key << (key % 4 * 15);
            let mut all = Knowledge::default();
            for list in &lists {
                let mut one = Knowledge::default();
                list.iter().for_each(|&(key, time)| one.learn(spread(key), time));
                all.join(&one);
            }
            for key in 0..40 {
                let latest = lists.iter().flatten().filter(|it| it.0 == key).map(|it| it.1).max();
                prop_assert_eq!(all.time_of(spread(key)), latest.unwrap_or(0));
            }
        }
    }
}
