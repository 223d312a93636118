//! Decides which nodes get a variable, and writes the others where they are used.

use super::layout::Layout;
use super::pruning::Users;
use super::{field_name, plain, storage_name};
use crate::graph::{Form, Graph, NodeId, Operand, Ty};
use crate::value::Value;

/// Beyond this many nodes, an expression is easier to read in parts.
const LONGEST: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    /// Nothing needs it.
    Nowhere,
    /// It is written out at its use.
    Inline,
    /// A statement or a constant, where it is computed.
    Here,
    /// A variable that is declared at the top.
    Top,
}

pub struct Expressions<'a> {
    graph: &'a Graph,
    pub homes: Vec<Home>,
    /// Variables are numbered in order, so that the source does not show what was left out.
    numbers: Vec<usize>,
    single_precision: bool,
}

impl<'a> Expressions<'a> {
    pub fn of(graph: &'a Graph, layout: &Layout, users: &Users, single_precision: bool) -> Self {
        let (mut homes, mut lengths) = (vec![Home::Nowhere; users.len()], vec![0; users.len()]);
        for (id, node) in graph.nodes.iter().enumerate() {
            let Some(users) = &users[id] else { continue };
            let inner = node.operands.iter().filter_map(|operand| operand.node());
            let length = 1 + inner.map(|operand| lengths[operand]).sum::<usize>();
            let is_small = users[..] == [node.block] && node.name.is_none() && length <= LONGEST;
            homes[id] = match node.form {
                Form::Captured(_) => Home::Inline,
                Form::Argument { .. } if node.name.is_none() => Home::Inline,
                Form::Merge | Form::Storage { .. } => Home::Top,
                Form::Infix(_) | Form::Prefix(_) | Form::Select | Form::Function(_) if is_small => Home::Inline,
                _ if users.iter().all(|&user| layout.sees(node.block, user)) => Home::Here,
                _ => Home::Top,
            };
            lengths[id] = if homes[id] == Home::Inline && !node.operands.is_empty() { length } else { 0 };
        }
        let is_variable = |id: usize| matches!(homes[id], Home::Here | Home::Top) && graph.nodes[id].ty != Ty::Nothing;
        let numbers = (0..homes.len()).scan(0, |count, id| {
            *count += usize::from(is_variable(id));
            Some(*count)
        });
        Self { graph, numbers: numbers.collect(), homes, single_precision }
    }

    pub fn variable(&self, id: NodeId) -> String {
        format!("{}_{}", plain(self.graph.nodes[id].name.as_deref().unwrap_or_default()), self.numbers[id])
    }

    pub fn operand(&self, operand: Operand) -> String {
        match operand {
            Operand::Boolean(value) => value.to_string(),
            Operand::Integer(i64::MIN) => "sgc::LEAST_INTEGER".into(),
            Operand::Integer(value) => format!("{value}LL"),
            Operand::Float(bits) => self.float(f64::from_bits(bits)),
            Operand::Null(element) => format!("static_cast<{}*>(nullptr)", storage_name(element)),
            Operand::Node(id, _) if self.homes[id] == Home::Inline => self.definition(id),
            Operand::Node(id, _) => self.variable(id),
        }
    }

    fn float(&self, value: f64) -> String {
        let (rounded, sign) = (if self.single_precision { (value as f32).into() } else { value }, value < 0.0);
        match rounded {
            _ if rounded.is_nan() => "sgc::not_a_number()".into(),
            _ if rounded.is_infinite() => format!("{}sgc::infinity()", if sign { "-" } else { "" }),
            _ if self.single_precision => format!("{:?}f", value as f32),
            _ => format!("{value:?}"),
        }
    }

    /// With brackets, if it has an operator.
    pub fn bracketed(&self, operand: Operand) -> String {
        let has_operator = |id: NodeId| matches!(self.graph.nodes[id].form, Form::Infix(_) | Form::Select);
        let needs_them = operand.node().is_some_and(|id| self.homes[id] == Home::Inline && has_operator(id));
        if needs_them { format!("({})", self.operand(operand)) } else { self.operand(operand) }
    }

    /// What computes the node.
    pub fn definition(&self, id: NodeId) -> String {
        let node = &self.graph.nodes[id];
        let part = |index: usize| self.bracketed(node.operands[index]);
        let mut all: Vec<_> = Vec::new();
        let function = match &node.form {
            Form::Argument { text, .. } => return text.clone(),
            Form::Captured(index) => return field_name(self.graph, *index),
            Form::Infix(symbol) => return format!("{} {symbol} {}", part(0), part(1)),
            Form::Prefix(symbol) => return format!("{symbol}{}", part(0)),
            Form::Select => return format!("{} ? {} : {}", part(0), part(1), part(2)),
            Form::Merge | Form::Guard(_) | Form::Storage { .. } => return self.variable(id),
            Form::Load => "sgc::read",
            Form::Store => "sgc::write",
            Form::Function(name) => name,
            Form::Effect(name) => {
                all.push("e".into());
                name
            }
        };
        all.extend(node.operands.iter().map(|&operand| self.operand(operand)));
        format!("{function}({})", all.join(", "))
    }

    pub fn result(&self, value: &Value) -> String {
        match value {
            Value::Scalar(operand) => self.operand(*operand),
            Value::Record(_, parts) => {
                format!("{{{}}}", parts.iter().map(|it| self.result(it)).collect::<Vec<_>>().join(", "))
            }
            Value::Static(_) => "{}".into(),
        }
    }

    /// The variables that the operand's text names.
    pub fn variables_in(&self, operand: Operand) -> Vec<NodeId> {
        let Some(id) = operand.node() else { return Vec::new() };
        if self.homes[id] != Home::Inline {
            return vec![id];
        }
        self.graph.nodes[id].operands.iter().flat_map(|&inner| self.variables_in(inner)).collect()
    }
}
