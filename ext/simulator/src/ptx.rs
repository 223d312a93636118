//! The part of the PTX compiler that is simulated: it checks a module's outline, and never reads an instruction.

use std::collections::BTreeMap;

use crate::device::{ARCHITECTURE, MAX_THREADS_PER_BLOCK};
use crate::status::{INVALID_IMAGE, INVALID_PTX, UNSUPPORTED_PTX_VERSION};

const NEWEST_VERSION: (u32, u32) = (9, 0);

#[derive(Debug)]
pub struct Rejection {
    pub code: u32,
    pub log: String,
}

/// What a kernel's declarations say about its launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    pub max_threads: usize,
    pub static_shared: usize,
}

impl Default for Resources {
    fn default() -> Self {
        Self { max_threads: MAX_THREADS_PER_BLOCK, static_shared: 0 }
    }
}

#[derive(Debug, Default)]
pub struct Outline {
    /// 75 for `sm_75`.
    pub architecture: usize,
    pub kernels: BTreeMap<String, Resources>,
}

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    line: usize,
}

impl Token<'_> {
    fn reject(self, code: u32, reason: &str) -> Rejection {
        let log = format!("ptxas application ptx input, line {}; fatal   : {reason}", self.line);
        Rejection { code, log }
    }

    fn syntax_error(self) -> Rejection {
        self.reject(INVALID_PTX, &format!("Parsing error near '{}': syntax error", self.text))
    }
}

