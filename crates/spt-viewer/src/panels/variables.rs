//! Choosing among the variables of a volume's files, and deriving others.

use eframe::egui::{Button, Key, Label, RichText, ScrollArea, TextEdit, Ui};
use spt_volume::data_set::{Derivation, VariableDescription};
use spt_volume::{DataSet, Volume};

pub(crate) struct Variables {
    offered: Vec<VariableDescription>,
    /// What is shown, with each of its variables named.
    data_set: DataSet,
    formula: String,
    /// Why the last choice could not be shown.
    pub failure: Option<String>,
}

impl Variables {
    pub fn new(volume: &Volume, offered: Vec<VariableDescription>) -> Self {
        let mut data_set = volume.data_set();
        if data_set.variables.is_empty() && data_set.derive.is_empty() {
            let is_shown =
                |name: &&String| volume.info().channels.iter().any(|channel| channel.name == **name);
            data_set.variables =
                offered.iter().map(|variable| &variable.name).filter(is_shown).cloned().collect();
            if data_set.variables.is_empty() {
                data_set.variables.push(DataSet::ALL.into());
            }
        }
        Self { offered, data_set, formula: String::new(), failure: None }
    }

    /// Returns what is to be shown instead.
    pub fn show(&mut self, ui: &mut Ui) -> Option<DataSet> {
        ui.set_width(420.0);
        let mut chosen = None;
        let list = ScrollArea::vertical()
            .max_height(ui.ctx().content_rect().height() / 2.5)
            .auto_shrink([false, true]);
        list.show_rows(ui, 20.0, self.offered.len(), |ui, rows| {
            for variable in &self.offered[rows] {
                chosen = ui.horizontal(|ui| self.row(ui, variable)).inner.or(chosen.take());
            }
        });
        ui.separator();
        ui.label("Or compute one, and press Enter:");
        let field = TextEdit::singleline(&mut self.formula)
            .hint_text("speed=mag(U,V,W)")
            .desired_width(f32::INFINITY);
        if ui.add(field).accessible_name("Formula").lost_focus()
            && ui.input(|input| input.key_pressed(Key::Enter))
        {
            chosen = self.derived().map_err(|why| self.failure = Some(why)).ok();
        }
        ui.weak("+ - * / ^, abs, sqrt, log, where, mag, ddx, vorticity, divergence, qcriterion and more");
        if let Some(why) = &self.failure {
            ui.label(RichText::new(why).monospace().color(ui.visuals().warn_fg_color));
        }
        if ui.button("Close").clicked() {
            ui.close();
        }
        chosen
    }

    fn row(
        &self,
        ui: &mut Ui,
        VariableDescription { name, units, .. }: &VariableDescription,
    ) -> Option<DataSet> {
        let mut data_set = self.data_set.clone();
        if ui.button("Show alone").accessible_name(format!("Show {name} alone")).clicked() {
            data_set.variables = vec![name.clone()];
            data_set.derive.clear();
            data_set.segments.retain(|segments| segments == name);
        }
        let add = ui.add_enabled(!self.data_set.variables.contains(name), Button::new("Add"));
        if add.accessible_name(format!("Add {name}")).clicked() {
            data_set.variables.push(name.clone());
        }
        ui.add(Label::new(format!("{name}  {units}")).truncate());
        (data_set != self.data_set).then_some(data_set)
    }

    /// What is shown, and the formula. That takes the place of an earlier one with its name.
    fn derived(&self) -> Result<DataSet, String> {
        let derivation: Derivation = self.formula.parse()?;
        let mut data_set = self.data_set.clone();
        match data_set.derive.iter_mut().find(|earlier| earlier.name == derivation.name) {
            Some(earlier) => *earlier = derivation,
            None => data_set.derive.push(derivation),
        }
        Ok(data_set)
    }
}
