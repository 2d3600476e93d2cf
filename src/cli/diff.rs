//! `lumper diff`: what the controller would do.

use std::process::ExitCode;

use serde::Serialize;
use serde_json::{Value, json};
use similar::TextDiff;

use super::{
    Failure, Outcome,
    amend::{Amendments, point_at},
    connect::Connection,
    named::Named,
    output::{self, Format, Tone},
    parts,
    source::{self, Access},
};
use crate::{
    api::{Shipment, names},
    cluster::Cluster,
    controller::{
        Config,
        dry_run::{UNPUBLISHED, forecast},
    },
    manifest::to_yaml,
    pallet::{self, Packed},
    plan::{
        dry_run::{Effect, Forecast, Proposal},
        shorten,
    },
    registry::Reference,
};

const DIFFERS: u8 = 1;
const TROUBLE: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    /// A Shipment or an UnpackedPallet; with DIR or REF, also a Shipment that does not exist yet
    name: String,
    /// What to take for the pallet [default: what the spec asks for now]
    #[arg(value_name = "DIR|REF")]
    source: Option<String>,
    /// The Shipment's pallet that DIR and the spec flags are for [default: the one that DIR names, or the only one]
    #[arg(long, value_name = "NAME")]
    pallet: Option<String>,
    /// The controller's provider [default: the installed controller's, or generic]
    #[arg(long, env = "LUMPER_PROVIDER", value_name = "NAME")]
    provider: Option<String>,
    /// The controller's own namespace
    #[arg(long, env = "LUMPER_NAMESPACE", value_name = "NAMESPACE", default_value = names::SYSTEM_NAMESPACE)]
    controller_namespace: String,
    /// How to print the result
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    amendments: Amendments,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    access: Access,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Create,
    Change,
    Recreate,
    Prune,
    Unchecked,
    Refused,
    Keep,
    Move,
}

impl Action {
    fn word(self) -> String {
        json!(self).as_str().unwrap_or_default().into()
    }
}

#[derive(Serialize)]
struct Item {
    pallet: String,
    action: Action,
    object: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    detail: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    before: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    after: Value,
}

/// As with `kubectl diff`, a failure must not look like a difference.
pub async fn run(args: Args) -> ExitCode {
    compare(args).await.unwrap_or_else(|error| {
        output::note(format_args!("error: {error}"));
        TROUBLE.into()
    })
}

async fn compare(args: Args) -> Outcome {
    let mut items = Vec::new();
    for Forecast { pallet, caveat, effects } in foresee(&args).await? {
        if let Some(caveat) = caveat {
            output::note(format_args!("note: pallet {pallet}: {caveat}"));
        }
        items.extend(effects.into_iter().map(|(id, effect)| item(&pallet, id.to_string(), effect)));
    }
    let code = match items.iter().map(|item| item.action).filter(|it| !matches!(it, Action::Keep | Action::Move)) {
        actions if actions.clone().any(|action| action == Action::Refused) => TROUBLE,
        mut actions => actions.next().map_or(0, |_| DIFFERS),
    };
    let shown = args.output.show(&items, |items| text(items));
    let code = if shown.is_empty() { code.into() } else { output::conclude(shown, code.into())? };
    output::note(summary(&items));
    Ok(code)
}

async fn foresee(args: &Args) -> Result<Vec<Forecast>, Failure> {
    let limits = args.access.limits.clone();
    let (mut packed, mut reference) = (None, None::<Reference>);
    match args.source.as_deref().map(|text| (text, source::local(text))) {
        Some((_, Some(dir))) if pallet::is_layout(dir) => packed = Some(Packed::read_layout(dir, &limits)?),
        Some((_, Some(dir))) => packed = Some(super::lint::pack_checked(dir, &limits)?),
        Some((text, None)) => reference = Some(text.parse()?),
        None => {}
    }
    let cluster = Cluster::new(args.connection.client().await?, &args.controller_namespace);
    let named = match args.source {
        Some(_) => Named::find(&cluster.client, &args.name).await?,
        None => Some(Named::require(&cluster.client, &args.name).await?),
    };
    if let Some(named) = &named {
        if named.metadata().deletion_timestamp.is_some() {
            output::note(format_args!("note: {named} is being removed"));
        }
        named.warn_if_unserved(&cluster).await?;
    }
    let provider = match &args.provider {
        Some(provider) => provider.clone(),
        None => parts::installed_provider(&cluster).await.ok().flatten().unwrap_or_else(|| "generic".into()),
    };
    let config =
        Config { cluster, registry: args.access.connect()?, limits, provider, scope: None, role: <_>::default() };

    let (mut shipment, mut spec) = match named {
        Some(Named::Pallet(mut pallet)) => {
            let mut spec = json!(pallet.spec);
            reference.iter().for_each(|reference| point_at(&mut spec, reference));
            args.amendments.pallet(&mut spec)?;
            pallet.spec = serde_json::from_value(spec)?;
            let stand_in = packed.map(|packed| (pallet.spec.name.clone(), packed));
            return Ok(forecast(&config, Proposal::Pallet(pallet), stand_in).await?);
        }
        Some(Named::Shipment(shipment)) => (*shipment.clone(), json!(shipment.spec)),
        None => {
            let name = args.name.rsplit('/').next().unwrap_or_default();
            output::note(format_args!("note: there is no Shipment {name}, so this is what creating it would do"));
            (Shipment::new(name, <_>::default()), Value::Null)
        }
    };
    let mut stand_in = None;
    if args.source.is_some() || !args.amendments.is_empty() {
        let pallet = match (&reference, &args.pallet) {
            (Some(reference), _) => reference.repository.name().into(),
            (None, Some(pallet)) => pallet.clone(),
            (None, None) => choose(&shipment, packed.as_ref())?,
        };
        args.amendments.shipment(&mut spec, &pallet, reference.as_ref())?;
        shipment.spec = serde_json::from_value(spec)?;
        stand_in = packed.map(|packed| (pallet, packed));
    }
    if stand_in.is_some() {
        shipment.spec.settings.repo.get_or_insert_with(|| UNPUBLISHED.into());
    }
    Ok(forecast(&config, Proposal::Shipment(Box::new(shipment)), stand_in).await?)
}

