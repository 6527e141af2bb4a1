//! The CPU time of reads of a file that is in the page cache, through system calls and through a map.

use spt_core::{Region, SourceExt, Voxels};
use spt_formats::InputOptions;
use spt_io::{ByteSource, FileBytes, MappedBytes, MayMap};
use std::hint::black_box;
use std::io::Write;
use std::path::Path;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const FILE_BYTES: u64 = 256 << 20;

/// The nanoseconds for which this thread has run, which only Linux tells.
fn cpu_nanoseconds() -> std::io::Result<u64> {
    // The count is brought up to date when the thread sleeps.
    std::thread::sleep(std::time::Duration::from_millis(1));
    let text = std::fs::read_to_string("/proc/thread-self/schedstat")?;
    text.split(' ').next().unwrap_or("").parse().map_err(std::io::Error::other)
}

/// The microseconds for each of `count` reads of `len` bytes at random places.
fn time_reads(source: &dyn ByteSource, len: u64, count: u64) -> std::io::Result<f64> {
    let mut buffer = vec![1; len as usize];
    let start = cpu_nanoseconds()?;
    for index in 0..count {
        let offset = (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16) % (FILE_BYTES - len);
        source.read_at(offset, black_box(&mut buffer))?;
    }
    Ok((cpu_nanoseconds()? - start) as f64 / count as f64 / 1e3)
}

/// The milliseconds to read a box of `shape` from the file as a raw volume that has just been opened.
fn time_box(path: &Path, map: Option<MayMap>, shape: [usize; 3]) -> Outcome<f64> {
    let options = InputOptions { raw: Some("4096x128x128:f32".parse()?), map, ..InputOptions::default() };
    let input = spt_formats::open(&[path.into()], &options)?;
    let mut voxels = Voxels::zeros(spt_core::SampleType::F32, shape);
    voxels.as_mut().into_bytes().fill(1);
    let start = cpu_nanoseconds()?;
    input.read_into(0, 0, Region::whole(shape), &mut voxels)?;
    Ok((cpu_nanoseconds()? - start) as f64 / 1e6)
}

fn main() -> Outcome<()> {
    let mut file = tempfile::NamedTempFile::new()?;
    let block = vec![7; 1 << 20];
    (0..FILE_BYTES >> 20).try_for_each(|_| file.write_all(&block))?;
    // SAFETY: the file is this program's own, and nothing writes it again.
    let may_map = unsafe { MayMap::promise() };
    println!("| Bytes | System call, µs | New map, µs | The same map again, µs |\n| --- | --- | --- | --- |");
    for len in [4, 256, 4 << 10, 32 << 10, 1 << 20] {
        let count = (FILE_BYTES / len).min(200_000);
        let called = time_reads(&FileBytes::open(file.path())?, len, count)?;
        let map = MappedBytes::open(file.path(), may_map)?;
        let first = time_reads(&map, len, count)?;
        let again = time_reads(&map, len, count)?;
        println!("| {len} | {called:.2} | {first:.2} | {again:.2} |");
    }
    println!("\n| Box of 4096 × 128 × 128 f32 | System calls, ms | Map, ms |\n| --- | --- | --- |");
    for (name, shape) in [
        ("A slice across x", [128, 128, 1]),
        ("32 voxels along x", [128, 128, 32]),
        ("16 slices across z", [16, 128, 4096]),
    ] {
        let called = time_box(file.path(), None, shape)?;
        let mapped = time_box(file.path(), Some(may_map), shape)?;
        println!("| {name} | {called:.1} | {mapped:.1} |");
    }
    Ok(())
}
