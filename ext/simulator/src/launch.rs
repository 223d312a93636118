//! Kernel launches, up to the point at which they are queued.

use std::sync::Arc;

use crate::abi::{Handle, In, LaunchConfig, Word};
use crate::address_space::Reference;
use crate::device::{MAX_BLOCK, MAX_GRID};
use crate::findings::explained;
use crate::function::{Attributes, Code};
use crate::machine::{Machine, initialized};
use crate::memory::READ;
use crate::misuse;
use crate::queue::Work;
use crate::status::{
    COOPERATIVE_LAUNCH_TOO_LARGE, INVALID_CLUSTER_SIZE, INVALID_HANDLE, INVALID_VALUE, LAUNCH_OUT_OF_RESOURCES,
    NOT_SUPPORTED, Status, require,
};

const EXTRA_END: usize = 0;
const EXTRA_BUFFER: usize = 1;
const EXTRA_SIZE: usize = 2;

/// A launch that a recording accepted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The kernel's symbol.
    pub name: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub cluster: Option<[u32; 3]>,
    pub cooperative: bool,
    /// Bytes of dynamic shared memory.
    pub shared: u32,
    /// The handle as it was passed: 0 for the default stream.
    pub stream: usize,
    /// Laid out as the kernel's parameters are.
    pub arguments: Vec<u8>,
}

pub struct Recording {
    pub launches: Vec<Launch>,
    pub lets_kernels_run: bool,
}

/// A launch as queued or captured work.
pub struct Kernel {
    pub launch: Launch,
    pub code: Code,
    pub context: Handle,
    /// The most blocks that the device runs at once.
    pub resident_blocks: usize,
    pub multiprocessors: usize,
    pub green: Option<Handle>,
    pub registers: u16,
    function: Handle,
    /// What its arguments pointed into when it was submitted.
    memory: Vec<Reference>,
}

impl Kernel {
    /// Reports what was destroyed while the launch waited.
    pub fn touch(&self, machine: &mut Machine) {
        let work = format!("a launch of {}", self.launch.name);
        if !machine.functions.live.contains_key(&self.function) {
            misuse::report(format!("{work} ran after its module was unloaded"));
        }
        if self.green.is_some_and(|green| !machine.greens.live.contains_key(&green)) {
            misuse::report(format!("{work} ran after its green context was destroyed"));
        }
        for &memory in &self.memory {
            machine.memory.touch(memory, &work);
        }
    }
}

impl Machine {
    fn runs_kernels(&self) -> bool {
        self.recordings.values().all(|recording| recording.lets_kernels_run)
    }

    /// Checks what must hold when a launch is to be queued, as opposed to being captured.
    pub fn admit(&mut self, kernel: &Kernel) -> Status {
        if !self.runs_kernels() {
            return kernel.memory.iter().try_for_each(|&memory| self.check_reach(kernel.context, memory, READ));
        }
        kernel
            .code
            .kernel()
            .unsupported
            .as_ref()
            .map_or(Ok(()), |what| Err(explained(NOT_SUPPORTED, format!("The simulated driver cannot run {what}"))))
    }

    /// Records an admitted launch, and gives the work to queue for it.
    pub fn accept(&mut self, kernel: Arc<Kernel>, stream: Handle) -> Work {
        self.accept_within(kernel, stream, None)
    }

    /// The same for a part of some work that was submitted in these checks.
    pub fn accept_within(&mut self, kernel: Arc<Kernel>, stream: Handle, checks: Option<&[usize]>) -> Work {
        for recording in self.recordings.values_mut() {
            recording.launches.push(Launch { stream, ..kernel.launch.clone() });
        }
        match checks {
            _ if !self.runs_kernels() => Work::Kernel(kernel),
            Some(checks) => Work::Run(kernel, self.findings.enter_again(checks)),
            None => Work::Run(kernel, self.findings.enter_checks()),
        }
    }
}

fn volume(extents: [u32; 3]) -> usize {
    extents.iter().fold(1, |volume: usize, &extent| volume.saturating_mul(extent as usize))
}

