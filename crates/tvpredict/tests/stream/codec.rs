//! The encoder and the decoder.

use crate::fields::{Weather, assert_within, noise, smooth};
use ndarray::{Array3, Array4, Axis, s};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use spt_core::{Channel, Sample, SampleType, VolumeInfo, with_sample_type};
use tvpredict::{BlockSize, Decoder, Encoder, EncoderOptions, Error, MaxDiff, Packet, PacketError, Paper};

/// Sends `frames` through bytes, checks each against the mirror and the bound, and returns their size.
pub fn round_trip<T: Sample>(
    info: &VolumeInfo,
    options: EncoderOptions,
    frames: impl Iterator<Item = Array3<T>>,
) -> usize {
    let (bound, fill) = (options.bounds[0] / info.channels[0].scale.abs(), info.channels[0].fill_as());
    let (mut encoder, mut decoder) =
        (Encoder::new(info, options).unwrap(), Decoder::new(info, 1 << 30).unwrap());
    let send = |frame: Array3<T>| {
        let bytes = encoder.encode(frame.view(), None).unwrap().to_bytes();
        decoder.decode(&Packet::from_bytes(&bytes).unwrap()).unwrap();
        assert_eq!(decoder.codes(0).unwrap(), encoder.mirror().codes(0).unwrap());
        let decoded = decoder.frame(0).unwrap();
        assert_within(encoder.mirror().frame(0).unwrap().view(), decoded.view(), fill, 0.0);
        assert_within(frame.view(), decoded.view(), fill, bound);
        bytes.len()
    };
    frames.map(send).sum()
}

fn options(bound: f64, paper: Option<BlockSize>, key_interval: usize) -> EncoderOptions {
    let mut options = EncoderOptions::within(bound);
    options.key_interval = key_interval;
    options.paper = paper.map(|block| {
        let mut paper = Paper::new(MaxDiff);
        paper.block = block;
        paper
    });
    options
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    }
}

