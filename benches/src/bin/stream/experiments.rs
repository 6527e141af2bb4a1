//! The experiments of the paper on block extrapolation.

use crate::{MEMORY, Outcome};
use ndarray::{Array3, Array4, ArrayView3, Axis, s};
use spt_benches::{Panel, plot, timed};
use spt_core::{ArraySource, BrickSource, SourceBricks};
use spt_render::{Accuracy, Backend, CpuBackend, RenderOptions, Renderer, Scene};
use spt_volume::gpu::predict::StreamBackend;
use spt_vulkan::{DeviceChoice, VulkanBackend, VulkanOptions};
use ssimulacra2::{ColorPrimaries, Rgb, TransferCharacteristic, compute_frame_ssimulacra2};
use std::path::Path;
use std::sync::Arc;
use tvpredict::{Encoder, EncoderOptions, Paper, Publisher, Rash};

const SIZE: [usize; 2] = [256; 2];
/// Pictures are compared at every so many steps.
const EVERY: usize = 10;
/// As percentages of the value range.
const EPSILONS: [f64; 7] = [0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 5.0];

fn picture(frame: ArrayView3<'_, f32>, scene: &Scene) -> Outcome<Rgb> {
    let options = RenderOptions { size: SIZE, accuracy: Accuracy::Exact, ..RenderOptions::default() };
    let source = Arc::new(SourceBricks::new(ArraySource::volume(frame)?, MEMORY)?);
    let image: Array3<u8> =
        Renderer::new(source, Box::new(CpuBackend::new()), options)?.render(scene, 0)?.image;
    let pixels = image.rows().into_iter().map(|rgb| [0, 1, 2].map(|c| f32::from(rgb[c]) / 255.0)).collect();
    Ok(Rgb::new(pixels, SIZE[0], SIZE[1], TransferCharacteristic::SRGB, ColorPrimaries::BT709)?)
}

/// Plots the share of blocks that are extrapolated, and picture quality, against ε; and prints them as Markdown.
pub fn quality(series: &Array4<f32>, range: f64, folder: &Path) -> Outcome {
    let source = SourceBricks::new(ArraySource::series(series.view())?, MEMORY)?;
    let (scene, steps) = (Scene::default().resolve(&source, SIZE)?, series.dim().0);
    let is_shown = |step: usize| step % EVERY == EVERY - 1;
    let references = (0..steps)
        .filter(|&step| is_shown(step))
        .map(|step| picture(series.index_axis(Axis(0), step), &scene));
    let references = references.collect::<Outcome<Vec<_>>>()?;
    println!(
        "| Test | ε | Extrapolated | Mean score | Worst score | Size ratio |\n| --- | --- | --- | --- | --- | --- |"
    );
    let mut panels = ["Blocks not extrapolated, %", "100 less the mean SSIMULACRA 2 score"]
        .map(|title| Panel { title: title.into(), lines: Vec::new() });
    for name in ["MaxDiff", "RMS", "RASH", "Bounded mode"] {
        let (paper, mut lines) = (Paper::named(&name.to_lowercase()), [Vec::new(), Vec::new()]);
        for percent in
            EPSILONS.into_iter().filter(|&percent| paper.is_some() || [0.1, 1.0].contains(&percent))
        {
            let mut options = EncoderOptions::within(range * percent / 100.0);
            (options.paper, options.key_interval) = (paper.clone(), usize::MAX);
            let (mut encoder, mut bytes, mut share, mut scores) =
                (Encoder::new(source.info(), options)?, 0, 0.0, Vec::new());
            for (step, frame) in series.outer_iter().enumerate() {
                bytes += encoder.encode(frame, None)?.size();
                share += 100.0 * encoder.mirror().predicted_share(0)? / steps as f64;
                if is_shown(step) {
                    let decoded = picture(encoder.mirror().frame(0)?.view(), &scene)?;
                    scores.push(compute_frame_ssimulacra2(references[scores.len()].clone(), decoded)?);
                }
            }
            let (mean, worst) =
                (scores.iter().sum::<f64>() / scores.len() as f64, scores.into_iter().fold(100.0, f64::min));
            let ratio = 4.0 * series.len() as f64 / bytes as f64;
            println!("| {name} | {percent}% | {share:.1}% | {mean:.1} | {worst:.1} | {ratio:.1} |");
            lines
                .iter_mut()
                .zip([100.0 - share, 100.0 - mean])
                .filter(|&(_, y)| y >= 0.05)
                .for_each(|(line, y)| line.push((percent, y)));
        }
        panels
            .iter_mut()
            .zip(lines)
            .filter(|_| paper.is_some())
            .for_each(|(panel, line)| panel.lines.push((name, line)));
    }
    plot(&folder.join("predictive-epsilon.svg"), &panels, ["ε, % of the value range", ""])
}

