//! A scene with every choice made.

mod animation;
mod automatic;
mod cache;
mod cast;
mod channels;
mod clip;
mod colour;
mod light;
mod methods;
mod segments;
mod tone;

pub(crate) use cache::SceneCache;
pub(crate) use channels::ResolvedChannel;
pub(crate) use colour::ResolvedColour;
pub(crate) use segments::OPACITY_LENGTH as SEGMENT_OPACITY_LENGTH;

use crate::annotation::Layout;
use crate::backend::{Lighting, Technique};
use crate::camera::{Lens, Pose, Subject};
use crate::grid::Grid;
use crate::scene::check;
use crate::{
    Annotations, Camera, ChannelStyle, Clip, ColourStyle, Corner, Interpolation, Mode, PixelFormat, Plane,
    RayPath, RenderError, Scene,
};
use automatic::Profiles;
use cast::Cast;
use channels::Setting;
use clip::ResolvedClip;
use glam::DVec3;
use spt_core::{BrickSource, ChannelKind, VolumeInfo};

/// Beyond this many samples on a ray, an `f32` no longer counts them to a fraction of a step.
const MAX_SAMPLES: f64 = (1 << 20) as f64;
/// Keeps every position on a ray finite as an `f32`, which back ends rely on.
const MAX_VOXELS_AWAY: f64 = 1e12;
/// How many voxels beneath a colour volume's surface its colour is taken. An edge blends over one.
const SURFACE_DEPTH: f64 = 1.25;

/// All that decides a picture, apart from the step.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ResolvedScene {
    pub size: [usize; 2],
    pub format: PixelFormat,
    pub grid: Grid,
    subject: Subject,
    pub pose: Pose,
    pub kept: ResolvedClip,
    pub channels: Vec<ResolvedChannel>,
    pub colour: Option<ResolvedColour>,
    /// The gamma that the scene gives a colour volume.
    colour_gamma: Option<[f64; 3]>,
    /// How rays are marched. A colour volume's surface is a composite that is opaque at once, and so is a mix.
    pub mode: Mode,
    /// The mode that the scene names.
    named_mode: Mode,
    /// As [`View::is_mixed`](crate::backend::View::is_mixed).
    pub is_mixed: bool,
    /// If a colour volume's surface is drawn, the world distance beneath it at which its colour is taken.
    pub surface_depth: Option<f64>,
    /// As [`Request::is_layer`](crate::live::Request::is_layer).
    pub is_layer: bool,
    /// As [`View::is_exact`](crate::backend::View::is_exact).
    pub is_exact: bool,
    pub shading: bool,
    pub shadows: bool,
    pub light: crate::Light,
    /// Whether any faces that clips cut have caps.
    wants_caps: bool,
    pub step: f64,
    pub opacity_length: f64,
    pub background: [f64; 3],
    /// A point on the slice, and its normal.
    pub plane: [DVec3; 2],
    pub interpolation: Interpolation,
    pub path: Option<RayPath>,
    pub annotations: Annotations,
    /// The rays along each side of a finished picture's pixel.
    pub samples: usize,
    /// Whether a finished picture has alpha.
    pub is_transparent: bool,
}

