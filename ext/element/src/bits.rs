//! A scalar's bits in memory.

/// Reads 1, 2, 4 or 8 little-endian bytes, each size with a single move.
#[inline(always)]
pub fn load(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.try_into().map_or(0, u64::from_le_bytes),
    }
}

/// The reverse of [`load`].
#[inline(always)]
pub fn store(bytes: &mut [u8], bits: u64) {
    match bytes.len() {
        1 => bytes[0] = bits as u8,
        2 => bytes.copy_from_slice(&(bits as u16).to_le_bytes()),
        4 => bytes.copy_from_slice(&(bits as u32).to_le_bytes()),
        _ => bytes.copy_from_slice(&bits.to_le_bytes()),
    }
}
