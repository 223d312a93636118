//! The grammar of names.

use super::node::{Kind, Node};
use super::parser::Parser;

/// How the compiler names anonymous namespaces, and the one that it wraps around `static` symbols.
const UNNAMED_NAMESPACES: [&str; 2] = ["_GLOBAL__N", "_INTERNAL_"];

const CONSTRUCTOR: &str = "{constructor}";

impl Parser<'_> {
    pub fn name(&mut self) -> Option<Node> {
        self.nested(|parser| {
            if parser.eat("N") {
                return parser.nested_name();
            }
            if parser.eat("Z") {
                return parser.local_name();
            }
            let name = if parser.eat("St") {
                Node::new(Kind::Scoped, [Node::text("std")?, parser.unqualified_name()?])?
            } else if parser.rest.starts_with(b"S") {
                let template = parser.substitution()?;
                return parser.with_arguments(template);
            } else {
                parser.unqualified_name()?
            };
            if parser.rest.starts_with(b"I") {
                parser.remember(name.clone());
            }
            parser.with_arguments(name)
        })
    }

    /// The parameter types that follow a function's name, with its template arguments filled in.
    pub fn signature(&mut self, name: &Node) -> Option<Vec<Node>> {
        let arguments = name.template_arguments();
        if arguments.is_some() && !is_constructor(name) {
            let _result = self.type_()?;
        }
        let parameters = self.parameter_types()?;
        self.instantiate(&parameters, arguments.unwrap_or_default())
    }

    /// A function or variable inside another name, with the `E` after it.
    pub fn entity(&mut self) -> Option<(Node, Option<Vec<Node>>)> {
        let name = self.name()?;
        let parameters = if self.rest.starts_with(b"E") { None } else { Some(self.signature(&name)?) };
        self.expect("E")?;
        Some((name, parameters))
    }

    /// Adds template arguments, if any follow.
    pub fn with_arguments(&mut self, name: Node) -> Option<Node> {
        if !self.eat("I") {
            return Some(name);
        }
        Node::new(Kind::Template, [vec![name], self.list(Self::template_argument)?].concat())
    }

    pub fn template_argument(&mut self) -> Option<Node> {
        self.nested(|parser| {
            if parser.eat("J") || parser.eat("I") {
                Node::new(Kind::Pack, parser.list(Self::template_argument)?)
            } else if parser.eat("X") {
                let expression = parser.expression()?;
                parser.expect("E").and(Some(expression))
            } else if parser.rest.starts_with(b"L") {
                parser.expression()
            } else {
                parser.type_()
            }
        })
    }

    fn nested_name(&mut self) -> Option<Node> {
        let _method_qualifiers = self.take_while(|byte| b"rVKRO".contains(byte))?;
        let mut known = self.rest.starts_with(b"S");
        let mut name = match self.rest {
            [b'S', ..] => self.substitution()?,
            [b'T', ..] => self.template_parameter()?,
            [b'D', b'T' | b't', ..] => self.decltype()?,
            _ => self.unqualified_name()?,
        };
        while !self.eat("E") {
            if !known {
                self.remember(name.clone());
            }
            known = false;
            name = if self.rest.starts_with(b"I") {
                self.with_arguments(name)?
            } else {
                let _lambda_in_initialiser = self.eat("M");
                Node::new(Kind::Scoped, [name, self.unqualified_name()?])?
            };
        }
        Some(name)
    }

    fn local_name(&mut self) -> Option<Node> {
        let function = match self.entity()? {
            (name, None) => name,
            (name, Some(parameters)) => Node::call(name, parameters)?,
        };
        let name = Node::new(Kind::Scoped, [self.flatten(function)?, self.name()?])?;
        // A number tells apart the locals of one name.
        match self.rest {
            [b'_', b'0'..=b'9', ..] => _ = self.take(2)?,
            [b'_', b'_', ..] => {
                self.expect("__")?;
                self.index(10)?;
            }
            _ => {}
        }
        Some(name)
    }

    pub fn unqualified_name(&mut self) -> Option<Node> {
        let _internal_linkage = self.eat("L");
        let name = match self.rest {
            [b'0'..=b'9', ..] => match self.identifier()? {
                name if UNNAMED_NAMESPACES.iter().any(|prefix| name.starts_with(prefix)) => {
                    Node::new(Kind::Unnamed, [])?
                }
                name => Node::text(name)?,
            },
            [b'C', b'1'..=b'5', ..] => self.take(2).and(Node::text(CONSTRUCTOR))?,
            [b'D', b'0'..=b'5', ..] => self.take(2).and(Node::text("{destructor}"))?,
            [b'U', ..] => self.unnamed_type()?,
            _ => Node::text(format!("operator{}", self.operator_symbol()?))?,
        };
        while self.eat("B") {
            let _abi_tag = self.identifier()?;
        }
        Some(name)
    }

    fn unnamed_type(&mut self) -> Option<Node> {
        let description = if self.eat("Ut") {
            Node::text("unnamed type")?
        } else {
            self.expect("Ul")?;
            let lambda = Node::call(Node::text("lambda")?, self.parameter_types()?)?;
            self.expect("E")?;
            self.flatten(lambda)?
        };
        Node::text(format!("{{{description}#{}}}", self.index(10)?.checked_add(1)?))
    }

    pub fn identifier(&mut self) -> Option<&str> {
        let length = self.number().filter(|&length| length > 0)?;
        self.take(length)
    }
}

fn is_constructor(name: &Node) -> bool {
    match name.kind() {
        Kind::Template => is_constructor(&name.children()[0]),
        Kind::Scoped => is_constructor(&name.children()[1]),
        kind => matches!(kind, Kind::Text(text) if text == CONSTRUCTOR),
    }
}
