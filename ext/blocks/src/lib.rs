//! Compiles a Ruby block to the body of a CUDA C++ functor, in three stages.
//!
//! 1. `code` brings each Ruby version's instructions to one small form.
//! 2. `build` runs them on types instead of values. That inlines every call, and leaves a typed `graph`.
//! 3. `emit` writes the graph as structured C++.
//!
//! It knows no interpreter. A [`Host`] says what the block's variables hold and which methods its calls reach.

#![forbid(unsafe_code)]

mod build;
mod code;
mod datum;
mod emit;
mod graph;
mod host;
mod races;
mod value;

use std::any::Any;
use std::rc::Rc;

pub use datum::Datum;
pub use emit::storage_name;
pub use host::Host;

/// What the caller does with the block's value.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Value,
    /// It only asks whether it is true.
    Test,
    Effect,
}

pub struct Request {
    /// The block, in the form of a host's answer.
    pub block: Datum,
    /// The types of the values that it is given.
    pub arguments: Vec<Datum>,
    pub usage: Use,
    pub single_precision: bool,
    pub checks: bool,
}

pub struct Translation {
    /// The members of a C++ struct, which use its constant `FIRST_SITE`.
    pub members: String,
    /// In the order of the host's numbers, and of the struct's members.
    pub fields: Vec<Field>,
    pub result: Datum,
    pub sites: Vec<Site>,
    /// The lines of `members` that touch memory, counted from 0, and where each stands in the program.
    pub accesses: Vec<(usize, Location)>,
}

/// A captured value, or one part of it.
pub struct Field {
    pub name: String,
    /// The type of the kernel parameter that brings it.
    pub parameter: String,
    /// The type of the member.
    pub member: String,
}

/// A place where the generated code can raise.
#[derive(Clone, PartialEq)]
pub struct Site {
    /// A Symbol for one of Ruby's own classes, or else the host's number.
    pub class: Datum,
    pub message: Option<Rc<str>>,
    /// Whether the message is the gem's own, and may hold a place for a number.
    pub is_template: bool,
    pub backtrace: Vec<Location>,
}

#[derive(Clone, PartialEq)]
pub struct Location {
    pub path: Rc<str>,
    pub line: i64,
    pub label: Rc<str>,
}

pub enum Error {
    /// The code cannot run on a GPU.
    Unsupported { message: String, backtrace: Vec<Location> },
    /// The host failed, and gets its own reason back.
    Host(Box<dyn Any + Send>),
}

impl Error {
    /// For data that no known version of Ruby gives.
    fn malformed(what: &str) -> Self {
        let message = format!("this version of Ruby describes {what} in a way that sgc-cuda does not know");
        Self::Unsupported { message, backtrace: Vec::new() }
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

pub fn translate(request: &Request, host: &mut dyn Host) -> Result<Translation> {
    let built = build::build(request, host)?;
    if !request.arguments.iter().any(|argument| argument.is_symbol("thread")) {
        races::check(&built.graph)?;
    }
    emit::functor(built, request)
}
