//! Commands for the user to copy to a shell.

use spt_volume::{DataSet, Region};
use std::path::Path;

/// Each word is quoted, so that a file's name stays a name.
fn command(verb: &str, volume: &[String], flags: &[&str]) -> String {
    let words =
        ["spt", verb].into_iter().chain(volume.iter().map(String::as_str)).chain(flags.iter().copied());
    shlex::Quoter::new().allow_nul(true).join(words).expect("every byte is allowed")
}

pub(crate) fn export(volume: &[String], step: usize, Region { start, end }: Region) -> String {
    let region = [0, 1, 2].map(|axis| format!("{}:{}", start[axis], end[axis])).join(",");
    command("export", volume, &["--time", &step.to_string(), "--region", &region, "-o", "region.npy"])
}

pub(crate) fn render(volume: &[String], scene: &Path, flags: &[String], extension: &str) -> String {
    let scene = scene.to_string_lossy();
    let output = format!("again.{extension}");
    let flags = flags.iter().map(String::as_str);
    command(
        "render",
        volume,
        &["--scene", &scene, "-o", &output].into_iter().chain(flags).collect::<Vec<_>>(),
    )
}

/// The arguments that open a `volume`, with the variables of `data_set` in place of their own.
pub(crate) fn with_variables(volume: &[String], data_set: &DataSet) -> Vec<String> {
    let is_replaced =
        |word: &&String| ["--var=", "--derive=", "--segments="].iter().any(|flag| word.starts_with(flag));
    let lists = [("var", &data_set.variables), ("segments", &data_set.segments)];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    let chosen = lists.map(|(flag, names)| format!("--{flag}={}", names.join(",")));
    let derived = data_set.derive.iter().map(|derivation| format!("--derive={derivation}"));
    volume.iter().filter(|word| !is_replaced(word)).cloned().chain(chosen).chain(derived).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_gets_back_the_words() {
        let name = "it's $(a) run; 1.spt".to_owned();
        let words =
            shlex::split(&export(std::slice::from_ref(&name), 3, Region::new(1..2, 0..30, 5..9))).unwrap();
        assert_eq!(
            words,
            ["spt", "export", &name, "--time", "3", "--region", "1:2,0:30,5:9", "-o", "region.npy"]
        );
    }
}
