//! A reader for each format, and which one a file needs.

#[cfg(feature = "bmp")]
mod bmp;
#[cfg(feature = "dicom")]
mod dicom;
pub(crate) mod folders;
pub(crate) mod foreign;
#[cfg(feature = "hdf5")]
mod hdf5;
#[cfg(feature = "jpeg")]
mod jpeg;
#[cfg(any(feature = "hdf5", feature = "vtk"))]
mod lattice;
mod marks;
#[cfg(feature = "metaimage")]
mod metaimage;
#[cfg(feature = "mrc")]
mod mrc;
#[cfg(feature = "netcdf")]
mod netcdf;
#[cfg(feature = "nifti")]
mod nifti;
#[cfg(feature = "npy")]
pub(crate) mod npy;
#[cfg(feature = "npy")]
mod npz;
#[cfg(feature = "nrrd")]
pub(crate) mod nrrd;
#[cfg(any(feature = "jpeg", feature = "png"))]
mod picture;
#[cfg(feature = "png")]
mod png;
mod raw;
#[cfg(any(feature = "metaimage", feature = "nrrd"))]
mod sidecar;
#[cfg(feature = "tiff")]
pub(crate) mod tiff;
#[cfg(feature = "vtk")]
pub(crate) mod vtk;
#[cfg(feature = "hdf5")]
mod xdmf;
#[cfg(feature = "zarr")]
mod zarr;
#[cfg(feature = "zip")]
mod zip;

#[cfg(feature = "vtk")]
pub(crate) use vtk::read_collection;

use crate::bytes::DataFile;
use crate::fault::{Result, invalid, unsupported};
use crate::options::InputOptions;
use crate::variable::Variable;
use foreign::Foreign;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    BigDataViewer,
    Bmp,
    Dicom,
    Hdf5,
    Jpeg,
    MetaImage,
    Mrc,
    NetCdf,
    Nifti,
    Npy,
    Nrrd,
    Png,
    Tiff,
    VtkCollection,
    VtkLegacy,
    VtkXml,
    Xdmf,
    Zarr,
    Zip,
}

