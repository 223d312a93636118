//! The libraries' C entry points, and their statuses.

use std::ffi::c_int;

use cudarc::cublas::sys::cublasStatus_t::*;
use cudarc::cusparse::sys::cusparseStatus_t::*;

use cudarc::cufft::sys::cufftResult_t::*;
use cudarc::cufft::sys::cufftType_t::*;
use sgc_element::Scalar::{Double, Float};

use super::{blas, fft, sparse};
use crate::abi::{Handle, In, Out, Word};
use crate::libraries::entry_points;
use crate::status::{INVALID_HANDLE, INVALID_VALUE, NOT_INITIALIZED, NOT_SUPPORTED};

/// The implementations fail with the driver's codes, like the rest of this crate.
fn blas_status(code: u32) -> u32 {
    (match code {
        NOT_INITIALIZED | INVALID_HANDLE => CUBLAS_STATUS_NOT_INITIALIZED,
        INVALID_VALUE => CUBLAS_STATUS_INVALID_VALUE,
        NOT_SUPPORTED => CUBLAS_STATUS_NOT_SUPPORTED,
        _ => CUBLAS_STATUS_EXECUTION_FAILED,
    }) as u32
}

fn sparse_status(code: u32) -> u32 {
    (match code {
        NOT_INITIALIZED => CUSPARSE_STATUS_NOT_INITIALIZED,
        INVALID_VALUE | INVALID_HANDLE => CUSPARSE_STATUS_INVALID_VALUE,
        NOT_SUPPORTED => CUSPARSE_STATUS_NOT_SUPPORTED,
        _ => CUSPARSE_STATUS_EXECUTION_FAILED,
    }) as u32
}

fn fft_status(code: u32) -> u32 {
    (match code {
        INVALID_HANDLE => CUFFT_INVALID_PLAN,
        INVALID_VALUE => CUFFT_INVALID_VALUE,
        NOT_SUPPORTED => CUFFT_NOT_SUPPORTED,
        _ => CUFFT_EXEC_FAILED,
    }) as u32
}

