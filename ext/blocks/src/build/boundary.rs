//! Values on their way into a block and out of it.

use super::{Builder, Step};
use crate::graph::{Capture, End, Form, Operand, Ty};
use crate::host::{Found, Passed};
use crate::value::{Closure, Kind, NIL, Static, Value};
use crate::{Datum, Error, Use};

/// As many as `sgc::Tuple` has members.
const MOST_RESULTS: usize = 8;

/// The type of a block that always raises.
pub fn result_without_a_value(usage: Use) -> Datum {
    Datum::symbol(match usage {
        Use::Value => "integer",
        Use::Test => "boolean",
        Use::Effect => "nil",
    })
}

impl Builder<'_, '_> {
    /// Builds the whole functor, and gives the type of its result.
    pub(super) fn outermost(&mut self, block: &Found) -> Step<Datum> {
        let block = self.import(block)?;
        let arguments = self.request.arguments.iter().enumerate();
        let arguments = arguments.map(|(index, ty)| self.argument(ty, format!("argument{index}")));
        let arguments: Vec<_> = arguments.collect::<Step<_>>()?;
        let value = self.call_block(&block, arguments.into())?;
        let (result, ty) = match self.request.usage {
            Use::Value => self.export(&value)?,
            Use::Test => (self.truth(&value).into(), Datum::symbol("boolean")),
            Use::Effect => (NIL, Datum::symbol("nil")),
        };
        self.end(End::Return(result));
        Ok(ty)
    }

    fn argument(&mut self, ty: &Datum, text: String) -> Step<Value> {
        if let Datum::List(types) = ty {
            let parts = types.iter().enumerate().map(|(index, ty)| self.argument(ty, format!("{text}._{index}")));
            return parts.collect::<Step<_>>().map(Value::tuple);
        }
        let is_index = ty.is_symbol("index");
        let mut read = |ty, text| Value::from(self.add(ty, Form::Argument { text, is_index }, &[]));
        Ok(match ty.name().map(|name| &**name) {
            Some("integer" | "index") => read(Ty::Integer, text),
            Some("float") => read(Ty::Float, text),
            Some("boolean") => read(Ty::Boolean, text),
            Some("complex") => Value::Record(
                Kind::Complex,
                ["real", "imaginary"].map(|it| read(Ty::Float, format!("{text}.{it}"))).into(),
            ),
            // It comes as a Float, but what is refused for a mixed number stays refused.
            Some("number") => Value::Record(
                Kind::Union,
                vec![read(Ty::Integer, "0LL".into()), read(Ty::Float, text), Value::integer(0)],
            ),
            Some("nil") => NIL,
            Some("thread") => Value::Record(Kind::Thread, Vec::new()),
            _ => return Err(Error::malformed("an argument's type").into()),
        })
    }

    fn export(&mut self, value: &Value) -> Step<(Value, Datum)> {
        Ok(match value {
            Value::Scalar(_) | &NIL => (value.clone(), Datum::symbol(value.kind_name())),
            Value::Record(Kind::Tuple, parts) if (1..=MOST_RESULTS).contains(&parts.len()) => {
                let (parts, types) = parts.iter().map(|part| self.export(part)).collect::<Step<_>>()?;
                (Value::tuple(parts), Datum::List(types))
            }
            Value::Record(Kind::Complex, parts) => {
                let parts = parts.iter().map(|part| self.exact_float(part).map(Value::from)).collect::<Step<_>>()?;
                (Value::Record(Kind::Complex, parts), Datum::symbol("complex"))
            }
            Value::Record(Kind::Union, _) => {
                let is_nil = self.is_nil(value);
                self.guard(is_nil, "TypeError", "the block gave nil where a value is needed");
                let cases = value.alternatives().map_or(&[][..], |(_, cases)| cases);
                match cases.iter().filter(|case| **case != NIL).collect::<Vec<_>>()[..] {
                    [only] => self.export(only)?,
                    _ => (self.exact_float(value)?.into(), Datum::symbol("number")),
                }
            }
            _ => return Err(self.unfit_result(value)),
        })
    }

    /// A Float that equals the number. A nil among its alternatives has been ruled out.
    fn exact_float(&mut self, number: &Value) -> Step<Operand> {
        let (tag, cases) = number.alternatives().unwrap_or((Operand::Integer(0), std::slice::from_ref(number)));
        let mut result = None;
        for (index, case) in cases.iter().enumerate().filter(|(_, case)| **case != NIL) {
            let float = self.as_float(case).ok_or_else(|| self.unfit_result(number))?;
            let is_it = self.has_tag(tag, index);
            if let Some(integer) = case.operand().filter(|it| it.ty() == Ty::Integer) {
                let is_inexact = self.compute(Ty::Boolean, "sgc::is_inexact", &[integer]);
                let fails = self.and(is_it, is_inexact);
                self.guard(fails, "RangeError", "an Integer that comes out as a Float is too large to stay exact");
            }
            result = Some(result.map_or(float, |others| self.select(is_it, float, others)));
        }
        result.ok_or_else(|| self.unfit_result(number))
    }

