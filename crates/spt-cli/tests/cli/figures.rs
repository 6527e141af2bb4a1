//! Pictures for print: axes, physical positions, alpha, supersampling and resolution.

use crate::folder::Folder;
use ndarray::{Array3, Array4, s};
use serde_json::Value;

/// The ball, with voxels 2 km wide and 500 m high.
const IN_METRES: &str = "ball.npy --spacing 2000,2000,500 --origin 0,0,1000 --units m";

/// A picture's pixels, indexed (row, column, component).
pub fn pixels(folder: &Folder, name: &str) -> Array3<u8> {
    let (_, (width, height), bytes) = folder.picture(name);
    let shape = (height as usize, width as usize, bytes.len() / (width * height) as usize);
    Array3::from_shape_vec(shape, bytes).unwrap()
}

pub fn drawn(folder: &Folder, arguments: &str) -> Array3<u8> {
    folder.ok(&format!("render {arguments} -o drawn.png"));
    pixels(folder, "drawn.png")
}

pub fn largest_difference(a: &Array3<u8>, b: &Array3<u8>) -> u8 {
    assert_eq!(a.dim(), b.dim());
    a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}

#[test]
fn a_position_with_units_is_physical() {
    let folder = Folder::with_ball(1);
    for (physical, by_index) in [
        ("--slice z=5000m", "--slice z=8"),
        ("--slice z=5km", "--slice z=8"),
        ("--slice x=40000.0", "--slice x=20"),
        ("--clip-plane -y=30km", "--clip-plane -y=15"),
        ("--clip 2:4.2km,:,30km:", "--clip 2:7,:,15:"),
    ] {
        let [a, b] =
            [physical, by_index].map(|flags| drawn(&folder, &format!("{IN_METRES} --size 60x40 {flags}")));
        assert!(largest_difference(&a, &b) <= 1 && a.iter().any(|&byte| byte > 99), "{physical}");
    }
    for (arguments, phrase) in [
        (format!("{IN_METRES} --slice z=11km"), "z runs from 1000 to 10500"),
        (format!("{IN_METRES} --slice z=850hPa"), "which is in m"),
        (format!("{IN_METRES} --clip 1.1km:1.2km,:,:"), "no voxel lies between 1100 and 1200"),
        ("ball.npy --slice z=5m".into(), "z has none"),
    ] {
        folder.fails(&format!("render {arguments} -o none.png"), 1, &[phrase]);
    }
}

#[test]
fn ticks_stand_at_round_coordinates() {
    let folder = Folder::new();
    // The only bright column is at x = 40.
    folder.save("line.npy", &Array4::from_shape_fn((1, 1, 31, 61), |(.., x)| f32::from(x == 27)));
    let flags = "--spacing 1,1,1 --origin 13,0,0 --units mm --tint red --window 0:1 --labels=axes --label-colour blue";
    let image = drawn(&folder, &format!("line.npy {flags} --size 500x400"));
    let middle_row = image.slice(s![190, .., 0]);
    let column = (0..500).max_by_key(|&column| middle_row[column]).unwrap();
    let bottom = (0..400).rfind(|&row| image[[row, column, 0]] > 128).unwrap();
    let below = image.slice(s![bottom + 3, .., 2]);
    let ticks: Vec<usize> =
        (1..499).filter(|&x| below[x] > 99 && below[x] >= below[x - 1] && below[x] > below[x + 1]).collect();
    // Those at 20 to 70, of which 40 is the third.
    let ticks = &ticks[ticks.len() - 6..];
    assert!(ticks[2].abs_diff(column) <= 1, "{ticks:?} and {column}");
}

