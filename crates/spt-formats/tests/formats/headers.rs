//! Headers as users save them, the overrides, and what is refused.

use crate::support::*;
use spt_core::{ChannelKind, Coordinates, Source};

#[test]
fn text_reads_the_same_with_crlf_a_byte_order_mark_and_other_letter_case() {
    let folder = Folder::new();
    for (name, text) in text_samples() {
        let mut forms =
            vec![text.clone(), text.replace('\n', "\r\n"), format!("\u{feff}{text}"), text.trim_end().into()];
        if name != "a.vti" {
            forms.extend([text.to_uppercase(), text.to_lowercase().replace("nrrd", "NRRD")]);
        }
        for form in forms {
            let input = open(folder.put(&format!("größe {}", name.to_uppercase()), &form));
            assert_eq!(values(&input), counting::<f64>([1, 2, 3, 4, 1]), "{form}");
            assert_eq!([2, 1, 0].map(|a| input.info().spacing(a)), [0.5, 0.25, 2.0].map(Some), "{form}");
        }
    }
}

#[test]
fn binary_data_is_found_after_a_header_with_crlf_and_a_byte_order_mark() {
    let (folder, data) = (Folder::new(), counting::<u8>([1, 2, 3, 4, 1]));
    let nrrd = "\u{feff}NRRD0004\r\ntype: uchar\r\ndimension: 3\r\nsizes: 4 3 2\r\nencoding: raw\r\n\r\n";
    let meta =
        "\u{feff}NDims = 3\r\nDimSize = 4 3 2\r\nElementType = MET_UCHAR\r\nElementDataFile = LOCAL\r\n";
    for (name, header) in [("a.nrrd", nrrd), ("a.mha", meta)] {
        let path = folder.put(name, [header.as_bytes(), data.as_slice().unwrap()].concat());
        assert_eq!(values(&open(path)), counting::<f64>([1, 2, 3, 4, 1]));
    }
}

