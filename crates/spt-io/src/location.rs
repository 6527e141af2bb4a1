//! Paths and URLs as sources of bytes.

use crate::secrets::without_secrets;
use crate::{ByteSource, FileBytes, RemoteFiles};
use spt_core::ReadError;
use std::path::Path;
use std::sync::Arc;

/// The scheme of `location` in lower case, and the rest, if it is a URL that names a file.
fn split_url(location: &Path) -> Option<(&'static str, &str)> {
    let (scheme, rest) = location.to_str()?.split_once("://")?;
    Some((["http", "https", "s3"].into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?, rest))
}

/// Whether `location` starts with `http://`, `https://` or `s3://`.
pub fn is_url(location: &Path) -> bool {
    split_url(location).is_some()
}

/// What to call a path or a URL in messages. It holds no credentials.
pub fn name_of(location: &Path) -> String {
    location.to_str().filter(|text| text.contains("://")).map_or(location.display().to_string(), |url| {
        // What follows the host of any other scheme may be a token.
        let name = without_secrets(url);
        if is_url(location) { name } else { name.split('/').take(3).collect::<Vec<_>>().join("/") }
    })
}

/// Opens a local file, or a URL that is read by range requests, with up to `memory` bytes fetched ahead.
///
/// `http://` and `https://` need the feature `http`, and `s3://bucket/key` the feature `s3`. S3 is set up by the
/// usual `AWS_` variables of the environment, and is read anonymously if they hold no keys.
///
/// # Errors
/// If it cannot be opened. No message holds a password, key or query.
#[cfg_attr(not(feature = "http"), allow(unused_variables))]
pub fn open_bytes(location: &Path, memory: u64) -> Result<Arc<dyn ByteSource>, ReadError> {
    let Some((scheme, rest)) = split_url(location) else { return Ok(Arc::new(FileBytes::open(location)?)) };
    let url = format!("{scheme}://{rest}");
    #[cfg(feature = "http")]
    let options = crate::RemoteOptions { memory, ..Default::default() };
    match scheme {
        #[cfg(feature = "http")]
        "http" | "https" => Ok(Arc::new(crate::RemoteBytes::open(&url, &options)?)),
        #[cfg(feature = "s3")]
        "s3" => Ok(Arc::new(crate::RemoteBytes::open_s3(&url, &crate::S3Options::from_env(), &options)?)),
        _ => Err(feature_is_off(location)),
    }
}

/// The files at, inside or beside `urls`, with up to `memory` bytes fetched ahead or kept. It sends nothing yet.
///
/// # Errors
/// If one is not a valid URL, or needs a feature that is off, as for [`open_bytes`].
#[cfg_attr(not(feature = "http"), allow(unused_variables))]
pub fn connect(urls: &[&Path], memory: u64) -> Result<Arc<dyn RemoteFiles>, ReadError> {
    let text = |url: &&Path| match split_url(url) {
        Some(("s3", _)) if !cfg!(feature = "s3") => Err(feature_is_off(url)),
        Some((scheme, rest)) if cfg!(feature = "http") => Ok(format!("{scheme}://{rest}")),
        Some(_) => Err(feature_is_off(url)),
        None => Err(ReadError::invalid(name_of(url), "it is not a URL")),
    };
    let urls = urls.iter().map(text).collect::<Result<Vec<_>, _>>()?;
    #[cfg(feature = "http")]
    {
        // Chunks cannot be joined into long requests as a store's records are, so more must be under way.
        let options = crate::RemoteOptions { memory, connections: 64, ..Default::default() };
        Ok(Arc::new(crate::remote::Servers::new(&urls, &options)?))
    }
    #[cfg(not(feature = "http"))]
    Err(ReadError::Request("no URL was given".into()))
}

fn feature_is_off(url: &Path) -> ReadError {
    let scheme = split_url(url).map_or("", |(scheme, _)| scheme);
    let feature = if scheme == "s3" { "s3" } else { "http" };
    ReadError::unsupported(name_of(url), format!("without the feature `{feature}`, {scheme}://"))
}
