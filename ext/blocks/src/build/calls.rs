//! Finds what a call reaches.

use super::frames::{Arguments, Entry};
use super::{Builder, Step, Stop};
use crate::Datum;
use crate::graph::{End, Operand, Ty};
use crate::host::{Method, Routine};
use crate::value::{Closure, Kind, NIL, Static, Value};

const MIXED_ADVICE: &str = "this value is an Integer on one path and a Float on another; write `0.0` for `0`, as in \
                            `total = 0.0` or `sum(0.0)`, or call `to_f` or `to_i` first";

/// What is special about the alternative of a union that a path has taken.
#[derive(PartialEq)]
pub enum Assumption {
    Nil,
    MixedNumber,
    Other,
}

impl Builder<'_, '_> {
    pub(super) fn send(&mut self, receiver: &Value, name: &str, arguments: Arguments) -> Step<Value> {
        let is_primitive = name.starts_with("__") && self.frames.last().is_some_and(|frame| frame.is_core());
        let method = if is_primitive {
            Method::Primitive
        } else if let Some(value) = self.without_a_method(receiver, name, &arguments)? {
            return Ok(value);
        } else if receiver.alternatives().is_some() {
            return self.assuming_each(receiver, |builder, it| builder.send(it, name, arguments.clone()));
        } else {
            self.method(receiver, name)?
        };
        let core = match method {
            Method::Written(routine) if routine.scope.is_some() => return self.enter(routine, receiver, arguments),
            Method::Written(routine) => Some(routine),
            Method::Reader(found) if arguments.values.is_empty() => return self.import(&found),
            Method::Refused(reason) => return Err(self.refusal(&*reason)),
            Method::Reader(_) | Method::Primitive => None,
        };
        // What is built in sees one kind of value in each argument.
        if let Some(place) = arguments.values.iter().position(|value| value.alternatives().is_some()) {
            return self.assuming_each(&arguments.values[place], |builder, it| {
                let mut arguments = arguments.clone();
                arguments.values[place] = it.clone();
                builder.send(receiver, name, arguments)
            });
        }
        if is_primitive {
            return self.primitive(name, &arguments.values);
        }
        match (self.operator(receiver, name, &arguments.values), core) {
            (Some(result), _) => Ok(result.into()),
            (None, Some(routine)) => self.enter(routine, receiver, arguments),
            (None, None) => self.function(receiver, name, arguments),
        }
    }

    fn enter(&mut self, routine: Routine, receiver: &Value, arguments: Arguments) -> Step<Value> {
        self.invoke(&Closure { routine, home: None }, Entry::Method(receiver.clone()), arguments)
    }

    fn method(&mut self, receiver: &Value, name: &str) -> Step<Method> {
        let receiver = match receiver {
            Value::Static(Static::Object(object)) => Datum::Integer(object.number),
            _ => Datum::symbol(receiver.kind_name()),
        };
        Ok(self.known.inquiry.method("method_for", vec![receiver, Datum::symbol(name), self.scope()])?)
    }

