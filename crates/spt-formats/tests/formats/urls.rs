//! Inputs on a server on loopback.

use crate::archives::{members, zip};
use crate::server::Server;
use crate::support::*;
use serde_json::json;
use spt_core::{Region, Source, SourceExt, Voxels};
use std::collections::HashSet;
use std::path::PathBuf;

#[track_caller]
fn assert_reads_as_local(url: &str, local: PathBuf) {
    let local = open(local);
    let remote = open(url);
    assert_eq!((remote.format(), remote.info()), (local.format(), local.info()), "{url}");
    assert_eq!(values(&remote), values(&local), "{url}");
}

#[test]
fn every_format_reads_from_a_server_as_from_a_disk() {
    let folder = Folder::new();
    let server = Server::of_folder(folder.path());
    let array = counting::<u16>([2, 3, 40, 150, 1]);
    let mut names = vec!["a.npy", "a.nrrd", "a.tif", "a.nc", "a.zarr", "a.pvd"];
    names.iter().for_each(|name| drop(folder.export(name, source(array.clone()))));
    crate::zarr::image(&folder, "nested", "/", |[_, step, ..]| step < 4);
    for (name, bytes) in [
        ("a.ozx", zip(&members(&folder.join("a.zarr"), ""), false)),
        ("shards.zip", zip(&members(&fixture("shards.zarr"), ""), false)),
        ("a.npz", zip(&[("a.npy".into(), std::fs::read(folder.join("a.npy")).unwrap())], true)),
        ("a.nii.gz", gzip(&nifti(&[2, 2, 2], &[7; 8]))),
        (
            "a.nhdr",
            b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nencoding: raw\ndata file: the data.raw\n"
                .into(),
        ),
        ("no-ending", std::fs::read(folder.join("a.tif")).unwrap()),
    ] {
        folder.put(name, bytes);
        names.push(name);
    }
    folder.put("the data.raw", [3; 8]);
    for name in names.into_iter().chain(["a.zarr/", "a.zarr/1", "nested"]) {
        assert_reads_as_local(&server.url(name), folder.join(name));
    }
    let server = Server::of_folder(&fixture(""));
    for name in ["shards.zarr", "lzw.tif", "zlib.vti", "baseline.jpg"] {
        assert_reads_as_local(&server.url(name), fixture(name));
    }
}

#[test]
fn credentials_go_with_every_request_and_into_no_message() {
    let folder = Folder::new();
    let server = Server::of_folder(folder.path());
    let store = folder.export("a.zarr", source(counting::<u8>([2, 2, 3, 4, 1])));
    let url = format!("http://ann:hush@{}/a.zarr?key=hush", server.host);
    assert_reads_as_local(&url, store.clone());
    let has_both = |head: &str| head.contains("?key=hush") && head.contains("authorization: basic");
    assert!(server.take_requests().iter().all(|request| has_both(&request.head)));

    std::fs::write(store.join("0/c/0/0/0/0"), "damaged").unwrap();
    let input = open(&url);
    let absent = refusal(url.replace("a.zarr", "b.zarr"));
    assert_mentions(&absent, &["b.zarr", "404"]);
    let damaged = try_values(&input).unwrap_err();
    assert_mentions(&damaged, &[&server.url("a.zarr/0/c/0/0/0/0")]);
    assert!(!format!("{absent} {damaged} {input:?} {:?}", input.files()).contains("hush"));
}

#[test]
fn a_header_on_a_server_names_no_local_file() {
    let folder = Folder::new();
    let data = folder.put("private.raw", [3; 8]);
    let header = format!(
        "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nencoding: raw\ndata file: {}\n",
        data.display()
    );
    let server = Server::new(move |path| (path == "a.nhdr").then(|| header.clone().into()));
    assert_mentions(&refusal(server.url("a.nhdr")), &["missing"]);
}

#[test]
fn a_missing_chunk_is_fill_but_a_forbidden_one_is_an_error() {
    let folder = Folder::new();
    let server = Server::of_folder(folder.path());
    let dense = crate::zarr::image(&folder, "dense.zarr", "/", |_| true);
    let sparse = crate::zarr::image(&folder, "sparse.zarr", "/", |[_, step, ..]| step != 2);
    server.set(|settings| settings.ignores_ranges = true);
    assert_reads_as_local(&server.url("sparse.zarr"), sparse);
    server.set(|settings| settings.forbids_missing = true);
    assert_reads_as_local(&server.url("dense.zarr"), dense);
    assert_mentions(&try_values(&open(server.url("sparse.zarr"))).unwrap_err(), &["sparse.zarr/0/2", "403"]);
}

