//! Reads a map of settings as kustomize does: a key's capitals do not matter, and null is the same as nothing.

use super::{
    fault::{At, Result},
    leaf::Tag,
    tree::{Form, NULL, Tree},
};
use crate::manifest::{Scalar, nearest};

/// Kustomize reads each sort of file with different rigour.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rigour {
    /// A kustomization.
    Strict,
    /// A transformer's or a replacement's own file: unknown keys are passed over, and a number will do for a string.
    Lenient,
}

#[derive(Clone, Copy)]
pub struct Fields<'a> {
    tree: &'a Tree,
    pub rigour: Rigour,
}

impl<'a> Fields<'a> {
    /// `known` holds the keys, with spaces between them.
    pub fn new(tree: &'a Tree, rigour: Rigour, known: &str) -> Result<Self> {
        tree.expect(Form::Map)?;
        let mut seen = Vec::new();
        for (key, value) in tree.entries() {
            match known.split(' ').find(|name| name.eq_ignore_ascii_case(key)) {
                Some(name) if seen.contains(&name) => {
                    return Err(value.at.invalid(format!("`{name}` is there twice, in other capitals"), "remove one"));
                }
                Some(name) => seen.push(name),
                None if rigour == Rigour::Lenient => {}
                None => {
                    let help = nearest(key, known.split(' ')).map_or_else(
                        || "remove it, or check its indentation".to_owned(),
                        |near| format!("did you mean `{near}`?"),
                    );
                    return Err(value.at.invalid(format!("kustomize has no field `{key}` here"), help));
                }
            }
        }
        Ok(Self { tree, rigour })
    }

    pub fn at(&self) -> At {
        self.tree.at
    }

    pub fn get(&self, key: &str) -> &'a Tree {
        let entry = self.tree.entries().iter().find(|(other, _)| other.eq_ignore_ascii_case(key));
        entry.map_or(&NULL, |(_, value)| value)
    }

    pub fn has(&self, key: &str) -> bool {
        !self.get(key).is_null()
    }

    fn string(&self, key: &str, tree: &'a Tree) -> Result<&'a Tree> {
        tree.expect(Form::Leaf)?;
        match tree.leaf().map(|leaf| leaf.tag) {
            Some(Tag::Text | Tag::Open | Tag::Null) => Ok(tree),
            // Kustomize would write any other spelling differently.
            _ if self.rigour == Rigour::Lenient && is_canonical(tree.text()) => Ok(tree),
            _ => Err(tree.at.invalid(format!("`{key}` takes a string, and this is not read as one"), "quote it")),
        }
    }

    /// A string with its place, unless it is empty.
    pub fn value(&self, key: &str) -> Result<Option<&'a Tree>> {
        Ok(Some(self.string(key, self.get(key))?).filter(|tree| !tree.text().is_empty()))
    }

    pub fn text(&self, key: &str) -> Result<&'a str> {
        Ok(self.string(key, self.get(key))?.text())
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        let tree = self.get(key);
        match tree.leaf().map(|leaf| leaf.tag) {
            Some(Tag::Null | Tag::Bool) => Ok(tree.text().eq_ignore_ascii_case("true")),
            _ => {
                Err(tree.at.invalid(format!("`{key}` is neither true nor false"), "write one of them, without quotes"))
            }
        }
    }

    pub fn number(&self, key: &str) -> Result<i64> {
        let tree = self.get(key);
        match (tree.leaf().map(|leaf| leaf.tag), Scalar::resolve(tree.text())) {
            (Some(Tag::Null), _) => Ok(0),
            (Some(Tag::Int), Scalar::Int(value)) => Ok(value),
            (Some(Tag::Float), Scalar::Float(value)) if value == value as i64 as f64 => Ok(value as i64),
            _ => Err(tree.at.invalid(format!("`{key}` is not a whole number"), "write one, without quotes")),
        }
    }

    fn list(&self, key: &str) -> Result<&'a [Tree]> {
        self.get(key).expect(Form::List)?;
        Ok(self.get(key).items())
    }

    pub fn strings(&self, key: &str) -> Result<Vec<&'a Tree>> {
        self.list(key)?.iter().map(|item| self.string(key, item)).collect()
    }

    pub fn pairs(&self, key: &str) -> Result<Vec<(String, Tree)>> {
        self.get(key).expect(Form::Map)?;
        let pair = |(name, value): &'a (String, Tree)| {
            Ok((name.clone(), Tree::string(value.at, self.string(key, value)?.text())))
        };
        self.get(key).entries().iter().map(pair).collect()
    }

    pub fn map(&self, key: &str, known: &str) -> Result<Self> {
        Self::new(self.get(key), self.rigour, known)
    }

    pub fn maps(&self, key: &str, known: &str) -> Result<Vec<Self>> {
        self.list(key)?.iter().map(|item| Self::new(item, self.rigour, known)).collect()
    }
}

fn is_canonical(text: &str) -> bool {
    match Scalar::resolve(text) {
        Scalar::Bool(value) => value.to_string() == text,
        Scalar::Int(value) => value.to_string() == text,
        Scalar::Float(value) => (1e-4..1e6).contains(&value.abs()) && (value as f32).to_string() == text,
        Scalar::Null | Scalar::Text(_) => false,
    }
}
