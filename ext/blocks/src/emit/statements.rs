//! Writes the blocks of the graph as nested statements.

use std::collections::HashSet;

use super::expressions::{Expressions, Home};
use super::layout::Layout;
use super::{register_name, storage_name};
use crate::graph::{BlockId, End, Form, Graph, NodeId, Operand, Ty};

/// Where the statements that need no label lead.
#[derive(Clone, Copy, Default)]
struct Exits {
    /// The end of the code.
    falling: Option<BlockId>,
    continuing: Option<BlockId>,
    breaking: Option<BlockId>,
}

/// Code is written from a list of these, since a long block nests more deeply than the machine's stack could.
enum Task {
    Line(String),
    Statement(NodeId, String),
    /// With its loop, if it has one.
    Block(BlockId, Exits),
    Code(BlockId, Exits),
    Goto(BlockId, Exits),
    Label(BlockId),
}

/// With the node that it computes, if any.
pub type Line = (String, Option<NodeId>);

struct Writer<'a> {
    graph: &'a Graph,
    layout: &'a Layout,
    expressions: &'a Expressions<'a>,
    /// A label is kept only if something jumps to it.
    lines: Vec<(Option<BlockId>, Line)>,
    targets: HashSet<BlockId>,
    begun_loops: HashSet<BlockId>,
}

pub fn body(graph: &Graph, layout: &Layout, expressions: &Expressions) -> Vec<Line> {
    let mut writer =
        Writer { graph, layout, expressions, lines: Vec::new(), targets: HashSet::new(), begun_loops: HashSet::new() };
    let mut pending = vec![Task::Block(0, Exits::default())];
    pending.extend((0..graph.nodes.len()).rev().filter_map(|id| writer.declaration(id)).map(Task::Line));
    while let Some(task) = pending.pop() {
        pending.extend(writer.perform(task).into_iter().rev());
    }
    let kept = writer.lines.into_iter().filter(|(label, _)| label.is_none_or(|id| writer.targets.contains(&id)));
    indented(kept.map(|(_, line)| line))
}

fn indented(lines: impl Iterator<Item = Line>) -> Vec<Line> {
    let mut depth = 1;
    let indent = |(line, node): Line| {
        depth -= usize::from(line.starts_with('}'));
        let margin = "  ".repeat(depth);
        depth += usize::from(line.ends_with('{'));
        (margin + &line, node)
    };
    lines.map(indent).collect()
}

fn line(text: impl Into<String>) -> Task {
    Task::Line(text.into())
}

