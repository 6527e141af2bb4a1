//! The flags for scenes, and movies.

use crate::folder::Folder;
use serde_json::{Value, json};

fn saved(folder: &Folder, flags: &str) -> Value {
    folder.ok(&format!("render ball.spt -o flags.png --size 90x70 --save-scene saved.json {flags}"));
    folder.ok("render ball.spt -o file.png --size 90x70 --scene saved.json");
    assert!(folder.read("flags.png") == folder.read("file.png"), "{flags}");
    serde_json::from_slice(&folder.read("saved.json")).unwrap()
}

#[test]
fn each_flag_gives_a_scene_that_draws_the_same() {
    let folder = Folder::with_ball(1);
    folder.write("blue.json", r#"[{"ColorSpace": "RGB", "RGBPoints": [0, 0, 0, 0, 5, 0, 0, 1]}]"#);
    for (flags, pointer, expected) in [
        ("--mode mip --window -1:2", "/channels/0/transfer/0/value", json!(-1.0)),
        ("--cmap grey_r --log", "/channels/0/transfer/0/rgb", json!([1.0, 1.0, 1.0])),
        ("--colour-map blue.json --levels 3", "/channels/0/transfer/0/rgb", json!([0.0, 0.0, 0.0])),
        ("--iso 0.25,0.5 --tint red", "/channels/0/iso", json!([0.25, 0.5])),
        ("--slice y=7 --nearest", "/slice/point/1", json!(7.0)),
        ("--slice 1,1,0@20,17,9", "/slice/normal", json!([1.0, 1.0, 0.0])),
        ("--view -x --ortho --zoom 2", "/camera/eye/1", json!(17.5)),
        ("--clip :,10:,:-5 --shading=no", "/clip/x", json!([0, 65])),
        ("--clip-plane -z=4", "/clip/plane/normal/2", json!(-1.0)),
        ("--radius 9@20,17,9 --background white", "/camera/target", json!([20.0, 17.0, 9.0])),
        ("--labels --title $(x)", "/annotations/title", json!("$(x)")),
        ("--labels=cut,time", "/annotations/outline", json!(false)),
    ] {
        assert_eq!(saved(&folder, flags).pointer(pointer), Some(&expected), "{flags}");
    }
}

#[test]
fn flags_that_do_not_fit_are_refused_by_name() {
    let folder = Folder::with_ball(2);
    for (flags, status, phrase) in [
        ("--cmap jet", 1, "viridis"),
        ("--cmap absent.json", 1, "absent.json"),
        ("--window 0:1,0:2", 2, "--window has 2 values"),
        ("--window 0:1 --log", 1, "positive on a log scale"),
        ("--slice z=20", 1, "0:20"),
        ("--slice z --mode mip", 2, "--mode"),
        ("--clip :,:,:71", 1, "--clip x"),
        ("--channels 1", 1, "0:1"),
        ("--opacity-from brightness", 2, "colour volume"),
        ("--view up", 2, "direction"),
        ("--frames 1", 1, "--frames"),
    ] {
        folder.fails(&format!("render ball.spt -o out.png {flags}"), status, &[phrase]);
    }
    folder.fails("render ball.spt -o out.mp4 --time : --part 1/2", 2, &["numbered PNG"]);
    assert_eq!(folder.names(), ["ball.npy", "ball.spt"]);
}

#[test]
fn jobs_that_share_a_movie_make_the_frames_of_one() {
    let folder = Folder::with_ball(6);
    folder.write(
        "way.json",
        r#"{"key_frames": [{"frame": 0}, {"frame": 4, "camera": {"zoom": 2, "from": [1, 0, 1]}}]}"#,
    );
    let movie = "render ball.spt --time 1: --orbit 20 --scene way.json --size 60x40 --labels --tolerance 5%";
    folder.ok(&format!("{movie} -o whole_%d.png"));
    ["--frames :1", "--frames 1: --part 2/2", "--frames 1: --part 1/2"]
        .iter()
        .for_each(|share| drop(folder.ok(&format!("{movie} -o share_%d.png {share}"))));
    assert!(
        (1..6).all(
            |step| folder.read(&format!("whole_{step}.png")) == folder.read(&format!("share_{step}.png"))
        )
    );
    folder.ok("render ball.spt --scene way.json --size 60x40 -o way.apng");
    assert_eq!(folder.picture("way.apng").0, 5);
}

#[test]
fn a_video_with_no_ffmpeg_is_refused_and_leaves_nothing() {
    let folder = Folder::with_ball(2);
    let output = folder.command("render ball.spt --time : -o out.mp4").env("PATH", "").output().unwrap();
    assert!(
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("needs ffmpeg")
    );
    assert_eq!(folder.names(), ["ball.npy", "ball.spt"]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn a_video_of_any_size_and_name_has_every_frame_in_its_colours() {
    let folder = Folder::with_ball(4);
    folder.ok("render ball.spt --size 91x71 --background 204080 -o first.png");
    for name in ["-y;pipe:1.mp4", "b.webm", "c.MKV", "d.mov"] {
        folder.ok(&format!("render ball.spt --time : --size 91x71 --background 204080 --output={name}"));
        let mut decode = std::process::Command::new("ffmpeg");
        let frames = decode
            .arg("-i")
            .arg(folder.path(name))
            .args("-f rawvideo -pix_fmt rgb24 -".split(' '))
            .output()
            .unwrap()
            .stdout;
        assert_eq!(frames.len(), 4 * 92 * 72 * 3, "{name}");
        assert!(
            frames.iter().zip(&folder.picture("first.png").2[..30]).all(|(a, b)| a.abs_diff(*b) <= 4),
            "{name}"
        );
    }
}
