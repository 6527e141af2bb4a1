//! The last changes to a channel's colours: for the background, a gamma, and a factor on its opacity.

use super::{ResolvedChannel, ResolvedColour};
use crate::backend::Technique;
use crate::transfer::Transfer;
use crate::{ChannelStyle, Mode, Scene, TransferPoint};
use glam::DVec3;

/// A colour with no component further than this from the background's is too faint on it.
const LEAST_CONTRAST: f64 = 0.5;

/// Finishes the `look` of a field that has this `style` in `scene`.
pub(super) fn adjust(look: &mut ResolvedChannel, style: &ChannelStyle, scene: &Scene) {
    let mode = look.technique.mode();
    let has_given_colours =
        style.colour_map.is_some() || (style.transfer.is_some() && style.colour.is_none());
    if matches!(mode, Mode::Mip | Mode::Slice) && !has_given_colours {
        look.transfer = on_background(&look.transfer, scene.background.unwrap_or_default().into(), mode);
    }
    if let Some(gamma) = style.gamma {
        look.transfer = look.transfer.with_gamma(gamma);
    }
}

/// Multiplies the opacities of `looks` by one of `factors` for all, or one for each. A `colour` volume takes one.
pub(super) fn scale_opacities(
    looks: &mut [ResolvedChannel],
    colour: Option<&mut ResolvedColour>,
    factors: &[f64],
) -> Result<(), String> {
    let drawn = looks.iter().filter(|look| look.technique != Technique::Colouring).count();
    let count = if colour.is_some() { 1 } else { drawn };
    match factors.len() {
        0 => return Ok(()),
        given if given > 1 && given != count => {
            return Err(format!("`opacity` has {given} factors, for {count} channel(s)"));
        }
        _ => {}
    }
    for (look, factor) in looks[..drawn].iter_mut().zip(factors.iter().cycle()) {
        if let Some(segments) = &mut look.segments {
            segments.opacity = (segments.opacity * factor).min(1.0);
            if look.technique == Technique::SolidSegments && segments.opacity < 1.0 {
                look.technique = Technique::TranslucentSegments;
                look.levels.clear();
            }
            continue;
        }
        let scaled =
            |point: &TransferPoint| TransferPoint { opacity: (point.opacity * factor).min(1.0), ..*point };
        look.transfer =
            Transfer::new(look.transfer.points().iter().map(scaled).collect(), look.transfer.scale());
    }
    if let Some(colour) = colour {
        colour.opacity = (colour.opacity * factors[0]).min(1.0);
    }
    Ok(())
}

/// `transfer`, which then rises from `background` if it rose from black, so that nothing shows as nothing.
fn on_background(transfer: &Transfer, background: DVec3, mode: Mode) -> Transfer {
    let points = transfer.points();
    let top = DVec3::from(points[points.len() - 1].rgb);
    if background == DVec3::ZERO || points[0].rgb != [0.0; 3] || top == DVec3::ZERO {
        return transfer.clone();
    }
    let is_faint = top.abs_diff_eq(background, LEAST_CONTRAST);
    // Dark on light is usual for a projection, but a grey slice would be mistaken for its negative.
    if is_faint && mode == Mode::Slice {
        return transfer.clone();
    }
    let ink = DVec3::splat(if background.element_sum() > 1.5 { 0.0 } else { 1.0 });
    let moved = |point: &TransferPoint| {
        let own = DVec3::from(point.rgb);
        let rgb = match is_faint {
            true => background + (ink - background) * transfer.place_of(point.value),
            false => own + background * (1.0 - own.max_element() / top.max_element()).max(0.0),
        };
        TransferPoint { rgb: rgb.clamp(DVec3::ZERO, DVec3::ONE).into(), ..*point }
    };
    Transfer::new(points.iter().map(moved).collect(), transfer.scale())
}
