//! `lumper fleet rotate` and `rotate-signer`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use super::{
    draft::{Draft, Signing},
    folder::{self, Folder, Location, SIGNERS_FILE, Writing},
    headquarters::Reach,
    joining::{Joining, as_yaml},
    private,
};
use crate::{
    cli::{Failure, Outcome, output, source::place},
    fleet::{self, Act, SiteDefinition},
};

#[derive(clap::Args)]
pub struct SiteArgs {
    /// The site's name
    site: String,
    /// Make no keys, and drop all but the newest, once the site has those
    #[arg(long, conflicts_with_all = ["creds", "report_creds"])]
    retire: bool,
    #[command(flatten)]
    joining: Joining,
    #[command(flatten)]
    location: Location,
}

#[derive(clap::Args)]
pub struct SignerArgs {
    /// The key that takes the place of --key. It is made if the file does not exist
    #[arg(long, value_name = "FILE")]
    new_key: PathBuf,
    #[command(flatten)]
    signing: Signing,
    #[command(flatten)]
    reach: Reach,
}

pub fn site(args: &SiteArgs) -> Outcome {
    let (folder, name) = (Folder::open(&args.location.dir)?, args.site.to_lowercase());
    let file = folder.file_of(&name)?;
    let mut site = folder::read_site(&file)?;
    if args.retire {
        site.report_keys.drain(..site.report_keys.len().saturating_sub(1));
        site.age_recipients.drain(..site.age_recipients.len().saturating_sub(1));
        folder::write(&file, &with_keys(&file, &site)?, Writing::Replacing)?;
        output::note(format_args!("{} has only its newest keys. Next: lumper fleet push", file.display()));
        return Ok(ExitCode::SUCCESS);
    }
    let manifests = as_yaml(&args.joining.manifests(&folder, &name, &mut site));
    let text = with_keys(&file, &site)?;
    private::print(&folder.dir, &manifests)?;
    folder::write(&file, &text, Writing::Replacing)?;
    output::note(format_args!(
        "{} has new keys beside any old ones. Next, in this order:\n  \
         1. `lumper fleet push`, and release any SOPS files for the new age recipient too\n  \
         2. `kubectl apply` the manifests at the site\n  \
         3. `lumper fleet rotate {name} --retire`, and push again",
        file.display()
    ));
    Ok(ExitCode::SUCCESS)
}

pub fn with_keys(file: &Path, site: &SiteDefinition) -> Result<String, Failure> {
    let text = fleet::with_field(&place(file), &folder::read_text(file)?, "reportKeys", &site.report_keys)?;
    Ok(fleet::with_field(&place(file), &text, "ageRecipients", &site.age_recipients)?)
}

pub async fn signer(args: SignerArgs) -> Outcome {
    let headquarters = args.reach.open()?;
    let (dir, old) = (&headquarters.folder.dir, args.signing.key()?);
    let (new, published) = (private::key_at(dir, &args.new_key)?, headquarters.load().await?.contents);
    if new.public() == old.public() || published.has_retired(&new.public()) {
        return Err("the new key has been in use before\n  help: give --new-key a file that does not exist yet".into());
    }
    let mut signers = published.signers().to_vec();
    // A run that was cut short may have published it already.
    if !(published.has_retired(&old.public()) && signers.contains(&new.public())) {
        let mut draft = Draft::begin(&headquarters, &args.signing).await?;
        signers = draft.new.signers().iter().filter(|key| **key != old.public()).cloned().collect();
        signers.push(new.public());
        draft.hand_over(&signers, new.clone());
        draft.record(Act::Rotate, None);
        draft.publish().await?;
    }
    folder::write_signers(dir, &signers)?;
    let (old, new) = (old.public().id(), new.public().id());
    output::print(format_args!(
        "The key {new} signs in place of {old}. Sites follow by themselves. Commit {SIGNERS_FILE}."
    ))?;
    Ok(ExitCode::SUCCESS)
}
