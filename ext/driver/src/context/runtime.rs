//! What one process knows of CUDA, and the host that it waits through.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::OsString;
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::observation::Observation;
use super::parts::Parts;
use super::pressure::Pressure;
use super::{Vigil, job};
use crate::error::{Attempt, fail, output};
use crate::{Context, Device, Result, api, source};

const HOST_PRESSURE_FLOOR: u64 = 256 << 20;
/// The driver takes about half a MiB of the device for each stream, and keeps as much as it ever needed at once.
const STREAM_PRESSURE_FLOOR: u64 = 128;

/// The language runtime above this crate. Each method may run other code that calls back in.
pub trait Host {
    /// Lets others run for about this long. An error ends the wait.
    fn pause(&self, duration: Duration) -> Result<()>;
    /// Lets others run for a moment, and takes no interrupt.
    fn nap(&self);
    /// Whether nothing else could run during a pause.
    fn is_alone(&self) -> bool;
    /// Whether the caller is inside a capture block.
    fn is_capturing(&self) -> bool;
    /// Drops the objects that the program no longer reaches.
    fn collect_garbage(&self, thorough: bool) -> Result<()>;
    /// Called once, just before the driver is first initialised.
    fn before_initialising(&self) -> Result<()>;
    /// The file and line of the program's own code that has called. It runs no other code.
    fn calling_line(&self) -> Option<Vec<u8>>;
    fn warn(&self, message: &str) -> Result<()>;
}

pub struct Runtime {
    pub(crate) host: &'static dyn Host,
    started: Cell<bool>,
    devices: OnceCell<Vec<Device>>,
    /// `CUDA_VISIBLE_DEVICES` as the driver read it, until a change has been reported.
    visible_devices: RefCell<Option<Option<OsString>>>,
    contexts: RefCell<Vec<Weak<Context>>>,
    pub(super) abandoned: RefCell<Vec<job::Abandoned>>,
    serials: Cell<u64>,
    pub(crate) captures: Cell<usize>,
    pub(crate) observation: Observation,
    pub(super) vigils: RefCell<Vec<Weak<dyn Vigil>>>,
    pub(crate) host_pressure: Pressure,
    /// Counts streams, not bytes.
    pub(crate) stream_pressure: Pressure,
    pub(crate) parts: Parts,
}

impl Runtime {
    /// Touches no driver.
    pub fn new(host: &'static dyn Host, chooser: source::Chooser) -> &'static Self {
        source::choose_with(chooser);
        Box::leak(Box::new(Self {
            host,
            started: Cell::default(),
            devices: OnceCell::new(),
            visible_devices: RefCell::default(),
            contexts: RefCell::default(),
            abandoned: RefCell::default(),
            serials: Cell::default(),
            captures: Cell::default(),
            observation: Observation::default(),
            vigils: RefCell::default(),
            host_pressure: Pressure::new(HOST_PRESSURE_FLOOR),
            stream_pressure: Pressure::new(STREAM_PRESSURE_FLOOR),
            parts: Parts::default(),
        }))
    }

    /// Initialises the driver, if that has not been done.
    #[inline]
    pub fn initialise(&'static self) -> Result<&'static [Device]> {
        source::check_not_forked()?;
        match self.devices.get() {
            Some(devices) => Ok(devices),
            None => self.discover(),
        }
    }

    #[cold]
    fn discover(&'static self) -> Result<&'static [Device]> {
        source::load()?;
        if !self.started.replace(true) {
            self.host.before_initialising()?;
        }
        source::guard_against_fork();
        self.visible_devices.replace(Some(std::env::var_os("CUDA_VISIBLE_DEVICES")));
        self.run(source::initialise)?;
        // SAFETY: it writes one integer.
        let count = output(|count| unsafe { api::cuDeviceGetCount(count) }).to("count the devices")?;
        let devices = (0..count).map(|ordinal| Device::new(self, ordinal)).collect::<Result<_>>()?;
        Ok(self.devices.get_or_init(|| devices))
    }

    pub fn devices(&'static self) -> Result<&'static [Device]> {
        let devices = self.initialise()?;
        let now = std::env::var_os("CUDA_VISIBLE_DEVICES");
        if self.visible_devices.borrow_mut().take_if(|then| *then != now).is_some() {
            self.host.warn("CUDA_VISIBLE_DEVICES changed after the driver was initialised, so it has no effect")?;
        }
        Ok(devices)
    }

    pub fn device(&'static self, ordinal: i64) -> Result<&'static Device> {
        let devices = self.devices()?;
        match usize::try_from(ordinal).ok().and_then(|index| devices.get(index)) {
            Some(device) => Ok(device),
            None => fail!(code::INVALID_DEVICE, "there is no device {ordinal}: the device count is {}", devices.len()),
        }
    }

    /// `None` until the driver has been initialised.
    pub(crate) fn known_devices(&self) -> Option<&[Device]> {
        self.devices.get().map(Vec::as_slice)
    }

    /// A number that no other object of this process has had. The driver reuses addresses, so they cannot serve.
    pub(crate) fn next_serial(&self) -> u64 {
        self.serials.replace(self.serials.get() + 1)
    }

    pub(crate) fn register(&self, context: &Rc<Context>) {
        let mut contexts = self.contexts.borrow_mut();
        contexts.retain(|known| known.strong_count() > 0);
        contexts.push(Rc::downgrade(context));
    }

    pub(crate) fn live_contexts(&self) -> Vec<Rc<Context>> {
        self.contexts.borrow().iter().filter_map(Weak::upgrade).filter(|context| !context.is_destroyed()).collect()
    }

    #[inline(always)]
    pub(crate) fn caller_is_capturing(&self) -> bool {
        self.captures.get() > 0 && self.host.is_capturing()
    }

    #[inline(always)]
    pub(crate) fn forbid_in_capture(&self, action: &str) -> Result<()> {
        if self.caller_is_capturing() {
            fail!(
                code::STREAM_CAPTURE_UNSUPPORTED,
                "cannot {action} inside a graph capture, which only records work on its own stream and on those that \
                 wait for it; do it before or after the block"
            );
        }
        Ok(())
    }
}
