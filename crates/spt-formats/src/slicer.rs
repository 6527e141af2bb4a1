//! The segmentations of 3D Slicer: NRRD files whose `key:=value` pairs describe each segment.
//!
//! Segments that overlap lie in different *layers*, which are channels here.

use crate::text::{joined, numbers};
use spt_core::{Channel, Role, Segment, Segments, VolumeInfo};
use std::collections::BTreeMap;

type Pairs = BTreeMap<String, String>;

pub(crate) fn is_segmentation(pairs: &Pairs) -> bool {
    pairs.contains_key("Segment0_ID")
}

/// Whether `key` is about one segment or about the segmentation.
pub(crate) fn is_own_key(key: &str) -> bool {
    let middle = key.strip_prefix("Segment").and_then(|rest| rest.split_once('_'));
    middle.is_some_and(|(middle, _)| middle == "ation" || middle.parse::<usize>().is_ok())
}

/// What the pairs say of each of so many `layers`.
pub(crate) fn roles(pairs: &Pairs, layers: usize) -> Vec<Role> {
    let mut all = vec![Segments::default(); layers];
    for index in (0..).take_while(|index| pairs.contains_key(&format!("Segment{index}_ID"))) {
        let field = |name: &str| pairs.get(&format!("Segment{index}_{name}")).map(|text| text.trim());
        // Before Slicer 4.11 each segment was the value 1 in a layer of its own.
        let layer = field("Layer").and_then(|text| text.parse().ok()).unwrap_or(index);
        let id = field("LabelValue").and_then(|text| text.parse().ok()).unwrap_or(1);
        let colour = field("Color").and_then(|text| numbers::<f32>("", text).ok()?.try_into().ok());
        let colour = colour.filter(|rgb: &[f32; 3]| rgb.iter().all(|part| (0.0..=1.0).contains(part)));
        if let Some(segments) = all.get_mut(layer) {
            segments
                .listed
                .insert(id, Segment { name: field("Name").unwrap_or_default().to_owned(), colour });
        }
    }
    all.into_iter().map(Role::Segments).collect()
}

/// The pairs for an export of a volume. There are none if some of its channels are fields and some are segments.
pub(crate) fn pairs(info: &VolumeInfo) -> Pairs {
    let VolumeInfo { channels, attributes, .. } = info;
    let is_described =
        roles(attributes, channels.len()).iter().eq(channels.iter().map(|channel| &channel.role));
    // So it is in a store that was built before channels had roles.
    let is_unmarked =
        !info.sample_type.is_float() && channels.iter().all(|own| !own.is_segments() && own.max_error == 0.0);
    // Slicer's own say more, such as the terminology, and are kept while they are true.
    if is_segmentation(attributes) && (is_described || is_unmarked) {
        let own = attributes.iter().filter(|(key, _)| is_own_key(key));
        return own.map(|(key, text)| (key.clone(), text.clone())).collect();
    }
    let layers: Option<Vec<&Segments>> = channels.iter().map(Channel::segments).collect();
    let layers = layers.unwrap_or_default().into_iter().enumerate();
    let segments = layers.flat_map(|(layer, segments)| segments.listed.iter().map(move |own| (layer, own)));
    let mut pairs = Pairs::new();
    for (index, (layer, (id, segment))) in segments.enumerate() {
        let mut add = |name: &str, text: String| pairs.insert(format!("Segment{index}_{name}"), text);
        add("ID", format!("Segment_{}", index + 1));
        add("Name", segment.name.clone());
        add("Layer", layer.to_string());
        add("LabelValue", id.to_string());
        if let Some(rgb) = segment.colour {
            add("Color", joined(rgb, " "));
        }
    }
    pairs
}
