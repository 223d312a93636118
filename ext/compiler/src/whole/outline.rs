//! Finds where each declaration starts and ends, and which names it gives. It follows brackets, and knows no types.

use std::ops::Range;

use super::macros::Macros;
use super::tokens::{Tokens, words};

/// Scopes deeper than this are not looked into, which bounds the recursion.
const DEEPEST_SCOPE: usize = 32;
const CLASS_KEYS: [&str; 4] = ["struct", "class", "union", "enum"];
const DEVICE_MARKS: [&str; 4] = ["__device__", "__constant__", "__shared__", "__managed__"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Function,
    /// A constructor, a destructor, an operator or a virtual function, which code calls without naming it.
    Implicit,
    Class,
    /// A variable or an alias.
    Data,
    /// A `using namespace`, or a macro that makes whole declarations.
    Nameless,
    Assertion,
    /// Text that does not end as a declaration does, or a kernel whose `__global__` is misspelt.
    Broken,
}

/// Where its author said that it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Unmarked,
    Host,
    Both,
    Device,
    Kernel,
}

/// One that stands directly in a namespace, or a function in such a class.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub file: usize,
    pub tokens: Range<usize>,
    pub shape: Shape,
    pub space: Space,
    pub names: Vec<String>,
    /// The word before `::` in a function's name.
    pub qualifier: Option<String>,
    /// The index of the class that it stands in.
    pub parent: Option<usize>,
    pub parameters: Range<usize>,
    /// Where a function's initialisers or body start.
    pub body: Option<usize>,
    /// Other code would compile without it, and mean something else.
    pub is_structural: bool,
}

impl Declaration {
    /// The parameters that have names, up to the first default value.
    pub fn parameter_names<'a>(&self, file: &'a Tokens, macros: &Macros) -> Vec<&'a str> {
        let ends_type =
            |at| matches!(file.at(at), "*" | "&") || (file.is_word(at) && !matches!(file.at(at), "const" | "struct"));
        let is_name = |&at: &usize| file.is_word(at) && ends_type(at - 1) && matches!(file.at(at + 1), "," | ")" | "[");
        let names = self.parameters.clone().skip(1).take_while(|&at| file.at(at) != "=").filter(is_name);
        names.map(|at| file.at(at)).filter(|name| !macros.has(name)).collect()
    }
}

pub fn outline(files: &[Tokens], macros: &Macros) -> Vec<Declaration> {
    let mut found = Vec::new();
    for (file, tokens) in files.iter().enumerate() {
        Reader { file, tokens, macros, found: &mut found }.read_scope(0..tokens.code.len(), None, 0);
    }
    found
}

struct Reader<'a> {
    file: usize,
    tokens: &'a Tokens,
    macros: &'a Macros<'a>,
    found: &'a mut Vec<Declaration>,
}

/// The parts of a declaration, by the indexes of their tokens.
#[derive(Default)]
struct Parts {
    names: Vec<usize>,
    class_key: Option<usize>,
    class_body: Option<usize>,
    operator: Option<usize>,
    parameters: Option<usize>,
    body: Option<usize>,
    end: Option<usize>,
}

