//! Work, and the order in which it runs.
//!
//! Work runs inside the call that submits it, unless it follows work that is still queued. A hold or a long kernel
//! starts such a backlog, and its end runs all that can then run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;
use std::time::Instant;

use crate::abi::Handle;
use crate::activity::Tag;
use crate::address_space::Reference;
use crate::copy::{Fill, Transfer};
use crate::interprocess::Signal;
use crate::launch::Kernel;
use crate::linalg::Routine;
use crate::machine::Machine;
use crate::nccl::Part;
use crate::runner::Job;
use crate::script::Performance;
use crate::stream::{StreamKind, Target};

/// The steps of kernels that a call runs by itself, so that small ones need no thread.
const HEAD_START: u64 = 4096;

/// Numbers work in the order of submission, so work only ever follows lower tickets.
pub type Ticket = u64;

#[derive(Clone)]
pub enum Work {
    Nothing,
    Hold,
    Stamp(Arc<OnceLock<Instant>>),
    /// One record of an interprocess event.
    Signal(Arc<Signal>, u64),
    Copy(Transfer),
    Fill(Fill),
    Routine(Routine),
    /// A launch that is captured, or only recorded.
    Kernel(Arc<Kernel>),
    /// A launch that runs, with the checks that it was submitted in.
    Run(Arc<Kernel>, Vec<usize>),
    /// The claim keeps a graph's own memory for as long as the graph has this node.
    Allocate {
        memory: Reference,
        _claim: Arc<()>,
    },
    Free(Reference),
    /// The memory stays, for the graph's next launch.
    FreeInGraph(Reference),
    /// A launch of a graph that has conditions.
    Perform(Performance),
    /// One rank's calls, which are over when the other ranks have made theirs.
    Meet(Arc<[Part]>),
    /// Work that a profiler gets a record of.
    Traced(Box<Work>, Tag),
}

impl Work {
    pub fn is_memory_node(&self) -> bool {
        matches!(self, Self::Allocate { .. } | Self::FreeInGraph(_))
    }
}

struct Queued {
    after: Vec<Ticket>,
    work: Work,
}

/// The last queued work of a stream, which may be destroyed by now.
struct Tail {
    ticket: Ticket,
    context: Handle,
    kind: StreamKind,
}

pub struct Queue {
    queued: BTreeMap<Ticket, Queued>,
    tails: BTreeMap<Handle, Tail>,
    last_ticket: Ticket,
    /// Each piece of work that must wait, under one of the tickets that it waits for.
    followers: BTreeMap<Ticket, Vec<Ticket>>,
    /// The threads to wake when any work is over.
    pub sleepers: Vec<Thread>,
}

impl Queue {
    pub const fn new() -> Self {
        Self {
            queued: BTreeMap::new(),
            tails: BTreeMap::new(),
            last_ticket: 0,
            followers: BTreeMap::new(),
            sleepers: Vec::new(),
        }
    }

    /// Whether queued work can run now. If not, it will be looked at again when that may have changed.
    fn is_due(&mut self, ticket: Ticket) -> bool {
        let Some(Queued { after, work }) = self.queued.get(&ticket) else { return false };
        match after.iter().find(|earlier| self.queued.contains_key(earlier)) {
            Some(&earlier) => self.followers.entry(earlier).or_default().push(ticket),
            None => return !matches!(work, Work::Hold),
        }
        false
    }

    pub fn are_done(&self, tickets: &[Ticket]) -> bool {
        tickets.iter().all(|ticket| !self.queued.contains_key(ticket))
    }

    /// When these are done, so is all the work that the context has now.
    pub fn tails_of(&self, context: Handle) -> Vec<Ticket> {
        self.tails.values().filter(|tail| tail.context == context).map(|tail| tail.ticket).collect()
    }

    /// The queued work that new work on this stream must follow.
    pub fn predecessors(&self, target: Target) -> Vec<Ticket> {
        let precedes = |stream: Handle, tail: &Tail| {
            stream == target.stream || (tail.context == target.context && tail.kind.is_ordered_with(target.kind))
        };
        self.tails.iter().filter(|&(&stream, tail)| precedes(stream, tail)).map(|(_, tail)| tail.ticket).collect()
    }

    pub fn has_own_work(&self, target: Target) -> bool {
        self.tails.contains_key(&target.stream)
    }

    /// The queued work that keeps this stream from being idle.
    pub fn unfinished(&self, target: Target) -> Vec<Ticket> {
        if target.kind == StreamKind::Legacy {
            return self.predecessors(target);
        }
        self.tails.get(&target.stream).map(|tail| tail.ticket).into_iter().collect()
    }
}

