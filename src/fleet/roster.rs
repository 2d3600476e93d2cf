//! The sites of a plan, as a tree of small blobs. A site follows the digits of its name's hash down to its own leaf, and
//! a change to one site changes only the blobs on its path.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Member, Parts, Unread};
use crate::api::Digest;

/// A leaf that is larger is split, unless it holds one site.
const LEAF_SIZE: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Node<Sites> {
    Sites(Sites),
    /// By the next hex digit.
    Branches(BTreeMap<char, Digest>),
}

type Read = Node<BTreeMap<String, Member>>;

struct Item<'a> {
    name: &'a str,
    member: &'a Member,
    path: Vec<char>,
    size: usize,
}

fn path(name: &str) -> Vec<char> {
    Digest::of(name.as_bytes()).hex().chars().collect()
}

/// Returns the root.
pub fn write(members: &BTreeMap<String, Member>, parts: &mut Parts) -> Digest {
    let size = |name: &str, member| name.len() + serde_json::json!(member).to_string().len();
    let items = members.iter().map(|(name, member)| Item { name, member, path: path(name), size: size(name, member) });
    let mut items: Vec<_> = items.collect();
    items.sort_by(|a, b| a.path.cmp(&b.path));
    write_node(&items, 0, parts)
}

fn write_node(items: &[Item], depth: usize, parts: &mut Parts) -> Digest {
    let node = if items.len() <= 1 || items.iter().map(|item| item.size).sum::<usize>() <= LEAF_SIZE {
        Node::Sites(BTreeMap::from_iter(items.iter().map(|item| (item.name, item.member))))
    } else {
        let groups = items.chunk_by(|a, b| a.path[depth] == b.path[depth]);
        Node::Branches(groups.map(|group| (group[0].path[depth], write_node(group, depth + 1, parts))).collect())
    };
    parts.add(&node)
}

pub fn find(root: Digest, name: &str, parts: &mut Parts) -> Result<Option<Member>, Unread> {
    let mut next = Some(root);
    for digit in path(name) {
        match next.map(|digest| parts.read::<Read>(digest)).transpose()? {
            Some(Node::Sites(mut sites)) => return Ok(sites.remove(name)),
            Some(Node::Branches(branches)) => next = branches.get(&digit).copied(),
            None => break,
        }
    }
    Ok(None)
}

pub fn read(root: Digest, parts: &mut Parts) -> Result<BTreeMap<String, Member>, Unread> {
    let (mut level, mut members) = (vec![root], BTreeMap::new());
    while !level.is_empty() {
        parts.require(level.iter().copied())?;
        for digest in std::mem::take(&mut level) {
            match parts.read::<Read>(digest)? {
                Node::Sites(sites) => members.extend(sites),
                Node::Branches(branches) => level.extend(branches.into_values()),
            }
        }
    }
    Ok(members)
}
