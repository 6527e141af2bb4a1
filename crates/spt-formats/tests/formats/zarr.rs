//! Zarr stores that do not say everything: how their chunks are named, or how far they were written.

use crate::support::*;
use serde_json::json;
use spt_core::{Source, SourceExt};
use std::path::PathBuf;

/// An OME-Zarr 0.2 image of 6 steps of 2 x 2 x 4 with a level of half the width. Each chunk is half a slice, and holds
/// its step plus 1 if it `is_written`, given its level, step, slice and half.
pub fn image(folder: &Folder, name: &str, separator: &str, is_written: impl Fn([u8; 4]) -> bool) -> PathBuf {
    folder.put(&format!("{name}/.zgroup"), r#"{"zarr_format": 2}"#);
    let multiscale =
        json!({"version": "0.2", "datasets": [{"path": "0"}, {"path": "1"}, {"path": "never begun"}]});
    folder.put(&format!("{name}/.zattrs"), json!({"multiscales": [multiscale]}).to_string());
    for (level, halves) in [(0, 2), (1, 1)] {
        let array = json!({"zarr_format": 2, "shape": [6, 1, 2, 2, 2 * halves], "chunks": [1, 1, 1, 2, 2], "dtype": "|u1",
                           "compressor": null, "filters": null, "fill_value": 0, "order": "C"});
        folder.put(&format!("{name}/{level}/.zarray"), array.to_string());
        for [step, z, half] in spt_core::Region::whole([6, 2, halves]).indices() {
            if is_written([level, step as u8, z as u8, half as u8]) {
                let key = [step, 0, z, 0, half].map(|index| index.to_string()).join(separator);
                folder.put(&format!("{name}/{level}/{key}"), [step as u8 + 1; 4]);
            }
        }
    }
    folder.join(name)
}

#[test]
fn chunks_are_found_nested_or_flat_where_no_separator_is_declared() {
    let folder = Folder::new();
    for (name, separator) in [("nested.zarr", "/"), ("flat.zarr", ".")] {
        let input = open(image(&folder, name, separator, |[_, step, ..]| step > 0));
        let expected =
            ndarray::Array5::from_shape_fn((6, 2, 2, 4, 1), |(step, ..)| [0, 2, 3, 4, 5, 6][step] as f64);
        assert_eq!(input.constant_in(1, 0, input.info().region()), None);
        assert_eq!(values(&input), expected);
    }
}

#[test]
fn an_acquisition_that_was_stopped_early_has_its_whole_steps() {
    let folder = Folder::new();
    let stopped = |name, stop: [u8; 2]| open(image(&folder, name, "/", |[_, step, z, _]| [step, z] < stop));
    for (name, stop) in [("between.zarr", [3, 0]), ("inside.zarr", [2, 1]), ("last.zarr", [5, 1])] {
        let mut input = stopped(name, stop);
        assert_eq!(input.info().steps, usize::from(stop[0]), "{name}");
        assert_mentions(&notes(&input), &[&format!("first {} of its 6 steps", stop[0]), "stopped early"]);
        assert!(!values(&input).iter().any(|&value| value == 0.0) && input.take_pyramid().is_some());
    }
    assert_eq!(open(folder.join("between.zarr/0")).info().steps, 6);
    // Smaller copies that were never filled would draw as nothing.
    let mut input = open(image(&folder, "finest.zarr", "/", |[level, step, ..]| level == 0 && step < 4));
    assert!(input.info().steps == 4 && input.take_pyramid().is_none());
}

#[test]
fn a_sparse_image_keeps_all_its_steps() {
    let folder = Folder::new();
    let patterns: [fn([u8; 4]) -> bool; 4] = [
        |[_, step, _, half]| step < 3 && half == 1,
        |[_, step, z, _]| step < 3 || z == 0,
        |[_, step, z, half]| [step, z, half] != [5, 1, 1],
        |_| false,
    ];
    for (number, is_written) in patterns.into_iter().enumerate() {
        assert_eq!(
            open(image(&folder, &format!("{number}.zarr"), ".", is_written)).info().steps,
            6,
            "{number}"
        );
    }
}
