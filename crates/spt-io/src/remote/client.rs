//! One range request: what a reply must be, and when to ask again.

use super::RemoteOptions;
use super::address::Address;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use ureq::http::StatusCode;
use ureq::tls::{RootCerts, TlsConfig};

/// Connections, which a file shares with its parts.
pub(super) struct Client {
    agent: ureq::Agent,
    options: RemoteOptions,
}

impl Client {
    pub(super) fn new(options: &RemoteOptions) -> Self {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let (timeout, idle) = (Some(options.timeout), 2 * options.connections);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("spt/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_per_read(timeout)
            .timeout_per_write(timeout)
            .input_buffer_size(64 << 10)
            .output_buffer_size(16 << 10)
            .max_idle_connections(idle)
            .max_idle_connections_per_host(idle);
        Self { agent: config.build().new_agent(), options: options.clone() }
    }
}

/// What tells one version of a file from another.
#[derive(Clone, PartialEq)]
struct Version {
    size: u64,
    tag: Option<String>,
}

enum Failure {
    /// Asking again may help.
    Passing(String),
    Lasting(io::Error),
}

fn lasting(why: impl ToString) -> Failure {
    Failure::Lasting(io::Error::other(why.to_string()))
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        use ureq::Error::*;
        match error {
            // That is how a refused certificate arrives.
            Io(error) if error.kind() == io::ErrorKind::InvalidData => lasting(error),
            Io(error) => Self::Passing(error.to_string()),
            Timeout(_) => Self::Passing("the server did not answer in time".into()),
            ConnectionFailed | BodyStalled => Self::Passing(error.to_string()),
            HostNotFound | TooManyRedirects | InvalidProxyUrl | Tls(_) | Rustls(_) => lasting(error),
            // The other messages may quote a URL, with its credentials.
            _ => Self::Passing("the server's reply is not valid HTTP".into()),
        }
    }
}

/// One file on a server.
pub(super) struct Object {
    client: Arc<Client>,
    address: Address,
    pub(super) name: String,
    /// As the first reply gave it.
    version: OnceLock<Version>,
}

/// The bytes and the size of the file in `bytes 0-99/1234`.
fn parse_content_range(text: &str) -> Option<(Range<u64>, u64)> {
    let (range, size) = text.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    Some((first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?, size.parse().ok()?))
}

impl Object {
    pub(super) fn new(client: Arc<Client>, address: Address, name: String) -> Self {
        Self { client, address, name, version: OnceLock::new() }
    }

    pub(super) fn beside(&self, suffix: &str) -> Self {
        Self::new(self.client.clone(), self.address.beside(suffix), format!("{}{suffix}", self.name))
    }

    pub(super) fn size(&self) -> io::Result<u64> {
        if self.version.get().is_none() {
            self.get(0..1)?;
        }
        Ok(self.version.get().map_or(0, |version| version.size))
    }

    /// The bytes of `range`, which is not empty, as far as the file has them.
    pub(super) fn get(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let RemoteOptions { retries, mut backoff, .. } = self.client.options;
        let mut tries = 0;
        loop {
            tries += 1;
            match self.request(range.clone()) {
                Ok(bytes) => return Ok(bytes),
                Err(Failure::Lasting(error)) => return Err(error),
                Err(Failure::Passing(why)) if tries > retries => {
                    return Err(io::Error::other(format!("{why} (tried {tries} times)")));
                }
                Err(Failure::Passing(_)) => std::thread::sleep(backoff),
            }
            backoff = backoff.saturating_mul(2);
        }
    }

    fn request(&self, range: Range<u64>) -> Result<Vec<u8>, Failure> {
        let request = self.client.agent.get(self.address.url()).header("Accept-Encoding", "identity");
        let mut reply = request.header("Range", format!("bytes={}-{}", range.start, range.end - 1)).call()?;
        let header = |name| reply.headers().get(name).and_then(|value| value.to_str().ok());
        let (sent, size) = match reply.status() {
            StatusCode::PARTIAL_CONTENT => header("Content-Range")
                .and_then(parse_content_range)
                .filter(|(sent, size)| *sent == (range.start..range.end.min(*size)) && !sent.is_empty())
                .ok_or_else(|| Failure::Passing("the server sent other bytes than were asked for".into()))?,
            StatusCode::OK => match reply.body().content_length() {
                Some(size) if range.start == 0 && size <= range.end => (0..size, size),
                _ => return Err(lasting("the server ignores range requests; download the file instead")),
            },
            StatusCode::RANGE_NOT_SATISFIABLE
                if self.version.get().is_some_and(|old| range.start < old.size) =>
            {
                return Err(replaced());
            }
            StatusCode::RANGE_NOT_SATISFIABLE => return Ok(Vec::new()),
            status => {
                let why = format!("the server answered {status}");
                let passes = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
                return Err(if passes { Failure::Passing(why) } else { lasting(why) });
            }
        };
        let version = Version { size, tag: header("ETag").or(header("Last-Modified")).map(Into::into) };
        let first = self.version.get_or_init(|| version.clone());
        // An append only lengthens a file. If a longer one is another file after all, its checksums will fail.
        if version != *first && version.size <= first.size {
            return Err(replaced());
        }
        let len = sent.end - sent.start;
        let mut bytes = Vec::with_capacity(len as usize);
        // Reading on to the end lets the connection be used again.
        match reply.body_mut().as_reader().take(len + 1).read_to_end(&mut bytes) {
            Ok(read) if read as u64 == len => Ok(bytes),
            _ => Err(Failure::Passing("the server's reply was cut short".into())),
        }
    }
}

fn replaced() -> Failure {
    lasting("the file changed on the server while it was being read")
}
