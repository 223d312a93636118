//! The position in a symbol, and the table that its back references point into.

use super::node::{MAX_DEPTH, MAX_WEIGHT, Node};

/// The total weight that one symbol may copy, which bounds the time and memory spent on it.
const BUDGET: usize = 16 * MAX_WEIGHT;

pub(super) struct Parser<'a> {
    pub rest: &'a [u8],
    substitutions: Vec<Node>,
    depth: usize,
    budget: usize,
}

impl<'a> Parser<'a> {
    pub fn for_symbol(symbol: &'a str) -> Option<Self> {
        let rest = symbol.as_bytes().strip_prefix(b"_Z").filter(|rest| rest.len() <= MAX_WEIGHT)?;
        Some(Self { rest, substitutions: Vec::new(), depth: 0, budget: BUDGET })
    }

    pub fn at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn eat(&mut self, code: &str) -> bool {
        self.rest.strip_prefix(code.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, code: &str) -> Option<()> {
        self.eat(code).then_some(())
    }

    /// Takes the first code of the table that comes next, and gives its meaning.
    pub fn eat_one_of<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        table.iter().find(|(code, _)| self.eat(code)).map(|&(_, meaning)| meaning)
    }

    pub fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        str::from_utf8(taken).ok()
    }

    pub fn take_while(&mut self, accepts: fn(&u8) -> bool) -> Option<&'a str> {
        self.take(self.rest.iter().take_while(|byte| accepts(byte)).count())
    }

    pub fn number(&mut self) -> Option<usize> {
        self.take_while(u8::is_ascii_digit)?.parse().ok()
    }

    /// `_` is 0, `0_` is 1, and so on.
    pub fn index(&mut self, radix: u32) -> Option<usize> {
        let digits = self.take_while(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())?;
        self.expect("_")?;
        if digits.is_empty() { Some(0) } else { usize::from_str_radix(digits, radix).ok()?.checked_add(1) }
    }

    /// Items up to an `E`, which is taken too.
    pub fn list(&mut self, item: fn(&mut Self) -> Option<Node>) -> Option<Vec<Node>> {
        let mut items = Vec::new();
        while !self.eat("E") {
            items.push(item(self)?);
        }
        Some(items)
    }

    /// Every cycle in the grammar passes through here.
    pub fn nested(&mut self, parse: fn(&mut Self) -> Option<Node>) -> Option<Node> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let node = parse(self);
        self.depth -= 1;
        node
    }

    pub fn spend(&mut self, weight: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(weight)?;
        Some(())
    }

    /// Fixes a node's text, so that its template parameters are not mistaken for those of the name around it.
    pub fn flatten(&mut self, node: Node) -> Option<Node> {
        self.spend(node.weight())?;
        Node::text(node.to_string())
    }

    /// Makes a node the next target for back references.
    pub fn remember(&mut self, node: Node) -> Node {
        self.substitutions.push(node.clone());
        node
    }

    /// A back reference, or an abbreviation for a name in `std`.
    pub fn substitution(&mut self) -> Option<Node> {
        const ABBREVIATIONS: [(&str, &str); 7] = [
            ("St", "std"),
            ("Sa", "std::allocator"),
            ("Sb", "std::basic_string"),
            ("Ss", "std::string"),
            ("Si", "std::istream"),
            ("So", "std::ostream"),
            ("Sd", "std::iostream"),
        ];
        if let Some(name) = self.eat_one_of(&ABBREVIATIONS) {
            return Node::text(name);
        }
        self.expect("S")?;
        let index = self.index(36)?;
        self.substitutions.get(index).cloned()
    }
}
