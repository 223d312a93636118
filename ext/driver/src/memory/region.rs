//! A bounded window on an allocation: what pointers, buffers, arrays and their views all are underneath.

use std::ops::Range;
use std::rc::Rc;

use super::allocation::{self, OtherLibrary};
use super::{Allocator, Borrowed};
use crate::error::{Attempt, fail, output};
use crate::queue::{Access, Location, Resource, Touch, share_bytes};
use crate::{Context, Error, Result, Runtime, Stream, api, code};

#[derive(Clone)]
pub struct Region {
    pub(crate) resource: Rc<Resource>,
    /// The addresses that may be used through it.
    window: Range<u64>,
    /// Where it points, from the start of the window. It may lie outside; only using it is then an error.
    offset: i64,
    /// Views and globals cannot be freed.
    owner: bool,
    /// An array's operations are ordered across streams; a raw pointer's are ordered as in C.
    ordered: bool,
}

impl Region {
    #[inline]
    pub(super) fn whole(resource: Rc<Resource>, bytes: u64, ordered: bool) -> Self {
        Self { window: resource.address..resource.address + bytes, resource, offset: 0, owner: true, ordered }
    }

    pub(crate) fn part_of(resource: Rc<Resource>, window: Range<u64>) -> Self {
        Self { resource, window, offset: 0, owner: false, ordered: false }
    }

    pub fn malloc(context: &Rc<Context>, bytes: u64) -> Result<Self> {
        if bytes == 0 {
            context.check()?;
            fail!(code::INVALID_VALUE, "cannot allocate 0 bytes");
        }
        allocation::on_device(context, bytes, &Allocator::Plain, None).map(|memory| Self::whole(memory, bytes, false))
    }

    #[inline]
    pub fn array(context: &Rc<Context>, bytes: u64, allocator: &Allocator, stream: Option<&Stream>) -> Result<Self> {
        allocation::on_device(context, bytes, allocator, stream).map(|memory| Self::whole(memory, bytes, true))
    }

    /// Memory for the next step of a capturing stream. Once it is freed, it serves later steps and then the graph.
    pub(crate) fn for_step(context: &Rc<Context>, bytes: u64, stream: &Stream) -> Result<Self> {
        allocation::for_step(context, bytes, &stream.timeline).map(|memory| Self::whole(memory, bytes, true))
    }

    pub fn pageable(runtime: &'static Runtime, bytes: u64) -> Result<Self> {
        allocation::pageable(runtime, bytes).map(|memory| Self::whole(memory, bytes, false))
    }

    pub fn pinned(context: &Rc<Context>, bytes: u64) -> Result<Self> {
        allocation::pinned(context, bytes).map(|memory| Self::whole(memory, bytes, false))
    }

    /// Another library's device memory. The host never reads it, and the driver checks copies against it.
    pub fn foreign(context: &Rc<Context>, address: u64, bytes: u64) -> Result<Self> {
        context.check()?;
        let Some(end) = address.checked_add(bytes).filter(|_| bytes <= i64::MAX as u64) else {
            fail!(Range, "{bytes} bytes at {address:#x} run past the end of the address space");
        };
        Ok(Self::part_of(Resource::in_context(context, Location::Context, address, OtherLibrary), address..end))
    }

    /// # Safety
    /// The bytes must stay valid, and in place, until this region and all made from it are dropped.
    pub unsafe fn lent(runtime: &'static Runtime, address: *const u8, bytes: usize) -> Self {
        Self::whole(Resource::pageable(runtime, address as u64, Borrowed), bytes as u64, false)
    }

    /// Any offset may be formed.
    pub fn offset(&self, bytes: i64) -> Result<Self> {
        self.check()?;
        let Some(offset) = self.offset.checked_add(bytes) else { fail!(Range, "offset {bytes} is too large") };
        Ok(Self { offset, ordered: false, ..self.clone() })
    }

    /// A window of its own on `bytes` bytes, starting `skip` bytes further on.
    pub fn view(&self, skip: u64, bytes: u64) -> Result<Self> {
        self.check()?;
        let start = self.span(skip.saturating_add(bytes), "memory")?.start + skip;
        Ok(Self { ordered: !self.is_host(), ..Self::part_of(self.resource.clone(), start..start + bytes) })
    }

    /// Its first `bytes` bytes. Unlike a view, this owns the allocation if `self` does.
    pub fn shortened(&self, bytes: u64) -> Result<Self> {
        self.owning_part(0, bytes)
    }

    pub(super) fn owning_part(&self, skip: u64, bytes: u64) -> Result<Self> {
        Ok(Self { owner: self.owner && self.offset == 0, ..self.view(skip, bytes)? })
    }

    #[inline]
    pub fn address(&self) -> u64 {
        self.window.start.wrapping_add_signed(self.offset)
    }

    /// The bytes from here to the end; none if it points outside.
    #[inline]
    pub fn remaining(&self) -> u64 {
        u64::try_from(self.offset).map_or(0, |offset| (self.window.end - self.window.start).saturating_sub(offset))
    }

