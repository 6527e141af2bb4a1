//! Line plots on logarithmic axes, as SVG.

use plotters::prelude::*;
use std::error::Error;
use std::path::Path;

/// One plot of several named lines.
pub struct Panel {
    /// What is above it.
    pub title: String,
    /// Each line's name and points, all positive.
    pub lines: Vec<(&'static str, Vec<(f64, f64)>)>,
}

/// Draws `panels` side by side, with the same `labels` on their x and y axes.
///
/// # Errors
/// If the file cannot be written.
pub fn plot(path: &Path, panels: &[Panel], labels: [&str; 2]) -> Result<(), Box<dyn Error>> {
    let colours = [RGBColor(230, 159, 0), RGBColor(86, 180, 233), RGBColor(0, 0, 0)];
    let page = SVGBackend::new(path, (460 * panels.len() as u32, 380)).into_drawing_area();
    page.fill(&WHITE)?;
    for (area, panel) in page.split_evenly((1, panels.len())).iter().zip(panels) {
        let extent = |of: fn(&(f64, f64)) -> f64| {
            let values = || panel.lines.iter().flat_map(|(_, points)| points).map(of);
            (values().fold(f64::MAX, f64::min) * 0.9..values().fold(0.0, f64::max) * 1.1).log_scale()
        };
        let mut frame = ChartBuilder::on(area);
        frame
            .caption(&panel.title, ("sans-serif", 18))
            .margin(12)
            .x_label_area_size(40)
            .y_label_area_size(60);
        let mut chart = frame.build_cartesian_2d(extent(|point| point.0), extent(|point| point.1))?;
        chart
            .configure_mesh()
            .x_desc(labels[0])
            .y_desc(labels[1])
            .max_light_lines(0)
            .label_style(("sans-serif", 15))
            .draw()?;
        for (index, (name, points)) in panel.lines.iter().enumerate() {
            let style = colours[index % colours.len()].stroke_width(if index + 1 == panel.lines.len() {
                1
            } else {
                3
            });
            let line = chart.draw_series(LineSeries::new(points.iter().copied(), style))?;
            line.label(*name).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::LowerLeft)
            .label_font(("sans-serif", 15))
            .background_style(WHITE)
            .draw()?;
    }
    Ok(page.present()?)
}
