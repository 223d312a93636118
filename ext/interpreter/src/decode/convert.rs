//! Moves and conversions.

use sgc_image::ptx::Operand;

use super::opcode::{B32, B64, Class, PRED, Type};
use super::operands::{Fit, Role, mismatch};
use super::{Decoded, Decoder, Problem, supported_if};
use crate::address;
use crate::code::{Op, Regs, Space};
use crate::float::{Format, NEAREST, Round, to_integral};
use crate::registers::Reg;

impl Decoder<'_> {
    pub fn mov(&mut self) -> Decoded {
        let (count, kind) = (self.vector_length(), self.modifiers.wide_type()?);
        let [to, from] = self.exactly()?;
        let part = |items: &[Operand]| match items.len() as u32 {
            parts @ (2 | 4) if kind.width() >= 8 * parts => Ok(Type::new(Class::Bits, kind.width() / parts)),
            _ => mismatch(),
        };
        match (to, from) {
            (_, Operand::Vector(items)) if count == 1 && items.len() > 1 => {
                let part = part(items)?;
                let parts = self.vector(from, part, items.len(), Fit::Exact, Role::Source)?;
                let whole = self.vector(to, kind, 1, Fit::Exact, Role::Destination)?;
                whole
                    .iter()
                    .zip(parts.chunks(parts.len() / whole.len()))
                    .for_each(|(&to, parts)| self.pack(to, parts, part.bits));
            }
            (Operand::Vector(items), _) if count == 1 && items.len() > 1 => {
                let part = part(items)?;
                let whole = self.vector(from, kind, 1, Fit::Exact, Role::Source)?;
                for (index, to) in
                    self.vector(to, part, items.len(), Fit::Exact, Role::Destination)?.into_iter().enumerate()
                {
                    let start = index * part.bits as usize;
                    self.map(to, [whole[start / 64]], move |[value]| value >> (start % 64));
                }
            }
            _ => {
                let mut from = self.vector(from, kind, count, Fit::Exact, Role::Source)?;
                let to = self.vector(to, kind, count, Fit::Exact, Role::Destination)?;
                if let ([(Op::Fetch(fetched, _), _)], [to]) = (&mut self.emitted[..], &to[..]) {
                    *fetched = *to;
                    return Ok(());
                }
                if count > 1 {
                    from = from.into_iter().map(|row| self.derive([row], |[value]| value)).collect::<Regs>();
                }
                self.guesses.moves.entry(to[0]).or_default().push(from[0]);
                to.into_iter().zip(from).for_each(|(to, from)| self.copy(to, from));
            }
        }
        Ok(())
    }

    /// Puts up to four values side by side, the first lowest.
    pub fn pack(&mut self, to: Reg, parts: &[Reg], bits: u32) {
        let (zero, part) = (self.constant(0), Type::new(Class::Bits, bits));
        let parts: [Reg; 4] = std::array::from_fn(|index| parts.get(index).copied().unwrap_or(zero));
        self.map(to, parts, move |parts| {
            parts.iter().rev().fold(0, |whole: u64, &it| whole.wrapping_shl(bits) | part.truncate(it))
        });
    }

    pub fn convert_address(&mut self, name: &str) -> Decoded {
        let (is_from_generic, space) = (self.modifiers.take("to"), self.space());
        let window = match space {
            Space::Shared => Some(address::SHARED),
            Space::Local => Some(address::LOCAL),
            Space::Generic => return Err(Problem::Unsupported),
            Space::Parameter => Some(address::ARGUMENTS),
            Space::Global => None,
        };
        if name == "isspacep" {
            return self.compute(PRED, [B64], move |[it]| {
                window.map_or(address::is_global(it), |own| address::window(it) == own).into()
            });
        }
        let kind = self.integer_type()?;
        supported_if(kind.bits == 64)?;
        match window.filter(|_| space != Space::Parameter) {
            None => self.compute(kind, [kind], |[it]| it),
            Some(_) if is_from_generic => self.compute(kind, [kind], |[it]| B32.truncate(it)),
            Some(window) => self.compute(kind, [kind], move |[it]| address::within(window, it)),
        }
    }

    pub fn convert(&mut self) -> Decoded {
        if self.modifiers.take("pack") {
            return self.convert_and_pack();
        }
        if self.modifiers.take("tf32") {
            return self.convert_to_tf32();
        }
        let (result, kind) = (self.modifiers.next_type()?, self.modifiers.next_type()?);
        supported_if(!self.modifiers.0.contains(&"rs") && (result.is_pair || !kind.is_pair))?;
        let joins = result.is_pair && !kind.is_pair;
        let (to, high, low) = match self.operands {
            [to, high, low] if joins => (to, Some(high), low),
            [to, only] if !joins => (to, None, only),
            _ => return mismatch(),
        };
        let to = self.scalar(to, result, Fit::AtLeast, Role::Destination)?;
        let low = self.scalar(low, kind, Fit::AtLeast, Role::Source)?;
        if !result.is_pair {
            return self.convert_element(to, low, result, kind);
        }
        let high = match high {
            Some(high) => self.source(high, kind)?,
            None => self.derive([low], move |[pair]| pair >> kind.bits),
        };
        let (halves, modifiers) = ([self.temporary(), self.temporary()], self.modifiers.0.clone());
        self.convert_element(halves[0], low, result, kind)?;
        self.modifiers.0 = modifiers;
        self.convert_element(halves[1], high, result, kind)?;
        self.pack(to, &halves, result.bits);
        Ok(())
    }

    fn convert_element(&mut self, to: Reg, from: Reg, result: Type, kind: Type) -> Decoded {
        let Some(source) = kind.format() else {
            match result.format() {
                None if self.modifiers.take("sat") => self.map(to, [from], move |[it]| result.clamp(kind.value(it))),
                None => self.map(to, [from], move |[it]| result.extend(kind.extend(it))),
                Some(format) => {
                    let (round, finish) = (self.modifiers.rounding("").unwrap_or(NEAREST), self.finish_modifiers());
                    self.map(to, [from], move |[it]| finish.apply(format, format.round_integer(kind.value(it), round)));
                }
            }
            return Ok(());
        };
        let (integral, mut finish) = (self.modifiers.rounding("i"), self.finish_modifiers());
        // Only single precision is ever flushed, and not on its way to half precision.
        let flushes = finish.flushes && source == Format::Single && result.format() != Some(Format::Half);
        finish.flushes &= result.format() == Some(Format::Single);
        let only_moves = matches!(
            (source, result.format()),
            (Format::Brain | Format::Single, Some(Format::Single)) | (Format::Double, Some(Format::Double))
        );
        if only_moves && integral.is_none() && finish.is_plain() {
            self.map(to, [from], move |[it]| it << (result.bits - kind.bits));
            return Ok(());
        }
        let read = move |bits| {
            let value = source.value(source.flushed(bits, flushes));
            integral.map_or(value, |round| to_integral(value, round))
        };
        let Some(format) = result.format() else {
            let is_wide = source == Format::Double || result.bits == 64;
            let nan = if is_wide { result.extend(1 << (result.bits - 1)) } else { 0 };
            self.map(to, [from], move |[it]| match read(it) {
                value if value.is_nan() => nan,
                value if value.abs() < 9e18 => result.clamp((value as i64).into()),
                value => result.clamp(value as i128),
            });
            return Ok(());
        };
        let (round, stays_finite) = (self.modifiers.rounding("").unwrap_or(NEAREST), self.modifiers.take("satfinite"));
        let limit = if stays_finite { format.value(format.largest()) } else { f64::INFINITY };
        self.map(to, [from], move |[it]| match read(it) {
            value if value.is_nan() => {
                finish.apply(format, converted_nan(source, format, if flushes { source.nan_from(&[]) } else { it }))
            }
            value => {
                let rounded = format.round(value.clamp(-limit, limit), round);
                finish.apply(format, format.unless_tiny(rounded, finish.flushes, || format.round(2.0 * value, round)))
            }
        });
        Ok(())
    }

    /// TensorFloat-32 is a single whose 13 lowest bits do not count.
    fn convert_to_tf32(&mut self) -> Decoded {
        const DROPPED: u64 = 0x1fff;
        let (kind, round) = (self.modifiers.next_type()?, self.modifiers.rounding(""));
        let (finish, stays_finite, format) =
            (self.finish_modifiers(), self.modifiers.take("satfinite"), Format::Single);
        self.compute(B32, [kind], move |[it]| {
            // A GPU rounds ties away with integer instructions, which take a NaN for an infinity.
            if format.is_nan(it) && round == Some(Round::NearestTiesToAway) {
                return (it & !DROPPED) - if stays_finite { DROPPED + 1 } else { 0 };
            }
            if format.is_nan(it) {
                return format.nan_from(&[]) & !DROPPED;
            }
            let nudge = match round {
                Some(Round::TowardZero) => 0,
                Some(Round::NearestTiesToAway) => DROPPED / 2 + 1,
                _ => DROPPED / 2 + (it >> 13 & 1),
            };
            let magnitude = (format.magnitude(it) + nudge).min(format.largest() + u64::from(!stays_finite));
            finish.apply(format, it & format.sign() | magnitude & !DROPPED)
        })
    }

    fn convert_and_pack(&mut self) -> Decoded {
        let part = self.modifiers.take_with(|name| {
            let class = if name.starts_with('s') { Class::Signed } else { Class::Unsigned };
            let bits = name.strip_prefix(['s', 'u'])?.parse().ok().filter(|bits| matches!(bits, 2 | 4 | 8 | 16))?;
            Some(Type::new(class, bits))
        });
        let (part, kind) = (part.ok_or(Problem::Unsupported)?, self.integer_type()?);
        self.modifiers.ignore(&["sat", "b32"]);
        let pack = move |[a, b, c]: [u64; 3]| {
            [a, b].iter().fold(c, |packed, &it| packed << part.bits | part.truncate(part.clamp(kind.value(it))))
        };
        match part.bits {
            16 => self.compute(B32, [kind; 2], move |[a, b]| pack([a, b, 0])),
            _ => self.compute(B32, [kind, kind, B32], pack),
        }
    }
}

/// A NaN keeps its sign and payload only on its way to or from double precision.
fn converted_nan(source: Format, result: Format, bits: u64) -> u64 {
    if source != Format::Double && result != Format::Double {
        return result.nan_from(&[]);
    }
    let payload = bits << (64 - source.fraction_bits()) >> (64 - result.fraction_bits());
    let sign = if bits & source.sign() == 0 { 0 } else { result.sign() };
    sign | (result.largest() + 1) | 1 << (result.fraction_bits() - 1) | payload
}
