//! Guesses the names of `extern "C"` kernels without preprocessing. A wrong guess only costs time.

use std::collections::BTreeSet;

use crate::lexer::{Kind, Lexer};

/// Namespaces deeper than this are not followed, which bounds the length of a name.
const DEEPEST_SCOPE: usize = 32;

#[derive(Debug, Default)]
pub struct Guesses {
    /// Qualified names, such as `filters::blur`.
    pub kernels: BTreeSet<String>,
    /// Namespaces in which a macro may have made more.
    pub namespaces: BTreeSet<String>,
}

#[derive(Clone, Default)]
struct Scope {
    /// Such as `filters::`.
    qualifier: String,
    c_linkage: bool,
}

impl Guesses {
    pub fn add(&mut self, text: &[u8]) {
        let mut lexer = Lexer::new(text);
        let (mut code, mut directive) = (Reader::default(), None::<Reader>);
        while let Some(token) = lexer.next() {
            let spelling = String::from_utf8_lossy(&lexer.spelling(&token.span)).into_owned();
            match (token.kind, &mut directive) {
                (Kind::LineEnd, _) => directive = None,
                (Kind::Mark(b'#'), None) => directive = Some(Reader { in_macro: true, ..Reader::default() }),
                (_, Some(reader)) => reader.read(spelling, self),
                (_, None) => code.read(spelling, self),
            }
        }
    }
}

/// Follows braces, and looks at each declaration that stands directly in a namespace.
#[derive(Default)]
struct Reader {
    scopes: Vec<Scope>,
    /// How deep it is inside a function, a class or an initialiser.
    body_depth: usize,
    declaration: Vec<String>,
    in_macro: bool,
}

impl Reader {
    fn read(&mut self, token: String, guesses: &mut Guesses) {
        match (token.as_str(), self.body_depth) {
            ("{", 0) => self.open(guesses),
            ("{", _) => self.body_depth += 1,
            ("}", 0) => drop(self.scopes.pop()),
            ("}", _) => self.body_depth -= 1,
            (";", 0) => {}
            (_, 0) => {
                self.declaration.push(token);
                return self.note_macro_argument(guesses);
            }
            _ => {}
        }
        self.declaration.clear();
    }

    fn open(&mut self, guesses: &mut Guesses) {
        let mut scope = self.scopes.last().cloned().unwrap_or_default();
        let tokens: Vec<&str> = self.declaration.iter().map(String::as_str).collect();
        if let Some(linkage) = tokens.windows(2).rfind(|pair| pair[0] == "extern" && pair[1].starts_with('"')) {
            scope.c_linkage = linkage[1] == "\"C\"";
        }
        if let Some(keyword) = tokens.iter().rposition(|&token| token == "namespace") {
            for name in tokens[keyword + 1..].iter().filter(|&&token| is_name(token) && token != "inline") {
                guesses.namespaces.insert(format!("{}{name}", scope.qualifier));
                scope.qualifier += &format!("{name}::");
            }
        } else if !matches!(tokens[..], [.., "extern", _]) {
            if scope.c_linkage && !self.in_macro {
                guesses.kernels.extend(kernel_name(&tokens).map(|name| format!("{}{name}", scope.qualifier)));
            }
            self.body_depth = 1;
            return;
        }
        if self.scopes.len() < DEEPEST_SCOPE { self.scopes.push(scope) } else { self.body_depth = 1 }
    }

    /// `BEGIN_NAMESPACE(filters)` may open a namespace.
    fn note_macro_argument(&self, guesses: &mut Guesses) {
        if let [.., name, open, argument, close] = &self.declaration[..]
            && (open.as_str(), close.as_str()) == ("(", ")")
            && is_name(name)
            && !name.contains(char::is_lowercase)
            && is_name(argument)
        {
            let qualifier = self.scopes.last().map_or("", |scope| &scope.qualifier);
            guesses.namespaces.insert(format!("{qualifier}{argument}"));
        }
    }
}

/// The name before the last parameter list, which is past attributes such as `__launch_bounds__(256)`.
fn kernel_name<'a>(tokens: &[&'a str]) -> Option<&'a str> {
    let declarator = &tokens[tokens.iter().rposition(|&token| token == "__global__")?..];
    let (mut depth, mut name) = (0usize, None);
    for pair in declarator.windows(2) {
        match pair[1] {
            "(" => {
                if depth == 0 && is_name(pair[0]) {
                    name = Some(pair[0]);
                }
                depth += 1;
            }
            ")" => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    name
}

pub fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| !first.is_ascii_digit())
        && token.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_' || letter == '$')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{jumble, noise};

    fn guess(text: &[u8]) -> Guesses {
        let mut guesses = Guesses::default();
        guesses.add(text);
        guesses
    }

    #[test]
    fn finds_each_kernel_among_decoys() {
        let forms = [
            ("extern \"C\" __global__ void NAME(int n) { if (n) { } }", Some("")),
            ("extern \"C\" {\n__global__ void __launch_bounds__(32, (1))\nNAME(void (*f)(int)) {}\n}", Some("")),
            (
                "namespace a { namespace { namespace b::c { extern \"C\" __global__ void NAME() {} }}}",
                Some("a::b::c::"),
            ),
            ("extern \"C\" { namespace d { struct S { int f() {} }; void __global__ NAME(S) {} } }", Some("d::")),
            ("extern \"C\" { extern \"C++\" { __global__ void NAME() {} } }", None),
            ("__global__ void NAME() {}", None),
            ("extern \"C\" __device__ void NAME() {}", None),
            ("#define MAKE(n) \\\n extern \"C\" __global__ void NAME() {", None),
        ];
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let (mut text, mut expected) = (String::new(), BTreeSet::new());
            for index in 0..random.usize(..8) {
                let (form, qualifier) = forms[random.usize(..forms.len())];
                text += &noise(&mut random, "extern \"C\" __global__ void decoy() {");
                text += &(form.replace("NAME", &format!("k{index}")) + "\n");
                expected.extend(qualifier.map(|qualifier| format!("{qualifier}k{index}")));
            }
            assert_eq!(guess(text.as_bytes()).kernels, expected, "{text}");
        }
    }

    #[test]
    fn guesses_from_any_text_are_plain_names() {
        let pieces =
            ["extern \"C\" ", "__global__ ", "namespace ", "{", "}", "(", ")", "K", "k(", ";", "\n", "#", "::"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5000 {
            let guesses = guess(&jumble(&mut random, &pieces, 30));
            for name in guesses.kernels.iter().chain(&guesses.namespaces) {
                assert!(name.split("::").all(is_name), "{name}");
            }
        }
    }
}
