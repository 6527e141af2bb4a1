//! Arrays that another library holds or reads, such as one of Python's, as an input.
//!
//! They are understood as the variables of a NetCDF file are: by the names of their dimensions, and by the CF
//! conventions.

use crate::array::{Array, Block, Chunk, Chunked, Layout, Selection};
use crate::bytes::Session;
use crate::cf::{Container, Entry, Value};
use crate::fault::{Result, blaming, invalid};
use crate::input::Input;
use crate::options::InputOptions;
use crate::volume::Volume;
use spt_core::{ReadError, SampleType};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// The most to ask for at once. It keeps many threads of a lazy array's library busy, and hides the cost of a call.
const MOST_PIECE_BYTES: u64 = 32 << 20;
/// A piece is held by its library, perhaps twice while that joins it, and by us.
const COPIES: u64 = 3;

/// Gives a box of an array as bytes, last dimension fastest, in this machine's byte order.
pub type ReadBox = dyn Fn(&[Range<usize>]) -> Result<Box<dyn AsRef<[u8]>>, ReadError> + Send + Sync;

/// One n-dimensional array: a field, or the coordinates of one.
#[derive(Clone)]
pub struct ExternalArray {
    /// Its name, which may be empty.
    pub name: String,
    /// The name, which may be empty, and the length of each dimension, slowest first.
    pub dimensions: Vec<(String, usize)>,
    /// NumPy's name of its type, such as `float32`.
    pub sample_type: String,
    /// Such as `units`, `coordinates` and `_FillValue`.
    pub attributes: BTreeMap<String, Value>,
    /// The shape of the chunks that its library decodes or computes whole, if it has any.
    pub chunk: Option<Vec<usize>>,
    /// It is called from any thread, and never for an empty box.
    pub read: Arc<ReadBox>,
}

/// Arrays that belong together.
///
/// ```
/// use spt_core::{Region, SourceExt};
/// use spt_formats::{ExternalArray, ExternalArrays, InputOptions};
///
/// // Each sample is its own x, which is the slowest dimension here.
/// let ramp = ExternalArray {
///     name: "ramp".into(),
///     dimensions: vec![("x".into(), 3), ("y".into(), 2)],
///     sample_type: "uint8".into(),
///     attributes: Default::default(),
///     chunk: None,
///     read: std::sync::Arc::new(|ranges| {
///         let rows = ranges[0].clone().flat_map(|x| vec![x as u8; ranges[1].len()]);
///         Ok(Box::new(rows.collect::<Vec<u8>>()))
///     }),
/// };
/// let arrays = ExternalArrays { arrays: vec![ramp], ..Default::default() };
/// let input = arrays.open("array".as_ref(), &InputOptions::default())?;
/// let voxels = input.read_array::<u8>(0, 0, Region::new(0..1, 0..2, 1..3))?;
/// assert_eq!(voxels.as_slice(), Some(&[1, 2, 1, 2][..]));
/// # Ok::<(), spt_core::ReadError>(())
/// ```
#[derive(Clone, Default)]
pub struct ExternalArrays {
    /// The fields and their coordinates.
    pub arrays: Vec<ExternalArray>,
    /// What holds for all of them.
    pub attributes: BTreeMap<String, Value>,
    /// The field to read, if [`InputOptions::variable`] names none. By default it is the only volume.
    pub chosen: Option<String>,
    /// A number that changes whenever the values may have. A build in parts needs one.
    pub fingerprint: Option<u128>,
}

impl ExternalArrays {
    /// Opens one field as [`open`](crate::open) does a file's. Only coordinates are read. Messages call it `name`.
    ///
    /// # Errors
    /// If the field or its axes are ambiguous, or its type is not a sample type.
    pub fn open(&self, name: &Path, options: &InputOptions) -> Result<Input, ReadError> {
        let entries: Vec<Entry> = self.arrays.iter().map(ExternalArray::entry).collect();
        let piece_bytes = (options.memory / 4 / COPIES).clamp(1 << 20, MOST_PIECE_BYTES);
        let array = |index: usize, sample_type| self.arrays[index].array(index, sample_type, piece_bytes);
        let container = Container { entries: &entries, attributes: &self.attributes, array: &array };
        Session::new(None, None).checked(|| {
            let volume = blaming(name, || {
                let mut variable = container.open(options.variable.as_deref().or(self.chosen.as_deref()))?;
                variable.findings.format = "array";
                Volume::named(name, variable, options)
            })?;
            Input::of_external(volume, self.fingerprint, options)
        })
    }
}

