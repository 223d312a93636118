//! The latest accesses to each part of memory.

use rustc_hash::FxHashMap;

use super::clocks::Clocks;
use crate::registers::{LANES, Mask, Row, first_lane, lanes};
use crate::report::Action;

const PAGE_BITS: u32 = 10;

#[derive(Clone, Copy)]
pub struct Record {
    pub block: u32,
    pub time: u32,
    pub site: u32,
    pub thread: u16,
    pub action: Action,
    pub strong: bool,
}

const NONE: Record = Record { block: 0, time: 0, site: 0, thread: 0, action: Action::Read, strong: true };

#[derive(Clone, Copy)]
struct Cell {
    /// The last plain write.
    write: Record,
    /// Two of the accesses since then, from threads that have not seen each other's.
    others: [Record; 2],
}

impl Cell {
    /// Notes an access, and gives an earlier one that it races with.
    fn visit(&mut self, access: Record, changes: bool, clocks: &Clocks) -> Option<Record> {
        let is_unseen = |record: &Record| !clocks.has_seen(access.thread.into(), record);
        let conflicts = |other: &&Record| {
            (access.action != Action::Read || other.action != Action::Read) && !(access.strong && other.strong)
        };
        // Threads that all write one value, as in `found = true`, agree whatever their order.
        let repeats = access.action == Action::Write && !changes;
        let race = match !repeats && is_unseen(&self.write) {
            true => Some(self.write),
            false => self.others.iter().filter(conflicts).find(|other| is_unseen(other)).copied(),
        };
        if access.action == Action::Write && !access.strong {
            *self = Self { write: access, others: [NONE; 2] };
        } else {
            self.others[usize::from(is_unseen(&self.others[0]))] = access;
        }
        race
    }
}

/// Its cells are as large as the smallest access that it has had.
struct Page {
    cell_bits: u32,
    cells: Vec<Cell>,
}

#[derive(Default)]
pub struct Shadow {
    indices: FxHashMap<u64, usize>,
    pages: Vec<Page>,
    /// The last page's number and index.
    recent: Option<(u64, usize)>,
    /// The host memory that it takes.
    pub bytes: usize,
}

impl Shadow {
    /// The access is aligned to its size, which is a power of two.
    #[inline(always)]
    pub fn visit(
        &mut self,
        address: u64,
        size: usize,
        access: Record,
        changes: bool,
        clocks: &Clocks,
    ) -> Option<Record> {
        let (number, size_bits) = (address >> PAGE_BITS, size.trailing_zeros());
        let index = match self.recent {
            Some((recent, index)) if recent == number && self.pages[index].cell_bits <= size_bits => index,
            _ => self.turn_to(number, size_bits),
        };
        let Page { cell_bits, cells } = &mut self.pages[index];
        let first = (address as usize % (1 << PAGE_BITS)) >> *cell_bits;
        cells[first..][..size >> *cell_bits]
            .iter_mut()
            .fold(None, |race, cell| cell.visit(access, changes, clocks).or(race))
    }

    /// Notes the plain reads that barriers alone show to be safe, which are nearly all accesses, and gives the other
    /// lanes. `access` is that of the warp's first lane.
    #[inline(never)]
    pub fn visit_safe_reads(
        &mut self,
        addresses: &Row,
        mask: Mask,
        size: usize,
        access: Record,
        clocks: &Clocks,
    ) -> Mask {
        let Some(barriers) = clocks.barriers_of(usize::from(access.thread) / LANES) else { return mask };
        let (size_bits, mut rest, mut unsafe_lanes) = (size.trailing_zeros(), mask, 0);
        while rest != 0 {
            let number = addresses[first_lane(rest)] >> PAGE_BITS;
            let index = self.turn_to(number, size_bits);
            let Page { cell_bits, cells } = &mut self.pages[index];
            if *cell_bits != size_bits {
                return unsafe_lanes | rest;
            }
            for lane in lanes(rest).take_while(|&lane| addresses[lane] >> PAGE_BITS == number) {
                rest &= rest - 1;
                let Cell { write, others } = &mut cells[(addresses[lane] as usize % (1 << PAGE_BITS)) >> size_bits];
                let thread = access.thread + lane as u16;
                if barriers.order(write, thread) && others[0].action == Action::Read && others[1].action == Action::Read
                {
                    others[usize::from(!barriers.order(&others[0], thread))] = Record { thread, ..access };
                } else {
                    unsafe_lanes |= 1 << lane;
                }
            }
        }
        unsafe_lanes
    }

    fn turn_to(&mut self, number: u64, size_bits: u32) -> usize {
        let index = *self.indices.entry(number).or_insert(self.pages.len());
        if index == self.pages.len() {
            self.pages.push(Page { cell_bits: PAGE_BITS, cells: vec![Cell { write: NONE, others: [NONE; 2] }] });
        }
        let page = &mut self.pages[index];
        if size_bits < page.cell_bits {
            let mut cells = Vec::with_capacity(1 << (PAGE_BITS - size_bits));
            page.cells
                .iter()
                .for_each(|&cell| cells.extend(std::iter::repeat_n(cell, 1 << (page.cell_bits - size_bits))));
            self.bytes += (cells.len() - page.cells.len()) * size_of::<Cell>();
            *page = Page { cell_bits: size_bits, cells };
        }
        self.recent = Some((number, index));
        index
    }
}
