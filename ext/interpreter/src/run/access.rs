//! Loads, stores and atomics, each checked against the bounds of its memory.

use super::turn::{Active, Step, Turn};
use super::watch::Intent;
use crate::address::{self, ARGUMENTS, GRID, LOCAL, SHARED, Stack};
use crate::code::{Atomic, Place, Space, Transfer};
use crate::memory::Written;
use crate::registers::{ALL, LANES, Mask, Reg, Registers, Row, first_lane, lanes, lanes_where};
use crate::report::Action;

/// The memory that one lane's address lies in, and most often those of all the others.
struct Window<'a> {
    start: u64,
    bytes: &'a mut [u8],
    marks: Marks<'a>,
    /// The lanes that it is there for.
    lanes: Mask,
}

/// Where it is noted which bytes were written.
enum Marks<'a> {
    None,
    Ranges(&'a mut Written),
    Bytes(&'a mut [bool]),
}

impl Marks<'_> {
    /// The lanes that read only bytes that nothing wrote. A struct's padding is read with the rest of it.
    fn unset(&self, mask: Mask, size: usize, offset: impl Fn(usize) -> usize) -> Mask {
        match self {
            Self::None => 0,
            Self::Ranges(written) => lanes_where(mask, |lane| !written.has_any_of(offset(lane)..offset(lane) + size)),
            Self::Bytes(written) if lanes(mask).all(|lane| written[offset(lane)]) => 0,
            Self::Bytes(written) => lanes_where(mask, |lane| !written[offset(lane)..][..size].contains(&true)),
        }
    }

    fn add(&mut self, mask: Mask, size: usize, offset: impl Fn(usize) -> usize) {
        match self {
            Self::None => {}
            Self::Bytes(written) => lanes(mask).for_each(|lane| written[offset(lane)..][..size].fill(true)),
            Self::Ranges(written) => {
                let mut run = 0..0;
                for start in lanes(mask).map(offset) {
                    if start != run.end {
                        written.add(std::mem::replace(&mut run, start..start));
                    }
                    run.end += size;
                }
                written.add(run);
            }
        }
    }
}

/// A value of 1, 2, 4 or 8 bytes.
#[inline(always)]
pub fn read(bytes: &[u8], signed: bool) -> u64 {
    let value = match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a] => a.into(),
        _ => bytes.first_chunk().map_or(0, |&word| u64::from_le_bytes(word)),
    };
    let unused = 64 - 8 * bytes.len();
    if signed { ((value << unused) as i64 >> unused) as u64 } else { value }
}

/// Tells whether that changed the bytes.
#[inline(always)]
fn write(bytes: &mut [u8], value: u64) -> bool {
    let old = read(bytes, false);
    bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
    old != read(bytes, false)
}

#[inline(always)]
fn generic_addresses(registers: &Registers, Place { space, base, offset }: Place) -> Row {
    let mut addresses = *registers.get(base);
    let (window, kept) = match space {
        Space::Shared => (SHARED, u32::MAX.into()),
        Space::Local => (LOCAL, u32::MAX.into()),
        _ => (0, u64::MAX),
    };
    addresses.iter_mut().for_each(|it| *it = it.wrapping_add(offset) & kept | window);
    if space == Space::Parameter {
        addresses
            .iter_mut()
            .filter(|it| address::window(**it) != ARGUMENTS)
            .for_each(|it| *it = address::within(LOCAL, *it));
    }
    addresses
}

