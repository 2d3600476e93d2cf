//! Watching Shipments and UnpackedPallets, and following one until its outcome is known.

use std::{
    collections::{BTreeMap, HashMap},
    process::ExitCode,
    time::Duration,
};

use serde_json::json;
use tokio::sync::watch;

use super::{
    Failure, Outcome, named,
    output::{self, Tone},
    steps::Steps,
};
use crate::{
    api::{Condition, ConditionStatus, ConditionType, Custom, Reason, Spec, collection, parse_duration},
    cluster::{Change, Client, Follow, Task, decode, escape},
    plan::{Class, shorten},
    server::{ApiError, Head},
};

/// A controller writes some status well within this.
const SILENCE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Patience {
    /// Stop waiting after this long; the controller goes on regardless
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    pub timeout: Duration,
    /// Do not wait for the outcome
    #[arg(long)]
    pub no_wait: bool,
}

impl Patience {
    pub async fn follow<S: Spec>(&self, client: &Client, name: &str) -> Outcome {
        if self.no_wait { Ok(ExitCode::SUCCESS) } else { outcome::<S>(client, name, Some(self.timeout)).await }
    }
}

type Listing<S> = Result<Vec<Custom<S>>, ApiError>;

/// The objects of one kind, as they change.
pub struct Mirror<S: Spec> {
    latest: watch::Receiver<Listing<S>>,
    _watch: Task,
}

impl<S: Spec> Mirror<S> {
    pub fn new(client: &Client, only: Option<&str>) -> Self {
        let query = only.map(|name| format!("?fieldSelector={}", escape(&format!("metadata.name={name}"))));
        let collection = collection::<S>() + &query.unwrap_or_default();
        let follow = Follow { client: client.clone(), collection, selector: String::new(), whole: true };
        let (publish, latest) = watch::channel(Ok(Vec::new()));
        let task = Task::spawn(async move {
            let (mut objects, mut listed, mut reached) = (BTreeMap::<String, Custom<S>>::new(), false, false);
            let sink = |change: Change| {
                match change {
                    Change::Listing => (objects, listed) = (BTreeMap::new(), false),
                    Change::Listed => (listed, reached) = (true, true),
                    Change::Put(json) => objects.extend(decode::<Custom<S>>(json).map(|it| (it.name().to_owned(), it))),
                    Change::Removed(json) => {
                        drop(objects.remove(&decode::<Head>(json).unwrap_or_default().metadata.name))
                    }
                    Change::Following => return,
                    Change::Failing(error) if reached && error.is_transient() => {}
                    Change::Failing(error) => drop(publish.send_replace(Err(error.clone()))),
                }
                if listed {
                    drop(publish.send_replace(Ok(objects.values().cloned().collect())));
                }
            };
            let error = follow.run(sink, || std::future::ready(true)).await;
            drop(publish.send_replace(Err(error)));
        });
        Self { latest, _watch: task }
    }

    /// Returns once they are first listed, and then at each change.
    pub async fn next(&mut self) -> Result<Vec<Custom<S>>, Failure> {
        self.latest.changed().await?;
        self.latest.borrow_and_update().clone().map_err(named::explain)
    }
}

/// The Ready condition, if it speaks of the present spec and of every request for a pass.
pub fn verdict<S: Spec>(object: &Custom<S>) -> Option<&Condition> {
    let current = |ready: &&Condition| ready.observed_generation == Some(object.generation());
    object
        .conditions()
        .get(ConditionType::Ready)
        .filter(current)
        .filter(|_| object.open_request(&object.status).is_none())
}

/// Reports each pallet's state as it changes. Succeeds if the object becomes Ready with what its registry has now.
pub async fn outcome<S: Spec>(client: &Client, name: &str, patience: Option<Duration>) -> Outcome {
    let (steps, mut last) = (Steps::new(), None);
    let followed =
        tokio::time::timeout(patience.unwrap_or(Duration::MAX), settle::<S>(client, name, &steps, &mut last));
    let followed = followed.await;
    steps.finish();
    let (object, ready) = followed.map_err(|_| {
        let waited = humantime::format_duration(patience.unwrap_or_default());
        let state = last.unwrap_or_else(|| "no controller has answered".into());
        format!("{} {name} has not settled within {waited}: {state}\n  help: see `lumper tree {name}`", S::KIND)
    })??;

    let subject = format!("{} {name}", S::KIND);
    let message = shorten(&ready.message, usize::MAX);
    if ready.status != ConditionStatus::True {
        let line = format!("{subject} is {}: {message}", Tone::Bad.paint(&ready.reason));
        return Ok(output::conclude(line, ExitCode::FAILURE)?);
    }
    output::print(format_args!("{subject} is {}: {message}", Tone::Good.paint("Ready")))?;
    match object
        .conditions()
        .get(ConditionType::SourceAvailable)
        .filter(|source| source.status == ConditionStatus::False)
    {
        Some(source) => {
            Err(format!("that is its last known revision: {}", shorten(&source.message, usize::MAX)).into())
        }
        None => Ok(ExitCode::SUCCESS),
    }
}

async fn settle<S: Spec>(
    client: &Client,
    name: &str,
    steps: &Steps,
    last: &mut Option<String>,
) -> Result<(Custom<S>, Condition), Failure> {
    let (mut mirror, mut shown, mut hinted) = (Mirror::<S>::new(client, Some(name)), HashMap::new(), false);
    loop {
        let Ok(objects) = tokio::time::timeout(SILENCE, mirror.next()).await else {
            if last.is_none() && !std::mem::replace(&mut hinted, true) {
                steps.note("No controller has answered yet. Is one running? See `kubectl -n lumper-system get pods`.");
            }
            continue;
        };
        let object = objects?.pop().ok_or_else(|| format!("{} {name} has been deleted", S::KIND))?;
        let Some(ready) = verdict(&object).cloned() else { continue };
        for child in json!(object.status)["pallets"].as_array().into_iter().flatten() {
            let [name, state] = ["name", "state"].map(|key| shorten(child[key].as_str().unwrap_or_default(), 253));
            if shown.insert(name.clone(), state.clone()).as_ref() != Some(&state) {
                steps.note(format_args!("  {name}: {state}"));
            }
        }
        let reason = Reason::parse(&ready.reason);
        if reason.is_none_or(|reason| Class::of(reason) != Class::Waiting || reason == Reason::Suspended) {
            return Ok((object, ready));
        }
        steps.detail(last.insert(shorten(&ready.message, usize::MAX)));
    }
}
