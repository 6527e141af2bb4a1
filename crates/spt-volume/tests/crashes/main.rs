//! Builds and appends survive a kill, a power failure and a full disk at every write.

#![cfg(all(feature = "tvpredict", feature = "wavetree"))]

mod disk;

use disk::{Disk, Files, read_files, restore};
use spt_core::Hints;
use spt_io::faults::{Operation, watch};
use spt_volume::core::{ChannelKind, ReadError, SampleType, VolumeInfo, VoxelsMut};
use spt_volume::*;
use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// Steps, or layers of a wavelet tree. A commit follows each.
const PIECES: usize = 4;

/// Colours that differ with the `edition`, as a file's would.
struct Input {
    info: VolumeInfo,
    edition: usize,
}

impl Source for Input {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().with_fingerprint(|| Some(self.edition as u128 + 1))
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let value =
            |[z, y, x]: [usize; 3]| (z * y + 3 * x + 7 * step + 50 * channel + 11 * self.edition) as u8;
        out.into_bytes().iter_mut().zip(region.indices()).for_each(|(to, index)| *to = value(index));
        Ok(())
    }
}

fn input(name: &str, steps: usize, edition: usize) -> Volume {
    let (steps, shape) = if name.ends_with("wvt") { (1, [32 * steps, 2, 3]) } else { (steps, [2, 3, 35]) };
    let mut info = VolumeInfo::new(steps, shape, SampleType::U8);
    (info.channels, info.channel_kind) = (vec![Default::default(); 3], ChannelKind::Colour);
    Volume::from_source(Input { info, edition }).unwrap()
}

/// Every voxel, a step at a time.
fn voxels(volume: &Volume) -> Vec<Vec<u8>> {
    let step = |step: usize| {
        let options = spt_volume::ReadOptions { steps: step.into(), ..Default::default() };
        volume.read::<u8>(&options).unwrap().flatten().to_vec()
    };
    (0..volume.info().steps).map(step).collect()
}

fn stored(path: &Path) -> Vec<Vec<u8>> {
    let store = Volume::open(path).unwrap();
    assert_eq!(store.verify(&no_progress).unwrap().len(), 0);
    voxels(&store)
}

/// Does the `task`, replacing what is there unless it appends. Returns the pieces that it encoded.
fn run(input: &Volume, task: Task, output: &Path, progress: Progress<'_>) -> Result<usize, Error> {
    let mut options = BuildOptions::default();
    options.task = task;
    options.checkpoint_bytes = 1;
    options.replace = task == Task::Whole;
    let added = input.build(output, &options, progress)?.added;
    Ok(if StoreKind::of_name(output) == Some(StoreKind::Wvt) { added / 32 } else { added })
}

fn survives(name: &str, task: Task) {
    let temporary = tempfile::tempdir().unwrap();
    let (folder, output) = (temporary.path(), temporary.path().join(name));
    let (old, new) = (input(name, 1, usize::from(task == Task::Whole)), input(name, PIECES, 0));
    let (old_voxels, new_voxels) = (voxels(&old), voxels(&new));
    run(&old, Task::Whole, &output, &no_progress).unwrap();
    let start = read_files(folder);

    // The output is whole, and the same command finishes with at most two of the pieces that were `done` again.
    let check_and_resume = |done: usize| {
        let held = stored(&output);
        let is_part = task == Task::Append && !held.is_empty() && new_voxels.starts_with(&held);
        assert!(held == old_voxels || held == new_voxels || is_part);
        if held != new_voxels {
            let redone = run(&new, task, &output, &no_progress).unwrap();
            assert!(redone + done <= PIECES + 2, "{redone} after {done}");
            assert!(stored(&output) == new_voxels && read_files(folder).len() == 1);
        }
    };
    let done = Arc::new(AtomicUsize::new(0));
    let progress = |bytes: u64, total: u64| {
        done.store(PIECES * bytes as usize / total as usize, Relaxed);
        ControlFlow::Continue(())
    };

    let journal = Arc::new(Mutex::new((Disk::new(&start), BTreeMap::<Files, usize>::new(), 0)));
    let (shared, so_far) = (journal.clone(), done.clone());
    let record = move |path: &Path, operation: Operation<'_>| {
        let (disk, aftermaths, operations) = &mut *shared.lock().unwrap();
        disk.record(path, operation);
        aftermaths.extend(disk.aftermaths().map(|files| (files, so_far.load(Relaxed))));
        *operations += 1;
        Ok(())
    };
    watch(folder, record, || run(&new, task, &output, &progress)).unwrap();
    let (_, aftermaths, operations) = &*journal.lock().unwrap();
    assert!(*operations > 4 * PIECES && aftermaths.len() > 5 * PIECES);
    for (files, &done) in aftermaths {
        restore(folder, files);
        check_and_resume(done);
    }

    for room in 0..*operations {
        restore(folder, &start);
        done.store(0, Relaxed);
        let used = AtomicUsize::new(0);
        let fill_up = move |_: &Path, _: Operation<'_>| match used.fetch_add(1, Relaxed) < room {
            true => Ok(()),
            false => Err(io::ErrorKind::StorageFull.into()),
        };
        let message = watch(folder, fill_up, || run(&new, task, &output, &progress)).unwrap_err().to_string();
        assert!(message.contains(name) && message.contains("no storage space"), "{message}");
        if task == Task::Whole && room == operations - 1 {
            // The draft is whole by now, so a changed input must not be taken for it.
            let (draft, changed) = (read_files(folder), input(name, PIECES, 2));
            assert_eq!(run(&changed, task, &output, &no_progress).unwrap(), PIECES);
            assert!(stored(&output) == voxels(&changed));
            restore(folder, &draft);
        }
        check_and_resume(done.load(Relaxed));
    }
}

#[test]
fn a_build_of_a_tree() {
    survives("out.spt", Task::Whole);
}

#[test]
fn an_append_to_a_tree() {
    survives("out.spt", Task::Append);
}

#[test]
fn a_build_of_a_stream() {
    survives("out.tvp", Task::Whole);
}

#[test]
fn an_append_to_a_stream() {
    survives("out.tvp", Task::Append);
}

#[test]
fn a_build_of_a_wavelet_tree() {
    survives("out.wvt", Task::Whole);
}
