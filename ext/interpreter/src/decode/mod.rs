//! Turns a function's statements into code, once.

mod atomic;
mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod fragment;
mod integer;
mod matrix;
mod mbarrier;
mod memory;
mod opcode;
mod operands;
mod scopes;
mod sites;
mod table;
mod texture;
mod video;
mod warp;

use rustc_hash::FxHashMap;
use sgc_image::ptx::{self, Operand, Statement};

use crate::address::Stack;
use crate::code::{Control, Function, Guard, Instruction, Op, Slot};
use crate::program::{Rejection, SharedVariable, check_limit};
use crate::registers::{LANES, Reg, Row};
use atomic::Guesses;
use opcode::{Modifiers, PRED};
pub use scopes::Binding;
use scopes::{Register, Scopes};
pub use sites::Sites;

/// The most instructions and constants in a module, which keeps its decoded form below about a gigabyte.
const MAX_CODE: usize = 4 << 20;

pub enum Problem {
    /// No driver would take it.
    Invalid(String),
    /// It may be valid, but the interpreter cannot run it.
    Unsupported,
}

pub type Decoded<T = ()> = Result<T, Problem>;

fn invalid<T>(reason: impl Into<String>) -> Decoded<T> {
    Err(Problem::Invalid(reason.into()))
}

fn supported_if(condition: bool) -> Decoded {
    if condition { Ok(()) } else { Err(Problem::Unsupported) }
}

/// What all of a module's functions add to.
pub struct Output {
    pub code: Vec<Instruction>,
    pub constants: Vec<Row>,
    pub sites: Sites,
    pub shared: Vec<SharedVariable>,
    constant_rows: FxHashMap<u64, Reg>,
}

impl Output {
    pub fn new(sites: Sites) -> Self {
        Self { code: Vec::new(), constants: Vec::new(), sites, shared: Vec::new(), constant_rows: Default::default() }
    }

    pub fn declare_shared(&mut self, variable: &ptx::Variable) -> Binding {
        let &ptx::Variable { name, size, alignment, is_external, .. } = variable;
        self.shared.push(SharedVariable { symbol: name.to_owned(), size, alignment, is_dynamic: is_external });
        Binding::Shared(self.shared.len() - 1)
    }
}

/// What a function needs beyond its own code.
#[derive(Default)]
pub struct Needs {
    pub calls: Vec<usize>,
    pub calls_pointer: bool,
    /// The functions whose addresses it takes.
    pub pointers: Vec<usize>,
    pub shared: Vec<usize>,
    pub unresolved: Option<String>,
    /// The first instruction that cannot be run, and its site.
    pub unsupported: Option<(String, u32)>,
}

struct Decoder<'a> {
    output: &'a mut Output,
    module: &'a FxHashMap<&'a str, Binding>,
    functions: &'a [&'a ptx::Function<'a>],
    body: &'a [Statement<'a>],
    argument_bytes: usize,
    function: Function,
    needs: Needs,
    scopes: Scopes<'a>,
    declarations: usize,
    /// A register gets its row when it is first used, so one that is only declared costs nothing.
    rows: FxHashMap<(usize, usize), Reg>,
    stack_tops: [usize; 2],
    /// Each label's place in the code. Until the function's end, branches hold indices into this.
    labels: Vec<u32>,
    guesses: Guesses,
    /// Rows for the steps of one instruction, and how many of them it has taken.
    temporaries: (Vec<Reg>, usize),
    modifiers: Modifiers<'a>,
    operands: &'a [Operand<'a>],
    emitted: Vec<(Op, Option<Guard>)>,
}

/// `layout` has the offsets and sizes of a kernel's parameters.
pub fn function<'a>(
    source: &'a ptx::Function<'a>,
    layout: &[(usize, usize)],
    functions: &'a [&'a ptx::Function<'a>],
    module: &'a FxHashMap<&'a str, Binding>,
    output: &'a mut Output,
) -> Result<(Function, Needs), Rejection> {
    let (name, is_kernel) = (source.name.to_owned(), source.is_kernel);
    let function = Function { name, is_kernel, rows: Reg::FIRST_FREE, ..Function::default() };
    let Some(body) = &source.body else { return Ok((function, Needs::default())) };
    output.sites.start_function();
    let entry = output.code.len();
    let mut decoder = Decoder {
        output,
        module,
        functions,
        body,
        argument_bytes: layout.last().map_or(0, |(offset, size)| offset + size),
        function: Function { entry: Some(entry as u32), ..function },
        needs: Needs::default(),
        scopes: Scopes::default(),
        declarations: 0,
        rows: FxHashMap::default(),
        stack_tops: [0; 2],
        labels: Vec::new(),
        guesses: Guesses::default(),
        temporaries: (Vec::new(), 0),
        modifiers: Modifiers::default(),
        operands: &[],
        emitted: Vec::new(),
    };
    decoder.declare_signature(source, layout)?;
    decoder.decode_body(source.line)?;
    decoder.finish(entry, source.line);
    decoder.function.frame.iter().try_for_each(|&size| check_limit(source, "local memory", size, Stack::LIMIT))?;
    Ok((decoder.function, decoder.needs))
}

