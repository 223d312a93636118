//! Sparse products.

use std::ffi::c_void;
use std::rc::Rc;

use cudarc::cusparse::sys::cusparseIndexType_t::{CUSPARSE_INDEX_32I, CUSPARSE_INDEX_64I};
use cudarc::cusparse::sys::{
    cusparseDnVecDescr_t, cusparseIndexBase_t, cusparseOperation_t, cusparseSpMVAlg_t, cusparseSpMatDescr_t,
    cusparseStatus_t,
};
use sgc_element::Scalar;
use sgc_loader::table::Failure;
use sgc_loader::toolkit::Component;

use super::{Bound, Csr, Library, Vector, by_address};
use crate::error::output;
use crate::{Allocator, Number, Region, Result, Stream, code, source};

mod api {
    use std::ffi::c_void;

    use cudarc::cusparse::sys::*;

    sgc_loader::entry_points! {
        checked against cudarc::cusparse::sys;

        fn cusparseCreate(handle: *mut cusparseHandle_t);
        fn cusparseDestroy(handle: cusparseHandle_t);
        fn cusparseSetStream(handle: cusparseHandle_t, stream: cudaStream_t);
        fn cusparseCreateCsr(
            matrix: *mut cusparseSpMatDescr_t, rows: i64, columns: i64, entries: i64, offsets: *mut c_void,
            indices: *mut c_void, values: *mut c_void, offset_type: u32, index_type: u32, base: u32, value_type: u32,
        );
        fn cusparseDestroySpMat(matrix: cusparseConstSpMatDescr_t);
        fn cusparseCreateDnVec(vector: *mut cusparseDnVecDescr_t, size: i64, values: *mut c_void, value_type: u32);
        fn cusparseDestroyDnVec(vector: cusparseConstDnVecDescr_t);
        fn cusparseSpMV_bufferSize(
            handle: cusparseHandle_t, transpose: u32, alpha: *const c_void, matrix: cusparseConstSpMatDescr_t,
            x: cusparseConstDnVecDescr_t, beta: *const c_void, y: cusparseDnVecDescr_t, precision: u32, algorithm: u32,
            bytes: *mut usize,
        );
        fn cusparseSpMV(
            handle: cusparseHandle_t, transpose: u32, alpha: *const c_void, matrix: cusparseConstSpMatDescr_t,
            x: cusparseConstDnVecDescr_t, beta: *const c_void, y: cusparseDnVecDescr_t, precision: u32, algorithm: u32,
            scratch: *mut c_void,
        );
    }
}

static CUSPARSE: Library = Library {
    name: "cuSPARSE",
    component: Component::Sparse,
    slots: api::SLOTS,
    // SAFETY: the caller keeps the entry point's contract; the cast only names the handle's type.
    create: |handle| unsafe { api::cusparseCreate(handle.cast()) },
    // SAFETY: as above.
    destroy: |handle| unsafe { api::cusparseDestroy(handle.cast()) },
    // SAFETY: as above.
    set_stream: |handle, stream| unsafe { api::cusparseSetStream(handle.cast(), stream.cast()) },
    code_for: |status| match status {
        _ if status == cusparseStatus_t::CUSPARSE_STATUS_ALLOC_FAILED as u32 => code::OUT_OF_MEMORY,
        _ if status == cusparseStatus_t::CUSPARSE_STATUS_INVALID_VALUE as u32 => code::INVALID_VALUE,
        _ if status == cusparseStatus_t::CUSPARSE_STATUS_NOT_SUPPORTED as u32 => code::NOT_SUPPORTED,
        _ => code::UNKNOWN,
    },
};

const UNTRANSPOSED: u32 = cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE as u32;
const ALGORITHM: u32 = cusparseSpMVAlg_t::CUSPARSE_SPMV_ALG_DEFAULT as u32;

/// The scratch memory of a matrix's products, and the context that it is for.
pub(super) type Prepared = (u64, Region);

/// cuSPARSE's host-side descriptions of one product's operands.
struct Operands {
    matrix: cusparseSpMatDescr_t,
    vectors: [cusparseDnVecDescr_t; 2],
}

