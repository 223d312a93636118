//! What a context can be asked and told.

use std::fmt::Display;

use cudarc::driver::sys::CUlimit::CU_LIMIT_STACK_SIZE;

use super::{Context, Core};
use crate::error::{Attempt, Lazy, output};
use crate::{Result, api};

impl Core {
    #[inline]
    fn limit(&self, limit: u32, name: &dyn Display) -> Result<usize> {
        let _entered = self.enter_in_turn()?;
        // SAFETY: it writes one size.
        output(|it| unsafe { api::cuCtxGetLimit(it, limit) }).to(Lazy(|| format!("read limit {name}")))
    }

    /// Runs `change` in the context, at a moment when that does not block.
    fn change_limit<T: Send + 'static>(&self, change: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        self.check()?;
        let gate = self.gate.clone();
        let changed = self.runtime().run(move || {
            let _lull = gate.lull_now();
            gate.visit(change)
        });
        self.stack_bytes.set(0);
        changed
    }

    /// Raises the stack limit as a launch would, which blocks for that until the running kernels end.
    pub fn reserve_stack(&self, bytes: u32) -> Result<()> {
        const STACK: u32 = CU_LIMIT_STACK_SIZE as u32;
        let known = self.limit(STACK, &"STACK_SIZE")?.min(u32::MAX as usize) as u32;
        if known < bytes {
            // SAFETY: the first call writes one size. If either fails the launch does too, and in its own words.
            self.change_limit(move || unsafe {
                // Another thread may have raised it further meanwhile.
                if output(|it| api::cuCtxGetLimit(it, STACK)).is_ok_and(|now| now < bytes as usize) {
                    _ = api::cuCtxSetLimit(STACK, bytes as usize);
                }
                Ok(())
            })?;
        }
        self.stack_bytes.set(known.max(bytes));
        Ok(())
    }
}

impl Context {
    pub fn api_version(&self) -> Result<u32> {
        self.check()?;
        // SAFETY: the context is alive, and the driver writes one integer.
        output(|it| unsafe { api::cuCtxGetApiVersion(self.core.handle, it) }).to("read the context's API version")
    }

    pub fn flags(&self) -> Result<u32> {
        let _entered = self.core.enter_in_turn()?;
        // SAFETY: it writes one integer.
        output(|it| unsafe { api::cuCtxGetFlags(it) }).to("read the context's flags")
    }

    #[inline]
    pub fn limit(&self, limit: u32, name: &dyn Display) -> Result<usize> {
        self.core.limit(limit, name)
    }

    pub fn set_limit(&self, limit: u32, name: String, value: usize) -> Result<()> {
        // SAFETY: no pointers are involved.
        let set = move || unsafe { api::cuCtxSetLimit(limit, value) }.to(format_args!("set limit {name} to {value}"));
        self.core.change_limit(set)
    }

    pub fn cache_config(&self) -> Result<u32> {
        let _entered = self.core.enter_in_turn()?;
        // SAFETY: it writes one integer.
        output(|it| unsafe { api::cuCtxGetCacheConfig(it) }).to("read the cache configuration")
    }

    pub fn set_cache_config(&self, config: u32) -> Result<()> {
        let _entered = self.core.enter_in_turn()?;
        // SAFETY: no pointers are involved.
        unsafe { api::cuCtxSetCacheConfig(config) }.to(format_args!("set the cache configuration to {config}"))
    }

    /// The least and the greatest stream priority. Lower numbers run first.
    pub fn priority_range(&self) -> Result<(i32, i32)> {
        let _entered = self.core.enter_in_turn()?;
        let (mut least, mut greatest) = (0, 0);
        // SAFETY: it writes two integers.
        unsafe { api::cuCtxGetStreamPriorityRange(&mut least, &mut greatest) }.to("read the stream priorities")?;
        Ok((least, greatest))
    }

    /// Free and total bytes of the device.
    pub(crate) fn memory_info(&self) -> Result<(usize, usize)> {
        let _entered = self.core.enter_in_turn()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes two sizes.
        unsafe { api::cuMemGetInfo_v2(&mut free, &mut total) }.to("read the free memory")?;
        Ok((free, total))
    }
}