#[test]
fn detached_headers_find_their_data_in_one_file_or_many() {
    let folder = Folder::new();
    let data: Vec<u8> = (0..24).collect();
    folder.put("tête 1.raw", [b"two\nlines\nxyz", &data[..]].concat());
    folder.put("all.gz", gzip(&[b"xyz", &data[..]].concat()));
    for (z, slice) in data.chunks(12).enumerate() {
        folder.put(&format!("s{:02}.raw", 8 + 2 * z), slice);
        folder.put(&format!("slice {}.raw", 1 + z), slice);
    }
    let nrrd = "NRRD0005\ntype: uint8\ndimension: 3\nsizes: 4 3 2\n";
    let meta = "NDims = 3\nDimSize = 4 3 2\nElementType = MET_UCHAR\n";
    for (name, start, rest) in [
        ("a.nhdr", nrrd, "encoding: raw\nline skip: 2\nbyte skip: 3\ndata file: tête 1.raw"),
        ("a.nhdr", nrrd, "encoding: raw\nbyteskip: -1\ndatafile: ./tête 1.raw\n"),
        ("a.nhdr", nrrd, "encoding: gz\nbyte skip: 3\ndata file: all.gz\n"),
        ("a.nhdr", nrrd, "encoding: raw\ndata file: s%02d.raw 8 10 2\n"),
        ("a.nhdr", nrrd, "encoding: raw\ndata file: LIST\ns08.raw\ns10.raw\n"),
        ("a.mhd", meta, "HeaderSize = -1\nElementDataFile = tête 1.raw\n"),
        ("a.mhd", meta, "ElementDataFile = LIST 2D\ns08.raw\ns10.raw\n"),
        ("a.mhd", meta, "ElementDataFile = s%02d.raw 8 10 2\n"),
        ("a.mhd", meta, "ElementDataFile = s%02d.raw 8 10\n"),
        ("a.mhd", meta, "ElementDataFile = slice %d.raw\n"),
        ("a.mhd", meta, "ElementDataFile = slice %d.raw 1\n"),
        ("a.nhdr", nrrd, "encoding: gz\nbyte skip: -1\ndata file: all.gz\n"),
    ] {
        let input = open(folder.put(name, [start, rest].concat()));
        assert_eq!(values(&input), counting::<f64>([1, 2, 3, 4, 1]), "{rest}");
        assert!(input.files().len() > 1);
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let folder = Folder::new();
    let [(_, nrrd), (_, meta), (_, legacy), (_, image)] = text_samples();
    let page = |tag, value| [tiff_header([2, 2], "", &[(tag, value)]), vec![0; 4]].concat();
    let parts = r#"<VTKFile><Collection><DataSet timestep="1" file="a.vti"/><DataSet timestep="1" file="b.vti"/></Collection></VTKFile>"#;
    let cases: [(&str, Vec<u8>, &str); 13] = [
        ("a.nrrd", nrrd.replace("ascii", "hex").into(), "hex"),
        ("a.nrrd", nrrd.replace("spacings", "byte skipp").into(), "byte skipp"),
        ("a.mha", meta.replace("MET_USHORT", "MET_STRING").into(), "MET_STRING"),
        ("a.vtk", legacy.replace("STRUCTURED_POINTS", "UNSTRUCTURED_GRID").into(), "UNSTRUCTURED_GRID"),
        ("a.vtu", image.replace("ImageData", "UnstructuredGrid").into(), "UnstructuredGrid"),
        ("a.pvtu", image.replace("ImageData", "PUnstructuredGrid").into(), "PUnstructuredGrid"),
        ("a.pvd", parts.into(), "several parts"),
        ("a.npy", npy("<c8", false, &[1, 1], &[0; 8]), "<c8"),
        ("a.tif", page(259, 34712), "JPEG 2000"),
        ("a.tif", page(262, 5), "CMYK"),
        ("a.tif", page(33629, 0), "STK"),
        ("a.czi", vec![0; 200], "CZI"),
        ("a.hdf", b"\x0e\x03\x13\x01".into(), "HDF4"),
    ];
    for (name, bytes, feature) in cases {
        assert_mentions(&refusal(folder.put(name, bytes)), &[name, feature, "not supported"]);
    }
}

#[test]
fn a_raw_file_of_the_wrong_size_gets_both_sizes() {
    let folder = Folder::new();
    let path = folder.put("field.dat", [9, 9, 0, 1, 0, 2, 1, 0, 0, 4]);
    assert_mentions(&refusal(&path), &["field.dat", "--raw"]);
    let raw = |layout: &str| open_with(&path, |o| o.raw = Some(layout.parse().unwrap()));
    assert_mentions(&raw("2x2x3:f32").unwrap_err(), &["field.dat", "10 bytes", "48"]);
    assert_eq!(values(&raw("2x1x1x2:u16:be:skip=2").unwrap()).as_slice().unwrap(), [1.0, 2.0, 256.0, 4.0]);
}

#[test]
fn unnamed_axes_are_assumed_and_said_to_be() {
    let folder = Folder::new();
    let file =
        |shape: &[usize]| folder.put("a.npy", npy("|u1", false, shape, &vec![0; shape.iter().product()]));
    for (shape, axes) in [
        (&[2, 5, 6][..], "zyx"),
        (&[2, 3, 5, 6], "tzyx"),
        (&[2, 5, 6, 3], "zyxc"),
        (&[2, 3, 5, 6, 2], "tzyxc"),
        (&[2, 3, 4, 2], "tzyx"),
    ] {
        let input = open(file(shape));
        assert_eq!(input.file_axes(), axes);
        assert_eq!(input.info().channel_kind == ChannelKind::Colour, axes == "zyxc");
        assert_mentions(&notes(&input), &[axes, "--axes"]);
    }
    let path = file(&[2, 2, 3, 5, 40]);
    assert_mentions(&refusal(&path), &["ambiguous", "--axes"]);
    assert_mentions(&open_with(&path, |o| o.axes = "zyx".parse().ok()).unwrap_err(), &["--axes zyx"]);
}

#[test]
fn a_short_last_axis_holds_components() {
    let folder = Folder::new();
    for (shape, descr, axes) in [
        (&[6, 7, 8, 3][..], "<f4", "zyxc"),
        (&[6, 7, 8, 1], "<f4", "zyxc"),
        (&[2, 40, 40, 9], "<f4", "zyxc"),
        (&[40, 40, 3], "|u1", "yxc"),
        (&[40, 40, 3], "<f4", "zyx"),
        (&[1, 7, 8, 3], "<f4", "tzyx"),
    ] {
        let path =
            folder.put("a.npy", npy(descr, false, shape, &vec![0; 4 * shape.iter().product::<usize>()]));
        assert_eq!(open(path).file_axes(), axes, "{shape:?}");
    }
}

fn nrrd_with(folder: &Folder, fields: &str) -> spt_formats::Input {
    let header = format!("NRRD0005\ntype: uchar\ndimension: 3\nsizes: 4 4 4\nencoding: raw\n{fields}\n\n");
    open(folder.put("a.nrrd", [header.as_bytes(), &[0; 64]].concat()))
}

#[test]
fn nrrd_samples_are_cells_unless_they_are_said_to_be_nodes() {
    let folder = Folder::new();
    let bounds = |fields: &str| {
        nrrd_with(&folder, &format!("axis mins: 0 0 0\naxis maxs: 12 12 12{fields}")).info().world_bounds()
    };
    assert_eq!(bounds(""), [[1.5; 3], [10.5; 3]]);
    assert_eq!(bounds("\ncenterings: node cell ???"), [[0.0, 1.5, 1.5], [12.0, 10.5, 10.5]]);
}

#[test]
fn the_world_is_right_handed_and_has_one_unit() {
    let folder = Folder::new();
    let input = nrrd_with(
        &folder,
        "space: LAS\nspace directions: (2,0,0) (0,2,0) (0,0,500)\nspace origin: (10,20,1000)\n\
         space units: \"mm\" \"millimeters\" \"um\"",
    );
    assert_eq!(input.info().world_position([1; 3]), [-12.0, 22.0, 1.5]);
    assert_eq!(input.info().attributes["space"], "right-anterior-superior");
}

#[test]
fn a_spacing_that_is_left_out_is_that_of_the_other_axes() {
    let folder = Folder::new();
    let turned = nrrd_with(&folder, "space: LPS\nspace directions: (0,0.01,0) (0.01,0,0) (0,0,0)");
    assert_eq!(turned.info().spacing(0), Some(0.01));
    let upright = nrrd_with(&folder, "spacings: 0.01 0.01 nan");
    assert_mentions(&notes(&upright), &["along z", "cubes"]);
    assert_eq!(open(folder.export("a.vti", upright)).info().spacing(0), Some(0.01));
}

#[test]
fn a_nifti_with_a_transform_is_in_its_anatomical_space_and_so_is_a_copy() {
    let folder = Folder::new();
    let mut bytes = nifti(&[2, 2, 2], &[0; 8]);
    assert!(!open(folder.put("a.nii", &bytes)).info().attributes.contains_key("space"));
    bytes[252] = 1;
    let copy = folder.export("a.nrrd", open(folder.put("a.nii", &bytes)));
    assert_mentions(
        &String::from_utf8_lossy(&std::fs::read(copy).unwrap()),
        &["space: right-anterior-superior"],
    );
}

#[test]
fn overrides_beat_the_file() {
    let folder = Folder::new();
    let path = folder.put("a.nrrd", &text_samples()[0].1);
    let input = open_with(&path, |o| {
        (o.spacing, o.origin) = ("2,3,4".parse().ok(), "-1,0,10".parse().ok());
        o.coordinates = vec!["z=0,7".parse().unwrap(), "t=3.5".parse().unwrap()];
        (o.units, o.value_units, o.fill) = (Some("mm".into()), Some("K".into()), Some(1.0));
    })
    .unwrap();
    let info = input.info().clone();
    assert_eq!(info.world_bounds(), [[-1.0, 0.0, 10.0], [5.0, 6.0, 17.0]]);
    assert_eq!(
        (&*info.axes[1].units, &*info.channels[0].units, info.time.coordinates),
        ("mm", "K", Coordinates::Listed(vec![3.5]))
    );
    assert!(values(&input)[[0, 0, 0, 1, 0]].is_nan());

    let too_few = open_with(&path, |o| o.coordinates = vec!["x=1,2".parse().unwrap()]);
    assert_mentions(&too_few.unwrap_err(), &["a.nrrd", "2 coordinates for 4 samples"]);
    assert_mentions(&open_with(&path, |o| o.fill = Some(-1.0)).unwrap_err(), &["--fill -1"]);
    assert_mentions(&open_with(&path, |o| o.variable = Some("u".into())).unwrap_err(), &["--var u"]);
}
