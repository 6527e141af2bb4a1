//! MetaImage: `.mha`, and `.mhd` with its data files.

use super::sidecar::{Location, Storage, in_space};
use crate::bytes::{DataFile, Encoding};
use crate::endian::Endian;
use crate::fault::{Result, invalid, unsupported};
use crate::options::{InputOptions, Role};
use crate::space::Space;
use crate::text::{counted_numbers, number, read_line};
use crate::variable::{Dimension, Variable};
use spt_core::SampleType;
use std::collections::HashMap;
use std::io::Seek;
use std::str::FromStr;

/// The values of a header by their keys, in lower case.
struct Header(HashMap<String, String>);

impl Header {
    fn read(file: &DataFile) -> Result<(Self, Location)> {
        let mut reader = file.reader(0);
        let mut values = HashMap::new();
        while let Some(line) = read_line(&mut reader)? {
            let Some((key, value)) = line.split_once('=') else { continue };
            let key = key.trim().to_lowercase();
            let value = value.trim();
            if key == "elementdatafile" {
                let sizes: Option<&String> = values.get("dimsize");
                let slices = sizes.and_then(|sizes| sizes.split_whitespace().last()?.parse::<i32>().ok());
                let location = match value.eq_ignore_ascii_case("LOCAL") {
                    true => Location::Attached(reader.stream_position()?),
                    false => Location::of(file, value, slices.map(i64::from), &mut reader)?,
                };
                return Ok((Self(values), location));
            }
            values.insert(key, value.to_owned());
        }
        Err(invalid!("its header does not end with an ElementDataFile"))
    }

    /// The first of `keys`, which mean the same, that the header has.
    fn get<'a>(&self, keys: &[&'a str]) -> Option<(&'a str, &str)> {
        keys.iter().find_map(|&key| Some((key, self.0.get(&key.to_lowercase())?.as_str())))
    }

    fn require(&self, key: &str) -> Result<&str> {
        Ok(self.get(&[key]).ok_or_else(|| invalid!("its header has no {key}"))?.1)
    }

    fn flag(&self, keys: &[&str]) -> Option<bool> {
        Some(self.get(keys)?.1.starts_with(['T', 't', '1']))
    }

    fn number_or<T: FromStr>(&self, key: &str, default: T) -> Result<T> {
        self.get(&[key]).map_or(Ok(default), |(key, text)| number(key, text))
    }

    fn reals(&self, keys: &[&str], count: usize) -> Result<Option<Vec<f64>>> {
        self.get(keys).map(|(key, text)| counted_numbers(key, text, count)).transpose()
    }

    fn storage(&self, attached: bool, options: &InputOptions) -> Result<Storage> {
        let name = self.require("ElementType")?;
        let sample_type = match name.to_uppercase().trim_end_matches("_ARRAY") {
            "MET_CHAR" => SampleType::I8,
            "MET_UCHAR" => SampleType::U8,
            "MET_SHORT" => SampleType::I16,
            "MET_USHORT" => SampleType::U16,
            "MET_INT" | "MET_LONG" => SampleType::I32,
            "MET_UINT" | "MET_ULONG" => SampleType::U32,
            "MET_LONG_LONG" => SampleType::I64,
            "MET_ULONG_LONG" => SampleType::U64,
            "MET_FLOAT" => SampleType::F32,
            "MET_DOUBLE" => SampleType::F64,
            _ => return Err(unsupported!("MetaImage's type `{name}`")),
        };
        let encoding = match (self.flag(&["BinaryData"]), self.flag(&["CompressedData"])) {
            (Some(false), _) => Some(Encoding::Ascii(sample_type)),
            (_, Some(true)) => Some(Encoding::Deflate),
            _ => None,
        };
        let big = self.flag(&["BinaryDataByteOrderMSB", "ElementByteOrderMSB"]) == Some(true);
        let skip_bytes = self.number_or("HeaderSize", 0)?;
        if attached && skip_bytes > 0 {
            return Err(unsupported!("a HeaderSize with LOCAL data"));
        }
        let endian = Endian::big_if(big);
        let scratch = options.scratch.clone();
        Ok(Storage { sample_type, endian, encoding, skip_lines: 0, skip_bytes, skip_decoded: 0, scratch })
    }
}

pub(super) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    let (header, location) = Header::read(&file)?;
    if let Some((_, kind)) =
        header.get(&["ObjectType"]).filter(|(_, kind)| !kind.eq_ignore_ascii_case("Image"))
    {
        return Err(unsupported!("a MetaIO {kind}"));
    }
    let rank: usize = number("NDims", header.require("NDims")?)?;
    if !(2..=5).contains(&rank) {
        return Err(unsupported!("a MetaImage of {rank} dimensions"));
    }
    let sizes: Vec<usize> = counted_numbers("DimSize", header.require("DimSize")?, rank)?;
    let spacing = header.reals(&["ElementSpacing", "ElementSize"], rank)?;
    let origin = header.reals(&["Offset", "Position", "Origin"], rank)?.unwrap_or(vec![0.0; rank]);
    let matrix = header.reals(&["TransformMatrix", "Rotation", "Orientation"], rank * rank)?;

    let roles = [Role::X, Role::Y, Role::Z, Role::Time, Role::Channel];
    let mut dimensions: Vec<_> = (0..rank).map(|a| Dimension::new(roles[a], sizes[a])).collect();
    if let Some((time, spacing)) = dimensions.get_mut(3).zip(spacing.as_ref()) {
        time.space(origin[3], spacing[3], "");
    }
    dimensions.reverse();
    let channels = header.number_or("ElementNumberOfChannels", 1)?;
    dimensions.extend((channels != 1).then(|| Dimension::new(Role::Channel, channels)));

    let storage = header.storage(matches!(location, Location::Attached(_)), options)?;
    let mut variable = storage.variable(file, location, dimensions)?;
    if spacing.is_some() || matrix.is_some() || origin.iter().any(|&position| position != 0.0) {
        let step = |a: usize| {
            let direction = matrix.as_ref().and_then(|matrix| matrix.chunks(rank).nth(a)).unwrap_or_default();
            let length = spacing.as_ref().and_then(|spacing| spacing.get(a).copied()).unwrap_or(1.0);
            in_space(direction, Some(a)).map(|v| v * length)
        };
        let units = header.get(&["DistanceUnits"]).map_or("", |(_, units)| units.trim_matches('?'));
        variable.place(in_space(&origin, None), [0, 1, 2].map(step), units);
        // ITK reads every MetaImage so, whatever its AnatomicalOrientation says.
        Space::LPS.record(&mut variable.attributes);
    }
    variable.channels[0].scale = header.number_or("ElementToIntensityFunctionSlope", 1.0)?;
    variable.channels[0].offset = header.number_or("ElementToIntensityFunctionOffset", 0.0)?;
    Ok(variable)
}
