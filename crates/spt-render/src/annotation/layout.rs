//! How large text is, and how much of a picture the labels leave for the volume.

use super::axes;
use crate::Scene;
use glam::DVec2;
use spt_core::VolumeInfo;

/// Lines of text that fit across a picture, and the fewest pixels in one that can be read.
const LINES_ACROSS: f64 = 34.0;
pub(super) const LEAST_LINE: f64 = 9.0;
/// The height of a line of 8-point text, in inches.
const PRINTED_LINE: f64 = 8.0 * 1.164 / 72.0;
/// However small a printed picture is, so many lines fit across it.
const FEWEST_LINES: f64 = 20.0;
/// The lines that the title and time take at the top, and the bars at the bottom, with their margins.
const TOP_LINES: f64 = 2.0;
const BOTTOM_LINES: f64 = 3.9;

/// The parts of the way from a picture's middle to its edges that an automatically framed volume may fill.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Room {
    pub sides: f64,
    pub top: f64,
    pub bottom: f64,
}

/// What decides where a scene's labels go, in a picture of any size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Layout {
    pub dpi: Option<f64>,
    has_text: bool,
    has_heading: bool,
    has_bars: bool,
    /// If there are axes, the width of their widest number, in lines of their own text.
    widest_number: Option<f64>,
}

impl Layout {
    pub fn new(scene: &Scene, info: &VolumeInfo) -> Self {
        let wanted = &scene.annotations;
        Self {
            dpi: scene.dpi,
            has_text: wanted.has_text(),
            has_heading: wanted.time || !wanted.title.is_empty(),
            has_bars: wanted.colour_bar || wanted.scale_bar || wanted.triad,
            widest_number: wanted.axes.then(|| axes::widest_number(info)),
        }
    }

    /// The height of a line of text, in pixels.
    pub(super) fn line(&self, size: DVec2) -> f64 {
        let shorter = size.min_element();
        let printed = self.dpi.map(|dpi| (PRINTED_LINE * dpi).min(shorter / FEWEST_LINES));
        printed.unwrap_or(shorter / LINES_ACROSS).max(LEAST_LINE)
    }

    /// The first and the last row between the heading and the bars.
    pub(super) fn free_rows(&self, size: DVec2) -> [f64; 2] {
        let line = self.line(size);
        let top = if self.has_heading { TOP_LINES * line } else { 0.0 };
        [top, size.y - if self.has_bars { BOTTOM_LINES * line } else { 0.0 }]
    }

    pub fn room(&self, size: [usize; 2]) -> Room {
        if !self.has_text {
            return Room { sides: 0.96, top: 0.96, bottom: 0.96 };
        }
        let usual = Room { sides: 0.94, top: 0.76, bottom: 0.76 };
        let size = DVec2::from_array(size.map(|pixels| pixels as f64));
        let line = self.line(size);
        let [first, last] = self.free_rows(size);
        let within = |pixels: f64, side: f64| (1.0 - 2.0 * pixels / side).max(0.3);
        let Some(widest_number) = self.widest_number else {
            let clear = within(size.y - last, size.y);
            let height = if self.dpi.is_some() { clear.min(usual.top) } else { usual.top };
            return Room { top: height, bottom: height, ..usual };
        };
        let small = axes::line(line);
        Room {
            sides: within(axes::reach(widest_number) * small, size.x),
            // The stretch is stated under the heading.
            top: within(first + TOP_LINES * line - if self.has_heading { 0.6 * line } else { 0.0 }, size.y),
            bottom: within(size.y - last + axes::reach(1.0) * small, size.y),
        }
    }
}
