//! Exactness, bounds and monotonicity, checked voxel by voxel against the source.

use crate::fields::*;
use ndarray::{Array3, Array4, Array5, s};
use ooc_build::Bound;
use proptest::prelude::*;
use proptest::sample::select;
use spt_core::*;
use spt_store::{Metric, Store};
use std::sync::Mutex;

/// Fields of every sample type, with ranges that strain it.
fn typed_fields() -> impl Strategy<Value = (Field, SampleType)> {
    use SampleType::*;
    let scales = vec![
        (U8, 120.0, 100.0),
        (I8, 0.0, 9.0),
        (U16, 40_005.0, 5.0),
        (U16, 3e4, 2.9e4),
        (I16, 0.0, 3e3),
        (U32, 4e9, 1e3),
        (I32, 0.0, 2e9),
        (U64, 1.8e19, 1e5),
        (I64, 0.0, 9e18),
        (F16, 0.0, 30.0),
        (F32, 0.0, 1.0),
        (F32, 1e6, 0.5),
        (F32, 0.0, 1e-41),
        (F32, 0.0, 2e38),
        (F64, 0.0, 1.0),
        (F64, 1e12, 1e-2),
        (F64, 0.0, 1e300),
        (F64, 0.0, 1e-310),
    ];
    (fields(), select(scales))
        .prop_map(|(field, (kind, centre, amplitude))| (Field { centre, amplitude, ..field }, kind))
}

fn assert_within<T: Sample>(source: &Array4<T>, read: &Array4<T>, fill: Option<T>, limit: f64) {
    for ((index, &a), &b) in source.indexed_iter().zip(read) {
        let kept = match a.is_valid(fill) {
            true => b.is_valid(fill) && a.distance(b) <= limit,
            false => a.unmasked(fill).to_string() == b.unmasked(fill).to_string(),
        };
        assert!(kept, "{a:?} at {index:?} became {b:?}, with a limit of {limit}");
    }
}

pub fn brick(store: &Store, span: TimeSpan, node: NodeId) -> Array3<f64> {
    let values = Mutex::new(None);
    let key = BrickKey { channel: 0, span, node, layer: Layer::Base };
    store
        .read_bricks(&[key], &|_, brick| {
            *values.lock().unwrap() = Some(brick.view().mapv(|v| brick.map.apply(v)))
        })
        .unwrap();
    values.into_inner().unwrap().unwrap()
}

/// Trilinear interpolation as the contract words it: the class of the nearest sample, and no weight on the masked.
fn interpolate(octree: &Octree, node: NodeId, brick: &Array3<f64>, voxel: [usize; 3]) -> f64 {
    let corners: [[(usize, f64); 2]; 3] = std::array::from_fn(|a| {
        let places: Vec<_> =
            octree.samples(node).range(a).map(|i| octree.voxel_of(node.level, a, i)).collect();
        let before = places.iter().rposition(|&place| place <= voxel[a]).unwrap();
        let after = (before + 1).min(places.len() - 1);
        let along = (voxel[a] - places[before]) as f64 / (places[after] - places[before]).max(1) as f64;
        [(before, 1.0 - along), (after, along)]
    });
    let nearest = brick[corners.map(|[a, b]| if b.1 > a.1 { b.0 } else { a.0 })];
    if !nearest.is_finite() {
        return nearest;
    }
    let (mut sum, mut total) = (0.0, 0.0);
    for pick in Region::whole([2; 3]).indices() {
        let taps: [_; 3] = std::array::from_fn(|a| corners[a][pick[a]]);
        let (value, weight) = (brick[taps.map(|tap| tap.0)], taps.iter().map(|tap| tap.1).product::<f64>());
        if value.is_finite() {
            (sum, total) = (sum + weight * (value / 2.0 - nearest / 2.0), total + weight);
        }
    }
    nearest + sum / total + sum / total
}

pub fn all_nodes(store: &Store) -> impl Iterator<Item = (TimeSpan, NodeId, NodeInfo)> {
    let (octree, spans) = (store.octree(), (0..store.info().steps).flat_map(TimeSpan::ending_at));
    let places = spans
        .flat_map(move |span| (0..octree.node_count()).map(move |ordinal| (span, octree.node_at(ordinal))));
    places.map(|(span, node)| (span, node, store.node(0, span, node).unwrap()))
}

