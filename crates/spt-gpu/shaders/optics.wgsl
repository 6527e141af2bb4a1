// How samples become a pixel, whatever they are taken from. Colours are multiplied by their opacity.

// The light that the ray has gathered, and its transmittance.
var<private> light: vec4f = vec4(0.0, 0.0, 0.0, 1.0);
// The sum over its samples of their share of the pixel times their distance in steps. It gives the depth.
var<private> moment: f32;

fn is_transparent() -> bool {
    return light.a > OPAQUE;
}

// Puts a `fraction` of a step behind those so far.
fn blend(rgba: vec4f, fraction: f32, distance: f32) {
    let weight = fraction * light.a;
    light += vec4(rgba.rgb, -rgba.a) * weight;
    moment += rgba.a * weight * distance;
}

// The colour of a slice or a projection, given the sum of its channels' entries.
fn flat_colour(sum: vec4f) -> vec3f {
    return saturate(sum.rgb + (1.0 - min(sum.a, 1.0)) * frame.view.background);
}

// The most alpha that a colour from `low` to `high` has. All are in table units.
fn alpha_between(low: vec4f, high: vec4f) -> f32 {
    let below = frame.view.key - low.rgb / LAST_ENTRY;
    let above = high.rgb / LAST_ENTRY - frame.view.key;
    // A ramp that falls is highest where the measure is least.
    let rises = frame.view.ramp.x >= 0.0;
    let away = select(max(-min(below, above), vec3(0.0)), max(below, above), rises);
    let brightness = dot(select(low, high, rises).rgb / LAST_ENTRY, LUMA);
    let measure = select(max(away.r, max(away.g, away.b)), brightness, frame.view.by_brightness != 0u);
    return high.a * saturate(measure * frame.view.ramp.x + frame.view.ramp.y);
}

// Lights a colour, given the gradient in the camera's frame.
fn lit(rgba: vec4f, gradient: vec3f) -> vec4f {
    let g = clamp(gradient, vec3(-1e15), vec3(1e15));
    let squared = dot(g, g);
    let normal = g * inverseSqrt(max(squared, 1e-12));
    let diffuse = AMBIENT + DIFFUSE * abs(dot(normal, frame.view.light_direction));
    let gloss = SPECULAR * pow(max(abs(dot(normal, frame.view.halfway)), 0.5), 32.0);
    return vec4(mix(rgba.rgb, rgba.rgb * diffuse + gloss * rgba.a, squared / (squared + 1.0)), rgba.a);
}

// The ray's colour and opacity, with no background.
fn gathered() -> vec4f {
    if is_transparent() {
        return vec4(light.rgb, 1.0 - light.a);
    }
    // What a ray that stopped early would still have met is most likely more of the same.
    return vec4(light.rgb / max(1.0 - light.a, 0.5), 1.0);
}

fn over_background(rgba: vec4f) -> vec3f {
    return rgba.rgb + (1.0 - rgba.a) * frame.view.background;
}

