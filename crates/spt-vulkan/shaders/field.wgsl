
// The volume as a ray sees it: pages, values, colours and gradients.

// A link of the page table, and its box.
struct Found {
    link: u32,
    low: vec3f,
    high: vec3f,
}

// The page that the ray is in, and its first channel's brick.
var<private> here: Found;
var<private> first_brick: Brick;

fn channel_count() -> u32 {
    return select(frame.channel_count, 1u, PLAIN);
}

fn is_uneven() -> bool {
    return !PLAIN && frame.is_uneven != 0u;
}

// Goes down through the branches that have `flags` to sample number `sample` of a ray from `origin`, which takes
// `per_unit` samples for a unit along each axis.
fn find_along(origin: vec3f, per_unit: vec3f, sample: f32, flags: u32) -> Found {
    var found = Found(frame.root, vec3(-FAR), vec3(FAR));
    while (found.link & (BRANCH | flags)) == (BRANCH | flags) {
        let start = (found.link & INDEX) * BRANCH_WORDS;
        let split = bitcast<vec3f>(vec3(links[start], links[start + 1u], links[start + 2u]));
        let above = (vec3(sample) >= (split - origin) * per_unit) == (per_unit > vec3(0.0));
        found.low = select(found.low, split, above);
        found.high = select(min(found.high, split), found.high, above);
        found.link = links[start + 3u + dot(vec3u(above), vec3(1u, 2u, 4u))];
    }
    return found;
}

fn find(point: vec3f, flags: u32) -> Found {
    return find_along(point, vec3(1.0), 0.0, flags);
}

// The brick that a channel has at `link`. It is the absent one unless that is a page with `flags`.
fn brick_at(link: u32, channel: u32, flags: u32) -> Brick {
    var index = 0u;
    if (link & (PAGE | flags)) == (PAGE | flags) {
        index = links[frame.pages + (link & INDEX) * channel_count() + channel];
    }
    return bricks[index];
}

fn brick_here(channel: u32) -> Brick {
    if PLAIN || channel == 0u {
        return first_brick;
    }
    return brick_at(here.link, channel, DRAWN);
}

// Applies the warp whose start and length are `pieces`, if there is one.
fn warped(input: f32, pieces: vec2u) -> f32 {
    if PLAIN || pieces.y == 0u {
        return input;
    }
    var start = pieces.x;
    for (var left = pieces.y; left > 1u; left -= left / 2u) {
        start += select(0u, left / 2u, rows[start + left / 2u].x <= input);
    }
    let piece = rows[start];
    return piece.y + max(input - piece.x, 0.0) * piece.z;
}

fn voxel_of(point: vec3f) -> vec3f {
    return vec3(
        warped(point.x, frame.axis_warps[0].xy),
        warped(point.y, frame.axis_warps[1].xy),
        warped(point.z, frame.axis_warps[2].xy),
    );
}

// Where a position among voxels lies among the samples of `brick`.
fn locate(brick: Brick, voxel: vec3f) -> vec3f {
    let local = max(voxel * brick.scale + brick.offset, voxel * brick.last_scale + brick.last_offset);
    // Just short of the last sample, so that rounding down always gives a cell.
    return clamp(local, vec3(0.0), vec3f(brick.cells) * 0.99999994);
}

fn slot_corner(slot: u32) -> vec3u {
    return ((vec3(slot) >> vec3(0u, 10u, 20u)) & vec3(1023u)) * frame.slot_shape;
}

// The corners at the near and the far z of a cell of a slot, each with x fastest and from 0 to 1.
//
// A sampler's own weights have only eight bits, which would band. Gathering takes it no longer.
fn corners(slot: u32, cell: vec3f, cells: vec3u) -> mat2x4f {
    let first = vec3f(slot_corner(slot)) + cell;
    let place = (first.xy + 1.0) * frame.per_texel.xy;
    return mat2x4f(
        textureGather(0, atlas, clamped, place, i32(first.z)).wzxy,
        textureGather(0, atlas, clamped, place, i32(first.z) + i32(min(cells.z, 1u))).wzxy,
    );
}

