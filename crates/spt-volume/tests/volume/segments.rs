//! Label IDs, through stores, exports and pictures.

use ndarray::{Array5, s};
use spt_volume::core::{ArraySource, Role, Sample, Segment, Segments};
use spt_volume::render::{Accuracy, Mode, RenderOptions};
use spt_volume::{Bound, BuildOptions, ExportOptions, ReadOptions, Scene, Tolerance, Volume, no_progress};
use std::collections::BTreeSet;

/// Slabs of three `ids` in a background, with a speck of the first. The third of three steps has them moved.
fn labels<T: Sample>(ids: [T; 3], shape: [usize; 3]) -> Array5<T> {
    let [nz, ny, nx] = shape;
    Array5::from_shape_fn((3, nz, ny, nx, 1), |(t, z, y, x, _)| match (x + y / 3 + t / 2 * 9) / 20 % 4 {
        _ if [z, y, x] == [4, 4, 70] => ids[0],
        3 => T::default(),
        slab => ids[slab],
    })
}

fn as_segments<T: Sample>(labels: &Array5<T>, named: T) -> Volume {
    let segment = Segment { name: "left \"lung\"".into(), colour: Some([1.0, 0.0, 0.0]) };
    let role = Role::Segments(Segments { listed: [(named.to_bits(), segment)].into() });
    let source = ArraySource::channels(labels.clone()).unwrap().describe(|info| info.channels[0].role = role);
    Volume::from_source(source.unwrap()).unwrap()
}

fn distinct<T: Sample>(samples: &Array5<T>) -> BTreeSet<u64> {
    samples.iter().map(|sample| sample.to_bits()).collect()
}

fn keeps_ids<T: Sample>(ids: [T; 3]) {
    let folder = tempfile::tempdir().unwrap();
    let truth = labels(ids, [9, 40, 140]);
    let input = as_segments(&truth, ids[1]);
    let mut options = BuildOptions::default();
    options.max_error = Some(Bound::Percent(10.0));
    let picture = |volume: &Volume, mode, step| {
        let options = RenderOptions { size: [200, 80], accuracy: Accuracy::Invisible, ..Default::default() };
        let scene =
            input.renderer(options.clone()).unwrap().resolve(&Scene { mode: Some(mode), ..Scene::default() });
        volume.renderer(options).unwrap().render(&scene.unwrap(), step).unwrap().image
    };
    for name in ["a.spt", "a.tvp"] {
        input.build(folder.path().join(name), &options, &no_progress).unwrap();
        let store = Volume::open(folder.path().join(name)).unwrap();
        assert!(store.verify(&no_progress).unwrap().is_empty());
        assert_eq!(store.info().channels[0].role, input.info().channels[0].role);
        let loose = ReadOptions { tolerances: vec![Tolerance::total(1e30)], ..Default::default() };
        assert!(store.read::<T>(&loose).unwrap() == truth, "{name} of {}", T::NAME);
        for (mode, step) in [(Mode::Slice, 1), (Mode::Composite, 2)] {
            assert!(
                picture(&store, mode, step) == picture(&input, mode, step),
                "{name} of {} in {mode:?}",
                T::NAME
            );
        }
    }

    let size = std::fs::metadata(folder.path().join("a.spt")).unwrap().len();
    assert!(size < truth.len() as u64 / 8, "{size} bytes of {}", T::NAME);
    let store = Volume::open(folder.path().join("a.spt")).unwrap();
    assert_eq!(store.levels().unwrap(), 4);
    for level in 1..4 {
        let coarse = store.level(level).unwrap().read::<T>(&ReadOptions::default()).unwrap();
        assert_eq!(distinct(&coarse), distinct(&truth), "level {level} of {}", T::NAME);
    }
    // The speck lies on a coarse sample, and is outvoted.
    assert_eq!(
        store.level(1).unwrap().read::<T>(&ReadOptions::default()).unwrap()[[0, 4, 2, 35, 0]],
        T::default()
    );
}

#[test]
fn stores_keep_every_id_at_every_level_whatever_the_bound() {
    keeps_ids([10u8, 200, 255]);
    keeps_ids([-1i32, 1 << 30, (1 << 30) + 1]);
    keeps_ids([u64::MAX, u64::MAX - 1, 1 << 60]);
    keeps_ids([3.0f32, 70_000.0, 70_001.0]);
}

#[test]
fn exports_keep_names_and_invent_no_id() {
    let folder = tempfile::tempdir().unwrap();
    let ids = [(1u64 << 60) + 1, (1 << 60) + 3, 7];
    let truth = labels(ids, [5, 70, 300]).slice_move(s![..1, .., .., .., ..]);
    let input = as_segments(&truth, ids[1]);
    for name in ["a.zarr", "a.nrrd", "a.vti"] {
        input.export(folder.path().join(name), &ExportOptions::default(), &no_progress).unwrap();
        let copy = Volume::open(folder.path().join(name)).unwrap();
        assert_eq!(copy.info().channels[0].role, input.info().channels[0].role, "{name}");
        assert!(copy.read::<u64>(&ReadOptions::default()).unwrap() == truth, "{name}");
    }
    // The pyramid as it is stored, and as bricks are made from it.
    let stored = Volume::open(folder.path().join("a.zarr/2")).unwrap();
    for coarse in [stored, Volume::open(folder.path().join("a.zarr")).unwrap().level(2).unwrap()] {
        assert_eq!(distinct(&coarse.read::<u64>(&ReadOptions::default()).unwrap()), distinct(&truth));
    }
}
