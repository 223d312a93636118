//! Gathers activities in bounded memory: the first ones whole, and all in the totals.

use std::collections::HashMap;
use std::time::Duration;

use rangemap::RangeSet;

use super::Report;
use crate::context::Line;

/// A call's record comes long before this many more calls have been made.
const REMEMBERED_CALLS: usize = 1 << 18;
/// Records come nearly in order, so none overlaps a busy spell that is this many back.
const REMEMBERED_SPELLS: usize = 1 << 16;

/// What a row of the totals is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Subject {
    /// "kernel", "copy" or "fill".
    pub kind: &'static str,
    pub name: usize,
    pub line: Option<Line>,
}

#[derive(Clone, Copy)]
pub struct Activity {
    pub subject: Subject,
    pub start: u64,
    pub duration: u64,
    pub device: u32,
    pub stream: u32,
    pub bytes: Option<u64>,
    /// The grid, the block, and each thread's registers.
    pub launch: Option<([u32; 3], [u32; 3], u16)>,
}

#[derive(Clone, Copy)]
pub struct Total {
    pub calls: u64,
    pub duration: u64,
    pub least: u64,
    pub most: u64,
    pub bytes: Option<u64>,
}

#[derive(Default)]
pub(super) struct Ledger {
    limit: usize,
    began: u64,
    /// The lines of recent driver calls, by CUPTI's numbers for them: the newer ones, then the older.
    calls: [HashMap<u32, Line>; 2],
    symbols: HashMap<Vec<u8>, usize>,
    activities: Vec<Activity>,
    totals: HashMap<Subject, Total>,
    spells: RangeSet<u64>,
    earlier_spells: u64,
    dropped: u64,
    pub lost: u64,
}

impl Ledger {
    pub fn new(limit: usize, began: u64) -> Self {
        Self { limit, began, ..Self::default() }
    }

    pub fn note_call(&mut self, call: u32, line: Line) {
        if self.calls[0].len() >= REMEMBERED_CALLS {
            self.calls.swap(0, 1);
            self.calls[0].clear();
        }
        self.calls[0].insert(call, line);
    }

    pub fn subject(&mut self, kind: &'static str, symbol: &[u8], call: u32) -> Subject {
        let name = self.symbols.get(symbol).copied().unwrap_or_else(|| {
            self.symbols.insert(symbol.to_vec(), self.symbols.len());
            self.symbols.len() - 1
        });
        Subject { kind, name, line: self.calls.iter().find_map(|calls| calls.get(&call)).copied() }
    }

    /// Its start is on CUPTI's clock.
    pub fn add(&mut self, activity: Activity) {
        let Activity { subject, duration, bytes, .. } = activity;
        // The device's clock is mapped onto the host's only roughly.
        let start = activity.start.saturating_sub(self.began);
        let fresh = Total { calls: 0, duration: 0, least: u64::MAX, most: 0, bytes: None };
        let total = self.totals.entry(subject).or_insert(fresh);
        *total = Total {
            calls: total.calls + 1,
            duration: total.duration + duration,
            least: total.least.min(duration),
            most: total.most.max(duration),
            bytes: bytes.map(|bytes| bytes + total.bytes.unwrap_or(0)),
        };
        if duration > 0 {
            self.spells.insert(start..start + duration);
        }
        if let Some(oldest) = self.spells.first().cloned().filter(|_| self.spells.len() > REMEMBERED_SPELLS) {
            self.earlier_spells += oldest.end - oldest.start;
            self.spells.remove(oldest);
        }
        if self.activities.len() < self.limit {
            self.activities.push(Activity { start, ..activity });
        } else {
            self.dropped += 1;
        }
    }

    pub fn into_report(
        self,
        lines: HashMap<Line, Vec<u8>>,
        duration: u64,
        waiting: Duration,
        compiling: Duration,
    ) -> Report {
        let mut names = vec![String::new(); self.symbols.len()];
        for (symbol, index) in self.symbols {
            names[index] = sgc_image::source_name(&String::from_utf8_lossy(&symbol));
        }
        let Self { activities, dropped, lost, .. } = self;
        let busy = self.earlier_spells + self.spells.iter().map(|it| it.end - it.start).sum::<u64>();
        let totals = self.totals.into_iter().collect();
        Report { activities, totals, names, lines, dropped, lost, duration, busy, waiting, compiling }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(ledger: &mut Ledger, call: u32, start: u64, duration: u64) {
        let subject = ledger.subject("kernel", b"_Z5scalePf", call);
        ledger.add(Activity { subject, start, duration, device: 0, stream: 0, bytes: None, launch: None });
    }

    fn report(ledger: Ledger) -> Report {
        ledger.into_report(HashMap::new(), 0, Duration::ZERO, Duration::ZERO)
    }

    #[test]
    fn overlapping_work_is_busy_once() {
        let mut ledger = Ledger::new(10, 100);
        [(150, 20), (100, 10), (105, 10), (155, 0)].into_iter().for_each(|(at, time)| add(&mut ledger, 0, at, time));
        let report = report(ledger);
        assert_eq!((report.busy, report.totals[0].1.duration, report.activities[0].start), (35, 40, 50));
        assert_eq!(report.names, ["scale"]);
    }

    #[test]
    fn a_long_run_keeps_exact_totals_and_lines_in_bounded_memory() {
        let (mut ledger, calls) = (Ledger::new(5, 0), 2 * REMEMBERED_CALLS as u32 + 100);
        for call in 0..calls + 50 {
            ledger.note_call(call, Line::MIN);
            call.checked_sub(50).into_iter().for_each(|late| add(&mut ledger, late, u64::from(late) * 10, 3));
        }
        assert!(ledger.calls.iter().all(|it| it.len() <= REMEMBERED_CALLS) && ledger.spells.len() <= REMEMBERED_SPELLS);
        let (report, calls) = (report(ledger), u64::from(calls));
        assert_eq!((report.activities.len(), report.dropped, report.busy), (5, calls - 5, 3 * calls));
        assert!(matches!(report.totals[..], [(Subject { line: Some(_), .. }, total)] if total.calls == calls));
    }
}
