//! The published CRDs.

use std::{fs, path::Path};

use lumper::{api, manifest};

#[test]
fn the_files_are_what_the_types_generate() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("crds");
    let mut generated = Vec::new();
    for definition in api::definitions() {
        let file = folder.join(format!("{}.yaml", definition["spec"]["names"]["plural"].as_str().unwrap()));
        let yaml = manifest::to_yaml(&definition);
        if std::env::var_os("LUMPER_BLESS").is_some() {
            fs::write(&file, &yaml).unwrap();
        }
        let stale = fs::read_to_string(&file).unwrap_or_default() != yaml;
        assert!(!stale, "{} is stale: run this test with LUMPER_BLESS=1", file.display());
        generated.push(file);
    }
    let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    assert_eq!(files.filter(|file| !generated.contains(file)).collect::<Vec<_>>(), Vec::<std::path::PathBuf>::new());
}
