use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use tar::EntryType;

use super::{EMPTY_CONFIG, plain, plain_layers, tgz};
use crate::{
    manifest::{Problem, ProblemKind},
    pallet::{Artifact, Definition, Layer, Limits, Packed, Role, Scope, Selection, Size, parts},
};

/// Each manifest as `path=content`, and then each folder to build.
fn read_within(packed: &Packed, path: Option<&str>, limits: &Limits) -> Result<Vec<String>, Problem> {
    let (artifact, mut found) = (Artifact::parse(&packed.manifest, limits)?, Vec::new());
    let scope = Scope { selection: &Selection::default(), path, components: &[], definition: None };
    for part in parts(&artifact, packed, &scope, limits)? {
        part.manifests(|path, content| {
            found.push(format!("{path}={}", std::io::read_to_string(content).unwrap()));
            Ok(())
        })?;
        found.extend(part.builds().iter().map(|folder| format!("build {folder}")));
    }
    Ok(found)
}

fn read(packed: &Packed) -> Result<Vec<String>, Problem> {
    read_within(packed, None, &Limits::default())
}

fn layer(blob: Vec<u8>) -> Packed {
    plain_layers(EMPTY_CONFIG, vec![(None, blob)])
}

/// A tar archive of `(type, path, content or target)`, with no check of the paths.
fn tar(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (kind, path, text) in entries {
        let (mut header, is_link) = (tar::Header::new_ustar(), kind.is_symlink() || kind.is_hard_link());
        let content = if is_link { "" } else { text };
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_link_name_literal(if is_link { text } else { "" }).unwrap();
        header.set_entry_type(*kind);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn manifests_are_chosen_by_name() {
    let names = ["a.yaml", "b/c.YML", "b.c/d.Json", ".e.yaml", ".git/f.yaml", "b/._c.YML", "a.yaml~", "README.md"];
    assert_eq!(read(&plain(&names.map(|name| (name, "")))).unwrap(), ["a.yaml=", "b/c.YML=", "b.c/d.Json="]);
}

#[test]
fn a_path_may_have_the_separators_of_windows() {
    let packed = layer(tar(&[
        (EntryType::Regular, r"apps\web\", ""),
        (EntryType::Regular, r".\apps\web\a.yaml", "a"),
        (EntryType::Regular, r"apps\web\.editor.yaml", ""),
        (EntryType::Regular, r"apps\db\kustomization.yaml", r"resources: ['..\web']"),
        (EntryType::Regular, r"apps\db\unlisted.yaml", ""),
    ]));
    for path in [None, Some("apps/web"), Some(r"apps\web"), Some("apps/db")] {
        assert_eq!(read_within(&packed, path, &Limits::default()).unwrap(), ["apps/web/a.yaml=a"], "{path:?}");
    }
    let bare = plain_layers(EMPTY_CONFIG, vec![(Some(r"apps\a.yaml"), b"1".into())]);
    assert_eq!(read(&bare).unwrap(), ["apps/a.yaml=1"]);
    assert!(read(&layer(tar(&[(EntryType::Regular, r"..\a.yaml", "")]))).unwrap_err().cause.contains("leads out"));
}

#[test]
fn a_layer_s_form_is_sniffed() {
    let archive = tar(&[(EntryType::Directory, "./", ""), (EntryType::Regular, "./a.yaml", "1")]);
    for (title, blob) in
        [(None, gzip(&archive)), (Some("x"), archive), (Some("a.yaml"), b"1".into()), (Some("a.yaml.gz"), gzip(b"1"))]
    {
        assert_eq!(read(&plain_layers(EMPTY_CONFIG, vec![(title, blob)])).unwrap(), ["a.yaml=1"]);
    }
    assert_eq!(read(&layer([tgz(&[("a.yaml", "1")]), tgz(&[("b.yaml", "2")])].concat())).unwrap().len(), 2);
    assert!(read(&layer(tgz(&[]))).unwrap().is_empty());
}

#[test]
fn a_corrupt_layer_is_refused_before_any_of_it_is_used() {
    let archive = tar(&[(EntryType::Regular, "a.yaml", "1"), (EntryType::Regular, "b.yaml", &"2".repeat(600))]);
    let zipped = gzip(&archive);
    let mut wrong_sum = zipped.clone();
    wrong_sum[zipped.len() - 6] ^= 1;
    for (title, blob) in [
        (None, zipped[..zipped.len() - 20].to_vec()),
        (None, wrong_sum),
        (None, archive[..1700].to_vec()),
        (None, b"junk".to_vec()),
        (Some("app.tar.gz"), b"junk".to_vec()),
        (Some("app"), gzip(b"junk")),
        (Some("app"), b"\x28\xb5\x2f\xfd".to_vec()),
        (None, tar(&[(EntryType::Regular, "../a.yaml", "")])),
    ] {
        let packed = plain_layers(EMPTY_CONFIG, vec![(title, blob)]);
        let scope = Scope { selection: &Selection::default(), path: None, components: &[], definition: None };
        let problem = parts(&packed.artifact().unwrap(), &packed, &scope, &Limits::default()).err().unwrap();
        assert_eq!(problem.kind, ProblemKind::Artifact);
    }
}

#[test]
fn a_link_is_refused_where_it_could_stand_for_manifests() {
    let with = |kind, name, target| {
        read(&layer(tar(&[
            (EntryType::Regular, "base/a.yaml", ""),
            (EntryType::Regular, "COPYING", ""),
            (kind, name, target),
        ])))
    };
    for (name, target) in
        [("b.yaml", "base/a.yaml"), ("v1.2", "base"), ("shared", "../../shared"), ("b.yaml", "/etc/x")]
    {
        assert!(with(EntryType::Symlink, name, target).unwrap_err().to_string().starts_with(name));
    }
    assert!(with(EntryType::Link, "b.yaml", "base/a.yaml").is_err());
    for (name, target) in [("LICENSE", "COPYING"), ("README.md", "../README.md"), (".data", "base")] {
        assert_eq!(with(EntryType::Symlink, name, target).unwrap(), ["base/a.yaml="]);
    }
}

#[test]
fn only_an_image_s_layers_replace_each_other() {
    let layers = || {
        let lower = tgz(&[("a.yaml", "old"), ("b.yaml", "old"), ("c/d.yaml", "old")]);
        vec![
            (None, lower),
            (None, tgz(&[("a.yaml", "new"), (".wh.b.yaml", ""), ("c/e.yaml", "new"), ("c/.wh..wh..opq", "")])),
        ]
    };
    let image = plain_layers("application/vnd.oci.image.config.v1+json", layers());
    assert_eq!(read(&image).unwrap(), ["a.yaml=new", "c/e.yaml=new"]);
    assert_eq!(read(&plain_layers(EMPTY_CONFIG, layers())).unwrap().len(), 5);
}

#[test]
fn a_kustomization_that_only_lists_resources_is_followed() {
    let packed = plain(&[
        ("base/db.txt", "db"),
        ("base/kustomization.yaml", "resources: [db.txt, ../prod]"),
        ("base/unlisted.yaml", ""),
        ("prod/kustomization.yml", "kind: Kustomization\nresources: [../base, ./web.yaml]"),
        ("prod/web.yaml", "web"),
        ("test/kustomization.yaml", "resources: [../base]\nnamespace: test"),
    ]);
    let within = |path| read_within(&packed, Some(path), &Limits::default()).map_err(|problem| problem.to_string());
    assert_eq!(within("./prod/").unwrap(), ["base/db.txt=db", "prod/web.yaml=web"]);
    assert_eq!(within("test").unwrap(), ["build test"]);
    assert!(within("prdo").unwrap_err().ends_with("the folders at the top are base, prod, test"));
    assert!(within("..").is_err());
}

#[test]
fn what_a_sourceignore_names_is_not_in_the_artifact() {
    let files = [("a.yaml", ""), ("ci/b.yaml", ""), ("web/Chart.yaml", ""), (".sourceignore", "ci/\nChart.yaml")];
    assert_eq!(read(&plain(&files)).unwrap(), ["a.yaml="]);
    assert!(read_within(&plain(&files), Some("ci"), &Limits::default()).unwrap_err().cause.contains("no folder"));
    let listed = plain(&[&files[..], &[("kustomization.yaml", "resources: [ci/b.yaml]")]].concat());
    assert!(read(&listed).unwrap_err().to_string().contains("check .sourceignore"));
}

#[test]
fn what_needs_another_tool_is_refused_by_name() {
    for (files, words) in [
        (&[("kustomization.yaml", "resources: [gone.yaml]")][..], "lists gone.yaml"),
        (&[("kustomization.yaml", "resources: ['https://token@example.com/x']")], "lists a remote resource,"),
        (&[("kustomization.yaml", "resources: a.yaml"), ("a.yaml", "")], "no list of `resources`"),
        (&[("web/Chart.yaml", ""), ("web/templates/a.yaml", "")], "helm template"),
        (&[("pallet.yaml", ""), ("runtime/a.yaml", "")], "lumper push"),
    ] {
        let problem = read(&plain(files)).unwrap_err().to_string();
        assert!(problem.contains(words), "{problem}");
    }
}

#[test]
fn each_limit_names_its_flag() {
    let packed = plain(&[("a.yaml", ""), ("b.yaml", ""), ("padding.bin", &"0".repeat(100_000))]);
    let defaults = Limits::default;
    for (limits, flag) in [
        (Limits { max_files: 2, ..defaults() }, "--max-files"),
        (Limits { max_unpacked_size: Size(50_000), ..defaults() }, "--max-unpacked-size"),
        (Limits { max_unpacked_size: Size(10), ..defaults() }, "--max-unpacked-size"),
        (Limits { max_manifest_size: Size(100), ..defaults() }, "--max-manifest-size"),
    ] {
        let problem = read_within(&packed, None, &limits).unwrap_err();
        assert!(problem.kind == ProblemKind::TooLarge && problem.to_string().contains(flag), "{problem}");
    }
    assert!(read_within(&packed, None, &Limits { max_files: 3, ..defaults() }).is_ok());
}

#[test]
fn a_tar_header_cannot_fill_the_memory() {
    let archive = tar(&[(EntryType::GNULongName, "name", &"a".repeat(2 << 20)), (EntryType::Regular, "a.yaml", "")]);
    assert!(read(&layer(archive)).unwrap_err().cause.contains("header is too large"));
}

fn two_layers() -> Packed {
    let infra = Layer { provider: None, role: Role::Infra };
    Packed::new(&Definition::default(), [(Layer::default(), tgz(&[("a.yaml", "")])), (infra, tgz(&[("b.yaml", "")]))])
}

#[test]
fn only_the_chosen_layers_are_needed() {
    let mut packed = two_layers();
    let artifact = packed.artifact().unwrap();
    let needed = artifact.needed(&Selection::default());
    packed.blobs.retain(|digest, _| needed.iter().any(|blob| blob.digest == *digest));
    assert_eq!((packed.blobs.len(), read(&packed).unwrap()), (2, vec!["a.yaml=".to_owned()]));
    assert!(read_within(&packed, Some("runtime"), &Limits::default()).unwrap_err().cause.contains("`path`"));
}

#[test]
fn a_manifest_that_is_not_wholly_understood_is_refused() {
    let manifest: Value = serde_json::from_slice(&two_layers().manifest).unwrap();
    for (pointer, value, words) in [
        ("/artifactType", json!("application/vnd.warehouse.pallet.v2"), "upgrade"),
        ("/layers/1/annotations/warehouse.edge.ncr.com~1layer", json!("firmware"), "upgrade"),
        ("/config/mediaType", json!("application/vnd.cncf.helm.config.v1+json"), "Helm"),
        ("/layers/0/digest", json!("md5:1"), "not a digest"),
        ("", json!({"manifests": []}), "index"),
    ] {
        let mut changed = manifest.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        let problem = Artifact::parse(changed.to_string().as_bytes(), &Limits::default()).unwrap_err().to_string();
        assert!(problem.contains(words), "{problem}");
    }
}