impl Writer<'_> {
    /// Writes what it can, and gives what is left of the task.
    fn perform(&mut self, task: Task) -> Vec<Task> {
        match task {
            Task::Line(text) => self.lines.push((None, (text, None))),
            Task::Statement(node, text) => self.lines.push((None, (text, Some(node)))),
            Task::Label(id) => self.lines.push((Some(id), (format!("label{id}:;"), None))),
            Task::Goto(target, exits) => return self.goto(target, exits),
            Task::Block(id, exits) if self.layout.is_loop_head(id) => {
                self.begun_loops.insert(id);
                return self.followed_by(&self.layout.after_loop[id], exits, |outside| {
                    let inside = Exits { falling: Some(id), continuing: Some(id), breaking: outside.falling };
                    vec![
                        Task::Label(id + self.graph.blocks.len()),
                        line("while (true) {"),
                        Task::Code(id, inside),
                        line("}"),
                    ]
                });
            }
            Task::Block(id, exits) | Task::Code(id, exits) => {
                let statement = |&node: &NodeId| Some(Task::Statement(node, self.statement(node)?));
                let mut tasks: Vec<_> = self.graph.blocks[id].nodes.iter().filter_map(statement).collect();
                tasks.extend(self.followed_by(&self.layout.after_code[id], exits, |exits| self.end(id, exits)));
                return tasks;
            }
        }
        Vec::new()
    }

    /// C++ lets no jump pass a declaration, so whatever has a label after it is in braces.
    fn followed_by(&self, followers: &[BlockId], exits: Exits, first: impl FnOnce(Exits) -> Vec<Task>) -> Vec<Task> {
        let falling_to = |index: usize| Exits { falling: followers.get(index).copied().or(exits.falling), ..exits };
        let mut tasks = first(falling_to(0));
        let is_one_statement = matches!(tasks.last(), Some(Task::Line(last)) if last == "}");
        if !followers.is_empty() && !is_one_statement {
            tasks.insert(0, line("{"));
            tasks.push(line("}"));
        }
        for (index, &id) in followers.iter().enumerate() {
            let block = Task::Block(id, falling_to(index + 1));
            tasks.push(Task::Label(id));
            tasks.extend(if index + 1 < followers.len() { vec![line("{"), block, line("}")] } else { vec![block] });
        }
        tasks
    }

    fn goto(&mut self, target: BlockId, exits: Exits) -> Vec<Task> {
        vec![match Some(target) {
            _ if !self.layout.stands_apart[target] && !self.is_written(target) => Task::Block(target, exits),
            it if it == exits.falling => return Vec::new(),
            it if it == exits.continuing => line("continue;"),
            it if it == exits.breaking => line("break;"),
            _ => {
                let label = if self.is_written(target) { target + self.graph.blocks.len() } else { target };
                self.targets.insert(label);
                line(format!("goto label{label};"))
            }
        }]
    }

    /// Whether it is the head of a loop that has begun.
    fn is_written(&self, id: BlockId) -> bool {
        self.begun_loops.contains(&id)
    }

    fn end(&self, id: BlockId, exits: Exits) -> Vec<Task> {
        match &self.graph.blocks[id].end {
            End::Open => Vec::new(),
            End::Return(value) => vec![line(format!("return {};", self.expressions.result(value)))],
            End::Raise(site, detail) => vec![line(self.raising(*site, *detail))],
            End::Jump(target, moves) => {
                self.moves(moves).into_iter().map(line).chain([Task::Goto(*target, exits)]).collect()
            }
            &End::Branch(condition, [yes, no]) => {
                let tests =
                    [self.expressions.operand(condition), format!("!{}", self.expressions.bracketed(condition))];
                let open = |test: &str| line(format!("if ({test}) {{"));
                // An arm that only leaves, or does nothing, needs no `else`.
                for (test, arm, other) in [(&tests[0], yes, no), (&tests[1], no, yes)] {
                    if let Some(raising) = self.only_raising(arm) {
                        return vec![line(format!("if ({test}) {raising}")), Task::Goto(other, exits)];
                    }
                    if Some(other) == exits.falling {
                        return vec![open(test), Task::Goto(arm, exits), line("}")];
                    }
                    if Some(arm) != exits.falling && (self.layout.stands_apart[arm] || self.is_written(arm)) {
                        return vec![open(test), Task::Goto(arm, exits), line("}"), Task::Goto(other, exits)];
                    }
                }
                vec![open(&tests[0]), Task::Goto(yes, exits), line("} else {"), Task::Goto(no, exits), line("}")]
            }
        }
    }

    fn only_raising(&self, arm: BlockId) -> Option<String> {
        let block = &self.graph.blocks[arm];
        let End::Raise(site, detail) = block.end else { return None };
        let is_bare = !self.layout.stands_apart[arm] && block.nodes.iter().all(|&node| self.statement(node).is_none());
        is_bare.then(|| self.raising(site, detail))
    }

    /// They all happen at once, so a value that reads a variable which is set before it is copied first.
    fn moves(&self, moves: &[(NodeId, Operand)]) -> Vec<String> {
        let needed = |&&(merge, operand): &&(NodeId, Operand)| {
            self.expressions.homes[merge] != Home::Nowhere && operand.node() != Some(merge)
        };
        let (mut copies, mut assignments, mut set) = (Vec::new(), Vec::new(), Vec::new());
        for &(merge, operand) in moves.iter().filter(needed) {
            let (variable, mut value) = (self.expressions.variable(merge), self.expressions.operand(operand));
            if self.expressions.variables_in(operand).iter().any(|id| set.contains(id)) {
                copies.push(format!("{} const {variable}_next = {value};", register_name(operand.ty())));
                value = format!("{variable}_next");
            }
            assignments.push(format!("{variable} = {value};"));
            set.push(merge);
        }
        if copies.is_empty() { assignments } else { [vec!["{".into()], copies, assignments, vec!["}".into()]].concat() }
    }

    fn raising(&self, site: usize, detail: Operand) -> String {
        let detail = if detail == Operand::Integer(0) {
            String::new()
        } else {
            format!(", {}", self.expressions.operand(detail))
        };
        format!("return e.raise(FIRST_SITE + {site}{detail});")
    }

    fn declaration(&self, id: NodeId) -> Option<String> {
        let (node, variable) = (&self.graph.nodes[id], self.expressions.variable(id));
        (self.expressions.homes[id] == Home::Top).then(|| match (&node.form, node.ty) {
            (&Form::Storage { is_shared, count }, Ty::Pointer(element)) => {
                format!("{}{} {variable}[{count}];", if is_shared { "__shared__ " } else { "" }, storage_name(element))
            }
            _ => format!("{} {variable};", register_name(node.ty)),
        })
    }

    fn statement(&self, id: NodeId) -> Option<String> {
        let (node, expressions) = (&self.graph.nodes[id], self.expressions);
        Some(match (&node.form, expressions.homes[id]) {
            (Form::Merge | Form::Storage { .. }, _) | (_, Home::Nowhere | Home::Inline) => return None,
            (Form::Guard(site), _) => {
                format!("if ({}) {}", expressions.operand(node.operands[0]), self.raising(*site, Operand::Integer(0)))
            }
            _ if node.ty == Ty::Nothing => format!("{};", expressions.definition(id)),
            (_, Home::Here) if matches!(node.ty, Ty::Pointer(_)) => {
                format!(
                    "{} const {} = {};",
                    register_name(node.ty),
                    expressions.variable(id),
                    expressions.definition(id)
                )
            }
            (_, Home::Top) => format!("{} = {};", expressions.variable(id), expressions.definition(id)),
            _ => format!(
                "const {} {} = {};",
                register_name(node.ty),
                expressions.variable(id),
                expressions.definition(id)
            ),
        })
    }
}
