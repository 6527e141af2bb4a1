// One ray for each invocation, from the page table to a pixel.

var<private> ray: Ray;
var<private> extent: Extent;
// Sample 0, and the reciprocal of the way from one sample to the next.
var<private> origin: vec3f;
var<private> per_unit: vec3f;
// The samples of the ray's part before the notch, once it is beyond that.
var<private> samples_before: f32;
// The factor on the colour of a solid's cap.
var<private> facet: f32 = 1.0;
// Each channel's largest value if it is a projection, and its latest if it is a surface.
var<private> values: array<f32, CHANNELS>;
// In the mip mode, the largest of those.
var<private> peak: f32 = MISSING;

fn at(sample: f32) -> vec3f {
    return origin + ray.stride * sample;
}

// The steps from the ray's start to a sample.
fn distance_to(sample: f32) -> f32 {
    return extent.enter + 0.5 + sample;
}

// The fractional sample numbers at which the ray enters and leaves a box.
fn crossing(low: vec3f, high: vec3f) -> vec2f {
    return box_crossing(origin, per_unit, low, high);
}

// Keeps the part of the ray before the notch, or that beyond it.
fn cut_notch(is_beyond: bool) {
    let apex = frame.notch_apex;
    let inside = box_crossing(ray.start, per_unit, apex, apex + frame.notch_signs * FAR);
    let gap = select(vec2(FAR), inside, inside.x < inside.y);
    if !is_beyond {
        ray.limits.y = min(ray.limits.y, gap.x);
        return;
    }
    ray.limits.x = max(ray.limits.x, gap.y);
    if CAPS && gap.y >= extent.enter {
        let leave = select(vec3(FAR), (apex - ray.start) * per_unit, per_unit * frame.notch_signs < vec3(0.0));
        let shades = frame.facets;
        facet = select(select(shades.z, shades.y, leave.y <= leave.z), shades.x, leave.x <= min(leave.y, leave.z));
    }
}

fn aim(pixel: vec2u, is_beyond_notch: bool) {
    ray = ray_of(pixel);
    per_unit = finite_recip(ray.stride);
    if NOTCH {
        cut_notch(is_beyond_notch);
    }
    if layer_has(DEPTH_16 | DEPTH_24 | DEPTH_FLOAT) {
        ray.limits.y = min(ray.limits.y, obstacle(pixel) / ray.ahead);
    }
    extent = extent_of(ray, frame.most_samples);
    origin = ray.start + ray.stride * distance_to(0.0);
}

fn is_open() -> bool {
    return MODE == MIP || is_transparent();
}

// One step through fields, each of which colours it in proportion to its opacity.
fn clouds(point: vec3f) -> vec4f {
    var sum = vec4(0.0);
    var opacity = 0.0;
    for (var channel = 0u; channel < CHANNELS; channel++) {
        if is_among(CLOUDS, channel) {
            let rgba = cloud_sample(channel, point);
            sum += rgba;
            opacity += rgba.a - opacity * rgba.a;
        }
    }
    return select(vec4(sum.rgb * (opacity / max(sum.a, 1e-30)), opacity), sum, countOneBits(CLOUDS) == 1u);
}

// The alpha of a colour with these components, in table units, or MISSING.
fn alpha_of(components: vec4f) -> f32 {
    let colour = clamp(components, vec4(0.0), vec4(LAST_ENTRY));
    return select(MISSING, alpha_between(colour, colour), all(components > vec4(MISSING)));
}

// One step through a colour volume.
fn coloured(point: vec3f) -> vec4f {
    var components = vec4(LAST_ENTRY);
    for (var channel = 0u; channel < min(CHANNELS, 4u); channel++) {
        components[channel] = sample_here(channel, point);
    }
    let opacity = classify(0u, alpha_of(components)).a;
    var rgb = components.rgb;
    if SURFACE && opacity > 0.0 {
        var beneath = vec4(LAST_ENTRY);
        for (var channel = 0u; channel < min(CHANNELS, 4u); channel++) {
            beneath[channel] = probe(channel, point + ray.stride * frame.view.surface_depth);
        }
        rgb = select(rgb, beneath.rgb, alpha_of(beneath) >= 0.5 * LAST_ENTRY);
    }
    let rgba = vec4(saturate(rgb / LAST_ENTRY) * opacity, opacity);
    if !LIT || opacity == 0.0 {
        return rgba;
    }
    var slope = vec3(0.0);
    for (var channel = 0u; channel < min(CHANNELS, select(3u, 4u, SURFACE)); channel++) {
        slope += gradient(channel, point, components[channel]);
    }
    return lit(rgba, slope);
}

