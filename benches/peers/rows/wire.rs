//! What passes between an idle controller and a real registry with TLS, its token server included.

use std::time::Duration;

use lumper::{
    pallet::{self, Limits},
    registry::{Cache, Login, Options, Registry},
};

use crate::{
    Result,
    contender::Contender::{Flux, Lumper},
    controller::{Controller, Settings},
    stage::Stage,
    support::{distribution::Distribution, meter::Meter},
    table::{Samples, Target, Unit},
    work::Work,
};

/// A controller has a round each interval, give or take a tenth, so the mean of several is taken. Tokens last as long,
/// so that each is renewed once while the meters run.
const ROUNDS: u32 = 10;

/// A controller, and a registry that serves it alone.
struct Site {
    controller: Controller,
    meters: Vec<Meter>,
    _registry: Distribution,
}

pub async fn measure(stage: &Stage<'_>) -> Result {
    let args = stage.args;
    let (tags, interval) = (30, Duration::from_secs(args.scaled(60) as u64));
    let cases = [(tags, false, 13.0), (tags, true, 34.5), (1, true, 4000.0 / (24.0 * 60.0))];
    let mut sites = Vec::new();
    for (tags, has_tokens, _) in cases {
        for contender in args.among(&[Lumper, Flux]) {
            let (registry, tokens) = if has_tokens {
                let (registry, meter) = Distribution::with_metered_tokens((interval * ROUNDS).as_secs().try_into()?);
                (registry, Some(meter))
            } else {
                (Distribution::with_tls(true), None)
            };
            let (meter, work) = (Meter::before(registry.host()), publish(stage, &registry, tags).await?);
            let controller =
                Controller::start_with(stage, contender, &[("SSL_CERT_FILE", &registry.ca_file())]).await?;
            let settings = Settings { registry: format!("{}/public", meter.host()), interval, ..Settings::new(stage) };
            controller.install(stage, &work, &settings).await?;
            sites.push(Site { controller, meters: tokens.into_iter().chain([meter]).collect(), _registry: registry });
        }
    }

    tokio::time::sleep(interval).await;
    sites.iter().flat_map(|site| &site.meters).for_each(|meter| _ = meter.take());
    tokio::time::sleep(interval * ROUNDS).await;
    for ((tags, has_tokens, most), sites) in cases.into_iter().zip(sites.chunks(sites.len() / cases.len())) {
        let (mut bytes, mut connections) = (Samples::of(Unit::Kilobytes), Samples::of(Unit::Requests));
        for Site { controller, meters, .. } in sites {
            let readings = Vec::from_iter(meters.iter().map(Meter::take));
            let mean = |total: usize| total as f64 / f64::from(ROUNDS);
            let sent = mean(readings.iter().map(|it| it.bytes).sum());
            // A controller that had stopped looking would be the cheapest of all.
            if sent < 50.0 * tags as f64 {
                return Err(controller.blame(format!("it exchanged only {sent} bytes an interval")));
            }
            bytes.add(controller.contender, sent / 1000.0);
            connections.add(controller.contender, mean(readings.iter().map(|it| it.connections).sum()));
        }
        let login = if has_tokens { "tokens" } else { "no login" };
        bytes.print(&format!("On the wire in an idle interval, with {login}; tags: {tags}"), &[Target::AtMost(most)]);
        connections.print("… new connections", &[Target::AtMost(0.0)]);
    }
    Ok(())
}

/// Pallets that anyone may read, each in a repository of its own.
async fn publish(stage: &Stage<'_>, registry: &Distribution, pallets: usize) -> Result<Work> {
    let options = Options { ca_file: Some(registry.ca_file()), ..Options::default() };
    let client = Registry::new(&options, Cache::temporary()?, Limits::default())?;
    let login = Login::from_docker_config("benchmark", registry.docker_config().to_string().as_bytes())?;
    let (mut work, root) = (Work::of_apps(stage.name(), pallets, 1), stage.folder()?);
    for pallet in &mut work.pallets {
        // Flux applies every object in each interval, which here would only keep the server busy.
        pallet.objects.retain(|object| object["kind"] == "Namespace");
        let folder = root.join(&pallet.name);
        pallet.write(&folder)?;
        let reference = format!("{}/public/pallets/{}:{}", registry.host(), pallet.name, pallet.tag).parse()?;
        pallet.digest = client.push(&reference, &pallet::pack(&folder, &Limits::default())?, &login).await?.to_string();
    }
    Ok(work)
}
