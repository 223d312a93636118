//! Errors that kernels report themselves, and that the next wait for their stream raises.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Queues, Stream, Ticket, Timeline};
use crate::{Context, Result};

/// Something in the host's memory that a kernel sets when it fails.
pub trait Alarm {
    fn has_rung(&self) -> bool;
    /// The address of a 64-bit word on the device that is zero until it rings, so that a loop there can stop.
    fn witness(&self) -> Option<u64>;
    /// Work that may ring it has just been queued on the stream.
    fn expect(&self, _: Queued) {}
    /// Whether it never stops ringing, since results are wrong. Then each stream that it was expected on raises once, and
    /// so does the first wait before that for any other, which may have read those results.
    fn is_lasting(&self) -> bool {
        false
    }
    /// Gives the error, and makes the alarm ready for the next one. It may wait.
    fn answer(&self) -> Result<()>;
}

/// The stream of work that has just been queued.
pub struct Queued<'a>(pub(crate) &'a Rc<Timeline>);

#[derive(Default)]
pub(super) struct Alarms(RefCell<Vec<Watched>>);

struct Watched {
    alarm: Rc<dyn Alarm>,
    timeline: Rc<Timeline>,
    /// The last work that can ring it.
    ticket: Ticket,
    has_told_another: bool,
}

/// Says that the work queued so far may ring the alarm. During a capture, each replay may.
pub fn watch(context: &Context, stream: Option<&Stream>, alarm: &Rc<dyn Alarm>) {
    let timeline = Queues::timeline(context, stream);
    match timeline.capture() {
        Some(capture) => capture.recording.borrow_mut().steps.add_alarm(alarm),
        None => Queues::of(context).alarms.watch(timeline, alarm),
    }
}

impl Alarms {
    pub fn watch(&self, timeline: &Rc<Timeline>, alarm: &Rc<dyn Alarm>) {
        alarm.expect(Queued(timeline));
        self.list(timeline, alarm);
    }

    fn list(&self, timeline: &Rc<Timeline>, alarm: &Rc<dyn Alarm>) {
        let (mut all, ticket) = (self.0.borrow_mut(), timeline.last_ticket());
        match all.iter_mut().find(|it| Rc::ptr_eq(&it.alarm, alarm) && Rc::ptr_eq(&it.timeline, timeline)) {
            Some(known) => known.ticket = ticket,
            None => {
                all.push(Watched { alarm: alarm.clone(), timeline: timeline.clone(), ticket, has_told_another: false })
            }
        }
    }

    /// After a wait for the streams that pass `waited`.
    #[inline]
    pub fn check(&self, waited: &dyn Fn(&Timeline) -> bool) -> Result<()> {
        if self.0.borrow().is_empty() { Ok(()) } else { self.check_each(waited) }
    }

    fn check_each(&self, waited: &dyn Fn(&Timeline) -> bool) -> Result<()> {
        // In this order, since work that is over can ring no more.
        let is_spent = |it: &mut Watched| it.timeline.is_over(it.ticket) && !it.alarm.has_rung();
        let spent: Vec<_> = self.0.borrow_mut().extract_if(.., is_spent).collect();
        drop(spent);
        let is_due = |it: &Watched| waited(&it.timeline) && it.alarm.has_rung();
        let due = self.0.borrow().iter().position(is_due);
        let Some(watched) = due.map(|place| self.0.borrow_mut().remove(place)) else { return self.tell_another() };
        let answer = watched.alarm.answer();
        // An interrupt came before the answer, or later work has failed too.
        if watched.alarm.has_rung() && !watched.alarm.is_lasting() {
            self.list(&watched.timeline, &watched.alarm);
        }
        answer.and_then(|()| self.check(waited))
    }

    fn tell_another(&self) -> Result<()> {
        let is_due = |it: &&mut Watched| it.alarm.is_lasting() && it.alarm.has_rung() && !it.has_told_another;
        let due = self.0.borrow_mut().iter_mut().find(is_due).map(|it| {
            it.has_told_another = true;
            it.alarm.clone()
        });
        self.0.borrow_mut().retain(|it| !(it.has_told_another && it.timeline.is_closed()));
        due.map_or(Ok(()), |alarm| alarm.answer())
    }
}
