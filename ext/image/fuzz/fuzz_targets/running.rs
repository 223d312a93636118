//! Runs any bytes as PTX, which must not panic. The fuzz target and the interpreter's mutation tests both use it.

use std::sync::Arc;

use sgc_interpreter::{Extent, Fault, Launch, Memory, Program, Region, Run, Written};

const STEPS: u64 = 4000;
const ALLOCATION: usize = 4096;
const SPACING: u64 = 1 << 32;

/// Allocations at multiples of `SPACING`. Every argument points to the first.
struct Allocations(Vec<(Vec<u8>, Written)>);

impl Memory for Allocations {
    fn region(&mut self, address: u64, _: bool) -> Option<Region<'_>> {
        let (bytes, written) = self.0.get_mut((address / SPACING).checked_sub(1)? as usize)?;
        Some(Region { start: address / SPACING * SPACING, bytes, written })
    }

    fn nearest(&self, address: u64) -> Option<Extent> {
        let (bytes, _) = self.0.get((address / SPACING).checked_sub(1)? as usize)?;
        Some(Extent { start: address / SPACING * SPACING, size: bytes.len(), is_freed: false })
    }

    fn allocate(&mut self, size: usize) -> Option<u64> {
        (size <= ALLOCATION).then(|| {
            self.0.push(((0..size).map(|index| index as u8).collect(), Written::nothing_of(size)));
            self.0.len() as u64 * SPACING
        })
    }

    fn free(&mut self, address: u64) -> bool {
        address.is_multiple_of(SPACING)
    }
}

/// For each kernel that can be run, whether it ended within the steps. `None` if the module is refused.
pub fn run(text: &[u8]) -> Option<Vec<Result<bool, Fault>>> {
    let program = Arc::new(Program::load(&sgc_image::ptx::parse(text).ok()?).ok()?);
    let mut memory = Allocations(Vec::new());
    memory.allocate(ALLOCATION);
    let variables = program.variables.iter().map(|it| memory.allocate(it.size)).collect::<Option<Arc<[u64]>>>()?;
    for (variable, (bytes, _)) in program.variables.iter().zip(&mut memory.0[1..]) {
        bytes.fill(0);
        variable.initialise(bytes, &variables);
    }
    let runnable =
        program.kernels.iter().enumerate().filter(|(_, it)| it.unresolved.is_none() && it.unsupported.is_none());
    let outcomes = runnable.take(32).map(|(index, kernel)| {
        let size = kernel.parameters.last().map_or(0, |(offset, size)| offset + size);
        let launch = Launch {
            program: program.clone(),
            kernel: index,
            variables: variables.clone(),
            grid: [2, 1, 1],
            block: [32, 2, 1],
            dynamic_shared: 256,
            arguments: SPACING.to_le_bytes().into_iter().cycle().take(size).collect(),
            is_cooperative: true,
            is_checked: true,
            multiprocessors: 2,
            resident_blocks: 2,
            stack_limit: 1024,
            output_limit: 1024,
            memory_limit: 16 << 20,
        };
        Run::new(launch).advance(&mut memory, STEPS)
    });
    Some(outcomes.collect())
}
