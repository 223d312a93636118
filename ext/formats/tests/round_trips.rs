//! Random files are read back as they were written, and damage gives an error or the right bytes, never a panic.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use fastrand::Rng;
use sgc_element::Scalar;
use sgc_formats::{Catalog, Element, Error, Format, Reader, Tensor, Writer};

type Contents = Vec<(String, Tensor, Vec<u8>)>;

const FORMATS: [Format; 3] = [Format::Npy, Format::Npz, Format::Safetensors];
const PIECE: usize = 16;

fn random_contents(random: &mut Rng, format: Format) -> Contents {
    let count = if format == Format::Npy { 1 } else { random.usize(..4) };
    let tensor = |index| {
        let plain = [Scalar::Bool, Scalar::Half, Scalar::Int32, Scalar::Double].map(Element::Plain);
        let element = random.choice([&plain[..], &[Element::Complex(Scalar::Float)]].concat()).unwrap();
        let tensor = Tensor { element, shape: (0..random.usize(..4)).map(|_| random.u64(..5)).collect() };
        let bytes = (0..tensor.bytes()).map(|_| random.u8(..)).collect();
        (if format == Format::Npy { String::new() } else { format!("{index}/\"é\n") }, tensor, bytes)
    };
    (0..count).map(tensor).collect()
}

fn written(format: Format, contents: &Contents) -> Arc<File> {
    let file = Arc::new(tempfile::tempfile().unwrap());
    let tensors: Vec<_> = contents.iter().map(|(name, tensor, _)| (name.clone(), tensor.clone())).collect();
    let mut writer = Writer::new(&file, format, &tensors, None).unwrap();
    contents.iter().flat_map(|(_, _, bytes)| bytes.chunks(PIECE)).for_each(|piece| writer.write(piece).unwrap());
    writer.finish().unwrap();
    file
}

fn read(file: &Arc<File>) -> Result<Contents, Error> {
    let mut contents = Contents::new();
    for entry in Catalog::read(file)?.entries {
        let stored = entry.stored.map_err(Error::Invalid)?;
        let (mut reader, size, mut bytes) = (Reader::new(file, &entry.name, &stored), stored.tensor.bytes(), vec![]);
        assert!(size <= file.metadata().unwrap().len());
        for skip in (0..size).step_by(PIECE) {
            bytes.extend(reader.piece(skip, PIECE.min((size - skip) as usize))?);
        }
        contents.push((entry.name, stored.tensor, bytes));
    }
    contents.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(contents)
}

fn each_file(count: u64, check: impl Fn(&mut Rng, Format, &Contents, &Arc<File>)) {
    for (seed, format) in (0..count).zip(FORMATS.into_iter().cycle()) {
        let mut random = Rng::with_seed(seed);
        let contents = random_contents(&mut random, format);
        check(&mut random, format, &contents, &written(format, &contents));
    }
}

#[test]
fn what_is_written_is_read_back() {
    each_file(300, |_, _, contents, file| assert_eq!(&read(file).unwrap(), contents));
}

#[test]
fn a_truncated_file_is_refused_by_its_headers_alone() {
    each_file(900, |random, _, _, file| {
        file.set_len(random.u64(..file.metadata().unwrap().len())).unwrap();
        assert!(Catalog::read(file).map_or(true, |catalog| catalog.entries.iter().any(|it| it.stored.is_err())));
    });
}

#[test]
fn a_changed_byte_never_gives_wrong_elements_from_an_archive() {
    each_file(6000, |random, format, contents, file| {
        let byte = *random.choice(b"\0\x01\xff9([{,\"-").unwrap();
        file.write_all_at(&[byte], random.u64(..file.metadata().unwrap().len())).unwrap();
        match read(file) {
            Ok(found) if format == Format::Npz => {
                assert!(found.iter().all(|(_, _, bytes)| bytes.is_empty() || contents.iter().any(|it| it.2 == *bytes)));
            }
            Ok(_) | Err(Error::Invalid(_)) => {}
            Err(Error::System(error)) => panic!("damage was taken for the system's failure: {error}"),
        }
    });
}
