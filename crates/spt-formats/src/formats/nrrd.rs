//! NRRD, with its samples attached or detached.

use super::sidecar::{Location, Storage, in_space};
use crate::axes::role_of_name;
use crate::bytes::{DataFile, Encoding};
use crate::endian::Endian;
use crate::fault::{Result, invalid, unsupported};
use crate::options::{InputOptions, Role};
use crate::slicer;
use crate::space::Space;
use crate::text::{counted_numbers, number, numbers, read_line};
use crate::units::length_factor;
use crate::variable::{Dimension, Variable};
use spt_core::{Coordinates, SampleType, VolumeInfo};
use std::collections::BTreeMap;
use std::io::Seek;

/// The names of each type, with commas between them. The first is the one to write.
pub(crate) const TYPES: [(SampleType, &str); 10] = [
    (SampleType::I8, "int8,int8_t,signed char"),
    (SampleType::U8, "uint8,uint8_t,uchar,unsigned char"),
    (SampleType::I16, "int16,int16_t,short,short int,signed short,signed short int"),
    (SampleType::U16, "uint16,uint16_t,ushort,unsigned short,unsigned short int"),
    (SampleType::I32, "int32,int32_t,int,signed int"),
    (SampleType::U32, "uint32,uint32_t,uint,unsigned int"),
    (SampleType::I64, "int64,int64_t,longlong,long long,long long int,signed long long,signed long long int"),
    (SampleType::U64, "uint64,uint64_t,ulonglong,unsigned long long,unsigned long long int"),
    (SampleType::F32, "float"),
    (SampleType::F64, "double"),
];

/// Every field of the format, as [`Header::fields`] has them. A misspelt `byte skip` must not go unnoticed.
const FIELDS: &str = "dimension type sizes encoding endian content min max oldmin oldmax datafile lineskip \
    byteskip number sampleunits blocksize spacings thicknesses axismins axismaxs centers centerings labels units \
    kinds space spacedimension spaceunits spaceorigin spacedirections measurementframe";

struct Header {
    /// By name, in lower case and without spaces.
    fields: BTreeMap<String, String>,
    /// The free `key:=value` pairs.
    pairs: BTreeMap<String, String>,
    rank: usize,
}

impl Header {
    fn read(file: &DataFile) -> Result<(Self, Location)> {
        let mut reader = file.reader(0);
        if !read_line(&mut reader)?.is_some_and(|magic| magic.starts_with("NRRD00")) {
            return Err(invalid!("it does not start as a NRRD does"));
        }
        let mut header = Self { fields: BTreeMap::new(), pairs: BTreeMap::new(), rank: 0 };
        let mut location = None;
        while let Some(line) = read_line(&mut reader)?.filter(|line| !line.is_empty()) {
            let (name, value) = match line.split_once(':') {
                _ if line.starts_with('#') => continue,
                Some(halves) => halves,
                None => {
                    return Err(invalid!(
                        "`{:.60}` is not a line of a NRRD header",
                        line.escape_debug().to_string()
                    ));
                }
            };
            let field = name.replace(' ', "").to_lowercase();
            if value.starts_with('=') || !FIELDS.split(' ').any(|known| known == field) {
                let (key, value) =
                    line.split_once(":=").ok_or_else(|| unsupported!("the NRRD field `{name}`"))?;
                header.pairs.insert(unescape(key), unescape(value));
            } else if field == "datafile" {
                location = Some(Location::of(file, value.trim(), None, &mut reader)?);
            } else {
                header.fields.insert(field, value.trim().to_owned());
            }
        }
        header.rank = number("dimension", header.require("dimension")?)?;
        Ok((header, location.unwrap_or(Location::Attached(reader.stream_position()?))))
    }

    fn get(&self, field: &str) -> &str {
        self.fields.get(field).map_or("", String::as_str)
    }

    fn require(&self, field: &str) -> Result<&str> {
        self.fields.get(field).map(String::as_str).ok_or_else(|| invalid!("its header has no `{field}`"))
    }

    /// A number for each axis, which is NaN where the header has none.
    fn per_axis(&self, field: &str) -> Result<Vec<f64>> {
        match self.get(field) {
            "" => Ok(vec![f64::NAN; self.rank]),
            text => counted_numbers(field, text, self.rank),
        }
    }

    /// The `index`th of the strings, each in quotes, of `field`.
    fn quoted(&self, field: &str, index: usize) -> String {
        self.get(field)
            .replace("\\\"", "\0")
            .split('"')
            .nth(2 * index + 1)
            .unwrap_or_default()
            .replace('\0', "\"")
    }

    fn word(&self, field: &str, index: usize) -> String {
        self.get(field).split_whitespace().nth(index).unwrap_or_default().to_lowercase()
    }

