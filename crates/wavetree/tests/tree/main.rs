//! Building and reading trees, through the public interface.

mod building;
mod damage;
mod fidelity;
mod reading;
mod stored;
mod volumes;

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(5);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 32,
        ..Default::default()
    }
}
