//! `Volume::read`.

use ndarray::{Array5, Axis};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spt_volume::core::{
    Access, AnySample, ArraySource, Hints, ReadError, SampleType, Source, VolumeInfo, VoxelsMut,
};
use spt_volume::demo::Waves;
use spt_volume::{BuildOptions, ErrorKind, Indices, ReadOptions, Region, Tolerance, Volume, no_progress};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

/// (t, z, y, x, c).
const SHAPE: [usize; 5] = [3, 37, 70, 41, 3];

fn samples() -> Array5<u16> {
    Array5::from_shape_fn(SHAPE, |(t, z, y, x, c)| (20_011 * t + 997 * z + 131 * y + 7 * x + 3 * c) as u16)
}

/// A source that says it likes `access`, and keeps a list of what it is asked for.
struct Watched {
    source: ArraySource<'static, u16>,
    access: Access,
    asked: Arc<Mutex<Vec<(usize, Region)>>>,
}

impl Watched {
    fn new(access: Access) -> Self {
        Self { source: ArraySource::channels(samples()).unwrap(), access, asked: Arc::default() }
    }
}

impl Source for Watched {
    fn info(&self) -> &VolumeInfo {
        self.source.info()
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().with_access(self.access)
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.asked.lock().unwrap().push((step, region));
        self.source.read(step, channel, region, out)
    }
}

fn indices(len: usize) -> impl Strategy<Value = Indices> {
    let range = (0..len, 1..=len).prop_map(|(start, end)| start.min(end - 1)..end);
    prop_oneof![
        Just(Indices::All),
        range.clone().prop_map(Indices::from),
        (1..len, range).prop_map(|(stride, range)| Indices::every(stride, range)),
        prop::collection::vec(0..len, 1..5).prop_map(Indices::from),
    ]
}

fn listed(indices: &Indices, len: usize) -> Vec<usize> {
    match indices {
        Indices::All => (0..len).collect(),
        Indices::Range { range, stride } => range.clone().step_by(*stride).collect(),
        Indices::List(list) => list.clone(),
    }
}

#[test]
fn any_indices_of_any_kind_of_volume_give_what_an_array_would() {
    let folder = tempfile::tempdir().unwrap();
    let truth = samples();
    let mut volumes = Vec::new();
    // The smaller budget cuts a step into several boxes.
    for budget in [2 << 20, 1 << 30] {
        for access in [Access::Random, Access::InOrder, Access::Chunks([8, 16, 5])] {
            volumes.push(Volume::from_source_within(Watched::new(access), budget + 64).unwrap());
        }
    }
    for name in ["a.spt", "a.tvp"] {
        volumes[3].build(folder.path().join(name), &BuildOptions::default(), &no_progress).unwrap();
        volumes.push(Volume::open(folder.path().join(name)).unwrap());
    }
    let config = ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    proptest!(config, |(axes in SHAPE.map(indices))| {
        let mut expected = truth.clone();
        for (axis, indices) in axes.iter().enumerate() {
            expected = expected.select(Axis(axis), &listed(indices, SHAPE[axis]));
        }
        let [steps, z, y, x, channels] = axes;
        let options = ReadOptions { steps, z, y, x, channels, ..Default::default() };
        for (index, volume) in volumes.iter().enumerate() {
            prop_assert!(volume.read::<u16>(&options).unwrap() == expected, "volume {index}");
        }
        prop_assert!(volumes[0].read::<f64>(&options).unwrap() == expected.mapv(f64::from));
    });
}

#[test]
fn a_whole_volume_of_one_channel_and_a_wavelet_tree_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let grey = samples().slice_axis(Axis(4), (0..1).into()).to_owned();
    let volume = Volume::from_source(ArraySource::channels(grey.clone()).unwrap()).unwrap();
    assert!(volume.read::<u16>(&ReadOptions::default()).unwrap() == grey);

    let colour = samples().slice_axis(Axis(0), (0..1).into()).to_owned();
    let path = folder.path().join("a.wvt");
    let volume = Volume::from_source(ArraySource::channels(colour.clone()).unwrap()).unwrap();
    volume.build(&path, &BuildOptions::default(), &no_progress).unwrap();
    assert!(Volume::open(path).unwrap().read::<u16>(&ReadOptions::default()).unwrap() == colour);
}

#[test]
fn only_chunks_that_hold_a_wanted_voxel_are_read_and_each_once() {
    const CHUNK: [usize; 3] = [4, 8, 8];
    let source = Watched::new(Access::Chunks(CHUNK));
    let asked = source.asked.clone();
    let options = ReadOptions {
        steps: vec![2, 0].into(),
        z: Indices::every(17, 1..37),
        y: vec![69, 3, 5].into(),
        x: (6..10).into(),
        channels: 1.into(),
        ..Default::default()
    };
    Volume::from_source(source).unwrap().read::<u16>(&options).unwrap();
    let asked = asked.lock().unwrap();
    let chunks: usize = asked.iter().map(|(_, region)| region.tiles(CHUNK).count()).sum();
    assert_eq!(chunks, 2 * 3 * 2 * 2);
}

