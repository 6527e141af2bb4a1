//! Frames as PNG files.

use super::output::{MARK, write_atomically};
use crate::Error;
use ndarray::{Array3, ArrayView3};
use spt_render::{FrameStats, Renderer, Scene};
use std::io::Write;
use std::path::Path;

const INCHES_A_METRE: f64 = 1.0 / 0.0254;

/// What a PNG file's header says.
#[derive(Clone, Copy)]
pub(super) struct Format {
    size: [usize; 2],
    has_alpha: bool,
    dpi: Option<f64>,
}

impl Format {
    /// That of the pictures of `scene`.
    pub fn of(scene: &Scene, size: [usize; 2]) -> Self {
        Self { size, has_alpha: scene.transparent, dpi: scene.dpi }
    }

    fn encoder(self, out: &mut dyn Write) -> png::Encoder<'static, &mut dyn Write> {
        let mut encoder = png::Encoder::new(out, self.size[0] as u32, self.size[1] as u32);
        encoder.set_color(if self.has_alpha { png::ColorType::Rgba } else { png::ColorType::Rgb });
        encoder.set_pixel_dims(self.dpi.map(|dpi| {
            let per_metre = (dpi * INCHES_A_METRE).round() as u32;
            png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter }
        }));
        encoder.set_compression(png::Compression::Fast);
        encoder.add_text_chunk("Software".into(), MARK.into()).expect("the keyword is valid");
        encoder
    }
}

/// Writes an `image` (row, column, component) of RGB, or of RGBA with straight alpha, as a PNG file.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let grey = ndarray::Array3::from_elem((48, 64, 3), 128);
/// spt_volume::save_png(grey.view(), folder.path().join("grey.png"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the file cannot be written, or the image is neither.
pub fn save_png(image: ArrayView3<'_, u8>, path: impl AsRef<Path>) -> Result<(), Error> {
    let (height, width, components) = image.dim();
    let format = Format { size: [width, height], has_alpha: components == 4, dpi: None };
    write_png(path.as_ref(), format, |rows| rows(image))
}

/// Draws one step straight into a PNG file. A large picture is made in bands, so any size fits the renderer's budget.
///
/// # Errors
/// If it cannot be drawn or written. `path` is then as it was.
pub fn render_png(
    renderer: &mut Renderer<'_>,
    scene: &Scene,
    step: usize,
    path: impl AsRef<Path>,
) -> Result<FrameStats, Error> {
    write_png(path.as_ref(), Format::of(scene, renderer.options().size), |rows| {
        renderer.render_bands(scene, step, rows)
    })
}

/// Takes the next rows of a picture, or the next frame of a movie.
pub(super) type PixelSink<'a> = &'a mut dyn FnMut(ArrayView3<'_, u8>) -> Result<(), Error>;

/// As a stream, since the whole compressed picture may not fit in the budget.
pub(super) fn write_png<R>(
    path: &Path,
    format: Format,
    fill: impl FnOnce(PixelSink<'_>) -> Result<R, Error>,
) -> Result<R, Error> {
    let failed = |error| Error::write(path, error);
    write_atomically(path, |out| {
        let mut writer = format.encoder(out).write_header().map_err(failed)?;
        let mut stream = writer.stream_writer_with_size(1 << 18).map_err(failed)?;
        let made = fill(&mut |rows| {
            stream
                .write_all(rows.as_standard_layout().as_slice().expect("standard layout"))
                .map_err(|error| Error::write(path, error))
        })?;
        stream.finish().map_err(failed)?;
        writer.finish().map(|()| made).map_err(failed)
    })
}

/// Writes RGB or RGBA `frames` of `size` (width, height) as an animated PNG that loops, taking them one at a time.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let fade = (0..10).map(|frame| Ok::<_, spt_volume::Error>(ndarray::Array3::from_elem((48, 64, 3), 25 * frame)));
/// spt_volume::save_animation(fade, [64, 48], 24, folder.path().join("fade.apng"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// The first error among the frames, or if the file cannot be written.
pub fn save_animation<E: From<Error>>(
    frames: impl ExactSizeIterator<Item = Result<Array3<u8>, E>>,
    size: [usize; 2],
    frames_a_second: u16,
    path: impl AsRef<Path>,
) -> Result<(), E> {
    let mut frames = frames.peekable();
    let has_alpha = matches!(frames.peek(), Some(Ok(first)) if first.dim().2 == 4);
    write_animation(
        path.as_ref(),
        Format { size, has_alpha, dpi: None },
        frames.len(),
        frames_a_second,
        |add| frames.try_for_each(|frame| Ok(add(frame?.view())?)),
    )
}

/// Writes the `count` frames that `fill` gives as an animated PNG.
pub(super) fn write_animation<E: From<Error>>(
    path: &Path,
    format: Format,
    count: usize,
    frames_a_second: u16,
    fill: impl FnOnce(PixelSink<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let failed = |error| Error::write(path, error);
    write_atomically(path, |out| {
        let mut encoder = format.encoder(out);
        encoder.set_animated(count as u32, 0).map_err(failed)?;
        encoder.set_frame_delay(1, frames_a_second).map_err(failed)?;
        let mut writer = encoder.write_header().map_err(failed)?;
        fill(&mut |frame| {
            writer
                .write_image_data(frame.as_standard_layout().as_slice().expect("standard layout"))
                .map_err(failed)
        })?;
        Ok(writer.finish().map_err(failed)?)
    })
}
