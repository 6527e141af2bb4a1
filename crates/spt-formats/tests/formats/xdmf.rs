//! XDMF with binary and inline data. `check_hdf5.py` compares many more with VTK's reader.

use crate::support::*;
use ndarray::Array5;
use spt_core::{Coordinates, Source};
use std::path::PathBuf;

/// Nodes of 2 x 3 x 4.
const MESH: &str = r#"<Topology TopologyType="3DRectMesh" Dimensions="2 3 4"/><Geometry GeometryType="VXVYVZ">
    <DataItem>0 1 3 7</DataItem><DataItem>0 2 6</DataItem><DataItem>5 6</DataItem></Geometry>"#;

fn document(folder: &Folder, domain: &str) -> PathBuf {
    let entities = r#"<!DOCTYPE Xdmf SYSTEM "Xdmf.dtd" [<!ENTITY stem "a"> <!ENTITY data '&stem;.bin'>]>"#;
    folder.put("a.xdmf", format!("{entities}<Xdmf><Domain>{domain}</Domain></Xdmf>"))
}

fn bytes(dimensions: &str, more: &str) -> String {
    format!(
        r#"<DataItem Format="Binary" NumberType="UChar" Dimensions="{dimensions}" {more}>&data;</DataItem>"#
    )
}

fn counting_folder() -> Folder {
    let folder = Folder::new();
    folder.put("a.bin", Vec::from_iter(0..100));
    folder
}

#[test]
fn cell_values_lie_between_the_nodes() {
    let folder = Folder::new();
    let attribute = r#"<Attribute Name="a" Center="Cell"><DataItem Dimensions="1 2 3">0 1 2 3 4 5</DataItem></Attribute>"#;
    let input = open(document(&folder, &format!("<Grid>{MESH}{attribute}</Grid>")));
    assert_eq!(values(&input), counting::<f64>([1, 1, 2, 3, 1]));
    assert_eq!(input.info().axes[2].coordinates, Coordinates::Listed(vec![0.5, 2.0, 5.0]));
}

#[test]
fn steps_are_put_in_order_of_time_and_may_share_a_mesh_or_be_in_other_files() {
    let folder = counting_folder();
    let step = |time: u8, mesh: &str, seek: u8| {
        let item = bytes("2 3 4", &format!(r#"Seek="{seek}""#)).replace("&data;", "a.bin");
        format!(r#"<Grid Name="g"><Time Value="{time}"/>{mesh}<Attribute Name="a">{item}</Attribute></Grid>"#)
    };
    folder.put("b.xmf", format!("<Xdmf><Domain>{}</Domain></Xdmf>", step(9, MESH, 48)));
    let shared =
        r#"<xi:include xpointer="xpointer(//Grid[@Name='g'][1]/*[self::Topology or self::Geometry])"/>"#;
    let included = r#"<xi:include href="b.xmf" xpointer="element(/1/1/1)"/>"#;
    let steps = [&step(4, MESH, 24), included, &step(2, shared, 0)].concat();
    let input = open(document(
        &folder,
        &format!(r#"<Grid GridType="Collection" CollectionType="Temporal">{steps}</Grid>"#),
    ));
    assert_eq!(values(&input), counting::<f64>([3, 2, 3, 4, 1]));
    assert_eq!(input.info().time.coordinates, Coordinates::Listed(vec![2.0, 4.0, 9.0]));
    assert_eq!(input.files().len(), 3);
}

#[test]
fn strided_hyperslabs_of_a_flat_array_join_into_a_vector() {
    let folder = counting_folder();
    let slab = |start| {
        format!(
            r#"<DataItem ItemType="HyperSlab"><DataItem>{start} 3 24</DataItem>{}</DataItem>"#,
            bytes("100", "")
        )
    };
    let join =
        format!(r#"<DataItem ItemType="Function" Function="JOIN($1, $0)">{}{}</DataItem>"#, slab(2), slab(1));
    let input =
        open(document(&folder, &format!(r#"<Grid>{MESH}<Attribute Name="a">{join}</Attribute></Grid>"#)));
    let expected =
        Array5::from_shape_fn((1, 2, 3, 4, 2), |(_, z, y, x, c)| (1 + c + 3 * (x + 4 * y + 12 * z)) as f64);
    assert_eq!(values(&input), expected);
}

#[test]
fn what_is_not_one_rectilinear_grid_is_refused_by_name() {
    let folder = counting_folder();
    let grid =
        |mesh: &str, item: &str| format!(r#"<Grid>{mesh}<Attribute Name="a">{item}</Attribute></Grid>"#);
    let sound = grid(MESH, &bytes("2 3 4", ""));
    let cases = [
        (sound.replace("3DRectMesh", "3DSMesh"), "3DSMesh"),
        (sound.replace("3DRectMesh", "Tetrahedron"), "Tetrahedron"),
        (
            format!(r#"<Grid GridType="Collection" CollectionType="Spatial">{sound}{sound}</Grid>"#),
            "2 blocks",
        ),
        (grid(MESH, r#"<DataItem ItemType="Function" Function="$0 + $1"/>"#), "$0 + $1"),
        (grid(MESH, &bytes("1 2 3", "")), "does not fit"),
        (grid(MESH, &bytes("2 3 4", r#"Seek="90""#)), "truncated"),
        (sound.replace("0 1 3 7", "0 1 3"), "3 coordinates along x"),
        (r#"<Grid Reference="/Xdmf/Domain/Grid"/>"#.to_owned(), "circles"),
    ];
    for (domain, cause) in cases {
        assert_mentions(&refusal(document(&folder, &domain)), &[cause]);
    }
}
