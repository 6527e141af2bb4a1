//! The thread that runs a session for whichever page is connected.

use super::accessibility::Controls;
use super::flow::Flow;
use super::input::{Input, Screen};
use super::overlay::{Overlay, Painted};
use super::pictures::SentPicture;
use super::update::{DownloadPart, Summary, Update};
use crate::ViewerOptions;
use crate::session::{Place, Session};
use eframe::egui::epaint::Primitive;
use eframe::egui::{
    self, ColorImage, CursorIcon, Event, FullOutput, ImageData, OutputCommand, RawInput, Rect, TextureId,
};
use spt_volume::{Error, Volume};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{Read, Seek};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// The least time between two frames.
const FRAME: Duration = Duration::from_millis(16);
/// A page that has sent so many inputs, and has shown none of the answers, is disconnected.
const MOST_INPUTS: usize = 4096;
const DOWNLOAD_PART: u64 = 64 << 10;

pub(super) enum Command {
    Connect { number: u64, outbox: mpsc::SyncSender<Vec<u8>> },
    Input { number: u64, input: Input },
    Disconnect { number: u64 },
    Repaint(Instant),
    Stop,
}

/// A page, and what it has been sent.
struct Page {
    number: u64,
    outbox: mpsc::SyncSender<Vec<u8>>,
    flow: Flow,
    screen: Option<Screen>,
    inputs: VecDeque<Input>,
    modifiers: egui::Modifiers,
    summary: Summary,
    sent_summary: Summary,
    overlay: Overlay,
    controls: Controls,
    pictures: BTreeMap<u64, SentPicture>,
}

pub(super) struct Runner {
    context: egui::Context,
    session: Session,
    textures: HashMap<TextureId, Arc<ColorImage>>,
    page: Option<Page>,
    /// For the next pass.
    events: Vec<Event>,
    started: Instant,
    last_frame: Instant,
    repaint_at: Option<Instant>,
    /// Whether the last frame asked for another at once, as when controls are still moving into place.
    is_unfinished: bool,
}

impl Runner {
    pub fn new(volume: Volume, options: ViewerOptions, waker: mpsc::Sender<Command>) -> Self {
        let context = egui::Context::default();
        context.enable_accesskit();
        // The browser zooms the page itself.
        context.options_mut(|options| options.zoom_with_keyboard = false);
        context.set_request_repaint_callback(move |request| {
            if let Some(time) = Instant::now().checked_add(request.delay) {
                let _ = waker.send(Command::Repaint(time));
            }
        });
        let session = Session::new(&context, volume, options, Place::Page);
        // Each frame of an animation would have to be sent.
        context.all_styles_mut(|style| {
            style.animation_time = 0.0;
            style.visuals.text_cursor.blink = false;
        });
        Self {
            context,
            session,
            textures: HashMap::new(),
            page: None,
            events: Vec::new(),
            started: Instant::now(),
            last_frame: Instant::now(),
            repaint_at: None,
            is_unfinished: false,
        }
    }

    pub fn run(mut self, commands: &mpsc::Receiver<Command>) -> Result<(), Error> {
        /// How often a session that nobody sees takes up what its tasks have reported.
        const IDLE: Duration = Duration::from_millis(250);
        loop {
            let due = [self.frame_due(), self.background_due()].into_iter().flatten().min();
            let wait = due.map_or(IDLE, |due| due.saturating_duration_since(Instant::now()));
            for command in commands.recv_timeout(wait).into_iter().chain(commands.try_iter()) {
                if let Command::Stop = command {
                    self.dismiss(Some("The viewer has been closed.".into()));
                    return Ok(());
                }
                self.obey(command);
            }
            self.session.take_events();
            if let Some(error) = self.session.take_fatal() {
                self.dismiss(Some(error.to_string()));
                return Err(error);
            }
            let is_due = |due: Option<Instant>| due.is_some_and(|due| due <= Instant::now());
            if is_due(self.frame_due()) {
                self.send_frame();
            }
            if is_due(self.background_due()) {
                self.send_background();
            }
        }
    }

    fn obey(&mut self, command: Command) {
        let connected = self.page.as_ref().map(|page| page.number);
        match command {
            Command::Connect { number, outbox } => {
                self.dismiss(Some("The viewer is now shown somewhere else.".into()));
                self.page = Some(Page::new(number, outbox));
            }
            Command::Input { number, input } if connected == Some(number) => {
                if !self.page.as_mut().is_some_and(|page| page.take(input)) {
                    self.dismiss(None);
                }
            }
            Command::Disconnect { number } if connected == Some(number) => self.dismiss(None),
            Command::Repaint(time) => self.repaint_at = Some(self.repaint_at.unwrap_or(time).min(time)),
            Command::Input { .. } | Command::Disconnect { .. } | Command::Stop => {}
        }
    }

