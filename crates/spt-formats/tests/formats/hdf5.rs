//! HDF5's rarer layouts and types, and the formats within it. `check_hdf5.py` compares many more with h5py.

use crate::support::*;
use ndarray::{Array5, s};
use spt_core::{Coordinates, SampleType, Source};
use spt_formats::Input;

fn named(file: &str, variable: &str) -> Input {
    open_with(fixture("hdf5").join(file), |options| options.variable = Some(variable.into())).unwrap()
}

/// What the fixtures hold, as (t, z, y, x, c): the sum of the indices, from `first` on.
fn ramp(steps: usize, channels: usize, first: f64) -> Array5<f64> {
    Array5::from_shape_fn((steps, 2, 5, 6, channels), |(t, z, y, x, c)| first + (t + z + y + x + c) as f64)
}

/// The world positions of the first voxel, and of the next along all axes.
#[track_caller]
fn assert_placed(input: &Input, expected: [[f64; 3]; 2]) {
    let found = [0, 1].map(|index| input.info().world_position([index; 3]));
    let is_close =
        found.as_flattened().iter().zip(expected.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-12);
    assert!(is_close, "{found:?}");
}

fn copy_of(names: &[&str]) -> Folder {
    let folder = Folder::new();
    for name in names {
        folder.put(name, std::fs::read(fixture("hdf5").join(name)).unwrap());
    }
    folder
}

#[test]
fn old_layout_messages_and_numbers_with_spare_bits_give_their_values() {
    for name in ["compact", "contiguous", "chunked", "int12", "bfloat16"] {
        assert_eq!(values(&named("old.h5", name)), ramp(1, 1, -5.0), "{name}");
    }
}

#[test]
fn a_user_block_is_passed_over_and_blosc_is_decoded() {
    let expected = Array5::from_shape_fn((1, 4, 9, 16, 1), |(_, z, y, x, _)| (z + y + x) as f64);
    assert_eq!(values(&open(fixture("hdf5/blosc.mat"))), expected);
}

#[test]
fn an_external_link_is_followed_and_a_missing_file_is_named() {
    let input = open(fixture("hdf5/linked.h5"));
    assert_eq!(values(&input), ramp(1, 1, -5.0));
    assert!(input.files().contains(&fixture("hdf5/old.h5")));
    assert_mentions(&refusal(copy_of(&["linked.h5"]).join("linked.h5")), &["linked.h5", "old.h5"]);
}

#[test]
fn numbered_groups_are_steps() {
    for input in [open(fixture("hdf5/steps.h5")), named("steps.h5", "step_{t}/rho"), named("steps.h5", "rho")]
    {
        assert_eq!(values(&input), ramp(2, 1, 0.0));
        assert_eq!(input.info().time.coordinates, Coordinates::Listed(vec![0.0, 5.0]));
    }
    assert_eq!(values(&named("steps.h5", "step_5/rho")), ramp(1, 1, 1.0));
}

#[test]
fn imaris_is_cropped_and_has_its_extents_dates_channels_and_pyramid() {
    let mut input = open(fixture("hdf5/a.ims"));
    assert_eq!(values(&input), ramp(2, 1, 0.0));
    assert_placed(&input, [[10.25, 20.125, 31.0], [10.75, 20.375, 33.0]]);
    let info = input.info();
    assert_eq!(info.axes[0].units, "µm");
    assert_eq!(info.time.units, "seconds since 2020-02-29 23:59:00");
    assert_eq!(info.time.coordinates, Coordinates::Listed(vec![0.0, 1.5]));
    assert_eq!(info.channels[0].name, "dye 0");
    assert_eq!(info.channels[0].colour, Some([0.0, 1.0, 0.0]));
    assert!(info.has_first_row_on_top());
    assert!(input.take_pyramid().is_some());
}

