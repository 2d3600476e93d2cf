//! Conditions, after the kstatus convention, and the stable reasons that they give.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One aspect of the object's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Ready, Reconciling, Stalled, SourceAvailable, Drifted, LeftOver, Waiting or Reported.
    #[schemars(
        length(max = 316),
        pattern(r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$")
    )]
    pub r#type: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// When `status` last changed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub last_transition_time: Timestamp,
    /// The object, the cause and what to do, for people.
    #[schemars(length(max = 32768))]
    pub message: String,
    /// The generation of the spec that this was judged at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
    /// The cause as one stable word, for programs.
    #[schemars(length(min = 1, max = 1024), pattern(r"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"))]
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

/// Declares an enum whose variants' names are the words that users see.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($word:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($word),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$word),*];

            pub fn parse(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|it| it.as_str() == word)
            }

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$word => stringify!($word)),* }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}

words! {
    /// The types of condition that Lumper writes.
    ConditionType { Ready, Reconciling, Stalled, SourceAvailable, Drifted, LeftOver, Waiting, Reported }
}

words! {
    /// The reason of a condition or an event.
    Reason {
        Applied, Resolved,
        // Under way.
        Progressing, Pulling, PrePulling, DependencyNotReady, Pruning, Deleting, Suspended, PalletNotReady,
        // An update waits.
        OutsideWindow, Held,
        // The spec, and what it refers to.
        InvalidSpec, InvalidReference, DependencyCycle, DependencyMissing, VersionConflict,
        // The artifact.
        ArtifactNotFound, AccessDenied, RegistryUnavailable, InvalidArtifact, ArtifactTooLarge, VerificationFailed,
        CacheFailed, DecryptionFailed, InvalidManifest, InvalidParameters, EmptyRender,
        // The cluster.
        OwnershipConflict, ApplyFailed, Unhealthy, HealthTimeout, PruneFailed, PrePullFailed, RolledBack,
        ClusterUnavailable, DriftDetected, LeftOver,
        // A Site's plan.
        NoRelease, PlanOutdated, WrongFleet, SiteNotListed,
        // Events only.
        DriftRepaired, DriftFight, Recreated, Pruned, Kept, RenderWarning,
    }
}

impl Reason {
    /// Whether it says that an update waits for a window or a hold, and that nothing else is amiss.
    pub fn is_wait(self) -> bool {
        matches!(self, Self::OutsideWindow | Self::Held)
    }
}

/// The conditions of one object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, kind: ConditionType) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == kind.as_str())
    }

    /// Whether the condition is True, as judged at this generation.
    pub fn holds(&self, kind: ConditionType, generation: i64) -> bool {
        self.get(kind)
            .is_some_and(|it| it.status == ConditionStatus::True && it.observed_generation == Some(generation))
    }

    /// Sets a condition, keeping its transition time unless its status changes.
    pub fn set(&mut self, kind: ConditionType, status: ConditionStatus, reason: Reason, message: &str, at: Moment) {
        let since = self.get(kind).filter(|old| old.status == status).map(|old| old.last_transition_time);
        let new = Condition {
            r#type: kind.to_string(),
            status,
            last_transition_time: since.unwrap_or(at.time),
            message: message.into(),
            observed_generation: Some(at.generation),
            reason: reason.to_string(),
        };
        match self.0.iter_mut().find(|old| old.r#type == new.r#type) {
            Some(old) => *old = new,
            None => self.0.push(new),
        }
    }

    pub fn remove(&mut self, kind: ConditionType) {
        self.0.retain(|condition| condition.r#type != kind.as_str());
    }
}

/// When a judgement was made.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub generation: i64,
    pub time: Timestamp,
}

impl Moment {
    /// Conditions are kept in whole seconds, as everywhere in Kubernetes.
    pub fn new(generation: i64, now: Timestamp) -> Self {
        Self { generation, time: Timestamp::from_second(now.as_second()).unwrap_or(now) }
    }
}
