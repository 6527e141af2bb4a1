//! MRC2014 and CCP4 maps, tomograms and stacks, with or without gzip, and IMOD's variant of the header.

use crate::array::Strided;
use crate::bytes::{Bytes, DataFile, DecodedStream, Encoding};
use crate::endian::Endian;
use crate::fault::{Result, invalid, unsupported};
use crate::formats::{foreign, has_ending, marks};
use crate::options::{InputOptions, Role};
use crate::variable::{Dimension, Variable, shape_of};
use spt_core::{SampleType, VolumeInfo};

const HEADER_BYTES: usize = 1024;

// Where the fields are, in words of four bytes.
/// The numbers of columns, rows and sections.
const COUNTS: usize = 0;
const MODE: usize = 3;
/// The index of the first column, row and section in the unit cell.
const STARTS: usize = 4;
/// How many voxels the unit cell has along x, y and z.
const INTERVALS: usize = 7;
const CELL_LENGTHS: usize = 10;
const CELL_ANGLES: usize = 13;
/// Which of x, y and z, counted from 1, the columns, rows and sections run along.
const AXES: usize = 16;
const MINIMUM: usize = 19;
const MAXIMUM: usize = 20;
const SPACE_GROUP: usize = 22;
const EXTENSION_BYTES: usize = 23;
const IMOD_STAMP: usize = 38;
const IMOD_FLAGS: usize = 39;
const ORIGIN: usize = 49;
const MACHINE_STAMP: usize = 53;

const IMOD: i32 = 1_146_047_817;
const IMOD_SIGNED_BYTES: i32 = 1;
const IMOD_STANDARD_ORIGIN: i32 = 4;

struct Header<'a> {
    bytes: &'a [u8; HEADER_BYTES],
    endian: Endian,
}

impl<'a> Header<'a> {
    /// Old files have no machine stamp and some have a wrong one, so it only settles a tie.
    fn new(bytes: &'a [u8; HEADER_BYTES]) -> Result<Self> {
        let stamped = Endian::big_if(bytes[4 * MACHINE_STAMP] == 0x11);
        let readings =
            [stamped, Endian::big_if(stamped == Endian::Little)].map(|endian| Self { bytes, endian });
        readings
            .into_iter()
            .find(Self::is_plausible)
            .ok_or_else(|| invalid!("it does not start as an MRC file does"))
    }

    fn is_plausible(&self) -> bool {
        self.integers(COUNTS).iter().all(|&count| (1..VolumeInfo::MAX_AXIS as i32).contains(&count))
            && self.integers(AXES).iter().all(|axis| (0..=3).contains(axis))
            && (0..=101).contains(&self.integer(MODE))
    }

    fn integer(&self, word: usize) -> i32 {
        self.endian.unsigned(&self.bytes[4 * word..][..4]) as i32
    }

    fn integers(&self, first: usize) -> [i32; 3] {
        std::array::from_fn(|i| self.integer(first + i))
    }

    fn floats(&self, first: usize) -> [f64; 3] {
        std::array::from_fn(|i| self.float(first + i))
    }

    fn float(&self, word: usize) -> f64 {
        f32::from_bits(self.integer(word) as u32).into()
    }

    /// IMOD's flags, if IMOD wrote the file.
    fn imod_flags(&self) -> Option<i32> {
        (self.integer(IMOD_STAMP) == IMOD).then(|| self.integer(IMOD_FLAGS))
    }

    /// Bytes are signed by the standard. IMOD says which its own are, and other old writers show it by their range.
    fn has_unsigned_bytes(&self) -> bool {
        match self.imod_flags() {
            Some(flags) => flags & IMOD_SIGNED_BYTES == 0,
            None => self.float(MINIMUM) >= 0.0 && self.float(MAXIMUM) > 127.0,
        }
    }

    /// The type of a sample, and how many a voxel has.
    fn mode(&self) -> Result<(SampleType, usize)> {
        Ok(match self.integer(MODE) {
            0 if self.has_unsigned_bytes() => (SampleType::U8, 1),
            0 => (SampleType::I8, 1),
            1 => (SampleType::I16, 1),
            2 => (SampleType::F32, 1),
            6 => (SampleType::U16, 1),
            12 => (SampleType::F16, 1),
            16 => (SampleType::U8, 3),
            3 | 4 => return Err(unsupported!("a volume of complex numbers")),
            101 => return Err(foreign::refusal("a 4-bit MRC file", "IMOD's newstack can widen")),
            mode => return Err(unsupported!("MRC's mode {mode}")),
        })
    }

    /// For the columns, rows and sections, 0 for x, 1 for y or 2 for z.
    fn axes(&self) -> Result<[usize; 3]> {
        match self.integers(AXES) {
            [0, 0, 0] => Ok([0, 1, 2]),
            axes if (1..=3).all(|axis| axes.contains(&axis)) => Ok(axes.map(|axis| axis as usize - 1)),
            axes => Err(invalid!("its columns, rows and sections run along the axes {axes:?}")),
        }
    }

