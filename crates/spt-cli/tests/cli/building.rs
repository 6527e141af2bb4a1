//! `spt build`, `info` and `verify`.

use crate::folder::*;
use ndarray::s;
use serde_json::json;

#[test]
fn a_store_describes_itself_as_its_input_does() {
    let folder = Folder::with_ball(3);
    let (input, store) = (folder.info("ball.npy"), folder.info("ball.spt"));
    assert_eq!(
        (&store["shape"], &store["dtype"], &store["missing"]),
        (&json!([3, 20, 36, 70, 1]), &json!("float32"), &json!(0))
    );
    assert_eq!(store["max"], json!(f64::from(ball(3).fold(0.0, |a: f32, &b| a.max(b)))));
    assert!(
        ["shape", "dtype", "min", "max", "missing", "spacing", "bounds"]
            .iter()
            .all(|key| input[key] == store[key])
    );
    assert!(folder.ok("info ball.spt").contains("3 step(s) of 70 x 36 x 20"));
    assert!(folder.ok("verify ball.spt").contains("intact"));
}

#[test]
fn repeating_a_build_is_free_and_any_other_needs_force() {
    let folder = Folder::with_ball(2);
    let bytes = folder.read("ball.spt");
    assert!(folder.ok("build ball.npy -o ball.spt --threads 1").contains("added 0 step(s)"));
    folder.fails("build ball.npy -o ball.spt --max-error 1%", 1, &["ball.spt", "--force"]);
    folder.fails("build ball.spt -o ball.spt --force", 1, &["would change the input"]);
    assert_eq!(folder.read("ball.spt"), bytes);
    folder.ok("build ball.npy -o ball.spt --max-error 1% --force");
    assert!(folder.read("ball.spt").len() < bytes.len() / 5);
}

#[test]
fn a_truncated_input_fails_by_name_and_leaves_the_old_store() {
    let folder = Folder::with_ball(2);
    let (input, store) = (folder.read("ball.npy"), folder.read("ball.spt"));
    for len in [0, 5, 60, input.len() - 1] {
        folder.write("cut.npy", &input[..len]);
        folder.fails("build cut.npy -o ball.spt --force", 1, &["cut.npy"]);
    }
    assert_eq!(
        (folder.read("ball.spt"), folder.names()),
        (store, ["ball.npy", "ball.spt", "cut.npy"].map(String::from).into())
    );
}

#[test]
fn a_damaged_store_fails_by_name_in_every_command() {
    let folder = Folder::with_ball(2);
    let mut store = folder.read("ball.spt");
    folder.write("cut.spt", &store[..store.len() / 2]);
    folder.write("other.spt", "not a store");
    store[1600] ^= 0x10;
    folder.write("flipped.spt", store);
    for (name, cause) in [
        ("cut.spt", "truncated"),
        ("other.spt", "not a .spt file"),
        ("flipped.spt", "corrupt"),
        ("absent.spt", ""),
    ] {
        for command in [
            "verify {}",
            "export {} -o out.npy --force",
            "render {} -o out.png --exact --size 64x64 --backend cpu",
        ] {
            folder.fails(&command.replace("{}", name), 1, &[name, cause]);
        }
    }
    folder.fails("verify flipped.spt", 1, &["steps 0:1, channel 0, region 0:20,0:32,0:32"]);
    assert!(folder.names().iter().all(|name| !name.starts_with("out") && !name.starts_with('.')));
}

#[test]
fn appending_takes_only_the_files_that_are_new() {
    let (folder, all) = (Folder::new(), ball(5));
    for (name, steps) in [("a1.npy", 0..2), ("a2.npy", 2..3), ("a3.npy", 3..5)] {
        folder.save(name, &all.slice(s![steps, .., .., ..]).to_owned());
    }
    folder.ok("build a1.npy -o run.spt --append");
    assert!(folder.ok("build a1.npy a2.npy -o run.spt --append").contains("skipped 2 step(s)"));
    assert!(folder.ok("build a1.npy a2.npy a3.npy -o run.spt --append").contains("added 2 step(s)"));
    assert!(folder.ok("build a2.npy -o run.spt --append").contains("added 0 step(s)"));
    folder.fails("build a3.npy -o run.spt --append --max-error 0.1", 1, &["run.spt", "max error of 0"]);
    folder.fails("build a3.npy -o run.spt --append --region :5,:,:", 1, &["run.spt", "70 x 36 x 5"]);
    folder.ok("export run.spt -o all.npy");
    assert_eq!(folder.load::<f32>("all.npy"), all.into_dyn());
}

