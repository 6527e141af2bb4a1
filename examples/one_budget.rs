//! Builds a stack of pictures into each kind of store, reads a region and writes a movie, all inside 128 MiB.

use spt_volume::{BuildOptions, MovieOptions, ReadOptions, Volume, no_progress};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let input = std::env::args_os().nth(1).ok_or("give a file or a folder of 8- or 16-bit pictures")?;
    let mut volume = Volume::open_within(input, 128 << 20)?;
    for store in ["stack.spt", "stack.tvp", "stack.wvt"] {
        volume.build(store, &BuildOptions::default(), &no_progress)?;
    }
    volume = Volume::open_within("stack.spt", volume.budget())?;
    let corner = ReadOptions { z: 0.into(), y: (0..4).into(), x: (0..4).into(), ..Default::default() };
    println!("{:?}", volume.read::<f32>(&corner)?.flatten());
    let orbit = MovieOptions { size: Some([320, 240]), orbit: Some(24.try_into()?), ..Default::default() };
    volume.render_to("orbit.apng", &orbit, &no_progress)?;
    Ok(())
}
