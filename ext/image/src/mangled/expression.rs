//! The grammar of expressions. They are never evaluated, but later back references count the types inside them.

use super::node::{Kind, Node};
use super::parser::Parser;

#[rustfmt::skip]
const UNARY: &[(&str, &str)] = &[("ps", "+"), ("ng", "-"), ("ad", "&"), ("de", "*"), ("co", "~"), ("nt", "!")];

#[rustfmt::skip]
const BINARY: &[(&str, &str)] = &[
    ("pl", "+"), ("mi", "-"), ("ml", "*"), ("dv", "/"), ("rm", "%"), ("an", "&"), ("or", "|"), ("eo", "^"),
    ("ls", "<<"), ("rs", ">>"), ("eq", "=="), ("ne", "!="), ("lt", "<"), ("gt", ">"), ("le", "<="), ("ge", ">="),
    ("aa", "&&"), ("oo", "||"), ("cm", ","), ("ix", "[]"), ("dt", "."), ("pt", "->"), ("aS", "="), ("pL", "+="),
    ("mI", "-="), ("mL", "*="), ("dV", "/="),
];

const OF_TYPE: &[(&str, &str)] = &[("st", "sizeof("), ("at", "alignof(")];
const OF_VALUE: &[(&str, &str)] = &[("sz", "sizeof("), ("az", "alignof("), ("sZ", "sizeof...(")];

impl Parser<'_> {
    pub fn expression(&mut self) -> Option<Node> {
        self.nested(|parser| match parser.rest {
            [b'L', ..] => parser.literal(),
            [b'T', ..] => parser.template_parameter(),
            [b'0'..=b'9', ..] => parser.simple_name(),
            _ => parser.operation(),
        })
    }

    pub fn operator_symbol(&mut self) -> Option<&'static str> {
        self.eat_one_of(UNARY).or_else(|| self.eat_one_of(BINARY)).or_else(|| self.eat_one_of(&[("cl", "()")]))
    }

    fn operation(&mut self) -> Option<Node> {
        if let Some(symbol) = self.eat_one_of(UNARY) {
            return Node::new(Kind::Expression([symbol, "", ""]), [self.expression()?]);
        }
        if let Some(symbol) = self.eat_one_of(BINARY) {
            return Node::new(Kind::Expression(["(", symbol, ")"]), [self.expression()?, self.expression()?]);
        }
        if let Some(keyword) = self.eat_one_of(OF_TYPE) {
            return Node::new(Kind::Expression([keyword, "", ")"]), [self.type_()?]);
        }
        if let Some(keyword) = self.eat_one_of(OF_VALUE) {
            return Node::new(Kind::Expression([keyword, ", ", ")"]), [self.expression()?]);
        }
        match self.take(2)? {
            "cl" => Node::call(self.expression()?, self.list(Self::expression)?),
            "tl" => Node::call(self.type_()?, self.list(Self::expression)?),
            "sc" | "rc" | "cc" => Node::call(self.type_()?, vec![self.expression()?]),
            "cv" => {
                let target = self.type_()?;
                Node::call(target, if self.eat("_") { self.list(Self::expression)? } else { vec![self.expression()?] })
            }
            "qu" => {
                let condition = self.expression()?;
                let branches = Node::new(Kind::Expression(["", " : ", ""]), [self.expression()?, self.expression()?])?;
                Node::new(Kind::Expression(["(", " ? ", ")"]), [condition, branches])
            }
            "sp" => Node::new(Kind::Expansion, [self.expression()?]),
            "sr" => self.scoped_name(),
            "fp" => self.function_parameter(),
            "fL" => {
                let _level = self.number()?;
                self.expect("p")?;
                self.function_parameter()
            }
            _ => None,
        }
    }

    /// `T::value` or `std::is_integral<T>::value`. Unlike those in a type, its scopes take no back references.
    fn scoped_name(&mut self) -> Option<Node> {
        let (outermost, inner) = if self.rest.first()?.is_ascii_digit() {
            (self.simple_name()?, self.list(Self::simple_name)?)
        } else if self.eat("N") {
            (self.type_()?, self.list(Self::simple_name)?)
        } else {
            (self.type_()?, Vec::new())
        };
        let mut members = inner.into_iter().chain([self.simple_name()?]);
        members.try_fold(outermost, |scope, member| Node::new(Kind::Scoped, [scope, member]))
    }

    fn simple_name(&mut self) -> Option<Node> {
        let name = Node::text(self.identifier()?)?;
        self.with_arguments(name)
    }

    fn function_parameter(&mut self) -> Option<Node> {
        let _qualifiers = self.take_while(|byte| b"rVK".contains(byte))?;
        Node::text(format!("{{parameter#{}}}", self.index(10)?.checked_add(1)?))
    }

    /// Spelled as people write a template argument: `4` rather than `(unsigned int)4`.
    fn literal(&mut self) -> Option<Node> {
        self.expect("L")?;
        if self.eat("_Z") || self.eat("Z") {
            return self.entity().map(|(name, _)| name);
        }
        let type_ = self.type_()?;
        let sign = if self.eat("n") { "-" } else { "" };
        let digits = self.take_while(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase())?;
        self.expect("E")?;
        let value = Node::text(format!("{sign}{digits}"))?;
        match type_.kind() {
            Kind::Builtin("bool", _) => Node::text(if digits == "0" { "false" } else { "true" }),
            Kind::Builtin("std::nullptr_t", _) => Node::text("nullptr"),
            Kind::Builtin(..) => Some(value),
            _ => Node::new(Kind::Expression(["(", ")", ""]), [type_, value]),
        }
    }
}

impl Node {
    pub fn call(callee: Node, arguments: Vec<Node>) -> Option<Node> {
        Node::new(Kind::Expression(["", "(", ")"]), [callee, Node::new(Kind::Pack, arguments)?])
    }
}
