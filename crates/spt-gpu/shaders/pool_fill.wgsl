// Fills slots of the brick pool, a row of workgroups for each job. Another file gives `slot_sample`, and the host
// declares `jobs` and `pool` after that file's bindings.

@compute @workgroup_size(FILL_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let job = jobs[id.y];
    let row = id.x / job.shape.x;
    let texel = vec3(id.x % job.shape.x, row % job.shape.y, row / job.shape.y);
    let place = vec3(texel.xy, texel.z * TEXEL_SAMPLES);
    if place.z < job.shape.z {
        let behind = vec3(place.xy, min(place.z + 1u, job.shape.z - 1u));
        store_texel(job.corner + texel, slot_sample(job, place), slot_sample(job, behind));
    }
}

