//! Marching rays through the brick pool: the buffers of a pass, its commands, and its picture.

mod frame;
pub(crate) mod output;
mod parts;
mod pictures;
mod table;
pub(crate) mod variant;

pub(crate) use pictures::{PICTURES_IN_FLIGHT, Pictures};

use crate::pacer::Pacer;
use crate::pool::Pool;
use crate::queue::Queue;
use crate::shader::Programs;
use crate::{Binding, Buffer, Device, Format, GpuError, Memory, Program, Texture};
use frame::Frame;
use output::Output;
use parts::{TILE, band_rows, spreading_stride};
use spt_render::backend::{LightGrid, PageTable, Pass, TABLE_LEN, View};
use std::sync::{Arc, Weak};
use table::Table;
use variant::Variant;

/// A buffer on the device that is replaced when it is too small.
#[derive(Default)]
pub(crate) struct Growing(Option<Buffer>);

impl Growing {
    /// The buffer, with at least `len` bytes. Its contents are kept only if it had so many.
    pub fn with_room(&mut self, device: &dyn Device, len: u64) -> Result<&Buffer, GpuError> {
        if self.0.as_ref().is_none_or(|buffer| buffer.len < len) {
            self.0 = None;
            self.0 = Some(device.buffer(len.max(256), Memory::Device)?);
        }
        Ok(self.buffer())
    }

    pub fn buffer(&self) -> &Buffer {
        self.0.as_ref().expect("a pass has made it")
    }

    /// Records the upload of `bytes`, all of which one binding is to reach.
    fn upload(&mut self, queue: &mut Queue, bytes: &[u8]) -> Result<(), GpuError> {
        let most = queue.device.facts().max_binding / 4 * 4;
        if bytes.len() as u64 > most {
            return Err(GpuError::Limit(format!(
                "address the {} MiB that this picture needs",
                bytes.len() >> 20
            )));
        }
        let target = self.with_room(&*queue.device, (bytes.len().next_power_of_two() as u64).min(most))?;
        queue.upload(bytes, target, 0)
    }
}

/// All that passes need on the device, besides the pool.
#[derive(Default)]
pub(crate) struct Marcher {
    table: Table,
    /// The piecewise linear maps and the iso values.
    rows: Growing,
    /// The colour tables, and the entries that they hold.
    palette: Option<(Texture, Vec<[f32; 4]>)>,
    /// The samples of the light grid, and the grid that they are of.
    lights: Growing,
    held_light: Weak<LightGrid>,
    /// Not zero if a ray stopped short.
    pub stalled: Growing,
    pub depths: Growing,
    pub pixels: Growing,
    /// What the rays of each band carry from one dispatch to the next.
    carried: Vec<Growing>,
    /// With the variant that it has timed.
    pacer: Option<(Variant, Pacer)>,
}

/// What to draw.
#[derive(Clone, Copy)]
pub(crate) struct Drawing<'a> {
    pub view: &'a View,
    pub table: &'a PageTable,
    pub pass: Pass,
    pub output: Output,
}

impl Marcher {
    /// Records a pass, and submits all but its end.
    pub fn record(
        &mut self,
        queue: &mut Queue,
        pool: &Pool,
        programs: &mut Programs<Variant>,
        Drawing { view, table, pass, output }: Drawing<'_>,
    ) -> Result<(), GpuError> {
        let device = queue.device.clone();
        self.table.update(queue, view, table, pool)?;
        let variant = Variant::new(view, pool, self.table.has_wide);
        let program = programs.get(&*device, variant, Variant::source)?;
        let mut rows = Vec::new();
        let frame = Frame::new(view, table, &self.table, pool, output, &mut rows);
        self.rows.upload(queue, bytemuck::cast_slice(&rows))?;
        self.update_lights(queue, view)?;
        let has_new_colours = self.update_palette(queue, view)?;
        let mut pacer = match self.pacer {
            Some((timed, pacer)) if timed == variant => pacer,
            _ => Pacer::new(queue.is_timed()),
        };
        if has_new_colours {
            pacer.doubt();
        }

        let [width, height] = view.size;
        let pixels = (width * height) as u64;
        self.depths.with_room(&*device, if output.has_depths() { 4 * pixels } else { 0 })?;
        self.pixels.with_room(&*device, pixels * output.pixel_bytes())?;
        self.stalled.with_room(&*device, 4)?;
        if pass.first {
            queue.zero(self.stalled.buffer(), 4);
        }
        if pass.last && matches!(output, Output::Picture(_)) {
            queue.zero(self.pixels.buffer(), pixels * output.pixel_bytes());
        }

        let window = parts::window(view, self.table.depth, device.facts());
        let windows = view.most_samples.div_ceil(window).max(1);
        let carry = if pass == Pass::ONLY && windows == 1 { 0 } else { view.carry() };
        let band = band_rows(view.size);
        self.carried.resize_with(height.div_ceil(band), Growing::default);
        for (number, first_row) in (0..height).step_by(band).enumerate() {
            let rows = band.min(height - first_row);
            self.carried[number].with_room(&*device, (4 * carry * width * rows) as u64)?;
            let row_bytes = width as u64 * output.pixel_bytes();
            let bindings = self.bindings(pool, number, first_row as u64 * row_bytes, rows as u64 * row_bytes);
            for index in 0..windows {
                let frame = Frame {
                    first_row: first_row as u32,
                    rows: rows as u32,
                    first_sample: (index * window) as f32,
                    end_sample: ((index + 1) * window) as f32,
                    starts: (pass.first && index == 0).into(),
                    finishes: (pass.last && index + 1 == windows).into(),
                    ..frame
                };
                // Every window counts in full, or the cheap ends of rays would make the next starts seem cheap too.
                let samples = window.min(view.most_samples).max(1);
                dispatch_band(
                    queue,
                    &mut pacer,
                    &Band { program: &program, bindings: &bindings, frame, samples },
                )?;
            }
        }
        self.pacer = Some((variant, pacer));
        Ok(())
    }

