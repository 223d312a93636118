//! What `SGC::CU` itself answers.

use std::path::PathBuf;

use magnus::Value;

use crate::Namespaces;
use crate::convert::{describe, integer};
use crate::error::Result;
use crate::host::runtime;
use crate::ruby::Define;

type Row = (&'static str, Option<String>, Option<String>);

fn text(path: PathBuf) -> String {
    path.to_string_lossy().into_owned()
}

fn libraries() -> Result<Vec<Row>> {
    let row = |(name, installed): (_, Option<_>)| {
        let (version, path): (_, Option<Option<_>>) = installed.unzip();
        (name, version, path.flatten().map(text))
    };
    Ok(sgc_driver::libraries(runtime())?.into_iter().map(row).collect())
}

/// Checks for an Integer that fits 32 or 64 bits, in the same words as the native methods.
fn unsigned(value: Value, what: String, bits: u32) -> Result<u64> {
    if bits == 32 { integer::<u32>(value, &what).map(u64::from) } else { integer(value, &what) }
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    namespaces
        .cu
        .function(c"available?", || Ok(sgc_driver::available(runtime())))
        .function(c"simulated?", || Ok(crate::source::is_simulated()))
        .function(c"healthy?", || Ok(sgc_driver::is_healthy()))
        .private_function(c"native_libraries", libraries);
    namespaces
        .native
        .function(c"init", || Ok(runtime().initialise().map(drop)?))
        .function(c"driver_version", || Ok(sgc_driver::driver_version()?))
        .function(c"forked?", || Ok(sgc_driver::is_forked()))
        .function(c"describe", |value: Value| Ok(describe(value)))
        .function(c"unsigned", unsigned)
        .function(c"cache_directory", || Ok(sgc_driver::compiler::cache_directory().map(text)))
        .function(c"header_directories", || {
            Ok(sgc_driver::Program::header_directories(runtime())?.into_iter().map(text).collect::<Vec<_>>())
        });
    Ok(())
}
