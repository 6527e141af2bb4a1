//! A `DataItem`: numbers in the XML, in a binary file or in HDF5, or a part or a join of such.

use super::document::Node;
use crate::array::{Array, RecentlyOpened, Stack, Strided, read_line};
use crate::bytes::{Bytes, DataFile, DecodedStream, Encoding};
use crate::endian::Endian;
use crate::fault::{Fault, Result, invalid, unsupported};
use crate::formats::hdf5::{self, Run, Slab, View, open_beside};
use crate::formats::lattice::count;
use crate::text::numbers;
use spt_core::{SampleType, VolumeInfo, lock};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// How many HDF5 files stay open.
const KEPT_OPEN: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Item {
    /// As the XML gives it, which it need not for HDF5.
    pub shape: Vec<usize>,
    source: Source,
}

#[derive(Clone, Debug, PartialEq)]
enum Source {
    Text {
        document: PathBuf,
        offset: u64,
        sample_type: SampleType,
    },
    /// Text that is short enough to have been kept, with its entities replaced.
    Numbers {
        values: Vec<f64>,
        sample_type: SampleType,
    },
    Binary {
        file: FileName,
        offset: u64,
        sample_type: SampleType,
        endian: Endian,
        deflated: bool,
    },
    Hdf5 {
        file: FileName,
        path: String,
    },
    /// The starts, strides and counts, and then what they select from.
    Slab(Box<[Item; 2]>),
    /// The components of a vector.
    Join(Vec<Item>),
    /// What it is that cannot be read, which matters only if it is wanted.
    Unsupported(String),
}

/// A file as a document names it.
#[derive(Clone, Debug, PartialEq, Hash)]
struct FileName {
    document: PathBuf,
    name: String,
}

/// Opens the files that items are in, and remembers which.
pub(super) struct Files {
    hdf5: RecentlyOpened<hdf5::File>,
    opened: Mutex<BTreeSet<PathBuf>>,
    scratch: PathBuf,
}

impl Files {
    pub fn new(scratch: &Path) -> Self {
        Self { hdf5: RecentlyOpened::new(KEPT_OPEN), opened: Mutex::default(), scratch: scratch.to_owned() }
    }

    pub fn opened(&self) -> BTreeSet<PathBuf> {
        lock(&self.opened).clone()
    }

    fn note(&self, path: &Path) {
        lock(&self.opened).insert(path.to_owned());
    }

    fn open(&self, file: &FileName) -> Result<DataFile> {
        open_beside(&DataFile::open(&file.document)?, &file.name).inspect(|file| self.note(file.path()))
    }

    fn dataset(&self, file: &FileName, path: &str) -> Result<hdf5::Dataset> {
        let key = xxhash_rust::xxh3::xxh3_64(format!("{file:?}").as_bytes());
        let file = self.hdf5.get(key as usize, || hdf5::File::open(self.open(file)?))?;
        file.dataset(path).inspect(|dataset| self.note(dataset.file()))
    }
}

impl Item {
    pub fn read(node: Node<'_, '_>) -> Result<Self> {
        let shape = numbers("Dimensions", node.element.get("Dimensions").unwrap_or_default())?;
        let parts = || node.children("DataItem", Self::read);
        let source = match node.keyword(&["ItemType", "Type"], "uniform").as_str() {
            "uniform" => Self::uniform(node)?,
            "hyperslab" => {
                Source::Slab(parts()?.try_into().map_err(|_| invalid!("a HyperSlab needs two DataItems"))?)
            }
            "function" => {
                let function = node.element.require("Function")?;
                let parts = parts()?;
                let components = join_arguments(function)
                    .and_then(|list| list.iter().map(|&i| parts.get(i).cloned()).collect());
                components.map_or_else(
                    || Source::Unsupported(format!("XDMF's function `{function}`")),
                    Source::Join,
                )
            }
            other => Source::Unsupported(format!("XDMF's ItemType `{other}`")),
        };
        Ok(Self { shape, source })
    }

