//! Between the names in the source and the symbols in an image.

use std::collections::HashMap;
use std::sync::OnceLock;

use crate::mangled::{demangle, without_static_prefix};

/// For people: the name in the source, or else the symbol itself.
pub fn source_name(symbol: &str) -> String {
    demangle(symbol).map_or_else(|| without_static_prefix(symbol).to_owned(), |demangled| demangled.name)
}

/// The source name with its parameter list where that is known: `store(float*, float)`. It tells overloads apart, and
/// [`find`] takes it back.
pub fn source_signature(symbol: &str) -> String {
    let Some(demangled) = demangle(symbol) else { return without_static_prefix(symbol).to_owned() };
    let Some(parameters) = demangled.parameters else { return demangled.name };
    let types: Vec<_> = parameters.into_iter().map(|parameter| parameter.spelling).collect();
    format!("{}({})", demangled.name, types.join(", "))
}

/// The symbols that a name from the source stands for. Several mean that it is ambiguous.
///
/// An exact symbol wins alone. Next come those with this source name, whatever the white space; a parameter list picks
/// one overload. Failing that, the name may leave out outer namespaces and template arguments.
pub fn find<'a>(symbols: impl IntoIterator<Item = &'a str>, name: &str) -> Vec<&'a str> {
    let symbols: Vec<_> = symbols.into_iter().collect();
    if let Some(exact) = symbols.iter().find(|&&symbol| symbol == name) {
        return vec![exact];
    }
    let wanted = Path::parse(name);
    let (mut full, mut shortened) = (Vec::new(), Vec::new());
    for symbol in symbols {
        let candidate = Path::parse(&source_signature(symbol));
        if !wanted.allows_parameters_of(&candidate) {
            continue;
        }
        if wanted.segments == candidate.segments {
            full.push(symbol);
        } else if wanted.abbreviates(&candidate) {
            shortened.push(symbol);
        }
    }
    if full.is_empty() { shortened } else { full }
}

/// A module's symbols, arranged so that a look-up reads only those that could match.
#[derive(Default)]
pub struct SymbolIndex {
    symbols: Vec<String>,
    positions: HashMap<String, usize>,
    /// Made by the first look-up that is not an exact symbol, since it demangles them all.
    source_names: OnceLock<SourceNames>,
}

impl SymbolIndex {
    pub fn new(symbols: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let symbols: Vec<String> = symbols.into_iter().map(Into::into).collect();
        let positions = symbols.iter().cloned().enumerate().rev().map(|(at, symbol)| (symbol, at)).collect();
        Self { symbols, positions, source_names: OnceLock::new() }
    }

    /// In the order in which they were given.
    pub fn symbols(&self) -> &[String] {
        &self.symbols
    }

    /// Where an exact symbol is among [`symbols`](Self::symbols).
    pub fn position(&self, symbol: &str) -> Option<usize> {
        self.positions.get(symbol).copied()
    }

    /// What [`find`] gives for these symbols.
    pub fn find(&self, name: &str) -> Vec<&str> {
        let positions = match self.position(name) {
            Some(exact) => vec![exact],
            None => self.source_names.get_or_init(|| SourceNames::new(&self.symbols)).find(&Path::parse(name)),
        };
        positions.into_iter().map(|at| self.symbols[at].as_str()).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// All the segments.
    Whole,
    Parameters,
    /// Counted from the last.
    Segment(usize),
}

/// The text of one part of a symbol's path, and the symbol's position.
type Entry = (Part, String, usize);

struct SourceNames {
    paths: Vec<Path>,
    sorted: Vec<Entry>,
}

impl SourceNames {
    fn new(symbols: &[String]) -> Self {
        let paths: Vec<_> = symbols.iter().map(|symbol| Path::parse(&source_signature(symbol))).collect();
        let mut sorted = Vec::new();
        for (at, path) in paths.iter().enumerate() {
            sorted.push((Part::Whole, path.segments.join("::"), at));
            sorted.extend(path.parameters.clone().map(|list| (Part::Parameters, list, at)));
            let segments = path.segments.iter().rev().enumerate();
            sorted.extend(segments.map(|(depth, segment)| (Part::Segment(depth), segment.clone(), at)));
        }
        sorted.sort_unstable();
        Self { paths, sorted }
    }

