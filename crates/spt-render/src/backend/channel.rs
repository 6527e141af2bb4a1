//! One channel of a view: its table, and what of it can be seen.

use super::Technique;
use super::table::{Opacity, Table, Thickness, VALUE_LIMIT};
use crate::palette::Palette;
use crate::resolve::{ResolvedColour, ResolvedScene, SEGMENT_OPACITY_LENGTH};
use crate::transfer::{stacked, steepest_slope};
use crate::{Measure, PixelFormat};
use glam::DVec3;
use spt_core::ValueRange;
use std::ops::Range;
use std::sync::Arc;

/// The thinnest feature in which a change of opacity is noticed, as a fraction of the volume's diameter.
const FEATURE: f64 = 1.0 / 64.0;
/// The most that an error which cannot be seen changes a colour or a feature's opacity.
const UNSEEN: f64 = 4.0 / 255.0;
/// A transfer function's window is taken to be no wider than so many of its steepest rise from none to all.
const WIDEST_WINDOW: f64 = 16.0;
const EVERYTHING: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// One channel of a [`View`](super::View).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ChannelView {
    /// Which of the volume's channels it is.
    pub channel: usize,
    /// What a ray does with it.
    pub technique: Technique,
    /// Its colours.
    pub table: Table,
    /// Its iso values, in table units.
    pub levels: Vec<f32>,
    /// The values between which a [cap](super::Caps) of its surfaces is open, in table units.
    pub outside: [f32; 2],
    /// The place in the view of the channel that colours its surfaces, wherever that has a value.
    pub coloured_by: Option<usize>,
    /// The factor on its gradients before they are lit, or 0 if they are not. It is 1 in a lit view that is no mix.
    pub relief: f32,
    /// For segments on a slice, the share of a pixel's colour that is theirs.
    pub fill: f32,
    /// The width in pixels of the outline in which all of it is theirs.
    pub outline: f32,
    /// For segments, what gives their codes.
    pub(crate) palette: Option<Arc<Palette>>,
    /// The longest range of the table's entries that are all zeros.
    pub(crate) gap: Range<u32>,
    /// The most that the picture changes, from 0 to 1, for a physical unit of error.
    slope: f64,
    /// The same for the colours alone.
    colour_slope: f64,
    /// The width of its window, or less if its colours or opacities change within a small part of that.
    window: f64,
    /// The physical values that can show.
    visible: Vec<[f64; 2]>,
}

impl ChannelView {
    pub(super) fn new(resolved: &ResolvedScene, index: usize) -> Self {
        let drawn = &resolved.channels[index];
        let technique = drawn.technique;
        let opacity = match technique {
            Technique::Composite => Opacity::Slabs(Thickness {
                step: resolved.step / resolved.opacity_length,
                feature: FEATURE * resolved.grid.diameter() / resolved.opacity_length,
            }),
            Technique::Projection if resolved.is_mixed => Opacity::Veil(resolved.background.into()),
            _ => Opacity::Ignored,
        };
        let slope = steepest_slope(&drawn.transfer.knots(), opacity.feature());
        // The values of a colour volume are used as they are, so its tables must be even.
        let colour = resolved.composite_colour();
        let segments = drawn.segments.as_ref();
        let mut table = match segments {
            None => Table::new(&drawn.transfer, if colour.is_some() { 0.0 } else { slope }, opacity),
            Some(segments) if technique == Technique::TranslucentSegments => {
                let slabs = resolved.step / (SEGMENT_OPACITY_LENGTH * resolved.grid.diameter());
                Table::of_segments(&segments.palette, stacked(segments.opacity, slabs))
            }
            Some(segments) => Table::of_segments(&segments.palette, 1.0),
        };
        if resolved.is_see_through(drawn) {
            table.add_to(resolved.background.into());
        }
        if resolved.surface_depth.is_some() {
            table.make_solid();
        }
        let window = (2.0 * drawn.transfer.window().1).min(WIDEST_WINDOW / slope);

        let visible = visible_values(resolved, index);

        // Lighting and surfaces show the differences between neighbours, which are far smaller than the window.
        let per_window = 0.5 / drawn.transfer.window().1;
        let slope = match colour {
            _ if technique.is_surface() || resolved.surface_depth.is_some() => slope.max(128.0 * per_window),
            Some(colour) => slope * colour.ramp()[0].abs().max(1.0),
            None if resolved.relief(drawn) > 0.0 => slope.max(8.0 * per_window),
            None if technique == Technique::Composite => slope,
            // Nothing averages an error away.
            None => 2.0 * slope,
        };
        let levels = drawn.levels.iter().map(|&level| table.value(level)).collect();
        let beyond = |end: f64| {
            if end.is_finite() { table.value(end) } else { 2.0 * VALUE_LIMIT * end.signum() as f32 }
        };
        let outside = if resolved.has_caps() { drawn.outside() } else { EVERYTHING }.map(beyond);
        let colour_slope = steepest_slope(&drawn.transfer.knots(), None);
        Self {
            channel: drawn.channel,
            technique,
            gap: table.longest_gap(),
            table,
            levels,
            outside,
            coloured_by: drawn.coloured_by,
            relief: resolved.relief(drawn) as f32,
            fill: segments.map_or(0.0, |segments| segments.fill as f32),
            outline: segments.map_or(0.0, |segments| segments.outline as f32),
            palette: segments.map(|segments| segments.palette.clone()),
            slope,
            colour_slope,
            window,
            visible,
        }
    }

