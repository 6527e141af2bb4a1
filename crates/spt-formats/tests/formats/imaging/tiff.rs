//! TIFF's dialects.

use super::{counts, firsts, spacing};
use crate::support::*;
use spt_core::{Coordinates, Source};
use spt_formats::Input;

#[derive(Clone)]
pub enum Value {
    Number(u32),
    Fraction(u32, u32),
    Text(String),
}

/// A page of 4 x 4 bytes that all have one value, unless its tags say otherwise.
#[derive(Clone)]
pub struct Page {
    pixels: Vec<u8>,
    tags: Vec<(u16, Value)>,
}

impl Page {
    pub fn of(value: u8) -> Self {
        Self { pixels: vec![value; 16], tags: Vec::new() }
    }

    fn with(mut self, tag: u16, value: Value) -> Self {
        self.tags.push((tag, value));
        self
    }

    fn text(self, tag: u16, text: &str) -> Self {
        self.with(tag, Value::Text(text.into()))
    }
}

/// A TIFF with `header` after its own, and with where each directory is.
fn write(header: &[u8], pages: impl IntoIterator<Item = Page>) -> (Vec<u8>, Vec<u32>) {
    let mut bytes = [b"II*\0\0\0\0\0", header].concat();
    let mut link = 4;
    let mut directories = Vec::new();
    for Page { pixels, mut tags } in pages {
        let defaults = [(256, 4), (257, 4), (258, 8), (273, bytes.len() as u32), (279, pixels.len() as u32)];
        tags.extend(defaults.map(|(tag, number)| (tag, Value::Number(number))));
        tags.sort_by_key(|(tag, _)| *tag);
        tags.dedup_by_key(|(tag, _)| *tag);
        bytes.extend(pixels);
        let mut table = (tags.len() as u16).to_le_bytes().to_vec();
        for (tag, value) in tags {
            let offset = bytes.len() as u32;
            let [kind, count, value] = match value {
                Value::Number(number) => [4, 1, number],
                Value::Fraction(above, below) => {
                    bytes.extend([above, below].map(u32::to_le_bytes).as_flattened());
                    [5, 1, offset]
                }
                Value::Text(text) => {
                    bytes.extend(format!("{text:4}\0").bytes());
                    [2, bytes.len() as u32 - offset, offset]
                }
            };
            table.extend([u32::from(tag) | kind << 16, count, value].map(u32::to_le_bytes).as_flattened());
        }
        directories.push(bytes.len() as u32);
        bytes[link..link + 4].copy_from_slice(&directories[directories.len() - 1].to_le_bytes());
        bytes.extend(table);
        link = bytes.len();
        bytes.extend([0; 4]);
    }
    (bytes, directories)
}

/// `count` pages that hold their numbers, of which `edit` changes the first.
pub fn stack(count: u8, edit: impl Fn(Page) -> Page) -> Vec<u8> {
    write(&[], (0..count).map(|n| if n == 0 { edit(Page::of(n)) } else { Page::of(n) })).0
}

fn numbers(all: impl IntoIterator<Item = u8>) -> Vec<f64> {
    all.into_iter().map(f64::from).collect()
}

/// ImageJ's file of 4 slices with this many pixels in a unit of this code.
fn calibrated(folder: &Folder, lines: &str, resolution: u32, unit: u32) -> Input {
    let edit = |page: Page| {
        let page = page.text(270, &format!("ImageJ=1.54\nimages=4\nslices=4\n{lines}"));
        page.with(282, Value::Fraction(resolution, 1))
            .with(283, Value::Fraction(resolution, 1))
            .with(296, Value::Number(unit))
    };
    open(folder.put("a.tif", stack(4, edit)))
}

