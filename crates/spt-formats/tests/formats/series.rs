//! Many files as one volume.

use crate::support::*;
use spt_core::{ChannelKind, Coordinates, SampleType, Source, SourceExt};
use spt_formats::Input;

const SIZE: [u32; 2] = [3, 4];

/// A folder of slices, each of which holds its number.
fn slices<S: AsRef<str>>(files: impl IntoIterator<Item = (S, u8)>) -> Folder {
    let folder = Folder::new();
    for (name, value) in files {
        folder.put(name.as_ref(), tiff(SIZE, "", value));
    }
    folder
}

fn numbered(numbers: &[u8]) -> Folder {
    slices(numbers.iter().map(|&n| (format!("s{n:03}.tif"), n)))
}

/// The value of each slice, in the order t, z, c.
fn firsts(input: &mut Input) -> Vec<u8> {
    values(input).slice(ndarray::s![.., .., 0, 0, ..]).iter().map(|&value| value as u8).collect()
}

#[test]
fn a_thousand_slices_are_in_numeric_order_with_the_clutter_ignored() {
    let folder = slices((1..=1000).map(|n| (format!("{n}.tif"), (n % 251) as u8)));
    for clutter in ["Thumbs.db", ".DS_Store", "._1.tif", "notes.txt"] {
        folder.put(clutter, "clutter");
    }
    let mut input = open(folder.path());
    assert_eq!(firsts(&mut input), (1..=1000).map(|n| (n % 251) as u8).collect::<Vec<_>>());
    assert_eq!((input.info().shape, input.files().len(), input.notes().len()), ([1000, 3, 4], 1000, 1));
    assert_mentions(&notes(&input), &["no spacing", "--spacing"]);
}

#[test]
fn letter_case_does_not_change_the_order() {
    let folder = Folder::new();
    std::fs::copy(fixture("baseline.jpg"), folder.join("img_10.jpg")).unwrap();
    std::fs::copy(fixture("progressive.jpg"), folder.join("IMG_2.JPG")).unwrap();
    assert_eq!(open(folder.path()).files(), [folder.join("IMG_2.JPG"), folder.join("img_10.jpg")]);
}

#[test]
fn a_gap_warns_and_slices_can_be_placed_by_their_numbers() {
    let folder = numbered(&[10, 12, 14, 20]);
    assert_mentions(&notes(&open(folder.path())), &["gap", "s014.tif", "s020.tif", "--by-number"]);
    let placed =
        open_with(folder.path(), |o| (o.by_number, o.spacing) = (true, "1,1,0.5".parse().ok())).unwrap();
    assert_eq!(placed.info().axes[0].coordinates, Coordinates::Listed(vec![0.0, 0.5, 1.0, 2.5]));
    assert_eq!(notes(&placed), "");
}

#[test]
fn a_constant_stride_is_no_gap() {
    assert!(!notes(&open(numbered(&[5, 10, 15, 20]).path())).contains("gap"));
}

#[test]
fn a_last_number_out_of_order_is_named_and_a_pattern_sorts_by_it() {
    let folder = slices([("a_7_s30.tif", 30), ("a_8_s10.tif", 10), ("a_8_s20.tif", 20)]);
    let mut input = open(folder.path());
    assert_eq!(firsts(&mut input), [30, 10, 20]);
    assert_mentions(&notes(&input), &["a_7_s30.tif", "{z}"]);
    assert_eq!(firsts(&mut open(folder.join("a_*_s{z}.tif"))), [10, 20, 30]);
}

#[test]
fn a_slice_of_another_size_is_refused_by_name() {
    let folder = numbered(&[1, 2, 4]);
    folder.put("s003.tif", tiff([3, 5], "", 3));
    assert_mentions(&refusal(folder.path()), &["s003.tif", "5 x 3", "4 x 3"]);
}

fn grid(name: impl Fn(u8, u8) -> String) -> Folder {
    slices((1..=3).flat_map(|a| (0..2).map(move |b| (a, b))).map(|(a, b)| (name(a, b), 10 * a + b)))
}

#[test]
fn labelled_steps_and_channels_are_told_apart_and_said_to_be() {
    let folder = grid(|t, c| format!("t{t:04}_ch{c}.tif"));
    let mut input = open(folder.path());
    assert_eq!((input.info().steps, input.info().channels.len()), (3, 2));
    assert_eq!(firsts(&mut input), [10, 11, 20, 21, 30, 31]);
    assert_mentions(&notes(&input), &["t{t}", "ch{c}"]);
    std::fs::remove_file(folder.join("t0002_ch1.tif")).unwrap();
    assert_mentions(&refusal(folder.path()), &["no file for t = 2, c = 1"]);
}

#[test]
fn two_bare_numbers_or_named_channels_need_a_pattern() {
    let bare = grid(|z, c| format!("{c}-{z}.tif"));
    let named = grid(|z, c| format!("s{z}_{}.tif", ["dapi", "gfp"][usize::from(c)]));
    for (folder, pattern, last_name) in [(bare, "{c}-{z}.tif", "1"), (named, "s{z}_{c}.tif", "gfp")] {
        assert_mentions(&refusal(folder.path()), &["pattern", "@list.txt"]);
        let mut input = open(folder.join(pattern));
        assert_eq!((input.info().shape[0], &*input.info().channels[1].name), (3, last_name));
        assert_eq!(firsts(&mut input), [10, 11, 20, 21, 30, 31]);
    }
}

