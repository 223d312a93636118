//! Work, and the order in which it runs.
//!
//! Work runs inside the call that submits it, unless it follows work that is still queued. Only a hold starts such a
//! backlog, and its release runs all that can then run.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::abi::Handle;
use crate::address_space::Reference;
use crate::copy::{Fill, Transfer};
use crate::launch::Kernel;
use crate::linalg::Routine;
use crate::machine::{Machine, PROGRESS};
use crate::stream::{StreamKind, Target};

/// Numbers work in the order of submission, so work only ever follows lower tickets.
pub type Ticket = u64;

#[derive(Clone)]
pub enum Work {
    Nothing,
    Hold,
    Stamp(Arc<OnceLock<Instant>>),
    Copy(Transfer),
    Fill(Fill),
    Routine(Routine),
    Kernel(Arc<Kernel>),
    /// The claim keeps a graph's own memory for as long as the graph has this node.
    Allocate {
        memory: Reference,
        _claim: Arc<()>,
    },
    Free(Reference),
    /// The memory stays, for the graph's next launch.
    FreeInGraph(Reference),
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
}

impl Queue {
    pub const fn new() -> Self {
        Self { queued: BTreeMap::new(), tails: BTreeMap::new(), last_ticket: 0 }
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
            self.captures.live.get_mut(&capture)?.add(target.stream, work);
            return None;
        }
        let mut after = self.queue.predecessors(target);
        after.extend(also_after);
        let ticket = self.schedule(after, work)?;
        self.queue.tails.insert(target.stream, Tail { ticket, context: target.context, kind: target.kind });
        Some(ticket)
    }

    /// Runs or queues work that belongs to no stream.
    pub fn schedule(&mut self, after: Vec<Ticket>, work: Work) -> Option<Ticket> {
        if self.queue.are_done(&after) && !matches!(work, Work::Hold) {
            self.run(work);
            return None;
        }
        self.queue.last_ticket += 1;
        self.queue.queued.insert(self.queue.last_ticket, Queued { after, work });
        Some(self.queue.last_ticket)
    }

    pub fn release_hold(&mut self, ticket: Ticket) {
        match self.queue.queued.get_mut(&ticket) {
            Some(Queued { work: work @ Work::Hold, .. }) => *work = Work::Nothing,
            _ => return,
        }
        for (ticket, queued) in std::mem::take(&mut self.queue.queued) {
            if self.queue.are_done(&queued.after) && !matches!(queued.work, Work::Hold) {
                self.run(queued.work);
            } else {
                self.queue.queued.insert(ticket, queued);
            }
        }
        self.queue.tails.retain(|_, tail| self.queue.queued.contains_key(&tail.ticket));
        self.release_graph_memory();
        PROGRESS.notify_all();
    }

    pub fn abandon_queued_work(&mut self) {
        self.queue.queued.clear();
        self.queue.tails.clear();
        PROGRESS.notify_all();
    }

    fn run(&mut self, work: Work) {
        match work {
            Work::Nothing | Work::Hold => {}
            Work::Stamp(time) => drop(time.set(Instant::now())),
            Work::Copy(transfer) => transfer.run(&mut self.memory),
            Work::Fill(fill) => fill.run(&mut self.memory),
            Work::Routine(routine) => routine.run(self),
            Work::Kernel(kernel) => kernel.run(self),
            Work::Allocate { memory, .. } => self.set_awaited(memory, false),
            Work::FreeInGraph(memory) => self.set_awaited(memory, true),
            Work::Free(memory) => {
                if self.memory.touch(memory, "a free").is_some() {
                    self.release(memory.base);
                }
            }
        }
    }

    fn set_awaited(&mut self, memory: Reference, awaited: bool) {
        if let Some(allocation) = self.memory.get(memory) {
            allocation.awaited = awaited;
        }
    }
}
