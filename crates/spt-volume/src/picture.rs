//! Frames as PNG files.

use crate::{Error, write_atomically};
use ndarray::{Array3, ArrayView3};
use std::io::Write;
use std::path::Path;

fn encoder(out: &mut dyn Write, [width, height]: [usize; 2]) -> png::Encoder<'static, &mut dyn Write> {
    let mut encoder = png::Encoder::new(out, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    encoder
}

/// Writes an RGB `image` (row, column, component) as a PNG file.
///
/// # Errors
/// If the file cannot be written, or the image is not RGB.
pub fn save_png(image: ArrayView3<'_, u8>, path: impl AsRef<Path>) -> Result<(), Error> {
    let (path, (height, width, _)) = (path.as_ref(), image.dim());
    write_atomically(path, |out| {
        // As a stream, since the whole compressed picture may not fit in the budget.
        let mut encode = || {
            let mut writer = encoder(out, [width, height]).write_header()?;
            let mut rows = writer.stream_writer_with_size(1 << 18)?;
            rows.write_all(image.as_standard_layout().as_slice().expect("standard layout"))?;
            rows.finish()?;
            writer.finish()
        };
        encode().map_err(|error| Error::write(path, error))
    })
}

/// Writes `frames` of `size` (width, height) as an animated PNG that loops, taking them one at a time.
///
/// # Errors
/// The first error among the frames, or if the file cannot be written.
pub fn save_animation<E: From<Error>>(
    frames: impl ExactSizeIterator<Item = Result<Array3<u8>, E>>,
    size: [usize; 2],
    frames_a_second: u16,
    path: impl AsRef<Path>,
) -> Result<(), E> {
    let failed = |error| Error::write(path.as_ref(), error);
    write_atomically(path.as_ref(), |out| {
        let mut encoder = encoder(out, size);
        encoder
            .set_animated(frames.len() as u32, 0)
            .and_then(|()| encoder.set_frame_delay(1, frames_a_second))
            .map_err(failed)?;
        let mut writer = encoder.write_header().map_err(failed)?;
        for frame in frames {
            writer
                .write_image_data(frame?.as_standard_layout().as_slice().expect("standard layout"))
                .map_err(failed)?;
        }
        Ok(writer.finish().map_err(failed)?)
    })
}
