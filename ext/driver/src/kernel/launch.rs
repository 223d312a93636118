//! Queues a launch.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::CUlaunchAttributeID::{
    CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
};
use cudarc::driver::sys::{
    CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, CUlaunchAttribute, CUlaunchConfig,
};
use sgc_loader::table::Failure;

use super::{Arguments, Shape};
use crate::api::{self, CUfunction, CUstream};
use crate::error::{Attempt, Lazy};
use crate::queue::{Touch, User, Work};
use crate::{Result, Stream};

impl Arguments<'_> {
    /// The shape must be the function's own. An argument that was not pushed is zero.
    #[inline(always)]
    pub fn launch(&mut self, shape: &Shape, stream: Option<&Stream>) -> Result<()> {
        let function = self.function;
        let (name, module) = (&function.name, &function.module.resource);
        let timeline = stream.map_or(&function.default_timeline, |stream| &stream.timeline);
        timeline.check_is_of(&function.core, "function")?;
        if shape.grid[0] == 0 {
            return module.check().and_then(|()| timeline.enter().map(drop));
        }
        if shape.cooperative
            && let Some(partition) = &timeline.partition
        {
            function.check_cooperative(shape.grid, shape.block, shape.shared, partition.multiprocessors)?;
        }
        if function.has_globals || timeline.is_capturing() {
            self.touch_module();
        }
        let label = Lazy(|| format!("{name}\ngrid {:?}, block {:?}", shape.grid, shape.block));
        let (bytes, touches) = self.packed();
        let step = Work::step(&label, touches);
        let work = Work { stack: function.stack_bytes, suspect: Some(name), ..step.carrying(bytes.len()) };
        let queued = timeline.submit(
            &work,
            #[inline(always)]
            |stream| {
                module.check_beside(&function.core)?;
                // SAFETY: the module is loaded, `submit` has entered the open stream, and `expect` has sized the bytes.
                unsafe { call_driver(function.handle, shape, stream, bytes) }.to(Lazy(|| {
                    let Shape { grid, block, shared, .. } = shape;
                    format!(
                        "launch {name} with grid {grid:?}, block {block:?} and {shared} shared bytes{}",
                        function.requirements()
                    )
                }))
            },
        );
        queued.map(drop)
    }

    #[cold]
    fn touch_module(&mut self) {
        let resource = self.function.module.resource.clone();
        self.touch(Touch { resource, addresses: 0..u64::MAX, access: User::Kernel.writes() });
    }
}

/// # Safety
/// The function must be loaded, and the stream open, in the current context. The bytes must have the size that the kernel
/// takes, wherever that is known. What the kernel does is beyond the gem.
#[inline(always)]
unsafe fn call_driver(function: CUfunction, shape: &Shape, stream: CUstream, bytes: &[u8]) -> Result<(), Failure> {
    let mut size = bytes.len();
    let mut packed: [*mut c_void; 5] = [
        CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as _,
        bytes.as_ptr().cast_mut().cast(),
        CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as _,
        (&raw mut size).cast(),
        null_mut(),
    ];
    let extra = if bytes.is_empty() { null_mut() } else { packed.as_mut_ptr() };
    let Shape { grid: [grid_x, grid_y, grid_z], block: [x, y, z], shared, .. } = *shape;
    // SAFETY: the caller vouches for the handles; `extra` outlives the call, which only reads it.
    unsafe {
        if shape.cluster.is_some() || shape.cooperative {
            return call_driver_with_attributes(function, shape, stream, extra);
        }
        api::cuLaunchKernel(function, grid_x, grid_y, grid_z, x, y, z, shared, stream, null_mut(), extra)
    }
}

/// # Safety
/// As for `call_driver`.
#[inline(never)]
unsafe fn call_driver_with_attributes(
    function: CUfunction,
    &Shape { grid, block, shared, cluster, cooperative }: &Shape,
    stream: CUstream,
    extra: *mut *mut c_void,
) -> Result<(), Failure> {
    // SAFETY: zeros are a valid attribute, each union member that is written matches its id, and all outlive the call.
    unsafe {
        let mut attributes: [CUlaunchAttribute; 2] = std::mem::zeroed();
        attributes[0].id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
        attributes[0].value.cooperative = cooperative.into();
        attributes[1].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        let dimensions = &mut attributes[1].value.clusterDim;
        [dimensions.x, dimensions.y, dimensions.z] = cluster.unwrap_or_default();
        let config = CUlaunchConfig {
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: block[0],
            blockDimY: block[1],
            blockDimZ: block[2],
            sharedMemBytes: shared,
            hStream: stream,
            attrs: attributes.as_mut_ptr(),
            numAttrs: 1 + u32::from(cluster.is_some()),
        };
        api::cuLaunchKernelEx(&config, function, null_mut(), extra)
    }
}