#[test]
fn a_part_of_an_input_keeps_its_place() {
    let folder = Folder::with_ball(3);
    folder.ok("build ball.npy -o part.spt --time 1: --region 2:10,:,-30: --spacing 2,2,2");
    assert_eq!(
        folder.info("part.spt")["bounds"],
        json!({"min": [80.0, 0.0, 4.0], "max": [138.0, 70.0, 18.0]})
    );
    folder.ok("export part.spt -o part.npy");
    assert_eq!(folder.load::<f32>("part.npy"), ball(3).slice(s![1.., 2..10, .., 40..]).into_dyn());
}

#[test]
fn bad_usage_ends_with_status_2() {
    let folder = Folder::with_ball(2);
    let mistakes = [
        "build ball.npy",
        "build ball.npy -o out.zip",
        "build ball.npy -o out.spt --max-error=-1",
        "build ball.npy -o out.spt --brick 30",
        "build ball.npy -o out.spt --memory lots",
        "export ball.spt -o out.txt",
        "export ball.spt -o out.npy --region 1:2",
        "render ball.spt -o out.png --time 0:2",
        "render ball.spt -o out.png --orbit 3",
        "render ball.spt -o out.png --exact --tolerance 1%",
        "render ball.spt -o out.gif",
    ];
    mistakes.iter().for_each(|arguments| folder.fails(arguments, 2, &["error"]));
    assert_eq!(folder.names(), ["ball.npy", "ball.spt"]);
}

#[test]
fn a_bound_does_not_enlarge_a_store_of_few_values() {
    let folder = Folder::new();
    let phase = |(z, y, x): (usize, usize, usize)| [0u8, 128, 255][(z * z / 40 + y * x / 90 + x / 7) % 3];
    ndarray_npy::write_npy(folder.path("phases.npy"), &ndarray::Array3::from_shape_fn((33, 65, 65), phase))
        .unwrap();
    for kind in ["spt", "tvp"] {
        folder.ok(&format!("build phases.npy --axes zyx -o exact.{kind}"));
        folder.ok(&format!("build phases.npy --axes zyx -o bounded.{kind} --max-error 2"));
        let [exact, bounded] = ["exact", "bounded"].map(|name| folder.read(&format!("{name}.{kind}")).len());
        assert!(bounded <= exact + exact / 20, "{kind}: {bounded} bytes against {exact}");
    }
}

#[test]
fn a_step_too_large_for_a_stream_points_to_an_spt() {
    let folder = Folder::new();
    std::fs::File::create(folder.path("a.raw")).unwrap().set_len(1 << 27).unwrap();
    folder.fails("build a.raw --raw 512x512x512:u8 -o a.tvp --memory 256M", 1, &["an .spt", "try --memory"]);
}

#[test]
fn info_lists_the_variables_of_a_file_that_has_several() {
    let folder = Folder::new();
    let array = r#"{"zarr_format": 2, "shape": [2, 3, 4], "chunks": [2, 3, 4], "dtype": "<f4", "fill_value": 0,
                    "compressor": null, "filters": null, "order": "C"}"#;
    for name in ["cold", "warm"] {
        std::fs::create_dir_all(folder.path(&format!("two.zarr/{name}"))).unwrap();
        std::fs::write(folder.path(&format!("two.zarr/{name}/.zarray")), array).unwrap();
    }
    std::fs::write(folder.path("two.zarr/.zgroup"), r#"{"zarr_format": 2}"#).unwrap();
    let printed = folder.ok("info two.zarr");
    assert!(printed.contains("offers     cold") && printed.contains("offers     warm"), "{printed}");
    folder.fails("info two.zarr --json", 1, &["several variables"]);
}

