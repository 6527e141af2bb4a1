//! What a folder can hold after a crash, from a journal of what was done to it.

use spt_io::faults::Operation;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub type Files = BTreeMap<PathBuf, Vec<u8>>;

pub fn read_files(folder: &Path) -> Files {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

/// Makes `folder` hold just `files`.
pub fn restore(folder: &Path, files: &Files) {
    read_files(folder).keys().for_each(|path| std::fs::remove_file(path).unwrap());
    files.iter().for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
}

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Resize(size) => file.resize(*size, 0),
            Self::Write(offset, bytes) => {
                file.resize(file.len().max(offset + bytes.len()), 0);
                file[*offset..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }
}

/// For each file, what is safe and the changes since.
pub struct Disk(BTreeMap<PathBuf, (Vec<u8>, Vec<Change>)>);

impl Disk {
    pub fn new(files: &Files) -> Self {
        Self(files.iter().map(|(path, bytes)| (path.clone(), (bytes.clone(), Vec::new()))).collect())
    }

    pub fn record(&mut self, path: &Path, operation: Operation<'_>) {
        let (safe, changes) = self.0.entry(path.into()).or_default();
        match operation {
            Operation::Write(offset, bytes) => changes.push(Change::Write(offset as usize, bytes.into())),
            Operation::Truncate(size) => changes.push(Change::Resize(size as usize)),
            Operation::Sync => changes.drain(..).for_each(|change| change.apply(safe)),
            Operation::Rename(to) => {
                let file = self.0.remove(path).unwrap();
                self.0.insert(to.into(), file);
            }
        }
    }

    /// What is left if the process is killed now, or was during its last write; and if the power fails, with none or
    /// only the last of the changes on the disk.
    pub fn aftermaths(&self) -> [Files; 4] {
        let torn = |changes: &[Change]| {
            let mut changes = changes.to_vec();
            if let Some(Change::Write(_, bytes)) = changes.last_mut() {
                bytes.truncate(bytes.len() / 2);
            }
            changes
        };
        type Survivors = fn(&[Change]) -> Vec<Change>;
        let survivors: [Survivors; 4] =
            [<[_]>::to_vec, torn, |_| Vec::new(), |changes| changes.last().cloned().into_iter().collect()];
        survivors.map(|survivors| {
            let after = |(safe, changes): &(Vec<u8>, Vec<Change>)| {
                let mut file = safe.clone();
                survivors(changes).iter().for_each(|change| change.apply(&mut file));
                file
            };
            self.0.iter().map(|(path, file)| (path.clone(), after(file))).collect()
        })
    }
}
