//! The native extension of the sgc-cuda gem: the driver crate as Ruby classes.
//!
//! Each file in `classes/` defines one class's methods. Those that need keywords or defaults are private, start with
//! `native_`, and are called by that class's file in `lib/`. What belongs to no one class is on `SGC::Internal::Native`.

mod classes;
mod convert;
mod error;
mod host;
mod ruby;
mod scope;
mod source;

use magnus::prelude::*;
use magnus::{RModule, Ruby};

/// The modules that the classes are defined in.
pub(crate) struct Namespaces {
    pub cu: RModule,
    pub memory: RModule,
    pub native: RModule,
}

#[magnus::init(name = "sgc_cuda")]
fn init(ruby: &Ruby) -> Result<(), magnus::Error> {
    let sgc = ruby.define_module("SGC")?;
    let internal = sgc.define_module("Internal")?;
    let namespaces = Namespaces {
        cu: sgc.define_module("CU")?,
        memory: sgc.define_module("Memory")?,
        native: internal.define_module("Native")?,
    };
    ruby::init();
    host::init(ruby, internal);
    scope::init(&namespaces);
    classes::init(&namespaces)
}
