//! The matrices, vectors and factors of a call: checked when it is made, and reached when it runs.

use std::slice;

use cudarc::cublas::sys::cudaDataType_t::{CUDA_R_16BF, CUDA_R_16F, CUDA_R_32F, CUDA_R_64F};
use sgc_element::{Number, Scalar};

use super::{Call, Stopped};
use crate::abi::Word;
use crate::address_space::{AddressSpace, Reference};
use crate::memory::{READ, READ_WRITE};
use crate::status::{INVALID_VALUE, NOT_SUPPORTED, Status, require};

/// The element type that a `cudaDataType_t` names.
pub fn real(code: u32) -> Status<Scalar> {
    let known = [
        (CUDA_R_32F, Scalar::Float),
        (CUDA_R_64F, Scalar::Double),
        (CUDA_R_16F, Scalar::Half),
        (CUDA_R_16BF, Scalar::BFloat16),
    ];
    known.into_iter().find(|&(name, _)| name as u32 == code).map(|(_, scalar)| scalar).ok_or(NOT_SUPPORTED)
}

/// The one type, float or double, that all these codes name.
pub fn common_real<const N: usize>(codes: [u32; N]) -> Status<Scalar> {
    let scalar = real(codes[0])?;
    require(codes == [codes[0]; N] && matches!(scalar, Scalar::Float | Scalar::Double), NOT_SUPPORTED)?;
    Ok(scalar)
}

pub fn count(value: i64) -> Status<usize> {
    value.try_into().map_err(|_| INVALID_VALUE)
}

/// The bits of the nearest value. What is too large becomes infinite.
pub fn rounded(element: Scalar, value: f64) -> u64 {
    let encode = |value| element.encode(Number::Float(value));
    encode(value).or_else(|_| encode(f64::INFINITY.copysign(value))).expect("every real type has infinities")
}

/// Column-major, with `pitch` elements from one column to the next. A vector is one row.
#[derive(Clone, Copy)]
pub struct Shape {
    pub element: Scalar,
    pub rows: usize,
    pub columns: usize,
    pitch: usize,
}

impl Shape {
    pub fn matrix(element: Scalar, rows: i64, columns: i64, pitch: i64) -> Status<Self> {
        require(pitch >= rows.max(1), INVALID_VALUE)?;
        Ok(Self { element, rows: count(rows)?, columns: count(columns)?, pitch: count(pitch)? })
    }

    pub fn vector(element: Scalar, length: i64, step: i64) -> Status<Self> {
        require(step > 0, NOT_SUPPORTED)?;
        Self::matrix(element, 1, length, step)
    }

    pub fn len(self) -> usize {
        self.rows * self.columns
    }

    fn bytes(self) -> Option<usize> {
        if self.rows == 0 || self.columns == 0 {
            return Some(0);
        }
        (self.columns - 1).checked_mul(self.pitch)?.checked_add(self.rows)?.checked_mul(self.element.size())
    }
}

#[derive(Clone, Copy)]
pub struct Operand {
    /// `None` when it has no elements.
    memory: Option<Reference>,
    is_output: bool,
    pub shape: Shape,
}

impl Operand {
    /// For use while the routine runs, which keeps the machine locked and frees nothing.
    pub fn open(self, memory: &mut AddressSpace) -> Result<View, Stopped> {
        let start = self.memory.map(|it| memory.bytes(it, "a library call").ok_or(Stopped::MemoryGone)).transpose()?;
        if let Some(output) = self.memory.filter(|_| self.is_output) {
            memory.note_written(output, 0..self.shape.bytes().unwrap_or(0));
        }
        Ok(View { start: start.unwrap_or_default(), shape: self.shape })
    }
}

/// An operand's elements, numbered column by column. Views may overlap, so none lends out its bytes.
pub struct View {
    start: *mut u8,
    pub shape: Shape,
}

impl View {
    fn with_bytes<T>(&self, index: usize, access: impl FnOnce(&mut [u8]) -> T) -> T {
        let Shape { element, rows, pitch, .. } = self.shape;
        assert!(index < self.shape.len());
        let at = if pitch == rows { index } else { index / rows * pitch + index % rows };
        // SAFETY: the allocation is alive, the whole shape was checked to lie within it, and this is the only borrow.
        access(unsafe { slice::from_raw_parts_mut(self.start.add(at * element.size()), element.size()) })
    }

    pub fn number(&self, index: usize) -> Number {
        self.shape.element.decode(self.with_bytes(index, |bytes| sgc_element::load(bytes)))
    }

    pub fn get(&self, index: usize) -> f64 {
        self.number(index).to_f64()
    }

    pub fn set(&self, index: usize, value: f64) {
        self.with_bytes(index, |bytes| sgc_element::store(bytes, rounded(self.shape.element, value)));
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        (0..self.shape.len()).map(|index| self.get(index))
    }

    /// Sets an element to `product + beta * old`. A `beta` of zero clears even a NaN.
    pub fn accumulate(&self, index: usize, product: f64, beta: f64) {
        self.set(index, if beta == 0.0 { product } else { beta.mul_add(self.get(index), product) });
    }
}

/// An `alpha` or a `beta`. The host's is read by the call, and the device's by the routine.
#[derive(Clone, Copy)]
pub enum Factor {
    Host(f64),
    Device(Operand),
}

impl Factor {
    pub fn get(self, memory: &mut AddressSpace) -> Result<f64, Stopped> {
        match self {
            Self::Host(value) => Ok(value),
            Self::Device(operand) => Ok(operand.open(memory)?.get(0)),
        }
    }
}

impl Call {
    pub fn input(&mut self, address: usize, shape: Shape) -> Status<Operand> {
        self.operand(address, shape, READ)
    }

    pub fn output(&mut self, address: usize, shape: Shape) -> Status<Operand> {
        self.operand(address, shape, READ_WRITE)
    }

    pub fn factor(&mut self, pointer: Word, element: Scalar) -> Status<Factor> {
        if self.device_pointers {
            return self.input(pointer.integer(), Shape::vector(element, 1, 1)?).map(Factor::Device);
        }
        let mut bytes = [0; 8];
        pointer.input().copy_to(&mut bytes[..element.size()])?;
        Ok(Factor::Host(element.decode(u64::from_le_bytes(bytes)).to_f64()))
    }

    fn operand(&mut self, address: usize, shape: Shape, access: u32) -> Status<Operand> {
        let bytes = shape.bytes().ok_or(INVALID_VALUE)?;
        if bytes == 0 {
            return Ok(Operand { memory: None, is_output: false, shape });
        }
        require(address.is_multiple_of(shape.element.size()), INVALID_VALUE)?;
        let memory = self.machine.memory.span(address, bytes)?;
        self.machine.check_reach(self.target.context, memory, access)?;
        Ok(Operand { memory: Some(memory), is_output: access == READ_WRITE, shape })
    }
}