impl ResolvedScene {
    pub fn new(scene: &Scene, source: &dyn BrickSource, size: [usize; 2]) -> Result<Self, RenderError> {
        let info = source.info();
        check::scene(scene).map_err(RenderError::Scene)?;
        let grid = Grid::new(info, automatic::stretch(scene, info)).map_err(RenderError::Scene)?;
        let usual_mode = if grid.flat_axis().is_some() { Mode::Slice } else { Mode::Composite };
        let cast = Cast::new(scene, info, scene.mode.unwrap_or(usual_mode)).map_err(RenderError::Scene)?;
        let is_mixed = cast.is_mixed();
        let mode = if is_mixed { Mode::Composite } else { cast.leading_mode() };
        let mut opacity_length = scene.opacity_length.unwrap_or(grid.voxel_edge());
        let mut step = scene.step.unwrap_or(automatic::step(&grid));
        if grid.diameter() > step * MAX_SAMPLES {
            let least = grid.diameter() / MAX_SAMPLES;
            return Err(RenderError::Scene(format!(
                "`step` is {step}, but this volume needs {least:.2e} or more"
            )));
        }

        let profiles = Profiles::new(source, scene.defaults.time);
        let up = automatic::up(info);
        let kept =
            ResolvedClip::new(&scene.clip, &grid, up, scene.camera.target).map_err(RenderError::Scene)?;
        let axis = grid.flat_axis().unwrap_or(2);
        let middle = kept.corners[0].midpoint(kept.corners[1]);
        let sliced = cast.sliced();
        let slice = match sliced.is_empty() {
            true => scene.slice.unwrap_or_default(),
            false => automatic::slice_plane(scene, &profiles, &grid, axis, &sliced)?,
        };
        let map_side = automatic::map_side(info);
        let plane = slice_plane(&slice, info, &grid, middle).map_err(RenderError::Scene)?;

        let in_colour = info.channel_kind == ChannelKind::Colour && scene.channels.is_empty();
        let is_surface = in_colour && mode == Mode::Iso;
        let (mut colour, mut looks) = if in_colour {
            let style = scene.colour.unwrap_or_default();
            let mut key = automatic::colour(&style, source, opacity_length / grid.voxel_edge())?;
            if let Some(level) = style.iso.filter(|_| is_surface) {
                key = key.with_surface_at(level).map_err(RenderError::Scene)?;
            }
            let has_opacity = matches!(mode, Mode::Composite | Mode::Iso);
            let technique = if is_surface { Technique::Composite } else { Technique::of_field(mode) };
            let mut looks = key.looks(if has_opacity { info.channels.len() } else { 3 }, technique);
            for (look, gamma) in
                looks.iter_mut().zip(style.gamma.filter(|_| !has_opacity).unwrap_or([1.0; 3]))
            {
                look.transfer = look.transfer.with_gamma(gamma);
            }
            (Some(key), looks)
        } else if scene.colour.is_some() {
            let why = "`colour` is for a colour volume with no `channels` listed";
            return Err(RenderError::Scene(why.into()));
        } else {
            let looks_with = |opacity_length| {
                channels::looks(
                    scene,
                    &profiles,
                    &Setting { grid: &grid, cast: &cast, opacity_length, plane },
                )
            };
            let mut looks = looks_with(opacity_length)?;
            if mode == Mode::Composite && channels::have_layers(scene, &profiles, &looks)? {
                step = scene.step.unwrap_or(step.min(automatic::step_through_layers(&grid)));
                opacity_length = scene.opacity_length.unwrap_or(automatic::opacity_length_of_layers(&grid));
                looks = looks_with(opacity_length)?;
            }
            (None, looks)
        };
        let shading = match (mode, scene.shading) {
            (Mode::Mip | Mode::Slice, _) => false,
            (_, Some(shading)) => shading,
            (Mode::Iso, None) => true,
            (Mode::Composite, None) if cast.fields(Mode::Composite).next().is_none() => true,
            // Shadows give a cloud its shape, for a fraction of what gradients cost.
            (Mode::Composite, None) if scene.shadows => false,
            (Mode::Composite, None) => !in_colour && channels::want_shading(scene, &profiles, &looks)?,
        };

        let content = match mode {
            // A slice and a projection fill the box.
            _ if cast.parts.iter().any(|part| matches!(part.mode, Mode::Slice | Mode::Mip)) => None,
            Mode::Composite | Mode::Iso => {
                automatic::content_outline(scene, &profiles, &grid, colour.as_ref())?
            }
            Mode::Mip | Mode::Slice => None,
        };
        tone::scale_opacities(&mut looks, colour.as_mut(), &scene.opacity).map_err(RenderError::Scene)?;
        let [_, facing] = slice_plane(&Plane::default(), info, &grid, middle).map_err(RenderError::Scene)?;
        let subject = Subject {
            corners: kept.outline(&grid),
            content,
            natural_up: up,
            map_side,
            slice: (mode == Mode::Slice).then_some(plane),
            projected_from: (mode == Mode::Mip).then_some(facing),
            is_flown: scene.moves_camera(),
            layout: Layout::new(scene, info),
        };
        Ok(Self {
            size,
            format: PixelFormat::Rgb8,
            pose: pose(&scene.camera, &subject, &grid, size, step)?,
            surface_depth: is_surface.then(|| SURFACE_DEPTH * grid.voxel_edge()),
            grid,
            subject,
            kept,
            channels: looks,
            colour,
            colour_gamma: scene.colour.and_then(|style| style.gamma),
            mode: if is_surface { Mode::Composite } else { mode },
            named_mode: cast.leading_mode(),
            is_mixed,
            is_layer: false,
            is_exact: true,
            shading,
            shadows: scene.shadows && matches!(mode, Mode::Composite | Mode::Iso),
            light: scene.light,
            wants_caps: scene.caps.unwrap_or(!scene.has_written_look() && scene.path.is_none()),
            step,
            opacity_length,
            background: scene.background.unwrap_or([0.0; 3]),
            plane,
            interpolation: scene.interpolation.unwrap_or_default(),
            path: scene.path.clone(),
            annotations: scene.annotations.clone(),
            samples: scene.samples.unwrap_or(1),
            is_transparent: scene.transparent,
        })
    }