    /// The calls whose meaning the receiver's type settles.
    fn without_a_method(&mut self, receiver: &Value, name: &str, arguments: &Arguments) -> Step<Option<Value>> {
        let is_core = self.frames.last().is_some_and(|frame| frame.is_core());
        let is_plain = !matches!(receiver, Value::Static(Static::Object(_)));
        Ok(Some(match (receiver, name, &arguments.values[..]) {
            (Value::Static(Static::Closure(closure)), "call" | "[]" | "yield" | "===", _) => {
                self.invoke(closure, Entry::Call, arguments.clone())?
            }
            (Value::Static(Static::Symbol(_)), "call", _) => self.call_block(receiver, arguments.clone())?,
            (Value::Record(Kind::Struct, _), _, values) if !is_core && !matches!(name, "nil?" | "!") => {
                let field = Value::Static(Static::Symbol(name.strip_suffix('=').unwrap_or(name).into()));
                let accessor = vec![Datum::symbol("struct"), Datum::symbol("field"), Datum::Nil];
                let Method::Written(routine) = self.known.inquiry.method("method_for", accessor)? else {
                    return Ok(None);
                };
                self.enter(routine, receiver, [&[field], values].concat().into())?
            }
            (_, "!", []) if is_plain => {
                let truth = self.truth(receiver);
                self.not(truth).into()
            }
            (_, "nil?", []) if is_plain => self.is_nil(receiver).into(),
            (_, "+" | "-" | "*" | "/", [other]) if receiver.is_mixed_number() || other.is_mixed_number() => {
                let is_whole = |it: &Value| it.is_mixed_number() || it.ty() == Some(Ty::Integer);
                let is_doubtful =
                    |it: &Value| it.is_mixed_number() && !it.tag().is_some_and(|tag| self.divisible.contains(&tag));
                let may_round = is_whole(receiver) && is_whole(other) && (is_doubtful(receiver) || is_doubtful(other));
                if name == "/" && may_round && !is_core {
                    return Err(self.refusal(format!("`/` would round down on some paths alone: {MIXED_ADVICE}")));
                }
                // Beside a Float it counts as one, which spares a branch.
                let has_float = [receiver, other].iter().any(|it| it.ty() == Some(Ty::Float));
                let Some((a, b)) = has_float.then(|| self.as_float(receiver).zip(self.as_float(other))).flatten()
                else {
                    return Ok(None);
                };
                self.send(&a.into(), name, vec![b.into()].into())?
            }
            _ => return Ok(None),
        }))
    }

    fn assuming_each(&mut self, union: &Value, mut arm: impl FnMut(&mut Self, &Value) -> Step<Value>) -> Step<Value> {
        let Some(alternatives) = union.alternatives() else { return arm(self, union) };
        self.for_each_alternative(alternatives, |builder, alternative| {
            builder.assumptions.push(match alternative {
                &NIL => Assumption::Nil,
                _ if union.is_mixed_number() => Assumption::MixedNumber,
                _ => Assumption::Other,
            });
            let result = arm(builder, alternative);
            builder.assumptions.pop();
            result
        })
    }

    pub(super) fn yield_to_block(&mut self, arguments: Arguments) -> Step<Value> {
        let home = self.home_frame();
        match (&home.block, home.routine.code.is_method) {
            (_, false) => {
                Err(self.refusal("`yield` cannot reach a block from the GPU; take it as `&block` and `call` it"))
            }
            (&NIL, _) if home.is_core() => {
                let name = self.core_call().unwrap_or_default();
                Err(self.refusal(format!("`{name}` needs a block on the GPU")))
            }
            (block, _) => self.call_block(&block.clone(), arguments),
        }
    }

    /// The method of the core library that the program called, if the path is inside one.
    pub(super) fn core_call(&self) -> Option<&str> {
        self.frames.iter().rev().take_while(|frame| frame.is_core()).last().map(|frame| &*frame.routine.code.label)
    }

    pub(super) fn call_block(&mut self, block: &Value, mut arguments: Arguments) -> Step<Value> {
        match block {
            Value::Static(Static::Closure(closure)) => self.invoke(closure, Entry::Yield, arguments),
            Value::Static(Static::Symbol(name)) if !arguments.values.is_empty() => {
                let receiver = arguments.values.remove(0);
                self.send_as_program(&receiver, name, arguments)
            }
            _ => Err(self.refusal(format!("{} cannot be called as a block", block.description()))),
        }
    }

    /// `&:name` is the program's call, even where the core library makes it.
    fn send_as_program(&mut self, receiver: &Value, name: &str, arguments: Arguments) -> Step<Value> {
        self.assuming_each(receiver, |builder, receiver| {
            let question = vec![Datum::symbol(receiver.kind_name()), Datum::symbol(name), Datum::Boolean(true)];
            match builder.known.inquiry.method("method_for", question)? {
                Method::Written(routine) if routine.scope.is_some() => {
                    builder.enter(routine, receiver, arguments.clone())
                }
                _ if name.starts_with("__") => Err(builder.missing(receiver, name)),
                _ => builder.send(receiver, name, arguments.clone()),
            }
        })
    }

