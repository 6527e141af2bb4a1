//! `.vti` and `.vtr` with raw appended samples, and a `.pvd` with a folder of them.

use super::Failure;
use super::geometry::{array_name, carried_by_array, channel_names, common_units, is_uneven, without_f16};
use super::samples::{Array, Export, RawLayout};
use crate::carried::Carried;
use crate::endian::Endian;
use crate::formats::vtk::{CARRIED, type_name};
use crate::text::joined;
use crate::xml::escape;
use spt_core::{Coordinates, Role, VolumeInfo};
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

/// The parts of a file's XML that depend on the kind of grid.
struct Grid {
    kind: &'static str,
    ending: &'static str,
    attributes: String,
    coordinates: String,
}

fn numbers(values: impl IntoIterator<Item = f64>) -> String {
    joined(values.into_iter().map(|value| format!("{value:?}")), " ")
}

/// The element that holds what VTK has no field for, if there is any such thing.
fn description(info: &VolumeInfo, arrays: &[Array]) -> String {
    let mut carried = if let [_] = arrays { carried_by_array(info) } else { Carried::new(info) };
    carried.axis_units(|_| false);
    if !info.time.units.is_empty() {
        carried.time_units();
    }
    carried.calendar();
    carried.space();
    carried.first_row(false);
    if arrays.len() > 1 {
        let mut marked = VolumeInfo::new(0, info.shape, info.sample_type);
        marked.separate_variables();
        carried.pairs.extend(marked.attributes);
    }
    let entry = |(key, text): &(String, String), more: &str| {
        format!("<Entry Name=\"{key}\" Value=\"{}\"{more}/>\n", escape(text))
    };
    let mut entries: String = carried.pairs.iter().map(|pair| entry(pair, "")).collect();
    for Array { info, .. } in arrays.iter().filter(|_| arrays.len() > 1) {
        let of_array = format!(r#" Array="{}""#, escape(name_of(info)));
        entries.extend(carried_by_array(info).pairs.iter().map(|pair| entry(pair, &of_array)));
    }
    match entries {
        entries if entries.is_empty() => entries,
        entries => format!("<{CARRIED}>\n{entries}</{CARRIED}>\n"),
    }
}

/// What to call the array of the channels that `info` describes.
fn name_of(info: &VolumeInfo) -> &str {
    match &info.channels[..] {
        [first, others @ ..] if !others.is_empty() && others.iter().all(|other| other.role == first.role) => {
            if let Role::Component { vector } = &first.role {
                vector
            } else {
                array_name(info)
            }
        }
        _ => array_name(info),
    }
}

/// The bytes of one step of the array that `info` describes.
fn byte_len(info: &VolumeInfo) -> u64 {
    (info.region().len() * info.channels.len() * without_f16(info.sample_type).size()) as u64
}

/// The element of that array, whose samples are appended at `offset`.
fn data_array(info: &VolumeInfo, offset: u64) -> String {
    let components = info.channels.len();
    let names = channel_names(info).into_iter().enumerate().filter(|_| components > 1);
    let names: String = names.map(|(c, name)| format!(r#" ComponentName{c}="{}""#, escape(&name))).collect();
    let units = common_units(info).filter(|units| !units.is_empty()).map_or(String::new(), |units| {
        format!(
            r#"<InformationKey name="UNITS_LABEL" location="vtkDataArray">{}</InformationKey>"#,
            escape(units)
        )
    });
    let kind = type_name(without_f16(info.sample_type));
    let name = escape(name_of(info));
    format!(
        r#"<DataArray type="{kind}" Name="{name}" NumberOfComponents="{components}"{names} format="appended" offset="{offset}">{units}</DataArray>
"#
    )
}

impl Grid {
    fn image(export: &mut Export<'_>) -> Self {
        let grid = export.even_grid();
        let direction = numbers((0..9).map(|i| grid.directions[i % 3][i / 3]));
        let origin = numbers(grid.origin);
        let spacing = numbers(grid.spacing);
        let attributes = format!(r#" Origin="{origin}" Spacing="{spacing}" Direction="{direction}""#);
        Self { kind: "ImageData", ending: "vti", attributes, coordinates: String::new() }
    }

    fn rectilinear(export: &mut Export<'_>) -> Self {
        let mut info = export.info.clone();
        if (0..3).any(|row| (0..3).any(|column| row != column && info.affine[row][column] != 0.0)) {
            export.notes.push("the affine transform is not kept; .nc, .nrrd and .vti keep it".into());
            info.affine = VolumeInfo::IDENTITY;
        }
        let array = |a: usize| {
            let position =
                |i: usize| info.world_position(std::array::from_fn(|b| if a == b { i } else { 0 }))[2 - a];
            let positions = numbers((0..info.shape[a]).map(position));
            format!("<DataArray type=\"Float64\" format=\"ascii\">{positions}</DataArray>\n")
        };
        let coordinates = format!("<Coordinates>\n{}</Coordinates>\n", [2, 1, 0].map(array).concat());
        Self { kind: "RectilinearGrid", ending: "vtr", attributes: String::new(), coordinates }
    }

    fn write_step(&self, export: &mut Export<'_>, step: usize, path: &Path) -> Result<(), Failure> {
        let info = &export.info;
        let Self { kind, attributes, coordinates, .. } = self;
        let arrays = export.arrays(true);
        let name = escape(name_of(&arrays[0].info));
        let extent = joined([2, 1, 0].map(|a| format!("0 {}", info.shape[a] - 1)), " ");
        let mut elements = String::new();
        let mut offset = 0;
        for array in &arrays {
            elements += &data_array(&array.info, offset);
            // Each starts with its length.
            offset += size_of::<u64>() as u64 + byte_len(&array.info);
        }
        let time = match &info.time.coordinates {
            Coordinates::Index => String::new(),
            times => format!(
                "<FieldData><DataArray type=\"Float64\" Name=\"TimeValue\" NumberOfTuples=\"1\" format=\"ascii\">\
                 {:?}</DataArray></FieldData>\n",
                times.at(step)
            ),
        };
        let description = description(info, &arrays);
        let header = format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<VTKFile type="{kind}" version="1.0" byte_order="LittleEndian" header_type="UInt64">
<{kind} WholeExtent="{extent}"{attributes}>
{time}<Piece Extent="{extent}">
<PointData Scalars="{name}">
{elements}</PointData>
{coordinates}</Piece>
</{kind}>
{description}<AppendedData encoding="raw">
_"#
        );
        let mut file = File::create(path)?;
        file.write_all(header.as_bytes())?;
        for Array { channels, info } in arrays {
            file.write_all(&byte_len(&info).to_le_bytes())?;
            let offset = file.stream_position()?;
            let sample_type = without_f16(info.sample_type);
            export.channels = channels;
            export.write_raw(
                &file,
                step..step + 1,
                RawLayout { offset, sample_type, endian: Endian::Little, interleaved: true },
            )?;
            file.seek(SeekFrom::Start(offset + byte_len(&info)))?;
        }
        Ok(file.write_all(b"\n</AppendedData>\n</VTKFile>\n")?)
    }
}

fn write_single(export: &mut Export<'_>, grid: fn(&mut Export<'_>) -> Grid) -> Result<(), Failure> {
    if let steps @ 2.. = export.info.steps {
        return Err(Failure::Unfit(format!(
            "it can hold one step, not {steps}; write a .pvd, or choose a step with --time"
        )));
    }
    let staged = export.stage()?;
    export.note_lost_packing();
    grid(export).write_step(export, 0, &staged.path())?;
    Ok(staged.commit()?)
}

pub(super) fn write_image(export: &mut Export<'_>) -> Result<(), Failure> {
    write_single(export, Grid::image)
}

pub(super) fn write_rectilinear(export: &mut Export<'_>) -> Result<(), Failure> {
    write_single(export, Grid::rectilinear)
}

/// The steps of `run.pvd` go in the folder `run_steps`, as `.vtr` if an axis is uneven.
pub(super) fn write_collection(export: &mut Export<'_>) -> Result<(), Failure> {
    let folder = format!("{}_steps", export.path.file_stem().unwrap_or_default().to_string_lossy());
    let index = export.stage()?;
    let steps = export.stage_as(&export.path.with_file_name(&folder))?;
    let uneven = export.info.axes.iter().any(|axis| is_uneven(&axis.coordinates));
    let grid = if uneven { Grid::rectilinear(export) } else { Grid::image(export) };
    export.note_lost_packing();
    let mut times = export.info.time.coordinates.clone();
    if !(0..export.info.steps).map(|step| times.at(step)).is_sorted_by(|a, b| a < b) {
        export.notes.push("the times do not ascend, so the collection counts the steps instead".into());
        times = Coordinates::Index;
    }
    std::fs::create_dir(steps.path())?;
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">\n<Collection>\n".to_owned();
    for step in 0..export.info.steps {
        let name = format!("step_{step:04}.{}", grid.ending);
        grid.write_step(export, step, &steps.path().join(&name))?;
        xml += &format!(
            "<DataSet timestep=\"{:?}\" part=\"0\" file=\"{}/{name}\"/>\n",
            times.at(step),
            escape(&folder)
        );
    }
    std::fs::write(index.path(), xml + "</Collection>\n</VTKFile>\n")?;
    steps.commit()?;
    Ok(index.commit()?)
}
