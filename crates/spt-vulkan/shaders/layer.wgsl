
// An application's depth buffer, and the layer that it blends over its own picture. `layer.rs` names the flags.

const WITH_ALPHA = 1u;
const LINEAR = 2u;
const ENCODED = 4u;
const BLUE_FIRST = 8u;
const HALF_FLOATS = 16u;
const DEPTH_16 = 32u;
const DEPTH_24 = 64u;
const DEPTH_FLOAT = 128u;

fn layer_has(flags: u32) -> bool {
    return (frame.layer & flags) != 0u;
}

// How many steps ahead the application drew something at a pixel.
fn obstacle(pixel: vec2u) -> f32 {
    let index = pixel.y * frame.size.x + pixel.x;
    var depth = 0.0;
    if layer_has(DEPTH_16) {
        depth = unpack2x16unorm(depths[index / 2u])[index % 2u];
    } else if layer_has(DEPTH_24) {
        depth = f32(depths[index] & 0xffffffu) / 16777215.0;
    } else {
        depth = bitcast<f32>(depths[index]);
    }
    let terms = frame.rays.depth.xz + frame.rays.depth.yw * depth;
    return min(terms.x / max(terms.y, abs(terms.x) / FAR + 1e-30), FAR);
}

fn to_linear(encoded: vec3f) -> vec3f {
    return select(pow((encoded + 0.055) / 1.055, vec3(2.4)), encoded / 12.92, encoded <= vec3(0.04045));
}

fn to_encoded(light: vec3f) -> vec3f {
    return select(1.055 * pow(max(light, vec3(1e-9)), vec3(1.0 / 2.4)) - 0.055, light * 12.92, light <= vec3(0.0031308));
}

// Stores a colour that is multiplied by its opacity.
fn store(index: u32, premultiplied: vec4f) {
    var rgba = max(premultiplied, vec4(0.0));
    if layer_has(LINEAR) {
        rgba = vec4(to_linear(rgba.rgb / max(rgba.a, 1e-6)) * rgba.a, rgba.a);
    }
    if layer_has(ENCODED) {
        rgba = vec4(to_encoded(rgba.rgb), rgba.a);
    }
    if layer_has(HALF_FLOATS) {
        pixels[2u * index] = pack2x16float(rgba.rg);
        pixels[2u * index + 1u] = pack2x16float(rgba.ba);
    } else {
        pixels[index] = pack4x8unorm(select(rgba, rgba.bgra, layer_has(BLUE_FIRST)));
    }
}
