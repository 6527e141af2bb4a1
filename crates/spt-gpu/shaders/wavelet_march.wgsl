// One ray for each invocation, through the compressed pages of a wavelet tree. A ray that lacks a page, or has had
// its share of a dispatch, is put aside and carries on in the next.

// The rows of `states` for each ray.
const STATE = select(2u, 3u, CURVED);

@group(0) @binding(6) var<uniform> frame: Frame;
@group(0) @binding(7) var<storage> entries: array<vec4f>;
@group(0) @binding(8) var<storage, read_write> pixels: array<u32>;

// The level in use, and the steps ahead at which the next takes over.
var<private> level: u32;
var<private> level_end: f32;
// Voxels of that level from `span_low` to before `span_high` are known to be transparent, or else to need a look.
var<private> span_low: vec3u;
var<private> span_high: vec3u;
var<private> span_is_clear: bool;

fn choose_level(ahead: f32) {
    while ahead >= level_end {
        level += u32(level_end >= 0.0);
        level_end = frame.unresolved_from[(level + 1u) / 4u][(level + 1u) % 4u];
        span_high = vec3(0u);
    }
}

fn table_units(colour: vec4f) -> vec4f {
    return clamp(colour * frame.gain + frame.bias, vec4(0.0), vec4(LAST_ENTRY));
}

fn is_clear(low: vec4u, high: vec4u) -> bool {
    return alpha_between(table_units(vec4f(low)), table_units(vec4f(high))) == 0.0;
}

// The voxels of the level that a sample blends, and its place between them.
struct Cell {
    low: vec3u,
    high: vec3u,
    fraction: vec3f,
}

fn cell_at(point: vec3f) -> Cell {
    let grid = tree.levels[level];
    var place = clamp((point + 0.5) / vec3f(grid.scale) - 0.5, vec3(0.0), vec3f(grid.shape - 1u));
    if frame.view.is_nearest != 0u {
        place = min(floor(place + (1.0 - MIDWAY)), vec3f(grid.shape - 1u));
    }
    return Cell(vec3u(place), vec3u(ceil(place)), fract(place));
}

// The corners of a cell in an order in which each is next to the one before, so that the stack changes least.
fn corner_of(number: u32) -> vec3<bool> {
    return (vec3(number ^ (number >> 1u)) & vec3(1u, 2u, 4u)) != vec3(0u);
}

fn colour_in(cell: Cell) -> vec4f {
    var blend = vec4(0.0);
    for (var number = 0u; number < select(8u, 1u, frame.view.is_nearest != 0u); number++) {
        let weights = select(1.0 - cell.fraction, cell.fraction, corner_of(number));
        let weight = weights.x * weights.y * weights.z;
        if weight > 0.0 {
            blend += weight * vec4f(voxel(level, select(cell.low, cell.high, corner_of(number))));
        }
    }
    turns += select(10u, 56u, PAPER);
    return table_units(blend);
}

// A node whose range holds that of the level's node around a voxel, and is transparent if that one is.
fn node_around(index: vec3u) -> Found {
    let found = known_over(level, index * tree.levels[level].scale);
    if found.level != level && found.page != UNIFORM && (found.level == tree.level_count || !is_clear(found.low, found.high)) {
        ask(key_of(level, index / page_side()));
    }
    return found;
}

// Makes the span that of the voxel at `index`: the largest transparent node around it, or else its own.
fn find_span(index: vec3u) {
    let finest = index * tree.levels[level].scale;
    let own = node_around(index);
    var top = level;
    span_is_clear = is_clear(own.low, own.high);
    var found = own;
    while span_is_clear && found.level < tree.level_count && is_clear(found.low, found.high) {
        top = found.level;
        found = known_over(top + 1u, finest);
    }
    let size = tree.levels[top].scale / tree.levels[level].scale * page_side();
    span_low = index / size * size;
    span_high = span_low + size;
}

// Whether a cell that straddles nodes is transparent. If so, none of their pages is needed.
fn is_clear_across(cell: Cell) -> bool {
    let straddles = cell.low / page_side() != cell.high / page_side();
    var low = vec4(0xffffu);
    var high = vec4(0u);
    for (var number = 0u; number < 8u; number++) {
        if !any(corner_of(number) & !straddles) {
            let found = node_around(select(cell.low, cell.high, corner_of(number)));
            low = min(low, found.low);
            high = max(high, found.high);
        }
    }
    turns += 10u;
    return is_clear(low, high);
}

// The steps to where a ray leaves the points whose cells are all in the span: one stride of the hierarchical DDA.
fn span_exit(ray: Ray) -> f32 {
    let grid = tree.levels[level];
    let low = select((vec3f(span_low) + 0.5) * vec3f(grid.scale) - 0.5, vec3(-FAR), span_low == vec3(0u));
    let high = select((vec3f(span_high) - 0.5) * vec3f(grid.scale) - 0.5, vec3(FAR), span_high >= grid.shape);
    return box_crossing(ray.start, finite_recip(ray.stride), low, high).y;
}

