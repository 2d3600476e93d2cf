//! Apps that each depend on the one before, all created at once.

use std::time::Duration;

use tokio::task::JoinSet;

use crate::{
    Result,
    contender::{
        Contender::{self, Flux, FluxTuned, Lumper},
        Installer,
    },
    controller::{Controller, Settings},
    stage::Stage,
    table::{Samples, Target, Unit},
    work::Work,
};

pub struct Chains {
    length: usize,
    times: Samples,
    running: Vec<Running>,
}

/// All the runs of one Flux, which go on at the same time.
struct Running {
    controller: Controller,
    works: Vec<Work>,
    races: JoinSet<Result<Duration>>,
}

pub async fn with_lumper(stage: &Stage<'_>) -> Result<Chains> {
    let mut chains = Chains { length: stage.args.scaled(10), times: Samples::of(Unit::Seconds), running: Vec::new() };
    let (installer, first) = Installer::start(stage, Lumper).await?;
    let mut works = vec![first];
    for _ in 0..stage.args.runs {
        let work = stage.apps(chains.length, 1).await?.chained();
        chains.times.add_time(Lumper, installer.install(stage, &work).await?.time);
        works.push(work);
    }
    installer.retire(stage, &works.iter().collect::<Vec<_>>()).await?;
    Ok(chains)
}

impl Chains {
    pub async fn start_flux(&mut self, stage: &Stage<'_>) -> Result {
        for contender in stage.args.among(&[Flux, FluxTuned]) {
            let (controller, settings) = (Controller::start(stage, contender).await?, Settings::new(stage));
            controller.install(stage, &stage.apps(1, 1).await?, &settings).await?;
            let (mut works, mut races) = (Vec::new(), JoinSet::new());
            for _ in 0..stage.args.runs {
                let work = stage.apps(self.length, 1).await?.chained();
                races.spawn(controller.race(stage, &work, controller.creations(&work, &settings)).await?.run());
                works.push(work);
            }
            self.running.push(Running { controller, works, races });
        }
        Ok(())
    }

    /// Waits for this Flux's chains, if it has any, and stops it.
    pub async fn finish(&mut self, stage: &Stage<'_>, contender: Contender) -> Result {
        let running = self.running.extract_if(.., |it| it.controller.contender == contender).next();
        let Some(Running { controller, works, races }) = running else { return Ok(()) };
        let times = races.join_all().await.into_iter().collect::<Result<Vec<_>>>();
        let times = times.map_err(|error| controller.blame(error))?;
        for work in &works {
            stage.verify(work).await?;
        }
        times.into_iter().for_each(|time| self.times.add_time(contender, time));
        Ok(())
    }

    pub fn print(&self) {
        self.times.print(&format!("A chain of {} dependencies", self.length), &[Target::Faster(30.0, FluxTuned)]);
    }
}
