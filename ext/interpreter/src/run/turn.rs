//! One warp's turn: the loop that runs instructions.

use std::time::{SystemTime, UNIX_EPOCH};

use super::Grid;
use super::block::{BARRIERS, Common};
use super::warp::{Path, State, Warp};
use crate::address::{self, Stack};
use crate::code::{Barrier, Control, Fetched, Op};
use crate::memory::Memory;
use crate::program::Program;
use crate::registers::{LANES, Mask, Reg, Registers, Row, first_lane, lanes_where};
use crate::report::{Fault, FaultKind, bytes};

/// The steps after which a turn ends.
const QUANTUM: u64 = 1024;
/// A path that uses up this many turns lets the warp's other paths run.
const TURNS_PER_PATH: u32 = 16;
/// Counting steps makes clocks the same on every run. This is about as long as a step takes.
const CYCLES_PER_STEP: u64 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// No lane can go on.
    Blocked,
    Polling,
    Busy,
}

/// A fault, before it has its line.
pub struct Stop {
    pub kind: FaultKind,
    pub lane: usize,
    pub what: String,
}

pub type Step<T = ()> = Result<T, Box<Stop>>;

#[cold]
pub fn stop<T>(kind: FaultKind, lane: usize, what: impl Into<String>) -> Step<T> {
    Err(Box::new(Stop { kind, lane, what: what.into() }))
}

/// The lanes that run an instruction, and where they are.
#[derive(Clone, Copy)]
pub struct Active {
    pub mask: Mask,
    pub frame: usize,
    pub site: u32,
}

/// Why a path stopped running by itself.
enum Pause<'a> {
    /// Another may have to run first.
    Choice,
    Polling,
    Control(&'a Control),
}

pub struct Turn<'a> {
    pub program: &'a Program,
    pub grid: &'a mut Grid,
    pub memory: &'a mut dyn Memory,
    pub block: &'a mut Common,
    pub warp: &'a mut Warp,
}

impl<'a> Turn<'a> {
    pub fn take(mut self) -> Result<Outcome, Fault> {
        let end = self.grid.steps + QUANTUM;
        while let Some((mut path, meeting)) = self.warp.pick() {
            let is_polling = self.run(&mut path, meeting, end).map_err(|stop| self.fault(path.pc, *stop))?;
            if is_polling {
                return Ok(Outcome::Polling);
            }
            if self.grid.steps >= end && self.warp.is_ready() {
                self.warp.long_turns = self.warp.long_turns.wrapping_add(1);
                if self.warp.long_turns.is_multiple_of(TURNS_PER_PATH) {
                    self.warp
                        .paths
                        .iter_mut()
                        .filter(|it| it.mask & path.mask != 0)
                        .for_each(|it| it.is_deferred = true);
                }
                return Ok(Outcome::Busy);
            }
        }
        Ok(Outcome::Blocked)
    }

