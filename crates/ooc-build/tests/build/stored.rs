//! Files of version 1, which every later release must read as this one does.

use crate::fields::export;
use ndarray::Array4;
use ooc_build::{Appender, Bound, BuildOptions, Part, build, build_part, merge_parts};
use spt_core::Hints;
use spt_core::*;
use spt_store::{Metric, Store};
use std::num::NonZeroU16;
use std::path::Path;

/// A source that can be built in parts.
struct Known<S>(S);

impl<S: Source> Source for Known<S> {
    fn info(&self) -> &VolumeInfo {
        self.0.info()
    }

    fn hints(&self) -> Hints<'_> {
        self.0.hints().with_fingerprint(|| Some(1))
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.0.read(step, channel, region, out)
    }
}

/// A bump from 0 to 1 with a little noise. It has no library function in it, so it is the same everywhere.
fn bump((t, z, y, x): (usize, usize, usize, usize)) -> f64 {
    let noise = ((t + 7 * z + 131 * y + 977 * x).pow(2) % 1009) as f64 / 1e6;
    (1.0 + noise) / (1.01 + ((x + t).abs_diff(9).pow(2) + 2 * y * y + z) as f64 / 40.0)
}

/// Reads the file `name`, which holds `value` of the bump with these `options`, in so many `parts`.
fn check<T: Sample>(name: &str, parts: u16, options: impl Fn(&mut BuildOptions), value: impl Fn(f64) -> f64) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name);
    let (source, mut settings) =
        (Array4::from_shape_fn((2, 4, 7, 21), |at| T::from_f64(value(bump(at)))), BuildOptions::default());
    settings.brick_cells = Some(16);
    options(&mut settings);
    if !path.exists() && std::env::var_os("WRITE_STORED_FILES").is_some() {
        let source = &mut Known(ArraySource::series(source.view()).unwrap());
        match NonZeroU16::new(parts) {
            None => build(source, &path, &settings, &no_progress),
            Some(count) => {
                Part::all(count)
                    .for_each(|part| _ = build_part(source, &path, part, &settings, &no_progress).unwrap());
                merge_parts(source, &path, count, &settings, &no_progress)
            }
        }
        .unwrap();
    }
    let (store, loss) =
        (Store::open(&path, 1 << 20).unwrap(), settings.max_error.map_or(0.0, |bound| bound.resolve(None)));
    assert_eq!(
        (store.metric(), store.verify(&no_progress).unwrap().len()),
        (settings.metric.unwrap_or_default(), 0)
    );
    let range = BrickSource::statistics(&store, 0).unwrap().range().unwrap();
    assert_eq!(range, ValueRange::of(source.as_slice().unwrap(), None));
    for tolerance in [0.0, 0.01, 0.3].map(|share| share * range.width()) {
        let (read, most) = (export::<T>(&store, Tolerance::total(tolerance)), tolerance.max(loss));
        let is_close =
            |(a, b): (&T, &T)| a.to_bits() == b.to_bits() || (most > 0.0 && a.distance(*b) <= most);
        assert!(
            read.dim() == source.dim() && read.iter().zip(&source).all(is_close),
            "{name} within {tolerance}"
        );
    }
}

#[test]
fn stored_files_have_the_same_voxels_as_ever() {
    check::<f32>("masked.spt", 0, |_| {}, |value| if value < 0.2 { f64::NAN } else { value });
    check::<f64>("wide.spt", 0, |_| {}, |value| 1e9 + value);
    check::<f32>(
        "sparse.spt",
        0,
        |_| {},
        |value| if value < 0.3 { 0.0 } else { (0..6).fold(value, |power, _| power * power) },
    );
    check::<u16>("integers.spt", 0, |_| {}, |value| 40_000.0 + 900.0 * value);
    check::<f32>("bounded.spt", 0, |options| options.max_error = Some(Bound::Absolute(0.004)), |value| value);
    check::<f64>("tight.spt", 0, |options| options.max_error = Some(Bound::Absolute(1e-9)), |value| value);
    check::<i8>(
        "variation.spt",
        0,
        |options| options.metric = Some(Metric::Variation),
        |value| 200.0 * value - 100.0,
    );
    check::<u8>("parts.spt", 2, |_| {}, |value| 250.0 * value);
}

