//! Zipped Zarr stores, and NumPy's `.npz`.

use crate::support::*;
use spt_core::{Region, Source};
use std::io::Write;
use std::path::Path;

/// A zip archive of `members`, which are all deflated or all stored.
pub fn zip(members: &[(String, Vec<u8>)], deflates: bool) -> Vec<u8> {
    let mut archive = Vec::new();
    let mut directory = Vec::new();
    let words = |numbers: &[usize]| Vec::from_iter(numbers.iter().flat_map(|&n| (n as u32).to_le_bytes()));
    for (name, bytes) in members {
        let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        let packed = if deflates { encoder.finish().unwrap() } else { bytes.clone() };
        let method = [20, 0, 0, 0, if deflates { 8 } else { 0 }, 0];
        let sizes = words(&[0, crc32fast::hash(bytes) as usize, packed.len(), bytes.len(), name.len()]);
        let place = words(&[0, 0, archive.len()]);
        directory
            .extend([b"PK\x01\x02\x14\0", &method[..], &sizes, &[0, 0], &place, name.as_bytes()].concat());
        archive.extend([b"PK\x03\x04", &method[..], &sizes, name.as_bytes(), &packed].concat());
    }
    let end = words(&[0, members.len() * 0x1_0001, directory.len(), archive.len()]);
    [&archive, &directory, &b"PK\x05\x06"[..], &end, &[0, 0]].concat()
}

/// Every file under `folder`, with `prefix` before its path.
pub fn members(folder: &Path, prefix: &str) -> Vec<(String, Vec<u8>)> {
    let mut all = Vec::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        match entry.path().is_dir() {
            true => all.extend(members(&entry.path(), &format!("{name}/"))),
            false => all.push((name, std::fs::read(entry.path()).unwrap())),
        }
    }
    all.sort();
    all
}

#[test]
fn a_zipped_zarr_reads_as_its_folder_does() {
    let folder = Folder::new();
    let image = folder.export("a.zarr", source(counting::<u16>([2, 3, 5, 300, 2])));
    for store in [image, fixture("shards.zarr")] {
        let mut unzipped = open(&store);
        let expected = values(&unzipped);
        let has_pyramid = unzipped.take_pyramid().is_some();
        for (name, prefix, deflates) in [("a.ozx", "", false), ("a.zip", "scans/a.zarr/", true)] {
            let mut zipped = open(folder.put(name, zip(&members(&store, prefix), deflates)));
            assert_eq!(zipped.info(), unzipped.info());
            assert_eq!(values(&zipped), expected);
            assert_eq!(zipped.take_pyramid().is_some(), has_pyramid);
        }
    }
}

#[test]
fn of_members_with_one_name_the_last_counts_and_a_missing_chunk_is_fill() {
    let array = r#"{"zarr_format": 2, "shape": [1, 1, 4], "chunks": [1, 1, 2], "dtype": "|u1", "compressor": null,
                    "filters": null, "fill_value": 9, "order": "C"}"#;
    let members = [(".zarray", array.as_bytes()), ("0.0.0", &[1, 2]), ("0.0.0", &[3, 4])];
    let archive = zip(&members.map(|(name, bytes)| (name.into(), bytes.into())), false);
    let folder = Folder::new();
    assert_eq!(values(&open(folder.put("a.zip", archive))).flatten().to_vec(), [3.0, 4.0, 9.0, 9.0]);
}

#[test]
fn an_npz_offers_its_arrays_by_name() {
    let samples: Vec<u8> = (0..24).collect();
    let members = [
        ("density.npy".to_owned(), npy("|u1", false, &[2, 3, 4], &samples)),
        ("mask.npy".to_owned(), npy("|u1", true, &[4, 6], &samples)),
        ("names.npy".to_owned(), npy("<U3", false, &[2], &samples)),
        ("speed.npy".to_owned(), npy("<c8", false, &[1, 1, 3], &samples)),
    ];
    let folder = Folder::new();
    for deflates in [false, true] {
        let path = folder.put("a.npz", zip(&members[..3], deflates));
        let density = open(&path);
        assert_eq!((density.variable(), density.variables().len()), (Some("density"), 2));
        assert_eq!(values(&density), counting::<f64>([1, 2, 3, 4, 1]));
        let mask = open_with(&path, |options| options.variable = Some("mask".into())).unwrap();
        assert_eq!(values(&mask)[[0, 0, 1, 2, 0]], 9.0);
        assert_mentions(
            &refusal(folder.put("b.npz", zip(&members, deflates))),
            &["--var", "density", "speed"],
        );
    }
    let short = [("a.npy".to_owned(), npy("|u1", false, &[2, 3, 5], &samples))];
    assert_mentions(&refusal(folder.put("c.npz", zip(&short, true))), &["c.npz", "fewer samples"]);
    let other = [("a.txt".to_owned(), samples)];
    assert_mentions(&refusal(folder.put("d.zip", zip(&other, true))), &["d.zip", "unpack it first"]);
}

#[test]
fn a_stored_array_is_verified_in_whatever_order_it_is_read() {
    let shape = [16, 256, 256];
    let samples = Vec::from_iter((0..1 << 20).map(|i| (i % 251) as u8));
    let good = zip(&[("a.npy".into(), npy("|u1", false, &shape, &samples))], false);
    let mut bad = good.clone();
    bad[300_000] ^= 4;
    let folder = Folder::new();
    for (archive, is_good) in [(good, true), (bad, false)] {
        let path = folder.put("a.npz", archive);
        let backwards = Vec::from_iter(Region::whole(shape).tiles([1, 256, 256])).into_iter().rev().collect();
        for boxes in [backwards, Vec::from_iter(Region::whole(shape).tiles([16, 64, 256]))] {
            let input = open(&path);
            match boxes.into_iter().try_for_each(|region| read(&input, 0, 0, region).map(drop)) {
                Ok(()) => assert!(is_good),
                Err(message) => assert!(!is_good && message.contains("checksum"), "{message}"),
            }
        }
    }
}

#[test]
fn the_archives_of_numpy_and_zarr_are_read() {
    let ramp = ndarray::Array5::from_shape_fn((1, 2, 3, 4, 1), |(_, z, y, x, _)| (z + y + x) as f64);
    for name in ["stored.npz", "deflated.npz", "image.ozx"] {
        assert_eq!(values(&open(fixture(name))), ramp, "{name}");
    }
}
