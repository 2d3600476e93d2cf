//! Apps that each depend on the one before, all created at once.

use std::time::Duration;

use jiff::Timestamp;
use tokio::task::JoinSet;

use crate::{
    Result,
    contender::{
        Contender::{Flux, FluxTuned, Lumper},
        Installer,
    },
    controller::{Controller, Settings},
    stage::Stage,
    table::{Samples, Target, Unit},
    work::{Pallet, Work},
};

pub struct Chains {
    length: usize,
    times: Samples,
}

/// All the runs of Flux with its defaults, which go on at the same time: each waits on timers for minutes.
pub struct Waiting {
    controller: Controller,
    works: Vec<Work>,
    races: JoinSet<Result<Duration>>,
}

pub async fn in_turn(stage: &Stage<'_>) -> Result<Chains> {
    let args = stage.args;
    let mut chains = Chains { length: args.scaled(10), times: Samples::of(Unit::Seconds) };
    for contender in args.interleaved(&args.among(&[FluxTuned, Lumper])) {
        let (installer, first) = Installer::start(stage, contender).await?;
        let work = stage.apps(chains.length, 1).await?.chained();
        chains.times.add_time(contender, installer.install(stage, &work).await?.cost.time);
        if let Installer::Controller(controller) = &installer {
            check_order(stage, controller, &work)?;
        }
        installer.retire(stage, &[&first, &work]).await?;
    }
    Ok(chains)
}

/// A controller that took no notice of dependencies would be the fastest of all.
fn check_order(stage: &Stage<'_>, controller: &Controller, work: &Work) -> Result {
    let requests = stage.requests(&controller.name, Timestamp::MIN)?;
    let writes = |pallet: &Pallet| {
        let namespaces: Vec<_> = pallet.objects.iter().filter_map(|it| it["metadata"]["namespace"].as_str()).collect();
        let inside = requests.iter().filter(|it| it.is_write() && namespaces.contains(&it.namespace.as_str()));
        inside.map(|request| request.received).collect::<Vec<_>>()
    };
    for [earlier, later] in work.pallets.array_windows() {
        match (writes(earlier).into_iter().max(), writes(later).into_iter().min()) {
            (Some(ended), Some(began)) if ended < began => {}
            _ => return Err(controller.blame(format!("{} was not written after {}", later.name, earlier.name))),
        }
    }
    Ok(())
}

impl Chains {
    pub async fn start_flux(&self, stage: &Stage<'_>) -> Result<Waiting> {
        let (controller, settings) = (Controller::start(stage, Flux).await?, Settings::new(stage));
        controller.install(stage, &stage.apps(1, 1).await?, &settings).await?;
        let (mut works, mut races) = (Vec::new(), JoinSet::new());
        for _ in 0..stage.args.runs {
            let work = stage.apps(self.length, 1).await?.chained();
            races.spawn(controller.race(stage, &work, controller.creations(&work, &settings)).await?.run());
            works.push(work);
        }
        Ok(Waiting { controller, works, races })
    }

    pub async fn await_flux(&mut self, stage: &Stage<'_>, Waiting { controller, works, races }: Waiting) -> Result {
        let times = races.join_all().await.into_iter().collect::<Result<Vec<_>>>();
        let times = times.map_err(|error| controller.blame(error))?;
        for work in &works {
            stage.verify(work).await?;
            check_order(stage, &controller, work)?;
        }
        times.into_iter().for_each(|time| self.times.add_time(Flux, time));
        Ok(())
    }

    pub fn print(&self) {
        self.times.print(&format!("A chain of {} dependencies", self.length), &[Target::Faster(30.0, FluxTuned)]);
    }
}
