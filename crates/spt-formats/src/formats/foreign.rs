//! Formats that are recognised and not read, each with a way to one that is.

use super::has_ending;
use crate::fault::{Fault, unsupported};
use std::path::{Path, PathBuf};

/// A format that is refused by its name.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Foreign {
    pub name: &'static str,
    /// How to convert it. It follows the name and "which".
    way: &'static str,
    endings: &'static str,
    /// What its files start with.
    magic: &'static [&'static [u8]],
}

const fn foreign(
    name: &'static str,
    way: &'static str,
    endings: &'static str,
    magic: &'static [&'static [u8]],
) -> Foreign {
    Foreign { name, way, endings, magic }
}

const BIOIO: &str = "Python's bioio can open for spt_volume.build, or Bio-Formats save as OME-TIFF";
const BIO_FORMATS: &str = "Bio-Formats' bfconvert can save as OME-TIFF";
const YT: &str = "Python's yt can sample on a covering grid for spt_volume.build";
const ITK: &str = "Python's itk can save as NRRD or NIfTI";
const NIBABEL: &str = "Python's nibabel can save as NIfTI";
const PILLOW: &str = "Python's Pillow can save as PNG or TIFF";
const TENSORSTORE: &str = "Python's tensorstore can copy into a Zarr";
const PARAVIEW: &str = "ParaView's Resample To Image can save as .vti";
const UNPACK: &str = "has to be unpacked first";

const COMPRESSED: Foreign = foreign("a compressed file", UNPACK, "gz bz2 xz zst", &[]);
const LIF: Foreign = foreign("Leica LIF", BIOIO, "lif lof xlef", &[]);
const DELTAVISION: Foreign = foreign("DeltaVision", BIOIO, "dv r3d", &[]);
const GRIB: Foreign = foreign(
    "GRIB",
    "Python's cfgrib and xarray can open for spt_volume.build",
    "grb grb1 grb2 grib grib1 grib2 gb2",
    &[b"GRIB"],
);
const ENZO: Foreign = foreign("Enzo's AMR output", YT, "hierarchy", &[b"InitialCycleNumber"]);
const AMREX: Foreign =
    foreign("an AMReX plotfile", YT, "", &[b"HyperCLaw-V", b"NavierStokes-V", b"CartGrid-V", b"FAB (("]);
const RAMSES: Foreign = foreign("RAMSES's AMR output", YT, "", &[b"ncpu        ="]);
const N5: Foreign = foreign("N5", TENSORSTORE, "n5", &[]);
const ADIOS: Foreign =
    foreign("ADIOS BP", "Python's adios2 can load for spt_volume.build", "bp bp4 bp5", &[b"ADIOS-BP"]);
const OPENFOAM: Foreign = foreign("an OpenFOAM case", PARAVIEW, "foam", &[]);
const PRECOMPUTED: Foreign = foreign("Neuroglancer's precomputed format", TENSORSTORE, "", &[]);

