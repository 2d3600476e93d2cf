//! The signed plan, and what it has a site run.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Gate, Parts, PublicKey, SiteDefinition, Unread,
    report::word,
    signed::{Kind, Signed},
    trust::{Handover, Trust},
};
use crate::{
    api::{Assignment, Digest, Entry, Image, Patch, Reason, ShipmentSpec, SiteRelease, Window},
    plan::{Outcome, shorten},
};

const LONGEST_VERSION: usize = 48;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub fleet: String,
    pub sequence: i64,
    /// In seconds.
    pub interval: u32,
    pub heartbeat: u32,
    pub rings: Vec<Ring>,
}

/// What is signed. All that grows with the fleet or with time is in the parts that it names.
#[derive(Serialize, Deserialize)]
pub(super) struct Payload {
    #[serde(flatten)]
    pub plan: Plan,
    pub roster: Digest,
    pub history: Digest,
    pub handovers: Digest,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ring {
    pub name: String,
    /// In seconds.
    pub soak: u32,
    #[serde(skip_serializing_if = "unset")]
    pub gate: Gate,
    #[serde(skip_serializing_if = "unset")]
    pub window: Option<Window>,
    #[serde(skip_serializing_if = "unset")]
    pub hold: bool,
    #[serde(skip_serializing_if = "unset")]
    pub promotion: Option<Promotion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Promotion {
    /// Of the plan that made it. A report names it, so none from an earlier time with the same release can count.
    pub sequence: i64,
    pub release: Release,
    /// For a rollback: the last promotion of this release to the ring, and each rollback to it since.
    #[serde(default, skip_serializing_if = "unset")]
    pub restores: Vec<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub repo: String,
    pub pallet: String,
    pub digest: Digest,
    /// The tag or the version that people know it by.
    pub version: String,
    /// The part that holds the fleet's `shipment` settings.
    pub settings: Digest,
}

/// A site, as the plan lists it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Member {
    pub ring: String,
    #[serde(skip_serializing_if = "unset")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "unset")]
    pub time_zone: Option<String>,
    #[serde(skip_serializing_if = "unset")]
    pub parameters: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "unset")]
    pub patches: Vec<Patch>,
    #[serde(skip_serializing_if = "unset")]
    pub images: Vec<Image>,
    /// A hash of those three, which a report repeats.
    pub overrides: String,
    #[serde(skip_serializing_if = "unset")]
    pub hold: bool,
    pub keys: Vec<PublicKey>,
}

fn unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Payload {
    /// The plan, if it is of this fleet and a trusted key has signed it, and the trust that it leaves.
    pub fn open(manifest: &[u8], fleet: &str, trust: Trust, parts: &mut Parts) -> Result<(Self, Trust), Unread> {
        let signed = Signed::parse(Kind::Plan, manifest);
        let Some((payload, signed)) = signed.and_then(|signed| Some((signed.read::<Self>()?, signed))) else {
            return Err(Unread::refused(Reason::InvalidArtifact, "it is not a whole, signed plan"));
        };
        if payload.plan.fleet != fleet {
            let other = shorten(&payload.plan.fleet, 63);
            return Err(Unread::refused(Reason::WrongFleet, format!("it is of the fleet {other:?}, not of {fleet}")));
        }
        let trust = trust.after(fleet, &parts.read::<Vec<Handover>>(payload.handovers)?);
        if !signed.is_by(&trust.signers) {
            let keys = Vec::from_iter(trust.signers.iter().map(PublicKey::id)).join(", ");
            let message = format!("it is not signed by a trusted key ({keys})");
            return Err(Unread::refused(Reason::VerificationFailed, message));
        }
        Ok((payload, trust))
    }
}

/// The number that a plan gives itself, for one who has no key to check it with.
pub fn claimed_sequence(manifest: &[u8]) -> Option<i64> {
    Some(Signed::parse(Kind::Plan, manifest)?.read::<Payload>()?.plan.sequence)
}

