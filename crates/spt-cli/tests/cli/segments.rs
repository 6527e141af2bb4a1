//! Segments, and a mode for each channel.

use crate::folder::Folder;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// A segmentation as 3D Slicer writes it: two segments side by side in one layer, and one across both in another.
fn with_segmentation() -> Folder {
    let mut header = "NRRD0004\ntype: uchar\ndimension: 4\nsizes: 2 30 20 10\nkinds: list domain domain domain\nencoding: raw\n".to_owned();
    let segments = [("left lung", "1 0 0", 0, 1), ("right lung", "0 1 0", 0, 2), ("lesion", "0 0 1", 1, 1)];
    for (n, (name, colour, layer, id)) in segments.into_iter().enumerate() {
        header += &format!("Segment{n}_ID:=S{n}\nSegment{n}_Name:={name}\nSegment{n}_Color:={colour}\n");
        header += &format!("Segment{n}_Layer:={layer}\nSegment{n}_LabelValue:={id}\nSegment{n}_Tags:=kept\n");
    }
    let voxels =
        (0..30 * 20 * 10).flat_map(|i| [1 + u8::from(i % 30 >= 15), u8::from((10..20).contains(&(i % 30)))]);
    let folder = Folder::new();
    folder.write("a.seg.nrrd", header.bytes().chain([b'\n']).chain(voxels).collect::<Vec<_>>());
    folder
}

/// The saved scene, which must give the same picture again.
fn saved(folder: &Folder, input: &str, flags: &str) -> Value {
    folder.ok(&format!("render {input} -o flags.png --size 90x70 --save-scene saved.json {flags}"));
    folder.ok(&format!("render {input} -o file.png --scene saved.json"));
    assert!(folder.read("flags.png") == folder.read("file.png"), "{flags}");
    serde_json::from_slice(&folder.read("saved.json")).unwrap()
}

#[test]
fn a_segmentation_is_drawn_in_its_own_colours_and_chosen_from_by_id_or_name() {
    let folder = with_segmentation();
    let channels = &folder.info("a.seg.nrrd")["channels"];
    assert_eq!(channels[0]["segments"]["2"], json!({"name": "right lung", "colour": [0.0, 1.0, 0.0]}));
    assert_eq!(channels[1]["segments"]["1"]["name"], "lesion");

    let [black, red, green, blue] = [[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]];
    for (flags, expected) in [
        ("", &[black, red, green, blue][..]),
        ("--hide lesion", &[black, red, green]),
        ("--show 1", &[black, red, blue]),
        ("--show lesion", &[black, blue]),
    ] {
        saved(&folder, "a.seg.nrrd", &format!("--slice z {flags}"));
        let pixels = folder.picture("flags.png").2;
        let found: BTreeSet<_> = pixels.as_chunks::<3>().0.iter().collect();
        assert_eq!(found, expected.iter().collect(), "{flags}");
    }
    assert_eq!(
        saved(&folder, "a.seg.nrrd", "--segment-opacity 0.5")["channels"][1]["segments"]["opacity"],
        0.5
    );
    // The legend has a swatch for a segment that is not on the plane, and none for one that is hidden.
    saved(&folder, "a.seg.nrrd", "--slice x=2 --labels=colour-bar --hide lesion");
    let pixels = folder.picture("flags.png").2;
    assert!(pixels.as_chunks().0.contains(&green) && !pixels.as_chunks().0.contains(&blue));
    // A flag for values draws the IDs as values.
    assert!(saved(&folder, "a.seg.nrrd", "--window 0:2")["channels"][0]["transfer"].is_array());
    folder.fails("render a.seg.nrrd -o a.png --show liver", 2, &["`liver`", "left lung, right lung, lesion"]);
    folder.fails("render a.seg.nrrd -o a.png --segment-fill 2", 1, &["from 0 to 1"]);
}

#[test]
fn an_exported_segmentation_says_what_is_true_of_its_layers() {
    let folder = with_segmentation();
    folder.ok("export a.seg.nrrd -o all.seg.nrrd");
    assert!(String::from_utf8_lossy(&folder.read("all.seg.nrrd")).contains("Segment2_Tags:=kept"));
    folder.ok("export a.seg.nrrd --channels 1 -o one.seg.nrrd");
    let header = String::from_utf8_lossy(&folder.read("one.seg.nrrd")).into_owned();
    assert!(
        header.contains("Segment0_Name:=lesion") && header.contains("Segment0_Layer:=0"),
        "{header:.900}"
    );
    assert!(!header.contains("lung"));
}

#[test]
fn the_papers_stream_keeps_wide_ids_too() {
    let folder = Folder::new();
    let header = "NRRD0004\ntype: uint64\ndimension: 3\nsizes: 30 20 10\nendian: little\nencoding: raw\nSegment0_ID:=a\n\n";
    let ids = (0..6000u64).flat_map(|i| (i % 30 / 10 * (u64::MAX / 3)).to_le_bytes());
    folder.write("a.nrrd", header.bytes().chain(ids).collect::<Vec<_>>());
    folder.ok("build a.nrrd -o a.tvp --similarity rms --epsilon 50%");
    assert_eq!(folder.info("a.tvp")["channels"][0]["max_error"], 0.0);
    let pictures = ["a.nrrd", "a.tvp"].map(|input| {
        folder.ok(&format!("render {input} --slice z --size 60x40 -o {input}.png"));
        folder.picture(&format!("{input}.png"))
    });
    assert!(pictures[0] == pictures[1]);
}

#[test]
fn each_channel_takes_its_own_mode_and_a_surface_anothers_colours() {
    let folder = Folder::new();
    folder.save("two.npy", &crate::folder::ball(2));
    let input = "two.npy --axes czyx";
    let scene = saved(&folder, input, "--mode composite,slice --slice z=3");
    assert_eq!([&scene["mode"], &scene["channels"][1]["mode"]], ["composite", "slice"]);
    folder.ok(&format!("render {input} -o moved.png --scene saved.json --slice z=5 --save-scene moved.json"));
    let moved: Value = serde_json::from_slice(&folder.read("moved.json")).unwrap();
    assert!(moved["mode"] == "composite" && moved["slice"]["point"][2] == 5.0);

    let scene = saved(&folder, input, "--iso 0.5 --colour-by 1 --window 2:3");
    let [surface, colouring] = [0, 1].map(|channel| &scene["channels"][channel]);
    assert!(surface["colour_by"] == 1 && surface["iso"] == json!([0.5]));
    assert!(colouring["visible"] == false && colouring["transfer"][0]["value"] == 2.0);
    for (flags, status, phrase) in [
        ("--mode mip,iso,slice", 2, "3 values, for 2 channel(s)"),
        ("--mode mip,iso --slice z", 2, "--mode iso,slice"),
        ("--colour-by T", 1, "`T`"),
        ("--hide 3", 2, "--segments"),
    ] {
        folder.fails(&format!("render {input} -o out.png {flags}"), status, &[phrase]);
    }
}
