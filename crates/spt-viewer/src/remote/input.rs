//! What a page says. `web/page/input.js` writes it.

use eframe::egui::{
    self, Event, Key, MouseWheelSource, MouseWheelUnit, PointerButton, TouchPhase, pos2, vec2,
};
use serde::Deserialize;

/// The most pixels along a side of a page.
const LONGEST_SIDE: usize = 8192;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Input {
    /// The oldest message that was on its way has been shown.
    Shown,
    Screen(Screen),
    Modifiers {
        alt: bool,
        ctrl: bool,
        shift: bool,
        meta: bool,
    },
    Move {
        x: f32,
        y: f32,
    },
    Button {
        x: f32,
        y: f32,
        button: u8,
        is_down: bool,
    },
    Leave,
    Wheel {
        x: f32,
        y: f32,
    },
    Key {
        name: String,
        is_down: bool,
    },
    Text {
        text: String,
    },
    Paste {
        text: String,
    },
    Copy,
    Cut,
    Focus {
        has_focus: bool,
    },
    /// The content of a scene file that was dropped.
    Scene {
        text: String,
    },
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub(super) struct Screen {
    /// The width and height in pixels.
    size: [usize; 2],
    /// Pixels in a point.
    scale: f32,
}

impl Screen {
    pub fn size(self) -> [usize; 2] {
        self.size.map(|side| side.clamp(64, LONGEST_SIDE))
    }

    pub fn scale(self) -> f32 {
        self.scale.clamp(0.25, 8.0)
    }
}

impl Input {
    /// Whether the controls must see this before what follows: a click opens a field, and only then can it take text.
    pub fn needs_own_pass(&self) -> bool {
        matches!(self, Self::Button { .. } | Self::Key { .. } | Self::Scene { .. })
    }

    /// As egui has it. `held` are the modifier keys that are down.
    pub fn into_event(self, held: &mut egui::Modifiers) -> Option<Event> {
        let modifiers = *held;
        let near = |x: f32| x.clamp(-1e5, 1e5);
        Some(match self {
            Self::Shown | Self::Screen(_) | Self::Scene { .. } => return None,
            Self::Modifiers { alt, ctrl, shift, meta } => {
                *held = egui::Modifiers { alt, ctrl, shift, mac_cmd: meta, command: ctrl || meta };
                Event::ModifiersChanged(*held)
            }
            Self::Move { x, y } => Event::PointerMoved(pos2(near(x), near(y))),
            Self::Button { x, y, button, is_down } => {
                let buttons = [PointerButton::Primary, PointerButton::Middle, PointerButton::Secondary];
                let button = *buttons.get(usize::from(button))?;
                Event::PointerButton { pos: pos2(near(x), near(y)), button, pressed: is_down, modifiers }
            }
            Self::Leave => Event::PointerGone,
            Self::Wheel { x, y } => Event::MouseWheel {
                unit: MouseWheelUnit::Point,
                delta: -vec2(near(x), near(y)),
                phase: TouchPhase::Move,
                source: MouseWheelSource::Unknown,
                modifiers,
            },
            Self::Key { name, is_down } => {
                let key = Key::from_name(&name)?;
                Event::Key { key, physical_key: None, pressed: is_down, repeat: false, modifiers }
            }
            Self::Text { text } => Event::Text(text),
            Self::Paste { text } => Event::Paste(text),
            Self::Copy => Event::Copy,
            Self::Cut => Event::Cut,
            Self::Focus { has_focus } => Event::WindowFocused(has_focus),
        })
    }
}
