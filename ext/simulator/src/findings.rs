//! What kernels did wrong, from when it is found until the program hears of it.

use std::cell::Cell;
use std::collections::BTreeMap;

use sgc_interpreter::Hazard;

use crate::abi::Handle;
use crate::status::Status;

/// More than this in one check would only bury the first.
const MAX_HAZARDS: usize = 100;

thread_local! {
    static DETAIL: Cell<Option<(u32, String)>> = const { Cell::new(None) };
}

/// Gives the code, and leaves words about it for the calling thread.
pub fn explained(code: u32, detail: String) -> u32 {
    let _ = DETAIL.try_with(|slot| slot.set(Some((code, detail))));
    code
}

pub fn take_detail(code: u32) -> Option<String> {
    DETAIL.try_with(Cell::take).ok()?.filter(|(about, _)| *about == code).map(|(_, detail)| detail)
}

struct Fault {
    code: u32,
    message: String,
    checks: Vec<usize>,
    was_returned: bool,
}

#[derive(Default)]
struct Check {
    is_closed: bool,
    unfinished: usize,
    hazards: Vec<Hazard>,
}

pub struct Findings {
    /// Each context's first fault. Later ones most often follow from it.
    faults: BTreeMap<Handle, Fault>,
    checks: BTreeMap<usize, Check>,
}

fn is_same_bug(a: &Hazard, b: &Hazard) -> bool {
    a.kernel == b.kernel && a.accesses.iter().map(|it| &it.site).eq(b.accesses.iter().map(|it| &it.site))
}

impl Findings {
    pub const fn new() -> Self {
        Self { faults: BTreeMap::new(), checks: BTreeMap::new() }
    }

    /// For a call that waits for work, or asks whether it is over.
    pub fn report_fault(&mut self, context: Handle) -> Status {
        let Some(fault) = self.faults.get_mut(&context) else { return Ok(()) };
        fault.was_returned = true;
        Err(explained(fault.code, fault.message.clone()))
    }

    pub fn acknowledge(&mut self, code: u32) {
        self.faults.retain(|_, fault| !(fault.was_returned && fault.code == code));
    }

    pub fn forget_context(&mut self, context: Handle) {
        self.faults.remove(&context);
    }

    pub fn start_check(&mut self, token: usize) {
        self.checks.insert(token, Check::default());
    }

    /// Counts a new launch in each open check, and gives their tokens.
    pub fn enter_checks(&mut self) -> Vec<usize> {
        let open = self.checks.iter_mut().filter(|(_, check)| !check.is_closed);
        open.map(|(&token, check)| {
            check.unfinished += 1;
            token
        })
        .collect()
    }

    /// Counts a new launch in these checks, open or closed.
    pub fn enter_again(&mut self, tokens: &[usize]) -> Vec<usize> {
        self.checks.iter_mut().filter(|(token, _)| tokens.contains(token)).for_each(|(_, check)| check.unfinished += 1);
        tokens.to_vec()
    }

    pub fn has_fault(&self, context: Handle) -> bool {
        self.faults.contains_key(&context)
    }

    pub fn end_launch(
        &mut self,
        context: Handle,
        checks: Vec<usize>,
        hazards: &[Hazard],
        fault: Option<(u32, String)>,
    ) {
        for (_, check) in self.checks.iter_mut().filter(|(token, _)| checks.contains(token)) {
            check.unfinished -= 1;
            for hazard in hazards {
                if check.hazards.len() < MAX_HAZARDS && !check.hazards.iter().any(|known| is_same_bug(known, hazard)) {
                    check.hazards.push(hazard.clone());
                }
            }
        }
        if let Some((code, message)) = fault {
            self.faults.entry(context).or_insert(Fault { code, message, checks, was_returned: false });
        }
    }

    pub fn close_check(&mut self, token: usize) -> bool {
        self.checks.get_mut(&token).is_none_or(|check| {
            check.is_closed = true;
            check.unfinished == 0
        })
    }

    pub fn finish_check(&mut self, token: usize) -> (Vec<Hazard>, Option<(u32, String)>) {
        let context = self.faults.iter().find(|(_, fault)| fault.checks.contains(&token)).map(|(&context, _)| context);
        let fault = context.and_then(|context| self.faults.remove(&context)).map(|fault| (fault.code, fault.message));
        (self.checks.remove(&token).unwrap_or_default().hazards, fault)
    }
}
