//! A spec that has been checked, with its percentages turned into pods.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use kube::core::{Expression, Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use super::{
    pod::{INSTANCE, REVISION, SPECIFIED_DELETE, STATE, TEMPLATE_HASH},
    types::{Hook, Priority, Scatter, Spec, UpdateStrategy},
};
use crate::{
    api::Labels,
    health::{percentage, pods_kept_old},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    ReCreate,
    InPlaceIfPossible,
    InPlaceOnly,
}

pub struct Wanted {
    pub replicas: usize,
    pub partition: usize,
    pub max_surge: usize,
    pub max_unavailable: usize,
    pub strategy: Strategy,
    pub paused: bool,
    pub min_ready: SignedDuration,
    pub grace: SignedDuration,
    pub history_limit: usize,
    pub selector: Selector,
    /// The selector's `matchLabels`.
    pub selected: BTreeMap<String, String>,
    pub pods_to_delete: Vec<String>,
    pub pre_delete: Hook,
    pub in_place_update: Hook,
    pub weights: Vec<(Selector, i32)>,
    pub ordered_keys: Vec<String>,
    pub scatter: Vec<Scatter>,
    pub template: Value,
    pub claim_templates: Vec<Value>,
}

/// What is wrong with a spec.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("spec.{field}: {problem}")]
pub struct Invalid {
    pub field: &'static str,
    problem: String,
}

fn require(holds: bool, field: &'static str, problem: &str) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid { field, problem: problem.into() }) }
}

impl Wanted {
    /// `recorded` is the selector that the status has recorded.
    pub fn of(spec: Spec, recorded: Option<&str>) -> Result<Self, Invalid> {
        let update = spec.update_strategy;
        let replicas = count("replicas", spec.replicas)?;
        let strategy = strategy(&update)?;
        let (max_surge, max_unavailable) = budgets(&update, strategy, replicas)?;
        share("updateStrategy.partition", &update.partition, replicas)?;
        let grace = update.in_place_update_strategy.unwrap_or_default().grace_period_seconds;
        let priority = update.priority_strategy.unwrap_or_default();
        let lifecycle = spec.lifecycle.unwrap_or_default();

        let selector = selector("selector", &spec.selector)?;
        require(!selector.selects_all(), "selector", "it would match every pod; name at least one label")?;
        check_selected(&spec.selector)?;
        if let Some(recorded) = recorded.filter(|recorded| *recorded != selector.to_string()) {
            let problem = format!("it is immutable; put `{recorded}` back, or delete the CloneSet and create it anew");
            return Err(Invalid { field: "selector", problem });
        }
        check_template(&spec.template, &selector)?;
        check_claims(&spec.volume_claim_templates)?;
        let keyed = update.scatter_strategy.iter().all(|term| !term.key.is_empty());
        require(keyed, "updateStrategy.scatterStrategy", "each term needs a key")?;

        Ok(Self {
            replicas,
            partition: replicas.min(pods_kept_old(&update.partition, replicas as u64) as usize),
            max_surge,
            max_unavailable,
            strategy,
            paused: update.paused,
            min_ready: seconds("minReadySeconds", spec.min_ready_seconds)?,
            grace: seconds("updateStrategy.inPlaceUpdateStrategy.gracePeriodSeconds", grace)?,
            history_limit: count("revisionHistoryLimit", spec.revision_history_limit)?,
            selector,
            selected: spec.selector.match_labels,
            pods_to_delete: spec.scale_strategy.pods_to_delete,
            pre_delete: lifecycle.pre_delete.unwrap_or_default(),
            in_place_update: lifecycle.in_place_update.unwrap_or_default(),
            weights: weights(&priority)?,
            ordered_keys: priority.order_priority.into_iter().map(|term| term.ordered_key).collect(),
            scatter: update.scatter_strategy,
            template: spec.template,
            claim_templates: spec.volume_claim_templates,
        })
    }
}

fn count(field: &'static str, number: i32) -> Result<usize, Invalid> {
    usize::try_from(number).map_err(|_| Invalid { field, problem: format!("{number} is negative; use 0 or more") })
}

fn seconds(field: &'static str, number: i32) -> Result<SignedDuration, Invalid> {
    count(field, number).map(|_| SignedDuration::from_secs(number.into()))
}

fn strategy(update: &UpdateStrategy) -> Result<Strategy, Invalid> {
    match update.r#type.as_str() {
        "" | "ReCreate" => Ok(Strategy::ReCreate),
        "InPlaceIfPossible" => Ok(Strategy::InPlaceIfPossible),
        "InPlaceOnly" => Ok(Strategy::InPlaceOnly),
        other => Err(Invalid {
            field: "updateStrategy.type",
            problem: format!("{other:?} is unknown; use ReCreate, InPlaceIfPossible or InPlaceOnly"),
        }),
    }
}

/// A number, or a percentage of `whole`, before rounding.
fn share(field: &'static str, amount: &Value, whole: usize) -> Result<f64, Invalid> {
    let number = amount.as_u64().map(|number| number as f64);
    let share = number.or_else(|| Some(percentage(amount)? * whole as f64 / 100.0));
    share.ok_or_else(|| Invalid { field, problem: format!("{amount} is no amount; use 0 or more, as in 2 or \"25%\"") })
}

