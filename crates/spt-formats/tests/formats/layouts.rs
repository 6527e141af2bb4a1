//! Any box of any layout holds the same voxels.

use crate::support::*;
use ndarray::{Array5, s};
use proptest::prelude::*;
use spt_core::{Access, ReadError, Region, Source, SourceExt};

/// Checks `boxes`, which are drawn from unit intervals, in the order given.
fn assert_boxes(input: &impl Source, expected: &Array5<f64>, boxes: &[[f64; 8]]) {
    let (steps, nz, ny, nx, channels) = expected.dim();
    for draw in boxes {
        let pick = |i: usize, len: usize| (draw[i] * len as f64) as usize;
        let range =
            |i: usize, len| pick(i, len).min(pick(i + 1, len))..pick(i, len).max(pick(i + 1, len)) + 1;
        let (step, channel, region) =
            (pick(6, steps), pick(7, channels), Region::new(range(0, nz), range(2, ny), range(4, nx)));
        input.prefetch(step, channel, region);
        let wanted = expected.slice(s![step, .., .., .., channel]).slice_move(region.slice());
        assert_eq!(read(input, step, channel, region).unwrap(), wanted);
    }
}

fn boxes() -> impl Strategy<Value = Vec<[f64; 8]>> {
    prop::collection::vec(prop::array::uniform8(0.0..1.0), 8)
}

proptest! {
    #![proptest_config(crate::seeded(48))]

    #[test]
    fn strides_streams_and_chunks_serve_any_box_in_any_order_of_axes(
        shape in prop::array::uniform5(1usize..6),
        chunk in prop::array::uniform5(1usize..5),
        order in Just(vec![0, 1, 2, 3, 4]).prop_shuffle(),
        boxes in boxes(),
    ) {
        let (folder, expected) = (Folder::new(), counting::<f64>(shape));
        let stored = expected.view().permuted_axes(<[usize; 5]>::try_from(&order[..]).unwrap());
        let encode = |values: &mut dyn Iterator<Item = &f64>| -> Vec<u8> {
            values.flat_map(|&value| (value as u16).to_be_bytes()).collect()
        };
        let sizes: String = stored.shape().iter().rev().map(|len| format!(" {len}")).collect();
        let header = format!("NRRD0004\ntype: ushort\ndimension: 5\nsizes:{sizes}\nendian: big\nencoding: gzip\n\n");
        folder.put("c.npy", npy(">u2", false, stored.shape(), &encode(&mut stored.iter())));
        folder.put("f.npy", npy(">u2", true, stored.shape(), &encode(&mut stored.t().iter())));
        folder.put("z.nrrd", [header.into_bytes(), gzip(&encode(&mut stored.iter()))].concat());
        let array = serde_json::json!({
            "zarr_format": 2, "shape": stored.shape(), "chunks": chunk, "dtype": ">u2", "order": "C",
            "compressor": null, "filters": null, "fill_value": 0,
        });
        folder.put("a.zarr/.zarray", array.to_string());
        for (index, part) in ndarray::indices([0, 1, 2, 3, 4].map(|d| stored.shape()[d].div_ceil(chunk[d]))).into_iter().map(|index| {
            let index: [usize; 5] = index.into();
            let at = |within: [usize; 5]| stored.get([0, 1, 2, 3, 4].map(|d| index[d] * chunk[d] + within[d]));
            (index, Array5::from_shape_fn(chunk, |within| at(within.into()).copied().unwrap_or(0.0)))
        }) {
            folder.put(&format!("a.zarr/{}", index.map(|i| i.to_string()).join(".")), encode(&mut part.iter()));
        }
        let axes: String = order.iter().map(|&d| ['t', 'z', 'y', 'x', 'c'][d]).collect();
        for name in ["c.npy", "f.npy", "z.nrrd", "a.zarr"] {
            assert_boxes(&open_with(folder.join(name), |o| o.axes = axes.parse().ok()).unwrap(), &expected, &boxes);
        }
    }

    #[test]
    fn the_files_of_the_reference_libraries_serve_any_box(boxes in boxes()) {
        for name in ["earliest.h5", "latest.h5", "shards.zarr", "lzw.tif", "zlib.tif", "packbits.tif", "zlib.vti", "lz4.vti", "lzma.vti"] {
            let input = open(fixture(name));
            let (steps, [nz, ny, nx]) = (input.info().steps, input.info().shape);
            prop_assert!(nz > 1 && [ny, nx] == [18, 20]);
            assert_boxes(&input, &Array5::from_shape_fn((steps, nz, ny, nx, 1), |(t, z, y, x, _)| (t + z + y + x) as f64), &boxes);
        }
    }
}

