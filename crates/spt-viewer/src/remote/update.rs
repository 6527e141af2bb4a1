//! What a page is told. `web/page/screen.js` reads it.
//!
//! A message is the length of its header as four little-endian bytes, that header as JSON, the image file of each
//! patch, and then the next part of a download.

use super::accessibility::Control;
use serde::Serialize;
use std::collections::BTreeMap;

/// The left, top, width and height of a box of pixels.
pub(super) type PixelBox = [usize; 4];

/// All that has changed since the last message.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Update {
    pub summary: Option<Summary>,
    pub patches: Vec<Patch>,
    /// By their IDs. Those that have gone are `None`.
    pub controls: BTreeMap<u64, Option<Control>>,
    /// Text for the clipboard.
    pub copy: Option<String>,
    pub download: Option<DownloadPart>,
    /// Why this is the last message.
    pub farewell: Option<String>,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

/// What is small enough to be sent whole whenever any of it changes.
#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary {
    pub title: String,
    /// As CSS names it.
    pub cursor: &'static str,
    /// Where on the overlay each picture goes.
    pub places: BTreeMap<u64, PixelBox>,
    /// How many of the page's inputs have been acted on.
    pub handled: u64,
    /// Whether every picture is finished, and the page has it without loss.
    pub is_settled: bool,
}

/// An image to be drawn over a part of a layer.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Patch {
    /// The layer: a picture, or else the overlay.
    pub picture: Option<u64>,
    pub layer_size: [usize; 2],
    pub place: PixelBox,
    pub length: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DownloadPart {
    pub name: String,
    pub is_last: bool,
}

impl Update {
    pub fn add_patch(&mut self, picture: Option<u64>, layer_size: [usize; 2], place: PixelBox, file: &[u8]) {
        self.patches.push(Patch { picture, layer_size, place, length: file.len() });
        self.bytes.extend(file);
    }

    pub fn is_empty(&self) -> bool {
        let has_parts = self.summary.is_some() || self.copy.is_some() || self.download.is_some();
        !has_parts && self.patches.is_empty() && self.controls.is_empty()
    }

    pub fn to_message(&self) -> Vec<u8> {
        let header = serde_json::to_vec(self).expect("its keys are numbers and names");
        [&(header.len() as u32).to_le_bytes(), &header[..], &self.bytes].concat()
    }
}

/// A PNG file of pixels with straight alpha.
pub(super) fn png(rgba: &[u8], width: usize) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, (rgba.len() / 4 / width) as u32);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::Fast);
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(rgba));
    written.expect("there are whole rows, and they go to memory");
    file
}
