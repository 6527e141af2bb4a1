//! The names and places of the controls, which a page keeps as elements for screen readers and scripts.

use eframe::egui::accesskit::{Node, Role, Toggled, TreeUpdate};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Control {
    /// As ARIA names it.
    role: &'static str,
    name: String,
    value: String,
    is_on: Option<bool>,
    /// The left, top, width and height, in points.
    place: [f32; 4],
}

impl Control {
    fn of(node: &Node) -> Option<Self> {
        let role = match node.role() {
            Role::Button | Role::DisclosureTriangle | Role::ColorWell => "button",
            Role::CheckBox => "checkbox",
            Role::ComboBox => "combobox",
            Role::Image => "img",
            Role::Label => "paragraph",
            Role::Slider => "slider",
            Role::SpinButton => "spinbutton",
            Role::TextInput => "textbox",
            _ => return None,
        };
        let bounds = node.bounds()?;
        let value = node.value().map(String::from).or(node.numeric_value().map(|value| value.to_string()));
        Some(Self {
            role,
            name: node.label().unwrap_or_default().into(),
            value: value.unwrap_or_default(),
            is_on: node.toggled().map(|toggled| toggled == Toggled::True),
            place: [bounds.x0, bounds.y0, bounds.width(), bounds.height()].map(|points| points as f32),
        })
    }
}

/// The controls that a page has been told of.
#[derive(Default)]
pub(super) struct Controls(BTreeMap<u64, Control>);

impl Controls {
    /// Takes up `tree`, which has every node, and returns what has changed.
    pub fn update(&mut self, tree: &TreeUpdate) -> BTreeMap<u64, Option<Control>> {
        let now = tree.nodes.iter().filter_map(|(id, node)| Some((id.0, Control::of(node)?))).collect();
        let before = std::mem::replace(&mut self.0, now);
        let gone = before.keys().filter(|id| !self.0.contains_key(id)).map(|&id| (id, None));
        let changed = self.0.iter().filter(|&(id, control)| before.get(id) != Some(control));
        gone.chain(changed.map(|(&id, control)| (id, Some(control.clone())))).collect()
    }
}
