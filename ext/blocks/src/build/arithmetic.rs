//! The operators that need the compiler's help, and the truth of a value. The core library has the others.

use super::Builder;
use crate::graph::Operand::{self, Boolean, Integer};
use crate::graph::{Form, NodeId, Ty};
use crate::value::{NIL, Value};

const OVERFLOW: &str = "an Integer grew past 64 bits";
const COMPARISONS: [(&str, &str); 6] = [
    ("<", "sgc::less"),
    ("<=", "sgc::less_or_equal"),
    (">", "sgc::greater"),
    (">=", "sgc::greater_or_equal"),
    ("==", "sgc::equal"),
    ("!=", "sgc::unequal"),
];
/// Every Integer up to this one is a `float` too.
const SURELY_EXACT: u64 = 1 << 24;

impl Builder<'_, '_> {
    /// `None` unless both sides are numbers, or both booleans.
    pub(super) fn operator(&mut self, receiver: &Value, name: &str, arguments: &[Value]) -> Option<Operand> {
        let (&Value::Scalar(a), &[Value::Scalar(b)]) = (receiver, arguments) else { return None };
        let is_number = |it: Operand| matches!(it.ty(), Ty::Integer | Ty::Float);
        match (a.ty(), b.ty(), name) {
            (Ty::Boolean, Ty::Boolean, "&") => Some(self.and(a, b)),
            (Ty::Boolean, Ty::Boolean, "|") => Some(self.or(a, b)),
            (Ty::Boolean, Ty::Boolean, "==" | "===") => Some(self.infix(Ty::Boolean, "==", a, b)),
            (Ty::Boolean, Ty::Boolean, "!=" | "^") => Some(self.infix(Ty::Boolean, "!=", a, b)),
            (Ty::Integer, Ty::Integer, "+") => Some(self.checked("add", a, b)),
            (Ty::Integer, Ty::Integer, "-") => Some(self.checked("subtract", a, b)),
            (Ty::Integer, Ty::Integer, "*") => Some(self.checked("multiply", a, b)),
            (Ty::Integer, Ty::Integer, "<<") => Some(self.checked("shift_left", a, b)),
            (Ty::Integer, Ty::Integer, "&") => Some(self.masked(a, b)),
            (Ty::Integer, Ty::Integer, "|" | "^") => {
                let result = self.infix(Ty::Integer, if name == "|" { "|" } else { "^" }, a, b);
                self.inherit_guards(result, &[a, b], None);
                Some(result)
            }
            (Ty::Integer, Ty::Integer, "/") => None,
            _ if !is_number(a) || !is_number(b) => None,
            _ => match ["+", "-", "*", "/"].into_iter().find(|symbol| *symbol == name) {
                Some(symbol) => {
                    let (a, b) = (self.float_of(a), self.float_of(b));
                    Some(self.infix(Ty::Float, symbol, a, b))
                }
                None => self.comparison(if name == "===" { "==" } else { name }, a, b),
            },
        }
    }

    /// Ruby compares an Integer with a Float exactly, without rounding it first.
    fn comparison(&mut self, name: &str, a: Operand, b: Operand) -> Option<Operand> {
        let (symbol, function) = COMPARISONS.into_iter().find(|(symbol, _)| *symbol == name)?;
        let is_float =
            |it: Operand| it.ty() == Ty::Float || matches!(it, Integer(n) if n.unsigned_abs() <= SURELY_EXACT);
        Some(if a.ty() == b.ty() {
            self.infix(Ty::Boolean, symbol, a, b)
        } else if is_float(a) && is_float(b) {
            let (a, b) = (self.float_of(a), self.float_of(b));
            self.infix(Ty::Boolean, symbol, a, b)
        } else {
            self.compute(Ty::Boolean, function, &[a, b])
        })
    }

