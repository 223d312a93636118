//! CPU versions of the cuBLAS, cuSPARSE and cuFFT calls that the gem makes.
//!
//! A call checks its operands and submits a [`Routine`], which is stream-ordered work like any other. Sums are made in
//! double precision and rounded once, so they may differ from a GPU's in the last bits.

mod blas;
mod entry_points;
mod fft;
mod operand;
mod sparse;

use std::sync::Arc;

pub use entry_points::entry_point;

use crate::abi::{Handle, Out};
use crate::address_space::AddressSpace;
use crate::handles::Table;
use crate::machine::{Locked, Machine, initialized};
use crate::queue::{Ticket, Work};
use crate::status::{ILLEGAL_ADDRESS, Status};
use crate::stream::Target;

/// The versions that come with the driver that is simulated.
pub const BLAS_VERSION: &str = "13.1.0";
pub const FFT_VERSION: &str = "12.0.0";
pub const SPARSE_VERSION: &str = "12.6.3";

/// What a handle of either library holds.
#[derive(Clone, Copy, Default)]
struct Session {
    stream: Handle,
    /// Whether factors and results are in device memory.
    device_pointers: bool,
    /// Its address and size, if the program has given cuBLAS one since it last set the stream.
    workspace: Option<(usize, usize)>,
}

pub struct Libraries {
    sessions: Table<Session>,
    matrices: Table<sparse::Csr>,
    vectors: Table<sparse::Dense>,
    plans: Vec<Option<fft::Plan>>,
}

impl Libraries {
    pub const fn new() -> Self {
        Self {
            sessions: Table::new("library handle", 20),
            matrices: Table::new("sparse matrix", 21),
            vectors: Table::new("dense vector", 22),
            plans: Vec::new(),
        }
    }
}

/// Why a routine stopped early.
enum Stopped {
    /// The address space has logged it as a misuse.
    MemoryGone,
    /// A sparse matrix's indices lead outside its operands.
    OutOfBounds,
}

type Body = dyn Fn(&mut AddressSpace) -> Result<(), Stopped> + Send + Sync;

/// The work of one call, and its entry point. A graph runs it again at each launch.
#[derive(Clone)]
pub struct Routine(Arc<Body>, pub &'static str);

impl Routine {
    pub fn run(&self, machine: &mut Machine) {
        if let Err(Stopped::OutOfBounds) = (self.0)(&mut machine.memory) {
            machine.fault.get_or_insert(ILLEGAL_ADDRESS);
        }
    }
}

/// A call that is about to give work to its handle's stream.
struct Call {
    machine: Locked,
    target: Target,
    device_pointers: bool,
    workspace: Option<(usize, usize)>,
}

impl Call {
    fn on(handle: Handle) -> Status<Self> {
        let mut machine = initialized()?;
        let Session { stream, device_pointers, workspace } = *machine.libraries.sessions.get(handle)?;
        let target = machine.target(stream)?;
        Ok(Self { machine, target, device_pointers, workspace })
    }

    fn submit(
        &mut self,
        body: impl Fn(&mut AddressSpace) -> Result<(), Stopped> + Send + Sync + 'static,
    ) -> Option<Ticket> {
        self.machine
            .submit(self.target, Work::Routine(Routine(Arc::new(body), crate::activity::entry_point_in_progress())))
    }
}

fn create(handle: Out<Handle>) -> Status {
    let mut machine = initialized()?;
    machine.current()?;
    handle.check()?;
    handle.set(machine.libraries.sessions.insert(Session::default()))
}

fn destroy(handle: Handle) -> Status {
    initialized()?.libraries.sessions.remove(handle).map(drop)
}

fn set_stream(handle: Handle, stream: Handle) -> Status {
    let mut machine = initialized()?;
    let session = machine.libraries.sessions.get_mut(handle)?;
    (session.stream, session.workspace) = (stream, None);
    Ok(())
}