    /// The addresses from here to the end.
    #[inline]
    pub fn addresses(&self) -> Range<u64> {
        self.address()..self.address() + self.remaining()
    }

    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        share_bytes(&self.addresses(), &other.addresses())
    }

    #[inline(always)]
    pub(crate) fn points_inside(&self) -> bool {
        (self.offset as u64) < self.window.end - self.window.start
    }

    /// The addresses of the next `bytes` bytes, if they are all inside.
    #[inline]
    pub(crate) fn span(&self, bytes: u64, role: &str) -> Result<Range<u64>> {
        let size = self.window.end - self.window.start;
        match u64::try_from(self.offset).ok().and_then(|offset| offset.checked_add(bytes)) {
            Some(end) if end <= size => Ok(self.address()..self.address() + bytes),
            _ => Err(self.out_of_bounds(bytes, role)),
        }
    }

    #[cold]
    fn out_of_bounds(&self, bytes: u64, role: &str) -> Error {
        let (size, offset, left) = (self.window.end - self.window.start, self.offset, self.remaining());
        let message = match offset {
            _ if bytes == 0 => format!("offset {offset} is outside the {role}, which has {size} bytes"),
            0 => format!("{bytes} bytes are out of bounds: the {role} has {size} bytes"),
            _ => format!("{bytes} bytes are out of bounds: the {role} has {left} bytes at offset {offset} of {size}"),
        };
        Error::driver(code::INVALID_VALUE, message)
    }

    /// A kernel's use of it. Through a raw pointer a kernel may index backwards too.
    #[inline]
    pub(crate) fn touch(&self, access: Access) -> Touch {
        Touch { resource: self.resource.clone(), addresses: self.window.clone(), access }
    }

    pub(super) fn is_array(&self) -> bool {
        self.ordered
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.resource.check()
    }

    pub fn context(&self) -> Option<&Rc<Context>> {
        self.resource.context()
    }

    pub fn is_freed(&self) -> bool {
        self.resource.is_released()
    }

    #[inline]
    pub fn is_host(&self) -> bool {
        matches!(self.resource.location, Location::Pageable | Location::Pinned)
    }

    pub fn is_pinned(&self) -> bool {
        self.resource.location == Location::Pinned
    }

    pub fn is_managed(&self) -> bool {
        self.resource.location == Location::Managed
    }

    /// Tells apart allocations that the driver has given one address in turn.
    pub fn allocation_id(&self) -> usize {
        if self.resource.owner.is_known_by_address() { 0 } else { Rc::as_ptr(&self.resource) as usize }
    }

    #[inline]
    pub fn free(&self) -> Result<()> {
        if self.owner && self.offset == 0 {
            return self.resource.free();
        }
        let what =
            self.resource.owner.unfreeable().unwrap_or(if self.offset == 0 { "a view" } else { "an offset pointer" });
        fail!(code::INVALID_VALUE, "cannot free {what}: only the owner of a whole allocation can be freed")
    }

    /// An attribute whose value is an integer of at most eight bytes.
    pub fn attribute(&self, attribute: u32) -> Result<u64> {
        self.context().map_or(Ok(()), |context| context.core.await_turn(None))?;
        self.check()?;
        self.span(1, "memory")?;
        let _entered = self.context().map(|context| context.core.enter()).transpose()?;
        // SAFETY: no attribute in cuda.h takes more than 16 bytes; the rest is room for newer ones.
        let value =
            output(|it: *mut [u8; 256]| unsafe { api::cuPointerGetAttribute(it.cast(), attribute, self.address()) })
                .to(format_args!("read attribute {attribute} of address {:#x}", self.address()))?;
        Ok(sgc_element::load(&value[..8]))
    }

    /// Lets `use_bytes` read or write host memory, once the queued copies that use it are done.
    /// It must not call back into this crate.
    #[inline]
    pub fn with_host_bytes<T>(&self, skip: u64, bytes: u64, use_bytes: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
        let span = self.span(skip.saturating_add(bytes), "buffer")?;
        let addresses = span.start + skip..span.end;
        self.settle(&addresses)?;
        // SAFETY: it is live host memory, in bounds, and no other reference to it exists during the call.
        Ok(use_bytes(unsafe { std::slice::from_raw_parts_mut(addresses.start as *mut u8, bytes as usize) }))
    }

    /// Waits until the host may touch these addresses. Each poll checks the memory, so on success it is alive.
    #[inline]
    pub(super) fn settle(&self, addresses: &Range<u64>) -> Result<()> {
        self.check()?;
        match self.resource.location {
            Location::Pageable => Ok(()),
            Location::Pinned => {
                while let Some((timeline, ticket)) = self.resource.usage.pending_copy(addresses) {
                    timeline.wait(ticket, None, || self.check())?;
                    timeline.note_passed(ticket);
                }
                Ok(())
            }
            _ => fail!(Type, "the host cannot touch device memory directly"),
        }
    }
}
