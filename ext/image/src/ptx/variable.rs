//! Module-scope variables and their initialisers.

use super::declaration::{Element, read_declarator};
use super::lexer::{Token, Tokens};
use super::literal;
use crate::MAX_IMAGE_BYTES;

pub(super) struct Variable<'a> {
    pub name: &'a [u8],
    pub size: usize,
    element: Element,
    dimensions: Vec<usize>,
    /// Positioned after the `=`.
    initialiser: Option<Tokens<'a>>,
}

impl<'a> Variable<'a> {
    /// Reads one name of a declaration, and stops at the `,` or `;` after it.
    pub fn read(tokens: &mut Tokens<'a>, element: Element) -> Option<Self> {
        let (name, mut dimensions) = read_declarator(tokens)?;
        let initialiser = tokens.eat(b'=').then(|| tokens.clone());
        if initialiser.is_some() {
            if dimensions.first() == Some(&0) && tokens.eat(b'{') {
                dimensions[0] = count_items(tokens);
            }
            tokens.skip_item();
        }
        if !matches!(tokens.peek()?, Token::Mark(b',' | b';')) {
            return None;
        }
        Some(Self { name, size: element.array_size(&dimensions)?, element, dimensions, initialiser })
    }

    pub fn initial_bytes(self) -> Option<Vec<u8>> {
        let mut tokens = self.initialiser.filter(|_| self.size as u64 <= MAX_IMAGE_BYTES)?;
        let Element { class, size, lanes, .. } = self.element;
        let mut lengths = self.dimensions;
        lengths.extend((lanes > 1).then_some(lanes));

        let mut bytes = vec![0; self.size];
        // The bytes that the next item fills, and the same for each list around it.
        let mut slot = 0..self.size;
        let mut lists = Vec::new();
        loop {
            if tokens.eat(b'{') {
                let item_size = slot.len().checked_div(*lengths.get(lists.len())?)?;
                lists.push(slot.clone());
                slot.end = slot.start + item_size;
                continue;
            }
            let negative = tokens.eat(b'-');
            let Token::Number(text) = tokens.next()? else { return None };
            if slot.len() != size {
                return None;
            }
            bytes[slot.clone()].copy_from_slice(&literal::bits(text, negative, class, size)?.to_le_bytes()[..size]);
            while tokens.eat(b'}') {
                slot = lists.pop()?;
            }
            let Some(list) = lists.last() else {
                return matches!(tokens.peek()?, Token::Mark(b',' | b';')).then_some(bytes);
            };
            slot = slot.end..slot.end + slot.len();
            if !tokens.eat(b',') || slot.end > list.end {
                return None;
            }
        }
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
