//! Operands and constant expressions.

use super::lexer::Token;
use super::literal;
use super::parser::{Parsed, Parser};
use super::tree::{Literal, Operand};

/// Bounds the recursion that brackets and signs cause.
const MAX_DEPTH: usize = 64;

type Operator = fn(i64, i64) -> Option<i64>;

/// With their precedence. Those of two characters come first.
const OPERATORS: &[(&[u8], u8, Operator)] = &[
    (b"<<", 4, |a, b| Some(a.wrapping_shl(b as u32))),
    (b">>", 4, |a, b| Some(a.wrapping_shr(b as u32))),
    (b"|", 1, |a, b| Some(a | b)),
    (b"^", 2, |a, b| Some(a ^ b)),
    (b"&", 3, |a, b| Some(a & b)),
    (b"+", 5, |a, b| Some(a.wrapping_add(b))),
    (b"-", 5, |a, b| Some(a.wrapping_sub(b))),
    (b"*", 6, |a, b| Some(a.wrapping_mul(b))),
    (b"/", 6, i64::checked_div),
];

impl<'a> Parser<'a> {
    pub(super) fn operands(&mut self, is_call: bool) -> Parsed<Vec<Operand<'a>>> {
        self.list(|parser| {
            if is_call && parser.tokens.eat(b'(') {
                let items = if parser.next_is(b')') { Vec::new() } else { parser.list(Self::scalar)? };
                return parser.expect(b')').map(|()| Operand::List(items));
            }
            if parser.tokens.eat(b'[') {
                return parser.address();
            }
            let first = parser.scalar_or_vector()?;
            Ok(if parser.tokens.eat(b'|') { Operand::Pair(Box::new([first, parser.scalar()?])) } else { first })
        })
    }

    fn address(&mut self) -> Parsed<Operand<'a>> {
        let address = match self.list(Self::scalar_or_vector)? {
            parts if parts.len() > 1 => Operand::Coordinates(parts),
            parts => match parts[0] {
                Operand::Name(name) => Operand::Address(Some(name), 0),
                Operand::Sum(name, offset) => Operand::Address(Some(name), offset),
                Operand::Literal(Literal::Integer(address)) => Operand::Address(None, address),
                _ => return Err(self.unexpected()),
            },
        };
        self.expect(b']').map(|()| address)
    }

    fn scalar_or_vector(&mut self) -> Parsed<Operand<'a>> {
        if !self.tokens.eat(b'{') {
            return self.scalar();
        }
        let items = self.list(Self::scalar)?;
        self.expect(b'}').map(|()| Operand::Vector(items))
    }

    fn scalar(&mut self) -> Parsed<Operand<'a>> {
        if self.tokens.eat(b'!') {
            return Ok(Operand::Not(self.name()?));
        }
        if !matches!(self.tokens.peek(), Some(Token::Name(name)) if name != b"WARP_SZ") {
            return self.constant().map(Operand::Literal);
        }
        let name = self.word()?;
        Ok(match self.offset()? {
            0 => Operand::Name(name),
            offset => Operand::Sum(name, offset),
        })
    }

    /// What is added to a name: `+ 4`, `+-4` or nothing.
    pub(super) fn offset(&mut self) -> Parsed<u64> {
        if !self.next_is(b'+') && !self.next_is(b'-') {
            return Ok(0);
        }
        let Literal::Integer(offset) = self.constant()? else { return Err(self.unexpected()) };
        Ok(offset)
    }

    pub(super) fn constant(&mut self) -> Parsed<Literal> {
        self.expression(0, 0)
    }

    fn expression(&mut self, above: u8, depth: usize) -> Parsed<Literal> {
        let mut left = self.term(depth)?;
        loop {
            let next = OPERATORS.iter().find(|(mark, ..)| self.tokens.ahead().starts_with(mark));
            let Some(&(mark, precedence, apply)) = next.filter(|operator| operator.1 > above) else { return Ok(left) };
            self.tokens.take_text(mark.len());
            let result = match (left, self.expression(precedence, depth + 1)?) {
                (Literal::Integer(a), Literal::Integer(b)) => apply(a as i64, b as i64),
                _ => None,
            };
            left = Literal::Integer(result.ok_or_else(|| self.error("Invalid constant expression"))? as u64);
        }
    }

    fn term(&mut self, depth: usize) -> Parsed<Literal> {
        if depth > MAX_DEPTH {
            return Err(self.error("Constant expression is nested too deeply"));
        }
        let start = self.tokens.clone();
        let value = match self.tokens.next() {
            Some(Token::Number(text)) => literal::read(text),
            Some(Token::Name(b"WARP_SZ")) => Some(Literal::Integer(32)),
            Some(Token::Mark(b'+')) => Some(self.term(depth + 1)?),
            Some(Token::Mark(b'-')) => Some(self.term(depth + 1)?.negated()),
            Some(Token::Mark(b'~')) => self.term(depth + 1)?.bits(8, false).map(|bits| Literal::Integer(!bits)),
            Some(Token::Mark(b'(')) => Some(self.expression(0, depth + 1)?).filter(|_| self.tokens.eat(b')')),
            _ => None,
        };
        value.ok_or_else(|| {
            self.tokens = start;
            self.unexpected()
        })
    }
}
