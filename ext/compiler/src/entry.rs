//! The format of a cache entry: a tag, fields that each follow their length, and a checksum keyed by the entry's key.

use crate::Compiled;

pub type Key = blake3::Hash;

/// Change it when the format changes, or when the same request would compile differently.
const TAG: &[u8] = b"sgc-cuda 2\n";

pub fn encode(key: &Key, compiled: &Compiled) -> Vec<u8> {
    let pairs = |pairs: &[(String, String)]| join(pairs.iter().flat_map(|(a, b)| [a.as_bytes(), b.as_bytes()]));
    let (instances, signatures) = (pairs(&compiled.instances), pairs(&compiled.signatures));
    let cubin = compiled.cubin.as_deref().unwrap_or_default();
    let (lto_ir, relocatable) = (compiled.lto_ir.as_deref().unwrap_or_default(), [u8::from(compiled.is_relocatable)]);
    let fields = [&compiled.ptx, cubin, lto_ir, &relocatable, compiled.log.as_bytes(), &instances, &signatures];
    let mut entry = [TAG, &join(fields)].concat();
    entry.extend(blake3::keyed_hash(key.as_bytes(), &entry).as_bytes());
    entry
}

/// `None` for an entry that is damaged, or is another key's.
pub fn decode(key: &Key, entry: &[u8]) -> Option<Compiled> {
    let (checked, checksum) = entry.split_last_chunk::<{ blake3::OUT_LEN }>()?;
    if blake3::keyed_hash(key.as_bytes(), checked) != *checksum {
        return None;
    }
    let [ptx, cubin, lto_ir, relocatable, log, instances, signatures] = split(checked.strip_prefix(TAG)?)?[..] else {
        return None;
    };
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).ok();
    let pairs =
        |bytes| -> Option<_> { split(bytes)?.as_chunks().0.iter().map(|[a, b]| text(a).zip(text(b))).collect() };
    Some(Compiled {
        ptx: ptx.to_vec(),
        cubin: (!cubin.is_empty()).then(|| cubin.to_vec()),
        lto_ir: (!lto_ir.is_empty()).then(|| lto_ir.to_vec()),
        is_relocatable: relocatable == [1],
        log: text(log)?,
        cached: true,
        instances: pairs(instances)?,
        signatures: pairs(signatures)?,
    })
}

fn join<'a>(fields: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for field in fields {
        bytes.extend((field.len() as u64).to_le_bytes());
        bytes.extend(field);
    }
    bytes
}

fn split(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (length, rest) = bytes.split_first_chunk()?;
        let (field, rest) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        fields.push(field);
        bytes = rest;
    }
    Some(fields)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::testing::jumble;

    fn any_compiled(random: &mut Rng) -> Compiled {
        let text = |random: &mut Rng| (0..random.usize(..9)).map(|_| random.char(..)).collect::<String>();
        let pairs = |random: &mut Rng| (0..random.usize(..4)).map(|_| (text(random), text(random))).collect();
        Compiled {
            ptx: jumble(random, &["\0", "a"], 40),
            cubin: Some(jumble(random, &["\0", "a"], 3)).filter(|cubin| !cubin.is_empty()),
            lto_ir: Some(jumble(random, &["\0", "a"], 3)).filter(|code| !code.is_empty()),
            is_relocatable: random.bool(),
            log: text(random),
            cached: true,
            instances: pairs(random),
            signatures: pairs(random),
        }
    }

    #[test]
    fn an_entry_reads_back_only_whole_and_under_its_own_key() {
        let mut random = Rng::with_seed(8);
        for _ in 0..500 {
            let (key, compiled) = (blake3::hash(&random.u64(..).to_le_bytes()), any_compiled(&mut random));
            let mut entry = encode(&key, &compiled);
            assert_eq!(decode(&key, &entry), Some(compiled));
            assert_eq!(decode(&blake3::hash(b"another"), &entry), None);
            let at = random.usize(..entry.len());
            assert_eq!(decode(&key, &entry[..at]), None);
            entry[at] ^= 1 << random.u8(..8);
            assert_eq!(decode(&key, &entry), None);
        }
    }

    #[test]
    fn any_bytes_that_split_join_again() {
        let mut random = Rng::with_seed(9);
        for _ in 0..3000 {
            let bytes = jumble(&mut random, &["\0\0\0\0\0\0\0\0", "\x01\0\0\0\0\0\0\0x", "\x09\0\0\0\0\0\0\0"], 6);
            assert!(split(&bytes).is_none_or(|fields| join(fields) == bytes), "{bytes:?}");
        }
    }
}
