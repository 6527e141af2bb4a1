// The built-in paths, as `spt_render::casting` has them.

const BEND = 0u;
const SWIRL = 1u;

fn bend(point: vec3f, direction: vec3f, step: f32) -> vec3f {
    let vector = frame.path_terms.xyz;
    let turn = step / frame.path_terms.w;
    if frame.path == BEND {
        return direction + vector * turn;
    }
    if frame.path == SWIRL {
        return direction + cross(vector, direction) * turn;
    }
    let inward = (vector - point) / frame.path_terms.w;
    let far = dot(inward, inward) + 1.0;
    return direction + inward * (turn / (far * far));
}

