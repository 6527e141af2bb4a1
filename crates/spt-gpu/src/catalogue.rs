//! A list of shaders, for tests and tools that look at their code.

use crate::march::variant::Variant;
use crate::shader::own;
use crate::{Format, Shader};

/// Each kind of shader with its name. Of the marchers there is one for each mode and one for each feature.
pub fn every_shader() -> Vec<(String, Shader)> {
    let mut sources = Vec::new();
    for format in [Format::Filtered, Format::Paired] {
        sources.push((format!("upload, {format:?}"), crate::pool::upload_source(format)));
        for (name, variant) in Variant::examples(format) {
            sources.push((format!("{name}, {format:?}"), variant.source()));
        }
    }
    #[cfg(feature = "tvpredict")]
    {
        use crate::predict::shaders::Stage::*;
        let stages = [Filter, Correct, Paper, Survey, Fill(Format::Filtered), Fill(Format::Paired)];
        sources.extend(stages.map(|stage| (format!("stream, {stage:?}"), stage.source())));
    }
    #[cfg(feature = "wavetree")]
    for (mode, is_paper) in [("adaptive", false), ("paper", true)] {
        use crate::wavelet::programs::Task::*;
        let tasks = [Lookup, Slice, Straight, Curved];
        sources.extend(tasks.map(|task| (format!("wavelet, {mode}, {task:?}"), task.source(is_paper, None))));
    }
    let shaders = sources.into_iter().map(|(name, source)| (name, own(&source)));
    shaders.chain(users_paths()).collect()
}

/// A path with loops and indices, which get their checks.
#[cfg(feature = "shader-paths")]
fn users_paths() -> [(String, Shader); 2] {
    const PATH: &str = "
        fn bend(point: vec3f, direction: vec3f, step: f32) -> vec3f { return direction * sum(i32(point.x)); }
        fn sum(last: i32) -> f32 {
            var terms = array(1.0, 2.0);
            for (var i = 0; i < last; i++) { while terms[i] > 1.0 { terms[i] /= 2.0; } }
            return terms[last];
        }";
    let compile = |is_paper| crate::wavelet::user_path::compile(PATH, is_paper).expect("the path is valid");
    [false, true].map(|is_paper| ("a user's path".into(), compile(is_paper)))
}

#[cfg(not(feature = "shader-paths"))]
fn users_paths() -> [(String, Shader); 0] {
    []
}

#[cfg(test)]
mod tests {
    use naga::TypeInner;
    use spt_render::backend::PoolBrick;
    use std::mem::offset_of;

    #[test]
    fn every_shader_is_valid_and_lays_a_brick_out_as_the_planner_does() {
        macro_rules! offsets {
            ($($field:ident)*) => { [$((stringify!($field), offset_of!(PoolBrick, $field))),*] };
        }
        let expected =
            offsets!(scale gain offset bias last_scale min last_offset max cells encoding slots occupancy);
        let shaders = super::every_shader();
        let mut types =
            shaders.iter().flat_map(|(_, shader)| shader.module.types.iter().map(|(_, found)| found));
        let brick = types.find(|found| found.name.as_deref() == Some("Brick")).unwrap();
        let TypeInner::Struct { members, span } = &brick.inner else { panic!("{brick:?}") };
        let found: Vec<_> =
            members.iter().map(|member| (member.name.as_deref().unwrap(), member.offset as usize)).collect();
        assert_eq!(found, expected);
        assert_eq!(*span as usize, size_of::<PoolBrick>());
    }
}