    /// The vectors of `field`, which are empty where it says `none`.
    fn vectors(&self, field: &str) -> Result<Vec<Vec<f64>>> {
        let text = self.get(field).to_lowercase().replace("none", "()");
        let vector = |text: &str| {
            let vector: Vec<f64> = numbers(field, &text.replace(['(', ','], " "))?;
            Ok(if vector.iter().all(|v| v.is_nan()) { Vec::new() } else { vector })
        };
        text.split_terminator(')').map(vector).collect()
    }

    fn storage(&self, options: &InputOptions) -> Result<Storage> {
        let name = self.require("type")?.to_lowercase();
        let known = TYPES.iter().find(|(_, names)| names.split(',').any(|known| known == name));
        let sample_type = known.ok_or_else(|| unsupported!("NRRD's type `{name}`"))?.0;
        let encoding = match self.require("encoding")?.to_lowercase().as_str() {
            "raw" => None,
            "txt" | "text" | "ascii" => Some(Encoding::Ascii(sample_type)),
            "gz" | "gzip" => Some(Encoding::Deflate),
            "bz2" | "bzip2" => Some(Encoding::Bzip2),
            other => return Err(unsupported!("NRRD's encoding `{other}`")),
        };
        let endian = match self.word("endian", 0).as_str() {
            "big" => Endian::Big,
            "little" => Endian::Little,
            "" if sample_type.size() == 1 || matches!(encoding, Some(Encoding::Ascii(_))) => Endian::NATIVE,
            _ => return Err(invalid!("its header does not say `endian: little` or `endian: big`")),
        };
        let skip = |field: &str| self.fields.get(field).map_or("0", String::as_str);
        let skip_bytes: i64 = number("byte skip", skip("byteskip"))?;
        let after_decoding = matches!(encoding, Some(Encoding::Deflate | Encoding::Bzip2)) && skip_bytes > 0;
        let (skip_bytes, skip_decoded) =
            if after_decoding { (0, skip_bytes as u64) } else { (skip_bytes, 0) };
        let skip_lines = number("line skip", skip("lineskip"))?;
        let scratch = options.scratch.clone();
        Ok(Storage { sample_type, endian, encoding, skip_lines, skip_bytes, skip_decoded, scratch })
    }

    /// The role of each axis, fastest first, where the header gives or implies one.
    fn roles(&self, sizes: &[usize], directions: &[Vec<f64>]) -> Vec<Option<Role>> {
        let kinds: Vec<String> = (0..self.rank).map(|a| self.word("kinds", a)).collect();
        let mut domain = [Role::X, Role::Y, Role::Z, Role::Time].into_iter();
        let role = |a: usize| {
            let labelled = role_of_name(&self.quoted("labels", a)).filter(|&role| role <= Role::Channel);
            let placed = directions.get(a).is_some_and(|direction| !direction.is_empty());
            match kinds[a].as_str() {
                "time" => Some(Role::Time),
                "domain" | "space" => domain.next(),
                _ if placed => domain.next(),
                _ if labelled.is_some() => labelled,
                // 3D Slicer keeps segments that overlap in layers.
                "list" if slicer::is_segmentation(&self.pairs) => Some(Role::Channel),
                "list" if kinds.iter().any(|kind| kind == "time") => Some(Role::Channel),
                "list" => Some(Role::Time),
                "stub" | "scalar" => None,
                "" | "???" | "none" if a == 0 && self.rank > 3 && sizes[0] <= 4 => Some(Role::Channel),
                "" | "???" | "none" if directions.is_empty() && self.rank <= 3 => domain.next(),
                "" | "???" | "none" if directions.is_empty() => {
                    domain.next().filter(|&role| role != Role::Time)
                }
                "" | "???" | "none" => None,
                _ => Some(Role::Channel),
            }
        };
        (0..self.rank).map(role).collect()
    }

    /// The dimensions, fastest first, with what the per-axis fields say of them.
    fn dimensions(&self, directions: &[Vec<f64>]) -> Result<Vec<Dimension>> {
        let sizes: Vec<usize> = counted_numbers("sizes", self.require("sizes")?, self.rank)?;
        let [spacings, mins, maxs] =
            [self.per_axis("spacings")?, self.per_axis("axismins")?, self.per_axis("axismaxs")?];
        let dimension = |(a, role): (usize, Option<Role>)| {
            let mut dimension = Dimension { role, ..Dimension::unnamed(sizes[a]) };
            dimension.axis.name = self.quoted("labels", a);
            // Where nothing is said, Teem takes the samples in space for cells.
            let centring = self.word("centers", a) + &self.word("centerings", a);
            let cell = f64::from(centring == "cell" || (centring != "node" && role >= Some(Role::Z)));
            let spanned = (maxs[a] - mins[a]) / (sizes[a] as f64 - 1.0 + cell);
            let step = if spacings[a].is_nan() { spanned } else { spacings[a] };
            dimension.space(mins[a] + cell * step / 2.0, step, &self.quoted("units", a));
            // How 3D Slicer stamps the volumes of a sequence.
            let stamps = self.pairs.get(&format!("axis {a} index values"));
            if let Some(Ok(stamps)) = stamps.map(|text| counted_numbers("", text, sizes[a])) {
                dimension.axis.coordinates = Coordinates::Listed(stamps);
                dimension.axis.units = self.quoted("units", a);
            }
            dimension
        };
        Ok(self.roles(&sizes, directions).into_iter().enumerate().map(dimension).collect())
    }

