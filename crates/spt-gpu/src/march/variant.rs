//! The forms in which the marcher of bricks is compiled.

use super::frame::Frame;
use super::output;
use crate::Format;
use crate::pool::{Pool, sampling_source};
use crate::shader::{constants, wgsl};
use spt_render::Mode;
use spt_render::backend::{MAX_CHANNELS, PixelFormat, Technique, View};

/// The bindings before those of the pool's textures.
const FIRST_TEXTURE: usize = 11;
/// With more channels, their bricks no longer fit a ray's registers.
const MOST_QUICK_CHANNELS: usize = 4;

/// What the channels are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Fields,
    /// The components of a colour.
    Colour,
    /// The same, drawn as a surface.
    Surface,
}

/// The choices that are constants in the shader, so that a ray pays for no feature that its scene lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Variant {
    mode: Mode,
    content: Content,
    channels: usize,
    /// Each channel's, unless they all just follow the mode.
    techniques: Option<[Technique; MAX_CHANNELS]>,
    is_lit: bool,
    has_shadows: bool,
    has_caps: bool,
    has_notch: bool,
    is_nearest: bool,
    is_uneven: bool,
    has_entry_maps: bool,
    /// Whether any brick holds floats.
    has_wide: bool,
    is_float: bool,
    format: Format,
    textures: usize,
}

/// `techniques`, with the last repeated to fill the array.
fn padded(techniques: &[Technique]) -> [Technique; MAX_CHANNELS] {
    std::array::from_fn(|place| techniques[place.min(techniques.len() - 1)])
}

impl Variant {
    /// The leanest form that can draw `view`.
    pub fn new(view: &View, pool: &Pool, has_wide: bool) -> Self {
        let techniques: Vec<_> = view.channels.iter().map(|channel| channel.technique).collect();
        let is_plain = techniques.iter().all(|&own| own == Technique::of_field(view.mode));
        Self {
            mode: view.mode,
            content: match view.colour {
                Some(colour) if colour.surface_depth.is_some() => Content::Surface,
                Some(_) => Content::Colour,
                None => Content::Fields,
            },
            channels: view.channels.len(),
            techniques: (!is_plain).then(|| padded(&techniques)),
            is_lit: view.lighting.is_some(),
            has_shadows: view.shadows.is_some(),
            has_caps: view.caps.is_some(),
            has_notch: view.rays.notch.is_some(),
            is_nearest: view.is_nearest,
            is_uneven: view.axis_maps.iter().any(Option::is_some),
            has_entry_maps: view.channels.iter().any(|channel| channel.table.entry_map.is_some()),
            has_wide,
            is_float: view.format == PixelFormat::Float,
            format: pool.geometry.format,
            textures: pool.textures.len(),
        }
    }