/// The Shipment's pallet that a folder, or flags alone, are meant for.
fn choose(shipment: &Shipment, packed: Option<&Packed>) -> Result<String, Failure> {
    let entries = &shipment.spec.pallets;
    let is_member = |name: &String| {
        entries.iter().any(|entry| entry.name == *name)
            || shipment.status.pallets.iter().any(|child| child.name == shipment.child_name(name))
    };
    let own = packed.map(Packed::definition).transpose()?.map(|definition| definition.name);
    match (own, &entries[..]) {
        (Some(name), _) if entries.is_empty() || is_member(&name) => Ok(name),
        (_, [only]) => Ok(only.name.clone()),
        _ => Err(format!("it is not clear which pallet of {} is meant\n  help: give --pallet", shipment.name()).into()),
    }
}

fn item(pallet: &str, object: String, effect: Effect) -> Item {
    let bare = |action, detail: String| Item {
        pallet: pallet.into(),
        action,
        object: shorten(&object, usize::MAX),
        detail: shorten(&detail, 2000),
        before: Value::Null,
        after: Value::Null,
    };
    match effect {
        Effect::Create { after } => Item { after, ..bare(Action::Create, String::new()) },
        Effect::Update { before, after } => Item { before, after, ..bare(Action::Change, String::new()) },
        Effect::Recreate { before, after, fields } => {
            Item { before, after, ..bare(Action::Recreate, format!("{fields} cannot be changed in place")) }
        }
        Effect::Unchecked(why) => bare(Action::Unchecked, format!("its CRD changes first, and until then: {why}")),
        Effect::Refused(why) => bare(Action::Refused, why),
        Effect::Prune => bare(Action::Prune, String::new()),
        Effect::Keep(why) => bare(Action::Keep, why.to_string()),
        Effect::Move(heir) => bare(Action::Move, format!("to pallet {heir}")),
    }
}

fn text(items: &[Item]) -> String {
    let mut lines = Vec::new();
    for items in items.chunk_by(|a, b| a.pallet == b.pallet) {
        lines.push(Tone::Faint.paint(format_args!("# pallet {}", items[0].pallet)));
        for Item { action, object, detail, before, after, .. } in items {
            let joint = if detail.is_empty() { "" } else { ": " };
            lines.push(Tone::Strong.paint(format_args!("{} {object}{joint}{detail}", action.word())));
            let [before, after] = [before, after].map(|it| if it.is_null() { String::new() } else { to_yaml(it) });
            let hunks = TextDiff::from_lines(&before, &after).unified_diff().context_radius(3).to_string();
            lines.extend(hunks.lines().map(|line| match line.bytes().next() {
                Some(b'+') => Tone::Good.paint(line),
                Some(b'-') => Tone::Bad.paint(line),
                Some(b'@') => Tone::Faint.paint(line),
                _ => line.into(),
            }));
        }
    }
    lines.join("\n")
}

fn summary(items: &[Item]) -> String {
    use Action::*;
    let counts = [Create, Change, Recreate, Prune, Keep, Move, Unchecked, Refused].into_iter().filter_map(|action| {
        let count = items.iter().filter(|item| item.action == action).count();
        let to = if matches!(action, Unchecked | Refused) { "" } else { "to " };
        (count > 0).then(|| format!("{count} {to}{}", action.word()))
    });
    let counts: Vec<_> = counts.collect();
    if counts.is_empty() { "No differences".into() } else { counts.join(", ") }
}