#[test]
fn a_lossy_build_gives_its_bound_and_warns_of_a_stuck_pixel() {
    let folder = Folder::new();
    let mut counts = ndarray::Array4::from_shape_fn((1, 10, 20, 30), |(_, z, y, x)| (100 + z + y + x) as f32);
    folder.save("clean.npy", &counts);
    counts[[0, 5, 5, 5]] = 65_100.0;
    folder.save("stuck.npy", &counts);
    for kind in ["spt", "tvp"] {
        let clean = folder.ok(&format!("build clean.npy -o clean.{kind} --max-error 1%"));
        assert!(clean.contains("max error 0.57\n") && !clean.contains("warning"), "{clean}");
        let stuck = folder.ok(&format!("build stuck.npy -o stuck.{kind} --max-error 1%"));
        assert!(stuck.contains("max error 650.0\n") && stuck.contains("flattens most"), "{stuck}");
    }
    let noise =
        ndarray::Array4::from_shape_fn((8, 20, 30, 3), |(z, y, x, c)| ((z * y + x * x + c) % 7) as u8);
    ndarray_npy::write_npy(folder.path("colour.npy"), &noise).unwrap();
    let tree = folder.ok("build colour.npy --axes zyxc -o colour.wvt --psnr 45");
    assert!(tree.contains("max error") && !tree.contains("warning"), "{tree}");
}

#[test]
fn a_tree_just_meets_its_psnr_and_appends_keep_it() {
    let folder = Folder::new();
    let source = ball(3);
    folder.save("ball.npy", &source);
    folder.ok("build ball.npy -o a.spt --psnr 50");
    folder.ok("export a.spt -o out.npy");
    let range = f64::from(source.fold(f32::MIN, |a, &b| a.max(b)) - source.fold(f32::MAX, |a, &b| a.min(b)));
    let errors = (folder.load::<f32>("out.npy") - source).mapv(f64::from);
    let psnr = 10.0 * (range * range / errors.pow2().mean().unwrap()).log10();
    assert!((50.0..51.0).contains(&psnr), "{psnr} dB");
    folder.ok("build ball.npy -o a.spt --append --psnr 50");
    folder.fails("build ball.npy -o a.spt --append --psnr 40", 1, &["max error"]);
}

#[test]
fn a_bound_from_noise_is_measured_said_and_kept() {
    let folder = Folder::new();
    // The sum of twelve even draws is nearly normal, with a deviation of 1.
    let mut state = 1u64;
    let mut draw = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 40) as f32 / (1 << 24) as f32 - 0.5
    };
    let noisy = ball(2).mapv(|value| 100.0 * value + 4.0 * (0..12).map(|_| draw()).sum::<f32>());
    folder.save("noisy.npy", &noisy);
    for (store, flag, share) in [("a.spt", "noise", 0.5), ("a.tvp", "noise:0.25", 0.25)] {
        let said = folder.ok(&format!("build noisy.npy -o {store} --max-error {flag}"));
        let noise: f64 =
            said.split_once("of its noise of ").expect(&said).1.lines().next().unwrap().parse().unwrap();
        assert!((3.7..4.3).contains(&noise), "{said}");
        folder.ok(&format!("export {store} -o out.npy --force"));
        let worst =
            (folder.load::<f32>("out.npy") - &noisy).fold(0f32, |worst, error| worst.max(error.abs()));
        assert!((0.9..1.000_01).contains(&(f64::from(worst) / (share * noise))), "{worst} for {said}");
        folder.ok(&format!("build noisy.npy -o {store} --append --max-error {flag}"));
        folder.fails(&format!("build noisy.npy -o {store} --append --max-error noise:2"), 1, &[store]);
    }
    folder.save("flat.npy", &ball(1).mapv(|value| f32::from(value > 0.5)));
    assert!(folder.ok("build flat.npy -o flat.spt --max-error noise").contains("no noise was found"));
    folder.fails("build noisy.npy -o b.spt --max-error noise:1%", 2, &["noise:0.25"]);
    folder.fails("build noisy.npy -o b.wvt --max-error noise", 2, &["--max-error noise"]);
    folder.fails("export a.spt -o b.npy --tolerance noise", 2, &["noise"]);
}

#[test]
fn a_psnr_holds_at_the_ends_of_f64() {
    for scale in [1e-320, 1.79e308] {
        let folder = Folder::new();
        let wave = ndarray::Array3::from_shape_fn((8, 9, 10), |(z, y, x)| ((z * y + x) as f64 / 7.0).sin());
        ndarray_npy::write_npy(folder.path("a.npy"), &(&wave * scale)).unwrap();
        for kind in ["spt", "tvp"] {
            folder.ok(&format!("build a.npy -o a.{kind} --psnr 60"));
            folder.ok(&format!("export a.{kind} -o out.npy --force"));
            let errors = folder.load::<f64>("out.npy") / scale - &wave * scale / scale;
            assert!(errors.powi(2).mean().unwrap().sqrt() <= 2e-3, "{scale} as {kind}");
        }
    }
}
