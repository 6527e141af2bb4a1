//! HDF5, and NetCDF-4, which is HDF5 with dimension scales.

mod catalogue;
mod filters;

use crate::array::{Array, Chunk, Chunked, Endian, Strided};
use crate::bytes::{Bytes, DataFile};
use crate::cf::Container;
use crate::fault::{Fault, Result, unsupported};
use crate::options::InputOptions;
use crate::variable::Variable;
use catalogue::Catalogue;
use hdf5_reader::error::Error;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::DataLayout;
use hdf5_reader::{
    ByteOrder, Dataset, Datatype, FileStorage, H5Type, Hdf5File, OpenOptions, SliceInfo, SliceInfoElem,
};
use spt_core::SampleType;
use std::sync::Arc;

/// The encoded chunk, two stages of filters, and the result.
const COPIES: u64 = 4;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) => error.into(),
            Error::UnsupportedLayoutClass(3) => unsupported!("a virtual HDF5 data set"),
            Error::UnsupportedFilter(filter) => unsupported!("HDF5's {filter}"),
            other => Self::corrupt(other),
        }
    }
}

pub(super) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    // Chunks are cached, and their size is checked, by what reads them here.
    let settings = OpenOptions::default()
        .with_chunk_cache_bytes(0)
        .with_max_chunk_bytes(hdf5_reader::HDF5_MAX_CHUNK_BYTES)
        .with_filter_registry(filters::registry());
    let hdf5 = Hdf5File::from_storage_with_options(Arc::new(FileStorage::open(file.path())?), settings)?;
    file.require(hdf5.superblock().eof_address)?;
    let catalogue = Catalogue::read(&hdf5)?;
    let array = |index: usize, sample_type| array(&file, &hdf5, catalogue.dataset(index), sample_type);
    let container =
        Container { entries: &catalogue.entries, attributes: &catalogue.attributes, array: &array };
    let mut variable = container.open(options.variable.as_deref())?;
    if catalogue.is_netcdf {
        variable.findings.format = "NetCDF-4";
    }
    Ok(variable)
}

/// The sample type and byte order of a type of number. An enumeration, such as h5py's bool, is its number.
fn number_type(datatype: &Datatype) -> Option<(SampleType, Endian)> {
    let (kind, size, order) = match *datatype {
        Datatype::FixedPoint { size, signed, byte_order } => {
            (if signed { 'i' } else { 'u' }, size, byte_order)
        }
        Datatype::FloatingPoint { size, byte_order } => ('f', size, byte_order),
        Datatype::Enum { ref base, .. } => return number_type(base),
        _ => return None,
    };
    Some((crate::dtype::parse(&format!("{kind}{size}"))?.0, Endian::big_if(order == ByteOrder::BigEndian)))
}

fn array(
    file: &DataFile,
    hdf5: &Hdf5File,
    dataset: &Dataset,
    sample_type: SampleType,
) -> Result<Box<dyn Array>> {
    let shape: Vec<usize> = dataset.shape().iter().map(|&len| len as usize).collect();
    let endian = number_type(dataset.dtype()).map_or(Endian::NATIVE, |(_, endian)| endian);
    let mut contiguous = None;
    for message in &hdf5.get_or_parse_header(dataset.address())?.messages {
        match message {
            HdfMessage::ExternalFiles(_) => return Err(unsupported!("a data set kept in external files")),
            HdfMessage::FilterPipeline(pipeline) => pipeline.filters.iter().try_for_each(filters::check)?,
            HdfMessage::DataLayout(message) => {
                if let DataLayout::Contiguous { address, .. } = message.layout {
                    let allocated =
                        !hdf5_reader::io::Cursor::is_undefined_offset(address, hdf5.superblock().offset_size);
                    contiguous = allocated.then(|| address.saturating_add(hdf5.superblock().base_address));
                }
            }
            _ => {}
        }
    }
    if let Some(offset) = contiguous {
        return Ok(Box::new(Strided::packed(Box::new(file.clone()), offset, &shape, sample_type, endian)?));
    }
    let chunk: Vec<usize> = match dataset.chunks() {
        Some(chunk) => chunk.into_iter().map(|len| len as usize).collect(),
        // It is tiny and kept in its header, or was never written.
        None => (0..shape.len()).map(|d| if d + 2 < shape.len() { 1 } else { shape[d].max(1) }).collect(),
    };
    let (identity, dataset, grid) = ((file.path(), dataset.address()), dataset.clone(), chunk.clone());
    let decode = move |index: &[usize], inside: &[usize]| {
        let range = |d: usize| {
            let start = (index[d] * grid[d]) as u64;
            SliceInfoElem::Slice { start, end: start + inside[d] as u64, step: 1 }
        };
        let slice = SliceInfo { selections: (0..index.len()).map(range).collect() };
        let mut bytes = match sample_type.size() {
            1 => read_stored::<1>(&dataset, &slice),
            2 => read_stored::<2>(&dataset, &slice),
            4 => read_stored::<4>(&dataset, &slice),
            _ => read_stored::<8>(&dataset, &slice),
        }?;
        endian.convert(&mut bytes, sample_type.size());
        Ok(Chunk { bytes, shape: inside.to_vec() })
    };
    Ok(Box::new(Chunked::new(identity, &shape, &chunk, sample_type, COPIES, decode)?))
}

/// A sample as the file has it, whatever its type and byte order.
#[derive(Clone)]
struct Stored<const N: usize>([u8; N]);

impl<const N: usize> H5Type for Stored<N> {
    fn hdf5_type() -> Datatype {
        Datatype::Opaque { size: N as u32, tag: String::new() }
    }

    fn from_bytes(bytes: &[u8], _: &Datatype) -> Result<Self, Error> {
        bytes
            .first_chunk()
            .copied()
            .map(Self)
            .ok_or_else(|| Error::InvalidData("a sample is cut short".into()))
    }

    fn element_size(_: &Datatype) -> usize {
        N
    }

    fn native_copy_compatible(_: &Datatype) -> bool {
        true
    }
}

fn read_stored<const N: usize>(dataset: &Dataset, slice: &SliceInfo) -> Result<Vec<u8>> {
    let (samples, _) = dataset.read_slice::<Stored<N>>(slice)?.into_raw_vec_and_offset();
    Ok(samples.into_iter().map(|sample| sample.0).collect::<Vec<_>>().into_flattened())
}
