//! Paths from one folder to another.

use oxisol_config::join_path;
use oxisol_project::ProjectContext;
use oxisol_value::Str;

/// The shortest path from one folder to another. Both are absolute, or relative to the context's folder.
pub(super) fn relative(context: &ProjectContext, from: &str, to: &str) -> Str {
    let [from, to] = [from, to].map(|path| join_path(&context.folder().to_string_lossy(), path));
    let [from, to] = [&from, &to].map(|path| path.split('/').filter(|name| !name.is_empty()).collect::<Vec<_>>());
    let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
    join_path(&"../".repeat(from.len() - shared), &to[shared..].join("/"))
}

/// The `source` with which a module in the folder `caller` calls the one in `callee`.
pub(super) fn module_source(context: &ProjectContext, caller: &str, callee: &str) -> String {
    match relative(context, caller, callee).as_str() {
        path @ ("." | "..") => format!("{path}/"),
        path if path.starts_with("../") => path.to_owned(),
        path => format!("./{path}"),
    }
}
