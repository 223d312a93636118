//! Dense products. cuBLAS is column-major, and a row-major matrix is its transpose there.

use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;

use cudarc::cublas::sys::cublasPointerMode_t::{CUBLAS_POINTER_MODE_DEVICE, CUBLAS_POINTER_MODE_HOST};
use cudarc::cublas::sys::cublasStatus_t;
use sgc_element::Scalar;
use sgc_loader::table::Failure;
use sgc_loader::toolkit::Component;

use super::gemm::{Gemm, Matrix, PRODUCT_TYPES};
use super::{Bound, Library, REALS, Vector, by_address};
use crate::context::{Farewell, Handle, Part};
use crate::{Allocator, Context, Number, Region, Result, Stream, code};

pub(super) mod api {
    use std::ffi::c_void;

    use cudarc::cublas::sys::{cublasHandle_t, cudaStream_t};

    sgc_loader::entry_points! {
        checked against cudarc::cublas::sys;

        fn cublasCreate_v2(handle: *mut cublasHandle_t);
        fn cublasDestroy_v2(handle: cublasHandle_t);
        fn cublasSetStream_v2(handle: cublasHandle_t, stream: cudaStream_t);
        fn cublasSetWorkspace_v2(handle: cublasHandle_t, workspace: *mut c_void, bytes: usize);
        fn cublasSetPointerMode_v2(handle: cublasHandle_t, mode: u32);
        fn cublasAxpyEx_64(
            handle: cublasHandle_t, n: i64, alpha: *const c_void, alpha_type: u32, x: *const c_void, x_type: u32,
            x_step: i64, y: *mut c_void, y_type: u32, y_step: i64, precision: u32,
        );
        fn cublasScalEx_64(
            handle: cublasHandle_t, n: i64, alpha: *const c_void, alpha_type: u32, x: *mut c_void, x_type: u32,
            x_step: i64, precision: u32,
        );
        fn cublasDotEx_64(
            handle: cublasHandle_t, n: i64, x: *const c_void, x_type: u32, x_step: i64, y: *const c_void, y_type: u32,
            y_step: i64, result: *mut c_void, result_type: u32, precision: u32,
        );
        fn cublasNrm2Ex_64(
            handle: cublasHandle_t, n: i64, x: *const c_void, x_type: u32, x_step: i64, result: *mut c_void,
            result_type: u32, precision: u32,
        );
        fn cublasSgemv_v2_64(
            handle: cublasHandle_t, transpose: u32, m: i64, n: i64, alpha: *const f32, a: *const f32, a_pitch: i64,
            x: *const f32, x_step: i64, beta: *const f32, y: *mut f32, y_step: i64,
        );
        fn cublasDgemv_v2_64(
            handle: cublasHandle_t, transpose: u32, m: i64, n: i64, alpha: *const f64, a: *const f64, a_pitch: i64,
            x: *const f64, x_step: i64, beta: *const f64, y: *mut f64, y_step: i64,
        );
        fn cublasGemmEx_64(
            handle: cublasHandle_t, transpose_a: u32, transpose_b: u32, m: i64, n: i64, k: i64, alpha: *const c_void,
            a: *const c_void, a_type: u32, a_pitch: i64, b: *const c_void, b_type: u32, b_pitch: i64,
            beta: *const c_void, c: *mut c_void, c_type: u32, c_pitch: i64, precision: u32, algorithm: u32,
        );
        fn cublasGemmStridedBatchedEx_64(
            handle: cublasHandle_t, transpose_a: u32, transpose_b: u32, m: i64, n: i64, k: i64, alpha: *const c_void,
            a: *const c_void, a_type: u32, a_pitch: i64, a_stride: i64, b: *const c_void, b_type: u32, b_pitch: i64,
            b_stride: i64, beta: *const c_void, c: *mut c_void, c_type: u32, c_pitch: i64, c_stride: i64, count: i64,
            precision: u32, algorithm: u32,
        );
    }
}

static CUBLAS: Library = Library {
    name: "cuBLAS",
    component: Component::Blas,
    slots: api::SLOTS,
    // SAFETY: the caller keeps the entry point's contract; the cast only names the handle's type.
    create: |handle| unsafe { api::cublasCreate_v2(handle.cast()) },
    // SAFETY: as above.
    destroy: |handle| unsafe { api::cublasDestroy_v2(handle.cast()) },
    // SAFETY: as above.
    set_stream: |handle, stream| unsafe { api::cublasSetStream_v2(handle.cast(), stream.cast()) },
    code_for: |status| match status {
        _ if status == cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED as u32 => code::OUT_OF_MEMORY,
        _ if status == cublasStatus_t::CUBLAS_STATUS_INVALID_VALUE as u32 => code::INVALID_VALUE,
        _ if status == cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED as u32 => code::NOT_SUPPORTED,
        _ => code::UNKNOWN,
    },
};

