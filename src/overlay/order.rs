//! The order of the output: `sortOptions`.

use std::collections::HashMap;

use super::{
    fault::Result,
    fields::Fields,
    object::{Gvk, Object},
};

const FIRST: &str = "Namespace ResourceQuota StorageClass CustomResourceDefinition ServiceAccount PodSecurityPolicy Role \
                     ClusterRole RoleBinding ClusterRoleBinding ConfigMap Secret Endpoints Service LimitRange \
                     PriorityClass PersistentVolume PersistentVolumeClaim Deployment StatefulSet CronJob \
                     PodDisruptionBudget";
const LAST: &str = "MutatingWebhookConfiguration ValidatingWebhookConfiguration";

/// The rank of a kind that neither list has.
const MIDDLE: usize = usize::MAX / 2;

pub enum Order {
    AsRead,
    Ranked(HashMap<String, usize>),
}

impl Default for Order {
    fn default() -> Self {
        Self::Ranked(ranks(FIRST.split(' '), LAST.split(' ')).map(|(kind, rank)| (kind.into(), rank)).collect())
    }
}

impl Order {
    pub fn read(kustomization: &Fields<'_>) -> Result<Self> {
        let options = kustomization.map("sortOptions", "order legacySortOptions")?;
        let lists = options.map("legacySortOptions", "orderFirst orderLast")?;
        match (options.text("order")?, options.has("legacySortOptions")) {
            _ if !kustomization.has("sortOptions") => Ok(Self::default()),
            ("fifo", false) => Ok(Self::AsRead),
            ("legacy", false) => Ok(Self::default()),
            ("legacy", true) => {
                let [first, last] = [lists.strings("orderFirst")?, lists.strings("orderLast")?];
                let ranks = ranks(first.iter().map(|it| it.text()), last.iter().map(|it| it.text()));
                Ok(Self::Ranked(ranks.map(|(kind, rank)| (kind.into(), rank)).collect()))
            }
            _ => Err(options.at().invalid("this is no order", "set `order` to `legacy`, or to `fifo` with no options")),
        }
    }

    pub fn sort(&self, objects: &mut [Object]) {
        let Self::Ranked(ranks) = self else { return };
        objects.sort_by_cached_key(|object| {
            let gvk = object.gvk();
            let namespace = if object.namespace().is_empty() { "~X" } else { object.namespace() };
            // The built-in Namespace comes before a custom kind of that name.
            let kind =
                if gvk.kind == "Namespace" && !gvk.group.is_empty() { format!("~~{}", spell(gvk)) } else { spell(gvk) };
            (ranks.get(gvk.kind).copied().unwrap_or(MIDDLE), kind, format!("{namespace}|{}", object.name()))
        });
    }
}

fn ranks<'a>(
    first: impl Iterator<Item = &'a str>,
    last: impl Iterator<Item = &'a str>,
) -> impl Iterator<Item = (&'a str, usize)> {
    first.zip(0..).chain(last.zip(MIDDLE + 1..))
}

pub fn of_kind(gvk: Gvk<'_>) -> (usize, String) {
    let rank = ranks(FIRST.split(' '), LAST.split(' ')).find(|(kind, _)| *kind == gvk.kind);
    (rank.map_or(MIDDLE, |(_, rank)| rank), spell(gvk))
}

fn spell(gvk: Gvk<'_>) -> String {
    [(gvk.group, "~G"), (gvk.version, "~V"), (gvk.kind, "~K")]
        .map(|(it, none)| if it.is_empty() { none } else { it })
        .join("_")
}
