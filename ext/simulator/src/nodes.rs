//! Graphs as they are built: nodes, the order among them, and conditions.

use std::collections::BTreeSet;

use crate::abi::{Handle, In, NodeParameters, Out};
use crate::machine::{Machine, healthy};
use crate::misuse;
use crate::queue::Work;
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, Status, require};

const CONDITIONAL_NODE: u32 = 13;
const WHILE: u32 = 1;
const ASSIGN_DEFAULT: u32 = 1;

pub struct Graph {
    /// `None` once the context is destroyed. All that is left to do then is to destroy the graph too.
    pub context: Option<Handle>,
    /// By rising handle. Each comes after earlier ones only.
    pub nodes: Vec<Node>,
    pub conditions: Vec<Condition>,
    /// Whether a conditional node owns it.
    pub is_body: bool,
}

pub struct Node {
    pub handle: Handle,
    pub after: Vec<Handle>,
    pub action: Action,
}

pub enum Action {
    Work(Work),
    Child(Vec<Work>),
    /// The body's handle is boxed because the caller gets its address.
    Conditional {
        condition: Handle,
        repeats: bool,
        body: Box<Handle>,
    },
}

pub struct Condition {
    pub handle: Handle,
    /// A context's handle, or that of a green one.
    pub context: Handle,
    pub default: bool,
    pub has_node: bool,
}

impl Graph {
    pub fn new(context: Handle, is_body: bool) -> Self {
        Self { context: Some(context), nodes: Vec::new(), conditions: Vec::new(), is_body }
    }

    pub fn index_of(&self, node: Handle) -> Status<usize> {
        self.nodes.binary_search_by_key(&node, |it| it.handle).map_err(|_| INVALID_VALUE)
    }

    /// Reads a list of this graph's nodes, in which none may be twice.
    pub fn nodes_among(&self, list: In<Handle>, count: usize) -> Status<Vec<Handle>> {
        let read = |index| list.at(index).and_then(|node| self.index_of(node).map(|_| node));
        let nodes = (0..count).map(read).collect::<Status<BTreeSet<_>>>()?;
        require(nodes.len() == count, INVALID_VALUE).map(|()| nodes.into_iter().collect())
    }

    /// These nodes, and all that they come after.
    pub fn ancestry(&self, last: &[Handle]) -> BTreeSet<Handle> {
        let mut found: BTreeSet<_> = last.iter().copied().collect();
        for node in self.nodes.iter().rev() {
            if found.contains(&node.handle) {
                found.extend(&node.after);
            }
        }
        found
    }
}

impl Machine {
    pub fn graph(&self, handle: Handle) -> Status<&Graph> {
        let graph = self.graphs.live.get(&handle).filter(|graph| graph.context.is_some());
        graph.ok_or_else(|| self.graphs.refuse(handle)).map_err(|_| INVALID_VALUE)
    }

    fn next_part(&mut self) -> Handle {
        self.last_graph_part += 1;
        self.last_graph_part
    }

    pub fn add_node(&mut self, graph: Handle, after: Vec<Handle>, action: Action) -> Status<Handle> {
        let handle = self.next_part();
        self.graphs.get_mut(graph)?.nodes.push(Node { handle, after, action });
        Ok(handle)
    }

    /// Destroys a graph with its bodies. A body itself stays, as long as its node does.
    pub fn discard_graph(&mut self, handle: Handle) {
        let mut doomed = Vec::from_iter(self.graphs.live.get(&handle).filter(|it| !it.is_body).map(|_| handle));
        while let Some(handle) = doomed.pop() {
            if self.is_captured_into(handle) {
                misuse::report(format!("graph {handle:#x} was destroyed while a stream was capturing into it"));
            }
            for node in self.graphs.live.remove(&handle).into_iter().flat_map(|graph| graph.nodes) {
                if let Action::Conditional { body, .. } = node.action {
                    doomed.push(*body);
                }
            }
        }
        self.release_graph_memory();
    }
}

pub fn create_condition(condition: Out<Handle>, graph: Handle, context: Handle, value: u32, flags: u32) -> Status {
    let mut machine = healthy()?;
    condition.check()?;
    machine.graph(graph)?;
    let is_context = machine.contexts.live.contains_key(&context) || machine.greens.live.contains_key(&context);
    require(is_context && flags <= ASSIGN_DEFAULT, INVALID_VALUE)?;
    let (handle, default) = (machine.next_part(), flags == ASSIGN_DEFAULT && value != 0);
    machine.graphs.get_mut(graph)?.conditions.push(Condition { handle, context, default, has_node: false });
    condition.set(handle)
}

/// Of all the types of node, it takes an `if` or a `while` with one body.
pub fn add(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, given: Out<NodeParameters>) -> Status {
    let (mut machine, parameters) = (healthy()?, given.input().get()?);
    node.check()?;
    let (after, context) = (machine.graph(graph)?.nodes_among(after, count)?, machine.graph(graph)?.context);
    let NodeParameters { kind, condition, condition_kind, size, .. } = parameters;
    require(kind == CONDITIONAL_NODE && condition_kind <= WHILE && size == 1, NOT_SUPPORTED)?;
    require(parameters.reserved == [0; 3] && parameters.unused == [0; 26], INVALID_VALUE)?;
    let mut conditions = machine.graphs.get_mut(graph)?.conditions.iter_mut();
    let known = conditions.find(|it| it.handle == condition && it.context == parameters.context && !it.has_node);
    known.ok_or(INVALID_VALUE)?.has_node = true;
    let body = Box::new(machine.graphs.insert(Graph::new(context.ok_or(INVALID_VALUE)?, true)));
    given.set(NodeParameters { bodies: &raw const *body, ..parameters })?;
    node.set(machine.add_node(
        graph,
        after,
        Action::Conditional { condition, repeats: condition_kind == WHILE, body },
    )?)
}

pub fn add_child(node: Out<Handle>, graph: Handle, after: In<Handle>, count: usize, child: Handle) -> Status {
    let mut machine = healthy()?;
    node.check()?;
    let after = machine.graph(graph)?.nodes_among(after, count)?;
    let works = machine.compile(child)?.plain_work().filter(|works| !works.iter().any(Work::is_memory_node));
    node.set(machine.add_node(graph, after, Action::Child(works.ok_or(NOT_SUPPORTED)?))?)
}

/// Unlike the driver, it takes only an edge from an older node to a newer one.
pub fn add_dependencies(graph: Handle, from: In<Handle>, to: In<Handle>, count: usize) -> Status {
    let mut machine = healthy()?;
    machine.graph(graph)?;
    let graph = machine.graphs.get_mut(graph)?;
    for edge in 0..count {
        let (from, index) = (from.at(edge)?, graph.index_of(to.at(edge)?)?);
        require(graph.index_of(from)? < index && !graph.nodes[index].after.contains(&from), INVALID_VALUE)?;
        graph.nodes[index].after.push(from);
    }
    Ok(())
}
