//! PTX's numbers.

use crate::PtxClass;

pub(super) fn integer(text: &[u8]) -> Option<u64> {
    let (digits, radix) = match text.strip_suffix(b"U").unwrap_or(text) {
        [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
        [b'0', b'b' | b'B', digits @ ..] => (digits, 2),
        digits @ [b'0', ..] => (digits, 8),
        digits => (digits, 10),
    };
    in_radix(digits, radix)
}

fn in_radix(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

fn float(text: &[u8]) -> Option<f64> {
    match text {
        [b'0', b'f' | b'F', bits @ ..] => Some(f32::from_bits(in_radix(bits, 16)?.try_into().ok()?).into()),
        [b'0', b'd' | b'D', bits @ ..] => Some(f64::from_bits(in_radix(bits, 16)?)),
        _ => str::from_utf8(text).ok()?.parse().ok(),
    }
}

/// The bits that a literal gives to a value of `size` bytes, in the low end of the result.
pub(super) fn bits(text: &[u8], negative: bool, class: PtxClass, size: usize) -> Option<u128> {
    if let Some(value) = integer(text).filter(|_| class != PtxClass::Float) {
        return Some(if negative { u128::from(value).wrapping_neg() } else { value.into() });
    }
    let value = if negative { -float(text)? } else { float(text)? };
    match (class, size) {
        (PtxClass::Integer, _) => None,
        (_, 4) => Some((value as f32).to_bits().into()),
        (_, 8) => Some(value.to_bits().into()),
        _ => None,
    }
}
