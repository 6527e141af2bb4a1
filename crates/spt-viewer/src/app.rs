//! The window: what it has been told, and what it asks for next.

use crate::render_thread::{self, Order};
use crate::state::State;
use crate::tasks::{self, Event, Picture, Question, Reporter};
use crate::{ViewerOptions, canvas, panels};
use eframe::egui::{
    self, CentralPanel, Key, Modifiers, Panel, TextureHandle, TextureOptions, Ui, ViewportCommand,
};
use spt_volume::core::{BrickSource, Budget, Claim};
use spt_volume::render::live::{FixedLook, Request, Status};
use spt_volume::render::{Mode, Picked};
use spt_volume::{Error, RenderOptions, Volume};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// The width of the controls, and the heights of the two bars.
const PANEL: f32 = 320.0;
const BARS: [f32; 2] = [36.0, 26.0];

/// The picture on the screen.
pub(crate) struct Shown {
    texture: TextureHandle,
    pub status: Status,
    pub took: Duration,
    pub backend: String,
}

/// The last thing that the user should know.
pub(crate) enum Notice {
    Done(String),
    Failed(String),
}

pub(crate) struct App<'a> {
    options: ViewerOptions,
    drawing_memory: u64,
    saving_memory: u64,
    reporter: Reporter,
    events: mpsc::Receiver<Event>,
    /// Until the volume's statistics have been read there is neither.
    state: Option<(State, mpsc::Sender<Order>)>,
    questions: mpsc::Sender<Question>,
    asked: Option<Request>,
    shown: Option<Shown>,
    /// The pixel under the pointer, and what it shows once that is known.
    pointed: Option<([usize; 2], Option<Picked>)>,
    notice: Option<Notice>,
    /// The command that makes the last saved picture again.
    saved_command: Option<String>,
    saving: Option<JoinHandle<()>>,
    /// Where a failure goes if there has been no picture yet.
    fatal: &'a mut Option<Error>,
    _window: Arc<()>,
}

impl<'a> App<'a> {
    pub fn new(
        context: &egui::Context,
        volume: Volume,
        options: ViewerOptions,
        fatal: &'a mut Option<Error>,
    ) -> Self {
        panels::set_style(context);
        let (sender, events) = mpsc::channel();
        let (questions, received) = mpsc::channel();
        let window = Arc::new(());
        let reporter = Reporter { events: sender, context: context.clone(), window: Arc::downgrade(&window) };
        let scene = options.scene.clone();
        reporter.spawn(move |reporter| tasks::follow(reporter, volume, &scene));
        reporter.spawn(move |reporter| tasks::answer(reporter, &received));
        context.send_viewport_cmd(ViewportCommand::Title(format!("{} - spt", options.name)));
        let claims = [Claim::new("the window's pictures", 2), Claim::new("a saved picture", 1)];
        let grants = Budget::new("the viewer", options.memory).share(claims).expect("no claim has a floor");
        Self {
            options,
            drawing_memory: grants[0].bytes(),
            saving_memory: grants[1].bytes(),
            reporter,
            events,
            state: None,
            questions,
            asked: None,
            shown: None,
            pointed: None,
            notice: None,
            saved_command: None,
            saving: None,
            fatal,
            _window: window,
        }
    }

    /// The most pixels in a picture, which leaves most of the memory to bricks.
    fn most_pixels(&self) -> usize {
        (self.options.memory / 128).clamp(1 << 18, 3840 * 2160) as usize
    }

    fn take_source(&mut self, volume: Volume, source: Arc<FixedLook>, size: [usize; 2]) -> Result<(), Error> {
        if let Some((state, orders)) = &mut self.state {
            // Whoever was at the newest step stays there.
            if state.playback.step + 1 == state.source.info().steps && !state.playback.is_playing() {
                state.playback.step = source.info().steps - 1;
            }
            state.volume = volume;
            state.source = source.clone();
            let _ = orders.send(Order::Follow(source));
            return Ok(());
        }
        let (orders, received) = mpsc::channel();
        let _ = orders.send(Order::Follow(source.clone()));
        self.state = Some((State::new(volume.clone(), source, &self.options, size)?, orders));
        let backend = self.options.backend.clone();
        let largest = [2048, self.most_pixels().div_ceil(2048)];
        let options =
            RenderOptions { size: largest, memory: self.drawing_memory, ..RenderOptions::default() };
        self.reporter
            .spawn(move |reporter| render_thread::run(reporter, &received, &volume, backend, options));
        Ok(())
    }

    fn take_picture(&mut self, context: &egui::Context, Picture { image, status, took, backend }: Picture) {
        let texture = match self.shown.take() {
            Some(Shown { mut texture, .. }) => {
                texture.set(image, TextureOptions::LINEAR);
                texture
            }
            None => context.load_texture("picture", image, TextureOptions::LINEAR),
        };
        self.shown = Some(Shown { texture, status, took, backend });
    }

    fn handle(&mut self, context: &egui::Context, event: Event, size: [usize; 2]) {
        match event {
            Event::Source(volume, source) => self
                .take_source(volume, source, size)
                .unwrap_or_else(|error| self.handle(context, Event::Failed(error), size)),
            Event::Picture(picture) => self.take_picture(context, picture),
            Event::Picked(pixel, picked) => {
                self.pointed.iter_mut().filter(|own| own.0 == pixel).for_each(|own| own.1 = picked.clone())
            }
            Event::Saved(path, command) => {
                self.notice = Some(Notice::Done(format!("Saved {} and its scene", path.display())));
                self.saved_command = Some(command);
            }
            Event::Notice(text) => self.notice = Some(Notice::Done(text)),
            Event::Failed(error) if self.shown.is_none() => {
                *self.fatal = Some(error);
                context.send_viewport_cmd(ViewportCommand::Close);
            }
            Event::Failed(error) => self.notice = Some(Notice::Failed(error.to_string())),
        }
    }

