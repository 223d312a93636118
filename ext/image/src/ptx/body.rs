//! The statements of a function.

use super::lexer::Token;
use super::parser::{Parsed, Parser, ascii};
use super::tree::{Instruction, Operand, Position, Statement, Variable};

impl<'a> Parser<'a> {
    /// From the opening brace through the closing one. Scopes stay flat, so their depth needs no stack.
    pub(super) fn body(&mut self) -> Parsed<Vec<Statement<'a>>> {
        let (mut statements, mut depth) = (Vec::new(), 0_usize);
        loop {
            match self.tokens.peek() {
                Some(Token::Mark(b'{')) => {
                    self.tokens.next();
                    depth += 1;
                    statements.push(Statement::OpenScope);
                }
                Some(Token::Mark(b'}')) => {
                    self.tokens.next();
                    depth -= 1;
                    statements.push(Statement::CloseScope);
                    if depth == 0 {
                        return Ok(statements);
                    }
                }
                Some(Token::Mark(b';')) => _ = self.tokens.next(),
                Some(Token::Directive(b".loc")) => statements.push(self.location()?),
                Some(Token::Directive(b".pragma")) => self.skip_statement()?,
                Some(Token::Directive(_)) => {
                    let is_external = self.eat(Token::Directive(b".extern"));
                    let variables = self.variables()?.into_iter().map(|variable| Variable { is_external, ..variable });
                    statements.extend(variables.map(Box::new).map(Statement::Variable));
                }
                _ => statements.push(self.label_or_instruction()?),
            }
        }
    }

    pub(super) fn location(&mut self) -> Parsed<Statement<'a>> {
        self.tokens.next();
        let (position, mut inlined_at) = (self.position()?, None);
        while self.tokens.eat(b',') {
            if self.eat(Token::Name(b"inlined_at")) {
                inlined_at = Some(self.position()?);
            } else {
                self.name()?;
                self.word()?;
                self.offset()?;
            }
        }
        Ok(Statement::Location { position, inlined_at })
    }

    fn position(&mut self) -> Parsed<Position> {
        Ok(Position { file: self.count()?, line: self.count()?, column: self.count()? })
    }

    pub(super) fn word(&mut self) -> Parsed<&'a str> {
        let Some(Token::Name(_)) = self.tokens.peek() else { return Err(self.unexpected()) };
        Ok(ascii(self.tokens.take_word()))
    }

    fn label_or_instruction(&mut self) -> Parsed<Statement<'a>> {
        let line = self.line();
        let guard = match self.tokens.eat(b'@') {
            true if self.tokens.eat(b'!') => Some(Operand::Not(self.name()?)),
            true => Some(Operand::Name(self.name()?)),
            false => None,
        };
        let opcode = self.word()?;
        if guard.is_none() && self.tokens.eat(b':') {
            return self.after_label(opcode);
        }
        let operands = if self.next_is(b';') { Vec::new() } else { self.operands(opcode.starts_with("call"))? };
        self.expect(b';')?;
        Ok(Statement::Instruction(Instruction { line, guard, opcode, operands }))
    }

    fn after_label(&mut self, label: &'a str) -> Parsed<Statement<'a>> {
        if self.eat(Token::Directive(b".branchtargets")) {
            let targets = self.list(Self::name)?;
            return self.expect(b';').map(|()| Statement::Targets(label, targets));
        }
        // These only describe an indirect call, whose target says it all.
        if matches!(self.tokens.peek(), Some(Token::Directive(b".callprototype" | b".calltargets"))) {
            self.skip_statement()?;
        }
        Ok(Statement::Label(label))
    }
}
