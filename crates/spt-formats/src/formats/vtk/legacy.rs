//! Legacy `.vtk` files of structured points or a rectilinear grid.

use super::{Field, Geometry, Grid, IDENTITY, TIME_NAMES};
use crate::array::{Array, Strided};
use crate::bytes::{AsciiSamples, Bytes, DataFile, DecodedStream, Encoding, FileReader};
use crate::endian::Endian;
use crate::fault::{Result, invalid, unsupported};
use crate::options::InputOptions;
use crate::text::{number, read_line};
use crate::variable::Variable;
use spt_core::{SampleType, VolumeInfo};
use std::collections::BTreeMap;
use std::io::{BufRead, Read, Seek};
use std::str::FromStr;

struct Parser<'a> {
    file: &'a DataFile,
    reader: FileReader,
    binary: bool,
    options: &'a InputOptions,
    /// How many points or cells the arrays that follow are for, and whether it is cells.
    section: Option<Section>,
}

/// The arrays after `POINT_DATA` or `CELL_DATA`.
#[derive(Clone, Copy)]
struct Section {
    tuples: u64,
    on_cells: bool,
}

pub(in crate::formats) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    let mut parser =
        Parser { file: &file, reader: file.bulk_reader(0), binary: false, options, section: None };
    if !read_line(&mut parser.reader)?.is_some_and(|line| line.to_lowercase().starts_with("# vtk datafile")) {
        return Err(invalid!("it does not start as a legacy VTK file does"));
    }
    let _title = read_line(&mut parser.reader)?;
    parser.binary = match parser.keyword()?.as_str() {
        "BINARY" => true,
        "ASCII" => false,
        other => return Err(invalid!("`{other:.40}` stands where ASCII or BINARY should")),
    };
    parser.grid()?.variable(options.variable.as_deref())
}

