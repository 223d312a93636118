//! Cubins and fatbins.

mod support;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use sgc_image::{Format, Global, Image, ImageError, Kernel, MAX_IMAGE_BYTES, Symbols, ptx};
use support::*;

const NOBITS: u32 = 8;
const CUDA_GLOBAL: u32 = 0x7000_0007;
const CUDA_SHARED: u32 = 0x7000_000a;

fn symbols(bytes: &[u8]) -> Option<Symbols> {
    Image::parse(bytes).unwrap().symbols().cloned()
}

fn message(bytes: &[u8]) -> String {
    Image::parse(bytes).unwrap_err().to_string()
}

fn patched(bytes: &[u8], offset: usize, value: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[offset..][..value.len()].copy_from_slice(value);
    bytes
}

/// Little-endian fields, each a value and its width.
fn record(fields: &[(u64, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|&(value, width)| value.to_le_bytes().into_iter().take(width)).collect()
}

/// Its sections are: none, the names, the symbols, and a gigabyte of variables of the given type.
fn cubin(symbols: &Symbols, variables_type: u32) -> Vec<u8> {
    let (mut names, mut table) = (b"\0.nv.global\0".to_vec(), vec![0; 24]);
    let kernels = symbols.kernels.iter().map(|kernel| (&kernel.symbol, 0x12, 0x10, 0));
    let globals = symbols.globals.iter().map(|global| (&global.symbol, 0x11, 0, global.size as u64));
    let device_function = "helper".to_owned();
    for (name, info, other, size) in kernels.chain(globals).chain([(&device_function, 0x12, 0, 0)]) {
        table.extend(record(&[(names.len() as u64, 4), (info, 1), (other, 1), (3, 2), (0, 8), (size, 8)]));
        names.extend(name.bytes().chain([0]));
    }
    let section = |name, kind: u32, offset, size, link| {
        record(&[(name, 4), (kind.into(), 4), (0, 8), (0, 8), (offset, 8), (size, 8), (link, 8), (1, 8), (0, 8)])
    };
    let (names_size, table_size) = (names.len() as u64, table.len() as u64);
    [
        CUBIN[..32].to_vec(),
        record(&[(0, 8), (64, 8), (0, 4), (64, 2), (56, 2), (0, 2), (64, 2), (4, 2), (1, 2)]),
        vec![0; 64],
        section(0, 3, 320, names_size, 0),
        section(0, 2, 320 + names_size, table_size, 1),
        section(1, variables_type, 320, 1 << 30, 0),
        names,
        table,
    ]
    .concat()
}

fn fatbin(members: &[(u64, bool, &[u8])]) -> Vec<u8> {
    let mut body = Vec::new();
    for &(kind, compressed, payload) in members {
        let header = record(&[(kind, 2), (0x101, 2), (64, 4), (payload.len() as u64, 8)]);
        body.extend(patched(&patched(&[0; 64], 0, &header), 41, &[if compressed { 0x20 } else { 0 }]));
        body.extend(payload);
    }
    [record(&[(0xBA55_ED50, 4), (1, 2), (16, 2), (body.len() as u64, 8)]), body].concat()
}

#[test]
fn copies_each_binary_unchanged() {
    for (bytes, format) in [(CUBIN, Format::Cubin), (FATBIN, Format::Fatbin), (COMPRESSED_FATBIN, Format::Fatbin)] {
        let image = Image::parse(&[&[0], bytes].concat()[1..]).unwrap();
        assert_eq!((image.format(), image.len(), image.as_ptr().addr() % 16), (format, bytes.len(), 0));
        assert_eq!(image.as_bytes_with_nul(), [bytes, &[0]].concat());
    }
}

#[test]
fn a_real_cubin_has_the_symbols_of_its_ptx() {
    let sorted = |symbols: Symbols| {
        let kernels = symbols.kernels.into_iter().map(|kernel| (kernel.symbol, None));
        let mut all: Vec<_> = kernels.chain(symbols.globals.into_iter().map(|g| (g.symbol, Some(g.size)))).collect();
        all.sort();
        all
    };
    assert_eq!(sorted(symbols(CUBIN).unwrap()), sorted(ptx::symbols(PTX)));
}

#[test]
fn a_fatbin_tells_symbols_from_ptx_or_else_a_cubin() {
    let mut from_fatbin = symbols(FATBIN).unwrap();
    from_fatbin.kernels.iter_mut().for_each(|kernel| kernel.layout = None);
    assert_eq!(Some(from_fatbin), symbols(PTX));
    assert_eq!(symbols(&fatbin(&[(1, true, b"packed"), (2, false, CUBIN)])), symbols(CUBIN));
    assert_eq!(symbols(COMPRESSED_FATBIN), None);
}

fn layout_of(image: Result<Image, ImageError>, symbol: &str) -> Option<Vec<(usize, usize)>> {
    image.unwrap().symbols().unwrap().kernels.iter().find(|kernel| kernel.symbol == symbol).unwrap().layout.clone()
}

#[test]
fn a_cubin_tells_layouts_alone_or_in_a_fatbin() {
    for bytes in [CUBIN, FATBIN] {
        let layout = |symbol| layout_of(Image::parse(bytes), symbol).unwrap();
        assert_eq!(layout("empty"), []);
        assert_eq!(layout("mixed"), [(0, 1), (8, 8), (16, 2), (24, 8), (32, 8)]);
        assert_eq!(layout("_Z9transform6Affine7double2PS0_"), [(0, 16), (16, 16), (32, 8)]);
    }
}

#[test]
fn a_fatbin_gives_no_layout_that_could_be_another_devices() {
    let symbol = "_Z9transform6Affine7double2PS0_";
    // Its first parameter, at offset 0 with 16 bytes, and its second, at 16, become one of none and one of 32.
    let find = |record: &[u8]| FATBIN.windows(record.len()).position(|window| window == record).unwrap();
    let (first, second) = (find(b"\0\0\0\0\0\xf0\x41\0"), find(b"\x01\0\x10\0\0\xf0\x41\0"));
    let wide = patched(&patched(FATBIN, first + 6, &[0x01]), second, b"\x01\0\0\0\0\xf0\x81");
    assert_eq!(layout_of(Image::parse_for(&wide, 9), symbol).unwrap(), [(0, 0), (0, 32), (32, 8)]);
    assert_eq!(layout_of(Image::parse_for(&wide, 8), symbol), None);
    assert_eq!(layout_of(Image::parse(&wide), symbol), None);
    assert_eq!(layout_of(Image::parse_for(&wide, 8), "mixed").unwrap().len(), 5);
}

#[test]
fn records_that_contradict_each_other_give_no_layout() {
    let second = CUBIN.windows(8).position(|window| window == b"\x01\0\x10\0\0\xf0\x41\0").unwrap();
    // A repeated ordinal, an overlap, a record of an unknown kind, and one that runs past the section.
    for (offset, value) in [(second, 0), (second + 2, 8), (second - 7, 0x7f), (second - 5, 0x7f)] {
        let image = Image::parse(&patched(CUBIN, offset, &[value]));
        assert_eq!(layout_of(image, "_Z9transform6Affine7double2PS0_"), None);
    }
}

#[test]
fn refuses_every_truncation() {
    for bytes in [CUBIN, FATBIN, COMPRESSED_FATBIN] {
        for length in 4..bytes.len() {
            let Err(ImageError::Truncated { needed, actual, .. }) = Image::parse(&bytes[..length]) else {
                panic!("{length} of {} bytes were not reported as truncated", bytes.len());
            };
            assert!(actual == length as u64 && actual < needed && needed <= bytes.len() as u64);
        }
    }
    let expected = format!("the fatbin is truncated: it needs at least {} bytes but has 100", FATBIN.len());
    assert_eq!(message(&FATBIN[..100]), expected);
}

#[test]
fn refuses_what_is_no_image() {
    assert_eq!(Image::parse(b"").unwrap_err(), ImageError::Empty);
    let size = MAX_IMAGE_BYTES + 1;
    assert_eq!(Image::parse(&vec![0; size as usize]).unwrap_err(), ImageError::TooLarge { size });
    let (x86, elf32) = (patched(CUBIN, 18, &[62]), patched(CUBIN, 4, &[1]));
    for bytes in [&x86, &elf32, &CUBIN[..3], b"\0\0", b" \n", b"// .version 8.0", b"int a = b.version;"] {
        assert!(matches!(Image::parse(bytes), Err(ImageError::Foreign(_))));
    }
}

#[test]
fn refuses_a_cubin_that_points_outside_itself() {
    let good = cubin(&Symbols::default(), NOBITS);
    let (names, table, last_symbol) = (128, 192, good.len() - 24);
    for (offset, value, complaint) in [
        (62, &[9][..], "no table of section names"),
        (table + 24, &[0xff; 8], "truncated"),
        (table + 32, &[0xff; 8], "truncated"),
        (table, &[0xff], "name of section 2"),
        (table + 40, &[4], "section 2 links"),
        (names + 32, &[5], "name does not end"),
        (last_symbol, &[0xff], "symbol name"),
        (last_symbol + 6, &[9], "section index"),
    ] {
        let message = message(&patched(&good, offset, value));
        assert!(message.contains(complaint), "{message}");
    }
    assert!(message(&patched(CUBIN, CUBIN.len() - 56 + 32, &[0xff; 4])).contains("truncated"), "a segment's size");
    assert!(message(&cubin(&Symbols::default(), 1)).contains("truncated"), "variables that have file contents");
}

#[test]
fn refuses_names_that_multiply_in_memory() {
    let kernel = |symbol: String| Kernel { symbol, parameters: None, layout: None, required_block: None };
    let kernels = ["k".repeat(1000), "a".into(), "b".into()].map(kernel).to_vec();
    let bytes = cubin(&Symbols { kernels, globals: Vec::new() }, NOBITS);
    let first_name = 12_u32.to_le_bytes();
    assert!(message(&patched(&bytes, bytes.len() - 48, &first_name)).contains("names overlap"));
}

#[test]
fn refuses_a_fatbin_that_points_outside_itself() {
    let good = fatbin(&[(1, true, &[0; 8])]);
    for (offset, value, complaint) in [
        (6, &[8][..], "its header is too short"),
        (8, &[0], "holds no code"),
        (16 + 4, &[0], "member 1 has too short a header"),
        (16 + 8, &[4], "member 2 has too short a header"),
        (16 + 8, &[0xff; 8], "member 1 reaches past the end"),
        (16 + 16, &[9], "more compressed bytes"),
        (16 + 20, &[70], "compiler options"),
        (16 + 36, &[73], "a name that lies outside"),
    ] {
        let message = message(&patched(&good, offset, value));
        assert!(message.contains(complaint), "{message}");
    }
    let cut_member = fatbin(&[(1, false, PTX), (2, false, &CUBIN[..1000])]);
    assert!(message(&cut_member).contains("in member 2, the cubin is truncated"));
}

fn any_symbols() -> impl Strategy<Value = Symbols> {
    (vec("[a-z_]{1,20}", 0..5), btree_map("[A-Z]{1,20}", 0..1_usize << 30, 0..5)).prop_map(|(kernels, globals)| {
        Symbols {
            kernels: kernels
                .into_iter()
                .map(|symbol| Kernel { symbol, parameters: None, layout: None, required_block: None })
                .collect(),
            globals: globals.into_iter().map(|(symbol, size)| Global { symbol, size }).collect(),
        }
    })
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn generated_binaries_read_back_only_when_whole(
        expected in any_symbols(),
        variables_type in prop_oneof![Just(NOBITS), Just(CUDA_GLOBAL), Just(CUDA_SHARED)],
        compressed in vec(any::<u8>(), 0..40),
    ) {
        let cubin = cubin(&expected, variables_type);
        let fatbin = fatbin(&[(2, true, &compressed), (2, false, &cubin)]);
        for bytes in [cubin, fatbin] {
            prop_assert_eq!(symbols(&bytes), Some(expected.clone()));
            prop_assert!((0..bytes.len()).all(|length| Image::parse(&bytes[..length]).is_err()));
        }
    }
}
