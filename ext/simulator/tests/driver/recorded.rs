//! Replays what a real driver was asked, and expects what it answered.

use crate::support::*;

/// The numbers on each line of a section of the record.
fn section(title: &str) -> Vec<(&'static str, Vec<i64>)> {
    let lines = include_str!("h200.txt").lines().skip_while(|&line| line != title).skip(1);
    let number =
        |word: &str| word.strip_prefix("0x").map_or(word.parse().ok(), |hex| i64::from_str_radix(hex, 16).ok());
    let numbered = |line: &'static str| (line.trim(), line.split([' ', ',', '=']).filter_map(number).collect());
    let section: Vec<_> = lines.take_while(|line| line.starts_with(' ')).map(numbered).collect();
    assert!(!section.is_empty(), "{title}");
    section
}

#[test]
fn device_attributes() {
    const PCI_BUS: i64 = 33;
    initialized(|| {
        for (line, numbers) in &section("device attributes")[2..] {
            let answered = line.split(' ').filter(|pair| !pair.ends_with("error")).count();
            let (pairs, refused) = numbers.split_at(2 * answered);
            for &[attribute, value] in pairs.as_chunks().0 {
                let expected = [value, if attribute == PCI_BUS { 1 } else { value }];
                assert_eq!(
                    [0, 1].map(|it| i64::from(get!(i32, cuDeviceGetAttribute(attribute as u32, it)))),
                    expected,
                    "{attribute}"
                );
            }
            refused.iter().for_each(|&attribute| assert_eq!(cu!(cuDeviceGetAttribute(&mut 0, attribute as u32, 0)), 1));
        }
    });
}

#[test]
fn creation_flags() {
    initialized(|| {
        for (line, numbers) in section("creation flags") {
            let code = cu!(cuCtxCreate_v2(&mut 0_usize, numbers[0] as u32, 0));
            let flags = if code == 0 { get!(u32, cuCtxGetFlags()) } else { 0 };
            assert_eq!([code, flags].map(i64::from), numbers[1..], "{line}");
        }
    });
}

#[test]
fn limits() {
    in_context(|_| {
        for (line, numbers) in section("limits") {
            let (limit, mut value) = (numbers[0] as u32, 0_usize);
            let set = line.starts_with("set").then(|| cu!(cuCtxSetLimit(limit, numbers[1] as usize)));
            let got = cu!(cuCtxGetLimit(&raw mut value, limit));
            assert_eq!([set.unwrap_or(got).into(), value as i64], numbers[numbers.len() - 2..], "{line}");
        }
    });
}

#[test]
fn cache_config() {
    in_context(|_| {
        for (line, numbers) in section("cache config") {
            let code = line.starts_with("set").then(|| cu!(cuCtxSetCacheConfig(numbers[0] as u32)));
            let answers: Vec<_> = code.into_iter().chain([get!(u32, cuCtxGetCacheConfig())]).map(i64::from).collect();
            assert!(numbers.ends_with(&answers), "{line}: {answers:?}");
        }
    });
}
