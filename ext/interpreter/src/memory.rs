//! What the interpreter needs of global memory.

use std::ops::Range;

use rangemap::RangeSet;

pub trait Memory {
    /// The allocation that has this address, if the kernel may use it in this way.
    fn region(&mut self, address: u64, writes: bool) -> Option<Region<'_>>;
    /// The allocation that this address most likely stems from, for a message.
    fn nearest(&self, address: u64) -> Option<Extent>;
    /// For a kernel's `malloc`.
    fn allocate(&mut self, size: usize) -> Option<u64>;
    /// For a kernel's `free`. False unless `allocate` gave this address and it is still in use.
    fn free(&mut self, address: u64) -> bool;
    /// The bits of a texture's four channels, at as many coordinates as the read has. `None` if there is no such texture.
    fn sample(&mut self, _texture: u64, _point: [Option<f32>; 3]) -> Option<[u32; 4]> {
        None
    }
    /// For `cudaGraphSetConditional`. False unless the condition is of a graph that is running.
    fn set_condition(&mut self, _condition: u64, _holds: bool) -> bool {
        false
    }
}

pub struct Region<'a> {
    pub start: u64,
    pub bytes: &'a mut [u8],
    pub written: &'a mut Written,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub start: u64,
    pub size: usize,
    pub is_freed: bool,
}

/// The bytes of an allocation that something has written.
pub struct Written {
    size: usize,
    part: Part,
}

enum Part {
    Ranges(RangeSet<usize>),
    /// For scattered writes, a bit for each byte, and how many are not set.
    Bits(Vec<u64>, usize),
    All,
}

/// The words of a set of bits that these bits lie in, each with its mask.
fn words(Range { start, end }: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let below = |limit: usize, word: usize| {
        u64::MAX.checked_shl(limit.saturating_sub(word * 64).min(64) as u32).map_or(u64::MAX, |it| !it)
    };
    (start / 64..end.div_ceil(64)).map(move |word| (word, below(end, word) & !below(start, word)))
}

impl Written {
    pub fn nothing_of(size: usize) -> Self {
        Self { size, part: Part::Ranges(RangeSet::new()) }
    }

    pub fn everything() -> Self {
        Self { size: 0, part: Part::All }
    }

    pub fn is_complete(&self) -> bool {
        matches!(self.part, Part::All)
    }

    pub fn add(&mut self, range: Range<usize>) {
        match &mut self.part {
            Part::Ranges(ranges) if !range.is_empty() => {
                ranges.insert(range);
                if ranges.iter().next() == Some(&(0..self.size)) {
                    self.part = Part::All;
                } else if ranges.len() > self.size / 1024 + 8 {
                    let ranges = std::mem::take(ranges);
                    self.part = Part::Bits(vec![0; self.size.div_ceil(64)], self.size);
                    ranges.into_iter().for_each(|range| self.add(range));
                }
            }
            Part::Bits(bits, missing) => {
                for (word, mask) in words(range) {
                    *missing -= (mask & !bits[word]).count_ones() as usize;
                    bits[word] |= mask;
                }
                if *missing == 0 {
                    self.part = Part::All;
                }
            }
            _ => {}
        }
    }

    pub fn has_any_of(&self, range: Range<usize>) -> bool {
        match &self.part {
            Part::Ranges(ranges) => ranges.overlaps(&range),
            Part::Bits(bits, _) => words(range).any(|(word, mask)| bits[word] & mask != 0),
            Part::All => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Written;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_has_just_what_was_added(short in vec((0..300_usize, 0..4_usize), 0..30), long in vec((0..300_usize, 0..300_usize), 0..9)) {
            let (mut written, mut expected) = (Written::nothing_of(200), [false; 200]);
            for (start, length) in short.into_iter().chain(long) {
                let range = start.saturating_sub(100)..(start + length).saturating_sub(100).min(200);
                written.add(range.clone());
                expected[range].fill(true);
                prop_assert!((0..200).all(|byte| written.has_any_of(byte..byte + 1) == expected[byte]));
                prop_assert_eq!(written.is_complete(), !expected.contains(&false));
            }
        }
    }
}
