//! Making one volume of a data set's variables: joining and deriving, then true heights, then resampling.

use super::alignment::{Alignment, Operand, Steps, apply_wrf_spacing, common_grid};
use super::catalogue::{Field, Location};
use super::choice::{Choice, misfit};
use super::expression::{Derived, Expression, Formula, Lowering, Scope, Vertical};
use super::heights::AtHeights;
use super::joined::{Ids, Joined, JoinedBricks, Member};
use super::resampled::Resampled;
use super::{DERIVED, DataSet, HEIGHTS, Heights, Origin, Resample, levels};
use crate::content::Unbuilt;
use crate::memory::{MemoryPlan, Reader};
use crate::{Error, Physical, Volume};
use spt_core::units::{metres_in, prefix_before};
use spt_core::{Axis, Channel, ChannelKind, Coordinates, Role, SampleType, Source, SourceExt, VolumeInfo};
use spt_io::Scratch;
use std::collections::HashMap;
use std::sync::Arc;

/// What computes or interpolates gets one in so many parts of the budget, all together.
const COMPUTING_SHARE: u64 = 10;
const LEAST_FOR_EACH_COMPUTATION: u64 = 256 << 10;
/// Attributes that describe one variable, and would be wrong for the others.
const OF_ONE_VARIABLE: [&str; 7] =
    ["standard_name", "long_name", "description", "stagger", "cell_methods", "actual_range", "MemoryOrder"];
/// The name and the colour of each component of a colour, once it is a field among others.
const PRIMARIES: [(&str, [f32; 3]); 4] =
    [("red", [1.0, 0.0, 0.0]), ("green", [0.0, 1.0, 0.0]), ("blue", [0.0, 0.0, 1.0]), ("alpha", [1.0; 3])];

/// One channel of the result.
struct Output {
    channel: Channel,
    content: Content,
}

enum Content {
    /// A field as it is.
    Kept(Field),
    /// A staggered field at the centres of the cells.
    Averaged(Formula),
    Computed(Formula),
}

struct Composition<'a> {
    main: &'a Location,
    data_set: &'a DataSet,
    choice: Choice,
    grid: VolumeInfo,
}

/// The volume that `data_set` makes of `main`.
pub(super) fn compose(main: &Location, data_set: &DataSet) -> Result<Volume, Error> {
    let choice = Choice::new(main, data_set)?;
    let catalogue = &choice.catalogue;
    let fields = choice.kept.iter().chain(choice.used.iter().flat_map(|(_, fields)| fields));
    let mut variables: Vec<&VolumeInfo> = fields.map(|&field| catalogue.info(field)).collect();
    let of_file = &catalogue.files[0].main;
    if variables.is_empty() {
        variables.push(of_file);
    }
    // Variables that are all staggered alike can be kept as they are, unless something is computed.
    let computes = !data_set.derive.is_empty() || data_set.heights.is_some();
    let needs_centres = computes || variables.iter().any(|info| info.shape != variables[0].shape);
    let mut grid = common_grid(&variables, needs_centres.then_some(of_file));
    let own = |name: &&String| !grid.attributes.contains_key(*name) && matches!(name.as_str(), "DX" | "DY");
    let spacings: Vec<_> = of_file.attributes.iter().filter(|(name, _)| own(name)).collect();
    grid.attributes.extend(spacings.into_iter().map(|(name, text)| (name.clone(), text.clone())));
    if computes || catalogue.files[0].input.is_some() {
        apply_wrf_spacing(&mut grid);
    }
    Composition { main, data_set, choice, grid }.finish()
}

