//! Compiled source, and the names that its author knows it by.

use std::rc::Rc;
use std::sync::Arc;

use sgc_compiler::{CompileError, Compiled, LinkInput, LinkRequest, Request};
use sgc_image::Image;

use super::catalog::Catalog;
use crate::context::Spent;
use crate::{Error, Kind, Result, Runtime, code, source};

/// What CUDA's device runtime adds to a link, for its own use.
const RUNTIME_KERNELS: [&str; 2] = ["16memcpy_3d_deviceI", "16memset_3d_deviceI"];

pub struct Program {
    pub(super) compiled: Arc<Compiled>,
    pub(super) catalog: Rc<Catalog>,
}

impl Program {
    pub fn compile(runtime: &Runtime, mut request: Request) -> Result<Self> {
        request.driver_major = source::driver_major();
        let compile = move || {
            let compiled = sgc_compiler::compile(&request).map_err(translate)?;
            let symbols = sgc_image::ptx::symbols(&compiled.ptx);
            Ok((compiled, symbols))
        };
        let (compiled, symbols) = runtime.spending(Spent::Compiling, || runtime.run(compile))?;
        Ok(Self { catalog: Rc::new(Catalog::of_source(symbols, &compiled)), compiled: Arc::new(compiled) })
    }

    /// The result is only for loading: it may have no PTX.
    pub fn link(runtime: &Runtime, mut request: LinkRequest) -> Result<Self> {
        request.driver_major = source::driver_major();
        let link = move || {
            let linked = sgc_compiler::link(&request).map_err(translate)?;
            let image = Image::parse(linked.cubin.as_ref().filter(|_| linked.ptx.is_empty()).unwrap_or(&linked.ptx));
            let image =
                image.map_err(|error| Error::driver(code::INVALID_IMAGE, format!("the link's result: {error}")))?;
            let mut symbols = image.symbols().cloned().unwrap_or_default();
            symbols.kernels.retain(|kernel| !RUNTIME_KERNELS.iter().any(|name| kernel.symbol.contains(name)));
            Ok((linked, symbols))
        };
        let (linked, symbols) = runtime.spending(Spent::Compiling, || runtime.run(link))?;
        Ok(Self { catalog: Rc::new(Catalog::of_source(symbols, &linked)), compiled: Arc::new(linked) })
    }

    pub fn as_link_input(&self) -> LinkInput {
        LinkInput::Program(self.compiled.clone())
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

fn translate(error: CompileError) -> Error {
    match error {
        CompileError::NotFound(_) | CompileError::NoCompiler(_) => Error::new(Kind::LibraryNotFound, error.to_string()),
        CompileError::BadImage(message) => Error::driver(code::INVALID_IMAGE, message),
        CompileError::Invalid(message) => Error::new(Kind::Argument, message),
        CompileError::Failed { message, log } => Error::new(Kind::Compile { code: None, log }, message),
    }
}
