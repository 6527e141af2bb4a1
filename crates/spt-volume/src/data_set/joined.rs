//! Channels of several sources on one grid, as one source.

use super::reading::joined_access;
use crate::Physical;
use spt_core::{
    Access, BrickKey, BrickSink, BrickSource, Hints, NodeId, NodeInfo, Octree, Overview, ReadError, Region,
    SampleType, Source, SourceExt, Statistics, TimeSpan, TimeTree, VolumeInfo, Voxels, VoxelsMut,
};
use std::ops::Range;
use std::sync::Arc;

/// One channel of a source or of its bricks.
pub(super) struct Member<S: ?Sized> {
    pub source: Arc<S>,
    pub channel: usize,
    /// Whether it has one step, which serves all.
    pub is_still: bool,
}

impl<S: ?Sized> Member<S> {
    fn step(&self, step: usize) -> usize {
        if self.is_still { 0 } else { step }
    }

    fn span(&self, span: TimeSpan) -> TimeSpan {
        if self.is_still { TimeSpan::step(0) } else { span }
    }
}

pub(super) struct Joined {
    info: VolumeInfo,
    members: Vec<Member<dyn Source>>,
    /// All that the members read, each once.
    inputs: Vec<Arc<dyn Source>>,
    /// What tells it from anything else that is made of the same inputs.
    recipe: String,
    access: Access,
    parallel_slices: usize,
    is_remote: bool,
    memory: u64,
}

impl Joined {
    /// `computing` is the memory that the members hold beside the `inputs`.
    pub fn new(
        info: VolumeInfo,
        members: Vec<Member<dyn Source>>,
        inputs: Vec<Arc<dyn Source>>,
        recipe: String,
        computing: u64,
    ) -> Self {
        let Hints { access, parallel_slices, is_remote, working_memory, .. } =
            joined_access(inputs.iter().map(|input| &**input));
        Self {
            info,
            members,
            inputs,
            recipe,
            access,
            parallel_slices,
            is_remote,
            memory: working_memory + computing,
        }
    }

    fn hash(&self, of_input: impl Fn(&dyn Source) -> Option<u128>) -> Option<u128> {
        let hashes: Vec<u128> = self.inputs.iter().map(|input| of_input(input)).collect::<Option<_>>()?;
        Some(xxhash_rust::xxh3::xxh3_128(format!("{hashes:?} {}", self.recipe).as_bytes()))
    }
}

impl Source for Joined {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default()
            .with_access(self.access)
            .with_parallel_slices(self.parallel_slices)
            .remote(self.is_remote)
            .holding(self.memory)
            .with_prefetch(|step, channel, region| {
                let member = &self.members[channel];
                member.source.prefetch(member.step(step), member.channel, region);
            })
            .with_constants(|step, channel, region| {
                let member = &self.members[channel];
                member.source.constant_in(member.step(step), member.channel, region)
            })
            .with_fingerprint(|| self.hash(|input| input.fingerprint()))
            .with_step_fingerprints(|step| {
                self.hash(|input| input.step_fingerprint(if input.info().steps == 1 { 0 } else { step }))
            })
            .with_origins(|step| {
                self.inputs.iter().find(|input| input.info().steps == self.info.steps)?.step_origin(step)
            })
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let member = &self.members[channel];
        member.source.read(member.step(step), member.channel, region, out)
    }
}

/// The values of a source's channels as `u32` label IDs, for segments that are kept as floats. Missing ones are 0.
pub(super) struct Ids {
    values: Physical<Arc<dyn Source>>,
    info: VolumeInfo,
    /// What messages call it.
    name: String,
}

impl Ids {
    pub fn new(source: Arc<dyn Source>, name: String) -> Self {
        let info = Physical::of_type(source.clone(), SampleType::U32).info().clone();
        Self { values: Physical::of_type(source, SampleType::F64), info, name }
    }
}

