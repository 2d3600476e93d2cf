//! Which fields each step changes: kustomize's own tables, and what `configurations` adds to them.

use std::collections::HashMap;

use super::{
    budget::Budget,
    fault::Result,
    field_spec::{FieldSpec, Kinds, Table, extend},
    fields::{Fields, Rigour},
    order,
    tree::Tree,
};

#[derive(Clone, Copy)]
pub enum Purpose {
    Prefix,
    Suffix,
    Namespace,
    CommonLabels,
    Labels,
    TemplateLabels,
    Annotations,
    Vars,
    Images,
    Replicas,
}

/// In the order of `Purpose`, and then the references.
const KEYS: &str = "namePrefix nameSuffix namespace commonLabels labels templateLabels commonAnnotations varReference \
                    images replicas nameReference";

#[derive(Clone, Default)]
pub struct Config {
    pub tables: [Table; 10],
    /// The fields that hold the name of an object of some kinds.
    pub references: Vec<(Kinds, Table)>,
}

impl Config {
    pub fn read(tree: &Tree) -> Result<Self> {
        let (fields, mut config) = (Fields::new(tree, Rigour::Strict, KEYS)?, Self::default());
        for (table, key) in config.tables.iter_mut().zip(KEYS.split(' ')) {
            *table = FieldSpec::table(&fields, key)?;
        }
        for entry in fields.maps("nameReference", "group version kind fieldSpecs")? {
            config.references.push((Kinds::read(&entry)?, FieldSpec::table(&entry, "fieldSpecs")?));
        }
        Ok(config.sorted())
    }

    pub fn table(&self, purpose: Purpose) -> &Table {
        &self.tables[purpose as usize]
    }

    /// The order decides which rows a later merge leaves out, and which kind a name is first looked for in.
    pub fn sorted(mut self) -> Self {
        self.tables.iter_mut().for_each(|table| table.sort_by_cached_key(|row| order::of_kind(row.kinds.gvk())));
        self.references.sort_by_cached_key(|(kinds, _)| order::of_kind(kinds.gvk()));
        self
    }

    pub fn merged(mut self, other: &Self, budget: &Budget) -> Result<Self> {
        for (table, rows) in self.tables.iter_mut().zip(&other.tables) {
            extend(table, rows, budget)?;
        }
        budget.steps(8 * (self.references.len() + other.references.len()))?;
        let mut positions: HashMap<_, _> = self.references.iter().map(|(kinds, _)| kinds.clone()).zip(0..).collect();
        for (kinds, rows) in &other.references {
            match *positions.entry(kinds.clone()).or_insert(self.references.len()) {
                position if position < self.references.len() => extend(&mut self.references[position].1, rows, budget)?,
                _ => self.references.push((kinds.clone(), rows.clone())),
            }
        }
        Ok(self.sorted())
    }
}