impl Reader<'_> {
    /// `class` is the index of the outermost class around the scope, and the names of the innermost.
    fn read_scope(&mut self, scope: Range<usize>, class: Option<(usize, &[String])>, depth: usize) {
        let (tokens, mut at) = (self.tokens, scope.start);
        while at < scope.end {
            if matches!(tokens.at(at), ";" | "}") {
                at += 1;
            } else if matches!(tokens.at(at), "public" | "protected" | "private") && tokens.at(at + 1) == ":" {
                at += 2;
            } else if let Some(brace) = self.namespace_brace(at).filter(|_| depth < DEEPEST_SCOPE) {
                at = tokens.after(brace);
                self.read_scope(brace + 1..at - 1, class, depth + 1);
            } else {
                at = self.read_declaration(at..scope.end, class, depth);
            }
        }
    }

    /// The `{` of a namespace or of `extern "C"`, if one starts here.
    fn namespace_brace(&self, start: usize) -> Option<usize> {
        let tokens = self.tokens;
        match (tokens.at(start), tokens.at(start + 1)) {
            ("extern", linkage) if linkage.starts_with('"') => Some(start + 2),
            ("namespace", _) | ("inline", "namespace") => {
                (start..).find(|&at| !tokens.is_word(at) && tokens.at(at) != "::")
            }
            _ => None,
        }
        .filter(|&brace| tokens.at(brace) == "{")
    }

    /// Gives the index after it.
    fn read_declaration(&mut self, within: Range<usize>, class: Option<(usize, &[String])>, depth: usize) -> usize {
        let macro_end = self.macro_end(within.start);
        let parts =
            macro_end.map_or_else(|| self.parts(within.clone()), |end| Parts { end: Some(end), ..Parts::default() });
        let end = parts.end.filter(|&end| end <= within.end);
        let mut declaration = self.describe(within.start..end.unwrap_or(within.end), &parts);
        if end.is_none() {
            declaration.shape = Shape::Broken;
        }
        let (index, end, names) = (self.found.len(), declaration.tokens.end, declaration.names.clone());
        let members = parts.class_body.filter(|_| declaration.shape == Shape::Class && depth < DEEPEST_SCOPE);
        match class {
            None => self.found.push(declaration),
            Some((parent, class_names)) if matches!(declaration.shape, Shape::Function | Shape::Implicit) => {
                if names.iter().any(|name| class_names.contains(name)) {
                    declaration.shape = Shape::Implicit;
                }
                self.found.push(Declaration { parent: Some(parent), ..declaration });
            }
            Some(_) => {}
        }
        if let Some(brace) = members.filter(|_| parts.class_key.is_some_and(|key| self.tokens.at(key) != "enum")) {
            let parent = class.map_or(index, |(parent, _)| parent);
            self.read_scope(brace + 1..self.tokens.after(brace) - 1, Some((parent, &names)), depth + 1);
        }
        end
    }

    /// The end of a macro that makes whole declarations, which needs no semicolon.
    fn macro_end(&self, start: usize) -> Option<usize> {
        let tokens = self.tokens;
        let end = if tokens.at(start + 1) == "(" { tokens.after(start + 1) } else { start + 1 };
        let call =
            tokens.code.get(start..end).filter(|_| self.macros.has(tokens.at(start)) && tokens.at(end) != "{")?;
        let expansion = self.macros.expand(call);
        [";", "{", "}"].iter().any(|mark| expansion.contains(mark)).then_some(end)
    }

    fn parts(&self, within: Range<usize>) -> Parts {
        let (tokens, mut parts) = (self.tokens, Parts::default());
        let (mut at, mut angles, mut in_value, mut in_bases) = (within.start, 0, false, false);
        while at < within.end && parts.end.is_none() {
            let (before, next) = (at.wrapping_sub(1), tokens.after(at));
            let is_function = parts.parameters.is_some();
            match tokens.at(at) {
                ";" => parts.end = Some(next),
                "{" if is_function && !in_value => {
                    let is_initialiser = parts.body.is_some() && (tokens.is_word(before) || tokens.at(before) == ">");
                    parts.body.get_or_insert(at);
                    parts.end = (!is_initialiser && tokens.at(next) != "catch").then_some(next);
                }
                ":" if is_function && !in_value => _ = parts.body.get_or_insert(at),
                "(" if parts.operator.is_some() && !is_function => {
                    let is_the_name = tokens.at(before) == "operator";
                    parts.parameters = (!is_the_name).then_some(at);
                }
                _ if parts.operator.is_some() && !is_function => {}
                "," if angles == 0 => in_value = false,
                _ if in_value || parts.body.is_some() => {}
                "<" if tokens.is_word(before) => angles += 1,
                ">" if angles > 0 => angles -= 1,
                _ if angles > 0 => {}
                "=" => in_value = true,
                "operator" => parts.operator = Some(at),
                ":" => in_bases = true,
                "{" if parts.class_key.is_some() && parts.class_body.is_none() => {
                    (parts.class_body, in_bases) = (Some(at), false);
                }
                "(" if matches!(tokens.at(at + 1), "*" | "&") && tokens.is_word(at + 2) => parts.names.push(at + 2),
                "(" if !is_function && !in_bases && self.opens_parameters(at, &parts) => parts.parameters = Some(at),
                word if CLASS_KEYS.contains(&word) => _ = parts.class_key.get_or_insert(at),
                _ if tokens.is_word(at) && !in_bases && self.is_declared(at, &parts) => parts.names.push(at),
                _ => {}
            }
            at = next;
        }
        parts
    }

    /// Whether a parenthesis is not that of an attribute, such as `__launch_bounds__(256)` or `struct ALIGN(16) S`.
    fn opens_parameters(&self, at: usize, parts: &Parts) -> bool {
        let (tokens, before) = (self.tokens, at.wrapping_sub(1));
        let (word, next) = (tokens.at(before), tokens.after(at));
        let is_attribute = (word.starts_with("__") && word.ends_with("__"))
            || matches!(word, "alignas" | "decltype" | "__declspec" | "requires")
            || (self.macros.has(word) && tokens.is_word(next) && !matches!(tokens.at(next), "const" | "noexcept"))
            || parts.class_key.is_some_and(|key| key + 1 == before || parts.class_body.is_some());
        (tokens.is_word(before) || word == ">") && !is_attribute
    }

    /// Whether a word, outside any brackets, is a name that the declaration gives.
    fn is_declared(&self, at: usize, parts: &Parts) -> bool {
        let tokens = self.tokens;
        let is_tag = parts.class_key.is_some() && parts.class_body.is_none();
        match tokens.at(at + 1) {
            _ if parts.parameters.is_some() && !matches!(tokens.at(at - 1), "," | "*") => false,
            ";" | "," | "=" | "[" | "{" | ":" | "final" | "__attribute__" => true,
            "(" => !matches!(tokens.at(at + 2), "*" | "&") && !tokens.at(at).ends_with("__"),
            // A specialisation has its template's name.
            "<" => tokens.at(at) != "template" && (is_tag || matches!(tokens.at(self.after_angles(at + 1)), "(" | "=")),
            _ => false,
        }
    }

    fn after_angles(&self, open: usize) -> usize {
        let (mut at, mut angles) = (open + 1, 1);
        while angles > 0 && !matches!(self.tokens.at(at), "" | ";" | "{") {
            angles += i32::from(self.tokens.at(at) == "<") - i32::from(self.tokens.at(at) == ">");
            at = self.tokens.after(at);
        }
        at
    }

    fn describe(&self, range: Range<usize>, parts: &Parts) -> Declaration {
        let tokens = self.tokens;
        let clip = |index: usize| index.min(range.end);
        let head = &tokens.code[range.start..parts.body.or(parts.class_body).map_or(range.end, clip)];
        let parameters = parts.parameters.map_or(0..0, |open| open..clip(tokens.after(open)));
        let mut names: Vec<String> = parts.names.iter().map(|&at| tokens.at(at).into()).collect();
        if let Some(brace) = parts.class_body.filter(|_| parts.class_key.is_some_and(|key| tokens.at(key) == "enum")) {
            let starts = (brace..clip(tokens.after(brace))).filter(|&at| matches!(tokens.at(at), "{" | ","));
            names.extend(starts.filter(|&at| tokens.is_word(at + 1)).map(|at| tokens.at(at + 1).into()));
        }
        if names.iter().any(|name| self.macros.has(name)) {
            // The true name is the macro's expansion, or one of its arguments.
            names.extend(words(&tokens.code[parameters.clone()]).map(String::from));
        }
        let name = parts.operator.or(parts.names.last().copied()).filter(|_| parts.parameters.is_some());
        let qualifier = name.and_then(|name| self.qualifier(range.start, name));
        let says = self.macros.expand(head);
        let is_virtual = ["virtual", "override", "final"].iter().any(|word| says.contains(word));
        let is_implicit =
            parts.operator.is_some() || is_virtual || qualifier.as_ref().is_some_and(|it| names.contains(it));
        let resembles_global =
            |word: &str| word.trim_start_matches('_').starts_with("glo") && word.starts_with('_') || word == "global__";
        let is_misspelt = parts.body.is_some()
            && !says.contains("__global__")
            && words(&tokens.code[range.start..parameters.start.max(range.start)]).rev().skip(1).any(resembles_global);
        let shape = match (tokens.at(range.start), tokens.at(range.start + 1)) {
            _ if is_misspelt => Shape::Broken,
            ("static_assert", _) => Shape::Assertion,
            ("using", "namespace") => Shape::Nameless,
            _ if parts.class_body.is_some() => Shape::Class,
            _ if parts.parameters.is_some() && is_implicit => Shape::Implicit,
            _ if names.is_empty() => Shape::Nameless,
            _ if parts.parameters.is_some() && !says.contains("typedef") => Shape::Function,
            _ => Shape::Data,
        };
        let is_specialisation = parts.names.iter().any(|&at| tokens.at(at + 1) == "<");
        let space = match (says.contains("__host__"), DEVICE_MARKS.iter().any(|mark| says.contains(mark))) {
            _ if says.contains("__global__") => Space::Kernel,
            (true, true) => Space::Both,
            (true, false) => Space::Host,
            (false, true) => Space::Device,
            (false, false) => Space::Unmarked,
        };
        let is_structural = is_specialisation || (is_virtual && shape != Shape::Class);
        let (file, body) = (self.file, parts.body);
        Declaration {
            file,
            tokens: range,
            shape,
            space,
            names,
            qualifier,
            parent: None,
            parameters,
            body,
            is_structural,
        }
    }

    /// The `Grid` of `Grid<T>::~Grid`.
    fn qualifier(&self, start: usize, name: usize) -> Option<String> {
        let tokens = self.tokens;
        let colons = (start..name).rev().find(|&at| tokens.at(at) != "~").filter(|&at| tokens.at(at) == "::")?;
        let ends_there =
            |at: usize| at + 1 == colons || (tokens.at(at + 1) == "<" && self.after_angles(at + 1) == colons);
        (start..colons).find(|&at| tokens.is_word(at) && ends_there(at)).map(|at| tokens.at(at).into())
    }
}
