//! The row of buttons at the top.

use super::copy_button;
use crate::session::{Action, Output};
use crate::state::{State, Tool, View};
use eframe::egui::{Button, Ui};

pub(crate) struct Toolbar<'a> {
    pub can_open: bool,
    pub is_saving: bool,
    /// The command that makes what was last saved again.
    pub saved_command: Option<&'a str>,
    pub shows_panel: bool,
}

impl Toolbar<'_> {
    pub fn show(&mut self, ui: &mut Ui, state: &mut State) -> Option<Action> {
        let mut action = None;
        ui.add_space(3.0);
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing.x = 4.0;
            if self.can_open && ui.button("Open").on_hover_text("Ctrl+O, or drop a file").clicked() {
                action = Some(Action::Browse);
            }
            if ui.button("Variables").on_hover_text("Show others of the file's, or compute one").clicked() {
                action = Some(Action::ListVariables);
            }
            ui.menu_button("Save", |ui| action = self.save_menu(ui, state));
            if ui.add_enabled(state.can_undo(), Button::new("Undo")).on_hover_text("Ctrl+Z").clicked() {
                state.undo();
            }
            if ui.add_enabled(state.can_redo(), Button::new("Redo")).on_hover_text("Ctrl+Y").clicked() {
                state.redo();
            }
            gap(ui);
            layouts(ui, state);
            gap(ui);
            for (tool, name, use_) in [
                (Tool::Ruler, "Ruler", "Click two points to measure between them"),
                (Tool::Clip, "Clip", "Drag the handles to cut parts away"),
            ] {
                if ui.selectable_label(state.tool == tool, name).on_hover_text(use_).clicked() {
                    state.tool = if state.tool == tool { Tool::Crosshair } else { tool };
                    state.ruler.clear();
                }
            }
            gap(ui);
            ui.toggle_value(&mut self.shows_panel, "Settings")
                .on_hover_text("Layers, colours, labels and more");
            if ui.button("Help").on_hover_text("H").clicked() {
                action = Some(Action::Help);
            }
        });
        ui.add_space(1.0);
        action
    }

    fn save_menu(&self, ui: &mut Ui, state: &State) -> Option<Action> {
        if self.is_saving {
            return ui.button("Stop saving").clicked().then_some(Action::StopSaving);
        }
        let movie =
            "Through the key frames if there are any, else through the steps, else once round the volume";
        let outputs = [
            (Output::Picture, "Picture and scene", format!("Ctrl+S. Of the {} view.", state.active.name())),
            (Output::Movie("mp4"), "Movie as MP4", format!("{movie}. It needs ffmpeg.")),
            (Output::Movie("apng"), "Movie as animated PNG", movie.into()),
        ];
        let mut action = None;
        for (output, name, meaning) in outputs {
            action =
                ui.button(name).on_hover_text(meaning).clicked().then_some(Action::Save(output)).or(action);
        }
        if let Some(command) = self.saved_command {
            ui.separator();
            copy_button(ui, "Copy the command for the last one", command);
        }
        action
    }
}

fn gap(ui: &mut Ui) {
    ui.add_space(6.0);
}

fn layouts(ui: &mut Ui, state: &mut State) {
    for view in [View::Volume, View::Slice(2), View::Slice(1), View::Slice(0)] {
        let meaning = if view == View::Volume { "The volume alone" } else { "One slice alone" };
        if ui.selectable_label(state.views() == [view], view.name()).on_hover_text(meaning).clicked() {
            state.show_alone(view);
        }
    }
    ui.toggle_value(&mut state.shows_all, "All four")
        .on_hover_text("5. Three linked slices beside the volume");
}