    /// `Kernel`'s functions that need the compiler.
    fn function(&mut self, receiver: &Value, name: &str, arguments: Arguments) -> Step<Value> {
        match (name, arguments.block) {
            ("raise" | "fail", _) => Err(self.raise_as_written(&arguments.values)),
            ("block_given?", _) if self.frames.last().is_some() && self.home_frame().routine.code.is_method => {
                Ok(Value::boolean(self.home_frame().block != NIL))
            }
            ("lambda" | "proc", Value::Static(Static::Closure(mut closure))) => {
                closure.routine.is_lambda |= name == "lambda";
                Ok(Value::Static(Static::Closure(closure)))
            }
            _ => Err(self.missing(receiver, name)),
        }
    }

    fn raise_as_written(&mut self, arguments: &[Value]) -> Stop {
        let is_core = self.frames.last().is_some_and(|frame| frame.is_core());
        let (class, rest) = match arguments {
            [Value::Static(Static::Object(class)), rest @ ..] if class.is_error_class => {
                (Datum::Integer(class.number), rest)
            }
            _ => (Datum::symbol("RuntimeError"), arguments),
        };
        let (message, detail) = match rest {
            [] => (arguments.is_empty().then_some("unhandled exception"), Operand::Integer(0)),
            [Value::Static(Static::Text(message))] => (Some(&**message), Operand::Integer(0)),
            [Value::Static(Static::Text(message)), Value::Scalar(detail)] if is_core => (Some(&**message), *detail),
            _ => {
                return self
                    .refusal("on the GPU, `raise` takes a class other than StopIteration, and a literal message");
            }
        };
        let site = self.site(class, message, is_core);
        self.end(End::Raise(site, detail))
    }

    fn missing(&mut self, receiver: &Value, name: &str) -> Stop {
        if *receiver == NIL {
            return self.misused_nil("NoMethodError", &format!("undefined method '{name}' for nil"));
        }
        let advice = match (self.assumptions.last(), receiver.kind_name()) {
            (Some(Assumption::MixedNumber), _) => MIXED_ADVICE,
            _ if matches!(name, "p" | "pp" | "puts" | "print" | "printf" | "warn") => {
                "store the value in a device array, and print that afterwards"
            }
            _ if *receiver == Value::Static(Static::Replaced) => "copy it with `to_a` first, or read the field again",
            (_, "range" | "enumerator")
                if matches!(name, "map" | "collect" | "select" | "filter" | "reject" | "to_a") =>
            {
                "no Array can be built there; give the block to `sum`, `count` or `each` instead"
            }
            (_, "object" | "symbol") => {
                "only numbers, booleans, device arrays, tensors and methods written in Ruby can"
            }
            (_, "tuple") => "an Array there has a fixed size and fixed elements; use a device array or `thread.local`",
            _ => "write it with the operators and methods that can",
        };
        self.refusal(format!("`{name}` of {} cannot run on the GPU: {advice}", receiver.description()))
    }

    /// A value that is only sometimes nil raises when it is, as in Ruby. One that always is has no business here.
    pub(super) fn misused_nil(&mut self, class: &str, message: &str) -> Stop {
        if !self.assumptions.contains(&Assumption::Nil)
            && let Stop::Failed(error) = self.refusal(format!("{message}; give the variable a value before the block"))
        {
            self.doubt.get_or_insert(error);
        }
        self.raise(class, message)
    }

    pub(super) fn wrong_kind(&mut self, message: &str, value: &Value) -> Stop {
        self.wrong_kind_as("TypeError", message, value)
    }

    /// The class is that of Ruby's error for a nil.
    pub(super) fn wrong_kind_as(&mut self, class: &str, message: &str, value: &Value) -> Stop {
        let message = message.replacen("%s", &value.description(), 1);
        match (value, self.assumptions.last()) {
            (&NIL, _) => self.misused_nil(class, &message),
            (_, Some(Assumption::MixedNumber)) => self.refusal(format!("{message}: {MIXED_ADVICE}")),
            _ => self.refusal(message),
        }
    }
}
