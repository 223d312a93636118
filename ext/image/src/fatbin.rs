//! Checks a fatbin, which holds the same code for several devices, and lists its symbols.
//!
//! NVIDIA does not document the layout. These offsets describe what `fatbinary` writes.

use std::collections::HashMap;
use std::ops::Range;

use crate::error::extent;
use crate::{Format, ImageError, Symbols, cubin, layout, ptx};

pub(crate) const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();

mod file_header {
    use super::Range;

    pub const MIN_SIZE: u64 = 16;
    pub const SIZE: Range<usize> = 6..8;
    pub const MEMBERS_SIZE: Range<usize> = 8..16;
}

mod member_header {
    use super::Range;

    pub const MIN_SIZE: u64 = 64;
    pub const KIND: Range<usize> = 0..2;
    pub const SIZE: Range<usize> = 4..8;
    pub const PAYLOAD_SIZE: Range<usize> = 8..16;
    pub const COMPRESSED_SIZE: Range<usize> = 16..20;
    pub const OPTIONS_OFFSET: Range<usize> = 20..24;
    pub const ARCHITECTURE: Range<usize> = 28..32;
    pub const NAME_OFFSET: Range<usize> = 32..36;
    pub const NAME_SIZE: Range<usize> = 36..40;
    pub const FLAGS: Range<usize> = 40..48;
}

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
/// One bit for each method of compression.
const COMPRESSION_FLAGS: u64 = 0xf000;

struct Member<'a> {
    kind: u64,
    /// Such as 90.
    architecture: u64,
    compressed: bool,
    payload: &'a [u8],
}

/// Checks every member's extents. `None` if no member can be read without decompressing it.
///
/// `major` is that of the device's compute capability, if it is known.
pub(crate) fn read(bytes: &[u8], major: Option<u32>) -> Result<Option<Symbols>, ImageError> {
    let mut rest = members(bytes)?;
    let (mut from_ptx, mut from_own_cubin, mut from_other_cubin) = (None, None, None);
    let mut number = 0;
    while !rest.is_empty() {
        number += 1;
        let member = take_member(&mut rest).map_err(|reason| damaged(format!("member {number} {reason}")))?;
        match member.kind {
            _ if member.compressed => {}
            KIND_PTX if from_ptx.is_none() => from_ptx = Some(ptx::symbols(member.payload)),
            KIND_CUBIN => {
                let symbols =
                    cubin::read(member.payload).map_err(|error| damaged(format!("in member {number}, {error}")))?;
                if major.is_some_and(|major| member.architecture / 10 == major.into()) {
                    from_own_cubin = from_own_cubin.or(symbols);
                } else {
                    from_other_cubin = from_other_cubin.or(symbols);
                }
            }
            _ => {}
        }
    }
    Ok(match (from_ptx, from_own_cubin.or_else(|| from_other_cubin.map(with_portable_layouts))) {
        (Some(from_ptx), Some(from_cubin)) => Some(with_layouts_of(from_cubin, from_ptx)),
        (from_ptx, from_cubin) => from_ptx.or(from_cubin),
    })
}

fn with_portable_layouts(mut symbols: Symbols) -> Symbols {
    for kernel in &mut symbols.kernels {
        kernel.layout.take_if(|layout| !layout::is_portable(layout));
    }
    symbols
}

fn with_layouts_of(cubin: Symbols, mut symbols: Symbols) -> Symbols {
    let mut layouts: HashMap<_, _> = cubin.kernels.into_iter().map(|kernel| (kernel.symbol, kernel.layout)).collect();
    for kernel in &mut symbols.kernels {
        kernel.layout = layouts.remove(&kernel.symbol).flatten();
    }
    symbols
}

fn damaged(reason: impl ToString) -> ImageError {
    ImageError::damaged(Format::Fatbin, reason)
}

/// A little-endian number in a header whose length has been checked.
fn field(header: &[u8], range: Range<usize>) -> u64 {
    header[range].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn members(bytes: &[u8]) -> Result<&[u8], ImageError> {
    let header = extent(Format::Fatbin, bytes, 0, file_header::MIN_SIZE)?;
    let header_size = field(header, file_header::SIZE);
    if header_size < file_header::MIN_SIZE {
        return Err(damaged("its header is too short"));
    }
    match extent(Format::Fatbin, bytes, header_size, field(header, file_header::MEMBERS_SIZE))? {
        [] => Err(damaged("it holds no code")),
        members => Ok(members),
    }
}

fn take_member<'a>(rest: &mut &'a [u8]) -> Result<Member<'a>, &'static str> {
    use member_header::*;

    let bytes = *rest;
    if (bytes.len() as u64) < MIN_SIZE || field(bytes, SIZE) < MIN_SIZE {
        return Err("has too short a header");
    }
    let (header_size, payload_size) = (field(bytes, SIZE), field(bytes, PAYLOAD_SIZE));
    let payload = extent(Format::Fatbin, bytes, header_size, payload_size).map_err(|_| "reaches past the end")?;
    let size = header_size + payload_size;
    if field(bytes, COMPRESSED_SIZE) > payload_size {
        return Err("has more compressed bytes than room for them");
    }
    if field(bytes, NAME_OFFSET) + field(bytes, NAME_SIZE) > size {
        return Err("has a name that lies outside it");
    }
    if !options_fit(&bytes[..size as usize]) {
        return Err("has compiler options that lie outside it");
    }
    *rest = &bytes[size as usize..];
    let compressed = field(bytes, FLAGS) & COMPRESSION_FLAGS != 0;
    Ok(Member { kind: field(bytes, KIND), architecture: field(bytes, ARCHITECTURE), compressed, payload })
}

/// The header may point to the offset and size of options for the driver's compiler.
fn options_fit(member: &[u8]) -> bool {
    match field(member, member_header::OPTIONS_OFFSET) {
        0 => true,
        offset => extent(Format::Fatbin, member, offset, 8)
            .is_ok_and(|options| field(options, 0..4) + field(options, 4..8) <= member.len() as u64),
    }
}
