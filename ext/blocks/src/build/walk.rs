//! Follows the instructions of one frame.

use std::mem::take;

use super::frames::Arguments;
use super::paths::{LoopHead, Path};
use super::{Builder, Step, Stop};
use crate::code::{BlockArgument, Call, Code, Flow, Instruction, Test};
use crate::host::Routine;
use crate::value::{Closure, Kind, NIL, Static, Value};
use crate::{Datum, Error};

/// Few paths wait at any time, so these are plain lists.
struct Progress {
    arrivals: Vec<(usize, Path)>,
    loops: Vec<(usize, LoopHead)>,
    passed: Vec<bool>,
}

impl Builder<'_, '_> {
    /// Every path ends in it: the ones that return are left with the frame.
    pub(super) fn walk(&mut self, code: &Code, flow: &Flow) -> Step<()> {
        let (arrivals, passed) = (vec![(flow.start, take(&mut self.path))], vec![false; code.instructions.len() + 1]);
        let mut progress = Progress { arrivals, loops: Vec::new(), passed };
        for &place in &flow.order {
            progress.passed[place] = true;
            let paths: Vec<_> = progress.arrivals.extract_if(.., |it| it.0 == place).map(|it| it.1).collect();
            if paths.is_empty() {
                continue;
            }
            let instruction = code.instructions.get(place).ok_or_else(|| Error::malformed("the end of a block"))?;
            self.frame_mut().place = Some(place);
            self.count_step()?;
            self.merge(paths)?;
            if flow.loop_heads.contains(&place) {
                progress.loops.push((place, self.open_loop()));
            }
            let onward = match self.follow(instruction, place) {
                Err(Stop::Ended) => continue,
                other => other?,
            };
            for (target, path) in onward {
                path.map_or(Ok(()), |path| self.go(target, path, &mut progress))?;
            }
        }
        Ok(())
    }

    fn go(&mut self, target: usize, path: Path, progress: &mut Progress) -> Step<()> {
        if let Some((_, head)) = progress.loops.iter().find(|it| it.0 == target) {
            self.path = path;
            return self.close_loop(head);
        }
        if progress.passed[target] {
            return Err(self.refusal("a loop with two ways in cannot run on the GPU; write it with `loop` and `break`"));
        }
        progress.arrivals.push((target, path));
        Ok(())
    }

    /// The places that the path goes on to.
    fn follow(&mut self, instruction: &Instruction, place: usize) -> Step<[(usize, Option<Path>); 2]> {
        let next = match *instruction {
            Instruction::Branch(test, target) => {
                let value = self.pop()?;
                let was_copied = self.stack().len() > self.frame().routine.code.locals.len();
                let condition = if test == Test::Nil { self.is_nil(&value) } else { self.truth(&value) };
                let [mut yes, mut no] = self.branch(condition);
                if test != Test::Nil && was_copied {
                    yes.iter_mut().for_each(|path| self.narrow(path, &value, true));
                    no.iter_mut().for_each(|path| self.narrow(path, &value, false));
                }
                let (jumping, staying) = if test == Test::False { (no, yes) } else { (yes, no) };
                return Ok([(target, jumping), (place + 1, staying)]);
            }
            Instruction::Jump(target) => target,
            _ => self.execute(instruction).map(|()| place + 1)?,
        };
        Ok([(next, Some(take(&mut self.path))), (next, None)])
    }

    fn execute(&mut self, instruction: &Instruction) -> Step<()> {
        use Instruction::*;
        let results = match instruction {
            Call(call) => vec![self.call(call)?],
            Yield(call) => {
                let arguments = self.pop_arguments(call)?;
                vec![self.yield_to_block(arguments)?]
            }
            Leave => return self.pop().and_then(|value| Err(self.leave(self.frames.len() - 1, value))),
            Break => return self.pop().and_then(|value| Err(self.throw_break(value))),
            Return => return self.pop().and_then(|value| Err(self.throw_return(value))),
            Unsupported(message) => return Err(self.refusal(message)),
            _ => self.plain(instruction)?,
        };
        self.stack().extend(results);
        Ok(())
    }

