//! The disk cache: one file for each key, in a private folder. Every failure is a miss.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::Compiled;
use crate::entry::{self, Key};

const MAX_TOTAL_BYTES: u64 = 256 << 20;
const ENTRY_SUFFIX: &str = ".sgc";
const PARTIAL_SUFFIX: &str = ".sgc-partial";
/// A partial file this old was left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

pub struct Cache {
    directory: PathBuf,
    max_total_bytes: u64,
}

impl Cache {
    pub fn open() -> Option<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let directory = variable("SGC_CUDA_CACHE_DIR").or_else(|| {
            let xdg = variable("XDG_CACHE_HOME").filter(|path| path.is_absolute());
            Some(xdg.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("sgc-cuda"))
        })?;
        Self::at(std::path::absolute(directory).ok()?, MAX_TOTAL_BYTES)
    }

    fn at(directory: PathBuf, max_total_bytes: u64) -> Option<Self> {
        let usable = match fs::metadata(&directory) {
            Ok(folder) => folder.is_dir() && is_private(&folder),
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        usable.then_some(Self { directory, max_total_bytes })
    }

    pub fn into_directory(self) -> PathBuf {
        self.directory
    }

    pub fn read(&self, key: &Key) -> Option<Compiled> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let mut file = File::options().read(true).custom_flags(flags).open(self.path(key)).ok()?;
        file.metadata().ok().filter(|file| file.is_file() && is_private(file) && file.len() <= self.max_total_bytes)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let compiled = entry::decode(key, &bytes)?;
        // The time of change records the last use, since many systems keep no time of access.
        let _ = file.set_modified(SystemTime::now());
        Some(compiled)
    }

    pub fn write(&self, key: &Key, compiled: &Compiled) {
        let _ = self.try_write(key, &entry::encode(key, compiled));
    }

    /// It does not sync: the checksum catches an entry that a crash cut short.
    fn try_write(&self, key: &Key, entry: &[u8]) -> io::Result<()> {
        let Some(room_for_others) = self.max_total_bytes.checked_sub(entry.len() as u64) else { return Ok(()) };
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
        if !is_private(&fs::metadata(&self.directory)?) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        self.shrink_to(room_for_others)?;
        let prefix = format!("{key}.");
        let mut partial =
            tempfile::Builder::new().prefix(&prefix).suffix(PARTIAL_SUFFIX).tempfile_in(&self.directory)?;
        partial.write_all(entry)?;
        partial.persist(self.path(key))?;
        Ok(())
    }

    /// Deletes the entries that were used longest ago. The folder may hold other files, which stay.
    fn shrink_to(&self, most_bytes: u64) -> io::Result<()> {
        let mut entries = Vec::new();
        for item in fs::read_dir(&self.directory)?.flatten() {
            let name = item.file_name();
            let Some((key, suffix)) = name.to_str().and_then(|name| name.split_at_checked(2 * blake3::OUT_LEN)) else {
                continue;
            };
            let Some(file) = Key::from_hex(key).ok().and_then(|_| item.metadata().ok()).filter(Metadata::is_file)
            else {
                continue;
            };
            let used = file.modified()?;
            if suffix == ENTRY_SUFFIX {
                entries.push((used, file.len(), item.path()));
            } else if suffix.ends_with(PARTIAL_SUFFIX) && used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                let _ = fs::remove_file(item.path());
            }
        }
        entries.sort();
        let mut total = 0u64;
        for (_, bytes, path) in entries.iter().rev() {
            total = total.saturating_add(*bytes);
            if total > most_bytes {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.directory.join(format!("{key}{ENTRY_SUFFIX}"))
    }
}

/// An entry is code that will run, so nobody else may be able to write it.
fn is_private(item: &Metadata) -> bool {
    // SAFETY: geteuid takes nothing and cannot fail.
    item.uid() == unsafe { libc::geteuid() } && item.mode() & 0o022 == 0
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    use super::*;

    fn key(number: u8) -> Key {
        blake3::hash(&[number])
    }

    fn program(bytes: usize) -> Compiled {
        Compiled { ptx: vec![b'x'; bytes], ..Compiled::default() }
    }

    fn backdate(path: &Path, hours: u64) {
        File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
    }

    #[test]
    fn the_entry_used_longest_ago_goes_first() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().join("cache"), 3500).unwrap();
        for number in 0..3 {
            cache.write(&key(number), &program(1000));
            backdate(&cache.path(&key(number)), 9 - u64::from(number));
        }
        cache.read(&key(0)).unwrap();
        cache.write(&key(3), &program(1000));
        cache.write(&key(4), &program(4000));
        assert_eq!([0, 1, 2, 3, 4].map(|number| cache.read(&key(number)).is_some()), [true, false, true, true, false]);
    }

    #[test]
    fn only_its_own_files_are_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().join("cache"), 2000).unwrap();
        cache.write(&key(0), &program(1));
        let partial = |number| format!("{}.abc{PARTIAL_SUFFIX}", key(number));
        let files = [("notes.sgc".into(), 9), (format!("{}.txt", key(1)), 9), (partial(1), 0), (partial(2), 9)];
        let paths = files.map(|(name, hours): (String, u64)| {
            let path = cache.directory.join(name);
            fs::write(&path, [0; 5000]).unwrap();
            backdate(&path, hours);
            path
        });
        cache.write(&key(3), &program(1000));
        assert_eq!(paths.map(|path| path.exists()), [true, true, true, false]);
    }

    #[test]
    fn what_others_can_write_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().join("a/b"), 2000).unwrap();
        cache.write(&key(0), &program(1));
        let paths = [cache.directory.clone(), cache.path(&key(0))];
        assert_eq!(paths.each_ref().map(|path| fs::metadata(path).unwrap().mode() & 0o777), [0o700, 0o600]);
        paths.iter().for_each(|path| fs::set_permissions(path, PermissionsExt::from_mode(0o720)).unwrap());
        assert_eq!(cache.read(&key(0)), None);
        assert!(Cache::at(cache.directory, 2000).is_none());
    }
}
