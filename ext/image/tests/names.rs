//! Mangled names, and finding symbols by their names in the source.

mod support;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use sgc_element::Scalar::*;
use sgc_image::SourceType::{self, Other, Pointer, Scalar, Vector};
use sgc_image::{SymbolIndex, demangle, find, parameters_of_type_argument, source_name, source_signature};
use support::*;

/// The one symbol in names.cu with this name.
fn sample(name: &str) -> String {
    let symbols = symbols_in(NAMES_PTX);
    let [symbol] = find(symbols.iter().map(String::as_str), name)[..] else { panic!("no single match for {name}") };
    symbol.to_owned()
}

fn kinds(name: &str) -> Vec<SourceType> {
    demangle(&sample(name)).unwrap().parameters.unwrap().iter().map(|parameter| parameter.kind).collect()
}

#[test]
fn classifies_integers() {
    let expected = [Bool, Int8, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Int64, UInt64];
    assert_eq!(kinds("integers"), expected.map(Scalar));
}

#[test]
fn classifies_pointers() {
    let (any, to) = (Pointer(None), |element| Pointer(Some(element)));
    let expected = [any, any, to(Int8), to(UInt8), any, to(Float), any, to(Int64), to(Double), to(Half), any, any];
    assert_eq!(kinds("pointers"), expected);
}

#[test]
fn classifies_cuda_types() {
    let of = |base, lanes| Vector { base, lanes };
    let halves = [Scalar(Half), of(Half, 2), Scalar(BFloat16), of(BFloat16, 2)];
    assert_eq!(kinds("vectors"), [&[of(UInt32, 3)], &halves[..], &[of(Int8, 3), of(Double, 4), Other, Other]].concat());
    assert_eq!(demangle("_Z1kN2my6float4E").unwrap().parameters.unwrap()[0].kind, Other);
}

#[test]
fn fills_in_template_arguments() {
    assert_eq!(kinds("pack<float, const double>"), [Scalar(Int32), Pointer(Some(Float)), Pointer(Some(Double))]);
    assert_eq!(kinds("pack<>"), [Scalar(Int32)]);
    assert_eq!(kinds("sum"), [Other, Pointer(Some(Float)), Pointer(Some(Float))]);
}

#[test]
fn counts_back_references_inside_expressions() {
    for name in ["member", "trait", "variable", "deep", "dependent"] {
        assert_eq!(kinds(name), [Pointer(Some(Float)); 2], "{name}");
    }
}

#[test]
fn spells_compiler_output_like_its_source() {
    let signatures: Vec<_> = symbols_in(NAMES_PTX).iter().map(|symbol| source_signature(symbol)).collect();
    for expected in [
        "pointers(void*, const char*, signed char*, unsigned char*, bool*, const float*, float* const*, \
         volatile long*, const double2*, __half*, const Point&, void (*)(int))",
        "boxes<int, float>(Tuple<int, float>, Box<int>, Box<float>, int, float)",
        "values<float, 4, -3, true, (Mode)1>(const float*, float (*)[4], float)",
        "wrapped<Box, short>(Box<short>, short*, Box<short>*, short*)",
        "each<host()::{lambda(int)#1}>(host()::{lambda(int)#1}, int)",
        "bound<&vectors>(int)",
        "ns::inner(int*)",
        "anonymous(int*)",
        "anonymous(int*)::calls",
        "ns::counter",
        "slot<int>",
        "hidden",
        "plain",
    ] {
        assert!(signatures.iter().any(|signature| signature == expected), "{expected} is not in {signatures:#?}");
    }
}

#[test]
fn reads_a_signature_from_a_type_argument() {
    for name in ["probe", "probe_variable"] {
        let parameters = parameters_of_type_argument(&sample(name)).unwrap();
        let spellings: Vec<_> = parameters.iter().map(|parameter| &parameter.spelling).collect();
        assert_eq!(spellings, ["const float*", "float*", "const float*", "__half", "__half*"]);
    }
    assert_eq!(parameters_of_type_argument("_Z5probeIFvvEEvv"), Some(Vec::new()));
    assert_eq!(parameters_of_type_argument(&sample("slot")), None);
    assert_eq!(parameters_of_type_argument(&sample("pointers")), None);
}

#[test]
fn does_not_guess() {
    for symbol in ["", "saxpy", "i", "_Z", "_Zebra", "_Z9short", "_Z99999999999999999999999k"] {
        assert_eq!(demangle(symbol), None, "{symbol}");
        assert_eq!(source_name(symbol), symbol);
    }
    for symbol in ["_Z1k", "_Z1kiS5_", "_Z1kT_", "_Z1ki?", "_Z1kiE", "_Z1kvi"] {
        assert_eq!(demangle(symbol).map(|demangled| (demangled.name, demangled.parameters)), Some(("k".into(), None)));
    }
}

#[test]
fn bounds_depth_and_growth() {
    let digit = |n| char::from_digit(n, 36).unwrap().to_ascii_uppercase();
    let doubling: String = (0..35).map(|n| format!("S_IS{0}_S{0}_E", digit(n))).collect();
    for parameters in ["P".repeat(50_000) + "i", "1aI".repeat(10_000), format!("1aIiE{doubling}")] {
        assert_eq!(demangle(&format!("_Z1k{parameters}")).unwrap().parameters, None);
    }
    assert_eq!(demangle(&format!("_Z{}", "Z".repeat(50_000))), None);
}

