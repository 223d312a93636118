//! Finds the instances of kernel templates that host code launches, which would be lost along with that code.

use std::collections::HashSet;
use std::ops::Range;

use super::tokens::{Tokens, words};

/// A launch that spells its template's arguments, as `scale<float, TILE><<<grid, block>>>(...)` does.
#[derive(Debug)]
pub struct Launch {
    /// The index of the declaration that it stands in.
    pub host: usize,
    pub kernel: Range<usize>,
    /// The statements before it that define the constants and types which it names.
    pub definitions: Vec<Range<usize>>,
}

pub fn find(tokens: &Tokens, within: Range<usize>, host: usize) -> Vec<Launch> {
    let ends = within.clone().skip(1).filter(|&at| tokens.at(at) == "<<<" && tokens.at(at - 1) == ">");
    let kernels = ends.filter_map(|end| Some(kernel_start(tokens, within.start..end)?..end));
    kernels.map(|kernel| Launch { host, definitions: definitions(tokens, within.start, &kernel), kernel }).collect()
}

impl Launch {
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.definitions.iter().chain([&self.kernel]).cloned()
    }

    /// A function, on one line, that makes the instance and launches nothing.
    pub fn stand_in(&self, tokens: &Tokens, number: usize) -> String {
        let spell = |range: &Range<usize>| {
            let gap = |at: usize| {
                if at > range.start && tokens.code[at - 1].span.end < tokens.code[at].span.start { " " } else { "" }
            };
            range.clone().flat_map(|at| [gap(at), tokens.at(at)]).collect::<String>().replace('\n', " ")
        };
        let definitions: String = self.definitions.iter().map(spell).collect();
        format!("inline void sgc_launch_{number}() {{ {definitions} (void){}; }}", spell(&self.kernel))
    }
}

/// Where the name starts that ends, with its template's arguments, at the end of the range.
fn kernel_start(tokens: &Tokens, before: Range<usize>) -> Option<usize> {
    let mut angles = 0;
    let open = before.clone().rev().take_while(|&at| tokens.at(at) != ";").find(|&at| {
        angles += i32::from(tokens.at(at) == ">") - i32::from(tokens.at(at) == "<");
        angles == 0
    })?;
    let mut start = open.checked_sub(1).filter(|&name| name >= before.start && tokens.is_word(name))?;
    while start >= before.start + 2 && tokens.at(start - 1) == "::" && tokens.is_word(start - 2) {
        start -= 2;
    }
    Some(start)
}

fn definitions(tokens: &Tokens, first: usize, kernel: &Range<usize>) -> Vec<Range<usize>> {
    let mut wanted: HashSet<&str> = words(&tokens.code[kernel.clone()]).collect();
    let (mut found, mut end, mut closed_blocks) = (Vec::new(), kernel.start, 0);
    for at in (first..kernel.start).rev().filter(|&at| matches!(tokens.at(at), ";" | "{" | "}")) {
        let statement = at + 1..end;
        let defines = matches!(tokens.at(at + 1), "const" | "constexpr" | "static" | "using" | "typedef");
        let is_name = |&name: &usize| tokens.at(name + 1) == "=" || (tokens.at(at + 1) == "typedef" && name + 2 == end);
        let names: Vec<&str> = statement.clone().filter(is_name).map(|name| tokens.at(name)).collect();
        if closed_blocks == 0 && defines && names.iter().any(|name| wanted.contains(name)) {
            wanted.extend(words(&tokens.code[statement.clone()]));
            names.iter().for_each(|name| _ = wanted.remove(name));
            found.insert(0, statement);
        }
        closed_blocks = (closed_blocks + i32::from(tokens.at(at) == "}") - i32::from(tokens.at(at) == "{")).max(0);
        end = at + 1;
    }
    found
}
