//! What a variable holds while the graph is built, and what it can hold where paths meet.

use std::rc::Rc;

use crate::graph::{NodeId, Operand, Ty};
use crate::host::{Object, Routine};

#[derive(Clone, PartialEq)]
pub enum Value {
    Scalar(Operand),
    Record(Kind, Vec<Value>),
    Static(Static),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// An Array whose size is known.
    Tuple,
    Complex,
    Range {
        exclusive: bool,
    },
    /// A pointer, a Tuple of sizes and a Tuple of strides. If its elements have a layout, that follows.
    Array,
    Tensor,
    /// A pointer to bytes, and the fields that lie there.
    Struct,
    Thread,
    /// What a loop over numbers gives without a block: its receiver, its name and its arguments.
    Enumerator,
    /// One of several kinds of value: an Integer that says which, and then one of each.
    Union,
}

/// Wholly known before the kernel runs.
#[derive(Clone, PartialEq)]
pub enum Static {
    Nil,
    Symbol(Rc<str>),
    Text(Rc<str>),
    Object(Object),
    Closure(Closure),
    LambdaMaker,
    /// What a variable holds in place of a struct's array field once that has been assigned. Ruby would keep the old Array.
    Replaced,
}

#[derive(Clone, PartialEq)]
pub struct Closure {
    pub routine: Routine,
    /// The depth and serial of the frame that made it, unless it is the host's.
    pub home: Option<(usize, usize)>,
}

pub const NIL: Value = Value::Static(Static::Nil);

impl From<Operand> for Value {
    fn from(operand: Operand) -> Self {
        Self::Scalar(operand)
    }
}

impl Value {
    pub fn integer(value: i64) -> Self {
        Operand::Integer(value).into()
    }

    pub fn boolean(value: bool) -> Self {
        Operand::Boolean(value).into()
    }

    pub fn tuple(elements: Vec<Self>) -> Self {
        Self::Record(Kind::Tuple, elements)
    }

    pub fn operand(&self) -> Option<Operand> {
        if let Self::Scalar(operand) = self { Some(*operand) } else { None }
    }

    pub fn ty(&self) -> Option<Ty> {
        self.operand().map(Operand::ty)
    }

    pub fn symbol(&self) -> Option<&Rc<str>> {
        if let Self::Static(Static::Symbol(name)) = self { Some(name) } else { None }
    }

    /// The tag and the alternatives of a union.
    pub fn alternatives(&self) -> Option<(Operand, &[Self])> {
        let Self::Record(Kind::Union, parts) = self else { return None };
        Some((parts[0].operand()?, &parts[1..]))
    }

    /// The node that tells a union's alternatives apart.
    pub fn tag(&self) -> Option<NodeId> {
        self.alternatives()?.0.node()
    }

    /// Whether it is an Integer on one path and a Float on another.
    pub fn is_mixed_number(&self) -> bool {
        let has = |all: &[Self], ty| all.iter().any(|it| it.ty() == Some(ty));
        self.alternatives().is_some_and(|(_, all)| has(all, Ty::Integer) && has(all, Ty::Float))
    }

    pub fn operands(&self) -> Vec<Operand> {
        match self {
            Self::Scalar(operand) => vec![*operand],
            Self::Record(_, parts) => parts.iter().flat_map(Self::operands).collect(),
            Self::Static(_) => Vec::new(),
        }
    }

    /// The same shape, with each operand replaced, in the order of `operands`.
    pub fn map(&self, replace: &mut impl FnMut(Operand) -> Operand) -> Self {
        match self {
            Self::Scalar(operand) => replace(*operand).into(),
            Self::Record(kind, parts) => Self::Record(*kind, parts.iter().map(|part| part.map(replace)).collect()),
            Self::Static(_) => self.clone(),
        }
    }

    /// Its type, as the value of that type whose numbers are all zero.
    pub fn blank(&self) -> Self {
        self.map(&mut |operand| match operand.ty() {
            Ty::Boolean | Ty::Nothing => Operand::Boolean(false),
            Ty::Integer => Operand::Integer(0),
            Ty::Float => Operand::float(0.0),
            Ty::Pointer(element) => Operand::Null(element),
        })
    }

