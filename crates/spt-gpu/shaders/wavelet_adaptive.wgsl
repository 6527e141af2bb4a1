// One voxel of a page in the adaptive mode, with a channel in each component. docs/wavelet-format.md has the layout.

const PAPER = false;
// No voxel is near this place.
const NOWHERE = vec3(64u);

// One level of a leaf.
struct Bands {
    // The widest field, the drop, and the seven shortfalls.
    header: vec4u,
    // The bit at which the groups start.
    start: vec4u,
    // The loud groups below 32, and from it.
    low: vec4u,
    high: vec4u,
    // The bits in a quiet group and in a loud one.
    quiet_size: vec4u,
    loud_size: vec4u,
}

// The stack below the page: the last voxel, its leaf, and the means of the boxes of 8, 4 and 2 around it.
var<private> last_voxel: vec3u;
var<private> is_filled: bool;
var<private> coarseness: u32;
var<private> bands: array<Bands, 3>;
var<private> mean_of_8: vec4i;
var<private> mean_of_4: vec4i;
var<private> mean_of_2: vec4i;

fn forget_page() {
    last_voxel = NOWHERE;
}

fn less(a: vec4u, b: vec4u) -> vec4u {
    return max(a, b) - b;
}

// What the fields of a quiet group lack.
fn dropped(header: vec4u) -> vec4u {
    let drop = (header >> vec4(5u)) & vec4(3u);
    return select(drop, vec4(32u), drop == vec4(3u));
}

fn width_of(header: vec4u, detail: u32, lacking: vec4u) -> vec4u {
    return less(header & vec4(31u), ((header >> vec4(7u + 3u * detail)) & vec4(7u)) + lacking);
}

// The bits in a quiet group and in a loud one.
fn sizes_of(header: u32) -> vec2u {
    let top = vec4(header & 31u);
    let first = less(top, (vec4(header) >> vec4(7u, 10u, 13u, 16u)) & vec4(7u));
    let second = less(top, (vec4(header) >> vec4(19u, 22u, 25u, 0u)) & vec4(7u)) * vec4(1u, 1u, 1u, 0u);
    let drop = dropped(vec4(header));
    return vec2(dot(less(first, drop) + less(second, drop), vec4(1u)), dot(first + second, vec4(1u)));
}

// Reads the bands of a level from bit `at` on, and moves that past them.
fn read_bands(level: u32, at: ptr<function, u32>) -> Bands {
    var read = Bands();
    let groups = 64u >> (3u * level);
    for (var channel = 0u; channel < tree.channels; channel++) {
        var header = bits_at(*at);
        let is_short = level == 2u || (header & 31u) == 0u;
        header &= select(0xfffffffu, 31u, is_short);
        *at += select(28u, 5u, is_short);
        var loud = vec2(0u);
        if (header & 0x60u) != 0u {
            loud.x = bits_at(*at) & select(0xffu, 0xffffffffu, level == 0u);
            if level == 0u {
                loud.y = bits_at(*at + 32u);
            }
            *at += groups;
        }
        let sizes = sizes_of(header);
        let own = vec4u(vec4(channel) == vec4(0u, 1u, 2u, 3u));
        read.header += own * header;
        read.start += own * *at;
        read.low += own * loud.x;
        read.high += own * loud.y;
        read.quiet_size += own * sizes.x;
        read.loud_size += own * sizes.y;
        *at += groups * sizes.x + (countOneBits(loud.x) + countOneBits(loud.y)) * (sizes.y - sizes.x);
    }
    return read;
}

fn fraction() -> u32 {
    return select(6u, 0u, coarseness == 0u);
}

fn read_leaf(number: u32) {
    let present = vec2(pool[page + 2u], pool[page + 3u]);
    let word = select(present.x, present.y, number >= 32u);
    is_filled = ((word >> (number % 32u)) & 1u) == 0u;
    if !is_filled {
        let rank = countOneBits(word & ((1u << (number % 32u)) - 1u)) + select(0u, countOneBits(present.x), number >= 32u);
        var at = field(128u + 22u * rank, 22u);
        let width = tree.depth + 4u;
        coarseness = field(at, 8u);
        mean_of_8 = (vec4i(fields(at + 8u, width)) - i32(1u << (width - 1u))) << vec4(fraction() / 2u);
        at += 8u + tree.channels * width;
        bands[2] = read_bands(2u, &at);
        bands[1] = read_bands(1u, &at);
        bands[0] = read_bands(0u, &at);
        turns += 16u;
    }
}