/// Gives the most blocks that run at once.
fn check_shape(
    launch: &Launch,
    attributes: &Attributes,
    kernel: &sgc_interpreter::Kernel,
    multiprocessors: usize,
) -> Status<usize> {
    let within =
        |extents: [u32; 3], most: [usize; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&(extents[axis] as usize)));
    let (threads, shared) = (volume(launch.block), launch.shared as usize);
    require(within(launch.grid, MAX_GRID) && within(launch.block, MAX_BLOCK), INVALID_VALUE)?;
    require(attributes.allows(threads, shared), INVALID_VALUE)?;
    require(kernel.required_block.is_none_or(|block| block == launch.block.map(|it| it as usize)), INVALID_VALUE)?;
    if let Some(cluster) = launch.cluster.or(kernel.required_cluster.map(|it| it.map(|extent| extent as u32))) {
        let divides_grid = (0..3).all(|axis| launch.grid[axis].is_multiple_of(cluster[axis]));
        require(divides_grid && volume(cluster) <= attributes.max_cluster_blocks(), INVALID_CLUSTER_SIZE)?;
    }
    let resident = attributes.active_blocks(threads, shared) * multiprocessors;
    require(!launch.cooperative || volume(launch.grid) <= resident, COOPERATIVE_LAUNCH_TOO_LARGE)?;
    Ok(resident)
}

fn read_arguments(layout: &[(usize, usize)], parameters: In<Word>, extra: In<Word>) -> Status<Vec<u8>> {
    require(parameters.is_null() || extra.is_null(), INVALID_VALUE)?;
    let mut bytes = vec![0; layout.last().map_or(0, |(offset, size)| offset + size)];
    if extra.is_null() {
        for (index, &(offset, size)) in layout.iter().enumerate() {
            parameters.at(index)?.input().copy_to(&mut bytes[offset..][..size])?;
        }
    } else {
        read_buffer(extra, &mut bytes)?;
    }
    Ok(bytes)
}

fn read_buffer(extra: In<Word>, bytes: &mut [u8]) -> Status {
    let (mut buffer, mut size) = (None, 0);
    for index in (0..).step_by(2) {
        match extra.at(index)?.integer() {
            EXTRA_END => break,
            EXTRA_BUFFER => buffer = Some(extra.at(index + 1)?.input()),
            EXTRA_SIZE => size = extra.at(index + 1)?.input().cast::<usize>().get()?,
            _ => return Err(INVALID_VALUE),
        }
    }
    require(size >= bytes.len(), INVALID_VALUE)?;
    // cuda.h gives this code for too many arguments.
    require(size == bytes.len(), LAUNCH_OUT_OF_RESOURCES)?;
    if size == 0 { Ok(()) } else { buffer.ok_or(INVALID_VALUE)?.copy_to(bytes) }
}

fn submit(mut launch: Launch, handle: Handle, parameters: In<Word>, extra: In<Word>) -> Status {
    let mut machine = initialized()?;
    let context = machine.current()?.handle;
    let target = machine.target(launch.stream)?;
    let function = machine.functions.get(handle)?;
    require(function.context == context && target.context == context, INVALID_HANDLE)?;
    let code = function.code.clone();
    let (green, multiprocessors) = (target.green, machine.multiprocessors_of(target.green)?);
    let resident_blocks = check_shape(&launch, &function.attributes, code.kernel(), multiprocessors)?;
    let registers = function.attributes.registers();
    launch.name = function.name.to_string_lossy().into_owned();
    launch.arguments = read_arguments(&code.kernel().parameters, parameters, extra)?;

    let words = launch.arguments.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word));
    let memory = words.filter_map(|word| Some(machine.memory.containing(word)?.reference(word))).collect();
    let (stream, kernel) = (
        launch.stream,
        Arc::new(Kernel {
            launch,
            code,
            context,
            resident_blocks,
            multiprocessors,
            green,
            registers,
            function: handle,
            memory,
        }),
    );
    let work = if target.capture.is_some() {
        Work::Kernel(kernel)
    } else {
        machine.admit(&kernel)?;
        machine.accept(kernel, stream)
    };
    machine.submit(target, work);
    Ok(())
}

#[allow(clippy::too_many_arguments, reason = "it has cuLaunchKernel's signature")]
pub fn plain(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared: u32,
    stream: Handle,
    parameters: In<Word>,
    extra: In<Word>,
) -> Status {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    submit(Launch { grid, block, shared, stream, ..Launch::default() }, function, parameters, extra)
}

pub fn configured(config: In<LaunchConfig>, function: Handle, parameters: In<Word>, extra: In<Word>) -> Status {
    let LaunchConfig { grid, block, shared, stream, attributes, attribute_count } = config.get()?;
    let mut launch = Launch { grid, block, shared, stream, ..Launch::default() };
    for index in 0..attribute_count as usize {
        let attribute = attributes.at(index)?;
        launch.cooperative = attribute.cooperative().unwrap_or(launch.cooperative);
        launch.cluster = attribute.cluster().or(launch.cluster);
    }
    submit(launch, function, parameters, extra)
}
