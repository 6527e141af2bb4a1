//! Small valid inputs of each kind, from which a fuzzer starts.

use ndarray::{Array4, Axis};
use spt_core::*;
use spt_fuzz::{FRAME, NAMES, NEXT_FILE};
use std::path::Path;

fn field<T: Sample>(steps: usize, [nz, ny, nx]: [usize; 3], has_holes: bool) -> Array4<T> {
    let value = |(t, z, y, x)| match (t + z + y + x) as f64 {
        7.0 if has_holes => f64::NAN,
        sum => 100.0 * (-sum * sum / 9.0).exp() + if has_holes { (sum + x as f64).sin() } else { 0.0 },
    };
    Array4::from_shape_fn((steps, nz, ny, nx), |index| T::from_f64(value(index)))
}

fn source<T: Sample>(steps: usize, shape: [usize; 3], has_holes: bool) -> impl Source {
    ArraySource::series(field::<T>(steps, shape, has_holes)).unwrap()
}

/// The bytes of the file `name` once `write` has been given the path of its first part.
fn written<R, E: std::fmt::Debug>(name: &str, write: impl FnOnce(&Path) -> Result<R, E>) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    write(&folder.path().join(name.split('/').next().unwrap())).unwrap();
    std::fs::read(folder.path().join(name)).unwrap()
}

fn joined(head: &[u8], first: &[u8], second: &[u8]) -> Vec<u8> {
    [head, &(first.len() as u16).to_le_bytes(), first, second].concat()
}

pub fn store() -> Vec<Vec<u8>> {
    let build = |source: &dyn Source, metric| {
        let mut options = ooc_build::BuildOptions::default();
        (options.brick_cells, options.metric) = (Some(4), metric);
        written("a.spt", |path| ooc_build::build(source, path, &options, &no_progress))
    };
    vec![
        build(&source::<f32>(2, [2, 3, 7], true), None),
        build(&source::<u8>(2, [1, 3, 7], false), Some(spt_store::Metric::Variation)),
    ]
}

pub fn stream() -> Vec<Vec<u8>> {
    let build = |source: &dyn Source, paper: Option<tvpredict::Paper>| {
        let mut options = tvpredict::FileOptions::default();
        (options.max_error, options.paper) = (paper.as_ref().map(|_| tvpredict::Bound::Absolute(1.0)), paper);
        written("a.tvp", |path| tvpredict::build(source, path, &options, &no_progress))
    };
    vec![
        build(&source::<f32>(3, [2, 3, 7], true), None),
        build(&source::<u8>(3, [2, 3, 9], false), tvpredict::Paper::named("rms")),
    ]
}

pub fn tree() -> Vec<Vec<u8>> {
    use wavetree::{Coding, Recipe};
    let recipes = [
        Recipe::default(),
        Recipe { psnr: Some(30.0), ..Recipe::default() },
        Recipe { coding: Coding::Paper { fanout: 3, bits: 4 }, ..Recipe::default() },
    ];
    let build = |recipe: Recipe| {
        let colours = Array4::from_shape_fn((2, 3, 35, 3), |(z, y, x, c)| (z + y * c + x / 8) as u8);
        let source = ArraySource::channels(colours.insert_axis(Axis(0)))
            .unwrap()
            .describe(|info| info.channel_kind = ChannelKind::Colour)
            .unwrap();
        written("a.wvt", |path| wavetree::build(&source, path, &recipe.into(), &no_progress))
    };
    recipes.map(build).into()
}

pub fn packet() -> Vec<Vec<u8>> {
    use tvpredict::{Encoder, EncoderOptions, Paper};
    let modes = || {
        [
            EncoderOptions::within(0.1),
            EncoderOptions::default(),
            EncoderOptions::paper(Paper::named("maxdiff").unwrap(), 1.0),
        ]
    };
    let encode = |number: u8, options| {
        let sample_type = SampleType::ALL[usize::from(number)];
        let mut encoder = Encoder::new(&VolumeInfo::new(0, FRAME, sample_type), options).unwrap();
        let [first, second] = with_sample_type!(sample_type, T => {
            let series = field::<T>(2, FRAME, true);
            [0, 1].map(|step| encoder.encode(series.index_axis(Axis(0), step), None).unwrap().to_bytes())
        });
        joined(&[number], &first[..first.len() - 8], &second[..second.len() - 8])
    };
    [2, 9, 10].into_iter().flat_map(|number| modes().map(|options| encode(number, options))).collect()
}

