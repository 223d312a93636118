//! Device memory to and from other libraries: by its address, or as DLPack 1's `DLManagedTensorVersioned`.

use std::ffi::c_void;

use magnus::Value;
use magnus::value::BoxValue;
use sgc_driver::{DeviceLoan, Region};
use sgc_element::Scalar;

use super::element_type::ElementType;
use super::memory::current_stream_for;
use super::place::Place;
use super::tensor::Tensor;
use super::{StreamObj, place};
use crate::convert::{integer, size};
use crate::error::{Result, fail};
use crate::ruby::{Define, Obj};
use crate::{Namespaces, scope};

const VERSION: [u32; 2] = [1, 0];
const CUDA: i32 = 2;
const CUDA_MANAGED: i32 = 13;
const READ_ONLY: u64 = 1;
const MOST_DIMENSIONS: i32 = 64;
/// Each `DLDataTypeCode`, with the types that it has in each width.
const TYPE_CODES: [(u8, &[Scalar]); 5] = {
    use Scalar::*;
    [
        (0, &[Int8, Int16, Int32, Int64]),
        (1, &[UInt8, UInt16, UInt32, UInt64]),
        (2, &[Half, Float, Double]),
        (4, &[BFloat16]),
        (6, &[Bool]),
    ]
};

type Deleter = unsafe extern "C" fn(*mut Managed);

/// `DLManagedTensorVersioned`, with its `DLTensor` from `data` on.
#[repr(C)]
struct Managed {
    version: [u32; 2],
    manager: *mut c_void,
    deleter: Option<Deleter>,
    flags: u64,
    data: u64,
    device_type: i32,
    device: i32,
    rank: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// What `Managed` points to, behind it in one allocation. All of it may be dropped on any thread.
#[repr(C)]
struct Export(Managed, Vec<i64>, DeviceLoan);

unsafe extern "C" fn delete_export(managed: *mut Managed) {
    // SAFETY: DLPack has the consumer call this once, with the address that `export` made.
    drop(unsafe { Box::from_raw(managed.cast::<Export>()) });
}

fn export(tensor: Tensor, stream: Option<StreamObj>) -> Result<usize> {
    let (region, scalar) = (&tensor.span.place.region, tensor.span.element.scalar);
    let stream = stream.map_or_else(|| current_stream_for(region), |given| Ok(Some((*given).clone())))?;
    let loan = region.lend_on(stream.as_deref())?;
    let (shape, strides) = tensor.elements.layout();
    let sizes: Vec<_> = shape.iter().chain(strides).map(|&number| number as i64).collect();
    let managed = Managed {
        version: VERSION,
        manager: std::ptr::null_mut(),
        deleter: Some(delete_export),
        flags: 0,
        data: if region.remaining() == 0 { 0 } else { region.address() },
        device_type: if region.is_managed() { CUDA_MANAGED } else { CUDA },
        device: region.context().map_or(0, |context| context.device().ordinal()),
        rank: shape.len() as i32,
        type_code: TYPE_CODES.iter().find(|(_, types)| types.contains(&scalar)).expect("every type has a code").0,
        bits: scalar.size() as u8 * 8,
        lanes: 1,
        shape: sizes.as_ptr(),
        strides: sizes[shape.len()..].as_ptr(),
        byte_offset: 0,
    };
    Ok(Box::into_raw(Box::new(Export(managed, sizes, loan))) as usize)
}

/// The address is one that the program vouches for.
fn managed_at<'a>(address: Value) -> Result<&'a Managed> {
    let pointer = integer::<usize>(address, "the address")? as *const Managed;
    if pointer.is_null() || !pointer.is_aligned() {
        fail!(Argument, "no DLPack tensor can be at address {pointer:p}");
    }
    // SAFETY: see above. Every version of the structure starts with its number, and so far only that is read.
    let [major, minor] = unsafe { pointer.cast::<[u32; 2]>().read() };
    if major != VERSION[0] {
        fail!(Argument, "it is no DLManagedTensorVersioned of DLPack 1: its version reads {major}.{minor}");
    }
    // SAFETY: that version has this layout, and its owner keeps it until its deleter is called.
    Ok(unsafe { &*pointer })
}

/// The first element's address, the type, the shape, and the strides if there are any.
type Description = (u64, Value, Vec<i64>, Option<Vec<i64>>);

fn describe(address: Value) -> Result<Description> {
    let it @ &Managed { type_code, bits, lanes, device_type, rank, .. } = managed_at(address)?;
    if ![CUDA, CUDA_MANAGED].contains(&device_type) {
        fail!(Argument, "the tensor is not in CUDA memory: its DLDeviceType is {device_type}");
    }
    if it.flags & READ_ONLY != 0 {
        fail!(Argument, "the tensor is read-only, and a CUTensor never is; export a copy");
    }
    if !(0..=MOST_DIMENSIONS).contains(&rank) || (rank > 0 && it.shape.is_null()) {
        fail!(Argument, "the tensor has {rank} dimensions, and a shape at {:p}", it.shape);
    }
    let mut types = TYPE_CODES.iter().filter(|(code, _)| *code == type_code && lanes == 1).flat_map(|it| it.1);
    let Some(&scalar) = types.find(|scalar| scalar.size() * 8 == usize::from(bits)) else {
        fail!(Type, "sgc-cuda has no element type for DLDataTypeCode {type_code} with {lanes} lanes of {bits} bits");
    };
    // SAFETY: DLPack has one number there for each dimension.
    let read = |numbers: *const i64| (0..rank as usize).map(|axis| unsafe { numbers.add(axis).read() }).collect();
    let strides = (!it.strides.is_null()).then(|| read(it.strides));
    Ok((it.data.wrapping_add(it.byte_offset), ElementType::sized(scalar).name.symbol(), read(it.shape), strides))
}

/// Calls another library's deleter when it is dropped.
struct Import(usize, Option<Deleter>);

impl Drop for Import {
    fn drop(&mut self) {
        // Python's deleters wait for its own lock, and others for the device, so Ruby must not wait for them.
        if let Self(address, Some(deleter)) = *self {
            // SAFETY: the gem owns the structure, and this runs once.
            sgc_driver::run_apart(move || unsafe { deleter(address as *mut Managed) });
        }
    }
}

fn borrow<T: 'static>(
    first: Value,
    element: ElementType,
    count: Value,
    keep: impl FnOnce() -> T,
) -> Result<Obj<Place>> {
    let (address, count) = (integer(first, "the address")?, size(count, element.scalar.size(), "the extent")?);
    place::check_alignment(address, element.into())?;
    Ok(Place::wrap(Region::borrowed(&scope::context()?, address, count * element.width(), keep)?, Some(element.into())))
}

fn import(first: Value, element: ElementType, count: Value, address: Value) -> Result<Obj<Place>> {
    let managed = managed_at(address)?;
    borrow(first, element, count, || Import(std::ptr::from_ref(managed) as usize, managed.deleter))
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    namespaces
        .native
        .function(c"borrow", |first: Value, element: ElementType, count: Value, owner: Value| {
            borrow(first, element, count, || BoxValue::new(owner))
        })
        .function(c"export_dlpack", export)
        .function(c"describe_dlpack", describe)
        .function(c"import_dlpack", import);
    Ok(())
}
