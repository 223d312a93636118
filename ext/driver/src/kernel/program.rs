//! Compiled source, and the names that its author knows it by.

use std::rc::Rc;
use std::sync::Arc;

use sgc_compiler::{CompileError, Compiled, Request};

use super::catalog::Catalog;
use crate::{Error, Kind, Result, Runtime, source};

pub struct Program {
    pub(super) compiled: Arc<Compiled>,
    pub(super) catalog: Rc<Catalog>,
}

impl Program {
    pub fn compile(runtime: &Runtime, mut request: Request) -> Result<Self> {
        request.driver_major = source::driver_major();
        let (compiled, symbols) = runtime.run(move || {
            let compiled = sgc_compiler::compile(&request).map_err(|error| match error {
                CompileError::NotFound(error) => Error::new(Kind::LibraryNotFound, error.to_string()),
                CompileError::NoCompiler(message) => Error::new(Kind::LibraryNotFound, message),
                CompileError::Invalid(message) => Error::new(Kind::Argument, message),
                CompileError::Failed { message, log } => Error::new(Kind::Compile { code: None, log }, message),
            })?;
            let symbols = sgc_image::ptx::symbols(&compiled.ptx);
            Ok((compiled, symbols))
        })?;
        Ok(Self { catalog: Rc::new(Catalog::of_source(symbols, &compiled)), compiled: Arc::new(compiled) })
    }

    /// The folders of CUDA headers that match NVRTC.
    pub fn header_directories(runtime: &Runtime) -> Result<Vec<std::path::PathBuf>> {
        let major = source::driver_major();
        runtime.run(move || {
            sgc_compiler::header_directories(major)
                .map_err(|error| Error::new(Kind::LibraryNotFound, error.to_string()))
        })
    }

    pub fn output(&self) -> &Compiled {
        &self.compiled
    }

    pub fn function_names(&self) -> Vec<String> {
        self.catalog.names(&self.catalog.kernels)
    }

    pub fn signature(&self, name: &str) -> Result<String> {
        let (catalog, kernels) = (&self.catalog, &self.catalog.kernels);
        match catalog.find(kernels, name, "kernel")? {
            Some(symbol) => Ok(catalog.signature(&symbol)),
            None => Err(catalog.not_found(kernels, name, "kernel")),
        }
    }
}