// The colour of `values` in the mip mode.
fn colour_of_values() -> vec3f {
    var sum = vec4(0.0);
    for (var channel = 0u; channel < CHANNELS; channel++) {
        sum += classify(channel, values[channel]);
    }
    return flat_colour(sum);
}

// Where a ray meets a surface or a solid.
struct Crossed {
    // Its fractional number, or FAR.
    sample: f32,
    channel: u32,
    // The iso value. For segments, the number of the first sample inside.
    level: f32,
}

// The first crossing of an iso value, on either side of the samples from `first` to before `end`.
fn nearest_crossing(first: f32, end: f32) -> Crossed {
    let start = max(first - 1.0, 0.0);
    var nearest = Crossed(FAR, 0u, 0.0);
    for (var sample = start; sample < min(end + 1.0, extent.steps) && nearest.sample == FAR; sample += 1.0) {
        let point = at(sample);
        for (var channel = 0u; channel < CHANNELS; channel++) {
            if !is_among(SURFACES | SOLID_SEGMENTS, channel) {
                continue;
            }
            var before = values[channel];
            var value = MISSING;
            // Where a ray grazes a surface, the hardware's coarse weights would show.
            if is_quick && !(MIXED && IS_FILTERED) && is_here(point) {
                value = sample_quickly(channel, point);
            } else if shows(channel) {
                value = probe(channel, point);
            }
            // A ray comes from outside any solid, so one that is cut shows its face.
            let is_solid = is_among(SOLID_SEGMENTS, channel);
            if is_solid {
                before = select(before, 0.0, sample == 0.0);
                value = max(value, 0.0);
            }
            values[channel] = value;
            let has_before = sample > start || (is_solid && sample == 0.0);
            let levels = frame.channels[channel].zw;
            for (var i = 0u; i < levels.y && has_before && min(before, value) > MISSING; i++) {
                let level = rows[levels.x + i].x;
                let place = sample - 1.0 + (level - before) / (value - before);
                if (before >= level) != (value >= level) && place < nearest.sample {
                    nearest = Crossed(place, channel, select(level, sample, is_solid));
                }
            }
        }
    }
    return nearest;
}

// `rgba`, or the colour of the channel that colours the surfaces of `channel`, if there is one and it has a value.
fn recoloured(rgba: vec4f, channel: u32, point: vec3f) -> vec4f {
    let other = frame.styles[channel].w;
    if COLOURINGS == 0u || other < 0.0 {
        return rgba;
    }
    let value = probe(u32(other), point);
    return select(rgba, classify(u32(other), value), value > MISSING);
}

// Ends the ray on a surface or a solid.
fn shade_surface(crossed: Crossed) {
    let point = at(crossed.sample);
    let style = frame.styles[crossed.channel];
    var level = crossed.level;
    var rgba = vec4(0.0);
    if SOLID_SEGMENTS != 0u && is_among(SOLID_SEGMENTS, crossed.channel) {
        rgba = segment_entry(crossed.channel, at(crossed.level));
        level = 0.5 * LAST_ENTRY;
    } else {
        rgba = classify(crossed.channel, level);
    }
    rgba = recoloured(rgba, crossed.channel, point);
    if LIT {
        rgba = lit(rgba, gradient(crossed.channel, point, level) * select(1.0, style.x, MIXED));
    }
    blend(shadowed(rgba, point), 1.0, distance_to(crossed.sample));
}

fn keep_largest(sample: f32) {
    for (var channel = 0u; channel < CHANNELS; channel++) {
        let value = sample_here(channel, at(sample));
        values[channel] = max(values[channel], value);
        if FLOAT && value > peak {
            peak = value;
            moment = distance_to(sample);
        }
    }
}

