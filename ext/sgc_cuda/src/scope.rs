//! The context stack that programs see, with the stream and the stream context that go with each entry.
//!
//! The driver's stack belongs to a native thread, which Ruby shares, reuses and swaps. So each Thread has a stack
//! here, and a `with` block gives its Fiber a copy until it ends. Both hang on hidden instance variables.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use magnus::prelude::*;
use magnus::rb_sys::AsRawValue;
use magnus::{RArray, Value, gc};
use sgc_driver::{Context, Origin, Stream, current};

use crate::Namespaces;
use crate::classes::{ContextObj, StreamObj};
use crate::convert::FromRuby;
use crate::error::{Result, fail};
use crate::host::runtime;
use crate::ruby::raw::{self, Name};
use crate::ruby::{Define, Guarded, Obj, vm, wrapped};

static STACK: Name = Name::new(c"sgc_cuda_stack");
static FOREIGN: Name = Name::new(c"sgc_cuda_foreign");
/// The stack of the Fiber that called last. It keeps nothing alive: every collection forgets it.
static CACHED: Guarded<Cell<Option<Obj<Stack>>>> = Guarded(Cell::new(None));
static LAST_FIBER: Guarded<Cell<rb_sys::VALUE>> = Guarded(Cell::new(0));

#[derive(Clone, Copy)]
pub struct Frame {
    pub context: ContextObj,
    pub stream: Option<StreamObj>,
    /// A `CUStreamContext`.
    pub owner: Option<Value>,
}

#[derive(Default)]
struct Stack {
    frames: RefCell<Vec<Frame>>,
    /// The innermost stream that was selected for the context on top, unless that is the driver's default stream.
    stream: RefCell<Option<Rc<Stream>>>,
    /// The stream of the capture block that the Fiber is in.
    capture: Cell<Option<StreamObj>>,
}

wrapped!(
    Stack,
    c"Stack",
    const MARKS: bool = true;,
    fn mark(&self, marker: &gc::Marker) {
        for frame in self.frames.borrow().iter() {
            let values = [Some(frame.context.value()), frame.stream.map(Obj::value), frame.owner];
            values.into_iter().flatten().for_each(|value| marker.mark(value));
        }
        self.capture.get().inspect(|stream| marker.mark(stream.value()));
    }
);

impl Frame {
    #[inline(always)]
    pub fn of(context: ContextObj) -> Self {
        Self { context, stream: None, owner: None }
    }

    fn checked(context: ContextObj, stream: Option<StreamObj>, owner: Option<Value>) -> Result<Self> {
        stream.map_or_else(|| context.check(), |stream| stream.check())?;
        Ok(Self { context, stream, owner })
    }
}

impl Stack {
    #[inline(always)]
    fn top(&self) -> Option<ContextObj> {
        self.frames.borrow().last().map(|frame| frame.context)
    }

    /// The innermost setting that was made for the context on top.
    #[inline(always)]
    fn innermost<T>(&self, setting: impl Fn(&Frame) -> Option<T>) -> Option<T> {
        let (frames, top) = (self.frames.borrow(), self.top()?);
        frames.iter().rev().find_map(|frame| setting(frame).filter(|_| Rc::ptr_eq(&frame.context, &top)))
    }

    #[inline(always)]
    fn install(&self) -> Result<()> {
        Ok(current::install(self.top().as_ref().map(|context| &***context))?)
    }

    /// Replaces the top `removed` frames with `added`. If the driver refuses, nothing changes.
    #[inline(always)]
    fn change(&self, removed: usize, added: Option<Frame>) -> Result<()> {
        let mut frames = self.frames.borrow_mut();
        let kept = frames.len().saturating_sub(removed);
        let top = added.as_ref().or(frames[..kept].last());
        current::install(top.map(|frame| &**frame.context))?;
        frames.truncate(kept);
        frames.extend(added);
        drop(frames);
        let stream = self.innermost(|frame| frame.stream).filter(|stream| !stream.is_default());
        self.stream.replace(stream.map(|stream| (*stream).clone()).or_else(|| self.stream_of_partition()));
        Ok(())
    }

    /// A partition's default stream is an ordinary one to the driver.
    #[inline(always)]
    fn stream_of_partition(&self) -> Option<Rc<Stream>> {
        self.top().filter(|top| top.origin() == Origin::Partition).map(|top| Rc::new(Stream::default_of(&top)))
    }
}

