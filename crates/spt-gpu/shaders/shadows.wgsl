// The light that shadows leave. `spt_render::backend::LightGrid` says what each part means.

// The samples of a node and of the next along x, interpolated.
fn light_along(node: u32, fraction: f32) -> f32 {
    let nodes = vec2(node, node + 1u);
    let words = vec2(lights[nodes.x / 2u], lights[nodes.y / 2u]);
    let samples = vec2f((words >> (16u * (nodes % 2u))) & vec2(0xffffu));
    return mix(samples.x, samples.y, fraction);
}

fn shadowed(rgba: vec4f, point: vec3f) -> vec4f {
    if !SHADOWS || rgba.a == 0.0 {
        return rgba;
    }
    let shape = frame.light_shape;
    let place = clamp(point * frame.light_scale + frame.light_offset, vec3(0.0), vec3f(shape - 1u));
    let cell = min(vec3u(place), shape - 2u);
    let fraction = place - vec3f(cell);
    let below = (cell.z * shape.y + cell.y) * shape.x + cell.x;
    let above = below + shape.y * shape.x;
    let near = vec2(light_along(below, fraction.x), light_along(above, fraction.x));
    let far = vec2(light_along(below + shape.x, fraction.x), light_along(above + shape.x, fraction.x));
    let layers = mix(near, far, fraction.y);
    return vec4(rgba.rgb * (mix(layers.x, layers.y, fraction.z) * frame.light_unit), rgba.a);
}