#[test]
fn imagejs_calibration_follows_its_own_rules() {
    let folder = Folder::new();
    for (lines, resolution, unit, width, depth, units) in [
        ("unit=um\nspacing=-2", 2, 1, Some(0.5), Some(2.0), "um"),
        ("unit=um\nspacing=2", 20_000, 3, Some(0.5), Some(2.0), "um"),
        ("unit=cm\nspacing=0.02", 100, 3, Some(0.01), Some(0.02), "cm"),
        ("", 20_000, 3, Some(0.5), None, "µm"),
        ("spacing=2", 20_000, 3, Some(0.5), Some(2.0), "µm"),
        ("spacing=0.0002", 20_000, 3, Some(0.5), Some(2.0), "µm"),
        ("", 72, 2, None, None, ""),
        ("unit=inch", 100, 2, Some(0.01), None, "inch"),
        // A depth of 1 is left out.
        ("unit=micron", 2, 1, Some(0.5), Some(1.0), "micron"),
        ("unit=micron", 10, 1, Some(0.1), None, "micron"),
    ] {
        let input = calibrated(&folder, lines, resolution, unit);
        assert_eq!(spacing(&input), [width, width, depth], "{lines} at {resolution}");
        assert_eq!(input.info().axes[2].units, units, "{lines} at {resolution}");
    }
}

#[test]
fn imagejs_function_applies_to_what_imagej_holds() {
    let folder = Folder::new();
    let read = |bits: u32, kind: u32, pixel: &[u8]| {
        let page = Page { pixels: pixel.repeat(16), tags: Vec::new() };
        let page = page.text(270, "ImageJ=1.54\ncf=0\nc0=-32768\nc1=1\nvunit=HU");
        let page = page.with(258, Value::Number(bits)).with(339, Value::Number(kind));
        let mut input = open(folder.put("a.tif", write(&[], [page]).0));
        assert_eq!(input.info().channels[0].units, "HU");
        firsts(&mut input)[0]
    };
    assert_eq!(read(16, 1, &32_763u16.to_le_bytes()), -5.0);
    assert_eq!(read(16, 2, &(-5i16).to_le_bytes()), -5.0);
    assert_eq!(read(32, 3, &(-5f32).to_le_bytes()), -5.0);
}

#[test]
fn many_colourless_channels_of_one_slice_are_slices() {
    let folder = Folder::new();
    let path = |mode| {
        folder.put("a.tif", stack(12, |p| p.text(270, &format!("ImageJ=1.11a\nchannels=12\nmode={mode}"))))
    };
    let input = open(path("grayscale"));
    assert_eq!(counts(&input), [1, 12, 1]);
    assert_mentions(&notes(&input), &["--axes cyx"]);
    assert_eq!(counts(&open_with(path("grayscale"), |o| o.axes = "cyx".parse().ok()).unwrap()), [1, 1, 12]);
    let input = open(path("composite"));
    assert_eq!(counts(&input), [1, 1, 12]);
    assert_mentions(&notes(&input), &["--axes zyx"]);
}

#[test]
fn bio_formats_counts_the_samples_of_a_colour_as_channels() {
    let folder = Folder::new();
    for images in [2, 6] {
        let page = |n: u8| {
            let page = Page { pixels: [n, 10 + n, 20 + n].repeat(16), tags: Vec::new() };
            let page = page.with(262, Value::Number(2)).with(277, Value::Number(3));
            page.text(270, &format!("ImageJ=\nimages={images}\nchannels=3\nslices=2\nframes=1"))
        };
        let mut input = open(folder.put("a.tif", write(&[], [page(0), page(1)]).0));
        assert_eq!((counts(&input), firsts(&mut input)), ([1, 2, 3], numbers([0, 10, 20, 1, 11, 21])));
    }
}

#[test]
fn channels_that_are_each_a_colour_picture_are_slices() {
    let page = Page { pixels: vec![0; 48], tags: Vec::new() }
        .with(262, Value::Number(2))
        .with(277, Value::Number(3));
    let page = page.text(270, "ImageJ=1.11a\nimages=3\nchannels=3");
    assert_eq!(counts(&open(Folder::new().put("a.tif", write(&[], vec![page; 3]).0))), [1, 3, 3]);
}