const KNOWN: &[Foreign] = &[
    foreign("Zeiss CZI", BIOIO, "czi", &[b"ZISRAWFILE"]),
    foreign("Nikon ND2", BIOIO, "nd2", &[b"\xda\xce\xbe\x0a"]),
    foreign("Olympus OIR", BIO_FORMATS, "oir", &[b"OLYMPUSRAWFORMAT"]),
    foreign("Olympus OIB, OIF or VSI", BIO_FORMATS, "oib oif vsi", &[]),
    foreign("Zeiss ZVI", BIO_FORMATS, "zvi", &[]),
    foreign("Image Cytometry Standard (ICS)", BIO_FORMATS, "ics ids", &[b"\t\nics_version"]),
    foreign("Gatan DigitalMicrograph", BIO_FORMATS, "dm3 dm4", &[]),
    foreign("Amira or Avizo", BIO_FORMATS, "am amiramesh", &[b"# AmiraMesh", b"# Avizo"]),
    foreign("Zeiss Xradia TXM", "Python's dxchange can load for spt_volume.build", "txm txrm", &[]),
    foreign("Scanco ISQ or AIM", ITK, "isq aim", &[b"CTDATA-HEADER", b"AIMDATA_V"]),
    foreign("FreeSurfer MGH", NIBABEL, "mgh mgz", &[]),
    foreign("AFNI", NIBABEL, "brik brik.gz head", &[]),
    foreign(
        "FITS",
        "Python's astropy can load for spt_volume.build",
        "fits fit fts fits.gz fits.fz",
        &[b"SIMPLE  ="],
    ),
    foreign("SEG-Y", "Python's segyio can load for spt_volume.build", "sgy segy", &[]),
    foreign("HDF4", "Python's pyhdf can load for spt_volume.build", "hdf4 h4", &[b"\x0e\x03\x13\x01"]),
    foreign("a MATLAB file", "Python's scipy.io can load for spt_volume.build", "mat", &[b"MATLAB 5.0"]),
    foreign(
        "OpenVDB",
        "Python's openvdb can copy into an array for spt_volume.build",
        "vdb",
        &[b" BDV\0\0\0\0"],
    ),
    foreign("Tecplot", PARAVIEW, "plt", &[b"#!TDV"]),
    foreign("Silo", PARAVIEW, "silo", &[]),
    LIF,
    DELTAVISION,
    GRIB,
    ENZO,
    AMREX,
    RAMSES,
    N5,
    ADIOS,
    OPENFOAM,
    foreign("JPEG 2000", PILLOW, "jp2 j2k", &[b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"]),
    foreign("GIF", PILLOW, "gif", &[b"GIF87a", b"GIF89a"]),
    foreign("WebP", PILLOW, "webp", &[]),
    foreign("a Netpbm picture", PILLOW, "pgm ppm pbm pnm", &[]),
    foreign("an archive", UNPACK, "tar tgz 7z rar", &[b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07"]),
    COMPRESSED,
];

impl Foreign {
    /// The format of a file that starts with `head`, where that leaves no doubt.
    pub fn of_content(head: &[u8]) -> Option<&'static Self> {
        let by_magic = KNOWN.iter().find(|format| format.magic.iter().any(|magic| head.starts_with(magic)));
        by_magic.or(is_deltavision(head).then_some(&DELTAVISION)).or(is_lif(head).then_some(&LIF))
    }

    pub fn of_name(path: &Path) -> Option<&'static Self> {
        KNOWN.iter().find(|format| !format.endings.is_empty() && has_ending(path, format.endings))
    }

    /// The format of a file that is nothing else: by its ending, or by a weaker sign in its `head`.
    pub fn as_last_resort(path: &Path, head: &[u8]) -> Option<&'static Self> {
        Self::of_name(path).or_else(|| match head {
            [0x1f, 0x8b, 8, ..] | [b'B', b'Z', b'h', ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => {
                Some(&COMPRESSED)
            }
            // A bulletin has a heading before its message.
            _ if head.windows(8).any(|bytes| matches!(bytes, [b'G', b'R', b'I', b'B', _, _, _, 1 | 2])) => {
                Some(&GRIB)
            }
            _ => None,
        })
    }

    /// The format of a `folder` that is one data set, by its `entries`.
    pub fn of_folder(folder: &Path, entries: &[PathBuf]) -> Option<&'static Self> {
        let names = entries.iter().filter_map(|path| path.file_name()?.to_str());
        let has = |wanted: &str| names.clone().any(|name| name == wanted);
        let has_start = |start: &str| names.clone().any(|name| name.starts_with(start));
        let has_end = |end: &str| names.clone().any(|name| name.ends_with(end));
        let is_group = || entries.iter().all(|path| has_ending(path, "json") || path.is_dir());
        if has_ending(folder, "n5") || (has("attributes.json") && is_group()) {
            Some(&N5)
        } else if has("Header") && has("Level_0") {
            Some(&AMREX)
        } else if has_end(".hierarchy") && has_end(".cpu0000") {
            Some(&ENZO)
        } else if has_start("info_") && has_start("amr_") && has_end(".out00001") {
            Some(&RAMSES)
        } else if has("md.idx") && has("md.0") {
            Some(&ADIOS)
        } else if has("system") && has("constant") {
            Some(&OPENFOAM)
        } else if has("info") && entries.iter().any(|path| is_precomputed_scale(path) && path.is_dir()) {
            Some(&PRECOMPUTED)
        } else {
            None
        }
    }

    /// Whether it holds other files, and so says nothing of what a folder is for.
    pub fn is_archive(&self) -> bool {
        self.way == UNPACK
    }

    pub fn refusal(&self) -> Fault {
        refusal(self.name, self.way)
    }
}

/// Refuses `what`. `way` says how to convert it, as in "Python's yt can save".
pub(crate) fn refusal(what: &str, way: &str) -> Fault {
    unsupported!("{what}, which {way},")
}

/// Refuses a dialect of a format that Bio-Formats reads.
pub(crate) fn microscopy(what: &str) -> Fault {
    refusal(what, BIO_FORMATS)
}

/// Refuses the output of a code with adaptive mesh refinement.
pub(crate) fn amr(what: &str) -> Fault {
    refusal(what, YT)
}

/// It is an old MRC header with a mark at byte 96.
fn is_deltavision(head: &[u8]) -> bool {
    match (head.first_chunk::<8>(), head.get(96..98)) {
        (Some(&[a, b, 0, 0, c, d, 0, 0]), Some([0xa0, 0xc0])) => a | b != 0 && c | d != 0,
        (Some(&[0, 0, a, b, 0, 0, c, d]), Some([0xc0, 0xa0])) => a | b != 0 && c | d != 0,
        _ => false,
    }
}

/// Two marks, each with a length, and then XML in UTF-16.
fn is_lif(head: &[u8]) -> bool {
    matches!(head, [0x70, 0, 0, 0, _, _, _, _, 0x2a, _, _, _, _, b'<', 0, ..])
}

/// A folder that is named for its resolution, such as `8_8_40`.
fn is_precomputed_scale(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split('_').filter(|part| part.parse::<f64>().is_ok()).count() == 3
}
