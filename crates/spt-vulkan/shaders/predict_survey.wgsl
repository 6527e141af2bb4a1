// Finds the extremes of each block of each brick, with the faces that it shares. A workgroup has four blocks along x.
// A block's result is twice its lowest code, plus 1 if a sample is missing, and then its highest code.

const BLOCKS = 4u;
const LINES = 16u;
// Stands for an infinity, and more than it for no sample at all.
const INFINITE = 0x10000;

var<workgroup> found: array<vec3i, BLOCKS * LINES>;

@compute @workgroup_size(BLOCKS, LINES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let job = jobs[group.y];
    let block = vec3u(thread.x, group.x % BLOCKS, group.x / BLOCKS);
    // A block beyond the brick's end has its last sample.
    let low = min(block * constants.block_cells, job.shape - 1u);
    let size = min((block + 1u) * constants.block_cells + 1u, job.shape) - low;
    // The lowest, minus the highest, and minus whether any is missing.
    var least = vec3i(2 * INFINITE, 2 * INFINITE, 0);
    for (var line = thread.y; line < size.y * size.z; line += LINES) {
        for (var x = 0u; x < size.x; x++) {
            let voxel = job.start + low + vec3u(x, line % size.y, line / size.y);
            let kind = class_at(voxel);
            let code = select(select(INFINITE, -INFINITE, kind == 3u), code_at(voxel), kind == 0u);
            least = min(least, select(vec3i(code, -code, 0), vec3i(least.xy, -1), kind == 1u));
        }
    }
    found[thread.y * BLOCKS + thread.x] = least;
    workgroupBarrier();
    if thread.y == 0u {
        for (var line = 1u; line < LINES; line++) {
            least = min(least, found[line * BLOCKS + thread.x]);
        }
        let at = 2u * ((group.y * BLOCKS * BLOCKS + group.x) * BLOCKS + thread.x);
        results[at] = bitcast<u32>(2 * least.x - least.z);
        results[at + 1u] = bitcast<u32>(-least.y);
    }
}
