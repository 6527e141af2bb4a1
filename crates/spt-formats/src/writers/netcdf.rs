//! NetCDF-3 with the CF conventions: 64-bit offset, or 64-bit data for the types and sizes that only it has.

use super::Failure;
use super::geometry::{array_name, carried_by_array, channel_names, common_units, without_f16};
use super::samples::{Array, Export, RawLayout};
use crate::cf::{AFFINE, CHANNEL_NAMES, CONSUMED, default_fill};
use crate::endian::Endian;
use crate::options::Role;
use spt_core::{AnySample, ChannelKind, Coordinates, Sample, SampleType, VolumeInfo, with_sample_type};
use std::io::Write;

const CHAR: u32 = 2;
const DIMENSIONS: u32 = 10;
const VARIABLES: u32 = 11;
const ATTRIBUTES: u32 = 12;
/// The code of the last type that every version has.
const LAST_CLASSIC_TYPE: u32 = 6;
const MAX_NAME: usize = 200;

fn type_code(sample_type: SampleType) -> u32 {
    match sample_type {
        SampleType::I8 => 1,
        SampleType::I16 => 3,
        SampleType::I32 => 4,
        SampleType::F16 | SampleType::F32 => 5,
        SampleType::F64 => 6,
        SampleType::U8 => 7,
        SampleType::U16 => 8,
        SampleType::U32 => 9,
        SampleType::I64 => 10,
        SampleType::U64 => 11,
    }
}

/// Values of one type, as the file has them.
struct Values {
    code: u32,
    count: usize,
    bytes: Vec<u8>,
}

impl Values {
    fn text(text: &str) -> Self {
        Self { code: CHAR, count: text.len(), bytes: text.into() }
    }

    fn of<T: Sample>(values: &[T]) -> Self {
        let mut bytes = bytemuck::cast_slice(values).to_vec();
        Endian::Big.convert(&mut bytes, size_of::<T>());
        Self { code: type_code(T::TYPE), count: values.len(), bytes }
    }
}

type Attributes = Vec<(String, Values)>;

fn texts<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Attributes {
    pairs
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| (name.into(), Values::text(text)))
        .collect()
}

struct Variable {
    name: String,
    dimensions: Vec<usize>,
    attributes: Attributes,
    code: u32,
    len: u64,
}

#[derive(Default)]
struct Schema {
    dimensions: Vec<(String, usize)>,
    attributes: Attributes,
    variables: Vec<Variable>,
    /// The values of the coordinate variables, which come first.
    coordinates: Vec<u8>,
}

/// `wanted` as a name that NetCDF allows and that is not `taken`.
fn legal_name(wanted: &str, taken: impl Fn(&str) -> bool) -> String {
    let legal = |c: char| if c.is_alphanumeric() || "_.-+".contains(c) { c } else { '_' };
    let mut name: String = wanted[..wanted.floor_char_boundary(MAX_NAME)].chars().map(legal).collect();
    if !name.starts_with(char::is_alphabetic) {
        name.insert(0, 'v');
    }
    while taken(&name) {
        name.push('_');
    }
    name
}

impl Schema {
    fn of(info: &VolumeInfo, arrays: &[Array]) -> Result<Self, Failure> {
        let mut schema = Self { attributes: texts([("Conventions", "CF-1.8")]), ..Self::default() };
        let time = [("axis", "T"), ("units", &info.time.units), ("calendar", &info.time.calendar)];
        schema.add_axis("time", info.steps, &info.time.coordinates, texts(time));
        for ((axis, len), role) in info.axes.iter().zip(info.shape).zip(Role::SPACE) {
            let letter = role.to_string();
            let upper = role.to_string().to_uppercase();
            let positive = if axis.points_down {
                "down"
            } else if role == Role::Z {
                "up"
            } else {
                ""
            };
            // With no coordinate variable, only its name says what a dimension is.
            let name = if axis.name.is_empty() || axis.coordinates == Coordinates::Index {
                &letter
            } else {
                &axis.name
            };
            let attributes =
                texts([("axis", upper.as_str()), ("units", &axis.units), ("positive", positive)]);
            schema.add_axis(name, len, &axis.coordinates, attributes);
        }
        if arrays.len() == 1 && info.channels.len() > 1 {
            let name = if info.channel_kind == ChannelKind::Colour {
                &"rgba"[..info.channels.len()]
            } else {
                "channel"
            };
            schema.add_axis(name, info.channels.len(), &Coordinates::Index, Vec::new());
        }
        // A name such as `long_name` is that of a variable, and the others are the file's.
        for (name, text) in free_attributes(info).filter(|(name, _)| !name.ends_with("_name")) {
            add_text(&mut schema.attributes, name, text);
        }
        arrays.iter().try_for_each(|array| schema.add_array(&array.info))?;
        Ok(schema)
    }

