//! cuBLAS. As there, an `alpha` of zero leaves the inputs of `axpy` and of a product unread.

#![allow(clippy::too_many_arguments, reason = "these have cuBLAS's signatures")]

use std::sync::{Arc, OnceLock};

use cudarc::cublas::sys::cublasComputeType_t::{CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_64F};
use sgc_element::Scalar;

use super::operand::{Factor, Operand, Shape, View, common_real, count, real, rounded};
use super::{Call, Stopped};
use crate::abi::{Handle, Word};
use crate::address_space::AddressSpace;
use crate::machine::{initialized, wait};
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, STREAM_CAPTURE_UNSUPPORTED, Status, UNKNOWN, require};

pub fn set_pointer_mode(handle: Handle, mode: u32) -> Status {
    require(mode <= 1, INVALID_VALUE)?;
    initialized()?.libraries.sessions.get_mut(handle)?.device_pointers = mode == 1;
    Ok(())
}

pub fn set_workspace(handle: Handle, address: usize, bytes: usize) -> Status {
    require(address.is_multiple_of(256), INVALID_VALUE)?;
    initialized()?.libraries.sessions.get_mut(handle)?.workspace = Some((address, bytes));
    Ok(())
}

/// The start of a matrix product, and its workspace. Without one, cuBLAS may add allocation nodes to a capture, which the
/// simulated graphs do not have.
fn on_matrices(handle: Handle) -> Status<(Call, Option<Operand>)> {
    let mut call = Call::on(handle)?;
    require(call.workspace.is_some() || call.target.capture.is_none(), NOT_SUPPORTED)?;
    let given = call.workspace;
    let whole = |(address, bytes)| call.output(address, Shape::vector(Scalar::UInt8, bytes as i64, 1)?);
    let workspace = given.map(whole).transpose()?;
    Ok((call, workspace))
}

/// An address, a `cudaDataType_t` and a step.
type Vector = (usize, u32, i64);
/// A pointer to one number, and its `cudaDataType_t`.
type Single = (Word, u32);
/// An address, a `cudaDataType_t`, a pitch, and the stride from one matrix to the next.
type Matrices = (usize, u32, i64, i64);

/// The start of a routine on `n` elements of each vector, all of one type. It writes the last if `is_updated`.
fn on_vectors<const N: usize>(
    handle: Handle,
    n: i64,
    vectors: [Vector; N],
    other_types: [u32; 2],
    is_updated: bool,
) -> Status<(Call, Scalar, [Operand; N])> {
    let mut call = Call::on(handle)?;
    let element = common_real(other_types)?;
    let mut operands = Vec::new();
    for (address, own_type, step) in vectors {
        let shape = Shape::vector(common_real([own_type, other_types[0]])?, n, step)?;
        let is_output = is_updated && operands.len() + 1 == N;
        operands.push(if is_output { call.output(address, shape) } else { call.input(address, shape) }?);
    }
    Ok((call, element, std::array::from_fn(|index| operands[index])))
}

pub fn axpy(handle: Handle, n: i64, (alpha, alpha_type): Single, vectors: [Vector; 2], precision: u32) -> Status {
    let (mut call, element, [x, y]) = on_vectors(handle, n, vectors, [alpha_type, precision], true)?;
    let alpha = call.factor(alpha, element)?;
    // A GPU rounds once, and so it must not be rounded to a double first.
    let fused = move |alpha: f64, x: f64, y: f64| match element {
        Scalar::Float => (alpha as f32).mul_add(x as f32, y as f32).into(),
        _ => alpha.mul_add(x, y),
    };
    call.submit(move |memory| {
        let (alpha, x, y) = (alpha.get(memory)?, x.open(memory)?, y.open(memory)?);
        if alpha != 0.0 {
            (0..y.shape.len()).for_each(|index| y.set(index, fused(alpha, x.get(index), y.get(index))));
        }
        Ok(())
    });
    Ok(())
}

