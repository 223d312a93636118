//! Entering a block or a method, its variables, and the ways out of it.

use std::rc::Rc;

use super::paths::Path;
use super::{Builder, Step, Stop};
use crate::code::{KeywordDefault, Local, Parameters};
use crate::host::Routine;
use crate::value::{Closure, Kind, NIL, Static, Value};
use crate::{Datum, Error};

/// Each frame here takes some of the caller's machine stack, which is small in a Fiber.
const MOST_FRAMES: usize = 100;

/// What does not change along the paths through one call.
pub struct Frame {
    pub routine: Routine,
    pub serial: usize,
    /// The frame whose code this block stands in.
    pub outer: Option<usize>,
    /// The frame that this one would recur in: the caller, or for a `yield` the block's own home.
    origin: Option<usize>,
    /// Without one, it is the receiver of the host's scope.
    pub receiver: Option<Value>,
    pub block: Value,
    pub place: Option<usize>,
    pub returns: Vec<Path>,
    /// The block that stands at the call in progress, and the paths that break out of it.
    pub breaks: Option<(Vec<i64>, Vec<Path>)>,
}

impl Frame {
    pub fn is_core(&self) -> bool {
        self.routine.scope.is_none()
    }
}

#[derive(Clone)]
pub struct Arguments {
    pub values: Vec<Value>,
    pub keywords: Vec<(Rc<str>, Value)>,
    pub block: Value,
}

impl From<Vec<Value>> for Arguments {
    fn from(values: Vec<Value>) -> Self {
        Self { values, keywords: Vec::new(), block: NIL }
    }
}

pub enum Entry {
    Method(Value),
    Call,
    Yield,
}