fn modes() -> impl Strategy<Value = Option<BlockSize>> {
    prop::sample::select(vec![None, None, None, Some(BlockSize::Eight), Some(BlockSize::Sixteen)])
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn the_decoder_stays_with_the_mirror_and_the_bound_for_500_steps(
        seed: u64,
        shape in [3..20usize, 3..20usize, 3..24usize],
        bound in prop::sample::select(vec![0.0, 1e-4, 1e-3, 0.02]),
        paper in modes(),
    ) {
        let weather = Weather { seed, shape, amplitude: 1.0, offset: 0.0 };
        let frames = (0..500).map(|step| weather.frame::<f32>(step, None));
        round_trip(&weather.info::<f32>(None), options(bound, paper, 1000), frames);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_type_and_shape_keeps_to_any_bound(
        seed: u64,
        sample_type in prop::sample::select(SampleType::ALL.to_vec()),
        shape in prop_oneof![[1..4usize, 1..40usize, 1..20usize], [14..19usize, 1..4usize, 1..35usize]],
        amplitude in prop::sample::select(vec![1e-40, 1.0, 100.0, 3e4, 1e9, 1e18, 1e38, 1e307]),
        offset in prop::sample::select(vec![0.0, 0.0, 1.0, 1e6]),
        share in prop::sample::select(vec![0.0, 0.0, 1e-9, 1e-5, 1e-3, 0.02, 3.0]),
        fill in prop::option::of(-2.0..2.0),
        paper in modes(),
    ) {
        let weather = Weather { seed, shape, amplitude, offset: (offset * amplitude).min(1e307) };
        with_sample_type!(sample_type, T => {
            let fill = fill.map(|fill: f64| <T as Sample>::from_f64(weather.offset + fill * amplitude));
            let fill = fill.filter(|&fill| fill.is_valid(None));
            let frames = (0..14).map(|step| weather.frame::<T>(step, fill));
            round_trip(&weather.info(fill), options(share * amplitude, paper, 9), frames);
        });
    }
}

#[test]
fn awkward_values_come_back() {
    let specials =
        [-0.0, f32::from_bits(1), f32::from_bits(0xffc1_2345), f32::MAX, f32::MIN, f32::INFINITY, 3.0];
    let info = VolumeInfo::new(0, [2, 3, 9], SampleType::F32);
    for (bound, paper) in
        [0.0, 0.01].into_iter().flat_map(|bound| [(bound, None), (bound, Some(BlockSize::Eight))])
    {
        for special in specials {
            let frame = |step: usize| {
                Array3::from_shape_fn(info.shape, |(z, y, x)| {
                    if (z + y + x + step / 4).is_multiple_of(3) { special } else { 0.0 }
                })
            };
            round_trip(&info, options(bound, paper, 32), (0..8).map(frame));
        }
        let near_rounding =
            |step| Array3::from_shape_fn(info.shape, |(z, y, x)| 1e6 + smooth(step, [z, y, x]) as f32);
        round_trip(&info, options(bound, paper, 32), (0..8).map(near_rounding));
    }
}

#[test]
fn the_whole_range_of_16_bits_needs_no_refinement() {
    let info = VolumeInfo::new(0, [17, 17, 32], SampleType::U16);
    for bound in [0.0, 1.0, 300.0] {
        let frame = |step| {
            Array3::from_shape_fn(info.shape, |(z, y, x)| (noise(1, &[step, z, y, x]) * 65536.0) as u16)
        };
        let bytes = round_trip(&info, EncoderOptions::within(bound), (0..4).map(frame));
        assert!(bytes as u64 <= 4 * info.step_bytes() * 103 / 100, "{bytes} bytes at {bound}");
    }
}

#[test]
fn a_bound_is_in_physical_units() {
    let weather = Weather { seed: 2, shape: [9, 20, 20], amplitude: 700.0, offset: 0.0 };
    let mut info = weather.info(Some(i16::MIN));
    (info.channels[0].scale, info.channels[0].offset) = (-0.01, 273.0);
    let size = |bound| {
        round_trip(
            &info,
            EncoderOptions::within(bound),
            (0..20).map(|step| weather.frame(step, Some(i16::MIN))),
        )
    };
    assert!(size(0.075) < size(0.0) * 2 / 3);
}

fn waves(shape: [usize; 3]) -> impl Iterator<Item = Array3<f32>> + Clone {
    (0..24).map(move |step| Array3::from_shape_fn(shape, |(z, y, x)| smooth(step, [z, y, x]) as f32))
}

#[test]
fn prediction_in_time_pays_and_beats_the_paper_tenfold() {
    let info = VolumeInfo::new(0, [32, 140, 32], SampleType::F32);
    let [predicted, keys, paper] = [(None, 32), (None, 1), (Some(BlockSize::Eight), 32)]
        .map(|(paper, interval)| round_trip(&info, options(0.002, paper, interval), waves(info.shape)));
    assert!(predicted * 4 < keys * 3 && predicted * 10 < paper, "{predicted}, {keys} and {paper} bytes");
}

#[test]
fn a_frame_that_repeats_costs_almost_nothing() {
    let info = VolumeInfo::new(0, [32; 3], SampleType::F32);
    let frame = Array3::from_shape_fn(
        info.shape,
        |(z, y, x)| if x < 5 { f32::NAN } else { noise(0, &[z, y, x]) as f32 },
    );
    let mut encoder = Encoder::new(&info, EncoderOptions::within(0.01)).unwrap();
    let sizes = [0; 2].map(|_| encoder.encode(frame.view(), None).unwrap().size());
    assert!(sizes[0] > 10_000 && sizes[1] < 150, "{sizes:?}");
    assert_eq!(encoder.mirror().predicted_share(0).unwrap(), 1.0);
}

#[test]
fn packets_do_not_depend_on_the_threads_or_the_layout_of_the_array() {
    let weather = Weather { seed: 3, shape: [35, 34, 50], amplitude: 1.0, offset: 0.0 };
    let series = weather.series::<f32>(10, None);
    let turned = series.t().as_standard_layout().into_owned();
    for options in [options(0.0, None, 32), options(0.01, None, 32), options(0.1, Some(BlockSize::Eight), 32)]
    {
        let [one, five] = [(1, series.view()), (5, turned.t())].map(|(threads, series)| {
            let mut encoder = Encoder::new(&weather.info::<f32>(None), options.clone()).unwrap();
            let encode =
                || series.outer_iter().map(|frame| encoder.encode(frame, None).unwrap()).collect::<Vec<_>>();
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(encode)
        });
        assert!(one == five);
    }
}

#[test]
fn each_channel_has_its_own_bound() {
    let mut info = VolumeInfo::new(0, [5, 18, 21], SampleType::F64);
    info.channels = vec![Channel::default(); 3];
    let mut options = EncoderOptions::default();
    options.bounds = vec![0.1, 0.0, 1e-3];
    let (mut encoder, mut decoder) =
        (Encoder::new(&info, options.clone()).unwrap(), Decoder::new(&info, 1 << 30).unwrap());
    for step in 0..5 {
        let frame = Array4::from_shape_fn([5, 18, 21, 3], |(z, y, x, c)| smooth(step + 9 * c, [z, y, x]));
        decoder.decode(&encoder.encode_channels(frame.view(), None).unwrap()).unwrap();
        let mut decoded = Array4::zeros(frame.dim());
        for (channel, &bound) in options.bounds.iter().enumerate() {
            decoder.read_into(channel, decoded.index_axis_mut(Axis(3), channel)).unwrap();
            assert_within(
                frame.slice(s![.., .., .., channel]),
                decoded.slice(s![.., .., .., channel]),
                None,
                bound,
            );
        }
    }
}

#[test]
fn a_decoder_starts_only_at_a_key_frame_and_misses_none_after_it() {
    let info = VolumeInfo::new(0, [4, 4, 4], SampleType::F32);
    let (mut encoder, mut decoder) =
        (Encoder::new(&info, EncoderOptions::within(0.01)).unwrap(), Decoder::new(&info, 1 << 20).unwrap());
    let mut packets: Vec<_> =
        waves(info.shape).take(3).map(|frame| encoder.encode(frame.view(), None).unwrap()).collect();
    encoder.request_key();
    packets.push(encoder.encode(Array3::<f32>::zeros(info.shape).view(), Some(7.5)).unwrap());
    assert_eq!(
        packets.iter().map(|packet| (packet.is_key(), packet.time())).collect::<Vec<_>>(),
        [(true, 0.0), (false, 1.0), (false, 2.0), (true, 7.5)]
    );
    assert_eq!(decoder.decode(&packets[1]), Err(PacketError::OutOfOrder { step: 1, key: 0 }));
    decoder.decode(&packets[0]).unwrap();
    assert_eq!(decoder.decode(&packets[2]), Err(PacketError::OutOfOrder { step: 2, key: 0 }));
    assert!(decoder.frame::<f32>(0).is_err());
    decoder.decode(&packets[3]).unwrap();
    assert_eq!(decoder.step(), Some(3));
}

#[test]
fn what_does_not_fit_is_refused_by_name() {
    let message = |error: Error| error.to_string();
    let info = VolumeInfo::new(0, [4, 5, 6], SampleType::U8);
    let mut encoder = Encoder::new(&info, EncoderOptions::default()).unwrap();
    assert!(
        message(encoder.encode(Array3::<f32>::zeros(info.shape).view(), None).unwrap_err()).contains("uint8")
    );
    assert!(
        message(encoder.encode(Array3::<u8>::zeros([4; 3]).view(), None).unwrap_err()).contains("[4, 5, 6]")
    );
    assert!(
        message(encoder.encode(Array3::<u8>::zeros(info.shape).view(), Some(f64::NAN)).unwrap_err())
            .contains("finite")
    );
    assert!(message(Encoder::new(&info, EncoderOptions::within(-1.0)).unwrap_err()).contains("-1"));
    let with_shape = |shape| {
        Encoder::new(&VolumeInfo::new(0, shape, SampleType::F32), EncoderOptions::default()).unwrap_err()
    };
    assert!(message(with_shape([1024; 3])).contains("MiB of memory in all"));
    assert!(message(with_shape([2048; 3])).contains("limit"));
}
