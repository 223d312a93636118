//! Finds the files that a text may include. Conditions are not evaluated, so it finds too many and never too few.

use std::ops::Range;

use memchr::memmem;

use crate::lexer::{Kind, Lexer};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Include {
    pub name: Vec<u8>,
    /// Quotes look beside the including file first.
    pub quoted: bool,
    /// Where the name stands, with its quotes or brackets.
    pub span: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Scan {
    /// From `#include`, `#include_next` and `__has_include`.
    pub includes: Vec<Include>,
    /// The output depends on more: a name that a macro computes, an embedded file, or the clock.
    pub unpredictable: bool,
}

pub fn scan(text: &[u8]) -> Scan {
    // Before C++17, trigraphs spell `#` and a backslash.
    let trigraphs = [b"??=", b"??/"].iter().any(|trigraph| memmem::find(text, *trigraph).is_some());
    let mut scan = Scan { includes: Vec::new(), unpredictable: trigraphs };
    let mut lexer = Lexer::new(text);
    let (mut line_start, mut directive, mut names_macro) = (true, false, false);
    while let Some(token) = lexer.next() {
        if token.kind == Kind::Word {
            let word = lexer.spelling(&token.span);
            match &*word {
                b"include" | b"include_next" | b"import" if directive => scan.take_name(&mut lexer),
                b"__has_include" | b"__has_include_next" if !names_macro => match lexer.next() {
                    Some(next) if next.kind == Kind::Mark(b'(') => scan.take_name(&mut lexer),
                    _ => scan.unpredictable = true,
                },
                b"embed" if directive => scan.unpredictable = true,
                b"__has_embed" | b"__DATE__" | b"__TIME__" | b"__TIMESTAMP__" => scan.unpredictable = true,
                _ => {}
            }
            names_macro = matches!(&*word, b"defined" | b"define" | b"ifdef" | b"ifndef" | b"undef");
        } else if token.kind != Kind::Mark(b'(') {
            names_macro = false;
        }
        directive = line_start && token.kind == Kind::Mark(b'#');
        line_start = token.kind == Kind::LineEnd;
    }
    scan
}

impl Scan {
    fn take_name(&mut self, lexer: &mut Lexer) {
        let name = lexer.header_name().map(|span| (lexer.spelling(&span), span));
        match name.as_ref().map(|(spelling, span)| (&**spelling, span)) {
            Some(([open, name @ .., _], span)) => {
                self.includes.push(Include { name: name.to_vec(), quoted: *open == b'"', span: span.clone() });
            }
            _ => self.unpredictable = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{jumble, noise};

    #[test]
    fn finds_each_include_among_decoys() {
        let forms = [
            "#include NAME\n",
            "  # /* a\nb */ include/**/NAME // c\n",
            "#inc\\\nlude \\\n NAME\n",
            "%:include_next NAME\n",
            "#if defined(__has_include) && __has_include( NAME )\n",
        ];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..1000 {
            let (mut text, mut expected) = (String::new(), Vec::new());
            for _ in 0..random.usize(..6) {
                let name = ["\"a b.h\"", "<sys//it's.h>", "\"dir\\\"", "<a/*.h>"][random.usize(..4)];
                text += &noise(&mut random, "#include DECOY");
                text += &forms[random.usize(..forms.len())].replace("NAME", name);
                expected.push(name);
            }
            let scan = scan(text.as_bytes());
            assert!(!scan.unpredictable, "{text}");
            assert_eq!(scan.includes.len(), expected.len(), "{text}");
            for (include, name) in scan.includes.iter().zip(expected) {
                assert_eq!(&text[include.span.clone()], name);
                assert_eq!(include.name, name.as_bytes()[1..name.len() - 1]);
                assert_eq!(include.quoted, name.starts_with('"'));
            }
        }
    }

    #[test]
    fn admits_what_it_cannot_know() {
        let texts =
            ["#include NAME", "#if __has_include(NAME)", "#define HAS __has_include\n", "#embed <a>", "f(__TIME__)"];
        for text in texts {
            assert!(scan(text.as_bytes()).unpredictable, "{text}");
        }
    }

    #[test]
    fn spans_in_any_text_are_delimited_names() {
        let pieces = ["\n#include", "__has_include(", "\"", "<", ">", "a", "\\", "\n", "/*", "*/", " "];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let text = jumble(&mut random, &pieces, 20);
            for include in scan(&text).includes {
                assert!(matches!(text[include.span], [b'"', .., b'"'] | [b'<', .., b'>']), "{text:?}");
            }
        }
    }
}
