//! The look of a layer of segments.

use super::layers::eye;
use super::{slider, swatch};
use eframe::egui::{Label, ScrollArea, Ui};
use spt_volume::core::Channel;
use spt_volume::render::{ChannelStyle, SegmentStyle, segment_colour};

/// Changes `style`, which came to `resolved`.
pub(super) fn show(
    ui: &mut Ui,
    channel: &Channel,
    style: &mut ChannelStyle,
    resolved: &SegmentStyle,
    is_sliced: bool,
) {
    let mut own = style.segments.clone().unwrap_or_default();
    let mut amount = |name: &str, shown: Option<f64>, most: f64| {
        let mut value = shown?;
        ui.add(slider(&mut value, 0.0..=most).max_decimals(2).text(name)).changed().then_some(value)
    };
    if is_sliced {
        own.fill = amount("Fill", resolved.fill, 1.0).or(own.fill);
        own.outline = amount("Edge", resolved.outline, 8.0).or(own.outline);
    } else {
        own.opacity = amount("Opacity", resolved.opacity, 1.0).or(own.opacity);
    }

    let listed = channel.segments().map(|segments| &segments.listed);
    let named: Vec<_> = listed.into_iter().flatten().filter(|(id, _)| **id != 0).collect();
    ScrollArea::vertical().max_height(170.0).auto_shrink([false, true]).show_rows(
        ui,
        20.0,
        named.len(),
        |ui, rows| {
            for &(&id, segment) in &named[rows] {
                let name = format!("{id} {}", segment.name);
                ui.horizontal(|ui| {
                    if eye(ui, &name, own.shows(id)).clicked() {
                        toggle(&mut own, id);
                    }
                    own.colours.extend(swatch(ui, segment_colour(channel, style, id)).map(|rgb| (id, rgb)));
                    ui.add(Label::new(name).truncate());
                });
            }
        },
    );
    if own != style.segments.clone().unwrap_or_default() {
        style.segments = Some(own);
    }
}

fn toggle(style: &mut SegmentStyle, id: u64) {
    if style.shows(id) {
        style.hidden.push(id);
    } else {
        style.hidden.retain(|&hidden| hidden != id);
        style.only.iter_mut().filter(|only| !only.contains(&id)).for_each(|only| only.push(id));
    }
}
