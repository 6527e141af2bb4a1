//! Formats that are known and not read.

use crate::support::*;

#[track_caller]
fn assert_refused(path: &std::path::Path, words: [&str; 2]) {
    let message = refusal(path);
    assert_mentions(&message, &[words[0], words[1], "not supported"]);
    assert!(!message.contains("--raw"), "{message}");
}

#[test]
fn a_foreign_file_is_named_by_its_ending_or_its_content_with_a_way_forward() {
    let mut deltavision = vec![0; 1024];
    deltavision[..5].copy_from_slice(&[128, 0, 0, 0, 128]);
    deltavision[96..98].copy_from_slice(&[0xa0, 0xc0]);
    for (ending, head, words) in [
        ("czi", &b"ZISRAWFILE"[..], ["Zeiss CZI", "bioio"]),
        ("nd2", b"\xda\xce\xbe\x0a", ["Nikon ND2", "bioio"]),
        ("lif", b"\x70\0\0\0\x10\0\0\0\x2a\x05\0\0\0<\0", ["Leica LIF", "bioio"]),
        ("dv", &deltavision, ["DeltaVision", "bioio"]),
        ("grib2", b"GRIB\0\0\0\x02", ["GRIB", "cfgrib"]),
        ("fits", b"SIMPLE  =   T", ["FITS", "astropy can load for spt_volume.build"]),
        ("hierarchy", b"InitialCycleNumber = 0", ["Enzo", "yt"]),
    ] {
        let folder = Folder::new();
        assert_refused(&folder.put(&format!("a.{ending}"), "?"), words);
        assert_refused(folder.path(), words);
        for name in ["b", "b.dat", "b.mrc"] {
            assert_refused(&folder.put(name, head), words);
        }
    }
    assert_refused(&Folder::new().put("a", b"HTXA50 ECMF 011200\r\r\nGRIB\0\0\x40\x01"), ["GRIB", "cfgrib"]);
}

#[test]
fn a_foreign_folder_is_named_by_what_is_in_it() {
    for (names, words) in [
        (&["attributes.json", "0/0/0"][..], ["N5", "tensorstore"]),
        (&["Header", "Level_0/Cell_H"], ["AMReX", "yt"]),
        (&["DD0001", "DD0001.hierarchy", "DD0001.cpu0000"], ["Enzo", "yt"]),
        (&["info_00001.txt", "amr_00001.out00001"], ["RAMSES", "yt"]),
        (&["info", "8_8_40/0-64_0-64_0-64"], ["precomputed", "tensorstore"]),
    ] {
        let folder = Folder::new();
        names.iter().for_each(|name| drop(folder.put(name, "?")));
        assert_refused(folder.path(), words);
    }
}
