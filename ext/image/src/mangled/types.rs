//! The grammar of types.

use super::classify::BUILTINS;
use super::node::{Kind, Node};
use super::parser::Parser;

impl Parser<'_> {
    pub fn type_(&mut self) -> Option<Node> {
        self.nested(|parser| {
            if let Some((spelling, kind)) = parser.eat_one_of(BUILTINS) {
                return Node::new(Kind::Builtin(spelling, kind), []);
            }
            let node = if parser.rest.starts_with(b"S") && !parser.rest.starts_with(b"St") {
                let known = parser.substitution()?;
                if !parser.rest.starts_with(b"I") {
                    return Some(known);
                }
                parser.with_arguments(known)?
            } else {
                parser.compound_type()?
            };
            Some(parser.remember(node))
        })
    }

    fn compound_type(&mut self) -> Option<Node> {
        if let Some(symbol) = self.eat_one_of(&[("P", "*"), ("R", "&"), ("O", "&&")]) {
            return Node::new(Kind::Pointer(symbol), [self.type_()?]);
        }
        if self.eat("Dp") {
            return Node::new(Kind::Expansion, [self.type_()?]);
        }
        if self.eat("M") {
            let (class, member) = (self.type_()?, self.type_()?);
            return Node::new(Kind::Expression(["", " ", "::*"]), [member, class]);
        }
        match self.rest {
            [b'r' | b'V' | b'K', ..] => self.qualified_type(),
            [b'F', ..] | [b'D', b'o', ..] => self.function_type(),
            [b'A', ..] => self.array_type(),
            [b'D', ..] => self.decltype(),
            [b'T', ..] => {
                let parameter = self.template_parameter()?;
                if self.rest.starts_with(b"I") {
                    self.remember(parameter.clone());
                }
                self.with_arguments(parameter)
            }
            [b'0'..=b'9' | b'N' | b'Z' | b'S', ..] => self.name(),
            _ => None,
        }
    }

    fn qualified_type(&mut self) -> Option<Node> {
        let _restrict = self.eat("r");
        let qualifiers = self.eat_one_of(&[("VK", "const volatile"), ("V", "volatile"), ("K", "const")]);
        // A method's qualifiers belong to its type: there is no unqualified one to refer back to.
        let inner = if self.rest.starts_with(b"F") { self.function_type()? } else { self.type_()? };
        match qualifiers {
            Some(qualifiers) => Node::new(Kind::Qualified(qualifiers), [inner]),
            None => Some(inner),
        }
    }

    fn function_type(&mut self) -> Option<Node> {
        let _noexcept = self.eat("Do");
        self.expect("F")?;
        let _extern_c = self.eat("Y");
        let children = [vec![self.type_()?], self.parameter_types()?].concat();
        self.expect("E")?;
        Node::new(Kind::Function, children)
    }

    fn array_type(&mut self) -> Option<Node> {
        self.expect("A")?;
        let length = match self.rest {
            [b'0'..=b'9' | b'_', ..] => Node::text(self.take_while(u8::is_ascii_digit)?)?,
            _ => self.expression()?,
        };
        self.expect("_")?;
        Node::new(Kind::Array, [self.type_()?, length])
    }

    /// One or more types, up to an `E` or the end. A lone `void` stands for none.
    pub fn parameter_types(&mut self) -> Option<Vec<Node>> {
        if self.eat("v") {
            return Some(Vec::new());
        }
        let mut types = vec![self.type_()?];
        while !self.at_end() && !self.rest.starts_with(b"E") {
            types.push(self.type_()?);
        }
        Some(types)
    }

    pub fn template_parameter(&mut self) -> Option<Node> {
        self.expect("T")?;
        Node::new(Kind::Parameter(self.index(10)?), [])
    }

    pub fn decltype(&mut self) -> Option<Node> {
        self.expect("DT").or_else(|| self.expect("Dt"))?;
        Node::new(Kind::Expression(["decltype(", ", ", ")"]), self.list(Self::expression)?)
    }
}
