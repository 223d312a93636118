//! One block or method, as `RubyVM::InstructionSequence#to_a` gives it, in a form that no version of Ruby shows through.

mod decode;
mod flow;

use std::collections::HashMap;
use std::rc::Rc;

use crate::Datum;
pub use flow::Flow;

pub struct Code {
    /// The host's number for the outermost code, and then the place of each block inside.
    pub identity: Vec<i64>,
    pub label: Rc<str>,
    pub path: Rc<str>,
    pub first_line: i64,
    pub is_method: bool,
    /// Whether it has a `rescue` or an `ensure`.
    pub has_handlers: bool,
    pub locals: Vec<Option<Rc<str>>>,
    pub parameters: Parameters,
    pub instructions: Vec<Instruction>,
    pub lines: Vec<i64>,
}

/// They fill the first locals, in this order.
pub struct Parameters {
    pub leading: usize,
    /// The way through the code for each number of optional arguments. It is never empty.
    pub entries: Vec<Flow>,
    pub has_rest: bool,
    pub trailing: usize,
    pub keywords: Vec<Keyword>,
    /// The local that says which keywords were left out. The keywords lie just before it.
    pub keyword_flags: Option<usize>,
    pub has_keyword_rest: bool,
    pub block: Option<usize>,
    /// A block written `{ |a| }`, which takes an Array whole.
    pub is_single: bool,
}

pub struct Keyword {
    pub name: Rc<str>,
    pub default: KeywordDefault,
}

pub enum KeywordDefault {
    Required,
    Literal(Datum),
    /// The code works it out.
    Computed,
}

/// A variable `level` blocks out. Ruby counts slots from the end of a frame's locals.
#[derive(Clone, Copy)]
pub struct Local {
    pub level: usize,
    pub slot: usize,
}

pub enum Instruction {
    Push(Datum),
    PushSelf,
    /// The hidden object whose method makes a `->` lambda.
    PushLambdaMaker,
    Get(Local),
    Set(Local),
    InstanceVariable(Rc<str>),
    /// An empty first name stands for a leading `::`.
    Constant(Vec<Datum>),
    /// A constant of the object below the top of the stack.
    ConstantIn(Rc<str>),
    /// Whether the optional keyword of this index was given.
    KeywordGiven(Local, usize),
    Drop(usize),
    /// Pushes the top values again.
    Duplicate(usize),
    /// Pushes the value that lies this far below the top.
    Fetch(usize),
    /// Copies the top to the place this far below it.
    Put(usize),
    Reverse(usize),
    MakeArray(usize),
    MakeRange {
        exclusive: bool,
    },
    /// Turns the top into an Array, as `*` does.
    Splat,
    Concatenate,
    /// Multiple assignment: replaces the top by its first or last elements, and perhaps by the rest.
    Expand {
        count: usize,
        rest: bool,
        from_end: bool,
    },
    Call(Call),
    Yield(Call),
    Jump(usize),
    Branch(Test, usize),
    Leave,
    Break,
    Return,
    /// What it stands for in a program, and what to write instead.
    Unsupported(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Test {
    True,
    False,
    Nil,
}

pub struct Call {
    pub name: Rc<str>,
    /// Without the keywords, which follow them on the stack.
    pub arguments: usize,
    pub keywords: Vec<Rc<str>>,
    /// Whether the last argument is to be spread.
    pub splat: bool,
    pub block: BlockArgument,
}

pub enum BlockArgument {
    None,
    Literal(Rc<Code>),
    /// `&block`, on top of the stack.
    Passed,
}

impl Code {
    pub fn read(description: &Datum, identity: Vec<i64>) -> Option<Self> {
        let [.., sizes, label, path, _, first_line, kind, locals, parameters, handlers, body] = description.list()?
        else {
            return None;
        };
        let decode::Body { instructions, lines, labels } = decode::body(body.list()?, &identity)?;
        let is_handler = |entry: &Datum| matches!(entry.tagged(), Some(("rescue" | "ensure", _)));
        Some(Self {
            identity,
            label: label.name()?.clone(),
            path: path.name()?.clone(),
            first_line: first_line.integer()?,
            is_method: kind.is_symbol("method"),
            has_handlers: handlers.list()?.iter().any(is_handler),
            locals: locals.list()?.iter().map(|local| local.name().cloned()).collect(),
            parameters: Parameters::read(parameters, sizes, &labels, &instructions)?,
            instructions,
            lines,
        })
    }

    /// The position among the locals.
    pub fn position(&self, slot: usize) -> Option<usize> {
        const HIDDEN_SLOTS: usize = 2;
        (self.locals.len() + HIDDEN_SLOTS).checked_sub(slot).filter(|&position| position < self.locals.len())
    }
}

impl Parameters {
    fn read(
        table: &Datum,
        sizes: &Datum,
        labels: &HashMap<Rc<str>, usize>,
        instructions: &[Instruction],
    ) -> Option<Self> {
        let count = |key| table.get(key).and_then(Datum::count);
        let list = |key| table.get(key).and_then(Datum::list).unwrap_or_default();
        let entries: Vec<_> = list("opt").iter().map(|it| labels.get(it.name()?).copied()).collect::<Option<_>>()?;
        let starts = if entries.is_empty() { vec![0] } else { entries };
        // Ruby 3.4 lists no parameter for `it`, and from 3.4 on there is none for the variable of a `for`.
        let is_unlisted = sizes.get("arg_size")?.count()? == 1
            && ["lead_num", "opt", "rest_start", "kwrest", "block_start"].iter().all(|key| table.get(key).is_none());
        Some(Self {
            leading: count("lead_num").unwrap_or(is_unlisted.into()),
            entries: starts.into_iter().map(|start| Flow::of(instructions, start)).collect(),
            has_rest: count("rest_start").is_some(),
            trailing: count("post_num").unwrap_or(0),
            keywords: list("keyword").iter().map(Keyword::read).collect::<Option<_>>()?,
            keyword_flags: count("kwbits"),
            has_keyword_rest: count("kwrest").is_some(),
            block: count("block_start"),
            is_single: is_unlisted || table.get("ambiguous_param0").is_some(),
        })
    }

    pub fn optional(&self) -> usize {
        self.entries.len() - 1
    }

    pub fn required(&self) -> usize {
        self.leading + self.trailing
    }

    /// Whether a block with these parameters takes one Array apart.
    pub fn spreads_an_array(&self) -> bool {
        !self.is_single && (self.required() > 0 || self.optional() > 1)
    }
}

impl Keyword {
    fn read(entry: &Datum) -> Option<Self> {
        let (name, default) = match entry.list() {
            None => (entry, KeywordDefault::Required),
            Some([name]) => (name, KeywordDefault::Computed),
            Some([name, literal]) => (name, KeywordDefault::Literal(literal.clone())),
            Some(_) => return None,
        };
        Some(Self { name: name.name()?.clone(), default })
    }
}
