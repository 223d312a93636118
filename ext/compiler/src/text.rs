//! Turns text as editors save it into text that NVRTC reads, line for line.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr, memchr_iter, memchr3, memmem};

/// Decodes by the byte-order mark, and ends lines with LF. Other text stays bytes, which NVRTC copies into literals.
///
/// The error completes a sentence about the file.
pub fn prepare(saved: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    let mut text: Cow<[u8]> = match Encoding::for_bom(saved).unwrap_or((UTF_8, 0)) {
        (encoding, mark) if encoding == UTF_8 => saved[mark..].into(),
        (encoding, _) => encoding.decode(saved).0.into_owned().into_bytes().into(),
    };
    if memchr(b'\r', &text).is_some() {
        text = unify_line_ends(&text).into();
    }
    if let Some(position) = memchr(0, &text) {
        let line = memchr_iter(b'\n', &text[..position]).count() + 1;
        return Err(format!("has a NUL byte on line {line}: it is not text, or is UTF-16 with no byte-order mark"));
    }
    if std::str::from_utf8(&text).is_err() {
        text = text.split_inclusive(|&byte| byte == b'\n').flat_map(defuse_legacy_line).collect();
    }
    Ok(text)
}

/// Whether NVRTC, reading `saved` from disk by itself, would miss the meaning of `prepared`.
pub fn needs_preparing(saved: &[u8], prepared: &[u8]) -> bool {
    let understood = || {
        let lone_return = memchr_iter(b'\r', saved).any(|at| saved.get(at + 1) != Some(&b'\n'));
        !lone_return && unify_line_ends(saved) == prepared
    };
    saved != prepared && !understood()
}

/// Whether the text can stand in a flag or a directive, which end with their line.
pub fn is_one_line(text: &[u8]) -> bool {
    memchr3(0, b'\n', b'\r', text).is_none()
}

/// A C string literal that holds any bytes.
pub fn literal(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

fn unify_line_ends(text: &[u8]) -> Vec<u8> {
    let kept = text.iter().enumerate().filter(|&(at, &byte)| byte != b'\r' || text.get(at + 1) != Some(&b'\n'));
    kept.map(|(_, &byte)| if byte == b'\r' { b'\n' } else { byte }).collect()
}

/// NVRTC takes the byte 255 (a letter in Windows-1251) for the end of a text in memory.
pub fn escape_end_marks(text: &[u8]) -> Vec<u8> {
    text.split(|&byte| byte == 0xFF).collect::<Vec<_>>().join(&b"\\377"[..])
}

/// A Shift JIS, GBK or Big5 character can end in a backslash, which would join the next line to a comment.
fn defuse_legacy_line(line: &[u8]) -> Vec<u8> {
    let mut defused = escape_end_marks(line);
    if let [.., 0x81..=0xFE, last @ b'\\', b'\n'] = &mut defused[..]
        && memmem::find(line, b"//").is_some()
    {
        *last = b'?';
    }
    defused
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::jumble;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let pieces = ["a", "é", "表", "😀", "\n", "\\", "//"];
            let text: String = (0..random.usize(..20)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let marked = format!("\u{feff}{}", text.replace('\n', ["\n", "\r\n", "\r"][random.usize(..3)]));
            let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for saved in [little, big, marked.into_bytes()] {
                assert_eq!(prepare(&saved).unwrap(), text.as_bytes());
                assert!(needs_preparing(&saved, text.as_bytes()));
            }
            assert!(!needs_preparing(text.replace('\n', "\r\n").as_bytes(), text.as_bytes()));
        }
    }

    #[test]
    fn prepared_text_holds_no_byte_that_stops_the_compiler() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..3000 {
            let mark: &[u8] = [&b""[..], b"\xFF\xFE", b"\xFE\xFF", b"\xFF"][random.usize(..4)];
            let saved = [mark, &jumble(&mut random, &["\r", "\n", "\\", "//", "x", "é"], 30)].concat();
            match prepare(&saved) {
                Ok(text) => assert_eq!(memchr3(0, 0xFF, b'\r', &text), None, "{saved:?}"),
                Err(reason) => assert!(reason.contains("NUL"), "{reason}"),
            }
        }
    }
}
