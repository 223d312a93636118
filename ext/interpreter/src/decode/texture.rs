//! Reads of a texture object at a point.

use sgc_image::ptx::Operand;

use super::opcode::{B32, B64};
use super::operands::{Fit, Role, mismatch};
use super::{Decoded, Decoder, Problem, supported_if};
use crate::code::{Op, Sample};

impl Decoder<'_> {
    pub fn sample(&mut self) -> Decoded {
        let geometry = self.modifiers.take_with(|name| ["1d", "2d", "3d"].iter().position(|it| *it == name));
        let dimensions = geometry.ok_or(Problem::Unsupported)? + 1;
        supported_if(matches!(self.modifiers.0[..], ["v4", "f32" | "s32" | "u32", "f32"]) && self.operands.len() == 2)?;
        self.modifiers.0.clear();
        let [to, Operand::Coordinates(place)] = self.exactly()? else { return mismatch() };
        let ([texture, point], false) = (&place[..], matches!(to, Operand::Pair(_))) else {
            return Err(Problem::Unsupported);
        };
        let point = if let Operand::Vector(items) = point { &items[..] } else { std::slice::from_ref(point) };
        let Some(point) = point.get(..dimensions) else { return mismatch() };
        let sample = Sample {
            texture: self.source(texture, B64)?,
            point: point.iter().map(|it| self.source(it, B32)).collect::<Decoded<_>>()?,
            results: self.vector(to, B32, 4, Fit::Exact, Role::Destination)?,
        };
        self.emit(Op::Sample(Box::new(sample)));
        Ok(())
    }
}
