//! Threads, memory and the way that a source is read change nothing in the result.

use crate::fields::*;
use ooc_build::{BuildError, build};
use spt_core::Hints;
use spt_core::*;
use std::sync::Mutex;

/// Too large for the smallest budget to hold a layer, a coarse level or a table of nodes.
const WIDE: Field = Field { steps: 2, shape: [20, 260, 270], brick_cells: 8, mask: Mask::Fixed, ..PLAIN };

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[test]
fn the_bytes_do_not_depend_on_threads_memory_or_access() {
    let expected = on_threads(1, || built_bytes(&Recorded::new(WIDE.source::<f32>()), &WIDE.options()));
    let cases = [
        (5, 1 << 30, Access::Random),
        (3, 9 << 20, Access::InOrder),
        (2, 9 << 20, Access::Chunks([7, 50, 64])),
    ];
    for (threads, memory, access) in cases {
        let (output, mut options) = (Output::new(), WIDE.options());
        options.memory = memory;
        let source = Recorded { access, ..Recorded::new(WIDE.source::<f32>()) };
        let report = on_threads(threads, || build(&source, &output.path, &options, &no_progress)).unwrap();
        assert!(output.bytes() == expected, "{access:?}");
        assert_eq!((report.scratch_bytes > 0, output.files()), (memory < 1 << 30, vec!["out.spt".into()]));

        let reads = source.reads();
        let is_aligned = |(_, region): &(usize, Region), chunk: [usize; 3]| {
            (0..3).all(|a| region.start[a] % chunk[a] == 0)
        };
        match access {
            Access::Random => continue,
            Access::InOrder => assert!(reads.is_sorted_by_key(|(step, region)| (*step, region.start))),
            Access::Chunks(chunk) => assert!(reads.iter().all(|read| is_aligned(read, chunk))),
        }
        let decoded: usize = reads.iter().map(|(_, region)| region.len()).sum();
        assert_eq!(decoded, WIDE.steps * Region::whole(WIDE.shape).len());
    }
}

#[test]
fn a_budget_that_is_too_small_is_refused_with_the_amount_needed() {
    let (output, mut options) = (Output::new(), PLAIN.options());
    options.memory = 1 << 20;
    let error = build(&PLAIN.source::<f32>(), &output.path, &options, &no_progress).unwrap_err();
    let BuildError::Read(ReadError::Budget { needed, .. }) = error else { panic!("{error}") };
    assert!(output.files().is_empty());
    options.memory = needed;
    build(&PLAIN.source::<f32>(), &output.path, &options, &no_progress).unwrap();
}

/// Tiny steps, each of one value, that note what is asked of them.
struct Tiny {
    info: VolumeInfo,
    reads: Mutex<Vec<(usize, usize)>>,
    prefetches: Mutex<usize>,
}

impl Source for Tiny {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().with_prefetch(|_, _, _| *self.prefetches.lock().unwrap() += 1)
    }

    fn read(&self, step: usize, channel: usize, _: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.reads.lock().unwrap().push((step, channel));
        out.into_view::<u16>().fill((2 * step + channel) as u16);
        Ok(())
    }
}

#[test]
fn each_small_step_is_asked_for_once_and_in_order() {
    for channels in [1, 2] {
        let mut info = VolumeInfo::new(300, [2, 2, 2], SampleType::U16);
        info.channels = vec![Channel::default(); channels];
        let source = Tiny { info, reads: Mutex::default(), prefetches: Mutex::default() };
        let output = Output::new();
        build(&source, &output.path, &Default::default(), &no_progress).unwrap();
        let in_order: Vec<_> =
            (0..300 * channels).map(|index| (index / channels, index % channels)).collect();
        assert_eq!(*source.reads.lock().unwrap(), in_order);
        assert!(*source.prefetches.lock().unwrap() <= 300 * channels);

        let stored = spt_store::Store::open(&output.path, 1 << 20).unwrap().reader(Tolerance::EXACT);
        for (step, channel) in in_order {
            let voxels = stored.read_array::<u16>(step, channel, Region::whole([2; 3])).unwrap();
            assert!(voxels.iter().all(|&value| usize::from(value) == 2 * step + channel));
        }
    }
}
