//! A sparse matrix in compressed rows. cuSPARSE trusts its indices, so they are checked here.

use std::cell::RefCell;

use sgc_element::Scalar;

use super::sparse::Prepared;
use super::{REALS, Vector};
use crate::error::fail;
use crate::{Region, Result, Stream, Transfer};

const CHUNK_BYTES: u64 = 8 << 20;

pub struct Csr {
    pub rows: u64,
    pub columns: u64,
    pub(super) offsets: Vector,
    pub(super) indices: Vector,
    pub(super) values: Vector,
    pub(super) prepared: RefCell<Option<Prepared>>,
}

impl Csr {
    pub fn new(rows: u64, columns: u64, [offsets, indices, values]: [Vector; 3], stream: &Stream) -> Result<Self> {
        let entries = values.len();
        values.check_type(REALS)?;
        offsets.check_type(&[Scalar::Int32, Scalar::Int64])?;
        offsets.check(offsets.element, u128::from(rows) + 1, format_args!("rows + 1"))?;
        indices.check(offsets.element, entries.into(), format_args!("as values has"))?;
        if offsets.element == Scalar::Int32 && rows.max(columns) > i32::MAX as u64 {
            fail!(Range, "a matrix of {rows} by {columns} needs indices of int64");
        }
        let mut previous = 0;
        each_index(&offsets, stream, |at, offset| {
            if at == 0 && offset != 0 {
                fail!(Argument, "row_offsets[0] is {offset}; it must be 0");
            }
            if offset < std::mem::replace(&mut previous, offset) {
                fail!(Argument, "row_offsets[{at}] is {offset}, less than the offset before it");
            }
            Ok(())
        })?;
        if previous as u64 != entries {
            fail!(Argument, "row_offsets[{rows}] is {previous}; it must be the number of values, {entries}");
        }
        each_index(&indices, stream, |at, column| {
            if column < 0 || column as u64 >= columns {
                fail!(Argument, "column_indices[{at}] is {column}, outside 0...{columns}");
            }
            Ok(())
        })?;
        Ok(Self { rows, columns, offsets, indices, values, prepared: RefCell::default() })
    }

    pub fn entries(&self) -> u64 {
        self.values.len()
    }
}

fn each_index(vector: &Vector, stream: &Stream, mut check: impl FnMut(u64, i64) -> Result<()>) -> Result<()> {
    let (total, size) = (vector.region.remaining(), vector.element.size());
    let host = Region::pageable(stream.context().core.runtime(), total.min(CHUNK_BYTES))?;
    for done in (0..total).step_by(CHUNK_BYTES as usize) {
        let bytes = CHUNK_BYTES.min(total - done);
        host.copy_from(&vector.region.view(done, bytes)?, bytes, Some(stream), Transfer::Finished)?;
        host.with_host_bytes(0, bytes, |chunk| {
            (done / size as u64..).zip(chunk.chunks_exact(size)).try_for_each(|(at, index)| {
                let bits = sgc_element::load(index);
                check(at, if size == 4 { (bits as i32).into() } else { bits as i64 })
            })
        })??;
    }
    Ok(())
}