pub fn scal(handle: Handle, n: i64, (alpha, alpha_type): Single, x: Vector, precision: u32) -> Status {
    let (mut call, element, [x]) = on_vectors(handle, n, [x], [alpha_type, precision], true)?;
    let alpha = call.factor(alpha, element)?;
    call.submit(move |memory| {
        let (alpha, x) = (alpha.get(memory)?, x.open(memory)?);
        (0..x.shape.len()).for_each(|index| x.set(index, alpha * x.get(index)));
        Ok(())
    });
    Ok(())
}

pub fn dot(handle: Handle, n: i64, vectors: [Vector; 2], (result, result_type): Single, precision: u32) -> Status {
    let (call, element, [x, y]) = on_vectors(handle, n, vectors, [result_type, precision], false)?;
    reduce(call, element, result, move |memory| Ok(inner_product(&x.open(memory)?, &y.open(memory)?)))
}

pub fn nrm2(handle: Handle, n: i64, x: Vector, (result, result_type): Single, precision: u32) -> Status {
    let (call, element, [x]) = on_vectors(handle, n, [x], [result_type, precision], false)?;
    reduce(call, element, result, move |memory| {
        let x = x.open(memory)?;
        let squares = inner_product(&x, &x);
        // The length may be in range where its square is not.
        Ok(if squares.is_normal() { squares.sqrt() } else { x.values().fold(0.0, f64::hypot) })
    })
}

fn inner_product(x: &View, y: &View) -> f64 {
    x.values().zip(y.values()).fold(0.0, |sum, (x, y)| sum + x * y)
}

/// Delivers a number: in stream order to the device, or after a wait to the host.
fn reduce(
    mut call: Call,
    element: Scalar,
    result: Word,
    compute: impl Fn(&mut AddressSpace) -> Result<f64, Stopped> + Send + Sync + 'static,
) -> Status {
    if call.device_pointers {
        let result = call.output(result.integer(), Shape::vector(element, 1, 1)?)?;
        call.submit(move |memory| compute(memory).and_then(|value| result.open(memory).map(|it| it.set(0, value))));
        return Ok(());
    }
    result.output().check()?;
    let own = call.target.capture;
    call.machine.invalidate_captures(STREAM_CAPTURE_UNSUPPORTED, |capture, _| Some(capture) == own)?;
    let answer = Arc::new(OnceLock::new());
    let filled = answer.clone();
    let ticket = call.submit(move |memory| compute(memory).map(|value| _ = filled.set(value)));
    wait(call.machine, ticket.as_slice()).check_health()?;
    let bytes = rounded(element, *answer.get().ok_or(UNKNOWN)?).to_le_bytes();
    (0..element.size()).try_for_each(|index| result.output().set_at(index, bytes[index]))
}

/// `cublasSgemv` for a `SIZE` of 4 bytes, and `cublasDgemv` for 8.
pub fn gemv<const SIZE: usize>(
    handle: Handle,
    operation: u32,
    m: i64,
    n: i64,
    alpha: Word,
    a: usize,
    a_pitch: i64,
    x: usize,
    x_step: i64,
    beta: Word,
    y: usize,
    y_step: i64,
) -> Status {
    let (mut call, workspace) = on_matrices(handle)?;
    let element = if SIZE == 8 { Scalar::Double } else { Scalar::Float };
    let transposed = is_transposed(operation)?;
    let (outer, inner) = if transposed { (n, m) } else { (m, n) };
    let product = Product {
        alpha: call.factor(alpha, element)?,
        beta: call.factor(beta, element)?,
        left: (call.input(a, Shape::matrix(element, m, n, a_pitch)?)?, transposed),
        right: (call.input(x, Shape::vector(element, inner, x_step)?)?, true),
        sum: call.output(y, Shape::vector(element, outer, y_step)?)?,
        workspace,
    };
    // Unlike gemm, it leaves the result unscaled when there is nothing to add.
    if inner > 0 {
        call.submit(move |memory| product.run(memory));
    }
    Ok(())
}