    /// Lets go of the page. One that is given a `farewell` does not reconnect by itself.
    fn dismiss(&mut self, farewell: Option<String>) {
        let Some(page) = self.page.take() else { return };
        if farewell.is_some() {
            let _ = page.outbox.try_send(Update { farewell, ..Update::default() }.to_message());
        }
        // It will never say that the keys and buttons that were down have been let go.
        let (keys, pointer) = self.context.input(|input| (input.keys_down.clone(), input.pointer.clone()));
        let released = keys.into_iter().map(|key| Input::Key { name: key.name().into(), is_down: false });
        let egui::Pos2 { x, y } = pointer.latest_pos().unwrap_or_default();
        let buttons = (0..3).filter(|_| pointer.any_down());
        let released = released.chain(buttons.map(|button| Input::Button { x, y, button, is_down: false }));
        self.events.extend(released.filter_map(|input| input.into_event(&mut egui::Modifiers::default())));
        self.events.extend([Event::ModifiersChanged(egui::Modifiers::NONE), Event::PointerGone]);
        self.events.dedup();
        self.events.truncate(MOST_INPUTS);
        // The next page gets the whole of a download.
        drop(self.session.downloads.front_mut().map(|download| download.file.rewind()));
    }

    fn frame_due(&self) -> Option<Instant> {
        let page = self.page.as_ref().filter(|page| page.screen.is_some() && page.flow.has_room())?;
        let wanted = if page.inputs.is_empty() { self.repaint_at? } else { self.last_frame };
        Some(wanted.max(self.last_frame + FRAME))
    }

    fn background_due(&self) -> Option<Instant> {
        let page = self.page.as_ref().filter(|page| page.flow.has_background_room())?;
        let bands = page.pictures.values().filter_map(SentPicture::due).filter(|_| self.session.is_settled());
        bands.chain(self.session.downloads.front().map(|_| self.started)).min()
    }

    fn pass(&mut self, screen: Screen) -> FullOutput {
        let [width, height] = screen.size().map(|side| side as f32 / screen.scale());
        let mut input = RawInput {
            screen_rect: Some(Rect::from_min_size(egui::Pos2::ZERO, egui::vec2(width, height))),
            max_texture_side: Some(8192),
            time: Some(self.started.elapsed().as_secs_f64()),
            events: std::mem::take(&mut self.events),
            ..RawInput::default()
        };
        input.viewports.entry(input.viewport_id).or_default().native_pixels_per_point = Some(screen.scale());
        self.context.run_ui(input, |ui| self.session.ui(ui))
    }

    /// Runs the controls on all that `page` has sent, and returns what they show after that.
    fn run_inputs(&mut self, page: &mut Page, screen: Screen) -> FullOutput {
        let mut output = FullOutput::default();
        while let Some(input) = page.inputs.pop_front() {
            page.summary.handled += 1;
            let needs_own_pass = input.needs_own_pass();
            if needs_own_pass && !self.events.is_empty() {
                output.append(self.pass(screen));
            }
            if let Input::Scene { text } = &input {
                self.session.load_scene(text);
            }
            self.events.extend(input.into_event(&mut page.modifiers));
            if needs_own_pass {
                output.append(self.pass(screen));
            }
        }
        let last = self.pass(screen);
        self.is_unfinished = last.viewport_output.values().any(|viewport| viewport.repaint_delay.is_zero());
        output.append(last);
        output
    }

    /// Returns whether texels that triangles use may have changed, apart from those of pictures.
    fn take_textures(&mut self, output: &mut FullOutput, pictures: &[TextureId]) -> bool {
        let mut is_replaced = false;
        for (id, deltas) in output.textures_delta.set.drain() {
            for delta in deltas {
                let ImageData::Color(image) = delta.image;
                if let Some(([left, top], whole)) = delta.pos.zip(self.textures.get_mut(&id)) {
                    let width = whole.width();
                    let rows = Arc::make_mut(whole).pixels_mut().chunks_mut(width).skip(top);
                    for (row, part) in rows.zip(image.pixels().chunks(image.width().max(1))) {
                        row[left..][..part.len()].copy_from_slice(part);
                    }
                } else {
                    is_replaced |= !pictures.contains(&id);
                    self.textures.insert(id, image);
                }
            }
        }
        self.textures.retain(|id, _| !output.textures_delta.free.contains(id));
        output.textures_delta.clear();
        is_replaced
    }

