//! What opens a gate, and what a report can do to headquarters.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::SignedDuration;
use lumper::fleet::{Cause, Report, State};
use p256::{
    ecdsa::{Signature, SigningKey, signature::Signer},
    pkcs8::DecodePrivateKey,
};
use serde_json::{Value, json};

use super::rig::Paper;
use crate::support::proxy::{Fault, Reply};

#[tokio::test]
async fn only_a_fresh_report_of_this_promotion_by_the_site_itself_opens_the_gate() {
    let fleet = Paper::new();
    let (hq, day) = (&fleet.hq, SignedDuration::from_hours(24));
    let is_closed = |reason: &str| {
        hq.run("promote rest").exits(1).says("the gate of lab is closed");
        assert_eq!(hq.row("a")["reason"].as_str().unwrap_or_default(), reason);
    };
    hq.promote("lab", "v1");
    is_closed("NoReport");
    let first_time = fleet.soaked("a").await;
    hq.promote("lab", "v2");
    fleet.send(first_time.clone()).await;
    is_closed("Behind");
    hq.promote("lab", "v1");
    is_closed("Behind");

    let good = fleet.soaked("a").await;
    hq.put("reports", "a", &good.clone().seal(&fleet.keys[1])).await;
    is_closed("ForgedReport");
    fleet.send(Report { time: good.time + day, ..good.clone() }).await;
    is_closed("WrongClock");
    fleet.send(Report { time: good.time - day, ..good.clone() }).await;
    is_closed("OldReport");
    fleet.send(Report { healthy_for: 599, ..fleet.soaked("a").await }).await;
    is_closed("");
    fleet.send(good).await;
    is_closed("OldReport");

    fleet.send(fleet.soaked("a").await).await;
    fleet.proxy.fail("/reports/manifests/a", Fault::Reply(Reply::status(503)));
    hq.run("promote rest").exits(1).says("ReportUnavailable");
    fleet.proxy.heal();
    hq.run("promote rest store:v2").exits(1).says("is not the release of lab");
    assert_eq!(hq.versions().await, ["v1", "-"]);
    hq.run("promote rest").exits(0).says("rest takes store:v1");
    assert_eq!(hq.versions().await, ["v1", "v1"]);
}

#[tokio::test]
async fn a_malformed_or_huge_report_spoils_only_its_own_row() {
    let fleet = Paper::new();
    fleet.hq.promote("lab", "v1");
    fleet.send(fleet.soaked("a").await).await;
    let deep = format!(r#"{{"annotations": {{"x": {}"#, "[".repeat(10_000));
    for body in [vec![b'x'; 20 << 20], b"\xff\x1b[2J".into(), deep.into(), b"{}".into(), fleet.hq.plan_manifest().await]
    {
        fleet.proxy.fail("/reports/manifests/b", Fault::Reply(Reply::status(200).holding(body)));
        let rows = fleet.hq.status()["sites"].take();
        assert_eq!([&rows[0]["state"], &rows[1]["state"]], ["Ready", "Silent"], "{rows}");
    }
    fleet.hq.run("promote rest").exits(0);
}

#[tokio::test]
async fn a_reports_text_drives_no_terminal_and_breaks_no_metric() {
    const HOSTILE: &str = "\u{1b}[2J\u{9b}\u{202e}\r\"} 1\nlumper_fleet_gate_open{a=\"\\";
    let fleet = Paper::new();
    // The site signs what it likes, with none of Lumper's care.
    let secret = fleet.hq.manifests("add c --label tier=lab")[0]["data"]["report.key"].take();
    let pem = String::from_utf8(BASE64_STANDARD.decode(secret.as_str().unwrap()).unwrap()).unwrap();
    fleet.hq.run("push").exits(0);
    fleet.hq.promote("lab", "v1");
    let mut report = Report { state: State::Failed, lumper: HOSTILE.into(), ..fleet.soaked("c").await };
    let cause = Cause { pallet: Some(HOSTILE.into()), reason: HOSTILE.into(), message: HOSTILE.into() };
    (report.cause, report.failures, report.running) = (Some(cause.clone()), vec![cause], report.release.clone());
    report.running.iter_mut().for_each(|it| (it.name, it.digest) = (HOSTILE.into(), HOSTILE.into()));
    let (payload, mut manifest) =
        (json!(report).to_string(), serde_json::from_slice::<Value>(&report.seal(&fleet.keys[0])).unwrap());
    let message = format!("{}\n{payload}", manifest["artifactType"].as_str().unwrap());
    let signature: Signature = SigningKey::from_pkcs8_pem(&pem).unwrap().sign(message.as_bytes());
    manifest["annotations"] = json!({
        "warehouse.edge.ncr.com/payload": payload, "warehouse.edge.ncr.com/signature": BASE64_STANDARD.encode(signature.to_der()),
    });
    fleet.hq.put("reports", "c", manifest.to_string().as_bytes()).await;

    assert_eq!(fleet.hq.row("c")["state"], "Failed");
    for line in ["status", "status c", "status -o json", "status -o prometheus", "promote rest"] {
        let ran = fleet.hq.run(line);
        let said = ran.out + &ran.err;
        assert!(!said.contains(|it: char| (it.is_control() && it != '\n') || it == '\u{202e}'), "{said:?}");
    }
    let sample = regex_lite::Regex::new(r#"^lumper_fleet_[a-z_]+\{([a-z]+="[^"\\\n]*",?)+\} \d+$"#).unwrap();
    let metrics = fleet.hq.run("status -o prometheus").exits(0).says(r#"ring="lab",state="Failed"} 1"#).out;
    assert!(metrics.lines().all(|line| line.starts_with("# ") || sample.is_match(line)), "{metrics}");
    assert_eq!(metrics.lines().filter(|line| line.starts_with("lumper_fleet_gate_open")).count(), 2);
}
