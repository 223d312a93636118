//! What the names in a function stand for.

use rustc_hash::FxHashMap;

use crate::address::Stack;

#[derive(Clone, Copy)]
pub enum Binding {
    Register(Register),
    Stack {
        stack: Stack,
        offset: usize,
        size: usize,
    },
    Argument {
        offset: usize,
    },
    Shared(usize),
    Global(usize),
    Function(usize),
    Label(u32),
    /// A list of labels, by the index of its statement.
    Targets(usize),
    /// A variable that the module only declares.
    Unresolved,
    Unsupported,
}

#[derive(Clone, Copy)]
pub struct Register {
    /// The number of its declaration, and its own within that.
    pub id: (usize, usize),
    /// Of one element of a vector. A predicate has 1.
    pub bits: u32,
    pub lanes: usize,
}

/// A name, and whether it starts a numbered series.
type Key<'a> = (&'a str, bool);

struct Entry {
    binding: Binding,
    count: usize,
    depth: usize,
}

#[derive(Default)]
pub struct Scopes<'a> {
    /// The innermost comes last.
    entries: FxHashMap<Key<'a>, Vec<Entry>>,
    declared: Vec<Key<'a>>,
    /// How many names were declared when each open scope began.
    starts: Vec<usize>,
}

impl<'a> Scopes<'a> {
    pub fn open(&mut self) {
        self.starts.push(self.declared.len());
    }

    pub fn close(&mut self) {
        for key in self.declared.drain(self.starts.pop().unwrap_or(0)..) {
            self.entries.entry(key).or_default().pop();
        }
    }

    /// False if this scope has the name already.
    pub fn declare(&mut self, name: &'a str, count: Option<usize>, binding: Binding) -> bool {
        let (key, depth) = ((name, count.is_some()), self.starts.len());
        let entries = self.entries.entry(key).or_default();
        let is_new = entries.last().is_none_or(|entry| entry.depth < depth);
        entries.push(Entry { binding, count: count.unwrap_or(0), depth });
        self.declared.push(key);
        is_new
    }

    pub fn find(&self, name: &'a str) -> Option<Binding> {
        let plain = self.entries.get(&(name, false)).and_then(|entries| entries.last());
        let numbered = self.find_numbered(name).filter(|(depth, _)| plain.is_none_or(|it| it.depth < *depth));
        numbered.map(|(_, binding)| binding).or(plain.map(|entry| entry.binding))
    }

    fn find_numbered(&self, name: &'a str) -> Option<(usize, Binding)> {
        let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
        let number = name[stem.len()..].parse().ok()?;
        let entry = self.entries.get(&(stem, true))?.iter().rfind(|entry| number < entry.count)?;
        let Binding::Register(register) = entry.binding else { return Some((entry.depth, Binding::Unsupported)) };
        Some((entry.depth, Binding::Register(Register { id: (register.id.0, number), ..register })))
    }
}
