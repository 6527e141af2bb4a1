//! Bytes that no encoder wrote.

use crate::fields::{Weather, assert_within, noise};
use crate::files::{built, options};
use spt_core::{SourceExt, no_progress};
use std::sync::Arc;
use tvpredict::{Decoder, Encoder, EncoderOptions, MaxDiff, Packet, Paper, Stream};

const SMALL: Weather = Weather { seed: 11, shape: [3, 18, 18], amplitude: 1.0, offset: 0.0 };
/// The bytes of an entry, and where the length of its base lies.
const ENTRY: usize = 52;
const BASE_BYTES: usize = 32;

/// Makes the checksum of a packet's `bytes` right again.
fn resealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len() - 8);
    bytes.extend(twox_hash::XxHash3_64::oneshot(&bytes).to_le_bytes());
    bytes
}

fn each_mode(test: impl Fn(&[Packet], &dyn Fn() -> Decoder)) {
    let info = SMALL.info::<f32>(None);
    for options in [
        EncoderOptions::default(),
        EncoderOptions::within(0.003),
        EncoderOptions::paper(Paper::new(MaxDiff), 0.02),
    ] {
        let mut encoder = Encoder::new(&info, options).unwrap();
        let holed = |step| {
            SMALL.frame::<f32>(step, None).mapv(|value| if value.abs() < 0.01 { f32::NAN } else { value })
        };
        let packets: Vec<_> = (0..3).map(|step| encoder.encode(holed(step).view(), None).unwrap()).collect();
        test(&packets, &|| {
            let mut decoder = Decoder::new(&info, 1 << 20).unwrap();
            packets[..2].iter().for_each(|packet| decoder.decode(packet).unwrap());
            decoder
        });
    }
}

#[test]
fn every_truncation_and_flipped_bit_of_a_packet_is_refused() {
    each_mode(|packets, decoder| {
        let bytes = packets[2].to_bytes();
        let base = u64::from_le_bytes(*bytes[BASE_BYTES..].first_chunk().unwrap()) as usize;
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            assert!(Packet::from_bytes(&bytes[..at]).is_err() && Packet::from_bytes(&flipped).is_err());
        }
        // Even with a checksum and an entry to match.
        for len in (0..base).step_by(1 + base / 300).chain([base + 1]) {
            let mut cut = [&bytes[..ENTRY + len], &bytes[ENTRY + base..]].concat();
            cut[BASE_BYTES..][..8].copy_from_slice(&(len as u64).to_le_bytes());
            assert!(
                decoder().decode(&Packet::from_bytes(&resealed(cut)).unwrap()).is_err(),
                "{len} of {base} bytes"
            );
        }
        let mut oversized = bytes.clone();
        oversized[BASE_BYTES..][..8].copy_from_slice(&(1u64 << 60).to_le_bytes());
        assert!(Packet::from_bytes(&resealed(oversized)).is_err());
    });
}

#[test]
fn garbage_under_a_good_checksum_never_panics() {
    each_mode(|packets, decoder| {
        let mut refused = 0;
        for trial in 0..1500 {
            let (mut bytes, chance) =
                (packets[trial % 2 * 2].to_bytes(), |aspect: usize| noise(5, &[trial, aspect]));
            for change in 0..1 + trial % 3 {
                let at = ENTRY + (chance(change).powi(3) * (bytes.len() - ENTRY) as f64) as usize;
                bytes[at] = (chance(9 + change) * 256.0) as u8;
            }
            let mut decoder = decoder();
            let decoded = decoder.decode(&Packet::from_bytes(&resealed(bytes)).unwrap());
            refused += usize::from(decoded.is_err() || decoder.frame::<f32>(0).is_err());
            decoder.decode(&packets[0]).unwrap();
        }
        assert!(refused > 100, "{refused}");
    });
}

#[test]
fn a_damaged_file_gives_an_error_or_the_right_voxels() {
    let (folder, series) =
        (tempfile::tempdir().unwrap(), Weather { shape: [2, 3, 9], ..SMALL }.series(4, None));
    let path = folder.path().join("a.tvp");
    built(&series, &path, &options(0.0));
    let bytes = std::fs::read(path).unwrap();
    for (at, bit) in (0..8 * bytes.len()).map(|bit| (bit / 8, bit % 8)) {
        assert!(bit > 0 || Stream::from_bytes(Arc::new(bytes[..at].to_vec()), 1 << 24).is_err());
        let mut flipped = bytes.clone();
        flipped[at] ^= 1 << bit;
        let Ok(stream) = Stream::from_bytes(Arc::new(flipped), 1 << 24) else { continue };
        let damage = stream.verify(&no_progress).unwrap();
        for (step, frame) in series.outer_iter().enumerate() {
            let read = stream.reader().read_array(step, 0, stream.info().region());
            assert_eq!(read.is_err(), damage.iter().any(|damage| damage.steps.contains(&step)));
            read.iter().for_each(|read| assert_within(frame, read.view(), None, 0.0));
        }
    }
}

#[test]
fn a_damaged_base_costs_the_steps_up_to_the_next_key_frame() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.tvp");
    let series = ndarray::Array4::from_shape_fn([20, 4, 8, 8], |(t, z, y, x)| noise(0, &[t, z, y, x]) as f32);
    let packet = built(&series, &path, &options(0.01)).packets().nth(11).unwrap().unwrap().to_bytes();
    let mut bytes = std::fs::read(path).unwrap();
    let at = bytes.windows(100).position(|window| window == &packet[ENTRY..][..100]).unwrap();
    bytes[at + 80] ^= 1;
    let damage = Stream::from_bytes(Arc::new(bytes), 1 << 24).unwrap().verify(&no_progress).unwrap();
    assert_eq!(
        damage.iter().map(|damage| (damage.steps.start, damage.steps.end)).collect::<Vec<_>>(),
        [(11, 16)]
    );
}
