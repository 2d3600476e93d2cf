//! Reading, writing and substituting, each held against the real program that it must agree with.

use std::fs::File;

use lumper::manifest::{read_values, to_yaml};
use serde_json::{Value, json};

use super::{command, folder, new_repo, refusal, rendered, run};

fn thing(spec: impl Into<Value>) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": spec.into()})
}

fn kubectl_reads(yaml: &str) -> Value {
    let json = run("kubectl", folder([("a.yaml", yaml)]), "annotate --local -f a.yaml -o json unused-");
    serde_json::from_str::<Value>(&json).unwrap()["spec"].take()
}

/// Every string of up to `length` of these pieces.
fn combinations(pieces: &[&str], length: usize) -> Vec<String> {
    let longer = |texts: &Vec<String>| {
        texts.iter().flat_map(|text| pieces.iter().map(move |piece| format!("{text}{piece}"))).collect()
    };
    std::iter::successors(Some(vec![String::new()]), |texts| Some(longer(texts))).take(length + 1).flatten().collect()
}

fn number_like() -> Vec<String> {
    combinations(&["0", "1", "8", "_", ".", "-", "+", "e", "x", "b", "o"], 4)
}

#[test]
fn whatever_looks_like_a_number_is_read_as_kubectl_reads_it() {
    let texts: Vec<_> = number_like().into_iter().filter(|text| text != "-").collect();
    let items: String = texts
        .iter()
        .map(|text| {
            format!("- v: {text}\n  k{}\n", if text.is_empty() { ":".into() } else { format!(":\n    {text}: x") })
        })
        .collect();
    let yaml = format!("apiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: a}}\nspec:\n{items}");
    let (ours, theirs) = (read_values("a.yaml", yaml.as_bytes()).unwrap().remove(0), kubectl_reads(&yaml));
    for (index, text) in texts.iter().enumerate() {
        assert_eq!(ours["spec"][index], theirs[index], "{text}");
    }
}

#[test]
fn kubectl_reads_back_what_is_written() {
    let awkward =
        ["a", " ", "\n", "\t", "\r", ":", "#", "-", "'", "\"", "?", "\u{85}", "\u{2028}", "\u{feff}", "\u{7f}", "🛒"];
    let words = [
        "on",
        "Y",
        "NULL",
        "~",
        "=",
        "<<",
        "0644",
        "0X1F",
        "1:30",
        "2026-01-02",
        ".NaN",
        "---",
        "${a}",
        "*a",
        "%a",
        &"long ".repeat(300),
    ];
    let texts = [number_like(), combinations(&awkward, 3), words.map(String::from).into()].concat();
    let items: Vec<_> = texts.iter().map(|text| json!({text: text, "list": [text]})).collect();
    let read = kubectl_reads(&to_yaml(&thing(items.clone())));
    for (index, item) in items.iter().enumerate() {
        assert_eq!(&read[index], item);
    }
}

const VALUES: [(&str, &str); 5] =
    [("f", "Shop.tar.gz"), ("p", "a/b/c"), ("e", ""), ("u", "aé bß"), ("again", "${f} $$")];

/// What flux makes of these lines, and a plain artifact with the same.
fn flux_and_artifact(lines: &[String]) -> (Option<String>, String) {
    let dir = folder([("lines", lines.join("\n")), ("a.json", thing(lines).to_string())]);
    let mut flux = command("flux", &dir, "envsubst --strict");
    let output = flux.env_clear().envs(VALUES).stdin(File::open(dir.path().join("lines")).unwrap()).output().unwrap();
    let reference = format!("{}/lines:v1", new_repo());
    run("oras", &dir, &format!("push --plain-http {reference} a.json"));
    (output.status.success().then(|| String::from_utf8(output.stdout).unwrap()), reference)
}

#[test]
fn a_plain_artifact_is_substituted_as_flux_substitutes() {
    let forms = r"  ^ ^^ , ,, ^, :=d =d :-d :- :?d :+d :-${p} :-<${p}> :-$$ :-a:b :-{a} :0 :3 :3:2 :99 :0:0 :3:99 :x :3:x :(-3)
        :${#e} #*. ##*. %.* %%.* #* ##* #S?o #[A-Z] #[^a-z]* #[ #\S %[a-z] %gz #*/ ##*/ %/* #${f} /a/X //a/X /a/ //a/ /#Sh/X
        /%gz/X /#Sh/ /*./X //\//- /a/x/y /a/${p} /${e}/X //${e}/- /a/$$ /a/\\";
    let forms = || forms.split_whitespace().chain(["", ": -3"]);
    let mut lines: Vec<_> =
        VALUES.iter().flat_map(|(name, _)| forms().map(move |form| format!("<${{{name}{form}}}>"))).collect();
    lines.extend(["${#f} ${#u}", "${z:=d} ${z=d} ${z:-${f}}", r"\${f} a\\b \/", "{f} $f $(f) }"].map(String::from));
    lines.extend(combinations(&["$", "{f}", "x"], 5).into_iter().filter(|line| !line.is_empty()));
    let (theirs, reference) = flux_and_artifact(&lines);
    let files = folder(VALUES);
    let flags = VALUES.map(|(name, _)| format!("--set-file {name}={name}")).join(" ");
    let (ours, theirs) = (rendered(&files, &format!("{reference} {flags}")), theirs.unwrap());
    assert_eq!(theirs.lines().count(), lines.len());
    for (index, (line, wanted)) in lines.iter().zip(theirs.lines()).enumerate() {
        assert_eq!(ours[0]["spec"][index], wanted, "{line}");
    }
}

#[test]
fn what_flux_refuses_is_refused() {
    for line in [
        "${z}",
        "${1}",
        "${f:-${z}}",
        "${}",
        "${f",
        "${ f}",
        "${f.x}",
        "${z-d}",
        "${f:}",
        "${f#}",
        "${f/a}",
        "${f/a/x${f}}",
        "${f:2:-1}",
    ] {
        let (theirs, reference) = flux_and_artifact(&[line.to_owned()]);
        assert_eq!(theirs, None, "{line}");
        assert!(
            refusal(".", &format!("render {reference} --set f=Shop.tar.gz")).starts_with("error: a.json:1: "),
            "{line}"
        );
    }
}