#[test]
fn values_are_physical_and_missing_ones_are_nan() {
    let stored = Array5::from_shape_vec([1, 1, 1, 3, 1], vec![4i16, -1, 6]).unwrap();
    let source = ArraySource::channels(stored).unwrap().describe(|info| {
        info.channels[0].scale = 0.5;
        info.channels[0].offset = 10.0;
        info.channels[0].fill = Some(AnySample::new(-1i16));
    });
    let volume = Volume::from_source(source.unwrap()).unwrap();
    assert_eq!(volume.value_type(), SampleType::F32);
    let values = volume.read::<f32>(&ReadOptions::default()).unwrap();
    assert_eq!(format!("{:?}", values.as_slice().unwrap()), "[12.0, NaN, 13.0]");
    assert_eq!(volume.read::<i16>(&ReadOptions::default()).unwrap_err().kind(), ErrorKind::OutOfRange);

    // A buffer need not be aligned.
    let mut bytes = [0; 13];
    for start in [0, 1] {
        volume.read_bytes(&ReadOptions::default(), &mut bytes[start..][..12], &no_progress).unwrap();
        assert_eq!(bytes[start..][..4], 12f32.to_ne_bytes());
    }
}

#[test]
fn a_tolerance_holds_and_a_level_has_the_values_of_its_coordinates() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.spt");
    let waves = Volume::from_source(Waves::new(2, [40; 3])).unwrap();
    waves.build(&path, &BuildOptions::default(), &no_progress).unwrap();
    let rough = ReadOptions { tolerances: vec![Tolerance::total(0.05)], ..Default::default() };
    let errors =
        Volume::open(&path).unwrap().read::<f32>(&rough).unwrap() - waves.read::<f32>(&rough).unwrap();
    let worst = errors.fold(0.0, |worst, error| error.abs().max(worst));
    assert!(0.0 < worst && worst <= 0.05, "{worst}");

    // Smoothing leaves a ramp as it is, away from its ends.
    let ramp = ndarray::Array4::from_shape_fn((1, 2, 69, 140), |(.., y, x)| (2 * y + x) as f32);
    let path = folder.path().join("ramp.spt");
    Volume::from_array(ramp).unwrap().build(&path, &BuildOptions::default(), &no_progress).unwrap();
    let store = Volume::open(&path).unwrap();
    assert_eq!((store.levels().unwrap(), waves.levels().unwrap()), (4, 1));
    let info = store.level(1).unwrap().info().clone();
    assert_eq!(info.shape, [2, 35, 71]);
    assert_eq!(info.world_bounds(), store.info().world_bounds());
    let level = store.read::<f32>(&ReadOptions { level: 1, ..Default::default() }).unwrap();
    for [z, y, x] in Region::new(0..2, 1..34, 1..69).indices() {
        let expected = 2.0 * info.axes[1].coordinates.at(y) + info.axes[2].coordinates.at(x);
        assert!((f64::from(level[[0, z, y, x, 0]]) - expected).abs() < 0.5, "at {y}, {x}");
    }
    assert_eq!(store.level(4).err().unwrap().to_string(), "level 4 is outside the volume's 0:4");
}

#[test]
fn bad_requests_are_refused_and_empty_ones_are_empty() {
    let volume = Volume::from_source(Waves::new(2, [1 << 16; 3])).unwrap();
    let refusal = |options| volume.read::<f32>(&options).unwrap_err().to_string();
    assert_eq!(
        refusal(ReadOptions { steps: 2.into(), ..Default::default() }),
        "step 2 is outside the volume's 0:2"
    );
    assert_eq!(
        refusal(ReadOptions { y: Indices::every(0, 0..4), ..Default::default() }),
        "the stride of y is 0"
    );
    assert!(refusal(ReadOptions::default()).contains("no room"));
    let none = ReadOptions { z: (5..5).into(), y: 0.into(), ..Default::default() };
    assert_eq!(volume.read::<f32>(&none).unwrap().dim(), (2, 0, 1, 1 << 16, 1));

    let point = ReadOptions { z: 0.into(), y: 0.into(), x: 0.into(), ..Default::default() };
    assert!(volume.read_bytes(&point, &mut [0; 4], &no_progress).is_err());
    let cancelled = volume.read_bytes(&point, &mut [0; 8], &|_, _| ControlFlow::Break(()));
    assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled);
}
