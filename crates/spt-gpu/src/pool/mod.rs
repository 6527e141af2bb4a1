//! The brick pool: slots side by side in a few textures, which grow as slots are filled.

mod growth;
mod upload;

pub(crate) use growth::{Geometry, MOST_TEXTURES};
pub(crate) use upload::{Batches, SharedUploader, Uploader, upload_source};

use crate::queue::Queue;
use crate::shader::{constants, wgsl};
use crate::shared::shared_struct;
use crate::{Binding, Buffer, Format, GpuError, Memory, Program, Texture};
use growth::{Growth, PLACE_BITS, Size};

const FILL_THREADS: u32 = 256;
/// The most slots that one dispatch fills.
const MOST_JOBS: usize = 8192;

shared_struct! {
    /// One slot to fill. What `source`, `part`, `low` and `shift` mean is up to the [`Filler`].
    struct Job {
        /// Its first texel, which the pool fills in.
        corner: [u32; 3],
        part: u32,
        /// Its samples along x, y and z.
        shape: [u32; 3],
        low: i32,
        source: [u32; 3],
        shift: u32,
    }
}

/// A program of [`fill_source`], and what its own part binds.
pub(crate) struct Filler<'a> {
    pub program: Program,
    pub constants: &'a [u8],
    pub bindings: Vec<Binding>,
}

/// Where a slot is.
#[derive(Clone, Copy)]
struct Place {
    texture: usize,
    /// In slots along each axis.
    index: Size,
}

pub(crate) struct Pool {
    pub geometry: Geometry,
    /// The samples of the largest brick, along x, y and z.
    pub slot_shape: [usize; 3],
    /// How many slots it can grow to.
    pub capacity: usize,
    pub textures: Vec<Texture>,
    /// Of each slot that the textures have room for.
    places: Vec<Place>,
    plan: Vec<Growth>,
    jobs: Buffer,
}

impl Pool {
    /// A pool that can grow to `wanted` slots, or to as many as fit `budget` bytes.
    pub fn new(
        queue: &mut Queue,
        slot_shape: [usize; 3],
        wanted: usize,
        budget: u64,
    ) -> Result<Self, GpuError> {
        let geometry = Geometry::new(queue.device.facts(), slot_shape);
        let plan = geometry.plan(wanted, budget);
        let capacity = plan.last().map_or(0, |last| last.slots.min(wanted));
        if capacity < wanted.clamp(1, 2) {
            return Err(GpuError::Limit("hold two bricks in the memory allowed".into()));
        }
        let jobs = queue.device.buffer((MOST_JOBS * size_of::<Job>()) as u64, Memory::Device)?;
        let mut pool =
            Self { geometry, slot_shape, capacity, textures: Vec::new(), places: Vec::new(), plan, jobs };
        pool.grow_to(queue, 1)?;
        Ok(pool)
    }

    #[cfg(feature = "tvpredict")]
    pub fn format(&self) -> Format {
        self.geometry.format
    }

    /// What its textures take so far.
    pub fn bytes(&self) -> u64 {
        self.textures.iter().map(|texture| self.geometry.bytes(texture.size)).sum()
    }

    /// Whether `slot` is in one of the textures yet.
    pub fn has(&self, slot: u32) -> bool {
        (slot as usize) < self.places.len()
    }

    /// The place of `slot` as shaders take it.
    pub fn packed_place(&self, slot: u32) -> u32 {
        let Place { texture, index } = self.places[slot as usize];
        (0..3).rev().fold(texture as u32, |word, axis| word << PLACE_BITS[axis] | index[axis])
    }

    /// Whether a brick of `shape` can go into `slot`.
    pub fn fits(&self, slot: u32, shape: [usize; 3]) -> bool {
        (slot as usize) < self.capacity
            && (0..3).all(|axis| (1..=self.slot_shape[axis]).contains(&shape[axis]))
    }

