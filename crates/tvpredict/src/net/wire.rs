//! The bytes between a client and a server. `docs/stream-format.md` describes them.

use crate::feed::{Address, Held};
use spt_core::Layer;
use std::io::{self, Read, Write};
use twox_hash::XxHash3_64;
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub(super) const MAGIC: [u8; 8] = *b"\x89TVP\r\n\x1a\n";
pub(super) const VERSION: u32 = 1;
/// The most bytes in the text of a refusal.
const MAX_REFUSAL: usize = 4096;

pub(super) type Token = [u8; 16];

pub(super) fn read<T: FromBytes + IntoBytes>(input: &mut impl Read) -> io::Result<T> {
    let mut value = T::new_zeroed();
    input.read_exact(value.as_mut_bytes()).map(|()| value)
}

/// The first bytes from a client. They are answered as a request is, with nothing or a refusal.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Hello {
    pub magic: [u8; 8],
    pub version: U32,
    pub token: Token,
}

/// Each stands for a call of a [`Feed`](crate::feed::Feed).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Request {
    Describe,
    Held(usize),
    Entries(usize),
    Payload(Address),
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Asked {
    kind: U16,
    channel: U16,
    step: U32,
}

impl Request {
    fn asked(self) -> Asked {
        let (kind, channel, step) = match self {
            Self::Describe => (1, 0, 0),
            Self::Held(end) => (2, 0, end),
            Self::Entries(step) => (3, 0, step),
            Self::Payload(Address { step, channel, layer }) => (4 + layer as u16, channel, step),
        };
        Asked { kind: kind.into(), channel: (channel as u16).into(), step: (step as u32).into() }
    }

    /// What ties a reply to this request.
    pub fn checksum(self) -> u64 {
        XxHash3_64::oneshot(self.asked().as_bytes())
    }

    pub fn to_bytes(self) -> Vec<u8> {
        [self.asked().as_bytes(), &self.checksum().to_le_bytes()].concat()
    }

    /// The next request from a client of a volume of so many `channels`, or `None` if its bytes are not one.
    pub fn read(input: &mut impl Read, channels: usize) -> io::Result<Option<Self>> {
        let Asked { kind, channel, step } = read(input)?;
        let checksum = read::<U64>(input)?;
        let channel = usize::from(channel.get());
        let step = step.get() as usize;
        let request = match kind.get() {
            1 => Self::Describe,
            2 => Self::Held(step),
            3 => Self::Entries(step),
            kind => Self::Payload(Address {
                step,
                channel,
                layer: if kind == 4 { Layer::Base } else { Layer::Refined },
            }),
        };
        Ok((channel < channels && request.checksum() == checksum.get()).then_some(request))
    }
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Reply {
    is_refusal: U32,
    length: U64,
    /// Of the body, seeded with the request's checksum plus `is_refusal`.
    checksum: U64,
}

/// Answers the request whose checksum is `seed`.
pub(super) fn write_reply(output: &mut impl Write, seed: u64, answer: Result<&[u8], &str>) -> io::Result<()> {
    let body = answer.unwrap_or_else(|text| &text.as_bytes()[..text.floor_char_boundary(MAX_REFUSAL)]);
    let checksum = XxHash3_64::oneshot_with_seed(seed.wrapping_add(answer.is_err().into()), body);
    let head = Reply {
        is_refusal: u32::from(answer.is_err()).into(),
        length: (body.len() as u64).into(),
        checksum: checksum.into(),
    };
    output.write_all(head.as_bytes())?;
    output.write_all(body)?;
    output.flush()
}

/// Undoes [`write_reply`] for a body of at most `limit` bytes. Memory is taken only as they arrive.
///
/// Bytes that are no such reply give [`io::ErrorKind::InvalidData`].
pub(super) fn read_reply(
    input: &mut impl Read,
    seed: u64,
    limit: u64,
) -> io::Result<Result<Vec<u8>, String>> {
    let invalid = |cause: String| Err(io::Error::new(io::ErrorKind::InvalidData, cause));
    let head: Reply = read(input)?;
    let is_refusal = head.is_refusal.get();
    let length = head.length.get();
    let limit = match is_refusal {
        0 => limit,
        1 => MAX_REFUSAL as u64,
        _ => return invalid("its reply is not that of a stream's server".into()),
    };
    if length > limit {
        return invalid(format!("a reply of {length} bytes is more than the limit of {limit}"));
    }
    let mut body = Vec::new();
    while (body.len() as u64) < length {
        let part = (length - body.len() as u64).min(body.len().max(1 << 20) as u64);
        body.reserve_exact(part as usize);
        if input.take(part).read_to_end(&mut body)? < part as usize {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    if XxHash3_64::oneshot_with_seed(seed.wrapping_add(is_refusal.into()), &body) != head.checksum.get() {
        return invalid("a reply fails its checksum".into());
    }
    Ok(if is_refusal == 0 {
        Ok(body)
    } else {
        Err(String::from_utf8_lossy(&body).replace(char::is_control, " "))
    })
}

impl Held {
    pub(super) fn to_bytes(self) -> Vec<u8> {
        [self.first, self.start, self.end, self.is_live.into()]
            .map(|field| U32::new(field as u32))
            .as_bytes()
            .into()
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let [first, start, end, is_live] =
            <[U32; 4]>::read_from_bytes(bytes).ok()?.map(|field| field.get() as usize);
        [first, start, end].is_sorted().then_some(Self { first, start, end, is_live: is_live != 0 })
    }
}
