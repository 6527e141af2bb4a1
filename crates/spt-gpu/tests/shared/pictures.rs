//! Pictures within small limits, and on a device that fails.

use super::hobbled::Hobbled;
use crate::suite::fixtures::*;
use crate::{backend, gpu};
use spt_gpu::{DeviceKind, Facts, Format, Gpu, GpuBackend, GpuError};
use spt_render::backend::{Backend, Branch, Link, PageTable, Pass, Picture, Reservation, View};
use spt_render::{CpuBackend, Frame, Mode, RenderError, RenderOptions, Renderer, Scene};
use std::time::Duration;

/// More bricks than the staging buffers and the pool's first texture hold.
const LARGE: [usize; 3] = [225, 225, 200];
const SMALL: [usize; 3] = [70, 40, 30];

fn renderer_of(gpu: Gpu, shape: [usize; 3]) -> Renderer<'static> {
    renderer_on(Box::new(GpuBackend::on(gpu)), &volume(shape, waves), exact())
}

fn draw_on(gpu: Gpu, shape: [usize; 3]) -> Result<Frame, RenderError> {
    renderer_of(gpu, shape).render(&sparse(Mode::Composite), 0)
}

fn cause(outcome: Result<Frame, RenderError>) -> GpuError {
    match outcome {
        Err(RenderError::Backend(cause)) => *cause.downcast().unwrap(),
        other => panic!("{:?}", other.map(|frame| frame.stats)),
    }
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn the_picture_is_the_same_however_little_memory_the_pool_has_or_finds() {
    let device = Hobbled::new(|_| {});
    let roomy = draw_on(device.gpu(), LARGE).unwrap();
    let textures = device.state().textures.clone();
    assert!(roomy.stats.passes == 1 && textures.len() > 1 && textures.is_sorted(), "it grows: {textures:?}");

    let tight = draw_on(gpu(Some(10 << 20)), LARGE).unwrap();
    assert!(tight.stats.passes > 3 && tight.image == roomy.image);
    let refusal = draw_on(gpu(Some(1 << 20)), LARGE).unwrap_err();
    assert!(refusal.to_string().contains("GPU memory, and the budget is 1 MiB"), "{refusal}");

    let shared_with_others = Hobbled::new(|_| {});
    shared_with_others.state().free_memory = Some(14 << 20);
    assert_eq!(draw_on(shared_with_others.gpu(), LARGE).unwrap().image, roomy.image);
    assert!(shared_with_others.state().textures.iter().all(|&bytes| bytes < 8 << 20));

    let robbed = Hobbled::new(|_| {});
    robbed.state().most_texture_bytes = Some(textures[0]);
    assert_eq!(draw_on(robbed.gpu(), LARGE).unwrap().image, roomy.image);
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn an_integrated_gpus_pool_counts_against_the_hosts_memory() {
    const MEMORY: u64 = 80 << 20;
    let pool_bytes = |kind| {
        let device = Hobbled::new(|facts| facts.kind = kind);
        let options = RenderOptions { memory: MEMORY, ..exact() };
        let field = volume([385, 385, 350], |[x, y, z]| ((x + y + z) % 256.0) as u8);
        let mut renderer = renderer_on(Box::new(GpuBackend::on(device.gpu())), &field, options);
        renderer.render(&Scene { mode: Some(Mode::Mip), step: Some(8.0), ..Scene::default() }, 0).unwrap();
        device.state().textures.iter().copied().max().unwrap()
    };
    assert!(pool_bytes(DeviceKind::Integrated) < MEMORY && pool_bytes(DeviceKind::Discrete) > MEMORY);
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn a_pool_of_several_textures_in_either_format_matches_the_oracle() {
    let least = |facts: &mut Facts| {
        facts.pool_format = Format::Paired;
        facts.max_pool_size = [128, 64, 64];
    };
    let small = |facts: &mut Facts| facts.max_allocation = (1 << 20) + 1;
    // Holes make bricks of two slots, which may lie in different textures.
    let field =
        volume([100, 60, 40], |at| if distance(at, [30.0, 30.0, 35.0]) < 9.0 { f32::NAN } else { waves(at) });
    for device in [Hobbled::new(least), Hobbled::new(small)] {
        let mut renderer = renderer_on(Box::new(GpuBackend::on(device.gpu())), &field, exact());
        for mode in MODES {
            let scene = Scene { shading: Some(mode != Mode::Mip), ..sparse(mode) };
            let frame = renderer.render(&scene, 0).unwrap();
            assert_close(frame.image.view(), truth(&field, &scene).view(), 45.0, &scene);
        }
        assert!(device.state().textures.len() > 1);
    }
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn a_slow_device_gets_short_dispatches_and_draws_the_same() {
    let draw = |elapsed| {
        let device = Hobbled::new(|facts| facts.has_clock = true);
        device.state().elapsed = Some(elapsed);
        let mut renderer = renderer_of(device.gpu(), SMALL);
        let scene = sparse(Mode::Composite);
        renderer.render(&scene, 0).unwrap();
        device.state().dispatches = 0;
        (renderer.render(&scene, 0).unwrap().image, device.state().dispatches)
    };
    let (quick, few) = draw(Duration::from_millis(1));
    let (slow, many) = draw(Duration::from_secs(1));
    assert!(many >= SIZE[1].div_ceil(8) && many > 4 * few, "{few} and {many}");
    assert_eq!(quick, slow);
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn an_orbit_of_resident_bricks_uploads_next_to_nothing() {
    let device = Hobbled::new(|_| {});
    let mut renderer = renderer_of(device.gpu(), LARGE);
    let scene = Scene { shading: Some(false), ..sparse(Mode::Composite) };
    renderer.render(&scene.orbited(0.0), 0).unwrap();
    device.state().written_bytes = 0;
    renderer.render(&scene.orbited(3.0), 0).unwrap();
    let written = device.state().written_bytes;
    assert!(written < 8 << 10, "{written}");
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn a_picture_in_several_bands_matches_the_cpu() {
    let scene = Scene { step: Some(8.0), ..sparse(Mode::Composite) };
    let [own, cpu] = [backend(), Box::new(CpuBackend::new())].map(|backend| {
        let options = RenderOptions { size: [1701, 1300], ..exact() };
        renderer_on(backend, &volume([40, 20, 30], waves), options).render(&scene, 0).unwrap().image
    });
    assert_close(own.view(), cpu.view(), 50.0, &scene);
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn a_device_that_is_lost_at_any_call_gives_that_error() {
    let device = Hobbled::new(|_| {});
    draw_on(device.gpu(), SMALL).unwrap();
    let calls = device.state().calls;
    // How many staging buffers are made depends on the threads.
    for first in 0..calls - 2 {
        *device.state() = Default::default();
        device.state().lost_at = Some(first);
        let mut renderer = renderer_of(device.gpu(), SMALL);
        for _ in 0..2 {
            let error = cause(renderer.render(&sparse(Mode::Composite), 0));
            assert!(matches!(error, GpuError::DeviceLost { .. }), "call {first}: {error}");
        }
    }
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn work_that_never_ran_is_an_error() {
    let device = Hobbled::new(|_| {});
    device.state().skips_dispatches = true;
    assert!(matches!(cause(draw_on(device.gpu(), SMALL)), GpuError::NeverRan));
}

/// Spoils each page table on its way to the device.
struct Spoiler(GpuBackend, fn(&mut PageTable));

impl Backend for Spoiler {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        self.0.reserve(request)
    }

    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        self.0.write(slot, shape, samples)
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        let mut table = table.clone();
        self.1(&mut table);
        self.0.march(view, &table, pass)
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        self.0.take_picture()
    }
}

#[test]
#[ignore = "needs a GPU or a software driver"]
fn a_page_table_that_leads_astray_is_refused() {
    let spoilers: [fn(&mut PageTable); 6] = [
        |table| table.root = Link(Link::DRAWN | Link::PAGE | 9),
        |table| table.root = Link(Link::DRAWN | Link::BRANCH | 9),
        |table| {
            table.root = Link(Link::DRAWN | Link::BRANCH | table.branches.len() as u32);
            table.branches.push(Branch { split: [1.0; 3], children: [table.root; 8] });
        },
        |table| table.pages.fill(9),
        |table| table.bricks.last_mut().unwrap().slots = [u32::MAX; 2],
        |table| table.bricks.last_mut().unwrap().cells = [999; 3],
    ];
    for spoil in spoilers {
        let backend = Box::new(Spoiler(GpuBackend::on(gpu(None)), spoil));
        let error = cause(renderer_on(backend, &volume([9; 3], waves), exact()).render(&Scene::default(), 0));
        assert!(matches!(error, GpuError::PageTable(_)), "{error}");
    }
}
