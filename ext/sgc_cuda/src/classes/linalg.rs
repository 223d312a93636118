//! `CUBlas`, `CUSparse` and `CUSparse::Matrix`.

use magnus::Value;
use sgc_driver::{Blas, Csr, Product, Sparse, Vector};
use sgc_element::Number;

use super::StreamObj;
use super::place::Elements;
use crate::convert::{FromRuby, describe, size};
use crate::error::{Result, fail};
use crate::ruby::{Define, Obj, wrapped};
use crate::{Namespaces, scope};

type BlasObj = Obj<Blas>;
type SparseObj = Obj<Sparse>;

wrapped!(Blas, c"CUBlas");
wrapped!(Sparse, c"CUSparse");
wrapped!(Csr, c"Matrix");

fn vector(value: Value, name: &'static str) -> Result<Vector> {
    match <Elements>::from_ruby(value).ok().filter(|it| !it.place.region.is_host()) {
        Some(array) => Ok(Vector { name, region: array.place.region.clone(), element: array.element.scalar }),
        None => fail!(Type, "{name} must be a CUDeviceArray, not {}", describe(value)),
    }
}

fn axpy(blas: BlasObj, alpha: Number, x: Value, y: Value) -> Result<Value> {
    Ok(blas.axpy(alpha, &vector(x, "x")?, &vector(y, "y")?, scope::recording_stream().as_deref()).map(|()| y)?)
}

fn scal(blas: BlasObj, alpha: Number, x: Value) -> Result<Value> {
    Ok(blas.scal(alpha, &vector(x, "x")?, scope::recording_stream().as_deref()).map(|()| x)?)
}

#[allow(clippy::too_many_arguments)]
fn gemv(
    blas: BlasObj,
    a: Value,
    x: Value,
    y: Value,
    m: Value,
    n: Value,
    alpha: Number,
    beta: Number,
    transpose_a: bool,
) -> Result<Value> {
    let product =
        Product { m: size(m, 1, "m")?, n: size(n, 1, "n")?, k: 1, alpha, beta, transpose_a, transpose_b: false };
    let operands = [&vector(a, "a")?, &vector(x, "x")?, &vector(y, "y")?];
    Ok(blas.gemv(operands, &product, scope::recording_stream().as_deref()).map(|()| y)?)
}

#[allow(clippy::too_many_arguments)]
fn gemm(
    blas: BlasObj,
    a: Value,
    b: Value,
    c: Value,
    m: Value,
    n: Value,
    k: Value,
    alpha: Number,
    beta: Number,
    transpose_a: bool,
    transpose_b: bool,
) -> Result<Value> {
    let (m, n, k) = (size(m, 1, "m")?, size(n, 1, "n")?, size(k, 1, "k")?);
    let product = Product { m, n, k, alpha, beta, transpose_a, transpose_b };
    let operands = [&vector(a, "a")?, &vector(b, "b")?, &vector(c, "c")?];
    Ok(blas.gemm(operands, &product, scope::recording_stream().as_deref()).map(|()| c)?)
}

fn csr(
    sparse: SparseObj,
    rows: Value,
    columns: Value,
    offsets: Value,
    indices: Value,
    values: Value,
) -> Result<Obj<Csr>> {
    let arrays = [vector(offsets, "row_offsets")?, vector(indices, "column_indices")?, vector(values, "values")?];
    Ok(Obj::new(Csr::new(size(rows, 1, "rows")?, size(columns, 1, "columns")?, arrays, sparse.0.stream())?))
}

fn spmv(sparse: SparseObj, matrix: Obj<Csr>, x: Value, y: Value, alpha: Number, beta: Number) -> Result<Value> {
    let vectors = [&vector(x, "x")?, &vector(y, "y")?];
    Ok(sparse.spmv(&matrix, vectors, [alpha, beta], scope::recording_stream().as_deref()).map(|()| y)?)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    BlasObj::define_class(namespaces.cu)?
        .method(c"version", |blas: BlasObj| Ok(blas.0.version()?))
        .method(c"address", |blas: BlasObj| Ok(blas.0.address()?))
        .method(c"stream", |blas: BlasObj| Ok(Obj::new(blas.0.stream().clone())))
        .method(c"axpy", axpy)
        .method(c"scal", scal)
        .method(c"dot", |blas: BlasObj, x: Value, y: Value| Ok(blas.dot(&vector(x, "x")?, &vector(y, "y")?)?))
        .method(c"nrm2", |blas: BlasObj, x: Value| Ok(blas.nrm2(&vector(x, "x")?)?))
        .private(c"native_gemv", gemv)
        .private(c"native_gemm", gemm)
        .private_function(c"native_new", |stream: StreamObj| Ok(Obj::new(Blas::new((*stream).clone())?)));
    let sparse = SparseObj::define_class(namespaces.cu)?
        .method(c"version", |sparse: SparseObj| Ok(sparse.0.version()?))
        .method(c"address", |sparse: SparseObj| Ok(sparse.0.address()?))
        .method(c"stream", |sparse: SparseObj| Ok(Obj::new(sparse.0.stream().clone())))
        .private(c"native_csr", csr)
        .private(c"native_spmv", spmv)
        .private_function(c"native_new", |stream: StreamObj| Ok(Obj::new(Sparse::new((*stream).clone())?)));
    Obj::<Csr>::define_class(sparse)?
        .method(c"rows", |matrix: Obj<Csr>| Ok(matrix.rows))
        .method(c"columns", |matrix: Obj<Csr>| Ok(matrix.columns))
        .method(c"nnz", |matrix: Obj<Csr>| Ok(matrix.entries()));
    Ok(())
}
