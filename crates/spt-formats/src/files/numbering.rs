//! What the numbers in the names of a series mean.

use super::listing::Order;
use super::names::{Name, short};
use super::pattern::{Label, Labels};
use crate::fault::{Result, invalid};
use crate::options::Role;
use crate::text::joined;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// A number labelled `c` or `ch` that takes more values than this is not taken for a channel by itself.
const MAX_NAMED_CHANNELS: usize = 8;

/// Files on a grid along t, c and z.
#[derive(Default)]
pub(crate) struct Arrangement {
    /// The index of the file at each place, z fastest.
    pub members: Vec<usize>,
    pub counts: [usize; 3],
    /// What the names call each channel.
    pub channel_names: Vec<String>,
    /// Where the numbers put the files along one axis, in strides from the first.
    pub places: Option<(Role, Vec<f64>)>,
    pub notes: Vec<String>,
}

/// Arranges `paths`. A plain sequence of them runs `along` t or z. If `stamped`, the files' own time stamps
/// ascend, which proves that they are one.
pub(crate) fn arrange(paths: &[PathBuf], order: &Order, along: Role, stamped: bool) -> Result<Arrangement> {
    let mut counts = [1; 3];
    counts[along as usize] = paths.len();
    let mut sequence = Arrangement { members: (0..paths.len()).collect(), counts, ..Arrangement::default() };
    match order {
        Order::Labelled(labels) => return on_grid(paths, labels),
        Order::Natural if paths.len() > 1 && !stamped => {}
        _ => return Ok(sequence),
    }
    // There may be too many names to hold, so each pass parses them again.
    let names = || paths.iter().map(|path| Name::of(path));
    let model = Name::of(&paths[0]);
    let mut previous = model.clone();
    let mut odd = None;
    let mut varying = BTreeSet::new();
    for (i, name) in names().enumerate().skip(1) {
        if name == previous {
            return Err(ambiguity(paths, [i - 1, i], "have the same name and number"));
        }
        odd = odd.or((name.words != model.words).then_some(i));
        let pairs = name.numbers.iter().zip(&model.numbers);
        varying.extend(pairs.enumerate().filter(|(_, (own, first))| own != first).map(|(n, _)| n));
        previous = name;
    }
    if let Some(odd) = odd {
        let mut seen = BTreeMap::new();
        // A number that only the folder of all the files has says nothing of them.
        let is_numbered = |i: usize| short(&paths[i]).contains(|c: char| c.is_ascii_digit());
        let numbered = names().enumerate().filter(|(i, _)| !varying.is_empty() || is_numbered(*i));
        let numbered = numbered.filter(|(_, name)| !name.numbers.is_empty());
        let mut twins = numbered.filter_map(|(i, name)| Some([seen.insert(name.numbers, i)?, i]));
        if let Some(twins) = twins.next() {
            return Err(ambiguity(paths, twins, "have the same number, and may be channels"));
        }
        let first = short(&paths[0]);
        let odd = short(&paths[odd]);
        sequence.notes.push(format!("{odd} is not named like {first}; the files are in natural order"));
        return Ok(sequence);
    }
    let column = |n: usize| names().map(move |name| name.numbers[n]);
    let distinct = |n: usize| column(n).collect::<BTreeSet<_>>().len();
    let varying = Vec::from_iter(varying);
    let roles: Option<Vec<Role>> = varying.iter().map(|&n| role_of_label(model.label(n))).collect();
    let self_evident = |roles: &Vec<Role>| match roles[..] {
        [only] => only == Role::Channel && paths.len() <= MAX_NAMED_CHANNELS,
        _ => roles.iter().collect::<BTreeSet<_>>().len() == roles.len(),
    };
    if let Some(roles) = roles.filter(self_evident) {
        return by_labels(paths, &varying, &roles);
    }
    match varying.iter().rev().find(|&&n| distinct(n) == paths.len()) {
        Some(&counter) => {
            sequence.count_by(paths, along, &column(counter).map(|n| n as f64).collect::<Vec<_>>())
        }
        None if names().all(|name| is_date(&name.numbers[..=varying[varying.len() - 1]], varying[0])) => {}
        None => return Err(ambiguity(paths, [0, paths.len() - 1], "differ in more than one number")),
    }
    Ok(sequence)
}

fn ambiguity(paths: &[PathBuf], pair: [usize; 2], complaint: &str) -> crate::fault::Fault {
    let [a, b] = pair.map(|i| short(&paths[i]));
    invalid!(
        "{a} and {b} {complaint}; say what the names mean with a pattern such as `img_t{{t}}_ch{{c}}.tif`, \
         or give the order with @list.txt"
    )
}

