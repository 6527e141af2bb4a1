//! The viewer itself, which a window, a page and a notebook all drive: what it has been told, and what it asks for next.

mod keys;
mod pane;
mod saving;
mod screen;
mod tasks;

pub(crate) use pane::Report;
pub(crate) use saving::Output;
pub(crate) use tasks::Series;

use crate::state::{Earlier, State};
use crate::{ViewerOptions, commands, panels};
use eframe::egui::{self, TextureId};
use pane::Pane;
use saving::{Download, Saved, Saving};
use spt_volume::core::{BrickSource, Budget, Claim};
use spt_volume::render::live::FixedLook;
use spt_volume::render::{Annotations, Picked, RenderError};
use spt_volume::{DataSet, Error, ErrorKind, Scene, Volume};
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock, mpsc};
use std::thread::JoinHandle;
use tasks::{Event, Pixel, Probe, Question, Reporter};

/// Where the user is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Window,
    /// Perhaps on another machine. It can name no file, and what it saves is downloaded.
    Page,
}

/// The last thing that the user should know.
pub(crate) enum Notice {
    Done(String),
    Failed(String),
}

/// What the controls ask of the session, besides changing the state.
#[derive(Clone, PartialEq)]
pub(crate) enum Action {
    Save(Output),
    StopSaving,
    /// Shows the files that can be opened.
    Browse,
    /// A volume, or a scene file.
    Open(PathBuf),
    ListVariables,
    Reopen(Box<DataSet>),
    Help,
}

/// A task that goes on for as long as this is kept.
struct Task {
    thread: JoinHandle<()>,
    wanted: Option<Arc<()>>,
}

/// One volume, and the threads that read it.
struct Shown {
    reporter: Reporter,
    events: mpsc::Receiver<Event>,
    questions: mpsc::Sender<Question>,
    /// There is none until the volume's statistics have been read.
    state: Option<State>,
    /// That of other variables of the same files, which is carried on meanwhile.
    earlier: Option<Earlier>,
    panes: Vec<Pane>,
    /// The pixel under the pointer, and what it shows once that is known.
    pointed: Option<Pixel>,
    picked: Option<Picked>,
    plotting: Option<(Probe, Task)>,
    series: Option<Series>,
    _interest: Arc<()>,
}

impl Shown {
    fn start(context: &egui::Context, volume: Volume, scene: Scene) -> Self {
        let (sender, events) = mpsc::channel();
        let (questions, received) = mpsc::channel();
        let interest = Arc::new(());
        let reporter =
            Reporter { events: sender, context: context.clone(), interest: Arc::downgrade(&interest) };
        reporter.spawn(move |reporter| tasks::follow(reporter, volume, &scene));
        reporter.spawn(move |reporter| tasks::answer(reporter, &received));
        Self {
            reporter,
            events,
            questions,
            state: None,
            earlier: None,
            panes: Vec::new(),
            pointed: None,
            picked: None,
            plotting: None,
            series: None,
            _interest: interest,
        }
    }
}

pub(crate) struct Session {
    /// Those of the volume that is shown.
    options: ViewerOptions,
    place: Place,
    /// That of each volume that is opened.
    volume_budget: u64,
    drawing_memory: u64,
    saving_memory: u64,
    shown: Shown,
    /// What the renderers of the panes hold while they have their memory.
    layout: Arc<RwLock<()>>,
    dialog: Option<panels::Dialog>,
    /// Whether the side panel is shown, if the user has said.
    shows_panel: Option<bool>,
    notice: Option<Notice>,
    saving: Option<Task>,
    last_saved: Option<Saved>,
    pub downloads: VecDeque<Download>,
    /// Until there has been a picture, a failure ends the session.
    has_drawn: bool,
    fatal: Option<Error>,
}

impl Session {
    pub fn new(context: &egui::Context, volume: Volume, options: ViewerOptions, place: Place) -> Self {
        panels::set_style(context);
        let claims = [Claim::new("the viewer's pictures", 2), Claim::new("a saved picture", 1)];
        let grants = Budget::new("the viewer", options.memory).share(claims).expect("no claim has a floor");
        Self {
            place,
            volume_budget: volume.budget(),
            drawing_memory: grants[0].bytes(),
            saving_memory: grants[1].bytes(),
            shown: Shown::start(context, volume, options.scene.clone()),
            options,
            layout: Arc::default(),
            dialog: None,
            shows_panel: None,
            notice: None,
            saving: None,
            last_saved: None,
            downloads: VecDeque::new(),
            has_drawn: false,
            fatal: None,
        }
    }

