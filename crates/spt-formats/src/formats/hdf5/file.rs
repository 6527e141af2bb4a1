//! Files and groups, and the paths through them, which may lead into other files.

use super::attributes::Tags;
use super::dataset::Dataset;
use super::links;
use super::metadata::Metadata;
use crate::bytes::DataFile;
use crate::fault::{Fault, Result, invalid, unsupported};
use hdf5_reader::Hdf5File;
use hdf5_reader::error::Error;
use hdf5_reader::messages::link::{LinkMessage, LinkTarget};
use spt_core::{ReadError, lock};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

/// A parser keeps every header that it has read, so a new one takes over after this many paths.
const PATHS_PER_PARSER: usize = 2048;
/// How many links one path may lead through, as in the HDF5 library.
const MAX_LINKS: usize = 16;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Context { source, .. } => Self::from(*source),
            Error::Io(error) => error.downcast::<ReadError>().map_or_else(Self::from, Self::Named),
            Error::UnsupportedLayoutClass(3) => unsupported!("an HDF5 virtual data set"),
            Error::UnsupportedDatatypeClass(11) => unsupported!("HDF5's complex type"),
            Error::UnsupportedFilter(filter) => unsupported!("HDF5's {filter}"),
            other => Self::corrupt(other),
        }
    }
}

pub(crate) struct File {
    metadata: Arc<Metadata>,
    current: Mutex<Current>,
}

struct Current {
    root: Group,
    paths: usize,
}

impl File {
    pub fn open(file: DataFile) -> Result<Arc<Self>> {
        let path = file.path().to_owned();
        let open = || {
            let metadata = Arc::new(Metadata::open(file)?);
            let current = Mutex::new(Current { root: Group::root(&metadata)?, paths: 0 });
            Ok(Arc::new(Self { metadata, current }))
        };
        Ok(open().map_err(|fault: Fault| fault.of(&path))?)
    }

    pub fn data(&self) -> &DataFile {
        &self.metadata.file
    }

    pub(super) fn root(&self) -> Result<Group> {
        let mut current = lock(&self.current);
        // A new parser lists its groups again, which must not make a file of many steps quadratic.
        if current.paths >= PATHS_PER_PARSER.max(self.metadata.largest_group.load(Relaxed) / 4) {
            *current = Current { root: Group::root(&self.metadata)?, paths: 0 };
        }
        current.paths += 1;
        Ok(current.root.clone())
    }

    pub fn dataset(&self, path: &str) -> Result<Dataset> {
        let missing = || invalid!("it has no data set `{path}`").of(self.data().path()).into();
        self.root()?.dataset(path)?.ok_or_else(missing)
    }
}

pub(super) enum Object {
    Group(Group),
    Dataset(Box<Dataset>),
    /// A link into a file that cannot be opened or that lacks the target, with the cause.
    Broken(String),
}

#[derive(Clone)]
pub(super) struct Group {
    metadata: Arc<Metadata>,
    parser: Hdf5File,
    inner: hdf5_reader::group::Group,
    links: Arc<OnceLock<Vec<LinkMessage>>>,
}

impl Group {
    fn root(metadata: &Arc<Metadata>) -> Result<Self> {
        let parser = Hdf5File::from_storage(metadata.clone())?;
        Ok(Self { metadata: metadata.clone(), inner: parser.root_group()?, parser, links: Arc::default() })
    }

    fn enter(&self, inner: hdf5_reader::group::Group) -> Self {
        Self { inner, links: Arc::default(), ..self.clone() }
    }

    /// What tells it from all other groups.
    pub fn identity(&self) -> (PathBuf, u64) {
        (self.metadata.file.path().to_owned(), self.inner.address())
    }

    pub fn tags(&self) -> Result<Tags> {
        Ok(Tags::of(&self.inner.attributes()?, false, || self.inner.raw_attributes()))
    }

