//! The limits on a scene's values that hold for any volume.

use super::{
    Camera, ChannelStyle, Clip, ColourStyle, KeyFrame, Light, MAX_LEVELS, MAX_SAMPLES, Plane, Scene,
    SegmentStyle,
};
use crate::Scale;
use std::fmt::Debug;

/// A rule for one number, and what it asks for.
type Rule = (fn(f64) -> bool, &'static str);

const FINITE: Rule = (f64::is_finite, "finite");
const POSITIVE: Rule = (|v| v.is_finite() && v > 0.0, "positive");
const FRACTION: Rule = (|v| (0.0..=1.0).contains(&v), "from 0 to 1");
const GAMMA: Rule = (|v| (0.1..=10.0).contains(&v), "from 0.1 to 10");

const MAX_POINTS: usize = 16_384;

fn require(holds: bool, name: &str, value: impl Debug, wanted: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("`{name}` is {value:?}, but must be {wanted}")) }
}

fn number(name: &str, value: Option<f64>, (rule, wanted): Rule) -> Result<(), String> {
    value.map_or(Ok(()), |value| require(rule(value), name, value, wanted))
}

fn numbers<const N: usize>(name: &str, values: Option<[f64; N]>, (rule, wanted): Rule) -> Result<(), String> {
    values.map_or(Ok(()), |values| require(values.into_iter().all(rule), name, values, wanted))
}

fn direction(name: &str, vector: Option<[f64; 3]>) -> Result<(), String> {
    let usable = |vector| glam::DVec3::from(vector).try_normalize().is_some();
    vector.map_or(Ok(()), |vector| require(usable(vector), name, vector, "a direction"))
}

pub(crate) fn scene(scene: &Scene) -> Result<(), String> {
    camera(&scene.camera)?;
    for (index, style) in scene.channels.iter().enumerate() {
        channel(style).map_err(|why| format!("in channel {index}, {why}"))?;
    }
    scene.colour.as_ref().map_or(Ok(()), colour)?;
    number("step", scene.step, POSITIVE)?;
    number("opacity_length", scene.opacity_length, POSITIVE)?;
    numbers("background", scene.background, FRACTION)?;
    numbers("stretch", scene.stretch, (|v| v.is_finite() && v != 0.0, "finite and not 0"))?;
    plane("slice", scene.slice)?;
    clip(scene.clip)?;
    light(scene.light)?;
    opacity(&scene.opacity)?;
    numbers("annotations.colour", scene.annotations.colour, FRACTION)?;
    number("dpi", scene.dpi, (|v| (1.0..=1e5).contains(&v), "from 1 to 100,000"))?;
    let samples = scene.samples.unwrap_or(1);
    require((1..=MAX_SAMPLES).contains(&samples), "samples", samples, &format!("from 1 to {MAX_SAMPLES}"))?;
    scene.path.as_ref().map_or(Ok(()), |path| path.check())?;
    for (index, key) in scene.key_frames.iter().enumerate() {
        let in_order = index == 0 || scene.key_frames[index - 1].frame < key.frame;
        require(in_order, "frame", key.frame, "more than that of the key frame before")
            .and_then(|()| key_frame(key))
            .map_err(|why| format!("in key frame {index}, {why}"))?;
        if key.has_camera() && key.camera.or(scene.camera).matrices.is_some() {
            return Err("a camera of `matrices` cannot have key frames".into());
        }
    }
    Ok(())
}

fn key_frame(key: &KeyFrame) -> Result<(), String> {
    require(key.frame < 1 << 24, "frame", key.frame, "below 16,777,216")?;
    camera(&key.camera)?;
    number("time", key.time, (|v| (0.0..f64::from(1 << 24)).contains(&v), "a step, from 0 up"))?;
    clip(key.clip.unwrap_or_default())?;
    plane("slice", key.slice)?;
    opacity(&key.opacity)
}

fn opacity(factors: &[f64]) -> Result<(), String> {
    let rule: Rule = (|v| v.is_finite() && v >= 0.0, "0 or more");
    factors.iter().try_for_each(|&factor| number("opacity", Some(factor), rule))
}

fn light(light: Light) -> Result<(), String> {
    direction("light.from", light.from)?;
    number("light.azimuth_degrees", light.azimuth_degrees, FINITE)?;
    number("light.elevation_degrees", light.elevation_degrees, FINITE)
}

