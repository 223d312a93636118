//! Atomic updates of memory.

use rustc_hash::{FxHashMap, FxHashSet};

use super::float::extreme;
use super::opcode::Type;
use super::operands::{Fit, Role, mismatch};
use super::{Decoded, Decoder, Problem, supported_if};
use crate::code::{Atomic, Op, Regs, Update};
use crate::float::{Format, NEAREST, Operation, double_result, single, single_result};
use crate::registers::Reg;

/// The usual loop around `atomicCAS` starts with a plain read. Its value is only a guess, so it is no race.
#[derive(Default)]
pub struct Guesses {
    compared: Vec<Reg>,
    /// The registers that each one is moved from.
    pub moves: FxHashMap<Reg, Vec<Reg>>,
}

impl Guesses {
    /// Those whose value a compare-and-swap may be given to compare with.
    pub fn registers(mut self) -> FxHashSet<Reg> {
        let mut found = FxHashSet::default();
        while let Some(register) = self.compared.pop() {
            found.insert(register);
            self.compared.extend(self.moves.remove(&register).unwrap_or_default());
        }
        found
    }
}

impl Decoder<'_> {
    pub fn atomic(&mut self, has_result: bool) -> Decoded {
        self.ignore_caches();
        self.order();
        self.modifiers.ignore(&["noftz"]);
        let name = self.modifiers.required(&["add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"])?;
        let (space, count, kind) = (self.space(), self.vector_length(), self.modifiers.wide_type()?);
        supported_if(self.modifiers.0.is_empty() && kind.bits >= 16 && kind.width() as usize * count <= 128)?;
        let Some((to, [place, values @ ..])) = self.operands.split_at_checked(has_result.into()) else {
            return mismatch();
        };
        if values.len() != 1 + usize::from(name == "cas") {
            return mismatch();
        }
        let mut operands = [Regs::new(), Regs::new()];
        for (rows, value) in operands.iter_mut().zip(values) {
            *rows = self.vector(value, kind, count, Fit::Exact, Role::Source)?;
        }
        let results = match to {
            [to] => self.vector(to, kind, count, Fit::Exact, Role::Destination)?,
            _ => Regs::from_elem(Reg::SINK, operands[0].len()),
        };
        let place = self.place(place, space)?;
        let update: Update = match name {
            "exch" => Box::new(|_, [new, _], _| new),
            "cas" => {
                self.guesses.compared.push(operands[0][0]);
                Box::new(|old, [expected, new], _| if old == expected { new } else { old })
            }
            _ => {
                supported_if(kind.bits <= 64)?;
                let (element, bits) = (element_update(name, kind)?, kind.width() * count as u32);
                Box::new(move |old, [value, _], is_global| {
                    (0..bits).step_by(kind.bits as usize).fold(0, |new, shift| {
                        let [old, value] = [old, value].map(|it| kind.truncate((it >> shift) as u64));
                        new | u128::from(kind.truncate(element(kind, old, value, is_global))) << shift
                    })
                })
            }
        };
        let width = kind.width().min(64) as usize / 8;
        self.emit(Op::Atomic(Box::new(Atomic { place, width, results, operands, update, reads: name != "exch" })));
        Ok(())
    }
}

/// From the type, the old value, the operand and whether the memory is global.
type ElementUpdate = fn(Type, u64, u64, bool) -> u64;

fn element_update(name: &str, kind: Type) -> Decoded<ElementUpdate> {
    fn format(kind: Type) -> Format {
        kind.format().unwrap_or(Format::Single)
    }
    Ok(match (name, kind.format()) {
        ("add", None) => |_, old, value, _| old.wrapping_add(value),
        ("min", None) => |kind, old, value, _| kind.value(old).min(kind.value(value)) as u64,
        ("max", None) => |kind, old, value, _| kind.value(old).max(kind.value(value)) as u64,
        ("inc", None) => |_, old, limit, _| if old >= limit { 0 } else { old + 1 },
        ("dec", None) => |_, old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        ("and", None) => |_, old, value, _| old & value,
        ("or", None) => |_, old, value, _| old | value,
        ("xor", None) => |_, old, value, _| old ^ value,
        // The unit that adds singles in global memory flushes subnormals.
        ("add", Some(Format::Single)) => |_, old, value, is_global| {
            let flushed = |bits| Format::Single.flushed(bits, is_global);
            flushed(single_result(single(flushed(old)) + single(flushed(value))))
        },
        // And it passes on a signalling NaN as it is.
        ("add", Some(Format::Double)) => |_, old, value, is_global| {
            let nan = [value, old].into_iter().find(|&it| is_global && Format::Double.is_nan(it));
            nan.unwrap_or_else(|| double_result(f64::from_bits(old) + f64::from_bits(value), [value, old]))
        },
        ("add", Some(_)) => |kind, old, value, _| format(kind).compute(Operation::Add, [old, value, 0], NEAREST),
        ("min", Some(_)) => |kind, old, value, _| extreme(format(kind), [old, value], false, false),
        ("max", Some(_)) => |kind, old, value, _| extreme(format(kind), [old, value], true, false),
        _ => return Err(Problem::Unsupported),
    })
}
