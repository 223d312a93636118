//! The controls behind `CUSimulator`.

use magnus::RArray;
use sgc_driver::simulation::Simulation;

use super::StreamObj;
use crate::Namespaces;
use crate::error::Result;
use crate::ruby::{Define, release_garbage, vm};

fn stop_recording(token: usize) -> Result<RArray> {
    let launches = vm().ary_new();
    for it in Simulation::get()?.stop_recording(token) {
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

fn census() -> Result<Vec<(&'static str, usize)>> {
    release_garbage();
    crate::host::runtime().release_spares();
    let census = Simulation::get()?.census();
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
        .function(c"start_recording", || Ok(Simulation::get()?.start_recording()))
        .function(c"stop_recording", stop_recording)
        .function(c"fail_next", |entry_point: String, code: u32| Ok(Simulation::get()?.fail_next(&entry_point, code)?))
        .function(c"set_hidden", |entry_point: String, hidden: bool| {
            Ok(Simulation::get()?.set_hidden(&entry_point, hidden)?)
        })
        .function(c"hold", |stream: StreamObj| Ok(Simulation::get()?.hold(&stream)?))
        .function(c"release_hold", |token: u64| Ok(Simulation::get().map(|it| it.release(token))?))
        .function(c"calls", |entry_point: String| Ok(Simulation::get()?.calls(&entry_point)?))
        .function(c"census", census)
        .function(c"misuses", || Ok(Simulation::get()?.misuses()));
    Ok(())
}
