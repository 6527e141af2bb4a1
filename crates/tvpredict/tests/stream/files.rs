//! Building, seeking, resuming and appending.

use crate::fields::{Weather, assert_within};
use ndarray::{Array4, Axis, s};
use spt_core::{
    ArraySource, Brick, BrickKey, BrickSource, Coordinates, Hints, Layer, ReadError, Region, Source,
    SourceExt, TimeSpan, VolumeInfo, VoxelsMut, no_progress,
};
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tvpredict::{Bound, BuildError, EncoderOptions, FileOptions, Packet, Paper, Rms, Stream, Writer, build};

pub const WEATHER: Weather = Weather { seed: 7, shape: [10, 35, 40], amplitude: 1.0, offset: 0.0 };

pub fn options(bound: f64) -> FileOptions {
    let mut options = FileOptions::default();
    (options.max_error, options.key_interval) = (Some(Bound::Absolute(bound)), Some(8));
    options
}

pub fn built(series: &Array4<f32>, path: &Path, options: &FileOptions) -> Stream {
    build(&ArraySource::series(series.view()).unwrap(), path, options, &no_progress).unwrap();
    Stream::open(path, 1 << 30).unwrap()
}

fn packets(path: &Path) -> Vec<Packet> {
    Stream::open(path, 1 << 30).unwrap().packets().collect::<Result<_, _>>().unwrap()
}

/// Some steps of a series, as a file with a name would give them. It counts its reads.
struct Named<'a>(ArraySource<'a, f32>, usize, AtomicUsize);

fn named(series: &Array4<f32>, steps: Range<usize>) -> Named<'_> {
    Named(
        ArraySource::series(series.slice(s![steps.clone(), .., .., ..])).unwrap(),
        steps.start,
        AtomicUsize::new(0),
    )
}

impl Source for Named<'_> {
    fn info(&self) -> &VolumeInfo {
        self.0.info()
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().with_fingerprint(|| Some(1 + self.1 as u128))
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.2.fetch_add(1, Relaxed);
        self.0.read(step, channel, region, out)
    }
}

#[test]
fn any_box_of_any_step_reads_in_any_order() {
    let (folder, series) = (tempfile::tempdir().unwrap(), WEATHER.series(20, None));
    let mut paper = options(0.05);
    paper.paper = Paper::named("maxdiff");
    for (name, options, bound) in
        [("a", options(0.0), 0.0), ("b", options(0.01), 0.01), ("c", options(1e-6), 1e-6), ("d", paper, 0.05)]
    {
        let reader = built(&series, &folder.path().join(name), &options).reader();
        assert_eq!((reader.info().steps, reader.info().channels[0].max_error), (20, bound));
        for step in [19, 3, 4, 4, 2, 8, 15, 0] {
            for region in
                [reader.info().region(), Region::new(7..9, 31..34, 13..35), Region::new(0..1, 0..1, 17..19)]
            {
                let read = reader.read_array(step, 0, region).unwrap();
                assert_within(
                    series.index_axis(Axis(0), step).slice(region.slice()),
                    read.view(),
                    None,
                    bound,
                );
            }
        }
    }
}

#[test]
fn bricks_are_within_what_their_nodes_say_and_bases_are_a_fraction_of_the_bytes() {
    let (folder, series) = (tempfile::tempdir().unwrap(), WEATHER.series(12, None));
    let stream = built(&series, &folder.path().join("a.tvp"), &options(0.0));
    let statistics = stream.statistics(0).unwrap();
    assert_eq!(statistics.missing() as usize, series.iter().filter(|value| value.is_nan()).count());
    let [base, refined] = [Layer::Base, Layer::Refined].map(|layer| {
        let key = |step| {
            stream.octree().nodes(0).map(move |node| BrickKey {
                channel: 0,
                span: TimeSpan::step(step),
                node,
                layer,
            })
        };
        let keys: Vec<_> = (0..12).flat_map(key).collect();
        let check = |index: usize, brick: &Brick| {
            let BrickKey { span, node, .. } = keys[index];
            let info = stream.node(0, span, node).unwrap();
            let error = info
                .refinement
                .filter(|_| layer == Layer::Refined)
                .map_or(info.error(), |refinement| refinement.error);
            let source = series
                .index_axis(Axis(0), span.index)
                .slice_move(stream.octree().voxels(node).slice())
                .mapv(f64::from);
            let values = brick.view().mapv(|value| brick.map.apply(value));
            assert_within(source.view(), values.view(), None, error.max(f64::MIN_POSITIVE));
            assert!(
                source
                    .iter()
                    .chain(&values)
                    .all(|value| value.is_nan() || (info.range.min..=info.range.max).contains(value))
            );
        };
        stream.read_bricks(&keys, &check).unwrap()
    });
    assert!(base * 2 < refined, "{base} and {refined} bytes");
    let lenient = stream.reader_within(|_| 0.1);
    let read = lenient.read_array::<f32>(5, 0, stream.info().region()).unwrap();
    assert_within(series.index_axis(Axis(0), 5), read.view(), None, 0.1);
    assert!(read.iter().zip(series.index_axis(Axis(0), 5)).any(|(a, b)| (a - b).abs() > 0.0));
}

