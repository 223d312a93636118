//! Reads a program's source and every header that it may include.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::includes::{self, Include};
use crate::{MAX_SOURCE_BYTES, text};

/// Where NVRTC looks for headers.
pub struct Search<'a> {
    /// Matched by their exact names, before any folder.
    pub in_memory: &'a [(String, Vec<u8>)],
    pub pre_includes: &'a [PathBuf],
    pub user_folders: &'a [PathBuf],
    pub toolkit_folders: &'a [PathBuf],
    /// Whether quotes look beside the including file.
    pub beside_includer: bool,
}

/// The source, or a header that is not the toolkit's.
struct UserFile {
    path: PathBuf,
    text: Vec<u8>,
    on_disk: bool,
    /// The includes that lead to a user's file on disk, and the path of each.
    links: Vec<(Include, PathBuf)>,
    /// The other includes, and whether the toolkit has each.
    foreign: Vec<(Include, bool)>,
}

/// A part of a file, and the text that takes its place. The part's line ends stay.
pub type Edit = (Range<usize>, Vec<u8>);

/// Names and texts.
pub type Headers = Vec<(Vec<u8>, Vec<u8>)>;

/// A file over the size limit. NVRTC gets an `#error` in its place, which counts only if the include is reached.
pub struct Oversized {
    /// As the include spells it.
    name: PathBuf,
    pub path: PathBuf,
    pub bytes: u64,
}

fn oversized_mark(index: usize) -> String {
    format!("sgc_file_{index}_is_too_large")
}

pub struct Sources {
    /// The source comes first.
    files: Vec<UserFile>,
    /// NVRTC would misread a file on disk, so all of them go to it from memory.
    misread: bool,
    oversized: Vec<Oversized>,
    /// Of each file found, with its path and the name that found it. `None` if more than these decide the output.
    pub digest: Option<blake3::Hash>,
}

impl Sources {
    pub fn read(path: &Path, source: &[u8], search: &Search) -> Self {
        let mut walk = Walk {
            search,
            files: Vec::new(),
            misread: false,
            oversized: Vec::new(),
            hasher: blake3::Hasher::new(),
            predictable: true,
            paths: HashMap::new(),
            identities: HashMap::new(),
            pending: Vec::new(),
        };
        walk.add_user_file(path, source.to_vec(), false);
        for (name, text) in search.in_memory {
            walk.add_user_file(name.as_ref(), text.clone(), false);
        }
        for name in search.pre_includes {
            walk.look_up(name, Some(Path::new("")), false);
        }
        while let Some(includer) = walk.pending.pop() {
            walk.follow(includer);
        }
        // A whole program's `std` is NVIDIA's library, which it does not include by name.
        if walk.files.iter().any(|file| memchr::memmem::find(&file.text, b"std").is_some()) {
            walk.look_up(Path::new("cuda/std/__cccl/version.h"), None, true);
        }
        let digest = walk.predictable.then(|| walk.hasher.finalize());
        Self { digest, files: walk.files, misread: walk.misread, oversized: walk.oversized }
    }

    /// The file for whose size a compile failed, if any.
    pub fn oversized_in(&self, log: &str) -> Option<&Oversized> {
        self.oversized.iter().enumerate().find(|(index, _)| log.contains(&oversized_mark(*index))).map(|(_, file)| file)
    }

    pub fn user_texts(&self) -> impl Iterator<Item = &[u8]> {
        self.files.iter().map(|file| &file.text[..])
    }

