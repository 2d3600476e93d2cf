use super::*;

#[test]
fn a_mistake_in_the_fleet_is_named_with_its_line_and_its_mend() {
    for (text, words) in [
        ("ring: []", "did you mean `rings`?"),
        ("rings: []", "1 to 20 rings"),
        ("rings: [{name: a}, {name: a}]", "a second ring a"),
        ("rings: [{name: a, soke: 1h}]", "did you mean `soak`?"),
        ("rings: [{name: a, soak: 60}]", "not a duration"),
        ("rings: [{name: a, percent: 150}]", "0 to 100"),
        ("rings: [{name: a, selector: {tier: lab}}]", "as in tier=lab"),
        ("rings: [{name: a, selector: 'tier: lab'}]", "as in tier=lab"),
        ("rings: [{name: a, gate: {ready: 0.95}}]", "such as 95%"),
        ("rings: [{name: a, gate: 95%}]", "the keys are ready, failed"),
        ("rings: [{name: a, hold: 'yes'}]", "unquoted"),
        ("rings: [{name: a, window: {cron: '0 2 * * *'}}]", "`duration` is missing"),
        ("rings: [{name: a, window: {cron: '0 2 * * *', duration: 1h, timeZone: Berlin}}]", "Europe/Berlin"),
        ("heartbeat: 24h", "at most 8h"),
        ("shipment: {prnue: true}", "did you mean `prune`?"),
        ("shipment: {prune: 'true'}", "no quotes"),
        ("shipment: {timeout: '5'}", "not a duration"),
        ("shipment: {pallets: []}", "under `dependsOn`"),
        ("shipment: {window: {}}", "give it to a ring"),
        ("shipment: {unpack: {capabilities: [a]}}", "add `runtime: true`"),
        ("name: other", "repeated"),
    ] {
        let read = read_fleet(&Place::file(FLEET_FILE), format!("name: a\nrepo: r.test/a\n{text}").as_bytes());
        let problem = read.err().unwrap_or_else(|| panic!("{text} is taken")).to_string();
        assert!(problem.starts_with("fleet.yaml:3: ") && problem.contains(words), "{problem}");
    }
    assert!(read_fleet(&Place::file(FLEET_FILE), b"name: a\nrepo: stores\nrings: [{name: a}]").is_err());
}

#[test]
fn a_mistake_in_a_site_is_named_with_its_line_and_its_mend() {
    for (text, words) in [
        ("timezone: UTC", "did you mean `timeZone`?"),
        ("labels: {tier: a b}", "not a label's value"),
        ("parameters: {store-id: 1}", "cannot name a parameter"),
        ("parameters: {id: }", "has no value"),
        ("images: [{name: a, newTag: 1.10}]", "quote it"),
        ("patches: [{patch: a, target: {knid: Pod}}]", "did you mean `kind`?"),
        ("reportKeys: [abc]", "not a P-256 public key"),
        ("ageRecipients: [AGE-SECRET-KEY-1]", "starts with age1"),
    ] {
        let problem =
            read_site(&Place::file("a.yaml"), format!("hold: false\n{text}").as_bytes()).unwrap_err().to_string();
        assert!(
            problem.starts_with("a.yaml:2: ") && problem.contains(words) && !problem.contains("SECRET"),
            "{problem}"
        );
    }
}

#[test]
fn what_looks_like_a_number_or_a_boolean_keeps_its_spelling_also_when_written() {
    let place = Place::file("a.yaml");
    let site = read_site(&place, b"labels: {country: NO}\nparameters: {id: 0042, n: 1.10}").unwrap();
    assert_eq!([&site.labels["country"], &site.parameters["id"], &site.parameters["n"]], ["NO", "0042", "1.10"]);
    assert_eq!(read_site(&place, crate::manifest::to_yaml(&site).as_bytes()).unwrap(), site);
}

#[test]
fn a_field_is_replaced_and_the_comments_stay() {
    let edit = |text| with_field(&Place::file("a.yaml"), text, "keys", &["new"]);
    let edited = edit("# top\nkeys:\n- old\n# why\nhold: true # until May\n").unwrap();
    assert!(
        edited.starts_with("# top\n# why\nhold: true # until May\nkeys:\n") && !edited.contains("old\n"),
        "{edited}"
    );
    assert!(edit("").is_ok() && edit("{keys: [old]}").is_err());
}
