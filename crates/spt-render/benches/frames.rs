//! The time of a CPU frame whose bricks are in the pool, and of filling the pool.

use criterion::{Criterion, criterion_group, criterion_main};
use ndarray::Array3;
use spt_core::{ArraySource, SourceBricks};
use spt_render::{ChannelStyle, CpuBackend, Mode, RenderOptions, Renderer, Scene, TransferPoint};
use std::sync::Arc;

/// A scene for values from -1 to 1, whose opacity rises from `clear` to `opacity`.
fn scene(mode: Mode, shading: bool, clear: f64, opacity: f64) -> Scene {
    let transfer = Some(vec![
        TransferPoint { value: clear, rgb: [0.1, 0.2, 0.9], opacity: 0.0 },
        TransferPoint { value: 1.0, rgb: [1.0, 0.8, 0.2], opacity },
    ]);
    let channels = vec![ChannelStyle { transfer, iso: Some(vec![0.5]), ..ChannelStyle::default() }];
    Scene { channels, mode: Some(mode), shading: Some(shading), step: Some(1.0), ..Scene::default() }
}

fn frames(criterion: &mut Criterion) {
    let field = Array3::from_shape_fn((192, 192, 192), |(z, y, x)| {
        let [x, y, z] = [x, y, z].map(|i| i as f32 / 11.0);
        (x + y.sin()).sin() * (y + z.cos()).sin() * (0.7 * z + x.cos()).sin()
    });
    let source = Arc::new(SourceBricks::new(ArraySource::volume(field.view()).unwrap(), 64 << 20).unwrap());
    let renderer = |side| {
        let options = RenderOptions { size: [side; 2], ..RenderOptions::default() };
        Renderer::new(source.clone(), Box::new(CpuBackend::new()), options).unwrap()
    };
    let scenes = [
        ("dense", scene(Mode::Composite, false, -1.0, 0.02)),
        ("sparse", scene(Mode::Composite, false, 0.4, 0.5)),
        ("shaded", scene(Mode::Composite, true, 0.4, 0.5)),
        ("mip", scene(Mode::Mip, false, -1.0, 1.0)),
        ("iso", scene(Mode::Iso, true, -1.0, 1.0)),
        ("slice", scene(Mode::Slice, false, -1.0, 1.0)),
    ];
    let (mut group, mut warm) = (criterion.benchmark_group("frame"), renderer(512));
    for (name, scene) in &scenes {
        group.bench_function(*name, |bencher| bencher.iter(|| warm.render(scene, 0).unwrap()));
    }
    group.bench_function("fill", |bencher| bencher.iter(|| renderer(1).render(&scenes[0].1, 0).unwrap()));
    group.finish();
}

criterion_group!(benches, frames);
criterion_main!(benches);
