// Channels with different techniques on one ray. `View::is_mixed` says how they combine.

// One step through a composited channel or translucent segments.
fn cloud_sample(channel: u32, point: vec3f) -> vec4f {
    let value = sample_here(channel, point);
    var rgba = vec4(0.0);
    if !is_among(TRANSLUCENT_SEGMENTS, channel) {
        rgba = classify(channel, value);
    } else if value > 0.0 {
        rgba = segment_entry(channel, point) * (value / LAST_ENTRY);
    }
    if LIT && rgba.a > 0.0 && (!MIXED || frame.styles[channel].x > 0.0) {
        rgba = lit(rgba, gradient(channel, point, value));
    }
    return rgba;
}

// Where a sample is a projection's largest so far, adds what takes its veil from the last such value to this one.
fn raise_maxima(sample: f32) {
    for (var channel = 0u; channel < CHANNELS; channel++) {
        if is_among(PROJECTIONS, channel) {
            let value = sample_here(channel, at(sample));
            if value > values[channel] && is_open() {
                let last = classify(channel, values[channel]);
                blend((classify(channel, value) - last) / (1.0 - last.a), 1.0, distance_to(sample));
                values[channel] = value;
            }
        }
    }
}

// As `integrate`, as far as the first thing that is opaque.
fn integrate_mixed(first: f32, end: f32) -> bool {
    var crossed = Crossed(FAR, 0u, 0.0);
    if (SURFACES | SOLID_SEGMENTS) != 0u {
        crossed = nearest_crossing(first, end);
    }
    var stop = crossed.sample;
    var on_plane = vec4(0.0);
    if (SLICES | SLICED_SEGMENTS) != 0u {
        let meeting = meet_slice(ray);
        let place = meeting.steps - distance_to(0.0);
        if meeting.is_kept && place >= first - 1.0 && place < min(end, stop) {
            on_plane = slice_colour(meeting, 0u);
            stop = select(stop, place, on_plane.a > 0.0);
        }
    }

    let last = min(end, stop);
    var sample = select(last, first, (CLOUDS | PROJECTIONS) != 0u);
    for (; sample < last && is_open(); sample += 1.0) {
        let rgba = shadowed(clouds(at(sample)), at(sample));
        blend(rgba, min(min(extent.steps, stop) - sample, 1.0), distance_to(sample));
        raise_maxima(sample);
    }
    if on_plane.a > 0.0 && is_open() {
        blend(on_plane, 1.0, distance_to(stop));
    } else if stop < FAR && is_open() {
        // A surface may lie outside the page, and the ray ends here.
        is_quick = false;
        shade_surface(crossed);
    }
    return sample >= last || !is_open();
}

