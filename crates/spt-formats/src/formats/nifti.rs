//! NIfTI-1 and NIfTI-2, as one file or as a header beside an image, with or without gzip.

use crate::array::Strided;
use crate::bytes::{Bytes, DataFile, DecodedStream, Encoding};
use crate::endian::Endian;
use crate::fault::{Result, invalid, unsupported};
use crate::options::{InputOptions, Role};
use crate::space::Space;
use crate::variable::{Dimension, Variable, shape_of};
use spt_core::SampleType;

/// Where a value, or a list of them, lies in a header.
#[derive(Clone, Copy)]
struct Field {
    offset: usize,
    /// The bytes in one value.
    size: usize,
}

struct Fields {
    header_size: u64,
    magic: usize,
    dim: Field,
    datatype: Field,
    pixdim: Field,
    vox_offset: Field,
    /// The slope, then the intercept.
    scaling: Field,
    /// The maximum, then the minimum.
    calibration: Field,
    toffset: Field,
    units: Field,
    description: usize,
    /// The code of the qform, then of the sform.
    form_codes: Field,
    /// Three of the quaternion, three of its offset, then the three rows of the sform.
    forms: Field,
}

const NIFTI_1: Fields = Fields {
    header_size: 348,
    magic: 344,
    dim: Field { offset: 40, size: 2 },
    datatype: Field { offset: 70, size: 2 },
    pixdim: Field { offset: 76, size: 4 },
    vox_offset: Field { offset: 108, size: 4 },
    scaling: Field { offset: 112, size: 4 },
    calibration: Field { offset: 124, size: 4 },
    toffset: Field { offset: 136, size: 4 },
    units: Field { offset: 123, size: 1 },
    description: 148,
    form_codes: Field { offset: 252, size: 2 },
    forms: Field { offset: 256, size: 4 },
};

const NIFTI_2: Fields = Fields {
    header_size: 540,
    magic: 4,
    dim: Field { offset: 16, size: 8 },
    datatype: Field { offset: 12, size: 2 },
    pixdim: Field { offset: 104, size: 8 },
    vox_offset: Field { offset: 168, size: 8 },
    scaling: Field { offset: 176, size: 8 },
    calibration: Field { offset: 192, size: 8 },
    toffset: Field { offset: 216, size: 8 },
    units: Field { offset: 500, size: 4 },
    description: 240,
    form_codes: Field { offset: 344, size: 4 },
    forms: Field { offset: 352, size: 8 },
};

struct Header {
    bytes: Vec<u8>,
    endian: Endian,
    fields: &'static Fields,
}

impl Header {
    fn read(source: &dyn Bytes) -> Result<Self> {
        let mut size = [0; 4];
        source.read_at(0, &mut size)?;
        let mut readings =
            [Endian::Little, Endian::Big].into_iter().flat_map(|e| [(e, &NIFTI_1), (e, &NIFTI_2)]);
        let (endian, fields) = readings
            .find(|(endian, fields)| endian.unsigned(&size) == fields.header_size)
            .ok_or_else(|| invalid!("it does not start as a NIfTI header does"))?;
        let mut bytes = vec![0; fields.header_size as usize];
        source.read_at(4, &mut bytes[4..])?;
        Ok(Self { bytes, endian, fields })
    }

    fn integer(&self, Field { offset, size }: Field, index: usize) -> u64 {
        self.endian.unsigned(&self.bytes[offset + index * size..][..size])
    }

    fn float(&self, field: Field, index: usize) -> f64 {
        let bits = self.integer(field, index);
        if field.size == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }

    /// The type of a sample, and how many a voxel has.
    fn datatype(&self) -> Result<(SampleType, usize)> {
        use SampleType::*;
        Ok(match self.integer(self.fields.datatype, 0) {
            2 => (U8, 1),
            4 => (I16, 1),
            8 => (I32, 1),
            16 => (F32, 1),
            64 => (F64, 1),
            128 => (U8, 3),
            256 => (I8, 1),
            512 => (U16, 1),
            768 => (U32, 1),
            1024 => (I64, 1),
            1280 => (U64, 1),
            2304 => (U8, 4),
            32 | 1792 | 2048 => return Err(unsupported!("a volume of complex numbers")),
            code => return Err(unsupported!("NIfTI's data type {code}")),
        })
    }

    fn dimensions(&self) -> Result<Vec<Dimension>> {
        let rank = self.integer(self.fields.dim, 0) as usize;
        if !(1..=7).contains(&rank) {
            return Err(invalid!("its header gives {rank} dimensions, and NIfTI has 1 to 7"));
        }
        let roles = [Role::X, Role::Y, Role::Z, Role::Time, Role::Channel, Role::Channel, Role::Channel];
        let len = |d: usize| self.integer(self.fields.dim, d + 1) as usize;
        let mut dimensions: Vec<_> = (0..rank).map(|d| Dimension::new(roles[d], len(d))).collect();
        if let Some(time) = dimensions.get_mut(3).filter(|time| time.len > 1) {
            let units = ["", "s", "ms", "µs", "Hz", "ppm", "rad/s", ""]
                [self.integer(self.fields.units, 0) as usize >> 3 & 7];
            time.space(self.float(self.fields.toffset, 0), self.float(self.fields.pixdim, 4), units);
        }
        dimensions.reverse();
        Ok(dimensions)
    }

