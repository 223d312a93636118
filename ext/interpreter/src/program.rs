//! A module, decoded, and what each of its kernels needs.

use rustc_hash::{FxHashMap, FxHashSet};
use sgc_image::ptx::{self, AddressPart, SyntaxError};

use crate::address::{self, FIRST_STATIC_SLOT, SLOTS, Stack};
use crate::code::{Builtin, Function, Instruction};
use crate::decode::{self, Binding, Needs, Output, Sites};
use crate::registers::Row;
use crate::report::{Site, bytes};

/// The limits of compute capability 9.0.
const MAX_ARGUMENT_BYTES: usize = 32_764;
const MAX_STATIC_SHARED: usize = 48 << 10;
const MAX_CONSTANT: usize = 64 << 10;

/// Why PTX is not valid.
pub type Rejection = SyntaxError;

pub struct Program {
    pub kernels: Vec<Kernel>,
    /// The `.global` and `.const` variables, which the caller gives memory to.
    pub variables: Vec<Variable>,
    pub(crate) shared: Vec<SharedVariable>,
    pub(crate) functions: Vec<Function>,
    pub(crate) code: Vec<Instruction>,
    pub(crate) constants: Vec<Row>,
    pub(crate) sites: Vec<Site>,
}

pub struct Kernel {
    pub symbol: String,
    /// Each parameter's offset and size.
    pub parameters: Vec<(usize, usize)>,
    pub static_shared: usize,
    pub local_bytes: usize,
    /// From `.maxntid`, `.reqntid` and `.reqnctapercluster`.
    pub max_block: Option<[usize; 3]>,
    pub required_block: Option<[usize; 3]>,
    pub required_cluster: Option<[usize; 3]>,
    /// A symbol that it needs and the module only declares. Such a kernel must not be run.
    pub unresolved: Option<String>,
    /// What keeps the interpreter from running it, with the line. Such a kernel must not be run either.
    pub unsupported: Option<String>,
    pub(crate) function: usize,
    /// The static shared variables that it can reach.
    pub(crate) shared: Vec<usize>,
}

pub struct Variable {
    pub symbol: String,
    pub size: usize,
    runs: Vec<(usize, Vec<u8>)>,
    addresses: Vec<(Pointee, AddressPart)>,
}

#[derive(Clone, Copy)]
enum Pointee {
    Variable(usize),
    Fixed(u64),
}

pub(crate) struct SharedVariable {
    pub symbol: String,
    pub size: usize,
    pub alignment: usize,
    pub is_dynamic: bool,
}

impl Variable {
    /// Writes its initialiser over zeros, given the address of each of the program's variables.
    pub fn initialise(&self, bytes: &mut [u8], addresses: &[u64]) {
        for (offset, run) in &self.runs {
            bytes[*offset..][..run.len()].copy_from_slice(run);
        }
        for &(pointee, AddressPart { offset, size, addend, shift }) in &self.addresses {
            let address = match pointee {
                Pointee::Variable(index) => addresses[index],
                Pointee::Fixed(address) => address,
            };
            bytes[offset..][..size].copy_from_slice(&(address.wrapping_add(addend) >> shift).to_le_bytes()[..size]);
        }
    }
}

pub(crate) fn function_address(index: usize) -> u64 {
    address::FUNCTIONS + index as u64
}

fn reject<T>(line: u32, reason: String) -> Result<T, Rejection> {
    Err(Rejection { line, reason })
}

type Names<'a> = FxHashMap<&'a str, Binding>;

impl Program {
    pub fn load(module: &ptx::Module) -> Result<Self, Rejection> {
        let mut names = Names::default();
        let mut output = Output::new(Sites::new(&module.files));
        let declared = declare_functions(module, &mut names)?;
        let defined = declare_variables(module, &mut names, &mut output)?;
        let mut pointed_to = Vec::new();
        let variables = defined.iter().map(|it| variable(it, &names, &mut pointed_to)).collect::<Result<_, _>>()?;

        let (mut functions, mut needs) = (Vec::new(), Vec::new());
        for source in &declared {
            let layout = if source.is_kernel { layout(source)? } else { Vec::new() };
            let (function, its_needs) = decode::function(source, &layout, &declared, &names, &mut output)?;
            pointed_to.extend(&its_needs.pointers);
            functions.push(Function { builtin: builtin(source), ..function });
            needs.push(its_needs);
        }
        pointed_to.sort_unstable();
        pointed_to.dedup();

        let Output { code, constants, sites, shared, .. } = output;
        let mut program =
            Self { kernels: Vec::new(), variables, shared, functions, code, constants, sites: sites.into_list() };
        for (index, source) in declared.iter().enumerate().filter(|(_, it)| it.is_kernel && it.body.is_some()) {
            program.kernels.push(program.link(index, source, &needs, &pointed_to)?);
        }
        Ok(program)
    }

