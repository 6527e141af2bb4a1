//! The CPU time of reads at random places of a file that is in the page cache, through system calls and a map.

use spt_io::{ByteSource, FileBytes, MappedBytes};
use std::hint::black_box;
use std::io::Write;

const FILE_BYTES: u64 = 256 << 20;

/// The nanoseconds for which this thread has run, which only Linux tells.
fn cpu_nanoseconds() -> std::io::Result<u64> {
    // The count is brought up to date when the thread sleeps.
    std::thread::sleep(std::time::Duration::from_millis(1));
    let text = std::fs::read_to_string("/proc/thread-self/schedstat")?;
    text.split(' ').next().unwrap_or("").parse().map_err(std::io::Error::other)
}

/// The microseconds for each of `count` reads of `len` bytes.
fn time_reads(source: &dyn ByteSource, len: u64, count: u64) -> std::io::Result<f64> {
    let mut buffer = vec![1; len as usize];
    let start = cpu_nanoseconds()?;
    for index in 0..count {
        let offset = (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16) % (FILE_BYTES - len);
        source.read_at(offset, black_box(&mut buffer))?;
    }
    Ok((cpu_nanoseconds()? - start) as f64 / count as f64 / 1e3)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut file = tempfile::NamedTempFile::new()?;
    let block = vec![7; 1 << 20];
    (0..FILE_BYTES >> 20).try_for_each(|_| file.write_all(&block))?;
    println!("| Bytes | System call, µs | New map, µs | The same map again, µs |\n| --- | --- | --- | --- |");
    for len in [4, 256, 4 << 10, 32 << 10, 1 << 20] {
        let count = (FILE_BYTES / len).min(200_000);
        let called = time_reads(&FileBytes::open(file.path())?, len, count)?;
        // SAFETY: the file is this program's own, and nothing writes it again.
        let map = unsafe { MappedBytes::open(file.path()) }?;
        let first = time_reads(&map, len, count)?;
        let again = time_reads(&map, len, count)?;
        println!("| {len} | {called:.2} | {first:.2} | {again:.2} |");
    }
    Ok(())
}
