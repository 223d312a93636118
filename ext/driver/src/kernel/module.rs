//! Loading an image into a context, and finding things in it.

use std::ffi::{CStr, CString, c_void};
use std::rc::Rc;
use std::sync::Arc;

use cudarc::driver::sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
use cudarc::driver::sys::CUmod_st;
use sgc_image::{Format, Image, Symbols};

use super::program::Catalog;
use super::{Function, Program};
use crate::api::{self, CUmodule};
use crate::context::gate::Gate;
use crate::error::{Attempt, output};
use crate::memory::{Backing, Memory};
use crate::runtime::Handle;
use crate::{Context, Error, Kind, Region, Result, code};

const LOG_BYTES: usize = 16 << 10;
/// Roughly what a small module takes on the device.
const FOOTPRINT: u64 = 1 << 20;

#[derive(Clone)]
pub struct Module {
    pub(super) context: Rc<Context>,
    pub(super) handle: CUmodule,
    /// Owns the handle.
    pub(super) memory: Rc<Memory>,
    pub(super) catalog: Rc<Catalog>,
}

/// A module that lasts as long as its context, which holds it. So it must not hold the context.
#[derive(Clone)]
pub(crate) struct Resident(CUmodule, Rc<Catalog>);

struct Loaded {
    handle: Handle<CUmod_st>,
    symbols: Option<Symbols>,
    may_print: bool,
}

impl Module {
    pub fn load(context: &Rc<Context>, image: Vec<u8>) -> Result<Self> {
        Self::load_with(context, None, move |gate| load_image(gate, &image))
    }

    pub fn load_program(context: &Rc<Context>, program: &Program) -> Result<Self> {
        let compiled = program.compiled.clone();
        Self::load_with(context, Some(program.catalog.clone()), move |gate| {
            let mut loaded = match compiled.cubin.as_ref().map(|cubin| load_image(gate, cubin)) {
                Some(Err(error)) if error.code() == Some(code::NO_BINARY_FOR_GPU) => load_image(gate, &compiled.ptx),
                Some(loaded) => loaded,
                None => load_image(gate, &compiled.ptx),
            }?;
            loaded.may_print = mentions_printf(&compiled.ptx);
            Ok(loaded)
        })
    }

    fn load_with(
        context: &Rc<Context>,
        catalog: Option<Rc<Catalog>>,
        load: impl Fn(&Arc<Gate>) -> Result<Loaded> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (device, load) = (context.device(), Arc::new(load));
        device.runtime.forbid_in_capture("load a module")?;
        device.retry_after_reclaiming(|| {
            let charge = device.pressure.charge(device.runtime, FOOTPRINT)?;
            context.check()?;
            let (gate, load, context, catalog) =
                (context.core.gate.clone(), load.clone(), context.clone(), catalog.clone());
            let adopt = move |loaded: Loaded| {
                context.core.needs_synchronize_call.set(context.core.needs_synchronize_call.get() || loaded.may_print);
                let handle = loaded.handle.raw();
                let memory = Memory::in_context(&context, Backing::Module(handle), 0).charged(charge);
                let catalog = catalog.unwrap_or_else(|| Rc::new(Catalog::of(loaded.symbols)));
                Ok(Self { context, handle, memory, catalog })
            };
            device.runtime.run_and_adopt(move || load(&gate), adopt)
        })
    }

    /// The module that the context keeps in `generators`, loaded on first use.
    pub(super) fn resident(context: &Rc<Context>, image: &'static [u8]) -> Result<Self> {
        let known = context.generators.borrow().clone();
        let Resident(handle, catalog) = match known {
            Some(resident) => resident,
            None => {
                context.check()?;
                let (gate, keeper) = (context.core.gate.clone(), context.clone());
                let keep = move |loaded: Loaded| {
                    let resident = Resident(loaded.handle.raw(), Rc::new(Catalog::of(loaded.symbols)));
                    Ok(keeper.generators.borrow_mut().get_or_insert(resident).clone())
                };
                context.core.runtime().run_and_adopt(move || load_image(&gate, image), keep)?
            }
        };
        Ok(Self { context: context.clone(), handle, memory: Memory::in_context(context, Backing::Foreign, 0), catalog })
    }

    pub fn is_unloaded(&self) -> bool {
        self.memory.was_freed() || self.context.is_destroyed()
    }

    pub fn unload(&self) -> Result<()> {
        self.memory.free()
    }

    pub fn function_names(&self) -> Result<Vec<String>> {
        let symbols = self.kernel_symbols()?;
        Ok(self.catalog.names(&symbols.iter().map(String::as_str).collect::<Vec<_>>()))
    }

