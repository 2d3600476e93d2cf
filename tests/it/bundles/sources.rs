//! Proxies that refuse, and mirrors that have only a part.

use lumper::api::Digest;

use super::{Rig, noise};
use crate::support::{
    cosign::{Format, Signer},
    proxy::{Fault, Proxy, Reply},
};

fn page(status: u16) -> Fault {
    Fault::Reply(Reply::status(status).with("content-type", "text/html").saying("<p>Request blocked"))
}

#[tokio::test]
async fn only_a_registry_can_say_that_there_is_no_signature() {
    let rig = Rig::stocked(&[&noise(10)]).await;
    for (part, status) in [(".sig", 403), (".sig", 404), (".sig", 200), ("/referrers/", 403), ("/referrers/", 200)] {
        rig.origin.heal();
        rig.origin.fail(part, page(status));
        rig.create("shop:v1", "").exits(1).says("not a registry's");
    }
    rig.origin.fail("/referrers/", page(404));
    rig.origin.fail("manifests/sha256-", Fault::Reply(Reply::status(403).saying(r#"{"errors": []}"#)));
    rig.create("shop:v1", "").exits(0);
}

#[tokio::test]
async fn a_mirror_is_passed_over_for_whatever_it_lacks() {
    let layer = noise(3000);
    let rig = Rig::stocked(&[&layer]).await;
    // The mirror has the content, from before it was signed.
    rig.create("shop:v1", "").exits(0);
    rig.load().exits(0);
    let web = rig.digest_of("@origin@/team/web:v1").unwrap();
    for format in [Format::Bundle, Format::Legacy] {
        Signer::generate().sign(rig.fill(&format!("@origin@/team/web@{web}")), format);
    }
    rig.create("shop:v1", "").exits(0).says("with signatures");
    let (whole, mirror, blob) = (rig.members(), Proxy::to(rig.site.host()), Digest::of(&layer).to_string());
    let create = || rig.create("shop:v1", &format!("--mirror @origin@={}", mirror.host()));

    rig.origin.take_requests();
    create().exits(0);
    assert!(rig.members() == whole && rig.origin.count("GET", &blob) == 0);
    let absent = Fault::Reply(Reply::status(404));
    for (part, fault) in [("", page(200)), (".sig", page(403)), (&blob, absent.clone()), (&blob, Fault::Corrupt)] {
        mirror.fail(part, fault);
        create().exits(0);
        assert!(rig.members() == whole, "{part}");
        mirror.heal();
    }

    rig.origin.go_down();
    create().exits(0).says("team/web:v1 has only its mirror's signatures");
    mirror.fail(&blob, absent);
    create().exits(1).says("the connection broke (mirror ");
    mirror.fail(".sig", page(403));
    create().exits(1).says("not a registry's");
}
