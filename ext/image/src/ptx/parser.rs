//! Reads a whole module: its header, variables and functions.

use super::declaration::{Element, read_count};
use super::declarator::Declarator;
use super::lexer::{Token, Tokens};
use super::tree::{Function, Initial, Module, Space, SyntaxError, Variable};
use crate::PtxClass;

pub(super) type Parsed<T> = Result<T, SyntaxError>;

/// Takes any bytes. Time and memory follow the length of the text, and never a size that it declares.
pub fn parse(text: &[u8]) -> Result<Module<'_>, SyntaxError> {
    Parser { tokens: Tokens::new(text), uncounted: text, line: 1 }.module()
}

/// The version that the text starts with, if that can be read, and its line. `None` if it does not start as PTX does.
pub fn version(text: &[u8]) -> Option<(Option<(u32, u32)>, u32)> {
    let mut parser = Parser { tokens: Tokens::new(text), uncounted: text, line: 1 };
    let line = parser.line();
    (parser.tokens.peek() == Some(Token::Directive(b".version"))).then(|| (parser.version().ok(), line))
}

pub(super) struct Parser<'a> {
    pub tokens: Tokens<'a>,
    /// The text from a place on `line` on.
    uncounted: &'a [u8],
    line: u32,
}

/// Names and directives are ASCII.
pub(super) fn ascii(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap_or_default()
}

impl<'a> Parser<'a> {
    /// The line of the next token.
    pub fn line(&mut self) -> u32 {
        let (passed, rest) = self.uncounted.split_at(self.uncounted.len().saturating_sub(self.tokens.ahead().len()));
        let passed = if rest.is_empty() { passed.trim_ascii_end() } else { passed };
        self.line = self.line.saturating_add(passed.iter().filter(|&&byte| byte == b'\n').count() as u32);
        self.uncounted = rest;
        self.line
    }

    pub fn error(&mut self, reason: impl Into<String>) -> SyntaxError {
        SyntaxError { line: self.line(), reason: reason.into() }
    }

    pub fn unexpected(&mut self) -> SyntaxError {
        match self.tokens.clone().take_word() {
            [] => self.error("Parsing error at the end of the input: syntax error"),
            word => {
                let start = word[..word.len().min(80)].escape_ascii();
                self.error(format!("Parsing error near '{start}': syntax error"))
            }
        }
    }

    pub fn expect(&mut self, mark: u8) -> Parsed<()> {
        if self.tokens.eat(mark) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn next_is(&self, mark: u8) -> bool {
        self.tokens.peek() == Some(Token::Mark(mark))
    }

    pub fn eat(&mut self, token: Token) -> bool {
        self.tokens.peek() == Some(token) && self.tokens.next().is_some()
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        let Some(Token::Name(name)) = self.tokens.peek() else { return Err(self.unexpected()) };
        self.tokens.next();
        Ok(ascii(name))
    }

    pub fn count<T: TryFrom<usize>>(&mut self) -> Parsed<T> {
        read_count(&mut self.tokens).and_then(|count| count.try_into().ok()).ok_or_else(|| self.unexpected())
    }

    /// One or more items, between commas.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.tokens.eat(b',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn skip_statement(&mut self) -> Parsed<()> {
        self.tokens.find(|&token| token == Token::Mark(b';')).map(drop).ok_or_else(|| self.unexpected())
    }