    /// Whether a `value` in table units is inside its surfaces, and they have caps.
    pub(crate) fn is_inside(&self, value: f32) -> bool {
        value <= self.outside[0] || value >= self.outside[1]
    }

    /// The largest error that cannot be seen, in physical units.
    pub(crate) fn tolerance(&self) -> f64 {
        UNSEEN / self.slope
    }

    /// How much quantisation beyond `tolerance` may pass in cells that are too small to see.
    ///
    /// Opacity and lighting make a tolerance tight, but they average over a pixel's many voxels. Bands of colour do not.
    pub(crate) fn waived_quantisation(&self, tolerance: f64) -> f64 {
        (UNSEEN / self.colour_slope).max(3.0 * tolerance).min(63.0 * tolerance).min(f64::MAX / 2.0)
    }

    /// A physical `error` as a share of the window, from just above 0 to 1.
    pub(crate) fn share_of_window(&self, error: f64) -> f64 {
        let share = error / self.window;
        if share < 1.0 { share.max(f64::MIN_POSITIVE) } else { 1.0 }
    }

    /// Whether anything can show of a node whose values, or IDs, are in `range`.
    pub(crate) fn may_show(&self, range: ValueRange) -> bool {
        self.palette.as_ref().map_or_else(|| self.shows(range), |palette| palette.may_show(range))
    }

    /// Whether any value in `range` can show. That of segments is their coverage.
    pub(crate) fn shows(&self, range: ValueRange) -> bool {
        !range.is_empty() && self.visible.iter().any(|&[low, high]| range.max >= low && range.min <= high)
    }
}

/// The intervals of a drawn channel's physical values that can show.
fn visible_values(resolved: &ResolvedScene, index: usize) -> Vec<[f64; 2]> {
    let drawn = &resolved.channels[index];
    let background = DVec3::from(resolved.background);
    if let Some(colour) = resolved.composite_colour() {
        return visible_components(colour, index, resolved.channels.len());
    }
    match drawn.technique {
        Technique::Composite => drawn.transfer.intervals(|rgba| rgba.w > 0.0),
        Technique::Surface if resolved.has_caps() => {
            let [low, high] = drawn.outside();
            let inside = [[f64::NEG_INFINITY, low], [high, f64::INFINITY]];
            inside.into_iter().filter(|[from, to]| from < to).collect()
        }
        Technique::Surface => drawn.levels.iter().map(|&level| [level; 2]).collect(),
        // It is sampled where its surfaces show.
        Technique::Colouring => Vec::new(),
        Technique::SolidSegments | Technique::TranslucentSegments | Technique::SlicedSegments => {
            vec![[0.5, 1.0]]
        }
        // Even its black parts hide what it is laid over.
        Technique::Slice
            if resolved.is_mixed || resolved.is_layer || resolved.format == PixelFormat::Float =>
        {
            vec![EVERYTHING]
        }
        Technique::Projection if resolved.is_mixed => {
            from_first(drawn.transfer.intervals(|rgba| rgba != background.extend(0.0)))
        }
        // What leaves the background as it is counts as nothing. Such a maximum still hides any value below it.
        Technique::Projection | Technique::Slice
            if background == DVec3::ZERO || resolved.is_see_through(drawn) =>
        {
            from_first(drawn.transfer.intervals(|rgba| rgba.truncate() != background))
        }
        Technique::Projection | Technique::Slice => vec![EVERYTHING],
    }
}

/// All values from the start of the first of `intervals` on.
fn from_first(intervals: Vec<[f64; 2]>) -> Vec<[f64; 2]> {
    intervals.first().map(|first| [first[0], f64::INFINITY]).into_iter().collect()
}

/// The same for one of a colour volume's `components`. A colour that shows has at least one in its intervals.
fn visible_components(colour: &ResolvedColour, component: usize, components: usize) -> Vec<[f64; 2]> {
    const ALPHA: usize = 3;
    let [low, high] = colour.window;
    let [transparent, solid] = colour.fade;
    let fades = colour.fade != [0.0; 2];
    match (fades, component) {
        (false, ALPHA) => return vec![[low.next_up(), f64::INFINITY]],
        (false, _) if components == 3 => return vec![EVERYTHING],
        (false, _) | (true, ALPHA) => return Vec::new(),
        (true, _) => {}
    }
    let [below, above] = match colour.measure {
        Measure::Distance => [colour.key[component] - transparent, colour.key[component] + transparent],
        Measure::Brightness => [f64::NEG_INFINITY, transparent],
    };
    // Values beyond the window count as its ends.
    let edge = |fraction: f64| match fraction {
        ..0.0 => f64::NEG_INFINITY,
        ..=1.0 => low + (high - low) * fraction,
        _ => f64::INFINITY,
    };
    match transparent < solid {
        true => vec![[f64::NEG_INFINITY, edge(below)], [edge(above), f64::INFINITY]],
        false => vec![[edge(below), edge(above)]],
    }
}