    fn send_frame(&mut self) {
        let Some(screen) = self.page.as_ref().and_then(|page| page.screen) else { return };
        let Some(mut page) = self.page.take() else { return };
        self.last_frame = Instant::now();
        self.repaint_at = None;
        let mut output = self.run_inputs(&mut page, screen);
        let pictures = self.session.textures();
        if self.take_textures(&mut output, &pictures) {
            page.overlay = Overlay::default();
        }

        let mut update = Update::default();
        let scale = output.pixels_per_point;
        let primitives = self.context.tessellate(output.shapes, scale);
        let mut meshes = Vec::new();
        page.summary.places.clear();
        for clipped in &primitives {
            let Primitive::Mesh(mesh) = &clipped.primitive else { continue };
            let Some(texture) = self.textures.get(&mesh.texture_id) else { continue };
            match mesh.texture_id {
                TextureId::Managed(id) if pictures.contains(&mesh.texture_id) => {
                    page.place_picture(id, texture, mesh.calc_bounds() * scale, &mut update);
                }
                _ => meshes.push(Painted { mesh, clip: clipped.clip_rect, texture }),
            }
        }
        page.pictures.retain(|id, _| page.summary.places.contains_key(id));
        page.overlay.update(&meshes, screen.size(), scale, &mut update);

        let platform = output.platform_output;
        update.controls =
            platform.accesskit_update.map(|tree| page.controls.update(&tree)).unwrap_or_default();
        update.copy = platform.commands.into_iter().find_map(|command| match command {
            OutputCommand::CopyText(text) => Some(text),
            _ => None,
        });
        page.summary.cursor = css_cursor(platform.cursor_icon);
        page.summary.title = self.session.title();
        self.page = Some(page);
        self.send(update);
    }

    /// Sends the next part of a download, or else of a finished picture.
    fn send_background(&mut self) {
        let Some(page) = &mut self.page else { return };
        let mut update = Update::default();
        if let Some(download) = self.session.downloads.front_mut() {
            match (&mut download.file).take(DOWNLOAD_PART).read_to_end(&mut update.bytes) {
                Ok(length) => {
                    let is_last = (length as u64) < DOWNLOAD_PART;
                    update.download = Some(DownloadPart { name: download.name.clone(), is_last });
                    self.session.downloads.drain(..usize::from(is_last));
                }
                Err(error) => {
                    let farewell = format!("{} could not be read: {error}", download.name);
                    self.session.downloads.pop_front();
                    return self.dismiss(Some(farewell));
                }
            }
        } else if let Some(picture) = page.pictures.values_mut().find(|picture| picture.due().is_some()) {
            picture.add_band(&mut update);
        }
        self.send(update);
    }

    fn send(&mut self, mut update: Update) {
        let Some(page) = &mut self.page else { return };
        let is_exact = page.pictures.values().all(|picture| picture.due().is_none());
        page.summary.is_settled = self.session.is_settled() && is_exact && !self.is_unfinished;
        if page.sent_summary != page.summary {
            page.sent_summary = page.summary.clone();
            update.summary = Some(page.summary.clone());
        }
        if !update.is_empty() {
            let message = update.to_message();
            page.flow.note_sent(message.len());
            if page.outbox.try_send(message).is_err() {
                self.dismiss(None);
            }
        }
    }
}

impl Page {
    fn new(number: u64, outbox: mpsc::SyncSender<Vec<u8>>) -> Self {
        Self {
            number,
            outbox,
            flow: Flow::default(),
            screen: None,
            inputs: VecDeque::new(),
            modifiers: egui::Modifiers::NONE,
            summary: Summary::default(),
            sent_summary: Summary::default(),
            overlay: Overlay::default(),
            controls: Controls::default(),
            pictures: BTreeMap::new(),
        }
    }

    /// Returns whether there was room for `input`.
    fn take(&mut self, input: Input) -> bool {
        match input {
            Input::Shown => self.flow.note_shown(),
            Input::Screen(screen) => {
                self.screen = Some(screen);
                self.inputs.push_back(input);
            }
            input => self.inputs.push_back(input),
        }
        self.inputs.len() < MOST_INPUTS
    }

    fn place_picture(&mut self, id: u64, image: &Arc<ColorImage>, pixels: Rect, update: &mut Update) {
        let place = [pixels.left(), pixels.top(), pixels.width(), pixels.height()];
        self.summary.places.insert(id, place.map(|length| length.round() as usize));
        if !self.pictures.get(&id).is_some_and(|sent| Arc::ptr_eq(&sent.image, image)) {
            self.pictures.insert(id, SentPicture::start(id, image.clone(), update));
        }
    }
}

fn css_cursor(icon: CursorIcon) -> &'static str {
    match icon {
        CursorIcon::Crosshair => "crosshair",
        CursorIcon::Grab => "grab",
        CursorIcon::Grabbing => "grabbing",
        CursorIcon::PointingHand => "pointer",
        CursorIcon::ResizeHorizontal | CursorIcon::ResizeEast | CursorIcon::ResizeWest => "ew-resize",
        CursorIcon::Text => "text",
        _ => "default",
    }
}
