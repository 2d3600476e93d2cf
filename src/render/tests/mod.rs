mod ciphertext;
mod hooks;
mod linting;
mod modes;
mod nulls;
mod objects;
mod parameters;
mod placing;

use serde_json::Value;

use super::{Options, Rendered, Scopes, Supplied, read};
use crate::pallet::{Limits, Packed, preview, tests::folder};

fn pallet(files: &[(&str, &str)]) -> Packed {
    preview(folder(files).path(), &Limits::default()).unwrap()
}

fn set(values: &[(&str, &str)]) -> Options {
    let parameters = values.iter().map(|(name, value)| ((*name).to_owned(), Supplied::inline(*value))).collect();
    Options { parameters, ..Options::default() }
}

fn render_within(packed: &Packed, options: &Options, limits: &Limits) -> Result<Rendered, String> {
    let draft = read(&packed.artifact().unwrap(), packed, options, limits);
    draft.and_then(|draft| draft.place(&Scopes::builtin())).map_err(|problem| problem.to_string())
}

fn render(packed: &Packed, options: &Options) -> Result<Rendered, String> {
    render_within(packed, options, &Limits::default())
}

fn first(packed: &Packed, options: &Options) -> Value {
    render(packed, options).unwrap().objects[0].value()
}

fn ids(rendered: &Rendered) -> Vec<String> {
    rendered.objects.iter().map(|object| object.id.to_string()).collect()
}

/// A document of four lines and then `rest`. `kind` is written as `apps/v1 Deployment`.
fn object(kind: &str, name: &str, rest: &str) -> String {
    let (version, kind) = kind.split_once(' ').unwrap();
    format!("apiVersion: {version}\nkind: {kind}\nmetadata:\n  name: {name}\n{rest}\n---\n")
}
