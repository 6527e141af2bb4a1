//! What stays as it was when other variables of the same files are shown.

use super::slices::Slices;
use super::{State, View};
use spt_volume::Scene;
use spt_volume::core::{BrickSource, VolumeInfo};
use spt_volume::render::ChannelStyle;

/// The choices for a volume that has been let go.
pub(crate) struct Earlier {
    info: VolumeInfo,
    drawn: Vec<usize>,
    scene: Scene,
    slices: Slices,
    active: View,
    shows_all: bool,
}

impl State {
    pub fn into_earlier(mut self) -> Earlier {
        self.scene.camera = self.navigator(View::Volume).map_or(self.scene.camera, |own| own.camera());
        Earlier {
            info: self.source.info().clone(),
            drawn: self.drawn_channels(),
            scene: self.scene,
            slices: self.slices,
            active: self.active,
            shows_all: self.shows_all,
        }
    }

    /// Takes up the `earlier` view if the grid is the same, and the looks of the channels that have kept their names.
    pub fn carry_on(&mut self, earlier: Earlier) {
        let source = self.source.clone();
        let info = source.info();
        if (info.shape, &info.axes) != (earlier.info.shape, &earlier.info.axes) {
            return;
        }
        let mut channels = Vec::new();
        for (channel, own) in info.channels.iter().enumerate().take(source.known_statistics().len()) {
            let before = earlier.info.channels.iter().position(|other| other.name == own.name);
            let style =
                before.and_then(|before| earlier.scene.channels.get(before)).cloned().unwrap_or_default();
            let visible = Some(before.is_none_or(|before| earlier.drawn.contains(&before)));
            channels.push(ChannelStyle { visible, colour_by: None, ..style });
            if before.is_none() {
                self.channel = channel;
            }
        }
        self.scene = Scene { channels, colour: None, opacity: Vec::new(), ..earlier.scene };
        self.slices = earlier.slices;
        self.shows_all = earlier.shows_all;
        self.activate(earlier.active);
    }
}
