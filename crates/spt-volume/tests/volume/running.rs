//! Volumes that are shared among threads, and runs that are appended while they are written.

use ndarray::{Array3, Array4, Axis, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rayon::prelude::*;
use spt_volume::core::{ArraySource, BrickKey, Layer, TimeSpan};
use spt_volume::formats::WriteOptions;
use spt_volume::{BuildOptions, Error, ExportOptions, SourceExt, Task, Volume, no_progress};
use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const STEPS: usize = 6;
const SHAPE: [usize; 3] = [3, 2, 16];

fn read_step(volume: &Volume, step: usize) -> Array3<f32> {
    let region = volume.info().region();
    volume.source(&[]).read_array(step, 0, region).unwrap()
}

/// How a simulation keeps its steps.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    FileEach,
    GrowingFile,
    OverwrittenFile,
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Write,
    /// The step after the next is written first.
    WriteAhead,
    /// The next step's file ends too soon.
    WriteCutShort,
    /// Room is made for the next step, and only its first slice is written.
    WriteHalf {
        blank: f32,
    },
    Touch(usize),
    MoveFolder,
    Append,
    /// Only the newest file is named.
    AppendNewest,
}

struct Simulation {
    root: tempfile::TempDir,
    folder: PathBuf,
    layout: Layout,
    truth: Array4<f32>,
    written: BTreeSet<usize>,
    store: PathBuf,
    /// Seconds, which are given to the files, since a file system's clock is too coarse.
    clock: u64,
}

impl Simulation {
    fn file_of(&self, step: usize) -> PathBuf {
        self.folder.join(if self.layout == Layout::FileEach {
            format!("step_{step}.npy")
        } else {
            "run.npy".into()
        })
    }

    fn next(&self) -> Option<usize> {
        (0..STEPS).find(|step| !self.written.contains(step))
    }

    fn touch(&mut self, path: &Path) {
        self.clock += 1;
        let file = File::options().write(true).open(path).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(self.clock)).unwrap();
    }

    /// Writes the file that has `step`, which is `blank` after its first slice if one is given.
    fn write(&mut self, step: usize, blank: Option<f32>) -> PathBuf {
        let first = if self.layout == Layout::GrowingFile { 0 } else { step };
        let mut voxels = self.truth.slice(s![first..=step, .., .., ..]).to_owned();
        blank.inspect(|&blank| voxels.slice_mut(s![-1, 1.., .., ..]).fill(blank));
        let path = self.file_of(step);
        let options = WriteOptions { replace: true, ..Default::default() };
        spt_volume::formats::write(&ArraySource::series(voxels).unwrap(), &path, &options, &no_progress)
            .unwrap();
        self.touch(&path);
        path
    }

    fn append(&self, input: &Path) -> Result<(), Error> {
        let mut options = BuildOptions::default();
        options.task = Task::Append;
        Volume::open(input)?.build(&self.store, &options, &no_progress).map(drop)
    }

    fn stored(&self) -> Vec<Array3<f32>> {
        let Ok(store) = Volume::open(&self.store) else { return Vec::new() };
        (0..store.info().steps).map(|step| read_step(&store, step)).collect()
    }

    fn play(&mut self, event: Event) {
        let has_files = self.layout == Layout::FileEach;
        // What is overwritten must be appended first.
        if self.layout == Layout::OverwrittenFile && matches!(event, Event::Write) {
            return self.finish_step();
        }
        match (event, self.next()) {
            (Event::Write, Some(step)) => self.complete(step),
            (Event::WriteAhead, Some(step)) if has_files && step + 1 < STEPS => self.complete(step + 1),
            (Event::WriteCutShort, Some(step)) => {
                let file = File::options().write(true).open(self.write(step, None)).unwrap();
                file.set_len(file.metadata().unwrap().len() - 9).unwrap();
            }
            // With no step before it, a first step that is half blank cannot be told from data.
            (Event::WriteHalf { blank }, Some(step)) if step > 0 => drop(self.write(step, Some(blank))),
            (Event::Touch(step), _) if self.file_of(step).exists() => self.touch(&self.file_of(step)),
            (Event::MoveFolder, _) => {
                self.clock += 1;
                let moved = self.root.path().join(format!("run_{}", self.clock));
                std::fs::rename(std::mem::replace(&mut self.folder, moved), &self.folder).unwrap();
            }
            (Event::Append, _) => drop(self.append(&self.folder)),
            (Event::AppendNewest, _) => {
                let newest = self.written.last().filter(|&&step| step <= self.stored().len());
                newest.inspect(|&&step| drop(self.append(&self.file_of(step))));
            }
            _ => {}
        }
    }

    fn complete(&mut self, step: usize) {
        self.write(step, None);
        self.written.insert(step);
    }

    fn finish_step(&mut self) {
        let Some(step) = self.next() else { return };
        self.complete(step);
        if self.layout == Layout::OverwrittenFile {
            self.append(&self.folder).unwrap();
        }
    }
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        4 => Just(Event::Write),
        1 => Just(Event::WriteAhead),
        1 => Just(Event::WriteCutShort),
        1 => prop_oneof![Just(0.0), Just(f32::NAN)].prop_map(|blank| Event::WriteHalf { blank }),
        2 => (0..STEPS).prop_map(Event::Touch),
        1 => Just(Event::MoveFolder),
        4 => Just(Event::Append),
        1 => Just(Event::AppendNewest),
    ];
    prop::collection::vec(event, 4..20)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 192, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn appends_at_any_moments_end_with_the_finished_run_or_a_refusal(
        layout in prop_oneof![3 => Just(Layout::FileEach), 1 => Just(Layout::GrowingFile), 1 => Just(Layout::OverwrittenFile)],
        store in prop_oneof![Just("a.spt"), Just("a.tvp")],
        // A run may reach a steady state, or repeat itself.
        states in prop::collection::vec(0..4usize, STEPS),
        events in events(),
    ) {
        let state = |step: usize| if layout == Layout::OverwrittenFile { step } else { states[step] };
        let [nz, ny, nx] = SHAPE;
        let truth = Array4::from_shape_fn((STEPS, nz, ny, nx), |(t, z, y, x)| (1 + state(t) * 7 + z + y + x) as f32);
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("run");
        std::fs::create_dir(&folder).unwrap();
        let store = root.path().join(store);
        let mut run = Simulation { root, folder, layout, truth, written: BTreeSet::new(), store, clock: 0 };
        events.iter().for_each(|&event| run.play(event));
        (0..STEPS).for_each(|_| run.finish_step());

        // Only these leave no way to be sure.
        let may_refuse = events.iter().any(|event| match event {
            Event::WriteAhead => layout == Layout::FileEach,
            Event::Touch(_) => layout == Layout::OverwrittenFile,
            _ => false,
        });
        let finished: Vec<_> = run.truth.axis_iter(Axis(0)).map(|step| step.to_owned()).collect();
        match run.append(&run.folder) {
            Ok(()) => prop_assert_eq!(run.stored(), finished),
            Err(refusal) => prop_assert!(may_refuse && refusal.to_string().contains(".npy"), "{refusal}"),
        }
    }
}