#[test]
fn boxes_with_wide_gaps_or_of_many_buffers_are_read_right() {
    let (folder, shape) = (Folder::new(), [1, 3, 70, 5000, 1]);
    let boxes = [
        [0.0, 0.9, 0.1, 0.9, 0.5, 0.501, 0.0, 0.0],
        [0.0, 0.9, 0.0, 0.999, 0.0, 0.9999, 0.0, 0.0],
        [0.4, 0.9, 0.0, 0.9, 0.1, 0.9, 0.0, 0.0],
    ];
    assert_boxes(&open(folder.export("a.nc", source(counting::<f32>(shape)))), &counting(shape), &boxes);
}

#[test]
fn an_input_whose_chunks_do_not_fit_states_its_whole_need() {
    let folder = Folder::new();
    let array = r#"{"zarr_format": 2, "shape": [4, 2048, 2048], "chunks": [4, 2048, 2048], "dtype": "|u1",
        "order": "C", "compressor": null, "filters": null, "fill_value": 0}"#;
    let path = folder.put("a.zarr/.zarray", array).with_file_name("");
    let corner = Region::whole([1; 3]);
    let starved = open_with(&path, |o| o.memory = 8 << 20).unwrap();
    let needed = starved.least_memory();
    for memory in [8 << 20, needed - 1] {
        let input = open_with(&path, |o| o.memory = memory).unwrap();
        let refusal = input.read_array::<u8>(0, 0, corner).unwrap_err();
        assert!(
            matches!(refusal, ReadError::Budget { needed: all, budget, .. } if (all, budget) == (needed, memory))
        );
    }
    assert!(needed > 16 << 20 && starved.working_memory() == needed);
    let input = open_with(&path, |o| o.memory = needed).unwrap();
    assert!(read(&input, 0, 0, corner).is_ok() && input.working_memory() <= needed);
}

#[test]
fn each_layout_says_how_it_likes_to_be_read() {
    let folder = Folder::new();
    let volume = nifti(&[4, 3, 2], &[0; 24]);
    assert_eq!(open(folder.put("a.nii", &volume)).access(), Access::Random);
    assert_eq!(open(folder.put("a.nii.gz", gzip(&volume))).access(), Access::InOrder);
    assert_eq!(open(fixture("latest.h5")).access(), Access::Chunks([3, 16, 16]));
    assert_eq!(open(fixture("shards.zarr")).access(), Access::Chunks([5, 9, 10]));
}

#[test]
fn jpegs_decode_to_within_a_few_levels() {
    for name in ["baseline.jpg", "progressive.jpg", "jpeg.tif"] {
        let found = values(&open(fixture(name)));
        assert_eq!(found.dim(), (1, 1, 18, 20, 3));
        assert!(
            found.indexed_iter().all(|((_, _, y, x, c), value)| (value - (y + x + c) as f64).abs() <= 3.0),
            "{name}"
        );
    }
}

#[test]
fn a_jpeg_wider_than_16384_is_read_whole_also_as_a_stream() {
    for (memory, access) in [(256 << 20, Access::Chunks([1, 8, 16_800])), (0, Access::InOrder)] {
        let input = open_with(fixture("wide.jpg"), |o| o.memory = memory).unwrap();
        assert_eq!(input.access(), access);
        assert!(
            values(&input)
                .indexed_iter()
                .all(|((_, _, _, x, _), value)| (value - (x / 8 % 200) as f64).abs() <= 1.0)
        );
    }
}

#[test]
fn rayon_jobs_can_share_a_stream_and_its_window() {
    use rayon::prelude::*;
    let value = |[z, y, x]: [usize; 3]| (z * 7 + y * 3 + x) as u8;
    let whole = Region::whole([40, 30, 20]);
    let folder = Folder::new();
    let file = gzip(&nifti(&[20, 30, 40], &Vec::from_iter(whole.indices().map(value))));
    let scratch = spt_io::Scratch { memory: 1 << 20, folder: folder.path().into() };
    let shared = spt_io::Retiled::new(open(folder.put("a.nii.gz", file)), 5, scratch);
    let boxes = Vec::from_iter(whole.tiles([5, 7, 9]));
    rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap().install(|| {
        boxes.par_iter().with_max_len(1).for_each(|&region| {
            let voxels = shared.read_array::<u8>(0, 0, region).unwrap();
            assert!(voxels.into_iter().eq(region.indices().map(value)), "{region}");
        });
    });
}

#[test]
fn mapped_files_give_the_same_voxels() {
    let folder = Folder::new();
    for name in ["a.npy", "a.nc", "a.nrrd", "a.ome.tif", "a.pvd"] {
        let expected = counting::<f64>([2, 3, 4, 5, 1]);
        let path = folder.export(name, source(counting::<u16>([2, 3, 4, 5, 1])));
        // SAFETY: the files are this test's own, and nothing writes them again.
        let may_map = unsafe { spt_formats::MayMap::promise() };
        assert_eq!(values(&open_with(path, |o| o.map = Some(may_map)).unwrap()), expected, "{name}");
    }
}
