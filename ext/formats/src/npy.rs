//! The header of NumPy's format for one array.

use std::io::Read;

use npyz::{DType, Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};
use sgc_element::Scalar;

use crate::catalog::check_length;
use crate::cursor::at_most;
use crate::element::Element::{self, Complex, Plain};
use crate::{Result, Stored, Tensor, invalid};

pub(crate) const SIGNATURE: &[u8] = b"\x93NUMPY";
/// NumPy refuses a longer one too.
const LONGEST_HEADER: u64 = 10_000;
/// Only records need more, and the parser's time doubles with each that is nested.
const MOST_BRACKETS: usize = 6;
const RECORDS: &str = "it holds records, an element type that sgc-cuda lacks; save each field by itself";
const TYPES: [(&str, Element); 14] = [
    ("b1", Plain(Scalar::Bool)),
    ("i1", Plain(Scalar::Int8)),
    ("u1", Plain(Scalar::UInt8)),
    ("i2", Plain(Scalar::Int16)),
    ("u2", Plain(Scalar::UInt16)),
    ("i4", Plain(Scalar::Int32)),
    ("u4", Plain(Scalar::UInt32)),
    ("i8", Plain(Scalar::Int64)),
    ("u8", Plain(Scalar::UInt64)),
    ("f2", Plain(Scalar::Half)),
    ("f4", Plain(Scalar::Float)),
    ("f8", Plain(Scalar::Double)),
    ("c8", Complex(Scalar::Float)),
    ("c16", Complex(Scalar::Double)),
];

/// Of an array that takes `size` bytes in all.
pub(crate) fn read_header(source: &mut impl Read, size: u64) -> Result<Stored> {
    let (mut bytes, text) = split_header(source)?;
    let start = (bytes.len() + text.len()) as u64;
    if text.iter().filter(|byte| b"{[(".contains(byte)).count() > MOST_BRACKETS {
        invalid!("{RECORDS}");
    }
    // Python 2 wrote sizes such as `3L`.
    let is_suffix = |at: usize| text[at] == b'L' && text[..at].last().is_some_and(u8::is_ascii_digit);
    bytes.extend((0..text.len()).map(|at| if is_suffix(at) { b' ' } else { text[at] }));
    let header = NpyHeader::from_reader(&bytes[..])?;
    let DType::Plain(code) = header.dtype() else { invalid!("{RECORDS}") };
    if code.uses_pickled_array() {
        invalid!("it holds pickled Python objects, which are never loaded");
    }
    let Some(&(_, element)) = TYPES.iter().find(|(name, _)| *name == &code.to_string()[1..]) else {
        invalid!("it holds NumPy's '{code}', an element type that sgc-cuda lacks");
    };
    let tensor = Tensor::checked(element, header.shape().to_vec())?;
    check_length(tensor.bytes(), size.saturating_sub(start))?;
    let is_big_endian = code.endianness() == Endianness::Big;
    Ok(Stored { tensor, is_column_major: header.order() == Order::Fortran, is_big_endian, start, member: None })
}

/// The signature, version and length; and the text. The crate would allocate whatever length the file claims.
fn split_header(source: &mut impl Read) -> Result<(Vec<u8>, Vec<u8>)> {
    const TRUNCATED: &str = "it is truncated inside its header";
    let mut prefix = at_most(source, 8)?;
    let width = match prefix.strip_prefix(SIGNATURE) {
        Some([1, 0]) => 2,
        Some([2 | 3, 0]) => 4,
        Some([major, minor]) => invalid!("it is of version {major}.{minor} of the .npy format; 1.0 to 3.0 are known"),
        Some(_) => invalid!("{TRUNCATED}"),
        None => invalid!("it is no NumPy array"),
    };
    let mut length = at_most(source, width)?;
    prefix.extend(&length);
    length.resize(8, 0);
    let length = sgc_element::load(&length);
    if length > LONGEST_HEADER {
        invalid!("its header claims {length} bytes; the limit is {LONGEST_HEADER}");
    }
    let text = at_most(source, length)?;
    if (prefix.len() + text.len()) as u64 != 8 + width + length {
        invalid!("{TRUNCATED}");
    }
    Ok((prefix, text))
}

pub(crate) fn header(Tensor { element, shape }: &Tensor) -> Result<Vec<u8>> {
    let Some((code, _)) = TYPES.iter().find(|(_, known)| known == element) else {
        invalid!("NumPy has no {element}; save it as safetensors");
    };
    let order = if element.size() == 1 { '|' } else { '<' };
    let dtype = DType::Plain(format!("{order}{code}").parse().expect("each is one of NumPy's"));
    Ok(WriteOptions::new_header_only().dtype(dtype).shape(shape).writer(Vec::new()).write_header_only()?)
}