    /// Turns to another camera and size of picture, which reads nothing.
    pub fn aim(&mut self, camera: &Camera, size: [usize; 2]) -> Result<(), RenderError> {
        check::camera(camera).map_err(RenderError::Scene)?;
        self.pose = pose(camera, &self.subject, &self.grid, size, self.step)?;
        self.size = size;
        Ok(())
    }

    /// What decides where its labels go.
    pub fn layout(&self) -> &Layout {
        &self.subject.layout
    }

    /// Whether a finished picture's pixels are just what a back end hands over.
    pub fn has_plain_pixels(&self) -> bool {
        self.samples == 1 && !self.is_transparent
    }

    /// The picture that has a pixel for each ray of this one.
    pub fn of_rays(&self) -> Result<Self, RenderError> {
        let mut rays = Self { size: self.size.map(|side| side * self.samples), ..self.clone() };
        if rays.size.iter().any(|&side| side > crate::options::MAX_SIDE) {
            return Err(RenderError::Scene(format!(
                "with {} `samples`, a picture may have at most {} pixels a side",
                self.samples,
                crate::options::MAX_SIDE / self.samples
            )));
        }
        rays.pose.lens.pixel /= self.samples as f64;
        rays.pose.lens.middle *= self.samples as f64;
        for segments in rays.channels.iter_mut().filter_map(|look| look.segments.as_mut()) {
            segments.outline *= self.samples as f64;
        }
        if self.is_transparent {
            rays.format = PixelFormat::Float;
        }
        Ok(rays)
    }

    /// The same for some rows of the picture.
    pub fn band(&self, rows: std::ops::Range<usize>) -> Self {
        let mut band = Self { size: [self.size[0], rows.len()], ..self.clone() };
        band.pose.lens.middle.y -= rows.start as f64;
        band
    }

    /// In grid space, a point on the same side of every plane across an axis as the starts of the rays that cross it.
    pub fn viewpoint(&self) -> DVec3 {
        self.viewpoint_of(&self.pose.lens)
    }

    fn viewpoint_of(&self, lens: &Lens) -> DVec3 {
        let [low, high] = self.grid.bounds();
        let ahead = self.grid.from_world.transform_vector3(lens.axes.z_axis);
        match lens.is_parallel {
            true => DVec3::select(ahead.cmplt(DVec3::ZERO), high + 1.0, low - 1.0),
            false => self.grid.from_world.transform_point3(lens.eye),
        }
    }

    pub fn require_straight_rays(&self) -> Result<(), RenderError> {
        match self.path {
            Some(_) => Err(RenderError::Scene(
                "a `path` can be followed only in a finished picture of a .wvt file".into(),
            )),
            None => Ok(()),
        }
    }

