//! Matrices that a whole warp loads, multiplies and stores.

use sgc_image::ptx::Operand;
use smallvec::smallvec;

use super::fragment::{Element, Fragment, Part, Product};
use super::memory::transfer;
use super::opcode::B32;
use super::operands::{Fit, Role, mismatch};
use super::{Decoded, Decoder, Problem, supported_if};
use crate::code::{Fetched, Op, Place, Regs};
use crate::float::Format;
use crate::registers::{ALL, Reg, Row};

/// The two halves that a lane holds of an 8 × 8 matrix.
fn pair_of(lane: usize, is_transposed: bool, half: impl Fn(usize, usize) -> u64) -> u64 {
    let [low, high] = [0, 1].map(|index| match (lane / 4, lane % 4 * 2 + index) {
        (column, row) if is_transposed => half(row, column) & 0xffff,
        (row, column) => half(row, column) & 0xffff,
    });
    high << 16 | low
}

/// One half of an 8 × 8 matrix that is spread over the warp in this way.
fn half_of(spread: &Row, row: usize, column: usize) -> u64 {
    spread[row * 4 + column / 2] >> (column % 2 * 16) & 0xffff
}

impl<'a> Decoder<'a> {
    pub fn matrix(&mut self, name: &str) -> Decoded {
        self.modifiers.ignore(&["sync", "aligned"]);
        let shape = self.modifiers.take_with(|name| {
            let mut extents = name.strip_prefix('m')?.split(['n', 'k']).map(|extent| extent.parse::<usize>().ok());
            Some([extents.next()??, extents.next()??, extents.next().unwrap_or(Some(0))?])
        });
        let shape = shape.filter(|&[m, n, k]| [m, n].iter().all(|it| matches!(it, 8 | 16 | 32)) && k <= 256);
        let (shape, everyone) = (shape.ok_or(Problem::Unsupported)?, self.constant(ALL.into()));
        supported_if(name.ends_with("mma") == (shape[2] > 0))?;
        self.synchronize_warp(everyone);
        match (name, self.modifiers.one_of(&["load", "store", "mma"])) {
            ("mma", None) | ("wmma", Some("mma")) => return self.product(shape, name == "wmma"),
            ("wmma", Some(direction)) => self.transfer_fragment(shape, direction == "load")?,
            (_, None) if shape == [8, 8, 0] && self.modifiers.take("b16") => self.transfer_tiles(name)?,
            _ => return Err(Problem::Unsupported),
        }
        self.synchronize_warp(everyone);
        Ok(())
    }

    fn fragment_rows(&mut self, operand: &Operand<'a>, fragment: Fragment, is_wmma: bool, role: Role) -> Decoded<Regs> {
        let is_padded =
            is_wmma && fragment.part != Part::Accumulator && fragment.element.kind.format() == Some(Format::Half);
        let count = if is_padded { fragment.registers().max(8) } else { fragment.registers() };
        self.vector(operand, fragment.register_type(), count, Fit::Exact, role)
    }

    fn product(&mut self, shape: [usize; 3], is_wmma: bool) -> Decoded {
        let elements: Vec<_> = std::iter::from_fn(|| self.modifiers.take_with(Element::parse)).collect();
        let elements = match (&elements[..], Element::parse("f16")) {
            (&[d, c], Some(half)) => [d, half, half, c],
            (&[d, a, b, c], _) => [d, a, b, c],
            _ => return Err(Problem::Unsupported),
        };
        let (saturates, counts_differences) = (self.modifiers.take("satfinite"), self.modifiers.take("xor"));
        self.modifiers.ignore(&["row", "col", "and", "popc", "rn"]);
        let parts = [Part::Accumulator, Part::A, Part::B, Part::Accumulator];
        let fragments = [0, 1, 2, 3].map(|index| Fragment::new(parts[index], elements[index], shape));
        supported_if(self.modifiers.0.is_empty() && fragments.iter().all(Option::is_some))?;
        let mut operands = Vec::new();
        for (operand, fragment) in self.exactly::<4>()?.iter().zip(fragments.into_iter().flatten()) {
            let role = if operands.is_empty() { Role::Destination } else { Role::Source };
            operands.push((fragment, self.fragment_rows(operand, fragment, is_wmma, role)?));
        }
        let product = Product { operands: operands.try_into().or_else(|_| mismatch())?, saturates, counts_differences };
        self.emit(Op::Compute(Box::new(move |registers, _| product.run(registers))));
        Ok(())
    }

