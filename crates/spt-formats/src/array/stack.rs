//! Samples in many arrays of one shape, such as the pages of a TIFF, which are opened as they are needed.

use super::{Array, Block, Layout, Selection};
use crate::fault::Result;
use lru::LruCache;
use spt_core::lock;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

/// Enough slices for a layer of bricks, and well below the usual limits on open files.
pub(crate) const MOST_OPEN: usize = 96;

/// The members that were opened last. There may be more members than a process can have files open.
pub(crate) struct RecentlyOpened<T: ?Sized>(Mutex<LruCache<usize, Arc<T>>>);

impl<T: ?Sized> RecentlyOpened<T> {
    pub fn new(capacity: usize) -> Self {
        Self(Mutex::new(LruCache::new(NonZeroUsize::new(capacity).unwrap_or(NonZeroUsize::MIN))))
    }

    pub fn contains(&self, index: usize) -> bool {
        lock(&self.0).contains(&index)
    }

    /// Of threads that `open` a member together, all get the first's.
    pub fn get(&self, index: usize, open: impl FnOnce() -> Result<Arc<T>>) -> Result<Arc<T>> {
        if let Some(member) = lock(&self.0).get(&index) {
            return Ok(member.clone());
        }
        let member = open()?;
        Ok(lock(&self.0).get_or_insert(index, || member).clone())
    }
}

type Open = dyn Fn(usize) -> Result<Arc<dyn Array>> + Send + Sync;

pub(crate) struct Stack {
    /// The leading dimensions, which choose a member; the last is fastest.
    outer: Vec<usize>,
    /// One member, as a chunk of the whole.
    chunk: Vec<usize>,
    open: Box<Open>,
    recent: RecentlyOpened<dyn Array>,
    layout: Layout,
    task_memory: u64,
}

impl Stack {
    /// An array of `outer` then `inner` dimensions, in which `open` gives the `inner` array of each number.
    pub fn new(
        outer: &[usize],
        inner: &[usize],
        open: impl Fn(usize) -> Result<Arc<dyn Array>> + Send + Sync + 'static,
    ) -> Result<Self> {
        let first = open(0)?;
        let stacked = |member: &[usize]| [&vec![1; outer.len()], member].concat();
        Ok(Self {
            outer: outer.to_vec(),
            chunk: stacked(inner),
            open: Box::new(open),
            recent: RecentlyOpened::new(MOST_OPEN),
            layout: match first.layout() {
                Layout::Chunks(chunk) => Layout::Chunks(stacked(&chunk)),
                other => other,
            },
            task_memory: first.task_memory(),
        })
    }

    /// Keeps only `count` members open, where each holds much memory.
    pub fn keeping(self, count: usize) -> Self {
        Self { recent: RecentlyOpened::new(count), ..self }
    }

    /// The member at `index`, and `part` in its own dimensions.
    fn enter<'a>(&self, index: &[usize], part: &Selection<'a>) -> Result<(Arc<dyn Array>, Selection<'a>)> {
        let number = self.outer.iter().zip(index).fold(0, |number, (len, index)| number * len + index);
        let inner = |dimension: Option<usize>| dimension?.checked_sub(self.outer.len());
        let selection = Selection {
            corner: part.corner[self.outer.len()..].to_vec(),
            dimensions: part.dimensions.map(inner),
            time: inner(part.time),
            ..*part
        };
        Ok((self.recent.get(number, || (self.open)(number))?, selection))
    }
}

impl Array for Stack {
    fn read(&self, selection: &Selection<'_>, out: Block<'_>) -> Result<()> {
        selection.read_parts(&self.chunk, out, |index, part, out| {
            let (member, part) = self.enter(index, part)?;
            part.resources.admit(member.task_memory())?;
            member.read(&part, out)
        })
    }

    fn prefetch(&self, selection: &Selection<'_>) {
        if matches!(self.layout, Layout::Random) {
            let members = selection.parts(&self.chunk).flat_map(|(index, part)| self.enter(&index, &part));
            members.for_each(|(member, part)| member.prefetch(&part));
        }
    }

    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn task_memory(&self) -> u64 {
        self.task_memory
    }
}
