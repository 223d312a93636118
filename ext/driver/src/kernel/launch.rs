//! Checks a launch's shape, and queues it.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
use cudarc::driver::sys::CUlaunchAttributeID::{
    CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
};
use cudarc::driver::sys::{
    CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, CUlaunchAttribute, CUlaunchConfig,
};
use sgc_loader::table::Failure;

use super::repeat::Settled;
use super::{Arguments, Function};
use crate::api::{self, CUstream};
use crate::error::{Attempt, Lazy, fail};
use crate::queue::{Access, Touch};
use crate::{Result, Stream};

pub(super) const WARP: u32 = 32;
const PORTABLE_CLUSTER: u64 = 8;
const LARGEST_CLUSTER: u64 = 16;
const AXES: [char; 3] = ['X', 'Y', 'Z'];

#[derive(Clone, Copy)]
pub enum Extent {
    Blocks {
        grid: [u64; 3],
        block: [u32; 3],
    },
    /// Rounded up to whole blocks.
    Threads {
        threads: [u64; 3],
        block: Option<[u32; 3]>,
    },
}

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub extent: Extent,
    pub shared: u32,
    pub stream: Option<&'a Stream>,
    pub cluster: Option<[u32; 3]>,
    pub cooperative: bool,
}

impl<'a> Launch<'a> {
    #[inline]
    pub fn new(extent: Extent, shared: u32, stream: Option<&'a Stream>) -> Self {
        Self { extent, shared, stream, cluster: None, cooperative: false }
    }

    #[inline(always)]
    pub(super) fn is_ordinary(&self) -> bool {
        self.cluster.is_none() && !self.cooperative
    }
}

impl Arguments<'_> {
    #[inline]
    pub fn launch(&mut self, launch: &Launch) -> Result<()> {
        self.check_complete()?;
        let function = self.function;
        let (context, module) = (function.context(), &function.module.memory);
        module.check_beside(&context.core)?;
        let timeline = context.own_timeline(launch.stream, "function")?;
        let Some((grid, block)) = function.shape(launch)? else { return timeline.enter().map(drop) };
        if function.has_globals || timeline.is_capturing() {
            self.touches.push(Touch { memory: module.clone(), addresses: 0..u64::MAX, access: Access::Kernel });
        }
        let (name, runtime) = (&function.name, context.core.runtime());
        let label = Lazy(|| format!("{name}\ngrid {grid:?}, block {block:?}"));
        // SAFETY: `submit` has checked the module and the memory, and entered the stream's context.
        let queue = |stream| unsafe { function.queue(grid, block, launch, stream, &mut self.bytes) };
        let ticket = timeline.submit(&self.touches, &label, queue)?;
        if ticket > 0 {
            runtime.launches.note(name, timeline, ticket);
        }
        let is_simple = runtime.captures.get() == 0 && launch.is_ordinary();
        let repeatable = is_simple && self.touches.iter().all(|touch| touch.memory.is_live_in(&context.core));
        let (epoch, bytes) = (if repeatable { runtime.epoch() } else { 0 }, std::mem::take(&mut self.bytes));
        let settled = Settled { epoch, timeline: timeline.clone(), ticket, grid, block, shared: launch.shared, bytes };
        function.settled.replace(Some(settled));
        Ok(())
    }
}

impl Function {
    /// The grid and the block, checked. `None` for zero threads.
    #[inline(always)]
    pub(super) fn shape(&self, launch: &Launch) -> Result<Option<([u32; 3], [u32; 3])>> {
        let block = match launch.extent {
            Extent::Blocks { block, .. } | Extent::Threads { block: Some(block), .. } => block,
            Extent::Threads { threads, block: None } => self.best_block(threads, launch.shared)?,
        };
        if self.checked_block.get() != Some(block) {
            self.check_block(block)?;
            self.checked_block.set(Some(block));
        }
        self.allow_shared(launch.shared)?;
        let grid = match launch.extent {
            Extent::Blocks { grid, .. } => grid,
            Extent::Threads { threads, .. } if threads.contains(&0) => return Ok(None),
            Extent::Threads { threads, .. } => std::array::from_fn(|axis| {
                let blocks = threads[axis].div_ceil(block[axis].into());
                launch.cluster.and_then(|it| blocks.checked_next_multiple_of(it[axis].into())).unwrap_or(blocks)
            }),
        };
        if let Some(axis) = (0..3).find(|&axis| grid[axis].wrapping_sub(1) >= self.grid_limits[axis].into()) {
            self.check_dimension("grid", axis, grid[axis], self.grid_limits[axis])?;
        }
        let grid = grid.map(|size| size as u32);
        if let Some(cluster) = launch.cluster {
            self.check_cluster(cluster, grid)?;
        }
        if launch.cooperative {
            self.check_cooperative(grid, block, launch.shared)?;
        }
        Ok(Some((grid, block)))
    }

    #[inline]
    fn best_block(&self, threads: [u64; 3], shared: u32) -> Result<[u32; 3]> {
        let size = self.cached_block_size(shared)?;
        // A warp lies along x, so that neighbouring threads touch neighbouring memory.
        let rows = size / WARP;
        Ok(match threads {
            [_, 0 | 1, 0 | 1] => [size, 1, 1],
            _ if rows == 0 => [size, 1, 1],
            [_, _, 0 | 1] => [WARP, rows, 1],
            _ => {
                let depth = (1..=rows.isqrt()).rev().find(|&depth| rows.is_multiple_of(depth)).unwrap_or(1);
                [WARP, rows / depth, depth]
            }
        })
    }

