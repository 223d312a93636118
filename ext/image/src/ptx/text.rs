//! Turns PTX as an editor saved it into text that the driver's compiler takes.

use super::lexer::{Token, Tokens, first_token};
use crate::{Format, ImageError};

/// ASCII in comments and strings, no NUL, and a final newline. Lines keep their numbers.
pub(crate) fn loadable_text(bytes: &[u8]) -> Result<Vec<u8>, ImageError> {
    let (decoded, ..) = encoding_rs::UTF_8.decode(bytes);
    let text = decoded.trim_end_matches('\0').as_bytes();
    // Where other directives come first, the compiler has the better message.
    let mut tokens = Tokens::new(text);
    if !matches!(tokens.peek(), Some(Token::Directive(_))) || !tokens.any(|t| t == Token::Directive(b".version")) {
        return Err(ImageError::Foreign("it has no binary's header, and does not start with a .version directive"));
    }

    let mut clean = blank_prose(text);
    if let Some(nul) = clean.iter().position(|&byte| byte == 0) {
        let line = 1 + clean[..nul].iter().filter(|&&byte| byte == b'\n').count();
        return Err(ImageError::damaged(Format::Ptx, format!("line {line} has a NUL byte")));
    }
    if !clean.ends_with(b"\n") {
        clean.push(b'\n');
    }
    Ok(clean)
}

/// The compiler rejects bytes outside ASCII even in comments and file names.
fn blank_prose(mut text: &[u8]) -> Vec<u8> {
    let blank = |&byte: &u8| if byte.is_ascii_graphic() || byte.is_ascii_whitespace() { byte } else { b' ' };
    let mut clean = Vec::with_capacity(text.len() + 1);
    while let Some((token, length)) = first_token(text) {
        let (bytes, rest) = text.split_at(length);
        match token {
            Token::Comment | Token::String => clean.extend(bytes.iter().map(blank)),
            _ => clean.extend_from_slice(bytes),
        }
        text = rest;
    }
    clean
}
