//! Splits a file into its code, its macros and its includes. No condition is evaluated, except `#if 0`.

use std::ops::Range;

use memchr::memchr_iter;

use crate::lexer::{Kind, Lexer};

#[derive(Clone, Debug)]
pub struct Token {
    /// `::`, `->` and `<<<` are one token each. It is empty for a mark that must not count.
    pub text: String,
    pub is_word: bool,
    pub span: Range<usize>,
    pub line: usize,
}

#[derive(Debug, Default)]
pub struct Tokens {
    pub code: Vec<Token>,
    /// For each opening bracket in the code, where it closes, or else the end of the code.
    closers: Vec<usize>,
    /// Each `#define`'s name, and all that follows it.
    pub macros: Vec<(String, Vec<Token>)>,
    /// Each `#include` directive, from its `#`.
    pub includes: Vec<Range<usize>>,
}

/// An `#if` that is open.
struct Condition {
    depth_before: isize,
    is_dead: bool,
    /// An earlier branch has opened or closed a bracket, and this one will do so again.
    repeats_brackets: bool,
}

impl Tokens {
    pub fn of(text: &[u8]) -> Self {
        let (mut tokens, mut conditions, mut depth) = (Self::default(), Vec::<Condition>::new(), 0);
        for mut line in lines(text) {
            let is_dead = conditions.iter().any(|condition| condition.is_dead);
            if line[0].text != "#" {
                if conditions.iter().any(|condition| condition.repeats_brackets) {
                    line.iter_mut().filter(|token| !token.is_word).for_each(|token| token.text.clear());
                }
                if !is_dead {
                    depth += line.iter().map(|token| nesting(&token.text)).sum::<isize>();
                    tokens.code.append(&mut line);
                }
                continue;
            }
            match line.iter().take(4).map(|token| token.text.as_str()).collect::<Vec<_>>()[1..] {
                ["if" | "ifdef" | "ifndef", ref test @ ..] => {
                    conditions.push(Condition { depth_before: depth, is_dead: test == ["0"], repeats_brackets: false });
                }
                ["else" | "elif" | "elifdef" | "elifndef", ..] => {
                    if let Some(open) = conditions.last_mut() {
                        (open.is_dead, open.repeats_brackets) = (false, depth != open.depth_before);
                    }
                }
                ["endif", ..] => drop(conditions.pop()),
                ["define", name, ..] if !is_dead => tokens.macros.push((name.into(), line[3..].to_vec())),
                ["include", ..] => tokens.includes.push(line[0].span.start..line[line.len() - 1].span.end),
                _ => {}
            }
        }
        tokens.pair_brackets();
        tokens
    }

    pub fn without_code(self) -> Self {
        Self { code: Vec::new(), closers: Vec::new(), ..self }
    }

    /// The text of a token of the code, which is empty outside it.
    pub fn at(&self, index: usize) -> &str {
        self.code.get(index).map_or("", |token| &token.text)
    }

    pub fn is_word(&self, index: usize) -> bool {
        self.code.get(index).is_some_and(|token| token.is_word)
    }

    /// The index after a token, or after all that it encloses.
    pub fn after(&self, index: usize) -> usize {
        self.closers.get(index).unwrap_or(&index) + 1
    }

    fn pair_brackets(&mut self) {
        let mut open = Vec::new();
        self.closers = (0..self.code.len()).collect();
        for (index, token) in self.code.iter().enumerate() {
            match nesting(&token.text) {
                1 => open.push(index),
                -1 => open.pop().into_iter().for_each(|opener| self.closers[opener] = index),
                _ => {}
            }
        }
        open.into_iter().for_each(|opener| self.closers[opener] = self.code.len());
    }
}

pub fn words(tokens: &[Token]) -> impl DoubleEndedIterator<Item = &str> {
    tokens.iter().filter(|token| token.is_word).map(|token| token.text.as_str())
}

fn nesting(mark: &str) -> isize {
    match mark {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// The tokens of each line that has any.
fn lines(text: &[u8]) -> Vec<Vec<Token>> {
    let (mut lexer, mut lines, mut current) = (Lexer::new(text), Vec::new(), Vec::new());
    let (mut line, mut counted, mut taken) = (1, 0, 0);
    while let Some(token) = lexer.next() {
        let start = token.span.start;
        if token.kind == Kind::LineEnd {
            lines.push(std::mem::take(&mut current));
        } else if start >= taken {
            line += memchr_iter(b'\n', &text[counted..start]).count();
            let long_mark = ["::", "->", "<<<"].into_iter().find(|mark| text[start..].starts_with(mark.as_bytes()));
            (counted, taken) = (start, long_mark.map_or(token.span.end, |mark| start + mark.len()));
            let text = match token.kind {
                Kind::Mark(b'#') => "#".into(),
                _ => String::from_utf8_lossy(&lexer.spelling(&(start..taken))).into_owned(),
            };
            current.push(Token { text, is_word: token.kind == Kind::Word, span: start..taken, line });
        }
    }
    lines.push(current);
    lines.retain(|line| !line.is_empty());
    lines
}
