//! `.vti` and `.vtr`, and the `.pvti` and `.pvtr` that list such files as the pieces of one grid.

use super::encoded::{Compressor, Framing};
use super::pieces::{self, Extent};
use super::{Field, Geometry, Grid, IDENTITY, TIME_NAMES, type_name};
use crate::array::{Array, Strided, byte_len};
use crate::bytes::{Bytes, DataFile, DecodedStream, Encoding};
use crate::endian::Endian;
use crate::fault::{Result, blaming, invalid, unsupported};
use crate::options::InputOptions;
use crate::text::{counted_numbers, number};
use crate::variable::Variable;
use crate::xml::Element;
use spt_core::SampleType;
use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::PathBuf;
use std::sync::Arc;

/// The element under the root in which our exports keep what VTK has no field for. VTK passes over it.
pub(crate) const CARRIED: &str = "Description";

pub(in crate::formats) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    let root = parse(&file)?;
    let shared = Arc::new(options.clone());
    let wanted = options.variable.as_deref();
    match root.require("type")? {
        kind @ ("PImageData" | "PRectilinearGrid") => {
            let (grid, files) = read_summary(&file, root.child(kind)?, shared)?;
            let mut variable = grid.variable(wanted)?;
            variable.findings.files = files;
            Ok(variable)
        }
        _ => read_grid(file, &root, shared)?.variable(wanted),
    }
}

fn parse(file: &DataFile) -> Result<Element> {
    Element::parse(file.bulk_reader(0), "AppendedData")
}

fn extent(element: &Element, attribute: &str) -> Result<Extent> {
    let ends: Vec<i32> = counted_numbers(attribute, element.require(attribute)?, 6)?;
    Ok(Extent {
        first: [0, 2, 4].map(|a| ends[a].into()),
        points: [0, 2, 4].map(|a| (i64::from(ends[a + 1]) - i64::from(ends[a]) + 1).max(0) as usize),
    })
}

/// Where the points of an image lie, from the one at `first` on.
fn image_geometry(set: &Element, first: [i64; 3]) -> Result<Geometry> {
    let vector = |name, default: &[f64]| {
        set.get(name).map_or(Ok(default.to_vec()), |text| counted_numbers(name, text, default.len()))
    };
    let origin = vector("Origin", &[0.0; 3])?;
    let spacing = vector("Spacing", &[1.0; 3])?;
    Ok(Geometry::regular(&origin, &spacing, &vector("Direction", &IDENTITY)?, first.map(|i| i as f64)))
}

/// The grid that a parallel file lists the pieces of, and their files.
fn read_summary(file: &DataFile, set: &Element, options: Arc<InputOptions>) -> Result<(Grid, Vec<PathBuf>)> {
    let whole = extent(set, "WholeExtent")?;
    let is_empty = |piece: &Element| extent(piece, "Extent").is_ok_and(|own| own.points.contains(&0));
    let source = |piece: &Element| Ok(file.sibling(&piece.require("Source")?.replace('\\', "/")));
    let paths = set.all("Piece").filter(|piece| !is_empty(piece)).map(source).collect::<Result<Vec<_>>>()?;
    let files = paths.clone();
    let open = move |number: usize| {
        let read = || {
            let file = DataFile::open(&paths[number])?;
            let root = parse(&file)?;
            read_grid(file, &root, options.clone())
        };
        Ok(Arc::new(blaming(&paths[number], read)?))
    };
    let ghost_level = set.number("GhostLevel")?.unwrap_or(0);
    let mut grid = pieces::join(files.len(), Some(whole), ghost_level, Arc::new(open))?;
    if set.name == "PImageData" && set.get("Spacing").is_some() {
        grid.geometry = image_geometry(set, whole.first)?;
    }
    Ok((grid, files))
}

fn read_grid(file: DataFile, root: &Element, options: Arc<InputOptions>) -> Result<Grid> {
    let kind = root.require("type")?;
    if !["ImageData", "RectilinearGrid"].contains(&kind) {
        return Err(unsupported!("VTK's {kind}"));
    }
    let set = root.child(kind)?;
    let document = Arc::new(Document::new(file, root, options)?);
    let mut grids = set.all("Piece").map(|piece| document.piece(set, piece)).collect::<Result<Vec<_>>>()?;
    let mut grid = if grids.len() == 1 {
        grids.remove(0)
    } else {
        let grids: Vec<_> = grids.into_iter().map(Arc::new).collect();
        pieces::join(grids.len(), None, 0, Arc::new(move |number| Ok(grids[number].clone())))?
    };
    let stamps = document.fields(set, "FieldData")?;
    let stamp = TIME_NAMES.iter().find_map(|name| stamps.iter().find(|field| field.name == *name));
    grid.time = stamp.map(|field| field.values(1)).transpose()?.map(|stamp| stamp[0]);
    for entry in root.all(CARRIED).flat_map(|list| list.all("Entry")) {
        // That of one array is kept under the array's name, until one is chosen.
        let array = entry.get("Array").map_or(String::new(), |array| format!("{array}{}", super::OF_ARRAY));
        grid.attributes.insert(array + entry.require("Name")?, entry.require("Value")?.into());
    }
    Ok(grid)
}