/// `alpha * op(a) * op(b) + beta * c`, with `op(a)` of `m` by `k` and `op(b)` of `k` by `n`.
/// For a matrix and a vector, `a` is stored as `m` by `n`.
pub struct Product {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub alpha: Number,
    pub beta: Number,
    pub transpose_a: bool,
    pub transpose_b: bool,
}

/// Each graph has a workspace of its own, so small products get less than the 32 MiB that cuBLAS asks for on Hopper.
const LEAST_WORKSPACE: u64 = 1 << 20;
const MOST_WORKSPACE: u64 = 32 << 20;

pub struct Blas(pub Bound);

/// A handle that lasts as long as its context; null until it is made.
struct Kept(Cell<*mut c_void>);

impl Part for Kept {
    fn farewell(&self) -> Option<Farewell> {
        let handle = Some(Handle::new(self.0.replace(std::ptr::null_mut()))).filter(|it| !it.raw().is_null())?;
        // SAFETY: the context is current and takes no more work, and nothing else destroys this handle.
        Some(Box::new(move || _ = unsafe { (CUBLAS.destroy)(handle.raw()) }))
    }
}

fn area(rows: u64, columns: u64) -> u128 {
    u128::from(rows) * u128::from(columns)
}

fn pitch(columns: u64) -> i64 {
    columns.max(1) as i64
}

impl Blas {
    pub fn new(stream: Rc<Stream>) -> Result<Self> {
        Bound::new(&CUBLAS, stream).map(Self)
    }

    /// The context's own handle, which serves each of its streams in turn.
    pub(super) fn of(context: &Rc<Context>) -> Result<Self> {
        let bound = Bound::new(&CUBLAS, Rc::new(Stream::default_of(context)))?;
        let kept = &context.parts.get_or(|| Kept(Cell::new(std::ptr::null_mut()))).0;
        if kept.get().is_null() {
            bound.handle()?;
        }
        Ok(Self(bound.lent_from(kept)))
    }

    pub fn axpy(&self, alpha: Number, x: &Vector, y: &Vector, capture: Option<&Stream>) -> Result<()> {
        x.check_type(REALS)?;
        y.check(x.element, x.len().into(), format_args!("as x has"))?;
        if y.region.address() != x.region.address() {
            y.check_apart(&[x])?;
        }
        let (alpha, real, n) = (x.factor(alpha)?, x.data_type(), x.len() as i64);
        // SAFETY: both arrays hold `n` elements of this type.
        self.0.submit("axpy", &[x], &[&y.region], capture, |handle| unsafe {
            api::cublasAxpyEx_64(
                handle.cast(),
                n,
                by_address(&alpha),
                real,
                x.pointer(),
                real,
                1,
                y.pointer(),
                real,
                1,
                real,
            )
        })
    }

    pub fn scal(&self, alpha: Number, x: &Vector, capture: Option<&Stream>) -> Result<()> {
        x.check_type(REALS)?;
        let (alpha, real, n) = (x.factor(alpha)?, x.data_type(), x.len() as i64);
        // SAFETY: the array holds `n` elements of this type.
        self.0.submit("scal", &[], &[&x.region], capture, |handle| unsafe {
            api::cublasScalEx_64(handle.cast(), n, by_address(&alpha), real, x.pointer(), real, 1, real)
        })
    }

    pub fn dot(&self, x: &Vector, y: &Vector) -> Result<f64> {
        x.check_type(REALS)?;
        y.check(x.element, x.len().into(), format_args!("as x has"))?;
        let (real, n) = (x.data_type(), x.len() as i64);
        // SAFETY: both arrays hold `n` elements of this type, and the result has room for one.
        self.reduce(&[x, y], |handle, result| unsafe {
            api::cublasDotEx_64(handle.cast(), n, x.pointer(), real, 1, y.pointer(), real, 1, result, real, real)
        })
    }

    pub fn nrm2(&self, x: &Vector) -> Result<f64> {
        x.check_type(REALS)?;
        let (real, n) = (x.data_type(), x.len() as i64);
        // SAFETY: the array holds `n` elements of this type, and the result has room for one.
        self.reduce(&[x], |handle, result| unsafe {
            api::cublasNrm2Ex_64(handle.cast(), n, x.pointer(), real, 1, result, real, real)
        })
    }

    /// The result goes through device memory: asked to write to the host, cuBLAS would wait uninterruptibly.
    fn reduce(
        &self,
        inputs: &[&Vector],
        call: impl FnOnce(*mut c_void, *mut c_void) -> Result<(), Failure>,
    ) -> Result<f64> {
        let (stream, element) = (self.0.stream(), inputs[0].element);
        let (runtime, size) = (stream.context().core.runtime(), element.size() as u64);
        runtime.forbid_in_capture("wait for a number")?;
        let result = Region::array(stream.context(), size, &Allocator::Default, Some(stream))?;
        self.0.submit("reduce", inputs, &[&result], None, |handle| {
            // SAFETY: the handle is alive.
            let mode = |mode| unsafe { api::cublasSetPointerMode_v2(handle.cast(), mode) };
            mode(CUBLAS_POINTER_MODE_DEVICE as u32)?;
            call(handle, result.address() as _).and(mode(CUBLAS_POINTER_MODE_HOST as u32))
        })?;
        Ok(element.decode(result.read_scalar(0, size, Some(stream))?).to_f64())
    }

