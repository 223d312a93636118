//! Tensor maps, which tell Hopper's copy engine how to move a tensor's tiles.

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
use cudarc::driver::sys::CUtensorMapDataType::*;
use sgc_element::Scalar;

use super::{Argument, Strided};
use crate::error::{Attempt, fail};
use crate::{Region, Result, api};

/// The engine moves this many bytes as one.
const UNIT: u64 = 16;
const LARGEST_BOX: u64 = 256;

#[repr(C, align(128))]
struct Encoded([u8; 128]);

pub struct TensorMap {
    encoded: Box<Encoded>,
    memory: [Region; 1],
}

impl TensorMap {
    /// The box is in the order of the tensor's shape. `swizzle` is in bytes, or zero.
    pub fn tiled(tensor: &Strided, tile: &[u64], swizzle: u64) -> Result<Self> {
        let Strided { region, element, shape, strides } = tensor;
        region.check()?;
        let Some(context) = region.context() else { fail!(Type, "a tensor map needs device memory") };
        if context.device().attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as u32)? < 9 {
            fail!(code::NOT_SUPPORTED, "tensor maps need a device of compute capability 9.0 or later");
        }
        let width = element.size() as u64;
        let pitches: Vec<_> = strides.iter().rev().skip(1).map(|stride| stride.saturating_mul(width)).collect();
        check_tensor(tensor, &pitches)?;
        check_box(tile, shape.len(), width, swizzle)?;
        let (sizes, steps): (Vec<_>, _) = (shape.iter().rev().copied().collect(), vec![1; shape.len()]);
        let tile: Vec<_> = tile.iter().rev().map(|&size| size as u32).collect();
        let (mut encoded, swizzle) = (Box::new(Encoded([0; 128])), swizzle.checked_ilog2().map_or(0, |bits| bits - 4));
        // With one dimension there are no pitches, but the driver still wants an address that it could read.
        let pitches = [pitches, vec![0]].concat();
        let _entered = context.core.enter_in_turn()?;
        // SAFETY: the map is aligned and has room, and each list is as long as the rank asks. The memory is only named.
        unsafe {
            let (map, rank, start) = (encoded.0.as_mut_ptr().cast(), sizes.len() as u32, region.address() as _);
            let [sizes, pitches] = [&sizes, &pitches].map(|it| it.as_ptr());
            api::cuTensorMapEncodeTiled(
                map,
                data_type(*element),
                rank,
                start,
                sizes,
                pitches,
                tile.as_ptr(),
                steps.as_ptr(),
                0,
                swizzle,
                0,
                0,
            )
        }
        .to("encode a tensor map")?;
        Ok(Self { encoded, memory: [region.clone()] })
    }

    pub fn argument(&self) -> Argument<'_> {
        Argument::Struct(&self.encoded.0, &self.memory)
    }
}

/// The engine only moves bits, so a type that it lacks goes as another of its size.
fn data_type(element: Scalar) -> u32 {
    (match element {
        Scalar::Bool | Scalar::Int8 | Scalar::UInt8 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        Scalar::Int16 | Scalar::UInt16 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        Scalar::Int32 => CU_TENSOR_MAP_DATA_TYPE_INT32,
        Scalar::UInt32 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        Scalar::Int64 => CU_TENSOR_MAP_DATA_TYPE_INT64,
        Scalar::UInt64 => CU_TENSOR_MAP_DATA_TYPE_UINT64,
        Scalar::Half => CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        Scalar::BFloat16 => CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        Scalar::Float => CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        Scalar::Double => CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
    }) as u32
}

fn check_tensor(Strided { region, shape, strides, .. }: &Strided, pitches: &[u64]) -> Result<()> {
    if !(1..=5).contains(&shape.len()) {
        fail!(Argument, "a tensor map has 1 to 5 dimensions, not {}", shape.len());
    }
    if shape.iter().any(|size| !(1..=1 << 32).contains(size)) {
        fail!(Argument, "each size of a mapped tensor must be 1 to 2**32, unlike {shape:?}");
    }
    if strides.last() != Some(&1) && shape.last() != Some(&1) {
        fail!(Argument, "the last dimension of a mapped tensor must have stride 1, unlike {strides:?}; use contiguous");
    }
    if !region.address().is_multiple_of(UNIT) {
        fail!(Argument, "a mapped tensor must start at a multiple of {UNIT} bytes, not at {:#x}", region.address());
    }
    match pitches.iter().find(|&&pitch| !pitch.is_multiple_of(UNIT) || pitch >= 1 << 40) {
        Some(pitch) => fail!(Argument, "each outer stride must be a multiple of {UNIT} bytes below 2**40, not {pitch}"),
        None => Ok(()),
    }
}

fn check_box(tile: &[u64], rank: usize, width: u64, swizzle: u64) -> Result<()> {
    if tile.len() != rank || tile.iter().any(|size| !(1..=LARGEST_BOX).contains(size)) {
        fail!(Argument, "box: needs {rank} sizes of 1 to {LARGEST_BOX}, unlike {tile:?}");
    }
    let row = tile[rank - 1] * width;
    if !row.is_multiple_of(UNIT) {
        fail!(Argument, "a row of the box must be a multiple of {UNIT} bytes, not {row}");
    }
    if ![0, 32, 64, 128].contains(&swizzle) {
        fail!(Argument, "swizzle: is nil, 32, 64 or 128, not {swizzle}");
    }
    if swizzle > 0 && row > swizzle {
        fail!(Argument, "a row of the box has {row} bytes, more than its swizzle of {swizzle}");
    }
    Ok(())
}
