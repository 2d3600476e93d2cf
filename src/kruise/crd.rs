//! A CustomResourceDefinition from a type that derives `CustomResource`. Its doc comments are the descriptions.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::api;

pub fn definition<K: CustomResourceExt>() -> Value {
    let mut definition = json!(K::crd());
    let names = &mut definition["spec"]["names"];
    names["listKind"] = format!("{}List", K::api_resource().kind).into();
    if let Value::Object(names) = names {
        names.retain(|_, value| *value != json!([]));
    }
    let root = &mut definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    root["properties"]["apiVersion"] = json!({"type": "string", "description": "The API group and version."});
    root["properties"]["kind"] = json!({"type": "string", "description": "The kind of this object."});
    root["properties"]["metadata"] = json!({"type": "object"});
    api::tidy_schema(root);
    definition
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeMap, fs, path::Path};

    use clap::ValueEnum;

    use crate::{
        kruise::{Served, definitions},
        manifest::to_yaml,
    };

    #[test]
    fn the_files_are_what_the_types_generate() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("crds/kruise");
        let generated: BTreeMap<_, _> = definitions(Served::value_variants())
            .iter()
            .map(|crd| (folder.join(format!("{}.yaml", crd["metadata"]["name"].as_str().unwrap())), to_yaml(crd)))
            .collect();
        if std::env::var_os("LUMPER_BLESS").is_some() {
            fs::create_dir_all(&folder).unwrap();
            generated.iter().for_each(|(path, text)| fs::write(path, text).unwrap());
        }
        let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        let stored: BTreeMap<_, _> = files.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect();
        assert!(stored == generated, "crds/kruise is stale; run LUMPER_BLESS=1 cargo test --lib kruise::crd");
    }
}
