//! `CUBlas`, `CUSparse` and `CUSparse::Matrix`.

use magnus::{RArray, Value};
use sgc_driver::{Blas, Csr, Number, Product, Sparse, Vector};

use super::StreamObj;
use super::place::Elements;
use crate::convert::{FromRuby, describe, size};
use crate::error::{Result, fail};
use crate::ruby::{Define, Obj, raw, wrapped};
use crate::{Namespaces, scope};

type BlasObj = Obj<Blas>;
type SparseObj = Obj<Sparse>;

wrapped!(Blas, c"CUBlas");
wrapped!(Sparse, c"CUSparse");
wrapped!(Csr, c"Matrix");

fn vector(value: Value, name: &'static str) -> Result<Vector> {
    match Elements::from_ruby(value).ok().filter(|it| !it.place.region.is_host()) {
        Some(array) => Ok(Vector { name, region: array.place.region.clone(), element: array.element.scalar }),
        None => fail!(Type, "{name} must be a CUDeviceArray, not {}", describe(value)),
    }
}

/// From `[m, n, k, alpha, beta, transpose_a, transpose_b]`.
impl FromRuby for Product {
    fn from_ruby(value: Value) -> Result<Self> {
        let fields = RArray::from_ruby(value)?;
        let field = |index| raw::element(fields, index);
        Ok(Self {
            m: size(field(0), 1, "m")?,
            n: size(field(1), 1, "n")?,
            k: size(field(2), 1, "k")?,
            alpha: Number::from_ruby(field(3))?,
            beta: Number::from_ruby(field(4))?,
            transpose_a: bool::from_ruby(field(5))?,
            transpose_b: bool::from_ruby(field(6))?,
        })
    }
}

fn axpy(blas: BlasObj, alpha: Number, x: Value, y: Value) -> Result<Value> {
    Ok(blas.axpy(alpha, &vector(x, "x")?, &vector(y, "y")?, scope::capture().as_deref()).map(|()| y)?)
}

fn scal(blas: BlasObj, alpha: Number, x: Value) -> Result<Value> {
    Ok(blas.scal(alpha, &vector(x, "x")?, scope::capture().as_deref()).map(|()| x)?)
}

fn gemv(blas: BlasObj, a: Value, x: Value, y: Value, product: Product) -> Result<Value> {
    let operands = [&vector(a, "a")?, &vector(x, "x")?, &vector(y, "y")?];
    Ok(blas.gemv(operands, &product, scope::capture().as_deref()).map(|()| y)?)
}

fn gemm(blas: BlasObj, a: Value, b: Value, c: Value, product: Product) -> Result<Value> {
    let operands = [&vector(a, "a")?, &vector(b, "b")?, &vector(c, "c")?];
    Ok(blas.gemm(operands, &product, scope::capture().as_deref()).map(|()| c)?)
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
    Ok(sparse.spmv(&matrix, vectors, [alpha, beta], scope::capture().as_deref()).map(|()| y)?)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    BlasObj::define_class(namespaces.cu)?
        .method(c"version", |blas: BlasObj| Ok(blas.0.version()?))
        .method(c"address", |blas: BlasObj| Ok(blas.0.address()?))
        .method(c"stream", |blas: BlasObj| Ok(Obj::new(blas.0.stream().clone())))
        .method(c"axpy", axpy)
        .method(c"scal", scal)
        .method(c"dot", |blas: BlasObj, x: Value, y: Value| Ok(blas.dot(&vector(x, "x")?, &vector(y, "y")?)?))
        .method(c"nrm2", |blas: BlasObj, x: Value| Ok(blas.nrm2(&vector(x, "x")?)?));
    let sparse = SparseObj::define_class(namespaces.cu)?
        .method(c"version", |sparse: SparseObj| Ok(sparse.0.version()?))
        .method(c"address", |sparse: SparseObj| Ok(sparse.0.address()?))
        .method(c"stream", |sparse: SparseObj| Ok(Obj::new(sparse.0.stream().clone())));
    Obj::<Csr>::define_class(sparse)?
        .method(c"rows", |matrix: Obj<Csr>| Ok(matrix.rows))
        .method(c"columns", |matrix: Obj<Csr>| Ok(matrix.columns))
        .method(c"nnz", |matrix: Obj<Csr>| Ok(matrix.entries()));
    namespaces
        .native
        .function(c"blas_new", |stream: StreamObj| Ok(Obj::new(Blas::new((*stream).clone())?)))
        .function(c"sparse_new", |stream: StreamObj| Ok(Obj::new(Sparse::new((*stream).clone())?)))
        .function(c"gemv", gemv)
        .function(c"gemm", gemm)
        .function(c"csr", csr)
        .function(c"spmv", spmv);
    Ok(())
}
