//! Comparisons and selections.

use sgc_image::ptx::Operand;

use super::opcode::{PRED, Type};
use super::operands::mismatch;
use super::{Decoded, Decoder, Problem};
use crate::float::{Format, NEAREST, single};
use crate::registers::Reg;

/// The outcomes for which a comparison is true.
#[derive(Clone, Copy)]
pub struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Relation {
    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        less & self.less | equal & self.equal | greater & self.greater | !(less | equal | greater) & self.unordered
    }
}

impl Decoder<'_> {
    pub fn relation(&mut self) -> Decoded<Relation> {
        let relation = self.modifiers.take_with(|name| {
            let (less, equal, greater) = match name.strip_suffix('u').unwrap_or(name) {
                "eq" => (false, true, false),
                "ne" => (true, false, true),
                "lt" | "lo" => (true, false, false),
                "le" | "ls" => (true, true, false),
                "gt" | "hi" => (false, false, true),
                "ge" | "hs" => (false, true, true),
                "num" => (true, true, true),
                "nan" => (false, false, false),
                _ => return None,
            };
            Some(Relation { less, equal, greater, unordered: name.ends_with('u') || name == "nan" })
        });
        relation.ok_or(Problem::Unsupported)
    }

    fn test(&mut self, to: Reg, from: [Reg; 2], kind: Type, relation: Relation, flushes: bool) {
        match kind.format() {
            None if kind.bits == 32 => {
                let flip = u32::from(!kind.is_signed()) << 31;
                self.map(to, from, move |[a, b]| {
                    relation.holds((a as u32 ^ flip) as i32, (b as u32 ^ flip) as i32).into()
                });
            }
            None => {
                let key = move |value: u64| value << (64 - kind.bits) ^ u64::from(kind.is_signed()) << 63;
                self.map(to, from, move |[a, b]| relation.holds(key(a), key(b)).into());
            }
            Some(Format::Single) if !flushes => {
                self.map(to, from, move |[a, b]| relation.holds(single(a), single(b)).into())
            }
            Some(format) => {
                let value = move |bits| format.value(format.flushed(bits, flushes));
                self.map(to, from, move |[a, b]| relation.holds(value(a), value(b)).into());
            }
        }
    }

    pub fn compare(&mut self, name: &str) -> Decoded {
        let result = if name == "set" { self.modifiers.next_type()? } else { PRED };
        let (kind, relation, flushes) = (self.modifiers.next_type()?, self.relation()?, self.modifiers.take("ftz"));
        let combination = self.modifiers.one_of(&["and", "or", "xor"]);
        let (to, a, b, c) = match (self.operands, combination) {
            ([to, a, b], None) => (to, a, b, self.constant(0)),
            ([to, a, b, c], Some(_)) => (to, a, b, self.source(c, PRED)?),
            _ => return mismatch(),
        };
        let from = [self.source(a, kind)?, self.source(b, kind)?];
        let [first, second] = self.destinations(to, result)?;
        if result == PRED && combination.is_none() && !matches!(to, Operand::Pair(_)) {
            self.test(first, from, kind, relation, flushes);
            return Ok(());
        }

        let (low, high) = (self.temporary(), self.temporary());
        self.test(low, from, kind, relation, flushes);
        if kind.is_pair {
            let from = from.map(|row| self.derive([row], move |[value]| value >> kind.bits));
            self.test(high, from, kind, relation, flushes);
        } else {
            self.map(high, [low], |[value]| !value);
        }
        for row in [low, high] {
            match combination {
                Some("and") => self.map(row, [row, c], |[a, b]| a & b),
                Some("or") => self.map(row, [row, c], |[a, b]| a | b),
                Some(_) => self.map(row, [row, c], |[a, b]| a ^ b),
                None => {}
            }
        }
        if result == PRED {
            self.copy(first, low);
            self.copy(second, high);
        } else {
            let truth = result.format().map_or(u64::MAX, |format| format.round(1.0, NEAREST));
            let (low_truth, high_truth) = if kind.is_pair { (truth & 0xffff, truth << 16) } else { (truth, 0) };
            self.map(first, [low, high], move |[low, high]| ((low & 1) * low_truth) | ((high & 1) * high_truth));
        }
        Ok(())
    }

    pub fn select(&mut self, name: &str) -> Decoded {
        let kind = self.modifiers.next_type()?;
        if name == "selp" {
            return self.compute(kind, [kind, kind, PRED], |[a, b, c]| b ^ (a ^ b) & (c & 1).wrapping_neg());
        }
        let (selector, flushes) = (self.modifiers.next_type()?, self.modifiers.take("ftz"));
        self.compute(kind, [kind, kind, selector], move |[a, b, c]| {
            let is_first =
                selector.format().map_or(selector.value(c) >= 0, |it| it.value(it.flushed(c, flushes)) >= 0.0);
            if is_first { a } else { b }
        })
    }
}
