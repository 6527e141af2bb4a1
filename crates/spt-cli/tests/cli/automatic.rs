//! Default pictures of awkward data, from the input and from its stores.

use crate::folder::Folder;
use ndarray::{Array, Array2, Array3, Array4, Dimension, s};
use ndarray_npy::{WritableElement, write_npy};
use serde_json::Value;

const SIDE: usize = 96;
/// The second store has so many bricks that it is sampled as a large one is.
const KINDS: [&str; 3] = ["a.npy", "a.spt", "large.spt"];

/// A field on 50³ points from -1 to 1, which takes x, y and z.
fn field<T>(value: impl Fn([f32; 3]) -> T) -> Array3<T> {
    Array3::from_shape_fn([50; 3], |(z, y, x)| value([x, y, z].map(|i| i as f32 / 24.5 - 1.0)))
}

fn blob(place: [f32; 3], centre: [f32; 3], width: f32) -> f32 {
    (-(0..3).map(|a| (place[a] - centre[a]).powi(2)).sum::<f32>() / (width * width)).exp()
}

fn blobs(place: [f32; 3]) -> f32 {
    let centres = [[-0.6, -0.5, 0.0], [0.6, -0.6, 0.55], [0.1, 0.6, -0.4], [-0.3, 0.2, 0.6], [0.3, 0.0, 0.0]];
    centres.into_iter().map(|centre| blob(place, centre, 0.18)).sum()
}

/// About normal, with a deviation of 1.
fn noise(place: [f32; 3]) -> f32 {
    let [x, y, z] = place.map(f64::from);
    let uniform = |k: f64| ((129.898 * x + 782.33 * y + 377.19 * z + k).sin() * 43_758.545).rem_euclid(1.0);
    ((0..12).map(|k| uniform(k.into())).sum::<f64>() - 6.0) as f32
}

/// Fluorescence, on a camera's offset and noise.
fn cells(place: [f32; 3]) -> u16 {
    (120.0 + 4.0 * noise(place) + 900.0 * blobs(place)) as u16
}

/// A smooth, random-looking field with a deviation of about 1.
fn lumps([x, y, z]: [f32; 3]) -> f32 {
    let wave = |k: f32| {
        let direction =
            [(2.4 * k).cos() * (0.9 * k).cos(), (2.4 * k).sin() * (0.9 * k).cos(), (0.9 * k).sin()];
        (9.0 * (direction[0] * x + direction[1] * y + direction[2] * z) + k * k).sin()
    };
    (0..18).map(|k| wave(k as f32)).sum::<f32>() / 3.0
}

struct Picture(Array3<u8>);

impl Picture {
    fn lit(&self) -> Array2<bool> {
        self.0.map_axis(ndarray::Axis(2), |rgb| rgb.iter().any(|&c| c > 30))
    }

    /// The fraction of the pixels whose colour passes `test`.
    fn share(&self, test: impl Fn([i32; 3]) -> bool) -> f64 {
        let passing = self.0.rows().into_iter().filter(|rgb| test([0, 1, 2].map(|c| rgb[c].into())));
        passing.count() as f64 / (SIDE * SIDE) as f64
    }

    fn lit_share(&self) -> f64 {
        self.share(|rgb| rgb.iter().any(|&c| c > 30))
    }

    /// How much of what is lit in either is lit in both.
    fn overlap(&self, other: &Self) -> f64 {
        let count = |mask: Array2<bool>| mask.iter().filter(|&&lit| lit).count() as f64;
        count(self.lit() & other.lit()) / count(self.lit() | other.lit())
    }

    /// The greatest range of a component in the middle of the picture.
    fn contrast(&self) -> u8 {
        let range = |c: usize| {
            let middle = self.0.slice(s![SIDE / 4..3 * SIDE / 4, SIDE / 4..3 * SIDE / 4, c]);
            middle.iter().max().unwrap() - middle.iter().min().unwrap()
        };
        (0..3).map(range).max().unwrap()
    }

    fn touches_the_edge(&self) -> bool {
        let lit = self.lit();
        [0, SIDE - 1].into_iter().any(|end| lit.row(end).iter().chain(lit.column(end)).any(|&pixel| pixel))
    }
}

impl Folder {
    /// A folder with `array` as `a.npy`.
    fn with_array<T: WritableElement, D: Dimension>(array: &Array<T, D>) -> Self {
        let folder = Self::new();
        write_npy(folder.path("a.npy"), array).unwrap();
        folder
    }

