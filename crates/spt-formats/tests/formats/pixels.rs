//! Reading all the channels of colour at once, and not reading what was never written.

use crate::support::*;
use spt_core::{Access, AnySample, Region, SampleType, Source, SourceExt, Voxels};

#[test]
fn pictures_too_large_to_hold_are_read_side_by_side_in_one_pass() {
    const SIZE: [usize; 2] = [1024, 1500];
    let folder = Folder::new();
    let pixels = |z: usize| Vec::from_iter((0..SIZE[0] * SIZE[1] * 3).map(|i| (i / 7 + z) as u8));
    for z in 0..2 {
        folder.put(&format!("{z}.png"), png(SIZE.map(|n| n as u32), png::ColorType::Rgb, &pixels(z)));
    }
    // A reader that came back to a row would keep the rows in a scratch file, which cannot be made.
    let options =
        |o: &mut spt_formats::InputOptions| (o.memory, o.scratch) = (8 << 20, folder.join("absent"));
    let input = open_with(folder.path(), options).unwrap();
    assert_eq!(input.access(), Access::InOrder);
    let whole = [pixels(0), pixels(1)];
    for band in input.info().region().tiles([input.parallel_slices(), 100, SIZE[1]]) {
        let ([nz, ny, _], row) = (band.shape(), SIZE[1] * 3);
        let mut voxels = Voxels::zeros(SampleType::U8, [nz, ny, row]);
        input.read_interleaved(0, band, voxels.as_mut()).unwrap();
        let expected = band.range(0).map(|z| &whole[z][band.start[1] * row..band.end[1] * row]);
        assert!(voxels.bytes() == expected.collect::<Vec<_>>().concat(), "{band}");
    }
}

#[test]
fn the_unwritten_chunks_of_a_zarr_are_known_to_be_its_fill() {
    let folder = Folder::new();
    let description = r#"{"zarr_format": 2, "shape": [4, 4, 8], "chunks": [4, 4, 4], "dtype": "|u1",
        "compressor": null, "filters": null, "fill_value": 7, "order": "C"}"#;
    folder.put("a.zarr/.zarray", description);
    folder.put("a.zarr/0.0.1", [7; 64]);
    let input = open(folder.join("a.zarr"));
    assert_eq!(input.constant_in(0, 0, Region::new(0..4, 1..3, 0..4)), Some(AnySample::new(7u8)));
    assert_eq!(input.constant_in(0, 0, Region::new(0..4, 1..3, 0..5)), None);
}

#[cfg(target_os = "linux")]
#[test]
fn the_holes_of_a_sparse_file_are_known_to_be_zero_until_it_is_cut_short() {
    use std::os::unix::fs::FileExt;
    let folder = Folder::new();
    let header = npy("|u1", false, &[16, 2048, 2048], &[]);
    let file = std::fs::File::options().write(true).open(folder.put("a.npy", &header)).unwrap();
    file.set_len(header.len() as u64 + (64 << 20)).unwrap();
    file.write_all_at(&[1], header.len() as u64 + (32 << 20) + 5).unwrap();
    let input = open(folder.join("a.npy"));
    let known = |z| input.constant_in(0, 0, Region::new(z, 0..100, 0..100));
    let zero = Some(AnySample::new(0u8));
    assert_eq!([known(2..7), known(2..9), known(10..16)], [zero, None, zero]);
    file.set_len(48 << 20).unwrap();
    assert_eq!(known(10..16), None);
}