    /// Places `variable` in a right-handed world that has one unit of length.
    fn place(&self, variable: &mut Variable, origin: [f64; 3], steps: [[f64; 3]; 3]) {
        let units = [0, 1, 2].map(|row| self.quoted("spaceunits", row));
        let lengths = units.each_ref().map(|own| length_factor(own, &units[0]));
        let mut factors = lengths.map(|factor| factor.unwrap_or(1.0));
        if let Some(own) = Space::named(self.get("space")) {
            let space = own.mirrored().unwrap_or(own);
            if space != own {
                factors[0] = -1.0;
                variable.note(format!(
                    "its space, {}, is left-handed, so x is negated to make it {}",
                    own.name, space.name
                ));
            }
            space.record(&mut variable.attributes);
        }
        let scaled = |vector: [f64; 3]| std::array::from_fn(|row| vector[row] * factors[row] + 0.0);
        variable.place(scaled(origin), steps.map(scaled), &units[0]);
        // An axis that runs along one of the world's may measure something else, such as a pressure.
        for dimension in &mut variable.dimensions {
            let Some(a) = dimension.role.and_then(Role::space_axis).map(|axis| 2 - axis) else { continue };
            let is_aligned = (0..3).all(|row| row == a || steps[a][row] == 0.0);
            if is_aligned && lengths[a].is_none() && self.get("spaceunits").matches('"').count() > 2 * a {
                dimension.axis.units.clone_from(&units[a]);
            }
        }
    }
}

fn unescape(text: &str) -> String {
    text.split("\\\\").map(|piece| piece.replace("\\n", "\n")).collect::<Vec<_>>().join("\\")
}

pub(super) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    let (header, location) = Header::read(&file)?;
    let directions = header.vectors("spacedirections")?;
    if !directions.is_empty() && directions.len() != header.rank {
        return Err(invalid!("it has {} space directions for {} axes", directions.len(), header.rank));
    }
    let origin = header.vectors("spaceorigin")?.pop().unwrap_or_default();
    let mut dimensions = header.dimensions(&directions)?;
    let axis_of = |role| dimensions.iter().position(|dimension| dimension.role == Some(role));
    let direction = |role| axis_of(role).and_then(|a| directions.get(a)).map_or(&[][..], Vec::as_slice);
    let steps = [0, 1, 2].map(|a| in_space(direction(Role::SPACE[2 - a]), Some(a)));
    if let (Some(a), &[_, _, _, step]) = (axis_of(Role::Time), direction(Role::Time)) {
        dimensions[a].space(origin.get(3).copied().unwrap_or(0.0), step, &header.quoted("spaceunits", 3));
    }
    dimensions.reverse();

    let mut variable = header.storage(options)?.variable(file, location, dimensions)?;
    if directions.iter().any(|direction| !direction.is_empty()) {
        header.place(&mut variable, in_space(&origin, None), steps);
    }
    let kinds = header.get("kinds").to_lowercase();
    if kinds.contains("color") || kinds.contains("list") {
        variable.colour = Some(["rgb", "3-color", "4-color"].iter().any(|kind| kinds.contains(kind)));
    }
    variable.channels[0].name = header.get("content").to_owned();
    variable.channels[0].units = header.get("sampleunits").trim_matches('"').to_owned();
    if slicer::is_segmentation(&header.pairs) {
        let layers = variable.dimensions.iter().find(|dimension| dimension.role == Some(Role::Channel));
        let layers = layers.map_or(1, |dimension| dimension.len.clamp(1, VolumeInfo::MAX_CHANNELS));
        variable.channels = vec![variable.channels[0].clone(); layers];
        for (channel, role) in variable.channels.iter_mut().zip(slicer::roles(&header.pairs, layers)) {
            channel.role = role;
        }
    }
    let pairs = header.pairs.into_iter().filter(|(key, _)| !key.starts_with("axis ") && key != "space");
    variable.attributes.extend(pairs);
    Ok(variable)
}
