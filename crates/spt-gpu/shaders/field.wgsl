// The volume as a ray sees it: pages, values, colours and gradients.

// A link of the page table, and its box.
struct Found {
    link: u32,
    low: vec3f,
    high: vec3f,
}

// The codes at the near and the far z of a cell, each with x fastest.
struct Corners {
    near: vec4f,
    far: vec4f,
}

// All that it takes to sample a brick of one slot whose cells have one size. Positions are in CELL_STEPS.
struct QuickBrick {
    scale: vec3f,
    offset: vec3f,
    last: vec3f,
    origin: vec3f,
    texture: u32,
    gain: f32,
    bias: f32,
}

// The page that the ray is in, and the number of each channel's brick there.
var<private> here: Found;
var<private> numbers: array<u32, CHANNELS>;
// Whether all those that show are quick bricks.
var<private> is_quick: bool;
var<private> quick_bricks: array<QuickBrick, CHANNELS>;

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

// The number of the brick that a channel has at `link`. It is the absent one unless that is a page with `flags`.
fn brick_at(link: u32, channel: u32, flags: u32) -> u32 {
    if (link & (PAGE | flags)) == (PAGE | flags) {
        return links[frame.pages + (link & INDEX) * CHANNELS + channel];
    }
    return 0u;
}

fn shows(channel: u32) -> bool {
    return any(bricks[numbers[channel]].occupancy != vec2(0u));
}

// Whether a channel is one of a set, which has a bit for each.
fn is_among(channels: u32, channel: u32) -> bool {
    return channels == (1u << CHANNELS) - 1u || ((channels >> channel) & 1u) == 1u;
}

fn is_narrow(brick: Brick) -> bool {
    return brick.encoding == NARROW || (HAS_SEGMENTS && brick.encoding == SEGMENTS);
}