    /// What an instruction that runs no other code pushes. It is apart so that nested calls take little stack.
    #[inline(never)]
    fn plain(&mut self, instruction: &Instruction) -> Step<Vec<Value>> {
        use Instruction::*;
        let value = match *instruction {
            Push(ref literal) => self.literal(literal)?,
            PushSelf => self.receiver()?,
            PushLambdaMaker => Value::Static(Static::LambdaMaker),
            Get(local) => self.get(local)?,
            Set(local) => return self.pop().and_then(|value| self.set(local, value)).map(|()| Vec::new()),
            InstanceVariable(ref name) => self.receiver().and_then(|it| self.member("instance_variable", &it, name))?,
            Constant(ref path) => self.ask("constant", vec![self.scope(), Datum::List(path.clone())])?,
            ConstantIn(ref name) => self.take(2).and_then(|top| self.member("constant_in", &top[0], name))?,
            KeywordGiven(local, index) => self.get(local).and_then(|flags| self.elements(&flags))?.swap_remove(index),
            MakeArray(count) => Value::tuple(self.take(count)?),
            MakeRange { exclusive } => Value::Record(Kind::Range { exclusive }, self.take(2)?),
            Splat => self.pop().and_then(|value| self.splat(&value)).map(Value::tuple)?,
            Concatenate => {
                let top = self.take(2)?;
                Value::tuple([self.splat(&top[0])?, self.splat(&top[1])?].concat())
            }
            Expand { count, rest, from_end } => {
                let elements = self.pop().and_then(|value| self.elements(&value))?;
                return Ok(expanded(elements, count, rest, from_end));
            }
            Drop(count) => return self.take(count).map(|_| Vec::new()),
            Duplicate(count) => return self.take(count).map(|top| [top.clone(), top].concat()),
            Reverse(count) => return self.take(count).map(|top| top.into_iter().rev().collect()),
            Fetch(depth) => return self.take(depth + 1).map(|top| [&top[..], &top[..1]].concat()),
            Put(depth) => return self.take(depth + 1).map(|top| [&top[depth..], &top[1..]].concat()),
            _ => return Err(Error::malformed("an instruction").into()),
        };
        Ok(vec![value])
    }

    fn member(&mut self, question: &'static str, of: &Value, name: &str) -> Step<Value> {
        let Value::Static(Static::Object(object)) = of else {
            return Err(self.refusal(format!("{} has no `{name}`", of.description())));
        };
        self.ask(question, vec![Datum::Integer(object.number), Datum::symbol(name)])
    }

    fn splat(&self, value: &Value) -> Step<Vec<Value>> {
        match value {
            Value::Record(Kind::Tuple, elements) => Ok(elements.clone()),
            Value::Static(Static::Nil) => Ok(Vec::new()),
            Value::Scalar(_) => Ok(vec![value.clone()]),
            _ => Err(self.refusal(format!("`*` cannot spread {} on the GPU; list the values", value.description()))),
        }
    }

    fn call(&mut self, call: &Call) -> Step<Value> {
        let arguments = self.pop_arguments(call)?;
        let receiver = self.pop()?;
        let BlockArgument::Literal(block) = &call.block else { return self.send(&receiver, &call.name, arguments) };
        self.frame_mut().breaks = Some((block.identity.clone(), Vec::new()));
        let outcome = self.send(&receiver, &call.name, arguments);
        let mut results = Vec::new();
        self.arrive(outcome, self.frames.len(), &mut results)?;
        results.extend(self.frame_mut().breaks.take().into_iter().flat_map(|(_, paths)| paths));
        self.gather(results)
    }

    fn pop_arguments(&mut self, call: &Call) -> Step<Arguments> {
        let block = match &call.block {
            BlockArgument::None => NIL,
            BlockArgument::Passed => self.pop()?,
            BlockArgument::Literal(code) => {
                let routine = Routine { scope: self.frame().routine.scope, code: code.clone(), is_lambda: false };
                let home = Some((self.frames.len() - 1, self.frame().serial));
                Value::Static(Static::Closure(Closure { routine, home }))
            }
        };
        let keywords = call.keywords.iter().cloned().zip(self.take(call.keywords.len())?).collect();
        let mut values = self.pop_many(call.arguments)?;
        if let Some(last) = values.pop_if(|_| call.splat) {
            values.extend(self.splat(&last)?);
        }
        Ok(Arguments { values, keywords, block })
    }

    fn stack(&mut self) -> &mut Vec<Value> {
        &mut self.path.frames[self.frames.len() - 1]
    }

    fn pop(&mut self) -> Step<Value> {
        Ok(self.pop_many(1)?.remove(0))
    }

    fn pop_many(&mut self, count: usize) -> Step<Vec<Value>> {
        let floor = self.frame().routine.code.locals.len();
        let start = self.stack().len().checked_sub(count).filter(|&start| start >= floor);
        Ok(self.stack().split_off(start.ok_or_else(|| Error::malformed("its stack"))?))
    }

    /// Pops values that may be used more than once.
    fn take(&mut self, count: usize) -> Step<Vec<Value>> {
        self.pop_many(count).inspect(|values| values.iter().for_each(|value| self.keep_guards(value)))
    }
}

/// In the order in which they are pushed.
fn expanded(mut elements: Vec<Value>, count: usize, rest: bool, from_end: bool) -> Vec<Value> {
    elements.resize(elements.len().max(count), NIL);
    let later = elements.split_off(if from_end { elements.len() - count } else { count });
    let rest = |values| Vec::from_iter(rest.then(|| Value::tuple(values)));
    let in_order = if from_end { [rest(elements), later] } else { [elements, rest(later)] };
    in_order.into_iter().flatten().rev().collect()
}
