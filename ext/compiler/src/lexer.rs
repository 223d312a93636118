//! Splits prepared C++ text into tokens, as far as the scanners need.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memmem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// A number, a string or a character.
    Literal,
    Mark(u8),
    LineEnd,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Range<usize>,
}

/// Skips comments, and joins lines that end in a backslash.
#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// The text of a span, with its lines joined.
    pub fn spelling(&self, span: &Range<usize>) -> Cow<'a, [u8]> {
        let raw = &self.text[span.clone()];
        if !raw.contains(&b'\n') {
            return raw.into();
        }
        let lines = raw.split_inclusive(|&byte| byte == b'\n');
        lines.flat_map(|line| line.strip_suffix(b"\\\n").unwrap_or(line)).copied().collect()
    }

    /// Takes `"name"` or `<name>` if it comes next. No escapes or comments apply inside.
    pub fn header_name(&mut self) -> Option<Range<usize>> {
        let mut ahead = self.clone();
        let start = ahead.next()?.span.start;
        let close = match self.text[start] {
            b'"' => b'"',
            b'<' => b'>',
            _ => return None,
        };
        ahead.at = start + 1;
        while ahead.eat(|byte| byte != close && byte != b'\n') {}
        ahead.eat(|byte| byte == close).then(|| {
            self.at = ahead.at;
            start..self.at
        })
    }

    fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.get(self.at)?;
            if byte != b'\\' || self.text.get(self.at + 1) != Some(&b'\n') {
                return Some(byte);
            }
            self.at += 2;
        }
    }

    fn eat(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let eaten = self.peek().is_some_and(wanted);
        self.at += usize::from(eaten);
        eaten
    }

    fn skip_line_comment(&mut self) {
        while let Some(length) = memchr(b'\n', &self.text[self.at..]) {
            self.at += length;
            if self.text[self.at - 1] != b'\\' {
                return;
            }
            self.at += 1;
        }
        self.at = self.text.len();
    }

    fn skip_block_comment(&mut self) {
        while let Some(length) = memchr(b'*', &self.text[self.at..]) {
            self.at += length + 1;
            if self.eat(|byte| byte == b'/') {
                return;
            }
        }
        self.at = self.text.len();
    }

    /// An open quote ends with its line, as in `#error don't`.
    fn quoted(&mut self, quote: u8) -> Kind {
        while !self.eat(|byte| byte == quote) {
            self.eat(|byte| byte == b'\\');
            if !self.eat(|byte| byte != b'\n') {
                break;
            }
        }
        Kind::Literal
    }

    fn raw_string(&mut self) -> Kind {
        const LONGEST_DELIMITER: usize = 16;
        let rest = &self.text[self.at..];
        let Some(open) = rest.iter().take(LONGEST_DELIMITER + 1).position(|&byte| byte == b'(') else {
            return self.quoted(b'"');
        };
        let close = [b")", &rest[..open], b"\""].concat();
        self.at += memmem::find(rest, &close).map_or(rest.len(), |found| found + close.len());
        Kind::Literal
    }

    fn word(&mut self, start: usize) -> Kind {
        while self.eat(is_word_byte) {}
        let raw_prefix = matches!(&self.text[start..self.at], b"R" | b"LR" | b"uR" | b"UR" | b"u8R");
        if raw_prefix && self.eat(|byte| byte == b'"') { self.raw_string() } else { Kind::Word }
    }

    fn number(&mut self) -> Kind {
        loop {
            let separator = self.peek() == Some(b'\'') && self.text.get(self.at + 1).is_some_and(|&b| is_word_byte(b));
            if !self.eat(|byte| separator || byte == b'.' || is_word_byte(byte)) {
                return Kind::Literal;
            }
        }
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        loop {
            let first = self.peek()?;
            let start = self.at;
            self.at += 1;
            let kind = match first {
                b' ' | b'\t' | 0x0B | 0x0C => continue,
                b'/' if self.eat(|byte| byte == b'/') => {
                    self.skip_line_comment();
                    continue;
                }
                b'/' if self.eat(|byte| byte == b'*') => {
                    self.skip_block_comment();
                    continue;
                }
                b'\n' => Kind::LineEnd,
                b'%' if self.eat(|byte| byte == b':') => Kind::Mark(b'#'),
                b'"' | b'\'' => self.quoted(first),
                b'0'..=b'9' => self.number(),
                _ if is_word_byte(first) => self.word(start),
                _ => Kind::Mark(first),
            };
            return Some(Token { kind, span: start..self.at });
        }
    }
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::jumble;

    #[test]
    fn tokens_of_any_text_are_in_order_and_in_bounds() {
        let pieces = ["/", "*", "\\", "\n", "\"", "'", "R", "(", ")", "1", "a", " ", "%", ":", "<", ">"];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let text = jumble(&mut random, &pieces, 40);
            let (mut lexer, mut end) = (Lexer::new(&text), 0);
            while let Some(span) = lexer.header_name().or_else(|| Some(lexer.next()?.span)) {
                assert!(end <= span.start && span.start < span.end && span.end <= text.len(), "{text:?}");
                end = span.end;
            }
        }
    }
}