impl<'a> Decoder<'a> {
    fn declare_signature(&mut self, source: &'a ptx::Function, layout: &[(usize, usize)]) -> Result<(), Rejection> {
        if source.is_kernel {
            for (parameter, &(offset, _)) in source.parameters.iter().zip(layout) {
                self.scopes.declare(parameter.name, None, Binding::Argument { offset });
            }
            return Ok(());
        }
        let mut slots = |variables: &'a [ptx::Variable]| {
            let slot = |variable: &'a ptx::Variable| match self.declare(variable)? {
                Binding::Register(register) => Ok(Slot::Register(self.row_of(register))),
                Binding::Stack { stack: Stack::Parameters, offset, size } => Ok(Slot::Parameter { offset, size }),
                _ => Err(Rejection { line: variable.line, reason: "Illegal state space for a parameter".into() }),
            };
            variables.iter().map(slot).collect::<Result<Vec<_>, _>>()
        };
        (self.function.results, self.function.parameters) = (slots(&source.results)?, slots(&source.parameters)?);
        Ok(())
    }

    fn declare(&mut self, variable: &'a ptx::Variable) -> Result<Binding, Rejection> {
        let &ptx::Variable { name, line, size, lanes, alignment, count, .. } = variable;
        let mut on_stack = |stack: Stack| {
            let (top, most) = (&mut self.stack_tops[stack as usize], &mut self.function.frame[stack as usize]);
            let offset = top.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
            *top = offset.saturating_add(size);
            *most = (*top).max(*most);
            Binding::Stack { stack, offset, size }
        };
        let binding = match variable.space {
            ptx::Space::Local => on_stack(Stack::Locals),
            ptx::Space::Parameter => on_stack(Stack::Parameters),
            ptx::Space::Shared => self.output.declare_shared(variable),
            ptx::Space::Register if (1..=16).contains(&(size / lanes)) => {
                self.declarations += 1;
                let bits = if variable.is_predicate { 1 } else { 8 * (size / lanes) as u32 };
                Binding::Register(Register { id: (self.declarations, 0), bits, lanes })
            }
            _ => Binding::Unsupported,
        };
        match self.scopes.declare(name, count, binding) {
            true => Ok(binding),
            false => Err(Rejection { line, reason: format!("Duplicate definition of variable '{name}'") }),
        }
    }

    /// The labels of each scope, in the order in which the scopes open. A branch may name one that comes later.
    fn labels_by_scope(&self) -> Vec<Vec<(&'a str, usize)>> {
        let (mut scopes, mut open) = (Vec::<Vec<_>>::new(), Vec::new());
        for (index, statement) in self.body.iter().enumerate() {
            match statement {
                Statement::OpenScope => {
                    open.push(scopes.len());
                    scopes.push(Vec::new());
                }
                Statement::CloseScope => _ = open.pop(),
                Statement::Label(name) | Statement::Targets(name, _) => {
                    scopes[open[open.len() - 1]].push((*name, index))
                }
                _ => {}
            }
        }
        scopes
    }

    fn decode_body(&mut self, mut line: u32) -> Result<(), Rejection> {
        let (mut labels, mut parameter_tops) = (self.labels_by_scope().into_iter(), Vec::new());
        for statement in self.body {
            match statement {
                Statement::OpenScope => {
                    self.scopes.open();
                    parameter_tops.push(self.stack_tops[Stack::Parameters as usize]);
                    for (name, index) in labels.next().unwrap_or_default() {
                        let is_list = matches!(self.body[index], Statement::Targets(..));
                        let binding = if is_list { Binding::Targets(index) } else { Binding::Label(self.new_label()) };
                        if !self.scopes.declare(name, None, binding) {
                            return Err(Rejection { line, reason: format!("Duplicate definition of label '{name}'") });
                        }
                    }
                }
                Statement::CloseScope => {
                    self.scopes.close();
                    self.stack_tops[Stack::Parameters as usize] = parameter_tops.pop().unwrap_or(0);
                }
                Statement::Label(name) => {
                    if let Some(Binding::Label(label)) = self.scopes.find(name) {
                        self.labels[label as usize] = self.output.code.len() as u32;
                    }
                }
                Statement::Targets(..) => {}
                Statement::Variable(variable) => _ = self.declare(variable)?,
                &Statement::Location { position, inlined_at } => self.output.sites.move_to(position, inlined_at),
                Statement::Instruction(instruction) => {
                    line = instruction.line;
                    self.instruction(instruction).map_err(|reason| Rejection { line, reason })?;
                }
            }
        }
        Ok(())
    }

    fn new_label(&mut self) -> u32 {
        self.labels.push(self.output.code.len() as u32);
        self.labels.len() as u32 - 1
    }

    fn instruction(&mut self, source: &'a ptx::Instruction) -> Result<(), String> {
        if self.output.code.len() + self.output.constants.len() > MAX_CODE {
            return Err("The module has too many instructions to be simulated".into());
        }
        let mut parts = source.opcode.split('.');
        let name = parts.next().unwrap_or_default();
        (self.modifiers, self.operands, self.temporaries.1) = (Modifiers(parts.collect()), &source.operands, 0);
        self.emitted.clear();
        let site = self.output.sites.at(source.line);
        let outcome = source.guard.as_ref().map(|guard| self.guard(guard)).transpose().and_then(|guard| {
            self.dispatch(name)?;
            supported_if(self.modifiers.0.is_empty()).map(|()| guard)
        });
        match outcome {
            Ok(guard) => self.append(guard, site),
            Err(Problem::Invalid(reason)) => return Err(format!("{reason} in instruction '{}'", source.opcode)),
            Err(Problem::Unsupported) => {
                let special = source.operands.iter().find_map(|operand| match *operand {
                    Operand::Name(name) if name.starts_with('%') && self.lookup(name).is_none() => {
                        Some(format!(" with {name}"))
                    }
                    _ => None,
                });
                let what = format!("the instruction {}{}", source.opcode, special.unwrap_or_default());
                self.needs.unsupported.get_or_insert((what, site));
                self.output.code.push(Instruction { op: Op::Control(Control::Trap), guard: None, site });
            }
        }
        Ok(())
    }

    fn guard(&mut self, operand: &'a Operand) -> Decoded<Guard> {
        let (&Operand::Name(name) | &Operand::Not(name)) = operand else { return invalid("Predicate expected") };
        Ok(Guard { predicate: self.register(name, PRED)?, negated: matches!(operand, Operand::Not(_)) })
    }

    fn append(&mut self, guard: Option<Guard>, site: u32) {
        match (guard, &mut self.emitted[..]) {
            (None, _) => {}
            (_, [(op, own @ None)]) if !matches!(op, Op::Control(_)) => *own = guard,
            (Some(guard), _) => {
                let label = self.new_label();
                self.emitted.insert(0, (Op::Branch(label), Some(Guard { negated: !guard.negated, ..guard })));
                self.labels[label as usize] += self.emitted.len() as u32;
            }
        }
        self.output.code.extend(self.emitted.drain(..).map(|(op, guard)| Instruction { op, guard, site }));
    }

    fn finish(&mut self, entry: usize, line: u32) {
        let site = self.output.sites.at(line);
        self.output.code.push(Instruction { op: Op::Control(Control::Return), guard: None, site });
        let guesses = std::mem::take(&mut self.guesses).registers();
        for instruction in &mut self.output.code[entry..] {
            match &mut instruction.op {
                Op::Branch(target) => *target = self.labels[*target as usize],
                Op::Control(Control::BranchTable(_, targets)) => {
                    targets.iter_mut().for_each(|target| *target = self.labels[*target as usize]);
                }
                Op::Load(load) => load.strong |= guesses.contains(&load.values[0]),
                _ => {}
            }
        }
    }

    fn emit(&mut self, op: Op) {
        self.emitted.push((op, None));
    }

    fn emit_if(&mut self, predicate: Reg, op: Op) {
        self.emitted.push((op, Some(Guard { predicate, negated: false })));
    }

    /// Emits the computing of one register from others, lane by lane.
    fn map<const N: usize>(
        &mut self,
        to: Reg,
        from: [Reg; N],
        compute: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) {
        self.emit(Op::Compute(Box::new(move |registers, mask| registers.map(to, from, mask, &compute))));
    }

    /// Like `map`, into a temporary.
    fn derive<const N: usize>(
        &mut self,
        from: [Reg; N],
        compute: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Reg {
        let to = self.temporary();
        self.map(to, from, compute);
        to
    }

    fn copy(&mut self, to: Reg, from: Reg) {
        self.map(to, [from], |[value]| value);
    }

    fn temporary(&mut self) -> Reg {
        let (rows, taken) = &mut self.temporaries;
        if *taken == rows.len() {
            rows.push(Reg::row(self.function.rows));
            self.function.rows += 1;
        }
        *taken += 1;
        rows[*taken - 1]
    }

    fn row_of(&mut self, register: Register) -> Reg {
        *self.rows.entry(register.id).or_insert_with(|| {
            let first = Reg::row(self.function.rows);
            self.function.rows += register.lanes * register.bits.div_ceil(64) as usize;
            first
        })
    }

    fn constant(&mut self, value: u64) -> Reg {
        let Output { constants, constant_rows, .. } = self.output;
        *constant_rows.entry(value).or_insert_with(|| {
            constants.push([value; LANES]);
            Reg::constant(constants.len() - 1)
        })
    }
}
