//! What our exports say of a volume where their format has no field for it, as pairs of a key and a text.
//!
//! Writers put the pairs wherever the format keeps free text. Readers hand them over among the attributes.

use crate::space::Space;
use crate::text::{joined, numbers};
use crate::units::rescale;
use spt_core::{Coordinates, Role, VolumeInfo};
use std::array::from_fn;

/// Every key starts with this.
const PREFIX: &str = "spt_";
const AXIS_UNITS: [&str; 3] = ["z_units", "y_units", "x_units"];

/// The pairs of one export. A format's own fields are not repeated, since other programs may change those.
pub(crate) struct Carried<'a> {
    info: &'a VolumeInfo,
    pub pairs: Vec<(String, String)>,
}

impl<'a> Carried<'a> {
    pub fn new(info: &'a VolumeInfo) -> Self {
        Self { info, pairs: Vec::new() }
    }

    fn add(&mut self, key: &str, text: impl Into<String>) {
        let text = text.into();
        self.pairs.extend((!text.is_empty()).then(|| (format!("{PREFIX}{key}"), text)));
    }

    pub fn channel_names(&mut self) {
        for (c, channel) in self.info.channels.iter().enumerate() {
            self.add(&format!("channel_{c}_name"), &channel.name);
        }
    }

    pub fn channel_units(&mut self) {
        for (c, channel) in self.info.channels.iter().enumerate() {
            self.add(&format!("channel_{c}_units"), &channel.units);
        }
    }

    /// Which channels are segments, with their names and colours as JSON.
    pub fn channel_segments(&mut self) {
        for (c, channel) in self.info.channels.iter().enumerate() {
            let json = channel.segments().and_then(|segments| serde_json::to_string(segments).ok());
            self.add(&format!("channel_{c}_segments"), json.unwrap_or_default());
        }
    }

    pub fn channel_colours(&mut self) {
        for (c, channel) in self.info.channels.iter().enumerate() {
            self.add(&format!("channel_{c}_colour"), joined(channel.colour.into_iter().flatten(), " "));
        }
    }

    /// For a format in which every channel must have a colour.
    pub fn channels_without_colour(&mut self) {
        for (c, _) in self.info.channels.iter().enumerate().filter(|(_, channel)| channel.colour.is_none()) {
            self.add(&format!("channel_{c}_colour"), "none");
        }
    }

    pub fn channel_windows(&mut self) {
        // A window is in physical values, which a copy of packed samples may not have.
        for (c, channel) in self.info.channels.iter().enumerate().filter(|(_, channel)| !channel.is_scaled())
        {
            self.add(&format!("channel_{c}_window"), joined(channel.window.into_iter().flatten(), " "));
        }
    }

    /// The units of the axes, unless the format `has` a word for them.
    pub fn axis_units(&mut self, has: impl Fn(&str) -> bool) {
        for (axis, key) in self.info.axes.iter().zip(AXIS_UNITS).filter(|(axis, _)| !has(&axis.units)) {
            self.add(key, &axis.units);
        }
    }

    pub fn time_units(&mut self) {
        if self.info.time.coordinates != Coordinates::Index {
            self.add(
                "time_units",
                if self.info.time.units.is_empty() { "none" } else { &self.info.time.units },
            );
        }
    }

    pub fn calendar(&mut self) {
        self.add("calendar", &self.info.time.calendar);
    }

    /// The time of the first step, for a file that has no axis of time.
    pub fn instant(&mut self) {
        if self.info.time.coordinates != Coordinates::Index {
            self.add("time", self.info.time.coordinates.at(0).to_string());
            self.time_units();
        }
    }

    /// The unit vectors of x, y and z, for a file whose axes all run the way of the world's.
    pub fn directions(&mut self, directions: [[f64; 3]; 3]) {
        if (0..3).any(|a| directions[a][a] != 1.0) {
            self.add("directions", joined(directions.as_flattened(), " "));
        }
    }

    /// For a format that keeps no attributes.
    pub fn space(&mut self) {
        self.add("space", Space::of(&self.info.attributes).map_or("", |space| space.name));
    }

    /// The side of a picture that the first row is on, if it is not the usual one in this format.
    pub fn first_row(&mut self, usually_on_top: bool) {
        if self.info.has_first_row_on_top() != usually_on_top {
            self.add("first_row", if usually_on_top { "bottom" } else { "top" });
        }
    }
}

/// Those of a file's free `pairs` that are ours, as attributes.
pub(crate) fn among<'a>(
    pairs: impl Iterator<Item = (&'a str, &'a str)>,
) -> impl Iterator<Item = (String, String)> {
    pairs.filter(|(key, _)| key.starts_with(PREFIX)).map(|(key, text)| (key.to_owned(), text.to_owned()))
}

/// Takes the pairs out of the attributes of `info`, and puts what they say in its place.
pub(crate) fn restore(info: &mut VolumeInfo) {
    let pairs: Vec<_> = info.attributes.extract_if(.., |key, _| key.starts_with(PREFIX)).collect();
    for (key, text) in pairs {
        // A pair that makes no sense is from a later version, or was edited, and the file is whole without it.
        restore_pair(info, &key[PREFIX.len()..], text);
    }
}

fn array<T: std::str::FromStr, const N: usize>(text: &str) -> Option<[T; N]> {
    numbers("", text).ok()?.try_into().ok()
}

fn restore_pair(info: &mut VolumeInfo, key: &str, text: String) -> Option<()> {
    if let Some((c, field)) = key.strip_prefix("channel_").and_then(|rest| rest.split_once('_')) {
        let channel = info.channels.get_mut(c.parse::<usize>().ok()?)?;
        match field {
            "name" => channel.name = text,
            "units" => channel.units = text,
            "colour" => channel.colour = array(&text),
            "segments" => channel.role = Role::Segments(serde_json::from_str(&text).ok()?),
            "window" => channel.window = array(&text),
            _ => return None,
        }
        return Some(());
    }
    match key {
        "time_units" if text == "none" => info.time.units.clear(),
        "time_units" => info.time.units = text,
        "calendar" => info.time.calendar = text,
        "time" if info.steps == 1 => info.time.coordinates = Coordinates::Listed(vec![text.parse().ok()?]),
        "space" => Space::named(&text)?.record(&mut info.attributes),
        "first_row" if text == "top" => info.put_first_row_on_top(),
        "first_row" => drop(info.attributes.remove(key)),
        "directions" => turn(info, bytemuck::cast::<[f64; 9], _>(array(&text)?)),
        _ => info.axes[AXIS_UNITS.iter().position(|&known| known == key)?].units = text,
    }
    Some(())
}

/// Turns an upright grid about its first sample, so that its x, y and z run along `directions`.
fn turn(info: &mut VolumeInfo, directions: [[f64; 3]; 3]) {
    let origin = info.world_position([0; 3]);
    if (0..3).all(|a| directions[a][a].abs() == 1.0) {
        for a in (0..3).filter(|&a| directions[a][a] < 0.0) {
            rescale(&mut info.axes[2 - a].coordinates, -1.0, 2.0 * origin[a]);
        }
        return;
    }
    info.affine = from_fn(|row| {
        let [x, y, z] = directions.map(|direction| direction[row]);
        [x, y, z, origin[row] - (x * origin[0] + y * origin[1] + z * origin[2])]
    });
}
