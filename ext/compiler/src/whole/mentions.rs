//! The words of the code that is kept, and of the macros that it uses.

use std::collections::HashSet;

use super::macros::Macros;
use super::tokens::Token;

/// The members that the language calls by name.
const IMPLICIT_MEMBERS: [&str; 3] = ["begin", "end", "get"];

#[derive(Default)]
pub struct Mentions<'a> {
    plain: HashSet<&'a str>,
    /// After `.` or `->`.
    members: HashSet<&'a str>,
    /// After `std::`.
    pub standard: HashSet<&'a str>,
    /// Before and after `##`.
    prefixes: HashSet<&'a str>,
    suffixes: HashSet<&'a str>,
}

impl<'a> Mentions<'a> {
    /// `parameters` are names that mean nothing outside these tokens.
    pub fn add(&mut self, tokens: Vec<&'a Token>, parameters: &[&str], macros: &Macros<'a>) {
        let mut pending = vec![(tokens, parameters)];
        while let Some((tokens, parameters)) = pending.pop() {
            for (at, token) in tokens.iter().enumerate() {
                let near = |step| at.checked_add_signed(step).and_then(|at| tokens.get(at)).map_or("", |it| &it.text);
                let word = token.text.as_str();
                if [near(1), near(2)] == ["#", "#"] {
                    self.prefixes.insert(word);
                } else if [near(-2), near(-1)] == ["#", "#"] {
                    self.suffixes.insert(word);
                } else if [near(-2), near(-1)] == ["std", "::"] && near(-4) != "cuda" {
                    self.standard.insert(word);
                } else if matches!(near(-1), "." | "->") && !macros.has(word) {
                    self.members.insert(word);
                } else if token.is_word && (near(-1) == "::" || !parameters.contains(&word)) && self.plain.insert(word)
                {
                    pending.push((macros.body(word).to_vec(), &[]));
                }
            }
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.plain.contains(name)
            || self.prefixes.iter().any(|prefix| name.starts_with(prefix))
            || self.suffixes.iter().any(|suffix| name.ends_with(suffix))
    }

    pub fn has_member(&self, name: &str) -> bool {
        self.members.contains(name) || IMPLICIT_MEMBERS.contains(&name)
    }
}
