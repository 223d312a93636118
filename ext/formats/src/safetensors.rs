//! The header of a safetensors file.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde_json::Value;
use sgc_element::{Float8, Scalar};

use crate::catalog::check_length;
use crate::cursor::at_most;
use crate::element::Element::{self, Complex, Plain};
use crate::{Entry, Error, Result, Stored, Tensor, invalid};

/// The format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;
const METADATA: &str = "__metadata__";
const TYPES: [(Dtype, Element); 16] = [
    (Dtype::BOOL, Plain(Scalar::Bool)),
    (Dtype::I8, Plain(Scalar::Int8)),
    (Dtype::U8, Plain(Scalar::UInt8)),
    (Dtype::I16, Plain(Scalar::Int16)),
    (Dtype::U16, Plain(Scalar::UInt16)),
    (Dtype::I32, Plain(Scalar::Int32)),
    (Dtype::U32, Plain(Scalar::UInt32)),
    (Dtype::I64, Plain(Scalar::Int64)),
    (Dtype::U64, Plain(Scalar::UInt64)),
    (Dtype::F16, Plain(Scalar::Half)),
    (Dtype::BF16, Plain(Scalar::BFloat16)),
    (Dtype::F32, Plain(Scalar::Float)),
    (Dtype::F64, Plain(Scalar::Double)),
    (Dtype::C64, Complex(Scalar::Float)),
    (Dtype::F8_E4M3, Element::Float8(Float8::E4M3)),
    (Dtype::F8_E5M2, Element::Float8(Float8::E5M2)),
];

/// In the order of their data.
pub(crate) fn entries(source: &mut impl Read, file_size: u64) -> Result<Vec<Entry>> {
    let length = sgc_element::load(&at_most(source, 8)?);
    if length > LONGEST_HEADER {
        invalid!("its header claims {length} bytes; the limit is {LONGEST_HEADER}");
    }
    let Some(present) = file_size.checked_sub(8 + length) else { invalid!("it is truncated inside its header") };
    let infos = parse(&at_most(source, length)?)?;
    let mut end = 0;
    for (name, info) in &infos {
        end = check(info, end, present).map_err(|error| error.of(name))?;
    }
    check_length(end, present)?;
    infos.into_iter().map(|(name, info)| Entry::new(name, stored(&info, 8 + length))).collect()
}

/// One tensor at a time, because the crate's errors for a whole header do not name the one at fault.
fn parse(text: &[u8]) -> Result<Vec<(String, TensorInfo)>> {
    let damaged = |error| Error::Invalid(format!("its header is damaged: {error}"));
    let mut fields: BTreeMap<String, Value> = serde_json::from_slice(text).map_err(damaged)?;
    fields.remove(METADATA);
    let convert = |(name, value): (String, Value)| match serde_json::from_value(value) {
        Ok(info) => Ok((name, info)),
        Err(error) => Err(damaged(error).of(&name)),
    };
    let mut infos = fields.into_iter().map(convert).collect::<Result<Vec<(_, TensorInfo)>>>()?;
    infos.sort_by_key(|(_, info)| info.data_offsets);
    Ok(infos)
}

/// Gives the tensor's end. The format allows neither gaps nor overlaps.
fn check(TensorInfo { dtype, shape, data_offsets }: &TensorInfo, expected_start: u64, present: u64) -> Result<u64> {
    let (start, end) = (data_offsets.0 as u64, data_offsets.1 as u64);
    let bits = shape.iter().fold(dtype.bitsize() as u128, |bits, &size| bits.saturating_mul(size as u128));
    if end < start || bits != u128::from(end - start) * 8 {
        invalid!("its header disagrees with its data: {dtype} of the shape {shape:?} is not bytes {start}...{end}");
    }
    if start != expected_start {
        invalid!("its data starts at byte {start}, but what comes before ends at {expected_start}");
    }
    if end > present {
        invalid!("it is truncated: its data ends at byte {end}, but only {present} follow the header");
    }
    Ok(end)
}

fn stored(info: &TensorInfo, header_end: u64) -> Result<Stored> {
    let Some(&(_, element)) = TYPES.iter().find(|(dtype, _)| *dtype == info.dtype) else {
        invalid!("it holds {}, an element type that sgc-cuda lacks", info.dtype);
    };
    let tensor = Tensor::checked(element, info.shape.iter().map(|&size| size as u64).collect())?;
    let start = header_end + info.data_offsets.0 as u64;
    Ok(Stored { tensor, is_column_major: false, is_big_endian: false, start, member: None })
}

/// For data in this order.
pub(crate) fn header(tensors: &[(String, Tensor)], metadata: Option<HashMap<String, String>>) -> Result<Vec<u8>> {
    if tensors.iter().any(|(name, _)| name == METADATA) {
        invalid!("safetensors keeps the name {METADATA:?} for itself");
    }
    let mut end = 0;
    let describe = |(name, tensor): &(String, Tensor)| {
        let Some((dtype, _)) = TYPES.into_iter().find(|&(_, known)| known == tensor.element) else {
            invalid!("tensor {name:?}: safetensors has no {}; save it as .npz", tensor.element);
        };
        let (start, shape) = (end, tensor.shape.iter().map(|&size| size as usize).collect());
        end += tensor.bytes() as usize;
        Ok((name.clone(), TensorInfo { dtype, shape, data_offsets: (start, end) }))
    };
    let refused = |error: &dyn std::fmt::Display| Error::Invalid(error.to_string());
    let metadata = metadata.filter(|pairs| !pairs.is_empty());
    let all = Metadata::new(metadata, tensors.iter().map(describe).collect::<Result<_>>()?)
        .map_err(|error| refused(&error))?;
    let mut text = serde_json::to_vec(&all).map_err(|error| refused(&error))?;
    // Readers that map the file want aligned elements.
    text.resize(text.len().next_multiple_of(8), b' ');
    if text.len() as u64 > LONGEST_HEADER {
        invalid!("the header would take {} bytes; the limit is {LONGEST_HEADER}", text.len());
    }
    Ok([&(text.len() as u64).to_le_bytes()[..], &text].concat())
}
