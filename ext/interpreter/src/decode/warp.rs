//! Shuffles, votes, matches and reductions within a warp.

use sgc_image::ptx::Operand;

use super::opcode::{B32, PRED, Type};
use super::operands::mismatch;
use super::{Decoded, Decoder, supported_if};
use crate::code::{Collective, Control, Fetched, Op, Regs};
use crate::registers::{Mask, Reg, Row, first_lane, lanes, lanes_where};

impl Decoder<'_> {
    pub fn synchronize_warp(&mut self, members: Reg) {
        let barrier =
            Collective { members: Some(members), inputs: Regs::new(), outputs: [Reg::SINK; 2], exchange: None };
        self.emit(Op::Control(Control::Collective(Box::new(barrier))));
    }

    /// Decodes `d|p, inputs, members`. Without `.sync` there is no mask of members.
    fn collective(
        &mut self,
        result: Type,
        inputs: &[Type],
        exchange: impl Fn(usize, Mask, &[Row; 3]) -> [u64; 2] + Send + Sync + 'static,
    ) -> Decoded {
        let (to, values, members): (_, &[Operand], _) = match (self.modifiers.take("sync"), self.operands) {
            (true, [to, values @ .., members]) => (to, values, Some(self.source(members, B32)?)),
            (false, [to, values @ ..]) => (to, values, None),
            _ => return mismatch(),
        };
        if values.len() != inputs.len() {
            return mismatch();
        }
        let inputs =
            values.iter().zip(inputs).map(|(value, &kind)| self.source(value, kind)).collect::<Decoded<_>>()?;
        let (outputs, exchange) = (self.destinations(to, result)?, Some(Box::new(exchange) as _));
        self.emit(Op::Control(Control::Collective(Box::new(Collective { members, inputs, outputs, exchange }))));
        Ok(())
    }

    pub fn shuffle(&mut self) -> Decoded {
        let (mode, _) = (self.modifiers.required(&["up", "down", "bfly", "idx"])?.as_bytes()[0], self.integer_type()?);
        self.collective(B32, &[B32; 3], move |lane, group, [values, deltas, bounds]| {
            let [own, delta, clamp, segment] =
                [lane as u64, deltas[lane], bounds[lane], bounds[lane] >> 8].map(|it| it as i32 & 31);
            let bound = own & segment | clamp & !segment;
            let source = match mode {
                b'u' => own - delta,
                b'd' => own + delta,
                b'b' => own ^ delta,
                _ => own & segment | delta & !segment,
            };
            let is_in_range = if mode == b'u' { source >= bound } else { source <= bound };
            let source = if is_in_range { source as usize } else { lane };
            [if group >> source & 1 == 1 { values[source] } else { 0 }, is_in_range.into()]
        })
    }

    pub fn poll(&mut self, name: &str) -> Decoded {
        if name == "elect" {
            return self
                .collective(B32, &[], |lane, group, _| [first_lane(group) as u64, (first_lane(group) == lane).into()]);
        }
        let kind = self.modifiers.next_type()?;
        supported_if(kind.format().is_none())?;
        match name {
            "activemask" => {
                let (to, []) = self.signature(B32, [])?;
                self.emit(Op::Fetch(to, Fetched::ActiveMask));
                Ok(())
            }
            "vote" => {
                let tally: fn(Mask, Mask) -> u64 = match self.modifiers.required(&["all", "any", "uni", "ballot"])? {
                    "all" => |yes, group| (yes == group).into(),
                    "any" => |yes, _| (yes != 0).into(),
                    "uni" => |yes, group| (yes == 0 || yes == group).into(),
                    _ => |yes, _| yes.into(),
                };
                self.collective(kind, &[PRED], move |_, group, [votes, ..]| {
                    [tally(lanes_where(group, |it| votes[it] & 1 == 1), group), 0]
                })
            }
            "match" => {
                let needs_all = self.modifiers.required(&["any", "all"])? == "all";
                self.collective(B32, &[kind], move |lane, group, [values, ..]| {
                    let same = lanes_where(group, |other| kind.truncate(values[other] ^ values[lane]) == 0);
                    [if needs_all && same != group { 0 } else { same.into() }, (same == group).into()]
                })
            }
            _ => {
                let join: fn(i128, i128) -> i128 =
                    match self.modifiers.required(&["add", "min", "max", "and", "or", "xor"])? {
                        "add" => |a, b| a + b,
                        "min" => i128::min,
                        "max" => i128::max,
                        "and" => |a, b| a & b,
                        "or" => |a, b| a | b,
                        _ => |a, b| a ^ b,
                    };
                self.collective(kind, &[kind], move |_, group, [values, ..]| {
                    [lanes(group).map(|lane| kind.value(values[lane])).reduce(join).unwrap_or(0) as u64, 0]
                })
            }
        }
    }
}
