//! `--memory`.

use crate::folder::*;
use ndarray::Array4;

#[test]
fn a_budget_that_is_too_small_says_what_is_needed() {
    let folder = Folder::with_ball(1);
    folder.fails("info ball.spt --memory 1M", 1, &["--memory", "needs"]);
    folder.fails("render ball.spt -o out.apng --size 8000x8000 --memory 40M", 1, &["--memory", "MiB"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_memory_that_is_advised_is_the_least_that_works_and_is_kept_to() {
    let folder = Folder::new();
    folder.save(
        "big.npy",
        &Array4::from_shape_fn((2, 100, 200, 200), |(t, z, y, x)| ((t + z * y + x) % 97) as f32 / 7.0),
    );
    ndarray_npy::write_npy(
        folder.path("rgb.npy"),
        &Array4::from_shape_fn((40, 300, 300, 3), |(z, y, x, c)| (z + y * c + x) as u8),
    )
    .unwrap();
    let mut refusals = 0;
    for (output, input) in [("a.spt", "big.npy"), ("a.tvp", "big.npy"), ("a.wvt", "rgb.npy")] {
        let uses = [
            "verify {}",
            "export {} -o out.npy --force",
            "export {} -o out.zarr --force",
            "render {} -o out.png --size 1200x900 --mode slice --backend cpu",
        ];
        for command in [format!("build {input} -o {output}")]
            .into_iter()
            .chain(uses.map(|line| line.replace("{}", output)))
        {
            let (mut memory, mut tries) = (1, 0);
            let peak = loop {
                let (peak, said) = watch(&folder, &format!("{command} --threads 2 --memory {memory}M"));
                let Err(said) = said else { break peak };
                let advice =
                    said.trim_end().strip_suffix('M').and_then(|said| said.rsplit_once("try --memory "));
                (memory, tries, refusals) =
                    (advice.expect(&said).1.parse().unwrap(), tries + 1, refusals + 1);
                assert!(tries == 1, "spt {command}: {said}");
            };
            if tries > 0 {
                let less = format!("{command} --threads 2 --memory {}M", memory - 1);
                folder.fails(&less, 1, &[&format!("try --memory {memory}M")]);
            }
            assert!(peak <= memory && memory < 400, "spt {command} took {peak} of {memory} MiB");
        }
    }
    assert_eq!(refusals, 15);
}

/// The most that the command was seen to have resident, in MiB, and its message if it failed. The kernel
/// keeps the high-water mark between looks.
#[cfg(target_os = "linux")]
fn watch(folder: &Folder, arguments: &str) -> (u64, Result<(), String>) {
    use std::process::Stdio;
    let (mut child, mut peak) =
        (folder.command(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap(), 0);
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let mark = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        // Until the child has become `spt`, its mark is this process's.
        peak = peak.max(mark.filter(|_| status.starts_with("Name:\tspt\n")).unwrap_or(0u64));
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    let output = child.wait_with_output().unwrap();
    (
        peak.div_ceil(1024),
        output.status.success().then_some(()).ok_or(String::from_utf8(output.stderr).unwrap()),
    )
}

#[test]
#[cfg(target_os = "linux")]
fn every_command_stays_inside_a_budget_smaller_than_one_step() {
    let folder = Folder::new();
    let noise = |(t, z, y, x): (usize, usize, usize, usize)| {
        ((t + 7 * z + 131 * y + 977 * x) * 2_654_435_761 % 65_521) as f32 / 7.0
    };
    // A step has 82 MiB.
    folder.save("big.npy", &Array4::from_shape_fn((2, 80, 520, 520), noise));
    let commands =
        ["build big.npy -o big.spt", "export big.spt -o out.npy", "verify big.spt", "info big.npy --json"];
    let pictures = ["big.spt", "big.npy"]
        .map(|path| format!("render {path} -o f%d.png --time : --exact --size 200x200 --backend cpu"));
    for command in commands.into_iter().chain(pictures.iter().map(String::as_str)) {
        let (peak, outcome) = watch(&folder, &format!("{command} --memory 80M"));
        outcome.unwrap();
        assert!((1..=80).contains(&peak), "spt {command} took {peak} MiB");
    }
    assert!(folder.load::<f32>("out.npy") == folder.load::<f32>("big.npy"));
}
