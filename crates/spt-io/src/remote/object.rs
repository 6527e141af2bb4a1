//! One file on a server: what a reply to a range request must be.

use super::address::Address;
use super::client::{Client, Failure, Reply, header};
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use ureq::http::StatusCode;

/// What tells one version of a file from another.
#[derive(Clone, PartialEq, Hash)]
pub(super) struct Version {
    pub size: u64,
    tag: Option<String>,
}

/// How a file may change while it is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    /// A store is appended to. If a longer one is another file after all, its checksums will fail.
    Growth,
    None,
}

/// Bytes to ask for, of which there is at least one.
#[derive(Clone)]
pub(super) enum Span {
    Range(Range<u64>),
    Last(u64),
}

impl Span {
    /// What it comes to in a file of `size` bytes.
    fn within(&self, size: u64) -> Range<u64> {
        match self {
            Self::Range(range) => range.start..range.end.min(size),
            Self::Last(len) => size.saturating_sub(*len)..size,
        }
    }
}

/// What has come of a span, which may take several replies.
struct Transfer {
    bytes: Vec<u8>,
    missing: Option<Span>,
}

pub(super) struct Object {
    client: Arc<Client>,
    address: Address,
    pub(super) name: String,
    allowed: Change,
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
    pub(super) fn new(client: Arc<Client>, address: Address, name: String, allowed: Change) -> Self {
        Self { client, address, name, allowed, version: OnceLock::new() }
    }

    pub(super) fn beside(&self, suffix: &str) -> Self {
        let name = format!("{}{suffix}", self.name);
        Self::new(self.client.clone(), self.address.with_suffix(suffix), name, self.allowed)
    }

    pub(super) fn version(&self) -> io::Result<Version> {
        if self.version.get().is_none() {
            self.get(Span::Range(0..1))?;
        }
        Ok(self.version.get().cloned().unwrap_or(Version { size: 0, tag: None }))
    }

    /// The bytes of `span`, as far as the file has them.
    pub(super) fn get(&self, span: Span) -> io::Result<Vec<u8>> {
        let mut transfer = Transfer { bytes: Vec::new(), missing: Some(span) };
        self.client.with_retries(|silence| {
            while let Some(span) = transfer.missing.clone() {
                self.request(&span, &mut transfer, silence)?;
            }
            Ok(())
        })?;
        Ok(transfer.bytes)
    }

    /// Adds the start of `span`, or all of it, to `transfer`.
    fn request(&self, span: &Span, transfer: &mut Transfer, silence: Duration) -> Result<(), Failure> {
        let range = match span {
            Span::Range(range) => format!("bytes={}-{}", range.start, range.end - 1),
            Span::Last(len) => format!("bytes=-{len}"),
        };
        let mut reply = self.client.get(&self.address, &range, silence)?;
        if reply.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            transfer.missing = None;
            return match self.version.get() {
                Some(known) if !span.within(known.size).is_empty() => Err(changed()),
                _ => Ok(()),
            };
        }
        if header(&reply, "Content-Encoding").is_some_and(|coding| matches!(coding, "gzip" | "br" | "zstd")) {
            return Err(Failure::lasting(
                "the server compresses its replies unasked; download the file instead",
            ));
        }
        if reply.status() == StatusCode::OK {
            return self.take_whole_file(reply, span, transfer);
        }
        // A server may send less than it was asked for.
        let is_start = |(sent, size): &(Range<u64>, u64)| {
            let wanted = span.within(*size);
            sent.start == wanted.start && sent.end <= wanted.end && !sent.is_empty()
        };
        let (sent, size) = header(&reply, "Content-Range")
            .and_then(parse_content_range)
            .filter(is_start)
            .ok_or_else(|| Failure::passing("the server sent other bytes than were asked for"))?;
        self.check_version(&reply, size)?;
        let wanted = span.within(size);
        let held = transfer.bytes.len();
        transfer.bytes.reserve_exact((wanted.end - wanted.start) as usize);
        let received = self.receive(&mut reply, sent.end - sent.start, &mut transfer.bytes);
        if !matches!(received, Ok(len) if len == sent.end - sent.start) {
            transfer.bytes.truncate(held);
            return Err(received.err().unwrap_or_else(cut_short));
        }
        transfer.missing = (sent.end < wanted.end).then_some(Span::Range(sent.end..wanted.end));
        Ok(())
    }

    /// A server that knows no ranges still serves the files that are wanted whole.
    fn take_whole_file(&self, mut reply: Reply, span: &Span, transfer: &mut Transfer) -> Result<(), Failure> {
        let ignored = || Failure::lasting("the server ignores range requests; download the file instead");
        let most = match *span {
            Span::Range(Range { start: 0, end: most }) | Span::Last(most) => most,
            Span::Range(_) => return Err(ignored()),
        };
        let declared = reply.body().content_length();
        if declared.is_some_and(|size| size > most) {
            return Err(ignored());
        }
        let mut bytes = Vec::with_capacity(declared.unwrap_or(0) as usize);
        let size = self.receive(&mut reply, most, &mut bytes)?;
        if size > most {
            return Err(ignored());
        }
        self.check_version(&reply, size)?;
        *transfer = Transfer { bytes, missing: None };
        Ok(())
    }

    /// Appends the body to `bytes`, and returns its length, or `most + 1` if it is longer.
    fn receive(&self, reply: &mut Reply, most: u64, bytes: &mut Vec<u8>) -> Result<u64, Failure> {
        // Reading on to the end lets the connection be used again.
        let len = reply.body_mut().as_reader().take(most.saturating_add(1)).read_to_end(bytes);
        let len = len.map_err(|error| match ureq::Error::from(error).into() {
            Failure::Silence => Failure::Silence,
            _ => cut_short(),
        })?;
        self.client.heard();
        Ok(len as u64)
    }

    fn check_version(&self, reply: &Reply, size: u64) -> Result<(), Failure> {
        let tag = header(reply, "ETag").or(header(reply, "Last-Modified"));
        let version = Version { size, tag: tag.map(Into::into) };
        let first = self.version.get_or_init(|| version.clone());
        let is_allowed = match self.allowed {
            Change::Growth => version == *first || version.size > first.size,
            Change::None => version == *first && !self.client.is_newer(reply),
        };
        if is_allowed { Ok(()) } else { Err(changed()) }
    }
}

fn cut_short() -> Failure {
    Failure::passing("the server's reply was cut short")
}

fn changed() -> Failure {
    Failure::lasting("the file changed on the server while it was being read")
}