    pub fn user_paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| &*file.path)
    }

    /// Each include that leads to no file of the user's, with its file's index and whether the toolkit has it.
    pub fn foreign_includes(&self) -> impl Iterator<Item = (usize, &Include, bool)> {
        let files = self.files.iter().enumerate();
        files.flat_map(|(index, file)| file.foreign.iter().map(move |(include, found)| (index, include, *found)))
    }

    /// For each file, whether it is in memory or lies beside such a file that includes it. The others may be a library's.
    pub fn own_files(&self) -> Vec<bool> {
        let lies_beside = |includer: &UserFile, (include, path): &(Include, PathBuf)| {
            include.quoted && *path == folder_of(&includer.path).join(OsStr::from_bytes(&include.name))
        };
        let links = self.links().filter(|&(from, _, link)| lies_beside(&self.files[from], link));
        spread(self.files.iter().map(|file| !file.on_disk).collect(), links.map(|(from, to, _)| (from, to)).collect())
    }

    pub fn has_in_memory(&self, name: &str) -> bool {
        self.files.iter().any(|file| !file.on_disk && file.path == Path::new(name))
    }

    /// Whether an include of this name leads to a file of the user's.
    pub fn has_on_disk(&self, name: &str) -> bool {
        self.files.iter().flat_map(|file| &file.links).any(|(include, _)| include.name == name.as_bytes())
    }

    /// Each link, after the indexes of its two files.
    fn links(&self) -> impl Iterator<Item = (usize, usize, &(Include, PathBuf))> {
        let indexes: HashMap<&Path, usize> = self.user_paths().zip(0..).collect();
        let links = self.files.iter().enumerate().flat_map(|(from, file)| file.links.iter().map(move |it| (from, it)));
        links.filter_map(move |(from, link)| Some((from, *indexes.get(&*link.1)?, link)))
    }

    /// The source and the headers to give NVRTC, after the edits for each file.
    pub fn edited(&self, mut edits: Vec<Vec<Edit>>) -> (Vec<u8>, Headers) {
        edits.resize(self.files.len(), Vec::new());
        let differs = self.files.iter().zip(&edits).map(|(file, it)| self.misread || !file.on_disk || !it.is_empty());
        let from_memory = spread(differs.collect(), self.links().map(|(from, to, _)| (to, from)).collect());
        for (from, _, link) in self.links().filter(|&(_, to, _)| from_memory[to]) {
            edits[from].extend(spell_path(link));
        }
        let files = self.files.iter().zip(edits).enumerate().filter(|(index, _)| from_memory[*index]);
        let mut texts = files.map(|(_, (file, edits))| {
            let mut text = apply(&file.text, edits);
            // NVRTC may read the file too, and then seeks its lines in this text. It crashes if the text ends first.
            if file.on_disk {
                text.resize(text.len() + 2 * file.text.len(), b'\n');
            }
            (&file.path, text)
        });
        let source = texts.next().map(|(_, text)| text).unwrap_or_default();
        let refusals = self.oversized.iter().enumerate();
        let refusals = refusals.map(|(index, file)| (&file.name, format!("#error {}\n", oversized_mark(index)).into()));
        (source, texts.chain(refusals).map(|(name, text)| (name.as_os_str().as_bytes().to_vec(), text)).collect())
    }
}

/// Marks all that the marked reach along these edges.
fn spread(mut marked: Vec<bool>, edges: Vec<(usize, usize)>) -> Vec<bool> {
    while edges.iter().filter(|&&(from, to)| marked[from] && !std::mem::replace(&mut marked[to], true)).count() > 0 {}
    marked
}

/// A header in memory is found by its exact name alone, so an include of a file has to spell its path.
fn spell_path((include, path): &(Include, PathBuf)) -> Option<Edit> {
    let path = path.as_os_str().as_bytes();
    let (open, close) = [(b'"', b'"'), (b'<', b'>')].into_iter().find(|(_, close)| !path.contains(close))?;
    (text::is_one_line(path) && !path.contains(&0xFF))
        .then(|| (include.span.clone(), [&[open], path, &[close]].concat()))
}

fn apply(original: &[u8], mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|(span, _)| span.start);
    let (mut text, mut copied) = (Vec::new(), 0);
    for (span, replacement) in edits {
        if let Some(between) = original.get(copied..span.start) {
            text.extend([between, &replacement].concat());
            text.extend(original[span.clone()].iter().filter(|&&byte| byte == b'\n'));
            copied = span.end;
        }
    }
    text.extend(&original[copied..]);
    text
}

/// A file whose includes are still to be looked up.
struct Includer {
    folder: PathBuf,
    includes: Vec<Include>,
    /// Its index, unless it is the toolkit's.
    user_file: Option<usize>,
}

/// A file on disk, under the first path that led to it.
#[derive(Clone)]
struct Known {
    path: PathBuf,
    number: usize,
    in_toolkit: bool,
    bytes: u64,
}

struct Walk<'a> {
    search: &'a Search<'a>,
    files: Vec<UserFile>,
    misread: bool,
    oversized: Vec<Oversized>,
    hasher: blake3::Hasher,
    predictable: bool,
    paths: HashMap<std::ffi::OsString, Option<Known>>,
    /// By the device and inode of a file and of its folder. Paths alone never end in a cycle through `..`.
    identities: HashMap<[u64; 4], Known>,
    pending: Vec<Includer>,
}

