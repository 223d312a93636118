//! One call of cuBLAS's matrix product. It is column-major, so it is given `cᵀ = bᵀ * aᵀ`.

use std::ffi::c_void;

use cudarc::cublas::sys::cublasComputeType_t::{CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_64F};
use cudarc::cublas::sys::cublasGemmAlgo_t::CUBLAS_GEMM_DFALT;
use sgc_element::Scalar;
use sgc_loader::table::Failure;

use super::blas::api;
use super::{by_address, data_type};

pub(super) const PRODUCT_TYPES: &[Scalar] = &[Scalar::Float, Scalar::Double, Scalar::Half, Scalar::BFloat16];

/// A row-major matrix, or the transpose of one.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub address: u64,
    pub element: Scalar,
    pub is_transposed: bool,
    /// The elements from one stored row to the next.
    pub pitch: u64,
    /// The elements from one matrix of a batch to the next.
    pub stride: u64,
}

/// `c = alpha * a * b + beta * c`, `count` times, with `a` of `m` by `k`. `c` is not transposed.
#[derive(Clone, Copy)]
pub(super) struct Gemm {
    pub matrices: [Matrix; 3],
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub alpha: u64,
    pub beta: u64,
    pub count: u64,
}

impl Gemm {
    /// # Safety
    /// The handle must be alive, and every matrix must lie in live device memory.
    pub unsafe fn call(&self, handle: *mut c_void) -> Result<(), Failure> {
        let [a, b, c] = self.matrices;
        let precision = if a.element == Scalar::Double { CUBLAS_COMPUTE_64F } else { CUBLAS_COMPUTE_32F };
        // The batched routine takes the same arguments, with a stride after each matrix and then the count.
        macro_rules! call {
            ($routine:ident $(, $stride:ident, $count:ident)?) => {
                api::$routine(
                    handle.cast(), b.is_transposed.into(), a.is_transposed.into(),
                    self.n as i64, self.m as i64, self.k as i64, by_address(&self.alpha),
                    b.address as _, data_type(b.element), b.pitch.max(1) as i64, $(b.$stride as i64,)?
                    a.address as _, data_type(a.element), a.pitch.max(1) as i64, $(a.$stride as i64,)?
                    by_address(&self.beta),
                    c.address as _, data_type(c.element), c.pitch.max(1) as i64, $(c.$stride as i64,)?
                    $(self.$count as i64,)? precision as u32, CUBLAS_GEMM_DFALT as u32,
                )
            };
        }
        // SAFETY: the caller vouches for the handle and the memory; the factors outlive the call.
        unsafe {
            if self.count == 1 { call!(cublasGemmEx_64) } else { call!(cublasGemmStridedBatchedEx_64, stride, count) }
        }
    }
}
