//! The syntax that parameters and variables share: `.align 8 .v2 .f32 name[4][2]`.

use super::lexer::{Token, Tokens};
use super::literal;
use crate::PtxClass;

/// The directives before a name.
#[derive(Clone, Copy)]
pub(super) struct Element {
    pub class: PtxClass,
    /// Of one lane.
    pub size: usize,
    pub lanes: usize,
    pub alignment: usize,
    pub is_predicate: bool,
}

impl Element {
    /// `None` for a type without a known size, such as `.texref`.
    pub fn read(tokens: &mut Tokens) -> Option<Self> {
        let (mut scalar, mut lanes, mut alignment, mut pointer) = (None, 1, 1, false);
        let mut is_predicate = false;
        while let Some(Token::Directive(directive)) = tokens.peek() {
            tokens.next();
            match directive {
                b".ptr" => pointer = true,
                // After `.ptr` it describes the memory pointed to.
                b".align" if pointer => _ = read_count(tokens)?,
                b".align" => alignment = read_count(tokens)?,
                b".attribute" if tokens.eat(b'(') => tokens.skip_group(),
                b".pred" => (scalar, is_predicate) = (Some((PtxClass::Bits, 1)), true),
                b".v2" => lanes = 2,
                b".v4" => lanes = 4,
                b".v8" => lanes = 8,
                _ => scalar = scalar.or(scalar_type(directive)),
            }
        }
        let (class, size) = scalar?;
        Some(Self { class, size, lanes, alignment: alignment.max(size * lanes), is_predicate })
    }

    /// The bytes in an array of these.
    pub fn array_size(self, dimensions: &[usize]) -> Option<usize> {
        dimensions.iter().try_fold(self.size * self.lanes, |size, &length| size.checked_mul(length))
    }
}

fn scalar_type(directive: &[u8]) -> Option<(PtxClass, usize)> {
    use PtxClass::{Bits, Float, Integer};
    Some(match directive {
        b".u8" | b".s8" => (Integer, 1),
        b".u16" | b".s16" => (Integer, 2),
        b".u32" | b".s32" => (Integer, 4),
        b".u64" | b".s64" => (Integer, 8),
        b".f16" => (Float, 2),
        b".f32" => (Float, 4),
        b".f64" => (Float, 8),
        b".b8" => (Bits, 1),
        b".b16" | b".bf16" => (Bits, 2),
        b".b32" | b".f16x2" | b".bf16x2" => (Bits, 4),
        b".b64" => (Bits, 8),
        b".b128" => (Bits, 16),
        _ => return None,
    })
}

/// A name and its array dimensions, in which `[]` is zero.
pub(super) fn read_declarator<'a>(tokens: &mut Tokens<'a>) -> Option<(&'a [u8], Vec<usize>)> {
    let name = read_name(tokens)?;
    let mut dimensions = Vec::new();
    while tokens.eat(b'[') {
        dimensions.push(read_count(tokens).unwrap_or(0));
        if !tokens.eat(b']') {
            return None;
        }
    }
    Some((name, dimensions))
}

pub(super) fn read_name<'a>(tokens: &mut Tokens<'a>) -> Option<&'a [u8]> {
    let Token::Name(name) = tokens.peek()? else { return None };
    tokens.next();
    Some(name)
}

pub(super) fn read_count(tokens: &mut Tokens) -> Option<usize> {
    let Token::Number(digits) = tokens.peek()? else { return None };
    let count = literal::integer(digits)?.try_into().ok()?;
    tokens.next();
    Some(count)
}