    pub fn title(&self) -> String {
        format!("{} - spt", self.options.name)
    }

    /// Those of the pictures.
    pub fn textures(&self) -> Vec<TextureId> {
        self.shown.panes.iter().filter_map(|pane| Some(pane.texture.as_ref()?.id())).collect()
    }

    /// Whether the pictures are finished, and will stay as they are.
    pub fn is_settled(&self) -> bool {
        let is_still = |state: &State| !state.playback.is_playing() && state.preview_start.is_none();
        let panes = &self.shown.panes;
        self.shown.state.as_ref().is_some_and(is_still)
            && !panes.is_empty()
            && panes.iter().all(|pane| pane.finished_step().is_some())
    }

    /// Why no picture could be drawn at all.
    pub fn take_fatal(&mut self) -> Option<Error> {
        self.fatal.take()
    }

    /// Takes up what the tasks have reported.
    pub fn take_events(&mut self) {
        while let Ok(event) = self.shown.events.try_recv() {
            match event {
                Event::Source(volume, source) => {
                    self.take_source(volume, source).unwrap_or_else(|error| self.fail(error.into()));
                }
                Event::Opened(volume, path) => self.show_another(volume, &path),
                Event::Picked(pixel, picked) if self.shown.pointed == Some(pixel) => {
                    self.shown.picked = picked
                }
                Event::Picked(..) => {}
                Event::Variables(offered) => {
                    let variables =
                        self.shown.state.as_ref().map(|state| panels::Variables::new(&state.volume, offered));
                    self.dialog = variables.map(Box::new).map(panels::Dialog::Variables);
                }
                Event::Reopened(volume) => self.show_variables(volume),
                Event::Plotted(series) => self.shown.series = Some(series),
                Event::Saved(mut saved) => {
                    self.notice = Some(Notice::Done(format!("Saved {} and its scene", saved.path.display())));
                    self.downloads.extend(saved.downloads.drain(..));
                    self.last_saved = Some(saved);
                }
                Event::Notice(text) => self.notice = Some(Notice::Done(text)),
                Event::Failed(error) => self.fail(error),
            }
        }
    }

    fn fail(&mut self, error: Error) {
        if let Some(panels::Dialog::Variables(variables)) = &mut self.dialog {
            variables.failure = Some(error.to_string());
        }
        match error.kind() {
            _ if !self.has_drawn => self.fatal = Some(error),
            ErrorKind::Cancelled => self.notice = Some(Notice::Done("Stopped".into())),
            _ => self.notice = Some(Notice::Failed(error.to_string())),
        }
    }

    fn take_source(&mut self, volume: Volume, source: Arc<FixedLook>) -> Result<(), RenderError> {
        let Some(state) = &mut self.shown.state else {
            let state = self.shown.state.insert(State::new(volume, source, &self.options)?);
            self.shown.earlier.take().into_iter().for_each(|earlier| state.carry_on(earlier));
            return Ok(());
        };
        // Whoever was at the newest step stays there.
        if state.playback.step + 1 == state.source.info().steps && !state.playback.is_playing() {
            state.playback.step = source.info().steps - 1;
        }
        self.shown.panes.iter().for_each(|pane| pane.follow(source.clone()));
        state.volume = volume;
        state.source = source;
        Ok(())
    }

    fn show_another(&mut self, volume: Volume, path: &Path) {
        let annotations = Annotations { time: volume.info().steps > 1, ..Annotations::labels() };
        let location = spt_volume::io::name_of(path);
        self.options = ViewerOptions {
            name: Path::new(&location)
                .file_name()
                .map_or(location.clone(), |name| name.display().to_string()),
            arguments: vec![if location.starts_with('-') { format!("./{location}") } else { location }],
            scene: Scene { annotations, ..Scene::default() },
            step: 0,
            accuracy: Default::default(),
            ..self.options.clone()
        };
        self.notice = volume.notes().into_iter().next().map(Notice::Done);
        self.shown = Shown::start(&self.shown.reporter.context, volume, self.options.scene.clone());
    }