impl Operands {
    fn describe(matrix: &Csr, vectors: [&Vector; 2]) -> Result<Self, Failure> {
        let mut operands = Self { matrix: std::ptr::null_mut(), vectors: [std::ptr::null_mut(); 2] };
        let Csr { rows, columns, offsets, indices, values, .. } = matrix;
        let index = (if offsets.element == Scalar::Int32 { CUSPARSE_INDEX_32I } else { CUSPARSE_INDEX_64I }) as u32;
        // SAFETY: these calls only store the addresses, and each writes one handle.
        unsafe {
            api::cusparseCreateCsr(
                &mut operands.matrix,
                *rows as i64,
                *columns as i64,
                values.len() as i64,
                offsets.pointer(),
                indices.pointer(),
                values.pointer(),
                index,
                index,
                cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO as u32,
                values.data_type(),
            )?;
            for (slot, vector) in operands.vectors.iter_mut().zip(vectors) {
                api::cusparseCreateDnVec(slot, vector.len() as i64, vector.pointer(), vector.data_type())?;
            }
        }
        Ok(operands)
    }
}

impl Drop for Operands {
    fn drop(&mut self) {
        // SAFETY: each description has this one owner, and queued work does not need it.
        unsafe {
            if !self.matrix.is_null() {
                _ = api::cusparseDestroySpMat(self.matrix);
            }
            self.vectors.iter().filter(|it| !it.is_null()).for_each(|&vector| _ = api::cusparseDestroyDnVec(vector));
        }
    }
}

pub struct Sparse(pub Bound);

impl Sparse {
    pub fn new(stream: Rc<Stream>) -> Result<Self> {
        Bound::new(&CUSPARSE, stream).map(Self)
    }

    /// `y = alpha * matrix * x + beta * y`.
    pub fn spmv(
        &self,
        matrix: &Csr,
        [x, y]: [&Vector; 2],
        factors: [Number; 2],
        capture: Option<&Stream>,
    ) -> Result<()> {
        let Csr { offsets, indices, values, .. } = matrix;
        source::check_not_forked()?;
        x.check(values.element, matrix.columns.into(), format_args!("the matrix's columns"))?;
        y.check(values.element, matrix.rows.into(), format_args!("the matrix's rows"))?;
        y.check_apart(&[x, values, offsets, indices])?;
        let (alpha, beta, real) = (x.factor(factors[0])?, x.factor(factors[1])?, x.data_type());
        let (alpha, beta) = (by_address::<c_void>(&alpha), by_address::<c_void>(&beta));
        self.0.check_usable(&[offsets, indices, values, x, y])?;
        let handle = self.0.address()? as *mut _;
        let operands = Operands::describe(matrix, [x, y]).map_err(|failure| CUSPARSE.error(failure))?;
        let (a, [x_described, y_described]) = (operands.matrix, operands.vectors);
        // SAFETY: the handle and the descriptions are alive, and the library writes one size.
        let scratch = self.scratch(matrix, |bytes| unsafe {
            api::cusparseSpMV_bufferSize(
                handle,
                UNTRANSPOSED,
                alpha,
                a,
                x_described,
                beta,
                y_described,
                real,
                ALGORITHM,
                bytes,
            )
        })?;
        // SAFETY: the sizes, types and indices are checked, and the scratch has the size that the library asked for.
        self.0.submit("spmv", &[offsets, indices, values, x], &[&y.region, &scratch], capture, |_| unsafe {
            api::cusparseSpMV(
                handle,
                UNTRANSPOSED,
                alpha,
                a,
                x_described,
                beta,
                y_described,
                real,
                ALGORITHM,
                scratch.address() as _,
            )
        })
    }

    fn scratch(&self, matrix: &Csr, measure: impl FnOnce(*mut usize) -> Result<(), Failure>) -> Result<Region> {
        let (stream, context) = (self.0.stream(), self.0.stream().context());
        let entered = context.core.enter()?;
        let bytes = output(measure).map_err(|failure| CUSPARSE.error(failure))? as u64;
        drop(entered);
        let fits = |(serial, scratch): &Prepared| *serial == context.serial() && scratch.remaining() >= bytes;
        if let Some((_, scratch)) = matrix.prepared.borrow().clone().filter(fits) {
            return Ok(scratch);
        }
        let scratch = Region::array(context, bytes, &Allocator::Default, Some(stream))?;
        drop(matrix.prepared.replace(Some((context.serial(), scratch.clone()))));
        Ok(scratch)
    }
}
