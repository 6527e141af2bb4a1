// Where each pixel's ray runs. `spt_render::backend::Rays` says what each part means.

// Stands in for infinity, on which shaders cannot rely.
const FAR = 1e15;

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

// The steps from `start` at which a ray enters and leaves a box. It takes `per_unit` steps for a unit along each axis.
fn box_crossing(start: vec3f, per_unit: vec3f, low: vec3f, high: vec3f) -> vec2f {
    let a = (low - start) * per_unit;
    let b = (high - start) * per_unit;
    let enter = min(a, b);
    let leave = max(a, b);
    return vec2(max(enter.x, max(enter.y, enter.z)), min(leave.x, min(leave.y, leave.z)));
}

// The ray's limits, narrowed to the positive side of a plane.
fn within_plane(ray: Ray, plane: vec4f) -> vec2f {
    let per_unit = finite_recip(vec3(dot(plane.xyz, ray.stride))).x;
    let crossing = -dot(plane, vec4(ray.start, 1.0)) * per_unit;
    if per_unit > 0.0 {
        return vec2(max(ray.limits.x, crossing), ray.limits.y);
    }
    return vec2(ray.limits.x, min(ray.limits.y, crossing));
}

// The steps at which a ray along `direction` enters and leaves the clip sphere, whose `centre` is so many steps away.
fn sphere_crossing(centre: vec3f, direction: vec3f) -> vec2f {
    let nearest = dot(centre, direction);
    let aside = centre - direction * nearest;
    let squared = frame.view.sphere.w * frame.view.sphere.w - dot(aside, aside);
    let half_chord = sqrt(max(squared, 0.0));
    return vec2(nearest - half_chord, select(-1.0, nearest + half_chord, squared > 0.0));
}

// The ray's limits, narrowed by the clip planes.
fn within_planes(whole: Ray) -> vec2f {
    var ray = whole;
    if frame.view.plane_count > 0u {
        ray.limits = within_plane(ray, frame.view.planes[0]);
    }
    if frame.view.plane_count > 1u {
        ray.limits = within_plane(ray, frame.view.planes[1]);
    }
    return ray.limits;
}

fn ray_of(pixel: vec2u) -> Ray {
    let place = (vec2f(pixel) + 0.5 - frame.view.middle) * frame.view.pixel;
    let offset = vec3(select(vec2(0.0), place, frame.view.is_parallel != 0u), 0.0);
    let direction = normalize(vec3(place, 1.0) - offset);
    var ray = Ray(frame.view.eye + frame.view.axes * offset, frame.view.axes * direction, direction.z, vec2(0.0, FAR));
    ray.limits = within_planes(ray);
    if frame.view.has_sphere != 0u {
        let inside = sphere_crossing(frame.view.sphere.xyz - offset, direction);
        ray.limits = vec2(max(ray.limits.x, inside.x), min(ray.limits.y, inside.y));
    }
    return ray;
}

// The part of a ray that is sampled: sample k lies `enter + k + 0.5` steps from its start, while k is under `steps`.
struct Extent {
    enter: f32,
    steps: f32,
}

fn extent_of(ray: Ray, most_steps: f32) -> Extent {
    let inside = box_crossing(ray.start, finite_recip(ray.stride), frame.view.low, frame.view.high);
    let enter = clamp(inside.x, min(ray.limits.x, 1e12), 1e12);
    return Extent(enter, min(min(inside.y, ray.limits.y) - enter - END_MARGIN, most_steps));
}

// Where a ray meets the slice.
struct Meeting {
    steps: f32,
    point: vec3f,
    // Whether the clips keep that point.
    is_kept: bool,
}

fn meet_slice(ray: Ray) -> Meeting {
    let plane = frame.view.slice;
    let steps = -dot(plane, vec4(ray.start, 1.0)) * finite_recip(vec3(dot(plane.xyz, ray.stride))).x;
    let point = ray.start + ray.stride * steps;
    let is_in_limits = steps > ray.limits.x - SLICE_MARGIN && steps < ray.limits.y + SLICE_MARGIN;
    let is_in_box = all(point >= frame.view.low - SLICE_MARGIN) && all(point < frame.view.high + SLICE_MARGIN);
    return Meeting(steps, point, is_in_limits && is_in_box);
}

// The place in its picture of an invocation of an 8 x 8 workgroup. Z order makes the rays that run in step a
// compact patch, however many they are.
fn pixel_of(group: vec2u, lane: u32) -> vec2u {
    let bits = vec2(lane, lane >> 1u);
    return group * 8u + ((bits & vec2(1u)) | ((bits >> vec2(1u)) & vec2(2u)) | ((bits >> vec2(2u)) & vec2(4u)));
}

