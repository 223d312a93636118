//! Checks a rank's calls, and puts them on its stream.

use std::cell::RefCell;
use std::collections::BTreeMap;

use sgc_element::Scalar::{self, *};

use super::{IN_PROGRESS, INVALID_USAGE, Part};
use crate::abi::Handle;
use crate::machine::{Machine, initialized};
use crate::queue::Work;
use crate::status::{INVALID_VALUE, Status, require};

/// In the order of `ncclDataType_t`.
const TYPES: [Scalar; 10] = [Int8, UInt8, Int32, UInt32, Int64, UInt64, Half, Float, Double, BFloat16];

/// With the reduction's `ncclRedOp_t`, and the root or the peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    AllReduce(u32),
    Reduce(u32, usize),
    ReduceScatter(u32),
    Broadcast(usize),
    AllGather,
    Send(usize),
    Receive(usize),
}

thread_local! {
    /// An open group's calls, by stream.
    static GROUP: RefCell<Option<BTreeMap<Handle, Vec<Part>>>> = const { RefCell::new(None) };
}

pub fn make(
    operation: Operation,
    [from, to]: [usize; 2],
    count: usize,
    kind: u32,
    comm: Handle,
    stream: Handle,
) -> Status {
    let mut machine = initialized()?;
    let member = *machine.worlds.members.get(comm)?;
    let (size, element) = (machine.worlds.all[member.world].size, *TYPES.get(kind as usize).ok_or(INVALID_VALUE)?);
    if let Operation::Reduce(_, it) | Operation::Broadcast(it) | Operation::Send(it) | Operation::Receive(it) =
        operation
    {
        require(it < size, INVALID_VALUE)?;
    }
    require(machine.stream(stream)?.context == member.context, INVALID_VALUE)?;
    let bytes = count * element.size();
    let lengths = match operation {
        Operation::AllGather => [bytes, bytes * size],
        Operation::ReduceScatter(_) => [bytes * size, bytes],
        _ => [bytes; 2],
    };
    let span = |address, length| (length > 0).then(|| machine.memory.span(address, length)).transpose();
    let part = Part { comm, operation, element, bytes, ends: span(from, lengths[0])?.zip(span(to, lengths[1])?) };
    if !matches!(operation, Operation::Send(_) | Operation::Receive(_)) {
        machine.worlds.all[member.world].callers.insert(member.rank);
    }
    GROUP.with_borrow_mut(|group| match group {
        Some(group) => {
            group.entry(stream).or_default().push(part);
            Ok(())
        }
        None => submit(&mut machine, stream, vec![part]).and(Err(IN_PROGRESS)),
    })
}

fn submit(machine: &mut Machine, stream: Handle, parts: Vec<Part>) -> Status {
    let target = machine.target(stream)?;
    machine.submit(target, Work::Meet(parts.into()));
    Ok(())
}

pub fn begin_group() -> Status {
    require(GROUP.replace(Some(BTreeMap::new())).is_none(), INVALID_USAGE)
}

pub fn end_group() -> Status {
    let (group, mut machine) = (GROUP.take().ok_or(INVALID_USAGE)?, initialized()?);
    group.into_iter().try_for_each(|(stream, parts)| submit(&mut machine, stream, parts)).and(Err(IN_PROGRESS))
}