    /// Gathers what the kernel and all that it may call need.
    fn link(
        &self,
        function: usize,
        source: &ptx::Function,
        needs: &[Needs],
        pointed_to: &[usize],
    ) -> Result<Kernel, Rejection> {
        let (mut reached, mut seen, mut next) = (vec![function], FxHashSet::from_iter([function]), 0);
        let mut pointed_to = Some(pointed_to);
        while let Some(&caller) = reached.get(next) {
            let by_pointer = pointed_to.take_if(|_| needs[caller].calls_pointer).unwrap_or_default();
            let by_pointer =
                by_pointer.iter().filter(|&&it| self.functions[it].entry.is_some() && !self.functions[it].is_kernel);
            reached.extend(needs[caller].calls.iter().chain(by_pointer).filter(|&&callee| seen.insert(callee)));
            next += 1;
        }
        let all_needs = || reached.iter().map(|&index| &needs[index]);
        let mut shared: Vec<_> = all_needs().flat_map(|it| &it.shared).copied().collect();
        shared.retain(|&index| !self.shared[index].is_dynamic);
        shared.sort_unstable();
        shared.dedup();
        let static_shared = shared.iter().map(|&index| &self.shared[index]).fold(0_usize, |end, variable| {
            end.checked_next_multiple_of(variable.alignment).unwrap_or(usize::MAX).saturating_add(variable.size)
        });
        check_limit(source, "shared data", static_shared, MAX_STATIC_SHARED)?;
        let local_bytes = self.functions[function].frame[Stack::Locals as usize];

        let mut missing =
            reached.iter().map(|&index| &self.functions[index]).filter(|it| it.entry.is_none() && it.builtin.is_none());
        let (mut provided, mut unresolved) = (None, all_needs().find_map(|it| it.unresolved.clone()));
        if let Some(Function { name, .. }) = missing.next() {
            match is_of_the_device_runtime(name) {
                true => provided = Some(format!("a call of {name}")),
                false => unresolved = Some(name.clone()),
            }
        }
        let crowded = (shared.len() > SLOTS - FIRST_STATIC_SLOT).then(|| format!("{} shared variables", shared.len()));
        let unsupported = all_needs().find_map(|it| it.unsupported.as_ref());
        let unsupported = unsupported.map(|(what, site)| format!("{what} ({})", self.sites[*site as usize]));
        let extents = |directive: &str| {
            let (_, values) = source.directives.iter().find(|(name, _)| *name == directive)?;
            Some([0, 1, 2].map(|axis| values.get(axis).copied().unwrap_or(1)))
        };
        Ok(Kernel {
            symbol: source.name.to_owned(),
            parameters: layout(source)?,
            static_shared,
            local_bytes,
            max_block: extents(".maxntid"),
            required_block: extents(".reqntid"),
            required_cluster: extents(".reqnctapercluster"),
            unresolved,
            unsupported: unsupported.or(provided).or(crowded),
            function,
            shared,
        })
    }
}

pub(crate) fn check_limit(function: &ptx::Function, what: &str, size: usize, limit: usize) -> Result<(), Rejection> {
    if size <= limit {
        return Ok(());
    }
    let (size, limit) = (bytes(size as u64), bytes(limit as u64));
    reject(function.line, format!("Function '{}' uses too much {what} ({size}, at most {limit})", function.name))
}

fn layout(kernel: &ptx::Function) -> Result<Vec<(usize, usize)>, Rejection> {
    let describe = |&ptx::Variable { class, size, alignment, .. }: &ptx::Variable| sgc_image::PtxParameter {
        class,
        size,
        alignment,
        offset: 0,
    };
    let layout = sgc_image::ptx_layout(&kernel.parameters.iter().map(describe).collect::<Vec<_>>(), 9);
    let size = layout.as_ref().map_or(usize::MAX, |it| it.last().map_or(0, |(offset, size)| offset + size));
    check_limit(kernel, "parameter space", size, MAX_ARGUMENT_BYTES)?;
    Ok(layout.unwrap_or_default())
}

