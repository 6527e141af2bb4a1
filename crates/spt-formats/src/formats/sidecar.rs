//! The samples of NRRD and MetaImage: after a text header, in a file beside it, or in many.

use crate::array::{Array, Stack, Strided, byte_len};
use crate::bytes::{Bytes, DataFile, DecodedStream, Encoding};
use crate::endian::Endian;
use crate::fault::{Result, invalid, unsupported};
use crate::text::{number, read_line};
use crate::variable::{Dimension, Variable, shape_of};
use spt_core::SampleType;
use std::io::{self, BufRead, Seek};
use std::path::PathBuf;
use std::sync::Arc;

/// The most files that a pattern may count through.
const MAX_FILES: i64 = 1 << 20;

/// How the samples lie in each file.
#[derive(Clone)]
pub(super) struct Storage {
    pub sample_type: SampleType,
    pub endian: Endian,
    pub encoding: Option<Encoding>,
    pub skip_lines: u64,
    /// Bytes to skip in the file, or -1 if the samples are its last bytes.
    pub skip_bytes: i64,
    /// Bytes to skip after decoding.
    pub skip_decoded: u64,
    pub scratch: PathBuf,
}

pub(super) enum Location {
    /// In the file of the header, from this position on.
    Attached(u64),
    Files(Vec<PathBuf>),
}

impl Location {
    /// The files that `value` names: one, `LIST` with a name on each line of `rest`, or `slice%03d.raw 1 40 1`.
    ///
    /// If the number of `slices` is given, a pattern may leave out its step, its last number, or all three.
    pub fn of(header: &DataFile, value: &str, slices: Option<i64>, rest: &mut impl BufRead) -> Result<Self> {
        let words: Vec<&str> = value.split_whitespace().collect();
        let mut names = Vec::new();
        match words[..] {
            [list] | [list, _] if list.eq_ignore_ascii_case("LIST") => {
                while let Some(line) = read_line(rest)? {
                    names.extend((!line.is_empty()).then_some(line));
                }
            }
            _ if value.contains('%') && !DataFile::exists(&header.sibling(value)) => {
                names = count_through(value, slices)?;
            }
            _ => names.push(value.to_owned()),
        }
        match names.iter().find(|name| !DataFile::exists(&header.sibling(name))) {
            Some(name) => Err(invalid!("its data file `{}` is missing", name.escape_debug())),
            None => Ok(Self::Files(names.iter().map(|name| header.sibling(name)).collect())),
        }
    }
}

/// The names that a pattern and the numbers after it stand for. The pattern may have spaces in it.
fn count_through(value: &str, slices: Option<i64>) -> Result<Vec<String>> {
    let after = value.find('%').unwrap_or(0);
    let (pattern, range) =
        value.split_at(value[after..].find(char::is_whitespace).map_or(value.len(), |end| after + end));
    // NRRD may add the rank of each file, and MetaImage `2D`.
    let range =
        range.split_whitespace().take(3).map(|word| number::<i32>("the data files", word).map(i64::from));
    let uncounted = || invalid!("`{value}` does not count through its files");
    let [first, last, step] = match (&range.collect::<Result<Vec<_>>>()?[..], slices) {
        (&[first, last, step], _) => [first, last, step],
        (&[first, last], Some(slices @ 2..)) => [first, last, (last - first) / (slices - 1)],
        (&[first, ..], Some(slices)) => [first, first + slices - 1, 1],
        ([], Some(slices)) => [1, slices, 1],
        _ => return Err(uncounted()),
    };
    let count = (last - first).checked_div(step).filter(|count| (0..MAX_FILES).contains(count));
    (0..=count.ok_or_else(uncounted)?).map(|i| numbered(pattern, first + i * step)).collect()
}

/// `pattern` with `number` in place of its `%d` or `%03d`.
fn numbered(pattern: &str, number: i64) -> Result<String> {
    let parts =
        pattern.split_once('%').and_then(|(before, rest)| Some((before, rest.split_once(['d', 'i', 'u'])?)));
    let (before, (flags, after)) = parts.ok_or_else(|| invalid!("`{pattern}` has no %d"))?;
    let width = usize::from(flags.trim_start_matches('.').parse::<u8>().unwrap_or(0));
    Ok(match flags.starts_with(['0', '.']) {
        true => format!("{before}{number:0width$}{after}"),
        false => format!("{before}{number:width$}{after}"),
    })
}

impl Storage {
    pub fn variable(
        self,
        header: DataFile,
        location: Location,
        dimensions: Vec<Dimension>,
    ) -> Result<Variable> {
        let shape = shape_of(&dimensions);
        let sample_type = self.sample_type;
        byte_len(&shape, sample_type)?;
        let files = match location {
            Location::Attached(start) => {
                return Ok(Variable::new(dimensions, sample_type, self.array(header, start, &shape)?));
            }
            Location::Files(files) => files,
        };
        let slowest = (0..shape.len()).find(|&d| shape[..d].iter().product::<usize>() == files.len());
        let (outer, inner) = shape.split_at(slowest.ok_or_else(|| {
            unsupported!(
                "an array of {shape:?} in {} files, which do not hold one slice or volume each,",
                files.len()
            )
        })?);
        let paths = files.clone();
        let member = inner.to_vec();
        let open = move |index: usize| -> Result<Arc<dyn Array>> {
            Ok(Arc::new(self.array(DataFile::open(&paths[index])?, 0, &member)?))
        };
        (0..files.len()).try_for_each(|index| open(index).map(drop))?;
        let mut variable = Variable::new(dimensions, sample_type, Stack::new(outer, inner, open)?);
        variable.findings.files = files;
        Ok(variable)
    }

    fn array(&self, file: DataFile, start: u64, shape: &[usize]) -> Result<Strided> {
        let mut reader = file.reader(start);
        for _ in 0..self.skip_lines {
            if reader.skip_until(b'\n')? == 0 {
                return Err(invalid!(
                    "it has fewer than the {} lines that are to be skipped",
                    self.skip_lines
                ));
            }
        }
        let start = reader.stream_position()?;
        let len = byte_len(shape, self.sample_type)?;
        let (start, skip_decoded) = match (self.skip_bytes, self.encoding) {
            (skip @ 0.., _) => (start.saturating_add(skip as u64), self.skip_decoded),
            (-1, None) => (file.len().saturating_sub(len).max(start), 0),
            // Nothing but decoding a stream tells how long it is.
            (-1, Some(encoding)) if !matches!(encoding, Encoding::Ascii(_)) => {
                let decoded = io::copy(&mut encoding.decoder(&file, start)?, &mut io::sink())?;
                (start, decoded.saturating_sub(len))
            }
            (skip, _) => return Err(unsupported!("a skip of {skip} bytes with this encoding")),
        };
        let (bytes, offset, endian): (Box<dyn Bytes>, _, _) = match self.encoding {
            None => (Box::new(file), start, self.endian),
            Some(encoding) => {
                let endian =
                    if matches!(encoding, Encoding::Ascii(_)) { Endian::NATIVE } else { self.endian };
                (Box::new(DecodedStream::of(&file, start, encoding, &self.scratch)), skip_decoded, endian)
            }
        };
        Strided::packed(bytes, offset, shape, self.sample_type, endian)
    }
}

/// `vector` in three dimensions: cut short, or continued as the unit vector of `axis` is.
pub(super) fn in_space(vector: &[f64], axis: Option<usize>) -> [f64; 3] {
    std::array::from_fn(|a| vector.get(a).copied().unwrap_or(f64::from(axis == Some(a) && vector.is_empty())))
}
