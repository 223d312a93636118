//! Captured graphs, and their replay.

use std::mem::discriminant;
use std::sync::Arc;

use crate::abi::{Handle, Out, UpdateResult};
use crate::handles::Table;
use crate::machine::{Machine, healthy, initialized};
use crate::queue::Work;
use crate::status::{GRAPH_EXEC_UPDATE_FAILURE, INVALID_VALUE, STREAM_CAPTURE_UNSUPPORTED, Status, require};

const INSTANTIATE_FLAGS: u64 = 0xf;
const UPDATED: u32 = 0;
const TOPOLOGY_CHANGED: u32 = 2;
const NODE_TYPE_CHANGED: u32 = 3;

/// A graph or an executable graph.
#[derive(Clone)]
pub struct Graph {
    /// `None` once the context is destroyed. All that is left to do then is to destroy the graph too.
    pub context: Option<Handle>,
    /// In the order of capture, which keeps every dependency.
    pub nodes: Arc<[Work]>,
}

impl Table<Graph> {
    fn usable(&self, handle: Handle) -> Status<Graph> {
        let graph = self.live.get(&handle).filter(|graph| graph.context.is_some());
        graph.cloned().ok_or_else(|| self.refuse(handle)).map_err(|_| INVALID_VALUE)
    }
}

impl Machine {
    pub fn orphan_graphs(&mut self, context: Handle) {
        let graphs = self.graphs.live.values_mut().chain(self.executables.live.values_mut());
        for graph in graphs.filter(|graph| graph.context == Some(context)) {
            *graph = Graph { context: None, nodes: Arc::default() };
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
    require(flags & !INSTANTIATE_FLAGS == 0, INVALID_VALUE)?;
    let graph = machine.graphs.usable(graph)?;
    executable.set(machine.executables.insert(graph))
}

pub fn update(executable: Handle, graph: Handle, result: Out<UpdateResult>) -> Status {
    let mut machine = healthy()?;
    let (old, new) = (machine.executables.usable(executable)?.nodes, machine.graphs.usable(graph)?);
    let verdict = if old.len() != new.nodes.len() {
        TOPOLOGY_CHANGED
    } else if !old.iter().map(discriminant).eq(new.nodes.iter().map(discriminant)) {
        NODE_TYPE_CHANGED
    } else {
        UPDATED
    };
    result.set(UpdateResult { result: verdict, nodes: [0; 2] })?;
    require(verdict == UPDATED, GRAPH_EXEC_UPDATE_FAILURE)?;
    drop(old);
    *machine.executables.get_mut(executable)? = new;
    machine.release_graph_memory();
    Ok(())
}

pub fn launch(executable: Handle, stream: Handle) -> Status {
    let mut machine = initialized()?;
    let target = machine.target(stream)?;
    let nodes = machine.executables.usable(executable)?.nodes;
    machine.invalidate_captures(STREAM_CAPTURE_UNSUPPORTED, |capture, _| Some(capture) == target.capture)?;
    for node in nodes.iter() {
        if let Work::Kernel(kernel) = node {
            machine.admit(kernel)?;
        }
    }
    for node in nodes.iter() {
        let work = if let Work::Kernel(kernel) = node { machine.accept(kernel.clone(), stream) } else { node.clone() };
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
    machine.graphs.remove(graph).map_err(|_| INVALID_VALUE)?;
    machine.release_graph_memory();
    Ok(())
}
