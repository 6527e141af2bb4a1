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
        (
            "--slice z --tint red --gamma 0.5 --background white",
            "/channels/0/transfer/0/rgb",
            json!([1.0, 1.0, 1.0]),
        ),
        ("--draft", "/defaults/draft", json!(true)),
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
        ("--labels --dpi 72", "/annotations/axes", json!(true)),
        ("--labels=triad --background none --samples 2 --opacity 0.5", "/opacity/0", json!(0.5)),
        ("--shadows --light 30,-10", "/light/elevation_degrees", json!(-10.0)),
        ("--light -x --clip-corner=20,17,9 --iso 0.5", "/caps", json!(true)),
        ("--clip-corner --caps=no", "/clip/corner/point/0", json!(34.5)),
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
        ("--gamma 20", 1, "from 0.1 to 10"),
        ("--live-encoder", 1, "not built"),
        ("--slice z=20", 1, "0:20"),
        ("--slice z --mode mip", 2, "--mode"),
        ("--clip :,:,:71", 1, "--clip x"),
        ("--channels 1", 1, "the channels are 0"),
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

const ORBIT: &str = r#"{"key_frames": [{"frame": 0}, {"frame": 4, "camera": {"orbit_degrees": 90}}]}"#;

#[test]
fn a_camera_move_that_outlasts_the_steps_holds_the_last() {
    let folder = Folder::with_ball(3);
    folder.write("way.json", ORBIT);
    let render = "render ball.spt --scene way.json --size 40x30 --exact";
    folder.ok(&format!("{render} --time 1: --stats stats.json -o movie_%d.png"));
    let lines = String::from_utf8(folder.read("stats.json")).unwrap();
    let steps = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["time"].clone());
    assert_eq!(steps.collect::<Vec<_>>(), [1, 2, 2, 2, 2]);
    assert!(folder.read("movie_4.png") != folder.read("movie_5.png"));
}

#[test]
fn a_saved_scene_gives_its_picture_with_no_other_flag() {
    let folder = Folder::with_ball(3);
    folder.ok("render ball.spt --time 2 --size 50x40 --tolerance 20% --save-scene saved.json -o first.png");
    folder.ok("render ball.spt --scene saved.json -o again.png");
    assert!(folder.read("first.png") == folder.read("again.png"));

    // The viewer saves key frames beside the camera of its picture.
    let mut scene: Value = serde_json::from_slice(&folder.read("saved.json")).unwrap();
    scene["key_frames"] = json!([{"frame": 0, "camera": {"zoom": 2}}, {"frame": 9, "camera": {"zoom": 3}}]);
    folder.write("keys.json", scene.to_string());
    folder.ok("render ball.spt --scene keys.json -o keys.png");
    assert!(folder.read("first.png") == folder.read("keys.png"));

    folder.ok("render ball.spt --size 50x40 --mode mip --save-scene mip.json -o mip.png");
    folder.ok("render ball.spt --scene mip.json --mode iso -o iso.png");
    folder.ok("render ball.spt --scene mip.json --mode iso --shading -o lit.png");
    assert!(folder.read("iso.png") == folder.read("lit.png"));
}

#[test]
fn a_saved_movie_gives_each_of_its_frames_again() {
    let folder = Folder::with_ball(1);
    let first = json!({"frame": 0, "camera": {"from": [1, 1, 1], "target": [20, 17, 9]}});
    let last = json!({"frame": 2, "camera": {"from": [0, 1, 0], "target": [30, 17, 9]}});
    folder.write("way.json", json!({"key_frames": [first, last]}).to_string());
    for (flags, again) in [("--radius 8", ""), ("--orbit 3", "--orbit 3")] {
        folder.ok(&format!(
            "render ball.spt --scene way.json --size 50x40 {flags} --save-scene saved.json -o a.apng"
        ));
        folder.ok(&format!("render ball.spt --scene saved.json {again} -o b.apng"));
        assert!(folder.read("a.apng") == folder.read("b.apng"), "{flags}");
    }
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
        let decoded = decode
            .arg("-i")
            .arg(folder.path(name))
            .args("-f rawvideo -pix_fmt rgb24 -".split(' '))
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&decoded.stderr).contains("bt709/bt709/iec61966-2-1"), "{name}");
        let frames = decoded.stdout;
        assert_eq!(frames.len(), 4 * 92 * 72 * 3, "{name}");
        assert!(
            frames.iter().zip(&folder.picture("first.png").2[..30]).all(|(a, b)| a.abs_diff(*b) <= 4),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs Vulkan"]
fn a_long_movie_on_vulkan_has_the_pictures_of_its_stills() {
    let folder = Folder::with_ball(26);
    let render = "render ball.npy --size 40x30 --backend vulkan";
    folder.ok(&format!("{render} --time : --save-scene saved.json -o movie_%d.png"));
    folder.ok(&format!("{render} --scene saved.json --time 6 -o still.png"));
    assert!(folder.read("movie_6.png") == folder.read("still.png"));
    folder.ok(&format!("{render} --scene saved.json --time 4:7 --live-encoder -o encoded_%d.png"));
    let [encoded, still] = ["encoded_6.png", "still.png"].map(|name| folder.picture(name).2);
    assert!(encoded.iter().zip(&still).all(|(a, b)| a.abs_diff(*b) <= 4));
}
