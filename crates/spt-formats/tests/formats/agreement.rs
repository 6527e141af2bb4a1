//! The files of a series are converted to the terms of the first, or refused.

use crate::support::*;
use ndarray::{Array5, Axis};
use spt_core::{Coordinates, Region, SampleType, Source, SourceExt, VolumeInfo};

const SHAPE: [usize; 5] = [1, 3, 4, 5, 1];

/// A NetCDF file on pressure levels, for one `day`.
fn put(folder: &Folder, name: &str, day: f64, samples: Array5<i16>, edit: impl FnOnce(&mut VolumeInfo)) {
    let volume = source(samples).describe(|info| {
        info.time.units = "days since 2000-01-01".into();
        info.time.coordinates = Coordinates::Listed(vec![day]);
        info.channels[0].name = "t".into();
        info.channels[0].units = "K".into();
        info.axes[0].units = "hPa".into();
        info.axes[0].points_down = true;
        info.axes[0].coordinates = Coordinates::Listed(vec![500.0, 850.0, 1000.0]);
        for axis in &mut info.axes[1..] {
            axis.units = "m".into();
            axis.coordinates = Coordinates::Even { origin: 0.0, step: 250.0 };
        }
        edit(info);
    });
    folder.export(name, volume.unwrap());
}

/// Two files, of which the second has `samples` and is edited.
fn pair(samples: Array5<i16>, edit: impl FnOnce(&mut VolumeInfo)) -> Folder {
    let folder = Folder::new();
    put(&folder, "1.nc", 0.0, counting(SHAPE), |_| {});
    put(&folder, "2.nc", 1.0, samples, edit);
    folder
}

#[test]
fn axes_that_run_the_other_way_are_turned_round() {
    for turned in Region::whole([2; 3]).indices().skip(1) {
        let axes = || (0..3).filter(|&a| turned[a] == 1);
        let mut samples = counting(SHAPE);
        axes().for_each(|a| samples.invert_axis(Axis(1 + a)));
        let folder = pair(samples.as_standard_layout().into_owned(), |info| {
            for a in axes() {
                let positions = (0..info.shape[a]).rev().map(|i| info.axes[a].coordinates.at(i));
                info.axes[a].coordinates = Coordinates::Listed(positions.collect());
            }
        });
        let input = open(folder.path());
        for region in [input.info().region(), Region::new(0..2, 1..4, 3..5)] {
            assert_eq!(read(&input, 1, 0, region), read(&input, 0, 0, region), "{turned:?}");
        }
        assert_eq!(input.info().sample_type, SampleType::I16);
        assert_mentions(&notes(&input), &["2.nc", "the other way"]);
    }
}

#[test]
fn other_spellings_units_and_epochs_of_the_same_grid_change_nothing() {
    let folder = pair(counting(SHAPE), |info| {
        info.time.units = "hours since 2000-01-01 12:00 -6:00".into();
        info.time.calendar = "proleptic_gregorian".into();
        info.time.coordinates = Coordinates::Listed(vec![6.0]);
        info.channels[0].units = "kelvin".into();
        info.axes[0].units = "Pa".into();
        info.axes[0].coordinates = Coordinates::Listed(vec![50_000.0, 85_000.0, 100_000.0]);
        info.axes[2].units = "kilometres".into();
        info.axes[2].coordinates = Coordinates::Even { origin: 0.0, step: 0.25 };
    });
    let input = open(folder.path());
    assert_eq!(notes(&input), "");
    assert_eq!(input.info().sample_type, SampleType::I16);
    assert_eq!(input.info().time.label(1), "2000-01-02");
}

#[test]
fn values_are_converted_to_the_units_of_the_first_file() {
    let folder = pair(counting(SHAPE), |info| info.channels[0].units = "degC".into());
    let input = open(folder.path());
    let found = values(&input);
    assert_eq!([found[[0, 0, 0, 2, 0]], found[[1, 0, 0, 2, 0]]], [2.0, f64::from(275.15f32)]);
    assert_eq!(input.info().channels[0].units, "K");
    let relabelled = open_with(folder.path(), |o| o.value_units = Some("K".into())).unwrap();
    assert_eq!(values(&relabelled)[[1, 0, 0, 2, 0]], 2.0);
}

