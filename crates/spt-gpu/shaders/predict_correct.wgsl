// Adds bounded mode's corrections to the prediction, a block to a workgroup. Each thread has two lanes of some rows.

const THREADS = 128u;
const TOP_BITS = 4u;

// Two rows of residuals are a group, and a block has a group for each thread.
// What each group takes: a byte that counts it in each of the five streams, and then its words of low bits.
var<workgroup> sizes: array<vec2u, THREADS>;
var<workgroup> sixteens: array<vec2u, THREADS / 16u>;
// Its width, and the words at which its top and its low bits start.
var<workgroup> groups: array<vec3u, THREADS>;
var<workgroup> corrections: array<u32, EDGE * EDGE * ROW_WORDS>;

// The bits that a stream of top bits gives each value of this width.
fn stored_bits(width: u32) -> u32 {
    return select(width, TOP_BITS, width > 2u);
}

fn find_groups(record: u32, count: u32, thread: u32) {
    var width = 0u;
    if thread < count {
        let byte = words[record] + thread;
        width = words[byte / 4u] >> (byte % 4u * 8u) & 0xffu;
    }
    let stream = clamp(width, 1u, 5u) - 1u;
    var size = vec2u(select(0u, 1u << (stream % 4u * 8u), width > 0u), 0u);
    if width > TOP_BITS {
        size = vec2u(0u, 1u | (width - TOP_BITS) << 8u);
    }
    sizes[thread] = size;
    workgroupBarrier();
    var before = vec2u(0u);
    for (var other = thread / 16u * 16u; other < thread; other++) {
        before += sizes[other];
    }
    if thread % 16u == 15u {
        sixteens[thread / 16u] = before + size;
    }
    workgroupBarrier();
    for (var other = 0u; other < thread / 16u; other++) {
        before += sixteens[other];
    }
    let in_stream = select(before.x >> (stream % 4u * 8u), before.y, stream == 4u) & 0xffu;
    let top = words[record + 1u + stream] + in_stream * stored_bits(width);
    groups[thread] = vec3u(width, top, words[record + 6u] + (before.y >> 8u));
    workgroupBarrier();
}

// The values `i` and `i + 1` of a part of 1, 2, 4 or 8 `bits` that starts at a word.
fn part(start: u32, bits: u32, i: u32) -> vec2u {
    var at = i * bits;
    if bits == 2u {
        at = i % 8u * 8u + i / 8u * 2u;
    } else if bits == 4u {
        at = (i / 16u * 8u + i % 8u) * 8u + i / 8u % 2u * 4u;
    }
    let shifts = at % 32u + vec2u(0u, select(8u, 1u, bits == 1u));
    return vec2u(words[start + at / 32u]) >> shifts & vec2u((1u << bits) - 1u);
}

fn residuals(number: u32, word: u32) -> vec2i {
    let group = groups[number / 2u];
    if group.x == 0u {
        return vec2i(0);
    }
    let i = number % 2u * EDGE + 2u * word;
    let low_bits = max(group.x, TOP_BITS) - TOP_BITS;
    var codes = part(group.y, stored_bits(group.x), i) << vec2u(low_bits);
    // A part takes a word for each of its bits.
    var done = 0u;
    for (var bits = 8u; done < low_bits; bits /= 2u) {
        if (low_bits & bits) != 0u {
            codes |= part(group.z + done, bits, i) << vec2u(done);
            done += bits;
        }
    }
    return bitcast<vec2i>(codes >> vec2u(1u)) ^ -bitcast<vec2i>(codes & vec2u(1u));
}

fn correction(row: u32, word: u32) -> vec2i {
    return unpacked(corrections[(row & 0xffu) * ROW_WORDS + word]);
}

// Fills `corrections` from the `rows` links that start at `first`.
fn correct(first: u32, rows: u32, passes: u32, thread: vec2u) {
    var number = thread.y;
    for (var round = 0u; round < passes; round++) {
        for (; number < rows && links[first + number].place >> 16u == round; number += EDGE) {
            let link = links[first + number];
            var sum = residuals(number, thread.x) * constants.step_codes;
            if round > 0u {
                let weights = vec4i(unpacked(link.weights.x), unpacked(link.weights.y));
                let near = correction(link.sources >> 8u, thread.x);
                let blend = weights.x * correction(link.sources, thread.x) + weights.y * near
                    + weights.z * correction(link.sources >> 16u, thread.x)
                    + weights.w * correction(link.sources >> 24u, thread.x);
                sum += near + (wrapped(blend + 8) >> vec2u(4u));
            }
            corrections[(link.place & 0xffu) * ROW_WORDS + thread.x] = packed(sum);
        }
        workgroupBarrier();
    }
}

// Adds a block's corrections, which the host has decoded, from the row `first` on.
fn add_from_patch(first: u32, start: vec3u, size: vec3u, thread: vec2u) {
    let most = constants.patch_height;
    let height = min(most, constants.shape.y - start.y / most * most);
    for (var z = 0u; z < size.z && 2u * thread.x < size.x && thread.y < size.y; z++) {
        let at = word_of(start + vec3u(2u * thread.x, thread.y, z));
        let own = unpacked(words[(first + z * height + thread.y) * ROW_WORDS + thread.x]);
        frame[at] = packed(limited(wrapped(unpacked(frame[at]) + own)));
    }
}

@compute @workgroup_size(ROW_WORDS, EDGE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let block = group.y * FOLD + group.x;
    if block >= constants.count || (words[block] & 12u) == 0u {
        return;
    }
    let start = block_start(block, EDGE);
    let size = min(constants.shape - start, vec3u(EDGE));
    if constants.patch_height != 0u {
        add_from_patch(words[block] >> 4u, start, size, thread.xy);
        return;
    }
    let rows = size.y * size.z;
    let kind = 2u * u32(size.z < EDGE) + u32(size.y < EDGE);
    let first = (3u * kind + (words[block] >> 2u & 3u) - 1u) * EDGE * EDGE;
    find_groups(words[block] >> 4u, (rows + 1u) / 2u, thread.y * ROW_WORDS + thread.x);
    correct(first, rows, (links[first + rows - 1u].place >> 16u) + 1u, thread.xy);
    for (var z = 0u; z < size.z && 2u * thread.x < size.x && thread.y < size.y; z++) {
        let at = word_of(start + vec3u(2u * thread.x, thread.y, z));
        frame[at] = packed(limited(wrapped(unpacked(frame[at]) + correction(z * EDGE + thread.y, thread.x))));
    }
}