pub fn assert_nodes_tell_the_truth<T: Sample>(store: &Store, source: &Array4<T>, fill: Option<T>) {
    let octree = store.octree();
    for (span, node, info) in all_nodes(store) {
        let samples = info.error().is_finite().then(|| brick(store, span, node));
        for voxel @ [z, y, x] in octree.voxels(node).indices() {
            let shown = samples.as_ref().map(|samples| interpolate(octree, node, samples, voxel));
            for truth in span.steps().map(|t| source[[t, z, y, x]].unmasked(fill)) {
                let place =
                    || format!("{truth} as {shown:?} at {voxel:?} of {node:?} over {span:?}: {info:?}");
                assert!(truth.is_nan() || (info.range.min..=info.range.max).contains(&truth), "{}", place());
                match shown {
                    Some(shown) if shown.is_finite() && truth.is_finite() => {
                        assert!((shown - truth).abs() <= info.error(), "{}", place())
                    }
                    Some(shown) => {
                        assert!(!info.keeps_mask || shown.to_string() == truth.to_string(), "{}", place())
                    }
                    None => assert!(!info.keeps_mask, "{}", place()),
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(config(120))]

    #[test]
    fn a_default_build_is_lossless_bit_for_bit((field, kind) in typed_fields()) {
        with_sample_type!(kind, T => {
            prop_assert_eq!(bits(&export::<T>(&field.build::<T>(|_| {}), Tolerance::EXACT)), bits(&field.samples::<T>()));
        });
    }

    #[test]
    fn no_voxel_is_further_off_than_the_max_error_or_the_tolerance((field, kind) in typed_fields(), digits in 0.5..7.0f64, lossy: bool) {
        let max_error = if lossy { field.amplitude * 10f64.powf(-digits) } else { 0.0 };
        with_sample_type!(kind, T => {
            let store = field.build::<T>(|options| options.max_error = Some(Bound::Absolute(max_error)));
            for share in [0.0, 0.003, 0.03, 0.1, 0.4, 1.5] {
                let tolerance = share * field.amplitude;
                let read = export::<T>(&store, Tolerance::total(tolerance));
                assert_within(&field.samples::<T>(), &read, field.fill(), tolerance.max(max_error));
            }
        });
    }

    #[test]
    fn every_node_bounds_every_voxel_beneath_it((field, kind) in typed_fields(), lossy: bool, paper: bool) {
        with_sample_type!(kind, T => {
            let store = field.build::<T>(|options| {
                options.max_error = lossy.then_some(Bound::Absolute(field.amplitude / 50.0));
                options.metric = paper.then_some(Metric::Variation);
            });
            assert_nodes_tell_the_truth(&store, &field.samples::<T>(), field.fill());
        });
    }

    #[test]
    fn errors_and_ranges_are_monotone_in_space_and_time(field in fields(), lossy: bool) {
        let store = field.build::<f32>(|options| options.max_error = lossy.then_some(Bound::Percent(1.0)));
        for (span, node, parent) in all_nodes(&store) {
            let in_time = span.halves().into_iter().flatten().map(|half| (half, node));
            for (span, node) in store.octree().children(node).map(|child| (span, child)).chain(in_time) {
                let child = store.node(0, span, node).unwrap();
                prop_assert!(parent.spatial >= child.spatial && parent.temporal >= child.temporal);
                prop_assert!(parent.quantisation >= child.quantisation && parent.spatial >= parent.quantisation);
                prop_assert!(parent.range.union(child.range) == parent.range && (child.keeps_mask || !parent.keeps_mask));
            }
        }
    }

    #[test]
    fn a_box_or_a_point_reads_as_it_does_in_the_whole(field in fields(), corner: [usize; 3], share in select(vec![0.0, 0.05, 0.4])) {
        let store = field.build::<f32>(|_| {});
        let (whole, reader) = (export::<f32>(&store, Tolerance::total(share)), store.reader(Tolerance::total(share)));
        let start @ [z, y, x] = std::array::from_fn(|a| corner[a] % field.shape[a]);
        let region = Region { start, end: std::array::from_fn(|a| field.shape[a].min(start[a] + 7)) };
        let part = reader.read_array::<f32>(field.steps - 1, 0, region).unwrap();
        prop_assert_eq!(part.mapv(f32::to_bits), whole.slice(s![-1, .., .., ..]).slice(region.slice()).mapv(f32::to_bits));
        let history = reader.history(0, start, 0..field.steps).unwrap();
        prop_assert_eq!(history.map(f64::to_string), whole.slice(s![.., z, y, x]).map(|&v| f64::from(v).to_string()));
    }

    #[test]
    fn the_statistics_are_those_of_the_source((field, kind) in typed_fields()) {
        with_sample_type!(kind, T => {
            let (source, stored) = (field.source::<T>(), field.build::<T>(|_| {}).statistics(0).unwrap());
            let mut counted = Statistics::new(&source.info().channels[0], kind);
            field.samples::<T>().outer_iter().for_each(|step| counted.add(step, field.fill()));
            prop_assert_eq!(stored, counted);
        });
    }
}

#[test]
fn awkward_sizes_build_with_the_default_brick() {
    for shape in [[1, 1, 1], [1, 70, 70], [33, 34, 65], [3, 40, 2049]] {
        let field = Field { shape, steps: 2, brick_cells: 32, ..PLAIN };
        assert_eq!(export::<f32>(&field.build::<f32>(|_| {}), Tolerance::EXACT), field.samples::<f32>());
    }
}

#[test]
fn the_first_coarse_level_has_its_exact_error() {
    let field = Field { steps: 1, shape: [17, 17, 16], brick_cells: 8, noise: 0.1, ..PLAIN };
    let (store, source) = (field.build::<f32>(|_| {}), field.samples::<f32>());
    let (root, span) = (store.octree().root(), TimeSpan::step(0));
    let samples = brick(&store, span, root);
    let errors = source.indexed_iter().map(|((_, z, y, x), &v)| {
        (interpolate(store.octree(), root, &samples, [z, y, x]) - f64::from(v)).abs()
    });
    let (measured, recorded) = (errors.fold(0.0, f64::max), store.node(0, span, root).unwrap().spatial);
    assert!(measured <= recorded && recorded < measured * 1.001, "{measured} and {recorded}");
}

#[test]
fn stripes_do_not_alias_even_at_brick_faces() {
    let stripes = Array4::from_shape_fn((1, 33, 33, 33), |(_, _, _, x)| (x % 2) as f32);
    let store = open(built_bytes(&ArraySource::series(stripes).unwrap(), &PLAIN.options()));
    let inner = store.octree().nodes(1).filter(|node| (1..3).contains(&node.index[2]));
    assert!(
        inner
            .flat_map(|node| brick(&store, TimeSpan::step(0), node))
            .all(|value| (value - 0.5).abs() < 0.005)
    );
}

#[test]
fn packed_channels_keep_their_own_bounds_in_physical_units() {
    let packed = Array5::from_shape_fn((2, 9, 9, 9, 2), |(t, z, y, x, c)| {
        (3e3 * noise(c as u64, [t, z, y, x])) as i16
    });
    let scales = [0.01, -2.5];
    let describe = |info: &mut VolumeInfo| {
        info.channels
            .iter_mut()
            .zip(scales)
            .for_each(|(channel, scale)| (channel.scale, channel.offset) = (scale, 21.0))
    };
    let mut options = PLAIN.options();
    options.max_error = Some(Bound::Percent(2.0));
    let store = open(built_bytes(
        &ArraySource::channels(packed.view()).unwrap().describe(describe).unwrap(),
        &options,
    ));
    for (c, channel) in store.info().channels.iter().enumerate() {
        assert!((channel.max_error / (60.0 * scales[c].abs()) - 1.0).abs() < 0.01);
        let read = store.reader(Tolerance::EXACT).read_array::<i16>(1, c, store.info().region()).unwrap();
        let errors =
            read.iter().zip(packed.slice(s![1, .., .., .., c])).map(|(a, b)| f64::from(a - b) * scales[c]);
        let worst = errors.fold(0.0, |worst: f64, error| worst.max(error.abs()));
        assert!(channel.max_error / 2.0 < worst && worst <= channel.max_error);
    }
}

#[test]
fn a_repeated_brick_is_stored_once_and_empty_space_not_at_all() {
    let still = Field { speed: 0.0, noise: 0.0, shape: [40; 3], brick_cells: 32, ..PLAIN };
    let [one, eight] = [1, 8].map(|steps| Field { steps, ..still }.build::<f32>(|_| {}));
    assert!(
        eight.size().unwrap() < one.size().unwrap() * 11 / 10,
        "{} and {}",
        one.size().unwrap(),
        eight.size().unwrap()
    );
    let empty = Field { amplitude: 0.0, ..still }.build::<f32>(|_| {});
    assert!(
        all_nodes(&empty).all(|(_, _, info)| (info.bytes, info.error(), info.refinement) == (0, 0.0, None))
    );
}
