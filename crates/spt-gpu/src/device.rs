//! All that the GPU logic asks of a graphics API.

use crate::{Adapter, GpuError, Shader};
use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

/// A GPU behind some graphics API. It has one queue, on which each command sees the results of all before it.
///
/// The methods may panic if they are given what another device made.
pub trait Device: Send + Sync {
    /// What it is, and its limits.
    fn facts(&self) -> &Facts;

    /// How many more bytes of its memory this process can have, if the driver says.
    fn free_memory(&self) -> Option<u64>;

    /// Makes a buffer of `bytes`, a multiple of four. Its contents are unknown.
    ///
    /// # Errors
    /// If the memory has run out.
    fn buffer(&self, bytes: u64, memory: Memory) -> Result<Buffer, GpuError>;

    /// Makes a texture with this width, height and number of layers. Its contents are unknown.
    ///
    /// # Errors
    /// If the memory has run out.
    fn texture(&self, format: Format, size: [u32; 3]) -> Result<Texture, GpuError>;

    /// Compiles a compute shader.
    ///
    /// # Errors
    /// If the driver refuses it.
    fn program(&self, shader: &Shader) -> Result<Program, GpuError>;

    /// Puts `bytes` into a buffer of [`Memory::Upload`], at an `offset` that is a multiple of four.
    ///
    /// No unfinished submission may use that part. Threads may write to different buffers at once.
    fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]);

    /// Shows `reader` a buffer of [`Memory::Readback`], which no unfinished submission may use.
    ///
    /// # Errors
    /// If the device was lost.
    fn read(&self, buffer: &Buffer, reader: &mut dyn FnMut(&[u8])) -> Result<(), GpuError>;

    /// Starts `commands`, and keeps what they use alive until they have finished.
    ///
    /// # Safety
    /// Every command must stay inside its buffers and textures. So must the shaders, which check no index.
    ///
    /// # Errors
    /// If the device was lost, or the memory has run out.
    unsafe fn submit(&self, commands: Vec<Command>) -> Result<Box<dyn Submission>, GpuError>;
}

/// Commands that a device has been given.
pub trait Submission: Send {
    /// Whether [`Submission::wait`] would return at once.
    fn is_done(&self) -> bool;

    /// Waits for the commands, and returns how long the device took over them if it has a clock.
    ///
    /// # Errors
    /// If the device was lost, or never ran them.
    fn wait(self: Box<Self>) -> Result<Option<Duration>, GpuError>;
}

/// What a device is, and its limits.
#[derive(Clone, Debug)]
pub struct Facts {
    /// As its driver gives it.
    pub name: String,
    /// What sort of hardware it is.
    pub kind: DeviceKind,
    /// Its maker's PCI number.
    pub vendor: u32,
    /// Bytes in its largest heap, or a guess if the API does not say.
    pub memory: u64,
    /// The most bytes in one texture.
    pub max_allocation: u64,
    /// The most bytes of a buffer that one binding reaches.
    pub max_binding: u64,
    /// The most storage buffers that a shader may have.
    pub max_storage_buffers: u32,
    /// The format of the brick pool: [`Format::Filtered`] if the device has it, else [`Format::Paired`].
    pub pool_format: Format,
    /// The greatest width, height and number of layers of a texture.
    pub max_pool_size: [u32; 3],
    /// The most invocations that run in step.
    pub subgroup_size: u32,
    /// Whether submissions are timed.
    pub has_clock: bool,
}

/// What sort of hardware a device is, from the least wanted to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceKind {
    /// A driver that runs on the CPU.
    Software,
    /// A GPU that shares the host's memory.
    Integrated,
    /// A GPU with memory of its own.
    Discrete,
}

/// Where a buffer lies, and so what it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// For shaders, and copies both ways.
    Device,
    /// The host writes it, and commands copy from it.
    Upload,
    /// Commands copy to it, and the host reads it.
    Readback,
}

/// What the layers of a texture hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `r16unorm`, which shaders write and the hardware interpolates.
    Filtered,
    /// `r32uint`, which shaders write and gather. A texel holds two 16-bit neighbours along z.
    Paired,
    /// `rgba32float`, which [`Command::Fill`] writes.
    Colours,
}

impl Format {
    /// The bytes in a texel.
    pub fn texel_bytes(self) -> u64 {
        match self {
            Self::Filtered => 2,
            Self::Paired => 4,
            Self::Colours => 16,
        }
    }
}

/// A device's own object behind a [`Buffer`], [`Texture`] or [`Program`].
#[derive(Clone)]
pub struct Native(Arc<dyn Any + Send + Sync>);