    fn add_array(&mut self, info: &VolumeInfo) -> Result<(), Failure> {
        let mut attributes = value_attributes(info)?;
        for (name, text) in free_attributes(info).filter(|(name, _)| name.ends_with("_name")) {
            add_text(&mut attributes, name, text);
        }
        let sample_type = without_f16(info.sample_type);
        let name = self.free_name(array_name(info));
        let mut carried = carried_by_array(info);
        if name != array_name(info) {
            carried.channel_names();
        }
        attributes.extend(texts(carried.pairs.iter().map(|(key, text)| (&key[..], &text[..]))));
        self.variables.push(Variable {
            name,
            dimensions: (0..self.dimensions.len()).collect(),
            attributes,
            code: type_code(sample_type),
            len: (info.region().len() * sample_type.size()) as u64
                * (info.steps * info.channels.len()) as u64,
        });
        Ok(())
    }

    fn free_name(&self, wanted: &str) -> String {
        legal_name(wanted, |name| {
            self.dimensions.iter().any(|dimension| dimension.0 == name)
                || self.variables.iter().any(|variable| variable.name == name)
        })
    }

    fn add_axis(&mut self, name: &str, len: usize, coordinates: &Coordinates, attributes: Attributes) {
        let name = self.free_name(name);
        if *coordinates != Coordinates::Index {
            let Values { code, bytes, .. } =
                Values::of(&(0..len).map(|i| coordinates.at(i)).collect::<Vec<_>>());
            let dimensions = vec![self.dimensions.len()];
            self.variables.push(Variable {
                name: name.clone(),
                dimensions,
                attributes,
                code,
                len: bytes.len() as u64,
            });
            self.coordinates.extend(bytes);
        }
        self.dimensions.push((name, len));
    }

    /// The header of a file whose data starts at `start`.
    fn header(&self, mut start: u64) -> Vec<u8> {
        let is_too_long = |variable: &Variable| variable.len.next_multiple_of(4) > u32::MAX.into();
        let wide = self.variables.iter().any(|variable| variable.code > LAST_CLASSIC_TYPE)
            || self.variables.iter().rev().skip(1).any(is_too_long);
        let mut header = Header { bytes: if wide { b"CDF\x05" } else { b"CDF\x02" }.into(), wide };
        header.count(0);
        header.list(DIMENSIONS, &self.dimensions, |header, (name, len)| {
            header.name(name);
            header.count(*len as u64);
        });
        header.attributes(&self.attributes);
        header.list(VARIABLES, &self.variables, |header, variable| {
            header.name(&variable.name);
            header.count(variable.dimensions.len() as u64);
            variable.dimensions.iter().for_each(|&dimension| header.count(dimension as u64));
            header.attributes(&variable.attributes);
            header.bytes.extend(variable.code.to_be_bytes());
            header.count(variable.len.next_multiple_of(4));
            header.bytes.extend(start.to_be_bytes());
            start += variable.len.next_multiple_of(4);
        });
        header.bytes
    }
}

fn free_attributes(info: &VolumeInfo) -> impl Iterator<Item = (&String, &String)> {
    info.attributes.iter().filter(|(name, _)| !CONSUMED.contains(&name.as_str()))
}