const SYMBOLS: [&str; 9] = [
    "saxpy",
    "_Z5saxpyi",
    "_Z5storePKfj",
    "_Z5storePfj",
    "_Z3addv",
    "_ZN1a3addEv",
    "_ZN1a1b5scaleIfLj4EEEvv",
    "_ZN1a1b5scaleIdLj4EEEvv",
    "_ZN1a5totalE",
];

#[test]
fn finds_symbols_by_source_name() {
    let cases: &[(&str, &[usize])] = &[
        ("saxpy", &[0]),
        ("saxpy(int)", &[1]),
        ("_Z3addv", &[4]),
        ("store", &[2, 3]),
        ("store(const float*, unsigned int)", &[2]),
        ("store ( float const * __restrict__, unsigned )", &[2]),
        ("store(float*,unsigned)", &[3]),
        ("add", &[4]),
        ("::add(void)", &[4]),
        (":: a :: add", &[5]),
        ("a::b::scale<float, 4>", &[6]),
        ("scale<double,4u>", &[7]),
        ("b::scale", &[6, 7]),
        ("total", &[8]),
    ];
    for (name, indices) in cases {
        assert_eq!(find(SYMBOLS, name), indices.iter().map(|&index| SYMBOLS[index]).collect::<Vec<_>>(), "{name}");
    }
    for name in ["", "::", "sax", "dd", "a", "c::add", "store(int)", "scale<int, 4>", "total()"] {
        assert_eq!(find(SYMBOLS, name), [""; 0], "{name}");
    }
}

/// A type's code, spelling and kind.
const BASES: &[(&str, &str, SourceType)] = &[
    ("i", "int", Scalar(Int32)),
    ("d", "double", Scalar(Double)),
    ("6__half", "__half", Scalar(Half)),
    ("6float4", "float4", Vector { base: Float, lanes: 4 }),
    ("5Point", "Point", Other),
];

/// Mangles one type as a compiler does, with a back reference for each part that it has seen.
fn mangle(code: &str, seen: &mut Vec<String>) -> String {
    match seen.iter().position(|known| known == code) {
        Some(0) => return "S_".into(),
        Some(n) => return format!("S{}_", char::from_digit(n as u32 - 1, 36).unwrap().to_ascii_uppercase()),
        None if code.len() == 1 => return code.into(),
        None => {}
    }
    let text =
        if code.starts_with(['P', 'K']) { code[..1].to_owned() + &mangle(&code[1..], seen) } else { code.into() };
    seen.push(code.into());
    text
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn generated_names_read_back(
        path in vec("[a-z]{1,12}", 2..5),
        parameters in vec((select(BASES), select(&["", "P", "PK", "PPK"][..])), 1..12),
    ) {
        let mut seen: Vec<_> = path[1..].iter().map(|_| "a namespace".to_owned()).collect();
        let mut symbol = format!("_ZN{}E", path.iter().map(|name| format!("{}{name}", name.len())).collect::<String>());
        let mut expected = Vec::new();
        for ((code, spelling, kind), prefix) in parameters {
            symbol += &mangle(&format!("{prefix}{code}"), &mut seen);
            let stars = prefix.matches('P').count();
            let alignment = match (stars, kind) {
                (1, Scalar(base) | Vector { base, lanes: 3 }) => Some(base.size()),
                (1, Vector { base, lanes }) => Some(16.min(base.size() * lanes)),
                (2, _) => Some(8),
                _ => None,
            };
            let pointee = sgc_image::Pointee { alignment, is_const: prefix == "PK" };
            let kind = match (stars, kind) {
                (0, _) => kind,
                (1, Scalar(base) | Vector { base, .. }) => Pointer(Some(base)),
                _ => Pointer(None),
            };
            let qualifier = if prefix.ends_with('K') { "const " } else { "" };
            let spelling = format!("{qualifier}{spelling}{}", "*".repeat(stars));
            expected.push(sgc_image::SourceParameter { kind, spelling, pointee });
        }
        let demangled = demangle(&symbol).unwrap();
        prop_assert_eq!((demangled.name, demangled.parameters), (path.join("::"), Some(expected)));
        prop_assert_eq!(find([&*symbol], path.last().unwrap()), [&symbol]);
    }
}

#[test]
fn an_index_finds_what_a_search_finds() {
    let mut symbols = symbols_in(NAMES_PTX);
    symbols.extend(SYMBOLS.iter().chain(&SYMBOLS[..3]).map(|&symbol| symbol.to_owned()));
    for (outer, inner, arguments) in [("1a", "1k", ""), ("1b", "1k", "IiE"), ("1b", "1k", "IfE"), ("2ab", "2kk", "")] {
        let result = if arguments.is_empty() { "" } else { "v" };
        symbols.extend(["i", "Pf", "v"].map(|parameter| format!("_ZN{outer}1n{inner}{arguments}E{result}{parameter}")));
    }
    let index = SymbolIndex::new(&symbols);
    let mut outcomes = [0; 3];
    for signature in symbols.iter().map(|symbol| source_signature(symbol)).chain(symbols.iter().cloned()) {
        let marks = signature.match_indices([':', '<', '(']).flat_map(|(at, _)| [at, at + 1]);
        let cuts: Vec<_> = [0].into_iter().chain(marks.take(8)).chain([signature.len()]).collect();
        for name in
            cuts.iter().flat_map(|&start| cuts.iter().filter_map(|&end| signature.get(start..end)).collect::<Vec<_>>())
        {
            let found = index.find(name);
            assert_eq!(found, find(symbols.iter().map(String::as_str), name), "{name}");
            outcomes[found.len().min(2)] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 10), "none, one and several: {outcomes:?}");
    assert_eq!((index.position("saxpy"), index.position("sax")), (symbols.iter().position(|it| it == "saxpy"), None));
}