    /// How many volumes there are. Space groups from 401 mark a stack of them.
    fn volumes(&self) -> Result<usize> {
        let sections = self.integer(COUNTS + 2);
        let each = self.integer(INTERVALS + 2);
        match self.integer(SPACE_GROUP) {
            401..=630 if each > 0 && sections % each == 0 => Ok((sections / each) as usize),
            401..=630 => Err(invalid!("its {sections} sections are not a stack of volumes with {each} each")),
            _ => Ok(1),
        }
    }

    /// The size of a voxel along x, y and z, or 0 where the header does not say.
    fn voxel_size(&self) -> [f64; 3] {
        let lengths = self.floats(CELL_LENGTHS);
        let intervals = self.integers(INTERVALS);
        std::array::from_fn(|a| lengths[a] / f64::from(intervals[a]))
            .map(|size: f64| if size.is_normal() && size > 0.0 { size } else { 0.0 })
    }

    /// The unit vectors along the edges of the cell. The first lies along x, and the second in the plane of x and y.
    fn cell_directions(&self) -> [[f64; 3]; 3] {
        const UPRIGHT: [[f64; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let cosine = |degrees: f64| if degrees == 90.0 { 0.0 } else { degrees.to_radians().cos() };
        let [cos_alpha, cos_beta, cos_gamma] = self.floats(CELL_ANGLES).map(cosine);
        let sin_gamma = (1.0 - cos_gamma * cos_gamma).sqrt();
        let lean = (cos_alpha - cos_beta * cos_gamma) / sin_gamma;
        let height = (1.0 - cos_beta * cos_beta - lean * lean).sqrt();
        // Angles of 0 are common in files that are not crystals.
        match height > 1e-3 {
            true => [UPRIGHT[0], [cos_gamma, sin_gamma, 0.0], [cos_beta, lean, height]],
            false => UPRIGHT,
        }
    }

    /// The position of the first voxel: the origin, as microscopy has it, or else crystallography's start indices.
    fn origin(&self, axes: [usize; 3], steps: [[f64; 3]; 3]) -> [f64; 3] {
        let stated = self.floats(ORIGIN);
        if marks::is_mrc(self.bytes) && stated != [0.0; 3] && stated.iter().all(|v| v.is_finite()) {
            let negated = self.imod_flags().is_some_and(|flags| flags & IMOD_STANDARD_ORIGIN == 0);
            return stated.map(|v| if negated { 0.0 - v } else { v });
        }
        let starts = self.integers(STARTS);
        std::array::from_fn(|row| (0..3).map(|i| f64::from(starts[i]) * steps[axes[i]][row]).sum())
    }

    fn place(&self, axes: [usize; 3], variable: &mut Variable) {
        let size = self.voxel_size();
        let directions = self.cell_directions();
        let steps = std::array::from_fn(|a| directions[a].map(|v| v * size[a]));
        let origin = self.origin(axes, steps);
        if !size.contains(&0.0) {
            return variable.place(origin, steps, "Å");
        }
        for dimension in &mut variable.dimensions {
            if let Some(a) = dimension.role.and_then(Role::space_axis).map(|axis| 2 - axis) {
                dimension.space(origin[a], size[a], "Å");
            }
        }
    }
}

fn decoded(file: &DataFile, options: &InputOptions) -> Result<Box<dyn Bytes>> {
    Ok(match file.head(3)?[..] {
        [0x1f, 0x8b, 8] => Box::new(DecodedStream::of(file, 0, Encoding::Deflate, &options.scratch)),
        _ => Box::new(file.clone()),
    })
}

pub(super) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    let mut bytes = [0; HEADER_BYTES];
    decoded(&file, options)?.read_at(0, &mut bytes)?;
    let header = Header::new(&bytes)?;
    let (sample_type, samples) = header.mode()?;
    let axes = header.axes()?;
    let volumes = header.volumes()?;
    let mut counts = header.integers(COUNTS).map(|count| count as usize);
    counts[2] /= volumes;

    let mut dimensions = Vec::from_iter((volumes > 1).then(|| Dimension::new(Role::Time, volumes)));
    dimensions.extend([2, 1, 0].map(|i| Dimension::new(Role::SPACE[2 - axes[i]], counts[i])));
    dimensions.extend((samples > 1).then(|| Dimension::new(Role::Channel, samples)));
    let extension = u64::try_from(header.integer(EXTENSION_BYTES))
        .map_err(|_| invalid!("its extended header has a negative length"))?;
    let start = HEADER_BYTES as u64 + extension;
    let shape = shape_of(&dimensions);
    let array = Strided::packed(decoded(&file, options)?, start, &shape, sample_type, header.endian)?;

    let mut variable = Variable::new(dimensions, sample_type, array);
    variable.colour = Some(samples > 1);
    header.place(axes, &mut variable);
    // Many tomograms also have the space group of a stack of images, so only the ending tells them apart.
    if counts[2] > 1 && has_ending(file.path(), "mrcs st ali") {
        variable
            .note("it is a stack of separate images, which are read as slices; --axes tyx makes them steps");
    }
    Ok(variable)
}