fn add_text(list: &mut Attributes, name: &str, text: &str) {
    list.push((legal_name(name, |name| list.iter().any(|other| other.0 == name)), Values::text(text)));
}

fn value_attributes(info: &VolumeInfo) -> Result<Attributes, Failure> {
    let first = &info.channels[0];
    if info.channels.iter().any(|c| (c.scale, c.offset, c.fill) != (first.scale, first.offset, first.fill)) {
        return Err(Failure::Unfit(
            "its channels differ in scale, offset or fill value; write them one by one".into(),
        ));
    }
    let names = if info.channels.len() > 1 { channel_names(info).join("\n") } else { String::new() };
    let units = common_units(info).unwrap_or_default();
    let mut attributes = texts([("units", units), (CHANNEL_NAMES, &names)]);
    let mut add = |name: &str, values| attributes.push((name.to_owned(), values));
    if first.is_scaled() {
        add("scale_factor", Values::of(&[first.scale]));
        add("add_offset", Values::of(&[first.offset]));
    }
    if info.affine != VolumeInfo::IDENTITY {
        add(AFFINE, Values::of(info.affine.as_flattened()));
    }
    // With no fill value of its own, a sample that equals the default one must not be taken for missing.
    let sample_type = without_f16(info.sample_type);
    let fill = first.fill.or(sample_type.is_float().then(|| AnySample::new(f64::NAN)));
    with_sample_type!(sample_type, T => match fill {
        Some(fill) => add("_FillValue", Values::of(&[fill.get().unwrap_or(<T as Sample>::from_f64(fill.to_f64()))])),
        None if default_fill(sample_type).is_some() => add("valid_range", Values::of(&[<T as Sample>::MIN, <T as Sample>::MAX])),
        None => {}
    });
    Ok(attributes)
}

struct Header {
    bytes: Vec<u8>,
    /// Whether counts have 64 bits.
    wide: bool,
}

impl Header {
    /// In 32 bits, a size that does not fit is written as the largest, which only the last variable may have.
    fn count(&mut self, count: u64) {
        match self.wide {
            true => self.bytes.extend(count.to_be_bytes()),
            false => self.bytes.extend(u32::try_from(count).unwrap_or(u32::MAX).to_be_bytes()),
        }
    }

    fn padded(&mut self, count: usize, bytes: &[u8]) {
        self.count(count as u64);
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    fn name(&mut self, name: &str) {
        self.padded(name.len(), name.as_bytes());
    }

    fn list<T>(&mut self, tag: u32, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.bytes.extend(if items.is_empty() { 0 } else { tag }.to_be_bytes());
        self.count(items.len() as u64);
        items.iter().for_each(|item| write(self, item));
    }

    fn attributes(&mut self, attributes: &Attributes) {
        self.list(ATTRIBUTES, attributes, |header, (name, values)| {
            header.name(name);
            header.bytes.extend(values.code.to_be_bytes());
            header.padded(values.count, &values.bytes);
        });
    }
}

pub(super) fn write(export: &mut Export<'_>) -> Result<(), Failure> {
    let arrays = export.arrays(false);
    let schema = Schema::of(&export.info, &arrays)?;
    let staged = export.stage()?;
    let head = [&schema.header(schema.header(0).len() as u64)[..], &schema.coordinates].concat();
    let mut file = staged.create_file()?;
    file.write_all(&head)?;
    let mut offset = head.len() as u64;
    for (array, variable) in arrays.iter().zip(&schema.variables[schema.variables.len() - arrays.len()..]) {
        let sample_type = without_f16(array.info.sample_type);
        let layout = RawLayout { offset, sample_type, endian: Endian::Big, interleaved: true };
        export.channels = array.channels.clone();
        export.write_raw(&file, 0..export.info.steps, layout)?;
        offset += variable.len.next_multiple_of(4);
    }
    file.set_len(offset)?;
    Ok(staged.commit()?)
}
