//! Between the names in the source and the symbols in an image.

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
        if wanted.parameters.is_some() && wanted.parameters != candidate.parameters {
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