struct Document {
    file: DataFile,
    framing: Framing,
    appended: Option<Appended>,
    options: Arc<InputOptions>,
}

/// What a `DataArray` says of where its samples are.
struct Stored {
    format: String,
    offset: String,
    /// Where its own text starts, if it has any.
    inline: Option<u64>,
    is_one_of_several_steps: bool,
}

/// The data that follows the XML.
#[derive(Clone, Copy)]
struct Appended {
    start: u64,
    base64: bool,
}

impl Document {
    fn new(file: DataFile, root: &Element, options: Arc<InputOptions>) -> Result<Self> {
        let framing = Framing {
            endian: Endian::big_if(root.get("byte_order") == Some("BigEndian")),
            word: if root.get("header_type") == Some("UInt64") { 8 } else { 4 },
            compressor: Compressor::named(root.get("compressor").unwrap_or_default())?,
        };
        let mut appended = None;
        if let Ok(data) = root.child("AppendedData") {
            let lead = file.reader(data.text_range.start).skip_until(b'_')?;
            appended = Some(Appended {
                start: data.text_range.start + lead as u64,
                base64: data.get("encoding") != Some("raw"),
            });
        }
        Ok(Self { file, framing, appended, options })
    }

    fn piece(self: &Arc<Self>, set: &Element, piece: &Element) -> Result<Grid> {
        let Extent { first, points } = extent(piece, "Extent")?;
        let geometry = if set.name == "ImageData" || points.contains(&0) {
            image_geometry(set, first)?
        } else {
            let axes = self.fields(piece, "Coordinates")?;
            let [x, y, z] = &axes[..] else {
                return Err(invalid!("it has {} arrays of coordinates", axes.len()));
            };
            Geometry::Rectilinear([x.values(points[0])?, y.values(points[1])?, z.values(points[2])?])
        };
        let mut fields = self.fields(piece, "PointData")?;
        fields.extend(self.fields(piece, "CellData")?);
        Ok(Grid { points, first, geometry, fields, time: None, attributes: BTreeMap::new() })
    }

    /// The arrays of numbers in the child of `parent` that is named `group`.
    fn fields(self: &Arc<Self>, parent: &Element, group: &str) -> Result<Vec<Field>> {
        let field = |element: &Element| {
            let name = element.require("type")?.replace("Char", "Int8");
            let sample_type = SampleType::ALL.into_iter().find(|&known| type_name(known) == name);
            let components = element.number("NumberOfComponents")?.unwrap_or(1);
            let component_name = |c| element.get(&format!("ComponentName{c}")).map(str::to_owned);
            let label = element.all("InformationKey").find(|key| key.get("name") == Some("UNITS_LABEL"));
            let document = self.clone();
            let stored = Stored {
                format: element.get("format").unwrap_or_default().to_owned(),
                offset: element.get("offset").unwrap_or_default().to_owned(),
                inline: (!element.text.is_empty()).then_some(element.text_range.start),
                is_one_of_several_steps: element.get("TimeStep").is_some(),
            };
            Ok(Field {
                name: element.get("Name").unwrap_or("unnamed").to_owned(),
                units: label.map(|label| label.text.clone()).unwrap_or_default(),
                sample_type: sample_type.ok_or_else(|| format!("VTK's type {name}")),
                components,
                component_names: (0..components).map_while(component_name).collect(),
                on_cells: group == "CellData",
                colour: element.get("ComponentName0").map(|name| name == "red"),
                samples: Box::new(move |sample_type, shape| document.samples(&stored, sample_type, shape)),
            })
        };
        let arrays = parent.all(group).flat_map(|group| group.all("DataArray"));
        arrays.filter(|array| array.get("type") != Some("String")).map(field).collect()
    }

    fn samples(&self, stored: &Stored, sample_type: SampleType, shape: &[usize]) -> Result<Box<dyn Array>> {
        if stored.is_one_of_several_steps {
            return Err(unsupported!("a VTK file that holds several time steps itself"));
        }
        let len = byte_len(shape, sample_type)?;
        let inline = || stored.inline.ok_or_else(|| invalid!("an array has no numbers"));
        let (bytes, endian): (Box<dyn Bytes>, _) = match (&stored.format[..], self.appended) {
            ("ascii", _) => {
                let text = DecodedStream::of(
                    &self.file,
                    inline()?,
                    Encoding::Ascii(sample_type),
                    &self.options.scratch,
                );
                (Box::new(text), Endian::NATIVE)
            }
            ("binary", _) => (self.framing.open(&self.file, inline()?, true, len)?, self.framing.endian),
            ("appended", Some(Appended { start, base64 })) => {
                let start = start.saturating_add(number("offset", &stored.offset)?);
                (self.framing.open(&self.file, start, base64, len)?, self.framing.endian)
            }
            (format, _) => return Err(invalid!("it has no data for an array in the format `{format}`")),
        };
        Ok(Box::new(Strided::packed(bytes, 0, shape, sample_type, endian)?))
    }
}
