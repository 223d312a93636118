//! Loading an image into a context, and finding things in it.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::rc::Rc;
use std::sync::Arc;

use cudarc::driver::sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
use cudarc::driver::sys::CUmod_st;
use sgc_image::{Format, Image, SymbolIndex, Symbols};

use super::catalog::Catalog;
use super::{Function, Program};
use crate::api::{self, CUmodule};
use crate::context::gate::Gate;
use crate::context::{Handle, Part, Release, Spent, Task};
use crate::error::{Attempt, output};
use crate::memory::{Borrowed, reclaim};
use crate::queue::{Location, Owner, Queues, Resource};
use crate::{Context, Error, Kind, Region, Result, code};

const LOG_BYTES: usize = 16 << 10;
/// Roughly what a small module takes on the device.
const FOOTPRINT: u64 = 1 << 20;

#[derive(Clone)]
pub struct Module {
    pub(super) context: Rc<Context>,
    pub(super) handle: CUmodule,
    /// Its code and its variables, so that launches and globals share one liveness and one usage.
    pub(super) resource: Rc<Resource>,
    pub(super) catalog: Rc<Catalog>,
    /// The driver's list, where the image has none.
    listed_kernels: Rc<OnceCell<SymbolIndex>>,
    log: Rc<str>,
}

struct Loader(Handle<CUmod_st>);

impl Owner for Loader {
    fn release(&self, module: &Resource) -> Option<Task<()>> {
        let (gate, handle) = (&module.context_to_release_in()?.core.gate, self.0);
        // SAFETY: this runs once, and the queue calls it when no queued work can still use the module.
        let unload = move || unsafe { api::cuModuleUnload(handle.raw()) }.to("unload a module");
        Some(gate.release(Release::Memory(FOOTPRINT), move |gate| gate.visit(unload)))
    }

    fn unfreeable(&self) -> Option<&'static str> {
        Some("a module's global")
    }

    fn released_error(&self) -> Error {
        Error::driver(code::INVALID_HANDLE, "the module has been unloaded")
    }
}

