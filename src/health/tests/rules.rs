use std::time::{Duration, Instant};

use super::*;
use crate::api::HealthRule;

fn rule(current: &str) -> HealthRule {
    HealthRule { api_version: "example.com/v1".into(), kind: "Safe".into(), current: current.into(), ..<_>::default() }
}

fn judge(rule: HealthRule, object: &Value) -> String {
    let rules = Rules::compile(&[rule]).unwrap_or_else(|error| panic!("{error}"));
    verdict(rules.find("example.com", "Safe").unwrap().assess(object))
        .replace(" of the health rule for Safe.example.com", "")
}

fn refusal(rule: HealthRule) -> String {
    Rules::compile(&[rule]).unwrap_err().to_string()
}

#[test]
fn in_progress_is_asked_first_then_failed_then_current() {
    let rule = HealthRule { in_progress: Some("spec.a".into()), failed: Some("spec.b".into()), ..rule("spec.c") };
    for (spec, expected) in [
        (json!({"a": true}), "waiting: `inProgress` is true"),
        (json!({"a": false, "b": true}), "failed: `failed` is true"),
        (json!({"a": false, "b": false, "c": true}), "ready"),
        (json!({"a": false, "b": false, "c": false}), "waiting: `current` is false"),
        (json!({"a": false, "c": true}), "waiting: `failed` has no answer: the object has no `b`"),
    ] {
        assert_eq!(judge(rule.clone(), &json!({"spec": spec})), expected);
    }
}

#[test]
fn a_status_of_another_generation_or_a_deletion_comes_before_the_rule() {
    let at = |observed: Value| {
        judge(rule("true"), &json!({"metadata": {"generation": 2}, "status": {"observedGeneration": observed}}))
    };
    assert_eq!(at(json!(1)), "waiting: its controller has seen generation 1, and not yet 2");
    assert_eq!(at(json!(3)), "waiting: its status is for generation 3, and it is at 2");
    assert_eq!([at(json!(2)), at(json!("1")), at(json!(null))], ["ready"; 3]);
    assert_eq!(judge(rule("true"), &json!({"metadata": {"deletionTimestamp": "now"}})), "waiting: being deleted");
}

#[test]
fn a_message_names_the_rule_and_carries_what_the_operator_says() {
    let mut status = conditions(&[("Paused", "False"), ("Synced", "False"), ("Ready", "True")]);
    (status["phase"], status["message"]) = (json!("Stuck"), json!("no disk"));
    let rules = Rules::compile(&[rule("status.phase == 'Open'")]).unwrap();
    assert_eq!(
        verdict(rules.find("example.com", "Safe").unwrap().assess(&json!({"status": status}))),
        "waiting: `current` of the health rule for Safe.example.com is false: phase is Stuck: no disk; Synced is False: Why: so"
    );
}

#[test]
fn what_flux_offers_can_be_used() {
    let mut status = conditions(&[("Ready", "True"), ("Synced", "False")]);
    (status["replicas"], status["since"]) = (json!(2), json!("2026-01-01T00:10:00Z"));
    let object = json!({"kind": "Safe", "data": {"a.b": "aGk=", "none": null}, "status": status});
    for expression in [
        "status.conditions.filter(c, c.type == 'Ready').all(c, c.status == 'True')",
        "status.conditions.exists_one(c, c.status == 'False') && !status.conditions.exists(c, c.type == 'Gone')",
        "status.conditions.map(c, c.type.lowerAscii()).join(',') == 'ready,synced'",
        "status.conditions.map(c, c.status == 'True', c.type) == ['Ready']",
        "has(status.replicas) && !has(status.phase) && kind == 'Safe' && data.none == null",
        "status.?phase.orValue('') == '' && status.?a.b.c.orValue(1) == 1 && data[?'a.b'].hasValue()",
        "status.?replicas.optMap(n, n + 1).value() == 3 && [?status.?phase] == [] && optional.of(1).hasValue()",
        "status.replicas == 2.0 && status.replicas > 1.5 && status.replicas - 1 == 1 && status.replicas in [2]",
        "status.missing == 1 || true",
        "[0, 1].exists(n, 1 / n == 1)",
        "'a-b'.split('-')[1].upperAscii().replace('B', ' c ').trim().indexOf('c') == 0",
        "'%s/%d'.format([kind, 2]) == 'Safe/2' && strings.quote('a').size() == 3",
        "sets.contains(['a', 'b'], ['a']) && !sets.intersects([1], [2])",
        "string(base64.decode(data['a.b'])) == 'hi' && type(kind) == string && {'a': 1}.a == 1",
        r"kind.matches('^S\\w{3}$') && !matches(kind, '^a')",
        "timestamp(status.since) - timestamp('2026-01-01T00:00:00Z') == duration('9m60s')",
        "timestamp(status.since) > timestamp('0001-01-01T00:00:00Z')",
    ] {
        assert_eq!(judge(rule(expression), &object), "ready", "{expression}");
    }
}

#[test]
fn a_rule_with_no_answer_says_why_and_quotes_no_value() {
    let object = json!({"data": {"password": "hunter2", "list": []}});
    for (expression, cause) in [
        ("status.ready", "the object has no `status`"),
        ("data[data.password] == 1", "the object lacks a key that it works out"),
        ("data.password", "it gives a value of type string, and must give true or false"),
        ("int(data.password) > 0", "`int` cannot use what it was given"),
        ("data.password.matches(data.password + '(')", "`matches` cannot use what it was given"),
        ("data.password - 1 > 0", "it applies `sub` to string and int"),
        ("data.list[0]", "an index is beyond the end of its list"),
        ("1 / size(data.list) > 0", "it divides by zero"),
    ] {
        assert_eq!(judge(rule(expression), &object), format!("waiting: `current` has no answer: {cause}"));
    }
}

