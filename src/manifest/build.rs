//! Parser events to a tree: tags, anchors, merges and repeated keys, within the bounds. It does not recurse.

use std::collections::HashMap;

use granit_parser::{Event, ScalarStyle, StructureStyle, Tag};

use super::{Data, Dialect, Node, Place, Problem, Reader, Scalar, Style, decode_base64};

/// What a node is reckoned to cost, besides its text.
const NODE_SIZE: usize = 16;

/// What a finished node would cost to copy.
#[derive(Clone, Copy, Default)]
struct Weight {
    nodes: usize,
    text: usize,
    depth: usize,
}

enum Key {
    Named(String, u32),
    Merge(u32),
}

struct Entry {
    key: String,
    value: Node,
    /// The key's line, unless the entry was merged in.
    written: Option<u32>,
}

enum Content {
    List(Vec<Node>),
    Map(Vec<Entry>, Option<Key>),
}

/// A collection whose end has not come yet.
struct Open {
    content: Content,
    style: StructureStyle,
    line: u32,
    anchor: usize,
    weight: Weight,
}

pub(super) struct Builder<'a> {
    reader: &'a mut Reader,
    file: &'a Place,
    open: Vec<Open>,
    anchors: HashMap<usize, (Node, Weight)>,
    nodes: usize,
    pub roots: Vec<Node>,
    pub warnings: Vec<Problem>,
}

