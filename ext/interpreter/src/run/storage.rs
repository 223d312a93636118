//! The bytes of a shared variable, or of a thread's stack.

/// What fresh memory holds, so that a program that counts on zeros finds out.
const POISON: u8 = 0xa5;

#[derive(Default)]
pub struct Storage {
    pub bytes: Vec<u8>,
    /// Which bytes were written. It stays empty unless the launch is checked.
    pub written: Vec<bool>,
}

impl Storage {
    /// Makes it at least this long, and gives the host memory that this took.
    #[inline]
    pub fn reach(&mut self, length: usize, is_checked: bool) -> usize {
        if length <= self.bytes.len() {
            return 0;
        }
        let before = self.bytes.capacity() + self.written.capacity();
        self.bytes.resize(length, POISON);
        if is_checked {
            self.written.resize(length, false);
        }
        self.bytes.capacity() + self.written.capacity() - before
    }

    pub fn forget_from(&mut self, length: usize) {
        self.bytes.truncate(length);
        self.written.truncate(length);
    }
}
