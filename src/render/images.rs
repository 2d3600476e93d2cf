//! The images that an object names outside its containers' `image`.

use serde_json::Value;

use super::Object;

/// Those that its pods mount as volumes.
pub(super) fn mounted(object: &Object) -> Vec<String> {
    if memchr::memmem::find(object.json(), br#""reference":"#).is_none() {
        return Vec::new();
    }
    let pods = object.pod_specs();
    let volumes = pods.iter().filter_map(|pod| pod["volumes"].as_array()).flatten();
    volumes.filter_map(|volume| volume["image"]["reference"].as_str()).map(String::from).collect()
}

/// The texts that look like an image, wherever they are: as a rule, what an operator will start.
pub(super) fn mentioned(object: &Value) -> Vec<&str> {
    let (mut found, mut pending) = (Vec::new(), vec![("", object)]);
    while let Some((label, value)) = pending.pop() {
        match value {
            Value::String(text) => {
                let (label, text) = text.split_once('=').unwrap_or((label, text));
                found.extend(Some(text.trim()).filter(|text| is_image(label, text)));
            }
            Value::Array(items) => {
                // An argument may follow its flag.
                let flags = items.iter().map(|it| it.as_str().filter(|it| it.starts_with('-') && !it.contains('=')));
                pending.extend([None].into_iter().chain(flags).map(|flag| flag.unwrap_or(label)).zip(items));
            }
            Value::Object(map) => {
                pending.extend(map.iter().map(|(key, it)| match (key.as_str(), value["name"].as_str()) {
                    ("value", Some(variable)) => (variable, it),
                    (key, _) => (key, it),
                }))
            }
            _ => {}
        }
    }
    found
}

/// It needs a tag or a digest. Unless its label says `image`, it also needs a registry, and a tag that reads as a version.
fn is_image(label: &str, text: &str) -> bool {
    if text.len() > 400 || !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/:@".contains(&byte)) {
        return false;
    }
    let (tagged, digest) = text.split_once("@sha256:").map_or((text, None), |(name, hex)| (name, Some(hex)));
    let (name, tag) = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((tagged, ""));
    let (host, path) = name.split_once('/').filter(|(host, _)| host.contains(['.', ':'])).unwrap_or(("", name));
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !part.contains(|c: char| c.is_ascii_uppercase() || ":@".contains(c))
    };
    let is_name = path.split('/').all(is_part) && !host.starts_with('.') && !host.ends_with(':') && !host.contains('@');
    let is_version = tag == "latest" || tag.contains(|c: char| c.is_ascii_digit());
    is_name
        && match digest {
            Some(hex) => hex.len() == 64,
            None if label.to_ascii_lowercase().contains("image") => !tag.is_empty() && !is_address(name, tag),
            None => !host.is_empty() && is_version,
        }
}

fn is_address(name: &str, tag: &str) -> bool {
    !name.contains('/') && (name.contains('.') || name == "localhost" || tag.len() > 3) && tag.parse::<u16>().is_ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_image_is_told_from_an_address_a_taint_and_a_path() {
        let args = [
            "--reloader=quay.test/tools/reloader:v0.8",
            "--helper-image",
            "busybox:1.36",
            "--listen",
            "localhost:8080",
            "--taint=node-role.kubernetes.io/edge:NoSchedule",
            "--image-server=images:8080",
            "--image-url=https://cdn.test/a:1",
            "--image-folder=/var/images:ro",
            "--db=db.test:5432/shop",
        ];
        let env =
            json!([{"name": "RELATED_IMAGE_DB", "value": "postgres:16"}, {"name": "CACHE", "value": "redis:6379"}]);
        let object = json!({"args": args, "env": env, "agent": "10.0.0.5:5000/agent:latest"});
        let mut found = mentioned(&object);
        found.sort_unstable();
        assert_eq!(
            found,
            ["10.0.0.5:5000/agent:latest", "busybox:1.36", "postgres:16", "quay.test/tools/reloader:v0.8"]
        );
    }
}