impl<'a> Builder<'a> {
    pub fn new(reader: &'a mut Reader, file: &'a Place) -> Self {
        Self {
            reader,
            file,
            open: Vec::new(),
            anchors: HashMap::new(),
            nodes: 0,
            roots: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn event(&mut self, event: Event<'_>, line: u32) -> Result<(), Problem> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let weight = Weight { nodes: 1, text: value.len(), depth: 0 };
                let data = scalar(value.into_owned(), &style, tag.as_deref());
                let data = data.and_then(|data| self.in_dialect(data, &style)).map_err(|error| self.at(line, error))?;
                self.grow(1, 0, line)?;
                self.finish(Node { line, data }, weight, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let Some(&(_, weight)) = self.anchors.get(&anchor_id) else {
                    return Err(self.at(line, Problem::manifest("an alias refers to the value that holds it")));
                };
                self.grow(weight.nodes, weight.depth, line)?;
                self.pay_for_copy(weight, line)?;
                self.finish(self.anchors[&anchor_id].0.clone(), weight, 0)
            }
            Event::SequenceStart { anchor_id, style, .. } => {
                self.start(Content::List(Vec::new()), style, anchor_id, line)
            }
            Event::MappingStart { anchor_id, style, .. } => {
                self.start(Content::Map(Vec::new(), None), style, anchor_id, line)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            _ => Ok(()),
        }
    }

    /// Kustomize writes an object out and reads it again, and how a scalar was written shows in the result.
    fn in_dialect(&self, data: Data, written: &ScalarStyle) -> Result<Data, Problem> {
        let is_in_brackets = || self.open.last().is_some_and(|open| matches!(open.style, StructureStyle::Flow));
        let is_left_out = matches!(written, ScalarStyle::Plain { implicit: true, .. });
        Ok(match data {
            _ if self.reader.dialect != Dialect::Kustomize => data,
            _ if is_left_out && is_in_brackets() => {
                return Err(Problem::manifest("a key inside `{…}` has no value").help("write `null` or `\"\"`"));
            }
            Data::Scalar(_, style) if is_left_out => Data::Scalar(String::new(), style),
            Data::Scalar(text, _) if written.is_folded() => Data::Scalar(text, Style::Folded),
            // Such a time is put in quotes, and so is not rewritten.
            Data::Scalar(text, Style::Plain) if is_in_brackets() && text.contains(':') => {
                Data::Scalar(text, Style::Quoted)
            }
            _ => data,
        })
    }

    fn at(&self, line: u32, problem: Problem) -> Problem {
        problem.at(self.file.on(line))
    }

    fn grow(&mut self, nodes: usize, depth: usize, line: u32) -> Result<(), Problem> {
        let bounds = &self.reader.bounds;
        if self.open.len() + depth > bounds.depth {
            return Err(self.at(line, bounds.too_deep()));
        }
        // `[1,1,1,…]` takes thirty times more memory than text.
        let most = (bounds.document_size / NODE_SIZE).max(1 << 16);
        self.nodes += nodes;
        if self.nodes > most {
            let cause = format!("a document holds more than {most} values");
            return Err(self.at(line, Problem::too_large(cause, "--max-document-size")));
        }
        Ok(())
    }

    fn pay_for_copy(&mut self, weight: Weight, line: u32) -> Result<(), Problem> {
        let reader = &mut *self.reader;
        reader.copied = reader.copied.saturating_add(weight.text + weight.nodes * 2 * NODE_SIZE);
        let allowed = reader.bounds.alias_size.max(reader.read.saturating_mul(10));
        if reader.copied > allowed {
            let cause = format!("YAML aliases expand to more than {allowed} bytes");
            return Err(self.at(line, Problem::too_large(cause, "--max-alias-size")));
        }
        Ok(())
    }

    fn start(&mut self, content: Content, style: StructureStyle, anchor: usize, line: u32) -> Result<(), Problem> {
        self.grow(1, 1, line)?;
        self.open.push(Open { content, style, line, anchor, weight: Weight { nodes: 1, text: 0, depth: 1 } });
        Ok(())
    }

    fn end(&mut self) -> Result<(), Problem> {
        let Some(Open { content, line, anchor, weight, .. }) = self.open.pop() else { return Ok(()) };
        let data = match content {
            Content::List(mut items) => {
                items.shrink_to_fit();
                Data::List(items)
            }
            Content::Map(entries, _) => Data::Map(self.last_of_each(entries)?),
        };
        self.finish(Node { line, data }, weight, anchor)
    }

    fn last_of_each(&mut self, mut entries: Vec<Entry>) -> Result<Vec<(String, Node)>, Problem> {
        let written_wins = |entry: &Entry| self.reader.dialect == Dialect::Kustomize && entry.written.is_some();
        entries.sort_by(|a, b| a.key.cmp(&b.key).then_with(|| written_wins(a).cmp(&written_wins(b))));
        let mut map: Vec<(String, Node)> = Vec::with_capacity(entries.len());
        let mut earlier = None;
        for Entry { key, value, written } in entries {
            if map.pop_if(|(last, _)| *last == key).is_none() {
                earlier = None;
            }
            if let (Some(first), Some(line)) = (earlier, written) {
                self.repeated(&key, first, line)?;
            }
            earlier = written.or(earlier);
            map.push((key, value));
        }
        Ok(map)
    }

    /// Letting the last key win must never swallow an object, or it would be pruned.
    fn repeated(&mut self, key: &str, first: u32, line: u32) -> Result<(), Problem> {
        let is_items =
            |open: &Open| matches!(&open.content, Content::Map(_, Some(Key::Named(key, _))) if key == "items");
        let help = match (key, &self.open[..]) {
            ("kind" | "items", []) => Some("put a line with `---` between two objects"),
            ("kind", [root, _]) if is_items(root) => Some("start each item of the list with `- `"),
            _ if self.reader.dialect == Dialect::Kustomize => Some("remove one; kustomize takes neither"),
            _ => None,
        };
        let problem =
            || Problem::manifest(format!("the key `{key}` is repeated, after line {first}")).at(self.file.on(line));
        match help {
            Some(help) => return Err(problem().help(help)),
            None if self.warnings.len() < 100 => self.warnings.push(problem().help("remove one; the last is used")),
            None => {}
        }
        Ok(())
    }

    /// Hands a finished node to the collection that holds it.
    fn finish(&mut self, mut node: Node, weight: Weight, anchor: usize) -> Result<(), Problem> {
        if anchor != 0 {
            self.pay_for_copy(weight, node.line)?;
            self.anchors.insert(anchor, (node.clone(), weight));
        }
        let Some(parent) = self.open.last_mut() else {
            self.roots.push(node);
            return Ok(());
        };
        parent.weight.nodes += weight.nodes;
        parent.weight.text += weight.text;
        parent.weight.depth = parent.weight.depth.max(weight.depth + 1);
        let line = node.line;
        let outcome = match &mut parent.content {
            Content::List(items) => {
                items.push(node);
                Ok(())
            }
            Content::Map(entries, pending) => match pending.take() {
                None => key(node, self.reader.dialect).map(|key| *pending = Some(key)).map_err(|error| (line, error)),
                Some(Key::Merge(line)) => merge(entries, node).map_err(|error| (line, error)),
                Some(Key::Named(key, line)) => {
                    if node.spelling().is_none_or(str::is_empty) {
                        node.line = line;
                    }
                    entries.push(Entry { key, value: node, written: Some(line) });
                    Ok(())
                }
            },
        };
        outcome.map_err(|(line, problem)| self.at(line, problem))
    }
}

fn key(node: Node, dialect: Dialect) -> Result<Key, Problem> {
    let Data::Scalar(text, style) = node.data else {
        return Err(Problem::manifest("a key is a list or a map")
            .help("quote a value that starts with `{{`; if this is a template, render it before packing"));
    };
    if style == Style::Plain && text == "<<" {
        return Ok(Key::Merge(node.line));
    }
    let text = match Scalar::resolve(&text) {
        Scalar::Text(_) => text,
        _ if dialect == Dialect::VerbatimKeys || style != Style::Plain => text,
        Scalar::Bool(_) if dialect == Dialect::Kustomize && !matches!(&*text.to_lowercase(), "true" | "false") => text,
        _ if dialect == Dialect::Kustomize => {
            return Err(Problem::manifest("kustomize takes only strings as keys").help("quote the key"));
        }
        other => other.key().ok_or_else(|| Problem::manifest("a key is null").help("quote the key"))?,
    };
    Ok(Key::Named(text, node.line))
}

/// kubectl merges in place, so `<<` overrides the keys above it. Within one `<<` list, the first map wins.
fn merge(entries: &mut Vec<Entry>, source: Node) -> Result<(), Problem> {
    let sources = if let Data::List(items) = source.data { items } else { vec![source] };
    for source in sources.into_iter().rev() {
        let Data::Map(merged) = source.data else {
            return Err(Problem::manifest("`<<` merges a map or a list of maps").help("quote `<<` to use it as a key"));
        };
        entries.extend(merged.into_iter().map(|(key, value)| Entry { key, value, written: None }));
    }
    Ok(())
}

/// No error here quotes the text: it may be a Secret's.
fn scalar(text: String, style: &ScalarStyle, tag: Option<&Tag>) -> Result<Data, Problem> {
    let core = tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
    let style = match core.as_deref() {
        Some("binary") => {
            let bytes =
                decode_base64(&text).ok_or_else(|| Problem::manifest("a `!!binary` value is not valid base64"))?;
            let pieces =
                bytes.utf8_chunks().map(|run| run.valid().to_owned() + &"\u{fffd}".repeat(run.invalid().len()));
            return Ok(Data::Scalar(pieces.collect(), Style::Quoted));
        }
        Some(name @ ("null" | "bool" | "int" | "float")) => match (name, Scalar::resolve(&text)) {
            ("null", Scalar::Null) | ("bool", Scalar::Bool(_)) | ("int" | "float", Scalar::Int(_)) => Style::Plain,
            ("float", Scalar::Float(_)) => Style::Plain,
            _ => return Err(Problem::manifest(format!("a value is not the `!!{name}` that its tag says"))),
        },
        Some("merge") if text == "<<" => Style::Plain,
        _ if style.is_literal() => Style::Literal,
        _ if style.is_plain() && tag.is_none() => Style::Plain,
        _ => Style::Quoted,
    };
    if style == Style::Plain && matches!(Scalar::resolve(&text), Scalar::Float(value) if !value.is_finite()) {
        return Err(Problem::manifest("JSON has no infinity and no NaN").help("quote the value to make it a string"));
    }
    Ok(Data::Scalar(text, style))
}
