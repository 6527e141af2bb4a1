//! One budget for a volume and the work on it.

use spt_volume::core::ArraySource;
use spt_volume::{
    BackendChoice, BackendOptions, BuildOptions, Error, ErrorKind, ExportOptions, MovieOptions, ReadOptions,
    Time, Volume, no_progress,
};

/// Checks that `work` on `path` is refused in no memory, and that the budget that it names is the least that serves.
fn assert_exact(path: &std::path::Path, task: &str, work: &dyn Fn(Volume) -> Result<(), Error>) {
    let attempt = |budget| Volume::open_within(path, budget).and_then(work);
    let what = format!("{task} of {}", path.display());
    let refusal = attempt(0).expect_err(&what);
    assert_eq!(refusal.kind(), ErrorKind::Memory, "{what}: {refusal}");
    let needed = refusal.needed_memory().unwrap();
    for less in [needed / 2, needed - 1] {
        assert_eq!(attempt(less).expect_err(&what).needed_memory(), Some(needed), "{what} in {less} bytes");
    }
    attempt(needed).expect(&what);
}

#[test]
fn a_refusal_names_the_least_budget_that_serves_to_the_byte() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let voxels =
        ndarray::Array5::from_shape_fn((1, 40, 150, 150, 3), |(_, z, y, x, c)| (z + y * c + x) as u8);
    let array = Volume::from_source(ArraySource::channels(voxels).unwrap()).unwrap();
    array.export(path("a.npy"), &ExportOptions::default(), &no_progress).unwrap();
    array.export(path("a.zarr"), &ExportOptions::default(), &no_progress).unwrap();

    for store in ["a.spt", "a.tvp", "a.wvt"] {
        let build =
            |volume: Volume| volume.build(path(store), &BuildOptions::default(), &no_progress).map(drop);
        assert_exact(&path("a.npy"), store, &build);
        assert_exact(&path(store), "verifying", &|volume| volume.verify(&no_progress).map(drop));
    }
    let export = ExportOptions { replace: true, ..Default::default() };
    let movie = MovieOptions {
        size: Some([300, 200]),
        time: Some(Time::Playing(0..1)),
        backend: BackendOptions { choice: BackendChoice::Cpu, ..Default::default() },
        ..Default::default()
    };
    for input in ["a.npy", "a.zarr", "a.spt", "a.tvp", "a.wvt"].map(path) {
        assert_exact(&input, "a read", &|volume| volume.read::<u8>(&ReadOptions::default()).map(drop));
        for name in ["out.npy", "out.zarr"] {
            assert_exact(&input, name, &|volume| volume.export(path(name), &export, &no_progress).map(drop));
        }
        for name in ["out.png", "out.apng"] {
            assert_exact(&input, name, &|volume| {
                volume.render_to(path(name), &movie, &no_progress).map(drop)
            });
        }
    }
}