/// Words, strings and punctuation, without comments and preprocessor lines.
fn tokens(mut rest: &str) -> Vec<Token<'_>> {
    let is_word = |character: char| character.is_alphanumeric() || "._$%".contains(character);
    let (mut tokens, mut line) = (Vec::new(), 1);
    while let Some(first) = rest.chars().next() {
        let through = |start: usize, end: &str| rest[start..].find(end).map_or(rest.len(), |at| start + at + end.len());
        let (length, counts) = match first {
            '/' if rest.starts_with("//") => (through(2, "\n"), false),
            '/' if rest.starts_with("/*") => (through(2, "*/"), false),
            '#' => (through(1, "\n"), false),
            '"' => (string_length(rest), true),
            _ if is_word(first) => (rest.find(|character| !is_word(character)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        let (text, after) = rest.split_at(length);
        tokens.extend(counts.then_some(Token { text, line }));
        line += text.matches('\n').count();
        rest = after;
    }
    tokens
}

fn string_length(text: &str) -> usize {
    let mut escaped = false;
    let end = text.bytes().skip(1).position(|byte| {
        let ends = byte == b'\n' || (byte == b'"' && !escaped);
        escaped = byte == b'\\' && !escaped;
        ends
    });
    end.map_or(text.len(), |at| at + 2)
}

pub fn outline(text: &str) -> Result<Outline, Rejection> {
    let tokens = tokens(text);
    if tokens.first().is_none_or(|token| token.text != ".version") {
        return Err(Rejection { code: INVALID_IMAGE, log: String::new() });
    }
    let mut outline = Outline::default();
    let mut rest = &tokens[..];
    while let Some(&first) = rest.first() {
        let (statement, after) = rest.split_at(statement_length(first, rest)?);
        match statement {
            [Token { text: ".version", .. }, version] => check_version(*version)?,
            [Token { text: ".target", .. }, target, ..] => outline.architecture = architecture(*target)?,
            _ => outline.kernels.extend(kernel(statement)),
        }
        rest = after;
    }
    if outline.architecture == 0 {
        return Err(tokens[0].reject(INVALID_PTX, "Missing .target directive"));
    }
    Ok(outline)
}

/// How many tokens the module-scope statement at the start has.
fn statement_length(first: Token, tokens: &[Token]) -> Result<usize, Rejection> {
    let length = match first.text {
        ";" => 1,
        ".version" | ".address_size" => 2,
        ".target" => 2 + 2 * tokens.iter().skip(2).step_by(2).take_while(|token| token.text == ",").count(),
        ".file" | ".loc" => tokens.iter().take_while(|token| token.line == first.line).count(),
        text if text.starts_with('.') => return declaration_length(first, tokens),
        _ => return Err(first.syntax_error()),
    };
    if length <= tokens.len() { Ok(length) } else { Err(first.syntax_error()) }
}

/// A declaration ends with a semicolon or with its body.
fn declaration_length(first: Token, tokens: &[Token]) -> Result<usize, Rejection> {
    let mut depth = 0_usize;
    for (index, token) in tokens.iter().enumerate() {
        // A pragma between a kernel's parameters and its body has a semicolon of its own.
        let ends_inner_pragma = index > 2 && tokens[index - 1].text.starts_with('"');
        let list_goes_on = tokens.get(index + 1).is_some_and(|next| next.text == ",");
        match token.text {
            "{" => depth += 1,
            "}" if depth == 0 => return Err(token.syntax_error()),
            "}" if depth == 1 && !list_goes_on => return Ok(index + 1),
            "}" => depth -= 1,
            ";" if depth == 0 && (first.text == ".pragma" || !ends_inner_pragma) => return Ok(index + 1),
            _ => {}
        }
    }
    Err(tokens.last().unwrap_or(&first).reject(INVALID_PTX, "Parsing error at the end of the input: syntax error"))
}

fn check_version(token: Token) -> Result<(), Rejection> {
    let version = token.text.split_once('.').and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
    if version.ok_or_else(|| token.syntax_error())? > NEWEST_VERSION {
        let (major, minor) = NEWEST_VERSION;
        let reason = format!("Unsupported .version {}; current version is '{major}.{minor}'", token.text);
        return Err(token.reject(UNSUPPORTED_PTX_VERSION, &reason));
    }
    Ok(())
}

fn architecture(token: Token) -> Result<usize, Rejection> {
    let digits = token.text.strip_prefix("sm_").or_else(|| token.text.strip_prefix("compute_"));
    let number = digits.and_then(|digits| digits.trim_end_matches(['a', 'f']).parse().ok());
    number.filter(|number| (1..=ARCHITECTURE).contains(number)).ok_or_else(|| {
        token.reject(INVALID_PTX, &format!("Target '{}' cannot be compiled for sm_{ARCHITECTURE}", token.text))
    })
}

fn kernel(statement: &[Token]) -> Option<(String, Resources)> {
    let name = statement.iter().skip_while(|token| token.text != ".entry").nth(1)?.text;
    let mut resources = Resources::default();
    for (index, token) in statement.iter().enumerate() {
        let operands = statement[index + 1..].iter().map(|token| token.text);
        match token.text {
            ".maxntid" | ".reqntid" => {
                let extents = operands.filter(|&text| text != ",").map_while(|text| text.parse().ok());
                resources.max_threads = extents.fold(1, usize::saturating_mul).clamp(1, MAX_THREADS_PER_BLOCK);
            }
            ".shared" if matches!(statement[index.saturating_sub(1)].text, ";" | "{" | "}") => {
                let size = variable_size(operands.take_while(|&text| text != ";"));
                resources.static_shared = resources.static_shared.saturating_add(size);
            }
            _ => {}
        }
    }
    Some((name.to_owned(), resources))
}

/// The size that `.align 4 .b8 tile[64]` and the like declare.
fn variable_size<'a>(declaration: impl Iterator<Item = &'a str>) -> usize {
    let mut previous = "";
    let factors = declaration.filter_map(|text| {
        let number_after = |prefixes: &[&str]| prefixes.iter().find_map(|&it| text.strip_prefix(it)?.parse().ok());
        match std::mem::replace(&mut previous, text) {
            "[" => text.parse().ok(),
            _ => number_after(&[".b", ".u", ".s", ".f"]).map(|bits: usize| bits / 8).or_else(|| number_after(&[".v"])),
        }
    });
    factors.fold(1, usize::saturating_mul)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = r#"// A comment with a brace {
.version 8.0
.target sm_75, debug
.address_size 64
.file 1 "a \" { b.cu", 12, 34
.extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
.global .align 4 .b8 table[4] = {1, 2, 3, 4};
/* } */ .visible .entry tiled(.param .u64 p) .maxntid 16, 4, 2
.pragma "nounroll";
{
    .shared .align 4 .b8 tile[64];
    .shared .v2 .f32 pairs[3][2];
    { ld.shared.u32 %r1, [tile]; }
}
.section .debug_str { $L: .b8 0 }
"#;

    #[test]
    fn reads_the_target_and_each_kernels_resources() {
        let outline = outline(MODULE).unwrap();
        assert_eq!(outline.architecture, 75);
        assert_eq!(outline.kernels, [("tiled".to_owned(), Resources { max_threads: 128, static_shared: 112 })].into());
    }

    #[test]
    fn rejects_broken_outlines() {
        for ending in ["nonsense", "}", ".entry k() {", ".global .u32 x", ".target sm_100", ".version"] {
            let rejection = outline(&format!("{MODULE}{ending}")).unwrap_err();
            assert_eq!(rejection.code, INVALID_PTX, "{ending}");
            assert!(rejection.log.contains("line 16;"), "{}", rejection.log);
        }
    }

    #[test]
    fn damaged_text_is_accepted_or_rejected_with_a_reason() {
        let mut seed = 1_u64;
        let mut below = |limit: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) as usize % limit
        };
        for _ in 0..2000 {
            let mut bytes = MODULE.as_bytes()[..=below(MODULE.len())].to_vec();
            for _ in 0..below(4) {
                let at = below(bytes.len());
                bytes[at] = b"{};\"\\/*#.,[\n\xff9"[below(14)];
            }
            match outline(&String::from_utf8_lossy(&bytes)) {
                Ok(outline) => assert!((1..=ARCHITECTURE).contains(&outline.architecture)),
                Err(rejection) => assert_eq!(rejection.log.is_empty(), rejection.code == INVALID_IMAGE),
            }
        }
    }
}
