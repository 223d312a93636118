//! Works out a launch's grid and block, and checks them against the device and the kernel.

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;

use super::Function;
use crate::Result;
use crate::error::fail;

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

/// The shape that a program asks for.
#[derive(Clone, Copy)]
pub struct Launch {
    pub extent: Extent,
    pub shared: u32,
    pub cluster: Option<[u32; 3]>,
    pub cooperative: bool,
}

/// A shape that its kernel can take. The grid of zero threads has a zero in it.
#[derive(Clone, Copy)]
pub struct Shape {
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) shared: u32,
    pub(super) cluster: Option<[u32; 3]>,
    pub(super) cooperative: bool,
}

impl Launch {
    #[inline]
    pub fn new(extent: Extent, shared: u32) -> Self {
        Self { extent, shared, cluster: None, cooperative: false }
    }
}

impl Shape {
    pub fn grid(&self) -> [u32; 3] {
        self.grid
    }

    pub fn block(&self) -> [u32; 3] {
        self.block
    }
}

/// Whether each size is from 1 to its limit.
#[inline(always)]
fn fits(sizes: [u64; 3], limits: [u32; 3]) -> bool {
    (0..3).fold(true, |fits, axis| fits & (sizes[axis].wrapping_sub(1) < limits[axis].into()))
}

impl Function {
    #[inline(always)]
    pub fn shape(&self, &Launch { extent, shared, cluster, cooperative }: &Launch) -> Result<Shape> {
        self.module.resource.check_beside(&self.core)?;
        let block = match extent {
            Extent::Blocks { block, .. } | Extent::Threads { block: Some(block), .. } => block,
            Extent::Threads { threads, block: None } => self.best_block(threads, shared)?,
        };
        let is_small_enough = || block.iter().product::<u32>() <= self.most_threads;
        if !(fits(block.map(u64::from), self.limits.block) && is_small_enough()) {
            self.check_block(block)?;
        }
        self.allow_shared(shared)?;
        let grid = match extent {
            Extent::Blocks { grid, .. } => grid,
            Extent::Threads { threads, .. } if threads.contains(&0) => {
                return Ok(Shape { grid: [0; 3], block, shared, cluster, cooperative });
            }
            Extent::Threads { threads, .. } => std::array::from_fn(|axis| {
                let blocks = if threads[axis] == 1 { 1 } else { threads[axis].div_ceil(block[axis].into()) };
                let clustered = cluster.or(self.required_cluster);
                clustered.and_then(|it| blocks.checked_next_multiple_of(it[axis].into())).unwrap_or(blocks)
            }),
        };
        if !fits(grid, self.limits.grid) {
            self.check_grid(grid)?;
        }
        let grid = grid.map(|size| size as u32);
        if let Some(cluster) = cluster {
            self.check_cluster(cluster, grid)?;
        }
        if cooperative {
            self.check_cooperative(grid, block, shared, self.limits.multiprocessors)?;
        }
        Ok(Shape { grid, block, shared, cluster, cooperative })
    }

    #[inline]
    fn best_block(&self, threads: [u64; 3], shared: u32) -> Result<[u32; 3]> {
        if let Some(required) = self.required_block {
            return Ok(required);
        }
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

    #[cold]
    fn check_grid(&self, grid: [u64; 3]) -> Result<()> {
        (0..3).try_for_each(|axis| self.check_dimension("grid", axis, grid[axis], self.limits.grid[axis]))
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
    #[cold]
    pub(super) fn check_block(&self, block: [u32; 3]) -> Result<u32> {
        let (name, limits) = (&self.name, &self.limits);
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

    #[inline(never)]
    fn check_cluster(&self, cluster: [u32; 3], grid: [u32; 3]) -> Result<()> {
        let name = &self.name;
        if !self.limits.clusters {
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

    #[inline(never)]
    pub(super) fn check_cooperative(
        &self,
        grid: [u32; 3],
        block: [u32; 3],
        shared: u32,
        multiprocessors: u32,
    ) -> Result<()> {
        let blocks: u64 = grid.iter().map(|&size| u64::from(size)).product();
        let limit = self.occupancy(block, shared)?.0 * multiprocessors;
        if blocks > limit.into() {
            fail!(
                code::COOPERATIVE_LAUNCH_TOO_LARGE,
                "{}: a cooperative grid of {blocks} blocks exceeds the {limit} that can be resident at once on {multiprocessors} multiprocessors",
                self.name
            );
        }
        Ok(())
    }
}