    fn uniform(node: Node<'_, '_>) -> Result<Source> {
        let element = node.element;
        let document = node.file().path().to_owned();
        let file = |name: &str| FileName { document: document.clone(), name: name.trim().to_owned() };
        let format = node.keyword(&["Format"], "xml");
        if matches!(format.as_str(), "hdf" | "hdf5" | "h5") {
            // A drive's letter has a colon too.
            let colon = element.text.rfind(":/").or_else(|| element.text.rfind(':'));
            let (name, path) =
                element.text.split_at(colon.ok_or_else(|| invalid!("`{}` is not FILE:/PATH", element.text))?);
            return Ok(Source::Hdf5 { file: file(name), path: path[1..].trim().to_owned() });
        }
        let kind = node.keyword(&["NumberType", "DataType"], "float");
        let precision = node.keyword(&["Precision"], "4");
        let code = match kind.as_str() {
            "char" => "i1".to_owned(),
            "uchar" => "u1".to_owned(),
            "short" => "i2".to_owned(),
            "ushort" => "u2".to_owned(),
            "double" => "f8".to_owned(),
            "float" | "int" | "uint" => format!("{}{precision}", &kind[..1]),
            _ => String::new(),
        };
        let Some((sample_type, _)) = crate::dtype::parse(&code) else {
            return Ok(Source::Unsupported(format!("XDMF's type `{kind}` of {precision} bytes")));
        };
        Ok(match (format.as_str(), node.keyword(&["Compression"], "raw").as_str()) {
            ("xml", _) if element.has_whole_text() => Source::Numbers {
                values: numbers("a DataItem", &element.text.replace(',', " "))?,
                sample_type,
            },
            ("xml", _) => Source::Text { document, offset: element.text_range.start, sample_type },
            ("binary", compression @ ("raw" | "zlib")) => Source::Binary {
                file: file(&element.text),
                offset: element.number("Seek")?.unwrap_or(0),
                sample_type,
                endian: match node.keyword(&["Endian"], "native").as_str() {
                    "big" => Endian::Big,
                    "little" => Endian::Little,
                    _ => Endian::NATIVE,
                },
                deflated: compression == "zlib",
            },
            ("binary", other) => Source::Unsupported(format!("XDMF's compression `{other}`")),
            (other, _) => Source::Unsupported(format!("XDMF's format `{other}`")),
        })
    }

    /// The type of its samples, and their shape as they are stored.
    pub fn outline(&self, files: &Files) -> Result<(SampleType, Vec<usize>)> {
        match &self.source {
            Source::Numbers { values, sample_type, .. } if self.shape.is_empty() => {
                Ok((*sample_type, vec![values.len()]))
            }
            Source::Text { sample_type, .. }
            | Source::Numbers { sample_type, .. }
            | Source::Binary { sample_type, .. } => Ok((*sample_type, self.shape.clone())),
            Source::Hdf5 { file, path } => {
                let dataset = files.dataset(file, path)?;
                Ok((dataset.sample_type().map_err(Fault::Unsupported)?, dataset.shape()))
            }
            Source::Slab(parts) => {
                let counts = parts[0].slab(files)?.0.iter().map(|run| run.count).collect();
                Ok((parts[1].outline(files)?.0, counts))
            }
            Source::Join(parts) => {
                let outlines = parts.iter().map(|part| part.outline(files)).collect::<Result<Vec<_>>>()?;
                let (sample_type, shape) = &outlines[0];
                if outlines.iter().any(|other| other.0 != *sample_type) {
                    return Err(unsupported!("a JOIN of several types"));
                }
                Ok((*sample_type, [shape, &[parts.len()][..]].concat()))
            }
            Source::Unsupported(feature) => Err(unsupported!("{feature}")),
        }
    }

    fn slab(&self, files: &Files) -> Result<Slab> {
        let numbers = self.values(files)?;
        let rank = numbers.len() / 3;
        if numbers.len() != 3 * rank || numbers.iter().any(|&number| number < 0.0 || number.fract() != 0.0) {
            return Err(invalid!("{numbers:?} are not the starts, strides and counts of a HyperSlab"));
        }
        let at = |row: usize, d: usize| numbers[row * rank + d] as usize;
        Ok(Slab((0..rank).map(|d| Run { start: at(0, d), stride: at(1, d), count: at(2, d) }).collect()))
    }

    /// All the numbers of a short list.
    pub fn values(&self, files: &Files) -> Result<Vec<f64>> {
        let (sample_type, shape) = self.outline(files)?;
        let len = count(&shape);
        match &self.source {
            _ if len > VolumeInfo::MAX_AXIS => {
                Err(invalid!("a list of {len} numbers is beyond the limit of {}", VolumeInfo::MAX_AXIS))
            }
            // Digits are not rounded to the precision that is declared, which is often just the default.
            Source::Numbers { values, .. } => Ok(values.clone()),
            Source::Text { document, offset, .. } => {
                let source = Source::Text {
                    document: document.clone(),
                    offset: *offset,
                    sample_type: SampleType::F64,
                };
                read_line(&*Self { shape, source }.array(files, &[len])?, SampleType::F64, 1, len)
            }
            Source::Hdf5 { file, path } => files.dataset(file, path)?.values(),
            _ => read_line(&*self.array(files, &[len])?, sample_type, 1, len),
        }
    }

