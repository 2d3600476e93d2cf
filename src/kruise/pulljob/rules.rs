//! A job's spec, checked. OpenKruise's own CRD leaves that to a webhook, which is not here.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::Selector;

use super::types::{MAX_IMAGES, Spec};

pub struct Rules {
    /// Whether its completion policy is Always.
    pub ends: bool,
    pub nodes: Selector,
    pub pods: Option<Selector>,
    parallelism: Parallelism,
}

enum Parallelism {
    Nodes(usize),
    Percent(usize),
}

impl Rules {
    pub fn of(spec: &Spec) -> Result<Self, String> {
        let (completion, pull) = (&spec.completion_policy, &spec.pull_policy);
        let known_policy = matches!(spec.image_pull_policy.as_deref(), None | Some("Always" | "IfNotPresent"));
        let checks = [
            ((1..=MAX_IMAGES).contains(&spec.images.len()), "images must hold 1 to 255 images"),
            (spec.images.iter().collect::<BTreeSet<_>>().len() == spec.images.len(), "images names an image twice"),
            (
                spec.images.iter().all(|image| !image.is_empty() && !image.contains(char::is_whitespace)),
                "images holds a name that is empty or has a space",
            ),
            (matches!(completion.r#type.as_str(), "Always" | "Never"), "completionPolicy.type must be Always or Never"),
            (
                completion.active_deadline_seconds.is_none_or(|seconds| seconds > 0),
                "completionPolicy.activeDeadlineSeconds must be at least 1",
            ),
            (
                completion.ttl_seconds_after_finished.is_none_or(|seconds| seconds >= 0),
                "completionPolicy.ttlSecondsAfterFinished must be at least 0",
            ),
            (known_policy, "imagePullPolicy must be Always or IfNotPresent"),
            (pull.backoff_limit >= 0, "pullPolicy.backoffLimit must be at least 0"),
            (pull.timeout_seconds > 0, "pullPolicy.timeoutSeconds must be at least 1"),
            (spec.selector.is_none() || spec.pod_selector.is_none(), "selector and podSelector cannot both be set"),
        ];
        if let Some((_, problem)) = checks.iter().find(|(holds, _)| !holds) {
            return Err(format!("spec.{problem}"));
        }
        let parallelism = match &spec.parallelism {
            None => Some(Parallelism::Nodes(1)),
            Some(IntOrString::Int(nodes)) => usize::try_from(*nodes).ok().map(Parallelism::Nodes),
            Some(IntOrString::String(text)) => {
                text.strip_suffix('%').and_then(|digits| digits.parse().ok()).map(Parallelism::Percent)
            }
        };
        let nodes = spec.selector.clone().unwrap_or_default().labels.selector();
        let pods = spec.pod_selector.as_ref().map(|labels| labels.selector()).transpose();
        Ok(Self {
            ends: completion.r#type == "Always",
            nodes: nodes.map_err(|problem| format!("spec.selector: {problem}"))?,
            pods: pods.map_err(|problem| format!("spec.podSelector: {problem}"))?,
            parallelism: parallelism.ok_or("spec.parallelism must be a number from 0 up, or a percentage")?,
        })
    }

    /// How many of that many nodes may pull one image at a time.
    pub fn parallelism(&self, nodes: usize) -> usize {
        match self.parallelism {
            Parallelism::Nodes(count) => count,
            Parallelism::Percent(percent) => nodes.saturating_mul(percent).div_ceil(100),
        }
    }
}
