//! What a stream promises, through the public interface.

mod codec;
mod damage;
mod fields;
mod files;
mod network;
mod paper;
mod patches;
mod stored;
