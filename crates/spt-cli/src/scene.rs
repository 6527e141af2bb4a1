//! `--scene`, and the flags for its common choices, which take precedence over the file.

use crate::failure::Failure;
use crate::geometry::{
    Extent, PlaneArgument, parse_clip, parse_corner, parse_direction, parse_light, parse_plane, parse_sphere,
    parse_stretch, resolve_clip,
};
use crate::modes::{self, ModeName, SegmentArguments};
use crate::numbers::{Background, parse_background, parse_colour, parse_positive, parse_window};
use spt_volume::Scene;
use spt_volume::core::{ChannelKind, VolumeInfo};
use spt_volume::render::{
    Annotations, Camera, ChannelStyle, Clip, ColourMap, Corner, Interpolation, Light, Measure, Mode,
    Projection, Scale, Sphere,
};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(next_help_heading = "Scene")]
pub struct SceneArguments {
    /// The camera, colours and mode, as JSON [default: chosen from the data]
    #[arg(long = "scene", value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// How a ray's samples make a pixel; give one, or one for each channel
    #[arg(long, value_name = "MODE,...", value_delimiter = ',')]
    mode: Vec<ModeName>,
    /// Draw surfaces in the colours of this channel, which the flags for colours then apply to
    #[arg(long, alias = "color-by", value_name = "CHANNEL")]
    colour_by: Option<String>,
    /// The channels to draw, by name or counted from 0 [default: the first four]
    #[arg(long, value_name = "C,...", value_delimiter = ',')]
    channels: Option<Vec<String>>,
    /// A name such as viridis, coolwarm or grey_r, or a ParaView .json file; repeat it for each channel
    #[arg(long, visible_alias = "cmap", aliases = ["colormap", "color-map", "colourmap"], value_name = "NAME|FILE")]
    colour_map: Vec<String>,
    /// One colour for each channel, such as green,magenta
    #[arg(long, value_name = "COLOUR,...", value_delimiter = ',', value_parser = parse_colour, conflicts_with = "colour_map")]
    tint: Vec<[f64; 3]>,
    /// The values at the ends of the colours; give one, or one for each channel
    #[arg(long, value_name = "LO:HI,...", value_delimiter = ',', value_parser = parse_window, allow_hyphen_values = true)]
    window: Vec<[f64; 2]>,
    /// Raise a value's place in the window to this power; below 1 brightens. Give one, or one for each channel
    #[arg(long, value_name = "G,...", value_delimiter = ',', value_parser = parse_positive)]
    gamma: Vec<f64>,
    /// Whether the colours are spaced by ratios of the values [default: only if those span decades]
    #[arg(long, value_name = "yes|no", num_args = 0..=1, require_equals = true, default_missing_value = "yes", value_parser = clap::builder::BoolishValueParser::new())]
    log: Option<bool>,
    /// Draw N evenly spaced values of the window: as surfaces in the iso mode, else as thin shells
    #[arg(long, value_name = "N")]
    levels: Option<usize>,
    /// Draw the surfaces at these values
    #[arg(
        long,
        value_name = "V,...",
        value_delimiter = ',',
        allow_hyphen_values = true,
        conflicts_with = "levels"
    )]
    iso: Option<Vec<f64>>,
    /// Draw a slice: z, y=40, z=5km, a normal such as 1,1,0, or a normal and a world point, 1,1,0@10,20,30
    #[arg(long, value_name = "PLANE", value_parser = parse_plane, allow_hyphen_values = true)]
    slice: Option<PlaneArgument>,
    /// Look from the side of an axis, such as -y, or from a direction X,Y,Z; z faces a stack of pictures
    #[arg(long, value_name = "DIRECTION", value_parser = parse_direction, allow_hyphen_values = true)]
    view: Option<[f64; 3]>,
    /// Use an orthographic camera
    #[arg(long, alias = "orthographic")]
    ortho: bool,
    /// Magnify by this factor
    #[arg(long, value_name = "FACTOR", value_parser = parse_positive)]
    zoom: Option<f64>,
    /// Factors on world x, y and z [default: true to scale, unless the domain is very flat]
    #[arg(long, value_name = "X,Y,Z", value_parser = parse_stretch, allow_hyphen_values = true)]
    stretch: Option<[f64; 3]>,
    /// Draw only these voxels; a range with units, such as 2km:5km, is physical
    #[arg(long, value_name = "Z0:Z1,Y0:Y1,X0:X1", value_parser = parse_clip, allow_hyphen_values = true)]
    clip: Option<[Extent; 3]>,
    /// Cut away the near side of a plane, or the side that its normal points to; written as for --slice
    #[arg(long, value_name = "PLANE", value_parser = parse_plane, allow_hyphen_values = true)]
    clip_plane: Option<PlaneArgument>,
    /// Draw only what is within a world distance of the camera's target, or of a point, R@X,Y,Z
    #[arg(long, value_name = "R[@X,Y,Z]", value_parser = parse_sphere)]
    radius: Option<Sphere>,
    /// Cut away the corner that is nearest to the camera, as far as the middle or a world point
    #[arg(long, value_name = "X,Y,Z", num_args = 0..=1, require_equals = true, default_missing_value = "", value_parser = parse_corner)]
    clip_corner: Option<Corner>,
    /// Whether cut faces show their values as a slice would, and close surfaces [default: unless the scene has a transfer function]
    #[arg(long, value_name = "yes|no", num_args = 0..=1, require_equals = true, default_missing_value = "yes", value_parser = clap::builder::BoolishValueParser::new())]
    caps: Option<bool>,
    /// What makes a colour volume opaque: brightness, darkness, none, or its distance from a colour
    #[arg(long, value_name = "WHAT")]
    opacity_from: Option<String>,
    /// Take the nearest voxel's value, with no smoothing
    #[arg(long)]
    nearest: bool,
    /// Whether gradients are lit
    #[arg(long, value_name = "yes|no", num_args = 0..=1, require_equals = true, default_missing_value = "yes", value_parser = clap::builder::BoolishValueParser::new())]
    shading: Option<bool>,
    /// Cast soft shadows, and darken what is enclosed
    #[arg(long, value_name = "yes|no", num_args = 0..=1, require_equals = true, default_missing_value = "yes", value_parser = clap::builder::BoolishValueParser::new())]
    shadows: Option<bool>,
    /// Where the light stands: degrees to the right of the camera and above it, or a direction such as z or 1,-1,2
    #[arg(long, value_name = "AZ,EL|DIRECTION", value_parser = parse_light, allow_hyphen_values = true)]
    light: Option<Light>,
    /// The colour behind the volume, such as white or 1a2b3c, or none for a picture with alpha
    #[arg(long, value_name = "COLOUR", value_parser = parse_background)]
    background: Option<Background>,
    /// Multiply the opacities; give one factor, or one for each channel
    #[arg(long, value_name = "F,...", value_delimiter = ',')]
    opacity: Vec<f64>,
    /// Average N x N rays in each pixel of a finished picture
    #[arg(long, value_name = "N")]
    samples: Option<usize>,
    /// The resolution in a PNG file, at which text is 8 points high
    #[arg(long, value_name = "N", value_parser = parse_positive)]
    dpi: Option<f64>,
    /// Draw a colour bar, scale bar, outline, axes and time stamp, or only those listed
    #[arg(long, value_name = "LABEL,...", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    labels: Option<Vec<Label>>,
    /// The colour of their text and lines [default: one that stands out]
    #[arg(long, alias = "label-color", value_name = "COLOUR", value_parser = parse_colour)]
    label_colour: Option<[f64; 3]>,
    /// A line of text at the top
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    #[command(flatten)]
    segments: SegmentArguments,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Label {
    #[value(alias = "color-bar")]
    ColourBar,
    ScaleBar,
    Outline,
    Axes,
    Triad,
    Time,
    Cut,
}

