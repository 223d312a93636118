//! NVRTC ignores `packed` and `aligned` after a class's closing brace, and so lays it out unlike nvcc. After `struct` they work.

use std::ops::Range;

use super::macros::Macros;
use super::tokens::Tokens;

/// NVRTC's warnings about an attribute that it has ignored.
const IGNORED: [&str; 2] = ["#1835-D", "#1866-D"];

pub fn are_ignored(log: &str) -> bool {
    IGNORED.iter().any(|number| log.contains(number))
}

/// Each `struct`, `class` or `union` whose body has attributes after it, and those.
pub fn trailing<'a>(file: &'a Tokens, macros: &'a Macros) -> impl Iterator<Item = (usize, Range<usize>)> + 'a {
    let attribute_end = |at: usize| {
        let is_attribute =
            macros.expand(file.code.get(at..=at)?).iter().any(|it| matches!(*it, "__attribute__" | "__align__"));
        is_attribute.then(|| if file.at(at + 1) == "(" { file.after(at + 1) } else { at + 1 })
    };
    let keys = (0..file.code.len()).filter(|&at| matches!(file.at(at), "struct" | "class" | "union"));
    keys.filter_map(move |key| {
        let head = std::iter::successors(Some(key), |&at| Some(attribute_end(at).unwrap_or(at + 1)));
        let stop = head.skip(1).find(|&at| !file.is_word(at) && !matches!(file.at(at), ":" | "::"))?;
        let start = Some(file.after(stop)).filter(|_| file.at(stop) == "{")?;
        let end = std::iter::successors(attribute_end(start), |&at| attribute_end(at)).last()?;
        Some((key, start..end.min(file.code.len())))
    })
}
