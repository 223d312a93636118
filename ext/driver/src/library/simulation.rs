//! The simulated driver's controls, for specs.

pub use sgc_simulator::control::Launch;
use sgc_simulator::control::{self, Census};

use super::LOADED;
use crate::error::fail;
use crate::{Error, Kind, Result, Stream};

/// Proof that the simulated driver is the loaded one.
pub struct Simulation(());

fn argument(message: String) -> Error {
    Error::new(Kind::Argument, message)
}

impl Simulation {
    pub fn get() -> Result<Self> {
        if !super::is_simulated() {
            fail!(code::NOT_SUPPORTED, "CUSimulator needs the simulated driver: set SGC_CUDA_DRIVER=simulated");
        }
        // What the simulator has counted may still be read in a forked child.
        if super::is_forked() { Ok(Self(())) } else { super::load().map(Self) }
    }

    pub fn start_recording(&self) -> usize {
        control::start_recording()
    }

    pub fn stop_recording(&self, token: usize) -> Vec<Launch> {
        control::stop_recording(token)
    }

    pub fn fail_next(&self, entry_point: &str, code: u32) -> Result<()> {
        control::fail_next(entry_point, code).map_err(argument)
    }

    pub fn set_hidden(&self, entry_point: &str, hidden: bool) -> Result<()> {
        super::check_not_forked()?;
        control::set_hidden(entry_point, hidden).map_err(argument)?;
        LOADED.get().inspect(|source| source.fill_table());
        Ok(())
    }

    pub fn hold(&self, stream: &Stream) -> Result<u64> {
        stream.check()?;
        control::hold(stream.context().address(), stream.address()).map_err(argument)
    }

    pub fn release(&self, token: u64) {
        control::release(token);
    }

    pub fn calls(&self, entry_point: &str) -> Result<u64> {
        control::calls(entry_point).map_err(argument)
    }

    pub fn census(&self) -> Census {
        control::census()
    }

    pub fn misuses(&self) -> Vec<String> {
        control::misuses()
    }
}
