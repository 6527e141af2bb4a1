//! The last changes to a channel's colours: for the background, and for a gamma.

use super::ResolvedChannel;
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
