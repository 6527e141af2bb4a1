//! Repeats the SPT paper's Tables 2, 3 and 4 on generated data, and plots bytes read against tolerance.
//!
//! Usage: `paper PLOT.svg`. The tables are printed as Markdown.

use ndarray::{Array4, Axis, s};
use spt_benches::{ORDERS, Panel, Waves, play, plot, timed};
use spt_volume::build::BuildOptions;
use spt_volume::build::variation::{VariationScan, brute_force};
use spt_volume::core::{ArraySource, BrickSource, CutOrder, Octree, TimeSpan};
use spt_volume::demo::Plume;
use spt_volume::store::{Metric, Store};
use spt_volume::{Source, SourceExt, Tolerance, no_progress};
use std::collections::HashSet;
use std::path::Path;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const STEPS: usize = 32;
/// The paper's simplified grids are 17³.
const BRICK_CELLS: usize = 16;
const MEMORY: u64 = 64 << 20;

struct Data {
    name: &'static str,
    voxels: Array4<f32>,
    /// Under the variation metric, and under the bound metric.
    stores: Vec<Store>,
    range: f64,
}

fn generate(name: &'static str, source: impl Source) -> Outcome<Data> {
    let (region, [z, y, x]) = (source.info().region(), source.info().shape);
    let mut voxels = Array4::zeros((0, z, y, x));
    for step in 0..STEPS {
        voxels.push(Axis(0), source.read_array(step, 0, region)?.view())?;
    }
    let range = spt_volume::core::ValueRange::of(voxels.as_slice().ok_or("not contiguous")?, None).width();
    Ok(Data { name, voxels, stores: Vec::new(), range })
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1}", bytes as f64 / 1e6)
}

/// The bytes of the leaves of single steps, and of all other bricks.
fn brick_bytes(store: &Store) -> Outcome<[u64; 2]> {
    let (mut bytes, mut counted) = ([0; 2], HashSet::new());
    for span in (0..STEPS).flat_map(TimeSpan::ending_at) {
        for node in (0..store.octree().node_count()).map(|ordinal| store.octree().node_at(ordinal)) {
            let info = store.node(0, span, node)?;
            for (content, size) in info
                .refinement
                .map(|layer| (layer.content, layer.bytes))
                .into_iter()
                .chain([(info.content, info.bytes)])
            {
                bytes[usize::from(span.level > 0 || node.level > 0)] +=
                    size * u64::from(counted.insert(content));
            }
        }
    }
    Ok(bytes)
}

fn table_2(data: &mut Data, folder: &Path) -> Outcome {
    for metric in [Metric::Variation, Metric::Bound] {
        let (path, mut options) =
            (folder.join(format!("{} {metric:?}.spt", data.name)), BuildOptions::default());
        (options.metric, options.brick_cells, options.memory) = (Some(metric), Some(BRICK_CELLS), MEMORY);
        let source = ArraySource::series(data.voxels.view())?;
        let (report, seconds) = timed(|| spt_volume::build::build(&source, &path, &options, &no_progress));
        let (report, store, input) = (report?, Store::open(&path, MEMORY)?, source.info().total_bytes());
        let [original, simplified] = brick_bytes(&store)?;
        let sizes =
            [input, report.store_bytes - original - simplified, original, simplified, report.store_bytes];
        let (change, scratch) =
            (100.0 * (report.store_bytes as f64 / input as f64 - 1.0), megabytes(report.scratch_bytes));
        let metric = format!("{metric:?}").to_lowercase();
        println!(
            "| {} | {metric} | {} | {change:+.0}% | {scratch} | {seconds:.1} |",
            data.name,
            sizes.map(megabytes).join(" | ")
        );
        data.stores.push(store);
    }
    Ok(())
}

