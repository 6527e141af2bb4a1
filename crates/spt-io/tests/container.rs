//! Commits are atomic, and tables give back their rows.

use spt_io::{
    ByteSource, ByteStore, Codec, Container, ContainerWriter, Format, MappedBytes, RecordRef, Table,
};
use std::io;
use std::sync::{Arc, Mutex};

const FORMAT: Format = Format { kind: *b"test", version: 1, features: 0 };

/// A disk that remembers what a crash could leave after each write.
#[derive(Default)]
struct Disk(Mutex<DiskState>);

#[derive(Default)]
struct DiskState {
    bytes: Vec<u8>,
    synced: Vec<u8>,
    crashes: Vec<Vec<u8>>,
}

fn put(bytes: &mut Vec<u8>, offset: u64, new: &[u8]) {
    let range = offset as usize..offset as usize + new.len();
    bytes.resize(bytes.len().max(range.end), 0);
    bytes[range].copy_from_slice(new);
}

impl ByteSource for Disk {
    fn name(&self) -> &str {
        "disk"
    }

    fn size(&self) -> io::Result<u64> {
        self.0.lock().unwrap().bytes.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.lock().unwrap().bytes.read_at(offset, buffer)
    }
}

impl ByteStore for Disk {
    fn write_at(&self, offset: u64, new: &[u8]) -> io::Result<()> {
        let state = &mut *self.0.lock().unwrap();
        // This write may be torn, and those since the last sync may be lost.
        for (earlier, len) in [&state.bytes, &state.synced]
            .into_iter()
            .flat_map(|earlier| [(earlier, new.len() / 2), (earlier, new.len())])
        {
            state.crashes.push(earlier.clone());
            put(state.crashes.last_mut().unwrap(), offset, &new[..len]);
        }
        put(&mut state.bytes, offset, new);
        Ok(())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.0.lock().unwrap().bytes.truncate(size as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let state = &mut *self.0.lock().unwrap();
        state.synced = state.bytes.clone();
        Ok(())
    }
}

fn commit_number(writer: &mut ContainerWriter, number: u8) {
    let record = writer.append(Codec::RAW, &[number; 100]).unwrap();
    writer.commit(zerocopy::IntoBytes::as_bytes(&record)).unwrap();
}

fn committed_number(bytes: Arc<dyn ByteSource>) -> u8 {
    let container = Container::open(bytes, FORMAT).unwrap();
    let record: RecordRef = zerocopy::FromBytes::read_from_bytes(&container.root).unwrap();
    container.records.read(record).unwrap()[0]
}

#[test]
fn a_crash_at_any_write_leaves_this_commit_or_the_last() {
    let disk = Arc::new(Disk::default());
    let mut writer = ContainerWriter::create(disk.clone(), FORMAT, 1).unwrap();
    commit_number(&mut writer, 0);
    for number in 1..6 {
        if number == 3 {
            writer = ContainerWriter::resume(disk.clone(), &Container::open(disk.clone(), FORMAT).unwrap())
                .unwrap();
        }
        disk.0.lock().unwrap().crashes.clear();
        commit_number(&mut writer, number);
        let state = disk.0.lock().unwrap();
        assert!(
            state
                .crashes
                .iter()
                .all(|crash| (number - 1..=number).contains(&committed_number(Arc::new(crash.clone()))))
        );
        assert_eq!(committed_number(Arc::new(state.synced.clone())), number);
    }
}

#[test]
fn damage_to_one_slot_does_not_bring_back_an_older_commit() {
    let disk = Arc::new(Disk::default());
    let mut writer = ContainerWriter::create(disk.clone(), FORMAT, 1).unwrap();
    (0..2).for_each(|number| commit_number(&mut writer, number));
    for slot in [512, 1024] {
        let mut bytes = disk.0.lock().unwrap().bytes.clone();
        bytes[slot] ^= 4;
        assert_eq!(committed_number(Arc::new(bytes)), 1);
    }
}

#[test]
fn another_kind_a_newer_version_and_an_unknown_feature_are_refused_by_name() {
    let cases = [
        (Format { kind: *b"wvt ", ..FORMAT }, "this is a .wvt file, not a .test file"),
        (
            Format { version: 2, ..FORMAT },
            "version 2 with features 0x0, from a newer release, is not supported",
        ),
        (
            Format { features: 4, ..FORMAT },
            "version 1 with features 0x4, from a newer release, is not supported",
        ),
    ];
    for (format, message) in cases {
        let disk = Arc::new(Disk::default());
        commit_number(&mut ContainerWriter::create(disk.clone(), format, 1).unwrap(), 0);
        assert_eq!(Container::open(disk, FORMAT).err().unwrap().to_string(), format!("disk: {message}"));
    }
}

#[test]
fn a_table_keeps_its_rows_however_they_arrive() {
    let folder = tempfile::tempdir().unwrap();
    let file = Arc::new(spt_io::FileBytes::lock(&folder.path().join("table")).unwrap());
    let (mut writer, mut table, mut rows) =
        (ContainerWriter::create(file, FORMAT, 1).unwrap(), Table::<u32>::default(), 0);
    for count in [1, 1, 1, 5, 0, 2039, 1, 1, 5000, 3] {
        table.extend(&mut writer, (rows..rows + count).collect()).unwrap();
        rows += count;
        assert!(table.has_rows(rows as usize));
        assert!(table.read_from(&writer.records().unwrap(), 0).unwrap().into_iter().eq(0..rows));
    }
}

#[test]
fn a_memory_map_reads_as_the_file_does() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mapped");
    commit_number(
        &mut ContainerWriter::create(Arc::new(spt_io::FileBytes::lock(&path).unwrap()), FORMAT, 1).unwrap(),
        9,
    );
    // SAFETY: the file is this test's own, and nothing writes it again.
    let map = MappedBytes::open(&path, unsafe { spt_io::MayMap::promise() }).unwrap();
    assert_eq!(committed_number(Arc::new(map)), 9);
}