    /// Runs a path until it pauses, and puts its lanes back among the warp's paths. Tells whether it polls.
    fn run(&mut self, path: &mut Path, meeting: u32, end: u64) -> Step<bool> {
        self.provide_rows(path.frame, path.mask)?;
        let mut rows = std::mem::take(&mut self.warp.frames[path.frame].rows);
        let pause =
            self.follow(path, &mut Registers { rows: &mut rows, constants: &self.program.constants }, meeting, end);
        self.warp.frames[path.frame].rows = rows;
        match pause? {
            Pause::Choice => self.warp.paths.push(*path),
            Pause::Control(control) => self.control(*path, control)?,
            Pause::Polling => {
                self.warp.paths.push(Path { is_deferred: true, ..*path });
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn follow(&mut self, path: &mut Path, registers: &mut Registers, meeting: u32, end: u64) -> Step<Pause<'a>> {
        let code = &self.program.code[..];
        while path.pc < meeting {
            let instruction = &code[path.pc as usize];
            self.grid.steps += 1;
            let mask = match instruction.guard {
                None => path.mask,
                Some(guard) => {
                    path.mask & (registers.truth(guard.predicate) ^ Mask::from(guard.negated).wrapping_neg())
                }
            };
            let active = Active { mask, frame: path.frame, site: instruction.site };
            match &instruction.op {
                _ if mask == 0 => {}
                Op::Compute(compute) => compute(registers, mask),
                &Op::Fetch(to, what) => self.fetch(registers, to, what, active),
                Op::Load(transfer) => self.load(registers, transfer, active)?,
                Op::Store(transfer) => self.store(registers, transfer, active)?,
                &Op::Copy { to, from, size } => self.copy(registers, to, from, size, active)?,
                Op::Sample(sample) => self.sample(registers, sample, mask)?,
                Op::Atomic(atomic) => self.atomic(registers, atomic, active)?,
                &Op::Fence(scope) => {
                    self.block.check.iter_mut().for_each(|it| it.clocks.fence(self.warp.number, mask, scope))
                }
                Op::Sleep => self.warp.has_polled = true,
                &Op::Reserve { to, size, alignment } => self.reserve(registers, to, size, alignment, active)?,
                &Op::Unreserve(from) => self.unreserve(registers.get(from)[first_lane(mask)], active),
                Op::Control(control) => return Ok(Pause::Control(control)),
                &Op::Branch(target) => {
                    let (next, loops) = (path.pc + 1, target <= path.pc);
                    let has_polled = loops && std::mem::take(&mut self.warp.has_polled);
                    path.pc = target;
                    if mask != path.mask {
                        self.warp.paths.push(Path { pc: next, mask: path.mask & !mask, ..*path });
                        path.mask = mask;
                        return Ok(Pause::Choice);
                    }
                    if has_polled {
                        return Ok(Pause::Polling);
                    }
                    if loops && self.grid.steps >= end {
                        return Ok(Pause::Choice);
                    }
                    continue;
                }
            }
            path.pc += 1;
        }
        Ok(Pause::Choice)
    }

    fn control(&mut self, path: Path, control: &Control) -> Step {
        let lane = first_lane(path.mask);
        match control {
            Control::Call(call) => return self.call(path, call),
            Control::Trap => return stop(FaultKind::Failure, lane, "a trap"),
            Control::Barrier(barrier) => return self.wait_at(path, barrier),
            Control::BranchTable(index, targets) => {
                for (index, mask) in self.groups(path, *index, u32::MAX.into()) {
                    let Some(&pc) = targets.get(index as usize) else {
                        let what = format!("a branch to entry {index} of a table of {}", targets.len());
                        return stop(FaultKind::InvalidProgramCounter, first_lane(mask), what);
                    };
                    self.warp.paths.push(Path { pc, mask, ..path });
                }
                return Ok(());
            }
            Control::Return if path.frame != 0 => return self.give_back(path),
            Control::Return | Control::Exit => self.warp.exit(path),
            Control::Collective(collective) => self.warp.arrive(path, collective, self.program),
        }
        if !self.warp.paths.is_empty() {
            self.warp.complete_collectives(self.program, self.block.check.as_mut().map(|check| &mut check.clocks));
        }
        Ok(())
    }

    /// Divides a path's lanes by these bits of a register.
    pub fn groups(&mut self, path: Path, register: Reg, bits: u64) -> impl Iterator<Item = (u64, Mask)> + use<> {
        let (values, mut rest): (Row, _) =
            (*self.warp.frames[path.frame].registers(self.program).get(register), path.mask);
        std::iter::from_fn(move || {
            let value = values[first_lane(rest)] & bits;
            let mask = lanes_where(rest, |lane| values[lane] & bits == value);
            rest &= !mask;
            (mask != 0).then_some((value, mask))
        })
    }

    fn wait_at(&mut self, path: Path, barrier: &Barrier) -> Step {
        let (registers, lane) = (self.warp.frames[path.frame].registers(self.program), first_lane(path.mask));
        let read = |register: Reg| registers.get(register)[lane] as u32 as usize;
        let (number, threads) = (read(barrier.number), barrier.threads.map(read));
        if number >= BARRIERS {
            return stop(
                FaultKind::IllegalInstruction,
                lane,
                format!("barrier {number}, of which a block has {BARRIERS}"),
            );
        }
        if let Some(threads) = threads.filter(|&threads| threads == 0 || threads % LANES != 0) {
            return stop(
                FaultKind::IllegalInstruction,
                lane,
                format!("a barrier for {threads} threads, which is not whole warps"),
            );
        }
        let meeting = &mut self.block.meetings[number];
        meeting.expected_warps = threads.map(|threads| threads / LANES);
        if let Some(vote) = &barrier.vote {
            meeting.voters += path.mask.count_ones();
            meeting.ayes += (registers.truth(vote.predicate) & path.mask).count_ones();
        }
        self.warp.paths.push(Path { state: State::AtBarrier(number), is_deferred: false, ..path });
        Ok(())
    }

    fn fetch(&mut self, registers: &mut Registers, to: Reg, what: Fetched, active: Active) {
        let (grid, launch) = (&*self.grid, &self.grid.launch);
        let value = match what {
            Fetched::Thread(axis) => {
                let indices = &grid.thread_indices[self.warp.number * LANES..];
                return registers.set(to, active.mask, |lane| indices[lane][axis].into());
            }
            Fetched::Lane => return registers.set(to, active.mask, |lane| lane as u64),
            Fetched::BlockSize(axis) => launch.block[axis].into(),
            Fetched::Block(axis) => self.block.index[axis].into(),
            Fetched::GridSize(axis) => launch.grid[axis].into(),
            Fetched::Warp => self.warp.number as u64,
            Fetched::Multiprocessor => self.block.number % launch.multiprocessors as u64,
            Fetched::Multiprocessors => launch.multiprocessors as u64,
            Fetched::ActiveMask => active.mask.into(),
            Fetched::Clock => grid.steps * CYCLES_PER_STEP,
            Fetched::Nanoseconds => SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64,
            Fetched::DynamicShared => launch.dynamic_shared as u64,
            Fetched::TotalShared => (launch.dynamic_shared + grid.kernel().static_shared) as u64,
            Fetched::GridWorkspace => u64::from(launch.is_cooperative) * address::GRID,
            Fetched::Argument { offset, size, signed } => {
                super::access::read(&launch.arguments[offset..][..size], signed)
            }
            Fetched::Global(variable) => launch.variables[variable],
            Fetched::Shared(variable) => address::slot_start(grid.slot_of(variable)),
            Fetched::Stack(stack, offset) => {
                stack.start() + (self.warp.frames[active.frame].base[stack as usize] + offset) as u64
            }
        };
        registers.set(to, active.mask, |_| value);
    }

    /// All the lanes of a call share its frame, so it takes what the greediest asks for.
    fn reserve(&mut self, registers: &mut Registers, to: Reg, size: Reg, alignment: u64, active: Active) -> Step {
        let top = &mut self.warp.frames[active.frame].top[Stack::Locals as usize];
        let start = top.next_multiple_of(alignment as usize);
        let size = crate::registers::lanes(active.mask).map(|lane| registers.get(size)[lane]).max().unwrap_or(0);
        if size.saturating_add(start as u64) > Stack::LIMIT as u64 {
            let what = format!("an alloca of {}, which overflows the thread's stack", bytes(size));
            return stop(FaultKind::StackOverflow, first_lane(active.mask), what);
        }
        *top = start + size as usize;
        registers.set(to, active.mask, |_| Stack::Locals.start() + start as u64);
        Ok(())
    }

    fn unreserve(&mut self, address: u64, active: Active) {
        let (frame, locals) = (&mut self.warp.frames[active.frame], Stack::Locals as usize);
        let top = (address as u32 as usize).wrapping_sub(Stack::Locals.start() as usize);
        if active.mask == frame.lanes && (frame.base[locals]..frame.top[locals]).contains(&top) {
            frame.top[locals] = top;
        }
    }

    /// Fails if the launch has taken more host memory than it may.
    #[inline]
    pub fn check_room(&self, mask: Mask) -> Step {
        let (held, limit) = (self.grid.held, self.grid.launch.memory_limit);
        if held <= limit {
            return Ok(());
        }
        let what = format!("simulating the launch needs more than {} of host memory", bytes(limit as u64));
        stop(FaultKind::OutOfResources, first_lane(mask), what)
    }

    pub fn provide_rows(&mut self, frame: usize, mask: Mask) -> Step {
        let needed = self.program.functions[self.warp.frames[frame].function].rows;
        let missing = needed.saturating_sub(self.warp.frames[frame].rows.len());
        if missing > 0 {
            self.grid.held += missing * size_of::<Row>();
            self.grid.steps += missing as u64 / 8;
            self.check_room(mask)?;
            self.warp.frames[frame].rows.resize(needed, [0; LANES]);
        }
        Ok(())
    }
}
