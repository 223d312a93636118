//! Chooses the declarations that device code reaches by name, and edits the others out.
//!
//! A name may reach more than it means, such as a host function that is called like a kernel's variable. The compiler's
//! errors tell those apart: an unmarked declaration that has one is given up.

use std::collections::HashSet;
use std::ops::Range;

use super::attributes;
use super::launches::{self, Launch};
use super::macros::Macros;
use super::mentions::Mentions;
use super::outline::{Declaration, Shape, Space, outline};
use super::tokens::{Token, Tokens, words};
use crate::sources::Edit;

/// Templates of the host's library that programs specialise for their own types.
const HOST_TEMPLATES: [&str; 4] = ["equal_to", "formatter", "hash", "less"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Whole,
    /// Its body had an error, and is now a mark that shows if a kernel calls it. It still takes part in overloading.
    Hollow,
    GivenUp,
}

pub struct Selection<'a> {
    files: &'a [Tokens],
    macros: &'a Macros<'a>,
    /// The text of the request that names code too.
    asked: &'a [Token],
    declarations: Vec<Declaration>,
    classes: HashSet<String>,
    states: Vec<State>,
    /// For each declaration, the errors for which it is not whole.
    errors: Vec<String>,
    launches: Vec<Launch>,
    kept: Vec<bool>,
    /// No function is the host's, so all but members stay, and their errors are the author's.
    is_all_device_code: bool,
    pub mentions: Mentions<'a>,
}

impl<'a> Selection<'a> {
    pub fn new(files: &'a [Tokens], macros: &'a Macros<'a>, asked: &'a [Token], exports_functions: bool) -> Self {
        let mut declarations = outline(files, macros);
        let is_exported = |it: &&mut Declaration| exports_functions && it.space == Space::Both && it.body.is_some();
        declarations.iter_mut().filter(is_exported).for_each(|it| it.space = Space::Device);
        let classes =
            declarations.iter().filter(|it| it.shape == Shape::Class).flat_map(|it| it.names.clone()).collect();
        let bodies = declarations.iter().enumerate().filter_map(|(index, it)| Some((index, it, it.body?)));
        let launches = bodies.flat_map(|(index, it, body)| launches::find(&files[it.file], body..it.tokens.end, index));
        let (launches, count) = (launches.collect(), declarations.len());
        let (states, errors) = (vec![State::Whole; count], vec![String::new(); count]);
        let (kept, is_all_device_code, mentions) = Default::default();
        let mut selection = Self {
            files,
            macros,
            asked,
            declarations,
            classes,
            states,
            errors,
            launches,
            kept,
            is_all_device_code,
            mentions,
        };
        selection.select();
        if selection.host_functions().is_empty() {
            selection.is_all_device_code = true;
            selection.select();
        }
        selection
    }

    pub fn has_device_code(&self) -> bool {
        self.declarations.iter().any(|it| matches!(it.space, Space::Kernel | Space::Device))
    }

    /// The functions that are left out, by name.
    pub fn host_functions(&self) -> Vec<&str> {
        let left_out = self.declarations.iter().zip(&self.kept).filter(|(it, kept)| !**kept && it.parent.is_none());
        let functions =
            left_out.filter(|(it, _)| it.body.is_some() && matches!(it.space, Space::Unmarked | Space::Host));
        functions.filter_map(|(it, _)| it.names.first().map(String::as_str)).collect()
    }

    /// Whether the program itself gives this name a meaning.
    pub fn defines(&self, name: &str) -> bool {
        let gives =
            |it: &Declaration| it.parent.is_none() && !self.is_import(it) && it.names.iter().any(|own| own == name);
        self.macros.has(name) || self.declarations.iter().any(gives)
    }

    /// As `using std::abs` is.
    fn is_import(&self, it: &Declaration) -> bool {
        self.files[it.file].at(it.tokens.start) == "using" && self.files[it.file].at(it.tokens.start + 2) == "::"
    }

    pub fn uses_namespace_std(&self) -> bool {
        self.files.iter().any(|file| using_std(file).next().is_some())
    }