    /// A folder with `array` as each of [`KINDS`].
    fn with_every_kind<T: WritableElement, D: Dimension>(array: &Array<T, D>) -> Self {
        let folder = Self::with_array(array);
        folder.ok("build a.npy -o a.spt");
        folder.ok("build a.npy -o large.spt --brick 8");
        folder
    }

    fn draw(&self, arguments: &str) -> Picture {
        self.ok(&format!("render {arguments} --size {SIDE}x{SIDE} -o out.png"));
        Picture(Array3::from_shape_vec((SIDE, SIDE, 3), self.picture("out.png").2).unwrap())
    }

    fn choices(&self, arguments: &str) -> Value {
        self.ok(&format!("render {arguments} --size 8x8 -o out.png --save-scene made.json"));
        serde_json::from_slice(&self.read("made.json")).unwrap()
    }

    /// The ends of the first channel's transfer function.
    fn window(&self, arguments: &str) -> [f64; 2] {
        let scene = self.choices(arguments);
        let points = scene["channels"][0]["transfer"].as_array().unwrap();
        [&points[0], &points[points.len() - 1]].map(|point| point["value"].as_f64().unwrap())
    }
}

/// Checks that `spoilt` shows what `clean` does. A clip box makes the camera frame all of it.
#[track_caller]
fn assert_shows_alike<T: WritableElement>(clean: &Array3<T>, spoilt: &Array3<T>) {
    let flags = "--clip :,:,:";
    let expected = Folder::with_array(clean).draw(&format!("a.npy {flags}"));
    let folder = Folder::with_every_kind(spoilt);
    for kind in KINDS {
        let overlap = folder.draw(&format!("{kind} {flags}")).overlap(&expected);
        assert!(overlap > 0.8, "{kind}: {overlap:.2}");
    }
}

#[test]
fn the_padding_of_a_ct_scan_is_not_its_background() {
    let scan = |place: [f32; 3]| {
        let is_body = blob(place, [0.0; 3], 0.6) > 0.4;
        (if is_body { 40.0 } else { -1000.0 } + 15.0 * noise(place)) as i16
    };
    assert_shows_alike(&field(scan), &field(|p| if p[0].hypot(p[1]) > 1.0 { -3024 } else { scan(p) }));
}

#[test]
fn nor_is_a_body_that_fills_most_of_the_scan() {
    let scan = |p: [f32; 3]| {
        let is_body = p[0].hypot(1.2 * p[1]) < 0.85;
        (if is_body { 40.0 } else { -1000.0 } + 20.0 * noise(p)) as i16
    };
    let padded = Folder::with_every_kind(&field(|p| if p[0].hypot(p[1]) > 1.0 { i16::MIN } else { scan(p) }));
    for kind in KINDS {
        let [low, high] = padded.window(kind);
        assert!((-990.0..-800.0).contains(&low) && (40.0..150.0).contains(&high), "{kind}: {low} to {high}");
    }
}

#[test]
fn nor_are_the_zeros_around_a_deskewed_stack() {
    let is_inside = |[x, _, z]: [f32; 3]| (x - 0.5 * z).abs() < 0.7;
    let clean = field(|p| if is_inside(p) { cells(p) } else { 120 });
    assert_shows_alike(&clean, &field(|p| if is_inside(p) { cells(p) } else { 0 }));
}

#[test]
fn but_the_zeros_of_a_few_photons_are_data() {
    let folder = Folder::with_array(&field(|p| (2.5 + 1.4 * noise(p) + 8.0 * blobs(p)) as u8));
    assert_eq!(folder.window("a.npy --slice z")[0], 0.0);
    assert!((0.005..0.2).contains(&folder.draw("a.npy --clip :,:,:").lit_share()));
}

#[test]
fn an_outlier_changes_nothing_else() {
    for outlier in [500.0, 9.969_21e36, -1e30] {
        let mut spoilt = field(blobs);
        spoilt[[3, 3, 3]] = outlier;
        assert_shows_alike(&field(blobs), &spoilt);
    }
}

#[test]
fn nor_does_it_in_a_stream_that_is_too_long_to_read_whole() {
    let mut series = Array4::<f32>::zeros([30, 50, 50, 50]);
    series.slice_mut(s![0, .., .., ..]).assign(&field(blobs));
    series[[29, 3, 3, 3]] = 1e37;
    let folder = Folder::with_array(&series);
    folder.ok("build a.npy -o a.tvp");
    assert!((0.3..1.0).contains(&folder.window("a.tvp --time 0:1")[1]));
}

