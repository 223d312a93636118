//! Barriers in shared memory, which `cuda::barrier` and `cuda::pipeline` are made of.
//!
//! A barrier's word is opaque to programs. Here it has the pending arrivals, the expected ones, the bytes of copies
//! that are awaited, and the phase. A token is the word as an arrival found it.

use sgc_image::ptx::Operand;
use smallvec::smallvec;

use super::memory::transfer;
use super::opcode::{B32, B64, PRED};
use super::operands::mismatch;
use super::{Decoded, Decoder, supported_if};
use crate::code::{Atomic, Op, Place, Scope, Space, Transfer};
use crate::registers::Reg;

const COUNT_BITS: u32 = 21;
const COUNT: u64 = (1 << COUNT_BITS) - 1;
const PHASE: u64 = 1 << 63;

fn updated(word: u64, arrivals: u64, more_bytes: u64, drops: bool) -> u64 {
    let expected = (word >> COUNT_BITS).wrapping_sub(if drops { arrivals } else { 0 }) & COUNT;
    match (word.wrapping_sub(arrivals) & COUNT, (word >> (2 * COUNT_BITS)).wrapping_add(more_bytes) & COUNT) {
        (0, 0) => !word & PHASE | expected << COUNT_BITS | expected,
        (pending, bytes) => word & PHASE | bytes << (2 * COUNT_BITS) | expected << COUNT_BITS | pending,
    }
}

impl<'a> Decoder<'a> {
    pub fn mbarrier(&mut self) -> Decoded {
        let names = [
            "init",
            "inval",
            "arrive",
            "arrive_drop",
            "expect_tx",
            "complete_tx",
            "test_wait",
            "try_wait",
            "pending_count",
        ];
        let name = self.modifiers.required(&names)?;
        let [by_parity, expects_bytes] = ["parity", "expect_tx"].map(|it| self.modifiers.take(it));
        self.modifiers.ignore(&["b64", "noComplete", "release", "acquire", "relaxed", "cta", "cluster"]);
        let (space, [zero, one]) = (self.space(), [0, 1].map(|it| self.constant(it)));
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
                let count = count.first().map_or(Ok(one), |count| self.source(count, B32))?;
                self.update_barrier(
                    token,
                    place,
                    if expects_bytes { [one, count] } else { [count, zero] },
                    name == "arrive_drop",
                );
            }
            ("expect_tx" | "complete_tx", [place, bytes]) => {
                let (place, bytes, completes) =
                    (self.place(place, space)?, self.source(bytes, B32)?, name == "complete_tx");
                let bytes = self.derive([bytes], move |[it]| if completes { it.wrapping_neg() } else { it });
                self.update_barrier(Reg::SINK, place, [zero, bytes], false);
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

    fn update_barrier(&mut self, token: Reg, place: Place, [arrivals, bytes]: [Reg; 2], drops: bool) {
        self.emit(Op::Fence(Scope::Block));
        self.emit(Op::Atomic(Box::new(Atomic {
            place,
            width: 8,
            results: smallvec![token],
            operands: [smallvec![arrivals], smallvec![bytes]],
            update: Box::new(move |word, [arrivals, bytes], _| {
                updated(word as u64, arrivals as u64, bytes as u64, drops).into()
            }),
            reads: true,
        })));
    }

    /// Tells a barrier that a copy of this size is over.
    pub fn complete_bytes(&mut self, barrier: &Operand<'a>, size: Reg) -> Decoded {
        let (place, zero) = (self.place(barrier, Space::Shared)?, self.constant(0));
        let bytes = self.derive([size], |[size]| size.wrapping_neg());
        self.update_barrier(Reg::SINK, place, [zero, bytes], false);
        Ok(())
    }

    /// `cp.async.mbarrier.arrive`. The copies are over, so unless it is `.noinc` its two counts cancel out.
    pub fn arrive_after_copies(&mut self) -> Decoded {
        self.modifiers.ignore(&["async", "arrive", "b64"]);
        let (space, [place]) = (self.space(), self.exactly()?);
        let (place, counts) = (self.place(place, space)?, self.modifiers.take("noinc"));
        let change = [counts.into(), 0].map(|it| self.constant(it));
        self.update_barrier(Reg::SINK, place, change, false);
        Ok(())
    }
}
