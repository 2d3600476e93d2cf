//! Any patch, and any other fields, over any objects. The input is the objects, the patch and the fields, with `%`
//! between them. Where the objects are left out, there is a Deployment.
#![no_main]

use lumper_fuzz::{
    manifest::{Bounds, Problem, Reader, Warnings},
    overlay::{self, Files, Limits},
};

const DEPLOYMENT: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, labels: {a: b}, finalizers: [a]}, \
    spec: {template: {spec: {containers: [{name: a, image: a, env: [{name: a, value: '1'}], \
    ports: [{containerPort: 1}, {containerPort: 2, protocol: TCP}]}]}}}}";

/// Small limits are reached more often, and sooner.
const LIMITS: Limits =
    Limits { bounds: Bounds { document_size: 1 << 16, depth: 30, alias_size: 1 << 16 }, objects: 20, bytes: 1 << 20 };

struct Folder<'a>([(&'a str, &'a str); 3]);

impl Files for Folder<'_> {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Problem> {
        Ok(self.0.iter().find(|(name, _)| *name == path).map(|(_, text)| text.as_bytes().to_vec()))
    }

    fn is_folder(&self, _: &str) -> bool {
        false
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut parts = text.splitn(3, '%');
    let objects = parts.next().filter(|text| !text.is_empty()).unwrap_or(DEPLOYMENT);
    let (patch, fields) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let kustomization = format!("resources: [a]\npatches: [{{path: p, target: {{}}}}]\n{fields}");
    let folder = Folder([("kustomization.yaml", &kustomization), ("a", objects), ("p", patch)]);
    match overlay::build(&folder, "", &LIMITS, &mut Warnings::default()) {
        Err(error) => assert!(Problem::from(error).place.is_some(), "a refusal has no place"),
        Ok(built) => {
            for resource in built {
                let json = resource.node.to_json();
                assert_eq!(json, resource.node.to_value().to_string(), "keys are out of order, or repeated");
                let again = Reader::new(Bounds { depth: LIMITS.bounds.depth, ..Bounds::DEFAULT })
                    .read_all(&resource.file, json.as_bytes());
                assert!(!again.is_err_and(|problem| problem.cause.contains("nested")), "it is deeper than the limit");
            }
        }
    }
});
