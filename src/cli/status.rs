//! `lumper status`: a table of Shipments and their pallets.

use std::process::ExitCode;

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Outcome,
    connect::Connection,
    follow::{Mirror, verdict},
    named::{self, Named},
    output::{self, Format, Tone},
    table::Table,
};
use crate::{
    api::{ConditionStatus, ConditionType, Custom, PalletSpec, Reason, Shipment, ShipmentSpec, Spec, UnpackedPallet},
    plan::{Class, shorten},
};

#[derive(clap::Args)]
pub struct Args {
    /// A Shipment or an UnpackedPallet [default: all]
    name: Option<String>,
    /// Go on printing each row that changes
    #[arg(long, short)]
    watch: bool,
    /// How to print the result
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    kind: &'static str,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    shipment: Option<String>,
    ready: bool,
    suspended: bool,
    reason: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Timestamp>,
    /// What is amiss although it may be Ready.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Row {
    pub fn of_shipment(shipment: &Shipment) -> Self {
        Self::new(shipment, shipment.spec.suspend)
    }

    pub fn of_pallet(pallet: &UnpackedPallet) -> Self {
        let digest = pallet.status.short_digest.as_deref().map(|digest| shorten(digest, 12));
        Self { shipment: pallet.shipment().map(String::from), digest, ..Self::new(pallet, pallet.spec.suspend) }
    }

    fn new<S: Spec>(object: &Custom<S>, suspended: bool) -> Self {
        let ready = verdict(object);
        let amiss =
            [(ConditionType::SourceAvailable, ConditionStatus::False), (ConditionType::Drifted, ConditionStatus::True)];
        let warnings = amiss.into_iter().filter_map(|(kind, status)| {
            let it = object.conditions().get(kind).filter(|it| it.status == status)?;
            let said = ready.is_some_and(|ready| ready.reason == it.reason);
            (!said).then(|| shorten(&format!("{}: {}", it.reason, it.message), usize::MAX))
        });
        Self {
            kind: S::KIND,
            name: object.name().into(),
            shipment: None,
            ready: ready.is_some_and(|ready| ready.status == ConditionStatus::True),
            suspended,
            reason: ready.map_or("Pending", |ready| &ready.reason).into(),
            message: shorten(ready.map_or("the controller has yet to answer", |ready| &ready.message), usize::MAX),
            digest: None,
            since: ready.map(|ready| ready.last_transition_time),
            warnings: warnings.collect(),
        }
    }

    pub fn state(&self) -> String {
        let state = if self.ready { "Ready" } else { &self.reason };
        let also = if self.suspended && self.reason != Reason::Suspended.as_str() { ",Suspended" } else { "" };
        format!("{state}{also}")
    }

    pub fn tone(&self) -> Tone {
        match Reason::parse(&self.reason).map_or(Class::Waiting, Class::of) {
            Class::Ready if !self.suspended && self.warnings.is_empty() => Tone::Good,
            Class::Ready | Class::Waiting => Tone::Busy,
            Class::Failed | Class::Stalled => Tone::Bad,
        }
    }

    fn cells(&self, now: Timestamp) -> [String; 5] {
        let name = match (self.kind == ShipmentSpec::KIND, &self.shipment) {
            (true, _) => format!("shipment/{}", self.name),
            (false, Some(_)) => format!("  pallet/{}", self.name),
            (false, None) => format!("pallet/{}", self.name),
        };
        let age = self.since.map(|since| match now.duration_since(since).as_secs().max(0) {
            seconds @ ..120 => format!("{seconds}s"),
            seconds @ ..7200 => format!("{}m", seconds / 60),
            seconds @ ..172_800 => format!("{}h", seconds / 3600),
            seconds => format!("{}d", seconds / 86_400),
        });
        let [digest, age] = [self.digest.clone(), age].map(|cell| cell.unwrap_or("-".into()));
        let message = [std::slice::from_ref(&self.message), &self.warnings[..]].concat().join(". ");
        [name, self.tone().paint(self.state()), digest, age, message]
    }
}

