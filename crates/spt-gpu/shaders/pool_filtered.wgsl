// Reading a pool whose layers hold 16-bit fractions, which the hardware can interpolate.

alias Pool = texture_2d_array<f32>;

const IS_FILTERED = true;
// The hardware weighs the corners of a cell in so many steps along x and y.
const CELL_STEPS = vec3(256.0, 256.0, 1.0);

// The codes around `place` at `z` in a slot.
fn codes_in(pool: Pool, place: vec2f, first_layer: u32, z: u32) -> vec4f {
    return round(65535.0 * textureGather(0, pool, pool_sampler, place, first_layer + z).wzxy);
}

// The middle of a slot's first texel, from 0 to 1, and its first layer.
fn slot_origin(per_texel: vec2f, slot: vec3u) -> vec3f {
    return vec3((vec2f(slot.xy) + 0.5) * per_texel, f32(slot.z));
}

// The sides of the pool are powers of two and `local` is rounded here, so the weights do not depend on the slot.
fn interpolated_in(pool: Pool, per_texel: vec2f, origin: vec3f, local: vec3f) -> f32 {
    let place = origin.xy + round(local.xy) * (per_texel / CELL_STEPS.xy);
    let layer = i32(origin.z + floor(local.z));
    let near = textureSampleLevel(pool, pool_sampler, place, layer, 0.0).r;
    let far = textureSampleLevel(pool, pool_sampler, place, layer + 1, 0.0).r;
    return 65535.0 * (near + (far - near) * fract(local.z));
}

