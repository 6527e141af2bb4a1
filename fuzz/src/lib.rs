//! What each fuzz target does with its bytes. Any error is a fine outcome; a panic, a hang or a huge allocation is not.

use spt_codec::stages::{MultilevelDecoder, MultilevelEncoder, Precision};
use spt_codec::{BaseRef, Decoder};
use spt_core::*;
use spt_render::{ColourMap, CpuBackend, RenderOptions, Renderer, Scene};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

/// Whether all went well, or the first error.
pub type Outcome = Result<(), Box<dyn std::error::Error>>;

/// The budget of whatever is opened.
const MEMORY: u64 = 32 << 20;

/// The volume whose packets [`packet`] takes.
pub const FRAME: [usize; 3] = [5, 9, 18];

/// The names that [`header`] gives a file, by its first byte. Findings depend on the order, so add to the end.
pub const NAMES: &[&str] = &[
    "a.npy",
    "a.nrrd",
    "a.mha",
    "a.nii",
    "a.vtk",
    "a.vti",
    "a.tif",
    "a.nc",
    "a.h5",
    "a.png",
    "a.jpg",
    "a.zarr/zarr.json",
    "a.pvd",
    "a.raw",
    "a.xml",
    "a.xmf",
    "b.xmf",
    "old.h5",
    "bdv.h5",
    "steps.h5",
    "a.dcm",
    "a.bmp",
    "a.mrc",
    "NDTiff.index",
    "display_settings.txt",
    "scan/a_rec1.bmp",
    "scan/a_rec2.bmp",
    "scan/a_rec.log",
    "a.pvti",
    "a.npz",
    "a.ozx",
    "a.zarr/0/zarr.json",
    "a.zarr/0/c/0/0/0",
];

/// What stands between the files that [`header`] takes.
pub const NEXT_FILE: &[u8] = b"\0NEXT FILE\0";

/// Keeps all work on this thread, where the fuzzer sees it, and lets damaged containers through.
pub fn start() {
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .use_current_thread()
        .build_global()
        .expect("it is started once");
    spt_io::faults::trust_all_checksums();
}

