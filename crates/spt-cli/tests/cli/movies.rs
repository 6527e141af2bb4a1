//! Which step each frame of a movie shows, and what key frames change.

use crate::figures::{drawn, largest_difference, pixels};
use crate::folder::{Folder, ball};
use ndarray::{Axis, s};
use serde_json::json;

fn steps_shown(folder: &Folder, flags: &str) -> Vec<u64> {
    folder.ok(&format!("render ball.spt --size 8x8 --stats stats.json -o movie.apng {flags}"));
    folder.stats("stats.json").iter().map(|frame| frame["time"].as_u64().unwrap()).collect()
}

#[test]
fn a_movie_has_any_length_over_any_steps() {
    let folder = Folder::with_ball(7);
    let times = json!([{"frame": 1, "time": 6}, {"frame": 3, "time": 2}, {"frame": 5, "time": 2}]);
    folder.write("back.json", json!({"key_frames": times}).to_string());
    for (flags, steps) in [
        ("--time 1::2", &[1, 3, 5][..]),
        ("--time :3 --length 6", &[0, 0, 1, 1, 2, 2]),
        ("--time ::6 --length 4", &[0, 0, 6, 6]),
        ("--length 3", &[0, 3, 6]),
        ("--time 4 --length 2 --blend", &[4, 4]),
        ("--time 1:3 --length 4 --blend", &[1, 1, 2, 2]),
        ("--time : --length 14 --frames 11:13", &[5, 6]),
        ("--scene back.json", &[6, 6, 4, 2, 2, 2]),
        ("--scene back.json --time 1", &[1; 6]),
    ] {
        assert_eq!(steps_shown(&folder, flags), steps, "{flags}");
    }
    folder.ok("render ball.spt --size 8x8 --time 2::3 -o step_%d.png");
    folder.ok("render ball.spt --size 8x8 --time 2: --length 2 -o frame_%d.png");
    let pictures: Vec<_> = folder.names().into_iter().filter(|name| name.ends_with(".png")).collect();
    assert_eq!(pictures, ["frame_0.png", "frame_1.png", "step_2.png", "step_5.png"]);

    folder.write("late.json", json!({"key_frames": [{"frame": 0, "time": 6.5}]}).to_string());
    folder.fails("render ball.spt --scene late.json -o none.png", 1, &["6:8", "0:7"]);
    folder.fails("render ball.spt --time ::0 -o none.apng", 2, &["stride"]);
    folder.fails("render ball.spt --length 99999999999 -o none.apng", 1, &["limit"]);
}

#[test]
fn a_blended_frame_is_the_picture_of_the_blended_values() {
    let folder = Folder::with_ball(3);
    folder.ok("build ball.npy -o ball.tvp");
    let steps = ball(3);
    let between = &steps.slice(s![0, .., .., ..]) * 0.75 + &steps.slice(s![2, .., .., ..]) * 0.25;
    folder.save("between.npy", &between.insert_axis(Axis(0)));
    let truth = drawn(&folder, "between.npy --size 60x40 --exact --shading=no --save-scene look.json");
    for input in ["ball.npy", "ball.spt", "ball.tvp"] {
        folder.ok(&format!("render {input} --scene look.json --time ::2 --length 5 --blend -o blend_%d.png"));
        assert!(largest_difference(&pixels(&folder, "blend_1.png"), &truth) <= 1, "{input}");
        assert!(largest_difference(&pixels(&folder, "blend_0.png"), &truth) > 20, "{input}");
        assert!(
            pixels(&folder, "blend_4.png") == drawn(&folder, &format!("{input} --scene look.json --time 2"))
        );
    }
}

#[test]
fn clips_slices_and_opacities_pass_steadily_between_key_frames() {
    let folder = Folder::with_ball(1);
    let plane = |index: usize| json!({"plane": {"axis": "y", "index": index}});
    for (mode, field, [first, last], midway) in [
        ("composite", "clip", [json!({"x": [0, 70]}), json!({"x": [0, 10]})], "--clip :,:,:40"),
        ("composite", "clip", [plane(10), plane(20)], "--clip-plane y=15"),
        ("composite", "clip", [json!({}), plane(34)], "--clip-plane y=17"),
        ("composite", "opacity", [json!(1), json!([0.2])], "--opacity 0.6"),
        ("slice", "slice", [json!({"index": 2}), json!({"coordinate": 8})], "--slice z=5"),
    ] {
        let keys = json!([{"frame": 0, field: first}, {"frame": 2, field: last}]);
        folder.write("keys.json", json!({"mode": mode, "key_frames": keys}).to_string());
        folder.ok("render ball.spt --size 60x40 --scene keys.json --save-scene saved.json -o key_%d.png");
        folder.ok("render ball.spt --scene saved.json -o again_%d.png");
        let middle = pixels(&folder, "key_1.png");
        assert!(largest_difference(&middle, &pixels(&folder, "again_1.png")) <= 1, "{midway}");
        assert!(largest_difference(&middle, &pixels(&folder, "key_2.png")) > 9, "{midway}");
        // The saved camera and colours hold still.
        let still = drawn(&folder, &format!("ball.spt --scene saved.json {midway}"));
        assert!(largest_difference(&middle, &still) <= 1, "{midway}");
    }
}