/// The gem's own modules by name, which last as long as their context. It holds this, so this must not hold it.
#[derive(Default)]
struct Resident(RefCell<HashMap<&'static str, (CUmodule, Rc<Catalog>)>>);

impl Part for Resident {}

struct Loaded {
    handle: Handle<CUmod_st>,
    symbols: Option<Symbols>,
    may_print: bool,
    log: String,
}

impl Module {
    pub fn load(context: &Rc<Context>, image: Vec<u8>) -> Result<Self> {
        Self::load_with(context, None, move |target| target.load(&image))
    }

    pub fn load_program(context: &Rc<Context>, program: &Program) -> Result<Self> {
        let compiled = program.compiled.clone();
        Self::load_with(context, Some(program.catalog.clone()), move |target| {
            let mut loaded = match compiled.cubin.as_ref().map(|cubin| target.load(cubin)) {
                Some(Err(error)) if error.code() == Some(code::NO_BINARY_FOR_GPU) && !compiled.ptx.is_empty() => {
                    target.load(&compiled.ptx)
                }
                Some(loaded) => loaded,
                None => target.load(&compiled.ptx),
            }?;
            if !compiled.ptx.is_empty() {
                loaded.may_print = mentions_printf(&compiled.ptx);
            }
            loaded.log.insert_str(0, &compiled.log);
            Ok(loaded)
        })
    }

    fn load_with(
        context: &Rc<Context>,
        catalog: Option<Rc<Catalog>>,
        load: impl Fn(&Target) -> Result<Loaded> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (device, load) = (context.device(), Arc::new(load));
        device.runtime.forbid_in_capture("load a module")?;
        reclaim::retrying(device, || {
            let charge = device.pressure.charge(device.runtime, FOOTPRINT)?;
            let (target, load, context, catalog) =
                (Target::of(context)?, load.clone(), context.clone(), catalog.clone());
            let adopt = move |loaded: Loaded| {
                if loaded.may_print {
                    Queues::of(&context).needs_synchronize_call.set(true);
                }
                let resource =
                    Resource::in_context(&context, Location::Context, 0, Loader(loaded.handle)).charged(charge);
                let catalog = catalog.unwrap_or_else(|| Rc::new(Catalog::of(loaded.symbols)));
                let (handle, log) = (loaded.handle.raw(), loaded.log.into());
                Ok(Self { context, handle, resource, catalog, listed_kernels: Rc::default(), log })
            };
            device.runtime.spending(Spent::Compiling, || device.runtime.run_and_adopt(move || load(&target), adopt))
        })
    }

    /// One of the gem's own modules, loaded on first use. That breaks no capture.
    pub(super) fn resident(context: &Rc<Context>, (name, image): (&'static str, &'static [u8])) -> Result<Self> {
        let (handle, catalog) = loop {
            if let Some(resident) = context.parts.get_or(Resident::default).0.borrow().get(name) {
                break resident.clone();
            }
            let (target, keeper) = (Target::of(context)?, context.clone());
            let keep = move |loaded: Loaded| {
                let mut modules = keeper.parts.get_or(Resident::default).0.borrow_mut();
                modules.entry(name).or_insert_with(|| (loaded.handle.raw(), Rc::new(Catalog::of(loaded.symbols))));
                Ok(())
            };
            context.core.runtime().run_even_in_capture(move || target.load(image), keep)?;
        };
        Ok(Self {
            context: context.clone(),
            handle,
            resource: Resource::in_context(context, Location::Context, 0, Borrowed),
            catalog,
            listed_kernels: Rc::default(),
            log: Rc::default(),
        })
    }

    pub fn is_unloaded(&self) -> bool {
        self.resource.is_released()
    }

    pub fn unload(&self) -> Result<()> {
        self.resource.free()
    }

    /// The compilers' warnings.
    pub fn log(&self) -> &str {
        &self.log
    }

    pub fn function_names(&self) -> Result<Vec<String>> {
        self.await_turn()?;
        Ok(self.catalog.names(self.kernels()?))
    }

    fn await_turn(&self) -> Result<()> {
        self.context.core.await_turn(None).and_then(|()| self.resource.check())
    }

    fn kernels(&self) -> Result<&SymbolIndex> {
        if let Some(known) = self.catalog.lists_symbols().then_some(&self.catalog.kernels).or(self.listed_kernels.get())
        {
            return Ok(known);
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
        let symbols: Vec<_> = listed.to("list the kernels of a compressed fatbin")?;
        Ok(self.listed_kernels.get_or_init(|| SymbolIndex::new(symbols)))
    }

    pub fn function(&self, name: &str) -> Result<Function> {
        self.await_turn()?;
        // A driver that cannot list the kernels can still find one by its exact symbol.
        let kernels = self.kernels().unwrap_or(&self.catalog.kernels);
        // SAFETY: the module is loaded, the symbol is a C string, and the driver writes one handle.
        let get = |symbol: &CStr| output(|it| unsafe { api::cuModuleGetFunction(it, self.handle, symbol.as_ptr()) });
        let (symbol, handle) = self.look_up(kernels, name, "kernel", get)?;
        Function::new(self, &symbol, handle)
    }

    pub fn global(&self, name: &str) -> Result<Region> {
        self.await_turn()?;
        let get = |symbol: &CStr| {
            let (mut address, mut bytes) = (0, 0);
            // SAFETY: the module is loaded, the symbol is a C string, and the driver writes two integers.
            unsafe { api::cuModuleGetGlobal_v2(&mut address, &mut bytes, self.handle, symbol.as_ptr()) }?;
            Ok(address..address + bytes as u64)
        };
        let (_, addresses) = self.look_up(&self.catalog.globals, name, "global", get)?;
        Ok(Region::part_of(self.resource.clone(), addresses))
    }

    fn look_up<T>(
        &self,
        symbols: &SymbolIndex,
        name: &str,
        what: &str,
        get: impl FnOnce(&CStr) -> Result<T, sgc_loader::table::Failure>,
    ) -> Result<(String, T)> {
        let symbol = self.catalog.find(symbols, name, what)?.unwrap_or_else(|| name.into());
        let _entered = self.context.core.enter()?;
        match get(&CString::new(symbol.as_str()).unwrap_or_default()).to(format_args!("find the {what} {name:?}")) {
            // The driver loads relocatable code whose externs are missing, and only hides what needs them.
            Err(error) if error.code() == Some(code::NOT_FOUND) && symbols.position(&symbol).is_some() => {
                Err(error.reword(|_| format!(
                    "the {what} {name:?} could not be linked: its module uses an extern function or variable that it \
                     does not define. Put the definition in the same source"
                )))
            }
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

/// The context that a helper loads into.
struct Target {
    gate: Arc<Gate>,
    /// Of its compute capability.
    major: u32,
}

impl Target {
    fn of(context: &Context) -> Result<Self> {
        context.check()?;
        Ok(Self { gate: context.core.gate.clone(), major: context.device().launch_limits()?.major })
    }

    fn load(&self, bytes: &[u8]) -> Result<Loaded> {
        let image = Image::parse_for(bytes, self.major)
            .map_err(|error| Error::driver(code::INVALID_IMAGE, format!("could not load a module: {error}")))?;
        let mut log = vec![0u8; LOG_BYTES];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER as u32, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES as u32];
        let mut values = [log.as_mut_ptr().cast::<c_void>(), (LOG_BYTES - 1) as *mut c_void];
        let lull = self.gate.lull_now();
        let loaded = self.gate.visit(|| {
            // SAFETY: the image's extents are checked, and it is aligned and terminated; the log has the size given.
            output(|it| unsafe {
                api::cuModuleLoadDataEx(it, image.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
            })
            .to("load a module")
        });
        drop(lull);
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let handle = loaded.map_err(|error| with_log(error, image.format(), log.trim_end()))?;
        // A fatbin that is wholly compressed shows neither its symbols nor the word.
        let may_print = image.symbols().is_none() || mentions_printf(image.as_bytes_with_nul());
        Ok(Loaded { handle: Handle::new(handle), symbols: image.symbols().cloned(), may_print, log: log.into_owned() })
    }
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
