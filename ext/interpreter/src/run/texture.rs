//! Reads of a texture, which the memory's owner samples.

use super::turn::{Step, Turn, stop};
use crate::code::Sample;
use crate::registers::{Mask, Registers, lanes};
use crate::report::FaultKind;

impl Turn<'_> {
    pub fn sample(&mut self, registers: &mut Registers, sample: &Sample, mask: Mask) -> Step {
        for lane in lanes(mask) {
            let texture = registers.get(sample.texture)[lane];
            let point =
                [0, 1, 2].map(|axis| Some(f32::from_bits(registers.get(*sample.point.get(axis)?)[lane] as u32)));
            let Some(channels) = self.memory.sample(texture, point) else {
                return stop(FaultKind::IllegalAddress, lane, format!("a read of {texture:#x}, which is no texture"));
            };
            sample.results.iter().zip(channels).for_each(|(&to, bits)| registers.set(to, 1 << lane, |_| bits.into()));
        }
        Ok(())
    }
}
