//! The hash at the end of a generated object's name.

use sha2::{Digest, Sha256};

use crate::overlay::{
    budget::Budget,
    fault::Result,
    object::Object,
    tree::{Form, Tree},
};

/// The hexadecimal digits, with others for those that could spell a word.
const DIGITS: &[u8; 16] = b"gh2k456789mbcdtf";

pub fn add_to_name(object: &mut Object, budget: &Budget) -> Result {
    if !object.history.wants_hash {
        return Ok(());
    }
    let (tree, kind) = (&object.tree, object.gvk().kind);
    let (always, if_there): (&[&str], _) = match kind {
        "ConfigMap" => (&["kind", "data"], "binaryData"),
        "Secret" => (&["kind", "data", "type"], "stringData"),
        _ => return Err(tree.at.unsupported("a generated object whose kind has been changed")),
    };
    let mut content = Tree::empty(tree.at, Form::Map);
    // Kustomize means to hash the name, but looks for it in the wrong place.
    content.insert("name", Tree::string(tree.at, ""));
    for key in always.iter().copied().chain(Some(if_there).filter(|key| tree[key].form() == Form::Map)) {
        let value = &tree[key];
        content.insert(
            key,
            if value.form() == Form::Map { value.clone() } else { Tree::string(tree.at, value.spelling()) },
        );
    }
    let json = content.into_json(false)?;
    budget.steps(json.len() / 8)?;
    let digest = Sha256::digest(json);
    let digits =
        digest[..5].iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|it| char::from(DIGITS[usize::from(it)]));
    let name = format!("{}-{}", object.name(), String::from_iter(digits));
    object.remember(budget)?;
    object.set_metadata("name", &name);
    Ok(())
}
