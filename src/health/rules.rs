//! Rules written in CEL. They mean what Flux's `healthCheckExprs` mean.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Health,
    cel::{Budget, EvaluationError, Expression, SyntaxError},
    status::{behind, explained},
    summary::summary,
    verdict,
};
use crate::api::{GroupKind, HealthRule, split_api_version};

/// One list of rules, compiled.
#[derive(Clone, Debug, Default)]
pub struct Rules(Vec<Arc<CelRule>>);

#[derive(Debug)]
pub struct CelRule {
    /// With no kind, it is for every kind of its group.
    kind: GroupKind,
    version: String,
    in_progress: Option<Expression>,
    failed: Option<Expression>,
    current: Expression,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the health rule for {subject}: {fault}")]
pub struct InvalidRule {
    /// Its place in the list, from 0.
    pub index: usize,
    subject: String,
    fault: Fault,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("`{0}`, at {1}")]
    Expression(&'static str, SyntaxError),
    #[error("`apiVersion` is `{0}`; give a group and a version, such as cert-manager.io/v1")]
    ApiVersion(String),
    #[error("there is one already, and a rule holds for every version; remove one of the two")]
    Duplicate,
}

/// A verdict, or the expression that could give none.
pub(super) enum Decision {
    Answered(Health),
    Unanswered(&'static str, EvaluationError),
}

impl Rules {
    pub fn compile(rules: &[HealthRule]) -> Result<Self, InvalidRule> {
        let mut compiled = Self::default();
        for (index, rule) in rules.iter().enumerate() {
            let kind = GroupKind::new(split_api_version(&rule.api_version).0, &rule.kind);
            let invalid = |fault| InvalidRule { index, subject: subject(&kind), fault };
            if compiled.exactly(&kind.group, &kind.kind).is_some() {
                return Err(invalid(Fault::Duplicate));
            }
            compiled.0.push(Arc::new(CelRule::compile(rule).map_err(invalid)?));
        }
        Ok(compiled)
    }

    /// The rule for this kind, or else the one for its whole group.
    pub fn find(&self, group: &str, kind: &str) -> Option<&Arc<CelRule>> {
        self.exactly(group, kind).or_else(|| self.exactly(group, ""))
    }

    fn exactly(&self, group: &str, kind: &str) -> Option<&Arc<CelRule>> {
        self.0.iter().find(|rule| rule.kind.pair() == (group, kind))
    }
}

impl InvalidRule {
    /// The key of the rule that is at fault, as it is spelt in YAML.
    pub fn field(&self) -> &'static str {
        match self.fault {
            Fault::Expression(field, _) => field,
            Fault::ApiVersion(_) => "apiVersion",
            Fault::Duplicate => "kind",
        }
    }
}

impl CelRule {
    pub(super) fn compile(rule: &HealthRule) -> Result<Self, Fault> {
        let (group, version) = split_api_version(&rule.api_version);
        // A group with no version would be taken for a version of the core group, and match nothing.
        if version.is_empty() || version.contains(['.', '/']) || (group.is_empty() && version != "v1") {
            return Err(Fault::ApiVersion(rule.api_version.clone()));
        }
        let compile = |field, source| Expression::compile(source).map_err(|error| Fault::Expression(field, error));
        let [in_progress, failed] =
            [&rule.in_progress, &rule.failed].map(|source| source.as_deref().filter(|source| !source.is_empty()));
        Ok(Self {
            kind: GroupKind::new(group, &rule.kind),
            version: version.into(),
            current: compile("current", &rule.current)?,
            in_progress: in_progress.map(|source| compile("inProgress", source)).transpose()?,
            failed: failed.map(|source| compile("failed", source)).transpose()?,
        })
    }

    /// The version that it was written for.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Takes a bounded amount of work, whatever the rule and the object. A rule that gives no answer leaves the object in
    /// progress.
    pub fn assess(&self, object: &Value) -> Health {
        verdict(object, || {
            if let Some(waiting) = other_generation(object) {
                return waiting;
            }
            let say = |field, answer: &str| {
                let opening = format_args!("`{field}` of the health rule for {} {answer}", subject(&self.kind));
                explained(opening, [&summary(object)])
            };
            match self.decide(object, |field, answer| say(field, &format!("is {answer}"))) {
                Decision::Answered(health) => health,
                Decision::Unanswered(field, error) => {
                    Health::InProgress(say(field, &format!("has no answer: {error}")))
                }
            }
        })
    }

    /// `say` words the message, from the expression that decided and its answer.
    pub(super) fn decide(&self, object: &Value, say: impl Fn(&'static str, bool) -> String) -> Decision {
        let budget = Budget::full();
        let in_order = [
            ("inProgress", self.in_progress.as_ref(), Health::InProgress as fn(_) -> _),
            ("failed", self.failed.as_ref(), Health::Failed),
            ("current", Some(&self.current), |_| Health::Ready),
        ];
        for (field, expression, health) in in_order {
            match expression.map(|expression| expression.holds(object, &budget)) {
                Some(Ok(true)) => return Decision::Answered(health(say(field, true))),
                Some(Err(error)) => return Decision::Unanswered(field, error),
                Some(Ok(false)) | None => {}
            }
        }
        Decision::Answered(Health::InProgress(say("current", false)))
    }
}

/// As in Flux, only numbers are compared, and a status that is ahead counts no more than one that is behind.
pub(super) fn other_generation(object: &Value) -> Option<Health> {
    let (observed, generation) =
        (object["status"]["observedGeneration"].as_i64()?, object["metadata"]["generation"].as_i64()?);
    let ahead = || Health::InProgress(format!("its status is for generation {observed}, and it is at {generation}"));
    behind(object, Some(observed)).or_else(|| (observed > generation).then(ahead))
}

fn subject(kind: &GroupKind) -> String {
    match kind.pair() {
        ("", "") => "the core group".into(),
        (group, "") => format!("the group {group}"),
        _ => kind.to_string(),
    }
}
