//! The kernels and globals of a module, under the names that their author knows them by.

use std::collections::HashMap;

use sgc_compiler::Compiled;
use sgc_image::{Kernel, SourceParameter, SymbolIndex, Symbols};

use super::parameter;
use crate::error::fail;
use crate::{Error, Result, code};

#[derive(Default)]
pub(super) struct Catalog {
    /// `None` where the image does not tell.
    symbols: Option<Symbols>,
    pub kernels: SymbolIndex,
    pub globals: SymbolIndex,
    is_compiled_here: bool,
    /// Templates that the program had instantiated: its expression for each symbol, and the reverse.
    expressions: HashMap<String, String>,
    instances: HashMap<String, String>,
    /// For each `extern "C"` kernel, a mangled name that holds its parameter types.
    probes: HashMap<String, String>,
}

impl Catalog {
    pub fn of(symbols: Option<Symbols>) -> Self {
        let kernels = SymbolIndex::new(symbols.iter().flat_map(|it| &it.kernels).map(|kernel| &kernel.symbol));
        let globals = SymbolIndex::new(symbols.iter().flat_map(|it| &it.globals).map(|global| &global.symbol));
        Self { symbols, kernels, globals, ..Self::default() }
    }

    pub fn of_source(symbols: Symbols, compiled: &Compiled) -> Self {
        // In reverse, so that the first of two expressions for one symbol names it.
        let instances = compiled.instances.iter().rev().cloned();
        Self {
            is_compiled_here: true,
            expressions: instances.clone().map(|(expression, symbol)| (symbol, expression)).collect(),
            instances: instances.collect(),
            probes: compiled.signatures.iter().cloned().collect(),
            ..Self::of(Some(symbols))
        }
    }

    pub fn lists_symbols(&self) -> bool {
        self.symbols.is_some()
    }

    pub fn may_have_globals(&self) -> bool {
        self.symbols.as_ref().is_none_or(|symbols| !symbols.globals.is_empty())
    }

    pub fn kernel(&self, symbol: &str) -> Option<&Kernel> {
        self.symbols.as_ref()?.kernels.get(self.kernels.position(symbol)?)
    }

    /// The name that the program asked for, or else the one in the source.
    pub fn name_of(&self, symbol: &str) -> String {
        self.expressions.get(symbol).cloned().unwrap_or_else(|| sgc_image::source_name(symbol))
    }

    pub fn names(&self, index: &SymbolIndex) -> Vec<String> {
        let plain: Vec<_> = index.symbols().iter().map(|symbol| self.name_of(symbol)).collect();
        let mut counts = HashMap::<&str, usize>::new();
        plain.iter().for_each(|name| *counts.entry(name).or_default() += 1);
        // Only its parameter list picks an overload.
        let usable = |(name, symbol): (&String, &String)| {
            if counts[name.as_str()] > 1 { sgc_image::source_signature(symbol) } else { name.clone() }
        };
        let mut names: Vec<_> = plain.iter().zip(index.symbols()).map(usable).collect();
        names.sort();
        names
    }

    pub fn source_parameters(&self, symbol: &str) -> Option<Vec<SourceParameter>> {
        match self.probes.get(symbol) {
            Some(probe) => sgc_image::parameters_of_type_argument(probe),
            None => sgc_image::demangle(symbol)?.parameters,
        }
    }

    pub fn signature(&self, symbol: &str) -> String {
        let ptx = self.kernel(symbol).and_then(|kernel| kernel.parameters.as_deref());
        let parameters = parameter::plan(self.source_parameters(symbol), ptx, None);
        parameter::signature(&self.name_of(symbol), parameters.as_deref())
    }

    /// The one symbol that `name` stands for, if any.
    pub fn find(&self, index: &SymbolIndex, name: &str, what: &str) -> Result<Option<String>> {
        if name.is_empty() || name.contains('\0') {
            fail!(code::INVALID_VALUE, "{name:?} is no name for a {what}");
        }
        if let Some(symbol) = self.instances.get(name) {
            return Ok(Some(symbol.clone()));
        }
        match index.find(name)[..] {
            [] => Ok(None),
            [symbol] => Ok(Some(symbol.into())),
            ref several => {
                let candidates: Vec<_> = several.iter().map(|symbol| sgc_image::source_signature(symbol)).collect();
                fail!(code::NOT_FOUND, "the {what} name {name:?} is ambiguous; use one of: {}", candidates.join("; "))
            }
        }
    }

    pub fn not_found(&self, index: &SymbolIndex, name: &str, what: &str) -> Error {
        let known = match self.names(index) {
            names if !names.is_empty() => format!("it has: {}", names.join(", ")),
            _ if self.symbols.is_some() => "it has none".into(),
            _ => "its image does not list them".into(),
        };
        let mut message = format!("the module has no {what} named {name:?}; {known}");
        if name.contains('<') || (self.is_compiled_here && what == "kernel") {
            let instance = if name.contains('<') { name.into() } else { format!("{name}<float>") };
            message += &format!(". If it is a template, compile with instantiate: [{instance:?}]");
        }
        Error::driver(code::NOT_FOUND, message)
    }
}
