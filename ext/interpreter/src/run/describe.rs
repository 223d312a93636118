//! Puts faults into words.

use super::Grid;
use super::block::Common;
use super::turn::{Active, Step, Stop, Turn, stop};
use super::warp::{State, Warp};
use super::watch::Intent;
use crate::address::{self, ARGUMENTS, DYNAMIC_SLOT, FIRST_STATIC_SLOT, GRID, LOCAL, SHARED, Stack};
use crate::code::Space;
use crate::memory::Extent;
use crate::program::Program;
use crate::registers::{LANES, first_lane};
use crate::report::{Action, Fault, FaultKind, Site, bytes, grouped, whereabouts};

/// An address below this is taken for a null pointer and an index.
const NEAR_NULL: u64 = 1 << 20;

/// A variable or an allocation.
pub struct Area {
    pub name: String,
    pub extent: Extent,
}

pub fn heading(grid: &Grid, site: &Site, block: [u32; 3], thread: [u32; 3]) -> String {
    format!("{} ({site}), {}", sgc_image::source_name(&grid.kernel().symbol), whereabouts(block, thread))
}

/// For a block in which no thread can go on.
pub fn deadlock(program: &Program, grid: &Grid, block: &Common, warps: &[Warp]) -> Fault {
    let paths = || warps.iter().flat_map(|warp| warp.paths.iter().map(|path| (warp.number, path)));
    let site = |pc: u32| &program.sites[program.code[pc as usize].site as usize];
    let thread = |warp: usize, mask| grid.thread_indices[warp * LANES + first_lane(mask)];
    let describe = |state| if state == State::AtCollective { "a barrier of the warp" } else { "a barrier" };
    let message = paths().next().map(|(warp, first)| {
        let (here, elsewhere): (Vec<_>, Vec<_>) =
            paths().partition(|(_, path)| (path.pc, path.state) == (first.pc, first.state));
        let waiting: u32 = here.iter().map(|(_, path)| path.mask.count_ones()).sum();
        let reason = match elsewhere.first() {
            Some(&(warp, other)) => {
                let [x, y, z] = thread(warp, other.mask);
                format!("thread ({x}, {y}, {z}) waits at {} ({})", describe(other.state), site(other.pc))
            }
            None if first.state == State::AtCollective => "their masks differ".to_owned(),
            None => "the others have exited or do not exist".to_owned(),
        };
        let heading = heading(grid, site(first.pc), block.index, thread(warp, first.mask));
        let threads = if waiting == 1 {
            "1 thread waits".to_owned()
        } else {
            format!("{} threads wait", grouped(waiting.into()))
        };
        format!("{heading}: {} that can never complete: {threads} here, and {reason}", describe(first.state))
    });
    Fault { kind: FaultKind::Failure, message: message.unwrap_or_default() }
}

/// A variable in a function has the function's name before its own.
fn variable_name(symbol: &str) -> String {
    let name = sgc_image::source_name(symbol);
    if !symbol.starts_with("_ZZ") {
        return name;
    }
    let ends_symbol = |&(at, _): &(usize, &str)| {
        let rest = &symbol[at + 1..];
        let own = rest.trim_start_matches(|it: char| it.is_ascii_digit());
        let length: usize = rest[..rest.len() - own.len()].parse().ok()?;
        own.split_at_checked(length).filter(|(_, suffix)| suffix.is_empty() || suffix.starts_with('_')).map(|it| it.0)
    };
    symbol.rmatch_indices('E').find_map(|it| ends_symbol(&it)).map_or(name, str::to_owned)
}

