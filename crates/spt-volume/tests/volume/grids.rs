//! True heights, and resampling.

use crate::data_sets::{values, volume};
use ndarray::s;
use spt_volume::core::{Coordinates, VolumeInfo};
use spt_volume::{BuildOptions, DataSet, Task, Volume, no_progress};

/// A field that is twice the height, IDs that are ten times the level, and the height over ground that rises along x.
fn hill(steepness: f32) -> Volume {
    let height = move |[z, _, x]: [f32; 3]| 100.0 * z + steepness * x;
    volume(
        [6, 3, 5],
        &["T", "id", "h"],
        |_| {},
        |c, at| [2.0 * height(at), 10.0 * at[0] + 10.0, height(at)][c],
    )
}

fn at_heights() -> DataSet {
    let variables = vec!["T".into(), "id".into()];
    DataSet { variables, segments: vec!["id".into()], heights: "h".parse().ok(), ..Default::default() }
}

#[test]
fn columns_are_interpolated_and_what_is_under_the_ground_is_missing() {
    let flat = hill(30.0).reopened(&at_heights()).unwrap();
    let z = &flat.info().axes[0];
    assert_eq!(z.coordinates, Coordinates::Listed(vec![0.0, 100.0, 200.0, 300.0, 400.0, 500.0, 620.0]));
    let found = values(&flat);
    let row = |level: usize, channel: usize| format!("{}", found.slice(s![level, 1, .., channel]));
    assert_eq!(row(1, 0), "[200, 200, 200, 200, NaN]");
    assert_eq!(row(1, 1), "[20, 20, 10, 10, 0]");
    assert_eq!(row(6, 0), "[NaN, NaN, NaN, NaN, 1240]");
}

#[test]
fn appended_steps_take_the_levels_of_the_store() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.spt");
    let mut options = BuildOptions::default();
    options.task = Task::Append;
    for steepness in [30.0, 45.0] {
        hill(steepness).reopened(&at_heights()).unwrap().build(&path, &options, &no_progress).unwrap();
    }
    let found = Volume::open(&path).unwrap().read::<f32>(&Default::default()).unwrap();
    assert_eq!(found.slice(s![.., 6, 0, 4, 0]).to_vec(), [1240.0; 2]);
}

fn resampled(volume: &Volume, how: &str, segments: &[&str]) -> Volume {
    let segments = segments.iter().map(|&name| name.into()).collect();
    volume.reopened(&DataSet { resample: how.parse().ok(), segments, ..Default::default() }).unwrap()
}

#[test]
fn a_bin_is_the_mean_of_its_voxels_and_one_of_its_ids() {
    let fine = volume(
        [4, 7, 6],
        &["image", "id"],
        |_| {},
        |c, [z, y, x]| if c == 0 { x * x + y + z } else { 100.0 * x },
    );
    let coarse = resampled(&fine, "3,2,1", &["id"]);
    assert_eq!(coarse.info().shape, [4, 3, 2]);
    assert_eq!(coarse.info().world_position([0; 3]), [1.0, 0.5, 0.0]);
    assert_eq!(values(&coarse).slice(s![3, 2, 1, ..]).to_vec(), [(50.0 / 3.0 + 4.5 + 3.0) as f32, 400.0]);
    assert_eq!(resampled(&fine, "auto", &[]).info().axes, fine.info().axes);
}

#[test]
fn a_sheared_mirrored_or_uneven_grid_keeps_each_value_in_its_place() {
    let shear = |info: &mut VolumeInfo| {
        info.affine = [[1.0, 0.0, 1.5, 7.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 2.0, 0.0]]
    };
    let turn = |info: &mut VolumeInfo| {
        info.affine = [[0.0, -2.0, 0.0, 1.0], [0.0, 0.0, 1.0, 0.0], [-0.5, 0.0, 0.0, 3.0]]
    };
    let uneven =
        |info: &mut VolumeInfo| info.axes[0].coordinates = Coordinates::Listed(vec![9.0, 5.0, 4.0, 2.0, 1.0]);
    let ramp = |[x, y, z]: [f64; 3]| (x + 10.0 * y + 100.0 * z) as f32;
    // With the shape that results, and how many of its voxels lie outside the source.
    let cases =
        [(shear as fn(&mut VolumeInfo), [5, 6, 14], 192), (turn, [8, 5, 6], 0), (uneven, [9, 6, 8], 0)];
    for (place, shape, outside) in cases {
        let grid = volume([5, 6, 8], &[""], place, |_, _| 0.0).info().clone();
        let source =
            volume(grid.shape, &[""], place, |_, at| ramp(grid.world_position(at.map(|i| i as usize))));
        let even = resampled(&source, "auto", &[]);
        let info = even.info();
        assert_eq!((info.shape, info.affine), (shape, VolumeInfo::IDENTITY));
        let found = values(&even);
        assert_eq!(found.iter().filter(|value| value.is_nan()).count(), outside);
        for ((z, y, x, _), value) in found.indexed_iter().filter(|(_, value)| !value.is_nan()) {
            assert!(
                (value - ramp(info.world_position([z, y, x]))).abs() < 1e-3,
                "{shape:?} at {z}, {y}, {x}"
            );
        }
    }
}
