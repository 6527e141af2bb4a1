// The samples of slots, cut from the current frame. A job's `source` is its brick's first voxel.

// What a job's `part` asks for.
const CODES = 0u;
const HIGH_HALVES = 1u;

fn slot_sample(job: Job, place: vec3u) -> u32 {
    let voxel = job.source + place;
    let code = code_at(voxel);
    if job.part == CODES {
        return bitcast<u32>(code - job.low) << job.shift;
    }
    // A NaN, and the pool's stand-ins for the infinities.
    var bits = vec4u(bitcast<u32>(f32(code)), 0x7fc00000u, bitcast<u32>(1e37f), bitcast<u32>(-1e37f));
    let own = bits[class_at(voxel)];
    return select(own & 0xffffu, own >> 16u, job.part == HIGH_HALVES);
}

