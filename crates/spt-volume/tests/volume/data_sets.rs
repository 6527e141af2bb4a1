//! Derived fields.

use ndarray::{Array4, Array5, s};
use spt_volume::core::{ArraySource, Coordinates, VolumeInfo};
use spt_volume::{Bound, BuildOptions, DataSet, ErrorKind, Indices, ReadOptions, Volume, no_progress};

/// A volume of one step whose channels have these `names`, and are `value(channel, [z, y, x])`.
pub fn volume(
    shape: [usize; 3],
    names: &[&str],
    describe: impl FnOnce(&mut VolumeInfo),
    value: impl Fn(usize, [f32; 3]) -> f32,
) -> Volume {
    let [nz, ny, nx] = shape;
    let array = Array5::from_shape_fn((1, nz, ny, nx, names.len()), |(_, z, y, x, c)| {
        value(c, [z, y, x].map(|i| i as f32))
    });
    let named = ArraySource::channels(array).unwrap().describe(|info| {
        info.channels.iter_mut().zip(names).for_each(|(channel, &name)| channel.name = name.into());
        describe(info);
    });
    Volume::from_source(named.unwrap()).unwrap()
}

pub fn derive(texts: &[&str]) -> DataSet {
    DataSet { derive: texts.iter().map(|text| text.parse().unwrap()).collect(), ..Default::default() }
}

/// The first step (z, y, x, c).
pub fn values(volume: &Volume) -> Array4<f32> {
    volume.read::<f32>(&ReadOptions::default()).unwrap().slice_move(s![0, .., .., .., ..])
}

fn flow(shape: [usize; 3]) -> Volume {
    volume(
        shape,
        &["u", "v", "w"],
        |_| {},
        |c, [z, y, x]| (0.3 * x + c as f32).sin() * (0.2 * y - 0.1 * z * c as f32).cos(),
    )
}

#[test]
fn operators_have_their_usual_precedence() {
    let three = volume([1; 3], &["a", "two words"], |_| {}, |c, _| 3.0 + c as f32);
    for (text, expected) in [
        ("1 + a * 2", 7.0),
        ("10 - a - 1", 6.0),
        ("36 / a / 2", 6.0),
        ("-a^2", -9.0),
        ("2^a^2", 512.0),
        ("2 ** -a * 8", 1.0),
        ("a - -1", 4.0),
        ("(1 + a) * .5e1", 20.0),
        ("a + 1 > 3.5", 1.0),
        ("a > 4 & a > 5 | a == 3", 1.0),
        ("where(a <= 2, 1, max(0, min(a, 9), 2))", 3.0),
        ("mag(a, `two words`)", 5.0),
        ("abs(-a) + sqrt(c1) + log10(100) + log(exp(0 * a))", 7.0),
    ] {
        let derived = three.reopened(&derive(&[&format!("b={text}")])).unwrap();
        assert_eq!(values(&derived)[[0; 4]], expected, "{text}");
    }
}

#[test]
fn a_mistake_is_pointed_at_and_the_choices_are_listed() {
    let unparsed = |text: &str| text.parse::<spt_volume::data_set::Derivation>().unwrap_err();
    assert!(unparsed("a=u +* v").ends_with("expected a number, a name or `(`\n  u +* v\n     ^"));
    assert!(unparsed("a=mag(u, v").contains("column 9, expected an operator or `)`"));
    assert!(unparsed("a=0 < u < 1").contains("column 7"));
    assert!(unparsed("u + v").contains("NAME=EXPRESSION"));
    for deep in ["(", "-", "2^", "1e-1^", "abs(-"] {
        assert!(unparsed(&format!("a={}u", deep.repeat(300))).contains("nests at most"), "{deep}");
    }
    let long = format!("a=u{}", "+u".repeat(999));
    assert_eq!(
        values(&volume([1; 3], &["u"], |_| {}, |_, _| 1.0).reopened(&derive(&[&long])).unwrap())[[0; 4]],
        1000.0
    );
    for (text, advice) in [
        ("a=u+t2", "no variable `t2`; there are u, v, w\n  u+t2\n    ^"),
        ("a=system(u)", "no function `system`; there are abs, sqrt"),
        ("a=vorticity(u,v)", "takes 3 argument(s), not 2"),
        ("a=u[1]", "1 component(s)"),
    ] {
        let error = flow([2; 3]).reopened(&derive(&[text])).err().unwrap();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(advice), "{error}");
    }
}

