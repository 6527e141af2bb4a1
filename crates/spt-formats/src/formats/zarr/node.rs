//! The groups and arrays of a store, as their JSON describes them.

use crate::array::{Chunk, Chunked, Unwritten};
use crate::fault::{Fault, Result, invalid, unsupported};
use crate::files::entries;
use crate::formats::is_zarr;
use crate::text::without_bom;
use serde_json::Value;
use spt_core::SampleType;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use zarrs::array::{
    ArrayBytes, ArrayCreateError, ArrayShardedExt, ArrayShardedReadableExt, ArrayShardedReadableExtCache,
    CodecOptions,
};
use zarrs::filesystem::FilesystemStore;

/// The encoded chunk, the decoded one, and a transposed copy.
const COPIES: u64 = 3;
/// The most bytes of shard indexes that are kept. An entry has 16.
const INDEX_MEMORY: u64 = 1 << 20;

pub(super) struct Node {
    pub folder: PathBuf,
    /// Its path from the root of the store.
    pub name: String,
    pub attributes: Value,
    /// Everything else about an array, or null in a group.
    pub array: Value,
}

/// The JSON in `path`, or null if there is no such file.
fn read_json(path: &Path) -> Result<Value> {
    if !path.exists() {
        return Ok(Value::Null);
    }
    let parse = || {
        let text = quote_special_numbers(without_bom(&std::fs::read_to_string(path)?));
        let json = serde_json::from_str::<Value>(&text).map_err(Fault::corrupt)?;
        if json.is_object() { Ok(json) } else { Err(Fault::corrupt("it is not a JSON object")) }
    };
    Ok(parse().map_err(|fault: Fault| fault.of(path))?)
}

/// Python writes NaN and Infinity bare, which JSON does not allow.
fn quote_special_numbers(text: &str) -> String {
    let (mut json, mut rest, mut in_string) = (String::new(), text, false);
    while let Some(c) = rest.chars().next() {
        let special =
            ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !in_string && rest.starts_with(word));
        let escape = ["\\\\", "\\\""].into_iter().find(|escape| rest.starts_with(escape));
        let (piece, quote) =
            (special.or(escape).unwrap_or(&rest[..c.len_utf8()]), if special.is_some() { "\"" } else { "" });
        json.extend([quote, piece, quote]);
        (in_string, rest) = (in_string ^ (c == '"'), &rest[piece.len()..]);
    }
    json
}

impl Node {
    pub fn read(folder: PathBuf, name: String) -> Result<Self> {
        let (attributes, array) = match read_json(&folder.join("zarr.json"))? {
            Value::Object(mut metadata) => {
                let attributes = metadata.remove("attributes").unwrap_or_default();
                (attributes, if metadata.contains_key("shape") { metadata.into() } else { Value::Null })
            }
            _ => (read_json(&folder.join(".zattrs"))?, read_json(&folder.join(".zarray"))?),
        };
        Ok(Self { folder, name, attributes, array })
    }

    pub fn child(&self, path: &str) -> Result<Self> {
        Self::read(self.folder.join(path), format!("{}/{path}", self.name).trim_start_matches('/').to_owned())
    }

    pub fn children(&self) -> Result<Vec<Self>> {
        let folders = entries(&self.folder)?.into_iter().filter(|path| is_zarr(path));
        folders.map(|path| self.child(&path.file_name().unwrap_or_default().to_string_lossy())).collect()
    }

    pub fn is_array(&self) -> bool {
        !self.array.is_null()
    }

    pub fn shape(&self) -> Result<Vec<usize>> {
        serde_json::from_value(self.array["shape"].clone())
            .map_err(|_| invalid!("`{}` is not an array with a shape", self.name))
    }

    /// The type of the samples, or what it is that cannot be read.
    pub fn sample_type(&self) -> Result<SampleType, String> {
        let (name, code) = (&self.array["data_type"], &self.array["dtype"]);
        let known = match (name.as_str(), code.as_str()) {
            (Some("bool"), _) => Some(SampleType::U8),
            (Some(name), _) => name.parse().ok(),
            (_, code) => code.and_then(crate::dtype::parse).map(|(sample_type, _)| sample_type),
        };
        known.ok_or_else(|| format!("Zarr's type {}", if name.is_null() { code } else { name }))
    }

    /// The samples. A chunk of a shard counts as a chunk.
    pub fn samples(&self, sample_type: SampleType) -> Result<Chunked> {
        let shape = self.shape()?;
        crate::array::byte_len(&shape, sample_type)?;
        if let Some(grid) = self.array["chunk_grid"]["name"].as_str().filter(|&grid| grid != "regular") {
            return Err(unsupported!("a {grid} grid of chunks"));
        }
        let metadata = serde_json::from_value(self.array.clone());
        let metadata = metadata
            .map_err(|_| invalid!("the description of the array `{}` is not valid Zarr", self.name))?;
        let store = Arc::new(FilesystemStore::new(&self.folder).map_err(Fault::corrupt)?);
        let array =
            zarrs::array::Array::new_with_metadata(store, "/", metadata).map_err(|error| match error {
                ArrayCreateError::CodecsCreateError(_) | ArrayCreateError::UnsupportedZarrV2Array(_) => {
                    unsupported!("a codec of this array ({error})")
                }
                _ => Fault::corrupt(error),
            })?;
        let stored = array.chunk_shape(&vec![0; shape.len()]).map_err(Fault::corrupt)?;
        let chunk = array.effective_subchunk_shape().unwrap_or(stored.clone());
        let per_shard = stored
            .iter()
            .zip(&chunk)
            .fold(1u64, |n, (shard, chunk)| n.saturating_mul(shard.get() / chunk.get()));
        let chunk: Vec<usize> = chunk.iter().map(|len| len.get() as usize).collect();
        let (indexes, full) = (ArrayShardedReadableExtCache::new(&array), chunk.clone());
        let settings = CodecOptions::default().with_concurrent_target(1);
        let (array, folder) = (Arc::new(array), self.folder.clone());
        let keys = array.clone();
        let unwritten = Unwritten {
            unit: stored.iter().map(|len| len.get() as usize).collect(),
            sample: array.fill_value().as_ne_bytes().into(),
            is_absent: Box::new(move |index| {
                let key = keys.chunk_key(&Vec::from_iter(index.iter().map(|&i| i as u64)));
                matches!(folder.join(key.as_str()).try_exists(), Ok(false))
            }),
        };
        let decode = move |index: &[usize]| {
            if indexes.len() > 8
                && (indexes.len() as u64).saturating_mul(per_shard.max(64)) > INDEX_MEMORY / 16
            {
                indexes.clear();
            }
            let at: Vec<u64> = index.iter().map(|&i| i as u64).collect();
            let corrupt = |error: &dyn std::fmt::Display| Fault::corrupt(format!("chunk {index:?}: {error}"));
            let bytes: ArrayBytes<'_> =
                array.retrieve_subchunk_opt(&indexes, &at, &settings).map_err(|e| corrupt(&e))?;
            Ok(Chunk {
                bytes: bytes.into_fixed().map_err(|e| corrupt(&e))?.into_owned(),
                shape: full.clone(),
            })
        };
        let mut chunked = Chunked::new(&self.folder, &shape, &chunk, sample_type, COPIES, decode)?;
        chunked.unwritten = Some(unwritten);
        Ok(chunked)
    }
}
