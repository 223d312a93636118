//! Real compiler output, and the settings for property tests.

#![allow(dead_code, reason = "each test file uses a part")]

use proptest::test_runner::{Config, RngSeed};

pub const PTX: &[u8] = include_bytes!("../../../../spec/fixtures/kernels.ptx");
pub const CUBIN: &[u8] = include_bytes!("../../../../spec/fixtures/kernels.sm_90.cubin");
pub const FATBIN: &[u8] = include_bytes!("../../../../spec/fixtures/kernels.fatbin");
pub const COMPRESSED_FATBIN: &[u8] = include_bytes!("../../../../spec/fixtures/kernels.compressed.fatbin");
pub const NAMES_PTX: &[u8] = include_bytes!("../samples/names.ptx");

/// The same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The symbols of the kernels, then those of the variables.
pub fn symbols_in(ptx: &[u8]) -> Vec<String> {
    let symbols = sgc_image::ptx::symbols(ptx);
    let kernels = symbols.kernels.into_iter().map(|kernel| kernel.symbol);
    kernels.chain(symbols.globals.into_iter().map(|global| global.symbol)).collect()
}
