//! Executable graphs, and their replay.

use std::mem::discriminant;
use std::sync::Arc;

use crate::abi::{Handle, Out, UpdateResult};
use crate::machine::{Machine, healthy, initialized};
use crate::queue::{Ticket, Work};
use crate::script::{Performance, Script};
use crate::status::{GRAPH_EXEC_UPDATE_FAILURE, INVALID_VALUE, STREAM_CAPTURE_UNSUPPORTED, Status, require};

const INSTANTIATE_FLAGS: u64 = 0xf;
const UPDATED: u32 = 0;
const TOPOLOGY_CHANGED: u32 = 2;
const NODE_TYPE_CHANGED: u32 = 3;
const UPDATE_NOT_SUPPORTED: u32 = 6;

pub struct Executable {
    /// `None` once the context is destroyed. All that is left to do then is to destroy the graph too.
    pub context: Option<Handle>,
    script: Arc<Script>,
    /// If it has conditions, which two launches at once would share.
    last_launch: Option<Ticket>,
}

impl Machine {
    fn script_of(&self, executable: Handle) -> Status<Arc<Script>> {
        let found = self.executables.live.get(&executable).filter(|it| it.context.is_some());
        found.map(|it| it.script.clone()).ok_or_else(|| self.executables.refuse(executable)).map_err(|_| INVALID_VALUE)
    }

    pub fn orphan_graphs(&mut self, context: Handle) {
        for graph in self.graphs.live.values_mut().filter(|graph| graph.context == Some(context)) {
            (graph.context, graph.nodes) = (None, Vec::new());
        }
        for executable in self.executables.live.values_mut().filter(|it| it.context == Some(context)) {
            (executable.context, executable.script) = (None, Arc::default());
        }
        self.release_graph_memory();
    }

    /// Releases the memory that was allocated and freed within graphs that are gone.
    pub fn release_graph_memory(&mut self) {
        self.release_where(|allocation| {
            allocation.freeing && allocation.graph.as_ref().is_some_and(|claim| claim.strong_count() == 0)
        });
    }
}

pub fn instantiate(executable: Out<Handle>, graph: Handle, flags: u64) -> Status {
    let mut machine = initialized()?;
    machine.current()?;
    executable.check()?;
    require(flags & !INSTANTIATE_FLAGS == 0 && !machine.graph(graph)?.is_body, INVALID_VALUE)?;
    let (context, script) = (machine.graph(graph)?.context, Arc::new(machine.compile(graph)?));
    executable.set(machine.executables.insert(Executable { context, script, last_launch: None }))
}

pub fn update(executable: Handle, graph: Handle, result: Out<UpdateResult>) -> Status {
    let mut machine = healthy()?;
    let script = machine.compile(graph)?;
    let verdict = match machine.script_of(executable)?.plain_work().zip(script.plain_work()) {
        None => UPDATE_NOT_SUPPORTED,
        Some((old, new)) if old.len() != new.len() => TOPOLOGY_CHANGED,
        Some((old, new)) if !old.iter().map(discriminant).eq(new.iter().map(discriminant)) => NODE_TYPE_CHANGED,
        Some(_) => UPDATED,
    };
    result.set(UpdateResult { result: verdict, nodes: [0; 2] })?;
    require(verdict == UPDATED, GRAPH_EXEC_UPDATE_FAILURE)?;
    machine.executables.get_mut(executable)?.script = Arc::new(script);
    machine.release_graph_memory();
    Ok(())
}

pub fn launch(executable: Handle, stream: Handle) -> Status {
    let mut machine = initialized()?;
    let target = machine.target(stream)?;
    let script = machine.script_of(executable)?;
    machine.invalidate_captures(STREAM_CAPTURE_UNSUPPORTED, |capture, _| Some(capture) == target.capture)?;
    for work in script.work() {
        if let Work::Kernel(kernel) = work {
            machine.admit(kernel)?;
        }
    }
    let Some(works) = script.plain_work() else {
        let (checks, earlier) = (machine.findings.enter_checks(), machine.executables.get(executable)?.last_launch);
        let performance =
            Performance { script, context: target.context, stream, checks, tag: machine.tag_for(target), next: None };
        let ticket = machine.submit_after(target, earlier, Work::Perform(performance));
        machine.executables.get_mut(executable)?.last_launch = ticket;
        return Ok(());
    };
    for work in works {
        let work = if let Work::Kernel(kernel) = work { machine.accept(kernel, stream) } else { work };
        machine.submit(target, work);
    }
    Ok(())
}

pub fn destroy_executable(executable: Handle) -> Status {
    let mut machine = healthy()?;
    machine.executables.remove(executable).map_err(|_| INVALID_VALUE)?;
    machine.release_graph_memory();
    Ok(())
}

pub fn destroy(graph: Handle) -> Status {
    let mut machine = healthy()?;
    require(machine.graphs.get(graph).is_ok_and(|graph| !graph.is_body), INVALID_VALUE)?;
    machine.discard_graph(graph);
    Ok(())
}