impl Machine {
    /// Runs, queues or captures the work. Only queued work gets a ticket.
    pub fn submit(&mut self, target: Target, work: Work) -> Option<Ticket> {
        self.submit_after(target, None, work)
    }

    pub fn submit_after(&mut self, target: Target, also_after: Option<Ticket>, work: Work) -> Option<Ticket> {
        if let Some(capture) = target.capture {
            self.capture_work(capture, target.stream, work).ok()?;
            return None;
        }
        let mut after = self.queue.predecessors(target);
        after.extend(also_after);
        let work = self.traced(work, self.tag_for(target));
        let ticket = self.schedule(after, work)?;
        if !self.queue.queued.contains_key(&ticket) {
            return None;
        }
        self.queue.tails.insert(target.stream, Tail { ticket, context: target.context, kind: target.kind });
        Some(ticket)
    }

    /// Runs or queues work that belongs to no stream.
    pub fn schedule(&mut self, after: Vec<Ticket>, work: Work) -> Option<Ticket> {
        let ticket = self.queue.last_ticket + 1;
        if self.queue.are_done(&after) && !matches!(work, Work::Hold | Work::Meet(_)) {
            let job = self.run(work, &mut { HEAD_START })?;
            self.queue.queued.insert(ticket, Queued { after, work: Work::Nothing });
            self.run_in_background(ticket, job);
            self.queue.last_ticket = ticket;
        } else {
            self.queue.queued.insert(ticket, Queued { after, work });
            self.queue.last_ticket = ticket;
            if self.queue.is_due(ticket) {
                self.complete(ticket);
            }
        }
        Some(ticket)
    }

    pub fn release_hold(&mut self, ticket: Ticket) {
        let Some(Queued { after, work: work @ Work::Hold }) = self.queue.queued.get_mut(&ticket) else { return };
        *work = Work::Nothing;
        let after = after.clone();
        if self.queue.are_done(&after) {
            self.complete(ticket);
        }
    }

    /// Ends a hold or a kernel, and runs all that can then run.
    pub fn complete(&mut self, ticket: Ticket) {
        let (mut due, mut steps, mut has_claims) = (BTreeSet::from([ticket]), HEAD_START, false);
        while let Some(ticket) = due.pop_first() {
            let Some(queued) = self.queue.queued.get_mut(&ticket) else { continue };
            let work = std::mem::replace(&mut queued.work, Work::Nothing);
            if let Work::Meet(parts) = &work {
                due.extend(self.meet(ticket, parts));
                continue;
            }
            has_claims |= matches!(work, Work::Allocate { .. });
            if let Some(job) = self.run(work, &mut steps) {
                self.run_in_background(ticket, job);
                continue;
            }
            self.queue.queued.remove(&ticket);
            let followers = self.queue.followers.remove(&ticket).unwrap_or_default();
            due.extend(followers.into_iter().filter(|&follower| self.queue.is_due(follower)));
        }
        self.queue.tails.retain(|_, tail| self.queue.queued.contains_key(&tail.ticket));
        if has_claims {
            self.release_graph_memory();
        }
        self.queue.sleepers.drain(..).for_each(|sleeper| sleeper.unpark());
    }

    pub fn abandon_queued_work(&mut self) {
        self.queue.queued.clear();
        self.queue.tails.clear();
        self.queue.followers.clear();
        self.runner.abandon();
        self.queue.sleepers.drain(..).for_each(|sleeper| sleeper.unpark());
    }

    /// Gives what is left of a kernel that needs more than these steps.
    pub fn run(&mut self, work: Work, steps: &mut u64) -> Option<Box<Job>> {
        match work {
            Work::Nothing | Work::Hold | Work::Meet(_) => {}
            Work::Traced(work, tag) => return self.run_traced(*work, tag, steps),
            Work::Stamp(time) => drop(time.set(Instant::now())),
            Work::Signal(signal, record) => signal.reach(record),
            Work::Copy(transfer) => transfer.run(&mut self.memory),
            Work::Fill(fill) => fill.run(&mut self.memory),
            Work::Routine(routine) => routine.run(self),
            Work::Kernel(kernel) => kernel.touch(self),
            Work::Run(kernel, checks) => return self.start(&kernel, checks, steps),
            Work::Perform(performance) => return self.perform(performance, steps),
            Work::Allocate { memory, .. } => self.set_awaited(memory, false),
            Work::FreeInGraph(memory) => self.set_awaited(memory, true),
            Work::Free(memory) => {
                if self.memory.touch(memory, "a free").is_some() {
                    self.release(memory.base);
                }
            }
        }
        None
    }

    fn set_awaited(&mut self, memory: Reference, awaited: bool) {
        if let Some(allocation) = self.memory.get(memory) {
            allocation.awaited = awaited;
        }
    }
}
