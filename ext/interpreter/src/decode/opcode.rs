//! An opcode's modifiers, and the types among them.

use smallvec::SmallVec;

use super::{Decoded, Problem};
use crate::float::{Format, Round};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Bits,
    Unsigned,
    Signed,
    Float(Format),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    /// Of one element. A predicate has 1.
    pub bits: u32,
    /// Whether two elements share the register, as in `.f16x2`.
    pub is_pair: bool,
}

pub const PRED: Type = Type::new(Class::Bits, 1);
pub const B32: Type = Type::new(Class::Bits, 32);
pub const B64: Type = Type::new(Class::Bits, 64);

impl Type {
    pub const fn new(class: Class, bits: u32) -> Self {
        Self { class, bits, is_pair: false }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let float = |format: Format| Self::new(Class::Float(format), format.bits());
        let element = name.strip_suffix("x2");
        let single = match element.unwrap_or(name) {
            "pred" => PRED,
            "e4m3" => float(Format::E4M3),
            "e5m2" => float(Format::E5M2),
            "f16" => float(Format::Half),
            "bf16" => float(Format::Brain),
            "f32" => float(Format::Single),
            "f64" => float(Format::Double),
            "b128" => Self::new(Class::Bits, 128),
            integer => {
                let (letter, bits) = integer.split_at_checked(1)?;
                let class = [("b", Class::Bits), ("u", Class::Unsigned), ("s", Class::Signed)]
                    .iter()
                    .find(|it| it.0 == letter)?
                    .1;
                Self::new(class, bits.parse().ok().filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?)
            }
        };
        Some(Self { is_pair: element.is_some(), ..single }).filter(|it| !it.is_pair || matches!(it.bits, 8 | 16))
    }

    /// The bits of its register.
    pub fn width(self) -> u32 {
        self.bits << u32::from(self.is_pair)
    }

    pub fn doubled(self) -> Self {
        Self::new(self.class, 2 * self.bits)
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    pub fn format(self) -> Option<Format> {
        if let Class::Float(format) = self.class { Some(format) } else { None }
    }

    /// An element's bits, without those above them.
    #[inline(always)]
    pub fn truncate(self, value: u64) -> u64 {
        value << (64 - self.bits) >> (64 - self.bits)
    }

    /// An integer element, extended to 64 bits as its sign asks.
    #[inline(always)]
    pub fn extend(self, value: u64) -> u64 {
        let unused = 64 - self.bits;
        if self.is_signed() { ((value << unused) as i64 >> unused) as u64 } else { self.truncate(value) }
    }

    #[inline(always)]
    pub fn value(self, value: u64) -> i128 {
        if self.is_signed() { (self.extend(value) as i64).into() } else { self.truncate(value).into() }
    }

    /// The nearest number that an integer element can hold.
    #[inline(always)]
    pub fn clamp(self, value: i128) -> u64 {
        let least = if self.is_signed() { -1 << (self.bits - 1) } else { 0 };
        value.clamp(least, least + (1 << self.bits) - 1) as u64
    }

    /// Computes one element, or each of a pair.
    #[inline(always)]
    pub fn each<const N: usize>(self, operands: [u64; N], compute: impl Fn([u64; N]) -> u64) -> u64 {
        let mut result = 0;
        for shift in (0..self.width()).step_by(self.bits as usize) {
            result |= self.truncate(compute(operands.map(|operand| self.truncate(operand >> shift)))) << shift;
        }
        result
    }
}

/// Modifiers are taken as they are understood. An instruction with any left over is not run.
#[derive(Default)]
pub struct Modifiers<'a>(pub SmallVec<[&'a str; 8]>);

impl<'a> Modifiers<'a> {
    pub fn take_with<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self.0.iter().enumerate().find_map(|(index, name)| Some((index, read(name)?)))?;
        self.0.remove(index);
        Some(value)
    }

    pub fn take(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take_with(|name| names.contains(&name).then_some(name))
    }

    pub fn required(&mut self, names: &[&str]) -> Decoded<&'a str> {
        self.one_of(names).ok_or(Problem::Unsupported)
    }

    /// Drops those that change no result.
    pub fn ignore(&mut self, names: &[&str]) {
        self.0.retain(|name| !names.contains(name));
    }

    /// The first type that is left, of at most 64 bits.
    pub fn next_type(&mut self) -> Decoded<Type> {
        self.wide_type().and_then(|it| if it.bits > 64 { Err(Problem::Unsupported) } else { Ok(it) })
    }

    pub fn wide_type(&mut self) -> Decoded<Type> {
        match self.take_with(Type::parse) {
            None if self.0.is_empty() => Err(Problem::Invalid("Missing type".into())),
            found => found.ok_or(Problem::Unsupported),
        }
    }

    pub fn is_float(&self) -> bool {
        self.0.iter().filter_map(|name| Type::parse(name)).any(|it| it.format().is_some())
    }

    /// `.rn` and the like, or with a suffix of "i", `.rni`.
    pub fn rounding(&mut self, suffix: &str) -> Option<Round> {
        self.take_with(|name| match name.strip_suffix(suffix)? {
            "rn" => Some(Round::NearestTiesToEven),
            "rz" => Some(Round::TowardZero),
            "rm" => Some(Round::TowardNegative),
            "rp" => Some(Round::TowardPositive),
            "rna" => Some(Round::NearestTiesToAway),
            _ => None,
        })
    }
}
