//! Any template with any values, in a pallet and in a plain artifact. The input is the template, then a line for each value.
#![no_main]

use lumper_fuzz::{
    pallet::CONFIG_TYPE,
    render::{Options, Origin, Supplied},
};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.split('\n');
    let template = lines.next().unwrap_or_default();
    let values = [("a", Origin::Inline), ("b", Origin::Secret)]
        .map(|(name, origin)| (name.to_owned(), Supplied { value: lines.next().unwrap_or("é.x").into(), origin }));
    let options = Options { parameters: values.into(), ..Options::default() };
    let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {template: template}});
    let definition = br#"{"name": "p", "parameters": {"a": {}, "b": {}, "n": {"type": "integer", "default": 3}}}"#;
    for config in [(CONFIG_TYPE, &definition[..]), ("plain", b"{}")] {
        let Ok(rendered) = lumper_fuzz::render(config, &[object.to_string().as_bytes()], &options) else { continue };
        let value = rendered.objects[0].value();
        let spec: Vec<_> = value["spec"].as_object().unwrap().iter().collect();
        assert!(matches!(spec[..], [(key, value)] if value == key), "a value changed the structure");
        let (secret, redacted) = (&options.parameters["b"].value, rendered.redactor.redact(text));
        assert!(secret.trim().len() < 11 || secret.contains(['[', ']']) || !redacted.contains(secret));
    }
});