    /// Some that between them use all of the shader, with their names.
    pub fn examples(format: Format) -> [(&'static str, Self); 17] {
        let plain = Self {
            mode: Mode::Composite,
            content: Content::Fields,
            channels: 1,
            techniques: None,
            is_lit: false,
            has_shadows: false,
            has_caps: false,
            has_notch: false,
            is_nearest: false,
            is_uneven: false,
            has_entry_maps: false,
            has_wide: false,
            is_float: false,
            format,
            textures: 1,
        };
        let shaded = Self { is_lit: true, ..plain };
        let mix = |own: &[Technique]| Self { channels: own.len(), techniques: Some(padded(own)), ..shaded };
        let outlined = mix(&[Technique::Slice, Technique::SlicedSegments]);
        [
            ("outlined segments", Self { mode: Mode::Slice, is_lit: false, ..outlined }),
            ("solids in a cloud", mix(&[Technique::Composite, Technique::SolidSegments])),
            ("every technique", mix(&Technique::ALL)),
            ("plain", plain),
            ("shadows and caps", Self { has_shadows: true, has_caps: true, ..shaded }),
            ("corner", Self { has_caps: true, has_notch: true, ..shaded }),
            ("shaded", shaded),
            ("projection", Self { mode: Mode::Mip, ..plain }),
            ("iso", Self { mode: Mode::Iso, ..shaded }),
            ("slice", Self { mode: Mode::Slice, is_nearest: true, ..plain }),
            ("two channels", Self { channels: 2, ..shaded }),
            ("eight channels", Self { channels: 8, ..shaded }),
            ("colour", Self { content: Content::Colour, channels: 3, ..plain }),
            ("colour surface", Self { content: Content::Surface, channels: 4, ..shaded }),
            ("masked and uneven", Self { has_wide: true, is_uneven: true, has_entry_maps: true, ..shaded }),
            ("float", Self { is_float: true, ..shaded }),
            ("several textures", Self { textures: 4, ..shaded }),
        ]
    }

    /// A bit for each channel that has `technique`.
    fn channels_with(self, technique: Technique) -> usize {
        let techniques = self.techniques.unwrap_or([Technique::of_field(self.mode); MAX_CHANNELS]);
        (0..self.channels).filter(|&place| techniques[place] == technique).map(|place| 1 << place).sum()
    }

    /// Whether rays may sample bricks by the short way, which on a filtered pool is the hardware's.
    fn may_be_quick(self) -> bool {
        // Where a ray grazes a surface, even the least error of the hardware's weights would show.
        let needs_exact_weights =
            self.mode == Mode::Iso || self.content == Content::Surface || self.has_entry_maps;
        let is_too_coarse = needs_exact_weights && self.format == Format::Filtered;
        !self.is_nearest && self.channels <= MOST_QUICK_CHANNELS && !is_too_coarse
    }

    pub fn source(self) -> String {
        let translucent = self.channels_with(Technique::TranslucentSegments);
        let solid = self.channels_with(Technique::SolidSegments);
        let sliced = self.channels_with(Technique::SlicedSegments);
        let numbers = [
            ("COMPOSITE", Mode::Composite as usize),
            ("MIP", Mode::Mip as usize),
            ("ISO", Mode::Iso as usize),
            ("SLICE", Mode::Slice as usize),
            ("MODE", self.mode as usize),
            ("CHANNELS", self.channels),
            ("TEXTURES", self.textures),
            ("CLOUDS", self.channels_with(Technique::Composite) | translucent),
            ("PROJECTIONS", self.channels_with(Technique::Projection)),
            ("SURFACES", self.channels_with(Technique::Surface)),
            ("SLICES", self.channels_with(Technique::Slice)),
            ("COLOURINGS", self.channels_with(Technique::Colouring)),
            ("SOLID_SEGMENTS", solid),
            ("TRANSLUCENT_SEGMENTS", translucent),
            ("SLICED_SEGMENTS", sliced),
        ];
        let switches = [
            ("COLOUR", self.content != Content::Fields),
            ("SURFACE", self.content == Content::Surface),
            ("MIXED", self.techniques.is_some() && self.mode == Mode::Composite),
            ("HAS_SEGMENTS", translucent | solid | sliced != 0),
            ("LIT", self.is_lit),
            ("SHADOWS", self.has_shadows),
            ("CAPS", self.has_caps),
            ("NOTCH", self.has_notch),
            ("NEAREST", self.is_nearest),
            ("UNEVEN", self.is_uneven),
            ("ENTRY_MAPS", self.has_entry_maps),
            ("HAS_WIDE", self.has_wide),
            ("FLOAT", self.is_float),
            ("MAY_BE_QUICK", self.may_be_quick()),
        ];
        [
            &constants("u", &numbers),
            &constants("", &switches),
            &constants("f", &[("LONGEST_RUN", super::parts::LONGEST_RUN)]),
            &output::flag_constants(),
            &crate::view::source(),
            &Frame::wgsl(),
            wgsl!("bindings"),
            &sampling_source(self.format, self.textures, FIRST_TEXTURE),
            wgsl!("field"),
            wgsl!("layer"),
            wgsl!("segments"),
            wgsl!("shadows"),
            wgsl!("caps"),
            wgsl!("mixed"),
            wgsl!("runs"),
            wgsl!("march"),
        ]
        .concat()
    }
}
