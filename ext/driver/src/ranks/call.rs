//! One rank's part in an operation, and its checks.

use std::rc::Rc;

use cudarc::nccl::sys::ncclDataType_t::*;
use cudarc::nccl::sys::ncclRedOp_t::*;
use sgc_element::Scalar;
use sgc_loader::table::Failure;

use super::Communicator;
use super::nccl::{Comm, api};
use crate::api::CUstream;
use crate::error::fail;
use crate::queue::{Queues, Timeline, Touch, User};
use crate::{Region, Result, Stream};

#[derive(Clone, Copy)]
pub struct Reduction {
    how: u32,
    kind: u32,
    width: u64,
}

impl Reduction {
    pub fn new(how: &str, element: Scalar) -> Result<Self> {
        let code = match how {
            "sum" => ncclSum,
            "product" => ncclProd,
            "max" => ncclMax,
            "min" => ncclMin,
            "mean" if element.integer_range().is_none() => ncclAvg,
            "mean" => fail!(Type, "a mean needs floats, not {element}; use :sum and divide"),
            _ => fail!(Argument, "the reduction is :sum, :product, :max, :min or :mean, not :{how}"),
        };
        let kind = match element {
            Scalar::Bool if matches!(code, ncclMax | ncclMin) => ncclUint8,
            Scalar::Int8 => ncclInt8,
            Scalar::UInt8 => ncclUint8,
            Scalar::Int32 => ncclInt32,
            Scalar::UInt32 => ncclUint32,
            Scalar::Int64 => ncclInt64,
            Scalar::UInt64 => ncclUint64,
            Scalar::Half => ncclFloat16,
            Scalar::BFloat16 => ncclBfloat16,
            Scalar::Float => ncclFloat32,
            Scalar::Double => ncclFloat64,
            Scalar::Bool | Scalar::Int16 | Scalar::UInt16 => fail!(Type, "NCCL cannot take the {how} of {element}"),
        };
        Ok(Self { how: code as u32, kind: kind as u32, width: element.size() as u64 })
    }
}

/// The number is the root's rank, or the peer's.
#[derive(Clone, Copy)]
pub enum Operation {
    AllReduce(Reduction),
    Reduce(Reduction, u32),
    ReduceScatter(Reduction),
    Broadcast(u32),
    AllGather,
    Send(u32),
    Receive(u32),
}

/// An operation that has only an input or only an output takes it as both.
#[derive(Clone)]
pub struct Call {
    pub communicator: Rc<Communicator>,
    pub operation: Operation,
    pub input: Region,
    pub output: Region,
    pub stream: Option<Rc<Stream>>,
}

impl Call {
    pub(super) fn name(&self) -> &'static str {
        match self.operation {
            Operation::AllReduce(_) => "all_reduce",
            Operation::Reduce(..) => "reduce",
            Operation::ReduceScatter(_) => "reduce_scatter",
            Operation::Broadcast(_) => "broadcast",
            Operation::AllGather => "all_gather",
            Operation::Send(_) => "send_to",
            Operation::Receive(_) => "receive_from",
        }
    }

    pub(super) fn timeline(&self) -> &Rc<Timeline> {
        Queues::timeline(&self.communicator.context, self.stream.as_deref())
    }

    pub fn check(&self) -> Result<()> {
        let Communicator { rank, size, ref context, .. } = *self.communicator;
        self.communicator.check()?;
        self.timeline().check_is_of(&context.core, "communicator")?;
        // NCCL records events and host functions too.
        self.timeline().refuse_body("use a communicator")?;
        [&self.input, &self.output].into_iter().try_for_each(|it| it.resource.check_reachable(context))?;
        use Operation::*;
        if let Reduce(_, other) | Broadcast(other) | Send(other) | Receive(other) = self.operation
            && other >= size
        {
            fail!(Index, "there is no rank {other}: the ranks are 0...{size}");
        }
        let (whole, part, parts, own) = match self.operation {
            AllGather => (&self.output, &self.input, u64::from(size), u64::from(rank)),
            ReduceScatter(_) => (&self.input, &self.output, u64::from(size), u64::from(rank)),
            _ => (&self.input, &self.output, 1, 0),
        };
        if Some(whole.remaining()) != part.remaining().checked_mul(parts) {
            let [input, output] = [&self.input, &self.output].map(Region::remaining);
            fail!(Argument, "{} over {size} ranks cannot turn {input} bytes into {output}", self.name());
        }
        if whole.overlaps(part) && part.address() != whole.address() + own * part.remaining() {
            fail!(Argument, "the input and the output of {} overlap out of step", self.name());
        }
        Ok(())
    }

    pub(super) fn touches(&self) -> [Touch; 3] {
        let is_written = !matches!(self.operation, Operation::Send(_));
        let of_output = if is_written { User::Library.writes() } else { User::Library.reads() };
        let own = self.communicator.identity.touch(User::Library.writes());
        [self.input.touch(User::Library.reads()), self.output.touch(of_output), own]
    }

    /// # Safety
    /// It must have been checked, and the communicator, the stream and the memory must last until its work is over.
    pub(super) unsafe fn begin(&self, comm: Comm, stream: CUstream) -> Result<(), Failure> {
        const BYTES: u32 = ncclUint8 as u32;
        let (from, to) = (self.input.address() as *const _, self.output.address() as *mut _);
        let (comm, stream) = (comm.raw(), stream.cast());
        let count = |width: u64| (self.input.remaining().min(self.output.remaining()) / width) as usize;
        // SAFETY: the check has shown that both regions have room for this count, as the operation means it.
        unsafe {
            match self.operation {
                Operation::AllReduce(Reduction { how, kind, width }) => {
                    api::ncclAllReduce(from, to, count(width), kind, how, comm, stream)
                }
                Operation::Reduce(Reduction { how, kind, width }, root) => {
                    api::ncclReduce(from, to, count(width), kind, how, root as i32, comm, stream)
                }
                Operation::ReduceScatter(Reduction { how, kind, width }) => {
                    api::ncclReduceScatter(from, to, count(width), kind, how, comm, stream)
                }
                Operation::Broadcast(root) => api::ncclBroadcast(from, to, count(1), BYTES, root as i32, comm, stream),
                Operation::AllGather => api::ncclAllGather(from, to, count(1), BYTES, comm, stream),
                Operation::Send(peer) => api::ncclSend(from, count(1), BYTES, peer as i32, comm, stream),
                Operation::Receive(peer) => api::ncclRecv(to, count(1), BYTES, peer as i32, comm, stream),
            }
        }
    }
}
