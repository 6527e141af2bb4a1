//! A volume's geometry and packing, as far as formats with even grids can hold them.

use super::samples::Export;
use crate::carried::Carried;
use crate::options::Role;
use crate::space::Space;
use crate::units;
use crate::variable::COLOUR_NAMES;
use spt_core::{ChannelKind, Coordinates, SampleType, VolumeInfo};

/// An even grid. Triples are in the order x, y, z.
pub(super) struct EvenGrid {
    /// The world position of the first sample.
    pub origin: [f64; 3],
    pub spacing: [f64; 3],
    /// The unit vector of each axis.
    pub directions: [[f64; 3]; 3],
}

impl EvenGrid {
    /// The same grid, with a negative spacing in place of a direction where an axis merely descends.
    pub fn with_signed_spacing(mut self) -> Self {
        if (0..3).all(|a| self.directions[a][a].abs() == 1.0) {
            for a in 0..3 {
                self.spacing[a] *= std::mem::replace(&mut self.directions[a][a], 1.0);
            }
        }
        self
    }
}

/// The step of `coordinates`, or their mean step if they are uneven.
fn mean_step(coordinates: &Coordinates, len: usize) -> f64 {
    let mean = || (coordinates.at(len - 1) - coordinates.at(0)) / (len - 1) as f64;
    coordinates.spacing().or_else(|| (len > 1).then(mean)).filter(|&step| step != 0.0).unwrap_or(1.0)
}

pub(super) fn is_uneven(coordinates: &Coordinates) -> bool {
    matches!(coordinates, Coordinates::Listed(list) if list.len() > 1) && coordinates.spacing().is_none()
}

/// Whether anybody said where the samples along `axis` (0 is z) lie.
pub(super) fn is_placed(info: &VolumeInfo, axis: usize) -> bool {
    info.axes[axis].coordinates != Coordinates::Index || info.affine != VolumeInfo::IDENTITY
}

/// The type to write in a format that has no `f16`.
pub(super) fn without_f16(sample_type: SampleType) -> SampleType {
    if sample_type == SampleType::F16 { SampleType::F32 } else { sample_type }
}

/// What to call each channel. Those of a colour have fixed names, by which they are known again.
pub(super) fn channel_names(info: &VolumeInfo) -> Vec<String> {
    let name = |c: usize| match info.channels[c].name.as_str() {
        _ if info.channel_kind == ChannelKind::Colour => COLOUR_NAMES[c].to_owned(),
        "" => format!("channel {c}"),
        name => name.to_owned(),
    };
    (0..info.channels.len()).map(name).collect()
}

/// The units of the values, if all channels have the same.
pub(super) fn common_units(info: &VolumeInfo) -> Option<&str> {
    let units = &info.channels[0].units;
    info.channels.iter().all(|channel| channel.units == *units).then_some(units)
}

/// What NetCDF, NRRD and VTK all lack: they describe an array, and not each of its channels.
pub(super) fn carried_by_array(info: &VolumeInfo) -> Carried<'_> {
    let mut carried = Carried::new(info);
    if common_units(info).is_none() {
        carried.channel_units();
    }
    carried.channel_colours();
    carried.channel_windows();
    carried.channel_segments();
    carried
}

/// What OME-TIFF and OME-Zarr both lack.
pub(super) fn carried_by_ome(info: &VolumeInfo) -> Carried<'_> {
    let mut carried = Carried::new(info);
    carried.channel_units();
    carried.channel_segments();
    carried.axis_units(|units| units::length(units).is_some());
    if units::seconds_in(&info.time.units).and(units::time(&info.time.units)).is_none() {
        carried.time_units();
    }
    carried.calendar();
    carried.space();
    // A bare array has no side that is up, and takes that of the format.
    let is_named = info.axes.iter().any(|axis| !axis.name.is_empty());
    if is_named || info.affine != VolumeInfo::IDENTITY || Space::of(&info.attributes).is_some() {
        carried.first_row(true);
    }
    carried
}

/// What to call the one array that holds all channels.
pub(super) fn array_name(info: &VolumeInfo) -> &str {
    match &info.channels[..] {
        [only] if !only.name.is_empty() => &only.name,
        _ => "values",
    }
}

impl Export<'_> {
    /// The even grid that spans the volume, with a note for each axis that is not even.
    pub fn even_grid(&mut self) -> EvenGrid {
        let info = &self.info;
        for a in (0..3).filter(|&a| is_uneven(&info.axes[a].coordinates)) {
            let role = Role::SPACE[a];
            self.notes.push(format!(
                "the uneven {role} axis is written with its mean spacing; .nc and .vtr keep it"
            ));
        }
        let steps: [[f64; 3]; 3] = std::array::from_fn(|column| {
            let axis = &info.axes[2 - column];
            let len = info.shape[2 - column];
            // With no spacing of its own an axis gets that of x, as it does in a picture.
            let is_unknown = len > 1 && !is_placed(info, 2 - column);
            let along_x = mean_step(&info.axes[2].coordinates, info.shape[2]).abs();
            let step = if is_unknown { along_x } else { mean_step(&axis.coordinates, len) }
                * if axis.points_down { -1.0 } else { 1.0 };
            // Adding zero turns -0 into 0.
            info.affine.map(|row| row[column] * step + 0.0)
        });
        let spacing = steps.map(|step| step[0].hypot(step[1]).hypot(step[2]));
        let directions = std::array::from_fn(|a| steps[a].map(|v| v / spacing[a]));
        EvenGrid { origin: info.world_position([0; 3]), spacing, directions }
    }

    /// Says so if the axes run in `directions` that only we will read from the file.
    pub fn note_carried_directions(&mut self, directions: [[f64; 3]; 3]) {
        if (0..3).any(|a| directions[a][a] != 1.0) {
            self.notes.push(
                "other programs will not see the directions of the axes; .nrrd and .vti show them to all"
                    .into(),
            );
        }
    }

    /// The time between steps, if they have times.
    pub fn time_step(&self) -> Option<f64> {
        let coordinates = &self.info.time.coordinates;
        (*coordinates != Coordinates::Index).then(|| mean_step(coordinates, self.info.steps))
    }

    /// Says so if stored samples are written without what makes them physical values.
    pub fn note_lost_packing(&mut self) {
        if self.info.channels.iter().any(|channel| channel.is_scaled() || channel.fill.is_some()) {
            self.notes.push(
                "the stored samples are written without their scale, offset and fill value; .nc keeps them"
                    .into(),
            );
        }
    }
}
