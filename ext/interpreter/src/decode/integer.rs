//! Integer arithmetic.

use super::opcode::{B32, Class, Type};
use super::{Decoded, Decoder, supported_if};
use crate::registers::Reg;

impl Decoder<'_> {
    pub fn integer_type(&mut self) -> Decoded<Type> {
        let kind = self.modifiers.next_type()?;
        supported_if(kind.format().is_none()).map(|()| kind)
    }

    pub fn add(&mut self, name: &str) -> Decoded {
        let (kind, subtracts) = (self.integer_type()?, name.starts_with("sub"));
        let (carries_in, carries_out) = (name.ends_with('c'), self.modifiers.take("cc"));
        let (to, from) = self.signature(kind, [kind; 2])?;
        if carries_in || carries_out {
            self.add_with_carry(kind, to, from, subtracts, [carries_in, carries_out]);
        } else if self.modifiers.take("sat") {
            let sign = if subtracts { -1 } else { 1 };
            self.map(to, from, move |[a, b]| kind.clamp(kind.value(a) + sign * kind.value(b)));
        } else if kind.is_pair {
            self.map(to, from, move |it| kind.each(it, |[a, b]| if subtracts { a.wrapping_sub(b) } else { a + b }));
        } else if subtracts {
            self.map(to, from, |[a, b]| a.wrapping_sub(b));
        } else {
            self.map(to, from, |[a, b]| a.wrapping_add(b));
        }
        Ok(())
    }

    /// As on a GPU, a subtraction adds the complement, so its flag is set when it does not borrow.
    fn add_with_carry(&mut self, kind: Type, to: Reg, [a, b]: [Reg; 2], subtracts: bool, [is_in, is_out]: [bool; 2]) {
        let from = [a, b, if is_in { Reg::CARRY } else { self.constant(subtracts.into()) }];
        let sum = move |[a, b, carry]: [u64; 3]| {
            u128::from(kind.truncate(a))
                + u128::from(kind.truncate(if subtracts { !b } else { b }))
                + u128::from(carry & 1)
        };
        let carry = is_out.then(|| self.derive(from, move |it| (sum(it) >> kind.bits) as u64));
        self.map(to, from, move |it| sum(it) as u64);
        carry.into_iter().for_each(|carry| self.copy(Reg::CARRY, carry));
    }

    pub fn multiply(&mut self, name: &str) -> Decoded {
        let (kind, part) = (self.integer_type()?, self.modifiers.required(&["lo", "hi", "wide"])?);
        let flags = [name == "madc", self.modifiers.take("cc")];
        let (saturates, is_short) = (self.modifiers.take("sat"), name.ends_with("24"));
        supported_if(!kind.is_pair && (part != "wide" || kind.bits <= 32))?;
        let result = if part == "wide" { kind.doubled() } else { kind };
        let (to, [a, b, c]) = if name.starts_with("mad") {
            self.signature(result, [kind, kind, result])?
        } else {
            let (to, [a, b]) = self.signature(result, [kind; 2])?;
            (to, [a, b, self.constant(0)])
        };
        let factor = if is_short { Type::new(kind.class, 24) } else { kind };
        let shift = if part != "hi" {
            0
        } else if is_short {
            16
        } else {
            kind.bits
        };
        let product = move |a, b| (factor.value(a).wrapping_mul(factor.value(b)) >> shift) as u64;
        if flags.contains(&true) {
            let product = self.derive([a, b], move |[a, b]| product(a, b));
            self.add_with_carry(result, to, [product, c], false, flags);
        } else if saturates {
            self.map(to, [a, b, c], move |[a, b, c]| kind.clamp(kind.value(product(a, b)) + kind.value(c)));
        } else if part == "lo" && !is_short {
            self.map(to, [a, b, c], |[a, b, c]| a.wrapping_mul(b).wrapping_add(c));
        } else if part == "wide" && kind == Type::new(Class::Signed, 32) {
            self.map(to, [a, b, c], |[a, b, c]| ((i64::from(a as i32) * i64::from(b as i32)) as u64).wrapping_add(c));
        } else {
            self.map(to, [a, b, c], move |[a, b, c]| product(a, b).wrapping_add(c));
        }
        Ok(())
    }

    pub fn integer(&mut self, name: &str) -> Decoded {
        let kind = self.integer_type()?;
        supported_if(!kind.is_pair || matches!(name, "min" | "max"))?;
        match name {
            // Dividing by zero gives all ones on a GPU, as the quotient and as the remainder.
            "div" => self
                .compute(kind, [kind; 2], move |[a, b]| kind.value(a).checked_div(kind.value(b)).unwrap_or(-1) as u64),
            "rem" => self
                .compute(kind, [kind; 2], move |[a, b]| kind.value(a).checked_rem(kind.value(b)).unwrap_or(-1) as u64),
            "abs" => self.compute(kind, [kind], move |[a]| kind.value(a).unsigned_abs() as u64),
            "neg" => self.compute(kind, [kind], |[a]| a.wrapping_neg()),
            "sad" => self.compute(kind, [kind; 3], move |[a, b, c]| {
                c.wrapping_add(kind.value(a).abs_diff(kind.value(b)) as u64)
            }),
            _ => {
                let (is_max, floor) = (name == "max", if self.modifiers.take("relu") { 0 } else { i128::MIN });
                let extreme = move |[a, b]: [u64; 2]| {
                    let (a, b) = (kind.value(a), kind.value(b));
                    floor.max(if is_max { a.max(b) } else { a.min(b) }) as u64
                };
                match kind.is_pair {
                    true => self.compute(kind, [kind; 2], move |it| kind.each(it, extreme)),
                    false => self.compute(kind, [kind; 2], extreme),
                }
            }
        }
    }

    pub fn dot_product(&mut self, name: &str) -> Decoded {
        let count = if name == "dp4a" { 4 } else { 2 };
        let skipped = if count == 2 && self.modifiers.required(&["lo", "hi"])? == "hi" { 16 } else { 0 };
        let (left, right) =
            (Type::new(self.integer_type()?.class, 32 / count), Type::new(self.integer_type()?.class, 8));
        self.compute(B32, [B32; 3], move |[a, b, c]| {
            let products = (0..count)
                .map(|i| left.extend(a >> (i * left.bits)).wrapping_mul(right.extend(b >> (skipped + 8 * i))));
            products.fold(c, u64::wrapping_add)
        })
    }
}