/// Progress that soon gives up, since a file may honestly be vast.
fn impatient() -> impl Fn(u64, u64) -> ControlFlow<()> + Sync {
    let calls = AtomicUsize::new(0);
    move |_, _| {
        if calls.fetch_add(1, Relaxed) < 50 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

/// Reads the first and the last corner of the volume.
fn read_corners(source: &dyn Source) -> Outcome {
    let info = source.info().clone();
    let (size, last) = (info.shape.map(|n| n.min(12)), info.steps.checked_sub(1).ok_or("it has no step")?);
    let far = Region { start: std::array::from_fn(|a| info.shape[a] - size[a]), end: info.shape };
    let mut voxels = Voxels::zeros(info.sample_type, [0; 3]);
    source.read_into(0, 0, Region::whole(size), &mut voxels)?;
    Ok(source.read_into(last, info.channels.len() - 1, far, &mut voxels)?)
}

fn draw(source: Arc<dyn BrickSource>, scene: &Scene) -> Outcome {
    let options = RenderOptions { size: [6, 4], memory: MEMORY, ..Default::default() };
    let step = source.info().steps.saturating_sub(1);
    Ok(Renderer::new(source, Box::new(CpuBackend::new()), options)?.render(scene, step).map(drop)?)
}

/// Opens an `.spt` store, and verifies, reads and draws it.
pub fn store(bytes: &[u8]) -> Outcome {
    let store = spt_store::Store::from_bytes(Arc::new(bytes.to_vec()), MEMORY)?;
    let verified = store.verify(&impatient());
    let reads = [0.0, 0.2].map(|error| read_corners(&store.reader(Tolerance::total(error))));
    draw(Arc::new(store), &Scene::default())
        .and(reads.into_iter().collect::<Outcome>())
        .and(Ok(verified.map(drop)?))
}

/// The same for a `.tvp` file.
pub fn stream(bytes: &[u8]) -> Outcome {
    let stream = tvpredict::Stream::from_bytes(Arc::new(bytes.to_vec()), MEMORY)?;
    let (verified, read) = (stream.verify(&impatient()), read_corners(&stream.reader()));
    draw(Arc::new(stream), &Scene::default()).and(read).and(Ok(verified.map(drop)?))
}

/// The same for a `.wvt` file, and looks voxels up.
pub fn tree(bytes: &[u8]) -> Outcome {
    let tree = wavetree::WaveTree::from_bytes(Arc::new(bytes.to_vec()), MEMORY)?;
    let (verified, read) = (tree.verify(&impatient()), read_corners(&tree.reader()));
    let voxel = tree.voxel(BrickSource::info(&tree).shape.map(|n| n / 2));
    draw(Arc::new(tree), &Scene::default()).and(read).and(Ok(verified.and(voxel).map(drop)?))
}

/// The first of two parts whose length `bytes` starts with, and the second.
fn split(bytes: &[u8]) -> Result<(&[u8], &[u8]), &'static str> {
    let (len, rest) = bytes.split_first_chunk().ok_or("too short")?;
    rest.split_at_checked(u16::from_le_bytes(*len).into()).ok_or("too short")
}

fn sample_type(number: u8) -> SampleType {
    SampleType::ALL[usize::from(number) % SampleType::ALL.len()]
}

/// Decodes two packets that lack their checksums, after a byte for the sample type.
pub fn packet(bytes: &[u8]) -> Outcome {
    let (&number, rest) = bytes.split_first().ok_or("too short")?;
    let mut decoder = tvpredict::Decoder::new(&VolumeInfo::new(0, FRAME, sample_type(number)), MEMORY)?;
    for bytes in <[_; 2]>::from(split(rest)?) {
        let sealed = [bytes, &xxhash_rust::xxh3::xxh3_64(bytes).to_le_bytes()].concat();
        decoder.decode(&tvpredict::Packet::from_bytes(&sealed)?)?;
        with_sample_type!(sample_type(number), T => decoder.frame::<T>(0).map(drop))?;
    }
    Ok(())
}

/// Decodes a base and its refinement, after a byte for the sample type and three for the shape.
pub fn brick(bytes: &[u8]) -> Outcome {
    let (&[number, z, y, x], rest) = bytes.split_first_chunk().ok_or("too short")?;
    let ((base, refinement), shape) = (split(rest)?, [z % 9, y % 33, x % 129].map(|n| usize::from(n) + 1));
    let (mut decoder, mut brick, refinement) =
        (Decoder::new(), Brick::default(), Some(refinement).filter(|bytes| !bytes.is_empty()));
    decoder.base(BaseRef::Coded(base), shape, &mut brick)?;
    Ok(with_sample_type!(sample_type(number), T => decoder.samples::<T>(&brick, refinement, None).map(drop))?)
}

/// Takes a byte for the tolerance and three for the shape. The rest goes through the multilevel coding and back as
/// codes, and is then decoded as a payload.
pub fn grid(bytes: &[u8]) -> Outcome {
    let (&[tolerance, z, y, x], mut rest) = bytes.split_first_chunk().ok_or("too short")?;
    let shape = [z % 9, y % 33, x % 65].map(|n| usize::from(n) + 1);
    let precision = Precision { tolerance: tolerance.into(), limits: [i16::MIN, i16::MAX] };
    let mut given = rest.as_chunks().0.iter().map(|&pair| i16::from_le_bytes(pair)).chain([0]).cycle();
    let codes: Vec<Vec<i16>> =
        (0..shape[0]).map(|_| given.by_ref().take(shape[1] * shape[2]).collect()).collect();
    let mut encoder = MultilevelEncoder::default();
    let input = encoder.input(shape);
    codes.iter().enumerate().for_each(|(z, codes)| input.slice_mut(z).copy_from_slice(codes));
    let mut payload = Vec::new();
    encoder.encode(precision, &mut payload);

    let mut decoder = MultilevelDecoder::default();
    let decoded = decoder.decode(&mut &payload[..], shape, precision).expect("an encoder's payload decodes");
    for (z, codes) in codes.iter().enumerate() {
        let is_kept = |(a, b): (&i16, &i16)| a.wrapping_sub(*b).unsigned_abs() <= precision.tolerance;
        assert!(codes.iter().zip(decoded.slice(z)).all(is_kept));
    }
    Ok(decoder.decode(&mut rest, shape, precision).map(drop)?)
}

/// Writes files into one folder, and reads the first, or the inner folder that it is in.
///
/// Each starts with a byte for one of the [`NAMES`].
pub fn header(bytes: &[u8]) -> Outcome {
    let folder = tempfile::tempdir()?;
    let mut input = None;
    let mut rest = Some(bytes);
    while let Some(bytes) = rest {
        let end = bytes.windows(NEXT_FILE.len()).position(|window| window == NEXT_FILE);
        rest = end.map(|end| &bytes[end + NEXT_FILE.len()..]);
        let (&number, content) = bytes[..end.unwrap_or(bytes.len())].split_first().ok_or("too short")?;
        let name = NAMES[usize::from(number) % NAMES.len()];
        let file = folder.path().join(name);
        std::fs::create_dir_all(spt_io::folder_of(&file))?;
        std::fs::write(file, content)?;
        input.get_or_insert(folder.path().join(name.split_once('/').map_or(name, |(inner, _)| inner)));
    }
    let options =
        spt_formats::InputOptions { memory: MEMORY, scratch: folder.path().into(), ..Default::default() };
    read_corners(&spt_formats::open(input.as_slice(), &options)?)
}

/// Draws a small volume with a scene, or with a colour map from ParaView.
pub fn scene(bytes: &[u8]) -> Outcome {
    static VOLUME: LazyLock<Arc<dyn BrickSource>> =
        LazyLock::new(|| {
            let field = ndarray::Array3::from_shape_fn((3, 4, 35), |(z, y, x)| {
                if x == 7 { f32::NAN } else { (z * y + x) as f32 }
            });
            Arc::new(
                SourceBricks::new(ArraySource::volume(field).expect("it has voxels"), MEMORY)
                    .expect("it is valid"),
            )
        });
    let mut scene = Scene::default();
    if bytes.starts_with(b"[") {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes)?;
        scene.channels = vec![spt_render::ChannelStyle {
            colour_map: Some(ColourMap::load(&file)?),
            ..Default::default()
        }];
    } else {
        scene = Scene::from_json(str::from_utf8(bytes)?)?;
    }
    draw(VOLUME.clone(), &scene.at_frame(3, &**VOLUME, [6, 4])?)
}
