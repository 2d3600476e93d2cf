//! Input past a limit is refused by a process that the kernel holds to 100 MiB.

use std::{io::Write, process::Command};

use flate2::{Compression, write::GzEncoder};

use super::{failure_of, folder, new_repo, run};

const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n";

/// Publishes one file with oras, and returns why it does not render.
fn refusal_of(name: &str, content: impl AsRef<[u8]>) -> String {
    let (dir, reference) = (folder([(name, content)]), format!("{}/bomb:v1", new_repo()));
    run("oras", &dir, &format!("push --plain-http {reference} {name}"));
    let script = r#"ulimit -d 102400 && exec "$@""#;
    failure_of(Command::new("sh").args(["-c", script, "sh", env!("CARGO_BIN_EXE_lumper"), "render", &reference]))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The start of a tar archive's entry. Gzip members can be joined, so a bomb needs compressing only once.
fn header(path: &str, size: usize) -> Vec<u8> {
    let mut header = tar::Header::new_ustar();
    header.set_path(path).unwrap();
    header.set_size(size as u64);
    header.set_cksum();
    gzip(header.as_bytes())
}

#[test]
fn a_gzip_bomb_is_refused_in_any_shape() {
    let mebibyte = gzip(&[b'x'; 1 << 20]);
    let one_file = [header("a.yaml", 1 << 30), mebibyte.repeat(1024)].concat();
    let valid = gzip(format!("{:<512}", format!("{HEAD}  a:")).as_bytes());
    let many_files =
        (0..1024).flat_map(|n| [header(&format!("{n}.yaml"), 512 + (1 << 20)), valid.clone(), mebibyte.clone()]);
    let many_files = many_files.flatten().collect();
    for (name, bomb) in [("a.tar.gz", one_file), ("a.tar.gz", many_files), ("a.yaml.gz", mebibyte.repeat(1024))] {
        assert!(refusal_of(name, bomb).contains("--max-unpacked-size"));
    }
}

#[test]
fn too_many_files_are_refused() {
    assert!(refusal_of("a.tar.gz", header("a.txt", 0).repeat(20_001)).contains("--max-files"));
}

#[test]
fn a_huge_document_is_refused() {
    assert!(refusal_of("a.yaml.gz", gzip(&[b'x'; 1 << 20]).repeat(200)).contains("--max-document-size"));
    assert!(refusal_of("a.yaml", format!("{HEAD}  a: [{}]", "1,".repeat(4 << 20))).contains("--max-document-size"));
}

#[test]
fn an_alias_bomb_is_refused() {
    let levels = (1..12).map(|n| format!("  a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
    assert!(
        refusal_of("a.yaml", format!("{HEAD}  a0: &a0 {{k: v}}\n{}", String::from_iter(levels)))
            .contains("--max-alias-size")
    );
}

#[test]
fn deep_nesting_is_refused() {
    assert!(refusal_of("a.yaml", format!("{HEAD}  a: {}", "[".repeat(1 << 20))).contains("--max-depth"));
    assert!(
        refusal_of("a.json", format!("{}1{}", r#"{"a":"#.repeat(1 << 20), "}".repeat(1 << 20))).contains("--max-depth")
    );
}

#[test]
fn thirty_thousand_objects_are_refused_as_documents_and_as_a_list() {
    let objects = |lead: &str| -> String {
        (0..30_000)
            .map(|n| format!("{lead}{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{n}}}, data: {{a: b}}}}\n"))
            .collect()
    };
    for text in [objects("---\n"), format!("apiVersion: v1\nkind: List\nitems:\n{}", objects("- "))] {
        assert!(refusal_of("a.yaml", text).contains("--max-objects"));
    }
}

#[test]
fn thirty_thousand_large_objects_are_refused_before_they_are_held() {
    let hundred = gzip(format!("---\n{HEAD}  a: {}\n", "x".repeat(8000)).repeat(100).as_bytes());
    assert!(refusal_of("a.yaml.gz", hundred.repeat(300)).contains("--max-objects"));
}
