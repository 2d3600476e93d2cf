//! Files as people really save them give the result of clean ones, or a message that names the cause.

use std::fs;

use tempfile::TempDir;

use super::{folder, in_repository, plain::flux_push, refusal, rendered, run};

type Saving = fn(&str) -> Vec<u8>;

const SAVINGS: [Saving; 5] = [
    |text| text.replace('\n', "\r\n").into(),
    |text| format!("\u{feff}{text}").into(),
    |text| format!("\u{feff}{text}").replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
];

fn fixture(path: &str) -> String {
    fs::read_to_string(in_repository("fixtures").join(path)).unwrap()
}

/// A pallet whose two files have these names, and were saved in this way.
fn saved([definition, manifest]: [&str; 2], save: Saving) -> TempDir {
    let manifests = fixture("layered/runtime/settings.yaml") + "---\n" + &fixture("plain/app/web.yaml");
    folder([(definition, save(&fixture("layered/pallet.yaml"))), (manifest, save(&manifests))])
}

const NAMES: [&str; 2] = ["pallet.yaml", "runtime/web.yaml"];

fn clean() -> TempDir {
    saved(NAMES, |text| text.into())
}

#[test]
fn neither_encoding_nor_line_ends_change_the_digest() {
    let digest = run("lumper", clean(), "pack .");
    for save in SAVINGS {
        assert_eq!(run("lumper", saved(NAMES, save), "pack ."), digest);
    }
}

#[test]
fn a_plain_artifact_may_hold_any_encoding_and_any_name() {
    let web = |index: usize| fixture("plain/app/web.yaml").replace("name: web", &format!("name: web{index}"));
    let files =
        SAVINGS.iter().enumerate().map(|(index, save)| (format!("Café {index}/Mes Objets.YML"), save(&web(index))));
    let plain = folder(files.chain([("Café 0/Mes Objets.YML~".into(), web(0).into())]));
    let clean = folder((0..SAVINGS.len()).map(|index| (format!("{index}.yaml"), web(index))));
    assert_eq!(rendered(".", &flux_push(&plain)), rendered(&clean, "."));
}

#[test]
fn names_and_editors_leftovers_do_not_change_the_objects() {
    let (dir, wanted) =
        (saved(["Pallet.YML", "runtime/Caisse N°1/café crème.YML"], |text| text.into()), rendered(clean(), "."));
    assert_eq!(wanted[2]["data"]["store"], "007");
    let stale = fixture("plain/app/web.yaml").replace("replicas: 2", "replicas: 9");
    for name in ["web.yaml~", "web.yaml.bak", "web.yaml.orig", "#web.yaml#", ".web.yaml.swp", "._web.yaml", "Thumbs.db"]
    {
        fs::write(dir.path().join("runtime").join(name), &stale).unwrap();
    }
    fs::write(dir.path().join("pallet.yaml~"), "name: stale").unwrap();
    std::os::unix::fs::symlink("someone@desk.4242", dir.path().join("runtime/.#web.yaml")).unwrap();
    assert_eq!(rendered(&dir, "."), wanted);
}

#[test]
fn what_cannot_be_read_for_certain_is_named_with_its_line() {
    let faults: [(Saving, &str); 4] = [
        (|text| text.chars().map(|c| u8::try_from(c).unwrap()).collect(), "pallet.yaml:6: the text is not valid UTF-8"),
        (|text| text.replace("namespace:", "namepsace:").into(), "pallet.yaml:4: unknown key `namepsace`"),
        (|text| text.replace("apiVersion:", "apiversion:").into(), "help: write `apiVersion` for `apiversion`"),
        (|text| text.replace("\n  from", "\n\tfrom").into(), "help: indent with spaces, not tabs"),
    ];
    for (save, words) in faults {
        let problem = refusal(saved(NAMES, save), "lint");
        assert!(problem.contains(words), "{problem}");
    }
}
