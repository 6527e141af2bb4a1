//! Playback over a slow link.

use crate::codec::build;
use crate::{MEMORY, Outcome};
use ndarray::{Array3, Array4};
use spt_benches::timed;
use spt_core::{Source, VoxelsMut};
use spt_render::{CpuBackend, RenderOptions, Renderer, Scene};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};
use tvpredict::{Server, ServerOptions, Stream};

const BYTES_A_SECOND: f64 = 100e6 / 8.0;

/// Copies no faster than the limit. Time in which there was nothing to send is not made up for.
fn throttle(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let (mut buffer, mut due) = (vec![0; 32 << 10], Instant::now());
    loop {
        let (len, slack) = (from.read(&mut buffer)?, Duration::from_micros(500));
        if len == 0 {
            return Ok(());
        }
        due = due.max(Instant::now() - slack) + Duration::from_secs_f64(len as f64 / BYTES_A_SECOND);
        thread::sleep(due.saturating_duration_since(Instant::now()));
        to.write_all(&buffer[..len])?;
    }
}

/// An address on loopback that leads to `server`, whose replies it limits.
fn limited(server: SocketAddr) -> Outcome<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (client, server) = (listener.accept()?.0, TcpStream::connect(server)?);
            client.set_nodelay(true).and(server.set_nodelay(true))?;
            let (mut requests, mut forwarded) = (client.try_clone()?, server.try_clone()?);
            thread::spawn(move || io::copy(&mut requests, &mut forwarded));
            thread::spawn(move || throttle(server, client));
        }
    });
    Ok(address)
}

pub fn run(series: &Array4<f32>, bound: f64, folder: &Path) -> Outcome {
    let (path, steps) = (folder.join("bounded.tvp"), series.dim().0);
    build(series, &path, bound, None)?;
    let server = Server::start(&Stream::open(path, MEMORY)?, ServerOptions::default())?;
    let url = server.url().replace(&server.address().to_string(), &limited(server.address())?.to_string());

    let (listener, bytes) = (TcpListener::bind("127.0.0.1:0")?, 4 * series.len() as u64);
    let address = limited(listener.local_addr()?)?;
    thread::spawn(move || io::copy(&mut io::repeat(0).take(bytes), &mut listener.accept()?.0));
    let (received, raw) = timed(|| io::copy(&mut TcpStream::connect(address)?.take(bytes), &mut io::sink()));
    assert_eq!(received?, bytes);
    let (decoded, decode) = timed(|| -> Outcome {
        let reader = Stream::connect(&url, MEMORY)?.reader();
        let (region, mut frame) = (reader.info().region(), Array3::<f32>::zeros(reader.info().shape));
        Ok((0..steps).try_for_each(|step| reader.read(step, 0, region, VoxelsMut::new(frame.view_mut())))?)
    });
    let (drawn, draw) = timed(|| -> Outcome {
        let options = RenderOptions { size: [256; 2], playing: Some(0..steps), ..RenderOptions::default() };
        let mut renderer =
            Renderer::new(Arc::new(Stream::connect(&url, MEMORY)?), Box::new(CpuBackend::new()), options)?;
        Ok((0..steps).try_for_each(|step| renderer.render(&Scene::default(), step).map(drop))?)
    });
    decoded.and(drawn)?;
    println!("| Way | Steps a second | Against raw |\n| --- | --- | --- |");
    for (way, seconds) in [
        ("Raw frames, only received", raw),
        ("Stream, decoded", decode),
        ("Stream, decoded and drawn at 256²", draw),
    ] {
        println!("| {way} | {:.1} | {:.1}x |", steps as f64 / seconds, raw / seconds);
    }
    Ok(())
}