#[test]
fn big_data_viewer_is_unsigned_and_is_placed_by_its_xml() {
    for name in ["hdf5/bdv.h5", "hdf5/bdv.xml"] {
        let mut input = open(fixture(name));
        assert_eq!(input.info().sample_type, SampleType::U16);
        assert_eq!(values(&input), ramp(1, 2, 40_000.0));
        assert_placed(&input, [[10.0, 20.0, 30.0], [10.5, 20.5, 32.0]]);
        assert_eq!(input.info().channels[1].name, "dye 1");
        assert_eq!(input.files().len(), 2);
        assert!(input.take_pyramid().is_some());
    }
    // Without the XML, its setups might be tiles.
    assert_mentions(&refusal(copy_of(&["bdv.h5"]).join("bdv.h5")), &["--var", "s00", "s01"]);
}

#[test]
fn open_pmd_follows_its_axis_labels_and_units() {
    let input = open(fixture("hdf5/pmd.h5"));
    let found = values(&input);
    assert_eq!(found.slice(s![.., .., .., .., ..2]), 2.0 * ramp(2, 2, 0.0));
    assert!(found.slice(s![.., .., .., .., 2]).iter().all(|&constant| constant == 14.0));
    assert_placed(&input, [[0.01025, 0.02, 0.03], [0.01075, 0.02025, 0.032]]);
    assert_eq!(input.info().channels[2].name, "E/z");
    assert_eq!(input.info().channels[2].units, "V m-1");
    assert!((input.info().time.coordinates.at(1) - 5e-15).abs() < 1e-28);
}

#[test]
fn vtkhdf_has_its_extent_spacing_and_steps() {
    let input = open(fixture("hdf5/a.vtkhdf"));
    assert_eq!(values(&input), ramp(2, 2, 0.0));
    assert_placed(&input, [[10.75, 20.625, 37.0], [11.25, 20.875, 39.0]]);
    assert_eq!(input.info().time.coordinates, Coordinates::Listed(vec![0.0, 0.5]));
}

#[test]
fn xdmf_reads_its_steps_from_hdf5() {
    let input = open(fixture("hdf5/steps.xmf"));
    assert_eq!(values(&input), ramp(2, 1, 0.0));
    assert_placed(&input, [[10.0, 20.0, 30.0], [10.5, 20.25, 32.0]]);
    assert_eq!(input.info().time.coordinates, Coordinates::Listed(vec![0.0, 0.5]));
    assert_mentions(&refusal(copy_of(&["steps.xmf"]).join("steps.xmf")), &["steps.h5"]);
}

#[test]
fn a_folder_is_read_through_its_xdmf_unless_that_lacks_the_variable() {
    let folder = copy_of(&["steps.xmf", "steps.h5"]);
    assert_eq!(open(folder.path()).format(), "XDMF");
    let by_path = open_with(folder.path(), |options| options.variable = Some("step_5/rho".into()));
    assert_eq!(values(&by_path.unwrap()), ramp(1, 1, 1.0));
}

#[test]
fn damage_never_makes_a_reader_panic_and_a_cut_file_is_refused() {
    const TRIALS: usize = 60;
    let inputs = [
        "linked.h5",
        "blosc.mat",
        "a.ims",
        "bdv.xml",
        "bdv.h5",
        "pmd.h5",
        "a.vtkhdf",
        "steps.xmf",
        "steps.h5",
    ];
    let folder = copy_of(&[&inputs[..], &["old.h5"]].concat());
    for name in inputs {
        let sound = std::fs::read(folder.join(name)).unwrap();
        let read = |bytes: &[u8]| {
            let input = open_with(folder.put(name, bytes), |_| {})?;
            if input.info().total_bytes() < 1 << 20 { try_values(&input).map(drop) } else { Ok(()) }
        };
        assert!(read(&sound[..sound.len() * 2 / 3]).is_err(), "{name}");
        // Most bytes of a small file are padding.
        let used: Vec<usize> = (0..sound.len()).filter(|&at| sound[at] != 0).collect();
        for (trial, &at) in used.iter().step_by(used.len().div_ceil(TRIALS)).enumerate() {
            let mut damaged = sound.clone();
            damaged[at] ^= 1 << (trial % 8);
            let message = read(&damaged).err().unwrap_or_default();
            assert!(!message.contains("gave up"), "byte {at}: {message}");
        }
        folder.put(name, sound);
    }
}
