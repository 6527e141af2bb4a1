//! `.vti` and `.vtr`.

use super::encoded::{Compressor, Framing};
use super::{Field, Geometry, Grid, IDENTITY, type_name};
use crate::array::{Array, Endian, Strided, byte_len};
use crate::bytes::{Bytes, DataFile, Encoding, Stream};
use crate::fault::{Result, invalid, unsupported};
use crate::options::InputOptions;
use crate::text::{counted_numbers, number};
use crate::variable::Variable;
use crate::xml::Element;
use spt_core::SampleType;
use std::io::BufRead;

struct Document<'a> {
    file: DataFile,
    framing: Framing,
    /// Where appended data starts, and whether it is in base64.
    appended: Option<(u64, bool)>,
    options: &'a InputOptions,
}

pub(in crate::formats) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    let root = Element::parse(file.bulk_reader(0), "AppendedData")?;
    let kind = root.require("type")?;
    if !["ImageData", "RectilinearGrid"].contains(&kind) {
        return Err(unsupported!("VTK's {kind}"));
    }
    let set = root.child(kind)?;
    let piece = match set.all("Piece").collect::<Vec<_>>()[..] {
        [piece] => piece,
        ref pieces => return Err(unsupported!("a grid in {} pieces", pieces.len())),
    };
    let extent: Vec<i32> = counted_numbers("Extent", piece.require("Extent")?, 6)?;
    let points = [0, 2, 4].map(|a| (i64::from(extent[a + 1]) - i64::from(extent[a]) + 1).max(0) as usize);
    let document = Document::new(file, &root, options)?;

    let geometry = if kind == "ImageData" {
        let vector = |name, default: &[f64]| {
            set.get(name).map_or(Ok(default.to_vec()), |text| counted_numbers(name, text, default.len()))
        };
        let (origin, spacing) = (vector("Origin", &[0.0; 3])?, vector("Spacing", &[1.0; 3])?);
        Geometry::regular(
            &origin,
            &spacing,
            &vector("Direction", &IDENTITY)?,
            [0, 2, 4].map(|a| extent[a].into()),
        )
    } else {
        let axes = document.fields(piece, "Coordinates")?;
        let [x, y, z] = &axes[..] else {
            return Err(invalid!("it has {} arrays of coordinates", axes.len()));
        };
        Geometry::Rectilinear([x.values(points[0])?, y.values(points[1])?, z.values(points[2])?])
    };
    let stamps = document.fields(set, "FieldData")?;
    let stamp =
        stamps.iter().find(|field| field.name == "TimeValue").map(|field| field.values(1)).transpose()?;
    let mut fields = document.fields(piece, "PointData")?;
    fields.extend(document.fields(piece, "CellData")?);
    Grid { points, geometry, fields, time: stamp.map(|stamp| stamp[0]) }.variable(options.variable.as_deref())
}

impl<'a> Document<'a> {
    fn new(file: DataFile, root: &Element, options: &'a InputOptions) -> Result<Self> {
        let framing = Framing {
            endian: Endian::big_if(root.get("byte_order") == Some("BigEndian")),
            word: if root.get("header_type") == Some("UInt64") { 8 } else { 4 },
            compressor: Compressor::named(root.get("compressor").unwrap_or_default())?,
        };
        let mut appended = None;
        if let Ok(data) = root.child("AppendedData") {
            let lead = file.reader(data.text_range.start).skip_until(b'_')?;
            appended = Some((data.text_range.start + lead as u64, data.get("encoding") != Some("raw")));
        }
        Ok(Self { file, framing, appended, options })
    }

    /// The arrays in the child of `parent` that is named `group`.
    fn fields(&'a self, parent: &'a Element, group: &'a str) -> Result<Vec<Field<'a>>> {
        let field = |element: &'a Element| {
            let name = element.require("type")?;
            let sample_type = SampleType::ALL.into_iter().find(|&known| type_name(known) == name);
            let components = element.number("NumberOfComponents")?.unwrap_or(1);
            Ok(Field {
                name: element.get("Name").unwrap_or("unnamed").to_owned(),
                sample_type: sample_type.ok_or_else(|| format!("VTK's type {name}")),
                components,
                component_names: (0..components)
                    .map_while(|c| element.get(&format!("ComponentName{c}")))
                    .collect(),
                on_cells: group == "CellData",
                colour: element.get("ComponentName0").map(|name| name == "red"),
                samples: Box::new(|sample_type, shape| self.samples(element, sample_type, shape)),
            })
        };
        parent.all(group).flat_map(|group| group.all("DataArray")).map(field).collect()
    }

    fn samples(&self, element: &Element, sample_type: SampleType, shape: &[usize]) -> Result<Box<dyn Array>> {
        if element.get("TimeStep").is_some() {
            return Err(unsupported!("a VTK file that holds several time steps itself"));
        }
        let (inline, len) = (element.text_range.start, byte_len(shape, sample_type)?);
        let (bytes, endian): (Box<dyn Bytes>, _) = match (element.require("format")?, self.appended) {
            ("ascii", _) if element.text.is_empty() => return Err(invalid!("an array has no numbers")),
            ("ascii", _) => {
                let text =
                    Stream::of(&self.file, inline, Encoding::Ascii(sample_type), &self.options.scratch);
                (Box::new(text), Endian::NATIVE)
            }
            ("binary", _) => (self.framing.open(&self.file, inline, true, len)?, self.framing.endian),
            ("appended", Some((start, base64))) => {
                let start = start.saturating_add(number("offset", element.require("offset")?)?);
                (self.framing.open(&self.file, start, base64, len)?, self.framing.endian)
            }
            (format, _) => return Err(invalid!("it has no data for an array in the format `{format}`")),
        };
        Ok(Box::new(Strided::packed(bytes, 0, shape, sample_type, endian)?))
    }
}
