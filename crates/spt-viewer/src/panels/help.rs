//! What the pointer and the keys do.

use crate::session::Place;
use eframe::egui::{Grid, ScrollArea, Ui};

const TOPICS: [(&str, &[[&str; 2]]); 4] = [
    (
        "In 3D",
        &[
            ["Drag", "Turn the volume"],
            ["Right-drag, or Shift and drag", "Pan"],
            ["Wheel", "Zoom"],
            ["Double-click", "Centre on a point"],
            ["W A S D, Q E", "Move; with Shift, faster"],
            ["F", "Fly: a drag then looks around"],
            ["1, 2, 3", "Volume, maximum, surface"],
        ],
    ),
    (
        "In slices",
        &[
            ["4, 5", "One slice; all four views"],
            ["Wheel, Up, Down", "Step through the slices"],
            ["Ctrl and wheel, or pinch", "Zoom to the pointer"],
            ["Drag", "Pan"],
            ["Click", "Move the crosshair"],
            ["Drag a dot on the crosshair", "Tilt the other two planes"],
        ],
    ),
    ("In time", &[["Space", "Play or pause"], ["Left, Right, Home, End", "Step"]]),
    (
        "Anywhere",
        &[
            ["R", "Reset the view"],
            ["Ctrl+Z, Ctrl+Y", "Undo, redo"],
            ["Ctrl+S", "Save the picture and its scene"],
            ["Click a number", "Type another; or drag it"],
        ],
    ),
];

pub(super) fn show(ui: &mut Ui, place: Place) {
    ScrollArea::vertical().max_height(ui.ctx().content_rect().height() - 80.0).show(ui, |ui| {
        Grid::new("keys").spacing([24.0, 2.0]).show(ui, |ui| {
            let dropping = match place {
                Place::Window => ["Ctrl+O, or drop a file", "Open a volume or a scene"],
                Place::Page => ["Drop a scene file", "Show that view"],
            };
            let row = |ui: &mut Ui, texts: [&str; 2]| {
                texts.into_iter().for_each(|text| _ = ui.label(text));
                ui.end_row();
            };
            for (topic, rows) in TOPICS {
                ui.strong(topic);
                ui.end_row();
                rows.iter().for_each(|&texts| row(ui, texts));
            }
            row(ui, dropping);
        });
    });
    if ui.button("Close").clicked() {
        ui.close();
    }
}
