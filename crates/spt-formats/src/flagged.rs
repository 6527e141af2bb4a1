//! Samples that a second array marks as missing, as VTK's valid-point and ghost arrays do.

use crate::array::{Array, Block, Layout, Resources, Selection};
use crate::fault::Result;
use crate::variable::{Variable, shape_of};
use ndarray::ArrayView3;
use spt_core::{AnySample, Region, Sample, SampleType, Voxels, with_sample_type};

/// The most flags that are held at a time.
const FLAGS_AT_ONCE: usize = 1 << 18;

/// What an array of one number a voxel says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flag {
    /// `vtkValidPointMask`, which is 0 where a probe found no cell.
    Valid,
    /// `vtkGhostType` on points and on cells. Of its bits, only "hidden" makes a sample missing.
    GhostPoint,
    GhostCell,
}

impl Flag {
    /// What VTK means by an array of this `name`, if it is a mask.
    pub fn named(name: &str, on_cells: bool) -> Option<Self> {
        match name {
            "vtkValidPointMask" => Some(Self::Valid),
            "vtkGhostType" => Some(if on_cells { Self::GhostCell } else { Self::GhostPoint }),
            _ => None,
        }
    }

    /// The bits to look at, and what they are if the sample is missing.
    fn pattern(self) -> [u8; 2] {
        match self {
            Self::Valid => [0xff, 0],
            Self::GhostPoint => [2, 2],
            Self::GhostCell => [32, 32],
        }
    }
}

/// An array that says which samples of another are missing.
pub(crate) struct Flags {
    pub array: Box<dyn Array>,
    pub sample_type: SampleType,
    /// How many of the other's dimensions it has. Any after those are components.
    pub rank: usize,
    pub meaning: Flag,
}

impl Flags {
    /// Reads `selection` as a byte for each flag. A filter may have turned the flags into wider numbers.
    fn read(&self, selection: &Selection<'_>, buffer: &mut Voxels) -> Result<()> {
        buffer.reshape(self.sample_type, selection.shape);
        self.array.read(selection, buffer.as_mut().into())?;
        if self.sample_type.size() > 1 {
            let mut bytes = Voxels::zeros(SampleType::U8, selection.shape);
            with_sample_type!(self.sample_type, T => {
                let mut bytes = bytes.as_mut().into_view::<u8>();
                bytes.zip_mut_with(&buffer.view::<T>(), |byte, &flag| *byte = Sample::to_f64(flag) as u8);
            });
            *buffer = bytes;
        }
        Ok(())
    }