#[test]
fn one_volume_can_be_read_from_parallel_jobs() {
    let folder = tempfile::tempdir().unwrap();
    let truth = Array4::from_shape_fn((4, 20, 36, 70), |(t, z, y, x)| (t * 1000 + z * y + x) as f32);
    let array = Volume::from_array(truth.clone()).unwrap();
    let path = |name: &str| folder.path().join(name);
    array.build(path("a.tvp"), &BuildOptions::default(), &no_progress).unwrap();
    for name in ["a.pvd", "a.zarr"] {
        array.export(path(name), &ExportOptions::default(), &no_progress).unwrap();
    }
    let mut volumes = Vec::from(["a.tvp", "a.pvd", "a.zarr"].map(|name| Volume::open(path(name)).unwrap()));
    volumes.push(array);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(6).build().unwrap();
    for volume in &volumes {
        let bricks = volume.bricks();
        let job = |job: usize| {
            let step = job / 6;
            assert_eq!(read_step(volume, step), truth.index_axis(Axis(0), step));
            let leaf = |ordinal| {
                let node = bricks.octree().node_at(ordinal);
                BrickKey { channel: 0, span: TimeSpan::step(step), node, layer: Layer::Refined }
            };
            let keys: Vec<_> = bricks.octree().ordinals(0).map(leaf).collect();
            bricks.read_bricks(&keys, &|_, brick| assert!(!brick.values().is_empty())).unwrap();
        };
        pool.install(|| (0..24).into_par_iter().with_max_len(1).for_each(job));
    }
}

#[test]
fn a_store_is_of_the_kind_that_it_is_named_as() {
    let folder = tempfile::tempdir().unwrap();
    let volume = Volume::from_array(Array4::<f32>::ones((1, 2, 2, 2))).unwrap();
    for kind in ["spt", "tvp"] {
        let path = folder.path().join("a").with_extension(kind);
        volume.build(&path, &BuildOptions::default(), &no_progress).unwrap();
        let mut appender = spt_volume::Appender::open(&path, &BuildOptions::default()).unwrap();
        appender.push(Array3::<f32>::zeros([2; 3]).view(), None).unwrap();
        let store = Volume::open(&path).unwrap();
        assert_eq!((store.describe_store().unwrap().unwrap().format, store.info().steps), (kind, 2));
    }
}
