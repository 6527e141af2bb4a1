//! A GPU that was chosen automatically and fails gives way to the CPU.

use crate::folder::Folder;
use ndarray::Array4;
use std::path::Path;
use std::process::Command;

/// Builds the loader of `drivers/failing_gpu.c` in `folder`.
pub fn install(folder: &Folder) {
    let found = Command::new("cc").arg("-print-file-name=libvulkan.so.1").output().unwrap().stdout;
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o"]).arg(folder.path("libvulkan.so.1"));
    cc.arg(format!("-DREAL_LOADER=\"{}\"", String::from_utf8(found).unwrap().trim()));
    cc.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/drivers/failing_gpu.c"));
    assert!(cc.status().unwrap().success());
}

/// Gives `command` a GPU with this `fault`. Those that are about submissions spare so many `sound` ones.
pub fn attach<'a>(command: &'a mut Command, folder: &Folder, fault: &str, sound: usize) -> &'a mut Command {
    let manifests =
        Path::new("/usr/share/vulkan/icd.d").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let lavapipe = manifests.filter(|path| path.to_string_lossy().contains("lvp_icd"));
    command
        .env("VK_ICD_FILENAMES", std::env::join_paths(lavapipe).unwrap())
        .env("LD_LIBRARY_PATH", folder.path(""));
    command.env("GPU_FAULT", fault).env("GPU_SOUND_SUBMISSIONS", sound.to_string())
}

#[test]
#[ignore = "needs lavapipe and a C compiler"]
fn every_kind_of_store_is_drawn_on_the_cpu_with_one_note() {
    let folder = Folder::with_ball(3);
    install(&folder);
    folder.ok("build ball.npy -o ball.tvp");
    let colours = Array4::from_shape_fn((9, 12, 20, 3), |(z, y, x, c)| (10 * x + [0, 4 * y, 5 * z][c]) as u8);
    ndarray_npy::write_npy(folder.path("colours.npy"), &colours).unwrap();
    folder.ok("build colours.npy -o ball.wvt");
    let faults = [
        ("device", 0, "no usable driver"),
        ("memory", 0, "out of memory"),
        ("pipeline", 0, "compiling a shader"),
        ("lost", 0, "was lost"),
        ("lost", 3, "was lost"),
        ("no-work", 0, "never ran"),
        ("no-work", 3, "never ran"),
        ("no-dispatch", 0, "never ran"),
    ];
    for store in ["ball.spt", "ball.tvp", "ball.wvt"] {
        // A short movie never starts the GPU, so these are the first frames of a long one.
        let short = format!("render {store} -o short.png --size 48x32");
        let output = attach(&mut folder.command(&short), &folder, "device", 0).output().unwrap();
        assert!(output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("CPU"));
        let render =
            |name: &str| format!("render {store} -o {name}%d.png --orbit 100000000 --frames :3 --size 48x32");
        folder.ok(&(render("cpu") + " --backend cpu"));
        let expected = folder.picture("cpu2.png").2;
        assert!(expected.iter().any(|&value| value > 50));
        for (fault, sound, cause) in faults {
            let output =
                attach(&mut folder.command(&render("auto")), &folder, fault, sound).output().unwrap();
            let printed = String::from_utf8_lossy(&output.stderr);
            let is_told_once = printed.matches("drawing on the CPU").count() == 1 && printed.contains(cause);
            assert!(output.status.success() && is_told_once, "{store}, {fault}: {printed}");
            assert!(folder.picture("auto2.png").2 == expected, "{store}, {fault}");
        }
        // A device that was asked for by name is not replaced.
        let mut named = folder.command(&(render("named") + " --backend vulkan"));
        let output = attach(&mut named, &folder, "no-dispatch", 0).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{store}");
        assert!(!folder.path("named0.png").exists());
    }
}