    /// The low 64 bits of the result, behind a guard against its having more.
    fn checked(&mut self, name: &str, a: Operand, b: Operand) -> Operand {
        let function = format!("sgc::{name}");
        if let Some(known) = folded(&function, &[a, b]) {
            return known;
        }
        let overflows =
            self.request.checks.then(|| self.compute(Ty::Boolean, &format!("{function}_overflows"), &[a, b]));
        let guard = overflows.and_then(|condition| self.guard(condition, "RangeError", OVERFLOW));
        let result = self.compute(Ty::Integer, &function, &[a, b]);
        // The low bits follow from the operands' low bits, but for a shift's count, and for a shift that may go right.
        let sources: &[_] = match (name, b) {
            ("shift_left", Integer(0..)) => &[a],
            ("shift_left", _) => &[],
            _ => &[a, b],
        };
        self.inherit_guards(result, sources, guard);
        result
    }

    fn inherit_guards(&mut self, result: Operand, sources: &[Operand], own: Option<NodeId>) {
        let inherited = sources.iter().filter_map(|source| self.liftable.remove(&source.node()?)).flatten();
        let guards: Vec<_> = inherited.chain(own).collect();
        self.liftable.extend(result.node().filter(|_| !guards.is_empty()).map(|id| (id, guards)));
    }

    /// The value may be seen whole, so it must have all its bits.
    pub(super) fn keep_guards(&mut self, value: &Value) {
        value.operand().and_then(Operand::node).and_then(|id| self.liftable.remove(&id));
    }

    /// Under a mask that is not negative, no bit beyond the 64th matters.
    fn masked(&mut self, a: Operand, b: Operand) -> Operand {
        let mut lifted = |value: Operand, mask| Some((self.liftable.remove(&value.node()?)?, mask));
        if let Some((guards, mask)) = lifted(a, b).or_else(|| lifted(b, a)) {
            let is_negative = self.infix(Ty::Boolean, "<", mask, Integer(0));
            for guard in guards {
                let node = &mut self.graph.nodes[guard];
                let (form, overflows) = (node.form.clone(), std::mem::replace(&mut node.operands[0], Boolean(false)));
                let matters = self.and(is_negative, overflows);
                self.add(Ty::Nothing, form, &[matters]);
            }
        }
        self.infix(Ty::Integer, "&", a, b)
    }

    pub(super) fn compute(&mut self, ty: Ty, function: &str, operands: &[Operand]) -> Operand {
        folded(function, operands).unwrap_or_else(|| self.add(ty, Form::Function(function.into()), operands))
    }

    fn infix(&mut self, ty: Ty, symbol: &'static str, a: Operand, b: Operand) -> Operand {
        folded(symbol, &[a, b]).unwrap_or_else(|| self.add(ty, Form::Infix(symbol), &[a, b]))
    }

    pub(super) fn float_of(&mut self, number: Operand) -> Operand {
        if number.ty() == Ty::Float { number } else { self.compute(Ty::Float, "sgc::to_float", &[number]) }
    }

    /// `None` unless it is a number on every path.
    pub(super) fn as_float(&mut self, value: &Value) -> Option<Operand> {
        let (tag, cases) = value.alternatives().unwrap_or((Integer(0), std::slice::from_ref(value)));
        let number = |it: &Value| it.operand().filter(|it| matches!(it.ty(), Ty::Integer | Ty::Float));
        let floats: Vec<_> = cases.iter().map(|it| Some(self.float_of(number(it)?))).collect::<Option<_>>()?;
        Some(self.by_tag(tag, &floats))
    }

    pub(super) fn has_tag(&mut self, tag: Operand, index: usize) -> Operand {
        self.infix(Ty::Boolean, "==", tag, Integer(index as i64))
    }

    fn by_tag(&mut self, tag: Operand, choices: &[Operand]) -> Operand {
        (1..choices.len()).fold(choices[0], |others, index| {
            let is_it = self.has_tag(tag, index);
            self.select(is_it, choices[index], others)
        })
    }