pub fn gemm(
    handle: Handle,
    [a_operation, b_operation]: [u32; 2],
    [m, n, k, products]: [i64; 4],
    [alpha, beta]: [Word; 2],
    [a, b, c]: [Matrices; 3],
    precision: u32,
) -> Status {
    let (mut call, workspace) = on_matrices(handle)?;
    let (element, result) = (real(a.1)?, real(c.1)?);
    let (factors, expected) = match element {
        Scalar::Double => (Scalar::Double, CUBLAS_COMPUTE_64F),
        _ => (Scalar::Float, CUBLAS_COMPUTE_32F),
    };
    require(b.1 == a.1 && [element, factors].contains(&result) && precision == expected as u32, NOT_SUPPORTED)?;
    let (alpha, beta) = (call.factor(alpha, factors)?, call.factor(beta, factors)?);
    let product = |index: usize| {
        let locate = |(address, code, pitch, stride): Matrices, rows, columns| -> Status<(usize, Shape)> {
            let shape = Shape::matrix(real(code)?, rows, columns, pitch)?;
            Ok((address.wrapping_add(count(stride)?.wrapping_mul(index * shape.element.size())), shape))
        };
        let mut side = |matrices, operation, rows, columns| -> Status<Side> {
            let transposed = is_transposed(operation)?;
            let (address, shape) =
                if transposed { locate(matrices, columns, rows) } else { locate(matrices, rows, columns) }?;
            Ok((call.input(address, shape)?, transposed))
        };
        let (left, right, (address, shape)) =
            (side(a, a_operation, m, k)?, side(b, b_operation, k, n)?, locate(c, m, n)?);
        Ok(Product { alpha, beta, left, right, sum: call.output(address, shape)?, workspace })
    };
    let products = (0..count(products)?).map(product).collect::<Status<Vec<_>>>()?;
    call.submit(move |memory| products.iter().try_for_each(|product| product.run(memory)));
    Ok(())
}

/// A real matrix's conjugate transpose is its transpose.
fn is_transposed(operation: u32) -> Status<bool> {
    require(operation <= 2, INVALID_VALUE).map(|()| operation != 0)
}

/// A matrix, and whether it is to be transposed.
type Side = (Operand, bool);

/// `sum = alpha * left * right + beta * sum`
struct Product {
    alpha: Factor,
    beta: Factor,
    left: Side,
    right: Side,
    sum: Operand,
    workspace: Option<Operand>,
}

impl Product {
    fn run(&self, memory: &mut AddressSpace) -> Result<(), Stopped> {
        self.workspace.map(|it| it.open(memory)).transpose()?;
        let (alpha, beta, sum) = (self.alpha.get(memory)?, self.beta.get(memory)?, self.sum.open(memory)?);
        let mut products = vec![0.0; sum.shape.len()];
        if alpha != 0.0 && !products.is_empty() {
            Widened::of(self.left, memory)?.multiply(alpha, &Widened::of(self.right, memory)?, &mut products);
        }
        products.into_iter().enumerate().for_each(|(index, product)| sum.accumulate(index, product, beta));
        Ok(())
    }
}

/// A copy of a matrix in doubles. The extents and strides are of rows and then columns, after any transposing.
struct Widened {
    values: Vec<f64>,
    extents: [usize; 2],
    strides: [isize; 2],
}

impl Widened {
    fn of((operand, transposed): Side, memory: &mut AddressSpace) -> Result<Self, Stopped> {
        let Shape { rows, columns, .. } = operand.shape;
        let (extents, strides) =
            if transposed { ([columns, rows], [rows as isize, 1]) } else { ([rows, columns], [1, rows as isize]) };
        Ok(Self { values: operand.open(memory)?.values().collect(), extents, strides })
    }

    fn multiply(&self, alpha: f64, right: &Self, products: &mut [f64]) {
        let ([m, k], [inner, n]) = (self.extents, right.extents);
        assert!(k == inner && products.len() == m * n);
        let (a, b, c) = (self.values.as_ptr(), right.values.as_ptr(), products.as_mut_ptr());
        let ([a_rows, a_columns], [b_rows, b_columns]) = (self.strides, right.strides);
        // SAFETY: each of the three is a dense matrix of these extents and strides, and the result is borrowed alone.
        unsafe {
            matrixmultiply::dgemm(m, k, n, alpha, a, a_rows, a_columns, b, b_rows, b_columns, 0.0, c, 1, m as isize);
        }
    }
}