    fn module(mut self) -> Parsed<Module<'a>> {
        let (first_line, mut module) = (self.line(), Module::default());
        self.version()?;
        let mut is_external = false;
        while let Some(token) = self.tokens.peek() {
            match token {
                Token::Mark(b';') | Token::Directive(b".extern" | b".visible" | b".weak" | b".common") => {
                    self.tokens.next();
                }
                Token::Directive(b".target") => {
                    module.target_line = self.line();
                    self.tokens.next();
                    module.target = self.list(Self::name)?[0];
                }
                Token::Directive(b".address_size") => {
                    self.tokens.next();
                    if self.count::<u32>()? != 64 {
                        return Err(self.error("Only an .address_size of 64 is supported"));
                    }
                }
                Token::Directive(b".file") => module.files.push(self.file()?),
                Token::Directive(b".loc") => _ = self.location()?,
                Token::Directive(b".pragma") => self.skip_statement()?,
                Token::Directive(b".alias") => {
                    self.tokens.next();
                    module.aliases.push((self.name()?, self.expect(b',').and_then(|()| self.name())?));
                }
                Token::Directive(b".section") => {
                    self.tokens.find(|&token| token == Token::Mark(b'{'));
                    self.tokens.skip_group();
                }
                Token::Directive(b".entry" | b".func") => module.functions.push(self.function()?),
                _ => {
                    let variables = self.variables()?.into_iter();
                    module.variables.extend(variables.map(|variable| Variable { is_external, ..variable }));
                }
            }
            is_external = token == Token::Directive(b".extern");
        }
        if module.target.is_empty() {
            return Err(SyntaxError { line: first_line, reason: "Missing .target directive".into() });
        }
        Ok(module)
    }

    fn version(&mut self) -> Parsed<(u32, u32)> {
        if !self.eat(Token::Directive(b".version")) {
            return Err(self.error("Missing .version directive at the start"));
        }
        let Some(Token::Number(number)) = self.tokens.peek() else { return Err(self.unexpected()) };
        let parts = ascii(number).split_once('.').and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
        let version = parts.ok_or_else(|| self.unexpected())?;
        self.tokens.next();
        Ok(version)
    }

    /// A path may have any characters, so it reaches to the line's last quote.
    fn file(&mut self) -> Parsed<(u32, String)> {
        self.tokens.next();
        let number = self.count()?;
        let line = self.tokens.ahead().split(|&byte| byte == b'\n').next().unwrap_or_default();
        let end = line.iter().rposition(|&byte| byte == b'"').filter(|&end| end > 0 && line[0] == b'"');
        let end = end.ok_or_else(|| self.unexpected())?;
        self.tokens.take_text(line.len());
        Ok((number, unescape(&line[1..end])))
    }

    fn function(&mut self) -> Parsed<Function<'a>> {
        let line = self.line();
        let is_kernel = self.tokens.next() == Some(Token::Directive(b".entry"));
        if self.eat(Token::Directive(b".attribute")) && self.tokens.eat(b'(') {
            self.tokens.skip_group();
        }
        let results = if is_kernel { Vec::new() } else { self.parameters()? };
        let (name, parameters) = (self.name()?, self.parameters()?);
        let mut function = Function { name, line, is_kernel, results, parameters, ..Function::default() };
        loop {
            match self.tokens.peek() {
                Some(Token::Directive(b".pragma")) => self.skip_statement()?,
                Some(Token::Directive(
                    directive @ (b".maxntid"
                    | b".reqntid"
                    | b".minnctapersm"
                    | b".maxnctapersm"
                    | b".maxnreg"
                    | b".reqnctapercluster"
                    | b".maxclusterrank"
                    | b".abi_preserve"
                    | b".abi_preserve_control"),
                )) => {
                    self.tokens.next();
                    function.directives.push((ascii(directive), self.list(Self::count)?));
                }
                Some(Token::Directive(directive @ (b".noreturn" | b".explicitcluster" | b".blocksareclusters"))) => {
                    self.tokens.next();
                    function.directives.push((ascii(directive), Vec::new()));
                }
                Some(Token::Mark(b'{')) => return Ok(Function { body: Some(self.body()?), ..function }),
                _ => return self.expect(b';').map(|()| function),
            }
        }
    }

    fn parameters(&mut self) -> Parsed<Vec<Variable<'a>>> {
        if !self.tokens.eat(b'(') || self.tokens.eat(b')') {
            return Ok(Vec::new());
        }
        let parameters = self.list(|parser| {
            let (space, element) = parser.space_and_element()?;
            parser.variable(space, element)
        })?;
        self.expect(b')').map(|()| parameters)
    }

    /// A declaration, through its semicolon.
    pub fn variables(&mut self) -> Parsed<Vec<Variable<'a>>> {
        let (space, element) = self.space_and_element()?;
        let variables = self.list(|parser| parser.variable(space, element))?;
        self.expect(b';').map(|()| variables)
    }

    fn space_and_element(&mut self) -> Parsed<(Space, Element)> {
        let space = match self.tokens.peek() {
            Some(Token::Directive(b".reg")) => Space::Register,
            Some(Token::Directive(b".param")) => Space::Parameter,
            Some(Token::Directive(b".local")) => Space::Local,
            Some(Token::Directive(b".shared")) => Space::Shared,
            Some(Token::Directive(b".global")) => Space::Global,
            Some(Token::Directive(b".const")) => Space::Constant,
            _ => return Err(self.unexpected()),
        };
        self.tokens.next();
        if matches!(self.tokens.peek(), Some(Token::Directive(b".texref" | b".samplerref" | b".surfref"))) {
            self.tokens.next();
            let class = PtxClass::Bits;
            let handle = Element { class, size: 8, lanes: 1, alignment: 8, is_predicate: false };
            return Ok((Space::Opaque, handle));
        }
        let element = Element::read(&mut self.tokens).filter(|element| element.alignment.is_power_of_two());
        Ok((space, element.ok_or_else(|| self.unexpected())?))
    }

    fn variable(&mut self, space: Space, element: Element) -> Parsed<Variable<'a>> {
        let line = self.line();
        let Declarator { name, size, dimensions, initialiser } =
            Declarator::read(&mut self.tokens, element).ok_or_else(|| self.unexpected())?;
        let mut count = None;
        if self.tokens.eat(b'<') {
            count = Some(self.count()?);
            self.expect(b'>')?;
        }
        let Element { lanes, alignment, is_predicate, .. } = element;
        let class = if dimensions.is_empty() && lanes == 1 { element.class } else { PtxClass::Bytes };
        let mut initial = Initial::default();
        if let Some(start) = initialiser.filter(|_| space != Space::Opaque) {
            self.tokens = start;
            if !matches!(space, Space::Global | Space::Constant) {
                return Err(self.error(format!("Variable '{}' cannot be initialized in its state space", ascii(name))));
            }
            initial = self.initialiser(element, dimensions, size)?;
        }
        let (name, is_external) = (ascii(name), false);
        Ok(Variable { name, line, space, class, size, lanes, alignment, count, is_predicate, is_external, initial })
    }
}

/// The compiler writes a path's bytes outside ASCII in octal.
fn unescape(mut text: &[u8]) -> String {
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match text {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        text = rest;
    }
}
