//! NetCDF-3: classic, 64-bit offset and 64-bit data. NetCDF-4 is HDF5.

use crate::array::{Array, Strided, byte_len};
use crate::bytes::DataFile;
use crate::cf::{Attributes, Container, Entry, Value};
use crate::endian::Endian;
use crate::fault::{Fault, Result, invalid};
use crate::options::InputOptions;
use crate::variable::Variable;
use netcdf_reader::classic::data::compute_record_stride;
use netcdf_reader::classic::header::{ClassicHeader, parse_header};
use netcdf_reader::{NcAttrValue, NcAttribute, NcFormat, NcType, NcVariable};
use spt_core::SampleType;

/// The most bytes that are read in search of the end of a header.
const MAX_HEADER: u64 = 16 << 20;

pub(super) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    let format = match &file.head(4)?[..] {
        b"CDF\x01" => NcFormat::Classic,
        b"CDF\x02" => NcFormat::Offset64,
        b"CDF\x05" => NcFormat::Cdf5,
        // HDF5 may start after a block of the user's.
        _ => return super::hdf5::open(file, options),
    };
    let header = read_header(&file, format)?;
    let record_stride = compute_record_stride(&header.variables).map_err(Fault::corrupt)?;
    let variables: Vec<&NcVariable> = header.variables.iter().filter(|v| v.dtype != NcType::Char).collect();
    let entries: Vec<Entry> = variables.iter().map(|variable| entry(variable)).collect();
    let array = |index: usize, sample_type| -> Result<Box<dyn Array>> {
        let shape = entries[index].shape();
        let offset = variables[index].data_offset;
        let packed = |shape| Strided::packed(Box::new(file.clone()), offset, shape, sample_type, Endian::Big);
        Ok(Box::new(match (variables[index].is_record_var, &shape[..]) {
            (true, [0, ..]) => return Err(invalid!("it has no records; its writer may not have closed it")),
            (true, [records, record @ ..]) => {
                packed(record)?.repeated(*records, record_stride, byte_len(record, sample_type)?)?
            }
            _ => packed(&shape)?,
        }))
    };
    let container =
        Container { entries: &entries, attributes: &attributes(&header.global_attributes), array: &array };
    let mut variable = container.open(options.variable.as_deref())?;
    variable.findings.format = "NetCDF-3";
    Ok(variable)
}

/// A header does not say how long it is, so ever longer starts of the file are tried.
fn read_header(file: &DataFile, format: NcFormat) -> Result<ClassicHeader> {
    let mut len = 64 << 10;
    loop {
        match parse_header(&file.head(len)?, format) {
            Err(_) if len < file.len().min(MAX_HEADER) => len *= 4,
            parsed => return parsed.map_err(Fault::corrupt),
        }
    }
}

fn entry(variable: &NcVariable) -> Entry {
    let sample_type = match variable.dtype {
        NcType::Byte => Ok(SampleType::I8),
        NcType::UByte => Ok(SampleType::U8),
        NcType::Short => Ok(SampleType::I16),
        NcType::UShort => Ok(SampleType::U16),
        NcType::Int => Ok(SampleType::I32),
        NcType::UInt => Ok(SampleType::U32),
        NcType::Int64 => Ok(SampleType::I64),
        NcType::UInt64 => Ok(SampleType::U64),
        NcType::Float => Ok(SampleType::F32),
        NcType::Double => Ok(SampleType::F64),
        ref other => Err(format!("NetCDF's type {other:?}")),
    };
    Entry {
        name: variable.name.clone(),
        dimensions: variable.dimensions.iter().map(|d| (d.name.clone(), d.size as usize)).collect(),
        sample_type,
        attributes: attributes(&variable.attributes),
        prefilled: true,
    }
}

fn attributes(list: &[NcAttribute]) -> Attributes {
    let value = |value: &NcAttrValue| match value {
        NcAttrValue::Chars(text) => Some(Value::Text(text.trim_end_matches('\0').to_owned())),
        NcAttrValue::Floats(_) | NcAttrValue::Doubles(_) => value.as_f64_vec().map(Value::Floats),
        NcAttrValue::Int64s(numbers) => Some(Value::Integers(numbers.iter().map(|&n| n.into()).collect())),
        NcAttrValue::UInt64s(numbers) => Some(Value::Integers(numbers.iter().map(|&n| n.into()).collect())),
        _ => Some(Value::Integers(value.as_f64_vec()?.into_iter().map(|n| n as i128).collect())),
    };
    list.iter().filter_map(|attribute| Some((attribute.name.clone(), value(&attribute.value)?))).collect()
}
