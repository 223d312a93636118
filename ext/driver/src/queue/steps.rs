//! What a capture has seen, and its graph then needs at each replay.

use std::rc::Rc;

use super::{Alarm, Touch};

#[derive(Clone)]
pub(super) struct Step {
    pub label: String,
    /// The numbers of those that come directly before it.
    pub after: Vec<usize>,
    /// The steps of a body, or of another graph.
    pub inner: Vec<Step>,
}

#[derive(Default)]
pub(super) struct Steps {
    pub list: Vec<Step>,
    /// Keeps alive what the steps use, and orders each replay against other work on it.
    pub touches: Vec<Touch>,
    pub stack: u32,
    pub alarms: Vec<Rc<dyn Alarm>>,
    pub has_conditions: bool,
}

/// A step's label, the steps directly before it, and the one that it is inside of. Steps go by their place in the list.
pub type Outlined = (String, Vec<usize>, Option<usize>);

impl Steps {
    pub fn add_alarm(&mut self, alarm: &Rc<dyn Alarm>) {
        if !self.alarms.iter().any(|known| Rc::ptr_eq(known, alarm)) {
            self.alarms.push(alarm.clone());
        }
    }

    /// Puts other steps inside the last one, which must already have their touches.
    pub fn nest(&mut self, inner: &Self) {
        inner.alarms.iter().for_each(|alarm| self.add_alarm(alarm));
        self.stack = self.stack.max(inner.stack);
        self.list.last_mut().into_iter().for_each(|last| last.inner.clone_from(&inner.list));
    }

    /// Every step, at whatever depth.
    pub fn outline(&self) -> Vec<Outlined> {
        let mut all = Vec::new();
        outline(&self.list, None, &mut all);
        all
    }
}

fn outline(steps: &[Step], within: Option<usize>, all: &mut Vec<Outlined>) {
    let mut places: Vec<usize> = Vec::new();
    for step in steps {
        let place = all.len();
        all.push((step.label.clone(), step.after.iter().map(|&earlier| places[earlier]).collect(), within));
        places.push(place);
        outline(&step.inner, Some(place), all);
    }
}