#[test]
fn what_cannot_be_converted_is_refused_by_name() {
    type Edit = fn(&mut VolumeInfo);
    let cases: [(Edit, &[&str]); 8] = [
        (|info| info.channels[0].units = "m s-1".into(), &["`m s-1`", "`K`", "--value-units"]),
        (|info| info.channels[0].name = "salt".into(), &["another variable", "{c}"]),
        (|info| info.time.calendar = "360_day".into(), &["360_day", "--time-step"]),
        (|info| info.time.units = "s".into(), &["`s`", "days since"]),
        (|info| info.axes[0].coordinates = Coordinates::Listed(vec![500.0, 800.0, 1000.0]), &["800 for 850"]),
        (|info| info.axes[0].units = "m".into(), &["other things", "--origin"]),
        (|info| info.axes[2].coordinates = Coordinates::Even { origin: 1250.0, step: 250.0 }, &["other x"]),
        (|info| info.affine = [[0., 1., 0., 0.], [1., 0., 0., 0.], [0., 0., 1., 0.]], &["directions"]),
    ];
    for (edit, words) in cases {
        let folder = pair(counting(SHAPE), edit);
        assert_mentions(&refusal(folder.path()), &[words, &["1.nc", "2.nc"]].concat());
        let overruled = open_with(folder.join("{t}.nc"), |o| {
            o.origin = "0,0,0".parse().ok();
            o.time_step = Some(1.0);
            o.value_units = Some("K".into());
        });
        assert_eq!(overruled.unwrap().info().steps, 2);
    }
}

#[test]
fn files_follow_their_own_dates_and_not_their_names() {
    let folder = Folder::new();
    for (name, day) in [("jan.nc", 0), ("feb.nc", 31), ("mar.nc", 60)] {
        put(&folder, name, day.into(), Array5::from_elem(SHAPE, day), |_| {});
    }
    let input = open(folder.path());
    assert_eq!(
        [0, 1, 2].map(|step| input.info().time.label(step)),
        ["2000-01-01", "2000-02-01", "2000-03-01"]
    );
    assert_eq!([0, 1, 2].map(|step| values(&input)[[step, 0, 0, 0, 0]]), [0.0, 31.0, 60.0]);
    assert_eq!(input.step_origin(1).unwrap().file, folder.join("feb.nc"));
}

#[test]
fn steps_that_are_counted_are_not_given_dates() {
    let folder = pair(counting(SHAPE), |info| info.time.coordinates = Coordinates::Listed(vec![0.0]));
    assert_eq!(open(folder.path()).info().time.label(1), "step 1");
}

#[test]
fn channels_are_matched_by_their_names() {
    let folder = Folder::new();
    for (file, names, samples) in [("1.nrrd", ["u", "v"], vec![1u8, 2]), ("2.nrrd", ["v", "u"], vec![4, 3])] {
        let volume =
            source(Array5::from_shape_vec([1, 2, 1, 1, 2], samples.repeat(2)).unwrap()).describe(|info| {
                info.channels.iter_mut().zip(names).for_each(|(channel, name)| channel.name = name.into());
            });
        folder.export(file, volume.unwrap());
    }
    assert_eq!(values(&open(folder.path())).as_slice().unwrap(), [1., 2., 1., 2., 3., 4., 3., 4.]);
}

fn nrrd(fields: &str, samples: &str) -> String {
    format!("NRRD0005\ntype: uchar\nencoding: ascii\n{fields}\n\n{samples}")
}

#[test]
fn one_grid_in_two_anatomical_spaces_is_one_grid() {
    let folder = Folder::new();
    let grid = "dimension: 3\nsizes: 2 1 2\nspace directions:";
    folder.put(
        "1.nrrd",
        nrrd(&format!("space: RAS\n{grid} (1,0,0) (0,1,0) (0,0,1)\nspace origin: (5,6,7)"), "1 2 3 4"),
    );
    folder.put(
        "2.nrrd",
        nrrd(&format!("space: LPS\n{grid} (1,0,0) (0,1,0) (0,0,1)\nspace origin: (-6,-6,7)"), "2 1 4 3"),
    );
    assert_eq!(values(&open(folder.path())).as_slice().unwrap(), [1., 2., 3., 4., 1., 2., 3., 4.]);
}

#[test]
fn slices_that_stand_in_space_are_stacked_where_they_stand() {
    let folder = Folder::new();
    for (name, y) in [("1.nrrd", 10.0), ("2.nrrd", 10.5), ("3.nrrd", 12.0)] {
        let fields = format!(
            "dimension: 2\nsizes: 2 2\nspace: LPS\nspace directions: (1,0,0) (0,0,1)\nspace origin: (0,{y},0)"
        );
        folder.put(name, nrrd(&fields, "1 2 3 4"));
    }
    let input = open(folder.path());
    assert_eq!(
        [0, 1, 2].map(|z| input.info().world_position([z, 1, 1])),
        [10.0, 10.5, 12.0].map(|y| [1.0, y, 1.0])
    );
}