// Takes the samples from `first` to before `end`, which are in the ray's page. Returns whether it got through.
fn integrate(first: f32, end: f32) -> bool {
    if CAPS && first == 0.0 {
        cap();
        if !is_open() {
            return true;
        }
    }
    if MIXED {
        return integrate_mixed(first, end);
    }
    if MODE == ISO {
        let crossed = nearest_crossing(first, end);
        if crossed.sample < FAR {
            shade_surface(crossed);
        }
        return true;
    }
    if CHANNELS == 1u && (LIT || SHADOWS) {
        return integrate_runs(first, end);
    }
    var sample = first;
    for (; sample < end && is_open(); sample += 1.0) {
        let fraction = min(extent.steps - sample, 1.0);
        if MODE == MIP {
            keep_largest(sample);
        } else if COLOUR {
            blend(shadowed(coloured(at(sample)), at(sample)), fraction, distance_to(sample));
        } else {
            blend(shadowed(clouds(at(sample)), at(sample)), fraction, distance_to(sample));
        }
    }
    return sample >= end || !is_open();
}

// Samples in one page that may all show, or of which none can.
struct Run {
    end: f32,
    may_show: bool,
}

// In a brick with so many blocks that can show, sampling the rest costs less than stepping around them.
const CROWDED = 40u;

// The run that starts at `sample`, in a page that the ray leaves at `page_end`.
fn run_from(sample: f32, page_end: f32) -> Run {
    var run = Run(page_end, false);
    for (var channel = 0u; channel < CHANNELS; channel++) {
        let brick = bricks[numbers[channel]];
        let occupied = dot(countOneBits(brick.occupancy), vec2(1u));
        if occupied == 0u || (MODE == MIP && brick.max <= values[channel]) {
            continue;
        }
        if occupied >= CROWDED || UNEVEN {
            return Run(page_end, true);
        }
        let block = floor(locate(brick, at(sample)) * frame.blocks_per_cell);
        let bit = u32(dot(block, vec3(1.0, 4.0, 16.0)));
        let word = select(brick.occupancy.y, brick.occupancy.x, bit < 32u);
        let low = (block / frame.blocks_per_cell - brick.offset) / brick.scale;
        let high = ((block + 1.0) / frame.blocks_per_cell - brick.offset) / brick.scale;
        // The outer blocks reach as far as the page does.
        let leave = crossing(select(low, vec3(-FAR), block == vec3(0.0)), select(high, vec3(FAR), block == vec3(3.0))).y;
        run.end = min(run.end, max(ceil(leave), sample + 1.0));
        run.may_show |= ((word >> (bit % 32u)) & 1u) == 1u;
    }
    return run;
}

// Finds the page of `sample`, and returns the number of the first sample beyond it.
fn enter_page(sample: f32) -> f32 {
    here = find_along(origin, per_unit, sample, DRAWN);
    for (var channel = 0u; channel < CHANNELS; channel++) {
        numbers[channel] = brick_at(here.link, channel, DRAWN);
    }
    return max(ceil(crossing(here.low, here.high).y), sample + 1.0);
}

// Takes the ray through the dispatch's samples. Returns whether it got through.
fn march() -> bool {
    // A step to spare at each end allows for rounding, and for a last sample that is clamped into the volume.
    let drawn = crossing(frame.drawn_low, frame.drawn_high);
    let stop = min(min(drawn.y + 1.0, extent.steps), frame.end_sample - samples_before);
    var sample = max(max(floor(drawn.x - 1.0), frame.first_sample - samples_before), 0.0);
    var page_end = 0.0;
    var prepared = 0u;
    var through = true;
    while sample < stop && is_open() {
        // Rays cross empty space in a loop of their own, so that those that run in step then sample together.
        var run = Run(sample, false);
        while !run.may_show && run.end < stop {
            sample = run.end;
            if sample >= page_end {
                page_end = enter_page(sample);
            }
            run = run_from(sample, page_end);
        }
        if run.may_show {
            if prepared != here.link {
                prepared = here.link;
                prepare_page(distance_to(max(crossing(here.low, here.high).x, 0.0)) * ray.ahead);
            }
            through &= integrate(sample, min(run.end, ceil(stop)));
        }
        sample = run.end;
    }
    return through && (sample >= stop || !is_open());
}

