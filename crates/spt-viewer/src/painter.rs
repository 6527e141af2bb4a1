//! The thread that owns the back end and makes the pictures.

use crate::errands::{Event, Reporter};
use crate::surveyed::Surveyed;
use eframe::egui::ColorImage;
use spt_volume::render::live::{Planner, Request, Status};
use spt_volume::{BackendOptions, Error};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// While things move, pictures are made so small that they take about this long.
const FRAME_TIME: Duration = Duration::from_millis(40);
/// After so long with no change, the picture is made at its full size.
const SETTLING: Duration = Duration::from_millis(150);
/// How often the planner is looked at while a picture is unfinished.
const POLL: Duration = Duration::from_millis(2);

pub(crate) enum Order {
    Show(Box<Request>),
    Follow(Arc<Surveyed>),
}

pub(crate) struct Picture {
    pub image: ColorImage,
    /// It is finished only at its full size.
    pub status: Status,
    pub took: Duration,
    pub backend: String,
}

/// The size at which `pixels_a_second` make a picture in time, in steps of √2 so that it does not flutter.
fn affordable(size: [usize; 2], pixels_a_second: f64) -> [usize; 2] {
    let excess = (size[0] * size[1]) as f64 / (pixels_a_second * FRAME_TIME.as_secs_f64());
    let shrink = excess.log2().round().clamp(0.0, 6.0).exp2().sqrt();
    size.map(|side| ((side as f64 / shrink).round() as usize).max(1))
}

/// Follows `orders` until the window has closed. `largest` is the size that room is made for.
pub(crate) fn paint(
    reporter: &Reporter,
    source: Arc<Surveyed>,
    orders: &mpsc::Receiver<Order>,
    (backend, memory, largest): (BackendOptions, u64, [usize; 2]),
) -> Result<(), Error> {
    let mut backend = backend.open()?;
    let mut planner = Planner::new(source, &mut *backend, largest, memory)?;
    let (mut wanted, mut asked, mut changed) = (None::<Request>, None, Instant::now());
    let (mut is_idle, mut pixels_a_second) = (true, f64::INFINITY);
    loop {
        let first = match orders.recv_timeout(if is_idle { Duration::MAX } else { POLL }) {
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
            first => first.ok(),
        };
        for order in first.into_iter().chain(orders.try_iter()) {
            match order {
                Order::Show(request) => (wanted, changed, is_idle) = (Some(*request), Instant::now(), false),
                Order::Follow(source) => planner.follow(source),
            }
        }
        let Some(mut request) = wanted.clone().filter(|_| !is_idle) else { continue };
        let (full_size, is_patient) = (request.size, request.patience.is_none());
        if changed.elapsed() < SETTLING && !is_patient {
            request.size = affordable(full_size, pixels_a_second);
        }
        let mut step = || {
            planner.request(&request)?;
            let (has_moved, is_new) =
                (asked.as_ref() != Some(&request), planner.update(&mut *backend, 256 << 20)?);
            // The last plan is drawn again for a new camera, but not for another step or other colours.
            let is_turned = asked
                .replace(request.clone())
                .is_some_and(|old: Request| old.scene.camera != request.scene.camera);
            let Some(drawing) = planner.drawing().filter(|_| is_new || (has_moved && is_turned)) else {
                return Ok(false);
            };
            let started = Instant::now();
            let image = drawing.march(&mut *backend)?;
            let (took, mut status) = (started.elapsed(), drawing.status);
            pixels_a_second = (request.size[0] * request.size[1]) as f64 / took.as_secs_f64().max(1e-4);
            status.is_finished &= request.size == full_size;
            let image = ColorImage::from_rgb(request.size, image.as_slice().expect("standard layout"));
            reporter.send(Event::Picture(Picture { image, status, took, backend: backend.name().into() }));
            Ok::<_, Error>(status.is_finished)
        };
        is_idle = step().unwrap_or_else(|error| {
            reporter.send(Event::Failed(error));
            true
        });
    }
}