// Applies the piecewise linear map whose start and length are `pieces`, if there is one.
fn mapped(input: f32, pieces: vec2u) -> f32 {
    if pieces.y == 0u {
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
    if !UNEVEN {
        return point;
    }
    return vec3(
        mapped(point.x, frame.axis_maps[0].xy),
        mapped(point.y, frame.axis_maps[1].xy),
        mapped(point.z, frame.axis_maps[2].xy),
    );
}

// Just short of a brick's last sample, so that rounding down always gives a cell.
fn last_position(brick: Brick) -> vec3f {
    return vec3f(brick.cells) * 0.99999994;
}

// Where a position among voxels lies among the samples of `brick`.
fn locate(brick: Brick, voxel: vec3f) -> vec3f {
    let local = max(voxel * brick.scale + brick.offset, voxel * brick.last_scale + brick.last_offset);
    return clamp(local, vec3(0.0), last_position(brick));
}

// The texture that a place in the pool is in, and its first texel there.
fn texture_of(place: u32) -> u32 {
    return select(place >> 28u, 0u, TEXTURES == 1u);
}

fn corner_of(place: u32) -> vec3u {
    return ((vec3(place) >> vec3(0u, 9u, 18u)) & vec3(511u, 511u, 1023u)) * frame.slot_texels;
}

// In a brick one sample wide or deep, the far corners are anybody's, and have no weight.
fn corners_in(pool: Pool, per_texel: vec2f, slot: vec3f, cell: vec3f) -> Corners {
    let place = (slot.xy + cell.xy + 1.0) * per_texel;
    return Corners(codes_in(pool, place, u32(slot.z), u32(cell.z)), codes_in(pool, place, u32(slot.z), u32(cell.z) + 1u));
}

fn corners(place: u32, cell: vec3f) -> Corners {
    return corners_from(texture_of(place), vec3f(corner_of(place)), cell);
}

// The bits of the floats that have these halves. What lies beside a brick must not make it seem missing.
fn joined(upper: vec4f, lower: vec4f, cells: vec3u) -> vec4u {
    let bits = (vec4u(upper) << vec4(16u)) | vec4u(lower);
    let rows = select(bits, bits.xxzz, cells.x == 0u);
    return select(rows, rows.xyxy, cells.y == 0u);
}

fn interpolate(values: Corners, fraction: vec3f) -> f32 {
    let across = values.near + (values.far - values.near) * fraction.z;
    let line = across.xy + (across.zw - across.xy) * fraction.y;
    return line.x + (line.y - line.x) * fraction.x;
}

// The value of any brick at `point`, in table units, with exact weights.
fn sample_brick(number: u32, point: vec3f) -> f32 {
    let brick = bricks[number];
    if brick.encoding == CONSTANT {
        return brick.min;
    }
    let voxel = voxel_of(point);
    let local = locate(brick, select(voxel, floor(voxel + (1.0 - MIDWAY)), NEAREST));
    let cell = floor(local);
    let fraction = local - cell;
    let upper = corners(brick.slots.x, cell);
    if !HAS_WIDE || is_narrow(brick) {
        return interpolate(upper, fraction) * brick.gain + brick.bias;
    }

    let lower = corners(brick.slots.y, cell);
    let near_bits = joined(upper.near, lower.near, brick.cells);
    let far_bits = select(joined(upper.far, lower.far, brick.cells), near_bits, brick.cells.z == 0u);
    let near_known = (near_bits << vec4(1u)) < vec4(0xff000000u);
    let far_known = (far_bits << vec4(1u)) < vec4(0xff000000u);
    let known = Corners(vec4f(near_known), vec4f(far_known));
    if interpolate(known, step(vec3(MIDWAY), fraction)) < 0.5 {
        return MISSING;
    }
    let values = Corners(
        bitcast<vec4f>(select(vec4(0u), near_bits, near_known)),
        bitcast<vec4f>(select(vec4(0u), far_bits, far_known)),
    );
    let value = interpolate(values, fraction) / interpolate(known, fraction);
    return clamp(value * brick.gain + brick.bias, -VALUE_LIMIT, VALUE_LIMIT);
}

// Whether the hardware's coarse weights and 16-bit result cannot be seen in a brick `ahead` steps away.
fn may_be_filtered(brick: Brick, ahead: f32) -> bool {
    // A sample moves by at most a quarter of a pixel,
    let cells_per_pixel = brick.scale * frame.pixel_extent * select(ahead, 1.0, frame.view.is_parallel != 0u);
    let is_small = all(cells_per_pixel.xy >= 2.0 / CELL_STEPS.xy);
    // and by under a hundredth of the distance between the samples of a gradient.
    let is_fine = !LIT || all(brick.scale.xy >= vec2(0.25));
    // Its value moves by less than an entry of the table.
    return is_small && is_fine && abs(brick.gain) <= 1.0;
}

// Gets ready to sample the ray's page, which it entered `ahead` steps away.
fn prepare_page(ahead: f32) {
    is_quick = MAY_BE_QUICK;
    for (var channel = 0u; channel < CHANNELS && MAY_BE_QUICK; channel++) {
        let brick = bricks[numbers[channel]];
        let texture = texture_of(brick.slots.x);
        let origin = slot_origin(frame.per_texel[texture].xy, corner_of(brick.slots.x));
        let is_sampled = COLOUR || shows(channel);
        let varies = is_sampled && brick.encoding != CONSTANT;
        quick_bricks[channel] = QuickBrick(
            brick.scale * CELL_STEPS,
            brick.offset * CELL_STEPS,
            select(vec3(0.0), last_position(brick) * CELL_STEPS, varies),
            origin,
            texture,
            select(0.0, brick.gain, varies),
            select(select(MISSING, brick.min, is_sampled), brick.bias, varies),
        );
        let is_even = is_narrow(brick) && all(brick.scale == brick.last_scale);
        is_quick &= !varies || (is_even && (!IS_FILTERED || may_be_filtered(brick, ahead)));
    }
}

fn sample_quickly(channel: u32, point: vec3f) -> f32 {
    let brick = quick_bricks[channel];
    let local = clamp(voxel_of(point) * brick.scale + brick.offset, vec3(0.0), brick.last);
    return interpolated_from(brick.texture, brick.origin, local) * brick.gain + brick.bias;
}

// A channel's value at a point in the ray's page. In a field whose brick cannot show, it is missing.
fn sample_here(channel: u32, point: vec3f) -> f32 {
    if is_quick {
        return sample_quickly(channel, point);
    }
    if CHANNELS > 1u && !COLOUR && !shows(channel) {
        return MISSING;
    }
    return sample_brick(numbers[channel], point);
}

fn is_here(point: vec3f) -> bool {
    return all(point >= here.low) && all(point < here.high);
}

// The number of a channel's brick at a point that may be in another page.
fn brick_near(channel: u32, point: vec3f) -> u32 {
    var number = numbers[channel];
    if !is_here(point) {
        number = brick_at(find(point, 0u).link, channel, 0u);
    }
    return number;
}

// Its value there.
fn probe(channel: u32, point: vec3f) -> f32 {
    return sample_brick(brick_near(channel, point), point);
}

// The entry of a channel's table for `value`, or zeros if that is missing.
fn classify(channel: u32, value: f32) -> vec4f {
    var place = value;
    if ENTRY_MAPS {
        place = mapped(value, frame.channels[channel].xy);
    }
    let entry = textureLoad(palette, vec2(i32(clamp(place + 0.5, 0.0, LAST_ENTRY)), 0), channel, 0);
    return select(vec4(0.0), entry, value > MISSING);
}

// A channel's gradient, in the camera's frame, at a point where its value is `centre`.
fn gradient(channel: u32, unclamped: vec3f, centre: f32) -> vec3f {
    let point = clamp(unclamped, frame.low, frame.high);
    var rise = vec3(0.0);
    var run = vec3(0.0);
    // A bit for each side that is still to be sampled: below along x, y and z, and then above.
    var sides = 63u;
    // A surface may lie outside the page, and its one gradient costs little.
    if is_quick && MODE != ISO {
        let below = max(point - 1.0, frame.low);
        let above = min(point + 1.0, frame.high);
        let lower = vec3(
            sample_quickly(channel, vec3(below.x, point.yz)),
            sample_quickly(channel, vec3(point.x, below.y, point.z)),
            sample_quickly(channel, vec3(point.xy, below.z)),
        );
        let upper = vec3(
            sample_quickly(channel, vec3(above.x, point.yz)),
            sample_quickly(channel, vec3(point.x, above.y, point.z)),
            sample_quickly(channel, vec3(point.xy, above.z)),
        );
        let has_lower = below >= here.low;
        let has_upper = above < here.high;
        rise = select(vec3(0.0), centre - lower, has_lower) + select(vec3(0.0), upper - centre, has_upper);
        run = select(point, above, has_upper) - select(point, below, has_lower);
        sides = dot(vec3u(!has_lower), vec3(1u, 2u, 4u)) + dot(vec3u(!has_upper), vec3(8u, 16u, 32u));
    }
    for (; sides != 0u; sides &= sides - 1u) {
        let side = firstTrailingBit(sides);
        let direction = vec3f(vec3(side % 3u) == vec3(0u, 1u, 2u)) * select(-1.0, 1.0, side >= 3u);
        let beside = clamp(point + direction, frame.low, frame.high);
        let value = probe(channel, beside);
        if value > MISSING {
            rise += direction * (value - centre);
            run += direction * (beside - point);
        }
    }
    return frame.to_camera * (rise / max(run, vec3(1e-3)));
}

