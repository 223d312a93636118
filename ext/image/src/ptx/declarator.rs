//! One name of a declaration, with its size.

use super::declaration::{Element, read_declarator};
use super::lexer::{Token, Tokens};

pub(super) struct Declarator<'a> {
    pub name: &'a [u8],
    pub size: usize,
    pub dimensions: Vec<usize>,
    /// Positioned after the `=`.
    pub initialiser: Option<Tokens<'a>>,
}

impl<'a> Declarator<'a> {
    /// Reads one name of a declaration, and skips its initialiser.
    pub fn read(tokens: &mut Tokens<'a>, element: Element) -> Option<Self> {
        let (name, mut dimensions) = read_declarator(tokens)?;
        let initialiser = tokens.eat(b'=').then(|| tokens.clone());
        if initialiser.is_some() {
            if dimensions.first() == Some(&0) && tokens.eat(b'{') {
                dimensions[0] = count_items(tokens);
            }
            tokens.skip_item();
        }
        Some(Self { name, size: element.array_size(&dimensions)?, dimensions, initialiser })
    }
}

/// Reads to the end of a list that has just been opened.
fn count_items(tokens: &mut Tokens) -> usize {
    let mut count = 0;
    while !tokens.eat(b'}') {
        tokens.skip_item();
        count += 1;
        if !tokens.eat(b',') && tokens.peek() != Some(Token::Mark(b'}')) {
            break;
        }
    }
    count
}
