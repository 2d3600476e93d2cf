//! Which keys may sign a fleet's plans. A trusted key can hand over to others, so that no site is visited to change them.

use serde::{Deserialize, Serialize};

use super::{PrivateKey, PublicKey};

/// From now on, these keys and no others. Every plan carries all handovers, for a site that has missed some.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handover {
    pub number: i64,
    pub signers: Vec<PublicKey>,
    signature: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trust {
    /// The number of the last handover that was accepted.
    pub handover: i64,
    pub signers: Vec<PublicKey>,
}

impl Handover {
    pub fn new(fleet: &str, number: i64, signers: Vec<PublicKey>, key: &PrivateKey) -> Self {
        Self { signature: key.sign(&message(fleet, number, &signers)), number, signers }
    }
}

fn message(fleet: &str, number: i64, signers: &[PublicKey]) -> Vec<u8> {
    let lines = ["application/vnd.warehouse.fleet.handover.v1".to_owned(), fleet.to_owned(), number.to_string()];
    Vec::from_iter(lines.into_iter().chain(signers.iter().map(ToString::to_string))).join("\n").into_bytes()
}

impl Trust {
    pub fn starting_from(signers: Vec<PublicKey>) -> Self {
        Self { handover: 0, signers }
    }

    /// Accepts each later handover that a key trusted by then has signed.
    pub fn after(self, fleet: &str, handovers: &[Handover]) -> Self {
        handovers.iter().fold(self, |trust, Handover { number, signers, signature }| {
            let is_signed = |key: &PublicKey| key.has_signed(&message(fleet, *number, signers), signature);
            if *number > trust.handover && trust.signers.iter().any(is_signed) {
                Self { handover: *number, signers: signers.clone() }
            } else {
                trust
            }
        })
    }
}