#[test]
fn an_omitted_strip_holds_the_no_data_value_or_else_zero() {
    let folder = Folder::new();
    let omitted = Page::of(9).with(273, Value::Number(0)).with(279, Value::Number(0));
    let read = |no_data: &str| {
        open(folder.put("a.tif", write(&[], [Page::of(5).text(42113, no_data), omitted.clone()]).0))
    };
    assert_eq!(format!("{:?}", firsts(&mut read("255"))), "[5.0, NaN]");
    assert_eq!(firsts(&mut read("")), [5.0, 0.0]);
    assert_mentions(&notes(&read("-9999")), &["-9999", "marks nothing"]);
}

fn ome_image(name: &str, order: &str, [t, z, c]: [usize; 3], links: &str) -> String {
    format!(
        r#"<Image Name="{name}"><Pixels DimensionOrder="{order}" SizeX="4" SizeY="4" SizeZ="{z}" SizeC="{c}" SizeT="{t}">
        {links}</Pixels></Image>"#
    )
}

fn ome(id: &str, images: &str, pages: u8) -> Vec<u8> {
    stack(pages, |page| page.text(270, &format!("<OME {id}>{images}</OME>")))
}

#[test]
fn an_ome_tiff_never_stands_in_for_its_other_file() {
    let folder = Folder::new();
    let image = |n| {
        let link = format!(r#"<TiffData><UUID FileName="p{n}.ome.tif">id{n}</UUID></TiffData>"#);
        ome_image(&format!("p{n}"), "XYZCT", [1, 2, 1], &link)
    };
    let both = image(0) + &image(1);
    let named = |path, name: &str| open_with(path, |o| o.variable = Some(name.into()));
    for id in [r#"UUID="id0""#, ""] {
        let path = folder.put("p0.ome.tif", ome(id, &both, 2));
        assert_mentions(&named(path.clone(), "p1").unwrap_err(), &["p1.ome.tif"]);
        assert_eq!(counts(&named(path, "p0").unwrap()), [1, 2, 1]);
        // One that was renamed is still itself.
        assert_eq!(counts(&open(Folder::new().put("renamed.tif", ome(id, &image(0), 2)))), [1, 2, 1]);
    }
    // The file of another position is not a second step.
    folder.put("p1.ome.tif", ome("", &both, 2));
    assert_eq!(counts(&named(folder.path().into(), "p0").unwrap()), [1, 2, 1]);
}

#[test]
fn the_whole_steps_of_a_stopped_acquisition_are_read() {
    let folder = Folder::new();
    let listed = |planes: &[usize]| -> String {
        let link = |(page, n): (usize, &usize)| {
            format!(r#"<TiffData IFD="{page}" FirstZ="{}" FirstT="{}"/>"#, n % 2, n / 2)
        };
        planes.iter().enumerate().map(link).collect()
    };
    let put = |order, sizes, links: &str, pages| {
        folder.put("a.tif", ome("", &ome_image("a", order, sizes, links), pages))
    };
    for links in [listed(&[0, 1, 2, 3, 4]), listed(&[0, 1, 2, 3, 4, 5, 6, 7]), String::new()] {
        let mut input = open(put("XYZCT", [4, 2, 1], &links, 5));
        assert_eq!((counts(&input), firsts(&mut input)), ([2, 2, 1], numbers(0..4)));
        assert_mentions(&notes(&input), &["stopped early", "2 of its 4 steps"]);
    }
    assert_eq!(firsts(&mut open(put("XYZTC", [3, 1, 2], "", 5))), numbers([0, 3, 1, 4]));
    assert_mentions(
        &refusal(put("XYZCT", [3, 2, 1], &listed(&[0, 1, 2, 4, 5]), 5)),
        &["step 1", "1 of its 2"],
    );
    assert_mentions(&refusal(put("XYZCT", [1, 8, 1], "", 5)), &["step 0", "5 of its 8"]);

    let imagej = stack(5, |page| page.text(270, "ImageJ=1.54\nimages=8\nslices=2\nframes=4"));
    assert_eq!(firsts(&mut open(folder.put("a.tif", imagej))), numbers(0..4));
}

#[test]
fn a_step_that_micro_manager_completed_with_older_planes_is_not_read() {
    let link = |n: usize| {
        format!(r#"<TiffData IFD="{}" FirstZ="{}" FirstT="{}"/>"#, [0, 1, 2, 3, 4, 3][n], n % 2, n / 2)
    };
    let xml =
        format!("<OME>{}</OME>", ome_image("a", "XYZCT", [3, 2, 1], &(0..6).map(link).collect::<String>()));
    let folder = Folder::new();
    let mut input = open(folder.put("a.ome.tif", stack(5, |page| page.text(270, &xml).text(51123, "{}"))));
    assert_eq!(firsts(&mut input), numbers(0..4));
}

fn scanimage(settings: &[&str], pages: std::ops::Range<u8>) -> Vec<u8> {
    let software: String = settings.iter().map(|line| format!("SI.{line}\n")).collect();
    let page = |n: u8| Page::of(n).text(305, &software).text(270, &format!("frameNumbers = {}", n + 1));
    write(&[], pages.map(page)).0
}

#[test]
fn scanimages_pages_are_channels_frames_slices_and_volumes() {
    let folder = Folder::new();
    let read = |settings: &[&str], pages| {
        let mut input = open(folder.put("a.tif", scanimage(settings, 0..pages)));
        (counts(&input), firsts(&mut input))
    };
    let two = "hChannels.channelSave = [1;3]";
    let slices = "hStackManager.numSlices = 2";
    assert_eq!(read(&[two], 6), ([3, 1, 2], numbers(0..6)));
    assert_eq!(read(&[two, slices, "hStackManager.enable = false"], 7), ([3, 1, 2], numbers(0..6)));
    let repeats = "hStackManager.framesPerSlice = 2";
    assert_eq!(read(&[two, slices, repeats], 8), ([2, 2, 2], numbers([0, 1, 4, 5, 2, 3, 6, 7])));
    assert_eq!(read(&[slices, repeats, "hScan2D.logAverageFactor = 2"], 2), ([1, 2, 1], numbers(0..2)));
    assert_eq!(read(&["hStackManager.numSlices = 9"], 3), ([1, 3, 1], numbers(0..3)));
    let fast = [slices, repeats, "hFastZ.enable = true", "hFastZ.numDiscardFlybackFrames = 1"];
    assert_eq!(read(&fast, 7), ([2, 2, 1], numbers([0, 1, 3, 4])));

    let described = [
        two,
        slices,
        "hChannels.channelName = {'green' 'red' 'far red'}",
        "hStackManager.stackMode = 'fast'",
        "hStackManager.zs = [10 12.5]",
        "hRoiManager.scanFramePeriod = 0.25",
        "hRoiManager.imagingFovUm = [-4 -2;4 -2;4 2;-4 2]",
    ];
    let input = open(folder.put("a.tif", scanimage(&described, 0..8)));
    assert_eq!(spacing(&input), [Some(2.0), Some(1.0), Some(2.5)]);
    assert_eq!(input.info().time.coordinates.spacing(), Some(0.5));
    assert_eq!(input.info().channels[1].name, "far red");
}

#[test]
fn scanimages_volumes_go_on_from_file_to_file() {
    let folder = Folder::new();
    let settings = ["hStackManager.numSlices = 3", "hFastZ.enable = true", "hScan2D.logFramesPerFile = 4"];
    for (number, pages) in [(1, 0..4), (2, 4..8), (3, 8..10)] {
        folder.put(&format!("a_00001_0000{number}.tif"), scanimage(&settings, pages));
    }
    let mut input = open(folder.path());
    assert_eq!((counts(&input), firsts(&mut input)), ([3, 3, 1], numbers(0..9)));
    std::fs::remove_file(folder.join("a_00001_00001.tif")).unwrap();
    assert_eq!(firsts(&mut open(folder.path())), numbers(6..9));
}

fn words(all: &[u32]) -> Vec<u8> {
    all.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn micro_managers_planes_go_where_its_map_or_their_own_records_say() {
    // Slices first, and stopped in the third step.
    let place = |n: u32| [n / 2 % 2, n % 2, n / 4];
    let page = |n: u32| {
        let [c, z, t] = place(n);
        let json = format!(
            r#"{{"ChannelIndex":{c},"SliceIndex": "{z}","FrameIndex":{t},"ElapsedTime-ms":{}}}"#,
            100 * n
        );
        Page::of(n as u8).text(51123, &json).text(270, "ImageJ=1.51\nchannels=2\nslices=2\nframes=5")
    };
    let summary =
        r#"{"Frames":5,"PixelSize_um":0.5,"z-step_um":2,"ChNames":["a","b"],"ChColors":[-1,-65536]}"#;
    let header =
        [words(&[54_773_648, 0, 0, 0, 0, 0, 2_355_492, summary.len() as u32]), summary.into()].concat();
    let (unclosed, directories) = write(&header, (0..9).map(page));
    let mut closed = unclosed.clone();
    closed[12..16].copy_from_slice(&words(&[unclosed.len() as u32]));
    closed.extend(words(&[3_453_623, 9]));
    closed.extend((0..9).flat_map(|n| [words(&place(n)), words(&[0, directories[n as usize]])].concat()));
    let folder = Folder::new();
    for bytes in [&closed[..], &unclosed, &unclosed[..unclosed.len() - 20]] {
        let mut input = open(folder.put("a_MMStack.tif", bytes));
        assert_eq!((counts(&input), firsts(&mut input)), ([2, 2, 2], numbers([0, 2, 1, 3, 4, 6, 5, 7])));
        assert_eq!(spacing(&input), [Some(0.5), Some(0.5), Some(2.0)]);
        assert_eq!(input.info().time.coordinates, Coordinates::Listed(vec![0.0, 0.4]));
        let second = &input.info().channels[1];
        assert_eq!((&*second.name, second.colour), ("b", Some([1.0, 0.0, 0.0])));
        assert_mentions(&notes(&input), &["2 of its 5 steps"]);
    }
}

#[test]
fn an_ndtiff_has_the_axes_of_its_index_in_any_of_its_files() {
    let folder = Folder::new();
    let header = [words(&[483_729, 3, 3, 2_355_492, 2]), b"{}".into()].concat();
    let mut index = Vec::new();
    for (position, name) in ["a_NDTiffStack.tif", "a_NDTiffStack_1.tif"].into_iter().enumerate() {
        let (bytes, directories) = write(&header, (0..4).map(|n| Page::of(10 * position as u8 + n)));
        folder.put(name, bytes);
        for (n, directory) in directories.into_iter().enumerate() {
            let channel = ["red", "blue"][n % 2];
            let axes = format!(r#"{{"position":{position},"channel":"{channel}","z":{}}}"#, -(n as i32) / 2);
            for text in [&axes, name] {
                index.extend([&words(&[text.len() as u32]), text.as_bytes()].concat());
            }
            index.extend(words(&[directory - 16, 4, 4, 0, 0, 0, 0, 0]));
        }
    }
    folder.put("NDTiff.index", [index, vec![0; 100]].concat());
    assert_mentions(&refusal(folder.path()), &["--var", "1 (c 2, z 2, y 4, x 4)"]);
    let mut input = open_with(folder.path(), |o| o.variable = Some("1".into())).unwrap();
    assert_eq!((counts(&input), firsts(&mut input)), ([1, 2, 2], numbers([12, 13, 10, 11])));
    assert_eq!((input.format(), &*input.info().channels[0].name), ("NDTiff", "red"));
}

#[test]
fn each_dialect_gives_the_same_steps_slices_and_channels() {
    let expected =
        ndarray::Array5::from_shape_fn((2, 2, 3, 4, 2), |(t, z, y, x, c)| (t + z + y + x + c) as f64);
    for (name, format) in
        [("scanimage", "ScanImage TIFF"), ("micromanager", "Micro-Manager TIFF"), ("a", "NDTiff")]
    {
        let input = open(fixture(&format!("microscopes/{name}.tif")));
        assert_eq!((input.format(), values(&input)), (format, expected.clone()));
    }
}
