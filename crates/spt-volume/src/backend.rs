//! Choosing what marches the rays.

use crate::Error;
#[cfg(feature = "gpu")]
use crate::fallback::Fallback;
#[cfg(feature = "gpu")]
use spt_gpu::{Adapter, Gpu, GpuBackend, GpuChoice, GpuError};
use spt_render::{Backend, CpuBackend};

/// Which back end to render on.
///
/// ```
/// use spt_volume::{BackendChoice, BackendOptions};
///
/// let cpu = BackendOptions { choice: BackendChoice::Cpu, ..BackendOptions::default() };
/// assert!(cpu.open()?.name().starts_with("CPU"));
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BackendChoice {
    /// A GPU if there is one that is worth starting, else the CPU. If a GPU fails the next takes over, and after the
    /// last the CPU. A renderer tells of that through [`Renderer::with_notices`](spt_render::Renderer::with_notices).
    #[default]
    Automatic,
    /// The SIMD ray caster, on the caller's rayon pool.
    Cpu,
    /// A Vulkan device, even a software driver.
    #[cfg(feature = "vulkan")]
    Vulkan,
    /// A device of wgpu's, even a software driver.
    #[cfg(feature = "wgpu")]
    Wgpu,
}

/// How to start a back end.
///
/// ```
/// let options = spt_volume::BackendOptions { gpu_memory: Some(2 << 30), ..Default::default() };
/// println!("drawing on {}", options.open()?.name());
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BackendOptions {
    /// Which.
    pub choice: BackendChoice,
    /// Which GPU. Nothing takes over from one that is picked by its index or its name.
    #[cfg(feature = "gpu")]
    pub gpu: GpuChoice,
    /// The most bytes of a device's memory to use; by default half.
    pub gpu_memory: Option<u64>,
    /// About how many samples the rays of all frames will take, if that is known. The automatic choice leaves a job to
    /// the CPU if it would be done before a GPU has started.
    pub samples: Option<f64>,
}

impl BackendOptions {
    /// Starts the back end.
    ///
    /// # Errors
    /// If a GPU or its API is asked for by name, and is not there.
    pub fn open(&self) -> Result<Box<dyn Backend>, Error> {
        #[cfg(feature = "gpu")]
        return self.on_gpu(|gpu| Ok(Box::new(GpuBackend::on(gpu.clone()))));
        #[cfg(not(feature = "gpu"))]
        Ok(Box::new(CpuBackend::new()))
    }
}

#[cfg(feature = "gpu")]
impl BackendOptions {
    /// The back end that `make` makes on the chosen device, or the CPU's if that is to be used.
    pub(crate) fn on_gpu(
        &self,
        mut make: impl FnMut(&Gpu) -> Result<Box<dyn Backend>, GpuError>,
    ) -> Result<Box<dyn Backend>, Error> {
        // Not the caller's threads, on which a picture must not depend.
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let found = match self.choice {
            BackendChoice::Cpu => return Ok(Box::new(CpuBackend::new())),
            #[cfg(feature = "vulkan")]
            BackendChoice::Vulkan => spt_vulkan::adapters(spt_vulkan::DeviceChoice::Any, None),
            #[cfg(feature = "wgpu")]
            BackendChoice::Wgpu => spt_wgpu::adapters(true),
            BackendChoice::Automatic if self.gpu.is_explicit() => hardware(),
            BackendChoice::Automatic if self.is_tiny(threads) => return Ok(Box::new(CpuBackend::new())),
            BackendChoice::Automatic => {
                return Ok(Box::new(match hardware().and_then(|found| self.gpu.order(found)) {
                    Ok(mut found) => {
                        found.retain(|adapter| !adapter.facts.is_weaker_than_cpu(threads));
                        Fallback::new(found, self.gpu_memory, &mut make)
                    }
                    Err(GpuError::Unavailable(_)) if !spt_gpu::has_gpu() => Fallback::on_cpu(None),
                    Err(cause) => Fallback::on_cpu(Some(cause)),
                }));
            }
        };
        let opened = found.and_then(|found| make(&Gpu::open_first(self.gpu.order(found)?, self.gpu_memory)?));
        Ok(opened.map_err(spt_render::RenderError::from)?)
    }

    /// These options with the GPU that they open named, so that nothing can take its place. `None` if they open the CPU
    /// or a software driver.
    ///
    /// # Errors
    /// As [`BackendOptions::open`].
    pub fn pinned_to_hardware(&self) -> Result<Option<Self>, Error> {
        let mut name = None;
        self.on_gpu(|gpu| {
            let backend = GpuBackend::on(gpu.clone());
            name = backend.is_hardware().then(|| backend.name().to_owned());
            Ok(Box::new(backend))
        })?;
        let pinned = |name| if self.gpu.is_explicit() { self.gpu.clone() } else { GpuChoice::Name(name) };
        Ok(name.map(|name| Self { gpu: pinned(name), ..self.clone() }))
    }

    /// Whether so many `threads` would be done before a GPU has started.
    fn is_tiny(&self, threads: usize) -> bool {
        /// What a thread takes in the time that a driver needs to start and to compile a shader.
        const SAMPLES_A_THREAD: f64 = 1.5e8;
        self.samples.is_some_and(|samples| samples < SAMPLES_A_THREAD * threads as f64)
    }
}

/// The machine's GPUs: through Vulkan, or through wgpu if that finds none.
#[cfg(feature = "gpu")]
fn hardware() -> Result<Vec<Adapter>, GpuError> {
    #[cfg(feature = "vulkan")]
    let found = spt_vulkan::adapters(spt_vulkan::DeviceChoice::Hardware, None);
    #[cfg(not(feature = "vulkan"))]
    let found = Err(GpuError::Unavailable("none was found".into()));
    // On Linux wgpu has only Vulkan to try.
    #[cfg(all(feature = "wgpu", not(all(feature = "vulkan", target_os = "linux"))))]
    let found = found.or_else(|_: GpuError| spt_wgpu::adapters(false));
    found
}
