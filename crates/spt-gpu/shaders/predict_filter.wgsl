// Makes bounded mode's prediction in time, a block to a workgroup. Each thread has two lanes of one y, and goes along z.

const LEVEL = 0u;
const FILTER = 2u;

// Sums over one slice of the filter, for a thread's two voxels.
struct Gifts {
    own: vec2i,
    beside: vec2i,
}

// What the codes from x - 1 to x + 2 of the rows y - 1, y and y + 1 give to their slice, and to those beside it.
fn gifts_of(before: vec4i, own: vec4i, after: vec4i, weights: vec4i) -> Gifts {
    let around = before + after;
    let faces = own.xy + own.zw + around.yz;
    let edges = around.xy + around.zw;
    return Gifts(
        weights.x * own.yz + weights.y * faces + weights.z * edges,
        weights.y * own.yz + weights.z * faces + weights.w * edges,
    );
}

fn gifts(voxel: vec3u) -> Gifts {
    let top = constants.shape - 1u;
    let xs = min(vec4u(max(voxel.x, 1u) - 1u, voxel.x + vec3u(0u, 1u, 2u)), top.xxxx);
    let ys = vec3u(max(voxel.y, 1u) - 1u, voxel.y, min(voxel.y + 1u, top.y)) * ROW_WORDS;
    let starts = vec3u(word_of(vec3u(xs.x, 0u, voxel.z)), word_of(vec3u(xs.y, 0u, voxel.z)), word_of(vec3u(xs.w, 0u, voxel.z)));
    let a = gifts_of(in_last(starts + ys.x, xs), in_last(starts + ys.y, xs), in_last(starts + ys.z, xs), constants.last_weights);
    let b = gifts_of(in_older(starts + ys.x, xs), in_older(starts + ys.y, xs), in_older(starts + ys.z, xs), constants.older_weights);
    return Gifts(a.own + b.own, a.beside + b.beside);
}

// The codes at `xs`, of which the middle two share a word.
fn spread(three: vec3u, xs: vec4u) -> vec4i {
    return bitcast<vec4i>(three.xyyz << (16u - xs % 2u * 16u)) >> vec4u(16u);
}

fn in_last(at: vec3u, xs: vec4u) -> vec4i {
    return spread(vec3u(last[at.x], last[at.y], last[at.z]), xs);
}

fn in_older(at: vec3u, xs: vec4u) -> vec4i {
    return spread(vec3u(older[at.x], older[at.y], older[at.z]), xs);
}

@compute @workgroup_size(ROW_WORDS, EDGE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let block = group.y * FOLD + group.x;
    let start = block_start(block, EDGE) + vec3u(2u * thread.x, thread.y, 0u);
    if block >= constants.count || any(start.xy >= constants.shape.xy) {
        return;
    }
    let temporal = words[block] & 3u;
    let end = min(start.z + EDGE, constants.shape.z);
    if temporal != FILTER {
        for (var z = start.z; z < end; z++) {
            let at = word_of(vec3u(start.xy, z));
            frame[at] = select(last[at], packed(vec2i(constants.level)), temporal == LEVEL);
        }
        return;
    }
    // What the slice before has so far, and what it gives to the next.
    var pending = vec2i(0);
    var passed = vec2i(0);
    for (var z = start.z; z < end + 2u; z++) {
        let next = gifts(vec3u(start.xy, clamp(z, 1u, constants.shape.z) - 1u));
        if z >= start.z + 2u {
            let at = word_of(vec3u(start.xy, z - 2u));
            let codes = unpacked(last[at]);
            let motion = (codes - unpacked(older[at])) * i32(constants.is_moving);
            let sum = wrapped(pending + next.beside + ((1i << constants.shift) >> 1u));
            frame[at] = packed(limited(wrapped(codes + motion + (sum >> vec2u(constants.shift)))));
        }
        pending = next.own + passed;
        passed = next.beside;
    }
}
