//! `--memory`.

use crate::folder::*;
use ndarray::Array4;

#[test]
fn a_budget_that_is_too_small_says_what_is_needed() {
    let folder = Folder::with_ball(1);
    folder.fails("info ball.spt --memory 1M", 1, &["--memory", "needs"]);
    folder.fails("render ball.spt -o out.apng --size 8000x8000 --memory 40M", 1, &["--memory", "MiB"]);
}

/// The most that the command was seen to have resident. The kernel keeps the high-water mark between looks.
#[cfg(target_os = "linux")]
fn peak_mebibytes(folder: &Folder, arguments: &str) -> u64 {
    let (mut child, mut peak) =
        (folder.command(arguments).stdout(std::process::Stdio::null()).spawn().unwrap(), 0);
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let mark = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        // Until the child has become `spt`, its mark is this process's.
        peak = peak.max(mark.filter(|_| status.starts_with("Name:\tspt\n")).unwrap_or(0u64));
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "spt {arguments}");
    peak.div_ceil(1024)
}

#[test]
#[cfg(target_os = "linux")]
fn every_command_stays_inside_a_budget_smaller_than_one_step() {
    let folder = Folder::new();
    let noise = |(t, z, y, x): (usize, usize, usize, usize)| {
        ((t + 7 * z + 131 * y + 977 * x) * 2_654_435_761 % 65_521) as f32 / 7.0
    };
    folder.save("big.npy", &Array4::from_shape_fn((2, 70, 520, 520), noise));
    let commands =
        ["build big.npy -o big.spt", "export big.spt -o out.npy", "verify big.spt", "info big.npy --json"];
    let pictures = ["big.spt", "big.npy"]
        .map(|path| format!("render {path} -o f%d.png --time : --exact --size 200x200 --backend cpu"));
    for command in commands.into_iter().chain(pictures.iter().map(String::as_str)) {
        let peak = peak_mebibytes(&folder, &format!("{command} --memory 64M"));
        assert!((1..=64).contains(&peak), "spt {command} took {peak} MiB");
    }
    assert!(folder.load::<f32>("out.npy") == folder.load::<f32>("big.npy"));
}