fn clip(clip: Clip) -> Result<(), String> {
    plane("clip.plane", clip.plane)?;
    numbers("clip.corner.point", clip.corner.and_then(|corner| corner.point), FINITE)?;
    if clip.corner.and_then(|corner| corner.side).is_some_and(|side| side.map(f64::abs) != [1.0; 3]) {
        return Err("each number of `clip.corner.side` must be 1 or -1".into());
    }
    numbers("clip.sphere.centre", clip.sphere.and_then(|sphere| sphere.centre), FINITE)?;
    number("clip.sphere.radius", clip.sphere.map(|sphere| sphere.radius), POSITIVE)
}

fn plane(name: &str, plane: Option<Plane>) -> Result<(), String> {
    let plane = plane.unwrap_or_default();
    numbers(&format!("{name}.point"), plane.point, FINITE)?;
    number(&format!("{name}.coordinate"), plane.coordinate, FINITE)?;
    direction(&format!("{name}.normal"), plane.normal)
}

pub(crate) fn camera(camera: &Camera) -> Result<(), String> {
    direction("camera.from", camera.from)?;
    number("camera.height", camera.height, POSITIVE)?;
    number("camera.zoom", camera.zoom, POSITIVE)?;
    for column in camera.matrices.iter().flat_map(|matrices| matrices.view.iter().chain(&matrices.projection))
    {
        numbers("camera.matrices", Some(*column), FINITE)?;
    }
    numbers("camera.eye", camera.eye, FINITE)?;
    numbers("camera.target", camera.target, FINITE)?;
    direction("camera.up", camera.up)?;
    number(
        "camera.fov_degrees",
        camera.fov_degrees,
        (|v| (0.01..180.0).contains(&v), "from 0.01 to below 180"),
    )?;
    number("camera.orbit_degrees", camera.orbit_degrees, FINITE)
}

fn channel(style: &ChannelStyle) -> Result<(), String> {
    let value_rule = match style.scale {
        Some(Scale::Log) => (POSITIVE.0, "positive on a log scale"),
        _ => FINITE,
    };
    numbers("window", style.window, value_rule)?;
    style.window.map_or(Ok(()), |window| require(window[0] < window[1], "window", window, "ascending"))?;
    numbers("colour", style.colour, FRACTION)?;
    number("gamma", style.gamma, GAMMA)?;
    style.segments.as_ref().map_or(Ok(()), segments)?;
    style.colour_map.as_ref().map_or(Ok(()), |map| map.stops().map(drop))?;
    if let Some(count) = style.levels {
        require((1..=MAX_LEVELS).contains(&count), "levels", count, &format!("from 1 to {MAX_LEVELS}"))?;
    }
    if let Some(points) = &style.transfer {
        if !(1..=MAX_POINTS).contains(&points.len()) {
            return Err(format!("`transfer` has {} points, but must have 1 to {MAX_POINTS}", points.len()));
        }
        for (index, point) in points.iter().enumerate() {
            let in_order = index == 0 || points[index - 1].value <= point.value;
            number("value", Some(point.value), value_rule)
                .and_then(|()| require(in_order, "value", point.value, "at least that of the point before"))
                .and_then(|()| numbers("rgb", Some(point.rgb), FRACTION))
                .and_then(|()| number("opacity", Some(point.opacity), FRACTION))
                .map_err(|why| format!("at transfer point {index}, {why}"))?;
        }
    }
    style.iso.as_ref().map_or(Ok(()), |levels| {
        let usable = levels.len() <= MAX_LEVELS && levels.iter().all(|level| level.is_finite());
        require(usable, "iso", levels, &format!("at most {MAX_LEVELS} finite values"))
    })
}

fn segments(style: &SegmentStyle) -> Result<(), String> {
    number("segments.fill", style.fill, FRACTION)?;
    number("segments.outline", style.outline, (|v| (0.0..=64.0).contains(&v), "from 0 to 64"))?;
    number("segments.opacity", style.opacity, FRACTION)?;
    style
        .colours
        .iter()
        .try_for_each(|(id, &rgb)| numbers(&format!("segments.colours.{id}"), Some(rgb), FRACTION))
}

fn colour(style: &ColourStyle) -> Result<(), String> {
    numbers("colour.window", style.window, FINITE)?;
    numbers("colour.key", style.key, FRACTION)?;
    numbers("colour.fade", style.fade, FRACTION)?;
    number("colour.opacity", style.opacity, FRACTION)?;
    numbers("colour.gamma", style.gamma, GAMMA)?;
    number("colour.iso", style.iso, FINITE)?;
    style
        .window
        .map_or(Ok(()), |window| require(window[0] < window[1], "colour.window", window, "ascending"))?;
    style.fade.map_or(Ok(()), |fade| {
        require(
            (fade[0] - fade[1]).abs() > 1e-6 || fade == [0.0; 2],
            "colour.fade",
            fade,
            "two different numbers, or [0, 0]",
        )
    })
}