/// Prints the paper's Table 1 for twelve steps from the middle, on the best Vulkan device.
pub fn step_times(series: &Array4<f32>, range: f64) -> Outcome {
    let middle = series.dim().0 / 2;
    let (part, device) = (series.slice(s![middle - 7..middle + 7, .., .., ..]), || VulkanOptions {
        device: DeviceChoice::Any,
        ..Default::default()
    });
    let whole = Arc::new(SourceBricks::new(ArraySource::series(part)?, MEMORY)?);
    let (scene, steps) = (Scene::default().resolve(&*whole, SIZE)?, part.dim().0);
    // The first two steps are sent whole, and compile the shaders.
    let each = |all: f64| all / (steps - 2) as f64;
    let play = |source: Arc<dyn BrickSource + '_>, backend: &dyn Fn() -> Outcome<Box<dyn Backend>>| {
        let at = |size| -> Outcome<f64> {
            let mut renderer = Renderer::new(
                source.clone(),
                backend()?,
                RenderOptions { size, playing: Some(0..steps), ..RenderOptions::default() },
            )?;
            let times = (0..steps)
                .map(|step| Ok(renderer.render(&scene, step)?.stats.ms))
                .collect::<Outcome<Vec<_>>>()?;
            Ok(each(times[2..].iter().sum()))
        };
        Outcome::Ok([at([1; 2])?, at([128; 2])?])
    };
    println!("On {}:\n", VulkanBackend::new(device())?.name());
    println!(
        "| Way | kB a step | Encoding, ms | Without rendering, ms | With rendering, ms |\n| --- | --- | --- | --- | --- |"
    );
    let [loaded, drawn] = play(whole.clone(), &|| Ok(Box::new(VulkanBackend::new(device())?)))?;
    println!("| Whole frames | {} | | {loaded:.1} | {drawn:.1} |", whole.info().step_bytes() / 1000);
    for (paper, percent) in [0.01, 0.03, 0.1, 0.3]
        .map(|percent| (Some(Paper::new(Rash)), percent))
        .into_iter()
        .chain([(None, 0.1)])
    {
        let (name, mut options) = (
            if paper.is_some() { "RASH, ε =" } else { "Bounded mode," },
            EncoderOptions::within(range * percent / 100.0),
        );
        (options.paper, options.key_interval) = (paper, usize::MAX);
        let mut encoder = Encoder::new(whole.info(), options.clone())?;
        let packets: Vec<_> = part
            .outer_iter()
            .map(|frame| timed(|| encoder.encode(frame, None).map_or(0, |packet| packet.size())))
            .collect();
        let (bytes, encoding) = packets[2..].iter().fold((0.0, 0.0), |sum, &(bytes, seconds)| {
            (sum.0 + each(bytes as f64), sum.1 + each(seconds * 1e3))
        });
        let mut publisher = Publisher::new(whole.info(), options)?;
        let stream = publisher.stream(MEMORY);
        part.outer_iter().try_for_each(|frame| publisher.push(frame, None).map(drop))?;
        let stream = stream.refreshed()?;
        let [loaded, drawn] = play(Arc::new(stream.clone()), &|| {
            Ok(Box::new(StreamBackend::new(&device().try_into()?, stream.clone())?))
        })?;
        println!(
            "| {name} {percent}% | {:.0} | {encoding:.1} | {:.1} | {:.1} |",
            bytes / 1e3,
            encoding + loaded,
            encoding + drawn
        );
    }
    Ok(())
}