#[test]
fn a_group_is_found_by_its_consolidated_metadata_or_else_by_name() {
    let folder = Folder::new();
    let server = Server::of_folder(folder.path());
    folder.put("a.zarr/.zgroup", r#"{"zarr_format": 2}"#);
    for (name, dimensions, bytes) in
        [("heat", &["z", "y", "x"][..], &[5; 27][..]), ("z", &["z"], &[0, 10, 50])]
    {
        let shape = vec![3; dimensions.len()];
        let array = json!({"zarr_format": 2, "shape": shape, "chunks": shape, "dtype": "|u1", "compressor": null,
                           "filters": null, "fill_value": null, "order": "C"});
        folder.put(&format!("a.zarr/{name}/.zarray"), array.to_string());
        folder.put(&format!("a.zarr/{name}/.zattrs"), json!({"_ARRAY_DIMENSIONS": dimensions}).to_string());
        folder.put(&format!("a.zarr/{name}/{}", vec!["0"; shape.len()].join(".")), bytes);
    }
    let local = open(folder.join("a.zarr"));
    assert_eq!(local.info().axes[0].coordinates.at(2), 50.0);
    assert_mentions(&refusal(server.url("a.zarr")), &["--var"]);
    let named = open_with(server.url("a.zarr"), |options| options.variable = Some("heat".into())).unwrap();
    assert_eq!(named.info(), local.info());
    folder.put("a.zarr/.zmetadata", r#"{"metadata": {".zgroup": {}, "heat/.zarray": {}, "z/.zarray": {}}}"#);
    assert_reads_as_local(&server.url("a.zarr"), folder.join("a.zarr"));
}

#[test]
fn what_changes_on_the_server_is_named() {
    let folder = Folder::new();
    let server = Server::of_folder(folder.path());
    for longer in [0, 1] {
        let file = |value, more: usize| npy("|u1", false, &[4, 256, 256], &vec![value; (1 << 18) + more]);
        folder.put("a.npy", file(1, 0));
        let input = open(server.url("a.npy"));
        folder.put("a.npy", file(2, longer));
        assert_mentions(&try_values(&input).unwrap_err(), &["a.npy", "changed"]);
    }
    // A chunk has no earlier tag to compare with, but it has a date.
    let dated = |second: u8| {
        format!(
            "Date: Sun, 06 Nov 1994 08:49:{second} GMT\r\nLast-Modified: Sun, 06 Nov 1994 08:49:{second} GMT\r\n"
        )
    };
    crate::zarr::image(&folder, "a.zarr", ".", |_| true);
    server.set(|settings| settings.headers = dated(10));
    let input = open(server.url("a.zarr"));
    server.set(|settings| settings.headers = dated(20));
    assert_mentions(&try_values(&input).unwrap_err(), &["a.zarr/0/0.0.0.0.0", "changed"]);
}

/// Reads all of `url` in `boxes` on one thread, with no hints.
fn read_on_one_thread(url: &str, boxes: [usize; 3]) {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let input = open(url);
        let mut voxels = Voxels::zeros(input.info().sample_type, [0; 3]);
        for region in Region::whole(input.info().shape).tiles(boxes) {
            input.read_into(0, 0, region, &mut voxels).unwrap();
        }
    });
}

#[test]
fn one_thread_keeps_many_chunks_on_their_way_and_fetches_each_once() {
    let array = json!({"zarr_format": 2, "shape": [256, 64, 64], "chunks": [4, 32, 32], "dtype": "|u1", "fill_value": 0,
                       "compressor": null, "filters": null, "order": "C", "dimension_separator": "."});
    let server = Server::new(move |path| match path.strip_prefix("a.zarr/")? {
        ".zarray" => Some(array.to_string().into()),
        key => key.starts_with(char::is_numeric).then(|| vec![1; 4 * 32 * 32]),
    });
    server.set(|settings| settings.in_rounds = true);
    read_on_one_thread(&server.url("a.zarr"), [4, 64, 64]);
    let requests = server.take_requests();
    let paths: HashSet<_> = requests.iter().map(|request| &request.path).collect();
    assert_eq!((requests.len(), paths.len()), (4 + 256, 4 + 256));
    // The 64 reads would each take one.
    let round_trips = server.take_round_trips();
    assert!(round_trips <= 14, "{round_trips}");
}

/// A picture that takes several passes reads bricks in no order, and each overlaps the next.
#[test]
fn chunks_that_the_memory_cannot_hold_are_still_fetched_once() {
    let array = json!({"zarr_format": 2, "shape": [128, 512, 512], "chunks": [64, 64, 64], "dtype": "|u1", "fill_value": 0,
                       "compressor": null, "filters": null, "order": "C", "dimension_separator": "."});
    let value = |index: [usize; 3]| (index[0] * 64 + index[1] * 8 + index[2]) as u8;
    let server = Server::new(move |path| match path.strip_prefix("a.zarr/")? {
        ".zarray" => Some(array.to_string().into()),
        key => {
            let index: Vec<usize> = key.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
            Some(vec![value(index.try_into().ok()?); 1 << 18])
        }
    });
    let input = open_with(server.url("a.zarr"), |options| options.memory = 12 << 20).unwrap();
    assert!(input.hints().is_remote && input.working_memory() < input.info().step_bytes() / 2);
    server.take_requests();
    let whole = input.info().region();
    let bricks = Vec::from_iter(whole.tiles([32; 3]));
    for brick in (0..bricks.len()).map(|i| bricks[i * 389 % bricks.len()]) {
        let region = Region { end: brick.end.map(|end| end + 1), ..brick }.intersection(&whole);
        let voxels = input.read_array::<u8>(0, 0, region).unwrap();
        assert_eq!(voxels.first(), Some(&value(region.start.map(|i| i / 64))));
        assert_eq!(voxels.last(), Some(&value(region.end.map(|end| (end - 1) / 64))));
    }
    assert_eq!(server.take_requests().len(), 128);
}

#[test]
fn a_stream_is_fetched_ahead_of_its_decoder() {
    let noise = Vec::from_iter((0..8 << 20).map(|i: usize| ((i * i) >> 9) as u8));
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    std::io::Write::write_all(&mut encoder, &nifti(&[256, 256, 128], &noise)).unwrap();
    let file = encoder.finish().unwrap();
    let size = file.len();
    let server = Server::new(move |_| Some(file.clone()));
    server.set(|settings| settings.in_rounds = true);
    read_on_one_thread(&server.url("a.nii.gz"), [1, 256, 256]);
    let sent: usize = server.take_requests().iter().map(|request| request.bytes_sent).sum();
    // The decoder's 128 reads would each take one.
    let round_trips = server.take_round_trips();
    assert!(round_trips <= 16 && sent < size + size / 20, "{round_trips} round trips, {sent} bytes");
}
