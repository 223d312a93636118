//! Loads, stores, copies, fences and the stack.

use sgc_image::ptx::{Literal, Operand};
use smallvec::smallvec;

use super::opcode::{B32, PRED, Type};
use super::operands::{Fit, Role, mismatch};
use super::scopes::Binding;
use super::{Decoded, Decoder, Problem, invalid, supported_if};
use crate::code::{Fetched, Op, Place, Regs, Scope, Space, Transfer};
use crate::registers::Reg;

/// A plain load or store of these rows.
pub fn transfer(place: Place, width: usize, values: Regs) -> Transfer {
    Transfer { place, width, signed: false, strong: false, values }
}

impl<'a> Decoder<'a> {
    pub fn space(&mut self) -> Space {
        let space = self.modifiers.take_with(|name| match name {
            "global" | "const" => Some(Space::Global),
            // Without `mapa`, which is refused, a block can name only its own part of a cluster's memory.
            "shared" | "shared::cta" | "shared::cluster" => Some(Space::Shared),
            "local" => Some(Space::Local),
            "param" | "param::entry" | "param::func" => Some(Space::Parameter),
            _ => None,
        });
        space.unwrap_or(Space::Generic)
    }

    pub fn vector_length(&mut self) -> usize {
        self.modifiers
            .take_with(|name| [("v2", 2), ("v4", 4), ("v8", 8)].iter().find(|it| it.0 == name))
            .map_or(1, |it| it.1)
    }

    pub fn scope(&mut self) -> Scope {
        match self.modifiers.one_of(&["cta", "cluster", "gpu", "gl", "sys"]) {
            Some("cta") => Scope::Block,
            _ => Scope::Device,
        }
    }

    /// Takes the modifiers of memory order, and tells whether they make the access strong.
    pub fn order(&mut self) -> bool {
        let (order, scope) =
            (self.modifiers.one_of(&["volatile", "relaxed", "acquire", "release", "acq_rel"]), self.scope());
        if matches!(order, Some("release" | "acq_rel")) {
            self.emit(Op::Fence(scope));
        }
        self.modifiers.ignore(&["weak", "mmio"]);
        order.is_some()
    }

    /// Drops the hints to caches, and the operand that one of them has.
    pub fn ignore_caches(&mut self) {
        if self.modifiers.take("L2::cache_hint") {
            self.operands = self.operands.split_last().map_or(&[], |(_, others)| others);
        }
        self.modifiers.ignore(&["ca", "cg", "cs", "lu", "cv", "nc", "wb", "wt"]);
        self.modifiers.0.retain(|name| !name.starts_with("L1::") && !name.starts_with("L2::"));
    }

    fn data_type(&mut self) -> Decoded<(Type, usize)> {
        let kind = self.modifiers.wide_type()?;
        if kind == PRED { mismatch() } else { Ok((kind, kind.width().min(64) as usize / 8)) }
    }

    pub fn load(&mut self) -> Decoded {
        self.ignore_caches();
        let (space, count, strong, (kind, width)) =
            (self.space(), self.vector_length(), self.order(), self.data_type()?);
        supported_if(self.modifiers.0.is_empty())?;
        let ([to, from], signed) = (self.exactly()?, kind.is_signed());
        let values = self.vector(to, kind, count, Fit::AtLeast, Role::Destination)?;
        if let Some(start) = self.argument_offset(from, width * values.len()) {
            for (index, to) in values.into_iter().enumerate() {
                self.emit(Op::Fetch(to, Fetched::Argument { offset: start + index * width, size: width, signed }));
            }
            return Ok(());
        }
        let place = self.place(from, space)?;
        self.emit(Op::Load(Transfer { place, width, signed, strong, values }));
        Ok(())
    }

    /// Where these bytes start, if they are a fixed part of the kernel's arguments.
    fn argument_offset(&self, operand: &Operand<'a>, size: usize) -> Option<usize> {
        let &Operand::Address(Some(name), more) = operand else { return None };
        let Binding::Argument { offset } = self.lookup(name)? else { return None };
        offset.checked_add(more as usize).filter(|start| start.saturating_add(size) <= self.argument_bytes)
    }

    pub fn store(&mut self) -> Decoded {
        self.ignore_caches();
        supported_if(!self.modifiers.take("bulk"))?;
        let (space, count, strong, (kind, width)) =
            (self.space(), self.vector_length(), self.order(), self.data_type()?);
        supported_if(self.modifiers.0.is_empty())?;
        let [to, from] = self.exactly()?;
        let (values, place) = (self.vector(from, kind, count, Fit::AtLeast, Role::Source)?, self.place(to, space)?);
        self.emit(Op::Store(Transfer { strong, ..transfer(place, width, values) }));
        Ok(())
    }

