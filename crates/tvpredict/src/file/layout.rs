//! The root record, the table, and the records of the payloads.

use crate::description::Description;
use crate::packet::Entry;
use serde::{Deserialize, Serialize};
use spt_core::{Bound, Coordinates, ReadError, VolumeInfo};
use spt_io::appending::LastInput;
use spt_io::{Codec, Container, ContainerWriter, Format, RecordRef, Records, Table, WriteError};
use zerocopy::little_endian::U128;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The newest `.tvp` format.
pub const FORMAT: Format = Format {
    kind: *b"tvp ",
    version: 1,
    features: Format::MIXED_TYPES | Format::SEGMENTS | Format::COMPACT_CODINGS,
};
/// A record of references to the pieces of a payload that is too long for one.
const PIECES: Codec = Codec(32);
/// The most bytes of a payload that are written as one record.
pub(super) const LONGEST: usize = 256 << 20;

/// Where each channel's max error, or in paper mode its ε, came from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Target {
    /// It is this, in physical units.
    Absolute(f64),
    /// It is so many hundredths of the channel's value range.
    Percent(f64),
    /// It is this multiple of the channel's noise.
    Noise(f64),
    /// It is the one that gave the channel this PSNR.
    Psnr(f64),
}

/// One channel of one step.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Row {
    pub entry: Entry,
    /// The base and the refinement.
    pub payloads: [RecordRef; 2],
    /// The step's fingerprint in the input that it came from, or 0.
    pub input: U128,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Listed time stamps are stored in the table, not here.
    pub description: Description,
    /// What the bounds were found from.
    pub target: Target,
    /// What was asked for each channel, if any had a bound of its own or one from its noise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub asked: Vec<Bound>,
    /// A row for each step, and for each channel within it.
    pub rows: Table<Row>,
    /// Where the last step came from, if that was a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_input: Option<LastInput>,
}

impl Manifest {
    pub fn read(container: &Container) -> Result<Self, ReadError> {
        let records = &container.records;
        let mut manifest: Self =
            serde_json::from_slice(&container.root).map_err(|error| records.corrupt(error))?;
        let info = &manifest.description.info;
        if info.steps > VolumeInfo::MAX_STEPS
            || !manifest.rows.has_rows(info.steps.saturating_mul(info.channels.len()))
        {
            return Err(records.corrupt("its table does not fit its shape"));
        }
        if matches!(info.time.coordinates, Coordinates::Listed(_)) {
            records.prefetch(manifest.rows.pages().iter().copied());
            manifest.description.info.time.coordinates =
                Coordinates::Listed(manifest.for_steps(records, |row| row.entry.time.get())?);
        }
        manifest.description.validate().map_err(|why| records.corrupt(why))?;
        Ok(manifest)
    }

    /// What `pick` takes from the first row of each step.
    pub fn for_steps<T>(&self, records: &Records, pick: impl Fn(&Row) -> T) -> Result<Vec<T>, ReadError> {
        let (info, mut picked) = (&self.description.info, Vec::new());
        while picked.len() < info.steps && !info.channels.is_empty() {
            let row = picked.len() * info.channels.len();
            let (record, rows) = self.rows.page_of(row);
            picked.extend(
                records.read_rows(record, rows.len())?[row - rows.start..]
                    .iter()
                    .step_by(info.channels.len())
                    .map(&pick),
            );
        }
        Ok(picked)
    }

    /// The content of the root record.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut stored = self.clone();
        if let Coordinates::Listed(times) = &mut stored.description.info.time.coordinates {
            times.clear();
        }
        serde_json::to_vec(&stored).expect("every key is a string")
    }
}

/// Appends a payload, in pieces if it is over `longest` bytes. An empty one has no record.
pub(super) fn write_payload(
    writer: &mut ContainerWriter,
    payload: &[u8],
    longest: usize,
) -> Result<RecordRef, WriteError> {
    let pieces = payload
        .chunks(longest)
        .map(|piece| writer.append(Codec::RAW, piece))
        .collect::<Result<Vec<_>, _>>()?;
    match pieces[..] {
        [] => Ok(RecordRef::default()),
        [whole] => Ok(whole),
        _ => writer.append(PIECES, pieces.as_bytes()),
    }
}

/// Undoes [`write_payload`] for one of at most `limit` bytes.
pub(super) fn read_payload(records: &Records, record: RecordRef, limit: usize) -> Result<Vec<u8>, ReadError> {
    let mut payload = Vec::new();
    if record.codec() == PIECES {
        let (mut list, mut piece) = (Vec::new(), Vec::new());
        records.read_stored(record, PIECES, 1 << 16, &mut list)?;
        for &record in <[RecordRef]>::ref_from_bytes(&list)
            .map_err(|_| records.corrupt("a list of pieces is cut short"))?
        {
            records.read_stored(record, Codec::RAW, limit - payload.len(), &mut piece)?;
            payload.reserve_exact(piece.len());
            payload.extend(&piece);
        }
    } else if record.exists() {
        records.read_stored(record, Codec::RAW, limit, &mut payload)?;
    }
    Ok(payload)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_in_pieces_reads_back_whole_and_keeps_to_its_limit() {
        let folder = tempfile::tempdir().unwrap();
        let file = spt_io::FileBytes::lock(&folder.path().join("pieces")).unwrap();
        let mut writer = ContainerWriter::create(std::sync::Arc::new(file), FORMAT, 0).unwrap();
        let payload: Vec<u8> = (0..250).collect();
        let record = write_payload(&mut writer, &payload, 100).unwrap();
        let records = writer.records().unwrap();
        assert_eq!((record.codec(), read_payload(&records, record, 250).unwrap()), (PIECES, payload));
        assert!(read_payload(&records, record, 249).is_err());
    }
}