    /// Its samples as an array of `shape`.
    pub fn array(&self, files: &Files, shape: &[usize]) -> Result<Box<dyn Array>> {
        let (sample_type, own) = self.outline(files)?;
        // The XML need not say how many numbers follow it, or how long a file is.
        if count(&own) != count(shape)
            && !(own.is_empty() && matches!(self.source, Source::Text { .. } | Source::Binary { .. }))
        {
            return Err(invalid!("a DataItem of {own:?} does not fit a grid of {shape:?}"));
        }
        let packed = |bytes: Box<dyn Bytes>, offset, endian| -> Result<Box<dyn Array>> {
            Ok(Box::new(Strided::packed(bytes, offset, shape, sample_type, endian)?))
        };
        let decoded = |file: &DataFile, offset, encoding| {
            Box::new(DecodedStream::of(file, offset, encoding, &files.scratch))
        };
        match &self.source {
            Source::Text { document, offset, .. } => packed(
                decoded(&DataFile::open(document)?, *offset, Encoding::Ascii(sample_type)),
                0,
                Endian::NATIVE,
            ),
            Source::Numbers { values, .. } => {
                packed(Box::new(Listed::new(values, sample_type)), 0, Endian::NATIVE)
            }
            Source::Binary { file, offset, endian, deflated: true, .. } => {
                packed(decoded(&files.open(file)?, 0, Encoding::Deflate), *offset, *endian)
            }
            Source::Binary { file, offset, endian, .. } => {
                packed(Box::new(files.open(file)?), *offset, *endian)
            }
            Source::Hdf5 { file, path } => {
                let array = files.dataset(file, path)?.array()?;
                if own == shape {
                    Ok(array)
                } else {
                    Ok(Box::new(View::slab(array, &own, &Slab::corner(&own), shape)?))
                }
            }
            Source::Slab(parts) => {
                let slab = parts[0].slab(files)?;
                let stored = parts[1].outline(files)?.1;
                let whole = if stored.len() == slab.0.len() { &stored } else { &parts[1].shape };
                Ok(Box::new(View::slab(parts[1].array(files, whole)?, whole, &slab, shape)?))
            }
            Source::Join(parts) => {
                let Some((_, inner)) = shape.split_last().filter(|(last, _)| **last == parts.len()) else {
                    return Err(unsupported!("a JOIN of other than a vector's components"));
                };
                let arrays = parts.iter().map(|part| part.array(files, inner).map(Arc::from));
                let arrays: Vec<Arc<dyn Array>> = arrays.collect::<Result<_>>()?;
                let stack =
                    Stack::new(&[parts.len()], inner, move |component| Ok(arrays[component].clone()))?;
                Ok(Box::new(View::first_last(Box::new(stack), shape)))
            }
            Source::Unsupported(feature) => Err(unsupported!("{feature}")),
        }
    }
}

/// The numbers in `JOIN($0, $1, $2)` or `$0, $1, $2`, of which there are at least two.
fn join_arguments(function: &str) -> Option<Vec<usize>> {
    let function = function.trim().to_lowercase();
    let list = function
        .strip_prefix("join")
        .unwrap_or(&function)
        .trim()
        .trim_start_matches('(')
        .trim_end_matches(')');
    let arguments = list.split(',').map(|argument| argument.trim().strip_prefix('$')?.parse().ok());
    arguments.collect::<Option<Vec<_>>>().filter(|arguments| (2..=9).contains(&arguments.len()))
}

/// Samples in memory.
struct Listed(Vec<u8>);

impl Listed {
    fn new(values: &[f64], sample_type: SampleType) -> Self {
        Self(spt_core::with_sample_type!(sample_type, T => {
            let samples: Vec<T> = values.iter().map(|&value| spt_core::Sample::from_f64(value)).collect();
            bytemuck::cast_slice(&samples).to_vec()
        }))
    }
}

impl Bytes for Listed {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        out.copy_from_slice(&self.0[offset as usize..][..out.len()]);
        Ok(())
    }

    fn require(&self, end: u64) -> Result<()> {
        if end <= self.0.len() as u64 {
            Ok(())
        } else {
            Err(invalid!("a DataItem has fewer numbers than its grid"))
        }
    }
}
