//! Predictive streams: all of `tvpredict`, and what a [`Volume`] does with it.

pub use tvpredict::*;

use crate::content::stream::statistics_of;
use crate::{Scene, Volume};
use spt_core::{Hints, ReadError, Region, Source, Tolerance, VolumeInfo, VoxelsMut};

impl From<Error> for crate::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Read(error) => error.into(),
            Error::Exists { path } => ooc_build::BuildError::Exists { path }.into(),
            other => Self::Other(other.into()),
        }
    }
}

/// A volume as a source that is owned.
struct Finest(Volume);

impl Source for Finest {
    fn info(&self) -> &VolumeInfo {
        self.0.info()
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default()
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.0.with_source(|_| Tolerance::EXACT, |source| source.read(step, channel, region, out))
    }
}

impl Volume {
    /// The volume as a stream that is encoded with `options` as it is read, such as for a [`Server`].
    ///
    /// A volume that is a stream already has one with its own packets: see [`Volume::downcast`].
    ///
    /// # Errors
    /// As [`Stream::encode`].
    pub fn encoded(&self, options: EncoderOptions) -> Result<Stream, crate::Error> {
        Ok(Stream::encode(Box::new(Finest(self.clone())), statistics_of(&*self.bricks())?, options)?)
    }

    /// A renderer that sends the steps of an unbuilt input to a Vulkan device as packets, encoding them as it plays.
    ///
    /// That spares a slow bus. Unlike other renderers', its pictures depend a little on the frames before them.
    ///
    /// # Errors
    /// If the volume is a store, `backend` gives no Vulkan device, the accuracy is exact, or the memory is too little.
    #[cfg(feature = "vulkan")]
    pub fn encoding_renderer(
        &self,
        backend: crate::BackendOptions,
        options: crate::RenderOptions,
    ) -> Result<crate::Renderer<'static>, crate::Error> {
        let refusal = || ReadError::Request("the live encoder is for an input that is not built".into());
        let unbuilt = self.downcast::<crate::content::Unbuilt>().ok_or_else(refusal)?;
        crate::content::stream::live_renderer(unbuilt.clone(), backend, options)
    }

    /// The paper's [`Overlay`] of a volume that is a stream. It changes `scene`, which was for the stream, to show
    /// that with the same opacities.
    ///
    /// # Errors
    /// If the volume is not a stream, or the scene does not fit it.
    pub fn overlay(&self, scene: &mut Scene) -> Result<Self, crate::Error> {
        let refusal = || ReadError::Request("only a .tvp file or a served stream has an overlay".into());
        let stream = self.downcast::<Stream>().ok_or_else(refusal)?;
        let (overlay, styles) = (stream.overlay(), scene.resolve(stream, [1; 2])?.channels);
        let pairs = styles.iter().flat_map(|style| [style; 2]).cloned().zip(&overlay.info().channels);
        let coloured = pairs.map(|(mut style, channel)| {
            let rgb = channel.colour.unwrap_or_default().map(f64::from);
            style.transfer.iter_mut().flatten().for_each(|point| point.rgb = rgb);
            style
        });
        scene.channels = coloured.collect();
        // A quarter of this is for the slices that bricks are cut from.
        self.derived(overlay, stream.memory() * 4 / 3)
    }
}
