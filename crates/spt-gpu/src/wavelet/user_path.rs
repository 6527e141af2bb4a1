//! Compiling a scene's own WGSL, which may have come from anybody.

use super::programs::Task;
use crate::Shader;
use crate::shader::parse_module;
use naga::{AddressSpace, Block, Expression, Function, Handle, Module, Span, Statement};

/// The most turns that all the loops of a path may make in one step of a ray.
pub(super) const MOST_TURNS: u32 = 2048;

/// What the path's functions are made to call. It comes first, since naga wants a callee before its callers.
///
/// The turns also count towards the pause that keeps a dispatch short. An overrun is reported as the widest range.
const GUARD: &str = "
var<private> spt_path_turns: u32;
fn spt_path_begins() { spt_path_turns = 0u; }
fn spt_path_overruns() -> bool {
    turns++;
    spt_path_turns++;
    let overruns = spt_path_turns > SPT_PATH_MOST_TURNS;
    if overruns { atomicMax(&report.widest, 0xffffffffu); }
    return overruns;
}
";

/// The shader of the curved rays that `path` steers, with its indices clamped and its loops counted.
pub(crate) fn compile(path: &str, is_paper: bool) -> Result<Shader, String> {
    if path.contains('@') {
        return Err("it may have no attributes, since it has no bindings or entry points of its own".into());
    }
    // Alone, it cannot reach the bindings, and its errors are about its own lines.
    let source = format!(
        "{path}\n@compute @workgroup_size(1) fn main() {{ let next: vec3f = bend(vec3f(), vec3f(), 1.0f); }}"
    );
    let alone = Shader::parse(&source)?.module;
    if alone.global_variables.iter().any(|(_, global)| global.space != AddressSpace::Private) {
        return Err("its variables must be private, since each ray is on its own".into());
    }

    let guarded = format!("{GUARD}const SPT_PATH_MOST_TURNS = {MOST_TURNS}u;\n{path}");
    let source = Task::Curved.source(is_paper, Some(&guarded));
    let mut module = parse_module(&source)?;
    let begins = function_named(&module, "spt_path_begins");
    let overruns = function_named(&module, "spt_path_overruns");
    for name in alone.functions.iter().filter_map(|(_, function)| function.name.as_deref()) {
        let handle = function_named(&module, name);
        let Function { body, expressions, .. } = &mut module.functions[handle];
        guard_loops(body, &mut || {
            let result = expressions.append(Expression::CallResult(overruns), Span::UNDEFINED);
            let leave = Block::from_vec(vec![Statement::Break]);
            Block::from_vec(vec![
                Statement::Call { function: overruns, arguments: Vec::new(), result: Some(result) },
                Statement::If { condition: result, accept: leave, reject: Block::new() },
            ])
        });
        if name == "bend" {
            let call = Statement::Call { function: begins, arguments: Vec::new(), result: None };
            body.splice(..0, Block::from_vec(vec![call]));
        }
    }
    Ok(Shader { needs_bounds_checks: true, ..Shader::check(module, &source)? })
}

fn function_named(module: &Module, name: &str) -> Handle<Function> {
    let found = module.functions.iter().find(|(_, function)| function.name.as_deref() == Some(name));
    found.expect("it is in the source").0
}

/// Starts every loop in `block` with a `guard`.
fn guard_loops(block: &mut Block, guard: &mut dyn FnMut() -> Block) {
    for statement in block.iter_mut() {
        match statement {
            Statement::Block(inner) => guard_loops(inner, guard),
            Statement::If { accept, reject, .. } => {
                guard_loops(accept, guard);
                guard_loops(reject, guard);
            }
            Statement::Switch { cases, .. } => {
                cases.iter_mut().for_each(|case| guard_loops(&mut case.body, guard))
            }
            Statement::Loop { body, continuing, .. } => {
                guard_loops(body, guard);
                guard_loops(continuing, guard);
                body.splice(..0, guard());
            }
            _ => {}
        }
    }
}
