//! Parses the input as PTX, decodes it, and runs its kernels for a limited number of steps. From the crate's folder:
//!
//! ```sh
//! mkdir -p fuzz/corpus/run
//! cargo +nightly fuzz run run fuzz/corpus/run ../../spec/fixtures ../interpreter/tests/samples -- -max_total_time=60
//! ```

#![no_main]

mod running;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(running::run(bytes)));
