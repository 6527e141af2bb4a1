//! An input that is rewritten once it has been opened gives an error, never a mixture.

use crate::support::*;
use spt_core::{Source, SourceExt};
use spt_formats::Input;
use std::path::Path;
use std::time::Duration;

/// Gives `path` other bytes, later than any clock's last tick.
fn rewrite(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    std::thread::sleep(Duration::from_millis(30));
    let mut bytes = std::fs::read(path).unwrap();
    change(&mut bytes);
    std::fs::write(path, bytes).unwrap();
}

fn change_last_byte(bytes: &mut Vec<u8>) {
    let last = bytes.pop().unwrap();
    bytes.push(last ^ 1);
}

#[track_caller]
fn assert_changed(input: &mut Input, name: &str) {
    assert_mentions(&try_values(input).unwrap_err(), &[name, "changed while it was being read"]);
}

#[test]
fn a_file_that_is_rewritten_cut_or_grown_is_named() {
    let folder = Folder::new();
    let changes: [fn(&mut Vec<u8>); 3] =
        [change_last_byte, |bytes| bytes.truncate(50), |bytes| bytes.push(0)];
    for (number, change) in changes.into_iter().enumerate() {
        for ending in ["npy", "nrrd", "tif", "nc", "vti"] {
            let name = format!("a{number}.{ending}");
            let path = folder.export(&name, source(counting::<f32>([1, 3, 4, 5, 1])));
            let mut input = open(&path);
            rewrite(&path, change);
            assert_changed(&mut input, &name);
        }
    }
}

#[test]
fn a_file_of_a_series_or_a_data_file_is_named_though_it_was_not_open() {
    let folder = Folder::new();
    for step in 0..3 {
        folder.put(&format!("run/s{step}.npy"), npy("|u1", false, &[2, 2, 2], &[step; 8]));
        folder.put(&format!("d{step}.raw"), [step; 4]);
    }
    let header =
        "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 3\nencoding: raw\ndata file: d%d.raw 0 2 1\n";
    for (input, file) in [(folder.join("run"), "run/s2.npy"), (folder.put("a.nhdr", header), "d1.raw")] {
        let mut before = open(&input);
        rewrite(&folder.join(file), change_last_byte);
        // An input that is opened afterwards reads the new version, while the other is still open.
        let after = open(&input);
        assert_changed(&mut before, &folder.join(file).to_string_lossy());
        try_values(&after).unwrap();
    }
    let mut series = open(folder.join("run"));
    std::fs::remove_file(folder.join("run/s1.npy")).unwrap();
    assert_changed(&mut series, "s1.npy");
}

#[test]
fn a_zarr_chunk_that_is_rewritten_or_removed_is_named() {
    let folder = Folder::new();
    let store = folder.export("a.zarr", source(counting::<u8>([2, 2, 3, 4, 1])));
    let chunk = store.join("0/c/1/0/0/0");
    let mut input = open(&store);
    let other = std::fs::read(store.join("0/c/0/0/0/0")).unwrap();
    rewrite(&chunk, |bytes| *bytes = other);
    assert_changed(&mut input, &chunk.to_string_lossy());

    let mut input = open(&store);
    std::thread::sleep(Duration::from_millis(30));
    std::fs::remove_dir_all(store.join("0/c/1")).unwrap();
    assert_eq!(input.constant_in(1, 0, input.info().region()), None);
    assert_changed(&mut input, &chunk.to_string_lossy());
}

#[test]
fn an_older_zarr_that_is_moved_into_place_is_noticed() {
    let folder = Folder::new();
    let [older, store] =
        ["older.zarr", "a.zarr"].map(|name| folder.export(name, source(counting::<u8>([2, 2, 3, 4, 1]))));
    let mut input = open(&store);
    std::fs::rename(&store, folder.join("aside.zarr")).unwrap();
    std::fs::rename(older, &store).unwrap();
    assert_changed(&mut input, "a.zarr");
}
