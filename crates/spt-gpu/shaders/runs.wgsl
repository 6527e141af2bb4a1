// Lighting one channel once for each run of samples. `spt_render::backend::RunLimit` says what a run is.

// As `integrate`. Rays gather their runs in the inner loop, so that those that run in step are then lit together.
fn integrate_runs(first: f32, end: f32) -> bool {
    var sample = first;
    var value = sample_here(0u, at(sample));
    while sample < end && is_open() {
        // No run crosses a place at which a dispatch may end, so that it does not matter whether one does.
        let stop = min(end, sample + LONGEST_RUN - (sample + samples_before) % LONGEST_RUN);
        var start = sample;
        var centre = value;
        var run = vec4(0.0);
        var rows = 0.0;
        var spread = 0.0;
        while sample < stop && is_open() {
            let rgba = classify(0u, value) * (min(extent.steps - sample, 1.0) * light.a);
            if run.a == 0.0 {
                start = sample;
                centre = value;
                spread = 0.0;
            } else if rgba.a == 0.0 || (run.a + rgba.a) * max(spread * spread, 1.0 / HEAVIEST_RUN) > 1.0 {
                break;
            }
            run += rgba;
            rows += rgba.a * (sample - start);
            light.a -= rgba.a;
            sample += 1.0;
            let next = sample_here(0u, at(sample));
            spread += frame.spread_per_step + frame.spread_per_value * min(abs(next - value), VALUE_LIMIT);
            value = next;
        }
        if run.a > 0.0 {
            let middle = start + rows / run.a;
            moment += run.a * distance_to(middle);
            if LIT {
                // The value itself counts only beside missing ones.
                if HAS_WIDE && middle > start {
                    let own = sample_here(0u, at(middle));
                    centre = select(centre, own, own > MISSING);
                }
                run = lit(run, gradient(0u, at(middle), centre));
            }
            light += vec4(shadowed(run, at(middle)).rgb, 0.0);
        }
    }
    return sample >= end || !is_open();
}
