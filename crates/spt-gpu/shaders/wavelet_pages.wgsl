// The nodes and pages of a wavelet tree that are on the device, and asking for those that are not.
// `wavelet/residence.rs` fills the table and the pool, names the constants, and answers.

// In x, y, z order, as is every index here.
struct Level {
    // The finest voxels along the edges of one of its own.
    scale: vec3u,
    shape: vec3u,
}

struct Tree {
    level_count: u32,
    // Voxels along the edge of a page.
    side: u32,
    channels: u32,
    depth: u32,
    // Of the paper mode.
    fanout: u32,
    bits: u32,
    height: u32,
    slot_mask: u32,
    levels: array<Level, LEVELS>,
}

// A slot of a hash table with linear probing. One that is free has a key of zero.
struct Node {
    key: vec3u,
    // In words of the pool.
    page: u32,
    // The least red and green, blue and alpha, and then the greatest, at 16 bits each.
    range: vec4u,
}

struct Request {
    first: atomic<u32>,
    y: u32,
    z: u32,
    unused: u32,
}

// What a dispatch tells the host.
struct Report {
    // The complement of the lowest invocation that is not finished.
    unfinished: atomic<u32>,
    has_advanced: atomic<u32>,
    // Of the pages that the frame reached for the first time: how many, and the widest range of a coarse one.
    pages: atomic<u32>,
    widest: atomic<u32>,
    requests: array<Request, REQUESTS>,
    // For each slot, the last frame that reached its page.
    stamps: array<atomic<u32>>,
}

@group(0) @binding(0) var<uniform> part: Part;
@group(0) @binding(1) var<uniform> tree: Tree;
@group(0) @binding(2) var<storage> nodes: array<Node>;
@group(0) @binding(3) var<storage> pool: array<u32>;
@group(0) @binding(4) var<storage, read_write> report: Report;
@group(0) @binding(5) var<storage, read_write> states: array<vec4u>;

var<private> invocation: u32;
var<private> turns: u32;
// Whether something was missing, which voids all that was read since the invocation last advanced.
var<private> is_waiting: bool;
// The top of the stack: the last voxel's node, and its page or its colour.
var<private> page_key: vec3u;
var<private> page: u32;
var<private> page_colour: vec4u;

fn page_side() -> u32 {
    return select(32u, tree.side, PAPER);
}

fn peak() -> u32 {
    return (1u << tree.depth) - 1u;
}

fn key_of(level: u32, node: vec3u) -> vec3u {
    return vec3(node.x | ((level + 1u) << 24u), node.yz);
}

fn hash(key: vec3u) -> u32 {
    let mixed = dot(key, vec3(0x9e3779b1u, 0x85ebca77u, 0xc2b2ae3du));
    return ((mixed ^ (mixed >> 16u)) * 0x7feb352du) >> 10u;
}

fn halves(words: vec2u) -> vec4u {
    return (words.xxyy >> vec4(0u, 16u, 0u, 16u)) & vec4(0xffffu);
}

fn ask(key: vec3u) {
    is_waiting = true;
    let at = hash(key) % REQUESTS;
    // The first to come takes the place. Others ask again in the next dispatch.
    if (part.favourite == 0u || part.favourite == ~invocation) && atomicLoad(&report.requests[at].first) == 0u {
        if atomicCompareExchangeWeak(&report.requests[at].first, 0u, key.x).exchanged {
            report.requests[at].y = key.y;
            report.requests[at].z = key.z;
        }
    }
}

// Says how an invocation ended.
fn sign_off(is_finished: bool, has_advanced: bool) {
    if (is_finished || has_advanced) && atomicLoad(&report.has_advanced) == 0u {
        atomicStore(&report.has_advanced, 1u);
    }
    if !is_finished && atomicLoad(&report.unfinished) < ~invocation {
        atomicMax(&report.unfinished, ~invocation);
    }
}

// A node of the table, which is `level_count` high if there is none.
struct Found {
    level: u32,
    slot: u32,
    page: u32,
    low: vec4u,
    high: vec4u,
}

// The lowest node on the device, from `level` up, that lies over the finest voxel at `index`.
fn known_over(level: u32, index: vec3u) -> Found {
    for (var above = level; above < tree.level_count; above++) {
        let key = key_of(above, index / (tree.levels[above].scale * page_side()));
        for (var slot = hash(key) & tree.slot_mask; nodes[slot].key.x != 0u; slot = (slot + 1u) & tree.slot_mask) {
            let node = nodes[slot];
            if all(node.key == key) {
                return Found(above, slot, node.page, halves(node.range.xy), halves(node.range.zw));
            }
            turns++;
        }
        turns += 2u;
    }
    return Found(tree.level_count, 0u, ABSENT, vec4(0u), vec4(0xffffu));
}

// Puts the page of a node on the stack, or asks for it.
fn enter(level: u32, node: vec3u) -> bool {
    let found = known_over(level, node * page_side() * tree.levels[level].scale);
    if found.page != UNIFORM && (found.level != level || found.page == ABSENT) {
        ask(key_of(level, node) | vec3(WANTS_PAGE, 0u, 0u));
        return false;
    }
    page_key = key_of(level, node);
    page = found.page;
    page_colour = found.low;
    forget_page();
    if page != UNIFORM {
        page_colour = halves(vec2(pool[page], pool[page + 1u]));
        if atomicLoad(&report.stamps[found.slot]) != part.stamp && atomicExchange(&report.stamps[found.slot], part.stamp) != part.stamp {
            let widths = found.high - found.low;
            atomicAdd(&report.pages, 1u);
            atomicMax(&report.widest, select(0u, max(max(widths.r, widths.g), max(widths.b, widths.a)), level > 0u));
        }
    }
    return true;
}

// The 32 bits of the page from bit `at` on. No address reads outside the pool.
fn bits_at(at: u32) -> u32 {
    let word = min(page + at / 32u, arrayLength(&pool) - 2u);
    return (pool[word] >> (at % 32u)) | ((pool[word + 1u] << 1u) << (31u - at % 32u));
}

fn field(at: u32, width: u32) -> u32 {
    return bits_at(at) & ((1u << width) - 1u);
}

// The same for each channel.
fn bits_of_channels(at: vec4u) -> vec4u {
    var bits = vec4(bits_at(at.x), bits_at(at.y), bits_at(at.z), 0u);
    if tree.channels == 4u {
        bits.w = bits_at(at.w);
    }
    return bits;
}

// A field of `width` bits for each channel, one after the other.
fn fields(at: u32, width: u32) -> vec4u {
    return bits_of_channels(at + width * vec4(0u, 1u, 2u, 3u)) & vec4((1u << width) - 1u);
}

// A voxel of a level, unless the invocation is then waiting.
fn voxel(level: u32, index: vec3u) -> vec4u {
    let node = index / page_side();
    if any(key_of(level, node) != page_key) && !enter(level, node) {
        return vec4(0u);
    }
    var colour = page_colour;
    if page != UNIFORM {
        colour = decode(index - node * page_side());
    }
    return vec4(colour.rgb, select(peak(), colour.a, tree.channels == 4u));
}

