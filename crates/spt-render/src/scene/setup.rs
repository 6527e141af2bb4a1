//! A scene with every choice made.

use super::automatic::{self, Histogram};
use super::{ChannelStyle, ColourStyle, Mode, Plane, Scale, Scene, TransferPoint, check};
use crate::RenderError;
use crate::backend::MAX_CHANNELS;
use crate::camera::Pose;
use crate::grid::Grid;
use crate::transfer::Transfer;
use glam::DVec3;
use spt_core::{BrickSource, ChannelKind, VolumeInfo};

/// Beyond this many samples on a ray, an `f32` no longer counts them to a fraction of a step.
const MAX_SAMPLES: f64 = (1 << 20) as f64;
/// Keeps every position on a ray finite as an `f32`, which back ends rely on.
const MAX_VOXELS_AWAY: f64 = 1e12;
/// How many channels are drawn unless the scene says which.
const DEFAULT_CHANNELS: usize = 4;

/// The look of one channel that is drawn.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Look {
    pub channel: usize,
    pub transfer: Transfer,
    /// Empty outside the iso mode.
    pub levels: Vec<f64>,
}

/// A [`ColourStyle`] with every choice made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ColourKey {
    pub window: [f64; 2],
    pub key: [f64; 3],
    pub fade: [f64; 2],
    pub opacity: f64,
}

impl ColourKey {
    /// The gain and bias that take a difference from the key to a share of the opacity, before clamping.
    pub fn ramp(&self) -> [f64; 2] {
        let [clear, solid] = self.fade;
        if clear < solid { [1.0 / (solid - clear), -clear / (solid - clear)] } else { [0.0, 1.0] }
    }

    /// Ramps from black to each primary, which add up to the voxel's colour. Alpha adds nothing.
    fn looks(&self, channels: usize) -> Vec<Look> {
        let look = |channel| {
            let rgb = std::array::from_fn(|c| f64::from(c == channel));
            let points = vec![
                TransferPoint { value: self.window[0], rgb: [0.0; 3], opacity: 0.0 },
                TransferPoint { value: self.window[1], rgb, opacity: self.opacity },
            ];
            Look { channel, transfer: Transfer::new(points, Scale::Linear), levels: Vec::new() }
        };
        (0..channels).map(look).collect()
    }
}

/// All that decides a picture, apart from the step.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Setup {
    pub size: [usize; 2],
    pub grid: Grid,
    pub pose: Pose,
    pub looks: Vec<Look>,
    pub colour: Option<ColourKey>,
    pub mode: Mode,
    pub shading: bool,
    pub step: f64,
    pub opacity_length: f64,
    pub background: [f64; 3],
    /// A point on the slice, and its normal.
    pub plane: [DVec3; 2],
}

impl Setup {
    pub fn new(scene: &Scene, source: &dyn BrickSource, size: [usize; 2]) -> Result<Self, RenderError> {
        let info = source.info();
        check::scene(scene).map_err(RenderError::Scene)?;
        let grid = Grid::new(info, scene.stretch).map_err(RenderError::Scene)?;
        let mode =
            scene.mode.unwrap_or(if grid.flat_axis().is_some() { Mode::Slice } else { Mode::Composite });
        let opacity_length = scene.opacity_length.unwrap_or(grid.voxel_edge());
        let step = scene.step.unwrap_or(automatic::step(&grid));
        if grid.diameter() > step * MAX_SAMPLES {
            let least = grid.diameter() / MAX_SAMPLES;
            return Err(RenderError::Scene(format!(
                "`step` is {step}, but this volume needs {least:.2e} or more"
            )));
        }

        let in_colour = info.channel_kind == ChannelKind::Colour && scene.channels.is_empty();
        let (colour, looks) = if in_colour && mode != Mode::Iso {
            let style = scene.colour.unwrap_or_default();
            let key = automatic::colour(&style, source, opacity_length / grid.voxel_edge())?;
            (Some(key), key.looks(if mode == Mode::Composite { info.channels.len() } else { 3 }))
        } else if scene.colour.is_some() {
            let why = "`colour` is for a colour volume with no `channels` listed, outside the iso mode";
            return Err(RenderError::Scene(why.into()));
        } else {
            (None, field_looks(scene, source, mode, opacity_length / grid.mean_chord())?)
        };
        // A transfer function that somebody wrote shows its colours as given.
        let automatic = !in_colour && scene.channels.iter().all(|style| style.transfer.is_none());
        let lit = matches!(mode, Mode::Composite | Mode::Iso);
        let shading = lit && scene.shading.unwrap_or(automatic || mode == Mode::Iso);

        let up = automatic::up(info);
        let slice = scene.slice.unwrap_or_default();
        let plane = [
            slice.point.map_or(grid.centre(), DVec3::from),
            slice.normal.map_or(automatic::slice_normal(&grid, up), DVec3::from),
        ];
        let facing = (mode == Mode::Slice).then_some(plane);
        let pose = Pose::new(&scene.camera, &grid, size, up, facing).map_err(RenderError::Scene)?;
        let farthest = grid.from_world.transform_point3(pose.eye).abs().max(grid.rates() * step);
        if !farthest.cmplt(DVec3::splat(MAX_VOXELS_AWAY)).all() {
            let why = format!("the camera's distance or `step` is more than {MAX_VOXELS_AWAY:e} voxels");
            return Err(RenderError::Scene(why));
        }
        let background = scene.background.unwrap_or([0.0; 3]);
        Ok(Self { size, grid, pose, looks, colour, mode, shading, step, opacity_length, background, plane })
    }

