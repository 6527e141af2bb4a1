//! CF's missing values, coordinates and grids, and the choice of a variable.

use crate::support::*;
use spt_core::{Coordinates, SampleType, Source};
use spt_formats::Input;

fn variables(name: &str) -> [Result<Input, String>; 2] {
    ["conventions3.nc", "conventions4.nc"]
        .map(|file| open_with(fixture(file), |o| o.variable = Some(name.into())))
}

/// Checks each voxel against `expected`, which is given its slice and what was stored in it.
fn assert_values(name: &str, expected: impl Fn(usize, f64) -> Option<f64>) {
    for input in variables(name) {
        for ((_, z, y, x, _), &value) in values(&input.unwrap()).indexed_iter() {
            assert_eq!(Some(value).filter(|value| !value.is_nan()), expected(z, (z + y + x) as f64));
        }
    }
}

#[test]
fn packed_integers_are_masked_before_they_are_unpacked() {
    assert_values("packed", |_, stored| (stored != 3.0).then_some(10.0 + stored / 2.0));
    assert!(
        variables("packed").iter().all(|input| input.as_ref().unwrap().info().sample_type == SampleType::I16)
    );
}

#[test]
fn every_missing_value_is_masked() {
    assert_values("missing", |_, stored| (stored != 1.0 && stored != 5.0).then_some(stored));
}

#[test]
fn what_is_outside_the_valid_range_is_masked() {
    assert_values("ranged", |_, stored| (1.0..=4.0).contains(&stored).then_some(stored));
}

#[test]
fn the_default_fill_is_masked_without_an_attribute() {
    assert_values("unwritten", |z, stored| (z > 0).then_some(stored));
}

#[test]
fn depths_keep_their_places_and_point_down() {
    for input in variables("packed") {
        let depth = input.unwrap().info().axes[0].clone();
        assert_eq!(
            (depth.coordinates, depth.units, depth.points_down),
            (Coordinates::Listed(vec![5.0, 20.0]), "m".into(), true)
        );
    }
}

#[test]
fn a_curvilinear_terrain_following_grid_is_shown_on_its_axes_and_said_to_be() {
    for input in variables("terrain").map(Result::unwrap) {
        assert_mentions(&notes(&input), &["curvilinear", "follow the terrain"]);
        assert_eq!((input.info().spacing(0), input.info().spacing(2)), (Some(0.5), None));
    }
}

#[test]
fn an_unstructured_grid_is_refused_by_name() {
    for input in variables("scattered") {
        assert_mentions(&input.unwrap_err(), &["unstructured", "scattered", "not supported"]);
    }
}

#[test]
fn several_variables_are_listed_with_the_option_that_chooses() {
    for file in ["conventions3.nc", "conventions4.nc"] {
        assert_mentions(&refusal(fixture(file)), &[file, "--var", "packed (depth 2, y 3, x 4)", "terrain"]);
    }
    for input in variables("salt") {
        assert_mentions(&input.unwrap_err(), &["no variable `salt`", "packed"]);
    }
}

/// An xarray store of one variable of 2 x 2 x 2 bytes, from 250 on, with these attributes.
fn store(folder: &Folder, dimensions: &str, attributes: &str) -> std::path::PathBuf {
    let array = r#"{"zarr_format": 2, "shape": [2, 2, 2], "chunks": [2, 2, 2], "dtype": "|i1", "order": "C",
        "compressor": null, "filters": null, "fill_value": null}"#;
    folder.put("a.zarr/.zgroup", r#"{"zarr_format": 2}"#);
    folder.put("a.zarr/v/.zarray", array);
    folder.put("a.zarr/v/.zattrs", format!(r#"{{"_ARRAY_DIMENSIONS": [{dimensions}], {attributes}}}"#));
    folder.put("a.zarr/v/0.0.0", [250, 251, 252, 253, 254, 255, 0, 1]);
    folder.join("a.zarr")
}

#[test]
fn signed_bytes_that_are_declared_unsigned_are_read_so() {
    let folder = Folder::new();
    let path =
        store(&folder, r#""z", "y", "x""#, r#""_Unsigned": "true", "missing_value": -1, "ratio": NaN"#);
    assert_eq!(
        format!("{:?}", values(&open(path)).as_slice().unwrap()),
        "[250.0, 251.0, 252.0, 253.0, 254.0, NaN, 0.0, 1.0]"
    );
}

#[test]
fn unsigned_bytes_that_are_declared_signed_are_read_so() {
    let folder = Folder::new();
    let path =
        store(&folder, r#""z", "y", "x""#, r#""_Unsigned": "false", "missing_value": 255, "valid_min": 251"#);
    let array = std::fs::read_to_string(path.join("v/.zarray")).unwrap();
    folder.put("a.zarr/v/.zarray", array.replace("|i1", "|u1"));
    assert_eq!(
        format!("{:?}", values(&open(path)).as_slice().unwrap()),
        "[NaN, -5.0, -4.0, -3.0, -2.0, NaN, 0.0, 1.0]"
    );
}

#[test]
fn a_fill_value_that_no_sample_can_have_is_named() {
    for fill in ["-9999", "0.5", "1e20", r#""none""#] {
        let folder = Folder::new();
        let input = open(store(&folder, r#""z", "y", "x""#, &format!(r#""missing_value": {fill}"#)));
        assert_mentions(&notes(&input), &["missing_value", fill.trim_matches('"'), "int8"]);
        assert!(values(&input).iter().all(|value| !value.is_nan()));
    }
}

#[test]
fn a_valid_range_in_floats_bounds_the_physical_values_of_packed_integers() {
    let folder = Folder::new();
    let path = store(&folder, r#""z", "y", "x""#, r#""scale_factor": 10.0, "valid_range": [-40.0, 0.0]"#);
    assert_eq!(
        format!("{:?}", values(&open(path)).as_slice().unwrap()),
        "[NaN, NaN, -40.0, -30.0, -20.0, -10.0, 0.0, NaN]"
    );
}

#[test]
fn axes_come_from_their_names_or_else_from_the_user() {
    let folder = Folder::new();
    let input = open(store(&folder, r#""lon", "time", "lat""#, r#""units": "K""#));
    assert_eq!((input.file_axes(), input.info().steps, input.info().shape), ("xty", 2, [1, 2, 2]));
    assert_eq!(values(&input)[[1, 0, 0, 1, 0]], 0.0);

    let path = store(&folder, r#""member", "time", "lat""#, r#""units": "K""#);
    assert_mentions(&refusal(&path), &["member 2, time 2, lat 2", "--axes"]);
    assert_eq!(open_with(&path, |o| o.axes = "ctx".parse().ok()).unwrap().info().channels.len(), 2);
}
