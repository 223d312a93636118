//! Checks a cubin, which is an ELF file, and lists its symbols.

use std::collections::{BTreeSet, HashMap};

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};

use crate::error::extent;
use crate::layout::{self, Recorded};
use crate::{Format, Global, ImageError, Kernel, Symbols};

pub(crate) const MAGIC: [u8; 4] = elf::ELFMAG;

const MACHINE_CUDA: u16 = 190;
/// NVIDIA's types for uninitialised global, local, shared and reserved shared memory. Like `SHT_NOBITS`, such sections
/// have a size but no bytes in the file.
const MEMORY_ONLY_SECTIONS: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];
/// The type of the `.nv.info` sections. A kernel's has the index of its code in `sh_info`.
const INFO_SECTION: u32 = 0x7000_0000;
/// The symbol type of a variable in relocatable code.
const SYMBOL_CUDA_OBJECT: u8 = 13;
/// The bit of `st_other` that tells a kernel from a device function.
const ENTRY_FLAG: u8 = 0x10;

type Header = FileHeader64<LE>;
type Section = SectionHeader64<LE>;
type Sections<'a> = SectionTable<'a, Header>;

/// Checks that all that the file refers to lies inside it. `None` if it has no symbol table.
pub(crate) fn read(bytes: &[u8]) -> Result<Option<Symbols>, ImageError> {
    let header = header(bytes)?;
    let sections = sections(header, bytes)?;
    check_segments(header, bytes)?;
    symbols(&sections, bytes)
}

/// The names of its global definitions that are not weak.
pub(crate) fn exports(bytes: &[u8]) -> Result<BTreeSet<&[u8]>, ImageError> {
    let table = sections(header(bytes)?, bytes)?.symbols(LE, bytes, elf::SHT_SYMTAB).map_err(damaged)?;
    let exported =
        table.iter().filter(|it| it.st_bind() == elf::STB_GLOBAL && !it.is_undefined(LE) && !it.is_common(LE));
    exported.map(|symbol| table.symbol_name(LE, symbol).map_err(damaged)).collect()
}

fn damaged(reason: impl ToString) -> ImageError {
    ImageError::damaged(Format::Cubin, reason)
}

fn check_table<Entry>(bytes: &[u8], offset: u64, count: u64) -> Result<(), ImageError> {
    extent(Format::Cubin, bytes, offset, count.saturating_mul(size_of::<Entry>() as u64)).map(drop)
}

fn header(bytes: &[u8]) -> Result<&Header, ImageError> {
    check_table::<Header>(bytes, 0, 1)?;
    Header::parse(bytes)
        .ok()
        .filter(|header| header.is_little_endian() && header.e_machine(LE).0 == MACHINE_CUDA)
        .ok_or(ImageError::Foreign("it is an ELF file, but not one for a 64-bit CUDA device"))
}

fn sections<'a>(header: &Header, bytes: &'a [u8]) -> Result<Sections<'a>, ImageError> {
    // A very large count is kept in the first entry.
    check_table::<Section>(bytes, header.e_shoff(LE), header.e_shnum(LE).max(1).into())?;
    check_table::<Section>(bytes, header.e_shoff(LE), header.shnum(LE, bytes).map_err(damaged)? as u64)?;
    let sections = header.section_headers(LE, bytes).map_err(damaged)?;
    let names = header.shstrndx(LE, bytes).map_err(damaged)?;
    let names = sections.get(names as usize).ok_or_else(|| damaged("it has no table of section names"))?;
    let names = contents(names, bytes)?;
    if names.last() != Some(&0) {
        return Err(damaged("its last section name does not end"));
    }
    for (index, section) in sections.iter().enumerate() {
        contents(section, bytes)?;
        if section.sh_name(LE) as usize >= names.len() {
            return Err(damaged(format!("the name of section {index} lies outside the table of names")));
        }
        if section.sh_link(LE) as usize >= sections.len() {
            return Err(damaged(format!("section {index} links to a section that does not exist")));
        }
    }
    header.sections(LE, bytes).map_err(damaged)
}

