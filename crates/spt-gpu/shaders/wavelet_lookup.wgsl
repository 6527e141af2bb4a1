// Each invocation turns a run of places in `states`, as x, y, z and level, into their colours.

const RUN = 8u;
// In the last word of one that is a colour already.
const ANSWERED = 0x80000000u;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= part.size) {
        return;
    }
    invocation = id.y * part.size.x + id.x;
    var has_advanced = false;
    for (var at = RUN * invocation; at < RUN * (invocation + 1u) && !is_waiting; at++) {
        let place = states[at];
        if (place.w & ANSWERED) == 0u {
            let colour = voxel(place.w, place.xyz);
            if !is_waiting {
                states[at] = colour | vec4(0u, 0u, 0u, ANSWERED);
                has_advanced = true;
            }
        }
    }
    if is_waiting || has_advanced {
        sign_off(!is_waiting, has_advanced);
    }
}
