//! What crosses the C boundary.
//!
//! The pointer types have no constructor: they only arrive as arguments of entry points, whose callers promise that
//! each is null or points to what `cuda.h` says. That promise is what makes their methods safe.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::offset_of;

use cudarc::driver::sys;

use crate::status::{INVALID_VALUE, Status, require};

/// A context, stream, event, module, function, pool or graph. C sees a pointer, which it never follows.
pub type Handle = usize;

/// A pointer to an argument, or to an array of them.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(self) -> Status<T> {
        self.at(0)
    }

    pub fn at(self, index: usize) -> Status<T> {
        require(!self.is_null(), INVALID_VALUE)?;
        // SAFETY: the entry point's caller passes as many elements as its other arguments say.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }
}

impl In<u8> {
    pub fn copy_to(self, bytes: &mut [u8]) -> Status {
        require(!self.is_null(), INVALID_VALUE)?;
        // SAFETY: the entry point's caller passes as many bytes as the kernel's parameters take.
        unsafe { self.0.copy_to(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    /// The bytes before the first NUL.
    pub fn text(&self) -> Status<&[u8]> {
        require(!self.is_null(), INVALID_VALUE)?;
        // SAFETY: names and PTX end in NUL, and the headers of binary images contain one.
        Ok(unsafe { CStr::from_ptr(self.0.cast()) }.to_bytes())
    }

    /// For a `void*` whose type depends on another argument.
    pub fn cast<T>(self) -> In<T> {
        In(self.0.cast())
    }
}

/// A pointer to a result, or to an array of them.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    /// Fails for null. Call it before making anything that would leak if `set` failed.
    pub fn check(self) -> Status {
        require(!self.0.is_null(), INVALID_VALUE)
    }

    pub fn set(self, value: T) -> Status {
        self.set_at(0, value)
    }

    pub fn set_at(self, index: usize, value: T) -> Status {
        self.check()?;
        // SAFETY: the entry point's caller leaves room for as many elements as its other arguments say.
        unsafe { self.0.add(index).write_unaligned(value) };
        Ok(())
    }

    pub fn set_if_wanted(self, value: T) {
        let _ = self.set(value);
    }

    /// For an argument that is read as well as written.
    pub fn input(self) -> In<T> {
        In(self.0)
    }
}

impl Out<u8> {
    /// Writes as much of the text as fits before a NUL, and tells how much that was.
    pub fn set_text(self, capacity: usize, text: &str) -> Status<usize> {
        let length = text.len().min(capacity.checked_sub(1).ok_or(INVALID_VALUE)?);
        text.bytes().take(length).chain([0]).enumerate().try_for_each(|(index, byte)| self.set_at(index, byte))?;
        Ok(length)
    }

    /// For a `void*` whose type depends on another argument.
    pub fn cast<T>(self) -> Out<T> {
        Out(self.0.cast())
    }
}

/// An element of a `void*` array that holds pointers and integers alike.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Word(*mut c_void);

impl Word {
    pub fn integer(self) -> usize {
        self.0.addr()
    }

    pub fn input(self) -> In<u8> {
        In(self.0.cast())
    }

    pub fn output(self) -> Out<u8> {
        Out(self.0.cast())
    }
}

impl Out<Word> {
    pub fn set_integer_at(self, index: usize, value: usize) -> Status {
        Out(self.0.cast::<usize>()).set_at(index, value)
    }
}

pub type Text = Out<*const c_char>;
pub type SharedForBlock = Option<extern "C" fn(block: c_int) -> usize>;

// The structs below mirror the starts of cudarc's, with integers for its closed enums.

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Location {
    pub kind: u32,
    pub id: c_int,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct PoolProperties {
    pub allocation_type: u32,
    _handle_types: u32,
    pub location: Location,
    _security_attributes: usize,
    pub max_size: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct PoolAccess {
    pub location: Location,
    pub flags: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ArrayLayout {
    pub sizes: [usize; 3],
    pub format: u32,
    pub channels: u32,
    pub flags: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct CopyEnd {
    pub start: [usize; 4],
    pub memory_type: u32,
    _host: usize,
    pub device: usize,
    pub array: Handle,
    _reserved: usize,
    pub pitch: usize,
    pub height: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ArrayCopy {
    pub from: CopyEnd,
    pub to: CopyEnd,
    pub extent: [usize; 3],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct TextureSource {
    pub kind: u32,
    pub array: Handle,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sampler {
    pub edges: [u32; 3],
    pub filter: u32,
    pub flags: u32,
}

const _: () = {
    assert!(size_of::<ArrayLayout>() == size_of::<sys::CUDA_ARRAY3D_DESCRIPTOR>());
    assert!(size_of::<ArrayCopy>() == size_of::<sys::CUDA_MEMCPY3D>());
    assert!(offset_of!(TextureSource, array) == offset_of!(sys::CUDA_RESOURCE_DESC, res));
    assert!(offset_of!(Sampler, flags) == offset_of!(sys::CUDA_TEXTURE_DESC, flags));
};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: Handle,
    pub attributes: In<LaunchAttribute>,
    pub attribute_count: u32,
}

/// Callers initialise only the part of `value` that `id` selects.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LaunchAttribute {
    pub id: u32,
    _padding: std::mem::MaybeUninit<u32>,
    value: [std::mem::MaybeUninit<u32>; 16],
}

impl LaunchAttribute {
    pub const COOPERATIVE: u32 = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE as u32;
    pub const CLUSTER: u32 = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION as u32;

    pub fn cooperative(&self) -> Option<bool> {
        // SAFETY: this attribute's value is one integer.
        (self.id == Self::COOPERATIVE).then(|| unsafe { self.value[0].assume_init() } != 0)
    }

    pub fn cluster(&self) -> Option<[u32; 3]> {
        // SAFETY: this attribute's value is three integers.
        (self.id == Self::CLUSTER).then(|| [0, 1, 2].map(|axis| unsafe { self.value[axis].assume_init() }))
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct UpdateResult {
    pub result: u32,
    pub nodes: [Handle; 2],
}

/// The padding is the driver's own, and `split` lies in it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DeviceResource {
    pub kind: u32,
    pub split: u32,
    pub padding: [u8; 88],
    pub multiprocessors: u32,
    pub more: [u8; 44],
}

/// With the union's member for a conditional node.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NodeParameters {
    pub kind: u32,
    pub reserved: [u32; 3],
    pub condition: Handle,
    pub condition_kind: u32,
    pub size: u32,
    pub bodies: *const Handle,
    pub context: Handle,
    pub unused: [u64; 26],
}

/// What the 64 bytes of an interprocess handle mean here.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct SharedHandle {
    pub process: u64,
    pub descriptor: u64,
    pub inode: u64,
    pub unused: [u64; 5],
}

const _: () = {
    assert!(size_of::<SharedHandle>() == size_of::<sys::CUipcMemHandle>());
    assert!(size_of::<NodeParameters>() == size_of::<sys::CUgraphNodeParams>());
    assert!(
        offset_of!(NodeParameters, context) == offset_of!(sys::CUgraphNodeParams, __bindgen_anon_1.conditional.ctx)
    );
    assert!(size_of::<DeviceResource>() == size_of::<sys::CUdevResource>());
    assert!(offset_of!(DeviceResource, multiprocessors) == offset_of!(sys::CUdevResource, __bindgen_anon_1));
    assert!(offset_of!(PoolProperties, location) == offset_of!(sys::CUmemPoolProps, location));
    assert!(offset_of!(PoolProperties, max_size) == offset_of!(sys::CUmemPoolProps, maxSize));
    assert!(size_of::<PoolAccess>() == size_of::<sys::CUmemAccessDesc>());
    assert!(size_of::<LaunchConfig>() == size_of::<sys::CUlaunchConfig>());
    assert!(offset_of!(LaunchConfig, stream) == offset_of!(sys::CUlaunchConfig, hStream));
    assert!(size_of::<LaunchAttribute>() == size_of::<sys::CUlaunchAttribute>());
    assert!(offset_of!(LaunchAttribute, value) == offset_of!(sys::CUlaunchAttribute, value));
    assert!(size_of::<UpdateResult>() == size_of::<sys::CUgraphExecUpdateResultInfo>());
};
