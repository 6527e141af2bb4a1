//! A session in a window.

use crate::session::{Place, Session};
use crate::{ViewerError, ViewerOptions};
use eframe::egui::{Ui, ViewportBuilder, ViewportCommand, Visuals};
use spt_volume::{Error, Volume};

struct Window<'a> {
    session: Session,
    title: String,
    /// Where a failure goes if there has been no picture yet.
    fatal: &'a mut Option<Error>,
}

impl eframe::App for Window<'_> {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.session.ui(ui);
        if self.title != self.session.title() {
            self.title = self.session.title();
            ui.ctx().send_viewport_cmd(ViewportCommand::Title(self.title.clone()));
        }
        if let Some(error) = self.session.take_fatal() {
            *self.fatal = Some(error);
            ui.ctx().send_viewport_cmd(ViewportCommand::Close);
        }
    }

    fn clear_color(&self, _: &Visuals) -> [f32; 4] {
        [0.0, 0.0, 0.0, 1.0]
    }
}

/// Shows `volume` until the window is closed. Call it on the main thread, and at most once on some systems.
///
/// The work is done on the global rayon pool, of which the calling thread should not be a member.
///
/// # Errors
/// If there is no window to be had, or the back end, the scene or the memory does not allow a first picture.
pub fn view(volume: Volume, options: ViewerOptions) -> Result<(), ViewerError> {
    let size = options.size.map(|side| side as f32);
    let viewport = ViewportBuilder::default()
        .with_inner_size(size)
        .with_min_inner_size([480.0, 320.0])
        .with_app_id("spt");
    // An application that also uses eframe's wgpu renderer would otherwise turn that on here.
    let renderer = eframe::Renderer::Glow;
    let native = eframe::NativeOptions { viewport, renderer, dithering: false, ..Default::default() };
    let mut fatal = None;
    let create = |context: &eframe::CreationContext<'_>| {
        let session = Session::new(&context.egui_ctx, volume, options, Place::Window);
        Ok(Box::new(Window { session, title: String::new(), fatal: &mut fatal }) as _)
    };
    eframe::run_native("spt", native, Box::new(create))
        .map_err(|error| ViewerError::Window(error.to_string()))?;
    fatal.map_or(Ok(()), |error| Err(error.into()))
}
