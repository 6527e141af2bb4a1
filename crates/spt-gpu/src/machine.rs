//! Telling whether there is a GPU, without the cost of asking a driver.

use std::path::Path;

/// Whether this machine is known to have a GPU, with or without a driver. No driver is loaded to find out.
pub fn has_gpu() -> bool {
    cfg!(target_os = "macos") || (cfg!(target_os = "linux") && has_gpu_node(Path::new("/dev")))
}

fn has_gpu_node(devices: &Path) -> bool {
    const NODES: [&str; 5] = ["nvidiactl", "dxg", "mali0", "kgsl-3d0", "nvgpu"];
    let renders = |entries: std::fs::ReadDir| {
        let names: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
        let has = |prefix: &str| names.iter().any(|name| name.to_string_lossy().starts_with(prefix));
        // A server's management chip has a card, and nothing to render with.
        has("renderD") || !has("card")
    };
    devices.join("dri").read_dir().is_ok_and(renders) || NODES.iter().any(|node| devices.join(node).exists())
}

#[cfg(test)]
mod tests {
    use super::has_gpu_node;

    #[test]
    fn a_card_that_only_displays_is_no_gpu() {
        let cases: [(&[&str], bool); 4] = [
            (&[], false),
            (&["dri/card0"], false),
            (&["dri/card0", "dri/renderD128"], true),
            (&["nvidiactl"], true),
        ];
        for (nodes, expected) in cases {
            let devices = tempfile::tempdir().unwrap();
            nodes.iter().for_each(|node| std::fs::create_dir_all(devices.path().join(node)).unwrap());
            assert_eq!(has_gpu_node(devices.path()), expected, "{nodes:?}");
        }
    }
}
