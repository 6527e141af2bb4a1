//! A picture on its way to a page: at once as a JPEG, and then, if it stays, band by band without loss.

use super::update::{Update, png};
use eframe::egui::ColorImage;
use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

const JPEG_QUALITY: u8 = 80;
/// A JPEG of more pixels than this is sent at half the size.
const MOST_JPEG_PIXELS: usize = 1_500_000;
/// A band then takes under 50 ms at 20 Mbit/s.
const BAND_PIXELS: usize = 40_000;
/// How long a picture must have stayed before it is worth sending again.
const REST: Duration = Duration::from_millis(80);

/// The last picture that a page was sent for one view.
pub(super) struct SentPicture {
    id: u64,
    pub image: Arc<ColorImage>,
    sent_at: Instant,
    exact_rows: usize,
}

impl SentPicture {
    pub fn start(id: u64, image: Arc<ColorImage>, update: &mut Update) -> Self {
        let [width, height] = image.resolution();
        update.add_patch(Some(id), [width, height], [0, 0, width, height], &jpeg(&image));
        Self { id, image, sent_at: Instant::now(), exact_rows: 0 }
    }

    /// When the next band is due, unless the page has them all.
    pub fn due(&self) -> Option<Instant> {
        (self.exact_rows < self.image.height()).then_some(self.sent_at + REST)
    }

    pub fn add_band(&mut self, update: &mut Update) {
        let [width, height] = self.image.resolution();
        let rows = BAND_PIXELS.div_ceil(width).min(height - self.exact_rows);
        let rgba = &self.image.as_raw()[4 * width * self.exact_rows..][..4 * width * rows];
        update.add_patch(
            Some(self.id),
            [width, height],
            [0, self.exact_rows, width, rows],
            &png(rgba, width),
        );
        self.exact_rows += rows;
    }
}

fn jpeg(image: &ColorImage) -> Vec<u8> {
    let mut size = image.resolution();
    let mut rgba = Cow::from(image.as_raw());
    if size[0] * size[1] > MOST_JPEG_PIXELS {
        let rows = image.pixels().chunks(size[0]).step_by(2);
        rgba = rows.flat_map(|row| row.iter().step_by(2)).flat_map(|pixel| pixel.to_array()).collect();
        size = size.map(|side| side.div_ceil(2));
    }
    let mut file = Vec::new();
    jpeg_encoder::Encoder::new(&mut file, JPEG_QUALITY)
        .encode(&rgba, size[0] as u16, size[1] as u16, jpeg_encoder::ColorType::Rgba)
        .expect("a picture is no larger than a page, and goes to memory");
    file
}