/// Checks the file `name` of one brick, which holds `value` of each voxel, and whose first layer on disk has this coding.
fn check_compact<T: Sample>(
    name: &str,
    loss: f64,
    first_byte: u8,
    value: impl Fn((usize, usize, usize, usize)) -> f64,
) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name);
    let source = Array4::from_shape_fn((1, 5, 14, 21), |at| T::from_f64(value(at)));
    if !path.exists() && std::env::var_os("WRITE_STORED_FILES").is_some() {
        let mut settings = BuildOptions::default();
        settings.max_error = Some(Bound::Absolute(loss));
        build(&ArraySource::series(source.view()).unwrap(), &path, &settings, &no_progress).unwrap();
    }
    let read = export::<T>(&Store::open(&path, 1 << 20).unwrap(), Tolerance::EXACT);
    assert!(
        read.dim() == source.dim() && read.iter().zip(&source).all(|(a, b)| a.distance(*b) <= loss),
        "{name}"
    );
    // Records start after the head.
    assert_eq!(std::fs::read(path).unwrap()[1536], first_byte, "{name}");
}

#[test]
fn stored_compact_codings_have_the_same_voxels_as_ever() {
    check_compact::<f32>("multilevel.spt", 0.0005, 4, bump);
    check_compact::<u16>("listed.spt", 0.0, 12, |at| (40.0 * bump(at)).floor().powi(2) * 3.0);
    check_compact::<f32>("spaced.spt", 0.0, 6, |at| {
        (1.0 + at.1 as f64) / 7.0 + (4000.0 * bump(at)).floor() / 4096.0
    });
}

#[test]
fn an_append_to_a_released_file_keeps_to_the_codings_that_its_header_announces() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.spt");
    std::fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/bounded.spt"), &path).unwrap();
    let source = Array4::from_shape_fn((3, 4, 7, 21), |at| bump(at) as f32);
    let step = source.index_axis(ndarray::Axis(0), 2);
    Appender::open(&path, &BuildOptions::default()).unwrap().push(step, None).unwrap();
    let read = export::<f32>(&Store::open(&path, 1 << 20).unwrap(), Tolerance::EXACT);
    assert!(read.dim() == source.dim() && read.iter().zip(&source).all(|(a, b)| (a - b).abs() <= 0.004));

    // Those bricks are too small for the compact codings, so larger ones go into a store that lacks their bit.
    let step = ndarray::Array3::from_shape_fn((9, 20, 21), |(z, y, x)| (900.0 * bump((0, z, y, x))) as u16);
    let flags = [0, spt_io::Format::COMPACT_CODINGS].map(|features| {
        let path = folder.path().join(format!("{features}.spt"));
        drop(
            Appender::create(
                &path,
                ArraySource::volume(step.view()).unwrap().info(),
                &BuildOptions::default(),
            )
            .unwrap(),
        );
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[16..24].copy_from_slice(&features.to_le_bytes());
        let checksum = twox_hash::XxHash3_64::oneshot(&bytes[..56]);
        bytes[56..64].copy_from_slice(&checksum.to_le_bytes());
        std::fs::write(&path, &bytes).unwrap();
        Appender::open(&path, &BuildOptions::default()).unwrap().push(step.view(), None).unwrap();
        std::fs::read(&path).unwrap()[bytes.len()]
    });
    assert_eq!(flags, [0, 4]);
}

#[test]
fn stored_segments_have_the_same_ids_as_ever() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/segments.spt");
    let ids =
        Array4::from_shape_fn((2, 4, 7, 21), |(_, z, y, x)| u64::MAX - (x / 6 + z / 2 * (y / 4)) as u64);
    if !path.exists() && std::env::var_os("WRITE_STORED_FILES").is_some() {
        let source = ArraySource::series(ids.view()).unwrap();
        let source = source.describe(|info| info.channels[0].role = Role::Segments(Segments::default()));
        let mut settings = BuildOptions::default();
        settings.brick_cells = Some(16);
        build(&source.unwrap(), &path, &settings, &no_progress).unwrap();
    }
    let store = Store::open(&path, 1 << 20).unwrap();
    assert!(
        store.verify(&no_progress).unwrap().is_empty() && BrickSource::info(&store).channels[0].is_segments()
    );
    assert_eq!(export::<u64>(&store, Tolerance::total(100.0)), ids);
    let key = BrickKey {
        channel: 0,
        span: TimeSpan::around(0, 1),
        node: store.octree().root(),
        layer: Layer::Base,
    };
    let check = |_, brick: &Brick| assert_eq!([0, 10].map(|x| brick.id(x)), [u64::MAX, u64::MAX - 3]);
    assert!(store.read_bricks(&[key], &check).unwrap() > 0);
}
