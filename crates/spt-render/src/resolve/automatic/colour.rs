//! The automatic look of a colour volume.

use super::background::Band;
use super::content::Content;
use crate::resolve::ResolvedColour;
use crate::scene::{ColourStyle, Measure};
use glam::DVec3;
use spt_core::{BrickSource, Distribution, ReadError, SampleType};

/// The dominant value of a component, if it has one.
fn dominant(values: &Distribution) -> Option<f64> {
    let band = Band::of(values);
    (band.width() < 0.6 * (values.quantile(1.0) - values.quantile(0.0))).then_some(band.middle)
}

/// Completes `style`. A dominant colour, such as the border of a stack of photographs, is transparent unless
/// the volume has an alpha channel that says what is. `slab` is the opacity length in voxels.
pub(in crate::resolve) fn colour(
    style: &ColourStyle,
    source: &dyn BrickSource,
    slab: f64,
) -> Result<ResolvedColour, ReadError> {
    let opacity = style.opacity.unwrap_or(-(-slab).exp_m1());
    let measure = style.measure.unwrap_or_default();
    if let ColourStyle { window: Some(window), key: Some(key), fade: Some(fade), .. } = *style {
        return Ok(ResolvedColour { window, measure, key, fade, opacity });
    }
    let info = source.info();
    let overviews = (0..info.channels.len()).map(|channel| source.overview(channel, None));
    let overviews = overviews.collect::<Result<Vec<_>, _>>()?;
    let components: Vec<_> = overviews.iter().map(|overview| &overview.distribution).collect();
    let brightest = components[..3].iter().map(|values| values.quantile(1.0)).fold(1.0, f64::max);
    let full =
        if info.sample_type == SampleType::U8 && !info.channels[0].is_scaled() { 255.0 } else { brightest };
    let given = info.channels[0].window.filter(|[low, high]| low < high);
    let window @ [low, high] = style.window.or(given).unwrap_or([0.0, full]);

    let has_alpha = components.get(3).is_some_and(|alpha| alpha.share(f64::MIN, low.midpoint(high)) > 0.01);
    let backgrounds: Option<Vec<_>> = components[..3].iter().map(|values| dominant(values)).collect();
    let dominant = backgrounds
        .filter(|_| !has_alpha)
        .map(|values| std::array::from_fn(|c| ((values[c] - low) / (high - low)).clamp(0.0, 1.0)));
    let key = style.key.or(dominant);
    let fade = style.fade.unwrap_or(match (measure, dominant) {
        (Measure::Brightness, Some(background)) if DVec3::from(background).element_sum() > 1.5 => [0.88, 0.4],
        (Measure::Brightness, _) => [0.12, 0.6],
        (Measure::Distance, _) if key.is_some() => [0.12, 0.45],
        (Measure::Distance, _) => [0.0; 2],
    });
    Ok(ResolvedColour { window, measure, key: key.unwrap_or([0.0; 3]), fade, opacity })
}

impl Content {
    /// What shows of a colour volume, if that is known: what differs from a key colour, or else what has alpha.
    pub fn of_colour(colour: &ResolvedColour, source: &dyn BrickSource) -> Result<Option<Self>, ReadError> {
        let ResolvedColour { window: [low, high], measure, key, fade: [transparent, solid], .. } = *colour;
        let is_keyed = measure == Measure::Distance && transparent < solid;
        let channels = if is_keyed { 0..3 } else { 3..source.info().channels.len() };
        let place = |value: f64| ((value - low) / (high - low)).clamp(0.0, 1.0);
        let mut content = Self::default();
        for channel in channels {
            let overview = source.overview(channel, None)?;
            if !overview.is_thorough {
                return Ok(None);
            }
            content.add(
                &overview,
                |range| match key.get(channel) {
                    Some(key) => {
                        let distance = (place(range.min) - key).abs().max((place(range.max) - key).abs());
                        (distance - transparent) / (solid - transparent)
                    }
                    None => place(range.max),
                },
                0.0,
            );
        }
        Ok(Some(content))
    }
}
