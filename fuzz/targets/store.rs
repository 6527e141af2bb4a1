//! An `.spt` store.

#![no_main]

libfuzzer_sys::fuzz_target!(init: spt_fuzz::start(), |bytes: &[u8]| drop(spt_fuzz::store(bytes)));