#[test]
fn a_percentage_is_of_the_whole_range_and_appends_inherit_it() {
    let (folder, series) =
        (tempfile::tempdir().unwrap(), Array4::from_shape_fn([4, 2, 2, 2], |(t, ..)| 100.0 * t as f32));
    let (path, mut options) = (folder.path().join("a.tvp"), FileOptions::default());
    options.max_error = Some(Bound::Percent(1.0));
    assert_eq!(built(&series, &path, &options).bounds(), [3.0]);
    Writer::open(&path, &options)
        .unwrap()
        .push((&series.index_axis(Axis(0), 3) * 50.0).view(), None)
        .unwrap();
    assert_eq!(Stream::open(&path, 1 << 20).unwrap().info().channels[0].max_error, 3.0);
    assert!(matches!(
        Writer::create(&folder.path().join("b.tvp"), &WEATHER.info::<f32>(None), &options),
        Err(BuildError::Options(_))
    ));
    options.max_error = Some(Bound::Percent(2.0));
    assert!(matches!(Writer::open(&path, &options), Err(BuildError::Mismatch { .. })));
}

#[test]
fn appends_and_a_resumed_build_give_the_packets_of_one_build() {
    let (folder, series) = (tempfile::tempdir().unwrap(), WEATHER.series(20, None));
    let mut paper = options(0.02);
    paper.paper = Some(Paper::new(Rms));
    for mut options in [options(0.0), options(0.01), paper] {
        options.replace = true;
        let [whole, appended] = ["whole", "appended"].map(|name| folder.path().join(name));
        built(&series, &whole, &options);
        Writer::create(&appended, &WEATHER.info::<f32>(None), &options).unwrap();
        let follower = Stream::open(&appended, 1 << 30).unwrap();
        for steps in [0..3, 3..4, 4..13] {
            let report = Writer::open(&appended, &FileOptions::default())
                .unwrap()
                .append(&named(&series, steps.clone()), &no_progress)
                .unwrap();
            assert_eq!((report.added, follower.refreshed().unwrap().info().steps), (steps.len(), steps.end));
        }
        let mut writer = Writer::open(&appended, &options).unwrap();
        assert!(
            matches!(Writer::open(&appended, &options), Err(BuildError::Write(_))),
            "a second writer is refused"
        );
        assert_eq!(writer.append(&named(&series, 4..13), &no_progress).unwrap().already_held, 9);
        series.outer_iter().skip(13).for_each(|frame| writer.push(frame, None).unwrap());
        assert!(packets(&appended) == packets(&whole));

        let (resumed, source) = (tempfile::tempdir().unwrap(), named(&series, 0..20));
        let (resumed, stop) = (resumed.path().join("a.tvp"), |done, total| {
            if done * 20 >= total * 11 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        options.replace = false;
        assert!(
            matches!(build(&source, &resumed, &options, &stop), Err(BuildError::Read(ReadError::Cancelled)))
                && !resumed.exists()
        );
        let reports = [0; 2].map(|_| build(&source, &resumed, &options, &no_progress).unwrap());
        assert_eq!((reports.map(|report| report.added), source.2.load(Relaxed)), ([9, 0], 20));
        assert!(packets(&resumed) == packets(&whole));
        let [a, b] = [&resumed, &whole].map(|path| Stream::open(path, 1 << 30).unwrap());
        assert_eq!((a.statistics(0).unwrap(), a.info()), (b.statistics(0).unwrap(), b.info()));
        assert!(matches!(
            build(&named(&series, 1..20), &resumed, &options, &no_progress),
            Err(BuildError::Exists { .. })
        ));
    }
}

#[test]
fn an_append_keeps_time_stamps_and_refuses_what_does_not_belong() {
    let (folder, series) = (tempfile::tempdir().unwrap(), WEATHER.series::<f32>(4, None));
    let path = folder.path().join("a.tvp");
    let stamped = |steps: Range<usize>, times: &[f64]| {
        let source = ArraySource::series(series.slice(s![steps, .., .., ..])).unwrap();
        source.describe(|info| info.time.coordinates = Coordinates::Listed(times.into())).unwrap()
    };
    build(&stamped(0..2, &[1.0, 2.5]), &path, &options(0.01), &no_progress).unwrap();
    let mut writer = Writer::open(&path, &FileOptions::default()).unwrap();
    let report = writer.append(&stamped(1..3, &[2.5, 7.0]), &no_progress).unwrap();
    assert_eq!((report.added, report.already_held), (1, 1));
    let mut refusal = |source: &dyn Source| writer.append(source, &no_progress).unwrap_err().to_string();
    assert!(refusal(&mut stamped(3..4, &[2.5])).contains("other voxels"));
    assert!(refusal(&mut ArraySource::series(Array4::<f32>::zeros([1; 4])).unwrap()).contains("1 x 1 x 1"));
    assert!(writer.push(series.index_axis(Axis(0), 3), Some(7.0)).is_err());
    assert_eq!(
        Stream::open(&path, 1 << 20).unwrap().info().time.coordinates,
        Coordinates::Listed(vec![1.0, 2.5, 7.0])
    );
    drop(writer);
    assert!(Writer::open(&path, &options(0.5)).err().unwrap().to_string().contains("a bound of 0.01"));
}

#[test]
fn a_source_that_is_encoded_on_demand_has_the_packets_of_its_file() {
    let (folder, series) = (tempfile::tempdir().unwrap(), WEATHER.series(20, None));
    let file = built(&series, &folder.path().join("a.tvp"), &options(0.01));
    let mut settings = EncoderOptions::within(0.01);
    (settings.key_interval, settings.memory) = (8, tvpredict::Encoder::memory(file.info()) + 30_000);
    let stream = Stream::encode(
        Box::new(ArraySource::series(series).unwrap()),
        vec![file.statistics(0).unwrap()],
        settings,
    )
    .unwrap();
    for step in [13, 2, 19, 12] {
        let [a, b] = [&file, &stream]
            .map(|stream| stream.reader().read_array::<f32>(step, 0, file.info().region()).unwrap());
        assert_within(a.view(), b.view(), None, 0.0);
    }
    assert!(stream.packets().map(Result::unwrap).eq(file.packets().map(Result::unwrap)));
}

#[test]
fn a_refusal_names_the_least_memory_which_is_little_more_than_the_decoders() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.tvp");
    let stream = built(&Weather { shape: [32, 128, 128], ..WEATHER }.series(2, None), &path, &options(0.0));
    let least = stream.least_memory();
    assert!(least <= tvpredict::Decoder::memory(stream.info()) * 6 / 5, "{least}");
    let key = BrickKey {
        channel: 0,
        span: TimeSpan::step(1),
        node: spt_core::NodeId::new(0, [0; 3]),
        layer: Layer::Refined,
    };
    let draw = |memory| Stream::open(&path, memory).unwrap().read_bricks(&[key], &|_, _| {});
    assert!(draw(least).is_ok());
    for memory in [1 << 20, least - 1] {
        assert!(
            matches!(draw(memory), Err(ReadError::Budget { needed, budget, .. }) if (needed, budget) == (least, memory))
        );
    }
    assert_eq!(Stream::open(&path, least).unwrap().memory(), least);
    assert_eq!(stream.memory(), stream.most_memory());
}
