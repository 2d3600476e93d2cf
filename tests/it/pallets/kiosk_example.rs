//! The example with overlays, a chart and an encrypted Secret.

use serde_json::json;

use super::{in_repository, rendered, run};
use crate::support::{shop, tool};

#[tokio::test]
async fn the_kiosk_ships_with_its_chart_its_secret_and_a_site_s_patch() {
    tool("helm");
    let (shop, dir) = (shop().await, in_repository("examples/kiosk"));
    assert_eq!(rendered(&dir, "staging").len(), 5);
    run("lumper", &dir, &format!("push production {}/kiosk:v1", shop.repo));
    let key = format!("--from-file={}", dir.join("example.agekey").display());
    shop.kubectl(&["create", "secret", "generic", "keys", "--namespace", &shop.name, &key]);
    let entry = json!({"name": "kiosk", "tag": "v1", "decryption": {"secretRef": {"name": "keys"}}, "targetNamespace": shop.name});
    shop.shipment("store", json!({"pallets": [entry]})).await.ready().await;
    let patch = dir.join("more-memory.yaml");
    shop.run(&format!("ship @repo@/kiosk:v1 --name @shop@-store --patch {}", patch.display())).exits(0);

    assert_eq!(shop.get("Secret/payments").await["data"]["API_KEY"], "bm90LWEtcmVhbC1rZXk=");
    for (name, limit) in [("kiosk", "256Mi"), ("queue", "128Mi")] {
        let pod = &shop.get(&format!("Deployment/{name}")).await["spec"]["template"]["spec"];
        assert_eq!(pod["containers"][0]["resources"]["limits"]["memory"], limit);
    }
}
