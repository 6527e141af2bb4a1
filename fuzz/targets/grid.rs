//! A grid in the multilevel coding.

#![no_main]

libfuzzer_sys::fuzz_target!(init: spt_fuzz::start(), |bytes: &[u8]| drop(spt_fuzz::grid(bytes)));
