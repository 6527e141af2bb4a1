// Where each pixel's ray runs. `spt_render::backend::Rays` says what each part means, and `rays.rs` fills it in.

// How every marcher samples a ray. `spt_render::backend` says what each means.
const LAST_ENTRY = 4095.0;
const OPAQUE = 1.0 / 255.0;
const MIDWAY = 0.5 - 1.0 / 512.0;
const SLICE_MARGIN = 1.0 / 128.0;
const END_MARGIN = 1.0 / 1024.0;

// Stands in for infinity, on which shaders cannot rely.
const FAR = 1e15;

struct Rays {
    eye: vec3f,
    is_parallel: u32,
    axes: mat3x3f,
    pixel: vec2f,
    middle: vec2f,
    // The corners of the clip box.
    low: vec3f,
    plane_count: u32,
    high: vec3f,
    has_sphere: u32,
    planes: array<vec4f, 2>,
    sphere: vec4f,
    depth: vec4f,
}

// One pixel's ray, in grid space.
struct Ray {
    start: vec3f,
    // One step.
    stride: vec3f,
    // The part of a step that is straight ahead.
    ahead: f32,
    // The steps to where it enters and leaves what the planes and the sphere keep.
    limits: vec2f,
}

// The reciprocal, kept finite so that a ray that runs along a face gives no NaN.
fn finite_recip(value: vec3f) -> vec3f {
    return 1.0 / select(value, vec3(1e-20), abs(value) < vec3(1e-20));
}

fn within_plane(ray: Ray, plane: vec4f) -> vec2f {
    let per_unit = finite_recip(vec3(dot(plane.xyz, ray.stride))).x;
    let crossing = -dot(plane, vec4(ray.start, 1.0)) * per_unit;
    return select(vec2(ray.limits.x, min(ray.limits.y, crossing)), vec2(max(ray.limits.x, crossing), ray.limits.y), per_unit > 0.0);
}

fn ray_of(rays: Rays, pixel: vec2u) -> Ray {
    let place = (vec2f(pixel) + 0.5 - rays.middle) * rays.pixel;
    let offset = vec3(select(vec2(0.0), place, rays.is_parallel != 0u), 0.0);
    let direction = normalize(vec3(place, 1.0) - offset);
    var ray = Ray(rays.eye + rays.axes * offset, rays.axes * direction, direction.z, vec2(0.0, FAR));
    if rays.plane_count > 0u {
        ray.limits = within_plane(ray, rays.planes[0]);
    }
    if rays.plane_count > 1u {
        ray.limits = within_plane(ray, rays.planes[1]);
    }
    if rays.has_sphere != 0u {
        let centre = rays.sphere.xyz - offset;
        let nearest = dot(centre, direction);
        let aside = centre - direction * nearest;
        let squared = rays.sphere.w * rays.sphere.w - dot(aside, aside);
        let half_chord = sqrt(max(squared, 0.0));
        ray.limits = vec2(max(ray.limits.x, nearest - half_chord), select(-1.0, min(ray.limits.y, nearest + half_chord), squared > 0.0));
    }
    return ray;
}

// The place in its picture of an invocation of an 8 x 8 workgroup. Z order makes the rays that run in step a
// compact patch, however many they are.
fn pixel_of(group: vec2u, lane: u32) -> vec2u {
    let bits = vec2(lane, lane >> 1u);
    return group * 8u + ((bits & vec2(1u)) | ((bits >> vec2(1u)) & vec2(2u)) | ((bits >> vec2(2u)) & vec2(4u)));
}