impl Native {
    /// Shares `object`, which is dropped with the last clone.
    pub fn new(object: impl Any + Send + Sync) -> Self {
        Self(Arc::new(object))
    }

    /// The object.
    ///
    /// # Panics
    /// If it is not a `T`.
    pub fn get<T: Any>(&self) -> &T {
        self.0.downcast_ref().expect("it was made by this device")
    }
}

/// Bytes on a device. Clones share them.
#[derive(Clone)]
pub struct Buffer {
    /// The device's own object.
    pub native: Native,
    /// Its size in bytes.
    pub len: u64,
}

/// Texels on a device. Clones share them.
#[derive(Clone)]
pub struct Texture {
    /// The device's own object.
    pub native: Native,
    /// Its width, height and number of layers.
    pub size: [u32; 3],
}

/// A compiled compute shader.
#[derive(Clone)]
pub struct Program {
    /// The device's own object.
    pub native: Native,
}

/// What a dispatch gives to one binding of its shader.
#[derive(Clone)]
#[allow(missing_docs, reason = "the variants describe the fields")]
pub enum Binding {
    /// `len` bytes of a buffer, from an `offset` that is a multiple of 256.
    Buffer { buffer: Buffer, offset: u64, len: u64 },
    /// A whole texture.
    Texture(Texture),
    /// The sampler that the shader's [`BindingKind`](crate::BindingKind) asks for.
    Sampler,
}

impl From<&Buffer> for Binding {
    fn from(buffer: &Buffer) -> Self {
        Self::Buffer { buffer: buffer.clone(), offset: 0, len: buffer.len }
    }
}

impl From<&Texture> for Binding {
    fn from(texture: &Texture) -> Self {
        Self::Texture(texture.clone())
    }
}

/// Some bytes of a copy between buffers. All three numbers are multiples of four.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// Its offset in the source.
    pub from: u64,
    /// Its offset in the target.
    pub to: u64,
    /// Its size.
    pub len: u64,
}

/// One step of a device's work.
#[allow(missing_docs, reason = "the variants describe the fields")]
pub enum Command {
    /// Copies pieces, which do not overlap, from one buffer to another.
    Copy { source: Buffer, target: Buffer, pieces: Vec<Piece> },
    /// Sets the first `len` bytes of a buffer to zero.
    Zero { buffer: Buffer, len: u64 },
    /// Fills a texture of [`Format::Colours`], whose rows are a multiple of 256 bytes, from an offset in a buffer.
    Fill { source: Buffer, offset: u64, target: Texture },
    /// Copies a texture into the first corner of one that is no smaller and has the same format.
    CopyTexture { source: Texture, target: Texture },
    /// Runs so many workgroups of a program. `bindings` are indexed by their numbers in the shader.
    Dispatch { program: Program, bindings: Vec<Binding>, groups: [u32; 3] },
}

/// An open device, and how much of its memory may be used.
#[derive(Clone)]
pub struct Gpu {
    /// The device.
    pub device: Arc<dyn Device>,
    /// The most bytes of its memory to use.
    pub budget: u64,
}

impl Gpu {
    /// `device`, of whose memory `allowed` bytes may be used; by default half.
    pub fn new(device: Arc<dyn Device>, allowed: Option<u64>) -> Self {
        let memory = device.facts().memory;
        Self { budget: allowed.unwrap_or(memory / 2), device }
    }

    /// Opens the first of `adapters` that works.
    ///
    /// # Errors
    /// That of the first, if none does.
    pub fn open_first(adapters: Vec<Adapter>, allowed: Option<u64>) -> Result<Self, GpuError> {
        let mut first_failure = None;
        for adapter in adapters {
            match (adapter.open)() {
                Ok(device) => return Ok(Self::new(device, allowed)),
                Err(error) => first_failure = first_failure.or(Some(error)),
            }
        }
        Err(first_failure.unwrap_or(GpuError::Unavailable("none was found".into())))
    }

    /// The same device with another budget.
    #[cfg(any(feature = "tvpredict", feature = "wavetree"))]
    pub(crate) fn with_budget(&self, budget: u64) -> Self {
        Self { device: self.device.clone(), budget }
    }

    /// The budget, or less if other programs have left less. Some is spared for the driver and the desktop.
    pub(crate) fn available(&self) -> u64 {
        let free = self.device.free_memory().map_or(u64::MAX, |free| free - free / 8);
        self.budget.min(free).min(self.device.facts().memory)
    }
}
