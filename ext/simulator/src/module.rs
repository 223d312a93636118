//! Modules: loading PTX, and finding its kernels and variables.

use sgc_image::Global;

use crate::abi::{Handle, In, Out, Word};
use crate::address_space::Kind;
use crate::context::finish_work;
use crate::function::Function;
use crate::machine::{Machine, healthy, initialized};
use crate::ptx::{self, Outline, Rejection};
use crate::status::{INVALID_VALUE, NO_BINARY_FOR_GPU, NOT_FOUND, Status, require};

const ELF_MAGIC: &[u8] = b"\x7fELF";
const FATBIN_MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();

const JIT_OPTIONS: u32 = 35;
/// The options for a log's buffer and for its size.
const INFO_LOG: (u32, u32) = (3, 4);
const ERROR_LOG: (u32, u32) = (5, 6);

pub struct Module {
    pub context: Handle,
    functions: Vec<Handle>,
    /// With their addresses.
    globals: Vec<(Global, usize)>,
}

struct JitOptions {
    names: Vec<u32>,
    values: Out<Word>,
}

impl JitOptions {
    fn read(count: u32, names: In<u32>, values: Out<Word>) -> Status<Self> {
        let names = (0..count as usize).map(|index| names.at(index)).collect::<Status<Vec<_>>>()?;
        require(names.iter().all(|&name| name < JIT_OPTIONS && values.check().is_ok()), INVALID_VALUE)?;
        Ok(Self { names, values })
    }

    /// Fills the log's buffer, if there is one, and replaces its size by the length written.
    fn write_log(&self, (buffer, size): (u32, u32), text: &str) -> Status {
        let index_of = |option| self.names.iter().position(|&name| name == option);
        let (Some(buffer), Some(size)) = (index_of(buffer), index_of(size)) else { return Ok(()) };
        let capacity = self.values.input().at(size)?.integer() as u32;
        let written = self.values.input().at(buffer)?.output().set_text(capacity as usize, text);
        self.values.set_integer_at(size, written.unwrap_or(0))
    }
}

impl Machine {
    fn place_global(&mut self, size: usize, initial: &[u8]) -> Status<usize> {
        let address = self.allocate(Kind::Global, size.max(1))?;
        let start = self.memory.bytes(self.memory.span(address, size)?, "a module's load").ok_or(INVALID_VALUE)?;
        // SAFETY: the allocation is new, and `size` bytes long.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start, size) };
        let (given, rest) = bytes.split_at_mut(initial.len().min(size));
        given.copy_from_slice(&initial[..given.len()]);
        crate::backing::zero(rest);
        Ok(address)
    }

    fn release_module(&mut self, module: Module) {
        for function in module.functions {
            self.functions.live.remove(&function);
        }
        for (_, address) in module.globals {
            self.release(address);
        }
    }
}

fn compile(image: &[u8]) -> Result<Outline, Rejection> {
    if image.starts_with(ELF_MAGIC) || image.starts_with(FATBIN_MAGIC) {
        return Err(Rejection { code: NO_BINARY_FOR_GPU, log: "The simulated driver loads only PTX".to_owned() });
    }
    ptx::outline(&String::from_utf8_lossy(image))
}

pub fn load(handle: Out<Handle>, image: In<u8>, count: u32, options: In<u32>, values: Out<Word>) -> Status {
    initialized()?.current()?;
    handle.check()?;
    let (image, options) = (image.text()?, JitOptions::read(count, options, values)?);
    let outcome = compile(image);
    options.write_log(INFO_LOG, "")?;
    options.write_log(ERROR_LOG, outcome.as_ref().err().map_or("", |rejection| &rejection.log))?;
    let outline = outcome.map_err(|rejection| rejection.code)?;
    let symbols = sgc_image::ptx::symbols(image);

    let mut machine = initialized()?;
    let context = machine.current()?.handle;
    let mut module = Module { context, functions: Vec::new(), globals: Vec::new() };
    for global in symbols.globals {
        // Reading the initialiser takes as much host memory as the variable is large, so first see that it fits.
        let device = machine.current()?.device;
        let fits = global.size <= machine.devices[device].free;
        let initial = fits.then(|| sgc_image::ptx::initial_bytes(image, &global.symbol)).flatten();
        match machine.place_global(global.size, &initial.unwrap_or_default()) {
            Ok(address) => module.globals.push((global, address)),
            Err(code) => {
                machine.release_module(module);
                return Err(code);
            }
        }
    }
    for kernel in symbols.kernels {
        module.functions.push(machine.functions.insert(Function::new(context, kernel, &outline)));
    }
    handle.set(machine.modules.insert(module))
}

pub fn unload(module: Handle) -> Status {
    let mut machine = healthy()?;
    let context = machine.modules.get(module)?.context;
    machine.forbid_unsafe_call()?;
    let mut machine = finish_work(machine, context)?;
    machine.check_health()?;
    let module = machine.modules.remove(module)?;
    machine.release_module(module);
    Ok(())
}

fn symbol(name: &In<u8>) -> Status<&[u8]> {
    name.text().ok().filter(|name| !name.is_empty()).ok_or(INVALID_VALUE)
}

pub fn function(function: Out<Handle>, module: Handle, name: In<u8>) -> Status {
    let machine = healthy()?;
    let (module, name) = (machine.modules.get(module)?, symbol(&name)?);
    let is_named = |handle: &Handle| machine.functions.get(*handle).is_ok_and(|found| found.name.as_bytes() == name);
    function.set(module.functions.iter().copied().find(is_named).ok_or(NOT_FOUND)?)
}

pub fn global(address: Out<usize>, bytes: Out<usize>, module: Handle, name: In<u8>) -> Status {
    let machine = healthy()?;
    let (module, name) = (machine.modules.get(module)?, symbol(&name)?);
    let (global, start) =
        module.globals.iter().find(|(global, _)| global.symbol.as_bytes() == name).ok_or(NOT_FOUND)?;
    address.set_if_wanted(*start);
    bytes.set_if_wanted(global.size);
    Ok(())
}

pub fn function_count(count: Out<u32>, module: Handle) -> Status {
    count.set(healthy()?.modules.get(module)?.functions.len() as u32)
}

pub fn functions(functions: Out<Handle>, count: u32, module: Handle) -> Status {
    let machine = healthy()?;
    let mut wanted = machine.modules.get(module)?.functions.iter().take(count as usize).enumerate();
    wanted.try_for_each(|(index, &function)| functions.set_at(index, function))
}