#[test]
fn dates_and_decimal_times_are_in_order() {
    let dated = slices([("2020-12-01.tif", 1), ("2020-12-02.tif", 2), ("2021-01-01.tif", 3)]);
    assert_eq!(firsts(&mut open(dated.path())), [1, 2, 3]);
    let timed = slices([("u_0.5.tif", 2), ("u_0.25.tif", 1), ("u_1.0.tif", 3)]);
    assert_eq!(firsts(&mut open(timed.join("u_{t}.tif"))), [1, 2, 3]);
}

#[test]
fn a_list_gives_the_order_however_it_was_saved() {
    let folder = numbered(&[1, 2, 3]);
    let list = folder.put("list.txt", "\u{feff}s003.tif\r\n\r\n# the rest\r\n\"s001.tif\"\r\ns002.tif  ");
    let mut input = open(format!("@{}", list.display()));
    assert_eq!(firsts(&mut input), [3, 1, 2]);
    assert!(input.files().contains(&list));
}

#[test]
fn rgb_slices_among_rgba_ones_are_opaque() {
    let folder = Folder::new();
    folder.put("1.png", png([1, 1], png::ColorType::Rgb, &[1, 2, 3]));
    folder.put("2.png", png([1, 1], png::ColorType::Rgba, &[4, 5, 6, 7]));
    let mut input = open(folder.path());
    assert_eq!(
        (firsts(&mut input), input.info().channel_kind),
        (vec![1, 2, 3, 255, 4, 5, 6, 7], ChannelKind::Colour)
    );
}

#[test]
fn files_of_several_steps_join_their_times_and_packings() {
    let folder = Folder::new();
    for (day, steps) in [(9, 2), (10, 3)] {
        let part = source(counting::<i16>([steps, 2, 3, 4, 1])).describe(|info| {
            info.time.units = format!("hours since 2020-01-{day}");
            info.time.coordinates = Coordinates::Even { origin: 0.0, step: 6.0 };
            info.channels[0].offset = f64::from(day);
        });
        folder.export(&format!("day{day}.nc"), part.unwrap());
    }
    let mut input = open(folder.path());
    assert_eq!(input.info().time.coordinates, Coordinates::Listed(vec![0.0, 6.0, 24.0, 30.0, 36.0]));
    assert_eq!(
        (input.info().sample_type, firsts(&mut input)),
        (SampleType::F32, vec![9, 21, 33, 45, 10, 22, 34, 46, 58, 70])
    );
}

#[test]
fn a_step_keeps_its_fingerprint_in_another_series_until_its_file_changes() {
    let folder = Folder::new();
    let put =
        |n: usize, steps| folder.export(&format!("{n}.npy"), source(counting::<u8>([steps, 2, 2, 2, 1])));
    let (_, second) = (put(1, 2), put(2, 2));
    let (both, alone) = (open(folder.path()), open(&second));
    assert_eq!(both.step_fingerprint(3).unwrap(), alone.step_fingerprint(1).unwrap());
    assert_ne!(both.step_fingerprint(3), both.step_fingerprint(2));
    let before = (both.fingerprint(), both.step_fingerprint(0), both.step_fingerprint(2));
    assert_ne!(
        before.0,
        open_with(folder.path(), |o| o.spacing = "1,2,3".parse().ok()).unwrap().fingerprint()
    );
    put(2, 3);
    let after = open(folder.path());
    assert!(
        after.fingerprint() != before.0
            && after.step_fingerprint(0) == before.1
            && after.step_fingerprint(2) != before.2
    );
}

#[test]
fn an_ome_tiff_in_many_files_is_one_volume_from_any_of_them() {
    let folder = Folder::new();
    let planes: String = (0..4)
        .map(|i| format!(r#"<TiffData FirstZ="{}" FirstC="{}" IFD="0"><UUID FileName="p{i}.ome.tif">id{i}</UUID></TiffData>"#, i % 2, i / 2))
        .collect();
    let image = format!(
        r#"<Image><Pixels DimensionOrder="XYZCT" SizeX="4" SizeY="3" SizeZ="2" SizeC="2" SizeT="1" PhysicalSizeX="0.5"
        PhysicalSizeZ="250" PhysicalSizeZUnit="nm"><Channel Name="A &amp; B" Color="-16776961"/><Channel/>{planes}</Pixels></Image>"#
    );
    folder.put("all.companion.ome", format!("<OME>{image}</OME>"));
    for content in [image.as_str(), r#"<BinaryOnly MetadataFile="all.companion.ome"/>"#] {
        for i in 0..4 {
            folder.put(
                &format!("p{i}.ome.tif"),
                tiff(SIZE, &format!(r#"<OME UUID="id{i}">{content}</OME>"#), i),
            );
        }
        for mut input in [open(folder.path()), open(folder.join("p2.ome.tif"))] {
            assert_eq!(firsts(&mut input), [0, 2, 1, 3]);
            let (info, first) = (input.info(), &input.info().channels[0]);
            assert_eq!(
                (&*first.name, first.colour, &*info.axes[0].units),
                ("A & B", Some([1.0, 0.0, 0.0]), "µm")
            );
            assert!((info.spacing(0).unwrap() - 0.25).abs() < 1e-12);
        }
    }
    std::fs::remove_file(folder.join("p3.ome.tif")).unwrap();
    assert_mentions(&refusal(folder.join("p0.ome.tif")), &["p3.ome.tif"]);
}
