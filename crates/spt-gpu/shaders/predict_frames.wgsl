// What the shaders of a predictive stream share. `tvpredict::device` says what each part means.
// A frame's word holds the 16-bit codes of two neighbours along x. Triples are in x, y, z order.

const EDGE = 16u;
const ROW_WORDS = 8u;

// Weights, the four rows that they are of, and the row and the pass.
struct Link {
    weights: vec2u,
    sources: u32,
    place: u32,
}

@group(0) @binding(0) var<uniform> constants: Constants;
@group(0) @binding(1) var<storage, read_write> frame: array<u32>;
@group(0) @binding(2) var<storage> last: array<u32>;
@group(0) @binding(3) var<storage> older: array<u32>;
@group(0) @binding(4) var<storage> words: array<u32>;
@group(0) @binding(5) var<storage> links: array<Link>;
@group(0) @binding(6) var<storage> mask: array<u32>;

fn row_of(voxel: vec3u) -> u32 {
    let first = voxel.z / EDGE * EDGE;
    let depth = min(EDGE, constants.shape.z - first);
    return (first * constants.strips + voxel.x / EDGE * depth + voxel.z - first) * constants.shape.y + voxel.y;
}

fn word_of(voxel: vec3u) -> u32 {
    return row_of(voxel) * ROW_WORDS + voxel.x % EDGE / 2u;
}

fn unpacked(word: u32) -> vec2i {
    return bitcast<vec2i>(vec2u(word << 16u, word)) >> vec2u(16u);
}

fn packed(codes: vec2i) -> u32 {
    return bitcast<u32>(codes.x) & 0xffffu | bitcast<u32>(codes.y) << 16u;
}

// The code of the voxel at `x` from its word.
fn half_of(word: u32, x: u32) -> i32 {
    return bitcast<i32>(word << (16u - x % 2u * 16u)) >> 16u;
}

fn wrapped(codes: vec2i) -> vec2i {
    return (codes << vec2u(16u)) >> vec2u(16u);
}

fn limited(codes: vec2i) -> vec2i {
    return clamp(codes, constants.limits.xx, constants.limits.yy);
}

// The first voxel of a block of `edge`, and the inverse. Blocks are counted with y fastest, and then x.
fn block_start(index: u32, edge: u32) -> vec3u {
    let counts = (constants.shape + edge - 1u) / edge;
    return vec3u(index / counts.y % counts.x, index % counts.y, index / (counts.x * counts.y)) * edge;
}

fn block_at(voxel: vec3u, edge: u32) -> u32 {
    let counts = (constants.shape + edge - 1u) / edge;
    return (voxel.z / edge * counts.x + voxel.x / edge) * counts.y + voxel.y / edge;
}

// 0 for a valid voxel, 1 for a missing one, and 2 and 3 for the infinities.
fn class_at(voxel: vec3u) -> u32 {
    if constants.has_mask == 0u {
        return 0u;
    }
    return mask[row_of(voxel)] >> (voxel.x % EDGE * 2u) & 3u;
}

fn code_at(voxel: vec3u) -> i32 {
    return half_of(frame[word_of(voxel)], voxel.x);
}