    /// Reads through them all, if they are of one step.
    fn hide_any(&self, shape: &[usize]) -> Result<bool> {
        let Some((outer, &space)) = shape.split_last_chunk::<3>() else { return Ok(true) };
        if outer.iter().any(|&len| len > 1) {
            return Ok(true);
        }
        let [bits, missing] = self.meaning.pattern();
        let mut buffer = Voxels::default();
        Resources::for_metadata(&*self.array, |resources| {
            for run in Region::whole(space).runs(FLAGS_AT_ONCE) {
                let corner = [&vec![0; outer.len()][..], &run.start].concat();
                let dimensions = [0, 1, 2].map(|a| Some(outer.len() + a));
                self.read(
                    &Selection { corner, shape: run.shape(), dimensions, time: None, resources },
                    &mut buffer,
                )?;
                if buffer.bytes().iter().any(|byte| byte & bits == missing) {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }
}

/// Makes the samples of `variable` missing where `flags` say so.
///
/// Every value of an integer type may be in use, so those become a wider type, with a fill value beyond them.
pub(crate) fn hide(mut variable: Variable, flags: Flags) -> Result<Variable> {
    let stored = variable.sample_type;
    let fill = variable.channels[0].fill;
    let can_be_missing = stored.is_float() || fill.is_some();
    // Most ghost arrays mark only duplicates, which is no reason to change the type.
    if !can_be_missing
        && flags.meaning != Flag::Valid
        && !flags.hide_any(&shape_of(&variable.dimensions)[..flags.rank])?
    {
        return Ok(variable);
    }
    let fill = match fill {
        Some(fill) => fill,
        None if stored.is_float() => AnySample::nearest(stored, f64::NAN),
        None => {
            let fill = fill_beyond(stored);
            variable.sample_type = fill.sample_type();
            variable.channels.iter_mut().for_each(|channel| channel.fill = Some(fill));
            fill
        }
    };
    variable.array = Box::new(Flagged { values: variable.array, stored, flags, fill });
    Ok(variable)
}

/// A value that no integer of type `stored` has. With 64 bits there is none, and it is their most unlikely.
fn fill_beyond(stored: SampleType) -> AnySample {
    match stored {
        SampleType::U8 => AnySample::new(u16::MAX),
        SampleType::I8 => AnySample::new(i16::MIN),
        SampleType::U16 => AnySample::new(u32::MAX),
        SampleType::I16 => AnySample::new(i32::MIN),
        SampleType::U32 | SampleType::U64 => AnySample::new(u64::MAX),
        _ => AnySample::new(i64::MIN),
    }
}

struct Flagged {
    values: Box<dyn Array>,
    /// The type of `values`. That of `fill` is given out.
    stored: SampleType,
    flags: Flags,
    fill: AnySample,
}

impl Flagged {
    /// Puts the fill value in `out`, which holds `selection`, wherever the flags say.
    fn apply(&self, selection: &Selection<'_>, mut out: Block<'_>, buffer: &mut Voxels) -> Result<()> {
        // One flag stands for all the components of a voxel.
        let dimensions = selection.dimensions.map(|d| d.filter(|&d| d < self.flags.rank));
        let shape = std::array::from_fn(|a| if dimensions[a].is_some() { selection.shape[a] } else { 1 });
        let corner = selection.corner[..self.flags.rank].to_vec();
        self.flags.read(&Selection { corner, shape, dimensions, ..*selection }, buffer)?;
        let flags = ArrayView3::from_shape(shape, buffer.bytes()).expect("flags fill their shape");
        let flags = flags.broadcast(selection.shape).expect("each axis is whole or single");
        let [bits, missing] = self.flags.meaning.pattern();
        with_sample_type!(self.fill.sample_type(), T => {
            let fill = self.fill.get::<T>().expect("it has this type");
            for (row, flags) in out.rows().zip(flags.rows()) {
                let mut row = ndarray::aview_mut1(bytemuck::cast_slice_mut::<_, T>(row));
                row.zip_mut_with(&flags, |sample, flag| *sample = if flag & bits == missing { fill } else { *sample });
            }
        });
        Ok(())
    }

    /// Doubles the width of the integers in the first half of each row.
    fn widen(&self, out: &mut Block<'_>) {
        macro_rules! widen {
            ($Narrow:ty, $Wide:ty) => {
                for row in out.rows() {
                    for i in (0..row.len() / size_of::<$Wide>()).rev() {
                        let sample = bytemuck::cast_slice::<_, $Narrow>(row)[i];
                        bytemuck::cast_slice_mut::<_, $Wide>(row)[i] = sample.into();
                    }
                }
            };
        }
        match self.stored {
            stored if stored.size() == out.size() => {}
            SampleType::U8 => widen!(u8, u16),
            SampleType::I8 => widen!(i8, i16),
            SampleType::U16 => widen!(u16, u32),
            SampleType::I16 => widen!(i16, i32),
            SampleType::U32 => widen!(u32, u64),
            _ => widen!(i32, i64),
        }
    }
}

impl Array for Flagged {
    fn read(&self, selection: &Selection<'_>, mut out: Block<'_>) -> Result<()> {
        self.values.read(selection, out.narrowed(self.stored.size()))?;
        self.widen(&mut out);
        let [_, ny, nx] = selection.shape;
        let slices = (FLAGS_AT_ONCE / (ny * nx)).max(1);
        let rows = (FLAGS_AT_ONCE / nx).max(1);
        let mut buffer = Voxels::default();
        for (z, slab) in out.cut(0, slices, slices).into_iter().enumerate() {
            for (y, strip) in slab.cut(1, rows, rows).into_iter().enumerate() {
                let mut part = Selection { shape: strip.shape(), ..selection.clone() };
                for (dimension, ahead) in selection.dimensions.into_iter().zip([z * slices, y * rows]) {
                    dimension.inspect(|&d| part.corner[d] += ahead);
                }
                self.apply(&part, strip, &mut buffer)?;
            }
        }
        Ok(())
    }

    fn prefetch(&self, selection: &Selection<'_>) {
        self.values.prefetch(selection);
    }

    fn layout(&self) -> Layout {
        self.values.layout()
    }

    fn task_memory(&self) -> u64 {
        let buffer = (FLAGS_AT_ONCE * (1 + self.flags.sample_type.size())) as u64;
        self.values.task_memory().saturating_add(self.flags.array.task_memory()).saturating_add(buffer)
    }
}
