//! Paper mode's tests, mask, search and overlay.

use crate::fields::smooth;
use ndarray::{Array3, Array4, s};
use spt_core::{ArraySource, SampleType, Source, SourceExt, ValueRange, VolumeInfo, no_progress};
use tvpredict::{
    BlockSize, Comparison, Encoder, EncoderOptions, MaxDiff, Paper, Publisher, Rash, Rms, SamplingMask,
    Similarity, search_epsilon, search_psnr,
};

const SHAPE: [usize; 3] = [16; 3];

/// Half zeros and half a ramp in time, with `spike` added at (1, 1, 9) in the third step.
fn frame(step: usize, spike: i16) -> Array3<i16> {
    let mut frame =
        Array3::from_shape_fn(SHAPE, |(_, _, x)| if x < 8 { 0 } else { 1000 + 100 * step as i16 });
    frame[[1, 1, 9]] += if step == 2 { spike } else { 0 };
    frame
}

/// The blocks of 8³ that are sent in the third step.
fn sent(paper: Paper, epsilon: f64, spike: i16) -> f64 {
    let mut encoder =
        Encoder::new(&VolumeInfo::new(0, SHAPE, SampleType::I16), EncoderOptions::paper(paper, epsilon))
            .unwrap();
    let shares = [0, 1, 2].map(|step| {
        encoder.encode(frame(step, spike).view(), None).unwrap();
        encoder.mirror().predicted_share(0).unwrap()
    });
    assert_eq!(shares[..2], [0.0; 2], "the first two frames are sent whole");
    8.0 * (1.0 - shares[2])
}

#[test]
fn each_test_gives_its_formula() {
    assert_eq!(sent(Paper::new(MaxDiff), 0.0, 0), 0.0);
    // One voxel in 512 is off by 600, and its value is one of 4,096 of which 2,048 are the commonest.
    let rms = 600.0 / 512f64.sqrt();
    for (paper, distance) in
        [(Paper::new(MaxDiff), 600.0), (Paper::new(Rms), rms), (Paper::new(Rash), rms / 2048f64.sqrt())]
    {
        assert_eq!(
            [1.001, 0.999].map(|factor| sent(paper.clone(), distance * factor, 600)),
            [0.0, 1.0],
            "{paper:?}"
        );
    }
    let mut large = Paper::new(Rms);
    large.block = BlockSize::Sixteen;
    assert_eq!([1.001, 0.999].map(|factor| sent(large.clone(), 600.0 / 64.0 * factor, 600)), [0.0, 8.0]);
}

#[test]
fn a_sampling_mask_sees_only_its_voxels_and_bounds_nothing() {
    let sampled = |mask| {
        let mut paper = Paper::new(MaxDiff);
        paper.sampling = Some(mask);
        assert!(!paper.bounds_error());
        sent(paper, 1.0, 600)
    };
    assert_eq!(
        [sampled(SamplingMask::every(2)), sampled(SamplingMask::from_fn(|at| at == [1; 3]))],
        [0.0, 1.0]
    );
}

#[test]
fn a_users_test_decides_but_cannot_break_a_bound_that_it_claims() {
    struct Careless(bool);

    impl Similarity for Careless {
        fn name(&self) -> &str {
            "careless"
        }

        fn distance(&self, _: &Comparison<'_>) -> f64 {
            0.0
        }

        fn bounds_error(&self) -> bool {
            self.0
        }
    }
    assert_eq!([false, true].map(|claims| sent(Paper::new(Careless(claims)), 1.0, 600)), [0.0, 1.0]);
}

#[test]
fn an_error_that_nothing_bounds_is_measured() {
    let mut publisher = Publisher::new(
        &VolumeInfo::new(0, SHAPE, SampleType::I16),
        EncoderOptions::paper(Paper::new(Rms), 50.0),
    )
    .unwrap();
    (0..3).for_each(|step| drop(publisher.push(frame(step, 600).view(), None).unwrap()));
    assert_eq!(publisher.stream(1 << 30).info().channels[0].max_error, 600.0);
}

#[test]
fn the_overlay_parts_what_was_sent_from_what_was_predicted() {
    let mut publisher = Publisher::new(
        &VolumeInfo::new(0, SHAPE, SampleType::I16),
        EncoderOptions::paper(Paper::new(MaxDiff), 1.0),
    )
    .unwrap();
    (0..3).for_each(|step| drop(publisher.push(frame(step, 600).view(), None).unwrap()));
    let overlay = publisher.stream(1 << 30).overlay();
    let [sent, predicted] =
        [0, 1].map(|channel| overlay.read_array::<f32>(2, channel, overlay.info().region()).unwrap());
    assert_eq!(sent.slice(s![..8, ..8, 8..]), frame(2, 600).slice(s![..8, ..8, 8..]).mapv(f32::from));
    assert_eq!(
        [&sent, &predicted].map(|part| part.iter().filter(|value| !value.is_nan()).count()),
        [512, 7 * 512]
    );
    assert_eq!((predicted[[9, 9, 9]], predicted[[1, 1, 9]].is_nan()), (1200.0, true));
}

#[test]
fn the_search_ends_just_inside_its_target() {
    for guess in [1e-5, 0.01, 30.0] {
        let found =
            search_epsilon(guess, 40.0, |epsilon| Ok::<_, ()>(-20.0 * epsilon.log10())).unwrap().unwrap();
        assert!((0.0097..=0.01).contains(&found), "{found} from {guess}");
    }
    assert_eq!(
        search_epsilon(1.0, 40.0, |epsilon| Ok::<_, ()>(if epsilon == 0.0 { 99.0 } else { 1.0 })),
        Ok(Some(0.0))
    );
    assert_eq!(search_epsilon(1.0, 40.0, |_| Ok::<_, ()>(1.0)), Ok(None));
}

#[test]
fn a_psnr_is_met_and_not_overshot_in_either_mode() {
    let series = Array4::from_shape_fn([12, 24, 24, 24], |(t, z, y, x)| smooth(t, [z, y, x]) as f32);
    let (source, range) =
        (ArraySource::series(series.view()).unwrap(), ValueRange::of(series.as_slice().unwrap(), None));
    for mut options in [EncoderOptions::default(), EncoderOptions::paper(Paper::new(Rash), 0.0)] {
        options.bounds = search_psnr(&source, &options, &[range], 45.0, &no_progress).unwrap();
        let mut encoder = Encoder::new(source.info(), options).unwrap();
        let squares = series.outer_iter().map(|frame| {
            encoder.encode(frame, None).unwrap();
            (encoder.mirror().frame::<f32>(0).unwrap() - frame).mapv(f64::from).pow2().sum()
        });
        let psnr = 10.0 * (range.width().powi(2) * series.len() as f64 / squares.sum::<f64>()).log10();
        assert!((45.0..46.0).contains(&psnr), "{psnr} dB");
    }
}