#[test]
fn axes_keep_clear_of_the_data_and_the_bars_from_any_side() {
    let folder = Folder::with_ball(1);
    let solid = r#""channels": [{"transfer": [{"value": 0, "rgb": [1, 0, 0], "opacity": 1}]}], "step": 9000"#;
    for turn in [0, 20, 65, 130, 245] {
        folder.write("solid.json", format!(r#"{{{solid}, "camera": {{"orbit_degrees": {turn}}}}}"#));
        let render =
            format!("{IN_METRES} --stretch 1,1,6 --scene solid.json --size 420x340 --label-colour blue");
        let with_axes = drawn(&folder, &format!("{render} --labels=axes,colour-bar --save-scene saved.json"));
        let without = drawn(&folder, &format!("{IN_METRES} --scene saved.json --labels=colour-bar"));
        let is_taken = |row: usize, column: usize| {
            without
                .slice(s![row - 1..row + 2, column - 1..column + 2, ..])
                .rows()
                .into_iter()
                .all(|pixel| pixel.iter().any(|&part| part > 0))
        };
        let inked: Vec<_> = with_axes
            .indexed_iter()
            .filter(|&(place, &byte)| byte != without[place])
            .map(|(place, _)| place)
            .collect();
        assert!(inked.len() > 600, "{turn}: {}", inked.len());
        assert!(
            inked.iter().all(|&(row, column, _)| !is_taken(row.clamp(1, 338), column.clamp(1, 418))),
            "{turn}"
        );
    }
}

#[test]
fn a_transparent_picture_over_a_colour_is_the_picture_on_that_colour() {
    let folder = Folder::with_ball(2);
    for (flags, backgrounds) in [
        ("--shading=no", &[("black", 0.0), ("white", 255.0)][..]),
        ("--iso 0.5 --samples 2", &[("black", 0.0)]),
        ("--mode mip", &[("black", 0.0)]),
    ] {
        let render = format!("ball.spt --size 70x50 --exact {flags}");
        let rgba = drawn(&folder, &format!("{render} --background none"));
        assert!(
            rgba.dim().2 == 4
                && rgba[[0, 0, 3]] == 0
                && rgba.slice(s![.., .., 3]).iter().any(|&alpha| alpha > 200)
        );
        for (name, level) in backgrounds {
            let over = Array3::from_shape_fn((50, 70, 3), |(row, column, c)| {
                let alpha = f64::from(rgba[[row, column, 3]]) / 255.0;
                (f64::from(rgba[[row, column, c]]) * alpha + level * (1.0 - alpha)).round() as u8
            });
            let opaque = drawn(&folder, &format!("{render} --background {name}"));
            assert!(largest_difference(&over, &opaque) <= 2, "{flags} on {name}");
        }
    }
    let titled = drawn(&folder, "ball.spt --size 300x200 --background none --title MMMM --time 1");
    let corner = titled.slice(s![..20, ..50, ..]);
    assert!(corner.rows().into_iter().any(|pixel| pixel[3] > 200 && pixel[0] < 99), "dark text");

    folder.ok("render ball.spt --size 70x50 --background none --time : -o clear.apng");
    assert_eq!((folder.picture("clear.apng").0, pixels(&folder, "clear.apng").dim().2), (2, 4));
    folder.fails("render ball.spt --background none --time : -o clear.mp4", 2, &["cannot be transparent"]);
}

#[test]
fn samples_average_a_larger_picture_in_any_memory() {
    let folder = Folder::with_ball(1);
    let render = "ball.spt --iso 0.5 --exact --threads 1";
    let large = drawn(&folder, &format!("{render} --size 600x450"));
    let means = Array3::from_shape_fn((150, 200, 3), |(row, column, c)| {
        let block = large.slice(s![3 * row..3 * row + 3, 3 * column..3 * column + 3, c]);
        block.mapv(f64::from).mean().unwrap().round() as u8
    });
    let sampled = drawn(&folder, &format!("{render} --size 200x150 --samples 3"));
    assert!(largest_difference(&sampled, &means) <= 1);
    let in_strips =
        drawn(&folder, &format!("{render} --size 200x150 --samples 3 --memory 50M --stats stats.json"));
    assert!(folder.stats("stats.json")[0]["passes"].as_u64().unwrap() > 1 && in_strips == sampled);

    folder.fails("render ball.spt --samples 17 -o none.png", 1, &["from 1 to 16"]);
    folder.fails("render ball.spt --samples 16 --size 5000x1 -o none.png", 1, &["at most 4096 pixels"]);
}

#[test]
fn a_resolution_is_in_the_file_and_sets_the_size_of_text() {
    let folder = Folder::with_ball(1);
    let height_of_title = |flags: &str| {
        let image = drawn(&folder, &format!("ball.spt --opacity 0 --title H {flags}"));
        image.outer_iter().filter(|row| row.iter().any(|&byte| byte > 128)).count()
    };
    // A capital is 0.73 of the font's size, and 8 points are 16.7 pixels at 150 dpi.
    assert_eq!(["--size 500x400 --dpi 150", "--size 900x700 --dpi 150"].map(height_of_title), [12, 12]);
    assert_eq!(height_of_title("--size 900x800 --dpi 300 --save-scene saved.json"), 24);
    let reader = png::Decoder::new(std::io::Cursor::new(folder.read("drawn.png"))).read_info().unwrap();
    let dimensions = reader.info().pixel_dims.unwrap();
    assert_eq!((dimensions.xppu, dimensions.yppu, dimensions.unit), (11811, 11811, png::Unit::Meter));
    assert_eq!(serde_json::from_slice::<Value>(&folder.read("saved.json")).unwrap()["dpi"], 300.0);
}

#[test]
fn the_shadows_of_a_large_store_come_from_its_coarse_levels() {
    let folder = Folder::new();
    let ripple = |(_, z, y, x): (usize, usize, usize, usize)| {
        ((x / 32 + y / 32 + z / 32) % 3 * 40 + (x + y) / 4) as u8
    };
    ndarray_npy::write_npy(folder.path("large.npy"), &Array4::from_shape_fn((1, 160, 256, 256), ripple))
        .unwrap();
    folder.ok("build large.npy -o large.spt");
    let bytes_read = |flags: &str| {
        folder.ok(&format!("render large.spt --size 40x40 --exact --stats stats.json -o drawn.png {flags}"));
        folder.stats("stats.json")[0]["bytes_read"].as_f64().unwrap()
    };
    let plain = bytes_read("");
    let for_shadows = bytes_read("--shadows --save-scene saved.json") - plain;
    assert!(0.0 < for_shadows && for_shadows < plain, "{for_shadows} of {plain}");
    let from_store = pixels(&folder, "drawn.png");
    let from_leaves = drawn(&folder, "large.npy --scene saved.json --threads 1");
    assert!(largest_difference(&from_store, &from_leaves) <= 8);
    assert!(
        largest_difference(&from_store, &drawn(&folder, "large.spt --scene saved.json --shadows=no")) > 30
    );
    folder.fails(
        "render large.spt --shadows --size 40x40 --threads 1 --memory 60M -o none.png",
        1,
        &["--memory"],
    );
}
