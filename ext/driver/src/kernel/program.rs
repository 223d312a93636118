//! Compiled source, and the names that its author knows it by.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use sgc_compiler::{CompileError, Compiled, Request};
use sgc_image::{SourceParameter, Symbols};

use super::parameter;
use crate::error::fail;
use crate::{Error, Kind, Result, Runtime, library};

/// The kernels and globals of a module.
#[derive(Default)]
pub(crate) struct Catalog {
    /// `None` where the image does not tell.
    pub symbols: Option<Symbols>,
    instances: Vec<(String, String)>,
    signatures: Vec<(String, String)>,
}

impl Catalog {
    pub fn of(symbols: Option<Symbols>) -> Self {
        Self { symbols, ..Self::default() }
    }

    pub fn kernels(&self) -> Vec<&str> {
        self.symbols.iter().flat_map(|it| &it.kernels).map(|kernel| kernel.symbol.as_str()).collect()
    }

    pub fn globals(&self) -> Vec<&str> {
        self.symbols.iter().flat_map(|it| &it.globals).map(|global| global.symbol.as_str()).collect()
    }

    /// The name that the program asked for, or else the one in the source.
    pub fn name_of(&self, symbol: &str) -> String {
        let instance = self.instances.iter().find(|(_, known)| known == symbol);
        instance.map_or_else(|| sgc_image::source_name(symbol), |(expression, _)| expression.clone())
    }

    pub fn names(&self, symbols: &[&str]) -> Vec<String> {
        let plain: Vec<_> = symbols.iter().map(|symbol| self.name_of(symbol)).collect();
        let mut counts = HashMap::<&str, usize>::new();
        plain.iter().for_each(|name| *counts.entry(name).or_default() += 1);
        // Only its parameter list picks an overload.
        let usable = |(name, symbol): (&String, &&str)| {
            if counts[name.as_str()] > 1 { sgc_image::source_signature(symbol) } else { name.clone() }
        };
        let mut names: Vec<_> = plain.iter().zip(symbols).map(usable).collect();
        names.sort();
        names
    }

    pub fn source_parameters(&self, symbol: &str) -> Option<Vec<SourceParameter>> {
        match self.signatures.iter().find(|(known, _)| known == symbol) {
            Some((_, probe)) => sgc_image::parameters_of_type_argument(probe),
            None => sgc_image::demangle(symbol)?.parameters,
        }
    }

    pub fn signature(&self, symbol: &str) -> String {
        let parameters = parameter::plan(self.source_parameters(symbol), self.ptx_parameters(symbol), None);
        parameter::signature(&self.name_of(symbol), parameters.as_deref())
    }

    pub fn ptx_parameters(&self, symbol: &str) -> Option<&[sgc_image::PtxParameter]> {
        self.symbols.as_ref()?.kernels.iter().find(|kernel| kernel.symbol == symbol)?.parameters.as_deref()
    }

    /// The one symbol that `name` stands for, if any.
    pub fn find(&self, symbols: &[&str], name: &str, what: &str) -> Result<Option<String>> {
        if name.is_empty() || name.contains('\0') {
            fail!(code::INVALID_VALUE, "{name:?} is no name for a {what}");
        }
        if let Some((_, symbol)) = self.instances.iter().find(|(expression, _)| expression == name) {
            return Ok(Some(symbol.clone()));
        }
        match sgc_image::find(symbols.iter().copied(), name)[..] {
            [] => Ok(None),
            [symbol] => Ok(Some(symbol.into())),
            ref several => {
                let candidates: Vec<_> = several.iter().map(|symbol| sgc_image::source_signature(symbol)).collect();
                fail!(code::NOT_FOUND, "the {what} name {name:?} is ambiguous; use one of: {}", candidates.join("; "))
            }
        }
    }

    pub fn not_found(&self, symbols: &[&str], name: &str, what: &str) -> Error {
        let known = match self.names(symbols) {
            names if !names.is_empty() => format!("it has: {}", names.join(", ")),
            _ if self.symbols.is_some() => "it has none".into(),
            _ => "its image does not list them".into(),
        };
        Error::driver(crate::code::NOT_FOUND, format!("the module has no {what} named {name:?}; {known}"))
    }
}

pub struct Program {
    pub(super) compiled: Arc<Compiled>,
    pub(super) catalog: Rc<Catalog>,
}

impl Program {
    pub fn compile(runtime: &Runtime, mut request: Request) -> Result<Self> {
        request.driver_major = library::driver_major();
        let (compiled, symbols) = runtime.run(move || {
            let compiled = sgc_compiler::compile(&request).map_err(|error| match error {
                CompileError::NotFound(error) => Error::new(Kind::LibraryNotFound, error.to_string()),
                CompileError::Invalid(message) => Error::new(Kind::Argument, message),
                CompileError::Failed { message, log } => Error::new(Kind::Compile { code: None, log }, message),
            })?;
            let symbols = sgc_image::ptx::symbols(&compiled.ptx);
            Ok((compiled, symbols))
        })?;
        let (instances, signatures) = (compiled.instances.clone(), compiled.signatures.clone());
        Ok(Self {
            compiled: Arc::new(compiled),
            catalog: Rc::new(Catalog { symbols: Some(symbols), instances, signatures }),
        })
    }

    /// The folders of CUDA headers that match NVRTC.
    pub fn header_directories(runtime: &Runtime) -> Result<Vec<std::path::PathBuf>> {
        let major = library::driver_major();
        runtime.run(move || {
            sgc_compiler::header_directories(major)
                .map_err(|error| Error::new(Kind::LibraryNotFound, error.to_string()))
        })
    }

    pub fn output(&self) -> &Compiled {
        &self.compiled
    }

    pub fn function_names(&self) -> Vec<String> {
        self.catalog.names(&self.catalog.kernels())
    }

    pub fn signature(&self, name: &str) -> Result<String> {
        let kernels = self.catalog.kernels();
        match self.catalog.find(&kernels, name, "kernel")? {
            Some(symbol) => Ok(self.catalog.signature(&symbol)),
            None => Err(self.catalog.not_found(&kernels, name, "kernel")),
        }
    }
}
