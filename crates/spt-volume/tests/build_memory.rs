//! The heap of builds, counted. There is one test, since the count is the whole process's.
#![cfg(all(feature = "tvpredict", feature = "wavetree"))]

use spt_volume::core::{Channel, Hints, ReadError, SampleType, VolumeInfo, VoxelsMut};
use spt_volume::{BuildOptions, Part, Region, Source, StoreKind, Task, Volume, no_progress};
use std::alloc::{GlobalAlloc, Layout, System};
use std::num::NonZeroU16;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static HELD: AtomicU64 = AtomicU64::new(0);
static PEAK: AtomicU64 = AtomicU64::new(0);

struct Counting;

// SAFETY: every call is passed on to the system's allocator as it came.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let size = layout.size() as u64;
        PEAK.fetch_max(HELD.fetch_add(size, Relaxed) + size, Relaxed);
        // SAFETY: the caller's promises are the ones that this call needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size() as u64, Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Noise that takes no memory, and has a fingerprint so that it can be built in parts.
struct Noise(VolumeInfo);

impl Source for Noise {
    fn info(&self) -> &VolumeInfo {
        &self.0
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().with_fingerprint(|| Some(1))
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        for (sample, [z, y, x]) in out.into_bytes().iter_mut().zip(region.indices()) {
            let place = (x + 1009 * y + 7919 * z + 31 * step + 613 * channel) as u64;
            *sample = (place.wrapping_mul(place).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
        }
        Ok(())
    }
}

fn noise(steps: usize, shape: [usize; 3], channels: usize) -> Volume {
    let mut info = VolumeInfo::new(steps, shape, SampleType::U8);
    info.channels = vec![Channel::default(); channels];
    Volume::from_source(Noise(info)).unwrap()
}

/// Does each of `tasks` in the least memory that the volume names, and returns the most that each allocated.
fn peaks_in_least_memory(volume: &Volume, kind: StoreKind, tasks: &[Task]) -> Vec<u64> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out").with_extension(kind.extension());
    let mut options = BuildOptions::default();
    let least = volume.least_memory_to_build(kind, &options);

    options.memory = Some(least - 1);
    let refusal = volume.build(&path, &options, &no_progress).unwrap_err();
    assert_eq!(refusal.needed_memory(), Some(least), "{refusal}");

    options.memory = Some(least);
    let mut peaks = Vec::new();
    for &task in tasks {
        options.task = task;
        let before = HELD.load(Relaxed);
        PEAK.store(before, Relaxed);
        volume.build(&path, &options, &no_progress).unwrap();
        let peak = PEAK.load(Relaxed) - before;
        assert!(peak <= least, "{kind:?} took {peak} bytes of {least} for {task:?}");
        peaks.push(peak);
    }
    peaks
}

#[test]
fn builds_keep_to_the_least_memory_that_they_name_whatever_the_number_of_steps() {
    /// Enough to fill the buffers and the caches, which then grow no more.
    const STEPS: usize = 12_000;
    let count = NonZeroU16::new(2).unwrap();
    let in_parts: Vec<_> = Part::all(count).map(Task::Part).chain([Task::Merge(count)]).collect();
    let whole = [Task::Whole];

    for (kind, tasks) in [(StoreKind::Spt, &whole[..]), (StoreKind::Spt, &in_parts), (StoreKind::Tvp, &whole)]
    {
        peaks_in_least_memory(&noise(3, [70, 130, 140], 1), kind, tasks);
        let few = peaks_in_least_memory(&noise(STEPS, [1, 1, 2], 1), kind, tasks);
        let many = peaks_in_least_memory(&noise(3 * STEPS, [1, 1, 2], 1), kind, tasks);
        for ((task, few), many) in tasks.iter().zip(few).zip(many) {
            // The smallest row that a step has in any table takes 24 bytes, and a part has half of the steps.
            let growth = many.saturating_sub(few) / (2 * STEPS as u64);
            let most = if matches!(task, Task::Part(_)) { 10 } else { 20 };
            assert!(
                growth < most,
                "{kind:?} holds {growth} bytes a step for {task:?}: {few} and then {many}"
            );
        }
    }
    for tasks in [&whole[..], &in_parts] {
        peaks_in_least_memory(&noise(1, [70, 100, 600], 3), StoreKind::Wvt, tasks);
    }
}