    fn kernel_symbols(&self) -> Result<Vec<String>> {
        self.memory.check()?;
        if self.catalog.symbols.is_some() {
            return Ok(self.catalog.kernels().into_iter().map(String::from).collect());
        }
        let _entered = self.context.core.enter()?;
        // SAFETY: the module is loaded; the list has room for `count` handles; a name lives as long as its module.
        let listed = unsafe {
            output(|it| api::cuModuleGetFunctionCount(it, self.handle)).and_then(|count| {
                let mut functions = vec![std::ptr::null_mut(); count as usize];
                if count > 0 {
                    api::cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, self.handle)?;
                }
                let name = |function| output(|it| api::cuFuncGetName(it, function));
                functions.into_iter().map(|it| Ok(CStr::from_ptr(name(it)?).to_string_lossy().into_owned())).collect()
            })
        };
        listed.to("list the kernels of a compressed fatbin")
    }

    pub fn function(&self, name: &str) -> Result<Function> {
        self.memory.check()?;
        // A driver that cannot list the kernels can still find one by its exact symbol.
        let symbols = self.kernel_symbols().unwrap_or_default();
        let symbols: Vec<_> = symbols.iter().map(String::as_str).collect();
        // SAFETY: the module is loaded, the symbol is a C string, and the driver writes one handle.
        let get = |symbol: &CStr| output(|it| unsafe { api::cuModuleGetFunction(it, self.handle, symbol.as_ptr()) });
        let (symbol, handle) = self.look_up(&symbols, name, "kernel", get)?;
        Function::new(self, &symbol, handle)
    }

    pub fn global(&self, name: &str) -> Result<Region> {
        self.memory.check()?;
        let get = |symbol: &CStr| {
            let (mut address, mut bytes) = (0, 0);
            // SAFETY: the module is loaded, the symbol is a C string, and the driver writes two integers.
            unsafe { api::cuModuleGetGlobal_v2(&mut address, &mut bytes, self.handle, symbol.as_ptr()) }?;
            Ok(address..address + bytes as u64)
        };
        let (_, addresses) = self.look_up(&self.catalog.globals(), name, "global", get)?;
        Ok(Region::part_of(self.memory.clone(), addresses))
    }

    fn look_up<T>(
        &self,
        symbols: &[&str],
        name: &str,
        what: &str,
        get: impl FnOnce(&CStr) -> Result<T, sgc_loader::table::Failure>,
    ) -> Result<(String, T)> {
        let symbol = self.catalog.find(symbols, name, what)?.unwrap_or_else(|| name.into());
        let _entered = self.context.core.enter()?;
        match get(&CString::new(symbol.as_str()).unwrap_or_default()).to(format_args!("find the {what} {name:?}")) {
            // The second is the driver's answer when the name is that of another kind of symbol.
            Err(error) if matches!(error.code(), Some(code::NOT_FOUND | code::INVALID_VALUE)) => {
                Err(self.catalog.not_found(symbols, name, what))
            }
            found => Ok((symbol, found?)),
        }
    }
}

fn mentions_printf(image: &[u8]) -> bool {
    memchr::memmem::find(image, b"vprintf").is_some()
}

fn load_image(gate: &Arc<Gate>, bytes: &[u8]) -> Result<Loaded> {
    let image = Image::parse(bytes)
        .map_err(|error| Error::driver(code::INVALID_IMAGE, format!("could not load a module: {error}")))?;
    let mut log = vec![0u8; LOG_BYTES];
    let mut options = [CU_JIT_ERROR_LOG_BUFFER as u32, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES as u32];
    let mut values = [log.as_mut_ptr().cast::<c_void>(), (LOG_BYTES - 1) as *mut c_void];
    gate.quiesce();
    let loaded = gate.visit(|| {
        // SAFETY: the image's extents are checked, and it is aligned and terminated; the log has the size given.
        output(|it| unsafe {
            api::cuModuleLoadDataEx(it, image.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        })
        .to("load a module")
    });
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    let handle = loaded.map_err(|error| with_log(error, image.format(), log.trim_end()))?;
    // A fatbin that is wholly compressed shows neither its symbols nor the word.
    let may_print = image.symbols().is_none() || mentions_printf(image.as_bytes_with_nul());
    Ok(Loaded { handle: Handle::new(handle), symbols: image.symbols().cloned(), may_print })
}

fn with_log(error: Error, format: Format, log: &str) -> Error {
    let code = match error.code() {
        // The driver has no other way to say that it cannot read text that the gem has recognised as PTX.
        Some(code::INVALID_IMAGE) if format == Format::Ptx => code::INVALID_PTX,
        Some(code @ (code::INVALID_PTX | code::UNSUPPORTED_PTX_VERSION)) => code,
        _ => return error,
    };
    let message = format!("{error}\n{log}");
    Error::new(Kind::Compile { code: Some(code), log: log.into() }, message.trim_end())
}