#[test]
fn derivatives_follow_the_coordinates_and_carry_units() {
    let depths = [0.0, 1.0, 3.0, 7.0, 8.0];
    let place = |info: &mut VolumeInfo| {
        info.axes[0].coordinates = Coordinates::Listed(depths.into());
        info.axes[0].points_down = true;
        info.axes[1].coordinates = Coordinates::Even { origin: 0.0, step: 1.0 };
        info.axes[2].coordinates = Coordinates::Even { origin: 0.0, step: -0.002 };
        info.axes.iter_mut().zip(["m", "m", "km"]).for_each(|(axis, units)| axis.units = units.into());
        info.channels.iter_mut().for_each(|channel| channel.units = "m s-1".into());
    };
    // In metres, with z upwards, it is (x / 2, 2 y, -z²).
    let field = |c: usize, [z, y, x]: [f32; 3]| [-x, 2.0 * y, -depths[z as usize].powi(2) as f32][c];
    let sea = volume([5, 3, 4], &["u", "v", "w"], place, field);
    let derived = sea.reopened(&derive(&["a=ddz(w)", "b=ddx(u)", "c=divergence(u,v,w)"])).unwrap();
    let found = values(&derived).slice_move(s![2, 0, 3, ..]);
    assert!(
        found.iter().zip([-6.0, 500.0, 8.5]).all(|(found, exact)| (found / exact - 1.0).abs() < 1e-6),
        "{found}"
    );
    let units: Vec<_> = derived.info().channels.iter().map(|channel| &*channel.units).collect();
    assert_eq!(units, ["s-1", "m s-1 km-1", "s-1"]);

    let on_a_globe = volume([2; 3], &["u"], |info| info.axes[2].units = "degrees_east".into(), |_, _| 0.0);
    assert!(
        on_a_globe
            .reopened(&derive(&["a=vorticity(u,u,u)"]))
            .err()
            .unwrap()
            .to_string()
            .contains("needs lengths")
    );
}

#[test]
fn a_voxel_is_the_same_in_whichever_box_and_memory_it_is_computed() {
    let data_set = derive(&["a=vorticity(u,v,w)", "b=ddx(ddz(ddy(a)))"]);
    let flow = flow([36, 40, 150]);
    let whole = values(&flow.reopened(&data_set).unwrap());
    let cramped = flow.with_budget(1 << 20).reopened(&data_set).unwrap().with_budget(1 << 30);
    assert_eq!(values(&cramped), whole);
    for [z, y, x] in [[0..1, 0..1, 0..1], [35..36, 38..40, 149..150], [1..3, 17..18, 1..70]] {
        let part = whole.slice(s![z.clone(), y.clone(), x.clone(), ..]);
        let [z, y, x]: [Indices; 3] = [z, y, x].map(Into::into);
        assert_eq!(
            cramped.read::<f32>(&ReadOptions { z, y, x, ..Default::default() }).unwrap().slice(s![
                0,
                ..,
                ..,
                ..,
                ..
            ]),
            part
        );
    }
}

#[test]
fn a_field_of_a_lossy_store_has_the_bound_that_follows_or_none() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("flow.spt");
    let flow = flow([20, 40, 40]);
    let mut options = BuildOptions::default();
    options.channel_errors = vec![("u".into(), Bound::Absolute(0.03)), ("v".into(), Bound::Absolute(0.04))];
    flow.build(&path, &options, &no_progress).unwrap();
    let cases = [
        ("a=2*u-v", Some(0.1)),
        ("b=mag(u,v,w)", Some(0.05)),
        ("c=ddx(u)", Some(0.06)),
        ("d=exp(w)", Some(0.0)),
        ("e=log(2+u)", None),
        ("f=where(u>0,w,0)", None),
    ];
    let data_set = derive(&cases.map(|case| case.0));
    let lossy = Volume::open(&path).unwrap().reopened(&data_set).unwrap();
    let errors = values(&lossy) - values(&flow.reopened(&data_set).unwrap());
    for (index, (text, expected)) in cases.into_iter().enumerate() {
        let bound = lossy.info().channels[index].error_bound();
        assert_eq!(bound.map(|bound| (bound * 1e4).round() / 1e4), expected, "{text}");
        let worst = errors.slice(s![.., .., .., index]).fold(0.0, |worst, error| error.abs().max(worst));
        assert!(
            bound.is_none_or(|bound| (bound / 4.0..=bound).contains(&worst.into())),
            "{text} is off by {worst}"
        );
    }
    let again = folder.path().join("derived.tvp");
    lossy.build(&again, &BuildOptions::default(), &no_progress).unwrap();
    assert_eq!(Volume::open(&again).unwrap().info().channels[4].error_bound(), None);
}
