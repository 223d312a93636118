//! cuSPARSE: a matrix in compressed rows, times a vector.

#![allow(clippy::too_many_arguments, reason = "these have cuSPARSE's signatures")]

use cudarc::cusparse::sys::cusparseIndexType_t::{CUSPARSE_INDEX_32I, CUSPARSE_INDEX_64I};
use sgc_element::{Number, Scalar};

use super::operand::{Shape, View, common_real, count};
use super::{Call, Libraries, Stopped};
use crate::abi::{Handle, Out, Word};
use crate::machine::initialized;
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, Status, require};

/// The scratch memory that a product asks for. It uses none, but checks it, as a GPU's product would use it.
const SCRATCH: usize = 16;

/// A description keeps addresses, which are checked when a product uses them.
#[derive(Clone, Copy)]
pub struct Dense {
    address: usize,
    shape: Shape,
}

impl Dense {
    fn new(address: usize, element: Scalar, length: i64) -> Status<Self> {
        Ok(Self { address, shape: Shape::vector(element, length, 1)? })
    }
}

#[derive(Clone, Copy)]
pub struct Csr {
    columns: usize,
    offsets: Dense,
    indices: Dense,
    values: Dense,
}

fn index_type(code: u32) -> Status<Scalar> {
    let known = [(CUSPARSE_INDEX_32I, Scalar::Int32), (CUSPARSE_INDEX_64I, Scalar::Int64)];
    known.into_iter().find(|&(name, _)| name as u32 == code).map(|(_, scalar)| scalar).ok_or(NOT_SUPPORTED)
}

pub fn create_csr(
    matrix: Out<Handle>,
    rows: i64,
    columns: i64,
    entries: i64,
    offsets: usize,
    indices: usize,
    values: usize,
    offsets_type: u32,
    indices_type: u32,
    base: u32,
    values_type: u32,
) -> Status {
    matrix.check()?;
    require(base == 0, NOT_SUPPORTED)?;
    require((0..i64::MAX).contains(&rows), INVALID_VALUE)?;
    let csr = Csr {
        columns: count(columns)?,
        offsets: Dense::new(offsets, index_type(offsets_type)?, rows + 1)?,
        indices: Dense::new(indices, index_type(indices_type)?, entries)?,
        values: Dense::new(values, common_real([values_type])?, entries)?,
    };
    matrix.set(initialized()?.libraries.matrices.insert(csr))
}

pub fn destroy_matrix(matrix: Handle) -> Status {
    initialized()?.libraries.matrices.remove(matrix).map(drop)
}

pub fn create_vector(vector: Out<Handle>, length: i64, values: usize, values_type: u32) -> Status {
    vector.check()?;
    let dense = Dense::new(values, common_real([values_type])?, length)?;
    vector.set(initialized()?.libraries.vectors.insert(dense))
}

pub fn destroy_vector(vector: Handle) -> Status {
    initialized()?.libraries.vectors.remove(vector).map(drop)
}

impl Libraries {
    /// The descriptions of a product's operands, if they fit each other.
    fn product(&self, operation: u32, [matrix, x, y]: [Handle; 3], precision: u32) -> Status<(Csr, Dense, Dense)> {
        let (matrix, x, y) = (*self.matrices.get(matrix)?, *self.vectors.get(x)?, *self.vectors.get(y)?);
        let element = common_real([precision])?;
        require(operation == 0 && [matrix.values, x, y].iter().all(|it| it.shape.element == element), NOT_SUPPORTED)?;
        require(x.shape.len() == matrix.columns && y.shape.len() + 1 == matrix.offsets.shape.len(), INVALID_VALUE)?;
        Ok((matrix, x, y))
    }
}

pub fn scratch_size(
    handle: Handle,
    operation: u32,
    _alpha: Word,
    matrix: Handle,
    x: Handle,
    _beta: Word,
    y: Handle,
    precision: u32,
    _algorithm: u32,
    bytes: Out<usize>,
) -> Status {
    let machine = initialized()?;
    machine.libraries.sessions.get(handle)?;
    machine.libraries.product(operation, [matrix, x, y], precision)?;
    bytes.set(SCRATCH)
}

pub fn multiply(
    handle: Handle,
    operation: u32,
    alpha: Word,
    matrix: Handle,
    x: Handle,
    beta: Word,
    y: Handle,
    precision: u32,
    _algorithm: u32,
    scratch: usize,
) -> Status {
    let mut call = Call::on(handle)?;
    let (matrix, x, y) = call.machine.libraries.product(operation, [matrix, x, y], precision)?;
    let (alpha, beta) = (call.factor(alpha, y.shape.element)?, call.factor(beta, y.shape.element)?);
    let [offsets, indices, values, x] =
        [matrix.offsets, matrix.indices, matrix.values, x].map(|it| call.input(it.address, it.shape));
    let (offsets, indices, values, x, y) = (offsets?, indices?, values?, x?, call.output(y.address, y.shape)?);
    let scratch = call.output(scratch, Shape::vector(Scalar::UInt8, SCRATCH as i64, 1)?)?;
    call.submit(move |memory| {
        scratch.open(memory)?;
        let (alpha, beta, x, y) = (alpha.get(memory)?, beta.get(memory)?, x.open(memory)?, y.open(memory)?);
        let (offsets, indices, values) = (offsets.open(memory)?, indices.open(memory)?, values.open(memory)?);
        let offset = |row| index_below(&offsets, row, values.shape.len() + 1);
        for row in 0..y.shape.len() {
            // As in cuSPARSE, an `alpha` of zero leaves the matrix unread.
            let mut entries = if alpha == 0.0 { 0..0 } else { offset(row)?..offset(row + 1)? };
            let sum = entries.try_fold(0.0, |sum, entry| {
                Ok(sum + values.get(entry) * x.get(index_below(&indices, entry, x.shape.len())?))
            })?;
            y.accumulate(row, alpha * sum, beta);
        }
        Ok(())
    });
    Ok(())
}

fn index_below(indices: &View, at: usize, limit: usize) -> Result<usize, Stopped> {
    match indices.number(at) {
        Number::Integer(index) if (0..limit as i128).contains(&index) => Ok(index as usize),
        _ => Err(Stopped::OutOfBounds),
    }
}
