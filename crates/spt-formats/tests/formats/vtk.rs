//! VTK's masks, its grids in pieces, and the odd corners of its legacy format.

use crate::support::*;
use ndarray::Array5;
use proptest::prelude::*;
use spt_core::{Region, SampleType, Source};

fn array(kind: &str, name: &str, components: usize, numbers: impl IntoIterator<Item = i64>) -> String {
    let numbers: Vec<_> = numbers.into_iter().map(|number| number.to_string()).collect();
    let numbers = numbers.join(" ");
    format!(
        r#"<DataArray type="{kind}" Name="{name}" NumberOfComponents="{components}" format="ascii">{numbers}</DataArray>"#
    )
}

fn file(kind: &str, attributes: &str, pieces: &str) -> String {
    format!(r#"<VTKFile type="{kind}"><{kind} {attributes}>{pieces}</{kind}></VTKFile>"#)
}

/// An image of four samples in a row.
fn row(group: &str, arrays: &[String]) -> String {
    let last = if group == "CellData" { 4 } else { 3 };
    let arrays = arrays.concat();
    file("ImageData", "", &format!(r#"<Piece Extent="0 {last} 0 0 0 0"><{group}>{arrays}</{group}></Piece>"#))
}

fn printed(source: &impl Source) -> String {
    format!("{:?}", values(source).as_slice().unwrap())
}

#[test]
fn invalid_points_and_hidden_samples_are_missing_in_every_type() {
    let folder = Folder::new();
    for (group, mask) in [
        ("PointData", array("Int8", "vtkValidPointMask", 1, [1, 0, 1, 1])),
        ("PointData", array("Float32", "vtkValidPointMask", 1, [1, 0, 1, 1])),
        ("PointData", array("UInt8", "vtkGhostType", 1, [0, 2, 1, 0])),
        ("CellData", array("UInt8", "vtkGhostType", 1, [1, 33, 2, 16])),
    ] {
        for (kind, top) in
            [("UInt8", 255), ("Int8", -128), ("UInt16", 65_535), ("Int32", -7), ("Int64", 9), ("Float32", 9)]
        {
            let input =
                open(folder.put("a.vti", row(group, &[array(kind, "v", 1, [0, 0, 5, top]), mask.clone()])));
            assert_eq!(printed(&input), format!("[0.0, NaN, 5.0, {top}.0]"), "{kind} under {mask}");
        }
        let vectors = open(folder.put("a.vti", row(group, &[array("Int16", "v", 2, 0..8), mask])));
        assert_eq!(printed(&vectors), "[0.0, 1.0, NaN, NaN, 4.0, 5.0, 6.0, 7.0]");
    }
}

#[test]
fn ghosts_that_are_only_duplicates_change_nothing() {
    let folder = Folder::new();
    let arrays = [array("UInt8", "v", 1, 0..4), array("UInt8", "vtkGhostType", 1, [0, 0, 0, 1])];
    let input = open(folder.put("a.vti", row("CellData", &arrays)));
    assert_eq!((input.info().sample_type, &*printed(&input)), (SampleType::U8, "[0.0, 1.0, 2.0, 3.0]"));
}

/// The cells of the whole grid along z, y and x, and the index of its first.
const CELLS: [usize; 3] = [6, 7, 8];
const FIRST: i64 = -2;

fn value([z, y, x]: [usize; 3]) -> i64 {
    (100 * z + 10 * y + x) as i64
}

fn position(index: usize) -> i64 {
    (index * index) as i64
}

fn extent(cells: Region) -> String {
    [2, 1, 0].map(|a| format!("{} {}", cells.start[a] as i64 + FIRST, cells.end[a] as i64 + FIRST)).join(" ")
}

/// A piece that owns some `cells`. Its `ghosts` layers around them hold stale values.
fn piece(cells: Region, ghosts: usize) -> String {
    let held = Region {
        start: cells.start.map(|start| start.saturating_sub(ghosts)),
        end: std::array::from_fn(|a| (cells.end[a] + ghosts).min(CELLS[a])),
    };
    let points = |cells: Region| Region { end: cells.end.map(|end| end + 1), ..cells };
    let samples = |held: Region, owned: Region| {
        let is_owned = move |index: [usize; 3]| (0..3).all(|a| owned.range(a).contains(&index[a]));
        held.indices().map(move |index| if is_owned(index) { value(index) } else { -1 })
    };
    let on_points =
        array("Int32", "p", 2, samples(points(held), points(cells)).flat_map(|value| [value, -value]));
    let on_cells = array("Int32", "c", 1, samples(held, cells));
    let axes = [2, 1, 0].map(|a| array("Float64", "", 1, points(held).range(a).map(position))).concat();
    format!(
        r#"<Piece Extent="{}"><PointData>{on_points}</PointData><CellData>{on_cells}</CellData><Coordinates>{axes}</Coordinates></Piece>"#,
        extent(held)
    )
}

/// Five pieces, whose edges do not line up.
fn partition([z, y, x, other_y]: [usize; 4]) -> [Region; 5] {
    [
        Region::new(z..6, 0..other_y, 0..8),
        Region::new(0..z, 0..y, 0..x),
        Region::new(0..z, y..7, 0..8),
        Region::new(z..6, other_y..7, 0..8),
        Region::new(0..z, 0..y, x..8),
    ]
}

fn summary(folder: &Folder, kind: &str, ghost_level: usize, pieces: &[String]) -> std::path::PathBuf {
    let ending = if kind == "ImageData" { "vti" } else { "vtr" };
    let geometry = r#"Origin="1 2 3" Spacing="0.5 0.5 2""#;
    let mut listed = r#"<Piece Extent="0 -1 0 -1 0 -1" Source="never written"/>"#.to_owned();
    for (number, piece) in pieces.iter().enumerate() {
        folder.put(&format!("part {number}.{ending}"), file(kind, geometry, piece));
        listed += &format!(r#"<Piece Source="part {number}.{ending}"/>"#);
    }
    let attributes =
        format!(r#"WholeExtent="{}" GhostLevel="{ghost_level}" {geometry}"#, extent(Region::whole(CELLS)));
    folder.put(&format!("whole.p{ending}"), file(&format!("P{kind}"), &attributes, &listed))
}

proptest! {
    #![proptest_config(crate::seeded(12))]

    #[test]
    fn every_sample_comes_from_the_piece_that_owns_it(
        cuts in [3usize..4, 3..5, 3..6, 3..5],
        ghosts in 0usize..3,
        is_declared: bool,
        corner in [0usize..5, 0..6, 0..7],
    ) {
        let pieces = partition(cuts).map(|cells| piece(cells, ghosts));
        for kind in ["ImageData", "RectilinearGrid"] {
            let folder = Folder::new();
            summary(&folder, kind, if is_declared { ghosts } else { 0 }, &pieces);
            let other = Folder::new();
            let in_one_file = other.put("a.vti", file(kind, r#"Origin="1 2 3" Spacing="0.5 0.5 2""#, &pieces.concat()));
            for path in [folder.path(), &in_one_file] {
                let cells = open_with(path, |o| o.variable = Some("c".into())).unwrap();
                let expected = Array5::from_shape_fn((1, 6, 7, 8, 1), |(_, z, y, x, _)| value([z, y, x]) as f64);
                prop_assert_eq!(values(&cells), expected);
                let points = open_with(path, |o| o.variable = Some("p".into())).unwrap();
                let region = Region { start: corner, end: [7, 7, 9] };
                let found = read(&points, 0, 1, region).unwrap();
                prop_assert!(region.indices().zip(found).all(|(index, found)| found == -value(index) as f64));
                let far = if kind == "ImageData" { [4.0, 4.5, 11.0] } else { [64.0, 49.0, 36.0] };
                prop_assert_eq!(points.info().world_position(CELLS), far);
                prop_assert_eq!(values(&points).dim(), (1, 7, 8, 9, 2));
            }
        }
    }
}

#[test]
fn a_gap_or_a_missing_piece_is_refused_by_name() {
    let folder = Folder::new();
    let pieces = partition([3, 3, 3, 4]).map(|cells| piece(cells, 0));
    let refusal = |path| open_with(path, |o| o.variable = Some("c".into())).unwrap_err();
    assert_mentions(
        &refusal(summary(&folder, "ImageData", 0, &pieces[..4])),
        &["whole.pvti", "none of its pieces", "x 3"],
    );
    let path = summary(&folder, "ImageData", 0, &pieces);
    std::fs::remove_file(folder.join("part 2.vti")).unwrap();
    assert_mentions(&refusal(path), &["part 2.vti"]);
}

fn legacy(encoding: &str, field_data: &[u8], point_data: &[u8]) -> Vec<u8> {
    let start = format!("# vtk DataFile Version 5.1\nt\n{encoding}\nDATASET STRUCTURED_POINTS\n");
    [start.as_bytes(), field_data, b"DIMENSIONS 2 2 1\nPOINT_DATA 4\n", point_data].concat()
}

#[test]
fn legacy_files_read_as_vtk_reads_them() {
    let folder = Folder::new();
    let text_fields =
        b"FIELD f 4\nname 1 2 string\n\na%20b\n\nNULL_ARRAY\nflags 1 2 bit\n1 0\nTIME 1 1 double\n2.5\n";
    let long_name = [&[0x80, 70][..], &[b'\n'; 70]].concat();
    let binary_fields = [
        b"FIELD f 3\nname 1 2 string\n\xc2ab",
        &long_name[..],
        b"\nflags 1 9 bit\n\n\n\nTIME 1 1 float\n\x40\x20\0\0\n",
    ]
    .concat();
    for bytes in [
        legacy("ASCII", text_fields, b"COLOR_SCALARS v 1\n0 0.0392157 0.54902 1\n"),
        legacy(
            "ASCII",
            text_fields,
            b"SCALARS v unsigned_char\n0 10 140 255\nPEDIGREE_IDS n string\na\nb\nc\nd\n",
        ),
        legacy("BINARY", &binary_fields, b"SCALARS v unsigned_char 1\nLOOKUP_TABLE default\n\0\n\x8c\xff\n"),
    ] {
        let input = open(folder.put("a.vtk", bytes));
        assert_eq!(
            (input.info().sample_type, &*printed(&input)),
            (SampleType::U8, "[0.0, 10.0, 140.0, 255.0]")
        );
        assert_eq!(input.info().time.coordinates.at(0), 2.5);
    }
    let masked = b"FIELD f 2\nv 2 4 float\n0 1 2 3 4 5 6 7\nMETADATA\nCOMPONENT_NAMES\neast\nup%20high\nINFORMATION 1\n\
                   NAME UNITS_LABEL LOCATION vtkDataArray\nDATA m/s\n\nvtkValidPointMask 1 4 char\n1 1 0 1\n";
    let input = open(folder.put("a.vtk", legacy("ASCII", b"", masked)));
    assert_eq!(printed(&input), "[0.0, 1.0, 2.0, 3.0, NaN, NaN, 6.0, 7.0]");
    assert_eq!([&input.info().channels[1].name, &input.info().channels[1].units], ["up high", "m/s"]);
}
