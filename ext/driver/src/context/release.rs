//! A context's queue of the releases that must wait for the device. A helper works it off.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::gate::{Gate, lock};
use super::job::{Task, spawn};
use crate::Result;

/// Garbage waits this long for an idle moment, or until there is this much of it, before one is made for it.
const LONGEST_DELAY: Duration = Duration::from_secs(1);
const MOST_BYTES: u64 = 64 << 20;

static PENDING: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn releases_pending() -> bool {
    PENDING.load(SeqCst) > 0
}

#[derive(Clone, Copy)]
pub(crate) enum Release {
    /// Of memory or a module, with its bytes. No capture minds it.
    Memory(u64),
    /// Of something whose end would break a capture.
    ContextWide,
}

type Call = Box<dyn FnOnce(&Arc<Gate>) -> Result<()> + Send>;

struct Queued {
    kind: Release,
    call: Call,
    task: Task<()>,
    since: Instant,
    /// Whether the gem's streams are known to be past all their uses of it.
    is_unused: bool,
}

#[derive(Default)]
pub(super) struct Releases {
    queued: Vec<Queued>,
    bytes: u64,
    is_awaited: bool,
    has_worker: bool,
    /// Other contexts whose streams have used this one's memory.
    visitors: Vec<Weak<Gate>>,
}

impl Queued {
    fn bytes(&self) -> u64 {
        if let Release::Memory(bytes) = self.kind { bytes } else { 0 }
    }

    fn can_go_beside_capture(&self) -> bool {
        self.is_unused && matches!(self.kind, Release::Memory(_))
    }
}

impl Releases {
    fn is_urgent(&self) -> bool {
        let is_overdue = self.queued.first().is_some_and(|oldest| oldest.since.elapsed() >= LONGEST_DELAY);
        self.is_awaited || self.bytes >= MOST_BYTES || is_overdue
    }
}

impl Gate {
    pub fn add_visitor(&self, visitor: &Arc<Self>) {
        let visitors = &mut lock(&self.releases).visitors;
        if !visitors.iter().any(|known| known.as_ptr() == Arc::as_ptr(visitor)) {
            visitors.retain(|known| known.strong_count() > 0);
            visitors.push(Arc::downgrade(visitor));
        }
    }

    /// Queues `call` to run on a helper, once nothing queued so far can use the context's objects.
    pub fn release(
        self: &Arc<Self>,
        kind: Release,
        call: impl FnOnce(&Arc<Self>) -> Result<()> + Send + 'static,
    ) -> Task<()> {
        let task = Task::new();
        let queued = Queued { kind, call: Box::new(call), task: task.clone(), since: Instant::now(), is_unused: false };
        PENDING.fetch_add(1, SeqCst);
        let mut releases = lock(&self.releases);
        releases.bytes += queued.bytes();
        releases.queued.push(queued);
        let needs_worker = !std::mem::replace(&mut releases.has_worker, true);
        drop(releases);
        let gate = self.clone();
        if needs_worker && spawn(move || gate.work_off_releases()).is_err() {
            self.work_off_releases();
        }
        task
    }

    /// Says that the program is waiting for the releases queued so far.
    pub fn hurry(&self) {
        let mut releases = lock(&self.releases);
        releases.is_awaited = !releases.queued.is_empty();
    }

    /// A task that ends after the releases queued so far, if there are any. The caller knows that the work queued before
    /// `finished` is over, so what was released by then need not outwait a capture.
    pub fn flush(self: &Arc<Self>, finished: Instant) -> Option<Task<()>> {
        if !lock(&self.releases).has_worker {
            return None;
        }
        let task = self.release(Release::Memory(0), |_| Ok(()));
        let mut releases = lock(&self.releases);
        releases.queued.iter_mut().for_each(|it| it.is_unused |= it.since <= finished || it.task.is(&task));
        releases.is_awaited = !releases.queued.is_empty();
        Some(task)
    }

    fn work_off_releases(self: &Arc<Self>) {
        let is_urgent = || lock(&self.releases).is_urgent();
        while let Some((count, visitors)) = self.next_batch() {
            let has_unused = || lock(&self.releases).queued.iter().any(Queued::can_go_beside_capture);
            let visits_over = visitors.iter().all(|visitor| {
                visitor.between_captures(is_urgent, has_unused).map(|it| _ = visitor.finish_queued_work(it)).is_some()
            });
            let lull = self.lull(is_urgent, has_unused);
            let mut releases = lock(&self.releases);
            let batch: Vec<_> = match visits_over && lull.is_idle() {
                true => releases.queued.drain(..count).collect(),
                false => releases.queued.extract_if(.., |it| it.can_go_beside_capture()).collect(),
            };
            releases.bytes -= batch.iter().map(Queued::bytes).sum::<u64>();
            releases.is_awaited &= !releases.queued.is_empty();
            drop(releases);
            for Queued { call, task, .. } in batch {
                task.perform(|| call(self));
                PENDING.fetch_sub(1, SeqCst);
            }
        }
    }

    /// How many are queued, and the visitors to wait for. After `None` the worker must end.
    fn next_batch(&self) -> Option<(usize, Vec<Arc<Self>>)> {
        let mut releases = lock(&self.releases);
        releases.has_worker = !releases.queued.is_empty();
        releases
            .has_worker
            .then(|| (releases.queued.len(), releases.visitors.iter().filter_map(Weak::upgrade).collect()))
    }
}
