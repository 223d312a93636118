//! Reads the input as an image, as PTX and as a symbol. From the crate's folder:
//!
//! ```sh
//! mkdir -p fuzz/corpus/read
//! cargo +nightly fuzz run read fuzz/corpus/read ../../spec/fixtures tests/samples -- -max_total_time=60
//! ```

#![no_main]

mod invariants;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| invariants::check(bytes));