    fn select(&mut self) {
        self.kept = vec![false; self.declarations.len()];
        self.mentions = Mentions::default();
        self.mentions.add(self.asked.iter().collect(), &[], self.macros);
        for launch in &self.launches {
            let code = &self.files[self.declarations[launch.host].file].code;
            self.mentions.add(launch.ranges().flat_map(|range| &code[range]).collect(), &[], self.macros);
        }
        // Backwards, because a use comes after its declaration.
        while (0..self.kept.len()).rev().filter(|&index| self.keep_if_reached(index)).count() > 0 {}
    }

    fn keep_if_reached(&mut self, index: usize) -> bool {
        if self.kept[index] || self.states[index] == State::GivenUp || !self.is_reached(&self.declarations[index]) {
            return false;
        }
        self.kept[index] = true;
        let (declaration, file) = (&self.declarations[index], &self.files[self.declarations[index].file]);
        let hollow_from = declaration.body.filter(|_| self.states[index] == State::Hollow);
        let (mut tokens, mut at) = (Vec::new(), declaration.tokens.start);
        for member in self.declarations[index + 1..].iter().take_while(|it| it.parent == Some(index)) {
            tokens.extend(&file.code[at..member.tokens.start]);
            at = member.tokens.end;
        }
        tokens.extend(&file.code[at..hollow_from.unwrap_or(declaration.tokens.end)]);
        self.mentions.add(tokens, &declaration.parameter_names(file, self.macros), self.macros);
        true
    }

    fn is_reached(&self, it: &Declaration) -> bool {
        let code = &self.files[it.file].code;
        let is_used = |name: &str| self.mentions.has(name);
        let class = it.qualifier.as_deref().filter(|&name| self.classes.contains(name));
        if it.parent.is_some_and(|parent| !self.kept[parent]) || class.is_some_and(|name| !is_used(name)) {
            return it.space == Space::Kernel && it.parent.is_none();
        }
        let is_member = it.parent.is_some() || class.is_some();
        let is_named = it.names.iter().any(|name| is_used(name) || (is_member && self.mentions.has_member(name)));
        let needs_only_used_classes = |range: &Range<usize>| {
            words(&code[range.clone()])
                .all(|word| is_used(word) || !self.classes.contains(word) || it.names.iter().any(|own| own == word))
        };
        let is_for_streams = words(&code[it.parameters.clone()]).any(|word| matches!(word, "ostream" | "istream"));
        match (it.shape, it.space) {
            (Shape::Broken | Shape::Nameless, _) | (_, Space::Kernel | Space::Device) => true,
            (Shape::Implicit, Space::Unmarked) if is_for_streams && !it.is_structural => false,
            (_, Space::Host) => it.is_structural && is_member,
            _ if self.is_all_device_code && !is_member => true,
            (_, Space::Both) | (Shape::Implicit, _) if is_member => true,
            (Shape::Implicit, _) => needs_only_used_classes(&it.parameters),
            (Shape::Assertion, _) => needs_only_used_classes(&it.tokens),
            // A library uses the specialisations of its own templates unasked.
            (Shape::Class, _) if it.is_structural && !is_named => {
                it.names.iter().all(|name| self.is_librarys_template(name)) && needs_only_used_classes(&it.tokens)
            }
            _ => is_named,
        }
    }

    fn is_librarys_template(&self, name: &String) -> bool {
        let is_primary = |it: &Declaration| !it.is_structural && it.names.contains(name);
        !HOST_TEMPLATES.contains(&name.as_str()) && !self.declarations.iter().any(is_primary)
    }