pub fn brick() -> Vec<Vec<u8>> {
    let cases = [
        ([2, 3, 33], 0.0, true),
        ([3, 4, 20], 0.0, false),
        ([5, 9, 17], 0.5, false),
        ([1, 3, 40], 1e-7, true),
    ];
    let encode = |number: u8, (shape, bound, has_holes): ([usize; 3], f64, bool)| {
        let leaf = with_sample_type!(SampleType::ALL[usize::from(number)], T => {
            let samples = field::<T>(1, shape, has_holes).index_axis_move(Axis(0), 0);
            spt_codec::Encoder::new().leaf(samples.view(), None, ValueRange::of(samples.as_slice().unwrap(), None), bound)
        });
        let [z, y, x] = shape.map(|n| n as u8 - 1);
        joined(
            &[number, z, y, x],
            leaf.base.bytes(),
            leaf.refinement.as_ref().map_or(&[], |layer| &layer.bytes),
        )
    };
    let mut seeds: Vec<_> =
        [1, 7, 8, 9, 10].into_iter().flat_map(|number| cases.map(|case| encode(number, case))).collect();
    // Few floats are listed, and many that are evenly spaced have a refinement of their own.
    let float = SampleType::ALL.iter().position(|&own| own == SampleType::F32).unwrap() as u8;
    for count in [5, 2003] {
        let samples = ndarray::Array3::from_shape_fn((2, 16, 17), |(z, y, x)| {
            0.1 + ((z + y * y * 7 + x * x * x) % count) as f32 / 1024.0
        });
        let leaf = spt_codec::Encoder::new().leaf(
            samples.view(),
            None,
            ValueRange::of(samples.as_slice().unwrap(), None),
            0.0,
        );
        seeds.push(joined(
            &[float, 1, 15, 16],
            leaf.base.bytes(),
            leaf.refinement.as_ref().map_or(&[], |layer| &layer.bytes),
        ));
    }
    seeds
}

pub fn grid() -> Vec<Vec<u8>> {
    use spt_codec::stages::{MultilevelEncoder, Precision};
    let encode = |(tolerance, gain): (u8, f64)| {
        let mut encoder = MultilevelEncoder::default();
        let input = encoder.input([5, 9, 17]);
        for (z, slice) in field::<f64>(1, [5, 9, 17], true).index_axis(Axis(0), 0).outer_iter().enumerate() {
            input.slice_mut(z).iter_mut().zip(slice).for_each(|(code, value)| *code = (gain * value) as i16);
        }
        let mut seed = vec![tolerance, 4, 8, 16];
        encoder.encode(Precision { tolerance: tolerance.into(), limits: [i16::MIN, i16::MAX] }, &mut seed);
        seed
    };
    [(7, 1.0), (0, 3.0), (0, 300.0)].map(encode).into()
}