    fn unfit_result(&self, value: &Value) -> super::Stop {
        self.refusal(format!(
            "the block gives {}; it must give a number, true or false, or an Array of 1 to {MOST_RESULTS} of those, and \
             the same kind on every path",
            value.description()
        ))
    }

    pub(super) fn ask(&mut self, question: &'static str, arguments: Vec<Datum>) -> Step<Value> {
        let found = self.known.inquiry.value(question, arguments)?;
        self.import(&found)
    }

    pub(super) fn import(&mut self, found: &Found) -> Step<Value> {
        let mut all = |parts: &[Found]| parts.iter().map(|part| self.import(part)).collect::<Step<Vec<_>>>();
        Ok(match found {
            Found::Tuple(parts) => Value::tuple(all(parts)?),
            Found::Complex(parts) => Value::Record(Kind::Complex, all(parts)?),
            Found::Range(ends, exclusive) => Value::Record(Kind::Range { exclusive: *exclusive }, all(ends)?),
            Found::Compound(bytes, layout) => match self.import(bytes)? {
                Value::Record(kind, parts) => Value::Record(kind, [parts, vec![self.literal(layout)?]].concat()),
                _ => return Err(Error::malformed("an array").into()),
            },
            Found::Literal(literal) => self.literal(literal)?,
            Found::Passed { number, name, shape } => self.passed(*number, name, *shape),
            Found::Routine(routine) => Value::Static(Static::Closure(Closure { routine: routine.clone(), home: None })),
            Found::Object(object) => Value::Static(Static::Object(object.clone())),
            Found::Refused(reason) => return Err(self.refusal(&**reason)),
        })
    }

    pub(super) fn literal(&self, literal: &Datum) -> Step<Value> {
        let all = |parts: &[Datum]| parts.iter().map(|part| self.literal(part)).collect::<Step<Vec<_>>>();
        Ok(match literal {
            Datum::Nil => NIL,
            Datum::Boolean(value) => Value::boolean(*value),
            Datum::Integer(value) => Value::integer(*value),
            Datum::Float(value) => Operand::float(*value).into(),
            Datum::Symbol(name) => Value::Static(Static::Symbol(name.clone())),
            Datum::Text(text) => Value::Static(Static::Text(text.clone())),
            Datum::List(parts) => Value::tuple(all(parts)?),
            Datum::Range(ends, exclusive) => Value::Record(Kind::Range { exclusive: *exclusive }, all(&ends[..])?),
            Datum::Complex(parts) => Value::Record(Kind::Complex, all(&parts[..])?),
            Datum::Table(_) => return Err(self.refusal("a Hash cannot be made on the GPU; use `case`")),
            Datum::Other(what) => {
                return Err(
                    self.refusal(format!("{what} cannot be held on the GPU; use a Float, or an Integer of 64 bits"))
                );
            }
        })
    }

    fn passed(&mut self, number: i64, name: &str, shape: Passed) -> Value {
        let mut part = |suffix: String, ty| Value::from(self.capture(number, format!("{name}{suffix}"), ty));
        match shape {
            Passed::Integer => {
                let value = part(String::new(), Ty::Integer);
                self.known.pinned.get(&number).cloned().unwrap_or(value)
            }
            Passed::Float => part(String::new(), Ty::Float),
            Passed::Boolean => part(String::new(), Ty::Boolean),
            Passed::Array(element) => {
                let (pointer, size) = (part(String::new(), Ty::Pointer(element)), part("_size".into(), Ty::Integer));
                Value::Record(
                    Kind::Array,
                    vec![pointer, Value::tuple(vec![size]), Value::tuple(vec![Value::integer(1)])],
                )
            }
            Passed::Tensor(element, rank) => {
                let pointer = part(String::new(), Ty::Pointer(element));
                let mut each = |what| (0..rank).map(|axis| part(format!("_{what}{axis}"), Ty::Integer)).collect();
                Value::Record(Kind::Tensor, vec![pointer, Value::tuple(each("size")), Value::tuple(each("stride"))])
            }
        }
    }

    fn capture(&mut self, number: i64, name: String, ty: Ty) -> Operand {
        let captures = &mut self.known.captures;
        let index = captures.iter().position(|it| it.number == number && it.name == name).unwrap_or_else(|| {
            captures.push(Capture { number, name, ty });
            captures.len() - 1
        });
        *self.captured.entry(index).or_insert_with(|| self.graph.add(0, ty, Form::Captured(index), Vec::new()))
    }
}