    /// The scene that resolves to this with no choice left to make.
    pub fn to_scene(&self, info: &VolumeInfo) -> Scene {
        let style = |channel| match self.channels.iter().find(|look| look.channel == channel) {
            None => ChannelStyle { visible: Some(false), ..ChannelStyle::default() },
            Some(look) => self.style_of(look),
        };
        let fields = if self.colour.is_some() { 0 } else { info.channels.len() };
        let scale_bar = self.annotations.scale_bar && self.pixel_length(info).is_some();
        let side = self.notch().map(|[_, signs]| signs.into());
        let corner = self.kept.clip.corner.map(|own| Corner { side, ..own });
        Scene {
            camera: self.pose.camera,
            channels: (0..fields).map(style).collect(),
            colour: self.colour.map(|ResolvedColour { window, measure, key, fade, opacity }| ColourStyle {
                measure: Some(measure),
                window: Some(window),
                key: Some(key),
                fade: Some(fade),
                opacity: Some(opacity),
                gamma: self.colour_gamma,
                iso: None,
            }),
            mode: Some(self.scene_mode()),
            shading: Some(self.shading),
            shadows: self.shadows,
            light: self.light,
            caps: Some(self.wants_caps),
            step: Some(self.step),
            opacity_length: Some(self.opacity_length),
            background: Some(self.background),
            transparent: self.is_transparent,
            samples: Some(self.samples).filter(|&samples| samples > 1),
            dpi: self.layout().dpi,
            stretch: Some(self.grid.stretch()),
            slice: self.has(Technique::is_on_plane).then_some(Plane::through(self.plane)),
            clip: Clip { corner, ..self.kept.clip },
            interpolation: Some(self.interpolation),
            path: self.path.clone(),
            annotations: Annotations { scale_bar, ..self.annotations.clone() },
            ..Scene::default()
        }
    }

    fn style_of(&self, look: &ResolvedChannel) -> ChannelStyle {
        let ResolvedChannel { technique, transfer, levels, coloured_by, segments, .. } = look;
        let own_mode = technique.mode();
        if let Some(segments) = segments {
            let follows_scene = technique.is_on_plane() == (self.named_mode == Mode::Slice);
            return ChannelStyle {
                mode: (!follows_scene).then_some(own_mode),
                ..segments.to_style(*technique)
            };
        }
        let is_drawn = *technique != Technique::Colouring;
        ChannelStyle {
            visible: (!is_drawn).then_some(false),
            scale: Some(transfer.scale()),
            transfer: Some(transfer.points().to_vec()),
            iso: technique.is_surface().then(|| levels.clone()),
            mode: (is_drawn && own_mode != self.named_mode).then_some(own_mode),
            colour_by: coloured_by.map(|place| self.channels[place].channel),
            ..ChannelStyle::default()
        }
    }

