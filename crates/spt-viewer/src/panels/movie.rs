//! The key frames of a movie.

use super::number;
use crate::state::{FRAMES_A_SECOND, State, View};
use eframe::egui::{Button, Ui};
use spt_volume::render::KeyFrame;
use std::time::Instant;

/// Two seconds of a movie.
const APART: usize = 2 * FRAMES_A_SECOND as usize;

pub(super) fn key_frames(ui: &mut Ui, state: &mut State) {
    let camera = state.navigator(View::Volume).map(|navigator| navigator.camera());
    let time = (state.volume.info().steps > 1).then_some(state.playback.step as f64);
    let mut visited = None;
    let scene = &mut state.scene;
    let mut removed = None;
    for index in 0..scene.key_frames.len() {
        let earliest = index.checked_sub(1).map_or(0, |before| scene.key_frames[before].frame + 1);
        let latest = scene.key_frames.get(index + 1).map_or(1 << 20, |after| after.frame - 1);
        ui.horizontal(|ui| {
            ui.add(number(&mut scene.key_frames[index].frame).range(earliest..=latest).prefix("frame "));
            if ui.button("Go there").clicked() {
                scene.camera = scene.key_frames[index].camera.or(scene.camera);
                visited = Some(scene.key_frames[index].frame);
            }
            removed = ui.button("Remove").clicked().then_some(index).or(removed);
        });
    }
    if let Some(index) = removed {
        scene.key_frames.remove(index);
    }
    ui.horizontal(|ui| {
        let add = ui
            .button("Add this view")
            .on_hover_text("A saved movie passes through the camera and the step of each key frame");
        if let Some(camera) = camera.filter(|_| add.clicked()) {
            let frame = scene.key_frames.last().map_or(0, |last| last.frame + APART);
            scene.key_frames.push(KeyFrame { frame, camera, time, ..KeyFrame::default() });
        }
        let verb = if state.preview_start.is_some() { "Stop" } else { "Preview" };
        if ui.add_enabled(scene.key_frames.len() > 1, Button::new(verb)).clicked() {
            state.preview_start = state.preview_start.xor(Some(Instant::now()));
        }
    });
    visited.into_iter().for_each(|frame| state.go_to_time_of(frame));
}
