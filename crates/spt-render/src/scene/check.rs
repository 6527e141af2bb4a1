//! The limits on a scene's values that hold for any volume.

use super::{Camera, ChannelStyle, ColourStyle, Scale, Scene};
use crate::backend::MAX_LEVELS;
use std::fmt::Debug;

/// A rule for one number, and what it asks for.
type Rule = (fn(f64) -> bool, &'static str);

const FINITE: Rule = (f64::is_finite, "finite");
const POSITIVE: Rule = (|v| v.is_finite() && v > 0.0, "positive");
const FRACTION: Rule = (|v| (0.0..=1.0).contains(&v), "from 0 to 1");

const MAX_POINTS: usize = 4096;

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

pub(super) fn scene(scene: &Scene) -> Result<(), String> {
    camera(&scene.camera)?;
    for (index, style) in scene.channels.iter().enumerate() {
        channel(style).map_err(|why| format!("in channel {index}, {why}"))?;
    }
    scene.colour.as_ref().map_or(Ok(()), colour)?;
    number("step", scene.step, POSITIVE)?;
    number("opacity_length", scene.opacity_length, POSITIVE)?;
    numbers("background", scene.background, FRACTION)?;
    numbers("stretch", scene.stretch, (|v| v.is_finite() && v != 0.0, "finite and not 0"))?;
    let slice = scene.slice.unwrap_or_default();
    numbers("slice.point", slice.point, FINITE)?;
    direction("slice.normal", slice.normal)
}

fn camera(camera: &Camera) -> Result<(), String> {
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
    if let Some(points) = &style.transfer {
        if !(1..=MAX_POINTS).contains(&points.len()) {
            return Err(format!("`transfer` has {} points, but must have 1 to {MAX_POINTS}", points.len()));
        }
        let value_rule = match style.scale {
            Some(Scale::Log) => (POSITIVE.0, "positive on a log scale"),
            _ => FINITE,
        };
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

fn colour(style: &ColourStyle) -> Result<(), String> {
    numbers("colour.window", style.window, FINITE)?;
    numbers("colour.key", style.key, FRACTION)?;
    numbers("colour.fade", style.fade, FRACTION)?;
    number("colour.opacity", style.opacity, FRACTION)?;
    style
        .window
        .map_or(Ok(()), |window| require(window[0] < window[1], "colour.window", window, "ascending"))?;
    style.fade.map_or(Ok(()), |fade| {
        require(fade[0] < fade[1] || fade == [0.0; 2], "colour.fade", fade, "ascending, or [0, 0]")
    })
}
