//! OME-Zarr's `image-label`: the colours and names of the IDs in a label image.

use crate::writers::colour_bytes;
use serde_json::{Value, json};
use spt_core::Segments;

/// The properties that writers keep a name in. The format itself has none.
const NAME_KEYS: [&str; 4] = ["name", "label", "class", "object-type"];

pub(crate) fn parse(metadata: &Value) -> Segments {
    let entries = |list: &str| {
        let entries = metadata[list].as_array().into_iter().flatten();
        entries.filter_map(|entry| Some((entry["label-value"].as_u64()?, entry)))
    };
    let mut segments = Segments::default();
    for (id, entry) in entries("colors") {
        let part = |c: usize| Some(entry["rgba"][c].as_f64()?.clamp(0.0, 255.0) as f32 / 255.0);
        if let [Some(red), Some(green), Some(blue)] = [0, 1, 2].map(part) {
            segments.listed.entry(id).or_default().colour = Some([red, green, blue]);
        }
    }
    for (id, entry) in entries("properties") {
        if let Some(name) = NAME_KEYS.iter().find_map(|&key| entry[key].as_str()) {
            name.clone_into(&mut segments.listed.entry(id).or_default().name);
        }
    }
    segments
}

pub(crate) fn to_json(segments: &Segments) -> Value {
    let mut colours = Vec::new();
    let mut properties = Vec::new();
    for (id, segment) in &segments.listed {
        if let Some([red, green, blue]) = segment.colour.map(colour_bytes) {
            colours.push(json!({"label-value": id, "rgba": [red, green, blue, 255]}));
        }
        if !segment.name.is_empty() {
            properties.push(json!({"label-value": id, "name": segment.name}));
        }
    }
    // The format's schema allows no empty list.
    let lists = [("colors", colours), ("properties", properties)].into_iter();
    Value::Object(
        lists.filter(|(_, list)| !list.is_empty()).map(|(key, list)| (key.into(), list.into())).collect(),
    )
}