impl Composition<'_> {
    fn misfit(&self, cause: impl Into<String>) -> Error {
        misfit(self.main, cause)
    }

    /// A complaint that `field` does not fit the grid, which `why` ends.
    fn off_grid(&self, field: Field, why: &str) -> Error {
        let catalogue = &self.choice.catalogue;
        misfit(
            &catalogue.files[catalogue.parts[field.part].file].location,
            format!("`{}` {why}", catalogue.name(field)),
        )
    }

    fn operand(&self, field: Field) -> Result<Operand, Error> {
        let part = &self.choice.catalogue.parts[field.part];
        let info = part.source.info();
        let alignment =
            Alignment::of(info, &self.grid, part.circumstances).map_err(|why| self.off_grid(field, &why))?;
        let mut magnitude = f64::INFINITY;
        if part.volume.location.is_some()
            && self.choice.catalogue.parts.iter().any(|own| is_lossy(own.source.info()))
        {
            let range = part.volume.bricks().statistics(field.channel)?.range();
            magnitude = range.map_or(0.0, |range| range.magnitude());
        }
        Ok(Operand {
            source: part.source.clone(),
            channel: field.channel,
            alignment,
            magnitude,
            is_coordinate: false,
        })
    }

    fn operands(&self, fields: &[Field]) -> Result<Vec<Operand>, Error> {
        fields.iter().map(|&field| self.operand(field)).collect()
    }

    /// The expression for the heights, if they or derivatives need one, and its units if it is the file's.
    fn heights(&self) -> Result<Option<(Expression, Option<&'static str>)>, Error> {
        let is_wanted = match &self.data_set.heights {
            Some(_) if self.grid.shape[0] == 1 => {
                return Err(self.misfit("--heights needs several levels, and it has one"));
            }
            Some(Heights::Computed(expression)) => return Ok(Some((expression.clone(), None))),
            Some(Heights::Automatic) => true,
            None if !self.data_set.height_levels.is_empty() => {
                return Err(self.misfit("--height-levels needs --heights"));
            }
            None => Choice::would_differentiate_by_level(self.data_set, &self.grid.axes[0].coordinates),
        };
        match self.choice.vertical_formula().filter(|_| is_wanted) {
            Some((text, units)) => {
                Ok(Some((text.parse().map_err(|why: String| self.misfit(why))?, Some(units))))
            }
            None if self.data_set.heights.is_none() => Ok(None),
            None => Err(self.misfit(format!(
                "it gives no formula for its heights, so --heights needs an expression of {}",
                self.choice.catalogue.choices()
            ))),
        }
    }

    /// The axis for heights that come out in `units`, which may be none.
    fn vertical_axis(&self, units: &str) -> Axis {
        let [z, _, x] = &self.grid.axes;
        let mut axis = Axis::default();
        axis.units = match units {
            "" if metres_in(&z.units).is_some() => z.units.clone(),
            "" if x.units.is_empty() && x.coordinates != Coordinates::Index => String::new(),
            "" => "m".into(),
            units => units.into(),
        };
        axis.points_down = units == "mb" || prefix_before(units, &["Pa", "pascal", "bar"]).is_some();
        axis.name = if axis.points_down { "pressure" } else { "height" }.into();
        axis.coordinates = Coordinates::Listed(Vec::new());
        axis
    }

    /// The channels that are kept, with a vector as its magnitude if that is asked for.
    fn kept(&self, scope: &Scope<'_>) -> Result<Vec<Output>, Error> {
        let Choice { catalogue, kept, .. } = &self.choice;
        let vector_of = |field: &Field| match &catalogue.info(*field).channels[field.channel].role {
            Role::Component { vector } if self.data_set.magnitudes => Some((field.part, vector.clone())),
            _ => None,
        };
        let mut outputs = Vec::new();
        for fields in kept.chunk_by(|a, b| vector_of(a).is_some() && vector_of(a) == vector_of(b)) {
            let field = fields[0];
            let info = catalogue.info(field);
            let operands = self.operands(fields)?;
            let alignment = operands[0].alignment;
            alignment.check_fills(info, &self.grid).map_err(|why| {
                let name = catalogue.name(field);
                self.off_grid(field, &format!("{why}; --derive NAME={name} would repeat it to fill that"))
            })?;
            let mut channel = info.channels[field.channel].clone();
            let content = match vector_of(&field).filter(|_| fields.len() > 1) {
                Some((_, vector)) => {
                    channel = Channel::default();
                    channel.name = format!("{vector} magnitude").trim().into();
                    Content::Computed(Lowering::new(scope).of_operands(operands))
                }
                None if alignment.is_staggered() && channel.is_segments() => {
                    return Err(self.off_grid(
                        field,
                        "holds segments and is staggered, so it cannot be put on the grid",
                    ));
                }
                None if alignment.is_staggered() => {
                    Content::Averaged(Lowering::new(scope).of_operands(operands))
                }
                None => Content::Kept(field),
            };
            if !self.is_one_array() {
                if info.channel_kind == ChannelKind::Colour {
                    let (name, colour) = PRIMARIES[field.channel];
                    channel.name = name.into();
                    channel.colour = Some(colour);
                } else if channel.name.is_empty() {
                    channel.name = catalogue.name(field);
                }
                // Two files may call their variables the same.
                let is_taken =
                    |name: &str| outputs.iter().any(|earlier: &Output| earlier.channel.name == name);
                if is_taken(&channel.name) {
                    let mut numbered = (2..).map(|number| format!("{}_{number}", channel.name));
                    channel.name = numbered.find(|name| !is_taken(name)).expect("the numbers go on");
                }
            }
            outputs.push(Output { channel, content });
        }
        Ok(outputs)
    }

    /// Whether the channels are just those of one variable or store.
    fn is_one_array(&self) -> bool {
        let Choice { catalogue, kept, .. } = &self.choice;
        let Some(&first) = kept.first().filter(|_| self.data_set.derive.is_empty()) else { return false };
        kept.iter()
            .copied()
            .eq((0..catalogue.info(first).channels.len()).map(|channel| Field { channel, ..first }))
    }

    fn outputs(&self, scope: &Scope<'_>) -> Result<Vec<Output>, Error> {
        let mut outputs = self.kept(scope)?;
        for (index, derivation) in self.data_set.derive.iter().enumerate() {
            let name = &derivation.name;
            let formula = Lowering::new(scope).of_derivation(index);
            let formula = formula.map_err(|why| self.misfit(format!("--derive {name}: {why}")))?;
            if outputs.iter().any(|earlier| earlier.channel.name == *name) {
                return Err(self.misfit(format!("--derive {name}: there is a channel of that name already")));
            }
            let mut channel = Channel::default();
            channel.name.clone_from(name);
            outputs.push(Output { channel, content: Content::Computed(formula) });
        }
        Ok(outputs)
    }

    /// The `outputs` as one source, and the field that each is, if it is one as it is.
    fn join(&self, outputs: Vec<Output>, scratch: &Scratch) -> Result<(Joined, Vec<Option<Field>>), Error> {
        let parts = &self.choice.catalogue.parts;
        let mut members: Vec<Member<dyn Source>> = Vec::new();
        let mut fields = Vec::new();
        let mut channels = Vec::new();
        let mut computing = 0;
        for Output { mut channel, content } in outputs {
            fields.push(if let Content::Kept(field) = content { Some(field) } else { None });
            let member = match content {
                Content::Kept(field) => {
                    let Operand { source, channel, alignment, .. } = self.operand(field)?;
                    Member { source, channel, is_still: alignment.steps == Steps::Only }
                }
                Content::Averaged(formula) | Content::Computed(formula) => {
                    let sample_type = formula.sample_type();
                    let derived = Derived::new(formula, &self.grid, sample_type, scratch);
                    let derived =
                        derived.map_err(|why| self.misfit(format!("--derive {}: {why}", channel.name)))?;
                    computing += derived.working_memory();
                    let name = std::mem::replace(&mut channel, derived.info().channels[0].clone()).name;
                    channel.name = name;
                    Member { source: Arc::new(derived) as Arc<dyn Source>, channel: 0, is_still: false }
                }
            };
            channels.push((channel, member.source.info().sample_type_of(member.channel)));
            members.push(member);
        }
        let mut info = self.grid.clone();
        info.set_channels(channels.iter().cloned());
        for wanted in &self.data_set.segments {
            let index =
                info.channel_index(wanted).map_err(|why| self.misfit(format!("--segments: {why}")))?;
            let label = info.channel_label(index);
            let (channel, sample_type) = &mut channels[index];
            if channel.is_segments() {
                continue;
            }
            if channel.max_error > 0.0 {
                return Err(self.misfit(format!(
                    "--segments: {label} comes from a lossy store, which has changed its IDs"
                )));
            }
            if sample_type.is_float() || channel.is_scaled() {
                let member = &mut members[index];
                member.source = Arc::new(Ids::new(member.source.clone(), label));
                let name =
                    std::mem::replace(channel, member.source.info().channels[member.channel].clone()).name;
                channel.name = name;
                *sample_type = SampleType::U32;
            }
            channel.role = Role::Segments(Default::default());
            // Its coarse levels are averages.
            fields[index] = None;
        }
        info.set_channels(channels);
        self.describe(&mut info);
        let DataSet { variables, magnitudes, derive, segments, heights, .. } = self.data_set;
        let derive: Vec<String> = derive.iter().map(ToString::to_string).collect();
        let heights = heights.as_ref().map(ToString::to_string);
        let recipe = format!("{variables:?} {magnitudes} {derive:?} {segments:?} {heights:?}");
        let inputs = parts.iter().map(|part| part.source.clone()).collect();
        Ok((Joined::new(info, members, inputs, recipe, computing), fields))
    }

    /// Says in `info` what its channels are, and how they were made.
    fn describe(&self, info: &mut VolumeInfo) {
        let DataSet { derive, heights, segments, .. } = self.data_set;
        if !self.is_one_array() || !segments.is_empty() {
            info.channel_kind = ChannelKind::Fields;
        }
        if !self.is_one_array() {
            info.attributes.retain(|name, _| !OF_ONE_VARIABLE.contains(&name.as_str()));
            info.separate_variables();
        }
        for derivation in derive {
            let list = info.attributes.entry(DERIVED.into()).or_default();
            *list = format!("{list}\n{derivation}").trim_start().into();
        }
        info.attributes.extend(heights.as_ref().map(|heights| (HEIGHTS.into(), heights.to_string())));
    }

    fn at_heights(
        &self,
        source: Arc<dyn Source>,
        heights: Formula,
        axis: Axis,
        scratch: &Scratch,
    ) -> Result<AtHeights, Error> {
        let heights = Derived::new(heights, &self.grid, SampleType::F64, scratch);
        let heights = heights.map_err(|why| self.misfit(format!("--heights: {why}")))?;
        let mut levels = self.data_set.height_levels.clone();
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        if levels.is_empty() {
            let same = || self.misfit("--heights: they are missing, or the same at every level");
            levels = levels::choose(&heights)?.ok_or_else(same)?;
        }
        Ok(AtHeights::new(source, Arc::new(heights), axis, levels, scratch))
    }

    fn resampled(
        &self,
        source: Arc<dyn Source>,
        resample: Resample,
        scratch: &Scratch,
    ) -> Result<Arc<dyn Source>, Error> {
        let spacing = if let Resample::Spacing([x, y, z]) = resample { Some([z, y, x]) } else { None };
        let resampled = Resampled::new(source.clone(), spacing, scratch);
        let Some(resampled) = resampled.map_err(|why| self.misfit(format!("--resample: {why}")))? else {
            return Ok(source);
        };
        let info = source.info();
        // A colour is known by its type too.
        let is_colour = info.channel_kind == ChannelKind::Colour && !info.channels[0].is_scaled();
        Ok(if is_colour {
            Arc::new(Physical::of_type(resampled, info.sample_type))
        } else {
            Arc::new(resampled)
        })
    }

    fn finish(mut self) -> Result<Volume, Error> {
        let heights = self.heights()?;
        let of_heights =
            self.choice.find_all(heights.iter().flat_map(|(expression, _)| expression.variables()))?;
        let mut variables = HashMap::new();
        for (name, fields) in self.choice.used.iter().chain(&of_heights) {
            variables.insert(name.clone(), self.operands(fields)?);
        }
        let data_set = self.data_set;
        let choices = &self.choice.catalogue.choices();
        let scope = Scope {
            grid: &self.grid,
            variables: &variables,
            choices,
            derivations: &data_set.derive,
            vertical: None,
        };
        let mut levels = None;
        let mut vertical = None;
        if let Some((expression, units)) = heights {
            let formula = Lowering::new(&scope).of_heights(&expression);
            let formula = formula.map_err(|why| self.misfit(format!("--heights: {why}")))?;
            let axis = self.vertical_axis(units.unwrap_or(formula.units()));
            let is_flattened = data_set.heights.is_some();
            levels = is_flattened.then(|| (formula, axis.clone()));
            vertical = Some(Vertical { heights: expression, axis, is_flattened });
        }
        let outputs = self.outputs(&Scope { vertical: vertical.as_ref(), ..scope })?;

        let is_averaged = |index: &usize| matches!(outputs[*index].content, Content::Averaged(_));
        let averaged: Vec<usize> = (0..outputs.len()).filter(is_averaged).collect();
        let computed = outputs.iter().filter(|output| !matches!(output.content, Content::Kept(_))).count();
        let computations =
            computed + 2 * usize::from(levels.is_some()) + usize::from(data_set.resample.is_some());
        let memory = self.main.options.memory / COMPUTING_SHARE / computations.max(1) as u64;
        let scratch = Scratch {
            memory: memory.max(LEAST_FOR_EACH_COMPUTATION),
            folder: self.main.options.scratch.clone(),
        };
        let (joined, mut fields) = self.join(outputs, &scratch)?;
        let joined: Arc<dyn Source> = Arc::new(joined);
        let mut source = joined.clone();
        if let Some((heights, axis)) = levels {
            source = Arc::new(self.at_heights(source, heights, axis, &scratch)?);
        }
        if let Some(resample) = data_set.resample {
            source = self.resampled(source, resample, &scratch)?;
        }
        if !Arc::ptr_eq(&source, &joined) {
            fields.fill(None);
        }
        source.info().validate().map_err(|why| self.misfit(why))?;

        let notes = self.notes(source.info(), &averaged);
        let mut volume = match &self.choice.catalogue.parts[..] {
            [only] if self.is_one_array() && fields.iter().all(Option::is_some) => only.volume.clone(),
            _ => self.volume_of(source, &fields)?,
        };
        volume.origin =
            Some(Arc::new(Origin { main: self.main.clone(), data_set: data_set.clone(), averaged, notes }));
        Ok(volume)
    }

    /// What the user should know, of what the files' readers have said and beyond it.
    fn notes(&self, info: &VolumeInfo, averaged: &[usize]) -> Vec<String> {
        let Choice { catalogue, kept, used, notes } = &self.choice;
        let fields = kept.iter().chain(used.iter().flat_map(|(_, fields)| fields));
        let spans_grid =
            |field: &&Field| (0..3).all(|a| catalogue.info(**field).shape[a] > 1 || self.grid.shape[a] == 1);
        let inputs = fields.filter(spans_grid).filter_map(|field| catalogue.parts[field.part].volume.input());
        let is_placed = (0..3).all(|a| info.shape[a] == 1 || info.axes[a].coordinates != Coordinates::Index);
        let is_partly_placed = info.axes.iter().any(|axis| axis.coordinates != Coordinates::Index);
        let is_settled = |note: &&String| {
            (note.contains("--heights") && self.data_set.heights.is_some())
                || (note.contains("--spacing")
                    && (is_placed || (is_partly_placed && self.choice.vertical_formula().is_some())))
        };
        let mut all = notes.clone();
        for note in inputs.flat_map(|input| &input.notes).filter(|note| !is_settled(note)) {
            if !all.contains(note) {
                all.push(note.clone());
            }
        }
        if !averaged.is_empty() {
            let names: Vec<String> = averaged.iter().map(|&channel| info.channel_label(channel)).collect();
            all.push(format!(
                "these are staggered, and are averaged to the centres of the cells: {}",
                names.join(", ")
            ));
        }
        all
    }

    /// `source` as a volume. Each of its `fields` that is in a store or a pyramid is drawn from its own bricks.
    fn volume_of(&self, source: Arc<dyn Source>, fields: &[Option<Field>]) -> Result<Volume, Error> {
        let parts = &self.choice.catalogue.parts;
        let plan = MemoryPlan {
            budget: self.main.options.memory,
            reader: Reader::of_data_set(source.working_memory()),
            has_slices: true,
        };
        let lends: Vec<bool> = parts
            .iter()
            .map(|part| Ok(part.volume.location.is_some() || part.volume.levels()? > 1))
            .collect::<Result<_, Error>>()?;
        let lenders = parts.iter().zip(&lends).filter(|(part, lends)| **lends && part.volume.plan.has_slices);
        let lent: u64 = lenders.map(|(part, _)| part.volume.plan.for_slices()).sum();
        let memory = plan.for_slices().saturating_sub(lent).max(LEAST_FOR_EACH_COMPUTATION);
        let mut content = Unbuilt::new(
            source.clone(),
            None,
            Scratch { memory, folder: self.main.options.scratch.clone() },
        )?;
        content.reads_in_turn = parts.iter().any(|part| part.volume.content.reads_in_turn());

        let own = content.bricks.clone();
        let lent_by = |field: &Option<Field>| {
            let field = field.filter(|field| lends[field.part])?;
            let bricks = parts[field.part].volume.bricks();
            Some(Member {
                is_still: bricks.info().steps < source.info().steps,
                source: bricks,
                channel: field.channel,
            })
        };
        let lent: Vec<_> = fields.iter().map(lent_by).collect();
        let first = lent[0].as_ref().map(|member| member.source.octree().clone());
        let is_shared =
            lent.iter().all(|member| member.as_ref().map(|member| member.source.octree()) == first.as_ref());
        let octree = first.filter(|_| is_shared).unwrap_or_else(|| own.octree().clone());
        let member = |(channel, lent): (usize, Option<Member<dyn spt_core::BrickSource>>)| {
            lent.filter(|lent| *lent.source.octree() == octree).unwrap_or(Member {
                source: own.clone(),
                channel,
                is_still: false,
            })
        };
        let members = lent.into_iter().enumerate().map(member).collect();
        content.bricks = Arc::new(JoinedBricks { info: source.info().clone(), members });

        let mut volume = Volume::new(Arc::new(content), plan);
        for part in parts {
            volume.protected.join(&part.volume.protected);
        }
        let of_main = parts.iter().filter(|part| part.file == 0).find_map(|part| part.volume.input.clone());
        volume.input = of_main.map(|mut input| {
            input.variable = None;
            input.notes.clear();
            input
        });
        Ok(volume)
    }
}

fn is_lossy(info: &VolumeInfo) -> bool {
    info.channels.iter().any(|channel| channel.max_error > 0.0)
}