    fn links(&self) -> Result<&[LinkMessage]> {
        if let Some(known) = self.links.get() {
            return Ok(known);
        }
        let links = links::list(&self.metadata, &*self.parser.get_or_parse_header(self.inner.address())?)?;
        Ok(self.links.get_or_init(|| links))
    }

    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.links()?.iter().map(|link| link.name.clone()).collect())
    }

    pub fn find(&self, path: &str) -> Result<Option<Object>> {
        let mut links_left = MAX_LINKS;
        self.follow(path, &mut links_left)
    }

    /// As [`Group::find`], where a broken link is an error.
    fn reach(&self, path: &str) -> Result<Option<Object>> {
        match self.find(path)? {
            Some(Object::Broken(cause)) => Err(invalid!("`{path}` is a broken link: {cause}")),
            found => Ok(found),
        }
    }

    pub fn group(&self, path: &str) -> Result<Option<Self>> {
        Ok(if let Some(Object::Group(group)) = self.reach(path)? { Some(group) } else { None })
    }

    pub fn dataset(&self, path: &str) -> Result<Option<Dataset>> {
        Ok(if let Some(Object::Dataset(dataset)) = self.reach(path)? { Some(*dataset) } else { None })
    }

    /// The attributes of the group or data set at `path`, or none if there is no such thing.
    pub fn tags_of(&self, path: &str) -> Result<Tags> {
        match self.reach(path)? {
            Some(Object::Group(group)) => group.tags(),
            Some(Object::Dataset(dataset)) => Ok(dataset.tags()),
            _ => Ok(Tags::default()),
        }
    }

    /// The names in the group at `path`, or none if there is no such group.
    pub fn names_in(&self, path: &str) -> Result<Vec<String>> {
        self.group(path)?.map_or(Ok(Vec::new()), |group| group.names())
    }

    fn follow(&self, path: &str, links_left: &mut usize) -> Result<Option<Object>> {
        let start = if path.starts_with('/') { self.enter(self.parser.root_group()?) } else { self.clone() };
        let mut found = Some(Object::Group(start));
        for name in path.split('/').filter(|name| !["", "."].contains(name)) {
            found = match found {
                Some(Object::Group(group)) => group.member(name, links_left)?,
                Some(Object::Broken(_)) => break,
                _ => None,
            };
        }
        Ok(found)
    }

    fn member(&self, name: &str, links_left: &mut usize) -> Result<Option<Object>> {
        match self.inner.group(name) {
            Err(Error::GroupNotFound(_)) => {}
            group => return Ok(Some(Object::Group(self.enter(group?)))),
        }
        match self.inner.dataset(name) {
            Err(Error::DatasetNotFound(_)) => {}
            dataset => {
                let dataset = Dataset::new(self.metadata.clone(), &self.parser, dataset?)?;
                return Ok(Some(Object::Dataset(Box::new(dataset))));
            }
        }
        let Some(link) = self.links()?.iter().find(|link| link.name == name && *links_left > 0) else {
            return Ok(None);
        };
        *links_left -= 1;
        match &link.target {
            LinkTarget::Hard { .. } => Ok(None),
            LinkTarget::Soft { path } => self.follow(path, links_left),
            LinkTarget::External { filename, path } => {
                let file = match open_beside(&self.metadata.file, filename) {
                    Ok(file) => file,
                    Err(fault) => return Ok(Some(Object::Broken(fault.of(Path::new(filename)).to_string()))),
                };
                let found = File::open(file)?.root()?.follow(path, links_left)?;
                Ok(found.or_else(|| Some(Object::Broken(format!("{filename} has no `{path}`")))))
            }
        }
    }
}

/// The file that `owner` calls `name`. Like the HDF5 library, it looks beside `owner` for one that has moved.
pub(crate) fn open_beside(owner: &DataFile, name: &str) -> Result<DataFile> {
    let base_name = name.rsplit(['/', '\\']).next().unwrap_or(name);
    let is_absolute = name.starts_with(['/', '\\']) || name.get(1..2) == Some(":");
    DataFile::open(&owner.sibling(&name.replace('\\', "/"))).or_else(|fault| match is_absolute {
        true => DataFile::open(&owner.sibling(base_name)).or(Err(fault)),
        false => Err(fault),
    })
}
