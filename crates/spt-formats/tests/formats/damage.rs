//! A flipped bit under a checksum gives an error, or changes no voxel.

use crate::archives::{members, zip};
use crate::support::*;
use spt_core::{Region, Source};
use std::io::Write;
use std::ops::Range;
use std::path::Path;

/// Smooth enough to have long matches, which damage turns into a stream of another length.
fn samples(count: usize) -> Vec<u8> {
    (0..count).map(|i| ((i % 40) * (i / 400 % 7) / 9) as u8).collect()
}

/// Flips about 150 bits in the `part` of `file`, one at a time, and reads `input` whole.
fn assert_damage_is_noticed(input: &Path, file: &Path, part: impl Fn(usize) -> Range<usize>) {
    let good = std::fs::read(file).unwrap();
    let expected = try_values(&open(input)).unwrap();
    let part = part(good.len());
    let mut refusals = 0;
    for bit in (8 * part.start..8 * part.end).step_by((8 * part.len() / 150) | 1) {
        let mut bad = good.clone();
        bad[bit / 8] ^= 1 << (bit % 8);
        std::fs::write(file, bad).unwrap();
        match open_with(input, |_| {}).and_then(|input| try_values(&input)) {
            Ok(found) => assert!(found == expected, "bit {bit} of {}", file.display()),
            Err(message) => {
                assert_mentions(&message, &[&input.to_string_lossy()]);
                refusals += 1;
            }
        }
    }
    assert!(refusals > 20, "{}", file.display());
}

#[test]
fn a_damaged_stream_is_noticed() {
    let data = samples(4 * 30 * 40);
    let nrrd =
        |encoding| format!("NRRD0004\ntype: uchar\ndimension: 3\nsizes: 40 30 4\nencoding: {encoding}\n\n");
    let meta = "ObjectType = Image\nNDims = 3\nDimSize = 40 30 4\nCompressedData = True\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n";
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    zlib.write_all(&data).unwrap();
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(&data).unwrap();
    let array = [("a.npy".to_owned(), npy("|u1", false, &[4, 30, 40], &data))];
    let folder = Folder::new();
    for (name, header, stream) in [
        ("gzip.nrrd", nrrd("gzip"), gzip(&data)),
        ("bzip2.nrrd", nrrd("bzip2"), bzip2.finish().unwrap()),
        ("zlib.mha", meta.into(), zlib.finish().unwrap()),
        ("a.nii.gz", String::new(), gzip(&nifti(&[40, 30, 4], &data))),
        ("a.png", String::new(), png([40, 40], png::ColorType::Rgb, &data)),
        ("deflated.npz", String::new(), zip(&array, true)),
        ("stored.npz", String::new(), zip(&array, false)),
    ] {
        let path = folder.put(name, [header.as_bytes(), &stream].concat());
        assert_damage_is_noticed(&path, &path, |len| header.len()..len);
    }
}

#[test]
fn a_damaged_chunk_is_noticed() {
    let folder = Folder::new();
    let volume = ndarray::Array5::from_shape_vec((1, 4, 30, 40, 1), samples(4800)).unwrap();
    let store = folder.export("a.zarr", source(volume));
    assert_damage_is_noticed(&store, &store.join("0/c/0/0/0/0"), |len| 0..len);

    let array = r#"{"zarr_format": 2, "shape": [4, 3, 4], "chunks": [1, 3, 4], "dtype": "|u1", "fill_value": 0,
                    "compressor": {"id": "gzip", "level": 1}, "filters": null, "order": "C"}"#;
    folder.put("b.zarr/.zarray", array);
    (0..4).for_each(|z| drop(folder.put(&format!("b.zarr/{z}.0.0"), gzip(&[z + 1; 12]))));
    // The directory of an archive has no checksum, and a chunk that loses its name must not become fill.
    let archive = folder.put("b.zip", zip(&members(&folder.join("b.zarr"), ""), false));
    assert_damage_is_noticed(&archive, &archive, |len| len - 230..len);
    assert_damage_is_noticed(&folder.join("b.zarr"), &folder.join("b.zarr/2.0.0"), |len| 0..len);
}

#[test]
fn a_long_stream_is_verified_whichever_channel_is_read_and_in_any_order() {
    let header = "NRRD0004\ntype: uchar\ndimension: 4\nsizes: 2 200 200 8\nkinds: vector domain domain domain\nencoding: gzip\n\n";
    // Damage can also make a stream longer than its samples.
    let mut stream = gzip(&samples(2 * 200 * 200 * 8 + 5000));
    let checksum = stream.len() - 8;
    stream[checksum] ^= 1;
    let folder = Folder::new();
    let path = folder.put("a.nrrd", [header.as_bytes(), &stream].concat());
    for is_backwards in [false, true] {
        let input = open(&path);
        let mut slices: Vec<Region> = input.info().region().tiles([1, 200, 200]).collect();
        if is_backwards {
            slices.reverse();
        }
        let outcome = slices.into_iter().try_for_each(|slice| read(&input, 0, 0, slice).map(drop));
        assert_mentions(&outcome.unwrap_err(), &["a.nrrd", "checksum"]);
    }
}
