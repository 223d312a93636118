//! Kernels and their parameters.

use super::declaration::{Element, read_count, read_declarator, read_name};
use super::lexer::{Token, Tokens};
use crate::{Kernel, PtxClass, PtxParameter};

/// Reads from after `.entry` up to the body. `None` for a mere declaration.
pub(super) fn read(tokens: &mut Tokens) -> Option<Kernel> {
    let symbol = String::from_utf8_lossy(read_name(tokens)?).into_owned();
    let mut parameters = Some(Vec::new());
    if tokens.eat(b'(') {
        parameters = read_parameters(tokens);
        if parameters.is_none() {
            tokens.skip_group();
        }
    }
    let mut required_block = None;
    reaches_body(tokens, &mut required_block).then_some(Kernel { symbol, parameters, layout: None, required_block })
}

fn read_parameters(tokens: &mut Tokens) -> Option<Vec<PtxParameter>> {
    let mut parameters = Vec::new();
    let mut end = 0_usize;
    while !tokens.eat(b')') {
        if !parameters.is_empty() && !tokens.eat(b',') {
            return None;
        }
        let element = Element::read(tokens)?;
        let (_, dimensions) = read_declarator(tokens)?;
        let class = if dimensions.is_empty() && element.lanes == 1 { element.class } else { PtxClass::Bytes };
        let size = element.array_size(&dimensions)?;
        let offset = end.checked_next_multiple_of(element.alignment)?;
        end = offset.checked_add(size)?;
        parameters.push(PtxParameter { class, size, alignment: element.alignment, offset });
    }
    Some(parameters)
}

/// Reads `.reqntid`, and skips directives such as `.maxntid 256, 1, 1` and `.pragma "nounroll";`.
fn reaches_body(tokens: &mut Tokens, required_block: &mut Option<[u32; 3]>) -> bool {
    loop {
        match tokens.peek() {
            Some(Token::Mark(b'{')) => return true,
            None | Some(Token::Mark(b';')) => return false,
            Some(Token::Directive(b".entry" | b".func" | b".global" | b".const" | b".extern")) => return false,
            Some(Token::Directive(b".pragma")) => _ = tokens.find(|&token| token == Token::Mark(b';')),
            Some(_) if tokens.next() == Some(Token::Directive(b".reqntid")) => *required_block = read_extents(tokens),
            Some(_) => {}
        }
    }
}

fn read_extents(tokens: &mut Tokens) -> Option<[u32; 3]> {
    let mut extents = [1; 3];
    for extent in &mut extents {
        *extent = read_count(tokens)?.try_into().ok()?;
        if !tokens.eat(b',') {
            break;
        }
    }
    Some(extents)
}
