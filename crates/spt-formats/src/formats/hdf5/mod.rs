//! HDF5, and NetCDF-4, which is HDF5 with dimension scales.

mod catalogue;
mod chunks;

use crate::array::{Array, Chunk, Chunked, Endian, RecentlyOpened, Strided, byte_len};
use crate::bytes::{Bytes, DataFile};
use crate::cf::Container;
use crate::fault::{Fault, Result, unsupported};
use crate::options::InputOptions;
use crate::variable::Variable;
use catalogue::Catalogue;
use chunks::ChunkIndex;
use hdf5_reader::error::Error;
use hdf5_reader::io::Cursor;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::DataLayout;
use hdf5_reader::{ByteOrder, Dataset, Datatype, FileStorage, Hdf5File};
use spt_core::SampleType;
use std::sync::Arc;

/// A chunk before and after a filter.
const COPIES: u64 = 2;

/// The stored bytes of the chunk at an index, given how many there should be, unless it was never written.
type ReadChunk = dyn Fn(&[usize], usize) -> Result<Option<Vec<u8>>> + Send + Sync;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Context { source, .. } => Self::from(*source),
            Error::Io(error) => error.into(),
            Error::UnsupportedLayoutClass(3) => unsupported!("an HDF5 file with a virtual data set"),
            Error::UnsupportedFilter(filter) => unsupported!("HDF5's {filter}"),
            other => Self::corrupt(other),
        }
    }
}

pub(super) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    let hdf5 = Arc::new(Hdf5File::from_storage(Arc::new(FileStorage::open(file.path())?))?);
    file.require(hdf5.superblock().eof_address)?;
    let catalogue = Catalogue::read(&hdf5)?;
    let array = |index: usize, sample_type| array(&file, &hdf5, &catalogue.datasets[index], sample_type);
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
    hdf5: &Arc<Hdf5File>,
    dataset: &Dataset,
    sample_type: SampleType,
) -> Result<Box<dyn Array>> {
    let shape: Vec<usize> = dataset.shape().iter().map(|&len| len as usize).collect();
    let endian = number_type(dataset.dtype()).map_or(Endian::NATIVE, |(_, endian)| endian);
    let (mut layout, mut filters, size) = (None, Vec::new(), sample_type.size());
    for message in &hdf5.get_or_parse_header(dataset.address())?.messages {
        match message {
            HdfMessage::ExternalFiles(_) => return Err(unsupported!("a data set kept in external files")),
            HdfMessage::FilterPipeline(pipeline) => filters = pipeline.filters.clone(),
            HdfMessage::DataLayout(message) => layout = Some(message.layout.clone()),
            _ => {}
        }
    }
    filters.iter().try_for_each(chunks::check_filter)?;
    let allocated = |address| !Cursor::is_undefined_offset(address, hdf5.superblock().offset_size);
    let (chunk, read): (Vec<usize>, Box<ReadChunk>) = match layout {
        Some(DataLayout::Contiguous { address, .. }) if allocated(address) => {
            let offset = address.saturating_add(hdf5.superblock().base_address);
            return Ok(Box::new(Strided::packed(
                Box::new(file.clone()),
                offset,
                &shape,
                sample_type,
                endian,
            )?));
        }
        Some(DataLayout::Compact { data }) => (shape.clone(), Box::new(move |_, _| Ok(Some(data.clone())))),
        Some(DataLayout::Chunked { address, chunk_indexing: indexing, .. }) if allocated(address) => {
            let (file, hdf5, chunk) = (file.clone(), hdf5.clone(), dataset.chunks().unwrap_or_default());
            let lens = chunk.iter().map(|&len| len as usize).collect();
            let index = ChunkIndex {
                file,
                hdf5,
                dataset: dataset.clone(),
                address,
                indexing,
                chunk,
                filters,
                size,
                batches: RecentlyOpened::new(chunks::BATCHES),
            };
            (lens, Box::new(move |at, len| index.read(at, len)))
        }
        // Nothing was ever written, so each row is the fill value.
        _ => (
            (0..shape.len()).map(|d| if d + 1 < shape.len() { 1 } else { shape[d] }).collect(),
            Box::new(|_, _| Ok(None)),
        ),
    };
    let fill = dataset.fill_value().and_then(|fill| fill.value.clone()).filter(|fill| fill.len() == size);
    let (fill, full, len) =
        (fill.unwrap_or(vec![0; size]), chunk.clone(), byte_len(&chunk, sample_type)? as usize);
    let decode = move |index: &[usize]| {
        let mut bytes = read(index, len)?.unwrap_or_else(|| fill.repeat(len / size));
        endian.convert(&mut bytes, size);
        Ok(Chunk { bytes, shape: full.clone() })
    };
    Ok(Box::new(Chunked::new((file.path(), dataset.address()), &shape, &chunk, sample_type, COPIES, decode)?))
}
