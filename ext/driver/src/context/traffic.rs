//! Keeps callers out of the driver while a helper needs it.
//!
//! Freeing plain or pinned memory, loading a module and setting a limit wait for running kernels while they hold a lock
//! that launches need. So, now and then, does creating a stream or a graph. A caller that met that lock would block,
//! and the whole interpreter with it. Instead the helper says that it occupies the driver, and callers wait outside.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::gate::{Exclusion, Gate, NAP};

/// A wait this short found nothing to wait for.
const IDLE: Duration = Duration::from_millis(1);
const SHORTEST_HOLD: Duration = Duration::from_millis(50);

const OCCUPIER: u64 = 1;
const HOLDER: u64 = 1 << 32;

/// The claims in all contexts. A launch can read it without first waiting for three other reads that miss the cache.
static CLAIMS: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub(crate) struct Traffic {
    /// Counts the `OCCUPIER`s and the `HOLDER`s in one word, so that a launch reads both at once.
    helpers: AtomicU64,
    /// A hold ends by itself: the kernel that it waits for may be waiting for the work that it holds back.
    held_until: AtomicU64,
    awaiting_captures: AtomicUsize,
}

/// One helper's share of `Traffic::helpers`.
struct Claim(Arc<Gate>, u64);

/// Callers wait outside the driver until this is dropped.
pub(crate) struct Occupied(#[allow(dead_code)] Claim);

/// A helper's turn in the driver.
pub(crate) struct Lull {
    _occupied: Occupied,
    /// With this, the work queued before is over and no capture can begin. Without it, a capture is open.
    exclusion: Option<Exclusion>,
}

fn nanoseconds_from_now(later: Duration) -> u64 {
    static ORIGIN: OnceLock<Instant> = OnceLock::new();
    (ORIGIN.get_or_init(Instant::now).elapsed() + later).as_nanos() as u64
}

impl Traffic {
    #[inline(always)]
    pub fn is_clear(&self) -> bool {
        CLAIMS.load(Relaxed) == 0 || self.helpers.load(Relaxed) == 0
    }

    /// Whether any call but a query could block.
    #[inline]
    pub fn is_occupied(&self) -> bool {
        CLAIMS.load(SeqCst) > 0 && !self.helpers.load(SeqCst).is_multiple_of(HOLDER)
    }

    pub fn stops_work(&self) -> bool {
        // A helper occupies the driver before it ends its hold, so the hold is read first.
        self.holds_work_back() || self.is_occupied()
    }

    /// Whether new work should wait, so that the device can fall idle.
    fn holds_work_back(&self) -> bool {
        self.helpers.load(SeqCst) >= HOLDER && nanoseconds_from_now(Duration::ZERO) < self.held_until.load(SeqCst)
    }

    /// Whether a helper is waiting for a moment with no capture.
    pub fn wants_captures_over(&self) -> bool {
        self.awaiting_captures.load(SeqCst) > 0
    }
}

impl Gate {
    fn claim(self: &Arc<Self>, role: u64) -> Claim {
        CLAIMS.fetch_add(1, SeqCst);
        self.traffic.helpers.fetch_add(role, SeqCst);
        Claim(self.clone(), role)
    }

    pub fn occupy(self: &Arc<Self>) -> Occupied {
        Occupied(self.claim(OCCUPIER))
    }

    /// Blocks until the context is idle, so that a call which waits for kernels finds none.
    ///
    /// A busy program may never leave it idle, so once the call `is_urgent`, new work is held back for about as long as
    /// the old took. No call can tell during a capture whether the context is idle; `gives_up` ends the wait for that.
    pub fn lull(self: &Arc<Self>, is_urgent: impl Fn() -> bool, gives_up: impl Fn() -> bool) -> Lull {
        let mut hold = SHORTEST_HOLD;
        while let Some(exclusion) = self.between_captures(&is_urgent, &gives_up) {
            let start = Instant::now();
            let is_alive = self.finish_queued_work(exclusion).is_ok();
            let waited = start.elapsed();
            if is_alive && waited >= IDLE && !is_urgent() {
                continue;
            }
            let Some(exclusion) = self.between_captures(&is_urgent, &gives_up) else { break };
            hold = hold.max(2 * waited);
            self.traffic.held_until.fetch_max(nanoseconds_from_now(hold), SeqCst);
            let _holding = self.claim(HOLDER);
            let is_idle = self.finish_queued_work(exclusion).is_err() || self.traffic.holds_work_back();
            if let Some(exclusion) = self.begin_context_wide_call().filter(|_| is_idle) {
                return Lull { _occupied: self.occupy(), exclusion: Some(exclusion) };
            }
            hold *= 2;
        }
        Lull { _occupied: self.occupy(), exclusion: None }
    }

    /// A lull for a call that the program waits for, and that no capture minds.
    pub fn lull_now(self: &Arc<Self>) -> Lull {
        self.lull(|| true, || true)
    }

    /// Blocks until no capture is open. While it `is_urgent`, new ones give way for a moment.
    pub fn between_captures(
        self: &Arc<Self>,
        is_urgent: impl Fn() -> bool,
        gives_up: impl Fn() -> bool,
    ) -> Option<Exclusion> {
        loop {
            let exclusion = self.begin_context_wide_call();
            if exclusion.is_some() || gives_up() {
                return exclusion;
            }
            let urgency = usize::from(is_urgent());
            self.traffic.awaiting_captures.fetch_add(urgency, SeqCst);
            std::thread::sleep(NAP);
            self.traffic.awaiting_captures.fetch_sub(urgency, SeqCst);
        }
    }
}

impl Lull {
    pub fn is_idle(&self) -> bool {
        self.exclusion.is_some()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.traffic.helpers.fetch_sub(self.1, SeqCst);
        CLAIMS.fetch_sub(1, SeqCst);
    }
}
