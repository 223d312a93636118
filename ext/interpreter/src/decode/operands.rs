//! Turns an instruction's operands into rows.

use sgc_image::ptx::Operand;
use smallvec::smallvec;

use super::opcode::{B64, PRED, Type};
use super::scopes::Binding;
use super::{Decoded, Decoder, Problem, invalid};
use crate::address;
use crate::code::{Fetched, Op, Place, Regs, Space};
use crate::program::function_address;
use crate::registers::{LANES, Reg};

/// How a register's width must compare with that of the instruction's type.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Exact,
    /// Loads, stores and conversions take wider ones too.
    AtLeast,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Source,
    Destination,
}

pub fn mismatch<T>() -> Decoded<T> {
    invalid("Arguments mismatch")
}

impl<'a> Decoder<'a> {
    pub fn exactly<const N: usize>(&self) -> Decoded<&'a [Operand<'a>; N]> {
        self.operands.try_into().or_else(|_| mismatch())
    }

    /// The usual form of an instruction: a destination, and then sources.
    pub fn signature<const N: usize>(&mut self, result: Type, sources: [Type; N]) -> Decoded<(Reg, [Reg; N])> {
        let Some((to, from)) = self.operands.split_first().filter(|(_, from)| from.len() == N) else {
            return mismatch();
        };
        let mut rows = [Reg::SINK; N];
        for ((row, operand), kind) in rows.iter_mut().zip(from).zip(sources) {
            *row = self.source(operand, kind)?;
        }
        Ok((self.destination(to, result)?, rows))
    }

    /// Decodes an instruction of the usual form.
    pub fn compute<const N: usize>(
        &mut self,
        result: Type,
        sources: [Type; N],
        compute: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Decoded {
        let (to, from) = self.signature(result, sources)?;
        self.map(to, from, compute);
        Ok(())
    }

    pub fn lookup(&self, name: &'a str) -> Option<Binding> {
        self.scopes.find(name).or_else(|| self.module.get(name).copied())
    }

    pub fn register(&mut self, name: &'a str, kind: Type) -> Decoded<Reg> {
        self.scalar(&Operand::Name(name), kind, Fit::Exact, Role::Destination)
    }

    pub fn source(&mut self, operand: &Operand<'a>, kind: Type) -> Decoded<Reg> {
        self.scalar(operand, kind, Fit::Exact, Role::Source)
    }

    pub fn destination(&mut self, operand: &Operand<'a>, kind: Type) -> Decoded<Reg> {
        self.scalar(operand, kind, Fit::Exact, Role::Destination)
    }

    /// `d` or `d|p`.
    pub fn destinations(&mut self, operand: &Operand<'a>, kind: Type) -> Decoded<[Reg; 2]> {
        match operand {
            Operand::Pair(pair) => Ok([self.destination(&pair[0], kind)?, self.destination(&pair[1], PRED)?]),
            _ => Ok([self.destination(operand, kind)?, Reg::SINK]),
        }
    }

    pub fn scalar(&mut self, operand: &Operand<'a>, kind: Type, fit: Fit, role: Role) -> Decoded<Reg> {
        match (operand, role) {
            (Operand::Name("_"), Role::Destination) => Ok(Reg::SINK),
            (&Operand::Name(name), _) => match self.declared_rows(name, kind, fit)?.as_deref() {
                Some(&[row]) => Ok(row),
                None if role == Role::Source => self.symbol(name).map(|(row, _)| row),
                None if self.lookup(name).is_none() => invalid(format!("Unknown symbol '{name}'")),
                _ => mismatch(),
            },
            (&Operand::Not(name), Role::Source) if kind == PRED => {
                let predicate = self.register(name, PRED)?;
                Ok(self.derive([predicate], |[value]| !value))
            }
            (&Operand::Sum(name, offset), Role::Source) => {
                let base = self.scalar(&Operand::Name(name), kind, fit, role)?;
                Ok(self.derive([base], move |[base]| base.wrapping_add(offset)))
            }
            (Operand::Literal(literal), Role::Source) => {
                let is_float = kind.format().is_some() && kind.bits >= 32;
                let Some(bits) = literal.bits(kind.width() as usize / 8, is_float) else { return mismatch() };
                Ok(self.constant(if kind == PRED { (bits != 0).into() } else { bits }))
            }
            (Operand::Vector(items), _) if items.len() == 1 => self.scalar(&items[0], kind, fit, role),
            _ => mismatch(),
        }
    }

    /// The rows of `count` values. One of 128 bits takes two.
    pub fn vector(&mut self, operand: &Operand<'a>, kind: Type, count: usize, fit: Fit, role: Role) -> Decoded<Regs> {
        let rows = match operand {
            _ if count == 1 && kind.bits <= 64 => smallvec![self.scalar(operand, kind, fit, role)?],
            Operand::Vector(items) if kind.bits <= 64 => {
                items.iter().map(|item| self.scalar(item, kind, fit, role)).collect::<Decoded<_>>()?
            }
            &Operand::Name(name) => self.declared_rows(name, kind, fit)?.unwrap_or_default(),
            _ => return mismatch(),
        };
        if rows.len() == count * kind.bits.div_ceil(64) as usize { Ok(rows) } else { mismatch() }
    }

    /// `None` unless the name is that of a declared register, or of one of its elements.
    pub fn declared_rows(&mut self, name: &'a str, kind: Type, fit: Fit) -> Decoded<Option<Regs>> {
        let (name, element) = name.split_once('.').map_or((name, None), |(name, element)| (name, Some(element)));
        let Some(Binding::Register(register)) = self.lookup(name) else { return Ok(None) };
        let first = self.row_of(register);
        let rows = match element {
            None => (0..register.lanes * register.bits.div_ceil(64) as usize).map(|row| first.plus(row)).collect(),
            Some(element) => {
                let index = ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|&it| it == element);
                let index = index.map(|index| index % 4).filter(|&index| index < register.lanes);
                smallvec![first.plus(index.ok_or(Problem::Unsupported)?)]
            }
        };
        let is_wider = fit == Fit::AtLeast && kind != PRED && register.bits > kind.width();
        if register.bits == kind.width() || is_wider { Ok(Some(rows)) } else { mismatch() }
    }

    pub fn fetch(&mut self, what: Fetched) -> Reg {
        let to = self.temporary();
        self.emit(Op::Fetch(to, what));
        to
    }

    /// The value of a special register, or the address of a variable or a function within its space.
    fn symbol(&mut self, name: &'a str) -> Decoded<(Reg, Space)> {
        Ok(match self.lookup(name) {
            None => (self.special(name)?, Space::Generic),
            Some(Binding::Global(index)) => (self.fetch(Fetched::Global(index)), Space::Global),
            Some(Binding::Shared(index)) => {
                self.needs.shared.push(index);
                (self.fetch(Fetched::Shared(index)), Space::Shared)
            }
            Some(Binding::Stack { stack, offset, .. }) => (self.fetch(Fetched::Stack(stack, offset)), Space::Local),
            Some(Binding::Argument { offset }) => (self.constant(address::ARGUMENTS + offset as u64), Space::Parameter),
            Some(Binding::Function(index)) => {
                self.needs.pointers.push(index);
                (self.constant(function_address(index)), Space::Generic)
            }
            Some(Binding::Unresolved) => {
                self.needs.unresolved.get_or_insert_with(|| name.to_owned());
                (self.constant(0), Space::Global)
            }
            Some(Binding::Unsupported) => return Err(Problem::Unsupported),
            Some(Binding::Register(_) | Binding::Label(_) | Binding::Targets(_)) => return mismatch(),
        })
    }

    pub fn place(&mut self, operand: &Operand<'a>, space: Space) -> Decoded<Place> {
        let (name, offset) = match *operand {
            Operand::Address(Some(name), offset) => (name, offset),
            Operand::Address(None, offset) => return Ok(Place { space, base: self.constant(0), offset }),
            _ => return mismatch(),
        };
        if let Some(Binding::Register(register)) = self.lookup(name) {
            let row = self.row_of(register);
            let base = match (register.bits, space) {
                (64, _) | (32, Space::Shared | Space::Local) => row,
                (32, _) => self.derive([row], |[address]| address & 0xffff_ffff),
                _ => return mismatch(),
            };
            return Ok(Place { space, base, offset });
        }
        let (base, own) = self.symbol(name)?;
        match (space, own) {
            (Space::Generic, _) | (Space::Parameter, Space::Local) => Ok(Place { space: own, base, offset }),
            _ if space == own => Ok(Place { space, base, offset }),
            _ => invalid(format!("State space mismatch for '{name}'")),
        }
    }

    pub fn wide_source(&mut self, operand: &Operand<'a>) -> Decoded<Reg> {
        self.source(operand, B64)
    }

    fn special(&mut self, name: &str) -> Decoded<Reg> {
        let (stem, axis) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|&it| it == axis);
        let mut lane_mask = |mask: fn(u64) -> u64| {
            let lane = self.fetch(Fetched::Lane);
            Ok(self.derive([lane], move |[lane]| mask(1 << (lane as usize % LANES))))
        };
        let what = match (stem, axis) {
            ("%tid", Some(axis)) => Fetched::Thread(axis),
            ("%ntid", Some(axis)) => Fetched::BlockSize(axis),
            ("%ctaid", Some(axis)) => Fetched::Block(axis),
            ("%nctaid", Some(axis)) => Fetched::GridSize(axis),
            ("%laneid", _) => Fetched::Lane,
            ("%warpid", _) => Fetched::Warp,
            ("%smid", _) => Fetched::Multiprocessor,
            ("%nsmid", _) => Fetched::Multiprocessors,
            ("%clock" | "%clock64" | "%clock_hi", _) => Fetched::Clock,
            ("%globaltimer" | "%globaltimer_lo" | "%globaltimer_hi", _) => Fetched::Nanoseconds,
            ("%dynamic_smem_size", _) => Fetched::DynamicShared,
            ("%total_smem_size" | "%aggr_smem_size", _) => Fetched::TotalShared,
            ("%envreg1" | "%envreg2", _) => Fetched::GridWorkspace,
            ("%lanemask_eq", _) => return lane_mask(|own| own),
            ("%lanemask_lt", _) => return lane_mask(|own| own - 1),
            ("%lanemask_le", _) => return lane_mask(|own| 2 * own - 1),
            ("%lanemask_gt", _) => return lane_mask(|own| !(2 * own - 1)),
            ("%lanemask_ge", _) => return lane_mask(|own| !(own - 1)),
            ("%nwarpid", _) => return Ok(self.constant(64)),
            ("%gridid", _) => return Ok(self.constant(1)),
            ("%reserved_smem_offset_1", _) => return Ok(self.constant(address::slot_start(address::RESERVED_SLOT))),
            _ if stem.starts_with("%envreg") => return Ok(self.constant(0)),
            _ if ["cluster", "%pm", "%reserved_smem", "%current_graph", "tid", "ctaid"]
                .iter()
                .any(|it| stem.contains(it)) =>
            {
                return Err(Problem::Unsupported);
            }
            _ => return invalid(format!("Unknown symbol '{name}'")),
        };
        let value = self.fetch(what);
        Ok(if stem.ends_with("_hi") || stem == "%envreg1" { self.derive([value], |[it]| it >> 32) } else { value })
    }
}
