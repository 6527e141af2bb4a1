// Decodes paper mode: a block that was sent is copied, and any other is extrapolated.

@compute @workgroup_size(ROW_WORDS, EDGE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let block = group.y * FOLD + group.x;
    let edge = constants.paper_edge;
    var voxel = block_start(block, EDGE) + vec3u(2u * thread.x, thread.y, 0u);
    if block >= constants.count || any(voxel.xy >= constants.shape.xy) {
        return;
    }
    for (let end = min(voxel.z + EDGE, constants.shape.z); voxel.z < end; voxel.z++) {
        let at = word_of(voxel);
        let sent = words[block_at(voxel, edge)];
        if sent == 0u {
            frame[at] = packed(limited(2 * unpacked(last[at]) - unpacked(older[at])));
            continue;
        }
        let inside = voxel % edge;
        let size = min(constants.shape - (voxel - inside), vec3u(edge));
        let places = (inside.z * size.y + inside.y) * size.x + min(inside.x + vec2u(0u, 1u), size.xx - 1u);
        let first = half_of(words[sent + places.x / 2u], places.x);
        frame[at] = packed(vec2i(first, half_of(words[sent + places.y / 2u], places.y)));
    }
}
