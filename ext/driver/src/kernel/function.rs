//! A kernel, and what the driver can tell about it.

use std::cell::Cell;
use std::rc::Rc;

use cudarc::driver::sys::CUfunction_attribute::{self, *};

use super::Module;
use super::arguments::INLINE_BYTES;
use super::parameter::{self, Parameter};
use super::slot::Slot;
use crate::api::{self, CUfunction};
use crate::context::{Core, Entered, LaunchLimits};
use crate::error::{Attempt, fail, output};
use crate::queue::{Queues, Timeline};
use crate::{Context, Result, code};

/// The most that any device takes.
const MOST_ARGUMENT_BYTES: usize = 32_764;

pub struct Function {
    pub(super) module: Module,
    pub(super) core: Rc<Core>,
    pub(super) default_timeline: Rc<Timeline>,
    pub(super) handle: CUfunction,
    pub(super) name: Rc<str>,
    /// `None` when nothing tells the count.
    pub(super) parameters: Option<Vec<Parameter>>,
    /// The same parameters, unless their bytes are too many to be kept on the stack.
    pub(super) slots: Box<[Slot]>,
    pub(super) argument_bytes: usize,
    /// Whether launches can use variables of the module.
    pub(super) has_globals: bool,
    pub(super) stack_bytes: u32,
    pub(super) limits: LaunchLimits,
    pub(super) most_threads: u32,
    /// What `threads:` must pick. A shape that the program states is the driver's to judge: under `__block_size__` it
    /// takes others too.
    pub(super) required_block: Option<[u32; 3]>,
    pub(super) required_cluster: Option<[u32; 3]>,
    static_shared: u32,
    shared_limit: Cell<u32>,
    /// The last answer of `best_block_size`, with the shared bytes that it was for.
    best_block: Cell<Option<(u32, u32)>>,
}