    /// Records what gives the shader the light grid of `view`, unless it has that.
    fn update_lights(&mut self, queue: &mut Queue, view: &View) -> Result<(), GpuError> {
        self.lights.with_room(&*queue.device, 0)?;
        if let Some(grid) = view.shadows.as_ref().filter(|grid| Arc::as_ptr(grid) != self.held_light.as_ptr())
        {
            self.held_light = Weak::new();
            let mut samples = grid.samples.clone();
            samples.resize(samples.len().next_multiple_of(2), 0);
            self.lights.upload(queue, bytemuck::cast_slice(&samples))?;
            self.held_light = Arc::downgrade(grid);
        }
        Ok(())
    }

    /// Records what gives the shader the colour tables of `view`. Returns whether they have changed.
    fn update_palette(&mut self, queue: &mut Queue, view: &View) -> Result<bool, GpuError> {
        let entries: Vec<_> = view.channels.iter().map(|channel| &channel.table.entries[..]).collect();
        let entries = entries.concat();
        let size = [TABLE_LEN as u32, 1, view.channels.len() as u32];
        let texture = match &self.palette {
            Some((_, held)) if *held == entries => return Ok(false),
            Some((texture, _)) if texture.size == size => texture.clone(),
            _ => queue.device.texture(Format::Colours, size)?,
        };
        queue.fill(bytemuck::cast_slice(&entries), &texture)?;
        self.palette = Some((texture, entries));
        Ok(true)
    }

    /// As `bindings.wgsl` has them, for a band whose pixels are `len` bytes from `offset` on.
    fn bindings(&self, pool: &Pool, band: usize, offset: u64, len: u64) -> Vec<Binding> {
        let whole = [
            &self.table.links,
            &self.table.bricks,
            &self.rows,
            &self.stalled,
            &self.depths,
            &self.carried[band],
        ];
        let mut bindings: Vec<_> = whole.map(|growing| growing.buffer().into()).into();
        bindings.push(Binding::Buffer { buffer: self.pixels.buffer().clone(), offset, len });
        bindings.extend(self.palette.iter().map(|(texture, _)| texture.into()));
        bindings.push(Binding::Sampler);
        bindings.push(self.lights.buffer().into());
        bindings.extend(pool.textures.iter().map(Binding::from));
        bindings
    }
}

/// One window of the rays of one band.
struct Band<'a> {
    program: &'a Program,
    bindings: &'a [Binding],
    frame: Frame,
    /// The most that a ray takes.
    samples: u32,
}

/// Submits `band` in as many dispatches as keeps each short.
fn dispatch_band(queue: &mut Queue, pacer: &mut Pacer, band: &Band<'_>) -> Result<(), GpuError> {
    let tile_rows = (band.frame.rows as usize).div_ceil(TILE);
    let tile_columns = (band.frame.width as usize).div_ceil(TILE);
    let row_work = (tile_columns * TILE * TILE) as f64 * f64::from(band.samples);
    let mut stride = None;
    let mut done = 0;
    while done < tile_rows {
        queue.timings()?.into_iter().for_each(|timing| pacer.observe(timing));
        let count = ((pacer.allowed() / row_work) as usize).clamp(1, tile_rows - done);
        // Neighbouring rows share bricks, so they stay together if they can.
        let stride =
            *stride.get_or_insert_with(|| if count == tile_rows { 1 } else { spreading_stride(tile_rows) });
        let frame = Frame {
            first_tile_row: done as u32,
            tile_row_stride: stride as u32,
            tile_rows: tile_rows as u32,
            ..band.frame
        };
        queue.dispatch(
            band.program,
            bytemuck::bytes_of(&frame),
            band.bindings.iter().cloned(),
            [tile_columns, count],
        )?;
        queue.submit_timed(Some(count as f64 * row_work))?;
        done += count;
    }
    Ok(())
}