    fn save(&mut self) {
        let Some((state, _)) =
            self.state.as_ref().filter(|_| self.saving.as_ref().is_none_or(JoinHandle::is_finished))
        else {
            return;
        };
        let volume = state.volume.clone();
        let scene = state.to_save();
        let accuracy = state.accuracy.clone();
        let options = self.options.clone();
        let memory = self.saving_memory;
        let save =
            move |reporter: &Reporter| tasks::save(reporter, &volume, &scene, accuracy, &options, memory);
        self.saving = Some(self.reporter.spawn(save));
        self.notice = Some(Notice::Done("Saving…".into()));
    }
}

/// Acts on the keys, and returns whether a picture is to be saved.
fn shortcuts(ui: &Ui, state: &mut State) -> bool {
    let is_free = ui.memory(|memory| memory.focused().is_none());
    let pressed = |key| {
        if is_free { ui.input_mut(|input| input.count_and_consume_key(Modifiers::NONE, key)) } else { 0 }
    };
    let playback = &mut state.playback;
    let last = state.source.info().steps - 1;
    playback.step =
        (playback.step + pressed(Key::ArrowRight)).saturating_sub(pressed(Key::ArrowLeft)).min(last);
    playback.step = if pressed(Key::Home) > 0 {
        0
    } else if pressed(Key::End) > 0 {
        last
    } else {
        playback.step
    };
    if pressed(Key::Space) % 2 == 1 && last > 0 {
        playback.toggle(Instant::now());
    }
    for (key, mode) in [
        (Key::Num1, Mode::Composite),
        (Key::Num2, Mode::Mip),
        (Key::Num3, Mode::Iso),
        (Key::Num4, Mode::Slice),
    ] {
        (0..pressed(key)).for_each(|_| state.set_mode(mode));
    }
    (0..pressed(Key::R)).for_each(|_| state.reframe(None));
    state.is_flying ^= pressed(Key::F) % 2 == 1;
    ui.input_mut(|input| {
        let wants_saving = input.consume_key(Modifiers::COMMAND, Key::S);
        state.is_in_shortcut =
            wants_saving || input.modifiers.command || (state.is_in_shortcut && !input.keys_down.is_empty());
        wants_saving
    })
}

impl eframe::App for App<'_> {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        let context = ui.ctx().clone();
        let most_pixels = self.most_pixels();
        let room = (ui.available_size() - egui::vec2(PANEL, BARS[0] + BARS[1])).max(egui::Vec2::ONE);
        while let Ok(event) = self.events.try_recv() {
            self.handle(&context, event, [room.x as usize, room.y as usize]);
        }
        let Some((state, orders)) = &mut self.state else {
            CentralPanel::default().show(ui, |ui| {
                ui.centered_and_justified(|ui| ui.label(format!("Reading {}…", self.options.name)))
            });
            return;
        };

        let mut wants_saving = shortcuts(ui, state);
        let finished =
            self.shown.as_ref().filter(|shown| shown.status.is_finished).map(|shown| shown.status.step);
        if let Some(wait) = state.playback.advance(Instant::now(), state.source.info().steps, finished) {
            context.request_repaint_after(wait);
        }
        let picked = self.pointed.as_ref().and_then(|(_, picked)| picked.as_ref());
        Panel::right("controls").exact_size(PANEL).resizable(false).show(ui, |ui| {
            wants_saving |=
                panels::controls(ui, state, &self.options.arguments, self.saved_command.as_deref());
        });
        Panel::bottom("status").exact_size(BARS[1]).resizable(false).show(ui, |ui| {
            panels::status(ui, state, self.shown.as_ref(), picked, &mut self.notice);
        });
        if state.source.info().steps > 1 {
            let step = self.shown.as_ref().map(|shown| shown.status.step);
            Panel::bottom("time")
                .exact_size(BARS[0])
                .resizable(false)
                .show(ui, |ui| panels::time(ui, state, step));
        }
        let pixel = CentralPanel::no_frame().show(ui, |ui| {
            state.size = canvas::size_in(ui, most_pixels);
            canvas::show(ui, state, self.shown.as_ref().map(|shown| &shown.texture), picked)
        });

        if let Err(error) = state.settle() {
            self.notice = Some(Notice::Failed(error.to_string()));
        }
        let request = state.request();
        if self.asked.as_ref() != Some(&request) {
            // If the render thread has gone, it has said why.
            let _ = orders.send(Order::Show(Box::new(request.clone())));
            self.shown.iter_mut().for_each(|shown| shown.status.is_finished = false);
            self.asked = Some(request.clone());
            self.pointed = None;
            context.request_repaint();
        }
        match pixel.inner.filter(|_| !state.playback.is_playing()) {
            Some(pixel) if self.pointed.as_ref().is_some_and(|own| own.0 == pixel) => {}
            Some(pixel) => {
                self.pointed = Some((pixel, self.pointed.take().and_then(|(_, picked)| picked)));
                let _ = self.questions.send(Question { source: state.source.clone(), request, pixel });
            }
            None => self.pointed = None,
        }
        if wants_saving {
            self.save();
        }
    }

    fn clear_color(&self, _: &egui::Visuals) -> [f32; 4] {
        [0.0, 0.0, 0.0, 1.0]
    }
}

/// A picture that is being saved is finished first.
impl Drop for App<'_> {
    fn drop(&mut self) {
        drop(self.saving.take().map(JoinHandle::join));
    }
}
