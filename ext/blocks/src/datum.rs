//! Plain Ruby data, as it passes between the host and the compiler.

use std::rc::Rc;

#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Symbol(Rc<str>),
    Text(Rc<str>),
    List(Vec<Datum>),
    Table(Vec<(Datum, Datum)>),
    /// The two ends, and whether the last is left out.
    Range(Box<[Datum; 2]>, bool),
    Complex(Box<[Datum; 2]>),
    /// Anything else, in words.
    Other(Rc<str>),
}

impl Datum {
    pub fn symbol(name: &str) -> Self {
        Self::Symbol(name.into())
    }

    pub fn is_symbol(&self, name: &str) -> bool {
        matches!(self, Self::Symbol(own) if **own == *name)
    }

    pub(crate) fn integer(&self) -> Option<i64> {
        if let Self::Integer(value) = self { Some(*value) } else { None }
    }

    pub(crate) fn count(&self) -> Option<usize> {
        self.integer()?.try_into().ok()
    }

    /// The text of a Symbol or a String.
    pub(crate) fn name(&self) -> Option<&Rc<str>> {
        if let Self::Symbol(name) | Self::Text(name) = self { Some(name) } else { None }
    }

    pub(crate) fn list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    /// A list that starts with a Symbol, as instructions and answers do.
    pub(crate) fn tagged(&self) -> Option<(&str, &[Self])> {
        let (tag, rest) = self.list()?.split_first()?;
        Some((tag.name()?, rest))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let Self::Table(pairs) = self else { return None };
        pairs.iter().find(|(own, _)| own.is_symbol(key)).map(|(_, value)| value)
    }
}
