//! Which channel of a file stands for each channel of the series, and in what units.

use crate::quantity::Conversion;
use spt_core::Channel;

/// Where one channel of the series comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ChannelOrigin {
    /// The channel of the file. One past its last stands for an alpha that it lacks.
    pub channel: usize,
    pub conversion: Conversion,
}

/// The origin of each of the `wanted` channels among a file's `own`.
///
/// If `relabelled`, the user has said what the units are, and those of the files count for nothing.
/// Fails with the two units that cannot be converted.
pub(super) fn channel_origins<'a>(
    own: &'a [Channel],
    wanted: &'a [Channel],
    relabelled: bool,
) -> Result<Vec<ChannelOrigin>, [&'a str; 2]> {
    let order = order_by_name(own, wanted);
    let origin = |(c, wanted): (usize, &'a Channel)| {
        let channel = order.as_ref().map_or(c, |order| order[c]);
        let units = own.get(channel).map_or("", |own| &own.units);
        let conversion = match relabelled || units.is_empty() || wanted.units.is_empty() {
            true => Conversion::NONE,
            false => Conversion::between(units, &wanted.units).ok_or([units, &wanted.units])?,
        };
        Ok(ChannelOrigin { channel, conversion })
    };
    wanted.iter().enumerate().map(origin).collect()
}

/// Where each of `wanted` is in `own`, if that has the same names in another order.
fn order_by_name(own: &[Channel], wanted: &[Channel]) -> Option<Vec<usize>> {
    if own.len() != wanted.len() || own.iter().zip(wanted).all(|(a, b)| a.name == b.name) {
        return None;
    }
    let place = |wanted: &Channel| own.iter().position(|channel| channel.name == wanted.name);
    let order: Vec<usize> = wanted.iter().map(place).collect::<Option<_>>()?;
    (0..own.len()).all(|c| order.contains(&c)).then_some(order)
}

/// A name without its numbers, which may count the steps.
pub(super) fn stem(name: &str) -> String {
    name.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase).collect()
}