fn table_3(Data { name, voxels, stores, .. }: &Data, folder: &Path) -> Outcome {
    let octree: &Octree = stores[0].octree();
    let accumulate = |memory: u64| -> Outcome<f64> {
        let scratch = spt_volume::io::Scratch { memory, folder: folder.into() };
        let (mut scan, source) =
            (VariationScan::new(octree.clone(), 0, scratch.clone()), ArraySource::series(voxels.view())?);
        let mut sum = 0.0;
        for _ in 0..STEPS {
            scan.next_step(&source, &scratch.with_memory(MEMORY), |_, _, errors| {
                sum += errors.spatial + errors.temporal;
                Ok(())
            })?;
        }
        Ok(sum)
    };
    let directly = || -> Outcome<f64> {
        let nodes = (0..STEPS)
            .flat_map(TimeSpan::ending_at)
            .flat_map(|span| (0..octree.node_count()).map(move |ordinal| (span, ordinal)));
        let errors = nodes.map(|(span, ordinal)| {
            brute_force(octree, octree.node_at(ordinal), voxels.slice(s![span.steps(), .., .., ..]), None)
        });
        Ok(errors.map(|errors| errors.spatial + errors.temporal).sum())
    };
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let run = |method: &(dyn Fn() -> Outcome<f64> + Sync)| {
        one_thread.install(|| timed(|| method().map_err(|error| error.to_string())))
    };
    let [(a, on_disk), (b, in_memory), (c, brute)] =
        [run(&|| accumulate(0)), run(&|| accumulate(u64::MAX)), run(&directly)];
    let (a, b, c) = (a?, b?, c?);
    assert!(a == b && (a / c - 1.0).abs() < 1e-6, "the methods disagree: {a}, {b} and {c}");
    println!("| {name} | {on_disk:.1} | {in_memory:.1} | {brute:.1} |");
    Ok(())
}

fn table_4(Data { name, stores, range, .. }: &Data) -> Outcome {
    for (spatial, temporal) in [(2e-3, 2e-5), (2e-4, 2e-6)] {
        let tolerance = Tolerance::separate(spatial * range, temporal * range);
        for (method, order, keeps) in [
            ("SPT", CutOrder::TimeFirst, true),
            ("TSP", CutOrder::SpaceFirst, true),
            ("reload", CutOrder::TimeFirst, false),
        ] {
            let run = play(&stores[0], order, tolerance, 0..STEPS, keeps)?;
            let (reuse, load, ms) =
                (100.0 * run.reuse_rate, 100.0 * run.load_rate, 1e3 * (run.finding + run.loading));
            println!(
                "| {name} | {spatial} | {temporal} | {method} | {:.0} | {reuse:.1}% | {load:.1}% | {ms:.2} |",
                run.cut
            );
        }
    }
    Ok(())
}

fn bytes_against_tolerance(Data { name, stores, range, .. }: &Data) -> Outcome<Panel> {
    let line = |(order, name): (CutOrder, &'static str)| -> Outcome<_> {
        let point = |percent: f64| {
            play(&stores[1], order, Tolerance::total(percent / 100.0 * range), 0..STEPS, true)
                .map(|run| (percent, run.bytes / 1e3))
        };
        Ok((
            name,
            [0.2, 0.5, 1.0, 2.0, 3.5, 5.0, 7.0, 10.0, 15.0, 20.0]
                .into_iter()
                .map(point)
                .collect::<Result<_, _>>()?,
        ))
    };
    Ok(Panel { title: (*name).into(), lines: ORDERS.into_iter().map(line).collect::<Outcome<_>>()? })
}

fn heading(title: &str, columns: &str) {
    println!("\n{title}\n\n| {columns} |\n|{}", " --- |".repeat(columns.split('|').count()));
}

fn main() -> Outcome {
    let plot_path = std::env::args_os().nth(1).ok_or("usage: paper PLOT.svg")?;
    let folder = tempfile::tempdir()?;
    let mut all =
        [generate("plume", Plume::new(112, STEPS))?, generate("waves", Waves::new(STEPS, [129; 3]))?];
    heading(
        "Table 2, in MB",
        "Data | Metric | Input | Tree | Original grids | Simplified grids | Total | Size change | Scratch | Seconds",
    );
    all.iter_mut().try_for_each(|data| table_2(data, folder.path()))?;
    heading("Table 3, in seconds on one thread", "Data | SA | SA-MM | BF-MM");
    all.iter().try_for_each(|data| table_3(data, folder.path()))?;
    heading("Table 4", "Data | εs | εt | Method | Cut size | Re-use rate | Load rate | ms a step");
    all.iter().try_for_each(table_4)?;
    let panels = all.iter().map(bytes_against_tolerance).collect::<Outcome<Vec<_>>>()?;
    plot(plot_path.as_ref(), &panels, ["tolerance, % of the value range", "kB read a step"])
}
