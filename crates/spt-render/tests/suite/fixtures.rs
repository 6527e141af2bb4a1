//! Volumes, scenes and comparisons for tests of pictures.

#![allow(dead_code, reason = "each test crate uses its own part")]

use ndarray::{Array3, Array5, ArrayView3};
use spt_core::{ArraySource, Sample, SourceBricks};
use spt_render::backend::{Backend, PageTable, Pass, Picture, Reservation, View};
use spt_render::{
    Accuracy, Camera, ChannelStyle, Frame, Mode, RenderError, RenderOptions, Renderer, Scene, TransferPoint,
    oracle,
};
use std::sync::Arc;

/// Declares a test with the given attributes for each function of the module `suite`.
#[macro_export]
macro_rules! declare_tests {
    ([$(#[$attribute:meta])*] $name:ident) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            suite::$name();
        }
    };
    ($attributes:tt $($name:ident)+) => { $($crate::declare_tests!($attributes $name);)+ };
}

pub type Volume<T> = ArraySource<'static, T>;

/// Not a multiple of any tile or packet.
pub const SIZE: [usize; 2] = [75, 61];
pub const MODES: [Mode; 4] = [Mode::Composite, Mode::Mip, Mode::Iso, Mode::Slice];

/// One step of one channel, with `shape` and positions in x, y, z order.
pub fn volume<T: Sample>(shape: [usize; 3], value: impl Fn([f64; 3]) -> T) -> Volume<T> {
    series([1, 1], shape, |_, _, position| value(position))
}

/// `value` takes the step, channel and position.
pub fn series<T: Sample>(
    [steps, channels]: [usize; 2],
    [nx, ny, nz]: [usize; 3],
    value: impl Fn(usize, usize, [f64; 3]) -> T,
) -> Volume<T> {
    let voxel = |(t, z, y, x, c)| value(t, c, [x, y, z].map(|i: usize| i as f64));
    ArraySource::channels(Array5::from_shape_fn((steps, nz, ny, nx, channels), voxel)).unwrap()
}

/// A smooth field from 0 to 1 with no symmetry.
pub fn waves([x, y, z]: [f64; 3]) -> f32 {
    (0.5 + 0.3 * (0.13 * x + 0.05 * z).sin() * (0.11 * y + 1.0).cos()
        + 0.2 * (0.17 * z - 0.04 * x + 0.3).sin()) as f32
}

pub fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (0..3).map(|i| (a[i] - b[i]).powi(2)).sum::<f64>().sqrt()
}

pub fn style(points: &[(f64, [f64; 3], f64)]) -> ChannelStyle {
    let transfer = points.iter().map(|&(value, rgb, opacity)| TransferPoint { value, rgb, opacity });
    ChannelStyle { transfer: Some(transfer.collect()), ..ChannelStyle::default() }
}

/// For values from 0 to 1, of which the lower half are transparent.
pub fn sparse(mode: Mode) -> Scene {
    let points = [
        (0.0, [0.0; 3], 0.0),
        (0.5, [0.1, 0.3, 0.9], 0.0),
        (0.7, [0.9, 0.8, 0.2], 0.1),
        (1.0, [1.0, 0.1, 0.1], 0.4),
    ];
    let channels = vec![ChannelStyle { iso: Some(vec![0.35, 0.7]), ..style(&points) }];
    Scene { channels, mode: Some(mode), step: Some(0.8), ..Scene::default() }
}

/// A camera so far along `direction` from `target` that its rays are nearly parallel, which sees `height` units.
pub fn distant(target: [f64; 3], direction: [f64; 3], height: f64) -> Camera {
    let eye = Some(std::array::from_fn(|a| target[a] + 100.0 * height * direction[a]));
    Camera {
        eye,
        target: Some(target),
        fov_degrees: Some((2.0 * 0.005f64.atan()).to_degrees()),
        ..Camera::default()
    }
}

pub fn exact() -> RenderOptions {
    RenderOptions { size: SIZE, accuracy: Accuracy::Exact, ..RenderOptions::default() }
}

pub fn renderer_on<T: Sample>(
    backend: Box<dyn Backend>,
    volume: &Volume<T>,
    options: RenderOptions,
) -> Renderer<'static> {
    let source = SourceBricks::new(volume.clone(), 1 << 20).unwrap();
    Renderer::new(Arc::new(source), backend, options).unwrap()
}

pub fn renderer<T: Sample>(volume: &Volume<T>, options: RenderOptions) -> Renderer<'static> {
    renderer_on(crate::backend(), volume, options)
}

pub fn draw<T: Sample>(volume: &Volume<T>, scene: &Scene) -> Frame {
    renderer(volume, exact()).render(scene, 0).unwrap()
}

/// The picture, which must be within 45 dB of the oracle's, and not blank.
#[track_caller]
pub fn checked<T: Sample>(volume: &Volume<T>, scene: &Scene) -> Array3<u8> {
    let image = draw(volume, scene).image;
    assert_close(image.view(), truth(volume, scene).view(), 45.0, scene);
    image
}

pub fn truth<T: Sample>(volume: &Volume<T>, scene: &Scene) -> Array3<u8> {
    oracle::render(&volume.clone(), scene, 0, SIZE).unwrap()
}

#[track_caller]
pub fn assert_close(image: ArrayView3<'_, u8>, truth: ArrayView3<'_, u8>, decibels: f64, scene: &Scene) {
    let (psnr, Scene { mode, shading, .. }) = (oracle::psnr(image, truth), scene);
    assert!(truth.iter().any(|&byte| byte > 16), "the picture is blank in {mode:?}");
    assert!(psnr >= decibels, "{psnr:.1} dB in {mode:?} with shading {shading:?}");
}

pub fn largest_difference(a: &Array3<u8>, b: &Array3<u8>) -> u8 {
    a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}

/// The means of blocks of `factor` by `factor` pixels.
pub fn shrunk(image: &Array3<u8>, factor: usize) -> Array3<u8> {
    let mean = |block: ArrayView3<'_, u8>| block.mapv(f64::from).mean().unwrap().round() as u8;
    ndarray::Zip::from(image.exact_chunks((factor, factor, 1))).map_collect(mean)
}

pub fn middle(image: &Array3<u8>) -> [u8; 3] {
    std::array::from_fn(|c| image[[image.dim().0 / 2, image.dim().1 / 2, c]])
}

/// A back end that offers no more than a number of slots.
struct Cramped(Box<dyn Backend>, usize);

impl Backend for Cramped {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        Ok(self.0.reserve(request)?.min(self.1))
    }

    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        assert!((slot as usize) < self.1);
        self.0.write(slot, shape, samples)
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        self.0.march(view, table, pass)
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        self.0.take_picture()
    }
}

pub fn cramped(slots: usize) -> Box<dyn Backend> {
    Box::new(Cramped(crate::backend(), slots))
}