pub fn forget_cached_stack() {
    CACHED.set(None);
}

#[inline(always)]
fn stack() -> Result<Obj<Stack>> {
    let fiber = raw::current_fiber();
    CACHED.get().filter(|_| LAST_FIBER.get() == fiber.as_raw()).map_or_else(|| find_stack(fiber), Ok)
}

#[inline(never)]
fn find_stack(fiber: Value) -> Result<Obj<Stack>> {
    let thread = raw::current_thread();
    let stack = match Obj::cast(STACK.get(fiber)).or_else(|| Obj::cast(STACK.get(thread))) {
        Some(stack) => stack,
        None => {
            let stack = Obj::new(Stack::default());
            STACK.set(thread, stack.value())?;
            stack
        }
    };
    CACHED.set(Some(stack));
    if LAST_FIBER.replace(fiber.as_raw()) != fiber.as_raw() {
        // Only other libraries depend on this; each of the gem's calls enters its own context.
        _ = stack.install();
    }
    Ok(stack)
}

/// Makes this Fiber's context current for other libraries again, if another Fiber has run.
pub fn follow_fiber() {
    _ = stack();
}

#[inline(always)]
pub fn current() -> Result<Option<ContextObj>> {
    match stack()?.top() {
        Some(context) if !sgc_driver::is_forked() => Ok(Some(context)),
        _ => foreign(),
    }
}

#[inline(never)]
fn foreign() -> Result<Option<ContextObj>> {
    let Some(context) = current::foreign(runtime())? else { return Ok(None) };
    let thread = raw::current_thread();
    if let Some(known) = ContextObj::cast(FOREIGN.get(thread)).filter(|known| Rc::ptr_eq(known, &context)) {
        return Ok(Some(known));
    }
    let context = Obj::new(context);
    FOREIGN.set(thread, context.value())?;
    Ok(Some(context))
}

/// The context that owns what is made now: the current one, or the primary context if that is a partition.
#[inline(always)]
pub fn context() -> Result<Rc<Context>> {
    Ok(required()?.live_home()?.clone())
}

/// The current context itself, for what a partition has its own of: streams and graphs.
#[inline(always)]
pub fn selected() -> Result<Rc<Context>> {
    Ok((*required()?).clone())
}

/// The current context, for a call that cannot do without one.
#[inline(always)]
pub fn required() -> Result<ContextObj> {
    match current()? {
        Some(context) => Ok(context),
        None => fail!(code::INVALID_CONTEXT, "this thread has no current context: {HOW_TO_GET_ONE}"),
    }
}

const HOW_TO_GET_ONE: &str = "call CUDevice.get(0).select, CUContext.create(device) or context.with { }";

/// The current stream, unless that is the driver's default stream.
#[inline(always)]
pub fn stream() -> Result<Option<Rc<Stream>>> {
    Ok(stack()?.stream.borrow().clone())
}

/// The stream that a `with` block or a stream context has made current.
pub fn selected_stream() -> Result<Option<StreamObj>> {
    Ok(stack()?.innermost(|frame| frame.stream))
}

#[inline(always)]
pub fn owner() -> Result<Option<Value>> {
    Ok(stack()?.innermost(|frame| frame.owner))
}

/// It may be asked while a context is entered, so it must not touch the driver as `stack` can.
pub fn capture() -> Option<Rc<Stream>> {
    Obj::<Stack>::cast(STACK.get(raw::current_fiber()))?.capture.get().map(|stream| (*stream).clone())
}

/// Inside a capture block, the stream for work that has one of its own: the current one if that is in the capture.
pub fn recording_stream() -> Option<Rc<Stream>> {
    let own = capture()?;
    stream().ok().flatten().filter(|current| current.is_capturing()).or(Some(own))
}

#[inline(always)]
pub fn push(context: ContextObj) -> Result<()> {
    context.check()?;
    stack()?.change(0, Some(Frame::of(context)))
}

#[inline(always)]
pub fn pop() -> Result<ContextObj> {
    let stack = stack()?;
    let Some(top) = stack.top() else {
        runtime().initialise()?;
        fail!(code::INVALID_CONTEXT, "cannot pop: this thread's context stack is empty; {HOW_TO_GET_ONE}");
    };
    stack.change(1, None).map(|()| top)
}

