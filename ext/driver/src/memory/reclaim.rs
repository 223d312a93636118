//! What happens between running out of memory and saying so.

use crate::context::gate;
use crate::error::Attempt;
use crate::{Context, Device, Error, Result, api, code};

impl Device {
    /// When `allocate` runs out of memory, gives back all that the program has let go of, and tries once more.
    #[inline]
    pub(crate) fn retry_after_reclaiming<T>(&self, mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
        match allocate() {
            Err(error) if error.code() == Some(code::OUT_OF_MEMORY) => self.reclaim().and_then(|()| allocate()),
            result => result,
        }
    }

    #[cold]
    fn reclaim(&self) -> Result<()> {
        let runtime = self.runtime;
        runtime.host.collect_garbage(true)?;
        runtime.tidy();
        self.finish_frees()?;
        runtime.wait_until(None, || Ok(!gate::releases_pending() || runtime.captures.get() > 0))?;
        runtime.tidy();
        self.live_pools().iter().try_for_each(|pool| pool.trim_now(0))
    }

    /// Pool memory comes back when the stream that freed it gets that far.
    pub(super) fn finish_frees(&self) -> Result<()> {
        self.runtime.release_spares();
        for context in self.runtime.live_contexts().iter().filter(|context| context.device().is(self)) {
            let gate = context.core.gate.clone();
            match context.synchronize(None).and_then(|()| self.runtime.run(move || gate.synchronize_in_driver())) {
                Err(error) if error.code() != Some(code::CONTEXT_IS_DESTROYED) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}

impl Context {
    #[cold]
    pub(crate) fn explain_shortage(&self, error: Error) -> Error {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the context is current, and the driver writes two sizes.
        let mut read = |_entered| unsafe { api::cuMemGetInfo_v2(&mut free, &mut total) }.to("read the free memory");
        if error.code() != Some(code::OUT_OF_MEMORY) || self.core.enter().and_then(&mut read).is_err() {
            return error;
        }
        let device = self.device().ordinal();
        error.reword(|message| format!("{message}. Device {device} has {free} bytes free of {total} in all"))
    }
}