/// A Shipment's children, dependencies first; those that it is removing come last.
pub fn children<'a>(shipment: &Shipment, pallets: &'a [UnpackedPallet]) -> Vec<&'a UnpackedPallet> {
    let mut children: Vec<_> = pallets.iter().filter(|pallet| pallet.shipment() == Some(shipment.name())).collect();
    let listed = &shipment.status.pallets;
    children.sort_by_key(|pallet| listed.iter().position(|child| child.name == pallet.name()).unwrap_or(usize::MAX));
    children
}

fn rows(shipments: &[Shipment], pallets: &[UnpackedPallet], only: Option<&Named>) -> Vec<Row> {
    let mut rows = Vec::new();
    for shipment in shipments {
        rows.push(Row::of_shipment(shipment));
        rows.extend(children(shipment, pallets).into_iter().map(Row::of_pallet));
    }
    let alone = |pallet: &&UnpackedPallet| !shipments.iter().any(|it| Some(it.name()) == pallet.shipment());
    rows.extend(pallets.iter().filter(alone).map(Row::of_pallet));
    rows.retain(|row| match only {
        Some(Named::Shipment(it)) if row.kind == PalletSpec::KIND => row.shipment.as_deref() == Some(it.name()),
        Some(Named::Shipment(it)) => row.name == it.name(),
        Some(Named::Pallet(it)) => row.kind == PalletSpec::KIND && row.name == it.name(),
        None => true,
    });
    rows
}

fn text(table: &mut Table, rows: &[Row]) -> String {
    let now = Timestamp::now();
    let heading = table.is_new().then(|| ["NAME", "STATE", "DIGEST", "SINCE", "MESSAGE"].map(String::from));
    let cells: Vec<_> = heading.into_iter().chain(rows.iter().map(|row| row.cells(now))).collect();
    table.lines(&cells).join("\n")
}

pub async fn run(args: Args) -> Outcome {
    let client = args.connection.client().await?;
    let only = match &args.name {
        Some(name) => Some(Named::require(&client, name).await?),
        None => None,
    };
    let mut table = Table::default();
    if !args.watch {
        let (shipments, pallets) = futures::try_join!(named::all(&client), named::all(&client))?;
        match rows(&shipments, &pallets, only.as_ref()) {
            rows if rows.is_empty() && args.output == Format::Text => {
                output::note("There are no Shipments or UnpackedPallets. `lumper ship REF` creates one.");
            }
            rows => output::print(args.output.show(&rows, |rows| text(&mut table, rows)))?,
        }
        return Ok(ExitCode::SUCCESS);
    }

    let (mut parents, mut children) = (Mirror::new(&client, None), Mirror::new(&client, None));
    let (mut shipments, mut pallets) = futures::try_join!(parents.next(), children.next())?;
    let mut shown: Vec<Row> = Vec::new();
    loop {
        let now = rows(&shipments, &pallets, only.as_ref());
        let mut news: Vec<_> = now.iter().filter(|row| !shown.contains(row)).cloned().collect();
        let gone =
            shown.into_iter().filter(|old| !now.iter().any(|row| (row.kind, &row.name) == (old.kind, &old.name)));
        let deleted =
            |old| Row { ready: false, reason: "Deleted".into(), message: String::new(), warnings: Vec::new(), ..old };
        news.extend(gone.map(deleted));
        match args.output {
            Format::Text if news.is_empty() && !table.is_new() => {}
            Format::Text => output::print(text(&mut table, &news))?,
            Format::Json => news.iter().try_for_each(|row| output::print(serde_json::json!(row)))?,
            Format::Yaml => {
                news.iter().try_for_each(|row| output::print(format_args!("---\n{}", output::yaml(row))))?
            }
        }
        shown = now;
        tokio::select! {
            changed = parents.next() => shipments = changed?,
            changed = children.next() => pallets = changed?,
        }
    }
}
