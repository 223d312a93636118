//! What must hold for any bytes. The fuzz target and the mutation tests both run it.

use sgc_image::{Image, demangle, find, parameters_of_type_argument, ptx, source_name, source_signature};

pub fn check(bytes: &[u8]) {
    if let Ok(image) = Image::parse(bytes) {
        check_image(&image);
    }
    check_ptx(bytes);
    if let Ok(symbol) = str::from_utf8(bytes) {
        check_symbol(symbol);
    }
}

fn check_image(image: &Image) {
    assert_eq!(image.as_ptr().addr() % 16, 0);
    let (copy, terminator) = image.as_bytes_with_nul().split_at(image.len());
    assert_eq!(terminator, [0]);
    assert!(image.format() != sgc_image::Format::Ptx || !copy.contains(&0));
    let again = Image::parse(copy).expect("the copy is an image too");
    assert_eq!(again.symbols(), image.symbols());
    assert_eq!(again.exports(), image.exports());
}

fn check_ptx(text: &[u8]) {
    let symbols = ptx::symbols(text);
    for parameters in symbols.kernels.iter().filter_map(|kernel| kernel.parameters.as_ref()) {
        assert!(parameters.windows(2).all(|pair| pair[0].offset + pair[0].size <= pair[1].offset));
    }
    for variable in ptx::parse(text).map(|module| module.variables).unwrap_or_default() {
        assert!(variable.initial.runs.iter().all(|(offset, bytes)| offset + bytes.len() <= variable.size));
        assert!(variable.initial.addresses.iter().all(|(_, part)| part.offset + part.size <= variable.size));
    }
}

fn check_symbol(symbol: &str) {
    if parameters_of_type_argument(symbol).is_some() {
        assert!(demangle(symbol).is_some());
    }
    assert!(source_signature(symbol).starts_with(&source_name(symbol)));
    assert_eq!(find([symbol], &source_signature(symbol)), [symbol]);
    assert!(find(["_ZN2ns1kIfEEvPT_"], symbol).is_empty() || symbol.contains('k'));
}
