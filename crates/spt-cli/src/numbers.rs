//! Numbers, as flags take them.

/// Just `N` finite numbers with `separator` between them.
pub fn numbers<const N: usize>(text: &str, separator: char) -> Option<[f64; N]> {
    let each =
        text.split(separator).map(|part| part.trim().parse().ok().filter(|number: &f64| number.is_finite()));
    each.collect::<Option<Vec<_>>>()?.try_into().ok()
}

pub fn parse_window(text: &str) -> Result<[f64; 2], String> {
    numbers(text, ':')
        .filter(|[low, high]| low < high)
        .ok_or_else(|| format!("`{text}` is not LO:HI with LO below HI"))
}

pub fn parse_positive(text: &str) -> Result<f64, String> {
    numbers(text, ',')
        .map(|[number]| number)
        .filter(|&number| number > 0.0)
        .ok_or_else(|| format!("`{text}` is not a positive number"))
}

pub fn parse_size(text: &str) -> Result<[usize; 2], String> {
    let side = |text: &str| text.trim().parse().ok().filter(|&pixels| pixels > 0);
    let sides =
        text.split_once(['x', 'X', '×']).and_then(|(width, height)| Some([side(width)?, side(height)?]));
    sides.ok_or_else(|| format!("`{text}` is not a size such as 1920x1080"))
}

/// What is behind the volume.
#[derive(Clone, Copy)]
pub enum Background {
    None,
    Colour([f64; 3]),
}

pub fn parse_background(text: &str) -> Result<Background, String> {
    match text.trim().to_lowercase().as_str() {
        "none" | "transparent" => Ok(Background::None),
        _ => parse_colour(text).map(Background::Colour),
    }
}

/// A name, or six hexadecimal digits, as RGB from 0 to 1.
pub fn parse_colour(text: &str) -> Result<[f64; 3], String> {
    let lower = text.trim().to_lowercase();
    let digits = match lower.as_str() {
        "black" => "000000",
        "white" => "ffffff",
        "grey" | "gray" => "808080",
        "red" => "ff0000",
        "green" => "00ff00",
        "blue" => "0000ff",
        "cyan" => "00ffff",
        "magenta" => "ff00ff",
        "yellow" => "ffff00",
        other => other.trim_start_matches('#'),
    };
    let number =
        u32::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 6 && !digits.starts_with('+'));
    let [_, rgb @ ..] = number
        .ok_or_else(|| format!("`{text}` is not a colour such as white, magenta or 1a2b3c"))?
        .to_be_bytes();
    Ok(rgb.map(|byte| f64::from(byte) / 255.0))
}

/// `number`, rounded to six significant digits.
pub fn six_digits(number: f64) -> f64 {
    format!("{number:.5e}").parse().unwrap_or(number)
}
