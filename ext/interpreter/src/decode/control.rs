//! Branches, calls and a block's barriers.

use sgc_image::ptx::{Operand, Statement};

use super::opcode::{B32, PRED, Type};
use super::operands::mismatch;
use super::scopes::Binding;
use super::{Decoded, Decoder, invalid, supported_if};
use crate::address::Stack;
use crate::code::{Barrier, Call, Callee, Control, Op, Slot, Vote};

impl<'a> Decoder<'a> {
    pub fn flow(&mut self, name: &str) -> Decoded {
        self.modifiers.ignore(&["uni", "idx", "u32"]);
        let op = match (name, self.operands) {
            ("bra", [Operand::Name(label)]) => Op::Branch(self.label(label)?),
            ("brx", [index, Operand::Name(list)]) => {
                let Some(Binding::Targets(list)) = self.lookup(list) else { return mismatch() };
                let Statement::Targets(_, labels) = &self.body[list] else { return mismatch() };
                let targets = labels.iter().map(|label| self.label(label)).collect::<Decoded<_>>()?;
                Op::Control(Control::BranchTable(self.source(index, B32)?, targets))
            }
            ("ret", []) => Op::Control(Control::Return),
            ("exit", []) => Op::Control(Control::Exit),
            ("trap" | "brkpt", []) => Op::Control(Control::Trap),
            ("nanosleep", [time]) => self.source(time, B32).map(|_| Op::Sleep)?,
            _ => return mismatch(),
        };
        self.emit(op);
        Ok(())
    }

    fn label(&self, name: &'a str) -> Decoded<u32> {
        match self.lookup(name) {
            Some(Binding::Label(label)) => Ok(label),
            _ => invalid(format!("Unknown label '{name}'")),
        }
    }

    pub fn call(&mut self) -> Decoded {
        self.modifiers.ignore(&["uni"]);
        let (results, rest) = match self.operands {
            [Operand::List(results), rest @ ..] => (&results[..], rest),
            rest => (&[][..], rest),
        };
        let (target, name, arguments) = match rest {
            [target @ Operand::Name(name), Operand::List(arguments), ..] => (target, name, &arguments[..]),
            [target @ Operand::Name(name), ..] => (target, name, &[][..]),
            _ => return mismatch(),
        };
        let callee = if let Some(Binding::Function(index)) = self.lookup(name) {
            let callee = self.functions[index];
            if callee.is_kernel || (callee.results.len(), callee.parameters.len()) != (results.len(), arguments.len()) {
                return invalid(format!("Call does not match the declaration of '{name}'"));
            }
            self.needs.calls.push(index);
            Callee::Function(index)
        } else {
            self.needs.calls_pointer = true;
            Callee::Pointer(self.wide_source(target)?)
        };
        if results.iter().any(|result| !matches!(result, Operand::Name(_))) {
            return mismatch();
        }
        let (arguments, results) = (self.slots(arguments)?, self.slots(results)?);
        self.emit(Op::Control(Control::Call(Box::new(Call { callee, arguments, results }))));
        Ok(())
    }

    fn slots(&mut self, operands: &'a [Operand]) -> Decoded<Vec<Slot>> {
        let slot = |operand: &'a Operand| match operand {
            Operand::Name(name) => match self.lookup(name) {
                Some(Binding::Stack { stack: Stack::Parameters, offset, size }) => Ok(Slot::Parameter { offset, size }),
                Some(Binding::Register(register)) => {
                    supported_if(register.lanes == 1 && register.bits <= 64)?;
                    Ok(Slot::Register(self.row_of(register)))
                }
                _ => mismatch(),
            },
            Operand::Literal(sgc_image::ptx::Literal::Single(_)) => self.source(operand, B32).map(Slot::Register),
            _ => self.wide_source(operand).map(Slot::Register),
        };
        operands.iter().map(slot).collect()
    }

    pub fn barrier(&mut self) -> Decoded {
        supported_if(!self.modifiers.take("cluster"))?;
        self.modifiers.ignore(&["cta", "aligned"]);
        let (is_warp, name) = (self.modifiers.take("warp"), self.modifiers.required(&["sync", "arrive", "red"])?);
        if is_warp {
            let [members] = self.exactly()?;
            let members = self.source(members, B32)?;
            self.synchronize_warp(members);
            return Ok(());
        }
        let (vote, operands) = match (name, self.operands) {
            ("red", [to, operands @ .., predicate]) => {
                let (kind, tally): (Type, fn(u32, u32) -> u64) =
                    match self.modifiers.required(&["popc", "and", "or"])? {
                        "popc" => (B32, |yes, _| yes.into()),
                        "and" => (PRED, |yes, all| (yes == all).into()),
                        _ => (PRED, |yes, _| (yes > 0).into()),
                    };
                self.modifiers.next_type()?;
                (
                    Some(Vote { to: self.destination(to, kind)?, predicate: self.source(predicate, PRED)?, tally }),
                    operands,
                )
            }
            (_, operands) => (None, operands),
        };
        let (number, threads) = match operands {
            [number] => (self.source(number, B32)?, None),
            [number, threads] => (self.source(number, B32)?, Some(self.source(threads, B32)?)),
            _ => return mismatch(),
        };
        self.emit(Op::Control(Control::Barrier(Box::new(Barrier { number, threads, waits: name != "arrive", vote }))));
        Ok(())
    }
}
