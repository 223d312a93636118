//! PTX's numbers.

use super::tree::Literal;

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

pub(super) fn read(text: &[u8]) -> Option<Literal> {
    match text {
        [b'0', b'f' | b'F', bits @ ..] => Some(Literal::Single(in_radix(bits, 16)?.try_into().ok()?)),
        [b'0', b'd' | b'D', bits @ ..] => Some(Literal::Double(in_radix(bits, 16)?)),
        _ if text.iter().all(u8::is_ascii_digit) => integer(text).map(Literal::Integer),
        _ => integer(text)
            .map(Literal::Integer)
            .or_else(|| Some(Literal::Double(str::from_utf8(text).ok()?.parse::<f64>().ok()?.to_bits()))),
    }
}

impl Literal {
    pub(super) fn negated(self) -> Self {
        match self {
            Self::Integer(value) => Self::Integer(value.wrapping_neg()),
            Self::Single(bits) => Self::Single(bits ^ 1 << 31),
            Self::Double(bits) => Self::Double(bits ^ 1 << 63),
        }
    }

    /// The bits that it gives to a value of `size` bytes, if it suits one.
    pub fn bits(self, size: usize, is_float: bool) -> Option<u64> {
        match (self, size) {
            (Self::Integer(value), _) if !is_float => Some(value),
            (Self::Integer(value), _) => Self::Double((value as i64 as f64).to_bits()).bits(size, true),
            (Self::Single(bits), 4) => Some(bits.into()),
            (Self::Single(bits), 8) => Some(f64::from(f32::from_bits(bits)).to_bits()),
            (Self::Double(bits), 4) => Some((f64::from_bits(bits) as f32).to_bits().into()),
            (Self::Double(bits), 8) => Some(bits),
            _ => None,
        }
    }
}