impl Plan {
    pub fn ring(&self, name: &str) -> Option<&Ring> {
        self.rings.iter().find(|ring| ring.name == name)
    }
}

impl Ring {
    pub fn release(&self) -> Option<&Release> {
        self.promotion.as_ref().map(|promotion| &promotion.release)
    }

    pub fn has(&self, release: &Release) -> bool {
        self.release().is_some_and(|own| own.is_same_as(release))
    }

    /// What a report must name to be about this ring's release at this site.
    pub fn release_at(&self, member: &Member) -> Option<SiteRelease> {
        self.promotion.as_ref().map(|Promotion { sequence, release, .. }| SiteRelease {
            name: release.to_string(),
            digest: release.digest.to_string(),
            promotion: *sequence,
            overrides: member.overrides.clone(),
        })
    }

    /// What a site of this ring is to run, given the settings of the ring's release.
    pub fn assign(&self, member: &Member, settings: &Value) -> Result<Option<Assignment>, Outcome> {
        let Some((promotion, release)) = self.promotion.as_ref().zip(self.release_at(member)) else { return Ok(None) };
        let mut shipment = promotion.release.shipment(member, settings)?;
        let in_zone = |it: Window| Window { time_zone: member.time_zone.clone().or(it.time_zone.clone()), ..it };
        shipment.settings.window = self.window.clone().map(in_zone);
        shipment.settings.hold = (self.hold || member.hold).then_some(true);
        Ok(Some(Assignment { release, soak_seconds: self.soak.into(), restores: promotion.restores.clone(), shipment }))
    }
}

impl Release {
    pub fn new(repo: String, pallet: &str, digest: Digest, version: &str, settings: Digest) -> Self {
        Self { repo, pallet: pallet.into(), digest, version: word(version, LONGEST_VERSION), settings }
    }

    /// Whether it makes a site run the same, by whatever tag it was found.
    pub fn is_same_as(&self, other: &Self) -> bool {
        *self == Self { version: self.version.clone(), ..other.clone() }
    }

    /// The release with a site's own values on top.
    pub fn shipment(&self, member: &Member, settings: &Value) -> Result<ShipmentSpec, Outcome> {
        let too_new = |what: &str| {
            let help = "promote a newer Lumper first, in a release without it";
            Outcome::new(Reason::InvalidArtifact, format!("this Lumper does not know {what} of {self}: {help}"))
        };
        let mut spec = ShipmentSpec::deserialize(settings).map_err(|_| too_new("a setting"))?;
        // A setting that is passed over could be the one that keeps a database.
        let known = json!(spec);
        if let Some(key) = settings.as_object().into_iter().flat_map(|it| it.keys()).find(|it| known[it].is_null()) {
            return Err(too_new(&format!("the setting `{key}`")));
        }
        spec.settings.repo = Some(self.repo.clone());
        let (name, digest) = (self.pallet.clone(), Some(self.digest.to_string()));
        spec.pallets = vec![Entry { name, digest, ..Entry::default() }];
        spec.parameters.extend(member.parameters.clone());
        let render = &mut spec.settings.render;
        member.patches.iter().for_each(|patch| render.patches.get_or_insert_default().push(patch.clone()));
        for image in &member.images {
            let images = render.images.get_or_insert_default();
            images.retain(|shared| shared.name != image.name);
            images.push(image.clone());
        }
        Ok(spec)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.pallet, self.version)
    }
}

impl Member {
    pub fn new(ring: &str, site: SiteDefinition) -> Self {
        let SiteDefinition { labels, time_zone, parameters, patches, images, hold, report_keys: keys, .. } = site;
        let overrides = Digest::of(json!([parameters, patches, images]).to_string().as_bytes()).short();
        Self { ring: ring.into(), labels, time_zone, parameters, patches, images, overrides, hold, keys }
    }
}