#[test]
fn neither_a_mask_nor_an_undeclared_fill_hides_a_sparse_field() {
    for missing in [f32::NAN, 9.969_21e36, -9999.0] {
        assert_shows_alike(&field(blobs), &field(|p| if p[2] < -0.75 { missing } else { blobs(p) }));
    }
}

#[test]
fn a_stuck_pixel_does_not_dim_a_projection() {
    let mut stuck = field(cells);
    stuck.slice_mut(s![.., 5, 5]).fill(60_000);
    let folder = Folder::with_every_kind(&stuck);
    for kind in KINDS {
        let [low, high] = folder.window(&format!("{kind} --mode mip"));
        assert!((100.0..140.0).contains(&low) && (800.0..1100.0).contains(&high), "{kind}: {low} to {high}");
    }
}

#[test]
fn a_files_window_is_used_only_if_the_data_bears_it_out() {
    let folder = Folder::new();
    for (window, is_used) in [([100.0f32, 700.0], true), ([0.0, 65_535.0], false), ([0.0, 1.0], false)] {
        // A NIfTI-1 header: its size, dimensions, type, spacing, offset, window and magic.
        let mut file = vec![0; 352];
        let mut put = |at: usize, bytes: &[u8]| file[at..][..bytes.len()].copy_from_slice(bytes);
        put(0, &348i32.to_le_bytes());
        put(40, [3i16, 50, 50, 50, 1, 1, 1, 1].map(i16::to_le_bytes).as_flattened());
        put(70, [512i16, 16].map(i16::to_le_bytes).as_flattened());
        put(76, [1f32; 4].map(f32::to_le_bytes).as_flattened());
        put(108, &352f32.to_le_bytes());
        put(124, [window[1], window[0]].map(f32::to_le_bytes).as_flattened());
        put(344, b"n+1\0");
        file.extend(field(cells).iter().flat_map(|value| value.to_le_bytes()));
        folder.write("a.nii", file);
        assert_eq!(folder.window("a.nii --slice z") == window.map(f64::from), is_used, "{window:?}");
        assert!((0.05..0.4).contains(&folder.draw("a.nii").lit_share()), "{window:?}");
    }
}

#[test]
fn both_halves_of_a_lopsided_signed_field_show() {
    let swirl =
        |p| 12.0 * blob(p, [0.0, 0.0, -0.4], 0.35) - 2.0 * blob(p, [0.0, 0.0, 0.6], 0.22) + 0.03 * noise(p);
    let folder = Folder::with_every_kind(&field(swirl));
    for kind in KINDS {
        let picture = folder.draw(kind);
        let blue = picture.share(|[red, _, blue]| blue > red + 40);
        let red = picture.share(|[red, _, blue]| red > blue + 40);
        assert!(blue > 0.015 && red > 0.04, "{kind}: {blue:.3} blue and {red:.3} red");
        let [low, high] = folder.window(&format!("{kind} --slice z=39"));
        assert!(low == -high && (8.0..12.5).contains(&high), "{kind}: {low} to {high}");
    }
}

#[test]
fn a_few_bright_voxels_show_as_volume_and_as_slice() {
    let mut sparse = Array3::<u8>::zeros([90; 3]);
    (0..12).for_each(|i| sparse[[5 + 7 * i, (13 + 37 * i) % 90, (70 + 53 * i) % 90]] = 255);
    let folder = Folder::with_array(&sparse);
    folder.ok("build a.npy -o a.spt");
    for kind in ["a.npy", "a.spt"] {
        let spots = |flags: &str| {
            let picture = folder.draw(&format!("{kind} {flags}"));
            (picture.share(|rgb| rgb.iter().any(|&c| c > 60)) * (SIDE * SIDE) as f64).round()
        };
        assert!(spots("") >= 9.0 && spots("--mode slice") >= 1.0, "{kind}");
    }
}

#[test]
fn the_stronger_of_a_few_specks_are_no_outliers() {
    let mut sparse = Array3::<f32>::zeros([30; 3]);
    (0..6).for_each(|i| sparse[[4 * i, 9, 3 * i]] = 4f32.powi(i as i32 - 5));
    assert_eq!(Folder::with_array(&sparse).window("a.npy --mode mip"), [0.0, 1.0]);
}

