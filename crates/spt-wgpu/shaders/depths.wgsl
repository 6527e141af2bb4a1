// Copies the top left of an application's depth texture into a buffer. Not every depth format allows a plain copy.

@group(0) @binding(0) var<uniform> size: vec4u;
@group(0) @binding(1) var<storage, read_write> depths: array<f32>;
@group(0) @binding(2) var source: texture_depth_2d;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < size.xy) {
        depths[id.y * size.x + id.x] = textureLoad(source, id.xy, 0);
    }
}