fn role_of_label(label: &str) -> Option<Role> {
    match label {
        "t" | "tp" | "tm" | "time" | "frame" | "step" => Some(Role::Time),
        "c" | "ch" | "chn" | "chan" | "channel" | "w" => Some(Role::Channel),
        "z" | "slice" | "plane" => Some(Role::Z),
        _ => None,
    }
}

/// Whether the `numbers` from `first` on are all part of a date such as `2016-02-01` or `2016-02-01T06:30`.
fn is_date(numbers: &[u128], first: usize) -> bool {
    const LIMITS: [u128; 5] = [12, 31, 24, 59, 59];
    (0..=first).any(|year| {
        let rest = &numbers[year + 1..];
        (1800..=2300).contains(&numbers[year])
            && rest.len() <= LIMITS.len()
            && rest.iter().zip(LIMITS).all(|(&number, limit)| number <= limit)
    })
}

fn by_labels(paths: &[PathBuf], varying: &[usize], roles: &[Role]) -> Result<Arrangement> {
    let labels_of = |path: &PathBuf| {
        let name = Name::of(path);
        let mut labels = Labels::default();
        for (&n, &role) in varying.iter().zip(roles) {
            labels[role as usize].push(Label { text: name.numbers[n].to_string() });
        }
        labels
    };
    let mut arrangement = on_grid(paths, &paths.iter().map(labels_of).collect::<Vec<_>>())?;
    let model = Name::of(&paths[0]);
    let meanings = varying.iter().zip(roles).map(|(&n, role)| format!("{}{{{role}}}", model.label(n)));
    arrangement.notes.push(format!("the numbers in the names were taken as {}", joined(meanings, " and ")));
    Ok(arrangement)
}

fn on_grid(paths: &[PathBuf], labels: &[Labels]) -> Result<Arrangement> {
    let mut files = BTreeMap::new();
    for (i, key) in labels.iter().enumerate() {
        if let Some(twin) = files.insert(key.each_ref(), i) {
            return Err(ambiguity(paths, [twin, i], "would have the same place"));
        }
    }
    let values: [Vec<&Vec<Label>>; 3] = std::array::from_fn(|a| {
        labels.iter().map(|key| &key[a]).collect::<BTreeSet<_>>().into_iter().collect()
    });
    let text = |labels: &[Label]| joined(labels.iter().map(|label| &label.text), " ");
    let mut grid = Arrangement { counts: values.each_ref().map(Vec::len), ..Arrangement::default() };
    for place in spt_core::Region::whole(grid.counts).indices() {
        let key: [_; 3] = std::array::from_fn(|a| values[a][place[a]]);
        let named =
            (0..3).filter(|&a| !key[a].is_empty()).map(|a| format!("{} = {}", Role::ALL[a], text(key[a])));
        let file = files.get(&key).ok_or_else(|| invalid!("there is no file for {}", joined(named, ", ")))?;
        grid.members.push(*file);
    }
    grid.channel_names = values[1].iter().map(|labels| text(labels)).collect();
    let [_, channels, slices] = grid.counts;
    for (role, stride) in [(Role::Time, channels * slices), (Role::Z, 1)] {
        let values = &values[role as usize];
        let number = |labels: &&Vec<Label>| if let [only] = &labels[..] { only.number() } else { None };
        if let Some(numbers) = values.iter().map(number).collect::<Option<Vec<_>>>() {
            let line: Vec<_> = (0..values.len()).map(|i| paths[grid.members[i * stride]].clone()).collect();
            grid.count_by(&line, role, &numbers);
        }
    }
    Ok(grid)
}

impl Arrangement {
    /// Checks the `numbers` that count `paths` along an axis.
    fn count_by(&mut self, paths: &[PathBuf], along: Role, numbers: &[f64]) {
        let steps: Vec<f64> = numbers.windows(2).map(|pair| pair[1] - pair[0]).collect();
        if let Some(i) = steps.iter().position(|&step| step <= 0.0) {
            let before = short(&paths[i]);
            let after = short(&paths[i + 1]);
            return self.notes.push(format!(
                "{before} comes before {after}, although its last number is higher; a pattern with \
                 {{{along}}}, or @list.txt, gives another order"
            ));
        }
        let Some(stride) = steps.iter().copied().reduce(f64::min) else { return };
        let gaps: Vec<usize> = (0..steps.len()).filter(|&i| steps[i] > stride * 1.001).collect();
        if let Some(&i) = gaps.first() {
            let count = gaps.len();
            let before = short(&paths[i]);
            let after = short(&paths[i + 1]);
            self.notes.push(format!(
                "the numbers of the files have {count} gap{}, the first between {before} and {after}; \
                 --by-number places files by their numbers",
                if count == 1 { "" } else { "s" }
            ));
        }
        self.places = Some((along, numbers.iter().map(|number| (number - numbers[0]) / stride).collect()));
    }
}
