// Finds the extremes of each block of each brick, with the faces that it shares. A workgroup has four blocks along x.
// A block's result is twice its lowest code, plus 1 if a sample is missing, and then its highest code.

const LINES = 16u;

// A brick's first voxel and its shape.
@group(0) @binding(7) var<storage> bricks: array<array<vec3u, 2>>;
@group(0) @binding(8) var<storage, read_write> results: array<u32>;

var<workgroup> found: array<vec3i, BLOCKS * LINES>;

@compute @workgroup_size(BLOCKS, LINES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let corner = bricks[group.y][0];
    let shape = bricks[group.y][1];
    let block = vec3u(thread.x, group.x % BLOCKS, group.x / BLOCKS);
    let edge = constants.block_cells + 1u;
    // The lowest, minus the highest, and minus whether any is missing.
    var least = vec3i(2 * INFINITE, 2 * INFINITE, 0);
    for (var first = 0u; first < edge * edge; first += LINES) {
        let line = min(first + thread.y, edge * edge - 1u);
        let start = block * constants.block_cells + vec3u(0u, line % edge, line / edge);
        for (var x = 0u; x < edge; x++) {
            // What lies beyond the brick's end counts as its last sample.
            let voxel = corner + min(start + vec3u(x, 0u, 0u), shape - 1u);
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
