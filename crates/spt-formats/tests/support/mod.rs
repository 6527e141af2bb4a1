//! Small files made on the spot, and ways to look at what is read from them.
#![allow(dead_code, reason = "each test binary uses a part")]

use ndarray::{Array3, Array5, s};
use spt_core::{ArraySource, Region, Sample, Source, SourceExt, Voxels, no_progress, with_sample_type};
use spt_formats::{Input, InputOptions, WriteOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("données é ").tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.join(name).with_file_name("")).unwrap();
        std::fs::write(self.join(name), bytes).unwrap();
        self.join(name)
    }

    pub fn export(&self, name: &str, source: impl Source) -> PathBuf {
        let options = WriteOptions { replace: true, ..Default::default() };
        spt_formats::write(&source, self.join(name), &options, &no_progress).unwrap();
        self.join(name)
    }
}

/// A file that the reference libraries wrote; `benches/formats/make_fixtures.py` makes them.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn open_with(path: impl AsRef<Path>, edit: impl FnOnce(&mut InputOptions)) -> Result<Input, String> {
    let mut options = InputOptions::default();
    edit(&mut options);
    spt_formats::open(&[path.as_ref().into()], &options).map_err(|error| error.to_string())
}

pub fn open(path: impl AsRef<Path>) -> Input {
    open_with(path, |_| {}).unwrap()
}

pub fn refusal(path: impl AsRef<Path>) -> String {
    open_with(path, |_| {}).unwrap_err()
}

#[track_caller]
pub fn assert_mentions(message: &str, words: &[&str]) {
    assert!(words.iter().all(|word| message.contains(word)), "`{message}` lacks one of {words:?}");
}

pub fn notes(input: &Input) -> String {
    input.notes().join("\n")
}

/// The physical values of a box, with NaN for what is missing.
pub fn read(
    source: &impl Source,
    step: usize,
    channel: usize,
    region: Region,
) -> Result<Array3<f64>, String> {
    let mut voxels = Voxels::zeros(source.info().sample_type, [0; 3]);
    source.read_into(step, channel, region, &mut voxels).map_err(|error| error.to_string())?;
    let channel = &source.info().channels[channel];
    Ok(with_sample_type!(voxels.sample_type(), T => {
        voxels.view::<T>().map(|sample| channel.physical(sample.unmasked(channel.fill_as())))
    }))
}

/// Every physical value, as (t, z, y, x, c).
pub fn try_values(source: &impl Source) -> Result<Array5<f64>, String> {
    let (info, [nz, ny, nx]) = (source.info().clone(), source.info().shape);
    let mut all = Array5::zeros((info.steps, nz, ny, nx, info.channels.len()));
    for [_, step, channel] in Region::whole([1, info.steps, info.channels.len()]).indices() {
        all.slice_mut(s![step, .., .., .., channel]).assign(&read(source, step, channel, info.region())?);
    }
    Ok(all)
}

/// The same, which reading all the channels at once must agree with.
pub fn values(source: &impl Source) -> Array5<f64> {
    let (all, info) = (try_values(source).unwrap(), source.info().clone());
    for region in
        [info.region(), Region { start: info.shape.map(|n| n / 3), end: info.shape.map(|n| n - n / 4) }]
    {
        let [nz, ny, nx] = region.shape();
        let mut together = Voxels::zeros(info.sample_type, [nz, ny, nx * info.channels.len()]);
        let mut apart = together.clone();
        source.read_interleaved(info.steps - 1, region, together.as_mut()).unwrap();
        source.read_channel_by_channel(info.steps - 1, region, apart.as_mut()).unwrap();
        assert!(
            together.bytes() == apart.bytes(),
            "the channels of {region} differ when they are read together"
        );
    }
    all
}

/// An array (t, z, y, x, c) that counts 0, 1, 2 and so on, up to 100 and then again.
pub fn counting<T: Sample>(shape: [usize; 5]) -> Array5<T> {
    let values = (0..shape.iter().product()).map(|i: usize| T::from_f64((i % 101) as f64));
    Array5::from_shape_vec(shape, values.collect()).unwrap()
}