    /// The copy is made at once, which is one of the times that it may be made at.
    pub fn copy_async(&mut self) -> Decoded {
        supported_if(self.modifiers.take("async"))?;
        let is_bulk = self.modifiers.take("bulk");
        if self.modifiers.one_of(&["commit_group", "wait_group", "wait_all"]).is_some() {
            self.modifiers.ignore(&["read"]);
            return Ok(());
        }
        self.ignore_caches();
        if is_bulk {
            return self.copy_in_bulk();
        }
        self.modifiers.ignore(&["shared", "shared::cta", "global"]);
        let [to, from, Operand::Literal(Literal::Integer(size @ (4 | 8 | 16))), rest @ ..] = self.operands else {
            return mismatch();
        };
        let (to, from, size) = (self.place(to, Space::Shared)?, self.place(from, Space::Global)?, *size);
        let words: Regs = (0..size / 4).map(|_| self.temporary()).collect();
        let whole = Op::Load(transfer(from, 4, words.clone()));
        match rest {
            [] => self.emit(whole),
            [Operand::Literal(Literal::Integer(given))] if *given == size => self.emit(whole),
            [given] => {
                let given = match self.source(given, PRED) {
                    Ok(ignores) if !matches!(given, Operand::Literal(_)) => {
                        self.derive([ignores], move |[it]| (!it & 1) * size)
                    }
                    _ => self.source(given, B32)?,
                };
                self.load_part(from, &words, given, size);
                let is_whole = self.derive([given], move |[given]| (B32.truncate(given) >= size).into());
                self.emit_if(is_whole, whole);
            }
            _ => return mismatch(),
        }
        self.emit(Op::Store(transfer(to, 4, words)));
        Ok(())
    }

    fn copy_in_bulk(&mut self) -> Decoded {
        let spaces = [self.space(), self.space()];
        self.modifiers.ignore(&["bulk_group", "mbarrier::complete_tx::bytes"]);
        supported_if(self.modifiers.0.is_empty() && spaces.contains(&Space::Shared))?;
        let [to, from, size, barrier @ ..] = self.operands else { return mismatch() };
        let (to, from, size) = (self.place(to, spaces[0])?, self.place(from, spaces[1])?, self.source(size, B32)?);
        self.emit(Op::Copy { to, from, size });
        barrier.first().map_or(Ok(()), |barrier| self.complete_bytes(barrier, size))
    }

    /// Reads the first `given` bytes into the words, if they are fewer than `size`, and zeroes the rest.
    fn load_part(&mut self, from: Place, words: &[Reg], given: Reg, size: u64) {
        let (zero, wanted) = (self.constant(0), self.temporary());
        let bytes = [(); 4].map(|()| self.temporary());
        for (index, &word) in words.iter().enumerate() {
            for (position, byte) in (4 * index as u64..).zip(bytes) {
                self.copy(byte, zero);
                self.map(wanted, [given], move |[given]| (position + 1..size).contains(&B32.truncate(given)).into());
                let place = Place { offset: from.offset.wrapping_add(position), ..from };
                self.emit_if(wanted, Op::Load(transfer(place, 1, smallvec![byte])));
            }
            self.pack(word, &bytes, 8);
        }
    }

    pub fn fence(&mut self) -> Decoded {
        // Memory has only one view here, so a fence between proxies has nothing to do.
        if self.modifiers.take("proxy") {
            self.modifiers.0.clear();
            return Ok(());
        }
        self.modifiers.ignore(&["sc", "acq_rel", "acquire", "release"]);
        let scope = self.scope();
        self.emit(Op::Fence(scope));
        Ok(())
    }

    pub fn stack(&mut self, name: &str) -> Decoded {
        let kind = self.integer_type()?;
        let op = match (name, self.operands) {
            ("stackrestore", [from]) => Op::Unreserve(self.source(from, kind)?),
            ("stacksave", [to]) => {
                Op::Reserve { to: self.destination(to, kind)?, size: self.constant(0), alignment: 1 }
            }
            ("alloca", [to, size, rest @ ..]) => {
                let alignment = match rest {
                    [] => 8,
                    [Operand::Literal(Literal::Integer(it))] if it.is_power_of_two() && *it <= 1 << 23 => *it,
                    _ => return invalid("Illegal alignment"),
                };
                let size = self.source(size, kind)?;
                Op::Reserve {
                    to: self.destination(to, kind)?,
                    size: self.derive([size], move |[it]| kind.truncate(it)),
                    alignment,
                }
            }
            _ => return Err(Problem::Unsupported),
        };
        self.emit(op);
        Ok(())
    }
}