impl Walk<'_> {
    fn follow(&mut self, includer: Includer) {
        for include in includer.includes {
            if self.search.in_memory.iter().any(|(name, _)| name.as_bytes() == include.name) {
                continue;
            }
            let beside = (include.quoted && self.search.beside_includer).then_some(&*includer.folder);
            let found = self.look_up(OsStr::from_bytes(&include.name).as_ref(), beside, includer.user_file.is_none());
            match (includer.user_file, found) {
                (Some(index), Some(found)) if !found.in_toolkit => self.files[index].links.push((include, found.path)),
                (Some(index), found) => self.files[index].foreign.push((include, found.is_some())),
                (None, _) => {}
            }
        }
    }

    /// The first match. The later ones count too, because `#include_next` reaches them.
    fn look_up(&mut self, name: &Path, beside: Option<&Path>, beside_toolkit: bool) -> Option<Known> {
        let user = self.search.user_folders.iter().map(|folder| (&**folder, false));
        let toolkit = self.search.toolkit_folders.iter().map(|folder| (&**folder, true));
        let folders = beside.map(|folder| (folder, beside_toolkit)).into_iter().chain(user).chain(toolkit);
        let mut first = None;
        self.hash(name.as_os_str().as_bytes());
        for (folder, in_toolkit) in folders {
            let found = self.visit(folder.join(name), in_toolkit && (name.is_relative() || beside_toolkit));
            self.hash(&found.as_ref().map_or(0, |known| known.number).to_le_bytes());
            first = first.or(found);
        }
        match first {
            Some(Known { path, bytes, .. }) if bytes > MAX_SOURCE_BYTES as u64 => {
                if self.oversized.iter().all(|file| file.name.as_os_str() != name.as_os_str()) {
                    self.oversized.push(Oversized { name: name.to_owned(), path, bytes });
                }
                None
            }
            first => first,
        }
    }

    fn visit(&mut self, path: PathBuf, in_toolkit: bool) -> Option<Known> {
        if let Some(known) = self.paths.get(path.as_os_str()) {
            return known.clone();
        }
        let known = match fs::metadata(&path) {
            Ok(file) if file.is_dir() => None,
            Ok(file) => self.identify(&path, &file, in_toolkit).or_else(|| self.give_up()),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
            Err(_) => self.give_up(),
        };
        self.paths.insert(path.into(), known.clone());
        known
    }

    fn give_up(&mut self) -> Option<Known> {
        self.predictable = false;
        None
    }

    fn identify(&mut self, path: &Path, file: &Metadata, in_toolkit: bool) -> Option<Known> {
        let folder = fs::metadata(folder_of(path).join(".")).ok()?;
        let identity = [file.dev(), file.ino(), folder.dev(), folder.ino()];
        if let Some(known) = self.identities.get(&identity) {
            return Some(known.clone());
        }
        if !file.is_file() {
            return None;
        }
        let known = Known { path: path.to_owned(), number: self.identities.len() + 1, in_toolkit, bytes: file.len() };
        if known.bytes > MAX_SOURCE_BYTES as u64 {
            self.predictable = false;
            return Some(known);
        }
        let saved = fs::read(path).ok()?;
        let prepared = text::prepare(&saved).ok()?;
        if in_toolkit {
            // What the toolkit's macros compute are its own files, which change only along with the rest of it.
            self.note(path, &prepared, None);
        } else {
            self.misread |= text::needs_preparing(&saved, &prepared);
            self.add_user_file(path, prepared.into_owned(), true);
        }
        self.identities.insert(identity, known.clone());
        Some(known)
    }

    fn add_user_file(&mut self, path: &Path, text: Vec<u8>, on_disk: bool) {
        self.note(path, &text, Some(self.files.len()));
        self.files.push(UserFile { path: path.to_owned(), text, on_disk, links: Vec::new(), foreign: Vec::new() });
    }

    fn note(&mut self, path: &Path, text: &[u8], user_file: Option<usize>) {
        self.hash(path.as_os_str().as_bytes());
        self.hash(text);
        let scan = includes::scan(text);
        self.predictable &= user_file.is_none() || !scan.unpredictable;
        self.pending.push(Includer { folder: folder_of(path).to_owned(), includes: scan.includes, user_file });
    }

    fn hash(&mut self, bytes: &[u8]) {
        self.hasher.update(&bytes.len().to_le_bytes()).update(bytes);
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
