//! A graph as a list of instructions, and the running of one that has conditions.

use std::collections::BinaryHeap;
use std::sync::Arc;

use crate::abi::Handle;
use crate::activity::Tag;
use crate::machine::Machine;
use crate::nodes::{Action, Graph, Node};
use crate::queue::Work;
use crate::runner::Job;
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, Status, require};

pub enum Instruction {
    Do(Work),
    /// Goes to this place unless the condition holds.
    SkipUnless(Handle, usize),
    Jump(usize),
}

#[derive(Default)]
pub struct Script {
    pub instructions: Vec<Instruction>,
    /// Each with its value at the start of a launch.
    conditions: Vec<(Handle, bool)>,
}

/// One launch of a script.
#[derive(Clone)]
pub struct Performance {
    pub script: Arc<Script>,
    pub context: Handle,
    /// The handle as it was passed.
    pub stream: Handle,
    /// The checks that it was submitted in.
    pub checks: Vec<usize>,
    pub tag: Option<Tag>,
    /// `None` until it starts.
    pub next: Option<usize>,
}

impl Script {
    pub fn work(&self) -> impl Iterator<Item = &Work> {
        self.instructions.iter().filter_map(|it| if let Instruction::Do(work) = it { Some(work) } else { None })
    }

    /// All that it does, unless it has conditions.
    pub fn plain_work(&self) -> Option<Vec<Work>> {
        self.conditions.is_empty().then(|| self.work().cloned().collect())
    }
}

/// Of the nodes that may run, always the newest. That is as far from the order of capture as the graph allows, so a missing
/// dependency shows.
fn in_running_order(graph: &Graph) -> Status<Vec<&Node>> {
    let mut followers = vec![Vec::new(); graph.nodes.len()];
    for (index, node) in graph.nodes.iter().enumerate() {
        node.after.iter().try_for_each(|&earlier| graph.index_of(earlier).map(|it| followers[it].push(index)))?;
    }
    let mut waits: Vec<_> = graph.nodes.iter().map(|node| node.after.len()).collect();
    let (mut ready, mut order): (BinaryHeap<_>, _) =
        ((0..waits.len()).filter(|&it| waits[it] == 0).collect(), Vec::new());
    while let Some(index) = ready.pop() {
        order.push(&graph.nodes[index]);
        for &follower in &followers[index] {
            waits[follower] -= 1;
            ready.extend((waits[follower] == 0).then_some(follower));
        }
    }
    Ok(order)
}

impl Machine {
    pub fn compile(&self, graph: Handle) -> Status<Script> {
        let mut script = Script::default();
        self.compile_into(graph, &mut script)?;
        let meets = script.work().any(|work| matches!(work, Work::Meet(_)));
        require(!meets || script.conditions.is_empty(), NOT_SUPPORTED).map(|()| script)
    }

    fn compile_into(&self, handle: Handle, script: &mut Script) -> Status {
        let graph = self.graph(handle)?;
        require(!self.is_captured_into(handle) && graph.conditions.iter().all(|it| it.has_node), INVALID_VALUE)?;
        script.conditions.extend(graph.conditions.iter().map(|it| (it.handle, it.default)));
        for node in in_running_order(graph)? {
            match &node.action {
                Action::Work(work) => script.instructions.push(Instruction::Do(work.clone())),
                Action::Child(works) => script.instructions.extend(works.iter().cloned().map(Instruction::Do)),
                &Action::Conditional { condition, repeats, ref body } => {
                    let start = script.instructions.len();
                    script.instructions.push(Instruction::Jump(start));
                    self.compile_into(**body, script)?;
                    let context = graph.conditions.iter().find(|it| it.handle == condition).map(|it| it.context);
                    let suits_body = |instruction: &Instruction| match instruction {
                        Instruction::Do(Work::Kernel(kernel)) => {
                            Some(kernel.green.unwrap_or(kernel.context)) == context
                        }
                        Instruction::Do(work) => !work.is_memory_node(),
                        _ => true,
                    };
                    require(script.instructions[start..].iter().all(suits_body), INVALID_VALUE)?;
                    script.instructions.extend(repeats.then_some(Instruction::Jump(start)));
                    script.instructions[start] = Instruction::SkipUnless(condition, script.instructions.len());
                }
            }
        }
        Ok(())
    }

    /// Goes on until the script ends, or a kernel needs more than these steps. That kernel's job then has the rest.
    pub fn perform(&mut self, performance: Performance, steps: &mut u64) -> Option<Box<Job>> {
        let Performance { script, context, stream, checks, tag, next } = &performance;
        if next.is_none() {
            self.conditions.extend(script.conditions.iter().copied());
        }
        let mut next = next.unwrap_or(0);
        while let Some(instruction) = script.instructions.get(next) {
            next += 1;
            let work = match instruction {
                Instruction::Do(Work::Kernel(kernel)) => self.accept_within(kernel.clone(), *stream, Some(checks)),
                Instruction::Do(work) => work.clone(),
                // A real device stops at a fault, and a loop that went on might never end.
                Instruction::SkipUnless(condition, _)
                    if self.conditions.get(condition) == Some(&true) && !self.findings.has_fault(*context) =>
                {
                    continue;
                }
                &(Instruction::SkipUnless(_, place) | Instruction::Jump(place)) => {
                    next = place;
                    continue;
                }
            };
            if let Some(mut job) = self.run(self.traced(work, *tag), steps) {
                job.rest = Some(Performance { next: Some(next), ..performance });
                return Some(job);
            }
        }
        script.conditions.iter().for_each(|(condition, _)| _ = self.conditions.remove(condition));
        self.findings.end_launch(*context, checks.clone(), &[], None);
        None
    }
}
