//! What `CUCommunicator` stands on.

use std::rc::Rc;
use std::time::Duration;

use magnus::{RString, Value};
use sgc_driver::{Call, Communicator, Operation, Reduction, UniqueId};

use super::element_type::ElementType;
use super::place::Anywhere;
use crate::convert::{Bytes, FromRuby, Timeout, list};
use crate::error::{Result, fail};
use crate::host::runtime;
use crate::ruby::{Define, Obj, vm, wrapped};
use crate::{Namespaces, scope};

type RankObj = Obj<Rc<Communicator>>;

wrapped!(Rc<Communicator>, c"Rank");
wrapped!(Call, c"Call");

fn unique_id() -> Result<RString> {
    Ok(vm().str_from_slice(&UniqueId::new(runtime())?.0))
}

fn create(id: Bytes, rank: u32, size: u32, timeout: Timeout) -> Result<RankObj> {
    let length = id.0.len();
    let Ok(id) = id.0.try_into() else { fail!(Argument, "an id from unique_id has 128 bytes, not {length}") };
    let timeout = timeout.0.unwrap_or(Duration::MAX);
    Ok(Obj::new(Communicator::create(&scope::context()?, UniqueId(id), rank, size, timeout)?))
}

/// A checked call on the current stream, which `exchange` then queues.
fn call(
    rank: RankObj,
    name: String,
    input: Anywhere,
    output: Anywhere,
    other: u32,
    how: Option<String>,
    element: Option<ElementType>,
) -> Result<Obj<Call>> {
    let reduction = how.zip(element).map(|(how, element)| Reduction::new(&how, element.scalar)).transpose()?;
    let operation = match (name.as_str(), reduction) {
        ("all_reduce", Some(reduction)) => Operation::AllReduce(reduction),
        ("reduce", Some(reduction)) => Operation::Reduce(reduction, other),
        ("reduce_scatter", Some(reduction)) => Operation::ReduceScatter(reduction),
        ("broadcast", None) => Operation::Broadcast(other),
        ("all_gather", None) => Operation::AllGather,
        ("send_to", None) => Operation::Send(other),
        ("receive_from", None) => Operation::Receive(other),
        _ => fail!(Argument, "{name} is no operation of a communicator"),
    };
    let (input, output) = (input.0.region.clone(), output.0.region.clone());
    let call = Call { communicator: (*rank).clone(), operation, input, output, stream: scope::stream()? };
    Ok(call.check().map(|()| Obj::new(call))?)
}

fn exchange(calls: Value) -> Result<()> {
    let calls = list(calls, |it| Obj::<Call>::from_ruby(it).map(|call| Call::clone(&call)))?;
    Ok(sgc_driver::exchange(&calls)?)
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    Obj::<Call>::define_class(namespaces.native)?.function(c"exchange", exchange);
    RankObj::define_class(namespaces.native)?
        .function(c"unique_id", unique_id)
        .function(c"create", create)
        .method(c"call", call)
        .method(c"ended?", |rank: RankObj| Ok(rank.has_ended()))
        .method(c"destroy", |rank: RankObj| Ok(rank.destroy()?))
        .method(c"abort", |rank: RankObj, reason: String| {
            rank.abort(&reason);
            Ok(())
        });
    Ok(())
}
