//! Keeps the native thread's current context in step with the program's, for the sake of other CUDA libraries.
//!
//! The host owns the stack that programs see. The driver only ever holds its top.

use std::cell::Cell;
use std::ptr::null_mut;
use std::rc::Rc;

use super::{Context, Origin};
use crate::api::{self, CUcontext};
use crate::error::{Attempt, output};
use crate::{Device, Result, Runtime};

thread_local! {
    /// What the gem last made current on this native thread, and what another library had there before.
    static SLOT: Cell<(CUcontext, CUcontext)> = const { Cell::new((null_mut(), null_mut())) };
}

#[inline]
fn in_driver() -> Result<CUcontext> {
    // SAFETY: it writes one handle.
    output(|it| unsafe { api::cuCtxGetCurrent(it) }).to("read the current context")
}

/// Makes `context` current on this native thread. With none, or a destroyed one, it puts back what it displaced.
// Inlined, it could keep `SLOT`'s address across a wait, in which Ruby may move the caller to another native thread.
#[inline(never)]
pub fn install(context: Option<&Context>) -> Result<()> {
    let ours = context.filter(|it| !it.is_destroyed()).map_or(null_mut(), |it| it.core.handle);
    let (installed, mut displaced) = SLOT.get();
    if ours.is_null() && installed.is_null() {
        return Ok(());
    }
    let now = in_driver()?;
    if now != installed || installed.is_null() {
        displaced = now;
    }
    let wanted = if ours.is_null() { displaced } else { ours };
    if wanted != now {
        // SAFETY: it is null, a live context, or the one that its owner had left current here.
        unsafe { api::cuCtxSetCurrent(wanted) }.to("make a context current")?;
    }
    SLOT.set((ours, displaced));
    Ok(())
}

/// The context that another library has made current on this native thread.
pub fn foreign(runtime: &'static Runtime) -> Result<Option<Rc<Context>>> {
    let devices = runtime.initialise()?;
    install(None)?;
    let handle = in_driver()?;
    if handle.is_null() {
        return Ok(None);
    }
    // SAFETY: each call writes one integer.
    let (id, device) = unsafe { (output(|it| api::cuCtxGetId(handle, it)), output(|it| api::cuCtxGetDevice(it))) };
    // Its owner has destroyed it and left it current.
    let (Ok(id), Ok(device)) = (id, device) else { return Ok(None) };
    if let Some(known) = runtime.live_contexts().into_iter().find(|known| known.core.driver_id == Some(id)) {
        return Ok(Some(known));
    }
    Ok(devices.iter().find(|known| known.handle == device).map(|device| {
        if retain_if_primary(device, handle) {
            Context::adopt_primary(device, handle)
        } else {
            Context::adopt(device, handle, Origin::Foreign, None)
        }
    }))
}

fn retain_if_primary(device: &Device, handle: CUcontext) -> bool {
    let (mut flags, mut active) = (0, 0);
    // SAFETY: the calls write to locals. Retaining an active primary context only counts, and is undone on a mismatch.
    unsafe {
        if api::cuDevicePrimaryCtxGetState(device.handle, &mut flags, &mut active).is_err() || active == 0 {
            return false;
        }
        let Ok(primary) = output(|it| api::cuDevicePrimaryCtxRetain(it, device.handle)) else { return false };
        if primary != handle {
            _ = api::cuDevicePrimaryCtxRelease_v2(device.handle);
        }
        primary == handle
    }
}
