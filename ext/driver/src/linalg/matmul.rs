//! Products of tensors, as calls of cuBLAS that read each view where it lies.

use sgc_element::Scalar;

use super::gemm::{Gemm, Matrix, PRODUCT_TYPES};
use super::{Blas, Vector};
use crate::error::fail;
use crate::{Number, Result, Stream, Strided};

/// A leading dimension: its size, and its stride in each of the three tensors.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Batch {
    size: u64,
    strides: [u64; 3],
}

/// `c = a * b` for each index of the leading dimensions, which the three tensors share.
pub fn matmul([a, b, c]: [&Strided; 3], stream: Option<&Stream>) -> Result<()> {
    check([a, b, c])?;
    if c.shape.contains(&0) || a.shape.contains(&0) {
        return c.fill(0, stream);
    }
    let blas = Blas::of(a.context())?;
    let (a, b) = (readable(a, stream)?, readable(b, stream)?);
    match matrix(c).filter(|_| !c.repeats_elements() && !c.overlaps(&a) && !c.overlaps(&b)) {
        None => {
            let between = c.blank(stream)?;
            multiply(&blas, [&a, &b, &between], stream)?;
            c.copy_from(&between, stream)
        }
        Some(it) if it.is_transposed => multiply(&blas, [&transposed(&b), &transposed(&a), &transposed(c)], stream),
        Some(_) => multiply(&blas, [&a, &b, c], stream),
    }
}

fn vector(tensor: &Strided, name: &'static str) -> Vector {
    Vector { name, region: tensor.region.clone(), element: tensor.element }
}

fn check([a, b, c]: [&Strided; 3]) -> Result<()> {
    vector(a, "the left factor").check_type(PRODUCT_TYPES)?;
    vector(b, "the right factor").check_type(&[a.element])?;
    let results = [a.element, Scalar::Float];
    vector(c, "the result").check_type(if a.element.size() == 2 { &results } else { &results[..1] })?;
    match [&a.shape[..], &b.shape, &c.shape] {
        [[x @ .., m, k], [y @ .., inner, n], [z @ .., rows, columns]]
            if (x, y, k, m, n) == (z, z, inner, rows, columns) => {}
        _ => fail!(Argument, "{:?} times {:?} does not give {:?}", a.shape, b.shape, c.shape),
    }
    [b, c].iter().try_for_each(|it| it.region.resource.check_reachable(a.context()))
}

fn last_two(values: &[u64]) -> [u64; 2] {
    *values.last_chunk().expect("the shapes were checked")
}

/// `None` unless the elements of its rows, or of its columns, lie side by side.
fn matrix(tensor: &Strided) -> Option<Matrix> {
    let ([rows, columns], [down, across]) = (last_two(&tensor.shape), last_two(&tensor.strides));
    let pitch = |lines, length, between_lines, along| match lines {
        _ if length > 1 && along != 1 => None,
        1 => Some(length),
        _ => (between_lines >= length).then_some(between_lines),
    };
    let by_rows = pitch(rows, columns, down, across).map(|pitch| (false, pitch));
    let (is_transposed, pitch) = by_rows.or_else(|| Some((true, pitch(columns, rows, across, down)?)))?;
    Some(Matrix { address: tensor.region.address(), element: tensor.element, is_transposed, pitch, stride: 0 })
}

/// The tensor, or a copy that cuBLAS can read. What is repeated along a leading dimension is copied once.
fn readable(tensor: &Strided, stream: Option<&Stream>) -> Result<Strided> {
    if matrix(tensor).is_some() {
        return Ok(tensor.clone());
    }
    let repeated = || (0..tensor.shape.len() - 2).filter(|&axis| tensor.strides[axis] == 0);
    let mut once = tensor.clone();
    repeated().for_each(|axis| once.shape[axis] = 1);
    let mut copy = once.gathered(stream)?;
    repeated().for_each(|axis| (copy.shape[axis], copy.strides[axis]) = (tensor.shape[axis], 0));
    Ok(copy)
}

fn transposed(tensor: &Strided) -> Strided {
    let (mut turned, last) = (tensor.clone(), tensor.shape.len() - 1);
    turned.shape.swap(last - 1, last);
    turned.strides.swap(last - 1, last);
    turned
}

/// The fewest leading dimensions that describe the work, innermost first.
fn batches(tensors: [&Strided; 3]) -> Vec<Batch> {
    let mut batches: Vec<Batch> = Vec::new();
    for (axis, &size) in tensors[2].shape.iter().enumerate().rev().skip(2).filter(|&(_, &size)| size > 1) {
        let strides = tensors.map(|tensor| tensor.strides[axis]);
        match batches.last_mut() {
            Some(inner) if inner.strides.map(|stride| stride * inner.size) == strides => inner.size *= size,
            _ => batches.push(Batch { size, strides }),
        }
    }
    batches
}

fn multiply(blas: &Blas, tensors @ [a, b, c]: [&Strided; 3], stream: Option<&Stream>) -> Result<()> {
    let ([m, k], [_, n]) = (last_two(&a.shape), last_two(&b.shape));
    let matrices = tensors.map(|tensor| matrix(tensor).expect("each was made readable"));
    let inputs = [vector(a, "a"), vector(b, "b")];
    let (alpha, beta) = (inputs[0].factor(Number::Integer(1))?, inputs[0].factor(Number::Integer(0))?);
    let mut gemm = Gemm { matrices, m, n, k, alpha, beta, count: 1 };
    let mut batches = batches(tensors);
    // Matrices that follow one another, and have one right factor, are one tall matrix.
    let stacked = [m * matrices[0].pitch, 0, m * matrices[2].pitch];
    if !matrices[0].is_transposed && batches.first().is_some_and(|inner| inner.strides == stacked) {
        gemm.m *= batches.remove(0).size;
    }
    // A call covers one dimension, so it takes the longest.
    batches.sort_by_key(|batch| batch.size);
    if let Some(Batch { size, strides }) = batches.pop() {
        gemm.count = size;
        gemm.matrices.iter_mut().zip(strides).for_each(|(matrix, stride)| matrix.stride = stride);
    }
    (0..batches.iter().map(|batch| batch.size).product()).try_for_each(|mut rest: u64| {
        let mut part = gemm;
        for Batch { size, strides } in &batches {
            for (matrix, stride) in part.matrices.iter_mut().zip(strides) {
                matrix.address += rest % size * stride * matrix.element.size() as u64;
            }
            rest /= size;
        }
        // SAFETY: every element of the three lies within its tensor's region, as `Strided::new` has checked.
        blas.submit_product("matmul", inputs.each_ref(), &c.region, stream, |handle| unsafe { part.call(handle) })
    })
}