impl Turn<'_> {
    #[inline(never)]
    pub fn load(&mut self, registers: &mut Registers, load: &Transfer, active: Active) -> Step {
        let &Transfer { place, width, signed, strong, ref values } = load;
        let (addresses, size) = (generic_addresses(registers, place), width * values.len());
        let intent = Intent { action: Action::Read, reads: true, strong, size, space: place.space };
        self.warp.has_polled |= strong;
        let first = registers.get_mut(values[0]);
        match (width, values.len()) {
            (4, 1) if !signed => self.access(&addresses, Intent { size: 4, ..intent }, active, |lane, bytes| {
                first[lane] = read(bytes, false);
                false
            }),
            (8, 1) => self.access(&addresses, Intent { size: 8, ..intent }, active, |lane, bytes| {
                first[lane] = read(bytes, false);
                false
            }),
            _ => self.access(&addresses, intent, active, |lane, bytes| {
                for (&to, bytes) in values.iter().zip(bytes.chunks(width)) {
                    registers.get_mut(to)[lane] = read(bytes, signed);
                }
                false
            }),
        }
        .map(drop)
    }

    #[inline(never)]
    pub fn store(&mut self, registers: &mut Registers, store: &Transfer, active: Active) -> Step {
        let &Transfer { place, width, strong, ref values, .. } = store;
        let (addresses, size) = (generic_addresses(registers, place), width * values.len());
        let intent = Intent { action: Action::Write, reads: false, strong, size, space: place.space };
        let first = registers.get(values[0]);
        match (width, values.len()) {
            (4, 1) => {
                self.access(&addresses, Intent { size: 4, ..intent }, active, |lane, bytes| write(bytes, first[lane]))
            }
            (8, 1) => {
                self.access(&addresses, Intent { size: 8, ..intent }, active, |lane, bytes| write(bytes, first[lane]))
            }
            _ => self.access(&addresses, intent, active, |lane, bytes| {
                let parts = values.iter().zip(bytes.chunks_mut(width));
                parts.fold(false, |changed, (&from, bytes)| write(bytes, registers.get(from)[lane]) | changed)
            }),
        }
        .map(drop)
    }

    #[inline(never)]
    pub fn atomic(&mut self, registers: &mut Registers, atomic: &Atomic, active: Active) -> Step {
        let &Atomic { place, width, ref results, ref operands, ref update, reads } = atomic;
        let (addresses, size) = (generic_addresses(registers, place), width * results.len());
        let intent = Intent { action: Action::Atomic, reads, strong: true, size, space: place.space };
        let (bits, unused) = (8 * width, 64 - 8 * width);
        let changed = self.access(&addresses, intent, active, |lane, bytes| {
            let join = |whole: u128, part: u64| whole << bits | u128::from(part << unused >> unused);
            let operands =
                operands.each_ref().map(|rows| rows.iter().rev().map(|&row| registers.get(row)[lane]).fold(0, join));
            let old = bytes.chunks(width).rev().map(|part| read(part, false)).fold(0, join);
            let new = update(old, operands, address::is_global(addresses[lane]));
            for (index, (&to, bytes)) in results.iter().zip(bytes.chunks_mut(width)).enumerate() {
                registers.get_mut(to)[lane] = (old >> (index * bits)) as u64;
                write(bytes, (new >> (index * bits)) as u64);
            }
            new != old
        })?;
        self.warp.has_polled |= changed == 0;
        Ok(())
    }

    /// One end is always shared memory, which bounds how long it takes.
    #[inline(never)]
    pub fn copy(&mut self, registers: &Registers, to: Place, from: Place, size: Reg, active: Active) -> Step {
        let mut piece = [0; 16];
        for lane in lanes(active.mask) {
            for done in (0..u64::from(registers.get(size)[lane] as u32)).step_by(piece.len()) {
                for (place, action) in [(from, Action::Read), (to, Action::Write)] {
                    let addresses =
                        generic_addresses(registers, Place { offset: place.offset.wrapping_add(done), ..place });
                    let reads = action == Action::Read;
                    let intent = Intent { action, reads, strong: false, size: piece.len(), space: place.space };
                    self.access(&addresses, intent, Active { mask: 1 << lane, ..active }, |_, bytes| {
                        let changes = !reads && *bytes != piece;
                        if reads {
                            piece.copy_from_slice(bytes)
                        } else {
                            bytes.copy_from_slice(&piece)
                        }
                        changes
                    })?;
                }
                self.grid.steps += 2;
            }
        }
        Ok(())
    }

    /// Reads one value for one lane, as a generic load would.
    pub fn load_one(&mut self, address: u64, size: usize, active: Active) -> Step<u64> {
        let (intent, mut value) =
            (Intent { action: Action::Read, reads: true, strong: false, size, space: Space::Generic }, 0);
        self.access(&[address; LANES], intent, active, |_, bytes| {
            value = read(bytes, false);
            false
        })?;
        Ok(value)
    }

    /// Gives each lane its bytes, in the order of the lanes. `visit` tells whether it changed them, and this which did.
    #[inline(always)]
    fn access(
        &mut self,
        addresses: &Row,
        intent: Intent,
        active: Active,
        mut visit: impl FnMut(usize, &mut [u8]) -> bool,
    ) -> Step<Mask> {
        let (size, is_checked) = (intent.size, self.grid.launch.is_checked);
        let (mut rest, mut changed) = (active.mask, 0);
        while rest != 0 {
            let first = first_lane(rest);
            let Some(Window { start, bytes, mut marks, lanes: theirs }) =
                self.window(addresses[first], first, intent, active)
            else {
                return self.refuse(addresses[first], first, intent, active);
            };
            let (offset, mut served) = (|lane: usize| addresses[lane].wrapping_sub(start) as usize, 0);
            // A window's start is aligned for any access. An offset that is not aligned rotates into a huge index.
            let (size_bits, count) = (size.trailing_zeros(), bytes.len() / size);
            let fits = |lane: usize| offset(lane).rotate_right(size_bits) < count;
            if rest & theirs == ALL && (0..LANES).fold(true, |all, lane| all & fits(lane)) {
                served = ALL;
                (0..LANES)
                    .for_each(|lane| changed |= Mask::from(visit(lane, &mut bytes[offset(lane)..][..size])) << lane);
            } else {
                for lane in lanes(rest & theirs).take_while(|&lane| fits(lane)) {
                    served |= 1 << lane;
                    changed |= Mask::from(visit(lane, &mut bytes[offset(lane)..][..size])) << lane;
                }
            }
            let unset = if is_checked && intent.reads { marks.unset(served, size, offset) } else { 0 };
            if intent.action != Action::Read {
                marks.add(served, size, offset);
            }
            if served == 0 {
                return self.refuse(addresses[first], first, intent, active);
            }
            self.grid.has_written |= changed != 0 && theirs == ALL;
            if is_checked {
                self.watch(addresses, intent, Active { mask: served, ..active }, changed, unset);
            }
            rest &= !served;
        }
        self.check_room(active.mask).map(|()| changed)
    }

    fn window(&mut self, address: u64, lane: usize, intent: Intent, active: Active) -> Option<Window<'_>> {
        let (is_checked, writes) = (self.grid.launch.is_checked, intent.action != Action::Read);
        let whole = |start, bytes, marks| Some(Window { start, bytes, marks, lanes: ALL });
        match address::window(address) {
            SHARED | LOCAL | ARGUMENTS if intent.space == Space::Global => None,
            SHARED => {
                let slot = address::slot_of(address);
                let storage = self.block.shared.get_mut(slot)?;
                let marks = if is_checked { Marks::Bytes(&mut storage.written) } else { Marks::None };
                whole(SHARED + address::slot_start(slot), &mut storage.bytes, marks)
            }
            LOCAL => {
                let stack = Stack::of(address);
                let (start, top) = (LOCAL + stack.start(), self.warp.frames[active.frame].top[stack as usize]);
                let end = (address.wrapping_sub(start) as usize).checked_add(intent.size).filter(|&end| end <= top)?;
                self.warp.stacks.resize_with(LANES, Default::default);
                let (storage, is_marked) =
                    (&mut self.warp.stacks[lane][stack as usize], is_checked && stack == Stack::Locals);
                self.grid.held += storage.reach(end, is_marked);
                let marks = if is_marked { Marks::Bytes(&mut storage.written) } else { Marks::None };
                Some(Window { start, bytes: &mut storage.bytes, marks, lanes: 1 << lane })
            }
            ARGUMENTS if writes => None,
            ARGUMENTS => whole(ARGUMENTS, &mut self.grid.launch.arguments, Marks::None),
            GRID => whole(GRID, &mut self.grid.workspace, Marks::None),
            _ => {
                let region = self.memory.region(address, writes)?;
                let marks = if region.written.is_complete() { Marks::None } else { Marks::Ranges(region.written) };
                whole(region.start, region.bytes, marks)
            }
        }
    }
}
