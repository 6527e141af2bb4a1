//! Structs that the host fills and shaders read, each declared once.

/// A type that has a counterpart in WGSL.
pub(crate) trait Shared {
    /// The alignment of that counterpart in a uniform buffer.
    const ALIGNMENT: usize;

    /// Its name.
    fn wgsl_type() -> String;
}

macro_rules! impl_shared {
    ($($Type:ty => $name:literal, $alignment:literal;)*) => {$(
        impl Shared for $Type {
            const ALIGNMENT: usize = $alignment;

            fn wgsl_type() -> String {
                $name.into()
            }
        }
    )*};
}

impl_shared! {
    u32 => "u32", 4;
    i32 => "i32", 4;
    f32 => "f32", 4;
    [u32; 2] => "vec2u", 8;
    [i32; 2] => "vec2i", 8;
    [f32; 2] => "vec2f", 8;
    [u32; 3] => "vec3u", 16;
    [f32; 3] => "vec3f", 16;
    [u32; 4] => "vec4u", 16;
    [i32; 4] => "vec4i", 16;
    [f32; 4] => "vec4f", 16;
    Columns<3> => "mat3x3f", 16;
    Columns<4> => "mat4x3f", 16;
}

impl<T, const N: usize> Shared for [[T; 4]; N]
where
    [T; 4]: Shared,
{
    const ALIGNMENT: usize = 16;

    fn wgsl_type() -> String {
        format!("array<{}, {N}>", <[T; 4]>::wgsl_type())
    }
}

/// A matrix with three rows, whose columns are padded as shaders want them.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(crate) struct Columns<const N: usize>([[f32; 4]; N]);

impl<const N: usize> From<[[f32; 3]; N]> for Columns<N> {
    fn from(columns: [[f32; 3]; N]) -> Self {
        Self(columns.map(|[x, y, z]| [x, y, z, 0.0]))
    }
}

/// Declares a struct with a function `wgsl()` that gives its declaration for shaders.
///
/// It does not compile unless both have the same layout.
macro_rules! shared_struct {
    ($(#[$meta:meta])* struct $Name:ident { $($(#[$about:meta])* $field:ident: $Type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        pub(crate) struct $Name {
            $($(#[$about])* pub $field: $Type,)*
        }

        const _: () = {
            $(assert!(std::mem::offset_of!($Name, $field) % <$Type as $crate::shared::Shared>::ALIGNMENT == 0);)*
            assert!(size_of::<$Name>() % 16 == 0);
        };

        impl $crate::shared::Shared for $Name {
            const ALIGNMENT: usize = 16;

            fn wgsl_type() -> String {
                stringify!($Name).into()
            }
        }

        impl $Name {
            pub fn wgsl() -> String {
                let fields = [$(
                    format!("{}: {},\n", stringify!($field), <$Type as $crate::shared::Shared>::wgsl_type()),
                )*];
                format!("struct {} {{\n{}}}\n", stringify!($Name), fields.concat())
            }
        }
    };
}
pub(crate) use shared_struct;
