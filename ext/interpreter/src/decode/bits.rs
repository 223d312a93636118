//! Logic, shifts and bit fields.

use super::opcode::{B32, Type};
use super::{Decoded, Decoder, supported_if};
use crate::registers::lanes;

/// The lowest `count` bits.
fn low_bits(count: u64) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

fn shifted_left(value: u64, count: u64) -> u64 {
    value.checked_shl(count as u32).unwrap_or(0)
}

impl Decoder<'_> {
    pub fn logic(&mut self, name: &str) -> Decoded {
        let kind = self.integer_type()?;
        match name {
            "and" => self.compute(kind, [kind; 2], |[a, b]| a & b),
            "or" => self.compute(kind, [kind; 2], |[a, b]| a | b),
            "xor" => self.compute(kind, [kind; 2], |[a, b]| a ^ b),
            "not" => self.compute(kind, [kind], |[a]| !a),
            "cnot" => self.compute(kind, [kind], move |[a]| (kind.truncate(a) == 0).into()),
            _ => {
                supported_if(self.modifiers.0.is_empty())?;
                self.compute(kind, [kind; 4], |[a, b, c, table]| {
                    let pick = |value: u64, is_set: bool| if is_set { value } else { !value };
                    let terms = lanes(table as u32 & 0xff)
                        .map(|row| pick(a, row & 4 != 0) & pick(b, row & 2 != 0) & pick(c, row & 1 != 0));
                    terms.fold(0, |sum, term| sum | term)
                })
            }
        }
    }

    pub fn shift(&mut self, name: &str) -> Decoded {
        let kind = self.integer_type()?;
        match name {
            "shl" => self.compute(kind, [kind, B32], |[a, count]| shifted_left(a, count)),
            "shr" if kind.is_signed() => self
                .compute(kind, [kind, B32], move |[a, count]| (kind.extend(a) as i64 >> (count as u32).min(63)) as u64),
            "shr" => self
                .compute(kind, [kind, B32], move |[a, count]| kind.truncate(a).checked_shr(count as u32).unwrap_or(0)),
            _ => {
                let is_left = self.modifiers.required(&["l", "r"])? == "l";
                let limit = self.count_limit()?;
                self.compute(B32, [B32; 3], move |[low, high, count]| {
                    let both = high << 32 | B32.truncate(low);
                    if is_left { both << limit(count) >> 32 } else { both >> limit(count) }
                })
            }
        }
    }

    /// What `.clamp` or `.wrap` makes of a count of bits.
    pub fn count_limit(&mut self) -> Decoded<fn(u64) -> u64> {
        let clamps = self.modifiers.required(&["clamp", "wrap"])? == "clamp";
        Ok(if clamps { |count| B32.truncate(count).min(32) } else { |count| count & 31 })
    }

    pub fn bit_field(&mut self, name: &str) -> Decoded {
        let kind = self.integer_type()?;
        let (bits, unused) = (u64::from(kind.bits), 64 - kind.bits);
        match name {
            "popc" => self.compute(B32, [kind], move |[a]| kind.truncate(a).count_ones().into()),
            "clz" => self.compute(B32, [kind], move |[a]| (kind.truncate(a).leading_zeros() - unused).into()),
            "brev" => self.compute(kind, [kind], move |[a]| a.reverse_bits() >> unused),
            "bfind" => {
                let from_top = self.modifiers.take("shiftamt");
                self.compute(B32, [kind], move |[a]| {
                    let value = kind.value(a);
                    let position = value.max(!value).checked_ilog2().map(u64::from);
                    position.map_or(u64::MAX, |position| if from_top { bits - 1 - position } else { position })
                })
            }
            "fns" => {
                self.compute(B32, [B32; 3], |[mask, base, offset]| nth_set_bit(mask as u32, base as u32, offset as i32))
            }
            "bfe" => self.compute(kind, [kind, B32, B32], move |[a, start, length]| match length & 0xff {
                0 => 0,
                length => Type::new(kind.class, length.min(64) as u32)
                    .extend((kind.value(a) >> (start & 0xff).min(64)) as u64),
            }),
            "bfi" => self.compute(kind, [kind, kind, B32, B32], |[a, b, start, length]| {
                let field = shifted_left(low_bits(length & 0xff), start & 0xff);
                b & !field | shifted_left(a, start & 0xff) & field
            }),
            "bmsk" => {
                let limit = self.count_limit()?;
                self.compute(B32, [B32; 2], move |[start, length]| low_bits(limit(length)) << limit(start))
            }
            _ => {
                let limit = self.count_limit()?;
                self.compute(B32, [B32; 2], move |[a, length]| match limit(length) {
                    0 => 0,
                    length => Type::new(kind.class, length as u32).extend(a),
                })
            }
        }
    }

    pub fn permute(&mut self) -> Decoded {
        self.integer_type()?;
        // Each mode is four fixed selectors.
        let selectors: Option<[u64; 4]> = self.modifiers.take_with(|mode| match mode {
            "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
            "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
            "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
            "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
            "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
            "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
            _ => None,
        });
        self.compute(B32, [B32; 3], move |[a, b, c]| {
            let (bytes, selector) =
                ((b << 32 | B32.truncate(a)).to_le_bytes(), selectors.map_or(c, |it| it[c as usize & 3]));
            let pick = |digit: u64| match bytes[digit as usize & 7] {
                byte if digit & 8 == 0 => byte,
                byte => (byte as i8 >> 7) as u8,
            };
            u32::from_le_bytes([0, 4, 8, 12].map(|shift| pick(selector >> shift))).into()
        })
    }
}

fn nth_set_bit(mask: u32, base: u32, offset: i32) -> u64 {
    let (is_set, skipped) = (|bit: &u32| mask >> bit & 1 == 1, offset.unsigned_abs().saturating_sub(1) as usize);
    let found = match offset {
        _ if base > 31 => None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.map_or(u64::MAX, u64::from)
}
