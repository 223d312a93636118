//! What a context can be asked and told.

use std::fmt::Display;
use std::time::Duration;

use super::{Context, gate};
use crate::error::{Attempt, Lazy, output};
use crate::{Result, api};

/// How long a reading of free memory waits for releases that are already under way.
const RELEASE_GRACE: Duration = Duration::from_millis(250);

impl Context {
    pub fn api_version(&self) -> Result<u32> {
        self.check()?;
        // SAFETY: the context is alive, and the driver writes one integer.
        output(|it| unsafe { api::cuCtxGetApiVersion(self.core.handle, it) }).to("read the context's API version")
    }

    pub fn flags(&self) -> Result<u32> {
        let _entered = self.core.enter()?;
        // SAFETY: it writes one integer.
        output(|it| unsafe { api::cuCtxGetFlags(it) }).to("read the context's flags")
    }

    #[inline]
    pub fn limit(&self, limit: u32, name: &dyn Display) -> Result<usize> {
        let _entered = self.core.enter()?;
        // SAFETY: it writes one size.
        output(|it| unsafe { api::cuCtxGetLimit(it, limit) }).to(Lazy(|| format!("read limit {name}")))
    }

    pub fn set_limit(&self, limit: u32, name: String, value: usize) -> Result<()> {
        self.check()?;
        let gate = self.core.gate.clone();
        self.core.runtime().run(move || {
            gate.quiesce();
            // SAFETY: no pointers are involved.
            gate.visit(|| unsafe { api::cuCtxSetLimit(limit, value) }.to(format_args!("set limit {name} to {value}")))
        })
    }

    pub fn cache_config(&self) -> Result<u32> {
        let _entered = self.core.enter()?;
        // SAFETY: it writes one integer.
        output(|it| unsafe { api::cuCtxGetCacheConfig(it) }).to("read the cache configuration")
    }

    pub fn set_cache_config(&self, config: u32) -> Result<()> {
        let _entered = self.core.enter()?;
        // SAFETY: no pointers are involved.
        unsafe { api::cuCtxSetCacheConfig(config) }.to(format_args!("set the cache configuration to {config}"))
    }

    /// The least and the greatest stream priority. Lower numbers run first.
    pub(crate) fn priority_range(&self) -> Result<(i32, i32)> {
        let _entered = self.core.enter()?;
        let (mut least, mut greatest) = (0, 0);
        // SAFETY: it writes two integers.
        unsafe { api::cuCtxGetStreamPriorityRange(&mut least, &mut greatest) }.to("read the stream priorities")?;
        Ok((least, greatest))
    }

    /// Free and total bytes of the device.
    pub fn memory_info(&self) -> Result<(usize, usize)> {
        self.check()?;
        let runtime = self.core.runtime();
        runtime.wait_at_most(RELEASE_GRACE, || !gate::releases_pending() || runtime.captures.get() > 0)?;
        runtime.tidy();
        let _entered = self.core.enter()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes two sizes.
        unsafe { api::cuMemGetInfo_v2(&mut free, &mut total) }.to("read the free memory")?;
        Ok((free, total))
    }
}
