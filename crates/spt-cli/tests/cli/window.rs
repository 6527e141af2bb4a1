//! The real window, on a virtual display.

use crate::folder::{Folder, ball};
use crate::process::{Running, wait_until};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

/// The window fills the screen. The picture is at its left, under the toolbar, and a slice's is less high.
const SCREEN: [usize; 2] = [800, 480];
const PICTURE: [usize; 2] = [480, 383];
const SLICE: [usize; 2] = [480, 357];
const TOOLBAR: usize = 35;

struct Window<'a> {
    folder: &'a Folder,
    display: String,
    saved: usize,
    _viewer: Running,
    _screen: Running,
}

impl<'a> Window<'a> {
    fn open(folder: &'a Folder, arguments: &str) -> Self {
        Self::open_with(folder, arguments, |_| {})
    }

    fn open_with(folder: &'a Folder, arguments: &str, edit: impl FnOnce(&mut Command)) -> Self {
        let size = format!("{}x{}", SCREEN[0], SCREEN[1]);
        let mut xvfb = Command::new("Xvfb");
        xvfb.args(["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", &format!("{size}x24"), "-fbdir"])
            .arg(folder.path(""));
        let mut screen = Running::start(xvfb.stdout(Stdio::piped()));
        let display =
            format!(":{}", BufReader::new(screen.0.stdout.take().unwrap()).lines().next().unwrap().unwrap());
        let mut view = folder.command(&format!("view {arguments} --size {size}"));
        // With no driver's manifest, there is no Vulkan.
        view.env("DISPLAY", &display)
            .env_remove("WAYLAND_DISPLAY")
            .env("WINIT_X11_SCALE_FACTOR", "1")
            .env("VK_ICD_FILENAMES", "none");
        edit(&mut view);
        let window = Self { folder, display, saved: 0, _viewer: Running::start(&mut view), _screen: screen };
        window.act("search --sync --name ball.spt windowfocus --sync");
        window
    }

    fn act(&self, commands: &str) {
        assert!(
            Command::new("xdotool")
                .args(commands.split_whitespace())
                .env("DISPLAY", &self.display)
                .status()
                .unwrap()
                .success()
        );
    }

    /// The RGB of a `size` of the screen at the left of the row `top`. Its buffer ends with its BGRX pixels.
    fn pixels(&self, top: usize, [width, height]: [usize; 2]) -> Vec<u8> {
        let buffer = self.folder.read("Xvfb_screen0");
        let rows =
            buffer[buffer.len() - 4 * SCREEN[0] * SCREEN[1]..].chunks(4 * SCREEN[0]).skip(top).take(height);
        rows.flat_map(|row| row[..4 * width].chunks(4))
            .flat_map(|pixel| [pixel[2], pixel[1], pixel[0]])
            .collect()
    }

    /// Does `commands`, and waits for the screen to show something for it.
    fn change(&self, commands: &str) {
        let before = self.pixels(0, SCREEN);
        self.act(commands);
        wait_until(commands, || self.pixels(0, SCREEN) != before);
    }

    fn drag(&self, [x, y]: [usize; 2], [to_x, to_y]: [usize; 2]) {
        self.act(&format!(
            "mousemove {x} {y} sleep 0.3 mousedown 1 sleep 0.3 mousemove {} {} sleep 0.3",
            x.midpoint(to_x),
            y.midpoint(to_y)
        ));
        self.change(&format!("mousemove {to_x} {to_y}"));
        self.act("sleep 0.3 mouseup 1 sleep 0.3");
    }

    /// Waits until the window shows what `spt render` makes with these `flags`.
    fn wait_for(&self, flags: &str) {
        self.folder.ok(&format!("render ball.spt -o expected.png {flags}"));
        let (_, (width, height), expected) = self.folder.picture("expected.png");
        wait_until(&format!("it shows {flags}"), || {
            self.pixels(TOOLBAR, [width as usize, height as usize])
                .iter()
                .zip(&expected)
                .all(|(a, b)| a.abs_diff(*b) <= 2)
        });
    }