    /// The scene that gives this setup with no choice left to make.
    pub fn to_scene(&self, info: &VolumeInfo) -> Scene {
        let style = |channel| match self.looks.iter().find(|look| look.channel == channel) {
            None => ChannelStyle { visible: Some(false), ..ChannelStyle::default() },
            Some(Look { transfer, levels, .. }) => ChannelStyle {
                visible: None,
                scale: Some(transfer.scale()),
                transfer: Some(transfer.points().to_vec()),
                iso: (self.mode == Mode::Iso).then(|| levels.clone()),
            },
        };
        let fields = if self.colour.is_some() { 0 } else { info.channels.len() };
        let [point, normal] = self.plane.map(|vector| Some(vector.into()));
        Scene {
            camera: self.pose.to_camera(),
            channels: (0..fields).map(style).collect(),
            colour: self.colour.map(|ColourKey { window, key, fade, opacity }| ColourStyle {
                window: Some(window),
                key: Some(key),
                fade: Some(fade),
                opacity: Some(opacity),
            }),
            mode: Some(self.mode),
            shading: Some(self.shading),
            step: Some(self.step),
            opacity_length: Some(self.opacity_length),
            background: Some(self.background),
            stretch: Some(self.grid.stretch()),
            slice: (self.mode == Mode::Slice).then_some(Plane { point, normal }),
        }
    }

    /// The colour key, if it decides opacity. In the other modes a colour volume is three fields.
    pub fn composite_colour(&self) -> Option<&ColourKey> {
        self.colour.as_ref().filter(|_| self.mode == Mode::Composite)
    }
}

/// `slab` is the opacity length as a fraction of the volume's mean chord.
fn field_looks(
    scene: &Scene,
    source: &dyn BrickSource,
    mode: Mode,
    slab: f64,
) -> Result<Vec<Look>, RenderError> {
    let (listed, channels) = (scene.channels.len(), &source.info().channels);
    if listed > channels.len() {
        return Err(RenderError::Scene(format!(
            "it has {listed} channels, and the volume has {}",
            channels.len()
        )));
    }
    let unlisted = ChannelStyle::default();
    let style = |channel| scene.channels.get(channel).unwrap_or(&unlisted);
    let shown = |&channel: &usize| style(channel).visible.unwrap_or(channel < listed.max(DEFAULT_CHANNELS));
    let drawn: Vec<usize> = (0..channels.len()).filter(shown).collect();
    if !(1..=MAX_CHANNELS).contains(&drawn.len()) {
        let why = format!("{} channels are visible, but 1 to {MAX_CHANNELS} must be", drawn.len());
        return Err(RenderError::Scene(why));
    }
    let look = |(place, &channel): (usize, &usize)| {
        let ChannelStyle { scale, transfer, iso, .. } = style(channel);
        let scale = scale.unwrap_or(Scale::Linear);
        let histogram = || source.statistics(channel).map(|statistics| Histogram::new(&statistics));
        let points = match transfer {
            Some(points) => points.clone(),
            None => {
                let place = (drawn.len() > 1).then_some([place, drawn.len()]);
                automatic::transfer(&histogram()?, &channels[channel], place, mode, scale, slab)
            }
        };
        let levels = match iso {
            _ if mode != Mode::Iso => Vec::new(),
            Some(levels) => levels.clone(),
            None => automatic::levels(&histogram()?),
        };
        Ok(Look { channel, transfer: Transfer::new(points, scale), levels })
    };
    drawn.iter().enumerate().map(look).collect()
}
