//! A warp: the paths that its lanes have taken, and the calls that they are in.
//!
//! The path that is furthest behind runs first, so that it catches up with the others and merges with them. A path that
//! waits in a loop is deferred, so that the lane that it waits for can run.

use std::cmp::Reverse;

use super::storage::Storage;
use crate::check::Clocks;
use crate::code::{Collective, Control, Function, Op};
use crate::program::Program;
use crate::registers::{LANES, Mask, Registers, Row, first_lane, lanes, lanes_where};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Ready,
    AtCollective,
    AtBarrier(usize),
}

/// Lanes that are at one instruction of one call.
#[derive(Clone, Copy)]
pub struct Path {
    pub pc: u32,
    pub mask: Mask,
    pub frame: usize,
    pub state: State,
    pub is_deferred: bool,
}

/// One call of a function.
#[derive(Default)]
pub struct Frame {
    pub function: usize,
    pub rows: Vec<Row>,
    /// The lanes that have not left it.
    pub lanes: Mask,
    /// The caller's frame, and its instruction. `None` for the kernel.
    pub caller: Option<(usize, u32)>,
    pub depth: usize,
    /// Where its part of each stack starts and ends.
    pub base: [usize; 2],
    pub top: [usize; 2],
}

impl Frame {
    pub fn registers<'a>(&'a mut self, program: &'a Program) -> Registers<'a> {
        Registers { rows: &mut self.rows, constants: &program.constants }
    }
}

pub struct Warp {
    pub number: usize,
    /// The lanes that have not exited.
    pub live: Mask,
    pub paths: Vec<Path>,
    pub frames: Vec<Frame>,
    pub free_frames: Vec<usize>,
    /// Each lane's two stacks. It stays empty until one is used, and each grows only as far as it is used.
    pub stacks: Vec<[Storage; 2]>,
    /// Whether the running path has looked at memory that others may change, since it last looped.
    pub has_polled: bool,
    /// How many turns have run out.
    pub long_turns: u32,
    /// What the lanes at a collective brought, and whom each waits for.
    brought: [Row; 3],
    members: [Mask; LANES],
}

impl Warp {
    pub fn new(number: usize) -> Self {
        let (paths, free_frames, stacks, brought, members) = Default::default();
        let frames = vec![Frame::default()];
        Self { number, live: 0, paths, frames, free_frames, stacks, has_polled: false, long_turns: 0, brought, members }
    }

    pub fn start(&mut self, live: Mask, index: usize, kernel: &Function) {
        (self.live, self.has_polled, self.long_turns) = (live, false, 0);
        self.paths.push(Path {
            pc: kernel.entry.unwrap_or(0),
            mask: live,
            frame: 0,
            state: State::Ready,
            is_deferred: false,
        });
        let first = &mut self.frames[0];
        (first.function, first.lanes, first.top) = (index, live, kernel.frame);
        self.stacks.iter_mut().flatten().for_each(|stack| stack.forget_from(0));
    }

    pub fn is_ready(&self) -> bool {
        self.paths.iter().any(|path| path.state == State::Ready)
    }

    /// The barrier that all its lanes are at, if there is one.
    pub fn barrier(&self) -> Option<usize> {
        let state @ State::AtBarrier(number) = self.paths.first()?.state else { return None };
        self.paths.iter().all(|path| path.state == state).then_some(number)
    }

    /// Takes the path to run next out of the list. With it comes the instruction at which it may meet another.
    pub fn pick(&mut self) -> Option<(Path, u32)> {
        if let [only] = self.paths[..] {
            let path = Path { is_deferred: false, ..only };
            return self.paths.pop_if(|path| path.state == State::Ready).map(|_| (path, u32::MAX));
        }
        let ready = self.paths.iter().filter(|path| path.state == State::Ready);
        let mut path = *ready.min_by_key(|path| (path.is_deferred, Reverse(self.frames[path.frame].depth), path.pc))?;
        if std::mem::take(&mut path.is_deferred) {
            self.paths.iter_mut().for_each(|path| path.is_deferred = false);
        }
        let mut meeting = u32::MAX;
        self.paths.retain(|other| {
            if other.state != State::Ready || other.frame != path.frame || other.pc < path.pc {
                return true;
            }
            if other.pc == path.pc {
                (path.mask, path.is_deferred) = (path.mask | other.mask, path.is_deferred | other.is_deferred);
            } else {
                meeting = meeting.min(other.pc);
            }
            other.pc != path.pc
        });
        Some((path, meeting))
    }

    /// Takes lanes out of a call.
    pub fn leave_frame(&mut self, frame: usize, mask: Mask) {
        self.frames[frame].lanes &= !mask;
        if self.frames[frame].lanes == 0 && frame != 0 {
            self.free_frames.push(frame);
        }
    }

    pub fn exit(&mut self, path: Path) {
        self.live &= !path.mask;
        let mut next = Some(path.frame);
        while let Some(frame) = next {
            self.leave_frame(frame, path.mask);
            next = self.frames[frame].caller.map(|(caller, _)| caller);
        }
    }

    pub fn arrive(&mut self, path: Path, collective: &Collective, program: &Program) {
        let registers = self.frames[path.frame].registers(program);
        for (brought, &input) in self.brought.iter_mut().zip(&collective.inputs) {
            let values = registers.get(input);
            lanes(path.mask).for_each(|lane| brought[lane] = values[lane]);
        }
        let members = collective.members.map(|members| registers.get(members));
        lanes(path.mask)
            .for_each(|lane| self.members[lane] = members.map_or(path.mask, |it| it[lane] as Mask) | 1 << lane);
        self.paths.push(Path { state: State::AtCollective, ..path });
    }

    /// Lets every group go on whose members have all arrived or exited.
    pub fn complete_collectives(&mut self, program: &Program, mut clocks: Option<&mut Clocks>) {
        let waiting =
            self.paths.iter().filter(|path| path.state == State::AtCollective).fold(0, |all, path| all | path.mask);
        let (mut unseen, mut complete, mut groups) = (waiting, 0, [0; LANES]);
        while unseen != 0 {
            let group = self.members[first_lane(unseen)] & self.live;
            let present = lanes_where(unseen, |lane| self.members[lane] & self.live == group);
            unseen &= !present;
            if present == group {
                complete |= group;
                lanes(group).for_each(|lane| groups[lane] = group);
            }
        }
        let mut unordered = complete;
        for index in 0..self.paths.len() {
            let path = self.paths[index];
            let Op::Control(Control::Collective(collective)) = &program.code[path.pc as usize].op else { continue };
            let mask = path.mask & complete;
            if mask == 0 {
                continue;
            }
            let mut registers = self.frames[path.frame].registers(program);
            for lane in lanes(mask) {
                if let Some(exchange) = &collective.exchange {
                    let results = exchange(lane, groups[lane], &self.brought);
                    collective
                        .outputs
                        .iter()
                        .zip(results)
                        .for_each(|(&to, result)| registers.get_mut(to)[lane] = result);
                } else if let Some(clocks) = clocks.as_mut().filter(|_| unordered >> lane & 1 == 1) {
                    clocks.synchronize_lanes(self.number, groups[lane], groups[lane] == self.live);
                    unordered &= !groups[lane];
                }
            }
            self.paths[index] = Path { pc: path.pc + 1, mask, state: State::Ready, is_deferred: false, ..path };
            if mask != path.mask {
                self.paths.push(Path { mask: path.mask & !mask, ..path });
            }
        }
    }
}
