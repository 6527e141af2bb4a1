//! The flags for each channel's mode, and for the look of segments.

use crate::failure::Failure;
use spt_volume::Scene;
use spt_volume::core::{Segments, VolumeInfo};
use spt_volume::render::Mode;

/// The most names that a message lists.
const MOST_LISTED: usize = 20;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ModeName {
    Composite,
    Mip,
    Iso,
    Slice,
}

impl From<ModeName> for Mode {
    fn from(name: ModeName) -> Self {
        match name {
            ModeName::Composite => Self::Composite,
            ModeName::Mip => Self::Mip,
            ModeName::Iso => Self::Iso,
            ModeName::Slice => Self::Slice,
        }
    }
}

/// The modes that `--mode` has `named`, or else those that other flags have `implied`. Such flags only adjust a `scene`
/// whose channels have several modes, if theirs is among those.
pub fn asked_for(named: &[ModeName], mut implied: Vec<Mode>, scene: &Scene) -> Result<Vec<Mode>, Failure> {
    let named: Vec<Mode> = named.iter().map(|&name| name.into()).collect();
    let own: Vec<Mode> = scene.channels.iter().filter_map(|style| style.mode).collect();
    if named.is_empty() && !own.is_empty() {
        implied.retain(|mode| !own.contains(mode) && scene.mode != Some(*mode));
    }
    match named.is_empty() {
        true if implied.len() <= 1 => Ok(implied),
        false if implied.iter().all(|mode| named.contains(mode)) => Ok(named),
        _ => Err(Failure::Usage(
            "--slice and --iso each have a mode of their own, which --mode contradicts; \
             several channels can have one each, as in --mode iso,slice"
                .into(),
        )),
    }
}

/// Gives each of the `drawn` channels, which `scene` lists, the mode at its place among `modes`.
pub fn give_each(scene: &mut Scene, modes: &[ModeName], drawn: &[usize]) -> Result<(), Failure> {
    if modes.len() != drawn.len() {
        return Err(Failure::Usage(format!(
            "--mode has {} values, for {} channel(s)",
            modes.len(),
            drawn.len()
        )));
    }
    for (&channel, &mode) in drawn.iter().zip(modes) {
        scene.channels[channel].mode = Some(mode.into());
    }
    Ok(())
}

#[derive(clap::Args)]
#[command(next_help_heading = "Segments")]
pub struct SegmentArguments {
    /// Draw only these segments, by ID or name
    #[arg(long, value_name = "ID,...", value_delimiter = ',', allow_hyphen_values = true)]
    show: Option<Vec<String>>,
    /// Leave these segments out, by ID or name
    #[arg(long, value_name = "ID,...", value_delimiter = ',', allow_hyphen_values = true)]
    hide: Option<Vec<String>>,
    /// On a slice, how much a segment hides the image, from 0 to 1 [default: 0.3]
    #[arg(long, value_name = "SHARE")]
    segment_fill: Option<f64>,
    /// On a slice, the width of a segment's outline; 0 for none [default: 2]
    #[arg(long, value_name = "PIXELS")]
    segment_outline: Option<f64>,
    /// In 3D, below 1 shows the segments behind others [default: 1]
    #[arg(long, value_name = "OPACITY")]
    segment_opacity: Option<f64>,
}

impl SegmentArguments {
    /// Applies the flags to the channels of segments that `scene` draws.
    pub fn apply(&self, scene: &mut Scene, info: &VolumeInfo) -> Result<(), Failure> {
        let numbers = [self.segment_fill, self.segment_outline, self.segment_opacity];
        if self.show.is_none() && self.hide.is_none() && numbers == [None; 3] {
            return Ok(());
        }
        let drawn = scene.drawn_channels(info.channels.len());
        let layers: Vec<(usize, &Segments)> = drawn
            .into_iter()
            .filter_map(|channel| Some((channel, info.channels[channel].segments()?)))
            .collect();
        if layers.is_empty() {
            return Err(Failure::Usage(
                "no channel of segments is drawn; mark one with --segments CHANNEL".into(),
            ));
        }
        let words = self.show.iter().chain(&self.hide).flatten();
        words.into_iter().try_for_each(|word| check_known(word, &layers))?;
        for (channel, segments) in layers {
            scene.channels.resize(scene.channels.len().max(channel + 1), Default::default());
            let ids = |words: &Vec<String>| words.iter().flat_map(|word| ids_of(word, segments)).collect();
            let style = scene.channels[channel].segments.get_or_insert_default();
            style.only = self.show.as_ref().map(ids).or(style.only.take());
            style.hidden = self.hide.as_ref().map_or(std::mem::take(&mut style.hidden), ids);
            style.fill = self.segment_fill.or(style.fill);
            style.outline = self.segment_outline.or(style.outline);
            style.opacity = self.segment_opacity.or(style.opacity);
        }
        Ok(())
    }
}

/// The IDs in one channel that `word` is the number or the name of.
fn ids_of(word: &str, segments: &Segments) -> Vec<u64> {
    let word = word.trim();
    match word.parse::<u64>().or_else(|_| word.parse().map(i64::cast_unsigned)) {
        Ok(id) => vec![id],
        Err(_) => {
            segments.listed.iter().filter(|(_, segment)| segment.name == word).map(|(&id, _)| id).collect()
        }
    }
}

fn check_known(word: &str, layers: &[(usize, &Segments)]) -> Result<(), Failure> {
    if layers.iter().any(|(_, segments)| !ids_of(word, segments).is_empty()) {
        return Ok(());
    }
    let all = layers.iter().flat_map(|(_, segments)| segments.listed.values());
    let names: Vec<_> = all.map(|segment| &segment.name[..]).filter(|name| !name.is_empty()).collect();
    let choices = match names.len() {
        0 => "the file names none, so give IDs".to_owned(),
        1..=MOST_LISTED => format!("there are {}", names.join(", ")),
        _ => format!("there are {} and more, which `spt info --json` lists", names[..MOST_LISTED].join(", ")),
    };
    Err(Failure::Usage(format!("no segment is called `{word}`; {choices}")))
}
