//! What the compiler asks of the running program, and how it reads the answers.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use sgc_element::Scalar;

use crate::code::Code;
use crate::{Datum, Error, Result};

/// The running program. It numbers each value that it is asked for, and notes how to find it again.
///
/// | Question | Arguments | Answer |
/// |---|---|---|
/// | `local` | a scope, how many levels out, a slot | a value |
/// | `assignment` | the same | why it is refused |
/// | `receiver` | a scope | a value |
/// | `instance_variable` | an object, a name | a value |
/// | `constant` | a scope or nil, a list of names | a value |
/// | `constant_in` | an object, a name | a value |
/// | `method_for` | an object or a kind of value, a name, a scope or nil | a [`Method`] |
/// | `code` | a routine's identity | its instructions |
/// | `pin` | an Integer's number | its value, which from now on is part of the code |
/// | `element_type` | a Symbol | the type's plain name |
pub trait Host {
    fn ask(&mut self, question: &str, arguments: &[Datum]) -> Result<Datum, Box<dyn Any + Send>>;
}

/// A value of the running program. A `number` is the host's.
#[derive(Clone)]
pub(crate) enum Found {
    Literal(Datum),
    /// What each run passes to the kernel.
    Passed {
        number: i64,
        name: Rc<str>,
        shape: Passed,
    },
    /// An array or a tensor of bytes, and the layout of its elements.
    Compound(Box<Found>, Datum),
    Tuple(Vec<Found>),
    Complex(Vec<Found>),
    Range(Vec<Found>, bool),
    Routine(Routine),
    Object(Object),
    /// Why it cannot be read.
    Refused(Rc<str>),
}

#[derive(Clone, Copy)]
pub(crate) enum Passed {
    Integer,
    Float,
    Boolean,
    Array(Scalar),
    Tensor(Scalar, usize),
}

/// A Proc or a method.
#[derive(Clone)]
pub(crate) struct Routine {
    /// The host's number for its variables, constants and receiver. The core library has none.
    pub scope: Option<i64>,
    pub code: Rc<Code>,
    pub is_lambda: bool,
}

impl PartialEq for Routine {
    fn eq(&self, other: &Self) -> bool {
        self.scope == other.scope && self.code.identity == other.code.identity
    }
}

/// Something that stays on the host, where only its methods and instance variables matter.
#[derive(Clone, PartialEq)]
pub(crate) struct Object {
    pub number: i64,
    pub description: Rc<str>,
    pub is_error_class: bool,
}

#[derive(Clone)]
pub(crate) enum Method {
    /// One of the program's own, or of the core library.
    Written(Routine),
    /// It only reads an attribute, which holds this.
    Reader(Found),
    /// The compiler's own, if anyone's.
    Primitive,
    Refused(Rc<str>),
}

/// By an identity that no other code ever has.
type Codes = HashMap<i64, Rc<Code>>;

thread_local! {
    /// The core library never changes, and reading it again would be most of a small block's cost.
    static CORE: RefCell<Codes> = RefCell::default();
}

/// Remembers the answers, since building starts again whenever a loop widens a type.
pub(crate) struct Inquiry<'a> {
    host: &'a mut dyn Host,
    answers: Vec<(&'static str, Vec<Datum>, Method)>,
    codes: Codes,
}

impl<'a> Inquiry<'a> {
    pub fn new(host: &'a mut dyn Host) -> Self {
        Self { host, answers: Vec::new(), codes: Codes::new() }
    }

    pub fn method(&mut self, question: &'static str, arguments: Vec<Datum>) -> Result<Method> {
        if let Some((.., known)) = self.answers.iter().find(|it| it.0 == question && it.1 == arguments) {
            return Ok(known.clone());
        }
        let answer = self.host.ask(question, &arguments).map_err(Error::Host)?;
        let method = match answer.tagged() {
            Some(("primitive", [])) => Method::Primitive,
            Some(("written", [routine])) => match self.read(routine)? {
                Found::Routine(routine) => Method::Written(routine),
                _ => return Err(Error::malformed("a method")),
            },
            _ => match self.read(&answer)? {
                Found::Refused(reason) => Method::Refused(reason),
                found => Method::Reader(found),
            },
        };
        self.answers.push((question, arguments, method.clone()));
        Ok(method)
    }

    pub fn value(&mut self, question: &'static str, arguments: Vec<Datum>) -> Result<Found> {
        match self.method(question, arguments)? {
            Method::Reader(found) => Ok(found),
            Method::Refused(reason) => Ok(Found::Refused(reason)),
            _ => Err(Error::malformed("a value")),
        }
    }

    pub fn read(&mut self, answer: &Datum) -> Result<Found> {
        let (tag, fields) = answer.tagged().ok_or_else(|| Error::malformed("a value"))?;
        let mut all = |parts: &[Datum]| parts.iter().map(|part| self.read(part)).collect::<Result<Vec<_>>>();
        Ok(match (tag, fields) {
            ("literal", [datum]) => Found::Literal(datum.clone()),
            ("compound", [bytes, layout]) => Found::Compound(Box::new(self.read(bytes)?), layout.clone()),
            ("tuple", parts) => Found::Tuple(all(parts)?),
            ("complex", parts) => Found::Complex(all(parts)?),
            ("range", [Datum::Boolean(exclusive), ends @ ..]) => Found::Range(all(ends)?, *exclusive),
            ("refused", [Datum::Text(reason)]) => Found::Refused(reason.clone()),
            ("routine", [scope, Datum::Boolean(is_lambda), Datum::Integer(identity)]) => {
                let code = self.code(*identity, *scope == Datum::Nil)?;
                Found::Routine(Routine { scope: scope.integer(), code, is_lambda: *is_lambda })
            }
            ("object", [Datum::Integer(number), Datum::Text(description), Datum::Boolean(is_error_class)]) => {
                Found::Object(Object {
                    number: *number,
                    description: description.clone(),
                    is_error_class: *is_error_class,
                })
            }
            (_, [Datum::Integer(number), Datum::Text(name), details @ ..]) => {
                let shape = passed(tag, details).ok_or_else(|| Error::malformed("a captured value"))?;
                Found::Passed { number: *number, name: name.clone(), shape }
            }
            _ => return Err(Error::malformed("a value")),
        })
    }

    fn code(&mut self, identity: i64, is_core: bool) -> Result<Rc<Code>> {
        if let Some(known) =
            self.codes.get(&identity).cloned().or_else(|| CORE.with_borrow(|it| it.get(&identity).cloned()))
        {
            return Ok(known);
        }
        let description = self.host.ask("code", &[Datum::Integer(identity)]).map_err(Error::Host)?;
        let code = Rc::new(Code::read(&description, vec![identity]).ok_or_else(|| Error::malformed("compiled code"))?);
        let keep = |codes: &mut Codes| codes.insert(identity, code.clone());
        _ = if is_core { CORE.with_borrow_mut(keep) } else { keep(&mut self.codes) };
        Ok(code)
    }
}

fn passed(tag: &str, details: &[Datum]) -> Option<Passed> {
    Some(match (tag, details) {
        ("integer", []) => Passed::Integer,
        ("float", []) => Passed::Float,
        ("boolean", []) => Passed::Boolean,
        ("array", [element]) => Passed::Array(scalar(element.name()?)?),
        ("tensor", [element, rank]) => Passed::Tensor(scalar(element.name()?)?, rank.count()?),
        _ => return None,
    })
}

pub(crate) fn scalar(name: &str) -> Option<Scalar> {
    Scalar::ELEMENTS.into_iter().chain([Scalar::Bool]).find(|scalar| scalar.to_string() == name)
}
