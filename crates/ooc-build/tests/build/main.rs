//! Stores are built from generated volumes, and held to what they promise.

mod append;
mod cuts;
mod damage;
mod fields;
mod guarantees;
mod lemmas;
mod lifecycle;
mod parts;
mod placement;
mod resources;
mod slices;
mod stored;
