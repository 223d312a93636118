//! No PTX may cause a panic, or outlast its steps.

#[path = "../../image/fuzz/fuzz_targets/running.rs"]
mod running;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use sgc_interpreter::FaultKind;

const SAMPLE: &str = include_str!("samples/everything.ptx");
const EXTREMES: &[&str] = &["0", "-1", "31", "64", "4294967296", "0x7fffffffffffffff", "0x8000000000000000", "_", ""];

#[test]
fn the_sample_runs_to_its_end() {
    assert_eq!(running::run(SAMPLE.as_bytes()), Some(vec![Ok(true); 5]));
}

fn outcome_of(body: &str) -> Result<bool, FaultKind> {
    let text = format!(".version 8.0 .target sm_90 {body}");
    running::run(text.as_bytes()).unwrap().remove(0).map_err(|fault| fault.kind)
}

#[test]
fn endless_work_stops_at_the_step_limit() {
    assert_eq!(outcome_of(".entry k() { L: bra L; }"), Ok(false));
    assert_eq!(outcome_of(".entry k() { T: .branchtargets L; L: brx.idx 0, T; }"), Ok(false));
    let tree: String = (0..60).map(|n| format!(".func f{}() {{ call f{n}; call f{n}; }}", n + 1)).collect();
    assert_eq!(outcome_of(&format!(".func f0() {{ }} {tree} .entry k() {{ call f60; }}")), Ok(false));
}

#[test]
fn a_launch_cannot_take_more_memory_than_its_limit() {
    let registers: String = (0..70_000).map(|n| format!("mov.u32 %r{n}, 0;")).collect();
    assert_eq!(
        outcome_of(&format!(".entry k() {{ .reg .b32 %r<70000>; {registers} }}")),
        Err(FaultKind::OutOfResources)
    );
    let stack = ".entry k() { .local .b8 l[500000]; st.local.u8 [l+499999], 1; }";
    assert_eq!(outcome_of(stack), Err(FaultKind::OutOfResources));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Puts another of the sample's words, or an extreme number, in the place of some.
    #[test]
    fn changed_words(edits in vec((any::<Index>(), any::<Index>(), proptest::option::of(select(EXTREMES))), 1..3)) {
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%_".contains(byte);
        let mut pieces: Vec<_> = SAMPLE.as_bytes().chunk_by(|a, b| is_word(a) == is_word(b)).collect();
        let words: Vec<_> = (0..pieces.len()).filter(|&index| is_word(&pieces[index][0])).collect();
        for (place, other, extreme) in edits {
            pieces[*place.get(&words)] = extreme.map_or(pieces[*other.get(&words)], str::as_bytes);
        }
        running::run(&pieces.concat());
    }
}
