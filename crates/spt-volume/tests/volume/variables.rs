//! Channels with their own types, units and bounds.

use crate::data_sets::volume;
use ndarray::{Array4, Array5, s};
use spt_volume::core::{AnySample, ArraySource, Sample, SampleType};
use spt_volume::{
    BackendChoice, Bound, BuildOptions, DataSet, ExportOptions, InputOptions, MovieOptions, ReadOptions,
    Task, Volume, no_progress,
};
use std::collections::BTreeSet;
use std::path::Path;

const SHAPE: (usize, usize, usize, usize) = (2, 3, 5, 9);
/// No float holds these IDs.
const FIRST_ID: u64 = u64::MAX - 9;

fn temperature() -> Array4<f32> {
    Array4::from_shape_fn(SHAPE, |(t, z, y, x)| 280.0 + ((t + z * y + x * x) % 23) as f32 / 7.0)
}

fn cloud() -> Array4<f64> {
    temperature().mapv(|kelvin| f64::from(kelvin - 280.0) / 999.0)
}

fn ids() -> Array4<u64> {
    Array4::from_shape_fn((1, SHAPE.1, SHAPE.2, SHAPE.3), |(.., x)| FIRST_ID + x as u64)
}

fn save<T: Sample>(array: Array4<T>, name: &str, units: &str, path: &Path) {
    let source = ArraySource::series(array).unwrap().describe(|info| {
        info.channels[0].name = name.into();
        info.channels[0].units = units.into();
        // No voxel has it, so it must not turn the flags into floats.
        info.channels[0].fill = (name == "flag").then(|| AnySample::nearest(T::TYPE, -1.0));
    });
    Volume::from_source(source.unwrap())
        .unwrap()
        .build(path, &BuildOptions::default(), &no_progress)
        .unwrap();
}

/// Three stores as one volume. The IDs have one step.
fn joined(folder: &Path) -> Volume {
    let [main, with @ ..] = ["T.spt", "cloud.tvp", "id.spt"].map(|name| folder.join(name));
    save(temperature(), "T", "K", &main);
    save(cloud(), "cloud", "kg/kg", &with[0]);
    save(ids(), "id", "", &with[1]);
    let data_set = DataSet { with: with.into(), segments: vec!["id".into()], ..Default::default() };
    Volume::open_data_set(&[main], &InputOptions::default(), &data_set).unwrap()
}

fn bounds() -> BuildOptions {
    let mut options = BuildOptions::default();
    options.max_error = Some(Bound::Absolute(0.05));
    options.channel_errors = vec![("cloud".into(), Bound::Percent(1.0))];
    options
}

fn channel<T: Sample>(volume: &Volume, name: &str) -> Array4<T> {
    let channels = volume.info().channel_index(name).unwrap().into();
    let all: Array5<T> =
        volume.read(&ReadOptions { channels, steps: (0..2).into(), ..Default::default() }).unwrap();
    all.slice_move(s![.., .., .., .., 0])
}

fn assert_is_the_run(volume: &Volume) {
    let info = volume.info();
    assert!(info.sample_types().eq([SampleType::F32, SampleType::F64, SampleType::U64]));
    assert!(info.channels.iter().map(|channel| &*channel.units).eq(["K", "kg/kg", ""]));
    let worst = |errors: Array4<f64>| errors.fold(0.0, |worst, error| error.abs().max(worst));
    assert!(worst((channel::<f32>(volume, "T") - temperature()).mapv(f64::from)) <= 0.05);
    assert!((1e-6..=3.2e-5).contains(&worst(channel::<f64>(volume, "cloud") - cloud())));
    assert_eq!(channel::<u64>(volume, "id"), ids().broadcast(SHAPE).unwrap());
}

#[test]
fn variables_keep_their_types_units_and_bounds_through_stores_and_exports() {
    let folder = tempfile::tempdir().unwrap();
    let run = joined(folder.path());
    for (store, export) in [("run.spt", "out.nc"), ("run.tvp", "out.pvd")] {
        let [store, export] = [store, export].map(|name| folder.path().join(name));
        run.build(&store, &bounds(), &no_progress).unwrap();
        let stored = Volume::open(&store).unwrap();
        assert_is_the_run(&stored);
        assert!(stored.info().channels[2].is_segments() && stored.verify(&no_progress).unwrap().is_empty());
        stored.export(&export, &ExportOptions::default(), &no_progress).unwrap();
        assert_is_the_run(&Volume::open(&export).unwrap());

        let mut options = bounds();
        options.task = Task::Append;
        assert_eq!(run.build(&store, &options, &no_progress).unwrap().added, 0);
        options.channel_errors[0].1 = Bound::Percent(2.0);
        assert!(run.build(&store, &options, &no_progress).unwrap_err().to_string().ends_with("for cloud"));
    }
}

