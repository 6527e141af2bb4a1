//! DICOM series.

use super::{assert_near, counts, firsts, spacing};
use crate::support::*;
use spt_core::{Coordinates, SampleType, Source};
use std::collections::BTreeMap;

const POSITION: u32 = 0x0020_0032;
const ORIENTATION: u32 = 0x0020_0037;
const SERIES: u32 = 0x0020_000e;
const SERIES_NUMBER: u32 = 0x0020_0011;
const INSTANCE: u32 = 0x0020_0013;
const IMAGE_TYPE: u32 = 0x0008_0008;
const SLOPE: u32 = 0x0028_1053;
const PADDING: u32 = 0x0028_0120;
const PIXELS: u32 = 0x7fe0_0010;

/// The elements of a slice with 2 rows and 3 columns, which is written with implicit representations.
#[derive(Clone)]
struct Slice(BTreeMap<u32, Vec<u8>>);

impl Slice {
    fn at(z: f64, value: i16) -> Self {
        let slice = Self(BTreeMap::new())
            .set(0x0008_0016, "1.2")
            .set(0x0010_0010, "SECRET^NAME")
            .set(SERIES, "1.2.3");
        let slice = slice.set(0x0008_103e, "SECRET").set(0x0008_0022, "20240229").set(SERIES_NUMBER, "1");
        let slice = slice.set(POSITION, format!("10\\20\\{z}")).set(ORIENTATION, "1\\0\\0\\0\\1\\0");
        let slice =
            slice.word(0x0028_0010, 2).word(0x0028_0011, 3).word(0x0028_0100, 16).word(0x0028_0103, 1);
        slice.set(0x0028_0030, "0.5\\0.25").pixels(&[value; 6])
    }

    fn set(mut self, tag: u32, value: impl Into<Vec<u8>>) -> Self {
        self.0.insert(tag, value.into());
        self
    }

    fn word(self, tag: u32, value: i16) -> Self {
        self.set(tag, value.to_le_bytes())
    }

    fn pixels(self, samples: &[i16]) -> Self {
        self.set(PIXELS, Vec::from_iter(samples.iter().flat_map(|sample| sample.to_le_bytes())))
    }

    fn without(mut self, tag: u32) -> Self {
        self.0.remove(&tag);
        self
    }

    /// With no preamble, as old scanners write it.
    fn bare(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (tag, value) in &self.0 {
            let len = value.len().next_multiple_of(2);
            bytes.extend([tag.rotate_left(16), len as u32].map(u32::to_le_bytes).as_flattened());
            bytes.extend(value.iter().chain(b" ").take(len));
        }
        bytes
    }

    fn bytes(&self) -> Vec<u8> {
        let meta = b"DICM\x02\0\x02\0UI\x04\0";
        [
            &[0; 128][..],
            meta,
            &self.0[&0x0008_0016],
            b"\0\x02\0\x10\0UI\x12\x001.2.840.10008.1.2\0",
            &self.bare(),
        ]
        .concat()
    }
}

/// A folder whose files have no ending, and names that say nothing of their order.
fn series(slices: impl IntoIterator<Item = Slice>) -> Folder {
    let folder = Folder::new();
    for (i, slice) in slices.into_iter().enumerate() {
        folder.put(&format!("IM{}", (i * 37 + 11) % 101), slice.bytes());
    }
    folder
}

fn plain(count: i16) -> impl Iterator<Item = Slice> {
    (0..count).map(|n| Slice::at(30.0 + 2.0 * f64::from(n), n))
}

#[test]
fn slices_are_in_the_order_of_their_positions_in_the_patients_space() {
    let folder =
        series(plain(4).zip(["4", "1", "3", "2"]).map(|(slice, number)| slice.set(INSTANCE, number)));
    folder.put("preview.png", png([1, 1], png::ColorType::Grayscale, &[0]));
    folder.put("report", Slice::at(0.0, 0).without(PIXELS).set(0x0008_0016, "1.9").bytes());
    let mut input = open(folder.path());
    assert_eq!((input.format(), firsts(&mut input)), ("DICOM", vec![0.0, 1.0, 2.0, 3.0]));
    assert_eq!(spacing(&input), [0.25, 0.5, 2.0].map(Some));
    assert_near(input.info().world_position([3, 1, 2]), [10.5, 20.5, 36.0]);
    assert_eq!(input.info().attributes["space"], "left-posterior-superior");
    let said = format!("{:?} {:?} {:?}", input.info(), input.variable(), input.notes());
    assert!(!said.contains("SECRET") && !said.contains("2024"), "{said}");
}