#[test]
fn many_decades_get_a_log_scale_and_say_so() {
    let folder = Folder::with_every_kind(&field(|p| 1e-27 * f64::from(3.0 * lumps(p)).exp()));
    for kind in KINDS {
        assert_eq!(folder.choices(kind)["channels"][0]["scale"], "log", "{kind}");
        assert!(folder.draw(kind).lit_share() > 0.15, "{kind}");
    }
    assert!(folder.ok("render a.npy --size 8x8 -o out.png").contains("--log=no"));
    assert_eq!(folder.choices("a.npy --log=no")["channels"][0]["scale"], "linear");
    let voids = Folder::with_array(&field(|p| if p[0] > 0.6 { 0.0 } else { (3.0 * lumps(p)).exp() }));
    assert_eq!(voids.choices("a.npy --slice z")["channels"][0]["scale"], "log");
    // The skirts of blobs span more decades still.
    assert_eq!(Folder::with_array(&field(blobs)).choices("a.npy")["channels"][0]["scale"], "linear");
}

#[test]
fn an_event_in_one_step_of_a_long_series_shows() {
    let mut series = Array4::<u8>::zeros([140, 64, 32, 32]);
    series.slice_mut(s![7, 40..44, 12..16, 20..24]).fill(255);
    let folder = Folder::with_array(&series);
    folder.ok("build a.npy -o a.spt");
    for kind in ["a.npy", "a.spt"] {
        assert_eq!(folder.window(&format!("{kind} --time 7:8"))[1], 255.0, "{kind}");
        assert!((0.002..0.4).contains(&folder.draw(&format!("{kind} --time 7")).lit_share()), "{kind}");
        assert_eq!(folder.draw(&format!("{kind} --time 8")).lit_share(), 0.0, "{kind}");
    }
}

#[test]
fn a_still_of_a_faint_step_is_fitted_to_it_and_a_movie_is_not() {
    let series = Array4::from_shape_fn([3, 50, 50, 50], |(t, z, y, x)| {
        blobs([x, y, z].map(|i| i as f32 / 24.5 - 1.0)) * [1.0, 0.7, 1e-4][t]
    });
    let folder = Folder::with_every_kind(&series);
    for kind in KINDS {
        let movie = folder.window(&format!("{kind} --time 2:3"));
        assert!(movie[1] > 0.3 && folder.window(&format!("{kind} --time 1")) == movie, "{kind}");
        assert!(folder.draw(&format!("{kind} --time 2")).lit_share() > 0.05, "{kind}");
    }
}

#[test]
fn dense_tissue_is_a_block_with_its_texture_on_the_faces() {
    let tissue = |p: [f32; 3]| (150.0 - 18.0 * lumps(p.map(|v| 2.5 * v)).powi(2) + 5.0 * noise(p)) as u8;
    let folder = Folder::with_every_kind(&field(tissue));
    for kind in KINDS {
        let picture = folder.draw(kind);
        assert!(picture.lit_share() > 0.4 && picture.contrast() > 150, "{kind}");
        let clipped = folder.draw(&format!("{kind} --slice z=9")).share(|rgb| rgb == [255; 3]);
        assert!(clipped < 0.01, "{kind}: {clipped:.3}");
    }
}

#[test]
fn a_stratified_field_is_separate_layers_and_a_level_of_it_is_not_flat() {
    let folder = Folder::with_every_kind(&field(|[x, y, z]| 250.0 - 40.0 * z + 3.0 * (3.0 * x + y).sin()));
    for kind in KINDS {
        let lit = folder.draw(&format!("{kind} --view y --ortho")).lit();
        let column = lit.column(SIDE / 2).to_vec();
        assert_eq!(column.chunk_by(|a, b| a == b).filter(|run| run[0]).count(), 5, "{kind}");
        assert!(folder.draw(&format!("{kind} --slice z=20")).contrast() > 60, "{kind}");
    }
}

#[test]
fn a_field_that_changes_only_with_height_is_sliced_from_top_to_bottom() {
    let folder = Folder::with_every_kind(&field(|[_, _, z]| 250.0 - 40.0 * z));
    for kind in KINDS {
        assert!(folder.draw(&format!("{kind} --mode slice")).contrast() > 100, "{kind}");
        assert_eq!(folder.draw(&format!("{kind} --slice z")).contrast(), 0, "{kind}");
    }
}

#[test]
fn even_layers_in_a_flat_domain_show_no_rings() {
    let folder = Folder::new();
    folder.save("a.npy", &Array4::from_shape_fn([1, 3, 9, 14], |(_, z, _, _)| 10.0 + 3.0 * z as f32));
    let picture = folder.draw("a.npy --spacing 1,1,0.475");
    let middle = picture.0.slice(s![SIDE / 2 - 6..SIDE / 2 + 6, SIDE / 2 - 6..SIDE / 2 + 6, 0]);
    let step_between_rows =
        middle.windows([2, 1]).into_iter().map(|pair| pair[[0, 0]].abs_diff(pair[[1, 0]])).max();
    assert!(step_between_rows <= Some(4), "{step_between_rows:?}");
}

