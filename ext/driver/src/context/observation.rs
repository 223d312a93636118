//! What a profile needs to know of the host: which of the program's lines queues each piece of work, and where time goes.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::Runtime;

/// One of the program's lines, numbered from 1 in the order in which they were seen.
pub(crate) type Line = std::num::NonZeroU32;

#[derive(Clone, Copy)]
pub(crate) enum Spent {
    Waiting,
    Compiling,
}

#[derive(Default)]
pub(crate) struct Observation {
    is_on: Cell<bool>,
    begun: Cell<u64>,
    spent: [Cell<Duration>; 2],
    lines: RefCell<HashMap<Vec<u8>, Line>>,
}

thread_local! {
    static LINE: Cell<Option<Line>> = const { Cell::new(None) };
}

/// While it lives, this thread's driver calls are made for a line. Never hold it across a wait.
pub(crate) struct OnBehalf(Option<Line>);

impl OnBehalf {
    pub fn of(line: Line) -> Self {
        Self(LINE.replace(Some(line)))
    }

    pub fn line() -> Option<Line> {
        LINE.get()
    }
}

impl Drop for OnBehalf {
    fn drop(&mut self) {
        LINE.set(self.0);
    }
}

impl Observation {
    /// False if it is on already.
    pub fn begin(&self) -> bool {
        let is_first = !self.is_on.replace(true);
        self.spent.iter().filter(|_| is_first).for_each(|it| it.set(Duration::ZERO));
        self.begun.update(|begun| begun + u64::from(is_first));
        is_first
    }

    /// The number of the open profile.
    pub fn serial(&self) -> Option<u64> {
        self.is_on.get().then(|| self.begun.get())
    }

    /// Gives the text of each line.
    pub fn end(&self) -> HashMap<Line, Vec<u8>> {
        self.is_on.set(false);
        self.lines.take().into_iter().map(|(text, line)| (line, text)).collect()
    }

    pub fn spent(&self, on: Spent) -> Duration {
        self.spent[on as usize].get()
    }
}

impl Runtime {
    /// The line that has called, during a profile.
    #[inline(always)]
    pub(crate) fn observed_line(&self) -> Option<Line> {
        if self.observation.is_on.get() { self.calling_line() } else { None }
    }

    #[cold]
    fn calling_line(&self) -> Option<Line> {
        let text = self.host.calling_line()?;
        let mut lines = self.observation.lines.borrow_mut();
        let next = Line::MIN.saturating_add(lines.len() as u32);
        Some(*lines.entry(text).or_insert(next))
    }

    #[inline]
    pub(crate) fn spending<T>(&self, on: Spent, work: impl FnOnce() -> T) -> T {
        let start = self.observation.is_on.get().then(Instant::now);
        let result = work();
        if let Some(start) = start {
            self.observation.spent[on as usize].update(|so_far| so_far + start.elapsed());
        }
        result
    }
}
