//! How a matrix is spread over the registers of a warp, and how tensor cores multiply.

use super::opcode::{B32, B64, Class, Type};
use crate::code::Regs;
use crate::float::{Format, NEAREST, Round};
use crate::registers::{LANES, Registers};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    A,
    B,
    /// C or D.
    Accumulator,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Element {
    pub kind: Type,
    /// A single whose 13 lowest bits do not count.
    pub is_tf32: bool,
}

impl Element {
    pub fn parse(name: &str) -> Option<Self> {
        let kind = match name {
            "tf32" => Type::parse("f32")?,
            "s4" => Type::new(Class::Signed, 4),
            "u4" => Type::new(Class::Unsigned, 4),
            "b1" => Type::new(Class::Unsigned, 1),
            _ => Type::parse(name).filter(|kind| !kind.is_pair && kind.class != Class::Bits)?,
        };
        Some(Self { kind, is_tf32: name == "tf32" })
    }

    fn value(self, bits: u64) -> f64 {
        match self.kind.format() {
            Some(format) => format.value(if self.is_tf32 { bits & !0x1fff } else { self.kind.truncate(bits) }),
            None => self.kind.value(bits) as f64,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Fragment {
    pub part: Part,
    pub element: Element,
    pub rows: usize,
    pub columns: usize,
}

impl Fragment {
    /// `None` for a shape that does not fill whole registers.
    pub fn new(part: Part, element: Element, [m, n, k]: [usize; 3]) -> Option<Self> {
        let (rows, columns) = match part {
            Part::A => (m, k),
            Part::B => (k, n),
            Part::Accumulator => (m, n),
        };
        let fragment = Self { part, element, rows, columns };
        let fills =
            if part == Part::Accumulator { element.kind.bits >= 16 } else { k % (4 * fragment.per_register()) == 0 };
        fills.then_some(fragment)
    }

    pub fn register_type(self) -> Type {
        if self.element.kind.bits == 64 { B64 } else { B32 }
    }

    pub fn per_register(self) -> usize {
        (self.register_type().bits / self.element.kind.bits) as usize
    }

    pub fn registers(self) -> usize {
        self.rows * self.columns / LANES / self.per_register()
    }

    /// The row and column of one of a lane's elements. Registers beyond those that are needed repeat the first ones.
    pub fn position(self, lane: usize, index: usize) -> (usize, usize) {
        let run = if self.part == Part::Accumulator { 2 } else { self.per_register() };
        let index = index % (self.rows * self.columns / LANES);
        let (tile, across, along) = (index / run, lane / 4, lane % 4 * run + index % run);
        // Tiles of 8 rows come in pairs, which go across the matrix before they go down it.
        let in_pairs = |rows: usize, columns: usize| {
            let (high, wide) = ((rows / 8).min(2), columns / (4 * run));
            (tile / (high * wide) * 16 + tile % high * 8 + across, tile / high % wide * 4 * run + along)
        };
        match self.part {
            // A GPU computes an 8 × 32 product as its transpose.
            Part::B | Part::Accumulator if self.columns == 32 => {
                let (column, row) = in_pairs(self.columns, self.rows);
                (row, column)
            }
            Part::B => {
                let tiles = self.rows / (4 * run);
                (tile % tiles * 4 * run + along, tile / tiles * 8 + across)
            }
            _ => in_pairs(self.rows, self.columns),
        }
    }

    /// Calls `visit` with each element's register, lane, first bit and place in the matrix, counted along rows.
    fn each_element(self, mut visit: impl FnMut(usize, usize, u32, usize)) {
        let per_register = self.per_register();
        for index in 0..self.rows * self.columns / LANES {
            let shift = (index % per_register) as u32 * self.element.kind.bits;
            for lane in 0..LANES {
                let (row, column) = self.position(lane, index);
                visit(index / per_register, lane, shift, row * self.columns + column);
            }
        }
    }

    fn gather(self, registers: &Registers, rows: &Regs) -> Vec<f64> {
        let mut matrix = vec![0.0; self.rows * self.columns];
        self.each_element(|row, lane, shift, place| {
            matrix[place] = self.element.value(registers.get(rows[row])[lane] >> shift)
        });
        matrix
    }
}

/// D = A × B + C.
pub struct Product {
    /// D, A, B and C.
    pub operands: [(Fragment, Regs); 4],
    pub saturates: bool,
    /// For single bits, whether to count those that differ instead of those that both have.
    pub counts_differences: bool,
}

impl Product {
    pub fn run(&self, registers: &mut Registers) {
        let [(result, to), sources @ ..] = &self.operands;
        let [a, b, c] = sources.each_ref().map(|(fragment, rows)| fragment.gather(registers, rows));
        let (kind, depth, width) = (result.element.kind, sources[0].0.columns, result.columns);
        to.iter().for_each(|&row| *registers.get_mut(row) = [0; LANES]);
        let mut pairs = Vec::with_capacity(depth);
        result.each_element(|row, lane, shift, place| {
            pairs.clear();
            pairs.extend((0..depth).map(|k| (a[place / width * depth + k], b[k * width + place % width])));
            registers.get_mut(to[row])[lane] |= kind.truncate(self.element(&pairs, c[place])) << shift;
        });
    }

    fn element(&self, pairs: &[(f64, f64)], start: f64) -> u64 {
        let (result, source) = (self.operands[0].0.element.kind, self.operands[1].0.element);
        match (result.format(), source.kind.format()) {
            (Some(Format::Double), _) => {
                Format::Double.round(pairs.iter().fold(start, |sum, &(a, b)| a.mul_add(b, sum)), NEAREST)
            }
            (Some(format), Some(source_format)) => {
                let round = if format == Format::Single { Round::TowardZero } else { NEAREST };
                let blocks = pairs.chunks(if source.is_tf32 { 8 } else { 16 });
                let sum = blocks.fold(start, |sum, block| {
                    format.value(format.round(aligned_sum(block, sum, source_format), round))
                });
                format.round(sum, round)
            }
            _ => {
                let term = |&(a, b): &(f64, f64)| if self.counts_differences { (a - b).abs() } else { a * b };
                let sum = (start + pairs.iter().map(term).sum::<f64>()) as i128;
                if self.saturates { result.clamp(sum) } else { sum as u64 }
            }
        }
    }
}

/// A tensor core cuts every term off 25 bits below the greatest exponent among them, and adds what is left exactly.
fn aligned_sum(pairs: &[(f64, f64)], start: f64, source: Format) -> f64 {
    let terms = || pairs.iter().map(|(a, b)| a * b).chain([start]);
    if terms().any(|term| !term.is_finite()) {
        return terms().sum();
    }
    let exponent =
        |value: f64, format: Format| ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).max(format.min_exponent());
    let exponents = pairs.iter().filter(|(a, b)| a * b != 0.0).map(|&(a, b)| exponent(a, source) + exponent(b, source));
    let unit = 2_f64.powi(exponents.fold(exponent(start, Format::Single), i32::max) - 25);
    terms().map(|term| (term / unit) as i64 as f64).sum::<f64>() * unit
}
