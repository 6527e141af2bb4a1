
// An application's depth buffer, and the forms in which pixels are stored. `march/output.rs` names the flags.

fn layer_has(flags: u32) -> bool {
    return (frame.layer & flags) != 0u;
}

// How many steps ahead the application drew something at a pixel.
fn obstacle(pixel: vec2u) -> f32 {
    let index = pixel.y * frame.width + pixel.x;
    var depth = 0.0;
    if layer_has(DEPTH_16) {
        depth = unpack2x16unorm(depths[index / 2u])[index % 2u];
    } else if layer_has(DEPTH_24) {
        depth = f32(depths[index] & 0xffffffu) / 16777215.0;
    } else {
        depth = bitcast<f32>(depths[index]);
    }
    let terms = frame.view.depth_terms.xz + frame.view.depth_terms.yw * depth;
    return min(terms.x / max(terms.y, abs(terms.x) / FAR + 1e-30), FAR);
}

fn to_linear(encoded: vec3f) -> vec3f {
    return select(pow((encoded + 0.055) / 1.055, vec3(2.4)), encoded / 12.92, encoded <= vec3(0.04045));
}

fn to_encoded(light: vec3f) -> vec3f {
    return select(1.055 * pow(max(light, vec3(1e-9)), vec3(1.0 / 2.4)) - 0.055, light * 12.92, light <= vec3(0.0031308));
}

// Stores a colour that is multiplied by its opacity, and in a float picture its depth.
fn store(index: u32, premultiplied: vec4f, depth: f32) {
    if FLOAT {
        for (var part = 0u; part < 4u; part++) {
            pixels[5u * index + part] = bitcast<u32>(premultiplied[part]);
        }
        // One more than its bits, so that a pixel which was never drawn can be told. Infinity has the first.
        pixels[5u * index + 4u] = 1u + select(0x7f800000u, bitcast<u32>(depth), premultiplied.a > 0.0);
        return;
    }
    var rgba = max(select(vec4(over_background(premultiplied), 1.0), premultiplied, layer_has(WITH_ALPHA)), vec4(0.0));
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