    /// `wmma.load` and `wmma.store`, in which each lane moves its own elements.
    fn transfer_fragment(&mut self, shape: [usize; 3], loads: bool) -> Decoded {
        let part = match self.modifiers.required(&["a", "b", "c", "d"])? {
            "a" => Part::A,
            "b" => Part::B,
            _ => Part::Accumulator,
        };
        let (by_rows, space) = (self.modifiers.required(&["row", "col"])? == "row", self.space());
        let fragment = self.modifiers.take_with(Element::parse).and_then(|element| Fragment::new(part, element, shape));
        let fragment = fragment.ok_or(Problem::Unsupported)?;
        let (rows, place, stride) = match self.operands {
            [rows, place, stride @ ..] if loads => (rows, place, stride),
            [place, rows, stride @ ..] => (rows, place, stride),
            _ => return mismatch(),
        };
        let rows = self.fragment_rows(rows, fragment, true, if loads { Role::Destination } else { Role::Source })?;
        let stride = match stride {
            [] => self.constant(if by_rows { fragment.columns } else { fragment.rows } as u64),
            [stride] => self.source(stride, B32).map(|row| self.derive([row], |[it]| B32.truncate(it)))?,
            _ => return mismatch(),
        };
        let place = self.place(place, space)?;
        let (base, lane) = (self.derive([place.base], |[base]| base), self.fetch(Fetched::Lane));
        let (bits, per_register) = (fragment.element.kind.bits, fragment.per_register());
        // A register's elements are neighbours in memory, unless the matrix lies the other way.
        let is_along_rows = fragment.position(0, 0).0 == fragment.position(0, 1).0;
        let pieces = if by_rows == is_along_rows { 1 } else { per_register };
        supported_if(pieces <= 4)?;
        let piece_bits = fragment.register_type().bits / pieces as u32;
        let (address, values) = (self.temporary(), [(); 4].map(|()| self.temporary()));
        for (register, &row) in rows.iter().enumerate() {
            for (piece, &value) in values[..pieces].iter().enumerate() {
                self.map(address, [base, stride, lane], move |[base, stride, lane]| {
                    let (row, column) = fragment.position(lane as usize, register * per_register + piece);
                    let (major, minor) = if by_rows { (row, column) } else { (column, row) };
                    base.wrapping_add((major as u64 * stride + minor as u64) * u64::from(bits) / 8)
                });
                let moved = transfer(Place { base: address, ..place }, piece_bits as usize / 8, smallvec![value]);
                if !loads {
                    self.map(value, [row], move |[it]| it >> (piece as u32 * piece_bits));
                }
                self.emit(if loads { Op::Load(moved) } else { Op::Store(moved) });
            }
            match pieces {
                _ if !loads => {}
                1 => self.copy(row, values[0]),
                _ => self.pack(row, &values[..pieces], piece_bits),
            }
        }
        Ok(())
    }

    /// `ldmatrix`, `stmatrix` and `movmatrix`. Eight lanes in turn give the addresses of each tile's rows.
    fn transfer_tiles(&mut self, name: &str) -> Decoded {
        let is_transposed = self.modifiers.take("trans");
        if name == "movmatrix" {
            let (to, [from]) = self.signature(B32, [B32])?;
            self.emit(Op::Compute(Box::new(move |registers, mask| {
                let spread = *registers.get(from);
                registers.set(to, mask, |lane| pair_of(lane, true, |row, column| half_of(&spread, row, column)));
            })));
            return Ok(());
        }
        let count = usize::from(self.modifiers.required(&["x1", "x2", "x4"])?.as_bytes()[1] - b'0');
        let (space, loads, [first, second]) = (self.space(), name == "ldmatrix", self.exactly()?);
        let (tiles, place, role) =
            if loads { (first, second, Role::Destination) } else { (second, first, Role::Source) };
        let (tiles, place) = (self.vector(tiles, B32, count, Fit::Exact, role)?, self.place(place, space)?);
        let (words, lane): ([Reg; 4], _) = ([(); 4].map(|()| self.temporary()), self.fetch(Fetched::Lane));
        let has_row = self.derive([lane], move |[lane]| (lane < 8 * count as u64).into());
        let moved = transfer(place, 4, words.into());
        if loads {
            self.emit_if(has_row, Op::Load(moved));
            self.emit(Op::Compute(Box::new(move |registers, mask| {
                let words = words.map(|word| *registers.get(word));
                for (tile, &to) in tiles.iter().enumerate() {
                    let half = |row: usize, column: usize| words[column / 2][8 * tile + row] >> (column % 2 * 16);
                    registers.set(to, mask, |lane| pair_of(lane, is_transposed, half));
                }
            })));
        } else {
            self.emit(Op::Compute(Box::new(move |registers, mask| {
                let tiles: Vec<Row> = tiles.iter().map(|&tile| *registers.get(tile)).collect();
                for (index, &word) in words.iter().enumerate() {
                    registers.set(word, mask, |lane| {
                        pair_of(lane % 8 * 4 + index, is_transposed, |row, column| {
                            half_of(&tiles[lane / 8 % count], row, column)
                        })
                    });
                }
            })));
            self.emit_if(has_row, Op::Store(moved));
        }
        Ok(())
    }
}
