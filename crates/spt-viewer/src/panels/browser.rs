//! Choosing a file or a folder to open.

use eframe::egui::{Key, ScrollArea, TextEdit, TextStyle, Ui};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

/// The most entries of a folder that are listed.
const MOST_ENTRIES: usize = 20_000;

pub(crate) struct Browser {
    /// The path or URL as it has been typed or chosen.
    text: String,
    folder: PathBuf,
    /// With a separator after those of folders.
    names: Vec<String>,
    is_new: bool,
}

impl Browser {
    pub fn new(folder: &Path) -> Self {
        let folder = folder.canonicalize().unwrap_or(folder.into());
        let entries = folder.read_dir().into_iter().flatten().flatten().take(MOST_ENTRIES);
        let name = |entry: std::fs::DirEntry| {
            let is_folder = entry
                .file_type()
                .is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()));
            entry
                .file_name()
                .into_string()
                .ok()
                .map(|name| if is_folder { format!("{name}{MAIN_SEPARATOR}") } else { name })
        };
        let mut names: Vec<_> = entries.filter_map(name).filter(|name| !name.starts_with('.')).collect();
        names.push(format!("..{MAIN_SEPARATOR}"));
        names.sort_by_key(|name| (!name.ends_with(MAIN_SEPARATOR), name.to_lowercase()));
        Self { text: folder.join("").display().to_string(), folder, names, is_new: true }
    }

    /// Returns what is to be opened.
    pub fn show(&mut self, ui: &mut Ui) -> Option<PathBuf> {
        ui.set_width(420.0);
        ui.label("A store, a file, a folder of slices, a URL or a scene:");
        let field =
            ui.add(TextEdit::singleline(&mut self.text).desired_width(f32::INFINITY)).accessible_name("Path");
        if std::mem::take(&mut self.is_new) {
            field.request_focus();
        }
        let mut is_chosen = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        let mut entered = None;
        let height = ui.text_style_height(&TextStyle::Button).max(ui.spacing().interact_size.y);
        let list = ScrollArea::vertical().id_salt(&self.folder).max_height(240.0).auto_shrink(false);
        list.show_rows(ui, height, self.names.len(), |ui, rows| {
            for name in &self.names[rows] {
                let path = self.folder.join(name);
                let entry = ui.selectable_label(Path::new(&self.text) == path, name);
                if entry.clicked() && name.ends_with(MAIN_SEPARATOR) {
                    entered = Some(path);
                } else if entry.clicked() {
                    self.text = path.display().to_string();
                    is_chosen |= entry.double_clicked();
                }
            }
        });
        if let Some(folder) = entered {
            *self = Self::new(&folder);
        }
        ui.horizontal(|ui| {
            is_chosen |= ui.button("Open").clicked();
            if ui.button("Cancel").clicked() {
                ui.close();
            }
        });
        is_chosen.then(|| self.text.clone().into())
    }
}
