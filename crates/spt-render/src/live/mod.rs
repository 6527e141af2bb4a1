//! Pictures that never wait for I/O: coarse bricks are drawn first, and finer ones as they arrive.
//!
//! A [`Planner`] reads and plans on threads of its own. Its owner says what it wants to see, hands it a
//! [`Backend`](crate::Backend) to bring up to date, and marches the latest [`Drawing`] with the camera as it is by then.
//! A [`Renderer`] does all that for a window, and spaces rays out while things move.
//!
//! ```
//! use spt_core::{ArraySource, SourceBricks};
//! use spt_render::live::{Planner, Request};
//! use spt_render::{CpuBackend, Scene};
//!
//! let ramp = ndarray::Array3::from_shape_fn((40, 40, 40), |(z, y, x)| (x + y + z) as u8);
//! let source = std::sync::Arc::new(SourceBricks::new(ArraySource::volume(ramp)?, 1 << 20)?);
//! let mut backend = CpuBackend::new();
//! let size = [64, 48];
//! let mut planner = Planner::new(source, &mut backend, size, 64 << 20)?;
//! let request = Request::new(Scene::default(), 0, size);
//! // An application does this once for each of its frames.
//! loop {
//!     planner.request(&request)?;
//!     planner.update(&mut backend, u64::MAX)?;
//!     let Some(drawing) = planner.drawing() else { continue };
//!     let image = drawing.march(&mut backend)?;
//!     if drawing.status.is_finished {
//!         assert!(image[[24, 32, 1]] > 0);
//!         break;
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod drawing;
mod enlarge;
mod fallbacks;
mod fixed_look;
mod planner;
mod playback;
mod renderer;
mod request;
mod uploads;
mod worker;

pub use drawing::Drawing;
pub use fixed_look::FixedLook;
pub use planner::Planner;
pub use playback::{Pace, Playback};
pub use renderer::{Picture, Renderer};
pub use request::{Request, Status};