    fn check_dimension(&self, what: &str, axis: usize, size: u64, limit: u32) -> Result<()> {
        if size == 0 || size > limit.into() {
            let (name, upper, axis) = (&self.name, what.to_uppercase(), AXES[axis]);
            fail!(
                code::INVALID_VALUE,
                "{name}: the {what}'s {axis} size is {size}; it must be from 1 to the device's MAX_{upper}_DIM_{axis} of {limit}"
            );
        }
        Ok(())
    }

    /// The number of threads in a block that both the device and the kernel can take.
    pub(super) fn check_block(&self, block: [u32; 3]) -> Result<u32> {
        let (name, limits) = (&self.name, self.context().device().launch_limits()?);
        let threads = block.iter().fold(1u64, |product, &size| product.saturating_mul(size.into()));
        if threads > limits.threads.into() {
            let limit = limits.threads;
            fail!(
                code::INVALID_VALUE,
                "{name}: a block of {threads} threads exceeds the device's MAX_THREADS_PER_BLOCK of {limit}"
            );
        }
        for (axis, size) in block.into_iter().enumerate() {
            self.check_dimension("block", axis, size.into(), limits.block[axis])?;
        }
        if threads > self.most_threads.into() {
            fail!(
                code::LAUNCH_OUT_OF_RESOURCES,
                "{name}: a block of {threads} threads exceeds this kernel's MAX_THREADS_PER_BLOCK of {}, which its \
                 registers or launch bounds set",
                self.most_threads
            );
        }
        Ok(threads as u32)
    }

    fn check_cluster(&self, cluster: [u32; 3], grid: [u32; 3]) -> Result<()> {
        let name = &self.name;
        if !self.context().device().launch_limits()?.clusters {
            fail!(code::NOT_SUPPORTED, "{name}: clusters need compute capability 9.0 or later");
        }
        if (0..3).any(|axis| grid[axis].checked_rem(cluster[axis]) != Some(0)) {
            fail!(code::INVALID_CLUSTER_SIZE, "{name}: grid {grid:?} is no whole number of clusters of {cluster:?}");
        }
        let blocks: u64 = cluster.iter().map(|&size| u64::from(size)).product();
        if blocks > LARGEST_CLUSTER {
            fail!(
                code::INVALID_CLUSTER_SIZE,
                "{name}: a cluster of {blocks} blocks exceeds the limit of {LARGEST_CLUSTER}"
            );
        }
        if blocks > PORTABLE_CLUSTER {
            self.set_attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
        } else {
            Ok(())
        }
    }

    fn check_cooperative(&self, grid: [u32; 3], block: [u32; 3], shared: u32) -> Result<()> {
        let blocks: u64 = grid.iter().map(|&size| u64::from(size)).product();
        let limit = self.occupancy(block, shared)?.0 * self.context().device().launch_limits()?.multiprocessors;
        if blocks > limit.into() {
            fail!(
                code::COOPERATIVE_LAUNCH_TOO_LARGE,
                "{}: a cooperative grid of {blocks} blocks exceeds the {limit} that can be resident at once",
                self.name
            );
        }
        Ok(())
    }

    /// # Safety
    /// The function must be loaded, and the stream open, in the current context. The bytes must have the size that the
    /// kernel takes, wherever that is known. What the kernel does is beyond the gem.
    #[inline(always)]
    pub(super) unsafe fn queue(
        &self,
        grid: [u32; 3],
        block: [u32; 3],
        launch: &Launch,
        stream: CUstream,
        bytes: &mut [u8],
    ) -> Result<()> {
        let shared = launch.shared;
        // SAFETY: the contract is the same.
        unsafe { self.call_driver(grid, block, launch, stream, bytes) }.to(Lazy(move || {
            format!("launch {} with grid {grid:?}, block {block:?} and {shared} shared bytes", self.name)
        }))
    }

    /// # Safety
    /// As for `queue`.
    #[inline(always)]
    unsafe fn call_driver(
        &self,
        [grid_x, grid_y, grid_z]: [u32; 3],
        [x, y, z]: [u32; 3],
        launch: &Launch,
        stream: CUstream,
        bytes: &mut [u8],
    ) -> Result<(), Failure> {
        let mut size = bytes.len();
        let mut packed: [*mut c_void; 5] = [
            CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as _,
            bytes.as_mut_ptr().cast(),
            CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as _,
            (&raw mut size).cast(),
            null_mut(),
        ];
        let extra = if bytes.is_empty() { null_mut() } else { packed.as_mut_ptr() };
        // SAFETY: the caller vouches for the handles; `extra` and the attributes outlive the call; zeros are a valid
        // attribute, and each union member that is written matches its id.
        unsafe {
            if launch.is_ordinary() {
                return api::cuLaunchKernel(
                    self.handle,
                    grid_x,
                    grid_y,
                    grid_z,
                    x,
                    y,
                    z,
                    launch.shared,
                    stream,
                    null_mut(),
                    extra,
                );
            }
            let mut attributes: [CUlaunchAttribute; 2] = std::mem::zeroed();
            attributes[0].id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
            attributes[0].value.cooperative = launch.cooperative.into();
            attributes[1].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            let dimensions = &mut attributes[1].value.clusterDim;
            [dimensions.x, dimensions.y, dimensions.z] = launch.cluster.unwrap_or_default();
            let config = CUlaunchConfig {
                gridDimX: grid_x,
                gridDimY: grid_y,
                gridDimZ: grid_z,
                blockDimX: x,
                blockDimY: y,
                blockDimZ: z,
                sharedMemBytes: launch.shared,
                hStream: stream,
                attrs: attributes.as_mut_ptr(),
                numAttrs: 1 + u32::from(launch.cluster.is_some()),
            };
            api::cuLaunchKernelEx(&config, self.handle, null_mut(), extra)
        }
    }
}
