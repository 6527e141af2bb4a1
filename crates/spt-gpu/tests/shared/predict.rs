//! Streams that are decoded on the device, against the CPU.

#[allow(dead_code, reason = "it has more than these tests use")]
#[path = "../../../tvpredict/tests/stream/fields.rs"]
mod fields;

use crate::{backend, gpu};
use fields::{Weather, assert_within, noise, seldom_saved, smooth};
use ndarray::{Array3, Array4, Array5, Axis};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use spt_core::{ArraySource, BrickSource, Sample, SourceBricks, Tolerance, VolumeInfo};
use spt_gpu::predict::{Encode, Route, StreamBackend, StreamDecoder};
use spt_render::{Accuracy, Backend, Frame, Mode, RenderOptions, Renderer, Scene};
use std::sync::{Arc, Mutex};
use tvpredict::{BlockSize, Decoder, Encoder, EncoderOptions, MaxDiff, Paper, Publisher, Stream};

const MEMORY: u64 = 1 << 30;

fn settings(bound: f64, paper: Option<BlockSize>) -> EncoderOptions {
    let mut options = EncoderOptions::within(bound);
    options.paper = paper.map(|block| {
        let mut paper = Paper::new(MaxDiff);
        paper.block = block;
        paper
    });
    options
}

/// Checks that the encoder's mirror, the CPU and the device have the same codes after each frame, and the bound.
fn assert_agreement<T: Sample>(
    info: &VolumeInfo,
    mut options: EncoderOptions,
    frames: impl Iterator<Item = Array3<T>>,
) {
    options.key_interval = 1000;
    let (mut publisher, mut encoder) =
        (Publisher::new(info, options.clone()).unwrap(), Encoder::new(info, options.clone()).unwrap());
    let (stream, mut decoder) = (publisher.stream(MEMORY), Decoder::new(info, MEMORY).unwrap());
    let on_the_cpu = |frame: Array3<T>| {
        encoder.encode(frame.view(), None).unwrap();
        decoder.decode(&publisher.push(frame.view(), None).unwrap()).unwrap();
        assert_within(frame.view(), decoder.frame(0).unwrap().view(), None, options.bounds[0]);
        assert_eq!(decoder.codes(0).unwrap(), encoder.mirror().codes(0).unwrap());
        decoder.codes(0).unwrap()
    };
    let expected: Vec<_> = frames.map(on_the_cpu).collect();
    let mut device = StreamDecoder::new(gpu(None), stream.refreshed().unwrap()).unwrap();
    for step in (0..expected.len()).chain([2]) {
        assert!(device.codes(step, 0).unwrap() == expected[step], "step {step}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 2, rng_seed: RngSeed::Fixed(4), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    #[ignore = "needs a GPU or a software driver"]
    fn the_mirror_the_cpu_and_the_device_agree_for_500_steps(seed: u64, shape in [17..21usize, 17..21usize, 17..21usize], bound in 1e-4..0.02) {
        let weather = Weather { seed, shape, amplitude: 1.0, offset: 0.0 };
        for options in [settings(bound, None), settings(4.0 * bound, Some(BlockSize::Eight))] {
            assert_agreement(&weather.info::<f32>(None), options, (0..500).map(|step| weather.frame::<f32>(step, None)));
        }
    }
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn they_agree_on_odd_shapes_and_residuals_of_every_width() {
    for (shape, paper) in [
        ([1, 1, 1], None),
        ([2, 150, 33], None),
        ([33, 1, 16], None),
        ([19, 3, 37], Some(BlockSize::Sixteen)),
    ] {
        let frame = |step: usize| {
            let value = |(z, y, x)| {
                2e4 * smooth(step, [z, y, x]) * f64::from(step < 4)
                    + noise(3, &[step, z, y, x]) * f64::from(1 << (step % 17))
            };
            Array3::from_shape_fn(shape, |at| value(at) as i32 as u16)
        };
        assert_agreement(&VolumeInfo::new(0, shape, u16::TYPE), settings(0.0, paper), (0..20).map(frame));
    }
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn they_agree_on_patches_with_each_prediction_in_time() {
    let shape = [35, 67, 70];
    let frames = (0..4).map(|step| seldom_saved(step, shape));
    assert_agreement(&VolumeInfo::new(0, shape, f32::TYPE), settings(0.002, None), frames);
}

fn recorded<T: Sample>(series: Array5<T>, options: EncoderOptions) -> Stream {
    let bricks = SourceBricks::new(ArraySource::channels(series.clone()).unwrap(), MEMORY).unwrap();
    let statistics = (0..series.dim().4).map(|channel| bricks.statistics(channel).unwrap()).collect();
    Stream::encode(Box::new(ArraySource::channels(series).unwrap()), statistics, options).unwrap()
}

fn play(
    source: Arc<dyn BrickSource>,
    backend: Box<dyn Backend>,
    accuracy: Accuracy,
    shots: &[(usize, &Scene)],
) -> Vec<Frame> {
    let options = RenderOptions {
        size: [48, 40],
        accuracy,
        playing: Some(0..source.info().steps),
        ..RenderOptions::default()
    };
    let mut renderer = Renderer::new(source, backend, options).unwrap();
    shots.iter().map(|&(step, scene)| renderer.render(scene, step).unwrap()).collect()
}

/// The most that a component of any pixel differs.
fn difference(a: &Frame, b: &Frame) -> u8 {
    assert!(a.image.iter().any(|&component| component > 30));
    a.image.iter().zip(&b.image).map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}

/// A stream whose bricks cannot be had from the host.
struct PacketsOnly(Stream);

impl BrickSource for PacketsOnly {
    fn info(&self) -> &VolumeInfo {
        self.0.info()
    }

    fn octree(&self) -> &spt_core::Octree {
        self.0.octree()
    }

    fn time_tree(&self) -> spt_core::TimeTree {
        self.0.time_tree()
    }

    fn statistics(&self, channel: usize) -> Result<spt_core::Statistics, spt_core::ReadError> {
        self.0.statistics(channel)
    }

    fn node(
        &self,
        channel: usize,
        span: spt_core::TimeSpan,
        node: spt_core::NodeId,
    ) -> Result<spt_core::NodeInfo, spt_core::ReadError> {
        self.0.node(channel, span, node)
    }

    fn read_bricks(
        &self,
        keys: &[spt_core::BrickKey],
        _: spt_core::BrickSink<'_>,
    ) -> Result<u64, spt_core::ReadError> {
        assert_eq!(keys, []);
        Ok(0)
    }
}

/// Two channels of waves, with a flat part, and in odd steps a hole and an infinity.
fn holed(steps: usize, [nz, ny]: [usize; 2]) -> Array5<f32> {
    Array5::from_shape_fn([steps, nz, ny, 70, 2], |(t, z, y, x, c)| match (t % 2, [z, y, x]) {
        (_, [_, _, 63..70]) => 0.0,
        (1, [..10, _, ..20]) => f32::NAN,
        (1, [15, 15, 40]) => f32::INFINITY,
        (_, at) => smooth(t + 20 * c, at) as f32,
    })
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn pictures_from_packets_are_those_from_the_hosts_bricks() {
    let (plain, mip) = (Scene::default(), Scene::from_json(r#"{"mode": "mip"}"#).unwrap());
    assert_eq!(mip.mode, Some(Mode::Mip));
    let shots = [(0, &plain), (1, &plain), (2, &mip), (5, &mip), (3, &plain)];
    for options in [settings(0.01, None), settings(0.05, Some(BlockSize::Eight)), settings(0.0, None)] {
        let (stream, accuracy) =
            (recorded(holed(6, [20, 35]), options), Accuracy::Within(vec![Tolerance::total(0.01)]));
        let host = play(Arc::new(stream.clone()), backend(), accuracy.clone(), &shots);
        let decoding = Box::new(StreamBackend::new(&gpu(None), stream.clone()).unwrap());
        let device = play(Arc::new(PacketsOnly(stream)), decoding, accuracy, &shots);
        for (host, device) in host.iter().zip(&device) {
            assert!(
                difference(host, device) <= u8::from(host.stats.time % 2 == 1),
                "step {}",
                host.stats.time
            );
            assert_eq!(
                (host.stats.bytes_read, host.stats.error),
                (device.stats.bytes_read, device.stats.error)
            );
        }
    }
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn the_host_decodes_refinements_and_what_the_device_has_no_room_for() {
    let (scene, stream) = (Scene::default(), recorded(holed(2, [140, 66]), settings(0.0, None)));
    let exact = |backend: Box<dyn Backend>| {
        play(Arc::new(stream.clone()), backend, Accuracy::Exact, &[(1, &scene)]).remove(0)
    };
    let host = exact(backend());
    for (memory, route) in [(None, Route::Encoded), (Some(16 << 20), Route::Whole)] {
        let backend = StreamBackend::new(&gpu(memory), stream.clone()).unwrap();
        assert_eq!(backend.route(), route);
        let frame = exact(Box::new(backend));
        assert!(difference(&host, &frame) <= 1 && frame.stats.error == Some(0.0));
    }
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn an_unbuilt_input_looks_the_same_through_the_live_encoder() {
    let series = Array4::from_shape_fn([13, 20, 35, 40], |(t, z, y, x)| smooth(t, [z, y, x]) as f32);
    let (source, scene) = (
        Arc::new(SourceBricks::new(ArraySource::series(series.clone()).unwrap(), MEMORY).unwrap()),
        Scene::default(),
    );
    let shots: Vec<_> = (0..12).chain([3, 4]).map(|step| (step, &scene)).collect();
    let starts = Arc::new(Mutex::new(Vec::new()));
    let log = starts.clone();
    let encode: Encode = Box::new(move |first, bounds| {
        log.lock().unwrap().push(first);
        Some(recorded(
            series.slice_axis(Axis(0), (first..).into()).insert_axis(Axis(4)).to_owned(),
            EncoderOptions::within(bounds[0]),
        ))
    });
    let by = |backend: Box<dyn Backend>| play(source.clone(), backend, Accuracy::Invisible, &shots);
    let whole = by(backend());
    let encoded = by(Box::new(StreamBackend::live(&gpu(None), &*source, encode).unwrap()));
    assert_eq!(*starts.lock().unwrap(), [1, 4]);
    assert!(whole.iter().zip(&encoded).all(|(a, b)| difference(a, b) <= 1));
}
