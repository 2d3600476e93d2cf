//! The objects of one render, and where two renders differ.

use std::collections::BTreeMap;

use super::entry::Chart;
use crate::{
    api::{Hook, names::HELM_HOOK, split_api_version},
    manifest::{self, Node, Place, Problem, Reader},
    pallet::{Limits, review::is_test},
};

#[derive(Clone)]
pub(super) struct Object {
    /// The file that Helm says it is from.
    pub template: String,
    pub node: Node,
}

impl Object {
    pub fn name(&self) -> String {
        let [kind, name] = [&self.node["kind"], &self.node["metadata"]["name"]].map(Node::spelling);
        format!("{}/{}", kind.unwrap_or_default(), name.unwrap_or_default())
    }

    /// Empty unless it is a hook.
    pub fn events(&self) -> &str {
        self.node["metadata"]["annotations"][HELM_HOOK].as_str().unwrap_or_default()
    }

    fn identity(&self) -> [String; 3] {
        let (group, _) = split_api_version(self.node["apiVersion"].as_str().unwrap_or_default());
        [group.to_owned(), self.node["metadata"]["namespace"].to_json(), self.name()]
    }
}

#[derive(Default)]
pub(super) struct Output {
    pub objects: Vec<Object>,
    /// The hooks that Lumper never runs, other than tests.
    pub dropped: Vec<Object>,
}

impl Output {
    pub fn read(text: &[u8], chart: &Chart, limits: &Limits) -> Result<Self, Problem> {
        let lines = text.split(|byte| *byte == b'\n').zip(1..);
        let sources: BTreeMap<u32, _> =
            lines.filter_map(|(line, number)| Some((number, line.strip_prefix(b"# Source: ")?))).collect();
        let template = |line: u32| {
            let source = sources.range(..=line).next_back().map(|(_, source)| String::from_utf8_lossy(source));
            source.unwrap_or_default().replace(char::is_control, "")
        };
        let (mut output, file) = (Self::default(), Place::file(""));
        let read = Reader::new(limits.bounds()).read(&file, text, |document| {
            for node in manifest::objects(document.root, &file)? {
                output.add(Object { template: template(node.line), node }, &chart.namespace);
            }
            if output.objects.len() > limits.max_objects { Err(limits.too_many_objects()) } else { Ok(()) }
        });
        read.map_err(|problem| {
            let template = problem.place.as_ref().and_then(|place| place.line).map(template);
            let cause = format!("in what Helm makes of {}, {}", template.as_deref().unwrap_or("it"), problem.cause);
            Problem { place: None, cause, ..problem }
        })?;
        // Helm takes subcharts in no fixed order.
        output.objects.sort_by(|a, b| a.template.cmp(&b.template));
        output.drop_repeats();
        Ok(output)
    }

    fn add(&mut self, mut object: Object, namespace: &str) {
        // Only a cluster knows every kind's scope. The render takes the namespace away where it does not belong.
        if let Some(metadata) = object.node.at_mut(&["metadata"])
            && (metadata["namespace"].is_null() || metadata["namespace"].as_str() == Some(""))
        {
            metadata.insert("namespace", Node::string(metadata.line, namespace));
        }
        if object.events().is_empty() || Hook::parse(object.events()) != Hook::Dropped {
            self.objects.push(object);
        } else if !is_test(&object.node) {
            self.dropped.push(object);
        }
    }

    /// Subcharts often bring the same CRD, which Helm lets pass. Twins that differ are left for the render to refuse.
    fn drop_repeats(&mut self) {
        let (mut kept, mut seen) = (Vec::<Object>::new(), BTreeMap::new());
        for object in std::mem::take(&mut self.objects) {
            let first = *seen.entry(object.identity()).or_insert(kept.len());
            if kept.get(first).is_none_or(|twin| twin.node.to_json() != object.node.to_json()) {
                kept.push(object);
            }
        }
        self.objects = kept;
    }
}

/// A key or a scalar.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    pub spelling: &'a str,
    pub scalar: Option<&'a Node>,
}

type Agree<'a> = &'a mut dyn FnMut(Text, Text) -> bool;

/// Says where the renders first differ. `agree` gets each pair of texts, each key before its value.
pub(super) fn difference(ours: &[Object], theirs: &[Object], agree: Agree) -> Option<String> {
    if ours.len() != theirs.len() {
        let (more, fewer) = if ours.len() > theirs.len() { (ours, theirs) } else { (theirs, ours) };
        let is_extra = |(index, object): &(usize, &Object)| {
            fewer.get(*index).is_none_or(|it| {
                it.template != object.template || it.node["kind"].spelling() != object.node["kind"].spelling()
            })
        };
        let (_, extra) = more.iter().enumerate().find(is_extra)?;
        return Some(format!("whether there is a {} ({})", extra.name(), extra.template));
    }
    ours.iter().zip(theirs).find_map(|(ours, theirs)| {
        let path = path_to_difference(&ours.node, &theirs.node, agree)?;
        Some(format!("`{}` of {} ({})", path.trim_start_matches('.'), ours.name(), ours.template))
    })
}

fn path_to_difference(ours: &Node, theirs: &Node, agree: Agree) -> Option<String> {
    use manifest::Data::{List, Map, Scalar};
    match (&ours.data, &theirs.data) {
        (Scalar(a, _), Scalar(b, _)) => {
            let (a, b) = (Text { spelling: a, scalar: Some(ours) }, Text { spelling: b, scalar: Some(theirs) });
            (!agree(a, b)).then(String::new)
        }
        (List(a), List(b)) if a.len() == b.len() => a
            .iter()
            .zip(b)
            .enumerate()
            .find_map(|(index, (a, b))| path_to_difference(a, b, agree).map(|rest| format!("[{index}]{rest}"))),
        (Map(a), Map(b)) if a.len() == b.len() => a.iter().zip(b).find_map(|((key, a), (other, b))| {
            let is_same_key = agree(Text { spelling: key, scalar: None }, Text { spelling: other, scalar: None });
            let rest = if is_same_key { path_to_difference(a, b, agree)? } else { String::new() };
            Some(format!(".{key}{rest}"))
        }),
        (Map(a), Map(b)) => {
            let (more, fewer) = if a.len() > b.len() { (a, theirs) } else { (b, ours) };
            more.iter()
                .find(|(key, _)| fewer.get(key).is_none())
                .map(|(key, _)| format!(".{key}"))
                .or(Some(String::new()))
        }
        _ => Some(String::new()),
    }
}