    /// The true length of a pixel's width at the camera's target, and its units, if that is known.
    pub fn pixel_length<'a>(&self, info: &'a VolumeInfo) -> Option<(f64, &'a str)> {
        let lens = &self.pose.lens;
        let grid = &self.grid;
        let right = lens.axes.x_axis;
        let stretch = DVec3::from(grid.stretch());
        let in_grid = (grid.from_world.matrix3 * right) * grid.edges();
        let mut units = (0..3).filter(|&a| in_grid[a].abs() > 1e-6).map(|a| {
            let axis = &info.axes[2 - a];
            let is_known = axis.coordinates != spt_core::Coordinates::Index || info.spacing(2 - a).is_some();
            Some(&axis.units[..])
                .filter(|units| is_known && !units.is_empty() && !units.to_lowercase().starts_with("degree"))
        });
        let common = units.next()??;
        let length = lens.pixel_at(lens.to_camera(self.pose.target).z).x * (right / stretch).length();
        (units.all(|own| own == Some(common)) && length.is_normal() && length > 0.0)
            .then_some((length, common))
    }

    /// The mode as a scene names it.
    pub fn scene_mode(&self) -> Mode {
        self.named_mode
    }

    /// Whether any channel has such a technique.
    pub fn has(&self, is_such: impl Fn(Technique) -> bool) -> bool {
        self.channels.iter().any(|look| is_such(look.technique))
    }

    /// The looks that a colour bar can explain, one for each channel.
    pub fn colour_bars(&self) -> Vec<&ResolvedChannel> {
        let mut bars: Vec<_> = self
            .channels
            .iter()
            .filter(|look| look.segments.is_none() && look.coloured_by.is_none())
            .collect();
        bars.sort_by_key(|look| look.channel);
        bars.dedup_by_key(|look| look.channel);
        bars
    }

    /// The factor on the gradients of `look` before they are lit, or 0 if they are not.
    ///
    /// In a mix `shading` is for the clouds, since a surface among other things shows nothing without.
    pub fn relief(&self, look: &ResolvedChannel) -> f64 {
        let has_only_surfaces = || !self.has(|own| !matches!(own, Technique::Surface | Technique::Colouring));
        match look.technique {
            _ if !self.is_mixed => self.shading.into(),
            Technique::Composite => self.shading.into(),
            Technique::Surface if !self.shading && has_only_surfaces() => 0.0,
            Technique::Surface | Technique::SolidSegments => Lighting::SURFACE_RELIEF,
            Technique::TranslucentSegments => 1.0,
            _ => 0.0,
        }
    }

    /// Whether any gradients are lit.
    pub fn is_lit(&self) -> bool {
        self.channels.iter().any(|look| self.relief(look) > 0.0)
    }

    /// Two directions in the plane at right angles, in grid space, each one world unit long. They follow the voxels'
    /// edges if the plane does.
    pub fn axes_of_plane(&self) -> [DVec3; 2] {
        let normal = self.plane[1].normalize();
        let [x, y] = [0, 1].map(|a| self.grid.to_world.matrix3.col(a).normalize());
        let first = if x.dot(normal).abs() < 0.8 { x } else { y }.reject_from_normalized(normal).normalize();
        [first, normal.cross(first)].map(|direction| self.grid.from_world.transform_vector3(direction))
    }

    /// Whether a channel of a slice or projection adds its difference from the background to that, and does not
    /// hide it. On black the two are the same.
    pub fn is_see_through(&self, look: &ResolvedChannel) -> bool {
        (look.technique == Technique::Slice || self.mode == Mode::Mip)
            && self.background != [0.0; 3]
            && look.transfer.points()[0].rgb == self.background
    }

    /// The colour key, if it decides opacity. In the other modes a colour volume is three fields.
    pub fn composite_colour(&self) -> Option<&ResolvedColour> {
        self.colour.as_ref().filter(|_| self.mode == Mode::Composite)
    }
}

/// A point on `slice` and its normal. Left to itself it goes through `middle`, and faces the automatic camera.
fn slice_plane(slice: &Plane, info: &VolumeInfo, grid: &Grid, middle: DVec3) -> Result<[DVec3; 2], String> {
    let axis = grid.flat_axis().unwrap_or(2);
    let is_map = slice.axis.map_or(axis, |axis| axis as usize) == 2;
    slice.resolve(grid, axis, middle, if is_map { automatic::map_side(info) } else { automatic::up(info) })
}

fn pose(
    camera: &Camera,
    subject: &Subject,
    grid: &Grid,
    size: [usize; 2],
    step: f64,
) -> Result<Pose, RenderError> {
    let pose = Pose::new(camera, subject, grid, size).map_err(RenderError::Scene)?;
    let [corner, _] = pose.lens.ray(glam::DVec2::ZERO);
    let farthest = grid.from_world.transform_point3(corner).abs().max(grid.rates() * step);
    match farthest.cmplt(DVec3::splat(MAX_VOXELS_AWAY)).all() {
        true => Ok(pose),
        false => Err(RenderError::Scene(format!(
            "the camera's distance or `step` is more than {MAX_VOXELS_AWAY:e} voxels"
        ))),
    }
}