    pub(super) fn select(&mut self, condition: Operand, yes: Operand, no: Operand) -> Operand {
        match (condition, yes, no) {
            (Boolean(holds), ..) => *if holds { &yes } else { &no },
            _ if yes == no => yes,
            (_, Boolean(true), Boolean(false)) => condition,
            (_, Boolean(false), Boolean(true)) => self.not(condition),
            _ => self.add(yes.ty(), Form::Select, &[condition, yes, no]),
        }
    }

    pub(super) fn truth(&mut self, value: &Value) -> Operand {
        if let Some((tag, cases)) = value.alternatives() {
            let truths: Vec<_> = cases.iter().map(|case| self.truth(case)).collect();
            return self.by_tag(tag, &truths);
        }
        value.operand().filter(|it| it.ty() == Ty::Boolean).unwrap_or(Boolean(*value != NIL))
    }

    pub(super) fn is_nil(&mut self, value: &Value) -> Operand {
        let (tag, cases) = value.alternatives().unwrap_or((Integer(0), std::slice::from_ref(value)));
        cases.iter().position(|case| *case == NIL).map_or(Boolean(false), |index| self.has_tag(tag, index))
    }

    pub(super) fn not(&mut self, operand: Operand) -> Operand {
        if let Boolean(holds) = operand {
            Boolean(!holds)
        } else {
            self.add(Ty::Boolean, Form::Prefix("!"), &[operand])
        }
    }

    pub(super) fn and(&mut self, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Boolean(true), other) | (other, Boolean(true)) => other,
            (Boolean(false), _) | (_, Boolean(false)) => Boolean(false),
            _ => self.add(Ty::Boolean, Form::Infix("&&"), &[a, b]),
        }
    }

    fn or(&mut self, a: Operand, b: Operand) -> Operand {
        match (a, b) {
            (Boolean(false), other) | (other, Boolean(false)) => other,
            (Boolean(true), _) | (_, Boolean(true)) => Boolean(true),
            _ => self.add(Ty::Boolean, Form::Infix("||"), &[a, b]),
        }
    }
}

/// Sizes and indices of Array literals must be known here. NVRTC works out every other constant.
fn folded(name: &str, operands: &[Operand]) -> Option<Operand> {
    let count = |it: i64| u32::try_from(it).ok();
    Some(match (name, operands) {
        ("sgc::to_float", &[Integer(a)]) if a.unsigned_abs() <= SURELY_EXACT => Operand::float(a as f64),
        ("==", &[Boolean(a), Boolean(b)]) => Boolean(a == b),
        ("!=", &[Boolean(a), Boolean(b)]) => Boolean(a != b),
        (_, &[Integer(a), Integer(b)]) => match name {
            "<" => Boolean(a < b),
            "<=" => Boolean(a <= b),
            ">" => Boolean(a > b),
            ">=" => Boolean(a >= b),
            "==" => Boolean(a == b),
            "!=" => Boolean(a != b),
            "&" => Integer(a & b),
            "|" => Integer(a | b),
            "^" => Integer(a ^ b),
            "sgc::add" => Integer(a.checked_add(b)?),
            "sgc::subtract" => Integer(a.checked_sub(b)?),
            "sgc::multiply" => Integer(a.checked_mul(b)?),
            "sgc::divide" if b > 0 => Integer(a.div_euclid(b)),
            "sgc::modulo" if b > 0 => Integer(a.rem_euclid(b)),
            "sgc::power" => Integer(a.checked_pow(count(b)?)?),
            "sgc::shift_left" => Integer(a.checked_mul(2_i64.checked_pow(count(b)?)?)?),
            "sgc::shift_right" => Integer(a.checked_shr(count(b)?)?),
            "sgc::is_outside" => Boolean(a < 0 || a >= b),
            "sgc::from_start" => Integer(if a < 0 { a.checked_add(b)? } else { a }),
            _ => return None,
        },
        _ => return None,
    })
}
