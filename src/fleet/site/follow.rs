//! Whether a site accepts a plan, and what its part of it is.

use serde_json::{Value, json};

use crate::{
    api::{Digest, FollowedPlan, Reason, SiteSpec, SiteTrust},
    fleet::{Parts, PublicKey, Unread, plan::Payload, roster, trust::Trust},
    plan::Outcome,
};

/// What a plan must meet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    site: String,
    fleet: String,
    origin: String,
    trust: Trust,
    /// The number of the newest plan that has been followed here.
    floor: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Accepted {
    pub plan: FollowedPlan,
    pub trust: SiteTrust,
}

impl Terms {
    /// `stored` counts for as long as the spec names the keys that it was derived from.
    pub fn new(site: &str, spec: &SiteSpec, stored: Option<&SiteTrust>, floor: i64) -> Result<Self, Outcome> {
        let invalid = |why: &str| {
            let help = "copy the keys from the fleet's signers.pub";
            Outcome::new(Reason::InvalidSpec, format!("spec.signers: {why}: {help}"))
        };
        let keys = |texts: &[String]| texts.iter().map(|text| text.parse()).collect::<Result<Vec<PublicKey>, _>>();
        let signers = Some(keys(&spec.signers).map_err(invalid)?).filter(|signers| !signers.is_empty());
        let signers = signers.ok_or_else(|| invalid("it is empty"))?;
        let origin = Digest::of(json!([spec.fleet, signers]).to_string().as_bytes()).short();
        let stored = stored.filter(|stored| stored.origin == origin);
        let stored = stored.and_then(|it| Some(Trust { handover: it.handover, signers: keys(&it.signers).ok()? }));
        let trust = stored.unwrap_or(Trust::starting_from(signers));
        Ok(Self { site: site.into(), fleet: spec.fleet.clone(), origin, trust, floor })
    }

    /// Asks for no part but the handovers, the path to this site, and the settings of its release.
    pub fn read(&self, manifest: &[u8], parts: &mut Parts) -> Result<Accepted, Unread> {
        let (Payload { plan, roster, .. }, trust) = Payload::open(manifest, &self.fleet, self.trust.clone(), parts)?;
        if plan.sequence < self.floor {
            let (older, newer) = (plan.sequence, self.floor);
            let message = format!("it has the number {older}, and this site has followed {newer} already");
            return Err(Unread::refused(Reason::PlanOutdated, message));
        }
        let member = roster::find(roster, &self.site, parts)?;
        let Some((member, ring)) = member.as_ref().and_then(|member| Some((member, plan.ring(&member.ring)?))) else {
            return Err(Unread::refused(Reason::SiteNotListed, format!("it lists no site {}", self.site)));
        };
        let settings: Option<Value> = ring.release().map(|release| parts.read(release.settings)).transpose()?;
        let signers = trust.signers.iter().map(ToString::to_string).collect();
        Ok(Accepted {
            plan: FollowedPlan {
                assignment: ring.assign(member, &settings.unwrap_or_default()).map_err(Unread::Refused)?,
                ring: ring.name.clone(),
                fleet: self.fleet.clone(),
                sequence: plan.sequence,
                interval_seconds: plan.interval.into(),
                heartbeat_seconds: plan.heartbeat.into(),
            },
            trust: SiteTrust { origin: self.origin.clone(), handover: trust.handover, signers },
        })
    }
}

/// A refusal, with the place and the way out.
pub fn explain(plan: impl std::fmt::Display, Outcome { reason, message }: Outcome) -> Outcome {
    let help = match reason {
        Reason::WrongFleet => "check spec.fleet and spec.repo",
        Reason::SiteNotListed => "check the Site's name, and run `lumper fleet push`",
        Reason::VerificationFailed => "check spec.signers, and who can write to that repository",
        _ => "run `lumper fleet push`, and check any mirror on the way",
    };
    Outcome::new(reason, format!("the plan {plan} changes nothing here: {message}\n  help: {help}"))
}