impl ExternalArray {
    fn entry(&self) -> Entry {
        Entry {
            name: self.name.clone(),
            dimensions: self.dimensions.clone(),
            sample_type: self.sample_type.parse().map_err(|_| format!("the type {}", self.sample_type)),
            attributes: self.attributes.clone(),
            prefilled: false,
        }
    }

    fn array(&self, identity: usize, sample_type: SampleType, piece_bytes: u64) -> Result<Box<dyn Array>> {
        let shape: Vec<usize> = self.dimensions.iter().map(|dimension| dimension.1).collect();
        let piece_samples = piece_bytes as usize / sample_type.size();
        let whole = Sliced { shape: shape.clone(), sample_type, piece_samples, read: self.read.clone() };
        let Some(chunk) = self.chunk.as_ref().filter(|_| !shape.contains(&0)) else {
            return Ok(Box::new(whole));
        };
        if chunk.len() != shape.len() || chunk.contains(&0) {
            return Err(invalid!("chunks of {chunk:?} do not tile an array of {shape:?}"));
        }
        let piece = joined_chunks(chunk, &shape, piece_samples);
        let grid = piece.clone();
        let decode = move |index: &[usize]| {
            let range = |d: usize| index[d] * grid[d]..((index[d] + 1) * grid[d]).min(whole.shape[d]);
            let ranges: Vec<_> = (0..index.len()).map(range).collect();
            let bytes = (*whole.read_box(&ranges)?).as_ref().to_vec();
            Ok(Chunk { bytes, shape: ranges.iter().map(Range::len).collect() })
        };
        Ok(Box::new(Chunked::new(identity, &shape, &piece, sample_type, COPIES, decode)?))
    }
}

/// The shape of as many whole chunks as fit in `samples`, and at least one. It grows along the fastest dimension first.
fn joined_chunks(chunk: &[usize], shape: &[usize], samples: usize) -> Vec<usize> {
    let mut piece: Vec<usize> = chunk.iter().zip(shape).map(|(&chunk, &len)| chunk.min(len)).collect();
    for d in (0..piece.len()).rev() {
        let count = samples / piece.iter().fold(1usize, |product, &len| product.saturating_mul(len));
        piece[d] = (piece[d] * count.max(1)).min(shape[d]);
        if piece[d] < shape[d] {
            break;
        }
    }
    piece
}

/// An array of which any box costs what its samples do.
struct Sliced {
    shape: Vec<usize>,
    sample_type: SampleType,
    piece_samples: usize,
    read: Arc<ReadBox>,
}

impl Sliced {
    fn read_box(&self, ranges: &[Range<usize>]) -> Result<Box<dyn AsRef<[u8]>>> {
        let bytes = (self.read)(ranges)?;
        let found = (*bytes).as_ref().len();
        let needed = ranges.iter().map(Range::len).product::<usize>() * self.sample_type.size();
        if found == needed {
            Ok(bytes)
        } else {
            Err(invalid!("the box {ranges:?} has {found} bytes, not {needed}"))
        }
    }

    fn read_piece(&self, piece: &Selection<'_>, mut out: Block<'_>) -> Result<()> {
        let mut ranges: Vec<_> = piece.corner.iter().map(|&start| start..start + 1).collect();
        for (dimension, len) in piece.dimensions.into_iter().zip(piece.shape) {
            dimension.inspect(|&d| ranges[d].end = ranges[d].start + len);
        }
        let stride = |d: usize| ranges[d + 1..].iter().map(Range::len).product::<usize>() * out.size();
        let strides = piece.dimensions.map(|dimension| dimension.map_or(0, stride) as u64);
        out.gather((*self.read_box(&ranges)?).as_ref(), strides);
        Ok(())
    }
}

impl Array for Sliced {
    fn read(&self, selection: &Selection<'_>, out: Block<'_>) -> Result<()> {
        let [_, rows, columns] = selection.shape;
        let slices = (self.piece_samples / (rows * columns)).max(1);
        let rows = (self.piece_samples / columns).clamp(1, rows);
        for (layer, slab) in out.cut(0, slices, slices).into_iter().enumerate() {
            for (band, block) in slab.cut(1, rows, rows).into_iter().enumerate() {
                let mut piece = Selection { shape: block.shape(), ..selection.clone() };
                for (dimension, offset) in piece.dimensions.into_iter().zip([layer * slices, band * rows]) {
                    dimension.inspect(|&d| piece.corner[d] += offset);
                }
                self.read_piece(&piece, block)?;
            }
        }
        Ok(())
    }

    fn layout(&self) -> Layout {
        Layout::Random
    }

    fn task_memory(&self) -> u64 {
        (self.piece_samples * self.sample_type.size()) as u64 * COPIES
    }
}
