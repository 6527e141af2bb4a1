//! The JSON in which ParaView exports its colour map presets.

use super::spaces::Space;
use super::{Stop, ciede2000};
use crate::transfer::Transfer;
use crate::{Scale, TransferPoint};
use serde::Deserialize;

/// About how many straight pieces follow a map that curves.
const PIECES: f64 = 128.0;

/// How a map goes from one colour to the next.
#[derive(Clone, Copy)]
enum Way {
    Straight(Space),
    /// Along the least CIEDE2000 difference.
    Shortest,
    Step,
}

#[derive(Deserialize)]
struct Preset {
    #[serde(rename = "Name", default)]
    name: String,
    #[serde(rename = "ColorSpace")]
    space: Option<String>,
    #[serde(rename = "HSVWrap", default)]
    wraps: serde_json::Value,
    /// Runs of a value and its red, green and blue.
    #[serde(rename = "RGBPoints", default)]
    colours: Vec<f64>,
    /// Runs of a value, its opacity, and the midpoint and sharpness of the way to the next.
    #[serde(rename = "Points", default)]
    opacities: Vec<f64>,
}

pub(super) fn parse(json: &[u8]) -> Result<Vec<Stop>, String> {
    let presets = match json.trim_ascii_start().starts_with(b"{") {
        true => serde_json::from_slice(json).map(|preset| vec![preset]),
        false => serde_json::from_slice::<Vec<Preset>>(json),
    };
    let presets = presets.map_err(|error| error.to_string())?;
    let [Preset { space, wraps, colours, opacities, .. }] = &presets[..] else {
        let names: Vec<_> = presets.iter().take(5).map(|preset| &preset.name[..]).collect();
        return Err(format!("it holds {} presets ({}), but must hold one", presets.len(), names.join(", ")));
    };
    let colours = runs(colours, "RGBPoints")?;
    let opacities = runs(opacities, "Points")?;
    let &[[low, ..], .., [high, ..]] = colours else {
        return Err("it has fewer than two `RGBPoints`; maps of categories cannot be used".into());
    };
    let way = match space.as_deref().unwrap_or("RGB").to_lowercase().as_str() {
        "rgb" => Way::Straight(Space::Rgb),
        "hsv" => Way::Straight(Space::Hsv { wraps: wraps == true || wraps == 1 }),
        "lab" | "cielab" => Way::Straight(Space::Lab),
        "diverging" => Way::Straight(Space::Diverging),
        "lab/ciede2000" | "ciede2000" => Way::Shortest,
        "step" => Way::Step,
        other => {
            let known = "RGB, HSV, Lab, Lab/CIEDE2000, Diverging or Step";
            return Err(format!("its colour space `{other}` is not {known}"));
        }
    };

    let place = |value: f64| (value - low) / (high - low);
    let fractions = |width: f64| {
        let pieces = 2.0 * (width * PIECES / 2.0).ceil().clamp(1.0, PIECES);
        (1..pieces as u32).map(move |index| f64::from(index) / pieces)
    };
    let mut shades = Vec::new();
    let mut veils = Vec::new();
    for (index, &[value, r, g, b]) in colours.iter().enumerate() {
        let point = |value, rgb| TransferPoint { value, rgb, opacity: 0.0 };
        shades.push(point(place(value), [r, g, b]));
        let Some(&[next, ref to @ ..]) = colours.get(index + 1) else { break };
        let start = place(value);
        let width = place(next) - place(value);
        match way {
            Way::Step => shades.push(point(start, *to)),
            Way::Straight(Space::Rgb) => {}
            _ if width * PIECES < 1.0 => {}
            Way::Shortest => {
                let turns = ciede2000::turns([r, g, b], *to);
                shades.extend(turns.into_iter().map(|(t, rgb)| point(start + t * width, rgb)));
            }
            Way::Straight(space) => shades
                .extend(fractions(width).map(|t| point(start + t * width, space.mix([r, g, b], *to, t)))),
        }
    }
    for (index, &[value, opacity, midpoint, sharpness]) in opacities.iter().enumerate() {
        let point = |value, opacity| TransferPoint { value, rgb: [0.0; 3], opacity };
        veils.push(point(place(value), opacity));
        if let Some(&[next, to, ..]) =
            opacities.get(index + 1).filter(|_| (midpoint, sharpness) != (0.5, 0.0))
        {
            let start = place(value);
            let width = place(next) - place(value);
            veils.extend(
                fractions(width).map(|t| {
                    point(start + t * width, opacity + (to - opacity) * eased(t, midpoint, sharpness))
                }),
            );
        }
    }
    let mut map = Transfer::new(shades, Scale::Linear);
    let has_opacity = !veils.is_empty();
    if has_opacity {
        // Opacities may reach beyond the colours, which set the window.
        let all = Transfer::new(veils, Scale::Linear);
        let inside = all.points().iter().filter(|point| (0.0..=1.0).contains(&point.value)).copied();
        let [first, last] =
            [0.0, 1.0].map(|value| TransferPoint { value, rgb: [0.0; 3], opacity: all.at(value).w });
        map = map.with_opacities_of(&Transfer::new(
            [first].into_iter().chain(inside).chain([last]).collect(),
            Scale::Linear,
        ));
    }
    let stop = |point: &TransferPoint| Stop {
        at: point.value,
        rgb: point.rgb,
        opacity: has_opacity.then_some(point.opacity),
    };
    Ok(map.points().iter().map(stop).collect())
}

fn runs<'a>(numbers: &'a [f64], name: &str) -> Result<&'a [[f64; 4]], String> {
    match numbers.as_chunks::<4>() {
        (runs @ [first, .., last], [])
            if runs.is_sorted_by_key(|run| run[0]) && (last[0] - first[0]).is_normal() =>
        {
            Ok(runs)
        }
        (runs @ ([] | [_]), []) => Ok(runs),
        _ => Err(format!("`{name}` is not runs of four numbers with ascending values")),
    }
}

/// How far an opacity has gone towards the next at a `fraction` of the way. It is halfway at `midpoint`, and
/// `sharpness` takes it from a line through a Hermite curve to a step.
fn eased(fraction: f64, midpoint: f64, sharpness: f64) -> f64 {
    let midpoint = midpoint.clamp(1e-5, 1.0 - 1e-5);
    let s = if fraction < midpoint {
        0.5 * fraction / midpoint
    } else {
        0.5 + 0.5 * (fraction - midpoint) / (1.0 - midpoint)
    };
    match sharpness {
        ..0.01 => s,
        0.99.. => f64::from(s >= 0.5),
        _ => {
            let from_end = 0.5 * (2.0 * s.min(1.0 - s)).powf(1.0 + 10.0 * sharpness);
            let s = if s < 0.5 { from_end } else { 1.0 - from_end };
            (s * s * (3.0 - 2.0 * s) + (1.0 - sharpness) * s * (1.0 - s) * (1.0 - 2.0 * s)).clamp(0.0, 1.0)
        }
    }
}
