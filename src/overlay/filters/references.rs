//! Makes the fields that name an object follow its new name and namespace.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    rc::Rc,
};

use crate::overlay::{
    budget::Budget,
    fault::{At, Result},
    field_spec::{Kinds, Table},
    leaf::Tag,
    object::{CLUSTER, Gvk, Object, or_default},
    tree::{Form, Tree},
};

/// An object's prefixes and its suffixes, the outermost first.
type Affixes = [Vec<String>; 2];

/// An object that has had another id.
struct Renamed {
    name: String,
    namespace: String,
    /// Its namespace as written, or `CLUSTER`.
    home: String,
    first_namespace: String,
    earlier_kinds: Vec<Kinds>,
    is_account: bool,
    affixes: Affixes,
}

#[derive(PartialEq, Eq, Hash)]
enum Facet {
    Any,
    Home(String),
    FirstNamespace(String),
}

/// The homes that an object may refer to: any, if it is cluster-scoped.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Reach {
    Everywhere,
    Within { own: String, homes: BTreeSet<String> },
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    name: String,
    namespace: Option<String>,
    /// It must have been each of these.
    kinds: Vec<Kinds>,
    /// The number of a `Reach`.
    reach: usize,
}

/// The answers to a question, in the order of their prefixes and in that of their suffixes.
type Candidates = Rc<[Vec<usize>; 2]>;

struct Referrer {
    reach: (Reach, usize),
    affixes: Affixes,
}

struct Index<'a> {
    renamed: Vec<Renamed>,
    by_earlier_name: HashMap<String, HashMap<Facet, Vec<usize>>>,
    /// Where the objects that began in each namespace are now.
    homes: HashMap<String, HashSet<String>>,
    answers: HashMap<Question, Candidates>,
    budget: &'a Budget,
}

pub fn follow_names(references: &[(Kinds, Table)], objects: &mut [Object], budget: &Budget) -> Result {
    let mut index = Index::new(objects, budget);
    let (mut rows_by_kind, mut reaches) = (HashMap::new(), HashMap::new());
    let all = Vec::from_iter(references.iter().flat_map(|(target, table)| table.iter().map(move |row| (target, row))));
    for object in objects {
        let kinds = Kinds::from(object.first_id().gvk);
        if !rows_by_kind.contains_key(&kinds) {
            budget.steps(all.len())?;
        }
        let rows = rows_by_kind
            .entry(kinds)
            .or_insert_with_key(|kinds| Vec::from_iter(all.iter().filter(|(_, row)| kinds.gvk().is(row.kinds.gvk()))));
        if rows.is_empty() {
            continue;
        }
        let (reach, count) = (reach(object)?, reaches.len());
        let number = *reaches.entry(reach.clone()).or_insert(count);
        let referrer = Referrer { reach: (reach, number), affixes: affixes(object) };
        for (target, row) in rows {
            let role = role(&object.tree).filter(|_| row.path.ends_with("roleRef/name"));
            let kinds = Vec::from_iter([Kinds::clone(target)].into_iter().chain(role));
            let outcome = row.visit_any(&mut object.tree, None, budget, &mut |field| match field.form() {
                Form::List => field.items_mut().iter_mut().try_for_each(|item| index.follow(item, &kinds, &referrer)),
                _ => index.follow(field, &kinds, &referrer),
            });
            outcome.map_err(|fault| fault.within(object.id()))?;
        }
        object.follow_links(budget)?;
    }
    Ok(())
}

fn affixes(object: &Object) -> Affixes {
    [&object.history.prefixes, &object.history.suffixes].map(|all| all.iter().rev().cloned().collect())
}

fn role(binding: &Tree) -> Option<Kinds> {
    let role = &binding["roleRef"];
    Some(Gvk { group: role.get("apiGroup")?.spelling(), version: "", kind: role.get("kind")?.spelling() }.into())
}

