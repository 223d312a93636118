//! Splits any bytes into PTX tokens, in one pass.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// With its dot. `.ptr.global` is two.
    Directive(&'a [u8]),
    Name(&'a [u8]),
    Number(&'a [u8]),
    String,
    /// A preprocessor's line marker counts as one too.
    Comment,
    Space,
    Mark(u8),
}

/// The token that `text` starts with, and its length, which is never zero.
pub(super) fn first_token(text: &[u8]) -> Option<(Token<'_>, usize)> {
    let run = |accepts: fn(u8) -> bool| 1 + text[1..].iter().take_while(|&&byte| accepts(byte)).count();
    let with_text = |token: fn(_) -> _, length| (token(&text[..length]), length);
    Some(match text {
        [] => return None,
        [b'/', b'/', ..] | [b'#', ..] => (Token::Comment, run(|byte| byte != b'\n')),
        [b'/', b'*', rest @ ..] => {
            (Token::Comment, rest.windows(2).position(|pair| pair == b"*/").map_or(text.len(), |end| end + 4))
        }
        [b'"', ..] => {
            let length = run(|byte| byte != b'"' && byte != b'\n');
            (Token::String, length + usize::from(text.get(length) == Some(&b'"')))
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => with_text(Token::Number, number_length(text)),
        [b'.', ..] => with_text(Token::Directive, run(is_name_byte)),
        [first, ..] if is_name_byte(*first) || *first == b'%' => with_text(Token::Name, run(is_name_byte)),
        [first, ..] if first.is_ascii_whitespace() => (Token::Space, run(|byte| byte.is_ascii_whitespace())),
        [first, ..] => (Token::Mark(*first), 1),
    })
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

fn number_length(text: &[u8]) -> usize {
    let decimal = !matches!(text, [b'0', b'x' | b'X' | b'f' | b'F' | b'd' | b'D', ..]);
    let continues = |pair: &&[u8]| match **pair {
        [b'e' | b'E', b'+' | b'-'] => decimal,
        _ => pair[1].is_ascii_alphanumeric() || pair[1] == b'.',
    };
    1 + text.windows(2).take_while(continues).count()
}

/// The tokens that carry meaning, with one of lookahead.
#[derive(Clone)]
pub(super) struct Tokens<'a> {
    next: Option<Token<'a>>,
    /// The text from the start of `next` on.
    ahead: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let mut tokens = Self { next: None, ahead: text, rest: text };
        tokens.next();
        tokens
    }

    pub fn peek(&self) -> Option<Token<'a>> {
        self.next
    }

    /// The text from the next token on.
    pub fn ahead(&self) -> &'a [u8] {
        if self.next.is_some() { self.ahead } else { &[] }
    }

    /// Takes this much of the text ahead, whatever tokens it has.
    pub fn take_text(&mut self, length: usize) -> &'a [u8] {
        let (text, rest) = self.ahead().split_at(length);
        *self = Self::new(rest);
        text
    }

    /// Takes a name with all that is joined to it by dots and double colons, such as `ld.shared::cta.u32`.
    pub fn take_word(&mut self) -> &'a [u8] {
        let (text, mut length) = (self.ahead(), 1);
        loop {
            match text.get(length..).unwrap_or_default() {
                [b':', b':', ..] => length += 2,
                [byte, ..] if is_name_byte(*byte) || *byte == b'.' => length += 1,
                _ => return self.take_text(length.min(text.len())),
            }
        }
    }

    /// Takes the next token if it is this mark.
    pub fn eat(&mut self, mark: u8) -> bool {
        let found = self.next == Some(Token::Mark(mark));
        if found {
            self.next();
        }
        found
    }

    /// Skips to the end of a bracket that has just been opened.
    pub fn skip_group(&mut self) {
        let mut depth = 1_usize;
        for token in self {
            match token {
                Token::Mark(b'(' | b'{') => depth += 1,
                Token::Mark(b')' | b'}') if depth == 1 => return,
                Token::Mark(b')' | b'}') => depth -= 1,
                _ => {}
            }
        }
    }

    /// Skips to the next `,`, `;` or closing bracket that is not inside a further bracket, and leaves it unread.
    pub fn skip_item(&mut self) {
        while !matches!(self.next, None | Some(Token::Mark(b',' | b';' | b')' | b'}'))) {
            if let Some(Token::Mark(b'(' | b'{')) = self.next() {
                self.skip_group();
            }
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let current = self.next.take();
        while let Some((token, length)) = first_token(self.rest) {
            (self.ahead, self.rest) = (self.rest, &self.rest[length..]);
            if !matches!(token, Token::Space | Token::Comment) {
                self.next = Some(token);
                break;
            }
        }
        current
    }
}
