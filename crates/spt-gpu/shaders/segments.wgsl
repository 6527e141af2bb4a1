// The codes and colours of segments. Their coverage is sampled as any value is.

// The code of the drawn corner with the most weight at `point`, or 0. If `is_nearest`, only that corner has weight.
fn code_in(number: u32, point: vec3f, is_nearest: bool) -> u32 {
    let brick = bricks[number];
    if brick.encoding == CONSTANT {
        return brick.slots.y;
    }
    let voxel = voxel_of(point);
    let local = locate(brick, select(voxel, floor(voxel + (1.0 - MIDWAY)), NEAREST));
    let far = select(fract(local), step(vec3(MIDWAY), fract(local)), is_nearest);
    let codes = corners(brick.slots.y, floor(local));
    let across = vec4(1.0 - far.x, far.x, 1.0 - far.x, far.x) * vec4(vec2(1.0 - far.y), vec2(far.y));
    let near_weights = select(vec4(0.0), across * (1.0 - far.z), codes.near > vec4(0.0));
    let far_weights = select(vec4(0.0), across * far.z, codes.far > vec4(0.0));
    // A weight and its code.
    let near = heavier(heavier(vec2(near_weights.x, codes.near.x), vec2(near_weights.y, codes.near.y)),
        heavier(vec2(near_weights.z, codes.near.z), vec2(near_weights.w, codes.near.w)));
    let beyond = heavier(heavier(vec2(far_weights.x, codes.far.x), vec2(far_weights.y, codes.far.y)),
        heavier(vec2(far_weights.z, codes.far.z), vec2(far_weights.w, codes.far.w)));
    return u32(heavier(vec2(0.0), heavier(near, beyond)).y);
}

fn heavier(first: vec2f, second: vec2f) -> vec2f {
    return select(first, second, second.x > first.x);
}

fn entry_of_code(channel: u32, code: u32) -> vec4f {
    return textureLoad(palette, vec2(i32(code % (u32(LAST_ENTRY) + 1u)), 0), channel, 0);
}

// The entry of the segment around a point that may be in another page.
fn segment_entry(channel: u32, point: vec3f) -> vec4f {
    return entry_of_code(channel, code_in(brick_near(channel, point), point, false));
}

// Whether a point of the slice that has `code` has another one beside it.
fn is_on_outline(channel: u32, meeting: Meeting, code: u32) -> bool {
    let ahead = select(meeting.steps * ray.ahead, 1.0, frame.view.is_parallel != 0u);
    let width = min(frame.styles[channel].z * abs(frame.view.pixel.x) * ahead, frame.widest_outline);
    for (var side = 0u; side < 4u && width > 0.0; side++) {
        let beside = meeting.point + frame.outline_axes[side / 2u].xyz * select(-width, width, side % 2u == 1u);
        if code_in(brick_at(find(beside, 0u).link, channel, 0u), beside, true) != code {
            return true;
        }
    }
    return false;
}