impl Source for Ids {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        self.values.hints().derived("IDs")
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        const READ_VOXELS: usize = 1 << 16;
        let mut out = out.into_view::<u32>();
        let mut values = Voxels::default();
        for run in region.runs(READ_VOXELS) {
            self.values.read_into(step, channel, run, &mut values)?;
            for (id, &value) in
                out.slice_mut(run.relative_to(&region).slice()).iter_mut().zip(values.view::<f64>())
            {
                *id = value as u32;
                if f64::from(*id) != value && !value.is_nan() {
                    let cause =
                        format!("it holds {value}, and the IDs of segments are whole numbers from 0 up");
                    return Err(ReadError::invalid(&self.name, cause));
                }
            }
        }
        Ok(())
    }
}

/// The bricks of several volumes with one octree, so that a store or a pyramid keeps its levels of detail.
pub(super) struct JoinedBricks {
    pub info: VolumeInfo,
    pub members: Vec<Member<dyn BrickSource>>,
}

impl JoinedBricks {
    fn member(&self, channel: usize) -> Result<&Member<dyn BrickSource>, ReadError> {
        self.info.check_request(0, channel, self.info.region())?;
        Ok(&self.members[channel])
    }

    /// For each channel among `keys`: its member, and the places and own forms of its keys.
    fn by_member<'a>(
        &'a self,
        keys: &'a [BrickKey],
    ) -> impl Iterator<Item = (&'a Member<dyn BrickSource>, Vec<usize>, Vec<BrickKey>)> {
        self.members.iter().enumerate().filter_map(move |(channel, member)| {
            let own = |(place, key): (usize, &BrickKey)| {
                (place, BrickKey { channel: member.channel, span: member.span(key.span), ..*key })
            };
            let (places, own): (Vec<usize>, Vec<BrickKey>) =
                keys.iter().enumerate().filter(|(_, key)| key.channel == channel).map(own).unzip();
            (!own.is_empty()).then_some((member, places, own))
        })
    }
}

impl BrickSource for JoinedBricks {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn octree(&self) -> &Octree {
        self.members[0].source.octree()
    }

    fn time_tree(&self) -> TimeTree {
        let whole = TimeTree::new(self.info.steps);
        let has_spans =
            |member: &Member<dyn BrickSource>| member.is_still || member.source.time_tree() == whole;
        if self.members.iter().all(has_spans) { whole } else { TimeTree::flat(self.info.steps) }
    }

    fn statistics(&self, channel: usize) -> Result<Statistics, ReadError> {
        let member = self.member(channel)?;
        member.source.statistics(member.channel)
    }

    fn overview(&self, channel: usize, step: Option<usize>) -> Result<Arc<Overview>, ReadError> {
        let member = self.member(channel)?;
        member.source.overview(member.channel, step.map(|step| member.step(step)))
    }

    fn node(&self, channel: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        let member = self.member(channel)?;
        member.source.node(member.channel, member.span(span), node)
    }

    fn read_bricks(&self, keys: &[BrickKey], sink: BrickSink<'_>) -> Result<u64, ReadError> {
        keys.iter().try_for_each(|key| self.member(key.channel).map(drop))?;
        self.by_member(keys)
            .map(|(member, places, own)| {
                member.source.read_bricks(&own, &|index, brick| sink(places[index], brick))
            })
            .sum()
    }

    fn prefetch(&self, keys: &[BrickKey]) {
        self.by_member(keys).for_each(|(member, _, own)| member.source.prefetch(&own));
    }

    fn prefetch_nodes(&self, channels: &[usize], steps: Range<usize>) {
        for member in channels.iter().filter_map(|&channel| self.members.get(channel)) {
            member
                .source
                .prefetch_nodes(&[member.channel], if member.is_still { 0..1 } else { steps.clone() });
        }
    }

    fn is_dear_to_refine(&self) -> bool {
        self.members.iter().any(|member| member.source.is_dear_to_refine())
    }

    fn lookahead(&self) -> usize {
        self.members.iter().map(|member| member.source.lookahead()).max().unwrap_or(1)
    }
}
