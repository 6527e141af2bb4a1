//! A simulation streams its frames as it makes them, and a viewer follows it over the network.
//!
//! While it runs, the URL that it prints also works as the PATH of `spt view` or `spt render`.

use ndarray::Array3;
use spt_core::{SampleType, VolumeInfo};
use tvpredict::{Decoder, EncoderOptions, Error, Publisher, Server, ServerOptions, Stream};

const SHAPE: [usize; 3] = [48; 3];
const MAX_ERROR: f32 = 0.005;
const MEMORY: u64 = 64 << 20;

/// A ripple that spreads from a corner.
fn simulate(step: usize) -> Array3<f32> {
    Array3::from_shape_fn(SHAPE, |(z, y, x)| {
        (((z * z + y * y + x * x) as f32).sqrt() / 4.0 - step as f32 / 10.0).sin()
    })
}

fn view(stream: &Stream) -> Result<(), Error> {
    let mut decoder = Decoder::new(stream.info(), MEMORY)?;
    for packet in stream.packets() {
        let packet = packet?;
        decoder.decode(&packet)?;
        let (frame, step) = (decoder.frame::<f32>(0)?, packet.time() as usize);
        let error = (frame - simulate(step)).fold(0f32, |worst, error| worst.max(error.abs()));
        assert!(error <= MAX_ERROR);
        println!("step {step}: {} bytes, off by at most {error:.4}", packet.size());
    }
    Ok(())
}

fn main() -> Result<(), Error> {
    let info = VolumeInfo::new(0, SHAPE, SampleType::F32);
    let mut publisher = Publisher::new(&info, EncoderOptions::within(MAX_ERROR.into()))?;
    let server = Server::start(&publisher.stream(MEMORY), ServerOptions::default())?;
    println!("{}", server.url());

    let stream = Stream::connect(&server.url(), MEMORY)?;
    let viewer = std::thread::spawn(move || view(&stream));
    for step in 0..40 {
        publisher.push(simulate(step).view(), None)?;
    }
    // This ends the stream.
    drop(publisher);
    viewer.join().expect("the viewer does not panic")
}