impl Builder<'_, '_> {
    pub(super) fn frame(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    pub(super) fn frame_mut(&mut self) -> &mut Frame {
        let top = self.frames.len() - 1;
        &mut self.frames[top]
    }

    /// The top frame and those whose code it stands in.
    fn lexical_frames(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(self.frames.len().checked_sub(1), |&depth| self.frames[depth].outer)
    }

    /// The method, or the host's block, that the running code stands in.
    pub(super) fn home_frame(&self) -> &Frame {
        &self.frames[self.lexical_frames().last().unwrap_or(0)]
    }

    pub(super) fn invoke(&mut self, closure: &Closure, entry: Entry, arguments: Arguments) -> Step<Value> {
        let (depth, routine) = (self.frames.len(), closure.routine.clone());
        let outer = closure.home.map(|(depth, _)| depth);
        if closure.home.is_some_and(|(depth, serial)| self.frames.get(depth).is_none_or(|it| it.serial != serial)) {
            return Err(self.refusal("a Proc cannot outlive the call that made it on the GPU; pass its values instead"));
        }
        let origin = if matches!(entry, Entry::Yield) && outer.is_some() { outer } else { depth.checked_sub(1) };
        let mut callers = std::iter::successors(origin, |&depth| self.frames[depth].origin);
        let recurs = routine.scope.is_some() && callers.any(|depth| self.frames[depth].routine == routine);
        if depth >= MOST_FRAMES {
            return Err(self.refusal("calls are nested too deeply for the GPU; write any recursion as a loop"));
        }
        if recurs {
            let label = &routine.code.label;
            return Err(self.refusal(format!("recursion cannot run on the GPU, as in `{label}`; write it as a loop")));
        }
        let receiver = if let Entry::Method(receiver) = entry { Some(receiver) } else { None };
        receiver.iter().chain(&arguments.values).for_each(|value| self.keep_guards(value));
        arguments.keywords.iter().for_each(|(_, value)| self.keep_guards(value));
        let block = arguments.block.clone();
        let (locals, optional) = self.bind(&routine, arguments)?;
        self.serials += 1;
        let (serial, code) = (self.serials, routine.code.clone());
        let (place, returns, breaks) = Default::default();
        self.frames.push(Frame { routine, serial, outer, origin, receiver, block, place, returns, breaks });
        if code.has_handlers {
            return Err(self.refusal("`rescue` and `ensure` cannot run on the GPU; rescue around the whole call"));
        }
        locals.iter().enumerate().for_each(|(place, value)| self.name(value, depth, place));
        self.path.frames.push(locals);
        self.walk_until_settled(&code, &code.parameters.entries[optional])?;
        let returns = self.frames.pop().map(|frame| frame.returns).unwrap_or_default();
        self.gather(returns)
    }

    /// The first values of the locals, and the number of optional arguments.
    fn bind(&mut self, routine: &Routine, arguments: Arguments) -> Step<(Vec<Value>, usize)> {
        let (code, Arguments { mut values, keywords, block }) = (&routine.code, arguments);
        let parameters = &code.parameters;
        let (least, most) = (parameters.required(), parameters.required() + parameters.optional());
        if !routine.is_lambda {
            if parameters.spreads_an_array() && values.len() == 1 {
                if parameters.keyword_flags.is_some() && values[0].kind_name() == "tuple" {
                    return Err(self
                        .refusal("versions of Ruby differ on how a block with keywords takes an Array; use a lambda"));
                }
                values = self.elements(&values[0])?;
            }
            values.resize(values.len().clamp(least, if parameters.has_rest { usize::MAX } else { most }), NIL);
        }
        if values.len() < least || (values.len() > most && !parameters.has_rest) {
            let (label, given) = (&code.label, values.len());
            if routine.scope.is_none() {
                let name = self.core_call().unwrap_or(label);
                return Err(self.refusal(format!(
                    "`{name}` cannot run on the GPU with these arguments; it has fewer forms there than in Ruby"
                )));
            }
            let expected = if most > least || parameters.has_rest { format!("{least}+") } else { least.to_string() };
            return Err(
                self.refusal(format!("wrong number of arguments for `{label}` (given {given}, expected {expected})"))
            );
        }
        let trailing = values.split_off(values.len() - parameters.trailing);
        let rest = values.split_off(values.len().min(parameters.leading + parameters.optional()));
        let optional = values.len() - parameters.leading;
        values.resize(parameters.leading + parameters.optional(), NIL);
        values.extend(parameters.has_rest.then(|| Value::tuple(rest)).into_iter().chain(trailing));
        values.resize(code.locals.len(), NIL);
        self.bind_keywords(parameters, keywords, &mut values)?;
        if let Some(place) = parameters.block {
            values[place] = block;
        }
        Ok((values, optional))
    }

    fn bind_keywords(&mut self, of: &Parameters, given: Vec<(Rc<str>, Value)>, locals: &mut [Value]) -> Step<()> {
        if of.has_keyword_rest {
            return Err(self.refusal("`**options` needs a Hash, which cannot be made on the GPU; name each keyword"));
        }
        if let Some((name, _)) = given.iter().find(|(name, _)| !of.keywords.iter().any(|it| it.name == *name)) {
            return Err(
                self.refusal(format!("the keyword `{name}:` is not known here, and no Hash can be made on the GPU"))
            );
        }
        let Some(flags) = of.keyword_flags else { return Ok(()) };
        let mut were_given = Vec::new();
        for (keyword, place) in of.keywords.iter().zip(flags - of.keywords.len()..) {
            let value = given.iter().find(|(name, _)| *name == keyword.name).map(|(_, value)| value.clone());
            if !matches!(keyword.default, KeywordDefault::Required) {
                were_given.push(Value::boolean(value.is_some()));
            }
            locals[place] = match (value, &keyword.default) {
                (Some(value), _) => value,
                (None, KeywordDefault::Literal(literal)) => self.literal(literal)?,
                (None, KeywordDefault::Computed) => NIL,
                (None, KeywordDefault::Required) => {
                    return Err(self.refusal(format!("missing keyword `{}:`", keyword.name)));
                }
            };
        }
        locals[flags] = Value::tuple(were_given);
        Ok(())
    }

    /// What multiple assignment takes from a value.
    pub(super) fn elements(&self, value: &Value) -> Step<Vec<Value>> {
        let is_tuple = |it: &Value| matches!(it, Value::Record(Kind::Tuple, _));
        match value {
            Value::Record(Kind::Tuple, elements) => Ok(elements.clone()),
            Value::Record(Kind::Array, _) => {
                Err(self.refusal("a device array or an array field cannot be taken apart; index it, or use `to_a`"))
            }
            Value::Static(Static::Object(_) | Static::Replaced) => {
                Err(self.refusal(format!("{} cannot be taken apart", value.description())))
            }
            _ if value.alternatives().is_some_and(|(_, all)| all.iter().any(is_tuple)) => Err(self.refusal(format!(
                "a value that is {} cannot be taken apart; give an Array of one size on every path",
                value.description()
            ))),
            _ => Ok(vec![value.clone()]),
        }
    }

    /// The frame and the place of a variable, or else how far outside the host's block it lies.
    fn locate(&self, local: Local) -> Step<Result<(usize, usize), usize>> {
        let Some(depth) = self.lexical_frames().nth(local.level) else {
            return Ok(Err(local.level + 1 - self.lexical_frames().count()));
        };
        let place = self.frames[depth].routine.code.position(local.slot);
        Ok(Ok((depth, place.ok_or_else(|| Error::malformed("a variable"))?)))
    }

    pub(super) fn get(&mut self, local: Local) -> Step<Value> {
        match self.locate(local)? {
            Ok((depth, place)) => Ok(self.path.frames[depth][place].clone()),
            Err(level) => self.ask_of_outer("local", level, local),
        }
    }

    fn ask_of_outer(&mut self, question: &'static str, level: usize, local: Local) -> Step<Value> {
        let [level, slot] = [level, local.slot].map(|number| Datum::Integer(number as i64));
        self.ask(question, vec![self.scope(), level, slot])
    }

    pub(super) fn set(&mut self, local: Local, value: Value) -> Step<()> {
        let (depth, place) = match self.locate(local)? {
            Ok(found) => found,
            Err(level) => return self.ask_of_outer("assignment", level, local).map(drop),
        };
        self.keep_guards(&value);
        self.name(&value, depth, place);
        self.path.frames[depth][place] = value;
        Ok(())
    }

    /// Lends the variable's name to what it holds, for the generated source.
    fn name(&mut self, value: &Value, depth: usize, place: usize) {
        let frame = &self.frames[depth];
        if let (Some(id), false) = (value.operand().and_then(|it| it.node()), frame.is_core()) {
            let name = &mut self.graph.nodes[id].name;
            *name = name.take().or_else(|| frame.routine.code.locals[place].clone());
        }
    }

    pub(super) fn scope(&self) -> Datum {
        self.frames.last().and_then(|frame| frame.routine.scope).map_or(Datum::Nil, Datum::Integer)
    }

    pub(super) fn receiver(&mut self) -> Step<Value> {
        match &self.home_frame().receiver {
            Some(receiver) => Ok(receiver.clone()),
            None => self.ask("receiver", vec![self.scope()]),
        }
    }

    pub(super) fn leave(&mut self, depth: usize, value: Value) -> Stop {
        let path = self.leaving(depth, value);
        self.frames[depth].returns.push(path);
        Stop::Ended
    }

    pub(super) fn throw_return(&mut self, value: Value) -> Stop {
        let target = self.lexical_frames().find(|&depth| self.frames[depth].routine.is_lambda);
        match target {
            Some(depth) => self.leave(depth, value),
            None => self.refusal("`return` cannot leave a block that runs on the GPU; write `next`"),
        }
    }

    pub(super) fn throw_break(&mut self, value: Value) -> Stop {
        let Frame { routine, outer, .. } = self.frame();
        if routine.is_lambda {
            return self.leave(self.frames.len() - 1, value);
        }
        let is_its_call =
            |&depth: &usize| self.frames[depth].breaks.as_ref().is_some_and(|it| it.0 == routine.code.identity);
        let Some(depth) = outer.filter(is_its_call) else {
            return self
                .refusal("`break` cannot leave a block whose elements run at once; write `next`, or use `find_index`");
        };
        let path = self.leaving(depth + 1, value);
        self.frames[depth].breaks.iter_mut().for_each(|(_, paths)| paths.push(path.clone()));
        Stop::Ended
    }
}