fn reach(object: &Object) -> Result<Reach> {
    let id = object.id();
    if id.namespace == CLUSTER {
        return Ok(Reach::Everywhere);
    }
    let mut homes = vec![CLUSTER, id.namespace];
    homes.extend((id.namespace == "default").then_some(""));
    let subjects = object.tree["subjects"].items().iter().filter(|_| id.gvk.kind == "RoleBinding");
    for namespace in subjects.filter(|it| it["kind"].text() == "ServiceAccount").filter_map(|it| it.get("namespace")) {
        if !namespace.leaf().is_some_and(|leaf| leaf.is_string()) {
            return Err(namespace
                .at
                .invalid("a subject's namespace is blank or not a string", "quote it, or remove it"));
        }
        homes.push(namespace.text());
    }
    Ok(Reach::Within { own: id.namespace.to_owned(), homes: homes.into_iter().map(str::to_owned).collect() })
}

impl<'a> Index<'a> {
    fn new(objects: &[Object], budget: &'a Budget) -> Self {
        let (mut renamed, mut homes) = (Vec::new(), HashMap::<_, HashSet<_>>::new());
        let mut by_earlier_name = HashMap::<_, HashMap<_, Vec<_>>>::new();
        for object in objects {
            let home = if object.id().namespace == CLUSTER { CLUSTER } else { object.namespace() }.to_owned();
            let first_namespace = object.first_id().namespace.to_owned();
            homes.entry(first_namespace.clone()).or_default().insert(home.clone());
            let names = HashSet::<&str>::from_iter(object.earlier_ids().map(|id| id.name));
            if names.is_empty() {
                continue;
            }
            for name in names {
                let facets = by_earlier_name.entry(name.to_owned()).or_default();
                for facet in [Facet::Any, Facet::Home(home.clone()), Facet::FirstNamespace(first_namespace.clone())] {
                    facets.entry(facet).or_default().push(renamed.len());
                }
            }
            let earlier_kinds = HashSet::<Gvk<'_>>::from_iter(object.earlier_ids().map(|id| id.gvk));
            renamed.push(Renamed {
                name: object.name().to_owned(),
                namespace: object.namespace().to_owned(),
                home,
                first_namespace,
                earlier_kinds: earlier_kinds.into_iter().map(Kinds::from).collect(),
                is_account: object.gvk().kind == "ServiceAccount",
                affixes: affixes(object),
            });
        }
        Self { renamed, by_earlier_name, homes, answers: HashMap::new(), budget }
    }

    /// The field is a name, or a map with a name and perhaps a namespace.
    fn follow(&mut self, field: &mut Tree, kinds: &[Kinds], referrer: &Referrer) -> Result {
        self.budget.steps(1)?;
        let is_map = field.form() == Form::Map;
        let name = match field.get("name") {
            _ if field.is_null() => return Ok(()),
            None if field.leaf().is_none() => {
                return Err(field
                    .at
                    .invalid("this reference has no `name`", "add it, or correct the path in `nameReference`"));
            }
            name => name.unwrap_or(field).spelling(),
        };
        if !self.by_earlier_name.contains_key(name) {
            return Ok(());
        }
        let namespace = field.get("namespace").map(|it| it.spelling().to_owned());
        let question = Question { name: name.to_owned(), namespace, kinds: kinds.to_vec(), reach: referrer.reach.1 };
        let candidates = match self.answers.get(&question) {
            Some(known) => known.clone(),
            None => {
                let found = self.candidates(&question, &referrer.reach.0)?;
                self.answers.entry(question).or_insert(found).clone()
            }
        };
        let Some(target) = self.choose(&candidates, &referrer.affixes, is_map, field.at)? else { return Ok(()) };
        self.budget.bytes(target.name.len() + target.namespace.len())?;
        if is_map && !target.namespace.is_empty() {
            field.put("namespace", Tree::new(field.at, &*target.namespace, Tag::Open));
        }
        if let Some(name) =
            if is_map { field.get_mut("name") } else { Some(field) }.filter(|it| it.spelling() != target.name)
        {
            name.set(target.name.clone(), Tag::Open);
        }
        Ok(())
    }