    /// Saves the view, which `spt render` must make again from its scene alone, and returns that scene.
    fn save(&mut self) -> Value {
        self.saved += 1;
        let name = format!("ball_view_{:03}", self.saved);
        // Ctrl is let go first, which must not leave S to move the camera.
        self.act("keydown ctrl keydown s keyup ctrl sleep 0.3 keyup s");
        wait_until("the picture is saved", || self.folder.path(&format!("{name}.png")).exists());
        self.wait_for(&format!("--scene {name}.json"));
        assert!(self.folder.read("expected.png") == self.folder.read(&format!("{name}.png")));
        serde_json::from_slice(&self.folder.read(&format!("{name}.json"))).unwrap()
    }
}

#[test]
#[ignore = "needs Xvfb, xdotool and OpenGL"]
fn a_user_opens_scrubs_edits_and_saves() {
    let folder = Folder::with_ball(9);
    let (mut window, size) =
        (Window::open(&folder, "ball.spt"), format!("--labels --size {}x{}", PICTURE[0], PICTURE[1]));
    window.wait_for(&size);
    let first = window.save();

    window.change("key Right Right");
    window.wait_for(&format!("{size} --time 2"));
    window.drag([200, 436], [560, 436]);
    window.wait_for(&format!("{size} --time 8"));

    // The volume is turned, and the lower opacities are wiped out.
    window.drag([200, 200], [260, 240]);
    window.drag([495, 222], [600, 222]);
    let edited = window.save();
    assert_eq!(edited["defaults"], json!({"time": 8, "size": PICTURE}));
    assert!(edited["camera"]["eye"][2].as_f64() > first["camera"]["eye"][2].as_f64());
    let clear_below = |scene: &Value| {
        scene["channels"][0]["transfer"]
            .as_array()
            .unwrap()
            .iter()
            .find(|point| point["opacity"].as_f64() > Some(1e-4))
            .unwrap()["value"]
            .as_f64()
    };
    assert!(clear_below(&first) < Some(0.1) && clear_below(&edited) > Some(0.3));

    // At the last step, it stays at the last as the store grows.
    folder.save("more.npy", &ball(2));
    folder.ok("build more.npy -o ball.spt --append");
    window.wait_for("--scene ball_view_002.json --time 10");
}

#[test]
#[ignore = "needs Xvfb, xdotool and OpenGL"]
fn a_user_slices_types_a_limit_plays_and_opens_another_file() {
    let folder = Folder::with_ball(3);
    let mut window = Window::open(&folder, "ball.spt --mode mip --window 0:2");
    let flags = format!("--labels --size {}x{}", SLICE[0], SLICE[1]);
    window.wait_for(&format!("--labels --mode mip --window 0:2 --size {}x{}", PICTURE[0], PICTURE[1]));
    window.change("key 4");
    window.act("mousemove 58 405 sleep 0.3 click 1 sleep 0.5 key 1 2 Return sleep 0.3");
    window.wait_for(&format!("{flags} --window 0:2 --slice z=12"));
    window.act("key Up");
    window.wait_for(&format!("{flags} --window 0:2 --slice z=13"));

    window.act("mousemove 600 254 sleep 0.3 click 1 sleep 0.5 key --delay 100 0 period 5 Return sleep 0.3");
    window.wait_for(&format!("{flags} --window 0:0.5 --slice z=13"));
    let paused = window.pixels(TOOLBAR, SLICE);
    window.act("key space");
    wait_until("it plays", || window.pixels(TOOLBAR, SLICE) != paused);
    window.act("key space sleep 0.3 key End");
    window.wait_for(&format!("{flags} --window 0:0.5 --slice z=13 --time 2"));
    assert_eq!(window.save()["mode"], "slice");

    folder.save("other.npy", &ball(1));
    window.change("key ctrl+o");
    window.act("sleep 0.5 type other.npy");
    window.act("key Return search --sync --name other.npy");
}

#[cfg(feature = "shader-paths")]
#[test]
#[ignore = "needs Xvfb, xdotool, OpenGL, lavapipe and a C compiler"]
fn the_window_goes_on_when_its_gpu_fails() {
    let folder = Folder::with_ball(2);
    crate::failing_gpu::install(&folder);
    for fault in ["memory", "lost"] {
        let window = Window::open_with(&folder, "ball.spt --slice z=12", |view| {
            crate::failing_gpu::attach(view, &folder, fault, 0);
        });
        window.wait_for(&format!("--slice z=12 --labels --size {}x{}", SLICE[0], SLICE[1]));
    }
}

#[test]
fn with_no_display_there_is_a_message() {
    let folder = Folder::with_ball(1);
    let output = folder.command("view ball.spt").env_clear().output().unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("cannot open a window")
    );
}
