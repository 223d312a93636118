//! Modules: loading PTX, and finding its kernels and variables.

use std::collections::HashMap;
use std::sync::Arc;

use sgc_image::ptx;
use sgc_interpreter::{Program, Written};

use crate::abi::{Handle, In, Out, Word};
use crate::address_space::Kind;
use crate::context::finish_work;
use crate::device::ARCHITECTURE;
use crate::findings::explained;
use crate::function::{Code, Function};
use crate::machine::{Machine, healthy, initialized};
use crate::status::{
    INVALID_IMAGE, INVALID_PTX, INVALID_VALUE, NO_BINARY_FOR_GPU, NOT_FOUND, Status, UNSUPPORTED_PTX_VERSION, require,
};

const ELF_MAGIC: &[u8] = b"\x7fELF";
const FATBIN_MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();

const NEWEST_VERSION: (u32, u32) = (9, 0);

/// Parsing takes many times as much memory as the text does.
const MAX_TEXT: usize = 64 << 20;

const JIT_OPTIONS: u32 = 35;
/// The options for a log's buffer and for its size.
const INFO_LOG: (u32, u32) = (3, 4);
const ERROR_LOG: (u32, u32) = (5, 6);

pub struct Module {
    pub context: Handle,
    functions: Vec<Handle>,
    program: Arc<Program>,
    /// The addresses of the program's variables.
    variables: Arc<[u64]>,
    /// By symbol. A kernel that needs what nothing defines has that symbol instead of a handle.
    kernels: HashMap<Vec<u8>, Result<Handle, String>>,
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
    fn place_variables(&mut self, program: &Program) -> Status<Arc<[u64]>> {
        let mut addresses = Vec::new();
        for variable in &program.variables {
            match self.allocate(Kind::Global, variable.size.max(1)) {
                Ok(address) => addresses.push(address as u64),
                Err(code) => {
                    addresses.iter().for_each(|&address| self.release(address as usize));
                    return Err(code);
                }
            }
        }
        for (variable, &address) in program.variables.iter().zip(&addresses) {
            let region = self.memory.allocations.get_mut(&(address as usize)).ok_or(INVALID_VALUE)?.region();
            crate::backing::zero(region.bytes);
            variable.initialise(region.bytes, &addresses);
            *region.written = Written::everything();
        }
        Ok(addresses.into())
    }

    fn release_module(&mut self, module: Module) {
        for function in module.functions {
            self.functions.live.remove(&function);
        }
        for &address in module.variables.iter() {
            self.release(address as usize);
        }
    }
}

/// A result code, and the compiler's log.
type Refusal = (u32, String);

fn refusal(code: u32, line: u32, reason: &str) -> Refusal {
    (code, format!("ptxas application ptx input, line {line}; fatal   : {reason}"))
}

/// Gives the program, and its target: 75 for `sm_75`.
fn compile(image: &[u8]) -> Result<(Program, usize), Refusal> {
    if image.starts_with(ELF_MAGIC) || image.starts_with(FATBIN_MAGIC) {
        return Err((NO_BINARY_FOR_GPU, "The simulated driver loads only PTX".to_owned()));
    }
    let (version, line) = ptx::version(image).ok_or((INVALID_IMAGE, String::new()))?;
    // A GPU gets a cubin from a later NVRTC of the same major version. This driver gets its PTX, so it must take that.
    if let Some((major, minor)) = version.filter(|&(major, _)| major > NEWEST_VERSION.0) {
        let reason = format!(
            "Unsupported .version {major}.{minor}; current version is '{}.{}'",
            NEWEST_VERSION.0, NEWEST_VERSION.1
        );
        return Err(refusal(UNSUPPORTED_PTX_VERSION, line, &reason));
    }
    if image.len() > MAX_TEXT {
        return Err(refusal(INVALID_PTX, line, "The simulated driver loads at most 64 MiB of PTX"));
    }
    let invalid = |error: ptx::SyntaxError| refusal(INVALID_PTX, error.line, &error.reason);
    let module = ptx::parse(image).map_err(invalid)?;
    let digits = module.target.strip_prefix("sm_").or_else(|| module.target.strip_prefix("compute_"));
    let number = digits.and_then(|digits| digits.trim_end_matches(['a', 'f']).parse().ok());
    let architecture = number.filter(|number| (1..=ARCHITECTURE).contains(number)).ok_or_else(|| {
        let reason = format!("Target '{}' cannot be compiled for sm_{ARCHITECTURE}", module.target);
        refusal(INVALID_PTX, module.target_line, &reason)
    })?;
    Ok((Program::load(&module).map_err(invalid)?, architecture))
}

pub fn load(handle: Out<Handle>, image: In<u8>, count: u32, options: In<u32>, values: Out<Word>) -> Status {
    initialized()?.current()?;
    handle.check()?;
    let (image, options) = (image.text()?, JitOptions::read(count, options, values)?);
    let outcome = compile(image);
    options.write_log(INFO_LOG, "")?;
    options.write_log(ERROR_LOG, outcome.as_ref().err().map_or("", |(_, log)| log))?;
    let (program, architecture) = outcome.map_err(|(code, _)| code)?;

    let mut machine = initialized()?;
    let context = machine.current()?.handle;
    let (variables, program) = (machine.place_variables(&program)?, Arc::new(program));
    let (mut functions, mut kernels) = (Vec::new(), HashMap::new());
    for (index, kernel) in program.kernels.iter().enumerate() {
        let code = Code { program: program.clone(), index, variables: variables.clone() };
        let found = match &kernel.unresolved {
            Some(symbol) => Err(symbol.clone()),
            None => Ok(machine.functions.insert(Function::new(context, code, architecture))),
        };
        functions.extend(found.as_ref().ok());
        kernels.insert(kernel.symbol.clone().into_bytes(), found);
    }
    let module = Module { context, functions, program, variables, kernels };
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
    match module.kernels.get(name).ok_or(NOT_FOUND)? {
        Ok(handle) => function.set(*handle),
        Err(symbol) => {
            Err(explained(NOT_FOUND, format!("It needs {}, which nothing defines", sgc_image::source_name(symbol))))
        }
    }
}

pub fn global(address: Out<usize>, bytes: Out<usize>, module: Handle, name: In<u8>) -> Status {
    let machine = healthy()?;
    let (module, name) = (machine.modules.get(module)?, symbol(&name)?);
    let index = module.program.variables.iter().position(|it| it.symbol.as_bytes() == name).ok_or(NOT_FOUND)?;
    address.set_if_wanted(module.variables[index] as usize);
    bytes.set_if_wanted(module.program.variables[index].size);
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