// The steps that are left to a ray that has just turned to `direction`.
fn steps_left(ray: Ray, direction: vec3f) -> f32 {
    let inside = box_crossing(ray.start, finite_recip(ray.stride), frame.view.low, frame.view.high);
    var left = min(inside.y, within_planes(ray).y);
    if frame.view.has_sphere != 0u {
        let centre = (frame.sphere.xyz - frame.to_world * vec4(ray.start, 1.0)) / frame.view.step;
        left = min(left, max(sphere_crossing(centre, direction).y, 0.0));
    }
    return left;
}

fn slice(ray: Ray) {
    let meeting = meet_slice(ray);
    if meeting.is_kept {
        choose_level(meeting.steps * ray.ahead);
        let values = vec4u(colour_in(cell_at(meeting.point)) + 0.5);
        var sum = vec4(0.0);
        for (var channel = 0u; channel < frame.slice_channels; channel++) {
            sum += entries[channel * (u32(LAST_ENTRY) + 1u) + values[channel]];
        }
        blend(vec4(flat_colour(sum), 1.0), 1.0, meeting.steps);
    }
    sign_off(!is_waiting, false);
}

// Takes the ray as far as it can go. Returns whether it is finished.
fn march(from_eye: Ray) -> bool {
    let extent = extent_of(from_eye, frame.most_steps);
    let enter = extent.enter;
    // A straight ray starts where it enters, and a curved one where its next step does.
    var ray = Ray(from_eye.start + from_eye.stride * enter, from_eye.stride, from_eye.ahead, vec2(0.0, FAR));
    var end = extent.steps;
    var sample = 0.0;
    let state = STATE * invocation;
    if part.starts == 0u {
        light = bitcast<vec4f>(states[state]);
        let progress = bitcast<vec4f>(states[state + 1u]);
        sample = progress.w;
        if CURVED {
            let heading = bitcast<vec4f>(states[state + 2u]);
            ray.start = progress.xyz;
            ray.stride = heading.xyz;
            end = heading.w;
        }
    }

    let first = sample;
    while sample < end && is_transparent() && turns < part.most_turns {
        turns += 2u;
        choose_level((enter + sample + 0.5) * ray.ahead);
        let cell = cell_at(ray.start + ray.stride * select(sample + 0.5, 0.5, CURVED));
        if any(cell.low < span_low) || any(cell.low >= span_high) {
            find_span(cell.low);
        }
        var next = sample + 1.0;
        var shows = !span_is_clear && !is_waiting;
        if span_is_clear && !is_waiting {
            if any(cell.high >= span_high) {
                shows = !is_clear_across(cell) && !is_waiting;
            } else if !CURVED {
                next = max(next, ceil(min(span_exit(ray), level_end / ray.ahead - enter) - 0.51));
            }
        }
        var colour = vec4(0.0);
        if shows {
            colour = colour_in(cell);
        }
        if is_waiting {
            break;
        }
        let opacity = entries[u32(alpha_between(colour, colour) + 0.5)].a * f32(shows);
        blend(vec4(colour.rgb / LAST_ENTRY, 1.0) * opacity, min(end - sample, 1.0), enter + sample + 0.5);
        sample = next;
        if CURVED && sample < end {
            ray.start += ray.stride;
            let direction = normalize(frame.to_world * vec4(ray.stride, 0.0));
            let turned = bend(frame.to_world * vec4(ray.start, 1.0), direction, frame.view.step);
            let length_squared = dot(turned, turned);
            end = 0.0;
            if length_squared > 0.0 && length_squared < 1e30 {
                ray.stride = frame.to_stride * normalize(turned);
                end = min(sample + steps_left(ray, normalize(turned)), frame.most_steps);
            }
        }
    }

    let is_finished = !(sample < end && is_transparent());
    sign_off(is_finished, sample > first);
    if !is_finished {
        states[state] = bitcast<vec4u>(light);
        states[state + 1u] = bitcast<vec4u>(vec4(ray.start, sample));
        if CURVED {
            states[state + 2u] = bitcast<vec4u>(vec4(ray.stride, end));
        }
    }
    return is_finished;
}

@compute @workgroup_size(8, 8)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let pixel = pixel_of(group.xy, lane);
    invocation = pixel.y * part.size.x + pixel.x;
    if any(pixel >= part.size) || (part.starts == 0u && pixels[invocation] >> 24u != 0u) {
        return;
    }
    let ray = ray_of(pixel + vec2(0u, part.first_row));
    level_end = -1.0;
    var is_finished = false;
    if SLICE {
        slice(ray);
        is_finished = !is_waiting;
    } else {
        is_finished = march(ray);
    }
    pixels[invocation] = pack4x8unorm(vec4(over_background(gathered()), f32(is_finished)));
}

