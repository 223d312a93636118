//! The video instructions, on whole registers or on each half or byte of them.

use super::opcode::{B32, Type};
use super::{Decoded, Decoder};

type Operation = Box<dyn Fn(i128, i128) -> i128 + Send + Sync>;

impl Decoder<'_> {
    pub fn video(&mut self, name: &str) -> Decoded {
        let stem = name.trim_end_matches(['2', '4']);
        let bits = 32 / name[stem.len()..].parse().unwrap_or(1);
        let mut next_type = || self.integer_type().map(|kind| Type::new(kind.class, bits));
        let result = if stem == "vset" { Type { bits, ..B32 } } else { next_type()? };
        let (left, right) = (next_type()?, next_type()?);
        let operation = self.video_operation(stem)?;
        let saturates = self.modifiers.take("sat");
        let second = self.modifiers.one_of(if bits == 32 { &["add", "min", "max"] } else { &["add"] });
        let second: Option<fn(i128, i128) -> i128> = second.map(|name| match name {
            "add" => i128::wrapping_add,
            "min" => i128::min,
            _ => i128::max,
        });
        let compute = move |[a, b, c]: [u64; 3]| {
            let parts = (0..32).step_by(bits as usize).map(|shift| {
                let exact = operation(left.value(a >> shift), right.value(b >> shift));
                (shift, if saturates { result.value(result.clamp(exact)) } else { exact })
            });
            match second {
                Some(second) => parts.map(|part| part.1).fold(Type { bits: 32, ..result }.value(c), second) as u64,
                None => parts.fold(0, |merged, (shift, part)| merged | result.truncate(part as u64) << shift),
            }
        };
        match self.operands.len() {
            3 => self.compute(B32, [B32; 2], move |[a, b]| compute([a, b, 0])),
            _ => self.compute(B32, [B32; 3], compute),
        }
    }

    fn video_operation(&mut self, stem: &str) -> Decoded<Operation> {
        Ok(match stem {
            "vadd" => Box::new(|a, b| a + b),
            "vsub" => Box::new(|a, b| a - b),
            "vavrg" => Box::new(|a, b| (a + b + i128::from(a + b >= 0)) >> 1),
            "vabsdiff" => Box::new(|a, b| (a - b).abs()),
            "vmin" => Box::new(i128::min),
            "vmax" => Box::new(i128::max),
            "vset" => {
                let relation = self.relation()?;
                Box::new(move |a, b| relation.holds(a, b).into())
            }
            _ => {
                let (limit, is_left) = (self.count_limit()?, stem == "vshl");
                Box::new(move |a, b| if is_left { a << limit(b as u64) } else { a >> limit(b as u64) })
            }
        })
    }
}
