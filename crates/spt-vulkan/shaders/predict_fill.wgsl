// Writes the 16-bit samples of slots of the brick pool, one after the other, to be copied into the atlas.

// What a slot holds.
const NARROW = 0u;
const HIGH_HALVES = 1u;
const THREADS = 128u;

fn sample(job: Job, index: u32) -> u32 {
    let line = index / job.shape.x;
    let voxel = job.start + vec3u(index % job.shape.x, line % job.shape.y, min(line / job.shape.y, job.shape.z - 1u));
    let code = code_at(voxel);
    if job.part == NARROW {
        return bitcast<u32>(code - unpacked(job.narrowing).x) << (job.narrowing >> 16u);
    }
    // A NaN, and the pool's stand-ins for the infinities.
    var bits = vec4u(bitcast<u32>(f32(code)), 0x7fc00000u, bitcast<u32>(1e37f), bitcast<u32>(-1e37f));
    let own = bits[class_at(voxel)];
    return select(own & 0xffffu, own >> 16u, job.part == HIGH_HALVES);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job = jobs[constants.first + id.y];
    if 2u * id.x < job.shape.x * job.shape.y * job.shape.z {
        results[id.y * constants.slot_words + id.x] = sample(job, 2u * id.x) | sample(job, 2u * id.x + 1u) << 16u;
    }
}
