//! A folder to run the command in.

use ndarray::{Array4, ArrayD};
use ndarray_npy::{ReadableElement, read_npy, write_npy};
use serde_json::Value;
use std::path::PathBuf;
use std::process::{Command, Output};

pub struct Folder(tempfile::TempDir);

/// A ball that moves along x, on a gentle slope.
pub fn ball(steps: usize) -> Array4<f32> {
    Array4::from_shape_fn((steps, 20, 36, 70), |(t, z, y, x)| {
        let offsets = [z as f32 - 9.5, y as f32 - 17.5, x as f32 - 20.0 - 5.0 * t as f32];
        (-offsets.iter().map(|offset| offset * offset).sum::<f32>() / 50.0).exp() + x as f32 / 7000.0
    })
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder with `ball.npy`, and its store `ball.spt`.
    pub fn with_ball(steps: usize) -> Self {
        let folder = Self::new();
        folder.save("ball.npy", &ball(steps));
        folder.ok("build ball.npy -o ball.spt");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn save(&self, name: &str, array: &Array4<f32>) {
        write_npy(self.path(name), array).unwrap();
    }

    pub fn load<T: ReadableElement>(&self, name: &str) -> ArrayD<T> {
        read_npy(self.path(name)).unwrap()
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spt"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    fn run(&self, arguments: &str, status: i32) -> [String; 2] {
        let Output { status: found, stdout, stderr } = self.command(arguments).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(found.code(), Some(status), "spt {arguments}\n{stderr}");
        [stdout, stderr]
    }

    /// Runs a command that must succeed, and returns all that it printed.
    pub fn ok(&self, arguments: &str) -> String {
        self.run(arguments, 0).concat()
    }

    /// Runs a command that must end with `status`, and print each of `phrases`.
    pub fn fails(&self, arguments: &str, status: i32, phrases: &[&str]) {
        let printed = self.run(arguments, status).concat();
        assert!(phrases.iter().all(|phrase| printed.contains(phrase)), "spt {arguments}\n{printed}");
    }

    pub fn info(&self, path: &str) -> Value {
        serde_json::from_str(&self.run(&format!("info {path} --json"), 0)[0]).unwrap()
    }

    pub fn stats(&self, name: &str) -> Vec<Value> {
        serde_json::Deserializer::from_slice(&self.read(name)).into_iter().map(Result::unwrap).collect()
    }

    /// The frame count, size and first pixels of a PNG file.
    pub fn picture(&self, name: &str) -> (u32, (u32, u32), Vec<u8>) {
        let mut reader = png::Decoder::new(std::io::Cursor::new(self.read(name))).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut pixels).unwrap();
        (
            reader.info().animation_control.map_or(1, |control| control.num_frames),
            reader.info().size(),
            pixels,
        )
    }
}
