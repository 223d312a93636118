//! Which accesses happen before which: by barriers, and by fences with flags.
//!
//! A block has one clock, which ticks whenever any of its threads synchronise. Barriers of a whole block or warp, which
//! are nearly all, only note the time. All else is passed on as [`Knowledge`].

use rustc_hash::FxHashMap;

use super::knowledge::Knowledge;
use super::shadow::Record;
use crate::code::Scope;
use crate::registers::{LANES, Mask, lanes};

const MAX_THREADS: usize = 1024;

/// Whose accesses a key stands for.
enum Party {
    Thread(usize),
    Warp(usize),
    Block,
}

fn key(block: u32, party: Party) -> u64 {
    let number = match party {
        Party::Thread(thread) => thread,
        Party::Warp(warp) => MAX_THREADS + warp,
        Party::Block => 2 * MAX_THREADS,
    };
    (number as u64) << 32 | u64::from(block)
}

#[derive(Clone, Default)]
pub struct View {
    known: Knowledge,
    /// What a write to a flag passes on, for each [`Scope`]: what was known at the last fence.
    fenced: [Knowledge; 2],
}

impl View {
    fn join(&mut self, other: &Self) {
        self.known.join(&other.known);
        self.fenced.iter_mut().zip(&other.fenced).for_each(|(own, other)| own.join(other));
    }
}

/// What has been passed on through each address.
pub type Flags = FxHashMap<u64, Knowledge>;

/// The times of the last barriers that a warp has passed.
#[derive(Clone, Copy)]
pub struct Barriers {
    block: u32,
    of_block: u32,
    of_warp: u32,
}

impl Barriers {
    /// Whether they, or the order of its own instructions, put an access before what a thread of the warp does now.
    #[inline(always)]
    pub fn order(self, record: &Record, thread: u16) -> bool {
        let by_warp = || usize::from(record.thread ^ thread) < LANES && record.time < self.of_warp;
        record.time == 0
            || (record.block == self.block && (record.time < self.of_block || record.thread == thread || by_warp()))
    }
}

pub struct Clocks {
    pub block: u32,
    pub now: u32,
    block_barrier: u32,
    warp_barriers: [u32; MAX_THREADS / LANES],
    /// What every thread of the block knows.
    common: View,
    /// What each knows beyond that. It reaches only as far as the last that knows anything.
    threads: Vec<View>,
    flags: Flags,
}

impl Clocks {
    pub fn new(block: u32) -> Self {
        let (common, threads, flags) = Default::default();
        // Time 0 is that of no access, which everyone has seen.
        Self { block, now: 1, block_barrier: 1, warp_barriers: [1; MAX_THREADS / LANES], common, threads, flags }
    }

    fn barriers(&self, warp: usize) -> Barriers {
        Barriers { block: self.block, of_block: self.block_barrier, of_warp: self.warp_barriers[warp] }
    }

    /// `None` if more than barriers orders this block's accesses.
    pub fn barriers_of(&self, warp: usize) -> Option<Barriers> {
        (self.threads.is_empty() && self.common.known.is_empty()).then(|| self.barriers(warp))
    }

    #[inline]
    pub fn has_seen(&self, thread: usize, record: &Record) -> bool {
        self.barriers(thread / LANES).order(record, thread as u16) || self.has_heard_of(thread, record)
    }

    fn has_heard_of(&self, thread: usize, record: &Record) -> bool {
        let other = usize::from(record.thread);
        let keys =
            [Party::Block, Party::Warp(other / LANES), Party::Thread(other)].map(|party| key(record.block, party));
        let mut views = self.threads.get(thread).into_iter().chain([&self.common]);
        views.any(|view| keys.iter().any(|&key| record.time < view.known.time_of(key)))
    }

    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    fn view(&mut self, thread: usize) -> &mut View {
        if self.threads.len() <= thread {
            self.threads.resize_with(thread + 1, View::default);
        }
        &mut self.threads[thread]
    }

    fn views_of(&self, warp: usize, mask: Mask) -> View {
        let mut joined = View::default();
        lanes(mask).filter_map(|lane| self.threads.get(warp * LANES + lane)).for_each(|view| joined.join(view));
        joined
    }

    pub fn synchronize_block(&mut self) {
        self.block_barrier = self.tick();
        self.threads.drain(..).for_each(|view| self.common.join(&view));
    }

    pub fn synchronize_lanes(&mut self, warp: usize, mask: Mask, is_whole_warp: bool) {
        let (now, mut joined) = (self.tick(), self.views_of(warp, mask));
        if is_whole_warp {
            self.warp_barriers[warp] = now;
        } else {
            lanes(mask).for_each(|lane| joined.known.learn(key(self.block, Party::Thread(warp * LANES + lane)), now));
        }
        if !is_whole_warp || !self.threads.is_empty() {
            self.depart(warp, mask, &joined);
        }
    }

    /// Adds what a warp brings to a barrier that only some warps meet at.
    pub fn arrive(&mut self, warp: usize, mask: Mask, meeting: &mut View) {
        meeting.join(&self.views_of(warp, mask));
        meeting.known.learn(key(self.block, Party::Warp(warp)), self.tick());
    }

    pub fn depart(&mut self, warp: usize, mask: Mask, meeting: &View) {
        lanes(mask).for_each(|lane| self.view(warp * LANES + lane).join(meeting));
    }

    pub fn fence(&mut self, warp: usize, mask: Mask, scope: Scope) {
        let (now, block, mut shared) = (self.tick(), self.block, self.common.known.clone());
        shared.learn(key(block, Party::Block), self.block_barrier);
        shared.learn(key(block, Party::Warp(warp)), self.warp_barriers[warp]);
        for thread in lanes(mask).map(|lane| warp * LANES + lane) {
            let view = self.view(thread);
            view.known.join(&shared);
            view.known.learn(key(block, Party::Thread(thread)), now);
            view.fenced[..=scope as usize].fill(view.known.clone());
        }
    }

    /// For a strong read. A reader needs no fence of its own, since CUDA's own samples have none.
    pub fn acquire(&mut self, thread: usize, address: u64, device: &Flags) {
        for passed in [self.flags.get(&address).cloned(), device.get(&address).cloned()].into_iter().flatten() {
            self.view(thread).known.join(&passed);
        }
    }

    /// For a strong write. `device` is `None` for shared memory.
    pub fn release(&mut self, thread: usize, address: u64, mut device: Option<&mut Flags>) {
        for View { fenced: [near, far], .. } in self.threads.get(thread).into_iter().chain([&self.common]) {
            if !near.is_empty() {
                self.flags.entry(address).or_default().join(near);
            }
            if let Some(flags) = device.as_mut().filter(|_| !far.is_empty()) {
                flags.entry(address).or_default().join(far);
            }
        }
    }
}