    fn candidates(&self, question: &Question, reach: &Reach) -> Result<Candidates> {
        let having = |facet| self.by_earlier_name[&question.name].get(&facet).map_or(&[][..], Vec::as_slice);
        let in_homes = |homes: &mut dyn Iterator<Item = &str>| {
            Vec::from_iter(homes.flat_map(|home| having(Facet::Home(home.to_owned()))).copied())
        };
        // A namespace in a reference is first taken for one that objects began in, and only then for a present one.
        let is_first = question.namespace.as_ref().and_then(|it| self.homes.get(it)).is_some_and(|now| match reach {
            Reach::Everywhere => true,
            Reach::Within { homes, .. } if homes.len() < now.len() => homes.iter().any(|home| now.contains(home)),
            Reach::Within { homes, .. } => now.iter().any(|home| homes.contains(home)),
        });
        let namespace = question.namespace.as_deref();
        let wide = match namespace {
            Some(namespace) if is_first => Some(having(Facet::FirstNamespace(namespace.to_owned()))),
            Some(_) => None,
            None => Some(having(Facet::Any)),
        };
        let mut found = match (wide, reach) {
            (None, _) => in_homes(&mut namespace.into_iter().chain((namespace == Some("default")).then_some(""))),
            (Some(wide), Reach::Within { homes, .. }) if homes.len() < wide.len() => {
                in_homes(&mut homes.iter().map(String::as_str))
            }
            (Some(wide), _) => wide.to_vec(),
        };
        self.budget.steps(8 * found.len())?;
        found.retain(|position| {
            let it = &self.renamed[*position];
            let is_in_reach = match reach {
                Reach::Everywhere => true,
                Reach::Within { own, homes } => {
                    homes.contains(&it.home) && (it.is_account || it.home == CLUSTER || or_default(&it.home) == own)
                }
            };
            is_in_reach
                && namespace
                    .is_none_or(|wanted| wanted == if is_first { &it.first_namespace } else { or_default(&it.home) })
                && question.kinds.iter().all(|wanted| it.earlier_kinds.iter().any(|kind| kind.gvk().is(wanted.gvk())))
        });
        self.budget.bytes(256 + 16 * found.len())?;
        Ok(Rc::new([0, 1].map(|side| {
            found.sort_by_key(|position| &self.renamed[*position].affixes[side]);
            found.clone()
        })))
    }

    /// Among several, it is the one that has passed through the same kustomizations as the referrer.
    fn choose(&self, candidates: &Candidates, own: &Affixes, is_map: bool, at: At) -> Result<Option<&Renamed>> {
        if let [only] = candidates[0][..] {
            return Ok(Some(&self.renamed[only]));
        }
        let [by_prefix, by_suffix] = [0, 1].map(|side| self.akin(&candidates[side], side, &own[side]));
        let count = |runs: &[&[usize]]| runs.iter().map(|run| run.len()).sum::<usize>();
        let runs = if count(&by_prefix) < count(&by_suffix) { by_prefix } else { by_suffix };
        self.budget.steps((1 + own[0].len() + own[1].len()) * (runs.len() + count(&runs)))?;
        let mut found = Vec::from_iter(runs.concat().into_iter().map(|position| &self.renamed[position]));
        found.retain(|it| {
            it.affixes.iter().zip(own).all(|(theirs, own)| theirs.starts_with(own) || own.starts_with(theirs))
        });
        if found.len() > 1 {
            found.retain(|it| it.affixes.iter().zip(own).all(|(theirs, own)| theirs.is_empty() == own.is_empty()));
        }
        match found.iter().find(|it| it.name != found[0].name || is_map && it.namespace != found[0].namespace) {
            None => Ok(found.first().copied()),
            Some(other) => {
                let [a, b] = [found[0], other].map(|it| format!("{}/{}", or_default(&it.namespace), it.name));
                Err(at.invalid(
                    format!("this reference fits both {a} and {b}"),
                    "write the name that it is meant to have",
                ))
            }
        }
    }

    /// The runs of a sorted list whose affixes begin with the referrer's, or are a beginning of them.
    fn akin<'s>(&self, sorted: &'s [usize], side: usize, own: &[String]) -> Vec<&'s [usize]> {
        let affixes = |position: &usize| &self.renamed[*position].affixes[side][..];
        let run = |length: usize| {
            let rest = &sorted[sorted.partition_point(|it| affixes(it) < &own[..length])..];
            let fits = |it: &usize| {
                if length < own.len() { affixes(it) == &own[..length] } else { affixes(it).starts_with(own) }
            };
            &rest[..rest.partition_point(fits)]
        };
        (0..=own.len()).map(run).collect()
    }
}
