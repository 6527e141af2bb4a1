//! The keys that work anywhere. `panels/help.rs` lists them.

use super::{Action, Output};
use crate::state::{State, View};
use eframe::egui::{Key, Modifiers, Ui};
use spt_volume::core::BrickSource;
use spt_volume::render::Mode;
use std::time::Instant;

/// Acts on the keys, and returns what they ask of the session.
pub(super) fn act(ui: &Ui, state: &mut State) -> Option<Action> {
    let is_free = ui.memory(|memory| memory.focused().is_none() && memory.top_modal_layer().is_none());
    let with = |modifiers, key| {
        if is_free { ui.input_mut(|input| input.count_and_consume_key(modifiers, key)) } else { 0 }
    };
    let pressed = |key| with(Modifiers::NONE, key);

    let playback = &mut state.playback;
    let last = state.source.info().steps - 1;
    playback.step =
        (playback.step + pressed(Key::ArrowRight)).saturating_sub(pressed(Key::ArrowLeft)).min(last);
    for (key, step) in [(Key::Home, 0), (Key::End, last)] {
        (0..pressed(key)).for_each(|_| playback.step = step);
    }
    if pressed(Key::Space) % 2 == 1 && last > 0 {
        playback.toggle(Instant::now());
    }

    let layers = pressed(Key::ArrowUp) as f64 - pressed(Key::ArrowDown) as f64;
    if layers != 0.0 {
        let source = state.source.clone();
        let space = state.space_of(&source);
        state.slices.step(state.slice_axis, layers, &space);
    }
    for (key, mode) in [(Key::Num1, Mode::Composite), (Key::Num2, Mode::Mip), (Key::Num3, Mode::Iso)] {
        (0..pressed(key)).for_each(|_| state.set_mode(mode));
    }
    (0..pressed(Key::Num4)).for_each(|_| state.show_alone(View::Slice(state.slice_axis)));
    state.shows_all ^= pressed(Key::Num5) % 2 == 1;
    (0..pressed(Key::R)).for_each(|_| state.reset_views());
    state.is_flying ^= pressed(Key::F) % 2 == 1;

    // A match ignores Shift, so the keys with it come first.
    let redoings = with(Modifiers::COMMAND | Modifiers::SHIFT, Key::Z) + with(Modifiers::COMMAND, Key::Y);
    (0..redoings).for_each(|_| state.redo());
    (0..with(Modifiers::COMMAND, Key::Z)).for_each(|_| state.undo());

    let wants_help = pressed(Key::H) + pressed(Key::F1) + pressed(Key::Questionmark) > 0;
    let wants_opening = with(Modifiers::COMMAND, Key::O) > 0;
    let wants_saving = ui.input_mut(|input| {
        let wants_saving = input.consume_key(Modifiers::COMMAND, Key::S);
        state.is_in_shortcut =
            wants_saving || input.modifiers.command || (state.is_in_shortcut && !input.keys_down.is_empty());
        wants_saving
    });
    let action = wants_saving.then_some(Action::Save(Output::Picture));
    action.or(wants_help.then_some(Action::Help)).or(wants_opening.then_some(Action::Browse))
}
