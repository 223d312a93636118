//! Textures: a copy of a tensor in the device's own layout, which kernels read through its sampling hardware.

use std::rc::Rc;

use cudarc::driver::sys::CUaddress_mode::*;
use cudarc::driver::sys::CUarray_format::*;
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUfilter_mode::{CU_TR_FILTER_MODE_LINEAR, CU_TR_FILTER_MODE_POINT};
use cudarc::driver::sys::CUmemorytype::{CU_MEMORYTYPE_ARRAY, CU_MEMORYTYPE_UNIFIED};
use cudarc::driver::sys::{
    CU_TRSF_NORMALIZED_COORDINATES, CU_TRSF_READ_AS_INTEGER, CUDA_ARRAY3D_DESCRIPTOR, CUDA_MEMCPY3D,
    CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC, CUarray_format, CUarray_st,
};
use sgc_element::Scalar;

use super::Argument;
use crate::context::{Handle, Release, Task};
use crate::error::{Attempt, fail, output};
use crate::memory::reclaim;
use crate::queue::{Location, Owner, Queues, Resource, User, Work};
use crate::{Context, Error, Region, Result, Stream, api, code};

/// What lies beyond a texture's edge.
#[derive(Clone, Copy, PartialEq)]
pub enum Edge {
    Wrap,
    Clamp,
    Mirror,
    Border,
}

#[derive(Clone)]
pub struct Sampling {
    pub element: Scalar,
    pub channels: u32,
    /// Along x, y and z, for as many as it has.
    pub sizes: Vec<u64>,
    pub is_linear: bool,
    pub edge: Edge,
    pub is_normalized: bool,
}

pub struct Texture {
    parts: Parts,
    sampling: Sampling,
    /// It has no address, but is ordered and kept alive as memory is.
    contents: Region,
}

#[derive(Clone, Copy)]
struct Parts {
    array: Handle<CUarray_st>,
    object: u64,
    bytes: u64,
}

impl Sampling {
    fn format(&self) -> Result<CUarray_format> {
        Ok(match self.element {
            Scalar::Int32 | Scalar::UInt32 if self.is_linear => {
                fail!(Argument, "filter: :linear needs floats, or integers of 8 or 16 bits, not {}", self.element)
            }
            Scalar::Int8 => CU_AD_FORMAT_SIGNED_INT8,
            Scalar::UInt8 => CU_AD_FORMAT_UNSIGNED_INT8,
            Scalar::Int16 => CU_AD_FORMAT_SIGNED_INT16,
            Scalar::UInt16 => CU_AD_FORMAT_UNSIGNED_INT16,
            Scalar::Int32 => CU_AD_FORMAT_SIGNED_INT32,
            Scalar::UInt32 => CU_AD_FORMAT_UNSIGNED_INT32,
            Scalar::Half => CU_AD_FORMAT_HALF,
            Scalar::Float => CU_AD_FORMAT_FLOAT,
            other => fail!(Type, "a texture holds half, float, or integers of up to 32 bits, not {other}"),
        })
    }

    fn check(&self, context: &Context) -> Result<()> {
        let limits: &[_] = match self.sizes.len() {
            1 => &[CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH],
            2 => &[CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT],
            3 => &[
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH,
            ],
            other => fail!(Argument, "a texture has one to three dimensions beside its channels, not {other}"),
        };
        for ((&size, &limit), axis) in self.sizes.iter().zip(limits).zip(["x", "y", "z"]) {
            let most = context.device().attribute(limit as u32)? as u64;
            if !(1..=most).contains(&size) {
                fail!(code::INVALID_VALUE, "this texture's size along {axis} must be 1 to {most}, not {size}");
            }
        }
        if matches!(self.edge, Edge::Wrap | Edge::Mirror) && !self.is_normalized {
            fail!(Argument, "address: :wrap and :mirror need normalized: true; the device would clamp instead");
        }
        Ok(())
    }

    fn size(&self, axis: usize) -> usize {
        self.sizes.get(axis).map_or(0, |&size| size as usize)
    }

    fn row_bytes(&self) -> usize {
        self.size(0) * self.channels as usize * self.element.size()
    }

    fn bytes(&self) -> u64 {
        self.row_bytes() as u64 * self.sizes[1..].iter().product::<u64>()
    }

