//! The values that a chart is given, with a slot for each placeholder in them.

use std::{collections::BTreeSet, fs, io, path::Path};

use super::{
    entry::Chart,
    placeholder::{self, Declared, Piece},
};
use crate::{
    manifest::{Data, Node, Place, Problem, Reader, Style},
    pallet::{Limits, ParameterType},
};

/// A placeholder, however often it is written. `${a}` and `${a^^}` are two.
pub(super) struct Slot {
    pub placeholder: String,
    pub name: String,
    pub r#type: ParameterType,
    /// What it becomes at a site that gives no value, if that is known.
    pub default: Option<String>,
    pub place: Place,
    /// The keys that it stands under.
    pub keys: BTreeSet<String>,
}

pub(super) struct Values<'a> {
    declared: &'a Declared,
    documents: Vec<Node>,
    pub slots: Vec<Slot>,
}

impl<'a> Values<'a> {
    pub fn read(chart: &Chart, dir: &Path, declared: &'a Declared, limits: &Limits) -> Result<Self, Problem> {
        let mut values = Self { declared, documents: Vec::new(), slots: Vec::new() };
        let mut reader = Reader::new(limits.bounds());
        for name in &chart.values_files {
            let (path, file) = (dir.join(name), Place::file(name.as_str()));
            // Opening a named pipe would wait for ever.
            let opened = path.metadata().and_then(|metadata| match metadata.is_file() {
                true => fs::File::open(&path),
                false => Err(io::Error::other("it is not a regular file")),
            });
            let content = opened.map_err(|error| {
                Problem::artifact(format!("the values file {name} cannot be read: {error}"))
                    .help("give its path from the pallet's folder")
            })?;
            reader.read(&file, content, |document| values.add(document.root, &file))?;
        }
        if chart.values.is_map() {
            values.add(chart.values.clone(), &chart.place)?;
        }
        Ok(values)
    }

    fn add(&mut self, root: Node, file: &Place) -> Result<(), Problem> {
        if !root.is_map() {
            return Err(Problem::manifest("a chart's values must be a map of `key: value`").at(file.on(root.line)));
        }
        if root["sops"].get("mac").is_some() {
            return Err(Problem::manifest("these values are encrypted with SOPS, and a chart is rendered with no key")
                .at(file.on(root["sops"].line))
                .help("ship an encrypted Secret beside the chart, and give the chart that Secret's name"));
        }
        self.find_slots(&root, "", file)?;
        self.documents.push(root);
        Ok(())
    }

    fn find_slots(&mut self, node: &Node, key: &str, file: &Place) -> Result<(), Problem> {
        self.note(node.spelling().unwrap_or_default(), key, &file.on(node.line))?;
        for (inner, value) in node.entries() {
            self.note(inner, key, &file.on(value.line))?;
            self.find_slots(value, inner, file)?;
        }
        node.items().iter().try_for_each(|item| self.find_slots(item, key, file))
    }

    fn note(&mut self, text: &str, key: &str, place: &Place) -> Result<(), Problem> {
        let pieces = placeholder::split(text, self.declared).ok_or_else(|| {
            Problem::parameter("a placeholder has no `}`").at(place.clone()).help("write `${name}`, or `$${` for text")
        })?;
        for piece in pieces {
            let Piece::Placeholder(whole, name) = piece else { continue };
            let index = self.index_of(whole).unwrap_or(self.slots.len());
            if index == self.slots.len() {
                let parameter = &self.declared[name];
                self.slots.push(Slot {
                    placeholder: whole.to_owned(),
                    name: name.to_owned(),
                    r#type: parameter.r#type,
                    default: parameter.default.clone().filter(|_| whole == format!("${{{name}}}")),
                    place: place.clone(),
                    keys: BTreeSet::new(),
                });
            }
            self.slots[index].keys.insert(key.to_owned());
        }
        Ok(())
    }

    fn index_of(&self, placeholder: &str) -> Option<usize> {
        self.slots.iter().position(|slot| slot.placeholder == placeholder)
    }

    /// The documents, with one of these texts in each slot.
    pub fn with(&self, texts: &[String]) -> Vec<Node> {
        let mut documents = self.documents.clone();
        documents.iter_mut().for_each(|root| self.fill(root, texts));
        documents
    }

    fn fill(&self, node: &mut Node, texts: &[String]) {
        match &mut node.data {
            Data::Scalar(text, style) if text.contains('$') => {
                if self.index_of(text).is_none_or(|index| self.slots[index].r#type == ParameterType::String) {
                    *style = Style::Quoted;
                }
                *text = self.filled(text, texts);
            }
            Data::Scalar(..) => {}
            Data::List(items) => items.iter_mut().for_each(|item| self.fill(item, texts)),
            Data::Map(entries) => {
                for (key, value) in entries {
                    *key = self.filled(key, texts);
                    self.fill(value, texts);
                }
            }
        }
    }

    fn filled(&self, text: &str, texts: &[String]) -> String {
        let pieces = placeholder::split(text, self.declared).into_iter().flatten();
        let each = pieces.map(|piece| match piece {
            Piece::Text(text) => text,
            Piece::Placeholder(whole, _) => self.index_of(whole).map_or(whole, |index| &texts[index]),
        });
        each.collect()
    }
}
