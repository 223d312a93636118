//! Damaged compiler output must never cause a panic.

#[path = "../fuzz/fuzz_targets/invariants.rs"]
mod invariants;
mod support;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use support::*;

fn edits(byte: impl Strategy<Value = u8>) -> impl Strategy<Value = Vec<(Index, u8)>> {
    vec((any::<Index>(), byte), 1..6)
}

fn overwrite(bytes: &mut [u8], edits: &[(Index, u8)]) {
    for (index, byte) in edits {
        *index.get_mut(bytes) = *byte;
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn cubin_headers(header in edits(any::<u8>()), tables in edits(any::<u8>())) {
        let mut bytes = CUBIN.to_vec();
        let tables_start = u32::from_le_bytes(bytes[40..44].try_into().unwrap()) as usize;
        overwrite(&mut bytes[tables_start..], &tables);
        invariants::check(&bytes);
        overwrite(&mut bytes[..64], &header);
        invariants::check(&bytes);
    }

    #[test]
    fn fatbin_headers(edits in edits(any::<u8>())) {
        let mut bytes = COMPRESSED_FATBIN.to_vec();
        overwrite(&mut bytes[4..80], &edits);
        invariants::check(&bytes);
    }

    #[test]
    fn ptx_syntax(edits in edits(select(&b"\0\"/*(){}[],;=.-09\xff"[..])), cut in any::<Index>()) {
        let mut bytes = NAMES_PTX[..1500].to_vec();
        overwrite(&mut bytes, &edits);
        invariants::check(&bytes);
        invariants::check(&bytes[..cut.index(bytes.len())]);
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn mangled_names(
        symbol in select(symbols_in(NAMES_PTX)),
        edits in edits(select(&b"_019AEFIJKLNPSTXZDpiv"[..])),
    ) {
        let mut bytes = symbol.into_bytes();
        overwrite(&mut bytes, &edits);
        invariants::check(&bytes);
    }
}
