//! The functions that the driver provides to kernels.

use super::calls::word;
use super::turn::{Active, Step, Turn, stop};
use super::warp::Path;
use crate::code::{Builtin, Call};
use crate::registers::{first_lane, lanes};
use crate::report::FaultKind;

/// A longer string is cut off.
pub const MAX_TEXT: usize = 1 << 16;

impl Turn<'_> {
    pub fn run_builtin(&mut self, builtin: Builtin, call: &Call, path: Path) -> Step {
        for lane in lanes(path.mask) {
            let active = Active { mask: 1 << lane, frame: path.frame, site: self.program.code[path.pc as usize].site };
            let mut arguments = [0; 3];
            for (argument, &slot) in arguments.iter_mut().zip(&call.arguments) {
                *argument = word(&self.read_slot(path.frame, slot, lane));
            }
            let [first, second, _] = arguments;
            let result = match builtin {
                Builtin::Printf => self.printf(first, second, active).map_err(|mut stop| {
                    stop.what.insert_str(0, "in printf, ");
                    stop
                })?,
                Builtin::Malloc => self.memory.allocate(first as usize).unwrap_or(0),
                Builtin::Free if first == 0 || self.memory.free(first) => 0,
                Builtin::Free => {
                    let what = format!("a free of {first:#x}, which malloc did not give or which was freed before");
                    return stop(FaultKind::Failure, lane, what);
                }
                Builtin::SetCondition if self.memory.set_condition(first, second as u32 != 0) => 0,
                Builtin::SetCondition => {
                    return stop(FaultKind::Failure, lane, format!("{first:#x} is no condition of a running graph"));
                }
                Builtin::AssertFail => {
                    let condition = self.text(first, MAX_TEXT, active)?;
                    let what = format!("the assertion `{}` failed", String::from_utf8_lossy(&condition));
                    return stop(FaultKind::Assert, first_lane(active.mask), what);
                }
            };
            call.results.iter().for_each(|&slot| self.write_slot(path.frame, slot, lane, &result.to_le_bytes()));
            self.grid.steps += 8;
        }
        Ok(())
    }

    /// A C string, up to its NUL or to the limit.
    pub fn text(&mut self, address: u64, limit: usize, active: Active) -> Step<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < limit {
            match self.load_one(address.wrapping_add(text.len() as u64), 1, active)? {
                0 => break,
                byte => text.push(byte as u8),
            }
        }
        self.grid.steps += text.len() as u64;
        Ok(text)
    }
}
