//! Large files and damaged files, under an allocator that counts. The tests take turns.
#![cfg(feature = "all")]

mod support;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use spt_core::{Region, Source, SourceExt, Voxels};
use spt_formats::Input;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use support::*;

#[global_allocator]
static ALLOCATOR: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

const BUDGET: u64 = 16 << 20;

fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The result of `work`, and the most bytes that it held.
fn measured<T>(work: impl FnOnce() -> T) -> (T, u64) {
    ALLOCATOR.reset_peak_usage();
    let before = ALLOCATOR.current_usage();
    let result = work();
    (result, ALLOCATOR.peak_usage().saturating_sub(before) as u64)
}

/// Reads all of a file of bytes, inside the memory that it claims to need, and returns the last voxel.
fn read_through(path: &Path, shape: [usize; 3]) -> u8 {
    let mut buffer = Voxels::zeros(spt_core::SampleType::U8, [1, 1, 4 << 20]);
    let (claimed, held) = measured(|| {
        let input = open_with(path, |o| o.memory = BUDGET).unwrap();
        assert_eq!(input.info().shape, shape);
        Region::whole(shape).runs(4 << 20).for_each(|run| input.read_into(0, 0, run, &mut buffer).unwrap());
        input.working_memory()
    });
    assert!(held <= claimed && claimed <= BUDGET, "{} held {held} and claimed {claimed}", path.display());
    buffer.bytes()[buffer.bytes().len() - 1]
}

#[test]
fn an_imagej_stack_of_300_mib_with_one_directory_is_read_whole_in_bounded_memory() {
    use std::io::{Seek, SeekFrom, Write};
    let (_turn, folder) = (alone(), Folder::new());
    let path = folder.put("big.tif", tiff_header([1024; 2], "ImageJ=1.54\nimages=300\nslices=300\n", &[]));
    let mut file = std::fs::File::options().write(true).open(&path).unwrap();
    file.seek(SeekFrom::End((300 << 20) - 1)).and_then(|_| file.write_all(&[42])).unwrap();
    assert_eq!(read_through(&path, [300, 1024, 1024]), 42);
}

#[test]
fn compressed_files_larger_than_the_budget_are_read_inside_it() {
    let (_turn, folder, voxels) = (alone(), Folder::new(), vec![7; 24 << 20]);
    assert_eq!(
        read_through(&folder.put("a.nii.gz", gzip(&nifti(&[1024, 1024, 24], &voxels))), [24, 1024, 1024]),
        7
    );
    assert_eq!(
        read_through(
            &folder.put("a.png", png([4096, 6144], png::ColorType::Grayscale, &voxels)),
            [1, 4096, 6144]
        ),
        7
    );
    let array = ndarray::Array5::from_shape_vec((1, 1536, 128, 128, 1), voxels).unwrap();
    assert_eq!(read_through(&folder.export("a.zarr", source(array)), [1536, 128, 128]), 7);
}

#[test]
fn a_series_keeps_little_more_than_the_names_of_its_files() {
    const FILES: u64 = 4000;
    let _turn = alone();
    let folder = Folder::new();
    let model = folder.put("model", npy("|u1", false, &[2, 2, 2], &[0; 8]));
    std::fs::create_dir(folder.join("run")).unwrap();
    let name = |step: u64| folder.join(&format!("run/step_{step:04}.npy"));
    (0..FILES).for_each(|step| std::fs::hard_link(&model, name(step)).unwrap());
    let names = FILES * name(0).as_os_str().len() as u64;
    let before = ALLOCATOR.current_usage();
    let (input, peak) = measured(|| open(folder.join("run")));
    let kept = ALLOCATOR.current_usage().saturating_sub(before) as u64;
    assert_eq!(input.info().steps as u64, FILES);
    assert!(kept <= names + 100 * FILES && kept <= input.working_memory(), "{kept} beside {names}");
    assert!(peak <= 2 * names + 250 * FILES, "{peak} beside {names}");
}