    fn find(&self, wanted: &Path) -> Vec<usize> {
        let whole = vec![self.equal(Part::Whole, &wanted.segments.join("::"))];
        let full = self.select(wanted, [whole], |candidate| wanted.segments == candidate.segments);
        if !full.is_empty() {
            return full;
        }
        let by_segment = wanted.segments.iter().rev().enumerate().map(|(depth, segment)| {
            let part = Part::Segment(depth);
            let [template, function] = ['<', '('].map(|bracket| self.starting(part, &format!("{segment}{bracket}")));
            vec![self.equal(part, segment), template, function]
        });
        self.select(wanted, by_segment, |candidate| wanted.abbreviates(candidate))
    }

    /// Every match is in each of the `choices`, so only the smallest is read.
    fn select<'a>(
        &'a self,
        wanted: &Path,
        choices: impl IntoIterator<Item = Vec<&'a [Entry]>>,
        matches: impl Fn(&Path) -> bool,
    ) -> Vec<usize> {
        let by_parameters = wanted.parameters.as_ref().map(|list| vec![self.equal(Part::Parameters, list)]);
        let size = |runs: &Vec<&[Entry]>| runs.iter().map(|run| run.len()).sum::<usize>();
        let smallest = choices.into_iter().chain(by_parameters).min_by_key(size).unwrap_or_default();
        let mut found: Vec<_> = smallest.into_iter().flatten().map(|&(.., at)| at).collect();
        found.retain(|&at| wanted.allows_parameters_of(&self.paths[at]) && matches(&self.paths[at]));
        found.sort_unstable();
        found
    }

    fn equal(&self, part: Part, text: &str) -> &[Entry] {
        let run = self.starting(part, text);
        &run[..run.partition_point(|entry| entry.1 == text)]
    }

    fn starting(&self, part: Part, prefix: &str) -> &[Entry] {
        let rest = &self.sorted[self.sorted.partition_point(|entry| (entry.0, entry.1.as_str()) < (part, prefix))..];
        &rest[..rest.partition_point(|entry| entry.0 == part && entry.1.starts_with(prefix))]
    }
}

/// A name in a form that is the same however it was spelled.
struct Path {
    /// What lies between the `::`.
    segments: Vec<String>,
    parameters: Option<String>,
}

impl Path {
    fn parse(name: &str) -> Self {
        let text = canonical(name);
        let text = text.strip_prefix("::").unwrap_or(&text);
        let (mut segments, mut start, mut list, mut depth) = (Vec::new(), 0, None, 0_usize);
        for (at, byte) in text.bytes().enumerate() {
            if depth == 0 && byte == b':' && at >= start && text[at..].starts_with("::") {
                segments.push(text[start..at].to_owned());
                (start, list) = (at + 2, None);
            } else if depth == 0 && byte == b'(' {
                list = Some(at);
            }
            match byte {
                b'<' | b'(' | b'{' => depth += 1,
                b'>' | b')' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        segments.push(text[start..list.unwrap_or(text.len())].to_owned());
        Self { segments, parameters: list.map(|at| text[at..].replace("(void)", "()")) }
    }

    fn allows_parameters_of(&self, candidate: &Path) -> bool {
        self.parameters.is_none() || self.parameters == candidate.parameters
    }

    fn abbreviates(&self, full: &Path) -> bool {
        let shortens = |(short, full): (&String, &String)| {
            full.strip_prefix(short.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with(['<', '(']))
        };
        self.segments.len() <= full.segments.len()
            && self.segments.iter().rev().zip(full.segments.iter().rev()).all(shortens)
    }
}

/// Drops white space, and evens out `float const`, `unsigned`, `long int`, `4u` and `__restrict__`.
fn canonical(name: &str) -> String {
    let in_phrase = |c: char| c.is_alphanumeric() || c.is_whitespace() || matches!(c, '_' | '$' | ':');
    let mut text = String::new();
    for piece in name.split_inclusive(|c| !in_phrase(c)) {
        let phrase = piece.trim_end_matches(|c| !in_phrase(c));
        let (qualifiers, words): (Vec<_>, Vec<_>) =
            phrase.split_whitespace().partition(|word| matches!(*word, "const" | "volatile"));
        let implies_int = words.iter().any(|word| matches!(*word, "unsigned" | "long" | "short"));
        text.extend(qualifiers);
        text.extend(words.into_iter().map(|word| match word {
            "int" if implies_int => "",
            "__restrict__" | "__restrict" => "",
            _ if word.starts_with(|c: char| c.is_ascii_digit()) => word.trim_end_matches(['u', 'U', 'l', 'L']),
            _ => word,
        }));
        text.push_str(&piece[phrase.len()..]);
    }
    text
}