    fn show_variables(&mut self, volume: Volume) {
        let Some(state) = self.shown.state.take() else { return };
        self.options.arguments = commands::with_variables(&self.options.arguments, &volume.data_set());
        self.options.scene = Scene { annotations: state.scene.annotations.clone(), ..Scene::default() };
        self.options.step = state.playback.step;
        // Tolerances are in the units of the channels that they were for.
        self.options.accuracy = Default::default();
        self.dialog = None;
        self.notice = None;
        self.shown = Shown::start(&self.shown.reporter.context, volume, self.options.scene.clone());
        self.shown.earlier = Some(state.into_earlier());
    }

    /// Does `task` with the volume on a thread of its own, and reports what it returns.
    fn with_volume(&self, task: impl FnOnce(&Volume) -> Result<Event, Error> + Send + 'static) {
        if let Some(volume) = self.shown.state.as_ref().map(|state| state.volume.clone()) {
            self.shown.reporter.spawn(move |reporter| task(&volume).map(|event| reporter.send(event)));
        }
    }

    /// Shows the scene that the page has sent as `text`, which is empty if a file of another kind was dropped.
    pub fn load_scene(&mut self, text: &str) {
        if text.is_empty() {
            let why =
                "Only a scene can be dropped here. Start the viewer beside the data to open another volume.";
            self.notice = Some(Notice::Failed(why.into()));
        } else {
            self.take_scene(Scene::from_json(text));
        }
    }

    fn take_scene(&mut self, scene: Result<Scene, RenderError>) {
        let Some(state) = &mut self.shown.state else { return };
        match scene.and_then(|scene| state.load(&scene).map(|()| scene.defaults)) {
            Ok(defaults) => {
                state.playback.step =
                    defaults.time.unwrap_or(state.playback.step).min(state.source.info().steps - 1);
                self.notice = None;
            }
            Err(error) => self.notice = Some(Notice::Failed(error.to_string())),
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Save(output) => self.save(output).unwrap_or_else(|error| self.fail(error.into())),
            Action::StopSaving => self.saving.iter_mut().for_each(|saving| saving.wanted = None),
            Action::ListVariables => self.with_volume(|volume| volume.variables().map(Event::Variables)),
            Action::Reopen(data_set) => {
                self.with_volume(move |volume| volume.reopened(&data_set).map(Event::Reopened))
            }
            Action::Help => self.dialog = Some(panels::Dialog::Help),
            Action::Browse | Action::Open(_) if self.place == Place::Page => {}
            Action::Browse => {
                self.dialog = Some(panels::Dialog::Open(panels::Browser::new(&self.options.folder)))
            }
            Action::Open(path) if path.extension().is_some_and(|kind| kind == "json") => {
                self.take_scene(Scene::load(path))
            }
            Action::Open(path) => {
                self.notice = Some(Notice::Done(format!("Opening {}…", spt_volume::io::name_of(&path))));
                let budget = self.volume_budget;
                self.shown.reporter.spawn(move |reporter| {
                    reporter.send(Event::Opened(Volume::open_within(&path, budget)?, path));
                    Ok(())
                });
            }
        }
    }

    fn is_saving(&self) -> bool {
        self.saving.as_ref().is_some_and(|saving| !saving.thread.is_finished())
    }

    fn save(&mut self, output: Output) -> Result<(), RenderError> {
        let Some(state) = self.shown.state.as_ref().filter(|_| !self.is_saving()) else { return Ok(()) };
        let wanted = Arc::new(());
        let saving = Saving {
            output,
            place: self.place,
            view: state.active,
            volume: state.volume.clone(),
            scene: state.to_save()?,
            accuracy: state.accuracy.clone(),
            options: self.options.clone(),
            memory: self.saving_memory,
            number: self
                .last_saved
                .as_ref()
                .filter(|_| self.place == Place::Page)
                .map_or(0, |saved| saved.number)
                + 1,
            wanted: Arc::downgrade(&wanted),
        };
        let thread = self.shown.reporter.spawn(move |reporter| saving.run(reporter));
        self.saving = Some(Task { thread, wanted: Some(wanted) });
        self.notice = Some(Notice::Done("Saving…".into()));
        Ok(())
    }
}

/// A picture that is being saved is finished first, and a movie is given up tidily.
impl Drop for Session {
    fn drop(&mut self) {
        if let Some(Task { thread, wanted }) = self.saving.take() {
            drop(wanted);
            drop(thread.join());
        }
    }
}
