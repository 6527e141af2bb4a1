//! One frame of a session: where its bars, panel and pictures go, and what they ask for.

use super::pane::{Means, Pane};
use super::tasks::{self, Pixel, Probe, Question};
use super::{Action, Notice, Place, Session, Task, keys};
use crate::canvas::{self, Contents};
use crate::panels::{self, Toolbar};
use crate::state::View;
use eframe::egui::{CentralPanel, Panel, Ui};
use spt_volume::core::{BrickSource, Budget, Claim};
use spt_volume::{BackendChoice, BackendOptions};
use std::sync::Arc;
use std::time::{Duration, Instant};

const PANEL_WIDTH: f32 = 320.0;
/// A narrower viewer starts with its side panel hidden.
const ROOM_FOR_PANEL: f32 = 800.0;
const STATUS_HEIGHT: f32 = 26.0;
const TIME_HEIGHT: f32 = 36.0;
const PLOT_HEIGHT: f32 = 130.0;

impl Session {
    pub fn ui(&mut self, ui: &mut Ui) {
        self.take_events();
        for pane in &mut self.shown.panes {
            pane.take_picture(ui.ctx());
            self.has_drawn |= pane.texture.is_some();
        }
        let dropped = ui.input(|input| input.raw.dropped_files.first().map(|file| file.path().to_owned()));
        let mut actions = Vec::from_iter(dropped.map(Action::Open));
        actions.extend(panels::dialog(ui.ctx(), &mut self.dialog, self.place));
        if let Some(state) = &mut self.shown.state {
            actions.extend(keys::act(ui, state));
            self.play(ui);
            actions.extend(self.controls(ui));
            self.start_panes();
            let pixel = CentralPanel::no_frame().show(ui, |ui| self.pictures(ui)).inner;
            self.ask(ui, pixel);
        } else {
            let text = match &self.notice {
                Some(Notice::Failed(why)) => why.clone(),
                _ => format!("Reading {}…", self.options.name),
            };
            CentralPanel::default().show(ui, |ui| ui.centered_and_justified(|ui| ui.label(text)));
        }
        for action in actions {
            self.act(action);
            ui.ctx().request_repaint();
        }
    }

    fn play(&mut self, ui: &Ui) {
        let Some(state) = &mut self.shown.state else { return };
        let step = Some(state.playback.step);
        let finished = step.filter(|_| self.shown.panes.iter().all(|pane| pane.finished_step() == step));
        if let Some(wait) = state.playback.advance(Instant::now(), state.source.info().steps, finished) {
            ui.ctx().request_repaint_after(wait);
        }
        if state.preview_start.is_some() {
            ui.ctx().request_repaint();
        }
    }

    fn controls(&mut self, ui: &mut Ui) -> Option<Action> {
        let is_saving = self.is_saving();
        let shown = &mut self.shown;
        let state = shown.state.as_mut()?;
        let had_panel = self.shows_panel.unwrap_or(ui.available_width() >= ROOM_FOR_PANEL);
        let mut toolbar = Toolbar {
            can_open: self.place == Place::Window,
            is_saving,
            saved_command: self.last_saved.as_ref().map(|saved| &*saved.command),
            shows_panel: had_panel,
        };
        let action = Panel::top("tools").resizable(false).show(ui, |ui| toolbar.show(ui, state)).inner;
        if toolbar.shows_panel != had_panel {
            self.shows_panel = Some(!had_panel);
        }

        let active = shown.panes.iter().find(|pane| pane.view == state.active);
        // The line must not say that all is finished while any picture is not.
        let told = shown.panes.iter().find(|pane| pane.finished_step().is_none()).or(active);
        Panel::bottom("status").exact_size(STATUS_HEIGHT).resizable(false).show(ui, |ui| {
            let report = told.and_then(|pane| pane.report.as_ref());
            panels::status(ui, state, report, shown.picked.as_ref(), &mut self.notice);
        });
        if state.source.info().steps > 1 {
            let step = active.and_then(|pane| Some(pane.report.as_ref()?.status.step));
            Panel::bottom("time")
                .exact_size(TIME_HEIGHT)
                .resizable(false)
                .show(ui, |ui| panels::time(ui, state, step));
        }
        if toolbar.shows_panel {
            let panel = Panel::right("controls").exact_size(PANEL_WIDTH).resizable(false);
            panel.show(ui, |ui| panels::controls(ui, state, &self.options.arguments));
        }
        if state.shows_plot {
            let panel = Panel::bottom("plot").exact_size(PLOT_HEIGHT).resizable(false);
            panel.show(ui, |ui| panels::plot(ui, state, shown.series.as_ref()));
        }
        action
    }

