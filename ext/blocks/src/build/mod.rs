//! Runs a block's instructions on types instead of values, and leaves the graph of what they would do.

mod arithmetic;
mod boundary;
mod calls;
mod fields;
mod frames;
mod paths;
mod primitives;
mod retries;
mod walk;

use std::collections::HashMap;

use crate::graph::{Capture, End, Form, Graph, NodeId, Operand, Ty};
use crate::host::{Host, Inquiry};
use crate::value::Value;
use crate::{Datum, Error, Location, Request, Site};
use frames::Frame;
use paths::{LoopKey, Path, Slot};

/// Every call is inlined, so a few lines can ask for a great deal of code.
const MOST_STEPS: usize = 2_000_000;
const MOST_NODES: usize = 50_000;

pub struct Built {
    pub graph: Graph,
    pub arguments: Vec<Datum>,
    pub result: Datum,
    pub sites: Vec<Site>,
}

/// Why a path goes no further.
enum Stop {
    /// It has raised, or left by another way.
    Ended,
    /// A captured Integer has become a constant, so building starts again.
    Again,
    /// A loop changes more than was thought, so its frame starts again.
    Widened,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Step<T> = Result<T, Stop>;

/// What lasts from one attempt to the next.
struct Knowledge<'a> {
    inquiry: Inquiry<'a>,
    captures: Vec<Capture>,
    /// The captured Integers that have become part of the code, by the host's number.
    pinned: HashMap<i64, Value>,
    /// The type of each variable that a loop changes.
    loops: HashMap<LoopKey, Vec<(Slot, Value)>>,
    steps: usize,
}

struct Builder<'a, 'host> {
    request: &'a Request,
    known: &'a mut Knowledge<'host>,
    graph: Graph,
    sites: Vec<Site>,
    path: Path,
    frames: Vec<Frame>,
    serials: usize,
    captured: HashMap<usize, Operand>,
    /// The overflow guards of each result that only the stack has held, which a mask can still lift.
    liftable: HashMap<NodeId, Vec<NodeId>>,
    /// The tags of mixed numbers that may be divided by an Integer.
    divisible: Vec<NodeId>,
    /// The alternatives of unions that the path has taken.
    assumptions: Vec<calls::Assumption>,
    /// A use of nil, which is an error only if no loop turns out to put something else there.
    doubt: Option<Error>,
    storage_bytes: [i64; 2],
}

pub fn build(request: &Request, host: &mut dyn Host) -> crate::Result<Built> {
    let (captures, pinned, loops) = Default::default();
    let mut known = Knowledge { inquiry: Inquiry::new(host), captures, pinned, loops, steps: 0 };
    let block = known.inquiry.read(&request.block)?;
    loop {
        let mut builder = Builder::new(request, &mut known);
        let result = match builder.outermost(&block) {
            Ok(result) => result,
            Err(Stop::Ended) => boundary::result_without_a_value(request.usage),
            Err(Stop::Again | Stop::Widened) => continue,
            Err(Stop::Failed(error)) => return Err(error),
        };
        let Builder { mut graph, sites, doubt, .. } = builder;
        graph.captures = known.captures;
        return doubt.map_or(Ok(Built { graph, arguments: request.arguments.clone(), result, sites }), Err);
    }
}

impl<'a, 'host> Builder<'a, 'host> {
    fn new(request: &'a Request, known: &'a mut Knowledge<'host>) -> Self {
        let mut graph = Graph::default();
        let path = Path { block: graph.add_block(), frames: Vec::new() };
        let (sites, frames, serials, captured, liftable, divisible, assumptions, doubt, storage_bytes) =
            Default::default();
        Self {
            request,
            known,
            graph,
            sites,
            path,
            frames,
            serials,
            captured,
            liftable,
            divisible,
            assumptions,
            doubt,
            storage_bytes,
        }
    }

    fn count_step(&mut self) -> Step<()> {
        self.known.steps += 1;
        if self.known.steps > MOST_STEPS || self.graph.nodes.len() > MOST_NODES {
            return Err(self.refusal("the block is too large once its calls are written out; split it into several"));
        }
        Ok(())
    }

    fn add(&mut self, ty: Ty, form: Form, operands: &[Operand]) -> Operand {
        let touches_memory = matches!(form, Form::Load | Form::Store | Form::Effect(_));
        let (id, operand) = (self.graph.nodes.len(), self.graph.add(self.path.block, ty, form, operands.to_vec()));
        if touches_memory {
            self.graph.nodes[id].backtrace = self.backtrace();
        }
        operand
    }

    fn end(&mut self, end: End) -> Stop {
        self.graph.blocks[self.path.block].end = end;
        Stop::Ended
    }

    /// The program's own frames, innermost first.
    fn backtrace(&self) -> Vec<Location> {
        let own = self.frames.iter().rev().filter(|frame| !frame.is_core());
        own.map(|frame| {
            let code = &frame.routine.code;
            let line = frame.place.map_or(code.first_line, |place| code.lines[place]);
            Location { path: code.path.clone(), line, label: code.label.clone() }
        })
        .collect()
    }

    fn refusal(&self, message: impl Into<String>) -> Stop {
        Stop::Failed(Error::Unsupported { message: message.into(), backtrace: self.backtrace() })
    }

    fn site(&mut self, class: Datum, message: Option<&str>, is_template: bool) -> usize {
        let site = Site { class, message: message.map(Into::into), is_template, backtrace: self.backtrace() };
        self.sites.iter().position(|known| *known == site).unwrap_or_else(|| {
            self.sites.push(site);
            self.sites.len() - 1
        })
    }

    fn raise(&mut self, class: &str, message: &str) -> Stop {
        let site = self.site(Datum::symbol(class), Some(message), false);
        self.end(End::Raise(site, Operand::Integer(0)))
    }

    /// Raises if the condition holds.
    fn guard(&mut self, condition: Operand, class: &str, message: &str) -> Option<NodeId> {
        if condition == Operand::Boolean(false) {
            return None;
        }
        let site = self.site(Datum::symbol(class), Some(message), false);
        self.add(Ty::Nothing, Form::Guard(site), &[condition]).node()
    }
}
