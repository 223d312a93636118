//! Reads the declarations in PTX. Whether the text is valid is for the driver's compiler to say, so what cannot be
//! understood is skipped.

mod declaration;
mod kernel;
mod lexer;
mod literal;
mod text;
mod variable;

use crate::{Global, Kernel, Symbols};
use declaration::Element;
use lexer::{Token, Tokens};
pub(crate) use text::loadable_text;
use variable::Variable;

/// The kernels and the `.global` and `.const` variables that the text defines, in order. Takes any bytes, in linear
/// time.
pub fn symbols(text: &[u8]) -> Symbols {
    let mut symbols = Symbols::default();
    each_definition(text, |definition| match definition {
        Definition::Kernel(kernel) => symbols.kernels.push(kernel),
        Definition::Variable(Variable { name, size, .. }) => {
            symbols.add_global(Global { symbol: String::from_utf8_lossy(name).into_owned(), size });
        }
    });
    symbols
}

/// All the bytes of a variable, with zeros where its initialiser stops short. `None` if it has no initialiser, or one
/// with more than literals, such as an address.
pub fn initial_bytes(text: &[u8], symbol: &str) -> Option<Vec<u8>> {
    let mut found = None;
    each_definition(text, |definition| match definition {
        Definition::Variable(variable) if variable.name == symbol.as_bytes() => found = Some(variable),
        _ => {}
    });
    found?.initial_bytes()
}

enum Definition<'a> {
    Kernel(Kernel),
    Variable(Variable<'a>),
}

fn each_definition<'a>(text: &'a [u8], mut visit: impl FnMut(Definition<'a>)) {
    let mut tokens = Tokens::new(text);
    let mut external = false;
    while let Some(token) = tokens.next() {
        match token {
            Token::Directive(b".entry") if !external => {
                if let Some(kernel) = kernel::read(&mut tokens) {
                    visit(Definition::Kernel(kernel));
                }
            }
            Token::Directive(b".global" | b".const") if !external => {
                let Some(element) = Element::read(&mut tokens) else { continue };
                while let Some(variable) = Variable::read(&mut tokens, element) {
                    visit(Definition::Variable(variable));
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
}
