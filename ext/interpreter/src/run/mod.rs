//! A launch, and the order in which its blocks run.
//!
//! One block runs at a time, to its end. More become resident only when those that are seem to wait for them.

mod access;
mod block;
mod builtin;
mod calls;
mod describe;
mod printf;
mod storage;
mod texture;
mod turn;
mod warp;
mod watch;

use std::sync::Arc;

use crate::address::{DYNAMIC_SLOT, FIRST_STATIC_SLOT};
use crate::check::LaunchCheck;
use crate::memory::Memory;
use crate::program::{Kernel, Program};
use crate::report::{Fault, Hazard};
use block::{Block, Round};
use printf::Output;
pub use printf::Printed;

/// How many sweeps in a row must do nothing but poll before more blocks start.
const IDLE_SWEEPS: u32 = 4;
/// More also start when none has ended for this many steps each, since not every wait can be told from work.
const PATIENCE: u64 = 1 << 21;
/// But only while the launch takes less host memory than this.
const MODEST_MEMORY: usize = 256 << 20;

pub struct Launch {
    pub program: Arc<Program>,
    /// An index into the program's kernels.
    pub kernel: usize,
    /// The address of each of the program's variables.
    pub variables: Arc<[u64]>,
    pub grid: [u32; 3],
    /// At most 1,024 threads in all.
    pub block: [u32; 3],
    pub dynamic_shared: usize,
    /// Laid out as the kernel's parameters are.
    pub arguments: Vec<u8>,
    pub is_cooperative: bool,
    /// Whether to look for races and reads of what nothing wrote.
    pub is_checked: bool,
    pub multiprocessors: usize,
    /// The most blocks that the device runs at once.
    pub resident_blocks: usize,
    /// The bytes of stack that the device would give to a thread, which bound how deep calls may go.
    pub stack_limit: usize,
    /// How much of `printf`'s output is kept: the latest.
    pub output_limit: usize,
    /// The host memory that registers, stacks, shared memory and checking may take.
    pub memory_limit: usize,
}

/// What all of a launch's blocks share.
struct Grid {
    launch: Launch,
    /// Instructions run, each for a whole warp.
    steps: u64,
    /// Host memory taken, apart from that for checking.
    held: usize,
    /// For each thread of a block, its index along each axis.
    thread_indices: Vec<[u32; 3]>,
    workspace: [u8; 16],
    /// Whether memory was changed since the sweep began.
    has_written: bool,
    output: Output,
    check: Option<LaunchCheck>,
}

impl Grid {
    fn kernel(&self) -> &Kernel {
        &self.launch.program.kernels[self.launch.kernel]
    }

    fn slot_of(&self, variable: usize) -> usize {
        self.kernel().shared.binary_search(&variable).map_or(DYNAMIC_SLOT, |index| FIRST_STATIC_SLOT + index)
    }
}

fn volume(extents: [u32; 3]) -> u64 {
    extents.iter().map(|&extent| u64::from(extent)).product()
}

fn coordinates(number: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [number % x, number / x % y, number / x / y].map(|index| index as u32)
}

pub struct Run {
    grid: Grid,
    resident: Vec<Block>,
    /// Ended blocks, whose memory the next ones take.
    spare: Vec<Block>,
    started: u64,
    /// How many more blocks are to start before the next sweep over the resident ones.
    wanted: usize,
    cursor: usize,
    idle_sweeps: u32,
    /// The step at which a block last started or ended.
    last_change: u64,
}

impl Run {
    pub fn new(launch: Launch) -> Self {
        let grid = Grid {
            steps: 0,
            held: 0,
            thread_indices: (0..volume(launch.block)).map(|thread| coordinates(thread, launch.block)).collect(),
            workspace: [0; 16],
            has_written: false,
            output: Output::new(launch.output_limit),
            check: launch.is_checked.then(LaunchCheck::default),
            launch,
        };
        Self {
            grid,
            resident: Vec::new(),
            spare: Vec::new(),
            started: 0,
            wanted: 1,
            cursor: 0,
            idle_sweeps: 0,
            last_change: 0,
        }
    }

    /// Runs about this many instructions, and tells whether the launch is over. How the steps are divided among calls
    /// changes nothing. It must not be called again after a fault.
    pub fn advance(&mut self, memory: &mut dyn Memory, steps: u64) -> Result<bool, Fault> {
        let (program, end) = (self.grid.launch.program.clone(), self.grid.steps.saturating_add(steps));
        while self.grid.steps < end && !self.is_over() {
            if self.wanted > 0 {
                self.start_block();
            } else if let Some(block) = self.resident.get_mut(self.cursor) {
                match block.give_turn(&program, &mut self.grid, memory)? {
                    Round::Unfinished => {}
                    Round::Polled => self.cursor += 1,
                    Round::Worked => (self.cursor, self.idle_sweeps) = (self.cursor + 1, 0),
                    Round::Ended => {
                        self.spare.push(self.resident.remove(self.cursor));
                        (self.idle_sweeps, self.last_change) = (0, self.grid.steps);
                    }
                }
            } else {
                self.end_sweep();
            }
        }
        Ok(self.is_over())
    }

    fn is_over(&self) -> bool {
        self.resident.is_empty() && self.started == volume(self.grid.launch.grid)
    }

    fn start_block(&mut self) {
        let Grid { launch, held, .. } = &self.grid;
        let has_room =
            self.resident.len() < launch.resident_blocks && (launch.is_cooperative || *held < launch.memory_limit / 2);
        if self.started == volume(launch.grid) || !(has_room || self.resident.is_empty()) {
            self.wanted = 0;
            return;
        }
        let mut block = self.spare.pop().unwrap_or_else(|| Block::new(&mut self.grid));
        block.start(self.started, &mut self.grid);
        self.resident.push(block);
        (self.started, self.wanted, self.last_change) = (self.started + 1, self.wanted - 1, self.grid.steps);
    }

    fn end_sweep(&mut self) {
        self.idle_sweeps = if std::mem::take(&mut self.grid.has_written) { 0 } else { self.idle_sweeps + 1 };
        let count = self.resident.len();
        let may_grow = self.grid.launch.is_cooperative || self.grid.held < MODEST_MEMORY;
        let is_overdue = may_grow && self.grid.steps - self.last_change > PATIENCE * count as u64;
        if count == 0 || self.idle_sweeps > IDLE_SWEEPS || is_overdue {
            (self.wanted, self.idle_sweeps) = (count.max(1), 0);
        }
        self.cursor = 0;
    }

    /// How many instructions it has run, each for a whole warp.
    pub fn steps(&self) -> u64 {
        self.grid.steps
    }

    /// What `printf` has printed since the last call.
    pub fn take_output(&mut self) -> Vec<Printed> {
        self.grid.output.take()
    }

    /// What checking has found since the last call.
    pub fn take_hazards(&mut self) -> Vec<Hazard> {
        self.grid.check.as_mut().map(|check| std::mem::take(&mut check.hazards)).unwrap_or_default()
    }
}