entry_points! {
    blas_status {
        cublasCreate_v2(handle: Out<Handle>) => super::create;
        cublasDestroy_v2(handle: Handle) => super::destroy;
        cublasSetStream_v2(handle: Handle, stream: Handle) => super::set_stream;
        cublasSetWorkspace_v2(handle: Handle, workspace: usize, bytes: usize) => blas::set_workspace;
        cublasSetPointerMode_v2(handle: Handle, mode: u32) => blas::set_pointer_mode;
        cublasAxpyEx_64(
            handle: Handle, n: i64, alpha: Word, alpha_type: u32, x: usize, x_type: u32, x_step: i64, y: usize,
            y_type: u32, y_step: i64, precision: u32,
        ) => blas::axpy[handle, n, (alpha, alpha_type), [(x, x_type, x_step), (y, y_type, y_step)], precision];
        cublasScalEx_64(
            handle: Handle, n: i64, alpha: Word, alpha_type: u32, x: usize, x_type: u32, x_step: i64, precision: u32,
        ) => blas::scal[handle, n, (alpha, alpha_type), (x, x_type, x_step), precision];
        cublasDotEx_64(
            handle: Handle, n: i64, x: usize, x_type: u32, x_step: i64, y: usize, y_type: u32, y_step: i64,
            result: Word, result_type: u32, precision: u32,
        ) => blas::dot[handle, n, [(x, x_type, x_step), (y, y_type, y_step)], (result, result_type), precision];
        cublasNrm2Ex_64(
            handle: Handle, n: i64, x: usize, x_type: u32, x_step: i64, result: Word, result_type: u32, precision: u32,
        ) => blas::nrm2[handle, n, (x, x_type, x_step), (result, result_type), precision];
        cublasSgemv_v2_64(
            handle: Handle, operation: u32, m: i64, n: i64, alpha: Word, a: usize, a_pitch: i64, x: usize, x_step: i64,
            beta: Word, y: usize, y_step: i64,
        ) => blas::gemv::<4>;
        cublasDgemv_v2_64(
            handle: Handle, operation: u32, m: i64, n: i64, alpha: Word, a: usize, a_pitch: i64, x: usize, x_step: i64,
            beta: Word, y: usize, y_step: i64,
        ) => blas::gemv::<8>;
        cublasGemmEx_64(
            handle: Handle, a_operation: u32, b_operation: u32, m: i64, n: i64, k: i64, alpha: Word, a: usize,
            a_type: u32, a_pitch: i64, b: usize, b_type: u32, b_pitch: i64, beta: Word, c: usize, c_type: u32,
            c_pitch: i64, precision: u32, _algorithm: u32,
        ) => blas::gemm[
            handle, [a_operation, b_operation], [m, n, k, 1], [alpha, beta],
            [(a, a_type, a_pitch, 0), (b, b_type, b_pitch, 0), (c, c_type, c_pitch, 0)], precision,
        ];
        cublasGemmStridedBatchedEx_64(
            handle: Handle, a_operation: u32, b_operation: u32, m: i64, n: i64, k: i64, alpha: Word, a: usize,
            a_type: u32, a_pitch: i64, a_stride: i64, b: usize, b_type: u32, b_pitch: i64, b_stride: i64, beta: Word,
            c: usize, c_type: u32, c_pitch: i64, c_stride: i64, count: i64, precision: u32, _algorithm: u32,
        ) => blas::gemm[
            handle, [a_operation, b_operation], [m, n, k, count], [alpha, beta],
            [(a, a_type, a_pitch, a_stride), (b, b_type, b_pitch, b_stride), (c, c_type, c_pitch, c_stride)], precision,
        ];
    }

    fft_status {
        cufftCreate(plan: Out<c_int>) => fft::create;
        cufftDestroy(plan: c_int) => fft::destroy;
        cufftSetStream(plan: c_int, stream: Handle) => fft::set_stream;
        cufftMakePlanMany64(
            plan: c_int, rank: c_int, sizes: In<i64>, input_layout: In<i64>, _input_step: i64, _input_distance: i64,
            output_layout: In<i64>, _output_step: i64, _output_distance: i64, kind: u32, batch: i64, _scratch: Out<usize>,
        ) => fft::make[plan, rank, sizes, [input_layout, output_layout], kind, batch];
        cufftExecC2C(plan: c_int, from: usize, to: usize, direction: c_int)
            => fft::run[plan, CUFFT_C2C as u32, Float, [false, false], [from, to], direction];
        cufftExecZ2Z(plan: c_int, from: usize, to: usize, direction: c_int)
            => fft::run[plan, CUFFT_Z2Z as u32, Double, [false, false], [from, to], direction];
        cufftExecR2C(plan: c_int, from: usize, to: usize) => fft::run[plan, CUFFT_R2C as u32, Float, [true, false], [from, to], -1];
        cufftExecD2Z(plan: c_int, from: usize, to: usize) => fft::run[plan, CUFFT_D2Z as u32, Double, [true, false], [from, to], -1];
        cufftExecC2R(plan: c_int, from: usize, to: usize) => fft::run[plan, CUFFT_C2R as u32, Float, [false, true], [from, to], 1];
        cufftExecZ2D(plan: c_int, from: usize, to: usize) => fft::run[plan, CUFFT_Z2D as u32, Double, [false, true], [from, to], 1];
    }

    sparse_status {
        cusparseCreate(handle: Out<Handle>) => super::create;
        cusparseDestroy(handle: Handle) => super::destroy;
        cusparseSetStream(handle: Handle, stream: Handle) => super::set_stream;
        cusparseCreateCsr(
            matrix: Out<Handle>, rows: i64, columns: i64, entries: i64, offsets: usize, indices: usize, values: usize,
            offsets_type: u32, indices_type: u32, base: u32, values_type: u32,
        ) => sparse::create_csr;
        cusparseDestroySpMat(matrix: Handle) => sparse::destroy_matrix;
        cusparseCreateDnVec(vector: Out<Handle>, length: i64, values: usize, values_type: u32) => sparse::create_vector;
        cusparseDestroyDnVec(vector: Handle) => sparse::destroy_vector;
        cusparseSpMV_bufferSize(
            handle: Handle, operation: u32, alpha: Word, matrix: Handle, x: Handle, beta: Word, y: Handle,
            precision: u32, algorithm: u32, bytes: Out<usize>,
        ) => sparse::scratch_size;
        cusparseSpMV(
            handle: Handle, operation: u32, alpha: Word, matrix: Handle, x: Handle, beta: Word, y: Handle,
            precision: u32, algorithm: u32, scratch: usize,
        ) => sparse::multiply;
    }
}
