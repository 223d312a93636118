//! Puts a template's arguments in place of its parameters.

use super::node::{Kind, Node};
use super::parser::Parser;

impl Parser<'_> {
    /// The list may change its length, as `T...` becomes one type for each argument in the pack.
    pub fn instantiate(&mut self, types: &[Node], arguments: &[Node]) -> Option<Vec<Node>> {
        let mut result = Vec::new();
        for node in types {
            match self.fill(node, arguments, None)? {
                pack if *pack.kind() == Kind::Pack => result.extend_from_slice(pack.children()),
                single => result.push(single),
            }
        }
        Some(result)
    }

    /// `element` is the position that the surrounding expansion has reached in its packs.
    fn fill(&mut self, node: &Node, arguments: &[Node], element: Option<usize>) -> Option<Node> {
        self.spend(1)?;
        let (kind, children): (_, Option<Vec<_>>) = match node.kind() {
            Kind::Parameter(index) => {
                let argument = match (arguments.get(*index)?, element) {
                    (pack, Some(element)) if *pack.kind() == Kind::Pack => pack.children().get(element)?,
                    (argument, _) => argument,
                };
                self.spend(argument.weight())?;
                return Some(argument.clone());
            }
            Kind::Expansion => {
                self.spend(node.weight())?;
                let pattern = &node.children()[0];
                let elements = 0..pack_length(pattern, arguments)?;
                (Kind::Pack, elements.map(|element| self.fill(pattern, arguments, Some(element))).collect())
            }
            _ if node.children().is_empty() => return self.spend(node.weight()).and(Some(node.clone())),
            kind => (kind.clone(), node.children().iter().map(|child| self.fill(child, arguments, element)).collect()),
        };
        Node::new(kind, children?)
    }
}

fn pack_length(pattern: &Node, arguments: &[Node]) -> Option<usize> {
    match pattern.kind() {
        Kind::Parameter(index) => {
            arguments.get(*index).filter(|argument| *argument.kind() == Kind::Pack).map(|pack| pack.children().len())
        }
        Kind::Expansion => None,
        _ => pattern.children().iter().find_map(|child| pack_length(child, arguments)),
    }
}
