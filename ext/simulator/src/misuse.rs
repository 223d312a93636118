//! The log of things that would crash a real driver or corrupt its memory.
//!
//! It is used only under the machine's lock, so a fork never finds its own lock taken.

use std::sync::{Mutex, PoisonError};

/// A program that never reads the log must not grow for ever.
const CAPACITY: usize = 1000;

static LOG: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn report(message: String) {
    let mut log = LOG.lock().unwrap_or_else(PoisonError::into_inner);
    if log.len() < CAPACITY {
        log.push(message);
    }
}

pub fn drain() -> Vec<String> {
    std::mem::take(&mut LOG.lock().unwrap_or_else(PoisonError::into_inner))
}
