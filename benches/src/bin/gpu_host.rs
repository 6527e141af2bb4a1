//! What can be learnt from a real Vulkan driver that runs nothing. `benches/gpu/radv.py` sets one up, and runs this.
//!
//! `gpu_host shaders` compiles each shader after printing its name. `gpu_host frames` times the host's work.

use spt_benches::{Waves, timed};
use spt_render::backend::{Backend, PageTable, Pass, Picture, Reservation, View};
use spt_render::{Accuracy, RenderError, RenderOptions, Renderer};
use spt_volume::gpu::*;
use spt_vulkan::{DeviceChoice, VulkanOptions};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const SIZE: [usize; 2] = [1920, 1080];
const FRAMES: usize = 41;

/// Seconds, and the bricks that they were for.
#[derive(Default)]
struct Times {
    writing: f64,
    copying: f64,
    bricks: usize,
}

/// Takes the driver's word that its work is done, and makes up an opaque picture.
struct Credulous {
    device: Arc<dyn Device>,
    facts: Facts,
    picture: Vec<u8>,
    times: Arc<Mutex<Times>>,
}

struct Unchecked(Box<dyn Submission>);

impl Submission for Unchecked {
    fn is_done(&self) -> bool {
        self.0.is_done()
    }

    fn wait(self: Box<Self>) -> Result<Option<Duration>, GpuError> {
        match self.0.wait() {
            Err(GpuError::NeverRan) => Ok(Some(Duration::from_millis(1))),
            other => other,
        }
    }
}

impl Device for Credulous {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn free_memory(&self) -> Option<u64> {
        None
    }

    fn buffer(&self, bytes: u64, memory: Memory) -> Result<Buffer, GpuError> {
        self.device.buffer(bytes, memory)
    }

    fn texture(&self, format: Format, size: [u32; 3]) -> Result<Texture, GpuError> {
        self.device.texture(format, size)
    }

    fn program(&self, shader: &Shader) -> Result<Program, GpuError> {
        self.device.program(shader)
    }

    fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) {
        self.times.lock().unwrap().copying += timed(|| self.device.write(buffer, offset, bytes)).1;
    }

    fn read(&self, _: &Buffer, reader: &mut dyn FnMut(&[u8])) -> Result<(), GpuError> {
        reader(&self.picture);
        Ok(())
    }

    unsafe fn submit(&self, commands: Vec<Command>) -> Result<Box<dyn Submission>, GpuError> {
        // SAFETY: they are the caller's commands.
        Ok(Box::new(Unchecked(unsafe { self.device.submit(commands) }?)))
    }
}

/// Times the writing of bricks.
struct Stopwatch(GpuBackend, Arc<Mutex<Times>>);

impl Backend for Stopwatch {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        self.0.reserve(request)
    }

    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        let (outcome, seconds) = timed(|| self.0.write(slot, shape, samples));
        let mut times = self.1.lock().unwrap();
        times.writing += seconds;
        times.bricks += 1;
        outcome
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        self.0.march(view, table, pass)
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        self.0.take_picture()
    }
}

fn frames(gpu: Gpu) -> Result<(), Box<dyn std::error::Error>> {
    let times = Arc::new(Mutex::new(Times::default()));
    // No ray has stalled, and then come the pixels.
    let mut picture = vec![u8::MAX; 4096 + 4 * SIZE[0] * SIZE[1]];
    picture[..4].fill(0);
    // The driver's stand-in for a kernel has 4 GiB in all, in which it may find no gap for a larger texture.
    let facts = Facts { max_allocation: (256 << 20) + 1, ..gpu.device.facts().clone() };
    let device = Arc::new(Credulous { device: gpu.device, facts, picture, times: times.clone() });
    let backend = Stopwatch(GpuBackend::on(Gpu::new(device, Some(6 << 30))), times.clone());
    let source = Arc::new(spt_core::SourceBricks::new(Waves::new(1, [1024; 3]), 2 << 30)?);
    let options =
        RenderOptions { size: SIZE, memory: 4 << 30, accuracy: Accuracy::Exact, ..Default::default() };
    let mut renderer = Renderer::new(source, Box::new(backend), options)?;
    let scene = spt_volume::bench::fog(1024);
    let mut frame =
        |number: usize| renderer.render(&scene.orbited(3.0 * number as f64), 0).map(|frame| frame.stats);

    frame(0)?;
    let Times { writing, copying, bricks } = std::mem::take(&mut *times.lock().unwrap());
    let [recording, copying] = [writing - copying, copying].map(|seconds| 1e6 * seconds / bricks as f64);
    println!("A brick takes {recording:.2} µs to record, and {copying:.2} µs to copy to its staging buffer.");
    let mut frames = (1..=FRAMES).map(frame).collect::<Result<Vec<_>, _>>()?;
    frames.sort_by(|a, b| a.ms.total_cmp(&b.ms));
    let median = frames[FRAMES / 2];
    println!("A frame of {} resident bricks takes the host {:.2} ms.", median.reused, median.ms);
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let gpu = Gpu::try_from(VulkanOptions { device: DeviceChoice::Any, ..Default::default() })?;
    println!("On {}:", gpu.device.facts().name);
    match std::env::args().nth(1).as_deref() {
        Some("frames") => frames(gpu),
        Some("shaders") => every_shader().iter().try_for_each(|(name, shader)| {
            eprintln!("### {name}");
            Ok(gpu.device.program(shader).map(drop)?)
        }),
        _ => Err("usage: gpu_host frames|shaders".into()),
    }
}