    /// The first voxel's position and the steps along x, y and z: from the sform, the qform, or the sizes.
    fn placement(&self, has_forms: bool) -> ([f64; 3], [[f64; 3]; 3]) {
        let form = |index: usize| self.float(self.fields.forms, index);
        let has = |code: usize| has_forms && self.integer(self.fields.form_codes, code) > 0;
        let column = |c: usize| std::array::from_fn(|row| form(6 + 4 * row + c));
        if has(1) && (0..3).all(|c| column(c) != [0.0; 3]) {
            return (column(3), std::array::from_fn(column));
        }
        let [b, c, d] = if has(0) { [form(0), form(1), form(2)] } else { [0.0; 3] };
        // The standard takes what rounding leaves of a half turn for none.
        let a = Some(1.0 - b * b - c * c - d * d).filter(|&square| square > 1e-7).map_or(0.0, f64::sqrt);
        let flip = if has(0) && self.float(self.fields.pixdim, 0) < 0.0 { -1.0 } else { 1.0 };
        let directions = [
            [a * a + b * b - c * c - d * d, 2.0 * (b * c + a * d), 2.0 * (b * d - a * c)],
            [2.0 * (b * c - a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d + a * b)],
            [2.0 * (b * d + a * c), 2.0 * (c * d - a * b), a * a + d * d - b * b - c * c].map(|v| v * flip),
        ];
        let size =
            |axis: usize| Some(self.float(self.fields.pixdim, axis + 1).abs()).filter(|s| s.is_normal());
        // A size that is left out is most likely that of the others.
        let finest = (0..3).filter_map(size).reduce(f64::min).unwrap_or(1.0);
        let steps = std::array::from_fn(|axis| directions[axis].map(|v| v * size(axis).unwrap_or(finest)));
        (if has(0) { [form(3), form(4), form(5)] } else { [0.0; 3] }, steps)
    }

    fn describe_values(&self, variable: &mut Variable) {
        let fields = self.fields;
        let channel = &mut variable.channels[0];
        let slope = self.float(fields.scaling, 0);
        let intercept = self.float(fields.scaling, 1);
        if slope.is_normal() {
            channel.scale = slope;
            channel.offset = if intercept.is_finite() { intercept } else { 0.0 };
        }
        let window = [self.float(fields.calibration, 1), self.float(fields.calibration, 0)];
        channel.window = Some(window).filter(|[low, high]| low < high && (high - low).is_finite());
    }
}

fn decoded(file: DataFile, options: &InputOptions) -> Result<Box<dyn Bytes>> {
    Ok(match file.head(2)?[..] {
        [0x1f, 0x8b] => Box::new(DecodedStream::of(&file, 0, Encoding::Deflate, &options.scratch)),
        _ => Box::new(file),
    })
}

/// The image that belongs to the header `file`.
fn image_beside(file: &DataFile) -> Result<DataFile> {
    let name = file.path().file_name().unwrap_or_default().to_string_lossy();
    let stem = &name[..name.to_ascii_lowercase().rfind(".hdr").unwrap_or(name.len())];
    let paths = [".img", ".img.gz", ".IMG"].map(|ending| file.sibling(&format!("{stem}{ending}")));
    DataFile::open(paths.iter().find(|path| DataFile::exists(path)).unwrap_or(&paths[0]))
}

pub(super) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    let header = Header::read(&*decoded(file.clone(), options)?)?;
    let fields = header.fields;
    let magic = &header.bytes[fields.magic..][..2];
    let offset = match fields.vox_offset.size {
        4 => header.float(fields.vox_offset, 0) as u64,
        _ => header.integer(fields.vox_offset, 0),
    };
    let (image, offset) = match magic {
        b"n+" => (file, offset.max(fields.header_size + 4)),
        _ => (image_beside(&file)?, offset),
    };
    let (sample_type, samples) = header.datatype()?;
    let mut dimensions = header.dimensions()?;
    dimensions.extend((samples > 1).then(|| Dimension::new(Role::Channel, samples)));
    let files = vec![image.path().to_owned()];
    let array = Strided::packed(
        decoded(image, options)?,
        offset,
        &shape_of(&dimensions),
        sample_type,
        header.endian,
    )?;
    let mut variable = Variable::new(dimensions, sample_type, array);
    variable.colour = Some(samples > 1);
    variable.findings.files = files;
    if samples == 1 {
        header.describe_values(&mut variable);
    }
    // Analyze 7.5, which has no magic, keeps other things where NIfTI has its transforms.
    let has_forms = matches!(magic, b"n+" | b"ni");
    let (origin, steps) = header.placement(has_forms);
    if has_forms && (0..2).any(|form| header.integer(fields.form_codes, form) > 0) {
        Space::RAS.record(&mut variable.attributes);
    }
    let units = ["", "m", "mm", "µm"].get(header.integer(fields.units, 0) as usize & 7);
    variable.place(origin, steps, units.unwrap_or(&""));
    let description =
        header.bytes[fields.description..][..80].split(|&byte| byte == 0).next().unwrap_or_default();
    if !description.is_empty() {
        variable.attributes.insert("description".into(), String::from_utf8_lossy(description).into_owned());
    }
    Ok(variable)
}