impl Turn<'_> {
    #[cold]
    pub fn fault(&self, pc: u32, Stop { kind, lane, what }: Stop) -> Fault {
        let site = &self.program.sites[self.program.code[pc as usize].site as usize];
        let thread = self.grid.thread_indices[self.warp.number * LANES + lane];
        Fault { kind, message: format!("{}: {what}", heading(self.grid, site, self.block.index, thread)) }
    }

    /// Says why an access cannot be made.
    #[cold]
    pub fn refuse<T>(&self, address: u64, lane: usize, intent: Intent, active: Active) -> Step<T> {
        let (size, illegal) = (intent.size as u64, FaultKind::IllegalAddress);
        let access = format!("{} of {}", intent.action, bytes(size));
        let Some(Area { name, extent }) = self.area_near(address, active) else {
            let place = match address::window(address) {
                SHARED => "outside shared memory".to_owned(),
                _ if address < NEAR_NULL => format!("through a null pointer (address {address:#x})"),
                _ => format!("at {address:#x}, which is not memory of this device"),
            };
            return stop(illegal, lane, format!("{access} {place}"));
        };
        let (area, end) = (format!("{name} ({})", bytes(extent.size as u64)), extent.start + extent.size as u64);
        let at = || format!("at byte {} of {area}", grouped(address - extent.start));
        let (kind, what) = match () {
            () if address < extent.start => {
                (illegal, format!(", {} before the start of {area}", bytes(extent.start - address)))
            }
            () if address >= end => (illegal, format!(", {} past the end of {area}", bytes(address - end))),
            () if extent.is_freed => (illegal, format!(" {}, which was freed", at())),
            () if !address.is_multiple_of(size) => {
                (FaultKind::MisalignedAddress, format!(" {}, which is not aligned to {}", at(), bytes(size)))
            }
            () if address + size > end => {
                (illegal, format!(" {}, which ends {} past the end", at(), bytes(address + size - end)))
            }
            () if intent.space == Space::Global && !address::is_global(address) => {
                (illegal, format!(" {}, which is not global memory", at()))
            }
            () if intent.action == Action::Read => (illegal, format!(" {}, which this device may not read", at())),
            () => (illegal, format!(" {}, which this device may not write", at())),
        };
        stop(kind, lane, access + &what)
    }

    pub fn area_near(&self, address: u64, active: Active) -> Option<Area> {
        let area = |name: &str, start, size| {
            Some(Area { name: name.to_owned(), extent: Extent { start, size, is_freed: false } })
        };
        match address::window(address) {
            SHARED => {
                let slot = address::slot_of(address);
                let name = match slot.checked_sub(FIRST_STATIC_SLOT) {
                    Some(index) => {
                        let variable = &self.program.shared[*self.grid.kernel().shared.get(index)?];
                        format!("the shared variable {}", variable_name(&variable.symbol))
                    }
                    None if slot == DYNAMIC_SLOT => "dynamic shared memory".to_owned(),
                    None => "the driver's shared memory".to_owned(),
                };
                area(&name, SHARED + address::slot_start(slot), self.block.shared[slot].bytes.len())
            }
            LOCAL => {
                let stack = Stack::of(address);
                let name = if stack == Stack::Locals { "the thread's local memory" } else { "a call's parameters" };
                area(name, LOCAL + stack.start(), self.warp.frames[active.frame].top[stack as usize])
            }
            ARGUMENTS => area("the kernel's parameters", ARGUMENTS, self.grid.launch.arguments.len()),
            GRID => area("the grid's barrier", GRID, self.grid.workspace.len()),
            _ => self.memory.nearest(address).map(|extent| Area { name: self.name_of(extent, address), extent }),
        }
    }

    /// Of several arguments that point into one allocation, it takes the last before the address.
    fn name_of(&self, extent: Extent, address: u64) -> String {
        let launch = &self.grid.launch;
        if let Some(variable) = launch.variables.iter().position(|&start| start == extent.start) {
            return format!("the variable {}", variable_name(&self.program.variables[variable].symbol));
        }
        let pointers = self.grid.kernel().parameters.iter().zip(1..).flat_map(|(&(offset, size), number)| {
            launch.arguments[offset..][..size].as_chunks().0.iter().map(move |&word| (u64::from_le_bytes(word), number))
        });
        let inside = pointers.filter(|(pointer, _)| pointer.wrapping_sub(extent.start) <= extent.size as u64);
        match inside.min_by_key(|&(pointer, _)| (pointer > address, pointer.abs_diff(address))) {
            Some((pointer, number)) if pointer == extent.start => format!("argument {number}"),
            Some((_, number)) => format!("the allocation of argument {number}"),
            None => format!("the allocation at {:#x}", extent.start),
        }
    }
}
