// The samples of slots, from a batch that the host has packed. A job's `source.x` is the number of its first sample.

@group(0) @binding(1) var<storage> batch: array<u32>;

fn slot_sample(job: Job, place: vec3u) -> u32 {
    let number = job.source.x + (place.z * job.shape.y + place.y) * job.shape.x + place.x;
    return (batch[number / 2u] >> (number % 2u * 16u)) & 0xffffu;
}

