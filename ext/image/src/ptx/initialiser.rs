//! What follows a variable's `=`.

use std::ops::Range;

use super::declaration::Element;
use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::tree::{AddressPart, Initial, Literal};
use crate::PtxClass;

const MISFIT: &str = "The initializer does not fit the variable's type and dimensions";

impl<'a> Parser<'a> {
    pub(super) fn initialiser(
        &mut self,
        element: Element,
        mut lengths: Vec<usize>,
        size: usize,
    ) -> Parsed<Initial<'a>> {
        lengths.extend((element.lanes > 1).then_some(element.lanes));
        let mut initial = Initial::default();
        // The bytes that the next item fills, and the same for each list around it.
        let mut slot = 0..size;
        let mut lists: Vec<Range<usize>> = Vec::new();
        loop {
            if self.tokens.eat(b'{') {
                let item_size = lengths.get(lists.len()).and_then(|&length| slot.len().checked_div(length));
                lists.push(slot.clone());
                slot.end = slot.start + item_size.ok_or_else(|| self.error(MISFIT))?;
                continue;
            }
            if slot.len() != element.size {
                return Err(self.error(MISFIT));
            }
            self.item(element, slot.start, &mut initial)?;
            while let Some(list) = lists.pop_if(|_| self.tokens.eat(b'}')) {
                slot = list;
            }
            let Some(list) = lists.last() else { return Ok(initial) };
            self.expect(b',')?;
            if slot.len() > list.end - slot.end {
                return Err(self.error(MISFIT));
            }
            slot = slot.end..slot.end + slot.len();
        }
    }

    /// A constant, an address, or one byte of either, which a mask picks: `0xFF00(generic(table) + 4)`.
    fn item(&mut self, element: Element, offset: usize, initial: &mut Initial<'a>) -> Parsed<()> {
        let Element { class, size, .. } = element;
        if matches!(self.tokens.peek(), Some(Token::Name(_))) {
            return self.address_item(AddressPart { offset, size: size.min(8), addend: 0, shift: 0 }, initial);
        }
        let mut value = self.constant()?;
        if let Literal::Integer(mask @ 1..) = value
            && self.tokens.eat(b'(')
        {
            let shift = mask.trailing_zeros();
            if matches!(self.tokens.peek(), Some(Token::Name(_))) {
                self.address_item(AddressPart { offset, size: 1, addend: 0, shift }, initial)?;
                return self.expect(b')');
            }
            value = Literal::Integer((self.constant()?.bits(8, false).unwrap_or(0) & mask) >> shift);
            self.expect(b')')?;
        }
        let suits = class != PtxClass::Integer || matches!(value, Literal::Integer(_));
        let bits = value.bits(size, class == PtxClass::Float).filter(|_| suits).ok_or_else(|| self.error(MISFIT))?;
        let bytes = &u128::from(bits).to_le_bytes()[..size];
        match initial.runs.last_mut() {
            Some((start, run)) if *start + run.len() == offset => run.extend(bytes),
            _ => initial.runs.push((offset, bytes.to_vec())),
        }
        Ok(())
    }

    fn address_item(&mut self, part: AddressPart, initial: &mut Initial<'a>) -> Parsed<()> {
        let mut name = self.name()?;
        if name == "generic" && self.tokens.eat(b'(') {
            name = self.name()?;
            self.expect(b')')?;
        }
        initial.addresses.push((name, AddressPart { addend: self.offset()?, ..part }));
        Ok(())
    }
}
