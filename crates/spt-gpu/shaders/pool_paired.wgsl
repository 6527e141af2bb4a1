// Reading a pool that any device has: layers of 32-bit texels, each with two neighbours along z.

alias Pool = texture_2d_array<u32>;

const IS_FILTERED = false;
const CELL_STEPS = vec3(1.0);

// The codes around `place` at `z` in a slot.
fn codes_in(pool: Pool, place: vec2f, first_layer: u32, z: u32) -> vec4f {
    let pairs = textureGather(0, pool, pool_sampler, place, first_layer + z / 2u).wzxy;
    return vec4f((pairs >> vec4(z % 2u * 16u)) & vec4(0xffffu));
}

fn slot_origin(per_texel: vec2f, slot: vec3u) -> vec3f {
    return vec3f(slot);
}

fn interpolated_in(pool: Pool, per_texel: vec2f, origin: vec3f, local: vec3f) -> f32 {
    let cell = floor(local);
    return interpolate(corners_in(pool, per_texel, origin, cell), local - cell);
}