pub fn source<T: Sample>(array: Array5<T>) -> ArraySource<'static, T> {
    ArraySource::channels(array).unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn npy(descr: &str, fortran: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let shape: String = shape.iter().map(|len| format!("{len}, ")).collect();
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// The header of a TIFF with one directory, whose page of bytes is to follow.
pub fn tiff_header([height, width]: [u32; 2], description: &str, more_tags: &[(u16, u32)]) -> Vec<u8> {
    let text = format!("{description:4}\0");
    let text_start = 8 + 2 + 12 * (6 + more_tags.len() as u32) + 4;
    let own = [
        (256, width),
        (257, height),
        (258, 8),
        (270, text_start),
        (273, text_start + text.len() as u32),
        (279, width * height),
    ];
    let mut bytes = [&b"II*\0\x08\0\0\0"[..], &(6 + more_tags.len() as u16).to_le_bytes()].concat();
    for &(tag, value) in own.iter().chain(more_tags) {
        let (kind, count) = if tag == 270 { (2u16, text.len() as u32) } else { (4, 1) };
        bytes.extend(
            [&tag.to_le_bytes()[..], &kind.to_le_bytes(), &count.to_le_bytes(), &value.to_le_bytes()]
                .concat(),
        );
    }
    [&bytes[..], &[0; 4], text.as_bytes()].concat()
}

/// A TIFF of one page in which every pixel is `value`.
pub fn tiff(size: [u32; 2], description: &str, value: u8) -> Vec<u8> {
    [tiff_header(size, description, &[]), vec![value; (size[0] * size[1]) as usize]].concat()
}

pub fn png([height, width]: [u32; 2], colour: png::ColorType, pixels: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(colour);
    encoder.set_compression(png::Compression::Fastest);
    encoder.write_header().unwrap().write_image_data(pixels).unwrap();
    bytes
}

/// A NIfTI-1 file of bytes. `dim` starts with x.
pub fn nifti(dim: &[u16], data: &[u8]) -> Vec<u8> {
    let mut header = vec![0; 352];
    let mut set = |offset: usize, bytes: &[u8]| header[offset..][..bytes.len()].copy_from_slice(bytes);
    set(0, &348u32.to_le_bytes());
    [dim.len() as u16].iter().chain(dim).enumerate().for_each(|(d, len)| set(40 + 2 * d, &len.to_le_bytes()));
    set(70, &2u16.to_le_bytes());
    set(108, &352f32.to_le_bytes());
    set(344, b"n+1\0");
    [&header, data].concat()
}

/// Text files of 2 x 3 x 4 numbers that count from 0, spaced 0.5, 0.25 and 2 along x, y and z.
pub fn text_samples() -> [(&'static str, String); 4] {
    let numbers: String = (0..24).map(|n| format!("{n}{}", if n % 4 == 3 { '\n' } else { ' ' })).collect();
    let nrrd = "NRRD0004\n# Größe\ntype: unsigned short\ndimension: 3\nsizes: 4 3 2\nspacings: 0.5 0.25 2\nencoding: ascii\n\n";
    let meta = "ObjectType = Image\nNDims = 3\nDimSize = 4 3 2\nBinaryData = False\nElementSpacing = 0.5 0.25 2\n\
                ElementType = MET_USHORT\nElementDataFile = LOCAL\n";
    let legacy = "# vtk DataFile Version 3.0\nGröße\nASCII\nDATASET STRUCTURED_POINTS\nDIMENSIONS 4 3 2\n\
                  SPACING 0.5 0.25 2\nORIGIN 0 0 0\nPOINT_DATA 24\nSCALARS größe float\nLOOKUP_TABLE default\n";
    let image = format!(
        "<?xml version=\"1.0\"?>\n<VTKFile type=\"ImageData\">\n<ImageData Spacing=\"0.5 0.25 2\">\n\
         <Piece Extent=\"0 3 0 2 0 1\">\n<PointData>\n<DataArray type=\"Int32\" Name=\"größe\" format=\"ascii\">\n\
         {numbers}</DataArray>\n</PointData>\n</Piece>\n</ImageData>\n</VTKFile>\n"
    );
    [
        ("a.nrrd", nrrd.to_owned() + &numbers),
        ("a.mha", meta.to_owned() + &numbers),
        ("a.vtk", legacy.to_owned() + &numbers),
        ("a.vti", image),
    ]
}
