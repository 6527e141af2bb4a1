//! A playing volume inside an eframe application: the file that is named, or else generated waves.

use eframe::{egui, wgpu};
use spt_volume::{Scene, Volume, demo::Waves, render::live::Request};
use spt_wgpu::{Embedded, EmbeddedOptions, Layer, Light};

const SIZE: [usize; 2] = [640, 480];

struct Player {
    embedded: Embedded,
    steps: usize,
    texture: wgpu::Texture,
    id: egui::TextureId,
}

impl eframe::App for Player {
    fn ui(&mut self, ui: &mut egui::Ui, frame: &mut eframe::Frame) {
        let gpu = frame.wgpu_render_state().expect("eframe draws with wgpu");
        let seconds = ui.input(|input| input.time);
        let step = (8.0 * seconds) as usize % self.steps;
        let request = Request::new(Scene::default().orbited(20.0 * seconds), step, SIZE);
        let layer =
            Layer { colour: &self.texture, clear: Some(wgpu::Color::BLACK), light: Light::Srgb, depth: None };
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let status = self.embedded.record(&mut encoder, &request, &layer);
        gpu.queue.submit([encoder.finish()]);
        ui.image((self.id, egui::Vec2::from(SIZE.map(|side| side as f32))));
        ui.label(match status {
            Ok(shown) => shown.map_or("Loading".into(), |shown| format!("Step {}", shown.step)),
            Err(error) => error.to_string(),
        });
        ui.request_repaint();
    }
}

fn main() -> eframe::Result {
    let start = |context: &eframe::CreationContext<'_>| {
        let waves = || Volume::from_source(Waves::new(32, [64; 3]));
        let volume = std::env::args_os().nth(1).map_or_else(waves, Volume::open)?;
        let gpu = context.wgpu_render_state.as_ref().ok_or("eframe is not drawing with wgpu")?;
        let options = EmbeddedOptions { size: SIZE, ..Default::default() };
        let embedded = Embedded::new(&gpu.device, &gpu.queue, volume.bricks(), options)?;
        let texture = embedded.texture(SIZE);
        let view = texture.create_view(&Default::default());
        let id = gpu.renderer.write().register_native_texture(&gpu.device, &view, wgpu::FilterMode::Linear);
        Ok(Box::new(Player { embedded, steps: volume.info().steps, texture, id }) as _)
    };
    eframe::run_native("A volume in eframe", Default::default(), Box::new(start))
}
