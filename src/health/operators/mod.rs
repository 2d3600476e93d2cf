//! The built-in rules for operators whose status the general rule misreads.
//!
//! Each YAML file here is named for a domain, and holds the rules for the API groups in it, in the form that users write.
//! A file is read when a kind of its domain is first met, and a rule is compiled when it first judges an object.
//!
//! A rule serves every version of its kind, and sees an absent status as an empty one. It has `failed` only where the
//! status says which generation it is for, or the failure is final: the last revision's failure must not roll back its cure.

use std::{borrow::Cow, sync::OnceLock};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Health,
    cel::EvaluationError,
    rules::{CelRule, Decision, other_generation},
    status::{behind, conditions, explained, is_empty, no_status},
    summary::summary,
};
use crate::{
    api::{HealthRule, split_api_version},
    manifest::read_values,
};

macro_rules! files {
    ($($domain:literal,)*) => { &[$(($domain, include_str!(concat!($domain, ".yaml")))),*] };
}

pub(super) const FILES: &[(&str, &str)] = files![
    "acid.zalan.do",
    "altinity.com",
    "argoproj.io",
    "ceph.rook.io",
    "cluster.x-k8s.io",
    "core.cnrm.cloud.google.com",
    "crossplane.io",
    "external-secrets.io",
    "flagger.app",
    "flink.apache.org",
    "fluxcd.io",
    "gateway.networking.k8s.io",
    "grafana.integreatly.org",
    "istio.io",
    "k8s.elastic.co",
    "k8s.keycloak.org",
    "k8s.mariadb.com",
    "k8s.nginx.org",
    "kafka.strimzi.io",
    "keda.sh",
    "kruise.io",
    "kubevirt.io",
    "longhorn.io",
    "minio.min.io",
    "mongodb.com",
    "monitoring.coreos.com",
    "opentelemetry.io",
    "operator.victoriametrics.com",
    "operators.coreos.com",
    "percona.com",
    "postgresql.cnpg.io",
    "projectcontour.io",
    "rabbitmq.com",
    "redis.opstreelabs.in",
    "route.openshift.io",
    "serving.knative.dev",
    "serving.kserve.io",
    "snapshot.storage.k8s.io",
    "solo.io",
    "sparkoperator.k8s.io",
    "velero.io",
];

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OperatorRule {
    api_version: String,
    /// With no kind, it is for the rest of its group.
    #[serde(default)]
    kind: String,
    in_progress: Option<String>,
    failed: Option<String>,
    current: String,
    /// The kind's `observedGeneration` does not follow its spec.
    #[serde(default)]
    ignores_generation: bool,
    #[serde(skip)]
    compiled: OnceLock<CelRule>,
}

pub fn find(group: &str, kind: &str) -> Option<&'static OperatorRule> {
    let holds = |domain| group.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let rules = rules_of(FILES.iter().position(|(domain, _)| holds(*domain))?);
    let of = |kind| rules.iter().find(|rule| split_api_version(&rule.api_version).0 == group && rule.kind == kind);
    of(kind).or_else(|| of(""))
}

pub(super) fn rules_of(file: usize) -> &'static [OperatorRule] {
    static READ: [OnceLock<Vec<OperatorRule>>; FILES.len()] = [const { OnceLock::new() }; FILES.len()];
    READ[file].get_or_init(|| {
        let (domain, text) = FILES[file];
        let documents = read_values(domain, text.as_bytes()).expect("a built-in file is YAML");
        Vec::deserialize(&documents[0]).expect("a built-in file is a list of rules")
    })
}

impl OperatorRule {
    pub(super) fn assess(&self, object: &Value) -> Health {
        if !self.ignores_generation
            && let Some(waiting) = other_generation(object).or_else(|| only_old_conditions(object))
        {
            return waiting;
        }
        match self.compiled().decide(&with_status(object), |_, _| why(object)) {
            Decision::Answered(Health::Ready) => Health::Ready,
            _ if is_empty(&object["status"]) => no_status(),
            Decision::Answered(health) => health,
            Decision::Unanswered(_, EvaluationError::Missing(_)) => Health::InProgress(why(object)),
            Decision::Unanswered(field, error) => Health::InProgress(explained(
                format_args!(
                    "`{field}` of the built-in health rule has no answer: {error}; set one in spec.healthRules"
                ),
                [&summary(object)],
            )),
        }
    }

    fn compiled(&self) -> &CelRule {
        self.compiled.get_or_init(|| {
            let rule = HealthRule {
                api_version: self.api_version.clone(),
                kind: self.kind.clone(),
                current: self.current.clone(),
                in_progress: self.in_progress.clone(),
                failed: self.failed.clone(),
            };
            CelRule::compile(&rule).expect("a built-in rule compiles")
        })
    }
}

fn why(object: &Value) -> String {
    match (summary(object), other_generation(object)) {
        (summary, _) if !summary.is_empty() => summary,
        (_, Some(Health::InProgress(behind))) => behind,
        _ => "its status does not say that it is ready".into(),
    }
}

/// The wait of an object whose conditions all say that they are for an earlier generation.
fn only_old_conditions(object: &Value) -> Option<Health> {
    let generations: Option<Vec<_>> = conditions(object).map(|condition| condition.observed_generation()).collect();
    behind(object, generations?.into_iter().max())
}

/// CEL cannot ask whether a variable exists.
fn with_status(object: &Value) -> Cow<'_, Value> {
    let mut object = Cow::Borrowed(object);
    for field in ["spec", "status"] {
        if object[field].is_null()
            && let Some(fields) = object.to_mut().as_object_mut()
        {
            fields.insert(field.into(), json!({}));
        }
    }
    object
}
