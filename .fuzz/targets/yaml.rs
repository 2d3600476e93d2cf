//! The YAML reader takes any bytes, and what it reads can be written and read again.
#![no_main]

use lumper_fuzz::manifest::{read_values, to_yaml};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for value in read_values("a.yaml", bytes).unwrap_or_default() {
        let value = if value.is_object() || value.is_array() { value } else { json!([value]) };
        let yaml = to_yaml(&value);
        assert_eq!(read_values("b.yaml", yaml.as_bytes()), Ok(vec![value]), "{yaml:?}");
    }
});