fn builtin(function: &ptx::Function) -> Option<Builtin> {
    match (function.name, function.parameters.len()) {
        _ if function.body.is_some() => None,
        ("vprintf", 2) => Some(Builtin::Printf),
        ("malloc", 1) | ("__nv_aligned_device_malloc", 2) => Some(Builtin::Malloc),
        ("free", 1) => Some(Builtin::Free),
        ("cudaGraphSetConditional", 2) => Some(Builtin::SetCondition),
        ("__assertfail", 5) => Some(Builtin::AssertFail),
        _ => None,
    }
}

/// A driver has these too, for launches from a kernel and the like.
fn is_of_the_device_runtime(name: &str) -> bool {
    ["cuda", "__cuda", "cnp", "vfprintf", "__profile"].iter().any(|start| name.starts_with(start))
}

/// Each function once: its definition if it has one.
fn declare_functions<'m, 'a>(
    module: &'m ptx::Module<'a>,
    names: &mut Names<'a>,
) -> Result<Vec<&'m ptx::Function<'a>>, Rejection> {
    let mut functions: Vec<&ptx::Function> = Vec::new();
    for function in &module.functions {
        match names.get(function.name) {
            Some(_) if function.body.is_none() => {}
            Some(&Binding::Function(index)) if functions[index].body.is_none() => functions[index] = function,
            Some(_) => return reject(function.line, format!("Duplicate definition of function '{}'", function.name)),
            None => {
                names.insert(function.name, Binding::Function(functions.len()));
                functions.push(function);
            }
        }
    }
    for &(alias, name) in &module.aliases {
        names.extend(names.get(name).map(|&function| (alias, function)));
    }
    Ok(functions)
}

/// Gives those that need global memory.
fn declare_variables<'m, 'a>(
    module: &'m ptx::Module<'a>,
    names: &mut Names<'a>,
    output: &mut Output,
) -> Result<Vec<&'m ptx::Variable<'a>>, Rejection> {
    let (mut defined, mut constant_bytes) = (Vec::new(), 0_usize);
    for variable in &module.variables {
        let binding = match variable.space {
            ptx::Space::Shared => output.declare_shared(variable),
            ptx::Space::Global | ptx::Space::Constant if variable.is_external => {
                names.entry(variable.name).or_insert(Binding::Unresolved);
                continue;
            }
            ptx::Space::Global | ptx::Space::Constant => {
                defined.push(variable);
                Binding::Global(defined.len() - 1)
            }
            _ => Binding::Unsupported,
        };
        if !matches!(names.insert(variable.name, binding), None | Some(Binding::Unresolved)) && !variable.is_external {
            return reject(variable.line, format!("Duplicate definition of variable '{}'", variable.name));
        }
        if variable.space == ptx::Space::Constant {
            constant_bytes = constant_bytes.saturating_add(variable.size);
            if constant_bytes > MAX_CONSTANT {
                let (size, limit) = (bytes(constant_bytes as u64), bytes(MAX_CONSTANT as u64));
                return reject(variable.line, format!("File uses too much constant data ({size}, at most {limit})"));
            }
        }
    }
    Ok(defined)
}

fn variable(source: &ptx::Variable, names: &Names, pointed_to: &mut Vec<usize>) -> Result<Variable, Rejection> {
    let resolve = |&(name, part): &(&str, AddressPart)| match names.get(name) {
        Some(&Binding::Global(index)) => Ok((Pointee::Variable(index), part)),
        Some(&Binding::Function(index)) => {
            pointed_to.push(index);
            Ok((Pointee::Fixed(function_address(index)), part))
        }
        Some(_) => Ok((Pointee::Fixed(0), part)),
        None => reject(source.line, format!("Unknown symbol '{name}'")),
    };
    Ok(Variable {
        symbol: source.name.to_owned(),
        size: source.size,
        runs: source.initial.runs.clone(),
        addresses: source.initial.addresses.iter().map(resolve).collect::<Result<_, _>>()?,
    })
}
