//! A resident block: the turns of its warps, and its barriers.

use super::storage::Storage;
use super::turn::{Outcome, Turn};
use super::warp::{State, Warp};
use super::{Grid, coordinates};
use crate::address::RESERVED_SLOT;
use crate::check::{BlockCheck, Clocks, Shadow, View};
use crate::code::{Control, Op};
use crate::memory::Memory;
use crate::program::Program;
use crate::registers::{ALL, LANES};
use crate::report::Fault;

pub const BARRIERS: usize = 16;
const RESERVED_SHARED: usize = 1024;

/// The threads that have come to a barrier.
#[derive(Default)]
pub struct Meeting {
    /// `None` for all that have not exited.
    pub expected_warps: Option<usize>,
    pub warps: usize,
    pub voters: u32,
    pub ayes: u32,
    view: View,
}

/// What a block's warps share.
pub struct Common {
    pub number: u64,
    pub index: [u32; 3],
    /// By slot.
    pub shared: Vec<Storage>,
    pub meetings: [Meeting; BARRIERS],
    pub check: Option<BlockCheck>,
}

pub struct Block {
    common: Common,
    warps: Vec<Warp>,
    live_warps: usize,
    cursor: usize,
    has_worked: bool,
}

/// How far a round, in which each warp gets a turn, has come.
pub enum Round {
    Unfinished,
    /// Every warp that could run only waited for memory to change.
    Polled,
    Worked,
    Ended,
}

impl Block {
    pub fn new(grid: &mut Grid) -> Self {
        let warps: Vec<_> = (0..grid.thread_indices.len().div_ceil(LANES)).map(Warp::new).collect();
        grid.held += warps.len() * size_of::<Warp>();
        let common = Common { number: 0, index: [0; 3], shared: Vec::new(), meetings: Default::default(), check: None };
        Self { common, warps, live_warps: 0, cursor: 0, has_worked: false }
    }

    pub fn start(&mut self, number: u64, grid: &mut Grid) {
        let (common, launch) = (&mut self.common, &grid.launch);
        let (program, kernel) = (&launch.program, &launch.program.kernels[launch.kernel]);
        (common.number, common.index, common.meetings) = (number, coordinates(number, launch.grid), Default::default());
        let sizes = kernel.shared.iter().map(|&variable| program.shared[variable].size);
        common.shared.resize_with(2 + sizes.len(), Storage::default);
        for (storage, size) in
            common.shared.iter_mut().zip([RESERVED_SHARED, launch.dynamic_shared].into_iter().chain(sizes))
        {
            storage.forget_from(0);
            grid.held += storage.reach(size, launch.is_checked);
            grid.steps += size as u64 / 1024;
        }
        common.shared[RESERVED_SLOT].bytes.fill(0);
        common.shared[RESERVED_SLOT].written.fill(true);
        if launch.is_checked {
            grid.held -= common.check.as_ref().map_or(0, |check| check.shadow.bytes);
            common.check = Some(BlockCheck { clocks: Clocks::new(number as u32), shadow: Shadow::default() });
        }
        for warp in &mut self.warps {
            let missing = ((warp.number + 1) * LANES).saturating_sub(grid.thread_indices.len());
            warp.start(ALL >> missing, kernel.function, &program.functions[kernel.function]);
        }
        (self.live_warps, self.cursor, self.has_worked) = (self.warps.len(), 0, false);
    }

    pub fn give_turn(&mut self, program: &Program, grid: &mut Grid, memory: &mut dyn Memory) -> Result<Round, Fault> {
        let warp = &mut self.warps[self.cursor];
        if warp.is_ready() {
            let outcome = Turn { program, grid, memory, block: &mut self.common, warp }.take()?;
            self.has_worked |= outcome != Outcome::Polling;
            self.live_warps -= usize::from(warp.live == 0);
            if outcome == Outcome::Blocked {
                self.settle(program);
            }
        }
        self.cursor += 1;
        if self.live_warps == 0 {
            return Ok(Round::Ended);
        }
        if self.cursor < self.warps.len() {
            return Ok(Round::Unfinished);
        }
        self.cursor = 0;
        if !self.warps.iter().any(Warp::is_ready) {
            return Err(super::describe::deadlock(program, grid, &self.common, &self.warps));
        }
        Ok(if std::mem::take(&mut self.has_worked) { Round::Worked } else { Round::Polled })
    }

    /// Counts the warp whose turn it was, if all its threads are at one barrier, and opens what is then complete.
    fn settle(&mut self, program: &Program) {
        let warp = &mut self.warps[self.cursor];
        if warp.live == 0 {
            return (0..BARRIERS).for_each(|number| self.open_if_complete(number, program));
        }
        let Some(number) = warp.barrier() else { return };
        let meeting = &mut self.common.meetings[number];
        meeting.warps += 1;
        if let Some(check) = self.common.check.as_mut().filter(|_| meeting.expected_warps.is_some()) {
            check.clocks.arrive(warp.number, warp.live, &mut meeting.view);
        }
        if matches!(&program.code[warp.paths[0].pc as usize].op, Op::Control(Control::Barrier(it)) if !it.waits) {
            leave(warp, meeting, program);
        }
        self.open_if_complete(number, program);
    }

    #[inline]
    fn open_if_complete(&mut self, number: usize, program: &Program) {
        let meeting = &self.common.meetings[number];
        if meeting.warps > 0 && meeting.warps >= meeting.expected_warps.unwrap_or(self.live_warps) {
            self.open(number, program);
        }
    }

    fn open(&mut self, number: usize, program: &Program) {
        let meeting = &mut self.common.meetings[number];
        let (meeting, mut clocks) = (std::mem::take(meeting), self.common.check.as_mut().map(|it| &mut it.clocks));
        if let Some(clocks) = clocks.take_if(|_| meeting.expected_warps.is_none()) {
            clocks.synchronize_block();
        }
        for warp in self.warps.iter_mut().filter(|warp| warp.barrier() == Some(number)) {
            clocks.iter_mut().for_each(|clocks| clocks.depart(warp.number, warp.live, &meeting.view));
            leave(warp, &meeting, program);
        }
    }
}

fn leave(warp: &mut Warp, meeting: &Meeting, program: &Program) {
    for path in &mut warp.paths {
        if let Op::Control(Control::Barrier(barrier)) = &program.code[path.pc as usize].op
            && let Some(vote) = &barrier.vote
        {
            let result = (vote.tally)(meeting.ayes, meeting.voters);
            warp.frames[path.frame].registers(program).set(vote.to, path.mask, |_| result);
        }
        (path.pc, path.state) = (path.pc + 1, State::Ready);
    }
}
