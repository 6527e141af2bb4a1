//! Frames that are coded in patches, and frames whose samples are evenly spaced.

use crate::codec::round_trip;
use crate::fields::{noise, seldom_saved, smooth};
use ndarray::Array3;
use spt_core::{SampleType, VolumeInfo};
use tvpredict::device::Unpacker;
use tvpredict::{Encoder, EncoderOptions};

/// Which of `frames` are coded in patches.
fn in_patches(bound: f64, frames: impl Iterator<Item = Array3<f32>>) -> Vec<bool> {
    let mut frames = frames.peekable();
    let info = VolumeInfo::new(0, frames.peek().unwrap().dim().into(), SampleType::F32);
    let mut encoder = Encoder::new(&info, EncoderOptions::within(bound)).unwrap();
    let mut unpacker = Unpacker::new(&info);
    frames
        .map(|frame| unpacker.unpack(&encoder.encode(frame.view(), None).unwrap(), 0).unwrap().has_patches)
        .collect()
}

#[test]
fn a_run_that_is_saved_seldom_is_in_patches_and_keeps_its_bound() {
    let shape = [35, 67, 70];
    let frames = || (0..4).map(|step| seldom_saved(step, shape));
    assert_eq!(in_patches(0.002, frames()), [true; 4]);
    let bytes =
        round_trip(&VolumeInfo::new(0, shape, SampleType::F32), EncoderOptions::within(0.002), frames());
    let bits = (8 * bytes) as f64 / (4 * shape.iter().product::<usize>()) as f64;
    assert!(bits < 1.6, "{bits} bits a voxel");
}

#[test]
fn noise_keeps_to_rows_after_its_key_frame() {
    let frames =
        (0..4).map(|step| Array3::from_shape_fn([16, 32, 32], |(z, y, x)| noise(1, &[step, z, y, x]) as f32));
    assert_eq!(in_patches(0.05, frames), [true, false, false, false]);
}

#[test]
fn rescaled_counts_cost_what_the_counts_do_until_they_leave_their_spacing() {
    let info = VolumeInfo::new(0, [12, 40, 40], SampleType::U16);
    let size = |scale: f64, stray: u16| {
        let frame = |step: usize| {
            let count = |(z, y, x)| {
                (300.0 + 200.0 * smooth(step, [z, y, x]) + 9.0 * noise(2, &[step, z, y, x])).floor()
            };
            let mut frame = Array3::from_shape_fn(info.shape, |at| (scale * count(at)) as u16);
            frame[[5, 6, 7]] += stray * u16::from(step == 2);
            frame
        };
        round_trip(&info, EncoderOptions::default(), (0..4).map(frame))
    };
    let [counts, shifted, rescaled, strayed] = [size(1.0, 0), size(16.0, 0), size(47.44, 0), size(16.0, 7)];
    assert!(
        shifted <= counts * 101 / 100 && rescaled < counts * 5 / 4,
        "{counts}, {shifted} and {rescaled} bytes"
    );
    assert!(strayed > shifted);
}

#[test]
fn wide_integers_that_only_look_evenly_spaced_keep_their_low_bits() {
    let info = VolumeInfo::new(0, [4, 12, 12], SampleType::U64);
    let frame =
        Array3::from_shape_fn(info.shape, |(z, y, x)| ((1 + z as u64 + y as u64 % 3) << 60) + x as u64);
    round_trip(&info, EncoderOptions::default(), [frame].into_iter());
}