impl Function {
    pub(super) fn new(module: &Module, symbol: &str, handle: CUfunction) -> Result<Self> {
        let _entered = module.context.core.enter()?;
        let (catalog, limits) = (&module.catalog, *module.context.device().launch_limits()?);
        let kernel = catalog.kernel(symbol);
        let ptx = kernel.and_then(|kernel| kernel.parameters.as_deref());
        let declared = kernel.and_then(|kernel| kernel.layout_on(limits.major));
        let layout = layout(handle, declared.as_ref().map(Vec::len)).or(declared);
        let parameters = parameter::plan(catalog.source_parameters(symbol), ptx, layout);
        let argument_bytes = parameters.iter().flatten().map(|it| it.offset.saturating_add(it.size)).max().unwrap_or(0);
        if argument_bytes > MOST_ARGUMENT_BYTES {
            let name = catalog.name_of(symbol);
            fail!(
                code::INVALID_VALUE,
                "{name} takes {argument_bytes} bytes of arguments; the limit is {MOST_ARGUMENT_BYTES}"
            );
        }
        // SAFETY: the function is loaded, and the driver writes one integer.
        let read = |attribute: CUfunction_attribute| unsafe {
            output(|it| api::cuFuncGetAttribute(it, attribute as u32, handle))
                .to("inspect a kernel")
                .map(|it| it as u32)
        };
        let cluster = [
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
        ];
        let cluster = limits.clusters.then(|| cluster.map(|axis| read(axis).unwrap_or(0)));
        Ok(Self {
            required_cluster: cluster.filter(|sizes| !sizes.contains(&0)),
            required_block: kernel.and_then(|kernel| kernel.required_block),
            stack_bytes: read(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            most_threads: read(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            static_shared: read(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            shared_limit: Cell::new(read(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?),
            slots: parameters
                .iter()
                .flatten()
                .filter(|_| argument_bytes <= INLINE_BYTES)
                .map_while(Slot::new)
                .collect(),
            parameters,
            argument_bytes,
            has_globals: catalog.may_have_globals(),
            name: catalog.name_of(symbol).into(),
            module: module.clone(),
            handle,
            best_block: Cell::default(),
            core: module.context.core.clone(),
            default_timeline: Queues::of(&module.context).default.clone(),
            limits,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn signature(&self) -> String {
        parameter::signature(&self.name, self.parameters.as_deref())
    }

    /// For the error of a refused launch.
    pub(super) fn requirements(&self) -> String {
        let parts = [("blocks", self.required_block), ("clusters", self.required_cluster)];
        parts
            .iter()
            .filter_map(|(what, sizes)| Some(format!(" (it requires {what} of {:?})", sizes.as_ref()?)))
            .collect()
    }

    /// As the source spells them, where that is known.
    pub fn parameter_types(&self) -> Vec<String> {
        self.parameters.iter().flatten().map(|it| it.spelling.clone()).collect()
    }

    pub fn parameter_count(&self) -> Option<usize> {
        self.parameters.as_ref().map(Vec::len)
    }

    pub fn context(&self) -> &Rc<Context> {
        &self.module.context
    }

    /// Equal for two look-ups of one kernel, and for nothing else that is alive.
    pub fn identity(&self) -> (usize, usize) {
        (Rc::as_ptr(&self.module.resource) as usize, self.handle as usize)
    }

    pub fn is_unloaded(&self) -> bool {
        self.module.is_unloaded()
    }

    pub(super) fn enter(&self) -> Result<Entered> {
        self.core.await_turn(None)?;
        self.module.resource.check().and_then(|()| self.core.enter())
    }

    pub fn attribute(&self, attribute: u32) -> Result<i32> {
        let _entered = self.enter()?;
        // SAFETY: the function is loaded, and the driver writes one integer.
        output(|it| unsafe { api::cuFuncGetAttribute(it, attribute, self.handle) })
            .to(format_args!("read attribute {attribute} of {}", self.name))
    }

    pub(super) fn set_attribute(&self, attribute: CUfunction_attribute, value: u32) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: the function is loaded.
        unsafe { api::cuFuncSetAttribute(self.handle, attribute as u32, value as i32) }
            .to(format_args!("set {attribute:?} of {} to {value}", self.name))
    }

    pub fn set_cache_config(&self, config: u32) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: the function is loaded.
        unsafe { api::cuFuncSetCacheConfig(self.handle, config) }
            .to(format_args!("set the cache configuration of {} to {config}", self.name))
    }

    /// Raises the kernel's limit on dynamic shared memory to `shared` bytes, if the device allows.
    #[inline]
    pub(super) fn allow_shared(&self, shared: u32) -> Result<()> {
        if shared <= self.shared_limit.get() { Ok(()) } else { self.raise_shared_limit(shared) }
    }

    #[cold]
    fn raise_shared_limit(&self, shared: u32) -> Result<()> {
        let (limit, own) = (self.limits.shared, self.static_shared);
        if u64::from(shared) + u64::from(own) > limit.into() {
            fail!(
                code::INVALID_VALUE,
                "{}: {shared} bytes of dynamic shared memory and {own} static ones exceed the device's \
                 MAX_SHARED_MEMORY_PER_BLOCK_OPTIN of {limit}",
                self.name
            );
        }
        // Another look-up of this kernel may have raised it further, and relies on that.
        let now = self.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as u32)? as u32;
        self.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared.max(now))?;
        self.shared_limit.set(shared.max(now));
        Ok(())
    }

    /// Blocks for each multiprocessor, and the fraction of its warps that they fill.
    pub fn occupancy(&self, block: [u32; 3], shared: u32) -> Result<(u32, f64)> {
        self.module.resource.check()?;
        let threads = self.check_block(block)?;
        self.allow_shared(shared)?;
        let _entered = self.enter()?;
        // SAFETY: the function is loaded, and the driver writes one integer.
        let blocks = output(|it| unsafe {
            api::cuOccupancyMaxActiveBlocksPerMultiprocessor(it, self.handle, threads as i32, shared as usize)
        });
        let blocks = blocks.to(format_args!("work out the occupancy of {}", self.name))? as u32;
        let capacity = self.limits.threads_per_multiprocessor;
        Ok((blocks, f64::from(blocks * threads.next_multiple_of(super::shape::WARP)) / f64::from(capacity)))
    }

    #[inline]
    pub(super) fn cached_block_size(&self, shared: u32) -> Result<u32> {
        match self.best_block.get() {
            Some((known, size)) if known == shared => Ok(size),
            _ => self.best_block_size(shared),
        }
    }

    pub fn best_block_size(&self, shared: u32) -> Result<u32> {
        self.allow_shared(shared)?;
        let _entered = self.enter()?;
        if let Some(required) = self.required_block {
            return Ok(required.into_iter().fold(1, u32::saturating_mul));
        }
        let (mut grid, mut block) = (0, 0);
        // SAFETY: the function is loaded, and the driver writes two integers.
        unsafe { api::cuOccupancyMaxPotentialBlockSize(&mut grid, &mut block, self.handle, None, shared as usize, 0) }
            .to(format_args!("find the best block size for {}", self.name))?;
        self.best_block.set(Some((shared, block.max(1) as u32)));
        Ok(block.max(1) as u32)
    }
}

/// Each parameter's offset and size, from drivers since CUDA 12.4.
/// Without a `count` it asks until the driver refuses, which compute-sanitizer reports as an error.
fn layout(function: CUfunction, count: Option<usize>) -> Option<Vec<(usize, usize)>> {
    let mut layout = Vec::new();
    while Some(layout.len()) != count {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the function is loaded, and the driver writes two sizes.
        match unsafe { api::cuFuncGetParamInfo(function, layout.len(), &mut offset, &mut size) } {
            Ok(()) => layout.push((offset, size)),
            Err(failure) => return (failure.status == Some(code::INVALID_VALUE)).then_some(layout),
        }
    }
    Some(layout)
}
