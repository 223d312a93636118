//! Stands in for NCCL, with non-blocking communicators whose ranks are all in this process.
//!
//! As with real ones, a rank's work stays on its stream until the others have made their calls, or it is aborted.

mod calls;
mod meeting;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CString, c_char, c_int, c_void};

use cudarc::nccl::sys::ncclResult_t::*;
use meeting::Arrivals;
pub use meeting::Part;

use crate::abi::{Handle, In, Out};
use crate::handles::Table;
use crate::machine::{initialized, lock};
use crate::status::{self, Status, require};

/// The implementations fail with the driver's codes, or with these.
const IN_PROGRESS: u32 = status::NOT_READY;
const INVALID_USAGE: u32 = status::ILLEGAL_STATE;

fn nccl_status(code: u32) -> u32 {
    (match code {
        IN_PROGRESS => ncclInProgress,
        INVALID_USAGE => ncclInvalidUsage,
        status::INVALID_VALUE | status::INVALID_HANDLE => ncclInvalidArgument,
        _ => ncclUnhandledCudaError,
    }) as u32
}

/// The process that made it, and the world's number.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct UniqueId([u64; 16]);

#[derive(Clone, Copy)]
struct Member {
    world: usize,
    rank: usize,
    context: Handle,
}

#[derive(Default)]
struct World {
    size: usize,
    /// The device of each rank that has joined.
    devices: BTreeMap<usize, usize>,
    /// Those that have made a collective call. The first one connects them all.
    callers: BTreeSet<usize>,
    is_broken: bool,
    arrivals: Arrivals,
}

pub struct Worlds {
    all: Vec<World>,
    members: Table<Member>,
    /// The last is the current one. None is freed, since a caller may be reading it.
    errors: Vec<CString>,
}

impl Worlds {
    pub const fn new() -> Self {
        Self { all: Vec::new(), members: Table::new("communicator", 23), errors: Vec::new() }
    }

    fn refuse(&mut self, reason: String) -> u32 {
        self.errors.push(CString::new(reason).unwrap_or_default());
        INVALID_USAGE
    }
}

fn unique_id(id: Out<UniqueId>) -> Status {
    let (worlds, mut words) = (&mut initialized()?.worlds, [0; 16]);
    words[..2].copy_from_slice(&[std::process::id().into(), worlds.all.len() as u64]);
    worlds.all.push(World::default());
    id.set(UniqueId(words))
}

/// The config's words are its size, its magic and version, and whether it blocks.
fn join(comm: Out<Handle>, size: c_int, UniqueId(id): UniqueId, rank: c_int, config: In<u32>) -> Status {
    let mut machine = initialized()?;
    require((0..size).contains(&rank) && config.at(2)? == 0xcafe_beef && config.at(4)? == 0, status::INVALID_VALUE)?;
    let (context, device) = machine.current().map(|it| (it.handle, it.device))?;
    let (worlds, number, rank, size) = (&mut machine.worlds, id[1] as usize, rank as usize, size as usize);
    let Some(world) = worlds.all.get_mut(number).filter(|_| id[0] == std::process::id().into()) else {
        return Err(
            worlds.refuse("on the simulated driver, all ranks must be threads of the process that made the id".into())
        );
    };
    let conflict = if world.devices.contains_key(&rank) {
        Some(format!("rank {rank} has already joined"))
    } else if !world.devices.is_empty() && world.size != size {
        Some(format!("the ranks disagree on their number: {} and {size}", world.size))
    } else {
        world.devices.values().any(|&it| it == device).then(|| format!("two ranks are on device {device}"))
    };
    if let Some(conflict) = conflict {
        world.is_broken = true;
        return Err(worlds.refuse(conflict));
    }
    world.size = size;
    world.devices.insert(rank, device);
    comm.set(worlds.members.insert(Member { world: number, rank, context })).and(Err(IN_PROGRESS))
}

fn state(comm: Handle, state: Out<u32>) -> Status {
    let worlds = &mut initialized()?.worlds;
    let member = *worlds.members.get(comm)?;
    let World { size, devices, callers, is_broken, .. } = &worlds.all[member.world];
    let is_connecting = devices.len() < *size || (callers.contains(&member.rank) && callers.len() < *size);
    let now = if *is_broken {
        ncclInvalidUsage
    } else if is_connecting {
        ncclInProgress
    } else {
        ncclSuccess
    };
    state.set(now as u32)
}

fn finalize(comm: Handle) -> Status {
    initialized()?.worlds.members.get(comm).and(Err(IN_PROGRESS))
}

/// The other ranks are not told, which is the worst that a network does.
fn end(comm: Handle) -> Status {
    let mut machine = initialized()?;
    let member = machine.worlds.members.remove(comm)?;
    for ticket in machine.worlds.all[member.world].arrivals.withdraw(member.rank) {
        machine.complete(ticket);
    }
    Ok(())
}

extern "C" fn last_error(_: Handle) -> *const c_char {
    lock().worlds.errors.last().map_or(c"".as_ptr(), |it| it.as_ptr())
}

pub fn entry_point(name: &str) -> Option<*const c_void> {
    if name == "ncclGetLastError" { Some(last_error as *const c_void) } else { with_status::entry_point(name) }
}

mod with_status {
    use super::calls::{self, Operation::*};
    use super::*;

    crate::libraries::entry_points! {
        nccl_status {
            ncclGetUniqueId(id: Out<UniqueId>) => unique_id;
            ncclCommInitRankConfig(comm: Out<Handle>, size: c_int, id: UniqueId, rank: c_int, config: In<u32>) => join;
            ncclCommGetAsyncError(comm: Handle, now: Out<u32>) => state;
            ncclCommFinalize(comm: Handle) => finalize;
            ncclCommDestroy(comm: Handle) => end;
            ncclCommAbort(comm: Handle) => end;
            ncclGroupStart() => calls::begin_group;
            ncclGroupEnd() => calls::end_group;
            ncclAllReduce(from: usize, to: usize, count: usize, kind: u32, how: u32, comm: Handle, stream: Handle)
                => calls::make[AllReduce(how), [from, to], count, kind, comm, stream];
            ncclReduce(from: usize, to: usize, count: usize, kind: u32, how: u32, root: u32, comm: Handle, stream: Handle)
                => calls::make[Reduce(how, root as usize), [from, to], count, kind, comm, stream];
            ncclReduceScatter(from: usize, to: usize, count: usize, kind: u32, how: u32, comm: Handle, stream: Handle)
                => calls::make[ReduceScatter(how), [from, to], count, kind, comm, stream];
            ncclBroadcast(from: usize, to: usize, count: usize, kind: u32, root: u32, comm: Handle, stream: Handle)
                => calls::make[Broadcast(root as usize), [from, to], count, kind, comm, stream];
            ncclAllGather(from: usize, to: usize, count: usize, kind: u32, comm: Handle, stream: Handle)
                => calls::make[AllGather, [from, to], count, kind, comm, stream];
            ncclSend(from: usize, count: usize, kind: u32, peer: u32, comm: Handle, stream: Handle)
                => calls::make[Send(peer as usize), [from, from], count, kind, comm, stream];
            ncclRecv(to: usize, count: usize, kind: u32, peer: u32, comm: Handle, stream: Handle)
                => calls::make[Receive(peer as usize), [to, to], count, kind, comm, stream];
        }
    }
}
