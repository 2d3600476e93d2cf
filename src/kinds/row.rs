//! The columns of the table.

use crate::health::{Pods, Rule};

/// The keys that lead from the root of an object to a field.
type Field = &'static [&'static str];

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// A CRD or an APIService serves it, and not kube-apiserver itself.
    pub is_custom: bool,
    /// It configures admission webhooks.
    pub is_webhook: bool,
    pub stage: Stage,
    pub teardown: Teardown,
    pub data: Data,
    /// Whether `pruneEarly` takes it.
    pub goes_early: bool,
    pub generated: Generated,
    /// It is not pruned while a pod names it.
    pub is_named_by_pods: bool,

    pub health: Rule,
    /// Whether a rollout that waits for it asks its pods why.
    pub has_pods: bool,
    pub pods: Pods,
    /// Its controller updates no pod while one is broken, not even that one.
    pub awaits_broken_pods: bool,
    /// Creating it does something that no later revision undoes, and its pods' logs tell how that went.
    pub runs_once: bool,
    /// For a kind that runs to an end: a JSON pointer to the seconds after which it then removes itself.
    pub ttl_field: Option<&'static str>,

    pub recreation: Recreation,
    pub replacement_check: ReplacementCheck,
    /// How its webhook says "immutable", if not with that word.
    pub immutable_wording: Option<&'static str>,
    /// A list of pods' names, which its controller clears once it has deleted them.
    pub pods_to_delete: Option<Field>,

    pub secret: Secret,
    pub cleanup: Cleanup,
    /// Its `data` maps names to text, whatever the values look like.
    pub has_text_data: bool,
    /// Its `subjects` name ServiceAccounts, and follow one that is moved to another namespace.
    pub has_subjects: bool,
}

/// When a kind is applied, within its wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// CRDs and Namespaces.
    Foundations,
    /// Accounts, roles and classes.
    Identities,
    /// Bindings and configuration.
    Configuration,
    Workloads,
    /// Webhooks and APIServices, which can block every request while their backends start.
    Extensions,
}

/// When a kind is deleted, within its wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Teardown {
    /// Before every wave: a webhook that outlives its backend refuses the deletion of all that is left.
    Admission,
    /// Their finalizers need the operator, and the APIService that may serve them.
    CustomResources,
    ApiServices,
    Workloads,
    Configuration,
    Identities,
    /// After every wave: Namespaces and CRDs can only be judged once all else is gone.
    Foundations,
}

/// What deleting an object loses that no manifest can bring back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    None,
    /// Only its operator knows.
    Unknown,
    Stored,
}

/// Which objects Kubernetes, OpenShift or Istio put in every Namespace, so that they are no reason to keep it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generated {
    None,
    /// A name that ends in `-` is followed by five random characters.
    Named(&'static [&'static str]),
    /// Those with this label.
    Labelled(&'static str),
    /// Those that only the controller manager has written.
    Derived,
    All,
}

/// When and how an object is deleted to be created anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recreation {
    /// When the server refuses a change. What it owns goes with it.
    WhenRefused,
    /// Likewise, but it leaves its pods to its successor, and never takes its PersistentVolumeClaims with it.
    LeavingPods,
    /// On every change to its spec, which the server accepts and its controller ignores. This needs no `spec.force`.
    OnEveryEdit,
}

/// How a replacement is shown to be valid before the old object is deleted. Each is a dry run of its creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplacementCheck {
    /// Under its own name, and under a free one if a webhook is in the way.
    Plain,
    /// Its name is not free to choose.
    OwnNameOnly,
    /// Without the ports and addresses that the old object holds.
    WithoutAllocations,
    /// With no webhook it is accepted with any pod template, so that is also tried as a ReplicaSet's.
    WithPodTemplate,
}

/// Where an object has values that must be redacted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secret {
    None,
    Itself,
    /// This field holds a whole object, which may be a Secret.
    Embedded(Field),
}

/// What a render takes out of a manifest, since someone else fills it in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleanup {
    None,
    /// `rules`, beside an `aggregationRule`.
    AggregatedRules,
    /// A placeholder for `caBundle`, in this field.
    CaBundle(Field),
    /// The same in each of `webhooks`.
    WebhookCaBundles,
}