#[test]
fn a_rule_is_found_by_group_and_kind_and_one_with_no_kind_serves_its_group() {
    let group = HealthRule { api_version: "example.com/v2".into(), kind: String::new(), ..rule("true") };
    let rules = Rules::compile(&[group, rule("true")]).unwrap();
    let version = |group, kind| rules.find(group, kind).map(|rule| rule.version());
    assert_eq!([version("example.com", "Safe"), version("example.com", "Box")], [Some("v1"), Some("v2")]);
    assert_eq!(version("example.org", "Safe"), None);

    let again = HealthRule { api_version: "example.com/v2".into(), ..rule("true") };
    let error = Rules::compile(&[rule("true"), again]).unwrap_err();
    assert_eq!((error.index, error.field()), (1, "kind"));
    assert!(error.to_string().contains("there is one already"), "{error}");
}

#[test]
fn a_rule_that_does_not_compile_gives_its_field_and_position() {
    let failed = HealthRule { failed: Some("true &&\n  status.phase = 'x'".into()), ..rule("true") };
    for (rule, expected) in [
        (failed, "the health rule for Safe.example.com: `failed`, at 2:16: "),
        (rule("status.phase =="), "`current`, at 1:16: mismatched input at the end"),
        (rule("'é' == 'é' &&\n kind.startWith('a')"), "`current`, at 2:16: there is no function `startWith`"),
        (rule("has(status)"), "`current`, at 1:5: invalid argument to has() macro"),
        (rule("Safe{a: 1}"), "there are no message types"),
        (rule(" "), "`current`, at 1:1: it is empty"),
        (rule(&"true || ".repeat(600)), "it is longer than 4096 bytes"),
        (HealthRule { api_version: "example.com".into(), ..rule("true") }, "give a group and a version"),
    ] {
        let message = refusal(rule);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn deep_nesting_is_refused_whatever_the_callers_stack() {
    let nested = |open: &str, close: &str, times| format!("{}a{}", open.repeat(times), close.repeat(times));
    let small = std::thread::Builder::new().stack_size(128 << 10);
    let checks = move || {
        for expression in [
            nested("(", ")", 2000),
            nested("[", "]", 2000),
            nested("", ".b", 2000),
            nested("", "+a", 2000),
            nested("a?a:", "", 1000),
            nested("(", &format!("){}", ".b".repeat(30)), 30),
        ] {
            let message = refusal(rule(&expression));
            assert!(message.ends_with("it is nested too deeply; simplify it"), "{message}");
        }
        assert_eq!(judge(rule(&nested("[1].all(x, ", ")", 12)), &json!({"a": true})), "ready");
    };
    small.spawn(checks).unwrap().join().unwrap();
}

#[test]
fn a_rule_that_would_take_long_or_fill_the_memory_is_stopped() {
    let object = json!({"list": Vec::from_iter(0..3000), "text": "a".repeat(100_000)});
    let failing = vec!["missing"; 200].join(" || ");
    for expression in [
        "list.all(a, list.all(b, list.all(c, true)))".into(),
        "list.all(a, list.all(b, list.all(c, true))) || true".into(),
        format!("list.exists(a, list.exists(b, {failing}))"),
        format!("[text]{}.size() > 0", ".map(s, s + s)".repeat(20)),
        format!("[list]{}.size() > 0", ".map(s, [s, s])".repeat(20)),
        "text.replace('', text) != ''".into(),
        "list.map(n, '').join(text) != ''".into(),
        "text.indexOf(text.substring(50000) + 'b') > 0".into(),
        "sets.contains(list + list, list + list)".into(),
        "text.matches('(a{30}){30}b')".into(),
    ] {
        let started = Instant::now();
        let health = judge(rule(&expression), &object);
        assert!(
            health.starts_with("waiting: `current` has no answer: it takes too much work"),
            "{expression}: {health}"
        );
        assert!(started.elapsed() < Duration::from_secs(20), "{expression}");
    }
}

#[test]
fn a_long_status_is_within_the_budget() {
    let resource =
        json!({"group": "apps", "kind": "Deployment", "name": "web", "namespace": "shop", "status": "Synced"});
    let object = json!({"status": {"resources": vec![resource; 3000]}});
    let expression = "status.resources.filter(r, r.kind == 'Deployment').all(r, r.status == 'Synced')";
    assert_eq!(judge(rule(expression), &object), "ready");
}

proptest! {
    #[test]
    fn any_text_is_refused_or_gets_an_answer(
        tokens in proptest::collection::vec(
            proptest::sample::select(Vec::from_iter(
                "status . .? phase [ ] ( ) { } , : ? ! - + / % == && in 'é' ' \\ 0 9223372036854775807 1u null \n \
                 has( .all(x, .map(x, x .size() .substring( .format( b'\\xff' // `".split(' ')
            )),
            1..9,
        ),
        status in any_field(),
    ) {
        let message = match Rules::compile(&[rule(&tokens.concat())]) {
            Ok(rules) => verdict(rules.find("example.com", "Safe").unwrap().assess(&json!({"status": status}))),
            Err(error) => error.to_string(),
        };
        prop_assert!(!message.contains("broke down") && !message.contains("cannot be parsed"), "{message}");
    }
}
