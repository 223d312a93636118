//! Where a kernel's parameters lie among its argument bytes.
//!
//! NVIDIA documents neither a cubin's records nor the rule for PTX. Both describe what NVRTC 12.0 to 13.0 writes, and
//! the compiler's tests compare them with the installed one.

use crate::{Kernel, PtxParameter};

/// Each parameter's offset and size.
pub(crate) type Layout = Vec<(usize, usize)>;

/// Every device aligns the first argument byte to this, so only greater alignments make layouts differ.
const COMMON_ALIGNMENT: usize = 16;
/// Before compute capability 9.0, more argument bytes than this move to another place.
const SMALL_ARGUMENTS: usize = 4352;

/// A record of this format has its length where the others have their value.
const FORMAT_WITH_PAYLOAD: u8 = 4;
const REQUIRED_BLOCK: u8 = 0x10;
const PARAMETER: u8 = 0x17;
const LARGE_PARAMETER: u8 = 0x45;
const ARGUMENT_BYTES: u8 = 0x19;

impl Kernel {
    /// Each parameter's offset and size on a device of this major compute capability, from the cubin or the PTX.
    pub fn layout_on(&self, major: u32) -> Option<Vec<(usize, usize)>> {
        self.layout.clone().or_else(|| ptx_layout(self.parameters.as_deref()?, major))
    }
}

/// Each parameter's offset and size once PTX is compiled for this major compute capability. `None` if they overflow.
///
/// From 7.0 to 9.0 a parameter is aligned within the constant bank, whose first bytes are the driver's.
pub fn ptx_layout(parameters: &[PtxParameter], major: u32) -> Option<Vec<(usize, usize)>> {
    let plain = layout_from(0, parameters)?;
    match major {
        7 | 8 if end_of(&plain) <= SMALL_ARGUMENTS => layout_from(0x160, parameters),
        9 => layout_from(0x210, parameters),
        _ => Some(plain),
    }
}

fn layout_from(start: usize, parameters: &[PtxParameter]) -> Option<Layout> {
    let mut end = start;
    let place = |parameter: &PtxParameter| {
        let address = end.checked_next_multiple_of(parameter.alignment)?;
        end = address.checked_add(parameter.size)?;
        Some((address - start, parameter.size))
    };
    parameters.iter().map(place).collect()
}

fn end_of(layout: &[(usize, usize)]) -> usize {
    layout.last().map_or(0, |(offset, size)| offset + size)
}

/// Whether one device's layout is every device's. A type's size is a multiple of its alignment.
pub(crate) fn is_portable(layout: &[(usize, usize)]) -> bool {
    layout.iter().all(|(_, size)| size % (2 * COMMON_ALIGNMENT) != 0)
}

/// What a kernel's `.nv.info` section tells.
#[derive(Default)]
pub(crate) struct Recorded {
    /// `None` unless the records account for all the argument bytes, in order.
    pub layout: Option<Layout>,
    pub required_block: Option<[u32; 3]>,
}

pub(crate) fn recorded(mut records: &[u8]) -> Option<Recorded> {
    let number = |low, high| usize::from(u16::from_le_bytes([low, high]));
    let (mut found, mut argument_bytes, mut required_block) = (Vec::new(), 0, None);
    while let Some((&[format, attribute, low, high], rest)) = records.split_first_chunk() {
        let value = number(low, high);
        let (payload, rest) = rest.split_at_checked(if format == FORMAT_WITH_PAYLOAD { value } else { 0 })?;
        records = rest;
        let field = |at: usize| Some(number(*payload.get(at)?, *payload.get(at + 1)?));
        match attribute {
            PARAMETER => found.push((field(4)?, field(6)?, field(10)? >> 2)),
            LARGE_PARAMETER => found.push((field(4)?, field(6)?, field(8)?)),
            ARGUMENT_BYTES => argument_bytes = value,
            REQUIRED_BLOCK => required_block = Some([field(0)?, field(4)?, field(8)?].map(|it| it as u32)),
            _ => {}
        }
    }
    found.sort_unstable();
    let numbered = found.iter().enumerate().all(|(index, &(ordinal, ..))| ordinal == index);
    let layout: Layout = found.into_iter().map(|(_, offset, size)| (offset, size)).collect();
    let apart = layout.windows(2).all(|pair| end_of(&pair[..1]) <= pair[1].0);
    let layout = (numbered && apart && end_of(&layout) == argument_bytes).then_some(layout);
    Some(Recorded { layout, required_block })
}
