// Draws a layer of half floats into the top left of an application's texture, whatever its format.

@group(0) @binding(0) var<uniform> size: vec4u;
@group(0) @binding(1) var<storage> pixels: array<vec2u>;

// One triangle that covers the viewport.
@vertex
fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4(f32(index % 2u) * 4.0 - 1.0, f32(index / 2u) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn colour(@builtin(position) position: vec4f) -> @location(0) vec4f {
    let pixel = pixels[u32(position.y) * size.x + u32(position.x)];
    return vec4(unpack2x16float(pixel.x), unpack2x16float(pixel.y));
}
