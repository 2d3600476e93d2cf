//! `lumper status`: a table of Shipments and their pallets.

use std::{collections::BTreeSet, process::ExitCode};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    Outcome,
    connect::Connection,
    follow::{LEASE_POLL, Mirror, verdict},
    leadership::{self, Leadership},
    named::{self, Named},
    output::{self, Format, Tone},
    table::Table,
};
use crate::{
    api::{
        ConditionStatus, ConditionType, Custom, Edition, PalletSpec, Reason, Shipment, Site, SiteSpec, Spec, Status,
        UnpackedPallet, collection,
    },
    cluster::{Client, Request, list},
    plan::{Class, shorten},
    server::ApiError,
};

/// In place of a state that nobody keeps up.
const NO_CONTROLLER: &str = "NoController";

#[derive(clap::Args)]
pub struct Args {
    /// A Shipment or an UnpackedPallet [default: all]
    name: Option<String>,
    /// Go on printing each row that changes
    #[arg(long, short)]
    watch: bool,
    /// Exit with 1 unless there is at least one row, and all are Ready
    #[arg(long, conflicts_with = "watch")]
    check: bool,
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
    #[serde(flatten)]
    edition: Edition,
    #[serde(skip_serializing_if = "Option::is_none")]
    probation_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_window: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Timestamp>,
    /// An update waits for a window or a hold.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    waiting: bool,
    /// What is amiss although it may be Ready.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Why no controller serves it.
    #[serde(skip)]
    absence: Option<String>,
}

impl Row {
    pub fn of_shipment(shipment: &Shipment, leadership: &Leadership) -> Self {
        Self::new(shipment, shipment.spec.suspend).unless(leadership.absence(shipment))
    }

    pub fn of_pallet(pallet: &UnpackedPallet, leadership: &Leadership) -> Self {
        let digest = pallet.status.short_digest.as_deref().map(|digest| shorten(digest, 12));
        let mut row = Self::new(pallet, pallet.spec.suspend).unless(leadership.absence(pallet));
        let of_render = |warning| shorten(&format!("{}: {warning}", Reason::RenderWarning), usize::MAX);
        row.warnings.extend(pallet.status.warnings.iter().map(of_render));
        let (edition, probation_until) =
            (pallet.status.edition.clone(), pallet.status.probation.as_ref().map(|it| it.until));
        Self { shipment: pallet.shipment().map(String::from), digest, edition, probation_until, ..row }
    }

    fn new<S: Spec>(object: &Custom<S>, suspended: bool) -> Self {
        let ready = verdict(object);
        let waiting = object.conditions().holds(ConditionType::Waiting, object.generation());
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
            edition: Edition::default(),
            probation_until: None,
            next_window: object.status.summary().next_window.filter(|_| waiting),
            waiting,
            since: ready.map(|ready| ready.last_transition_time),
            warnings: warnings.collect(),
            absence: None,
        }
    }

    fn unless(self, absence: Option<String>) -> Self {
        if absence.is_none() {
            return self;
        }
        let message = if self.since.is_some() { format!("last reported: {}", self.message) } else { self.message };
        Self { ready: false, reason: NO_CONTROLLER.into(), message, since: None, absence, ..self }
    }

    pub fn state(&self) -> String {
        let only_waits = Reason::parse(&self.reason).is_some_and(Reason::is_wait);
        let state = match (self.ready, only_waits) {
            (true, _) => "Ready",
            (false, true) => "Waiting",
            (false, false) => &self.reason,
        };
        let waits = if self.waiting && !only_waits { ",Waiting" } else { "" };
        let also = if self.suspended && self.reason != Reason::Suspended.as_str() { ",Suspended" } else { "" };
        let trial = if self.probation_until.is_some() { ",Probation" } else { "" };
        format!("{state}{trial}{waits}{also}")
    }

    pub fn tone(&self) -> Tone {
        match Reason::parse(&self.reason).map_or(Class::Waiting, Class::of) {
            _ if self.absence.is_some() => Tone::Bad,
            Class::Ready if !self.suspended && self.warnings.is_empty() => Tone::Good,
            Class::Ready | Class::Waiting => Tone::Busy,
            Class::Failed | Class::Stalled => Tone::Bad,
        }
    }

    fn cells(&self, now: Timestamp) -> [String; 7] {
        let name = match (self.kind, &self.shipment) {
            (PalletSpec::KIND, Some(_)) => format!("  pallet/{}", self.name),
            (PalletSpec::KIND, None) => format!("pallet/{}", self.name),
            (kind, _) => format!("{}/{}", kind.to_lowercase(), self.name),
        };
        let age = self.since.map(|since| match now.duration_since(since).as_secs().max(0) {
            seconds @ ..120 => format!("{seconds}s"),
            seconds @ ..7200 => format!("{}m", seconds / 60),
            seconds @ ..172_800 => format!("{}h", seconds / 3600),
            seconds => format!("{}d", seconds / 86_400),
        });
        let [digest, age] = [self.digest.clone(), age].map(|cell| cell.unwrap_or("-".into()));
        let message = [std::slice::from_ref(&self.message), &self.warnings[..]].concat().join(". ");
        let [version, tag] = edition_cells(&self.edition);
        [name, self.tone().paint(self.state()), version, tag, digest, age, message]
    }
}

