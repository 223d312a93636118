//! Room in the runtime, a device or a context for what the layers above keep there.

use std::any::{Any, TypeId};
use std::cell::OnceCell;

/// Runs on a helper, in the context, just before the context is destroyed.
pub(crate) type Farewell = Box<dyn FnOnce() + Send>;

pub(crate) trait Part: Any {
    /// For what would outlive its context in the driver.
    fn farewell(&self) -> Option<Farewell> {
        None
    }

    /// Runs when its partition is destroyed. It must not wait.
    fn close(&self) {}
}

/// At most one part of each type. The list only grows, so a reference to one stays valid.
#[derive(Default)]
pub(crate) struct Parts(OnceCell<Box<Link>>);

struct Link {
    kind: TypeId,
    part: Box<dyn Part>,
    rest: Parts,
}

impl Parts {
    fn links(&self) -> impl Iterator<Item = &Link> {
        std::iter::successors(self.0.get(), |link| link.rest.0.get()).map(Box::as_ref)
    }

    #[inline]
    pub fn get<T: Part>(&self) -> Option<&T> {
        let part: &dyn Any = self.links().find(|link| link.kind == TypeId::of::<T>())?.part.as_ref();
        part.downcast_ref()
    }

    /// `make` must not wait.
    #[inline]
    pub fn get_or<T: Part>(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| self.add(make()))
    }

    #[cold]
    fn add<T: Part>(&self, part: T) -> &T {
        let end = self.links().last().map_or(self, |last| &last.rest);
        end.0.get_or_init(|| Box::new(Link { kind: TypeId::of::<T>(), part: Box::new(part), rest: Self::default() }));
        self.get().expect("it has just been added")
    }

    pub fn close(&self) {
        self.links().for_each(|link| link.part.close());
    }

    pub fn farewells(&self) -> Vec<Farewell> {
        self.links().filter_map(|link| link.part.farewell()).collect()
    }
}
