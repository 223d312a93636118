//! Reads PTX, at two depths. [`parse`] reads all of it, for running it. [`symbols`] only skims the declarations, for a
//! driver whose own compiler says whether the text is valid, and so skips what it cannot understand.

mod body;
mod declaration;
mod declarator;
mod initialiser;
mod kernel;
mod lexer;
mod literal;
mod operand;
mod parser;
mod text;
mod tree;

use std::collections::BTreeSet;

use crate::{Global, Symbols};
use declaration::Element;
use declarator::Declarator;
use lexer::{Token, Tokens};
pub use parser::{parse, version};
pub(crate) use text::loadable_text;
pub use tree::*;

/// The kernels and the `.global` and `.const` variables that the text defines, in order. Takes any bytes, in linear
/// time.
pub fn symbols(text: &[u8]) -> Symbols {
    let mut symbols = Symbols::default();
    let mut tokens = Tokens::new(text);
    let mut external = false;
    while let Some(token) = tokens.next() {
        match token {
            Token::Directive(b".entry") if !external => symbols.kernels.extend(kernel::read(&mut tokens)),
            Token::Directive(b".global" | b".const") if !external => {
                let Some(element) = Element::read(&mut tokens) else { continue };
                while let Some(Declarator { name, size, .. }) = Declarator::read(&mut tokens, element) {
                    if matches!(tokens.peek(), Some(Token::Mark(b',' | b';'))) {
                        symbols.add_global(Global { symbol: String::from_utf8_lossy(name).into_owned(), size });
                    }
                    if !tokens.eat(b',') {
                        break;
                    }
                }
            }
            Token::Mark(b'(' | b'{') => tokens.skip_group(),
            _ => {}
        }
        external = token == Token::Directive(b".extern");
    }
    symbols
}

/// The names that it declares `.visible`, which a function's prototype does too.
pub(crate) fn exports(text: &[u8]) -> BTreeSet<&[u8]> {
    let (mut tokens, mut names, mut is_visible) = (Tokens::new(text), BTreeSet::new(), false);
    while let Some(token) = tokens.next() {
        match token {
            Token::Directive(b".visible") => is_visible = true,
            Token::Name(name) if std::mem::take(&mut is_visible) => _ = names.insert(name),
            Token::Mark(b'(' | b'{') => tokens.skip_group(),
            _ => {}
        }
    }
    names
}
