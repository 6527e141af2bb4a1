//! The thread that owns the renderer, and hands its pictures to the window.

use crate::tasks::{Event, Picture, Reporter};
use eframe::egui::ColorImage;
use spt_volume::render::live::{FixedLook, Request};
use spt_volume::{BackendOptions, Error, RenderOptions, Volume};
use std::sync::{Arc, mpsc};
use std::time::Duration;

/// How often the renderer is asked while a picture is unfinished.
const POLL: Duration = Duration::from_millis(2);

pub(crate) enum Order {
    Show(Box<Request>),
    /// The bricks to draw, at first and whenever the volume has grown.
    Follow(Arc<FixedLook>),
}

/// Follows `orders` until the window has closed.
pub(crate) fn run(
    reporter: &Reporter,
    orders: &mpsc::Receiver<Order>,
    volume: &Volume,
    backend: BackendOptions,
    options: RenderOptions,
) -> Result<(), Error> {
    let notices = reporter.clone();
    let mut renderer = volume
        .renderer_on(backend, options)?
        .with_notices(move |notice| notices.send(Event::Notice(notice.into())))
        .into_live();
    loop {
        let first = match orders.recv_timeout(if renderer.is_idle() { Duration::MAX } else { POLL }) {
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
            first => first.ok(),
        };
        for order in first.into_iter().chain(orders.try_iter()) {
            match order {
                Order::Show(request) => renderer.request(*request),
                Order::Follow(source) => renderer.follow(source),
            }
        }
        match renderer.poll() {
            Ok(None) => {}
            Ok(Some(picture)) => {
                let (height, width, _) = picture.image.dim();
                reporter.send(Event::Picture(Picture {
                    image: ColorImage::from_rgb(
                        [width, height],
                        picture.image.as_slice().expect("standard layout"),
                    ),
                    status: picture.status,
                    took: picture.took,
                    backend: renderer.backend_name().into(),
                }));
            }
            Err(error) => reporter.send(Event::Failed(error.into())),
        }
    }
}
