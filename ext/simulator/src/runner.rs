//! Runs kernels. One that outlasts the call that starts it goes on in a thread, which lives while there is any.
//!
//! That thread holds the machine's lock, and gives it up between slices. Kernels of different streams take slices in turn.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sgc_interpreter::{FaultKind, Launch, Printed, Run};

use crate::abi::Handle;
use crate::activity::Begun;
use crate::kernel_memory::KernelMemory;
use crate::launch::Kernel;
use crate::machine::{Machine, lock, share};
use crate::print::print;
use crate::queue::Ticket;
use crate::script::Performance;
use crate::status;

/// In steps: a few tenths of a millisecond, which is the longest that another call waits.
const SLICE: u64 = 16_384;
/// The host memory that one launch may take for its registers, stacks, shared memory and checking.
const MEMORY_LIMIT: usize = 2 << 30;

/// A launch that has started.
pub struct Job {
    run: Run,
    context: Handle,
    device: usize,
    checks: Vec<usize>,
    /// `Some` once the kernel has ended, with its fault's code and text.
    ending: Option<Option<(u32, String)>>,
    output: Vec<Printed>,
    /// What is left of the graph that it is part of, if that has conditions.
    pub rest: Option<Performance>,
    pub traced: Option<Begun>,
}

pub struct Runner {
    jobs: VecDeque<(Ticket, Box<Job>)>,
    has_thread: bool,
}

impl Runner {
    pub const fn new() -> Self {
        Self { jobs: VecDeque::new(), has_thread: false }
    }

    pub fn abandon(&mut self) {
        self.jobs.clear();
    }
}

fn code_of(kind: FaultKind) -> u32 {
    match kind {
        FaultKind::IllegalAddress => status::ILLEGAL_ADDRESS,
        FaultKind::MisalignedAddress => status::MISALIGNED_ADDRESS,
        FaultKind::IllegalInstruction => status::ILLEGAL_INSTRUCTION,
        FaultKind::InvalidProgramCounter => status::INVALID_PC,
        FaultKind::StackOverflow => status::HARDWARE_STACK_ERROR,
        FaultKind::Assert => status::ASSERT,
        FaultKind::Failure | FaultKind::OutOfResources => status::LAUNCH_FAILED,
    }
}

impl Machine {
    /// Runs a launch for at most the steps that are left. Gives it back unless that was all of it.
    pub fn start(&mut self, kernel: &Kernel, checks: Vec<usize>, steps: &mut u64) -> Option<Box<Job>> {
        kernel.touch(self);
        let Ok(context) = self.contexts.get(kernel.context) else {
            self.findings.end_launch(kernel.context, checks, &[], None);
            return None;
        };
        let run = Run::new(Launch {
            program: kernel.code.program.clone(),
            kernel: kernel.code.index,
            variables: kernel.code.variables.clone(),
            grid: kernel.launch.grid,
            block: kernel.launch.block,
            dynamic_shared: kernel.launch.shared as usize,
            arguments: kernel.launch.arguments.clone(),
            is_cooperative: kernel.launch.cooperative,
            is_checked: !checks.is_empty(),
            multiprocessors: kernel.multiprocessors,
            resident_blocks: kernel.resident_blocks,
            stack_limit: context.limits.stack(),
            output_limit: context.limits.printf_buffer(),
            memory_limit: MEMORY_LIMIT,
        });
        let (context, device) = (context.handle, context.device);
        let mut job =
            Box::new(Job { run, context, device, checks, ending: None, output: Vec::new(), rest: None, traced: None });
        self.advance(&mut job, *steps);
        *steps = steps.saturating_sub(job.run.steps());
        if job.ending.is_none() || !job.output.is_empty() {
            return Some(job);
        }
        self.end(*job);
        None
    }

    fn advance(&mut self, job: &mut Job, steps: u64) {
        if job.ending.is_some() {
            return;
        }
        let mut memory = KernelMemory { machine: self, context: job.context, device: job.device };
        job.ending = match catch_unwind(AssertUnwindSafe(|| job.run.advance(&mut memory, steps))) {
            Ok(Ok(false)) => return,
            Ok(Ok(true)) => Some(None),
            Ok(Err(fault)) => Some(Some((code_of(fault.kind), fault.message))),
            Err(_) => Some(Some((status::LAUNCH_FAILED, "internal error in sgc-cuda's interpreter".to_owned()))),
        };
        job.output = job.run.take_output();
    }

    fn end(&mut self, mut job: Job) {
        job.traced.take().into_iter().for_each(|begun| self.tracer.finish(begun));
        self.findings.end_launch(job.context, job.checks, &job.run.take_hazards(), job.ending.flatten());
    }

    /// The ticket completes when the job ends. If no thread can be had, the next such job tries again.
    pub fn run_in_background(&mut self, ticket: Ticket, job: Box<Job>) {
        self.runner.jobs.push_back((ticket, job));
        if !self.runner.has_thread {
            self.runner.has_thread = std::thread::Builder::new().name("sgc-cuda-kernel".into()).spawn(work).is_ok();
        }
    }
}

fn work() {
    let mut machine = lock();
    while let Some((ticket, mut job)) = machine.runner.jobs.pop_front() {
        machine.advance(&mut job, SLICE);
        if job.ending.is_none() {
            machine.runner.jobs.push_back((ticket, job));
        } else {
            if !job.output.is_empty() {
                drop(machine);
                print(&job.output);
                machine = lock();
            }
            let rest = job.rest.take();
            machine.end(*job);
            match rest.and_then(|rest| machine.perform(rest, &mut { SLICE })) {
                Some(next) => machine.runner.jobs.push_back((ticket, next)),
                None => machine.complete(ticket),
            }
        }
        machine = share(machine);
    }
    machine.runner.has_thread = false;
}