    /// The context must be current.
    fn create(&self, format: CUarray_format) -> Result<Parts> {
        let [width, height, depth] = [0, 1, 2].map(|axis| self.size(axis));
        let layout = CUDA_ARRAY3D_DESCRIPTOR {
            Width: width,
            Height: height,
            Depth: depth,
            Format: format,
            NumChannels: self.channels,
            Flags: 0,
        };
        let edge = match self.edge {
            Edge::Wrap => CU_TR_ADDRESS_MODE_WRAP,
            Edge::Clamp => CU_TR_ADDRESS_MODE_CLAMP,
            Edge::Mirror => CU_TR_ADDRESS_MODE_MIRROR,
            Edge::Border => CU_TR_ADDRESS_MODE_BORDER,
        };
        let is_integer = self.element.integer_range().is_some() && !self.is_linear;
        // SAFETY: zero is a valid member of each enum in these two, and an array is resource type zero. The driver writes
        // one handle at each call, and nothing else knows the array if the second fails.
        unsafe {
            let array = output(|it| api::cuArray3DCreate_v2(it, &layout)).to("allocate a texture")?;
            let (mut source, mut sampler): (CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC) = std::mem::zeroed();
            source.res.array.hArray = array;
            sampler.addressMode = [edge; 3];
            sampler.filterMode = if self.is_linear { CU_TR_FILTER_MODE_LINEAR } else { CU_TR_FILTER_MODE_POINT };
            sampler.flags = u32::from(is_integer) * CU_TRSF_READ_AS_INTEGER
                + u32::from(self.is_normalized) * CU_TRSF_NORMALIZED_COORDINATES;
            let object = output(|it| api::cuTexObjectCreate(it, &source, &sampler, std::ptr::null()));
            let object = object.inspect_err(|_| _ = api::cuArrayDestroy(array)).to("create a texture")?;
            Ok(Parts { array: Handle::new(array), object, bytes: self.bytes() })
        }
    }
}

impl Owner for Parts {
    fn release(&self, texture: &Resource) -> Option<Task<()>> {
        let (gate, Self { array, object, bytes }) = (&texture.context_to_release_in()?.core.gate, *self);
        // SAFETY: this runs once, and the queue calls it when no queued work can still use the texture.
        let destroy = move || unsafe { api::cuTexObjectDestroy(object).and(api::cuArrayDestroy(array.raw())) };
        Some(gate.release(Release::Memory(bytes), move |gate| gate.visit(|| destroy().to("destroy a texture"))))
    }

    fn released_error(&self) -> Error {
        Error::driver(code::INVALID_HANDLE, "the texture has been destroyed")
    }
}

impl Texture {
    /// Its contents are unset.
    pub fn new(context: &Rc<Context>, sampling: Sampling) -> Result<Self> {
        let runtime = context.core.runtime();
        runtime.forbid_in_capture("create a texture")?;
        let format = sampling.format()?;
        sampling.check(context)?;
        reclaim::retrying(context.device(), || {
            let (wanted, sampling, owner) = (sampling.clone(), sampling.clone(), context.clone());
            let charge = context.device().pressure.charge(runtime, sampling.bytes())?;
            context.core.run_occupying(
                move || wanted.create(format),
                move |parts| {
                    let resource = Resource::in_context(&owner, Location::Context, 0, parts).charged(charge);
                    Ok(Self { parts, sampling, contents: Region::part_of(resource, 0..parts.bytes) })
                },
            )
        })
    }

    /// Queues a copy of all its elements, which lie side by side.
    pub fn write(&self, from: &Region, stream: Option<&Stream>) -> Result<()> {
        let context = self.context();
        self.contents.check().and_then(|()| from.resource.check_reachable(context))?;
        let (address, sampling) = (from.span(self.parts.bytes, "source")?.start, &self.sampling);
        let [height, depth] = [1, 2].map(|axis| sampling.size(axis).max(1));
        let mut copy = std::mem::MaybeUninit::<CUDA_MEMCPY3D>::zeroed();
        // SAFETY: zero is no memory type, so those two fields are written before the struct is taken for whole.
        let copy = unsafe {
            (&raw mut (*copy.as_mut_ptr()).srcMemoryType).write(CU_MEMORYTYPE_UNIFIED);
            (&raw mut (*copy.as_mut_ptr()).dstMemoryType).write(CU_MEMORYTYPE_ARRAY);
            CUDA_MEMCPY3D {
                srcDevice: address,
                srcPitch: sampling.row_bytes(),
                srcHeight: height,
                dstArray: self.parts.array.raw(),
                WidthInBytes: sampling.row_bytes(),
                Height: height,
                Depth: depth,
                ..copy.assume_init()
            }
        };
        let touches = [from.touch(User::Array.reads()), self.contents.touch(User::Array.writes())];
        let timeline = Queues::timeline(context, stream);
        timeline.check_is_of(&context.core, "texture")?;
        timeline.refuse_body("write to a texture")?;
        // SAFETY: the source and the array are alive and of this size, and their release waits for this work.
        let queue = |stream| unsafe { api::cuMemcpy3DAsync_v2(&copy, stream) }.to("write to a texture");
        timeline.submit(&Work::step(&"write to a texture", &touches), queue).map(drop)
    }

    pub fn context(&self) -> &Rc<Context> {
        self.contents.context().expect("it was made in one")
    }

    pub fn argument(&self) -> Argument<'_> {
        Argument::Texture(self.parts.object, &self.contents)
    }

    pub fn destroy(&self) -> Result<()> {
        self.contents.resource.free()
    }

    pub fn is_destroyed(&self) -> bool {
        self.contents.is_freed()
    }
}