#[test]
fn a_tilted_gantry_and_uneven_slices_keep_every_position() {
    let depths = [5.0, 7.0, 8.0, 15.0];
    let folder = series(depths.map(|z| Slice::at(z, 0).set(ORIENTATION, "1\\0\\0\\0\\0.8\\-0.6")));
    let input = open(folder.path());
    for (k, z) in depths.into_iter().enumerate() {
        assert_near(input.info().world_position([k, 1, 2]), [10.5, 20.4, z - 0.3]);
    }
    assert_mentions(&notes(&input), &["1.000 to 7.000 mm"]);
    let crooked = series(plain(3).chain([Slice::at(0.0, 0).set(POSITION, "15\\20\\31")]));
    assert_mentions(&refusal(crooked.path()), &["IM", "5.00 mm beside"]);
}

#[test]
fn each_slice_has_its_own_rescaling_and_padding_is_missing() {
    let slice = |z, slope: &str| {
        let slice = Slice::at(z, 0).set(SLOPE, slope).set(0x0028_1052, "-10").word(0x0028_0101, 12);
        // An overlay in the unused bits, a negative value with no sign above its bits, and a range of padding.
        slice.word(PADDING, -2000).word(0x0028_0121, -1990).pixels(&[0x1003, 0x0fff, -2000, -1995, -1989, 0])
    };
    let read = |slopes: [&str; 2]| {
        let folder = series([slice(0.0, slopes[0]), slice(1.0, slopes[1])]);
        let input = open(folder.path());
        (input.info().sample_type, format!("{:?}", values(&input).as_slice().unwrap()))
    };
    let doubled = "-4.0, -12.0, NaN, NaN, -3988.0, -10.0";
    assert_eq!(read(["2", "2"]), (SampleType::I16, format!("[{doubled}, {doubled}]")));
    assert_eq!(
        read(["2", "0.5"]),
        (SampleType::F32, format!("[{doubled}, -8.5, -10.5, NaN, NaN, -1004.5, -10.0]"))
    );
}

#[test]
fn several_series_need_a_choice_but_scouts_do_not() {
    let other =
        |slice: Slice, number: &str| slice.set(SERIES, format!("1.{number}")).set(SERIES_NUMBER, number);
    let scouts = || plain(2).map(|slice| other(slice, "7").set(IMAGE_TYPE, "ORIGINAL\\PRIMARY\\LOCALIZER"));
    let key_image = Slice::at(0.0, 9).set(ORIENTATION, "1\\0\\0\\0\\0\\-1");
    let folder = series(plain(3).chain(scouts()).chain([key_image]));
    assert_eq!(firsts(&mut open(folder.path())), [0.0, 1.0, 2.0]);
    let folder = series(plain(3).chain(scouts()).chain(plain(4).map(|slice| other(slice, "5"))));
    assert_mentions(&refusal(folder.path()), &["--var", "1 (images 3", "5 (images 4"]);
    assert_eq!(counts(&open_with(folder.path(), |o| o.variable = Some("5".into())).unwrap()), [1, 4, 1]);
}

#[test]
fn repeated_positions_are_steps_and_echoes_are_channels() {
    let image = |n: i16| {
        let [t, z, echo] = [n / 4, n / 2 % 2, n % 2];
        let slice = Slice::at(z.into(), n).set(0x0018_0081, ["5", "10"][echo as usize]);
        let day = ["20240229", "20240301", "20240301"][t as usize];
        let slice =
            slice.set(0x0008_0022, day).set(0x0008_0032, ["235959.5", "000001", "000003"][t as usize]);
        slice.set(0x0020_0012, t.to_string())
    };
    let folder = series((0..12).map(image));
    let mut input = open(folder.path());
    assert_eq!((counts(&input), firsts(&mut input)), ([3, 2, 2], (0..12).map(f64::from).collect()));
    assert_eq!(input.info().time.coordinates, Coordinates::Listed(vec![0.0, 1.5, 3.5]));
    assert_eq!(input.info().channels[1].name, "TE 10 ms");

    let folder = series((0..10).map(image));
    assert_eq!(firsts(&mut open(folder.path())), Vec::from_iter((0..8).map(f64::from)));
    // With a file lost from the middle, a later step would take its place.
    assert_mentions(&refusal(series((0..12).filter(|&n| n != 5).map(image)).path()), &["may be missing"]);
}

