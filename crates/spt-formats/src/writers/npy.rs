//! `.npy` as (t, z, y, x), with a last axis for several channels.

use super::Failure;
use super::samples::{Export, RawLayout};
use crate::endian::Endian;
use crate::formats::npy::MAGIC;
use crate::text::joined;
use std::io::Write;

/// NumPy starts the samples at a multiple of this.
const ALIGNMENT: usize = 64;

pub(super) fn write(export: &mut Export<'_>) -> Result<(), Failure> {
    let info = &export.info;
    let staged = export.stage()?;
    let channels = Some(info.channels.len()).filter(|&count| count > 1);
    let shape = joined([info.steps].into_iter().chain(info.shape).chain(channels), ", ");
    let order = if info.sample_type.size() == 1 { '|' } else { '<' };
    let code = crate::dtype::code(info.sample_type);
    let dictionary = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    let preamble = MAGIC.len() + 4;
    let len = (preamble + dictionary.len() + 1).next_multiple_of(ALIGNMENT) - preamble;
    let text = format!("{dictionary:width$}\n", width = len - 1);
    let header = [MAGIC, &[1, 0], &(len as u16).to_le_bytes(), text.as_bytes()].concat();

    let mut file = staged.create_file()?;
    file.write_all(&header)?;
    let layout = RawLayout {
        offset: header.len() as u64,
        sample_type: info.sample_type,
        endian: Endian::Little,
        interleaved: true,
    };
    export.note_lost_packing();
    export.write_raw(&file, 0..export.info.steps, layout)?;
    Ok(staged.commit()?)
}
