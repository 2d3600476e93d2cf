use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{object, render, set};
use crate::pallet::tests::plain;

const VALUE: &str = "ENC[AES256_GCM,data:c2VjcmV0,iv:aXY/aXY=,tag:dGFn+w==,type:str]";

fn outcome(kind: &str, rest: &str) -> Result<usize, String> {
    render(&plain(&[("a.yaml", &object(kind, "a", rest))]), &set(&[])).map(|rendered| rendered.objects.len())
}

#[test]
fn a_sops_file_of_any_format_is_refused_in_a_secret_or_a_config_map() {
    for file in [
        VALUE.to_owned(),
        format!("pin: {VALUE}\nsops:\n  mac: {VALUE}\n"),
        json!({"data": VALUE, "sops": {"mac": VALUE}}).to_string().replace('/', r"\/"),
        format!("PIN_unencrypted=1\nsops_mac={VALUE}\n"),
        format!("[sops]\nmac = {VALUE}\n"),
    ] {
        let utf16: Vec<_> = file.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (kind, field, value) in [
            ("v1 Secret", "data", BASE64_STANDARD.encode(&file)),
            ("v1 Secret", "data", BASE64_STANDARD.encode(utf16)),
            ("v1 Secret", "data", file.clone()),
            ("v1 Secret", "stringData", file.clone()),
            ("v1 ConfigMap", "data", file.clone()),
            ("v1 ConfigMap", "binaryData", BASE64_STANDARD.encode(&file)),
        ] {
            let problem = outcome(kind, &format!("{field}: {}", json!({"pin": value}))).unwrap_err();
            assert!(problem.starts_with("a.yaml:5: the value of `pin` is encrypted with SOPS"), "{problem}");
        }
    }
}

#[test]
fn an_encrypted_value_is_refused_in_any_kind_and_from_a_parameter() {
    let inner = json!({"resource": {"kind": "Secret", "data": {"pin": BASE64_STANDARD.encode(VALUE)}}});
    for spec in [json!({"env": [{"value": VALUE}]}), inner] {
        assert!(outcome("a.io/v1 Thing", &format!("spec: {spec}")).unwrap_err().contains("SOPS"));
    }
    let packed = plain(&[("a.yaml", &object("v1 Secret", "a", "stringData:\n  pin: ${pin}"))]);
    assert!(render(&packed, &set(&[("pin", VALUE)])).unwrap_err().contains("SOPS"));
}

#[test]
fn what_only_speaks_of_sops_is_rendered() {
    for text in ["grep -q 'ENC[AES256_GCM,data:' $f", "ENC[AES256_GCM,data:...,iv:...,tag:...,type:str]", "ENC[]"] {
        assert_eq!(outcome("v1 ConfigMap", &format!("data: {}", json!({"sops": text}))), Ok(1));
    }
    let crd = format!("spec: {}", json!({"description": VALUE}));
    assert_eq!(outcome("apiextensions.k8s.io/v1 CustomResourceDefinition", &crd), Ok(1));
}

#[test]
fn an_object_may_allow_ciphertext_that_its_pod_decrypts() {
    let rest =
        format!("  annotations: {{warehouse.edge.ncr.com/ciphertext: allowed}}\ndata: {}", json!({"pin": VALUE}));
    assert_eq!(outcome("v1 ConfigMap", &rest), Ok(1));
}
