//! What a program's macros may expand to. A macro with several definitions may be any of them.

use std::collections::{HashMap, HashSet};

use super::tokens::{Token, Tokens};

pub struct Macros<'a>(HashMap<&'a str, Vec<&'a Token>>);

impl<'a> Macros<'a> {
    pub fn of(files: &'a [Tokens]) -> Self {
        let mut bodies = HashMap::<_, Vec<_>>::new();
        for (name, body) in files.iter().flat_map(|file| &file.macros) {
            bodies.entry(name.as_str()).or_default().extend(body);
        }
        Self(bodies)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn body(&self, name: &str) -> &[&'a Token] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// The texts of these tokens, and of all that their macros lead to.
    pub fn expand(&self, tokens: &'a [Token]) -> HashSet<&'a str> {
        let (mut found, mut pending) = (HashSet::new(), tokens.iter().collect::<Vec<_>>());
        while let Some(token) = pending.pop() {
            if found.insert(token.text.as_str()) {
                pending.extend(self.body(&token.text));
            }
        }
        found
    }
}