#[test]
fn a_disc_is_searched_and_a_pattern_makes_its_folders_steps() {
    let folder = Folder::new();
    for (n, slice) in plain(3).enumerate() {
        folder.put(&format!("disc/DICOM/A/{n}"), slice.clone().set(0x0008_0018, format!("1.{n}")).bare());
        folder.put(&format!("disc/DICOM/copy/{n}"), slice.clone().set(0x0008_0018, format!("1.{n}")).bare());
        folder.put(&format!("phase0/{n}.dcm"), slice.bytes());
        folder.put(&format!("phase50/{n}.dcm"), slice.pixels(&[7; 6]).bytes());
    }
    assert_eq!(firsts(&mut open(folder.join("disc"))), [0.0, 1.0, 2.0]);
    assert_eq!(firsts(&mut open(folder.put("disc/DICOMDIR", "?"))), [0.0, 1.0, 2.0]);
    assert_eq!(firsts(&mut open(folder.join("phase{t}"))), [0.0, 1.0, 2.0, 7.0, 7.0, 7.0]);
}

#[test]
fn images_with_no_positions_go_by_their_numbers_and_frames_by_their_offsets() {
    let unplaced =
        |(slice, number): (Slice, &str)| slice.without(POSITION).set(INSTANCE, number).set(0x0018_0050, "3");
    let folder = series(plain(3).zip(["10", "9", "8"]).map(unplaced));
    let mut input = open(folder.path());
    assert_eq!((firsts(&mut input), spacing(&input)), (vec![2.0, 1.0, 0.0], [0.25, 0.5, 3.0].map(Some)));

    let frames = Slice::at(30.0, 0).set(0x0028_0008, "3").pixels(&Vec::from_iter(0..18));
    let mut dose = open(
        folder.put("dose", frames.clone().set(0x3004_000c, "0\\-2\\-5").set(0x3004_000e, "0.5").bytes()),
    );
    assert_eq!(firsts(&mut dose), [6.0, 3.0, 0.0]);
    assert_eq!(dose.info().axes[0].coordinates, Coordinates::Listed(vec![25.0, 28.0, 30.0]));
    let film = open(folder.put("film", frames.set(0x0018_1063, "40").bytes()));
    assert_eq!((counts(&film), film.info().time.coordinates.spacing()), ([3, 1, 1], Some(40.0)));
}

#[test]
fn a_slice_that_was_cut_short_is_an_error_and_not_a_gap() {
    let folder = series(plain(3));
    let whole = Slice::at(40.0, 0).bytes();
    for len in 132..whole.len() {
        folder.put("cut", &whole[..len]);
        assert_mentions(&refusal(folder.path()), &["cut"]);
    }
}

#[test]
fn every_transfer_syntax_gives_the_same_frames() {
    for name in ["enhanced", "deflated", "big_endian", "rle", "lossless_jpeg", "jpeg2000"] {
        let input = open(fixture(&format!("{name}.dcm")));
        let expected = ndarray::Array5::from_shape_fn((1, 3, 9, 10, 1), |(_, z, y, x, _)| {
            (z + y + x) as f64 * 50.0 - 400.0
        });
        assert_eq!(values(&input), expected, "{name}");
        assert_near(input.info().world_position([2, 1, 1]), [0.25, 0.5, 4.0]);
    }
    let colours = values(&open(fixture("jpeg.dcm")));
    assert!(colours.indexed_iter().all(|((_, _, y, x, c), value)| (value - (y + x + c) as f64).abs() <= 3.0));
}