    /// In a capture cuBLAS would get its workspace from allocation nodes, which no body or embedded graph may have. So it
    /// is given one, which lasts until the handle is bound to its own stream again.
    pub(super) fn submit_product(
        &self,
        label: &str,
        factors: [&Vector; 2],
        result: &Region,
        other: Option<&Stream>,
        call: impl FnOnce(*mut c_void) -> Result<(), Failure>,
    ) -> Result<()> {
        let stream = other.unwrap_or(self.0.stream());
        if !stream.is_capturing() {
            return self.0.submit(label, &factors, &[result], other, call);
        }
        let operands = factors.iter().map(|it| it.region.remaining()).sum::<u64>() + result.remaining();
        let bytes = (4 * operands).clamp(LEAST_WORKSPACE, MOST_WORKSPACE).next_power_of_two();
        let workspace = Region::for_step(self.0.stream().context(), bytes, stream)?;
        let queued = self.0.submit(label, &factors, &[result, &workspace], other, |handle| {
            // SAFETY: the handle is alive, and the graph keeps the memory, which is aligned as every allocation is.
            unsafe { api::cublasSetWorkspace_v2(handle.cast(), workspace.address() as _, bytes as usize) }?;
            call(handle)
        });
        queued.and(workspace.free())
    }

    pub fn gemv(&self, [a, x, y]: [&Vector; 3], product: &Product, capture: Option<&Stream>) -> Result<()> {
        let Product { m, n, transpose_a, .. } = *product;
        let ((inner, of_x), (outer, of_y)) = if transpose_a { ((m, "m"), (n, "n")) } else { ((n, "n"), (m, "m")) };
        a.check_type(REALS)?;
        a.check(a.element, area(m, n), format_args!("m * n = {m} * {n}"))?;
        x.check(a.element, inner.into(), format_args!("{of_x}"))?;
        y.check(a.element, outer.into(), format_args!("{of_y}"))?;
        y.check_apart(&[a, x])?;
        if inner == 0 {
            // Here cuBLAS's gemv returns early and leaves `y` unscaled, but its gemm does not.
            return self.gemm([a, x, y], &Product { m: outer, n: 1, k: 0, ..*product }, capture);
        }
        let (alpha, beta, transpose) = (a.factor(product.alpha)?, a.factor(product.beta)?, u32::from(!transpose_a));
        macro_rules! call {
            ($gemv:ident, $handle:ident) => {
                api::$gemv(
                    $handle.cast(),
                    transpose,
                    n as i64,
                    m as i64,
                    by_address(&alpha),
                    a.pointer(),
                    pitch(n),
                    x.pointer(),
                    1,
                    by_address(&beta),
                    y.pointer(),
                    1,
                )
            };
        }
        // SAFETY: the arrays have the sizes and the type that the call reads and writes.
        self.submit_product("gemv", [a, x], &y.region, capture, |handle| unsafe {
            if a.element == Scalar::Double {
                call!(cublasDgemv_v2_64, handle)
            } else {
                call!(cublasSgemv_v2_64, handle)
            }
        })
    }

    pub fn gemm(&self, [a, b, c]: [&Vector; 3], product: &Product, capture: Option<&Stream>) -> Result<()> {
        let Product { m, n, k, transpose_a, transpose_b, .. } = *product;
        a.check_type(PRODUCT_TYPES)?;
        a.check(a.element, area(m, k), format_args!("m * k = {m} * {k}"))?;
        b.check(a.element, area(k, n), format_args!("k * n = {k} * {n}"))?;
        c.check(a.element, area(m, n), format_args!("m * n = {m} * {n}"))?;
        c.check_apart(&[a, b])?;
        let matrix = |it: &Vector, is_transposed, rows, columns| {
            let pitch = if is_transposed { rows } else { columns };
            Matrix { address: it.region.address(), element: it.element, is_transposed, pitch, stride: 0 }
        };
        let matrices = [matrix(a, transpose_a, m, k), matrix(b, transpose_b, k, n), matrix(c, false, m, n)];
        let gemm = Gemm { matrices, m, n, k, alpha: a.factor(product.alpha)?, beta: a.factor(product.beta)?, count: 1 };
        // SAFETY: the arrays have the sizes and the type that the call reads and writes.
        self.submit_product("gemm", [a, b], &c.region, capture, |handle| unsafe { gemm.call(handle) })
    }
}