pub fn pop_if_on_top(context: &Rc<Context>) -> Result<()> {
    let stack = stack()?;
    if stack.top().is_some_and(|top| Rc::ptr_eq(&top, context)) { stack.change(1, None) } else { Ok(()) }
}

pub fn replace_top(context: Option<ContextObj>, stream: Option<StreamObj>, owner: Option<Value>) -> Result<()> {
    stack()?.change(1, context.map(|context| Frame::checked(context, stream, owner)).transpose()?)
}

/// Yields `argument` with a frame pushed on a copy of the stack. No interrupt can come between that and restoring.
pub fn with(
    argument: Value,
    context: ContextObj,
    stream: Option<StreamObj>,
    owner: Option<Value>,
    captures: bool,
) -> Result<Value> {
    with_capture(argument, context, stream, owner, if captures { stream } else { stack()?.capture.get() })
}

/// Yields as another thread would run during the capture: on the default stream, and free to load and to allocate.
fn outside_capture() -> Result<Value> {
    let context = required()?;
    let stream = Obj::new(Rc::new(Stream::default_of(&context)));
    with_capture(raw::nil(), context, Some(stream), None, None)
}

fn with_capture(
    argument: Value,
    context: ContextObj,
    stream: Option<StreamObj>,
    owner: Option<Value>,
    capture: Option<StreamObj>,
) -> Result<Value> {
    if !vm().block_given() {
        fail!(Argument, "a block is required");
    }
    let (fiber, outer, inner) = (raw::current_fiber(), stack()?, Obj::new(Stack::default()));
    inner.frames.borrow_mut().clone_from(&outer.frames.borrow());
    inner.capture.set(capture);
    let previous = STACK.get(fiber);
    let frame = Frame::checked(context, stream, owner)?;
    STACK.set(fiber, inner.value())?;
    CACHED.set(None);
    let result = inner.change(0, Some(frame)).and_then(|()| Ok(vm().yield_value(argument)?));
    // The block's own error must win; and in a forked child there is no driver to restore.
    _ = STACK.set(fiber, previous);
    CACHED.set(None);
    _ = stack().and_then(|restored| restored.install());
    result
}

pub fn contexts() -> Result<RArray> {
    runtime().initialise()?;
    let (stack, contexts) = (stack()?, vm().ary_new());
    let frames = stack.frames.borrow().clone();
    frames.iter().try_for_each(|frame| contexts.push(frame.context.value()))?;
    // The copied frames are on the heap, where the GC does not look, so the stack must outlive the loop.
    std::hint::black_box(stack);
    Ok(contexts)
}

/// A `stream:` argument: nil is the current stream. `None` is the default stream of whatever context does the work.
pub struct StreamKeyword(pub Option<Rc<Stream>>);

impl FromRuby for StreamKeyword {
    #[inline(always)]
    fn from_ruby(value: Value) -> Result<Self> {
        if value.is_nil() {
            stream().map(Self)
        } else {
            StreamObj::from_ruby(value).map(|it| Self(Some((*it).clone())))
        }
    }
}

/// A stream in one of the old positional calls, for which anything else, 0 above all, is the default stream.
pub struct OldStream(pub Option<Rc<Stream>>);

impl FromRuby for OldStream {
    #[inline(always)]
    fn from_ruby(value: Value) -> Result<Self> {
        match StreamObj::cast(value) {
            Some(stream) => Ok(Self(Some((*stream).clone()))),
            None if value.is_nil() => stream().map(Self),
            None => Ok(Self(stack()?.stream_of_partition())),
        }
    }
}

pub fn init(namespaces: &Namespaces) {
    namespaces
        .native
        .function(c"with_stream_context", |owner: Value, context: ContextObj, stream: StreamObj| {
            with(owner, context, Some(stream), Some(owner), false)
        })
        .function(c"select_stream_context", |owner: Value, context: ContextObj, stream: StreamObj| {
            replace_top(Some(context), Some(stream), Some(owner))
        })
        .function(c"works_in?", |home: ContextObj| Ok(current()?.is_some_and(|it| Rc::ptr_eq(it.home(), &home))))
        .function(c"capturing?", || Ok(capture().is_some()))
        .function(c"outside_capture", outside_capture)
        .function(c"stream_context", owner);
}
