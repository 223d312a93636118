//! Reading and writing the elements of arrays and buffers whose type has a `Layout`.

use magnus::{RArray, Value};
use sgc_driver::{Region, Stream, Transfer, generate};

use super::layout::Layout;
use super::memory::current_stream_for;
use crate::error::{Error, Result};
use crate::host::runtime;
use crate::ruby::raw;

fn live_address(region: &Region) -> sgc_driver::Result<u64> {
    region.check().map(|()| region.address())
}

/// The bytes of one element. For a struct, 0 stands for all zeros.
pub fn encode(layout: &Layout, value: Value) -> Result<Vec<u8>> {
    let mut bytes = vec![0; layout.size()];
    if raw::fixnum(value) != Some(0) {
        layout.encode(value, &mut bytes, &mut live_address)?;
    }
    Ok(bytes)
}

/// Converting may run Ruby code, so no memory that others know is borrowed meanwhile.
pub fn pack(layout: &Layout, values: RArray, first: u64) -> Result<Region> {
    let bytes = (values.len() * layout.size()) as u64;
    let region = Region::pageable(runtime(), bytes)?;
    region.with_host_bytes(0, bytes, |packed| {
        packed.fill(0);
        packed.chunks_exact_mut(layout.size()).enumerate().try_for_each(|(index, slot)| {
            let encoded = layout.encode(raw::element(values, index), slot, &mut live_address);
            encoded.map_err(|Error(error)| error.reword(|why| format!("element {}: {why}", first + index as u64)))
        })
    })??;
    Ok(region)
}

/// Making a value may run Ruby code too, which could free the memory.
pub fn get(layout: &Layout, region: &Region, index: u64) -> Result<Value> {
    let width = layout.size() as u64;
    let mut element = region.view(index * width, width)?;
    if !region.is_host() {
        let copy = Region::pageable(runtime(), width)?;
        copy.copy_from(&element, width, current_stream_for(region)?.as_deref(), Transfer::Finished)?;
        element = copy;
    }
    layout.decode(&element.with_host_bytes(0, width, |bytes| bytes.to_vec())?)
}

pub fn set(layout: &Layout, buffer: &Region, index: u64, value: Value) -> Result<()> {
    let (bytes, width) = (encode(layout, value)?, layout.size() as u64);
    Ok(buffer.with_host_bytes(index * width, width, |slot| slot.copy_from_slice(&bytes))?)
}

/// What no fill of the driver's can repeat is written once, and then doubled by copies.
pub fn fill(layout: &Layout, region: &Region, value: Value) -> Result<()> {
    let (bytes, stream) = (encode(layout, value)?, current_stream_for(region)?);
    let repeats = |word: &usize| *word <= layout.alignment() && bytes.chunks(*word).all(|it| it == &bytes[..*word]);
    if let Some(word) = [1, 2, 4, 8].into_iter().find(repeats) {
        return Ok(generate::fill(region, sgc_element::load(&bytes[..word]), word, stream.as_deref())?);
    }
    region.check()?;
    let mut done = region.remaining().min(bytes.len() as u64);
    write_first(layout, &region.view(0, done)?, &bytes[..done as usize], stream.as_deref())?;
    while done < region.remaining() {
        let step = done.min(region.remaining() - done);
        region.view(done, step)?.copy_from(&region.view(0, step)?, step, stream.as_deref(), Transfer::Queued)?;
        done += step;
    }
    Ok(())
}

fn write_first(layout: &Layout, slot: &Region, bytes: &[u8], stream: Option<&Stream>) -> Result<()> {
    // A graph cannot hold a copy from pageable memory, but it can hold fills.
    if stream.is_some_and(Stream::is_capturing) && !slot.is_host() {
        let width = layout.alignment().min(4);
        return bytes.chunks(width).enumerate().try_for_each(|(index, word)| {
            let place = slot.view((index * width) as u64, width as u64)?;
            Ok(generate::fill(&place, sgc_element::load(word), width, stream)?)
        });
    }
    let source = Region::pageable(runtime(), bytes.len() as u64)?;
    source.with_host_bytes(0, source.remaining(), |it| it.copy_from_slice(bytes))?;
    Ok(slot.copy_from(&source, source.remaining(), stream, Transfer::Queued)?)
}
