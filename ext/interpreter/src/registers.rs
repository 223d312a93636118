//! A warp's registers: one row of 32 lanes for each.
//!
//! Only as many low bits of a lane count as its register has. Whoever reads it drops the rest.

pub const LANES: usize = 32;
pub type Row = [u64; LANES];
/// A bit for each lane.
pub type Mask = u32;
pub const ALL: Mask = Mask::MAX;

/// A row of the running function, or one of the program's constants.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reg(u32);

impl Reg {
    const CONSTANT: u32 = 1 << 31;
    /// Takes the results that nothing reads.
    pub const SINK: Self = Self(0);
    pub const CARRY: Self = Self(1);
    pub const FIRST_FREE: usize = 2;

    pub fn row(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn constant(index: usize) -> Self {
        Self(index as u32 | Self::CONSTANT)
    }

    /// A later row of a vector register.
    pub fn plus(self, rows: usize) -> Self {
        Self(self.0 + rows as u32)
    }
}

#[inline]
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[inline]
pub fn first_lane(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

#[inline]
pub fn lanes_where(mask: Mask, holds: impl Fn(usize) -> bool) -> Mask {
    lanes(mask).fold(0, |found, lane| found | Mask::from(holds(lane)) << lane)
}

pub struct Registers<'a> {
    pub rows: &'a mut [Row],
    pub constants: &'a [Row],
}

impl Registers<'_> {
    #[inline(always)]
    pub fn get(&self, Reg(index): Reg) -> &Row {
        match index & Reg::CONSTANT {
            0 => &self.rows[index as usize],
            _ => &self.constants[(index ^ Reg::CONSTANT) as usize],
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, Reg(index): Reg) -> &mut Row {
        &mut self.rows[index as usize]
    }

    /// The lanes in which a predicate holds.
    pub fn truth(&self, predicate: Reg) -> Mask {
        self.get(predicate).iter().rev().fold(0, |mask, &value| mask << 1 | (value & 1) as Mask)
    }

    #[inline(always)]
    pub fn set(&mut self, to: Reg, mask: Mask, value: impl Fn(usize) -> u64) {
        let row = self.get_mut(to);
        if mask == ALL {
            row.iter_mut().enumerate().for_each(|(lane, slot)| *slot = value(lane));
        } else {
            lanes(mask).for_each(|lane| row[lane] = value(lane));
        }
    }

    #[inline(always)]
    pub fn map<const N: usize>(&mut self, to: Reg, from: [Reg; N], mask: Mask, compute: &impl Fn([u64; N]) -> u64) {
        let mut operands = [0; N];
        if mask == ALL {
            let (rows, mut results) = (from.map(|row| self.get(row)), [0; LANES]);
            for lane in 0..LANES {
                (0..N).for_each(|index| operands[index] = rows[index][lane]);
                results[lane] = compute(operands);
            }
            *self.get_mut(to) = results;
        } else {
            for lane in lanes(mask) {
                (0..N).for_each(|index| operands[index] = self.get(from[index])[lane]);
                self.get_mut(to)[lane] = compute(operands);
            }
        }
    }
}
