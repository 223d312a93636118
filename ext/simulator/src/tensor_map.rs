//! Tensor maps. No kernel that could use one runs here, so a map is checked as `cuda.h` says, and holds nothing.

use crate::abi::{In, Out};
use crate::machine::initialized;
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, Status, require};

const ELEMENT_BYTES: [u32; 10] = [1, 2, 4, 4, 8, 8, 2, 4, 8, 2];

#[allow(clippy::too_many_arguments)]
pub fn encode_tiled(
    map: Out<[u8; 128]>,
    element: u32,
    rank: u32,
    start: usize,
    sizes: In<u64>,
    pitches: In<u64>,
    tile: In<u32>,
    steps: In<u32>,
    interleave: u32,
    swizzle: u32,
    promotion: u32,
    fill: u32,
) -> Status {
    initialized()?.current()?;
    require([interleave, promotion, fill] == [0; 3] && swizzle <= 3, NOT_SUPPORTED)?;
    let row = tile.get()?.saturating_mul(*ELEMENT_BYTES.get(element as usize).ok_or(NOT_SUPPORTED)?);
    let is_whole = start.is_multiple_of(16) && row.is_multiple_of(16);
    require((1..=5).contains(&rank) && is_whole && (swizzle == 0 || row <= 16 << swizzle), INVALID_VALUE)?;
    for axis in 0..rank as usize {
        let pitch = axis.checked_sub(1).map_or(Ok(0), |lower| pitches.at(lower))?;
        require(
            pitch.is_multiple_of(16) && pitch < 1 << 40 && (1..=1 << 32).contains(&sizes.at(axis)?),
            INVALID_VALUE,
        )?;
        require((1..=256).contains(&tile.at(axis)?) && (1..=8).contains(&steps.at(axis)?), INVALID_VALUE)?;
    }
    map.set([0; 128])
}