/// Each format with its name, the endings of its files, and the bytes that they start with.
const FORMATS: &[(Format, &str, &str, &[&[u8]])] = &[
    (Format::BigDataViewer, "BigDataViewer", "", &[]),
    (Format::Bmp, "BMP", "bmp dib", &[]),
    (Format::Dicom, "DICOM", "dcm dicom ima", &[]),
    (Format::Hdf5, "HDF5", "h5 hdf5 hdf he5 ims vtkhdf", &[b"\x89HDF\r\n\x1a\n"]),
    (Format::Jpeg, "JPEG", "jpg jpeg jpe", &[b"\xff\xd8\xff"]),
    (Format::MetaImage, "MetaImage", "mha mhd", &[]),
    (Format::Mrc, "MRC", "mrc mrcs ccp4 map rec st ali mrc.gz map.gz ccp4.gz", &[]),
    (Format::NetCdf, "NetCDF", "nc nc3 nc4 cdf netcdf", &[b"CDF\x01", b"CDF\x02", b"CDF\x05"]),
    (Format::Nifti, "NIfTI", "nii nii.gz hdr hdr.gz", &[]),
    (Format::Npy, "NumPy", "npy", &[b"\x93NUMPY"]),
    (Format::Nrrd, "NRRD", "nrrd nhdr", &[b"NRRD000"]),
    (Format::Png, "PNG", "png", &[b"\x89PNG\r\n\x1a\n"]),
    (Format::Tiff, "TIFF", "tif tiff btf tf8 tf2", &[b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"]),
    (Format::VtkCollection, "ParaView collection", "pvd", &[]),
    (Format::VtkLegacy, "legacy VTK", "vtk", &[b"# vtk DataFile"]),
    (Format::VtkXml, "VTK XML", "vti vtr vts vtu vtp vtm pvti pvtr pvts pvtu", &[]),
    (Format::Xdmf, "XDMF", "xdmf xmf xdmf2 xmf2 xdmf3 xmf3", &[]),
    (Format::Zarr, "Zarr", "zarr", &[]),
    // Any other `.zip` is known only by its first bytes, so that one lying in a folder is not taken for its data.
    (Format::Zip, "zip", "npz ozx zarr.zip", &[b"PK\x03\x04"]),
];

/// The files that make a folder a Zarr array or group.
pub(crate) const ZARR_MARKERS: [&str; 3] = ["zarr.json", ".zarray", ".zgroup"];

/// What a file turns out to be.
pub(crate) enum Recognised {
    Known(Format),
    Foreign(&'static Foreign),
    Unknown,
}

pub(crate) fn has_ending(path: &Path, endings: &str) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    endings.split_ascii_whitespace().any(|ending| {
        let tail = name.len().checked_sub(ending.len() + 1).map(|start| &name[start..]);
        matches!(tail, Some([b'.', own @ ..]) if own.eq_ignore_ascii_case(ending.as_bytes()))
    })
}

pub(crate) fn is_zarr(path: &Path) -> bool {
    #[cfg(feature = "zarr")]
    if spt_io::is_url(path) {
        return Format::of_name(path).map_or_else(|| zarr::is_at(path), |format| format == Format::Zarr);
    }
    ZARR_MARKERS.iter().any(|name| path.join(name).is_file())
}

impl Format {
    pub fn name(self) -> &'static str {
        FORMATS[self as usize].1
    }

    pub fn of_name(path: &Path) -> Option<Self> {
        FORMATS.iter().find(|format| has_ending(path, format.2)).map(|format| format.0)
    }

    /// A format whose mark is not at the start: HDF5 after a user block, or XML by its root.
    fn further_in(path: &Path) -> Result<Option<Self>> {
        let file = DataFile::open(path)?;
        #[cfg(feature = "hdf5")]
        if hdf5::find_start(&file)?.is_some() {
            return Ok(Some(Self::Hdf5));
        }
        let head = String::from_utf8_lossy(&file.head(16 << 10)?).into_owned();
        let roots = [("<SpimData", Self::BigDataViewer), ("<Xdmf", Self::Xdmf)];
        Ok(roots.into_iter().find(|(root, _)| head.contains(root)).map(|(_, format)| format))
    }

    /// The format of a file, or of a folder that a pattern has put in the place of one.
    pub fn of(path: &Path) -> Result<Self> {
        if path.is_dir() && !is_zarr(path) && folders::dicom_below(path).is_ok() {
            return Ok(Self::Dicom);
        }
        match recognise(path)? {
            Recognised::Known(format) => Ok(format),
            Recognised::Foreign(foreign) => Err(foreign.refusal()),
            Recognised::Unknown => Err(invalid!(
                "its format is not known; if it has no header, give its layout as --raw XxYxZ[xT]:TYPE"
            )),
        }
    }
}

/// Goes by the first bytes where a format has such, since a `.nc` may be HDF5 and a `.png` a JPEG.
pub(crate) fn recognise(path: &Path) -> Result<Recognised> {
    if is_zarr(path) {
        return Ok(Recognised::Known(Format::Zarr));
    }
    let head = DataFile::open(path)?.head(marks::HEAD_BYTES)?;
    if head.is_empty() {
        return Err(invalid!("the file is empty"));
    }
    let by_name = Format::of_name(path);
    // DICOM's preamble may be a TIFF's header, to make a file that is both.
    if marks::is_dicom(&head) && !(by_name == Some(Format::Tiff) && head[0] != 0) {
        return Ok(Recognised::Known(Format::Dicom));
    }
    let by_magic = FORMATS.iter().find(|format| format.3.iter().any(|magic| head.starts_with(magic)));
    if let Some(format) = by_magic.map(|format| format.0).or(marks::is_bmp(&head).then_some(Format::Bmp)) {
        return Ok(Recognised::Known(format));
    }
    if let Some(foreign) = Foreign::of_content(&head) {
        return Ok(Recognised::Foreign(foreign));
    }
    let by_weak_mark = [(marks::is_mrc(&head), Format::Mrc), (marks::is_bare_dicom(&head), Format::Dicom)];
    if let Some(format) = by_name.or(by_weak_mark.into_iter().find(|mark| mark.0).map(|mark| mark.1)) {
        return Ok(Recognised::Known(format));
    }
    if let Some(format) = Format::further_in(path)? {
        return Ok(Recognised::Known(format));
    }
    Ok(Foreign::as_last_resort(path, &head).map_or(Recognised::Unknown, Recognised::Foreign))
}

/// Reads the headers of DICOM files, which say themselves how they make a volume.
pub(crate) fn open_together(paths: &[PathBuf], options: &InputOptions) -> Result<Variable> {
    #[cfg(feature = "dicom")]
    return dicom::open(paths, options);
    #[cfg(not(feature = "dicom"))]
    Err(unsupported!("DICOM, whose cargo feature is off,"))
}

/// Reads the header of one file.
pub(crate) fn open(path: &Path, options: &InputOptions) -> Result<Variable> {
    let file = || DataFile::open(path);
    let (name, mut variable) = match &options.raw {
        Some(layout) => ("raw", raw::open(file()?, layout)?),
        None => {
            let format = Format::of(path)?;
            let variable: Result<Variable> = match format {
                #[cfg(feature = "bmp")]
                Format::Bmp => bmp::open(file()?),
                #[cfg(feature = "dicom")]
                Format::Dicom if path.is_dir() => dicom::open(&folders::dicom_below(path)?, options),
                #[cfg(feature = "dicom")]
                Format::Dicom => dicom::open(&[path.into()], options),
                #[cfg(feature = "hdf5")]
                Format::BigDataViewer => hdf5::open_bdv(file()?, options),
                #[cfg(feature = "hdf5")]
                Format::Hdf5 => hdf5::open(file()?, options),
                #[cfg(feature = "jpeg")]
                Format::Jpeg => jpeg::open(file()?, options),
                #[cfg(feature = "metaimage")]
                Format::MetaImage => metaimage::open(file()?, options),
                #[cfg(feature = "mrc")]
                Format::Mrc => mrc::open(file()?, options),
                #[cfg(feature = "netcdf")]
                Format::NetCdf => netcdf::open(file()?, options),
                #[cfg(feature = "nifti")]
                Format::Nifti => nifti::open(file()?, options),
                #[cfg(feature = "npy")]
                Format::Npy => npy::open(file()?),
                #[cfg(feature = "nrrd")]
                Format::Nrrd => nrrd::open(file()?, options),
                #[cfg(feature = "png")]
                Format::Png => png::open(file()?, options),
                #[cfg(feature = "tiff")]
                Format::Tiff => tiff::open(file()?, options),
                #[cfg(feature = "vtk")]
                Format::VtkCollection => Err(unsupported!("a .pvd collection among other inputs")),
                #[cfg(feature = "vtk")]
                Format::VtkLegacy => vtk::open_legacy(file()?, options),
                #[cfg(feature = "vtk")]
                Format::VtkXml => vtk::open_xml(file()?, options),
                #[cfg(feature = "hdf5")]
                Format::Xdmf => xdmf::open(file()?, options),
                #[cfg(feature = "zarr")]
                Format::Zarr => zarr::open(path, options),
                #[cfg(feature = "zip")]
                Format::Zip => zip::open(file()?, options),
                #[cfg(not(feature = "all"))]
                #[allow(unreachable_patterns, reason = "the features may be named one by one")]
                _ => Err(unsupported!("{}, whose cargo feature is off,", format.name())),
            };
            (format.name(), variable?)
        }
    };
    let findings = &mut variable.findings;
    if let (Some(wanted), None) = (&options.variable, &findings.variable) {
        return Err(invalid!("it holds one array with no name, so --var {wanted} does not apply"));
    }
    if findings.format.is_empty() {
        findings.format = name;
    }
    findings.files.retain(|other| other != path);
    findings.files.insert(0, path.to_owned());
    Ok(variable)
}
