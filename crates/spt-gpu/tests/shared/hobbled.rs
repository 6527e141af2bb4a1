//! A device with smaller limits than its own, which counts what it is asked and can be made to fail.

use spt_gpu::{
    Buffer, Command, Device, Facts, Format, Gpu, GpuError, Memory, Program, Shader, Submission, Texture,
};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub struct Hobbled {
    device: Arc<dyn Device>,
    facts: Facts,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// Calls that can fail, and the number of the first that does.
    pub calls: usize,
    pub lost_at: Option<usize>,
    /// Larger textures than this find no memory.
    pub most_texture_bytes: Option<u64>,
    pub free_memory: Option<u64>,
    /// Whether dispatches are dropped in silence.
    pub skips_dispatches: bool,
    /// What every submission claims to have taken.
    pub elapsed: Option<Duration>,
    /// The size in bytes of each texture of the pool that was made.
    pub textures: Vec<u64>,
    pub dispatches: usize,
    pub written_bytes: usize,
}

impl Hobbled {
    /// The tests' device, with its facts changed by `limit`.
    pub fn new(limit: impl FnOnce(&mut Facts)) -> Arc<Self> {
        let device = crate::gpu(None).device;
        let mut facts = device.facts().clone();
        limit(&mut facts);
        Arc::new(Self { device, facts, state: Mutex::default() })
    }

    pub fn gpu(self: &Arc<Self>) -> Gpu {
        Gpu::new(self.clone(), None)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn call(&self) -> Result<(), GpuError> {
        let mut state = self.state();
        state.calls += 1;
        match state.lost_at {
            Some(first) if state.calls > first => Err(GpuError::DeviceLost { task: "testing" }),
            _ => Ok(()),
        }
    }
}

struct Timed(Box<dyn Submission>, Option<Duration>);

impl Submission for Timed {
    fn is_done(&self) -> bool {
        self.0.is_done()
    }

    fn wait(self: Box<Self>) -> Result<Option<Duration>, GpuError> {
        Ok(self.1.or(self.0.wait()?))
    }
}

impl Device for Hobbled {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn free_memory(&self) -> Option<u64> {
        self.state().free_memory
    }

    fn buffer(&self, bytes: u64, memory: Memory) -> Result<Buffer, GpuError> {
        self.call().and_then(|()| self.device.buffer(bytes, memory))
    }

    fn texture(&self, format: Format, size: [u32; 3]) -> Result<Texture, GpuError> {
        self.call()?;
        if format != Format::Colours {
            let bytes = size.iter().map(|&side| u64::from(side)).product::<u64>() * format.texel_bytes();
            assert!(
                bytes <= self.facts.max_allocation && (0..3).all(|a| size[a] <= self.facts.max_pool_size[a])
            );
            if self.state().most_texture_bytes.is_some_and(|most| bytes > most) {
                return Err(GpuError::OutOfMemory { task: "testing" });
            }
            self.state().textures.push(bytes);
        }
        self.device.texture(format, size)
    }

    fn program(&self, shader: &Shader) -> Result<Program, GpuError> {
        self.call().and_then(|()| self.device.program(shader))
    }

    fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) {
        self.state().written_bytes += bytes.len();
        self.device.write(buffer, offset, bytes);
    }

    fn read(&self, buffer: &Buffer, reader: &mut dyn FnMut(&[u8])) -> Result<(), GpuError> {
        self.call().and_then(|()| self.device.read(buffer, reader))
    }

    unsafe fn submit(&self, mut commands: Vec<Command>) -> Result<Box<dyn Submission>, GpuError> {
        self.call()?;
        let mut state = self.state();
        let is_dispatch = |command: &Command| matches!(command, Command::Dispatch { .. });
        state.dispatches += commands.iter().filter(|command| is_dispatch(command)).count();
        commands.retain(|command| !(state.skips_dispatches && is_dispatch(command)));
        // SAFETY: they are the caller's commands, or fewer.
        Ok(Box::new(Timed(unsafe { self.device.submit(commands) }?, state.elapsed)))
    }
}