/// A sound file of every format: what to open, its variable, and the file to damage.
fn sound_files(folder: &Folder) -> Vec<(PathBuf, Option<&'static str>, PathBuf)> {
    let mut paths = Vec::from(text_samples().map(|(name, text)| folder.put(&format!("text_{name}"), text)));
    for name in ["a.npy", "a.nc", "a.nrrd", "a.ome.tif", "a.vti", "a.vtr"] {
        let volume = source(counting::<u16>([1, 3, 4, 5, 2])).describe(|info| info.affine[0][3] = 2.0);
        paths.push(folder.export(name, volume.unwrap()));
    }
    let bytes: Vec<u8> = (0..120).collect();
    let header = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 6 5 4\nencoding: gzip\n\n";
    let imagej = tiff_header([5, 6], "ImageJ=1.54\nimages=4\nchannels=2\nslices=2\nunit=\\u00B5m\n", &[]);
    paths.push(folder.put("gzip.nrrd", [header.as_bytes(), &gzip(&bytes)].concat()));
    paths.push(folder.put("imagej.tif", [&imagej[..], &bytes].concat()));
    paths.push(folder.put("a.nii", nifti(&[5, 4, 3, 2], &bytes)));
    paths.push(folder.put("a.nii.gz", gzip(&nifti(&[5, 4, 3, 2], &bytes))));
    paths.push(folder.put("a.png", png([5, 8], png::ColorType::Rgb, &bytes)));
    for entry in fixture("").read_dir().unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        paths.push(folder.put(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap()));
    }
    paths.retain(|path| !path.ends_with("wide.jpg"));
    paths.sort();
    let variable = |path: &Path| path.to_str().unwrap().contains("conventions").then_some("packed");
    let mut files: Vec<_> = paths.into_iter().map(|path| (path.clone(), variable(&path), path)).collect();
    for part in ["zarr.json", "c/0/0/0/0"] {
        let path = folder
            .put(&format!("shards.zarr/{part}"), std::fs::read(fixture("shards.zarr").join(part)).unwrap());
        files.push((folder.join("shards.zarr"), None, path));
    }
    let [image, index] =
        ["a.zarr", "a.pvd"].map(|name| folder.export(name, source(counting::<u16>([2, 3, 4, 5, 2]))));
    files.extend(
        ["zarr.json", "0/zarr.json", "0/c/0/0/0/0/0"].map(|part| (image.clone(), None, image.join(part))),
    );
    files.push((index.clone(), None, index));
    files
}

fn open_small(path: &Path, variable: Option<&str>) -> Result<Input, String> {
    open_with(path, |o| (o.memory, o.variable) = (BUDGET, variable.map(Into::into)))
}

#[test]
fn a_truncated_file_is_refused_by_name_or_loses_nothing() {
    let (_turn, folder) = (alone(), Folder::new());
    for (path, variable, victim) in sound_files(&folder) {
        let (whole, read) = (std::fs::read(&victim).unwrap(), || try_values(&open_small(&path, variable)?));
        let expected = format!("{:?}", read().unwrap().as_slice());
        // Text cannot tell that its very last number was cut short.
        let end = whole.len() - if path.to_str().unwrap().contains("text_") { 3 } else { 0 };
        for len in (0..end).step_by(whole.len() / 100 + 1).chain(end - 12..end) {
            std::fs::write(&victim, &whole[..len]).unwrap();
            match read() {
                Ok(found) => assert!(
                    format!("{:?}", found.as_slice()) == expected,
                    "{} cut to {len}",
                    victim.display()
                ),
                Err(message) => {
                    assert_mentions(&message, &[path.file_name().unwrap().to_str().unwrap()]);
                    assert!(!message.contains("gave up"), "{} cut to {len}", victim.display());
                }
            }
        }
        std::fs::write(&victim, whole).unwrap();
    }
}

fn damage(bytes: &mut Vec<u8>, random: &mut TestRng) {
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    for _ in 0..=below(3) {
        let at = below(bytes.len());
        match (below(5), bytes[at]) {
            (0 | 1, b'0'..=b'9') => drop(bytes.splice(
                at..=at,
                ["0", "-1", "99999", "4294967296", "9223372036854775807"][below(5)].bytes(),
            )),
            (0, _) => bytes[at..].iter_mut().take(1 << below(4)).for_each(|byte| *byte = 0xff),
            (1, _) => bytes[at] = 0,
            (2, _) => bytes[at] ^= 1 << below(8),
            _ => bytes[at] = below(256) as u8,
        }
    }
}

#[test]
fn a_damaged_file_never_panics_or_takes_much_memory() {
    static PANICS: AtomicUsize = AtomicUsize::new(0);
    let (_turn, folder) = (alone(), Folder::new());
    // Panics inside other crates become errors, so only the hook sees them.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        PANICS.fetch_add(1, Ordering::Relaxed);
        report(panic);
    }));
    let rounds = std::env::var("SPT_DAMAGE_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap());
    let (mut random, mut faults) = (TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]), Vec::new());
    let mut files = sound_files(&folder);
    // These may also be cut short, and then give their whole steps.
    let copy = |name: &str| folder.put(name, std::fs::read(fixture(name)).unwrap());
    let stacks =
        ["scanimage.tif", "micromanager.tif", "a.tif"].map(|name| copy(&format!("microscopes/{name}")));
    files.push((stacks[2].clone(), None, copy("microscopes/NDTiff.index")));
    files.extend(stacks.map(|path| (path.clone(), None, path)));
    for (path, variable, victim) in files {
        let whole = std::fs::read(&victim).unwrap();
        for round in 0..rounds {
            let mut bytes = whole.clone();
            damage(&mut bytes, &mut random);
            std::fs::write(&victim, bytes).unwrap();
            let (_, held) = measured(|| {
                let input = open_small(&path, variable)?;
                let info = input.info().clone();
                let last = Region { start: info.shape.map(|len| len.saturating_sub(20)), end: info.shape };
                read(&input, 0, 0, Region::whole(last.shape()))?;
                read(&input, info.steps - 1, info.channels.len() - 1, last)
            });
            if PANICS.swap(0, Ordering::Relaxed) > 0 || held > 8 * BUDGET {
                faults.push(format!("{} in round {round}, holding {held} bytes", victim.display()));
            }
        }
        std::fs::write(&victim, whole).unwrap();
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