fn budgets(update: &UpdateStrategy, strategy: Strategy, replicas: usize) -> Result<(usize, usize), Invalid> {
    const SURGE: &str = "updateStrategy.maxSurge";
    const UNAVAILABLE: &str = "updateStrategy.maxUnavailable";
    let surges = share(SURGE, &update.max_surge, 1)? > 0.0;
    let moves = surges || share(UNAVAILABLE, &update.max_unavailable, 1)? > 0.0;
    require(moves, UNAVAILABLE, "it and maxSurge are both 0, so no pod could be updated; raise one of them")?;
    let fits = !surges || strategy != Strategy::InPlaceOnly;
    require(fits, SURGE, "a surge replaces pods, which InPlaceOnly forbids; use InPlaceIfPossible, or no surge")?;
    let unavailable = share(UNAVAILABLE, &update.max_unavailable, replicas)?;
    let unavailable = if surges { unavailable.floor() } else { unavailable.ceil() };
    let surge = share(SURGE, &update.max_surge, replicas)?.ceil();
    Ok((replicas.min(surge as usize), replicas.min(unavailable as usize)))
}

/// In the order of its keys, which is how Kubernetes writes a selector.
fn selector(field: &'static str, labels: &Labels) -> Result<Selector, Invalid> {
    let mut terms: Vec<_> = labels.selector().map_err(|problem| Invalid { field, problem })?.into_iter().collect();
    terms.sort_by_key(|term| match term {
        Expression::In(key, _) | Expression::NotIn(key, _) => key.clone(),
        Expression::Equal(key, _) | Expression::NotEqual(key, _) => key.clone(),
        Expression::Exists(key) | Expression::DoesNotExist(key) => key.clone(),
    });
    Ok(terms.into_iter().collect())
}

/// A new pod could fail a selector on a label that is overwritten, and would be replaced without end.
fn check_selected(labels: &Labels) -> Result<(), Invalid> {
    let mut keys = labels.match_labels.keys().chain(labels.match_expressions.iter().map(|term| &term.key));
    keys.try_for_each(|key| {
        let free = ![INSTANCE, REVISION, STATE, TEMPLATE_HASH].contains(&key.as_str());
        require(free, "selector", &format!("the controller sets the label {key} itself; select by another"))
    })
}

fn weights(priority: &Priority) -> Result<Vec<(Selector, i32)>, Invalid> {
    const FIELD: &str = "updateStrategy.priorityStrategy";
    let (order, weights) = (&priority.order_priority, &priority.weight_priority);
    require(order.is_empty() || weights.is_empty(), FIELD, "set orderPriority or weightPriority, not both")?;
    require(order.iter().all(|term| !term.ordered_key.is_empty()), FIELD, "an orderedKey cannot be empty")?;
    require(weights.iter().all(|term| (1..=100).contains(&term.weight)), FIELD, "a weight is from 1 to 100")?;
    weights.iter().map(|term| Ok((selector(FIELD, &term.match_selector)?, term.weight))).collect()
}

/// What a template is read for here. Whether it makes a valid pod is the API server's to say.
#[derive(Deserialize)]
struct Template {
    metadata: Option<Metadata>,
    spec: Option<PodSpec>,
}

#[derive(Default, Deserialize)]
struct Metadata {
    name: Option<String>,
    labels: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSpec {
    containers: Option<Vec<Value>>,
    restart_policy: Option<String>,
    active_deadline_seconds: Option<i64>,
}

fn read(field: &'static str, template: &Value) -> Result<Template, Invalid> {
    let shaped = ["metadata", "spec"].iter().all(|part| template[part].is_null() || template[part].is_object());
    require(template.is_object() && shaped, field, "it, its metadata and its spec must be objects")?;
    Template::deserialize(template).map_err(|error| Invalid { field, problem: error.to_string() })
}

fn check_template(template: &Value, selector: &Selector) -> Result<(), Invalid> {
    let Template { metadata, spec } = read("template", template)?;
    let labels = metadata.unwrap_or_default().labels.unwrap_or_default();
    let lives = labels.get(SPECIFIED_DELETE).is_none_or(|value| value.eq_ignore_ascii_case("false"));
    require(lives, "template.metadata.labels", &format!("{SPECIFIED_DELETE} would delete every new pod; remove it"))?;
    let matches = selector.matches(&labels);
    require(matches, "template.metadata.labels", &format!("they must match the selector, `{selector}`"))?;
    let Some(spec) = spec.filter(|spec| spec.containers.as_ref().is_some_and(|list| !list.is_empty())) else {
        return require(false, "template.spec.containers", "a pod needs at least one");
    };
    let stays = "a CloneSet's pods must keep running; leave it out";
    require(spec.restart_policy.is_none_or(|policy| policy == "Always"), "template.spec.restartPolicy", stays)?;
    require(spec.active_deadline_seconds.is_none(), "template.spec.activeDeadlineSeconds", stays)
}

fn check_claims(templates: &[Value]) -> Result<(), Invalid> {
    const FIELD: &str = "volumeClaimTemplates";
    let mut names = BTreeSet::new();
    templates.iter().try_for_each(|template| {
        let name = read(FIELD, template)?.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        require(!name.is_empty() && names.insert(name), FIELD, "each needs a metadata.name of its own")
    })
}