pub fn header() -> Vec<Vec<u8>> {
    let export = |name: &'static str| {
        let source = &source::<f32>(1, [2, 3, 4], false);
        (name, written(name, |path| spt_formats::write(source, path, &Default::default(), &no_progress)))
    };
    let mut files = Vec::from(["a.npy", "a.nrrd", "a.vti", "a.tif", "a.nc"].map(export));
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/spt-formats/tests/fixtures");
    files.extend(FIXTURES.map(|(name, fixture)| (name, std::fs::read(fixtures.join(fixture)).unwrap())));
    files.extend(TEXTS.map(|(name, text)| (name, text.into())));
    let mut nifti = vec![0; 352 + 8];
    for (at, numbers) in [
        (0, &[348, 0][..]),
        (40, &[3, 2, 2, 2, 1, 1, 1, 1]),
        (70, &[2, 8]),
        (108, &[0, 0x43b0]),
        (344, &[0x2b6e, 0x31]),
    ] {
        numbers
            .iter()
            .enumerate()
            .for_each(|(i, number)| nifti[at + 2 * i..][..2].copy_from_slice(&u16::to_le_bytes(*number)));
    }
    files.push(("a.nii", nifti));
    let numbered = |(name, bytes): (&str, Vec<u8>)| {
        [vec![NAMES.iter().position(|known| *known == name).unwrap() as u8], bytes].concat()
    };
    let several = SEVERAL.iter().map(|files| {
        let content = |content: &Content| match *content {
            Fixture(name) => std::fs::read(fixtures.join(name)).unwrap(),
            Text(text) => text.into(),
        };
        files
            .iter()
            .map(|(name, source)| numbered((name, content(source))))
            .collect::<Vec<_>>()
            .join(NEXT_FILE)
    });
    files.into_iter().map(numbered).chain(several).collect()
}