impl Parser<'_> {
    /// The next word, which is empty at the end of the file.
    fn word(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(AsciiSamples::new(&mut self.reader, SampleType::U8).next_word()?)
            .into_owned())
    }

    fn keyword(&mut self) -> Result<String> {
        Ok(self.word()?.to_uppercase())
    }

    fn numbers<T: FromStr, const N: usize>(&mut self, field: &str) -> Result<[T; N]> {
        let numbers = (0..N).map(|_| number(field, &self.word()?)).collect::<Result<Vec<T>>>()?;
        numbers.try_into().map_err(|_| invalid!("{field} is cut short"))
    }

    /// A name, in which `%20` is a space. It may hold the commas and brackets that end other words.
    fn name(&mut self) -> Result<String> {
        let mut bytes = Read::bytes(&mut self.reader).map_while(Result::ok);
        let word =
            bytes.by_ref().skip_while(u8::is_ascii_whitespace).take_while(|byte| !byte.is_ascii_whitespace());
        Ok(percent_encoding::percent_decode(&word.take(1024).collect::<Vec<_>>())
            .decode_utf8_lossy()
            .into_owned())
    }

    fn sample_type(&mut self) -> Result<SampleType> {
        Self::type_named(&self.word()?)
    }

    fn type_named(name: &str) -> Result<SampleType> {
        Ok(match name.to_lowercase().as_str() {
            "char" | "signed_char" => SampleType::I8,
            "unsigned_char" => SampleType::U8,
            "short" => SampleType::I16,
            "unsigned_short" => SampleType::U16,
            "int" | "vtkidtype" => SampleType::I32,
            "unsigned_int" => SampleType::U32,
            "long" | "vtktypeint64" => SampleType::I64,
            "unsigned_long" | "vtktypeuint64" => SampleType::U64,
            "float" => SampleType::F32,
            "double" => SampleType::F64,
            other => return Err(unsupported!("legacy VTK's type `{other:.40}`")),
        })
    }

    /// Colours are bytes in a binary file, and from 0 to 1 in text.
    fn colour_type(&self) -> SampleType {
        if self.binary { SampleType::U8 } else { SampleType::F32 }
    }

    /// The rest of the line.
    fn finish_line(&mut self) -> Result<String> {
        Ok(read_line(&mut self.reader)?.unwrap_or_default())
    }

    /// Passes over `keyword` if it comes next, and says whether it did.
    fn take_keyword(&mut self, keyword: &str) -> Result<bool> {
        let start = self.reader.stream_position()?;
        let found = self.keyword()? == keyword;
        if !found {
            let back = self.reader.stream_position()? - start;
            self.reader.seek_relative(-(back as i64))?;
        }
        Ok(found)
    }

    /// Passes over `count` values of a type that is not a number, and says whether `name` is one.
    fn skip_other_type(&mut self, name: &str, count: u64) -> Result<bool> {
        let name = name.to_lowercase();
        if !["string", "utf8_string", "variant", "bit"].contains(&name.as_str()) {
            return Ok(false);
        }
        self.finish_line()?;
        let cut_short = || invalid!("the file is truncated: it ends in an array of {name}s");
        if self.binary && name == "bit" {
            self.reader.seek_relative(count.div_ceil(8) as i64)?;
            return Ok(true);
        }
        for _ in 0..count {
            let &first = self.reader.fill_buf()?.first().ok_or_else(cut_short)?;
            if name == "bit" {
                self.numbers::<u8, 1>("an array of bits")?;
            } else if self.binary && name != "variant" {
                // The top two bits of a string's length say how many bytes that has.
                let length = &mut [0; 8][..8 >> (first >> 6)];
                self.reader.read_exact(length)?;
                length[0] &= 0x3f;
                self.reader.seek_relative(Endian::Big.unsigned(length) as i64)?;
            } else {
                self.finish_line()?;
            }
        }
        Ok(true)
    }

    /// The array whose samples come next, which are passed over, with any `METADATA` after them.
    fn field(
        &mut self,
        name: String,
        sample_type: SampleType,
        tuples: u64,
        components: usize,
    ) -> Result<Field> {
        let count = tuples.saturating_mul(components as u64);
        let binary = self.binary;
        if binary {
            self.finish_line()?;
        }
        let start = self.reader.stream_position()?;
        if binary {
            let end = start.saturating_add(count.saturating_mul(sample_type.size() as u64));
            self.file.require(end)?;
            self.reader = self.file.bulk_reader(end);
        } else {
            let mut words = AsciiSamples::new(&mut self.reader, sample_type);
            for found in 0..count {
                if words.next_word()?.is_empty() {
                    return Err(invalid!(
                        "the file is truncated: `{name}` has {found} of its {count} numbers"
                    ));
                }
            }
        }
        let file = self.file.clone();
        let scratch = self.options.scratch.clone();
        // Asking for bytes from floats is how colours that were written as text are read.
        let samples = move |wanted, shape: &[usize]| -> Result<Box<dyn Array>> {
            if shape.iter().try_fold(1u64, |n, &len| n.checked_mul(len as u64)) != Some(count) {
                return Err(invalid!("an array has {count} numbers, which do not fill a grid of {shape:?}"));
            }
            let text = DecodedStream::of(&file, start, Encoding::Ascii(sample_type), &scratch);
            Ok(Box::new(match (binary, wanted == sample_type) {
                (true, _) => Strided::packed(Box::new(file.clone()), start, shape, wanted, Endian::Big)?,
                (_, true) => Strided::packed(Box::new(text), 0, shape, wanted, Endian::NATIVE)?,
                (_, false) => Strided::packed(Box::new(ColourBytes(text)), 0, shape, wanted, Endian::NATIVE)?,
            }))
        };
        let mut field = Field {
            name,
            units: String::new(),
            sample_type: Ok(sample_type),
            components,
            component_names: Vec::new(),
            on_cells: self.section.is_some_and(|section| section.on_cells),
            colour: None,
            samples: Box::new(samples),
        };
        if self.take_keyword("METADATA")? {
            self.read_metadata(&mut field)?;
        }
        Ok(field)
    }

    /// The names of the components, and the units. It ends with an empty line.
    fn read_metadata(&mut self, field: &mut Field) -> Result<()> {
        let decoded =
            |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        self.finish_line()?;
        loop {
            match self.finish_line()?.to_uppercase().as_str() {
                "" => return Ok(()),
                "COMPONENT_NAMES" => {
                    let lines =
                        (0..field.components.min(VolumeInfo::MAX_CHANNELS)).map(|_| self.finish_line());
                    let names = lines.collect::<Result<Vec<_>>>()?;
                    field.component_names =
                        names.iter().filter(|name| !name.is_empty()).map(|name| decoded(name)).collect();
                }
                line if line.starts_with("NAME UNITS_LABEL ") => {
                    field.units = decoded(self.finish_line()?.trim_start_matches("DATA").trim());
                }
                _ => {}
            }
        }
    }

    /// The array of points or cells that `keyword` starts, if it is of numbers.
    fn attribute(&mut self, keyword: &str) -> Result<Option<Field>> {
        let unknown =
            || invalid!("`{:.40}` is out of place, or not a keyword", keyword.escape_debug().to_string());
        let Section { tuples, .. } = self.section.ok_or_else(unknown)?;
        let name = self.name()?;
        if keyword == "COLOR_SCALARS" {
            let [components] = self.numbers(keyword)?;
            let field = self.field(name, self.colour_type(), tuples, components)?;
            return Ok(Some(Field { sample_type: Ok(SampleType::U8), colour: Some(true), ..field }));
        }
        let mut components = match keyword {
            "TEXTURE_COORDINATES" => self.numbers::<_, 1>(keyword)?[0],
            "SCALARS" | "GLOBAL_IDS" | "PEDIGREE_IDS" | "EDGE_FLAGS" => 1,
            "VECTORS" | "NORMALS" => 3,
            "TENSORS6" => 6,
            "TENSORS" => 9,
            _ => return Err(unknown()),
        };
        let type_name = self.word()?;
        if keyword == "SCALARS" {
            // Both the number of components and the table may be left out.
            components = self.number_on_line()?.unwrap_or(1);
            if self.take_keyword("LOOKUP_TABLE")? {
                self.word()?;
            }
        }
        if self.skip_other_type(&type_name, tuples.saturating_mul(components as u64))? {
            return Ok(None);
        }
        self.field(name, Self::type_named(&type_name)?, tuples, components).map(Some)
    }

    /// The number that comes next, if it is on this line.
    fn number_on_line(&mut self) -> Result<Option<usize>> {
        loop {
            match self.reader.fill_buf()?.first() {
                Some(b' ' | b'\t') => self.reader.consume(1),
                Some(b'0'..=b'9') => return Ok(Some(self.numbers::<_, 1>("SCALARS")?[0])),
                _ => return Ok(None),
            }
        }
    }

    /// The arrays of numbers in a `FIELD`.
    fn field_data(&mut self) -> Result<Vec<Field>> {
        self.name()?;
        let [count] = self.numbers::<usize, 1>("FIELD")?;
        let mut fields = Vec::new();
        for _ in 0..count {
            let name = self.name()?;
            if name == "NULL_ARRAY" {
                continue;
            }
            let [components, tuples] = self.numbers::<u64, 2>("FIELD")?;
            let type_name = self.word()?;
            if !self.skip_other_type(&type_name, tuples.saturating_mul(components))? {
                fields.push(self.field(name, Self::type_named(&type_name)?, tuples, components as usize)?);
            } else if self.take_keyword("METADATA")? {
                self.skip_metadata()?;
            }
        }
        Ok(fields)
    }

    /// It ends with an empty line.
    fn skip_metadata(&mut self) -> Result<()> {
        read_line(&mut self.reader)?;
        while read_line(&mut self.reader)?.is_some_and(|line| !line.is_empty()) {}
        Ok(())
    }

    fn grid(&mut self) -> Result<Grid> {
        let mut origin = [0.0; 3];
        let mut spacing = [1.0; 3];
        let mut direction = IDENTITY;
        let mut first = [0.0; 3];
        let mut points = None;
        let mut axes = [None, None, None];
        let mut fields = Vec::new();
        let mut time = None;
        loop {
            let keyword = self.keyword()?;
            match keyword.as_str() {
                "" => break,
                "DATASET" => match self.keyword()?.as_str() {
                    "STRUCTURED_POINTS" | "RECTILINEAR_GRID" => {}
                    other => return Err(unsupported!("VTK's {other:.40}")),
                },
                "DIMENSIONS" => points = Some(self.numbers(&keyword)?),
                "EXTENT" => {
                    let extent: [f64; 6] = self.numbers(&keyword)?;
                    points = Some([0, 2, 4].map(|a| (extent[a + 1] - extent[a] + 1.0) as usize));
                    first = [0, 2, 4].map(|a| extent[a]);
                }
                "SPACING" | "ASPECT_RATIO" => spacing = self.numbers(&keyword)?,
                "ORIGIN" => origin = self.numbers(&keyword)?,
                "DIRECTION" => direction = self.numbers(&keyword)?,
                "X_COORDINATES" | "Y_COORDINATES" | "Z_COORDINATES" => {
                    let ([len], sample_type) = (self.numbers::<usize, 1>(&keyword)?, self.sample_type()?);
                    let axis = usize::from(keyword.as_bytes()[0] - b'X');
                    axes[axis] = Some(self.field(keyword, sample_type, len as u64, 1)?.values(len)?);
                }
                "POINT_DATA" | "CELL_DATA" => {
                    self.section = Some(Section {
                        tuples: self.numbers::<_, 1>(&keyword)?[0],
                        on_cells: keyword == "CELL_DATA",
                    })
                }
                "FIELD" if self.section.is_some() => fields.extend(self.field_data()?),
                "FIELD" => {
                    let stamp =
                        self.field_data()?.into_iter().find(|field| TIME_NAMES.contains(&&*field.name));
                    time = stamp.map(|field| field.values(1)).transpose()?.map(|stamp| stamp[0]).or(time);
                }
                "LOOKUP_TABLE" => {
                    let name = self.name()?;
                    let [colours] = self.numbers(&keyword)?;
                    self.field(name, self.colour_type(), colours, 4)?;
                }
                "METADATA" => self.skip_metadata()?,
                _ => fields.extend(self.attribute(&keyword)?),
            }
        }
        let geometry = match axes {
            [Some(x), Some(y), Some(z)] => Geometry::Rectilinear([x, y, z]),
            [None, None, None] => Geometry::regular(&origin, &spacing, &direction, first),
            _ => return Err(invalid!("it has coordinates for only some of its axes")),
        };
        let points = points.ok_or_else(|| invalid!("it has no DIMENSIONS"))?;
        Ok(Grid {
            points,
            first: first.map(|i| i as i64),
            geometry,
            fields,
            time,
            attributes: BTreeMap::new(),
        })
    }
}

/// Bytes that were written as floats from 0 to 1.
struct ColourBytes(DecodedStream);

impl Bytes for ColourBytes {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let mut floats = [0f32; 4096];
        for (piece, start) in out.chunks_mut(floats.len()).zip((offset..).step_by(floats.len())) {
            let floats = &mut floats[..piece.len()];
            self.0.read_at(4 * start, bytemuck::cast_slice_mut(floats))?;
            piece.iter_mut().zip(floats).for_each(|(byte, part)| *byte = (255.0 * *part).round() as u8);
        }
        Ok(())
    }

    fn require(&self, end: u64) -> Result<()> {
        self.0.require(end.saturating_mul(4))
    }

    fn expect_revisits(&self) {
        self.0.expect_revisits();
    }

    fn is_sequential(&self) -> bool {
        true
    }

    fn task_memory(&self) -> u64 {
        self.0.task_memory()
    }
}