    /// Sees that the textures have room for so many `slots`.
    fn grow_to(&mut self, queue: &mut Queue, slots: usize) -> Result<(), GpuError> {
        while self.places.len() < slots {
            let mut ahead = self.plan.iter().filter(|step| step.slots > self.places.len()).peekable();
            let mut step = *ahead.next().expect("the slot is within the capacity");
            // Sizes on the way are left out.
            while let Some(&larger) = ahead.next_if(|next| step.slots < slots && next.texture == step.texture)
            {
                step = larger;
            }
            let texture = queue.device.texture(self.geometry.format, step.size)?;
            let mut had = [0; 3];
            if let Some(old) = self.textures.pop_if(|_| step.texture == 0) {
                had = self.geometry.counts(old.size);
                queue.copy_texture(&old, &texture);
                // The old one must be gone before the next is made.
                queue.finish()?;
            }
            self.textures.push(texture);
            let [nx, ny, nz] = self.geometry.counts(step.size);
            let all = (0..nz).flat_map(|z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])));
            let new = all.filter(|index| (0..3).any(|axis| index[axis] >= had[axis]));
            self.places.extend(new.map(|index| Place { texture: step.texture, index }));
        }
        Ok(())
    }

    /// Records the dispatches of `filler` that do `jobs`, which are for distinct slots.
    pub fn fill(
        &mut self,
        queue: &mut Queue,
        filler: &Filler<'_>,
        jobs: &[(u32, Job)],
    ) -> Result<(), GpuError> {
        for &(slot, job) in jobs {
            assert!(self.fits(slot, job.shape.map(|len| len as usize)), "the samples do not fit slot {slot}");
        }
        self.grow_to(queue, jobs.iter().map(|&(slot, _)| slot as usize + 1).max().unwrap_or(0))?;
        let slot_size = self.geometry.slot;
        let groups = slot_size.iter().product::<u32>().div_ceil(FILL_THREADS) as usize;
        for (number, texture) in self.textures.iter().enumerate() {
            let placed = jobs.iter().filter_map(|&(slot, job)| {
                let Place { texture, index } = self.places[slot as usize];
                let corner = std::array::from_fn(|axis| index[axis] * slot_size[axis]);
                (texture == number).then_some(Job { corner, ..job })
            });
            for jobs in placed.collect::<Vec<_>>().chunks(MOST_JOBS) {
                queue.upload(bytemuck::cast_slice(jobs), &self.jobs, 0)?;
                let bindings = filler.bindings.iter().cloned().chain([(&self.jobs).into(), texture.into()]);
                queue.dispatch(&filler.program, filler.constants, bindings, [groups, jobs.len()])?;
            }
        }
        Ok(())
    }
}

/// The shader that fills slots of a pool of `format`. `own` has the bindings below `first_binding`, and `slot_sample`.
pub(crate) fn fill_source(own: &str, first_binding: u32, format: Format) -> String {
    let (samples, texel, value) = match format {
        Format::Paired => (2, "r32uint", "near | (far << 16u)"),
        _ => (1, "r16unorm", "f32(near) / 65535.0"),
    };
    let declarations = format!(
        "@group(0) @binding({first_binding}) var<storage> jobs: array<Job>;
        @group(0) @binding({}) var pool: texture_storage_2d_array<{texel}, write>;
        fn store_texel(at: vec3u, near: u32, far: u32) {{ textureStore(pool, at.xy, at.z, vec4({value})); }}",
        first_binding + 1,
    );
    let words = constants("u", &[("FILL_THREADS", FILL_THREADS), ("TEXEL_SAMPLES", samples)]);
    [&words, &Job::wgsl(), own, &declarations, wgsl!("pool_fill")].concat()
}

/// The WGSL that reads so many `textures` of `format`, which are bound from `first_binding` on.
///
/// Not every device can index textures by a number that differs from ray to ray, so a switch picks one.
pub(crate) fn sampling_source(format: Format, textures: usize, first_binding: usize) -> String {
    let switch = |function: &str, arguments: &str| {
        let case = |index| {
            let label = if index == 0 { "default".into() } else { format!("case {index}u") };
            format!(
                "{label}: {{ return {function}(pool_{index}, frame.per_texel[{index}].xy, {arguments}); }}\n"
            )
        };
        format!("{{ switch texture {{ {} }} }}\n", (0..textures).map(case).collect::<String>())
    };
    let binding = |index| format!("@group(0) @binding({}) var pool_{index}: Pool;\n", first_binding + index);
    [
        if format == Format::Paired { wgsl!("pool_paired") } else { wgsl!("pool_filtered") },
        &(0..textures).map(binding).collect::<String>(),
        "fn corners_from(texture: u32, slot: vec3f, cell: vec3f) -> Corners ",
        &switch("corners_in", "slot, cell"),
        "fn interpolated_from(texture: u32, origin: vec3f, local: vec3f) -> f32 ",
        &switch("interpolated_in", "origin, local"),
    ]
    .concat()
}
