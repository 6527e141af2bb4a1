// One voxel of a page in the paper's mode, with a channel in each component. docs/wavelet-format.md has the layout.

const PAPER = true;
const LEFT_OUT = 255u;

// A node's values, against which its children are coded, and the bit at which its address or its voxels start.
struct Branch {
    low: vec4u,
    average: vec4u,
    high: vec4u,
    body: u32,
    // Its place among the nodes of its depth in the page.
    place: vec3u,
}

// The nodes from the root of the page down to the last voxel.
var<private> stack: array<Branch, 5>;
var<private> known: u32;

fn forget_page() {
    known = 0u;
}

// The colour whose codes are at bit `at`: a fraction of the way from the parent's average to its maximum, or to its
// minimum if the sign bit is set.
fn colour_at(parent: Branch, at: u32) -> vec4u {
    let codes = fields(at, tree.bits);
    let is_below = (codes & vec4(1u)) == vec4(1u);
    let parts = (1u << (tree.bits - 1u)) - 1u;
    let reach = select(parent.high - parent.average, parent.average - parent.low, is_below);
    let along = (reach * (codes >> vec4(1u)) + parts / 2u) / parts;
    return select(parent.average + along, parent.average - along, is_below);
}

fn ordered(low: vec4u, average: vec4u, high: vec4u, body: u32, place: vec3u) -> Branch {
    return Branch(low, clamp(average, low, max(low, high)), max(low, high), body, place);
}

fn in_full(word: u32) -> vec4u {
    return halves(vec2(bits_at(32u * word), bits_at(32u * word + 32u)));
}

// Climbs only as far as the voxel has moved from the last, and comes down again.
fn decode(index: vec3u) -> vec4u {
    let colour_bits = tree.channels * tree.bits;
    let children = tree.fanout * tree.fanout * tree.fanout;
    let numbering = vec3(1u, tree.fanout, tree.fanout * tree.fanout);
    var side = tree.side;
    for (var depth = 0u; depth < tree.height; depth++) {
        let place = index / side;
        side /= tree.fanout;
        if depth < known && all(stack[depth].place == place) {
            continue;
        }
        known = depth;
        var parent = Branch();
        var at = 256u;
        if depth == 0u {
            parent = ordered(in_full(2u), in_full(4u), in_full(6u), 0u, place);
        } else {
            parent = stack[depth - 1u];
            let offset = field(parent.body + 32u + 8u * dot(place % tree.fanout, numbering), 8u);
            if offset == LEFT_OUT {
                return page_colour;
            }
            let record = 3u * colour_bits + select(32u + 8u * children, children * colour_bits, side == 1u);
            at = bits_at(parent.body) + offset * record;
        }
        let low = colour_at(parent, at);
        let average = colour_at(parent, at + colour_bits);
        stack[depth] = ordered(low, average, colour_at(parent, at + 2u * colour_bits), at + 3u * colour_bits, place);
        known = depth + 1u;
    }
    let bottom = stack[tree.height - 1u];
    return colour_at(bottom, bottom.body + dot(index % tree.fanout, numbering) * colour_bits);
}

