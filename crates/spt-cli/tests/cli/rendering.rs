//! `spt render` and `spt demo`.

use crate::folder::*;

const SMALL: &str = "--size 96x64 --backend cpu";

#[test]
fn frames_are_named_by_step_or_else_counted() {
    let folder = Folder::with_ball(4);
    folder.ok(&format!("render ball.spt -o step_%02d.png --time 2:4 --orbit 100 {SMALL}"));
    folder.ok(&format!("render ball.spt -o turn_%d.png --time 3 --orbit 2 {SMALL}"));
    folder.ok(&format!("render ball.spt -o all.apng --time : {SMALL}"));
    let expected =
        ["all.apng", "ball.npy", "ball.spt", "step_02.png", "step_03.png", "turn_0.png", "turn_1.png"];
    assert_eq!(folder.names(), expected);
    let (frames, size, pixels) = folder.picture("all.apng");
    assert!((frames, size) == (4, (96, 64)) && pixels.iter().any(|&value| value > 100));
    assert_ne!(folder.picture("turn_0.png"), folder.picture("turn_1.png"));
}

#[test]
fn a_saved_scene_gives_the_same_picture_from_the_store_and_the_input() {
    let folder = Folder::with_ball(2);
    folder.ok(&format!("render ball.spt -o first.png --exact --save-scene scene.json {SMALL}"));
    folder.ok(&format!("render ball.spt -o again.png --exact --scene scene.json {SMALL}"));
    folder.ok(&format!("render ball.npy -o unbuilt.png --exact --scene scene.json {SMALL}"));
    let [first, again, unbuilt] =
        ["first.png", "again.png", "unbuilt.png"].map(|name| folder.picture(name).2);
    assert!(first == again && first.iter().zip(&unbuilt).all(|(a, b)| a.abs_diff(*b) <= 1));
    folder.write("scene.json", r#"{"camera": {"eye": [1, 2]}}"#);
    folder.fails("render ball.spt -o out.png --scene scene.json", 1, &["scene.json"]);
}

#[test]
fn stats_report_each_frame_in_every_order() {
    let folder = Folder::with_ball(4);
    folder.ok("build ball.npy -o paper.spt --metric variation --brick 8");
    for (store, order) in
        [("ball.spt", "cheapest"), ("paper.spt", "time-first"), ("paper.spt", "space-first")]
    {
        folder.ok(&format!("render {store} -o f%d.png --time 1:4 --tolerance 0.05 --order {order} --stats s.jsonl --size 400x300"));
        let stats = folder.stats("s.jsonl");
        assert_eq!(stats.iter().map(|frame| frame["time"].as_u64().unwrap()).collect::<Vec<_>>(), [1, 2, 3]);
        for frame in stats {
            assert!(frame["backend"].as_str().is_some_and(|name| !name.is_empty()));
            let number = |key: &str| frame[key].as_f64().unwrap();
            assert!(number("cut") == number("reused") + number("loaded") && number("ms") > 0.0, "{frame}");
            assert!(number("bytes_read") > 0.0 && number("error") <= 0.05, "{frame}");
        }
    }
}

#[test]
fn without_a_vulkan_driver_the_default_is_the_cpu_and_asking_for_one_is_an_error() {
    let folder = Folder::with_ball(1);
    for (backend, status) in [("", 0), ("--backend vulkan", 1)] {
        let mut command = folder.command(&format!("render ball.spt -o out.png --size 32x32 {backend}"));
        let output = command
            .env("VK_ICD_FILENAMES", "absent.json")
            .env("VK_DRIVER_FILES", "absent.json")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(status));
        assert_eq!(String::from_utf8_lossy(&output.stderr).contains("no GPU can be used"), status == 1);
    }
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn vulkan_draws_what_the_cpu_does() {
    let folder = Folder::with_ball(3);
    for backend in ["cpu", "vulkan"] {
        folder.ok(&format!(
            "render ball.spt -o {backend}%d.png --time : --size 160x120 --backend {backend} --gpu-memory 64M"
        ));
    }
    let [cpu, vulkan] = ["cpu2.png", "vulkan2.png"].map(|name| folder.picture(name).2);
    assert!(
        cpu.iter().any(|&value| value > 100) && cpu.iter().zip(&vulkan).all(|(a, b)| a.abs_diff(*b) <= 3)
    );
}

#[test]
fn the_demo_writes_an_animation_and_can_be_run_again() {
    let folder = Folder::new();
    (0..2).for_each(|_| drop(folder.ok("demo -o shown --width 24 --steps 5")));
    let (frames, _, pixels) = folder.picture("shown/smoke.apng");
    assert!(frames == 5 && pixels.iter().any(|&value| value > 100));
    folder.ok("verify shown/smoke.spt");
}
