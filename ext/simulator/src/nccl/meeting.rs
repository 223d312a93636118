//! Matches the calls that have come to the front of their streams, and moves their data.

use std::collections::{BTreeMap, VecDeque};

use sgc_element::{Number, Scalar, load, store};

use super::calls::Operation;
use crate::abi::Handle;
use crate::address_space::{AddressSpace, Reference};
use crate::machine::Machine;
use crate::queue::Ticket;

/// One call of one rank.
#[derive(Clone)]
pub struct Part {
    pub(super) comm: Handle,
    pub(super) operation: Operation,
    pub(super) element: Scalar,
    /// Of one rank's share.
    pub(super) bytes: usize,
    /// The input and the output, unless they are empty.
    pub(super) ends: Option<(Reference, Reference)>,
}

/// Calls meet those of their own channel, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Channel {
    Collective(usize),
    /// From one rank to another.
    Sent(usize, usize),
    Received(usize, usize),
}

#[derive(Default)]
pub(super) struct Arrivals(BTreeMap<Channel, VecDeque<(Ticket, Part)>>);

impl Arrivals {
    /// Gives the tickets of what the rank was waiting for.
    pub fn withdraw(&mut self, rank: usize) -> Vec<Ticket> {
        let mut tickets = Vec::new();
        for (&(Channel::Collective(own) | Channel::Sent(own, _) | Channel::Received(_, own)), parts) in &mut self.0 {
            tickets.extend(parts.drain(..if own == rank { parts.len() } else { 0 }).map(|(ticket, _)| ticket));
        }
        tickets
    }

    fn fronts(&self, channels: &[Channel]) -> Option<Vec<(Ticket, Part)>> {
        channels.iter().map(|channel| self.0.get(channel)?.front().cloned()).collect()
    }

    fn awaits(&self, ticket: Ticket) -> bool {
        self.0.values().flatten().any(|(waiting, _)| *waiting == ticket)
    }
}

impl Machine {
    /// Gives the tickets that are now over, of any rank.
    pub fn meet(&mut self, ticket: Ticket, parts: &[Part]) -> Vec<Ticket> {
        let mut touched = vec![ticket];
        for part in parts {
            // An aborted communicator's kernels end at once.
            let Some(&member) = self.worlds.members.live.get(&part.comm) else { continue };
            let (world, rank) = (&mut self.worlds.all[member.world], member.rank);
            let pair = |from, to| vec![Channel::Sent(from, to), Channel::Received(from, to)];
            let (own, channels) = match part.operation {
                Operation::Send(peer) => (Channel::Sent(rank, peer), pair(rank, peer)),
                Operation::Receive(peer) => (Channel::Received(peer, rank), pair(peer, rank)),
                _ => (Channel::Collective(rank), (0..world.size).map(Channel::Collective).collect()),
            };
            world.arrivals.0.entry(own).or_default().push_back((ticket, part.clone()));
            let Some((tickets, met)) = world.arrivals.fronts(&channels).map(|it| it.into_iter().unzip()) else {
                continue;
            };
            let (tickets, met): (Vec<Ticket>, Vec<Part>) = (tickets, met);
            if let Some(odd) = met.iter().find(|it| !it.agrees_with(&met[0])) {
                world.is_broken = true;
                self.worlds.refuse(format!(
                    "the ranks disagree: one calls {}, and another {}",
                    met[0].describe(),
                    odd.describe()
                ));
                continue;
            }
            channels.iter().for_each(|channel| _ = world.arrivals.0.get_mut(channel).and_then(VecDeque::pop_front));
            transfer(&met, &mut self.memory);
            touched.extend(tickets);
        }
        touched.retain(|&ticket| !self.worlds.all.iter().any(|world| world.arrivals.awaits(ticket)));
        touched
    }
}

impl Part {
    fn agrees_with(&self, first: &Self) -> bool {
        let is_same = self.operation == first.operation || matches!(self.operation, Operation::Receive(_));
        is_same && (self.element, self.bytes) == (first.element, first.bytes)
    }

    fn describe(&self) -> String {
        format!("{:?} with {} bytes of {}", self.operation, self.bytes, self.element)
    }
}

/// The parts are in the order of their ranks, or are a send and its receive. Memory that is gone has been reported.
fn transfer(parts: &[Part], memory: &mut AddressSpace) -> Option<()> {
    let Part { operation, element, bytes, .. } = parts[0];
    let length = if matches!(operation, Operation::ReduceScatter(_)) { bytes * parts.len() } else { bytes };
    let mut read = |part: &Part| {
        // SAFETY: the allocation is alive, and the span was checked when the call was made.
        memory.bytes(part.ends?.0, "a collective").map(|it| unsafe { std::slice::from_raw_parts(it, length) }.to_vec())
    };
    let result = match operation {
        Operation::Broadcast(root) => read(&parts[root])?,
        Operation::Send(_) | Operation::Receive(_) => read(&parts[0])?,
        Operation::AllGather => parts.iter().map(read).collect::<Option<Vec<_>>>()?.concat(),
        Operation::AllReduce(how) | Operation::Reduce(how, _) | Operation::ReduceScatter(how) => {
            reduce(&parts.iter().map(read).collect::<Option<Vec<_>>>()?, element, how)
        }
    };
    for (rank, part) in parts.iter().enumerate() {
        let share = match part.operation {
            Operation::Send(_) => continue,
            Operation::Reduce(_, root) if root != rank => continue,
            Operation::ReduceScatter(_) => &result[rank * bytes..][..bytes],
            _ => &result,
        };
        let to = part.ends?.1;
        // SAFETY: as above.
        unsafe { memory.bytes(to, "a collective")?.copy_from(share.as_ptr(), share.len()) };
        memory.note_written(to, 0..share.len());
    }
    Some(())
}

/// By `ncclRedOp_t`: sum, product, max, min and mean. Integers wrap, and floats are rounded once.
fn reduce(inputs: &[Vec<u8>], element: Scalar, how: u32) -> Vec<u8> {
    let (mut result, width) = (inputs[0].clone(), element.size());
    for (index, place) in result.chunks_exact_mut(width).enumerate() {
        let numbers = inputs.iter().map(|input| element.decode(load(&input[index * width..][..width])));
        let combined = numbers.reduce(|a, b| match (a, b) {
            (Number::Integer(a), Number::Integer(b)) => {
                Number::Integer([a.wrapping_add(b), a.wrapping_mul(b), a.max(b), a.min(b)][how as usize % 4])
            }
            (a, b) => {
                let (a, b) = (a.to_f64(), b.to_f64());
                Number::Float([a + b, a * b, a.max(b), a.min(b)][how as usize % 4])
            }
        });
        let bits = match combined.unwrap_or(Number::Integer(0)) {
            Number::Integer(value) => value as u64,
            float => {
                let value = float.to_f64() / if how == 4 { inputs.len() as f64 } else { 1.0 };
                let encode = |value| element.encode(Number::Float(value));
                encode(value).or_else(|_| encode(f64::INFINITY.copysign(value))).unwrap_or_default()
            }
        };
        store(place, bits);
    }
    result
}
