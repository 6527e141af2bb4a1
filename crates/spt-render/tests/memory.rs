//! The renderer's heap, counted. There is one test, since the count is the whole process's.

#[path = "suite/fixtures.rs"]
mod fixtures;

use fixtures::*;
use spt_core::{Hints, ReadError, Region, SampleType, Source, SourceBricks, VolumeInfo, VoxelsMut};
use spt_render::{Backend, CpuBackend, Mode, RenderOptions, Renderer, Scene};
use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call is passed on to the system's allocator as it came.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promises are the ones that this call needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The box that the fixtures' source reads, and a decoded brick for each of two threads.
const SOURCE_BYTES: usize = (1 << 20) + 2 * 4 * 33 * 33 * 33;

fn backend() -> Box<dyn Backend> {
    Box::new(CpuBackend::new())
}

/// A volume that takes no memory.
struct Zeros(VolumeInfo);

impl Source for Zeros {
    fn info(&self) -> &VolumeInfo {
        &self.0
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default()
    }

    fn read(&self, _: usize, _: usize, _: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        out.into_view::<u8>().fill(0);
        Ok(())
    }
}

/// Plays `steps`, keeping each frame while the next is made. Returns the most passes that one took.
fn play(renderer: &mut Renderer<'_>, scene: &Scene, steps: Range<usize>) -> usize {
    let mut last = None;
    steps.map(|step| last.insert(renderer.render(scene, step).unwrap()).stats.passes).max().unwrap()
}

fn stays_within_its_budget() {
    const BUDGET: usize = 16 << 20;
    let volume =
        series([2, 1], [200, 200, 200], |t, _, [x, y, z]| ((x + 2.0 * y + z) as usize / 4 + t) as u8);
    let mut renderer =
        renderer(&volume, RenderOptions { size: [500, 400], memory: BUDGET as u64, ..exact() });
    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    for mode in [Mode::Slice, Mode::Mip, Mode::Composite] {
        let passes =
            play(&mut renderer, &Scene { mode: Some(mode), step: Some(8.0), ..Scene::default() }, 0..2);
        assert!(passes > 1 || mode == Mode::Slice);
    }
    let peak = PEAK.load(Relaxed) - before;
    assert!((BUDGET / 2..BUDGET + SOURCE_BYTES).contains(&peak), "{peak} bytes");
}

fn a_plan_stays_within_the_budget_however_many_bricks_there_are() {
    const BUDGET: usize = 6 << 20;
    let source = Zeros(VolumeInfo::new(1, [1, 4000, 4000], SampleType::U8));
    let bricks = Arc::new(SourceBricks::new(source, 1 << 20).unwrap());
    let options = RenderOptions { size: [64; 2], memory: BUDGET as u64, ..exact() };
    let mut renderer = Renderer::new(bricks, backend(), options).unwrap();
    let scene = renderer.resolve(&sparse(Mode::Slice)).unwrap();
    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    let stats = renderer.render(&scene, 0).unwrap().stats;
    let peak = PEAK.load(Relaxed) - before;
    assert!(stats.cut >= 125 * 125 && peak < BUDGET + SOURCE_BYTES, "{peak} bytes for {stats:?}");
}

fn stays_flat_over_many_steps() {
    let volume = series([10_000, 1], [4; 3], |t, _, p| waves(p.map(|v| v + t as f64)));
    let mut renderer = renderer(&volume, RenderOptions { size: [8; 2], playing: Some(0..10_000), ..exact() });
    play(&mut renderer, &sparse(Mode::Composite), 0..10);
    let early = HELD.load(Relaxed);
    play(&mut renderer, &sparse(Mode::Composite), 10..10_000);
    assert!(HELD.load(Relaxed) < early + 16_384);
}

#[test]
fn memory_stays_within_its_budget_and_flat_over_many_steps() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    pool.install(stays_within_its_budget);
    pool.install(a_plan_stays_within_the_budget_however_many_bricks_there_are);
    pool.install(stays_flat_over_many_steps);
}
