//! Shows each access of a checked launch to the race detector, and words what it finds.

use super::coordinates;
use super::describe::heading;
use super::turn::{Active, Turn};
use crate::address::{self, SHARED};
use crate::check::{BlockCheck, Record};
use crate::code::Space;
use crate::registers::{LANES, Mask, Row, first_lane, lanes};
use crate::report::{Access, Action, Hazard, HazardKind, bytes, grouped, whereabouts};

/// What an instruction does to memory.
#[derive(Clone, Copy)]
pub struct Intent {
    pub action: Action,
    /// Whether it uses what the memory held.
    pub reads: bool,
    pub strong: bool,
    pub size: usize,
    pub space: Space,
}

impl Turn<'_> {
    /// The lanes' addresses all lie in one variable or allocation.
    pub fn watch(&mut self, addresses: &Row, intent: Intent, active: Active, changed: Mask, unset: Mask) {
        let (Some(launch), Some(BlockCheck { clocks, shadow })) = (&mut self.grid.check, &mut self.block.check) else {
            return;
        };
        let (Intent { action, strong, size, .. }, first_thread) = (intent, self.warp.number * LANES);
        let (block, time) = (clocks.block, clocks.now);
        let record = |lane: usize| Record {
            block,
            time,
            site: active.site,
            thread: (first_thread + lane) as u16,
            action,
            strong,
        };
        let first_address = addresses[first_lane(active.mask)];
        let is_shared = address::window(first_address) == SHARED;

        let mut races: Vec<(usize, Record)> = Vec::new();
        if is_shared || address::is_global(first_address) {
            let shadow = if is_shared { shadow } else { &mut launch.shadow };
            let before = shadow.bytes;
            let rest = match (action, strong) {
                (Action::Read, false) => shadow.visit_safe_reads(addresses, active.mask, size, record(0), clocks),
                _ => active.mask,
            };
            for lane in lanes(rest) {
                let (thread, address) = (first_thread + lane, addresses[lane]);
                if strong && action != Action::Write {
                    clocks.acquire(thread, address, &launch.flags);
                }
                if let Some(other) = shadow.visit(address, size, record(lane), changed >> lane & 1 == 1, clocks) {
                    races.push((lane, other));
                }
                if strong && action != Action::Read {
                    clocks.release(thread, address, (!is_shared).then_some(&mut launch.flags));
                }
            }
            self.grid.held += shadow.bytes - before;
        }
        races.retain(|(_, other)| launch.is_news(active.site, Some(other.site)));
        let is_excused = || !address::is_global(first_address) && self.program.sites[active.site as usize].is_in_cub;
        if unset != 0 && !is_excused() && launch.is_news(active.site, None) {
            self.report(addresses[first_lane(unset)], size, record(first_lane(unset)), None, active);
        }
        for (lane, other) in races {
            self.report(addresses[lane], size, record(lane), Some(other), active);
        }
    }

    #[cold]
    fn report(&mut self, address: u64, size: usize, record: Record, other: Option<Record>, active: Active) {
        let access = |record: Record| Access {
            action: record.action,
            site: self.program.sites[record.site as usize].clone(),
            block: coordinates(record.block.into(), self.grid.launch.grid),
            thread: self.grid.thread_indices[usize::from(record.thread)],
        };
        let accesses: Vec<_> = [record].into_iter().chain(other).map(access).collect();
        let Some(area) = self.area_near(address, active) else { return };
        let (memory, offset) = (area.name, address.wrapping_sub(area.extent.start));
        let (kind, finding) = match accesses.get(1) {
            Some(it) => {
                let place = whereabouts(it.block, it.thread);
                (HazardKind::Race, format!(" races with {} ({}) by {place}", it.action, it.site))
            }
            None => (HazardKind::UnsetRead, ", which nothing has written".to_owned()),
        };
        let heading = heading(self.grid, &accesses[0].site, accesses[0].block, accesses[0].thread);
        let (action, size) = (record.action, bytes(size as u64));
        let message = format!("{heading}: {action} of {size} at byte {} of {memory}{finding}", grouped(offset));
        let kernel = sgc_image::source_name(&self.grid.kernel().symbol);
        if let Some(check) = &mut self.grid.check {
            check.hazards.push(Hazard { kind, kernel, memory, offset, accesses, message });
        }
    }
}
