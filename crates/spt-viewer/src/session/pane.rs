//! One view's renderer, on a thread of its own, and its last picture.

use super::tasks::{Event, Reporter};
use crate::state::View;
use eframe::egui::{self, ColorImage, TextureHandle, TextureOptions};
use spt_volume::render::live::{FixedLook, Request, Status};
use spt_volume::{BackendOptions, Error, RenderOptions, Volume};
use std::sync::{Arc, Mutex, PoisonError, RwLock, mpsc};
use std::time::Duration;

/// How often the renderer is asked while a picture is unfinished.
const POLL: Duration = Duration::from_millis(2);

enum Order {
    /// With its number.
    Show(Box<Request>, u64),
    /// The bricks to draw, at first and whenever the volume has grown.
    Follow(Arc<FixedLook>),
}

/// What is known of a picture.
#[derive(Clone)]
pub(crate) struct Report {
    pub status: Status,
    pub took: Duration,
    pub backend: String,
}

struct Picture {
    image: ColorImage,
    report: Report,
    /// The number of the request that it answers.
    serial: u64,
}

/// What a pane draws with.
pub(super) struct Means {
    pub volume: Volume,
    pub source: Arc<FixedLook>,
    pub backend: BackendOptions,
    pub memory: u64,
    /// Each renderer holds this for reading, so that those of a new layout can wait for the memory of the last.
    pub layout: Arc<RwLock<()>>,
    pub last_layout: Arc<RwLock<()>>,
}

pub(super) struct Pane {
    pub view: View,
    /// The most pixels in a picture, which leaves most of the memory to bricks.
    pub most_pixels: usize,
    pub texture: Option<TextureHandle>,
    pub report: Option<Report>,
    orders: mpsc::Sender<Order>,
    /// Only the newest picture waits here.
    arrived: Arc<Mutex<Option<Picture>>>,
    asked: Option<Request>,
    serial: u64,
}

impl Pane {
    pub fn start(view: View, means: Means, reporter: &Reporter) -> Self {
        let (orders, received) = mpsc::channel();
        let _ = orders.send(Order::Follow(means.source.clone()));
        let most_pixels = (means.memory / 84).clamp(1 << 18, 3840 * 2160) as usize;
        let size = [2048, most_pixels.div_ceil(2048)];
        let options = RenderOptions { size, memory: means.memory, ..RenderOptions::default() };
        let arrived = Arc::default();
        let outbox = Arc::clone(&arrived);
        reporter.spawn(move |reporter| {
            drop(means.last_layout.write());
            let _in_use = means.layout.read();
            draw(reporter, &received, &outbox, &means, options)
        });
        Self { view, most_pixels, texture: None, report: None, orders, arrived, asked: None, serial: 0 }
    }

    pub fn follow(&self, source: Arc<FixedLook>) {
        // If the thread has gone, it has said why.
        let _ = self.orders.send(Order::Follow(source));
    }

    /// Asks for a picture, and returns whether it is another than the last.
    pub fn request(&mut self, request: &Request) -> bool {
        let is_new = self.asked.as_ref() != Some(request);
        if is_new {
            self.serial += 1;
            let _ = self.orders.send(Order::Show(Box::new(request.clone()), self.serial));
            self.asked = Some(request.clone());
            self.report.iter_mut().for_each(|report| report.status.is_finished = false);
        }
        is_new
    }

    pub fn take_picture(&mut self, context: &egui::Context) {
        let picture = self.arrived.lock().unwrap_or_else(PoisonError::into_inner).take();
        let Some(Picture { image, mut report, serial }) = picture else { return };
        report.status.is_finished &= serial == self.serial;
        self.report = Some(report);
        match &mut self.texture {
            Some(texture) => texture.set(image, TextureOptions::LINEAR),
            None => self.texture = Some(context.load_texture("picture", image, TextureOptions::LINEAR)),
        }
    }

    /// The step of the picture, if that is finished.
    pub fn finished_step(&self) -> Option<usize> {
        self.report.as_ref().filter(|report| report.status.is_finished).map(|report| report.status.step)
    }
}

/// Follows `orders` until the pane has gone.
fn draw(
    reporter: &Reporter,
    orders: &mpsc::Receiver<Order>,
    outbox: &Mutex<Option<Picture>>,
    means: &Means,
    options: RenderOptions,
) -> Result<(), Error> {
    let notices = reporter.clone();
    let mut renderer = means
        .volume
        .renderer_on(means.backend.clone(), options)?
        .with_notices(move |notice| notices.send(Event::Notice(notice.into())))
        .into_live();
    let mut serial = 0;
    loop {
        let first = match orders.recv_timeout(if renderer.is_idle() { Duration::MAX } else { POLL }) {
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
            first => first.ok(),
        };
        for order in first.into_iter().chain(orders.try_iter()) {
            match order {
                Order::Show(request, number) => {
                    renderer.request(*request);
                    serial = number;
                }
                Order::Follow(source) => renderer.follow(source),
            }
        }
        match renderer.poll() {
            Ok(None) => {}
            Ok(Some(picture)) => {
                let (height, width, _) = picture.image.dim();
                let image =
                    ColorImage::from_rgb([width, height], picture.image.as_slice().expect("standard layout"));
                let report = Report {
                    status: picture.status,
                    took: picture.took,
                    backend: renderer.backend_name().into(),
                };
                *outbox.lock().unwrap_or_else(PoisonError::into_inner) =
                    Some(Picture { image, report, serial });
                reporter.context.request_repaint();
            }
            Err(error) => reporter.send(Event::Failed(error.into())),
        }
    }
}
