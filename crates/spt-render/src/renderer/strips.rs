//! Pictures with several rays a pixel, or with alpha. Their rays are marched in strips, so that any fit the budget.

use super::{Band, Marched, Renderer};
use crate::backend::{Picture, PixelFormat};
use crate::{FloatPicture, Frame, FrameStats, RenderError};
use ndarray::{Array3, s};

/// The fewest and the most rays in a strip, unless one row of pixels has more.
const STRIP_RAYS: [u64; 2] = [1 << 15, 1 << 23];
/// Between those, a strip has a ray for so many spare bytes for each that its pixel takes.
const BUDGET_A_BYTE: u64 = 8;
/// The pictures that exist at once: one that is being filled, and one that the caller keeps.
const PICTURES: u64 = 2;

impl Renderer<'_> {
    pub(super) fn draw_in_strips(&mut self, band: &Band) -> Result<Frame, RenderError> {
        let picture = &band.picture;
        let samples = picture.samples;
        let width = picture.size[0];
        let pixel_bytes = picture.format.frame_bytes() + u64::from(picture.is_transparent);
        let held = PICTURES * pixel_bytes * (width * band.rows.len()) as u64;
        let others = held + crate::shadows::memory(&band.scene);
        let spare = self.options.memory.saturating_sub(self.options.least_memory(&*self.source) + others);
        let rays = spare / (BUDGET_A_BYTE * band.scene.view.format.frame_bytes());
        let most_rows =
            (rays.clamp(STRIP_RAYS[0], STRIP_RAYS[1]) as usize / (width * samples * samples)).max(1);
        let strip_rows = band.rows.len().div_ceil(band.rows.len().div_ceil(most_rows));

        let components = if picture.is_transparent { 4 } else { 3 };
        let mut image = Array3::zeros((band.rows.len(), width, components));
        let mut float =
            (picture.format == PixelFormat::Float).then(|| FloatPicture::zeros([width, band.rows.len()]));
        let stats = FrameStats { time: band.step, ..FrameStats::NOTHING };
        let mut all = Marched { parts: Vec::new(), outlined: Vec::new(), stats };
        for start in band.rows.clone().step_by(strip_rows) {
            let end = band.rows.end.min(start + strip_rows);
            let strip = Band { rows: start * samples..end * samples, held, ..band.clone() };
            let marched = self.march(&strip, std::time::Instant::now());
            let (rays, marched) = self.wait_for(&strip, marched)?;
            let rows = start - band.rows.start..end - band.rows.start;
            let mut part = image.slice_mut(s![rows.clone(), .., ..]);
            match rays.reduced(samples) {
                Picture::Rgb8(pixels) => part.assign(&pixels),
                Picture::Float(pixels) => {
                    let background = band.scene.view.background;
                    part.assign(&if picture.is_transparent {
                        pixels.straight()
                    } else {
                        pixels.over(background)
                    });
                    if let Some(float) = &mut float {
                        float.rgba.slice_mut(s![rows.clone(), .., ..]).assign(&pixels.rgba);
                        float.depth.slice_mut(s![rows, ..]).assign(&pixels.depth);
                    }
                }
            }
            all.stats = all.stats.joined(marched.stats);
            all.outlined.extend(marched.outlined);
        }
        all.outlined.sort_unstable();
        all.outlined.dedup();
        Ok(self.annotated(band, image, float, &all))
    }
}