// A group's fields, of which the next `left` bits are in `window`.
struct Reader {
    at: vec4u,
    window: vec4u,
    left: vec4u,
    header: vec4u,
    lacking: vec4u,
    unit: vec4i,
}

fn next_detail(reader: ptr<function, Reader>, detail: u32) -> vec4i {
    let width = width_of(reader.header, detail, reader.lacking);
    if any(width > reader.left) {
        reader.window = bits_of_channels(reader.at);
        reader.left = vec4(32u);
    }
    let levels = vec4(1u) << width;
    let code = reader.window & (levels - 1u);
    reader.window >>= width;
    reader.left -= width;
    reader.at += width;
    let step = select((reader.unit << vec4(countOneBits(detail + 1u))) >> vec4(3u), vec4(1), coarseness == 0u);
    return (bitcast<vec4i>(2u * code + 1u - levels) * step) >> vec4(1u);
}

// One of the two values that have this mean and this difference.
fn side_of(mean: vec4i, detail: vec4i, side: u32) -> vec4i {
    return mean - (detail >> vec4(1u)) + select(vec4(0), detail, side == 0u);
}

// The value of the child on these `sides` of a group of a level, whose mean is known.
fn child(band: Bands, level: u32, group: u32, mean: vec4i, sides: vec3u) -> vec4i {
    let word = select(band.low, band.high, group >= 32u);
    let is_loud = ((word >> vec4(group % 32u)) & vec4(1u)) == vec4(1u);
    if all(select(band.quiet_size, band.loud_size, is_loud) == vec4(0u)) {
        return mean;
    }
    let loud = countOneBits(word & vec4((1u << (group % 32u)) - 1u)) + select(vec4(0u), countOneBits(band.low), group >= 32u);
    let exponent = less(coarseness + vec4(22u, 32u, 30u, 28u), vec4(12u * level));
    var reader = Reader(
        band.start + loud * band.loud_size + (group - loud) * band.quiet_size,
        vec4(0u),
        vec4(0u),
        band.header,
        select(dropped(band.header), vec4(0u), is_loud),
        vec4i((8u + exponent % 8u) << min(exponent / 8u, vec4(24u))),
    );
    let x = next_detail(&reader, 0u);
    let y = next_detail(&reader, 1u);
    let xy = next_detail(&reader, 2u);
    let z = next_detail(&reader, 3u);
    let xz = next_detail(&reader, 4u);
    let yz = next_detail(&reader, 5u);
    let xyz = next_detail(&reader, 6u);
    let along_x = side_of(side_of(x, xz, sides.z), side_of(xy, xyz, sides.z), sides.y);
    return side_of(side_of(side_of(mean, z, sides.z), side_of(y, yz, sides.z), sides.y), along_x, sides.x);
}

// Climbs only as far as the voxel has moved from the last, and comes down again.
fn decode(index: vec3u) -> vec4u {
    let moves = index ^ last_voxel;
    let moved = moves.x | moves.y | moves.z;
    last_voxel = index;
    if moved >= 8u {
        read_leaf(dot(index / 8u, vec3(1u, 4u, 16u)));
    }
    if is_filled {
        return page_colour;
    }
    let octant = (index >> vec3(2u)) & vec3(1u);
    let cell = (index >> vec3(1u)) & vec3(1u);
    if moved >= 4u {
        mean_of_4 = child(bands[2], 2u, 0u, mean_of_8, octant);
    }
    if moved >= 2u {
        mean_of_2 = child(bands[1], 1u, dot(octant, vec3(1u, 2u, 4u)), mean_of_4, cell);
    }
    let mixed = child(bands[0], 0u, dot(8u * octant + cell, vec3(1u, 2u, 4u)), mean_of_2, index & vec3(1u));
    let purple = mixed.x - ((mixed.z * 11) >> 5u);
    let blue = purple - (mixed.y >> 1u);
    let colour = vec4(blue + mixed.y, mixed.z + purple, blue, mixed.w) + i32((1u << fraction()) >> 1u);
    return vec4u(clamp(colour >> vec4(fraction()), vec4(0), vec4(i32(peak()))));
}

