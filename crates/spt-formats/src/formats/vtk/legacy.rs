//! Legacy `.vtk` files of structured points or a rectilinear grid.

use super::{Field, Geometry, Grid, IDENTITY};
use crate::array::{Array, Endian, Strided};
use crate::bytes::{AsciiSamples, Bytes, DataFile, Encoding, FileReader, Stream};
use crate::fault::{Result, invalid, unsupported};
use crate::options::InputOptions;
use crate::text::{number, read_line};
use crate::variable::Variable;
use spt_core::SampleType;
use std::io::Seek;
use std::str::FromStr;

struct Parser<'a> {
    file: &'a DataFile,
    reader: FileReader,
    binary: bool,
    options: &'a InputOptions,
    /// How many points or cells the arrays that follow are for, and whether it is cells.
    section: Option<(u64, bool)>,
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

impl<'a> Parser<'a> {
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
        let mut bytes = std::io::Read::bytes(&mut self.reader).map_while(Result::ok);
        let word =
            bytes.by_ref().skip_while(u8::is_ascii_whitespace).take_while(|byte| !byte.is_ascii_whitespace());
        Ok(percent_encoding::percent_decode(&word.take(1024).collect::<Vec<_>>())
            .decode_utf8_lossy()
            .into_owned())
    }

    fn sample_type(&mut self) -> Result<SampleType> {
        Ok(match self.word()?.to_lowercase().as_str() {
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

    /// The array whose samples come next, which are passed over.
    fn field(
        &mut self,
        name: String,
        sample_type: SampleType,
        tuples: u64,
        components: usize,
    ) -> Result<Field<'a>> {
        let (count, binary) = (tuples.saturating_mul(components as u64), self.binary);
        if binary {
            read_line(&mut self.reader)?;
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
        let (file, options) = (self.file, self.options);
        let samples = move |_, shape: &[usize]| -> Result<Box<dyn Array>> {
            if shape.iter().try_fold(1u64, |n, &len| n.checked_mul(len as u64)) != Some(count) {
                return Err(invalid!("an array has {count} numbers, which do not fill a grid of {shape:?}"));
            }
            let text = Stream::of(file, start, Encoding::Ascii(sample_type), &options.scratch);
            Ok(Box::new(match binary {
                true => Strided::packed(Box::new(file.clone()), start, shape, sample_type, Endian::Big)?,
                false => Strided::packed(Box::new(text), 0, shape, sample_type, Endian::NATIVE)?,
            }))
        };
        let (on_cells, samples) = (self.section.is_some_and(|section| section.1), Box::new(samples));
        Ok(Field {
            name,
            sample_type: Ok(sample_type),
            components,
            component_names: Vec::new(),
            on_cells,
            colour: None,
            samples,
        })
    }

    /// The array of points or cells that `keyword` starts.
    fn attribute(&mut self, keyword: &str) -> Result<Field<'a>> {
        let unknown =
            || invalid!("`{:.40}` is out of place, or not a keyword", keyword.escape_debug().to_string());
        let (tuples, _) = self.section.ok_or_else(unknown)?;
        let name = self.name()?;
        let (components, sample_type) = match keyword {
            "SCALARS" => {
                let sample_type = self.sample_type()?;
                let mut word = self.keyword()?;
                let components = word.parse().ok();
                if components.is_some() {
                    word = self.keyword()?;
                }
                if word != "LOOKUP_TABLE" {
                    return Err(invalid!("its scalars `{name}` have no LOOKUP_TABLE line"));
                }
                self.word()?;
                (components.unwrap_or(1), sample_type)
            }
            "COLOR_SCALARS" => (self.numbers::<_, 1>(keyword)?[0], self.colour_type()),
            "TEXTURE_COORDINATES" => (self.numbers::<_, 1>(keyword)?[0], self.sample_type()?),
            "GLOBAL_IDS" | "PEDIGREE_IDS" => (1, self.sample_type()?),
            "VECTORS" | "NORMALS" => (3, self.sample_type()?),
            "TENSORS6" => (6, self.sample_type()?),
            "TENSORS" => (9, self.sample_type()?),
            _ => return Err(unknown()),
        };
        let field = self.field(name, sample_type, tuples, components)?;
        Ok(Field { colour: (keyword == "COLOR_SCALARS").then_some(true), ..field })
    }

    fn field_data(&mut self) -> Result<Vec<Field<'a>>> {
        self.name()?;
        let ([count], mut fields) = (self.numbers::<usize, 1>("FIELD")?, Vec::new());
        while fields.len() < count {
            let name = self.name()?;
            if name == "METADATA" {
                self.skip_metadata()?;
                continue;
            }
            let ([components, tuples], sample_type) = (self.numbers::<u64, 2>("FIELD")?, self.sample_type()?);
            fields.push(self.field(name, sample_type, tuples, components as usize)?);
        }
        Ok(fields)
    }

    /// It ends with an empty line.
    fn skip_metadata(&mut self) -> Result<()> {
        read_line(&mut self.reader)?;
        while read_line(&mut self.reader)?.is_some_and(|line| !line.is_empty()) {}
        Ok(())
    }

    fn grid(&mut self) -> Result<Grid<'a>> {
        let (mut origin, mut spacing, mut direction, mut first) = ([0.0; 3], [1.0; 3], IDENTITY, [0.0; 3]);
        let (mut points, mut axes, mut fields, mut time) = (None, [None, None, None], Vec::new(), None);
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
                    self.section = Some((self.numbers::<_, 1>(&keyword)?[0], keyword == "CELL_DATA"))
                }
                "FIELD" if self.section.is_some() => fields.extend(self.field_data()?),
                "FIELD" => {
                    let stamp = self
                        .field_data()?
                        .into_iter()
                        .find(|field| ["TIME", "TimeValue"].contains(&&*field.name));
                    time = stamp.map(|field| field.values(1)).transpose()?.map(|stamp| stamp[0]);
                }
                "LOOKUP_TABLE" => {
                    let (name, [colours]) = (self.name()?, self.numbers(&keyword)?);
                    self.field(name, self.colour_type(), colours, 4)?;
                }
                "METADATA" => self.skip_metadata()?,
                _ => fields.push(self.attribute(&keyword)?),
            }
        }
        let geometry = match axes {
            [Some(x), Some(y), Some(z)] => Geometry::Rectilinear([x, y, z]),
            [None, None, None] => Geometry::regular(&origin, &spacing, &direction, first),
            _ => return Err(invalid!("it has coordinates for only some of its axes")),
        };
        Ok(Grid { points: points.ok_or_else(|| invalid!("it has no DIMENSIONS"))?, geometry, fields, time })
    }
}