enum Content {
    Fixture(&'static str),
    Text(&'static str),
}
use Content::{Fixture, Text};

/// Inputs of several files, of which the first is opened.
const SEVERAL: &[&[(&str, Content)]] = &[
    &[("a.npz", Fixture("stored.npz"))],
    &[("a.npz", Fixture("deflated.npz"))],
    &[("a.ozx", Fixture("image.ozx"))],
    &[
        (
            "a.zarr/zarr.json",
            Text(
                r#"{"zarr_format":3,"node_type":"group","attributes":{"ome":{"multiscales":[{"axes":["t","y","x"],"datasets":[{"path":"0"}]}]}}}"#,
            ),
        ),
        (
            "a.zarr/0/zarr.json",
            Text(
                r#"{"zarr_format":3,"node_type":"array","shape":[3,2,2],"data_type":"uint8","fill_value":0,"chunk_grid":{"name":"regular","configuration":{"chunk_shape":[1,2,2]}},"chunk_key_encoding":{"name":"default"},"codecs":[{"name":"sharding_indexed","configuration":{"chunk_shape":[1,2,2],"codecs":[{"name":"bytes"}],"index_codecs":[{"name":"bytes","configuration":{"endian":"little"}}]}}]}"#,
            ),
        ),
        // One chunk, and an index with no checksum.
        ("a.zarr/0/c/0/0/0", Text("abcd\0\0\0\0\0\0\0\0\x04\0\0\0\0\0\0\0")),
    ],
    &[
        ("a.tif", Fixture("microscopes/a.tif")),
        ("NDTiff.index", Fixture("microscopes/NDTiff.index")),
        ("display_settings.txt", Text(r#"{"blue":{"Color":-16776961}}"#)),
    ],
    &[
        ("scan/a_rec1.bmp", Fixture("palette.bmp")),
        ("scan/a_rec2.bmp", Fixture("palette.bmp")),
        ("scan/a_rec.log", Text("[Reconstruction]\nSection to Section Step=2\nPixel Size (um)=6.5\n")),
    ],
    &[("a.h5", Fixture("hdf5/linked.h5")), ("old.h5", Fixture("hdf5/old.h5"))],
    &[("a.xml", Fixture("hdf5/bdv.xml")), ("bdv.h5", Fixture("hdf5/bdv.h5"))],
    &[("a.xmf", Fixture("hdf5/steps.xmf")), ("steps.h5", Fixture("hdf5/steps.h5"))],
    &[
        (
            "a.pvti",
            Text(
                r#"<VTKFile type="PImageData"><PImageData WholeExtent="0 3 0 1 0 0" GhostLevel="1" Spacing="1 1 2"><Piece Extent="0 3 0 1 0 0" Source="a.vti"/></PImageData></VTKFile>"#,
            ),
        ),
        (
            "a.vti",
            Text(
                r#"<VTKFile type="ImageData"><ImageData><Piece Extent="0 2 0 1 0 0"><CellData><DataArray type="UInt8" Name="a" format="ascii">1 2</DataArray><DataArray type="UInt8" Name="vtkGhostType" format="ascii">32 1</DataArray></CellData></Piece><Piece Extent="1 3 0 1 0 0"><CellData><DataArray type="UInt8" Name="a" format="ascii">2 3</DataArray><DataArray type="UInt8" Name="vtkGhostType" format="ascii">0 0</DataArray></CellData></Piece></ImageData><Description><Entry Name="spt_directions" Value="0 1 0 1 0 0 0 0 1"/></Description></VTKFile>"#,
            ),
        ),
    ],
    &[
        (
            "a.xmf",
            Text(
                r#"<!DOCTYPE Xdmf [<!ENTITY n "2 2 2">]><Xdmf><Domain><Topology Type="3DRectMesh" Dimensions="&n;"/><Grid GridType="Collection" CollectionType="Temporal"><Time TimeType="HyperSlab"><DataItem>0 1 1</DataItem></Time><Grid><Topology Reference="/Xdmf/Domain/Topology[1]"/><xi:include href="b.xmf" xpointer="xpointer(//Geometry[@Name='g'])"/><Attribute Name="a"><DataItem ItemType="Function" Function="JOIN($0, $0)"><DataItem ItemType="HyperSlab"><DataItem>0 2 8</DataItem><DataItem Format="Binary" NumberType="UChar" Dimensions="16">a.raw</DataItem></DataItem></DataItem></Attribute></Grid></Grid></Domain></Xdmf>"#,
            ),
        ),
        (
            "b.xmf",
            Text(
                r#"<Xdmf><Geometry Name="g" Type="VXVYVZ"><DataItem>0 1</DataItem><DataItem>0 2</DataItem><xi:include xpointer="element(/1/1/1)"/></Geometry></Xdmf>"#,
            ),
        ),
        ("a.raw", Text("abcdefghijklmnop")),
    ],
    &[
        (
            "a.nrrd",
            Text("NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nencoding: raw\ndata file: a.raw\n"),
        ),
        ("a.raw", Text("abcdefgh")),
    ],
    &[
        ("a.mha", Text("NDims = 3\nDimSize = 2 2 2\nElementType = MET_UCHAR\nElementDataFile = a.raw\n")),
        ("a.raw", Text("abcdefgh")),
    ],
    &[
        (
            "a.pvd",
            Text(r#"<VTKFile><Collection><DataSet timestep="1" file="a.vti"/></Collection></VTKFile>"#),
        ),
        ("a.vti", Fixture("zlib.vti")),
    ],
];

const FIXTURES: [(&str, &str); 25] = [
    ("a.dcm", "big_endian.dcm"),
    ("a.dcm", "deflated.dcm"),
    ("a.dcm", "enhanced.dcm"),
    ("a.dcm", "jpeg.dcm"),
    ("a.dcm", "jpeg2000.dcm"),
    ("a.dcm", "lossless_jpeg.dcm"),
    ("a.dcm", "rle.dcm"),
    ("a.bmp", "palette.bmp"),
    ("a.bmp", "runs.bmp"),
    ("a.mrc", "map.mrc"),
    ("a.tif", "microscopes/scanimage.tif"),
    ("a.tif", "microscopes/micromanager.tif"),
    ("a.h5", "hdf5/a.ims"),
    ("a.h5", "hdf5/a.vtkhdf"),
    ("a.h5", "hdf5/blosc.mat"),
    ("a.h5", "hdf5/pmd.h5"),
    ("a.h5", "hdf5/steps.h5"),
    ("a.jpg", "baseline.jpg"),
    ("a.h5", "latest.h5"),
    ("a.tif", "jpeg.tif"),
    ("a.tif", "lzw.tif"),
    ("a.tif", "zlib.tif"),
    ("a.vti", "lz4.vti"),
    ("a.vti", "lzma.vti"),
    ("a.vti", "zlib.vti"),
];

const TEXTS: [(&str, &str); 6] = [
    (
        "a.mha",
        "ObjectType = Image\nNDims = 3\nDimSize = 2 2 2\nElementSpacing = 1 1 2\nOffset = 0 0 1\nTransformMatrix = 1 0 0 0 1 0 0 0 1\nElementNumberOfChannels = 1\nCompressedData = False\nElementType = MET_UCHAR\nElementDataFile = LOCAL\nabcdefgh",
    ),
    (
        "a.nrrd",
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 2 2 2\nspace: RAS\nspace directions: (1,0,0) (0,1,0) (0,0,2)\nspace origin: (0,0,0)\nkinds: domain domain domain\nline skip: 0\nencoding: ascii\n\n1 2 3 4 5 6 7 8\n",
    ),
    (
        "a.vtk",
        "# vtk DataFile Version 3.0\na\nASCII\nDATASET STRUCTURED_POINTS\nDIMENSIONS 2 2 2\nSPACING 1 1 2\nORIGIN 0 0 0\nPOINT_DATA 8\nSCALARS a float 1\nLOOKUP_TABLE default\n1 2 3 4 5 6 7 8\n",
    ),
    (
        "a.vtk",
        "# vtk DataFile Version 3.0\na\nASCII\nDATASET RECTILINEAR_GRID\nDIMENSIONS 3 2 2\nX_COORDINATES 3 float\n0 1 3\nY_COORDINATES 2 float\n0 1\nZ_COORDINATES 2 float\n0 1\nCELL_DATA 2\nFIELD f 1\na 1 2 int\n1 2\n",
    ),
    (
        "a.vti",
        r#"<VTKFile type="ImageData" byte_order="LittleEndian"><ImageData WholeExtent="0 1 0 1 0 1" Origin="0 0 0" Spacing="1 1 2"><Piece Extent="0 1 0 1 0 1"><PointData><DataArray type="UInt8" Name="a" NumberOfComponents="1" format="binary">CAAAAGFiY2RlZmdo</DataArray></PointData></Piece></ImageData></VTKFile>"#,
    ),
    (
        "a.zarr/zarr.json",
        r#"{"zarr_format":3,"node_type":"array","shape":[2,3,4],"data_type":"uint8","chunk_grid":{"name":"regular","configuration":{"chunk_shape":[2,2,2]}},"chunk_key_encoding":{"name":"default"},"fill_value":0,"codecs":[{"name":"bytes"}],"dimension_names":["z","y","x"],"attributes":{"scale_factor":2}}"#,
    ),
];

pub fn scene() -> Vec<Vec<u8>> {
    let scenes = [
        r#"{"camera":{"eye":[80,50,40],"target":[17,2,1],"up":[0,0,1],"fov_degrees":30,"zoom":1.5},"step":1.0,"opacity_length":1.0,"shading":true,"stretch":[1,2,3],"channels":[{"transfer":[{"value":0,"rgb":[0,0,1],"opacity":0},{"value":30,"rgb":[1,0,0],"opacity":0.4}]}]}"#,
        r#"{"mode":"iso","channels":[{"iso":[3,20],"colour_map":"viridis","window":[1,30],"scale":"log"}],"clip":{"x":[1,30],"plane":{"axis":"y","index":2},"sphere":{"radius":20,"centre":[9,1,1]}},"camera":{"from":[1,1,1],"projection":"orthographic","height":40}}"#,
        r#"{"mode":"slice","slice":{"point":[5,1,1],"normal":[0,1,1]},"interpolation":"nearest","background":[1,1,1],"annotations":{"colour_bar":true,"scale_bar":true,"outline":true,"time":true,"cut":true,"title":"a"},"defaults":{"time":0,"size":[9,9],"tolerance":[0.1]}}"#,
        r#"{"mode":"mip","channels":[{"levels":3,"colour":[0,1,0]}],"key_frames":[{"frame":0},{"frame":9,"camera":{"orbit_degrees":90,"zoom":2}}]}"#,
        r#"[{"Name":"a","ColorSpace":"Diverging","RGBPoints":[0,0,0,1,0.5,1,1,1,1,1,0,0],"Points":[0,0,0.5,0,1,1,0.5,0]}]"#,
    ];
    scenes.map(Vec::from).into()
}
