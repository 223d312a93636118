//! The controls behind `CUSimulator`.

use std::sync::atomic::Ordering;

use magnus::prelude::*;
use magnus::{RArray, Value};
use sgc_driver::Kind;
use sgc_simulator::control::{self, Access, Action, HazardKind};

use super::StreamObj;
use crate::Namespaces;
use crate::error::{Error, Result, fail};
use crate::ruby::{Define, release_garbage, vm};
use crate::source::{SIMULATED_QUEUE_DEPTH, SIMULATOR_WATCHES_MEMORY};

fn require_simulator() -> Result<()> {
    if !crate::source::is_simulated() {
        fail!(code::NOT_SUPPORTED, "CUSimulator needs the simulated driver: set SGC_CUDA_DRIVER=simulated");
    }
    // What the simulator has counted may still be read in a forked child.
    if !sgc_driver::is_forked() {
        sgc_driver::load()?;
    }
    Ok(())
}

fn argument(message: String) -> Error {
    sgc_driver::Error::new(Kind::Argument, message).into()
}

fn set_hidden(entry_point: String, hidden: bool) -> Result<()> {
    require_simulator()?;
    sgc_driver::load()?;
    control::set_hidden(&entry_point, hidden).map_err(argument)?;
    Ok(sgc_driver::reload()?)
}

fn hold(stream: StreamObj) -> Result<u64> {
    require_simulator()?;
    stream.check()?;
    control::hold(stream.context().address(), stream.address()).map_err(argument)
}

fn stop_recording(token: usize) -> Result<RArray> {
    require_simulator()?;
    let launches = vm().ary_new();
    for it in control::stop_recording(token) {
        let (cluster, bytes) = (it.cluster.map(Vec::from), vm().str_from_slice(&it.arguments));
        launches.push((
            it.name,
            it.grid.to_vec(),
            it.block.to_vec(),
            it.shared,
            it.stream,
            bytes,
            cluster,
            it.cooperative,
        ))?;
    }
    Ok(launches)
}

fn start_check() -> Result<usize> {
    require_simulator()?;
    Ok(control::start_check())
}

/// The hazards, and the code and text of a fault that no wait has raised.
fn finish_check(token: usize) -> Result<(RArray, Option<(u32, String)>)> {
    require_simulator()?;
    let ((found, fault), hazards) = (control::finish_check(token), vm().ary_new());
    for hazard in found {
        let accesses = vm().ary_new();
        for Access { action, site, block, thread } in hazard.accesses {
            let action = match action {
                Action::Read => "read",
                Action::Write => "write",
                Action::Atomic => "atomic",
            };
            accesses.push((
                vm().to_symbol(action),
                site.file.as_deref(),
                site.line,
                block.to_vec(),
                thread.to_vec(),
            ))?;
        }
        let kind = vm().to_symbol(if hazard.kind == HazardKind::Race { "race" } else { "unset_read" });
        hazards.push((kind, hazard.kernel, hazard.memory, hazard.offset, hazard.message, accesses))?;
    }
    Ok((hazards, fault))
}

fn census() -> Result<Vec<(&'static str, usize)>> {
    release_garbage()?;
    sgc_driver::reclaim::release_spares(crate::host::runtime())?;
    require_simulator()?;
    let census = control::census();
    Ok(vec![
        ("contexts", census.contexts),
        ("streams", census.streams),
        ("events", census.events),
        ("modules", census.modules),
        ("graphs", census.graphs),
        ("pools", census.pools),
        ("device_allocations", census.device_allocations),
        ("pinned_bytes", census.pinned_bytes),
    ])
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    namespaces
        .native
        .function(c"start_recording", |runs: bool| require_simulator().map(|()| control::start_recording(runs)))
        .function(c"stop_recording", stop_recording)
        .function(c"start_check", start_check)
        .function(c"close_check", |token: usize| require_simulator().map(|()| control::close_check(token)))
        .function(c"finish_check", finish_check)
        .function(c"fail_next", |entry_point: String, code: u32| {
            require_simulator().and_then(|()| control::fail_next(&entry_point, code).map_err(argument))
        })
        .function(c"set_hidden", set_hidden)
        .function(c"set_delay", |entry_point: String, microseconds: u64| {
            require_simulator().and_then(|()| control::set_delay(&entry_point, microseconds).map_err(argument))
        })
        .function(c"hold", hold)
        .function(c"release_hold", |token: u64| require_simulator().map(|()| control::release(token)))
        .function(c"calls", |entry_point: String| {
            require_simulator().and_then(|()| control::calls(&entry_point).map_err(argument))
        })
        .function(c"watches_memory=", |on: Value| Ok(SIMULATOR_WATCHES_MEMORY.swap(on.to_bool(), Ordering::Relaxed)))
        .function(c"queue_depth=", |depth: u64| Ok(SIMULATED_QUEUE_DEPTH.swap(depth, Ordering::Relaxed)))
        .function(c"listed_streams", |context: super::ContextObj| Ok(sgc_driver::listed_streams(&context)))
        .function(c"census", census)
        .function(c"misuses", || require_simulator().map(|()| control::misuses()));
    Ok(())
}