/// The value of a flag for the `place`th of `count` channels: its only one, or one for each.
fn for_channel<'a, T>(
    flag: &str,
    values: &'a [T],
    place: usize,
    count: usize,
) -> Result<Option<&'a T>, Failure> {
    match values.len() {
        0 | 1 => Ok(values.first()),
        given if given == count => Ok(values.get(place)),
        given => Err(Failure::Usage(format!("{flag} has {given} values, for {count} channel(s)"))),
    }
}

impl SceneArguments {
    /// Whether they say which channels to draw.
    pub fn picks_channels(&self) -> bool {
        self.channels.is_some()
    }

    /// The files that the scene is read from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.file.as_deref().into_iter().chain(self.colour_map.iter().map(Path::new))
    }

    /// The scene of `--scene`, or else `base`, as the flags change it.
    pub fn scene(&self, info: &VolumeInfo, base: Option<Scene>) -> Result<Scene, Failure> {
        let mut scene = self.file.as_ref().map(Scene::load).transpose()?.or(base).unwrap_or_default();
        self.set_mode(&mut scene)?;
        scene.slice = self.slice.as_ref().map(|slice| slice.resolve(info)).transpose()?.or(scene.slice);
        scene.shadows = self.shadows.unwrap_or(scene.shadows);
        scene.light = self.light.unwrap_or(scene.light);
        self.set_output(&mut scene);
        scene.interpolation = self.nearest.then_some(Interpolation::Nearest).or(scene.interpolation);
        scene.stretch = self.stretch.or(scene.stretch);
        self.set_camera(&mut scene, info);
        self.set_clip(&mut scene, info)?;
        self.set_labels(&mut scene, info);
        self.set_styles(&mut scene, info)?;
        self.segments.apply(&mut scene, info)?;
        Ok(scene)
    }

    fn set_mode(&self, scene: &mut Scene) -> Result<(), Failure> {
        let is_surface = self.iso.is_some() || self.colour_by.is_some();
        let implied = [self.slice.as_ref().map(|_| Mode::Slice), is_surface.then_some(Mode::Iso)];
        let modes = modes::asked_for(&self.mode, implied.into_iter().flatten().collect(), scene)?;
        if modes.contains(&Mode::Iso) && scene.mode != Some(Mode::Iso) {
            // A scene that was saved in another mode has that mode's shading, and a surface shows nothing without.
            scene.shading = None;
        }
        if let [only] = modes[..] {
            scene.mode = Some(only);
            scene.channels.iter_mut().for_each(|style| style.mode = None);
        }
        scene.shading = self.shading.or(scene.shading);
        Ok(())
    }

    fn set_output(&self, scene: &mut Scene) {
        if let Some(Background::Colour(colour)) = self.background {
            scene.background = Some(colour);
        }
        scene.transparent = self.background.map_or(scene.transparent, |own| matches!(own, Background::None));
        scene.samples = self.samples.or(scene.samples);
        scene.dpi = self.dpi.or(scene.dpi);
        if !self.opacity.is_empty() {
            scene.opacity.clone_from(&self.opacity);
        }
    }

    fn set_camera(&self, scene: &mut Scene, info: &VolumeInfo) {
        if let Some(view) = self.view {
            scene.camera = Camera {
                from: Some(if view == [0.0, 0.0, 1.0] { Camera::above(info) } else { view }),
                projection: scene.camera.projection,
                fov_degrees: scene.camera.fov_degrees,
                ..Camera::default()
            };
        }
        let projection = self.ortho.then_some(Projection::Orthographic);
        scene.camera = Camera { zoom: self.zoom, projection, ..Camera::default() }.or(scene.camera);
    }

    fn set_clip(&self, scene: &mut Scene, info: &VolumeInfo) -> Result<(), Failure> {
        let region = self.clip.as_ref().map(|extents| resolve_clip(extents, info)).transpose()?;
        let plane =
            self.clip_plane.as_ref().map(|plane| plane.resolve(info)).transpose()?.or(scene.clip.plane);
        let sphere = self.radius.or(scene.clip.sphere);
        let corner = self.clip_corner.or(scene.clip.corner);
        scene.caps = self.caps.or(scene.caps);
        scene.clip = Clip { plane, sphere, corner, ..region.map_or(scene.clip, Clip::to_region) };
        Ok(())
    }

    fn set_labels(&self, scene: &mut Scene, info: &VolumeInfo) {
        let title = self.title.clone().unwrap_or(scene.annotations.title.clone());
        let colour = self.label_colour.or(scene.annotations.colour);
        let labels = match self.labels.as_deref() {
            None => scene.annotations.clone(),
            Some([]) => Annotations { time: info.steps > 1, ..Annotations::labels() },
            Some(listed) => Annotations {
                colour_bar: listed.contains(&Label::ColourBar),
                scale_bar: listed.contains(&Label::ScaleBar),
                outline: listed.contains(&Label::Outline),
                axes: listed.contains(&Label::Axes),
                triad: listed.contains(&Label::Triad),
                time: listed.contains(&Label::Time),
                cut: listed.contains(&Label::Cut),
                ..Annotations::labels()
            },
        };
        scene.annotations = Annotations { title, colour, ..labels };
    }

    fn set_styles(&self, scene: &mut Scene, info: &VolumeInfo) -> Result<(), Failure> {
        let restyles = self.channels.is_some()
            || self.mode.len() > 1
            || self.colour_by.is_some()
            || !self.colour_map.is_empty()
            || !self.tint.is_empty()
            || self.log.is_some()
            || self.levels.is_some()
            || self.iso.as_ref().is_some_and(|levels| levels.len() > 1);
        if info.channel_kind == ChannelKind::Colour && scene.channels.is_empty() && !restyles {
            self.style_colour(scene, info)?;
        } else if self.opacity_from.is_some() {
            return Err(Failure::Usage(
                "--opacity-from is for a colour volume that is drawn in its own colours".into(),
            ));
        } else if restyles || self.iso.is_some() || !self.window.is_empty() || !self.gamma.is_empty() {
            self.style_fields(scene, info)?;
        }
        Ok(())
    }

    fn style_colour(&self, scene: &mut Scene, info: &VolumeInfo) -> Result<(), Failure> {
        if !self.gamma.is_empty() {
            if !scene.mode.map_or(info.shape.contains(&1), |mode| matches!(mode, Mode::Mip | Mode::Slice)) {
                return Err(Failure::Usage(
                    "--gamma is for the slices and projections of a colour volume".into(),
                ));
            }
            let mut gamma = [1.0; 3];
            for (place, power) in gamma.iter_mut().enumerate() {
                *power = for_channel("--gamma", &self.gamma, place, 3)?.copied().unwrap_or(1.0);
            }
            scene.colour.get_or_insert_default().gamma = Some(gamma);
        }
        if let Some(&level) = self.iso.iter().flatten().next() {
            scene.colour.get_or_insert_default().iso = Some(level);
        }
        if let Some(&window) = for_channel("--window", &self.window, 0, 1)? {
            scene.colour.get_or_insert_default().window = Some(window);
        }
        if let Some(what) = &self.opacity_from {
            let style = scene.colour.get_or_insert_default();
            (style.measure, style.key, style.fade) = match what.as_str() {
                "brightness" => (Some(Measure::Brightness), None, Some([0.12, 0.6])),
                "darkness" => (Some(Measure::Brightness), None, Some([0.88, 0.4])),
                "none" => (None, None, Some([0.0; 2])),
                colour => (None, Some(parse_colour(colour).map_err(Failure::Usage)?), None),
            };
        }
        Ok(())
    }

    fn style_fields(&self, scene: &mut Scene, info: &VolumeInfo) -> Result<(), Failure> {
        let count = info.channels.len();
        let colouring = self.colour_by.as_ref().map(|name| info.channel_index(name)).transpose()?;
        let mut drawn = match &self.channels {
            Some(names) => names.iter().map(|name| info.channel_index(name)).collect::<Result<_, _>>()?,
            None => scene.drawn_channels(count),
        };
        if self.channels.is_none() && drawn.len() > 1 && self.mode.len() != drawn.len() {
            drawn.retain(|&channel| Some(channel) != colouring);
        }
        scene.channels.resize(scene.channels.len().max(count), ChannelStyle::default());
        scene.colour = None;
        for (channel, style) in scene.channels.iter_mut().enumerate() {
            style.visible = Some(drawn.contains(&channel));
        }
        if self.mode.len() > 1 {
            modes::give_each(scene, &self.mode, &drawn)?;
        }
        // The flags for values pass over segments, unless nothing else is drawn.
        if !drawn.iter().all(|&channel| scene.draws_as_segments(info, channel)) {
            drawn.retain(|&channel| !scene.draws_as_segments(info, channel));
        }
        for (place, &channel) in drawn.iter().enumerate() {
            let style = &mut scene.channels[channel];
            if self.iso.is_some() || self.levels.is_some() {
                style.iso = self.iso.clone();
                style.levels = self.levels;
            }
            let is_surface = style.mode.or(scene.mode) == Some(Mode::Iso);
            style.colour_by = colouring.filter(|_| is_surface).or(style.colour_by);
            let coloured = style.colour_by.filter(|&other| is_surface && other < count).unwrap_or(channel);
            let style = &mut scene.channels[coloured];
            if let Some(name) = for_channel("--colour-map", &self.colour_map, place, drawn.len())? {
                style.colour_map = Some(ColourMap::find(name, Path::new(""))?);
            }
            if let Some(&tint) = for_channel("--tint", &self.tint, place, drawn.len())? {
                style.colour = Some(tint);
                style.colour_map = None;
            }
            style.window =
                for_channel("--window", &self.window, place, drawn.len())?.copied().or(style.window);
            style.gamma = for_channel("--gamma", &self.gamma, place, drawn.len())?.copied().or(style.gamma);
            style.scale = self.log.map(|log| if log { Scale::Log } else { Scale::Linear }).or(style.scale);
        }
        Ok(())
    }
}