#[test]
fn integers_with_an_unused_fill_value_are_exported_as_integers() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("flag.spt");
    save(Array4::from_elem(SHAPE, 3i16), "flag", "1", &path);
    let run = joined(folder.path()).reopened(&DataSet { with: vec![path], ..Default::default() }).unwrap();
    for name in ["out.nc", "out.pvd"] {
        run.export(folder.path().join(name), &ExportOptions::default(), &no_progress).unwrap();
        let back = Volume::open(folder.path().join(name)).unwrap();
        assert!(back.info().sample_types().eq([SampleType::F32, SampleType::I16]), "{name}");
    }
}

/// They have both feature bits. A file that is absent is written first.
#[test]
fn the_stored_files_of_several_variables_read_as_they_did() {
    for name in ["variables.spt", "variables.tvp"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name);
        if !path.exists() && std::env::var_os("WRITE_STORED_FILES").is_some() {
            joined(tempfile::tempdir().unwrap().path()).build(&path, &bounds(), &no_progress).unwrap();
        }
        assert_eq!(std::fs::read(&path).unwrap()[16] & 3, 3);
        assert_is_the_run(&Volume::open(&path).unwrap());
    }
}

#[test]
fn a_bound_that_could_erase_a_channel_or_change_an_id_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let run = joined(folder.path());
    for name in ["refused.spt", "refused.tvp"] {
        let refusal = |named: &[&str]| {
            let mut options = bounds();
            options.channel_errors = named.iter().map(|&name| (name.into(), Bound::Absolute(1.0))).collect();
            run.build(folder.path().join(name), &options, &no_progress).unwrap_err().to_string()
        };
        assert!(refusal(&[]).contains("T (K) and cloud (kg/kg)"));
        assert!(refusal(&["cloud", "id"]).contains("always lossless"));
        assert!(refusal(&["rain"]).contains("0 (T), 1 (cloud), 2 (id)"));
    }
}

#[test]
fn a_file_on_another_grid_is_refused_with_both_grids() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("other.spt");
    save(temperature().slice_move(s![.., .., .., 1..]), "other", "", &path);
    let run = joined(folder.path());
    let error = run.reopened(&DataSet { with: vec![path], ..Default::default() }).err().unwrap().to_string();
    assert!(
        error.ends_with(
            "other.spt: `other` has 2 step(s) of 8 x 5 x 3, and the grid has 2 step(s) of 9 x 5 x 3"
        ),
        "{error}"
    );
}

#[test]
fn drawing_one_channel_of_twenty_reads_only_that_one() {
    let folder = tempfile::tempdir().unwrap();
    let names: Vec<String> = (0..20).map(|index| format!("v{index}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let twenty = volume(
        [20, 20, 40],
        &names,
        |_| {},
        |c, [z, y, x]| (0.2 * x + c as f32).sin() + (0.01 * y * z).cos(),
    );
    let seventh = DataSet { variables: vec!["v7".into()], ..Default::default() };
    let draw = |volume: &Volume| {
        let mut options = MovieOptions { size: Some([48, 48]), ..Default::default() };
        options.backend.choice = BackendChoice::Cpu;
        volume.render(&options).unwrap()
    };
    for ending in ["spt", "tvp"] {
        let [all, alone] = ["all", "alone"].map(|name| folder.path().join(format!("{name}.{ending}")));
        twenty.build(&all, &BuildOptions::default(), &no_progress).unwrap();
        twenty.reopened(&seventh).unwrap().build(&alone, &BuildOptions::default(), &no_progress).unwrap();
        let expected = draw(&Volume::open(&alone).unwrap());

        // No byte is used before its checksum is, so a picture that read the other channels would fail.
        let mut bytes = std::fs::read(&all).unwrap();
        let mut broken = BTreeSet::new();
        for at in (0..60).map(|share| bytes.len() * share / 60).collect::<Vec<_>>() {
            bytes[at] ^= 1;
            std::fs::write(&all, &bytes).unwrap();
            let damage = Volume::open(&all).and_then(|store| store.verify(&no_progress)).ok();
            match damage.filter(|damage| !damage.iter().any(|own| own.channels.contains(&7))) {
                Some(damage) => broken.extend(damage.into_iter().flat_map(|own| own.channels)),
                None => bytes[at] ^= 1,
            }
        }
        std::fs::write(&all, bytes).unwrap();
        assert_eq!(broken.len(), 19);
        let damaged = Volume::open(&all).unwrap();
        assert_eq!(draw(&damaged.reopened(&seventh).unwrap()).image, expected.image, "{ending}");
    }
}