    /// Gives each view that is shown a renderer, with its share of the memory.
    fn start_panes(&mut self) {
        let shown = &mut self.shown;
        let Some(state) = &shown.state else { return };
        if shown.panes.iter().map(|pane| pane.view).eq(state.views()) {
            return;
        }
        shown.panes.clear();
        let claims = [Claim::new("the 3D view", 3), Claim::new("slices", 3)];
        let grants =
            Budget::new("four views", self.drawing_memory).share(claims).expect("no claim has a floor");
        let last_layout = std::mem::take(&mut self.layout);
        for view in state.views() {
            let mut means = Means {
                volume: state.volume.clone(),
                source: state.source.clone(),
                backend: self.options.backend.clone(),
                memory: if state.shows_all { grants[0].bytes() } else { self.drawing_memory },
                layout: self.layout.clone(),
                last_layout: last_layout.clone(),
            };
            // A slice is little work, and the GPU's memory is then all for the 3D view.
            if state.shows_all && view != View::Volume {
                means.backend = BackendOptions { choice: BackendChoice::Cpu, ..BackendOptions::default() };
                means.memory = grants[1].bytes() / 3;
            }
            shown.panes.push(Pane::start(view, means, &shown.reporter));
        }
    }

    /// Returns the pixel at which the pointer rests.
    fn pictures(&mut self, ui: &mut Ui) -> Option<Pixel> {
        let shown = &mut self.shown;
        let state = shown.state.as_mut()?;
        let mut pointed = None;
        for ((view, rect), pane) in canvas::layout(ui.max_rect(), state).into_iter().zip(&shown.panes) {
            let contents = Contents {
                texture: pane.texture.as_ref(),
                picked: shown
                    .picked
                    .as_ref()
                    .filter(|_| shown.pointed.is_some_and(|pixel| pixel.view == view)),
                most_pixels: pane.most_pixels,
            };
            pointed =
                canvas::show(ui, rect, view, state, &contents).map(|place| Pixel { view, place }).or(pointed);
        }
        pointed
    }

    /// Asks for the pictures, the values under the `pointer` and the plot that the state now calls for.
    fn ask(&mut self, ui: &Ui, pointer: Option<Pixel>) {
        let shown = &mut self.shown;
        let Some(state) = &mut shown.state else { return };
        if let Err(error) = state.settle() {
            self.notice = Some(Notice::Failed(error.to_string()));
            ui.ctx().request_repaint();
        }
        // A drag is one step to undo, however it pauses.
        if !ui.input(|input| input.pointer.any_down()) && state.remember(ui.input(|input| input.time)) {
            ui.ctx().request_repaint_after(Duration::from_millis(200));
        }
        let is_dragging = ui.input(|input| input.pointer.any_down() && input.pointer.is_decidedly_dragging());
        let is_at_rest = !is_dragging && state.preview_start.is_none();
        for pane in &mut shown.panes {
            let Some(mut request) = state.request(pane.view) else { continue };
            request.scene.shadows &= is_at_rest;
            if pane.request(&request) {
                shown.pointed = None;
                shown.picked = None;
                ui.ctx().request_repaint();
            }
        }

        let pointer = pointer.filter(|_| !state.playback.is_playing() && state.preview_start.is_none());
        if std::mem::replace(&mut shown.pointed, pointer) != pointer {
            match pointer.and_then(|pixel| Some((pixel, state.request(pixel.view)?))) {
                Some((pixel, request)) => {
                    _ = shown.questions.send(Question { source: state.source.clone(), request, pixel })
                }
                None => shown.picked = None,
            }
        }

        let voxel = state.slices.cursor.to_array().map(|index| index.round() as usize);
        let probe = state.shows_plot.then_some(Probe {
            voxel,
            channel: state.channel,
            steps: state.source.info().steps,
        });
        if let Some((_, task)) = shown.plotting.as_mut().filter(|(own, _)| Some(*own) != probe) {
            // One plot is read at a time, so a drag of the crosshair starts no crowd of threads.
            task.wanted = None;
            ui.ctx().request_repaint_after(Duration::from_millis(50));
        }
        shown.plotting.take_if(|(_, task)| task.wanted.is_none() && task.thread.is_finished());
        if let Some(probe) = probe.filter(|_| shown.plotting.is_none()) {
            let wanted = Arc::new(());
            let interest = Arc::downgrade(&wanted);
            let volume = state.volume.clone();
            let thread =
                shown.reporter.spawn(move |reporter| tasks::plot(reporter, &volume, probe, &interest));
            shown.plotting = Some((probe, Task { thread, wanted: Some(wanted) }));
        }
    }
}
