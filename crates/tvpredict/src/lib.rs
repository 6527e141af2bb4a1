#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod backlog;
mod bricks;
mod codec;
mod decoder;
mod description;
pub mod device;
mod encoder;
mod error;
mod exclusive;
mod feed;
mod feed_reader;
mod file;
mod memory;
mod net;
mod on_demand;
mod overlay;
mod packet;
mod packets;
mod publisher;
mod reader;
mod search;
mod similarity;
mod stream;

pub use decoder::{Decoder, MAX_VOXELS};
pub use description::Method;
pub use encoder::{Encoder, EncoderOptions};
pub use error::{Error, PacketError};
#[doc(hidden)]
pub use file::TvpWriter;
pub use file::{FORMAT, FileOptions, Recipe, Writer, build};
pub use net::{Server, ServerOptions, is_url};
pub use overlay::Overlay;
pub use packet::Packet;
pub use packets::Packets;
pub use publisher::Publisher;
pub use reader::Reader;
pub use search::search_psnr;
pub use similarity::{BlockSize, Comparison, Histogram, MaxDiff, Paper, Rash, Rms, SamplingMask, Similarity};
pub use spt_core::Bound;
pub use spt_io::BuildError;
pub use spt_io::building::BuildReport;
pub use spt_io::building::search_epsilon;
pub use stream::Stream;
