//! Calls and returns.

use smallvec::SmallVec;

use super::turn::{Step, Turn, stop};
use super::warp::{Frame, Path};
use crate::address::{FUNCTIONS, Stack};
use crate::code::{Call, Callee, Control, Op, Slot};
use crate::registers::{LANES, Mask, first_lane, lanes};
use crate::report::{FaultKind, bytes, grouped};

/// Only a GPU's compiler knows what a call takes of its stack. No call takes as little as this.
const LEAST_FRAME: usize = 4;
/// Calls that do not recurse get a stack that fits them, whatever the limit.
const LEAST_DEPTH: usize = 256;
const FRAME_ALIGNMENT: usize = 32;

pub type Value = SmallVec<[u8; 16]>;

impl Turn<'_> {
    pub fn call(&mut self, path: Path, call: &Call) -> Step {
        let pointer = match call.callee {
            Callee::Function(index) => return self.enter(path, call, index),
            Callee::Pointer(pointer) => pointer,
        };
        for (address, mask) in self.groups(path, pointer, u64::MAX) {
            let index = address.wrapping_sub(FUNCTIONS) as usize;
            let Some(function) = self.program.functions.get(index).filter(|it| !it.is_kernel) else {
                let what = format!("a call through {address:#x}, which is the address of no function");
                return stop(FaultKind::InvalidProgramCounter, first_lane(mask), what);
            };
            if function.entry.is_some() && function.parameters.len() != call.arguments.len() {
                let what =
                    format!("a call of {} through a pointer of another type", sgc_image::source_name(&function.name));
                return stop(FaultKind::InvalidProgramCounter, first_lane(mask), what);
            }
            self.enter(Path { mask, ..path }, call, index)?;
        }
        Ok(())
    }

    fn enter(&mut self, path: Path, call: &Call, index: usize) -> Step {
        let (function, lane) = (&self.program.functions[index], first_lane(path.mask));
        let name = || sgc_image::source_name(&function.name);
        let Some(entry) = function.entry else {
            let Some(builtin) = function.builtin else {
                return stop(
                    FaultKind::InvalidProgramCounter,
                    lane,
                    format!("a call of {}, which has no body", name()),
                );
            };
            self.run_builtin(builtin, call, path)?;
            self.warp.paths.push(Path { pc: path.pc + 1, ..path });
            return Ok(());
        };
        let caller = &self.warp.frames[path.frame];
        let (depth, base) = (caller.depth + 1, caller.top.map(|top| top.next_multiple_of(FRAME_ALIGNMENT)));
        let top = [0, 1].map(|stack| base[stack] + function.frame[stack]);
        if depth > LEAST_DEPTH.max(self.grid.launch.stack_limit / LEAST_FRAME)
            || top.iter().any(|&top| top > Stack::LIMIT)
        {
            let (depth, size) = (grouped(depth as u64), bytes((top[0] + top[1]) as u64));
            let what = format!("a stack overflow: a call of {} at a depth of {depth}, with {size} of stack", name());
            return stop(FaultKind::StackOverflow, lane, what);
        }
        let frame = self.warp.free_frames.pop().unwrap_or_else(|| {
            self.warp.frames.push(Frame::default());
            self.warp.frames.len() - 1
        });
        let (rows, caller) = (std::mem::take(&mut self.warp.frames[frame].rows), Some((path.frame, path.pc)));
        self.warp.frames[frame] = Frame { function: index, rows, lanes: path.mask, caller, depth, base, top };
        self.provide_rows(frame, path.mask)?;
        for lane in lanes(path.mask) {
            let stacks = self.warp.stacks.get_mut(lane).into_iter().flatten();
            stacks.zip(base).for_each(|(stack, base)| stack.forget_from(base));
        }
        self.pass(path.mask, (path.frame, &call.arguments), (frame, &function.parameters))?;
        self.warp.paths.push(Path { pc: entry, frame, ..path });
        Ok(())
    }

    pub fn give_back(&mut self, path: Path) -> Step {
        let Frame { function, caller, .. } = self.warp.frames[path.frame];
        let Some((frame, pc)) = caller else { return Ok(()) };
        if let Op::Control(Control::Call(call)) = &self.program.code[pc as usize].op {
            self.pass(path.mask, (path.frame, &self.program.functions[function].results), (frame, &call.results))?;
        }
        self.warp.leave_frame(path.frame, path.mask);
        self.warp.paths.push(Path { pc: pc + 1, frame, ..path });
        Ok(())
    }

    fn pass(&mut self, mask: Mask, (source, from): (usize, &[Slot]), (target, to): (usize, &[Slot])) -> Step {
        for (&from, &to) in from.iter().zip(to) {
            for lane in lanes(mask) {
                let value = self.read_slot(source, from, lane);
                self.write_slot(target, to, lane, &value);
                self.grid.steps += value.len() as u64 / 256;
            }
            self.check_room(mask)?;
        }
        Ok(())
    }

    pub fn read_slot(&mut self, frame: usize, slot: Slot, lane: usize) -> Value {
        match slot {
            Slot::Register(row) => {
                Value::from_slice(&self.warp.frames[frame].registers(self.program).get(row)[lane].to_le_bytes())
            }
            Slot::Parameter { offset, size } => Value::from_slice(self.parameter(frame, offset, size, lane)),
        }
    }

    pub fn write_slot(&mut self, frame: usize, slot: Slot, lane: usize, value: &[u8]) {
        match slot {
            Slot::Register(row) => self.warp.frames[frame].registers(self.program).get_mut(row)[lane] = word(value),
            Slot::Parameter { offset, size } => {
                let length = size.min(value.len());
                self.parameter(frame, offset, length, lane).copy_from_slice(&value[..length]);
            }
        }
    }

    fn parameter(&mut self, frame: usize, offset: usize, size: usize, lane: usize) -> &mut [u8] {
        let start = self.warp.frames[frame].base[Stack::Parameters as usize] + offset;
        self.warp.stacks.resize_with(LANES, Default::default);
        let stack = &mut self.warp.stacks[lane][Stack::Parameters as usize];
        self.grid.held += stack.reach(start + size, false);
        &mut stack.bytes[start..][..size]
    }
}

/// The first eight bytes, or all if there are fewer.
pub fn word(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
