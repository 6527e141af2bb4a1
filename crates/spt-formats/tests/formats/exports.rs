//! What is written reads back the same, and a failed write harms nothing.

use crate::support::*;
use spt_core::{
    Access, AnySample, ChannelKind, Coordinates, Hints, ReadError, Region, SampleType, Source, VolumeInfo,
    VoxelsMut, no_progress, with_sample_type,
};
use spt_formats::{WriteError, WriteOptions, write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const SERIES_FORMATS: [&str; 6] = ["a.npy", "a.ome.zarr", "a.nc", "a.nrrd", "a.ome.tif", "a.pvd"];

#[test]
fn every_type_reads_back_from_every_format() {
    for (sample_type, name) in SampleType::ALL.into_iter().flat_map(|t| SERIES_FORMATS.map(|name| (t, name)))
    {
        let (folder, shape) = (Folder::new(), [2, 3, 5, 7, 2]);
        let volume: Box<dyn Source> =
            with_sample_type!(sample_type, T => Box::new(source(counting::<T>(shape))));
        match write(&volume, folder.join(name), &WriteOptions::default(), &no_progress) {
            Err(WriteError::Unfit { .. })
                if name.ends_with("tif") && sample_type.name().ends_with("int64") =>
            {
                continue;
            }
            written => assert_eq!(written.unwrap(), [""; 0]),
        }
        let input = open(folder.join(name));
        assert_eq!(values(&input), counting::<f64>(shape), "{name} of {sample_type}");
        assert!(input.info().sample_type == sample_type || sample_type == SampleType::F16);
    }
}

#[test]
fn spacing_place_times_and_colour_are_kept() {
    let volume = source(counting::<u8>([2, 3, 5, 7, 3])).describe(|info| {
        for (axis, step) in info.axes.iter_mut().zip([2.0, 0.25, 0.5]) {
            (axis.coordinates, axis.units) = (Coordinates::Even { origin: -8.0, step }, "µm".into());
        }
        (info.time.coordinates, info.time.units) = (Coordinates::Even { origin: 3.0, step: 4.5 }, "s".into());
        info.channel_kind = ChannelKind::Colour;
    });
    let volume = volume.unwrap();
    for name in &SERIES_FORMATS[1..] {
        let folder = Folder::new();
        let input = open(folder.export(name, volume.clone()));
        let info = input.info().clone();
        assert_eq!(
            (info.world_bounds(), info.channel_kind),
            (volume.info().world_bounds(), ChannelKind::Colour),
            "{name}"
        );
        assert_eq!([0, 1].map(|step| info.time.coordinates.at(step)), [3.0, 7.5], "{name}");
        assert_eq!(values(&input), counting::<f64>([2, 3, 5, 7, 3]));
    }
}

/// Whether each voxel of a copy in `name` is where it was, and the notes of writing it.
fn keeps_positions(name: &str, edit: impl Fn(&mut VolumeInfo)) -> (bool, String) {
    let (folder, volume) = (Folder::new(), source(counting::<f32>([1, 3, 2, 2, 1])).describe(edit).unwrap());
    let notes = write(&volume, folder.join(name), &WriteOptions::default(), &no_progress).unwrap();
    let (copy, info) = (open(folder.join(name)), volume.info());
    let near = |index| {
        (0..3).all(|a| (copy.info().world_position(index)[a] - info.world_position(index)[a]).abs() < 1e-9)
    };
    (info.region().indices().all(near), notes.concat())
}

#[test]
fn geometry_is_kept_or_its_loss_is_noted() {
    let uneven = |info: &mut VolumeInfo| {
        (info.axes[0].coordinates, info.axes[0].points_down) =
            (Coordinates::Listed(vec![0.0, 10.0, 50.0]), true);
    };
    let sheared =
        |info: &mut VolumeInfo| info.affine = [[0., -2., 0.5, 7.], [1., 0., 0., 8.], [0., 0., 3., 9.]];
    for name in ["a.nc", "a.vtr", "a.pvd", "a.vti", "a.nrrd", "a.tif", "a.zarr"] {
        let (kept, notes) = keeps_positions(name, uneven);
        assert_eq!(
            (kept, notes.is_empty()),
            [["a.nc", "a.vtr", "a.pvd"].contains(&name); 2].into(),
            "{name}"
        );
        let (kept, notes) = keeps_positions(name, sheared);
        assert_eq!(kept, name != "a.vtr", "{name}");
        assert_eq!(notes.is_empty(), !["a.vtr", "a.tif", "a.zarr"].contains(&name), "{name}");
        let (kept, notes) = keeps_positions(name, |info| {
            info.axes[0].points_down = true;
            info.axes[0].coordinates = Coordinates::Even { origin: 5.0, step: 10.0 };
            info.axes[1].coordinates = Coordinates::Listed(vec![3.0, 2.0]);
        });
        assert!(kept && notes.is_empty() == (name != "a.tif"), "{name}");
    }
}

#[test]
fn channels_units_dates_and_spaces_read_back_from_every_format() {
    for ([steps, channels], name) in
        [[1, 1], [2, 2]].into_iter().flat_map(|size| SERIES_FORMATS[1..].iter().map(move |name| (size, name)))
    {
        let volume = source(counting::<u16>([steps, 2, 3, 4, channels])).describe(|info| {
            let looks = [("GFP <488>", "mol/l", Some([0.0, 1.0, 0.2])), ("salt", "g & kg", None)];
            for (channel, (name, units, colour)) in info.channels.iter_mut().zip(looks) {
                channel.name = name.into();
                channel.units = units.into();
                channel.colour = colour;
            }
            for (axis, units) in info.axes.iter_mut().zip(["hPa", "degrees_north", "degrees_east"]) {
                axis.units = units.into();
                axis.coordinates = Coordinates::Even { origin: 1.0, step: 2.0 };
            }
            info.time.units = "days since 2000-01-01".into();
            info.time.calendar = "360_day".into();
            info.time.coordinates = Coordinates::Even { origin: 59.0, step: 1.0 };
            info.attributes.insert("space".into(), "left-posterior-superior".into());
            if channels == 2 {
                info.put_first_row_on_top();
            }
        });
        let volume = volume.unwrap();
        let folder = Folder::new();
        let copy = open(folder.export(name, volume.clone()));
        let [copy, info] = [copy.info(), volume.info()];
        assert_eq!(copy.channels, info.channels, "{name}");
        assert_eq!(copy.attributes, info.attributes, "{name}");
        assert_eq!(copy.time.label(0), "2000-02-30", "{name}");
        assert!((0..3).all(|a| copy.axes[a].units == info.axes[a].units), "{name}");
    }
}

#[test]
fn netcdf_keeps_packing_and_does_not_take_its_default_fill_for_missing() {
    let folder = Folder::new();
    let plain = source(ndarray::Array5::from_elem([1, 2, 2, 2, 1], u16::MAX));
    assert_eq!(values(&open(folder.export("a.nc", plain.clone()))), values(&plain));
    let packed = plain.describe(|info| {
        (info.channels[0].scale, info.channels[0].fill) = (0.5, Some(AnySample::new(7u16)));
        (info.channels[0].name, info.channels[0].units) = ("salt".into(), "psu".into());
    });
    let packed = packed.unwrap();
    assert_eq!(open(folder.export("a.nc", packed.clone())).info().channels, packed.info().channels);
}

#[test]
fn names_and_attributes_stay_text_in_every_header() {
    let text = "a\"/><b c='&\n\ndata file: x\\";
    let volume = source(counting::<u8>([2, 2, 2, 2, 1])).describe(|info| {
        (info.channels[0].name, info.channels[0].units, info.time.units) =
            (text.into(), text.into(), text.into());
        info.time.coordinates = Coordinates::Even { origin: 0.0, step: 2.0 };
        info.axes.iter_mut().for_each(|axis| {
            (axis.name, axis.units, axis.coordinates) =
                (text.into(), text.into(), Coordinates::Listed(vec![0.0, 2.0]))
        });
        info.attributes = [("note".into(), text.into()), (text.into(), text.into())].into();
    });
    let volume = volume.unwrap();
    for name in SERIES_FORMATS {
        let folder = Folder::new();
        let input = open(folder.export(&format!("<&>{name}"), volume.clone()));
        assert_eq!(values(&input), counting::<f64>([2, 2, 2, 2, 1]), "{name}");
        assert!(!["a.nc", "a.nrrd"].contains(&name) || input.info().attributes["note"] == text);
    }
}

/// A source of 32³ chunks that records its largest read, and fails at one step.
struct Watched<S> {
    source: S,
    largest: AtomicUsize,
    fails_at: usize,
}

impl<S: Source> Source for Watched<S> {
    fn info(&self) -> &VolumeInfo {
        self.source.info()
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().with_access(Access::Chunks([32; 3]))
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        assert!(region.start.iter().all(|start| start % 32 == 0), "{region} cuts chunks");
        self.largest.fetch_max(region.len(), Relaxed);
        if step == self.fails_at {
            Err(ReadError::invalid("source", "broken"))
        } else {
            self.source.read(step, channel, region, out)
        }
    }
}

#[test]
fn a_small_budget_is_met_with_boxes_of_whole_chunks() {
    let shape = [1, 70, 70, 150, 2];
    for name in SERIES_FORMATS {
        let (folder, watched) = (
            Folder::new(),
            Watched { source: source(counting::<u16>(shape)), largest: 0.into(), fails_at: 1 },
        );
        // A Zarr needs room for eight of its own chunks, and refuses less.
        let memory = if name.ends_with("zarr") { 4 << 20 } else { 3 << 19 };
        write(&watched, folder.join(name), &WriteOptions { memory, ..Default::default() }, &no_progress)
            .unwrap();
        assert!(watched.largest.load(Relaxed) * 2 <= 1 << 19, "{name}");
        assert_eq!(values(&open(folder.join(name))), counting::<f64>(shape), "{name}");
    }
}

#[test]
fn a_failed_or_cancelled_write_leaves_the_old_output_and_nothing_else() {
    let options = WriteOptions { replace: true, ..Default::default() };
    for name in SERIES_FORMATS {
        let folder = Folder::new();
        let path = folder.export(name, source(counting::<u8>([1, 2, 2, 2, 1])));
        let entries = folder.path().read_dir().unwrap().count();
        let failing =
            Watched { source: source(counting::<u8>([3, 4, 4, 5, 1])), largest: 0.into(), fails_at: 2 };
        assert_mentions(
            &write(&failing, &path, &options, &no_progress).unwrap_err().to_string(),
            &["broken"],
        );
        let cancelled = write(&failing.source, &path, &options, &|_, _| ControlFlow::Break(()));
        assert!(matches!(cancelled, Err(WriteError::Read(ReadError::Cancelled))));
        assert_eq!(values(&open(&path)), counting::<f64>([1, 2, 2, 2, 1]));
        write(&failing.source, &path, &options, &no_progress).unwrap();
        assert_eq!((open(&path).info().steps, folder.path().read_dir().unwrap().count()), (3, entries));
    }
}

#[test]
fn folders_inputs_and_unfit_formats_are_refused() {
    let (folder, volume) = (Folder::new(), source(counting::<u8>([2, 2, 2, 2, 1])));
    let attempt = |name: &str, options: WriteOptions| {
        write(&volume, folder.join(name), &options, &no_progress).unwrap_err()
    };
    let inside = folder.put("b_steps/step_0000.vti", "an input");
    folder.put("a.zarr/precious", "");
    assert!(matches!(
        attempt("a.zarr", Default::default()),
        WriteError::Output(spt_io::WriteError::Exists { .. })
    ));
    let mut forced = WriteOptions { replace: true, ..Default::default() };
    forced.protected.extend([inside]);
    assert!(matches!(attempt("b.pvd", forced), WriteError::Output(spt_io::WriteError::ChangesInput { .. })));
    assert_mentions(&attempt("a.vti", Default::default()).to_string(), &["a.vti", ".pvd"]);
    assert_mentions(&attempt("a.xyz", Default::default()).to_string(), &["a.xyz", ".npy"]);
}