    /// Takes a compile's errors, each with its file and line. Tells whether another compile could do better.
    pub fn give_way(&mut self, errors: &[(usize, usize, &str)]) -> bool {
        let (before, launches) = (self.states.clone(), self.launches.len());
        for &(file, line, error) in errors {
            let is_there = |own: usize, range: &Range<usize>| {
                let code = &self.files[own].code;
                own == file && (code[range.start].line..=code[range.end - 1].line).contains(&line)
            };
            let count = self.launches.len();
            self.launches.retain(|it| !is_there(self.declarations[it.host].file, &it.kernel));
            let mut there: Vec<usize> = (0..self.kept.len())
                .filter(|&index| {
                    self.kept[index] && is_there(self.declarations[index].file, &self.declarations[index].tokens)
                })
                .collect();
            let classes: Vec<usize> = there.iter().filter_map(|&index| self.declarations[index].parent).collect();
            there.retain(|index| !classes.contains(index) && count == self.launches.len());
            // An error tells only its line. Variables and aliases that share one go together.
            let are_data = there.iter().all(|&index| self.declarations[index].shape == Shape::Data);
            for &index in &there {
                let it = &self.declarations[index];
                let is_free = it.parent.is_none() && it.qualifier.is_none() && !self.is_import(it);
                let must_stay = is_free && self.is_all_device_code;
                let is_certain = (there.len() == 1 || are_data) && !it.is_structural && !must_stay;
                self.states[index] = match before[index] {
                    _ if it.space != Space::Unmarked || matches!(it.shape, Shape::Assertion | Shape::Broken) => {
                        continue;
                    }
                    State::Whole if it.body.is_some() => State::Hollow,
                    _ if is_certain => State::GivenUp,
                    _ => continue,
                };
                self.errors[index] += error;
            }
        }
        self.select();
        self.states != before || self.launches.len() < launches
    }

    /// The errors of the functions without a body whose marks are in this text: a kernel needs them after all.
    pub fn errors_of_called(&self, text: &str) -> String {
        self.errors_where(|index| text.contains(&hollow_mark(index)))
    }

    /// The errors of what was given up and this log names, which may well be its cause.
    pub fn errors_of_named(&self, log: &str) -> String {
        let named: HashSet<_> = log.split(|letter: char| !letter.is_alphanumeric() && letter != '_').collect();
        self.errors_where(|index| self.declarations[index].names.iter().any(|name| named.contains(name.as_str())))
    }

    fn errors_where(&self, matters: impl Fn(usize) -> bool) -> String {
        let errors = self.errors.iter().enumerate().filter(|(index, errors)| !errors.is_empty() && matters(*index));
        errors.map(|(_, errors)| errors.as_str()).collect()
    }

    /// For each file, the edits that leave only what is kept.
    pub fn edits(&self) -> Vec<Vec<Edit>> {
        let mut texts: Vec<Vec<Option<String>>> = self.files.iter().map(|file| vec![None; file.code.len()]).collect();
        let mut is_gone = vec![None; self.kept.len()];
        for (index, it) in self.declarations.iter().enumerate() {
            let hollow_from = it.body.filter(|_| self.kept[index] && self.states[index] == State::Hollow);
            if let Some(start) = hollow_from.or((!self.kept[index]).then_some(it.tokens.start)) {
                texts[it.file][start..it.tokens.end].fill(Some(String::new()));
                is_gone[index] = Some(hollow_from.is_none());
            }
            if hollow_from.is_some() {
                // At its end, which no condition is likely to hide.
                texts[it.file][it.tokens.end - 1] =
                    Some(format!("{{ for (;;) asm volatile(\"{};\"); }}", hollow_mark(index)));
            }
        }
        for (number, launch) in self.launches.iter().enumerate().filter(|(_, it)| is_gone[it.host] == Some(true)) {
            let file = self.declarations[launch.host].file;
            texts[file][launch.kernel.start] = Some(launch.stand_in(&self.files[file], number));
        }
        let edits = |(file, mut texts): (&Tokens, Vec<Option<String>>)| {
            // NVIDIA's mathematical functions in `std` would clash with the built-in ones.
            using_std(file).for_each(|range| texts[range].fill(Some(String::new())));
            for (key, range) in attributes::trailing(file, self.macros) {
                if texts[key].is_none() {
                    let moved: Vec<_> = std::iter::once(key).chain(range.clone()).map(|at| file.at(at)).collect();
                    texts[key] = Some(moved.join(" "));
                    texts[range].fill(Some(String::new()));
                }
            }
            file.code.iter().zip(texts).filter_map(|(token, text)| Some((token.span.clone(), text?.into()))).collect()
        };
        self.files.iter().zip(texts).map(edits).collect()
    }
}

fn hollow_mark(index: usize) -> String {
    format!("sgc_left_out_{index}_")
}

fn using_std(file: &Tokens) -> impl Iterator<Item = Range<usize>> {
    let is_there = |&at: &usize| {
        ["using", "namespace", "std", ";"].iter().enumerate().all(|(step, text)| file.at(at + step) == *text)
    };
    (0..file.code.len()).filter(is_there).map(|at| at..at + 4)
}