// The bits of the floats that have these halves. In a brick one sample wide, what lies beside it is anybody's.
fn joined(upper: vec4f, lower: vec4f, cells: vec3u) -> vec4u {
    let bits = (vec4u(65535.0 * upper + 0.5) << vec4(16u)) | vec4u(65535.0 * lower + 0.5);
    let rows = select(bits, bits.xxzz, cells.x == 0u);
    return select(rows, rows.xyxy, cells.y == 0u);
}

fn interpolate(near: vec4f, far: vec4f, fraction: vec3f) -> f32 {
    let across = near + (far - near) * fraction.z;
    let line = across.xy + (across.zw - across.xy) * fraction.y;
    return line.x + (line.y - line.x) * fraction.x;
}

// The value of `brick` at `point`, in table units.
fn sample_brick(brick: Brick, point: vec3f) -> f32 {
    if brick.encoding == CONSTANT {
        return brick.min;
    }
    let voxel = voxel_of(point);
    let local = locate(brick, select(voxel, floor(voxel + (1.0 - MIDWAY)), !PLAIN && frame.is_nearest != 0u));
    let cell = floor(local);
    let fraction = local - cell;
    let upper = corners(brick.slots.x, cell, brick.cells);
    if PLAIN || brick.encoding == NARROW {
        return interpolate(round(65535.0 * upper[0]), round(65535.0 * upper[1]), fraction) * brick.gain + brick.bias;
    }

    let lower = corners(brick.slots.y, cell, brick.cells);
    let near_bits = joined(upper[0], lower[0], brick.cells);
    let far_bits = joined(upper[1], lower[1], brick.cells);
    let near_known = (near_bits << vec4(1u)) < vec4(0xff000000u);
    let far_known = (far_bits << vec4(1u)) < vec4(0xff000000u);
    if interpolate(vec4f(near_known), vec4f(far_known), step(vec3(MIDWAY), fraction)) < 0.5 {
        return MISSING;
    }
    let sum = interpolate(
        bitcast<vec4f>(select(vec4(0u), near_bits, near_known)),
        bitcast<vec4f>(select(vec4(0u), far_bits, far_known)),
        fraction,
    );
    let value = sum / interpolate(vec4f(near_known), vec4f(far_known), fraction);
    return clamp(value * brick.gain + brick.bias, -VALUE_LIMIT, VALUE_LIMIT);
}

// A channel's value at a point that is probably in the ray's page.
fn probe(channel: u32, point: vec3f) -> f32 {
    var brick = brick_here(channel);
    if any(point < here.low) || any(point >= here.high) {
        brick = brick_at(find(point, 0u).link, channel, 0u);
    }
    return sample_brick(brick, point);
}

// The entry of a channel's table for `value`, or zeros if that is missing.
fn classify(channel: u32, value: f32) -> vec4f {
    let place = clamp(warped(value, frame.channels[channel].xy) + 0.5, 0.0, LAST_ENTRY);
    return select(vec4(0.0), textureLoad(palette, vec2(i32(place), 0), channel, 0), value > MISSING);
}

// A channel's gradient at a point where its value is `centre`.
fn gradient(channel: u32, unclamped: vec3f, centre: f32) -> vec3f {
    let point = clamp(unclamped, frame.low, frame.high);
    var rise = vec3(0.0);
    var run = vec3(0.0);
    for (var side = 0u; side < 6u; side++) {
        let direction = vec3f(vec3(side / 2u) == vec3(0u, 1u, 2u)) * select(-1.0, 1.0, side % 2u == 1u);
        let beside = clamp(point + direction, frame.low, frame.high);
        let value = probe(channel, beside);
        if value > MISSING {
            rise += direction * (value - centre);
            run += direction * (beside - point);
        }
    }
    return rise / max(run, vec3(1e-3));
}

// Lights a colour that is multiplied by its opacity.
fn lit(rgba: vec4f, slope: vec3f) -> vec4f {
    let g = clamp(frame.to_camera * slope, vec3(-1e15), vec3(1e15));
    let squared = dot(g, g);
    let normal = g * inverseSqrt(max(squared, 1e-12));
    let diffuse = frame.ambient + frame.diffuse * abs(dot(normal, frame.light));
    let gloss = frame.specular * pow(max(abs(dot(normal, frame.halfway)), 0.5), 32.0);
    return vec4(mix(rgba.rgb, rgba.rgb * diffuse + gloss * rgba.a, squared / (squared + 1.0)), rgba.a);
}
