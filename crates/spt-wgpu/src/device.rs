//! The [`Device`] that spt-gpu draws on.

use crate::encoder::encode;
use crate::facts::facts;
use crate::pipeline::Pipeline;
use crate::submission::{Clocks, InFlight, read_mapped};
use spt_gpu::{
    Buffer, Command, Device, Facts, Format, GpuError, Memory, Native, Program, Shader, Submission, Texture,
};
use std::sync::{Arc, OnceLock};
use wgpu::{BufferUsages, ErrorFilter, TextureDimension, TextureFormat, TextureUsages, TextureViewDimension};

pub(crate) struct WgpuDevice {
    pub api: wgpu::Device,
    pub queue: wgpu::Queue,
    pub nearest: wgpu::Sampler,
    pub linear: wgpu::Sampler,
    facts: Facts,
    clocks: Clocks,
    /// The first failure that wgpu has reported out of turn. An application hears of those on its own device.
    failure: Arc<OnceLock<GpuError>>,
}

pub(crate) fn texture_format(format: Format) -> TextureFormat {
    match format {
        Format::Filtered => TextureFormat::R16Unorm,
        Format::Paired => TextureFormat::R32Uint,
        Format::Colours => TextureFormat::Rgba32Float,
    }
}

fn failure(error: &wgpu::Error, task: &'static str) -> GpuError {
    match error {
        wgpu::Error::OutOfMemory { .. } => GpuError::OutOfMemory { task },
        other => GpuError::Driver { task, cause: other.to_string() },
    }
}

impl WgpuDevice {
    fn new(api: wgpu::Device, queue: wgpu::Queue, facts: Facts) -> Self {
        let sampler = |filter| {
            api.create_sampler(&wgpu::SamplerDescriptor {
                mag_filter: filter,
                min_filter: filter,
                ..Default::default()
            })
        };
        Self {
            nearest: sampler(wgpu::FilterMode::Nearest),
            linear: sampler(wgpu::FilterMode::Linear),
            api,
            queue,
            facts,
            clocks: Clocks::default(),
            failure: Arc::default(),
        }
    }

    /// A device that we have opened, and whose failures are ours to hear of.
    pub fn owned(api: wgpu::Device, queue: wgpu::Queue, facts: Facts) -> Self {
        let device = Self::new(api, queue, facts);
        let first = device.failure.clone();
        device.api.on_uncaptured_error(Arc::new(move |error| drop(first.set(failure(&error, "drawing")))));
        let first = device.failure.clone();
        device
            .api
            .set_device_lost_callback(move |_, _| drop(first.set(GpuError::DeviceLost { task: "drawing" })));
        device
    }

    /// An application's device. Only its adapter could say whether it writes `R16Unorm`, so that is not used.
    pub fn borrowed(api: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let facts = facts(api.adapter_info(), &api.limits(), api.features(), Format::Paired);
        Self::new(api.clone(), queue.clone(), facts)
    }

    /// Does `work`, and returns any error that wgpu has met instead of letting it panic.
    pub fn checked<R>(&self, task: &'static str, work: impl FnOnce() -> R) -> Result<R, GpuError> {
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.api.push_error_scope(filter));
        let result = work();
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        match (self.failure.get(), errors.first()) {
            (Some(earlier), _) => Err(earlier.clone()),
            (None, Some(error)) => Err(failure(error, task)),
            (None, None) => Ok(result),
        }
    }
}

impl Device for WgpuDevice {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn free_memory(&self) -> Option<u64> {
        None
    }

    fn buffer(&self, len: u64, memory: Memory) -> Result<Buffer, GpuError> {
        let usage = match memory {
            Memory::Device => BufferUsages::COPY_SRC | BufferUsages::STORAGE | BufferUsages::UNIFORM,
            // wgpu stages what the host writes, and copies it here before the next submission.
            Memory::Upload => BufferUsages::COPY_SRC,
            Memory::Readback => BufferUsages::MAP_READ,
        };
        let usage = usage | BufferUsages::COPY_DST;
        let request =
            wgpu::BufferDescriptor { label: None, size: len.max(4), usage, mapped_at_creation: false };
        let buffer = self.checked("making a buffer", || self.api.create_buffer(&request))?;
        Ok(Buffer { native: Native::new(buffer), len })
    }

    fn texture(&self, format: Format, size @ [width, height, depth]: [u32; 3]) -> Result<Texture, GpuError> {
        let storage =
            if format == Format::Colours { TextureUsages::empty() } else { TextureUsages::STORAGE_BINDING };
        let request = wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers: depth },
            mip_level_count: 1,
            sample_count: 1,
            dimension: TextureDimension::D2,
            format: texture_format(format),
            usage: storage
                | TextureUsages::TEXTURE_BINDING
                | TextureUsages::COPY_SRC
                | TextureUsages::COPY_DST,
            view_formats: &[],
        };
        let whole = wgpu::TextureViewDescriptor {
            dimension: Some(TextureViewDimension::D2Array),
            ..Default::default()
        };
        let view =
            self.checked("making a texture", || self.api.create_texture(&request).create_view(&whole))?;
        Ok(Texture { native: Native::new(view), size })
    }

    fn program(&self, shader: &Shader) -> Result<Program, GpuError> {
        let pipeline = self.checked("compiling a shader", || Pipeline::new(&self.api, shader))?;
        Ok(Program { native: Native::new(pipeline) })
    }

    fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) {
        // wgpu writes only whole words.
        let Some(len) = wgpu::BufferSize::new(bytes.len().next_multiple_of(4) as u64) else { return };
        if let Some(mut staged) = self.queue.write_buffer_with(buffer.native.get(), offset, len) {
            staged.slice(..bytes.len()).copy_from_slice(bytes);
        }
    }

    fn read(&self, buffer: &Buffer, reader: &mut dyn FnMut(&[u8])) -> Result<(), GpuError> {
        self.checked("reading a picture", || read_mapped(&self.api, buffer.native.get(), reader))?
    }

    unsafe fn submit(&self, commands: Vec<Command>) -> Result<Box<dyn Submission>, GpuError> {
        let in_flight = self.checked("submitting work", || {
            let dispatches = commands.iter().any(|command| matches!(command, Command::Dispatch { .. }));
            let clock =
                (self.facts.has_clock && dispatches).then(|| self.clocks.take(&self.api, &self.queue));
            let mut encoder = self.api.create_command_encoder(&Default::default());
            encode(self, &mut encoder, &commands, clock.as_ref().map(|clock| &clock.timestamps));
            clock.iter().for_each(|clock| clock.fetch(&mut encoder));
            InFlight::submit(&self.api, &self.queue, encoder, clock)
        })?;
        Ok(Box::new(in_flight))
    }
}
