//! Barriers in shared memory, which `cuda::barrier` and `cuda::pipeline` are made of.
//!
//! A barrier's word is opaque to programs. Here it has the pending arrivals, the expected ones and the phase. A token is
//! the word as an arrival found it.

use sgc_image::ptx::Operand;
use smallvec::smallvec;

use super::memory::transfer;
use super::opcode::{B32, B64, PRED};
use super::operands::mismatch;
use super::{Decoded, Decoder, supported_if};
use crate::code::{Atomic, Op, Place, Regs, Scope, Transfer};
use crate::registers::Reg;

const COUNT_BITS: u32 = 20;
const COUNT: u64 = (1 << COUNT_BITS) - 1;
const PHASE: u64 = 1 << 63;

fn after_arrivals(word: u64, count: u64, drops: bool) -> u64 {
    let expected = (word >> COUNT_BITS).wrapping_sub(if drops { count } else { 0 }) & COUNT;
    match word.wrapping_sub(count) & COUNT {
        0 => !word & PHASE | expected << COUNT_BITS | expected,
        pending => word & PHASE | expected << COUNT_BITS | pending,
    }
}

impl<'a> Decoder<'a> {
    pub fn mbarrier(&mut self) -> Decoded {
        let names = ["init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "pending_count"];
        let (name, by_parity) = (self.modifiers.required(&names)?, self.modifiers.take("parity"));
        self.modifiers.ignore(&["b64", "noComplete", "release", "acquire", "relaxed", "cta"]);
        let space = self.space();
        supported_if(self.modifiers.0.is_empty())?;
        match (name, self.operands) {
            ("inval", [_]) => {}
            ("pending_count", _) => self.compute(B32, [B64], |[token]| token & COUNT)?,
            ("init", [place, count]) => {
                let (place, count) = (self.place(place, space)?, self.source(count, B32)?);
                let word = self.derive([count], |[count]| (count & COUNT) << COUNT_BITS | count & COUNT);
                self.emit(Op::Store(transfer(place, 8, smallvec![word])));
            }
            ("arrive" | "arrive_drop", [token, place, count @ ..]) => {
                let (token, place) = (self.destination(token, B64)?, self.place(place, space)?);
                self.arrive(token, place, count.first(), name == "arrive_drop")?;
            }
            ("test_wait" | "try_wait", [to, place, token, ..]) => {
                let (to, place, word) = (self.destination(to, PRED)?, self.place(place, space)?, self.temporary());
                let token = self.source(token, if by_parity { B32 } else { B64 })?;
                self.emit(Op::Load(Transfer { strong: true, ..transfer(place, 8, smallvec![word]) }));
                self.map(to, [word, token], move |[word, token]| {
                    word >> 63 ^ if by_parity { token } else { token >> 63 }
                });
            }
            _ => return mismatch(),
        }
        Ok(())
    }

    fn arrive(&mut self, token: Reg, place: Place, count: Option<&Operand<'a>>, drops: bool) -> Decoded {
        let count = count.map(|count| self.source(count, B32)).transpose()?.unwrap_or_else(|| self.constant(1));
        self.emit(Op::Fence(Scope::Block));
        self.emit(Op::Atomic(Box::new(Atomic {
            place,
            width: 8,
            results: smallvec![token],
            operands: [smallvec![count], Regs::new()],
            update: Box::new(move |word, [count, _], _| after_arrivals(word as u64, count as u64, drops).into()),
            reads: true,
        })));
        Ok(())
    }

    /// `cp.async.mbarrier.arrive`. The copies are over, so unless it is `.noinc` its two counts cancel out.
    pub fn arrive_after_copies(&mut self) -> Decoded {
        self.modifiers.ignore(&["async", "arrive", "b64"]);
        let (space, [place]) = (self.space(), self.exactly()?);
        let (place, counts) = (self.place(place, space)?, self.modifiers.take("noinc"));
        self.arrive(Reg::SINK, place, Some(&Operand::Literal(sgc_image::ptx::Literal::Integer(counts.into()))), false)
    }
}