// The colour of the slice, from the pages with `flags`. Its alpha is 1 if anything has a value there, and else 0.
fn slice_colour(meeting: Meeting, flags: u32) -> vec4f {
    let link = find(meeting.point, flags).link;
    var sum = vec4(0.0);
    var has_value = false;
    for (var channel = 0u; channel < CHANNELS; channel++) {
        if is_among(SLICES, channel) {
            let value = sample_brick(brick_at(link, channel, flags), meeting.point);
            sum += classify(channel, value);
            has_value |= value > MISSING;
        }
    }
    var rgb = flat_colour(sum);
    for (var channel = 0u; channel < CHANNELS && SLICED_SEGMENTS != 0u; channel++) {
        if is_among(SLICED_SEGMENTS, channel) {
            let code = code_in(brick_at(link, channel, flags), meeting.point, true);
            if code != 0u {
                let share = select(frame.styles[channel].y, 1.0, is_on_outline(channel, meeting, code));
                rgb = mix(rgb, entry_of_code(channel, code).rgb, share);
                has_value |= share > 0.0;
            }
        }
    }
    return vec4(rgb, f32(has_value));
}

fn slice() {
    let meeting = meet_slice(ray);
    if is_open() && meeting.is_kept {
        let rgba = slice_colour(meeting, DRAWN);
        blend(rgba, rgba.a, meeting.steps);
    }
}

// The numbers that a ray carries from one dispatch to the next: its light, its largest values, and its moment.
const CARRIED_LIGHT = select(4u, 0u, MODE == MIP);
const MAXIMA = select(0u, CHANNELS, PROJECTIONS != 0u);
const CARRY = CARRIED_LIGHT + MAXIMA + u32(FLOAT);

fn resume(start: u32) {
    let starts = frame.starts != 0u;
    for (var channel = 0u; channel < MAXIMA; channel++) {
        values[channel] = MISSING;
        if !starts {
            values[channel] = carried[start + CARRIED_LIGHT + channel];
            peak = max(peak, values[channel]);
        }
    }
    if MODE != MIP && !starts {
        light = vec4(carried[start], carried[start + 1u], carried[start + 2u], carried[start + 3u]);
    }
    if FLOAT && !starts {
        moment = carried[start + CARRY - 1u];
    }
}

fn save(start: u32) {
    for (var i = 0u; i < CARRIED_LIGHT; i++) {
        carried[start + i] = light[i];
    }
    for (var channel = 0u; channel < MAXIMA; channel++) {
        carried[start + CARRIED_LIGHT + channel] = values[channel];
    }
    if FLOAT {
        carried[start + CARRY - 1u] = moment;
    }
}

// A projection hides what is behind it only as far as it must to have its colour.
fn projection() -> vec4f {
    let colour = colour_of_values();
    let background = frame.view.background;
    let room = select(background, 1.0 - background, colour > background);
    let needed = abs(colour - background) / max(room, vec3(1e-30));
    let alpha = min(max(needed.r, max(needed.g, needed.b)), 1.0);
    return vec4(colour - (1.0 - alpha) * background, alpha);
}

fn finish(index: u32) {
    let to_depth = ray.ahead * frame.view.step;
    if MODE == MIP {
        store(index, projection(), moment * to_depth);
    } else {
        store(index, gathered(), moment / max(1.0 - light.a, 1e-30) * to_depth);
    }
}

@compute @workgroup_size(8, 8)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let tile_row = (frame.first_tile_row + group.y) * frame.tile_row_stride % frame.tile_rows;
    let pixel = pixel_of(vec2(group.x, tile_row), lane);
    if pixel.x >= frame.width || pixel.y >= frame.rows {
        return;
    }
    let index = pixel.y * frame.width + pixel.x;
    resume(index * CARRY);
    for (var part = 0u; part <= u32(NOTCH); part++) {
        aim(pixel + vec2(0u, frame.first_row), part == 1u);
        if MODE == SLICE {
            slice();
        } else if (frame.root & DRAWN) != 0u && !march() {
            atomicOr(&stalled, 1u);
        }
        samples_before = max(ceil(extent.steps), 0.0);
    }
    if frame.finishes != 0u {
        finish(index);
    } else {
        save(index * CARRY);
    }
}