    /// Whether the two can share one alternative of a union.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a), Self::Scalar(b)) => a.ty() == b.ty(),
            (Self::Record(kind @ (Kind::Array | Kind::Tensor | Kind::Struct), _), Self::Record(other_kind, _)) => {
                kind == other_kind && self.blank() == other.blank()
            }
            (Self::Record(a, parts), Self::Record(b, others)) => a == b && parts.len() == others.len(),
            _ => self == other,
        }
    }

    /// The least type that holds both of these types. The first one's alternatives keep their places.
    pub fn widened(&self, other: &Self) -> Self {
        let cases = |it: &Self| it.alternatives().map_or_else(|| vec![it.clone()], |(_, all)| all.to_vec());
        let mut all = cases(self);
        for case in cases(other) {
            match (all.iter_mut().find(|known| known.is_like(&case)), &case) {
                (Some(Self::Record(_, parts)), Self::Record(_, others)) => {
                    parts.iter_mut().zip(others).for_each(|(part, other)| *part = part.widened(other));
                }
                (Some(_), _) => {}
                (None, _) => all.push(case),
            }
        }
        if all.len() == 1 { all.remove(0) } else { Self::Record(Kind::Union, [vec![Self::integer(0)], all].concat()) }
    }

    /// Cuts each Proc in it off from its frame, if that lies at this depth or beyond.
    pub fn forget_frames(&mut self, depth: usize) {
        match self {
            Self::Static(Static::Closure(Closure { home: Some(home), .. })) if home.0 >= depth => {
                *home = (usize::MAX, 0)
            }
            Self::Record(_, parts) => parts.iter_mut().for_each(|part| part.forget_frames(depth)),
            _ => {}
        }
    }

    pub fn outdate(&mut self, is_replaced: &impl Fn(&Self) -> bool) {
        if is_replaced(self) {
            *self = Self::Static(Static::Replaced);
        } else if let Self::Record(_, parts) = self {
            parts.iter_mut().for_each(|part| part.outdate(is_replaced));
        }
    }

    /// How many values it is made of, itself included.
    pub fn weight(&self) -> usize {
        1 + if let Self::Record(_, parts) = self { parts.iter().map(Self::weight).sum() } else { 0 }
    }

    /// The name under which the host and the core library know its methods.
    pub fn kind_name(&self) -> &'static str {
        match self {
            Self::Scalar(operand) => match operand.ty() {
                Ty::Boolean => "boolean",
                Ty::Integer => "integer",
                Ty::Float => "float",
                Ty::Pointer(_) | Ty::Nothing => "object",
            },
            Self::Record(Kind::Tuple, _) => "tuple",
            Self::Record(Kind::Complex, _) => "complex",
            Self::Record(Kind::Range { .. }, _) => "range",
            Self::Record(Kind::Array, _) => "array",
            Self::Record(Kind::Tensor, _) => "tensor",
            Self::Record(Kind::Struct, _) => "struct",
            Self::Record(Kind::Thread, _) => "thread",
            Self::Record(Kind::Enumerator, _) => "enumerator",
            Self::Static(Static::Nil) => "nil",
            Self::Static(Static::Symbol(_)) => "symbol",
            Self::Record(Kind::Union, _) | Self::Static(_) => "object",
        }
    }

    pub fn description(&self) -> String {
        if let Some((_, all)) = self.alternatives() {
            return all.iter().map(Self::description).collect::<Vec<_>>().join(" or ");
        }
        if let Some(name) = self.symbol() {
            return format!(":{name}");
        }
        match self {
            Self::Static(Static::Object(object)) => &object.description,
            Self::Static(Static::Text(_)) => "a String",
            Self::Static(Static::Closure(_)) => "a Proc",
            Self::Static(Static::Replaced) => "an array field that has been assigned since it was read",
            _ => match self.kind_name() {
                "boolean" => "true or false",
                "integer" => "an Integer",
                "float" => "a Float",
                "tuple" => "an Array",
                "complex" => "a Complex",
                "range" => "a Range",
                "array" => "a device array",
                "tensor" => "a tensor",
                "struct" => "a struct",
                "thread" => "the thread",
                "nil" => "nil",
                "enumerator" => "an Enumerator",
                _ => "an object",
            },
        }
        .into()
    }
}
