//! Finds an artifact's signatures, wherever cosign may have put them.

use super::{
    Error, ErrorKind, Keys, Login, Registry, Repository,
    absence::Sought,
    index::{Link, Links},
    remote::{Remote, is_passing},
    signature::{Rejection, Signature},
};
use crate::api::Digest;

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const MAX_DOCUMENT: u64 = 1 << 20;
/// How many referrers, and how many layers of one manifest, are looked at.
const MAX_CANDIDATES: usize = 100;

impl Registry {
    /// Succeeds if one of `keys` has signed `digest`. A signature that was accepted once is kept, and checked against
    /// the keys of the day with no request.
    pub async fn verify(
        &self,
        repository: &Repository,
        digest: &Digest,
        login: &Login,
        keys: &Keys,
    ) -> Result<(), Error> {
        let (cache, digest, trusted) = (self.cache(), *digest, keys.clone());
        let _kept = cache.lease(&digest);
        let is_signed = |kept: Vec<Signature>, digest, keys| kept.iter().any(|it| it.check(&digest, &keys).is_ok());
        if cache.run(move |cache| is_signed(cache.signatures(&digest), digest, trusted)).await {
            return Ok(());
        }
        let search = |remote| Search { remote, digest, keys, rejection: None, failure: None, refusal: None }.run();
        let signature = self.ask_each(repository, login, search).await?;
        cache.run(move |cache| cache.note_signature(&digest, signature)).await;
        Ok(())
    }
}

struct Search<'a> {
    remote: Remote<'a>,
    digest: Digest,
    keys: &'a Keys,
    rejection: Option<Rejection>,
    /// A look that failed. It may have hidden the signature, so the verdict is then not "unsigned".
    failure: Option<Error>,
    /// The registry's refusal of the last tag that was asked for. It is the verdict only if no signature was seen at all.
    refusal: Option<Error>,
}

impl Search<'_> {
    async fn run(mut self) -> Result<Signature, Error> {
        let tag = format!("sha256-{}", self.digest.hex());
        let referrers = self.referrers().await?;
        if let Some(signature) = self.among_referrers(referrers).await? {
            return Ok(signature);
        }
        // Asked even of a registry with the referrers API, since a copy from one without it keeps this tag.
        let listed = self.tagged(&tag).await?.manifests.unwrap_or_default();
        if let Some(signature) = self.among_referrers(listed).await? {
            return Ok(signature);
        }
        let legacy = self.tagged(&format!("{tag}.sig")).await?;
        match self.among_layers(legacy).await? {
            Some(signature) => Ok(signature),
            None => Err(self.verdict()),
        }
    }

    async fn referrers(&mut self) -> Result<Vec<Link>, Error> {
        let mut referrers = Vec::new();
        let listed = self.remote.each_referrers_page(&self.digest, |body| {
            referrers.extend(Links::of(body).manifests.unwrap_or_default());
            referrers.sort_by_key(|link| !is_bundle(link.artifact_type.as_deref()));
            referrers.truncate(MAX_CANDIDATES);
        });
        match listed.await {
            Ok(()) => {}
            Err(error) if error.status().is_some() => self.failure = Some(error),
            Err(error) => return Err(error),
        }
        Ok(referrers)
    }

    async fn tagged(&mut self, tag: &str) -> Result<Links, Error> {
        self.refusal = None;
        let manifest = match self.remote.seek_manifest(tag, MAX_DOCUMENT).await {
            Ok(Sought::Found(manifest)) => Some(manifest),
            Ok(Sought::Absent) => None,
            Ok(Sought::Forbidden(error)) => {
                self.refusal = Some(error);
                None
            }
            // The next tag may still have a good signature.
            Err(error) if error.status().is_some_and(|it| !is_passing(it)) => {
                self.failure = Some(error);
                None
            }
            Err(error) => self.found(Err(error))?,
        };
        Ok(manifest.as_deref().map(Links::of).unwrap_or_default())
    }

    /// An entry's `artifactType` is no filter: under the fallback tag, cosign leaves it as the empty type.
    async fn among_referrers(&mut self, referrers: Vec<Link>) -> Result<Option<Signature>, Error> {
        let digests: Vec<_> = referrers.iter().rev().filter_map(Link::digest).take(MAX_CANDIDATES).collect();
        for digest in digests {
            let call = self.remote.manifest(&digest.to_string());
            let manifest = self.remote.read_verified(&call, &digest, MAX_DOCUMENT).await;
            if let Some(manifest) = self.found(manifest)?
                && let Some(signature) = self.among_layers(Links::of(&manifest)).await?
            {
                return Ok(Some(signature));
            }
        }
        Ok(None)
    }

    /// The newest layer comes last, and is the likeliest to be by a current key.
    async fn among_layers(&mut self, manifest: Links) -> Result<Option<Signature>, Error> {
        for layer in manifest.layers.unwrap_or_default().into_iter().rev().take(MAX_CANDIDATES) {
            let detached = layer.annotation(SIGNATURE_ANNOTATION);
            let is_signature = detached.is_some() || is_bundle(layer.media_type.as_deref());
            let Some(digest) = layer.digest().filter(|_| is_signature) else { continue };
            let blob = self.remote.read_verified(&self.remote.blob(&digest), &digest, MAX_DOCUMENT).await;
            let signature = self.found(blob)?.and_then(|blob| match detached {
                Some(signature) => Some(Signature::from_simple_signing(&blob, signature, &layer)),
                None => Signature::from_bundle(&blob),
            });
            let Some(signature) = signature else { continue };
            match signature.check(&self.digest, self.keys) {
                Ok(()) => return Ok(Some(signature)),
                Err(rejection) => self.rejection = self.rejection.take().max(Some(rejection)),
            }
        }
        Ok(None)
    }

    /// One missing, broken or huge referrer must not hide a good signature beside it.
    fn found(&mut self, read: Result<Vec<u8>, Error>) -> Result<Option<Vec<u8>>, Error> {
        match read {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::TooLarge) => Ok(None),
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                self.failure = Some(error);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn verdict(self) -> Error {
        let place = format!("{}@{}", self.remote.repository, self.digest);
        let (signer, flag) = if self.keys.is_keyless() { ("identity", "") } else { ("key", "--key KEY ") };
        let cause = match &self.rejection {
            None => "it has no signature".to_owned(),
            Some(Rejection::UntrustedKey) if self.keys.is_keyless() => "it is signed, but with a key".to_owned(),
            Some(Rejection::UntrustedKey) => "it is signed, but by none of the trusted keys".to_owned(),
            Some(Rejection::Unproven(why)) => format!("the trusted root does not bear out its signature: {why}"),
            Some(Rejection::OtherIdentity { issuer, subject }) => {
                format!("it is signed by `{subject}` of the issuer `{issuer}`, which is none of the trusted identities")
            }
            Some(Rejection::OtherClaim) => {
                format!("a trusted {signer} has attested something of it, but has not signed it")
            }
            Some(Rejection::OtherDigest) => "the signature stored for it is for another digest".to_owned(),
        };
        let article = if self.keys.is_keyless() { "as an" } else { "with a" };
        let help = format!("if it is genuine, run `cosign sign {flag}{place}` {article} {signer} that `verify` trusts");
        let refusal = self.refusal.filter(|_| self.rejection.is_none());
        self.failure.or(refusal).unwrap_or_else(|| Error::new(ErrorKind::Unverified, place, cause, help))
    }
}

fn is_bundle(media_type: Option<&str>) -> bool {
    media_type.is_some_and(|media_type| media_type.starts_with(BUNDLE_TYPE))
}