#[test]
fn the_camera_frames_what_shows_over_the_whole_movie() {
    let series = Array4::from_shape_fn([5, 50, 50, 50], |(t, z, y, x)| {
        let centre = [0.3 + [0.0, 0.1, 0.4, 0.2, 0.0][t], -0.5, 0.4];
        blob([x, y, z].map(|i| i as f32 / 24.5 - 1.0), centre, 0.14)
    });
    let folder = Folder::with_every_kind(&series);
    let boxed = folder.draw("a.npy --clip :,:,:").lit_share();
    for kind in KINDS {
        for flags in ["--time 0", "--time 2", "--time 2 --orbit 4 --frames 1"] {
            let picture = folder.draw(&format!("{kind} {flags}"));
            assert!(picture.lit_share() > 2.5 * boxed && !picture.touches_the_edge(), "{kind} {flags}");
        }
        assert_eq!(folder.choices(kind)["camera"], folder.choices(&format!("{kind} --time 2"))["camera"]);
    }
    assert_eq!(folder.choices("a.npy"), folder.choices("a.spt"));
}

#[test]
fn a_wide_halo_is_not_taken_for_noise_and_cropped() {
    let halo = |p| blob(p, [0.0; 3], 0.15) + 0.1 * blob(p, [0.0; 3], 0.9);
    assert!(!Folder::with_array(&field(halo)).draw("a.npy").touches_the_edge());
}

#[test]
fn a_store_keeps_in_the_picture_what_is_in_steps_that_it_did_not_sample() {
    let series = Array4::from_shape_fn([30, 50, 50, 50], |(t, z, y, x)| {
        let start = if t == 3 { 40 } else { 5 };
        u8::from([z, y, x].iter().all(|i| (start..start + 6).contains(i)))
    });
    let folder = Folder::with_array(&series);
    folder.ok("build a.npy -o a.spt");
    let picture = folder.draw("a.spt --time 3:4");
    assert!(picture.lit_share() > 0.002 && !picture.touches_the_edge());
}

#[test]
fn a_very_flat_domain_is_stretched_and_the_picture_says_so() {
    let folder = Folder::with_array(&field(blobs));
    let flat = "a.npy --spacing 42000,42000,320 --units m";
    assert_eq!(folder.choices(flat)["stretch"], serde_json::json!([1.0, 1.0, 20.0]));
    assert!(folder.ok(&format!("render {flat} --size 8x8 -o out.png")).contains("z stretched ×20"));
    assert_eq!(folder.choices(&format!("{flat} --stretch 1,1,3"))["stretch"][2], 3.0);
    folder.fails(&format!("render {flat} --stretch 1,0,1 -o out.png"), 2, &["--stretch"]);
    // A scene's own places stay where they are.
    folder.write("placed.json", r#"{"camera": {"eye": [1e6, -4e6, 1e6]}}"#);
    assert_eq!(folder.choices(&format!("{flat} --scene placed.json"))["stretch"][2], 1.0);

    let has_text_on_top = |flags: &str| {
        let lit = folder.draw(&format!("a.npy --labels=colour-bar {flags}")).lit();
        lit.slice(s![..SIDE / 6, 3 * SIDE / 4..]).iter().any(|&pixel| pixel)
    };
    assert!(has_text_on_top("--stretch 1,1,0.5") && !has_text_on_top("--spacing 1,1,0.5"));
}

#[test]
fn slices_and_projections_are_parallel_and_level_however_the_volume_is_turned() {
    let folder = Folder::with_array(&field(|[x, y, _]| if x < 0.0 && y > 0.0 { 200u8 } else { 100 }));
    for mode in ["slice", "mip"] {
        let flags = format!("a.npy --mode {mode} --window 0:200");
        let level = folder.draw(&flags);
        assert!(
            level.0[[SIDE / 4, SIDE / 4, 0]] == 255
                && level.0[[SIDE / 4, 3 * SIDE / 4, 0]].abs_diff(128) <= 1
        );
        assert_eq!(folder.choices(&flags)["camera"]["projection"], "orthographic");
        let tilted = folder.draw(&format!("{flags} --affine 0.96,0,0.28,0,0,1,0,0,-0.28,0,0.96,0"));
        let same = level.0.iter().zip(&tilted.0).filter(|(a, b)| a.abs_diff(**b) < 8).count();
        assert!(same as f64 > 0.99 * level.0.len() as f64, "{mode}");
    }
}
