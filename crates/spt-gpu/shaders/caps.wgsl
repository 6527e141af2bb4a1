// The faces that clips cut. `spt_render::backend::Caps` says what they show.

fn cap_of_fields(point: vec3f) -> vec4f {
    var sum = vec4(0.0);
    var opacity = 0.0;
    for (var channel = 0u; channel < CHANNELS; channel++) {
        if !is_among((CLOUDS & ~TRANSLUCENT_SEGMENTS) | SURFACES | SOLID_SEGMENTS, channel) || !shows(channel) {
            continue;
        }
        let value = probe(channel, point);
        var rgba = classify(channel, value);
        if is_among(SURFACES, channel) {
            let outside = frame.outsides[channel];
            let is_inside = value > MISSING && (value <= outside.x || value >= outside.y);
            rgba = recoloured(rgba, channel, point) * f32(is_inside) * vec4(vec3(facet), 1.0);
        } else if SOLID_SEGMENTS != 0u && is_among(SOLID_SEGMENTS, channel) {
            rgba = segment_entry(channel, point) * f32(value >= 0.5 * LAST_ENTRY) * vec4(vec3(facet), 1.0);
        } else {
            rgba /= max(rgba.a, 1.0 / frame.cap_steps);
        }
        sum += rgba;
        opacity += rgba.a - opacity * rgba.a;
    }
    return vec4(sum.rgb * (opacity / max(sum.a, 1e-30)), opacity);
}

fn cap_of_colours(point: vec3f) -> vec4f {
    var components = vec4(LAST_ENTRY);
    for (var channel = 0u; channel < min(CHANNELS, 4u); channel++) {
        components[channel] = probe(channel, point);
    }
    let opacity = saturate(classify(0u, alpha_of(components)).a * frame.cap_steps);
    return vec4(saturate(components.rgb / LAST_ENTRY) * opacity, opacity);
}

// Blends the ray's cap, if it starts on a cut face. The ray must be in the page of its first sample.
fn cap() {
    // A face of the clip box that is also the volume's gives the same number twice, but for rounding.
    let uncut = box_crossing(ray.start, per_unit, frame.low, frame.high).x;
    if extent.enter > uncut + 1e-6 * abs(uncut) && extent.enter * ray.ahead > frame.cap_near {
        let point = at(0.0);
        if COLOUR {
            blend(shadowed(cap_of_colours(point), point), 1.0, distance_to(0.0));
        } else {
            blend(shadowed(cap_of_fields(point), point), 1.0, distance_to(0.0));
        }
    }
}