fn contents<'a>(section: &Section, bytes: &'a [u8]) -> Result<&'a [u8], ImageError> {
    let kind = section.sh_type(LE);
    if kind == elf::SHT_NOBITS || MEMORY_ONLY_SECTIONS.contains(&kind.0) {
        return Ok(&[]);
    }
    extent(Format::Cubin, bytes, section.sh_offset(LE), section.sh_size(LE))
}

fn check_segments(header: &Header, bytes: &[u8]) -> Result<(), ImageError> {
    let count = header.phnum(LE, bytes).map_err(damaged)?;
    check_table::<ProgramHeader64<LE>>(bytes, header.e_phoff(LE), count as u64)?;
    for segment in header.program_headers(LE, bytes).map_err(damaged)? {
        if segment.p_filesz(LE) > 0 {
            extent(Format::Cubin, bytes, segment.p_offset(LE), segment.p_filesz(LE))?;
        }
    }
    Ok(())
}

fn symbols(sections: &Sections, bytes: &[u8]) -> Result<Option<Symbols>, ImageError> {
    let table = sections.symbols(LE, bytes, elf::SHT_SYMTAB).map_err(damaged)?;
    if table.is_empty() {
        return Ok(None);
    }
    let section_names = SectionNames::new(sections, bytes)?;
    let mut layouts = layouts(sections, bytes)?;
    let mut symbols = Symbols::default();
    // Names may overlap, so without a bound a small file could hold gigabytes of them.
    let mut name_budget = bytes.len();
    for (index, symbol) in table.enumerate() {
        let name = table.symbol_name(LE, symbol).map_err(damaged)?;
        name_budget = name_budget.checked_sub(name.len()).ok_or_else(|| damaged("its symbol names overlap"))?;
        let Some(home) = table.symbol_section(LE, symbol, index).map_err(damaged)? else { continue };
        let section = sections.section(home).map_err(damaged)?;
        let name = String::from_utf8_lossy(name).into_owned();
        let kind = symbol.st_type();
        if kind == elf::STT_FUNC && symbol.st_other().0 & ENTRY_FLAG != 0 {
            let Recorded { layout, required_block } = layouts.remove(&home.0).unwrap_or_default();
            symbols.kernels.push(Kernel { symbol: name, parameters: None, layout, required_block });
        } else if (kind == elf::STT_OBJECT || kind.0 == SYMBOL_CUDA_OBJECT) && section_names.holds_variables(section) {
            symbols.add_global(Global { symbol: name, size: symbol.st_size(LE) as usize });
        }
    }
    Ok(Some(symbols))
}

/// The records that can be read, by the index of the section with the kernel's code.
fn layouts(sections: &Sections, bytes: &[u8]) -> Result<HashMap<usize, Recorded>, ImageError> {
    let mut layouts = HashMap::new();
    // Sections may overlap as names do.
    let mut budget = bytes.len();
    for section in sections.iter().filter(|section| section.sh_type(LE).0 == INFO_SECTION) {
        let records = contents(section, bytes)?;
        budget = budget.checked_sub(records.len()).ok_or_else(|| damaged("its .nv.info sections overlap"))?;
        layouts.extend(layout::recorded(records).map(|layout| (section.sh_info(LE) as usize, layout)));
    }
    Ok(layouts)
}

struct SectionNames<'a>(&'a [u8]);

impl<'a> SectionNames<'a> {
    fn new(sections: &Sections, bytes: &'a [u8]) -> Result<Self, ImageError> {
        let index = header(bytes)?.section_strings_index(LE, bytes).map_err(damaged)?;
        contents(sections.section(index).map_err(damaged)?, bytes).map(Self)
    }

    /// Other sections with objects hold shared memory, kernel parameters and the compiler's own constants.
    fn holds_variables(&self, section: &Section) -> bool {
        let name = self.0.get(section.sh_name(LE) as usize..).unwrap_or_default();
        name.starts_with(b".nv.global") || name.starts_with(b".nv.constant3")
    }
}
