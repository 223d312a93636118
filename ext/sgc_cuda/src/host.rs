//! Ruby as the driver crate's host: how a wait gives way, and how garbage is collected.

use std::cell::OnceCell;
use std::time::Duration;

use magnus::prelude::*;
use magnus::{RModule, Ruby, Value, kwargs};
use sgc_driver::{Host, Runtime};

use crate::error::Error;
use crate::ruby::{Guarded, frames, raw, release_garbage, vm};
use crate::{scope, source};

static STATE: Guarded<OnceCell<(&'static Runtime, RModule)>> = Guarded(OnceCell::new());

pub fn init(ruby: &Ruby, internal: RModule) {
    ruby.gc_register_mark_object(internal);
    STATE.get_or_init(|| (Runtime::new(&Interpreter, source::CHOOSER), internal));
}

#[inline(always)]
pub fn runtime() -> &'static Runtime {
    STATE.get().expect("set when the extension is loaded").0
}

/// The `SGC::Internal` module.
pub fn internal() -> RModule {
    STATE.get().expect("set when the extension is loaded").1
}

struct Interpreter;

fn passing(result: Result<Value, magnus::Error>) -> sgc_driver::Result<()> {
    result.map(drop).map_err(|error| Error::from(error).0)
}

impl Host for Interpreter {
    fn pause(&self, duration: Duration) -> sgc_driver::Result<()> {
        let slept = raw::sleep(duration);
        // Other Fibers may have changed this native thread's context meanwhile.
        scope::follow_fiber();
        slept.map_err(|error| error.0)
    }

    fn nap(&self) {
        raw::nap();
    }

    fn is_alone(&self) -> bool {
        raw::is_alone()
    }

    fn is_capturing(&self) -> bool {
        scope::capture().is_some()
    }

    fn collect_garbage(&self, thorough: bool) -> sgc_driver::Result<()> {
        passing(vm().module_gc().funcall("start", (kwargs!(&vm(), "full_mark" => thorough),)))?;
        release_garbage().map_err(|error| Error::from(error).0)
    }

    fn before_initialising(&self) -> sgc_driver::Result<()> {
        passing(internal().const_get::<_, Value>("Errors").and_then(|errors| errors.funcall("note_initialiser", ())))
    }

    fn calling_line(&self) -> Option<Vec<u8>> {
        frames::calling_line()
    }

    fn warn(&self, message: &str) -> sgc_driver::Result<()> {
        passing(vm().module_kernel().funcall("warn", (format!("sgc-cuda: {message}"),)))
    }
}