pub fn edition_cells(edition: &Edition) -> [String; 2] {
    [&edition.version, &edition.tag].map(|cell| cell.as_deref().map_or("-".into(), |text| shorten(text, 128)))
}

/// A Shipment's children, dependencies first; those that it is removing come last.
pub fn children<'a>(shipment: &Shipment, pallets: &'a [UnpackedPallet]) -> Vec<&'a UnpackedPallet> {
    let mut children: Vec<_> = pallets.iter().filter(|pallet| pallet.shipment() == Some(shipment.name())).collect();
    let listed = &shipment.status.pallets;
    children.sort_by_key(|pallet| listed.iter().position(|child| child.name == pallet.name()).unwrap_or(usize::MAX));
    children
}

fn rows(shipments: &[Shipment], pallets: &[UnpackedPallet], only: Option<&Named>, leadership: &Leadership) -> Vec<Row> {
    let (mut rows, of_pallet) = (Vec::new(), |pallet| Row::of_pallet(pallet, leadership));
    for shipment in shipments {
        rows.push(Row::of_shipment(shipment, leadership));
        rows.extend(children(shipment, pallets).into_iter().map(of_pallet));
    }
    let alone = |pallet: &&UnpackedPallet| !shipments.iter().any(|it| Some(it.name()) == pallet.shipment());
    rows.extend(pallets.iter().filter(alone).map(of_pallet));
    rows.retain(|row| match only {
        Some(Named::Shipment(it)) if row.kind == PalletSpec::KIND => row.shipment.as_deref() == Some(it.name()),
        Some(Named::Shipment(it)) => row.name == it.name(),
        Some(Named::Pallet(it)) => row.kind == PalletSpec::KIND && row.name == it.name(),
        None => true,
    });
    rows
}

/// A cluster may lack their CRD, and a user the right to list them.
async fn sites(client: &Client) -> Result<Vec<Site>, ApiError> {
    match list::all(client, Request::get(collection::<SiteSpec>())).await {
        Err(error) if error.is_unserved() || error.code() == Some(403) => Ok(Vec::new()),
        listed => listed,
    }
}

fn text(table: &mut Table, rows: &[Row]) -> String {
    let now = Timestamp::now();
    let heading =
        table.is_new().then(|| ["NAME", "STATE", "VERSION", "TAG", "DIGEST", "SINCE", "MESSAGE"].map(String::from));
    let cells: Vec<_> = heading.into_iter().chain(rows.iter().map(|row| row.cells(now))).collect();
    table.wrapped(&cells)
}

/// Says once what the rows that have no controller have in common.
fn explain(rows: &[Row]) {
    let absences: BTreeSet<_> = rows.iter().filter_map(|row| row.absence.as_deref()).collect();
    absences.into_iter().for_each(|absence| output::note(output::wrap(&leadership::warning(absence))));
}

pub async fn run(args: Args) -> Outcome {
    let cluster = args.connection.cluster().await?;
    let client = &cluster.client;
    let only = match &args.name {
        Some(name) => Some(Named::require(client, name).await?),
        None => None,
    };
    let (mut table, mut leadership) = (Table::for_screen(), Leadership::read(&cluster).await?);
    if !args.watch {
        let (shipments, pallets) = futures::try_join!(named::all(client), named::all(client))?;
        let mut rows = rows(&shipments, &pallets, only.as_ref(), &leadership);
        if only.is_none() {
            rows.splice(
                ..0,
                sites(client).await?.iter().map(|site| Row::new(site, false).unless(leadership.absence(site))),
            );
        }
        let passes = !args.check || (!rows.is_empty() && rows.iter().all(|row| row.ready));
        let code = if passes { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        if rows.is_empty() && args.output == Format::Text {
            output::note("There are no Shipments or UnpackedPallets. `lumper ship REF` creates one.");
            leadership::warn_if_absent(&cluster, &Shipment::default()).await?;
            return Ok(code);
        }
        let code = output::conclude(args.output.show(&rows, |rows| text(&mut table, rows)), code)?;
        explain(&rows);
        return Ok(code);
    }

    let (mut parents, mut children) = (Mirror::new(client, None), Mirror::new(client, None));
    let (mut shipments, mut pallets) = futures::try_join!(parents.next(), children.next())?;
    let (mut shown, mut polls) = (Vec::<Row>::new(), tokio::time::interval(LEASE_POLL));
    polls.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let now = rows(&shipments, &pallets, only.as_ref(), &leadership);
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
        explain(&news);
        shown = now;
        tokio::select! {
            changed = parents.next() => shipments = changed?,
            changed = children.next() => pallets = changed?,
            _ = polls.tick() => match Leadership::read(&cluster).await {
                Err(error) if error.is_transient() => {}
                read => leadership = read?,
            },
        }
    }
}
