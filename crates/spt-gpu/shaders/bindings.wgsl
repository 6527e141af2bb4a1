// What the host hands the marcher of bricks. `spt_render::backend` says what each part means, and `march/` declares
// `Frame`, the constants of the variant, and the textures of the pool.

// The index in a link.
const INDEX = PAGE - 1u;
// Three splits and eight links.
const BRANCH_WORDS = 11u;

// A `PoolBrick`.
struct Brick {
    scale: vec3f,
    gain: f32,
    offset: vec3f,
    bias: f32,
    last_scale: vec3f,
    min: f32,
    last_offset: vec3f,
    max: f32,
    cells: vec3u,
    encoding: u32,
    // As places in the pool.
    slots: vec2u,
    occupancy: vec2u,
}

@group(0) @binding(0) var<uniform> frame: Frame;
// The branches, and then the pages.
@group(0) @binding(1) var<storage> links: array<u32>;
@group(0) @binding(2) var<storage> bricks: array<Brick>;
// The pieces of the piecewise linear maps, and the iso values.
@group(0) @binding(3) var<storage> rows: array<vec4f>;
// Set if a ray stopped short, as it does on a driver that caps loops.
@group(0) @binding(4) var<storage, read_write> stalled: atomic<u32>;
// A copy of the application's depth buffer, if it has one.
@group(0) @binding(5) var<storage> depths: array<u32>;
// These two start at the band's first row.
@group(0) @binding(6) var<storage, read_write> carried: array<f32>;
@group(0) @binding(7) var<storage, read_write> pixels: array<u32>;
// A layer for each channel's table.
@group(0) @binding(8) var palette: texture_2d_array<f32>;
@group(0) @binding(9) var pool_sampler: sampler;
// The samples of the light grid, two to a word.
@group(0) @binding(10) var<storage> lights: array<u32>;

