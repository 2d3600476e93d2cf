//! Random overlays. `LUMPER_OVERLAY_SEEDS=1000..5000` tries more of them.

use std::{env, ops::Range};

use fastrand::Rng;
use lumper::overlay::Error;
use serde_json::{Value, json};

use super::{Folder, SHOP, difference, root, values};

struct Dice(Rng);

impl Dice {
    fn one<'a>(&mut self, words: &'a str) -> &'a str {
        self.0.choice(Vec::from_iter(words.split('|'))).unwrap()
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.0.u8(..100) < percent
    }

    fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.0.usize(1..=most)).map(|_| make(self)).collect()
    }

    /// Some of the entries, as a map on one line.
    fn map(&mut self, always: &[String], maybe: &[String]) -> String {
        let entries = Vec::from_iter(always.iter().chain(maybe.iter().filter(|_| self.chance(40))).map(String::as_str));
        format!("{{{}}}", entries.join(", "))
    }

    fn scalar(&mut self) -> &'static str {
        self.one("a|b|'c'|1|'2'|1.50|true|yes|'no'|''|null|2000000|$(V)|2026-01-02")
    }

    fn label(&mut self) -> &'static str {
        self.one("app|tier|site|rank")
    }

    fn labels(&mut self) -> Value {
        Value::from_iter(self.some(2, |dice| (dice.label(), dice.one("a|b|7|true|$(V)"))))
    }

    /// A list whose items are merged. `key` gives an item's keys.
    fn list(
        &mut self,
        is_patch: bool,
        key: impl Fn(&mut Self) -> String,
        more: impl Fn(&mut Self) -> Vec<String>,
    ) -> String {
        let mut items = self.some(3, |dice| {
            let mut always = vec![key(dice)];
            always.extend(
                (is_patch && dice.chance(15)).then(|| format!("$patch: {}", dice.one("delete|delete|replace|merge"))),
            );
            let maybe = more(dice);
            dice.map(&always, &maybe)
        });
        if is_patch && self.chance(4) {
            items.insert(0, format!("{{$patch: {}}}", self.one("replace|replace|merge|delete")));
        }
        format!("[{}]", items.join(", "))
    }

    fn ports(&mut self, is_patch: bool, name: &str) -> String {
        let key = |dice: &mut Self| {
            format!("{name}: {}{}", dice.one("80|53|443|90"), dice.one("||, protocol: TCP|, protocol: UDP"))
        };
        self.list(is_patch, key, |dice| {
            vec![format!("name: {}", dice.scalar()), format!("hostPort: {}", dice.scalar())]
        })
    }

    fn containers(&mut self, is_patch: bool) -> String {
        let name = |names| move |dice: &mut Self| format!("name: {}", dice.one(names));
        self.list(is_patch, name("web|proxy|new"), |dice| {
            vec![
                format!("image: '{}'", dice.one("db|db:1|shop/web:2|proxy@sha256:ab|shop/web:${v}")),
                format!(
                    "env: {}",
                    dice.list(is_patch, name("MODE|PORT|A"), |dice| vec![format!("value: {}", dice.scalar())])
                ),
                format!("ports: {}", dice.ports(is_patch, "containerPort")),
                format!("envFrom: [{{{}Ref: {{name: {}}}}}]", dice.one("configMap|secret"), dice.one("settings|keys")),
                format!("resources: {}", dice.one("null|{}|{limits: {cpu: 1}}|{limits: {cpu: null, memory: '1'}}")),
            ]
        })
    }

    fn object(&mut self, kind: &str, name: &str, is_patch: bool) -> String {
        let maybe = [
            format!("labels: {{{}: {}}}", self.label(), self.scalar()),
            format!("annotations: {{{}: {}}}", self.label(), self.scalar()),
            format!("finalizers: [example.com/{}, z]", self.one("a|b|z")),
        ];
        let metadata = self.map(&[format!("name: {name}")], &maybe);
        let (version, spec) = match kind {
            "Deployment" => {
                let maybe =
                    [format!("initContainers: {}", self.containers(is_patch)), "serviceAccountName: web".into()];
                let always = [format!("containers: {}", self.containers(is_patch))];
                let template = format!("template: {{spec: {}}}", self.map(&always, &maybe));
                let maybe = [
                    format!("replicas: {}", self.one("1|'3'|null")),
                    format!("selector: {{matchLabels: {{{}: z}}}}", self.label()),
                ];
                ("apps/v1", self.map(&[template], &maybe))
            }
            "Service" => ("v1", format!("{{ports: {}}}", self.ports(is_patch, "port"))),
            _ => {
                let maybe = [
                    format!("size: {}", self.scalar()),
                    format!("extra: {{a: {}}}", self.scalar()),
                    format!("containers: {}", self.containers(false)),
                ];
                ("example.com/v1", self.map(&[], &maybe))
            }
        };
        format!("{{apiVersion: {version}, kind: {kind}, metadata: {metadata}, spec: {spec}}}")
    }

    fn target(&mut self, kind: &str) -> Value {
        let (key, words) = self
            .0
            .choice([
                ("kind", kind),
                ("name", "web|.*web.*|a-.*|more"),
                ("namespace", "default|one|.*"),
                ("labelSelector", "app|!site|tier!=a"),
            ])
            .unwrap();
        json!({"kind": kind, key: self.one(words)})
    }

    fn merge(&mut self) -> (&'static str, String) {
        let kind = self.one("Deployment|Deployment|Service|Till");
        (kind, self.object(kind, if kind == "Till" { "till" } else { "web" }, true))
    }

    fn operations(&mut self) -> String {
        let operation = |dice: &mut Self| match dice.one("add|add|replace|copy") {
            "copy" => {
                format!("- {{op: copy, from: /metadata/{}, path: /copied}}\n", dice.one("name|labels|finalizers"))
            }
            verb => format!(
                "- {{op: {verb}, path: {}, value: {}}}\n",
                dice.one("/spec/size|/spec/replicas|/spec/a|/b"),
                dice.scalar()
            ),
        };
        self.some(3, operation).concat()
    }

    fn patch(&mut self) -> Value {
        let (kind, merge) = self.merge();
        match self.0.u8(..12) {
            0..3 => json!({"patch": merge}),
            3..7 => json!({"patch": merge, "target": self.target(kind)}),
            7 => {
                json!({"patch": "{kind: A, metadata: {name: renamed}}", "target": {"kind": self.one("ServiceAccount|Secret|ClusterRole")}, "options": {"allowNameChange": true}})
            }
            8 => json!({"patch": "{$patch: delete, kind: A, metadata: {name: a}}", "target": self.target("CronJob")}),
            _ => json!({"patch": self.operations(), "target": self.target(kind)}),
        }
    }

    fn replacement(&mut self) -> Value {
        let path = self.one("metadata.name|metadata.name|metadata.labels.rank|spec.template.spec.serviceAccountName");
        let field = self.one("metadata.labels.site|metadata.labels.app|spec.new.0.a|spec.new.[a=b].c|spec.fresh|metadata.annotations.[a.b/c]");
        let options = json!({"create": true, "delimiter": self.one("||-"), "index": self.0.i8(-1..3)});
        let kind = self.one("Deployment|Service|Till");
        let target = json!({"select": self.target(kind), "reject": [self.target("Till")], "fieldPaths": [field], "options": options});
        json!({"source": {"kind": "Deployment", "name": "web", "fieldPath": path}, "targets": [target]})
    }

    fn generator(&mut self, name: &str, behaviour: &str) -> Value {
        let literal = format!("{}={}", self.one("a|b|c"), self.scalar());
        let options = json!({"disableNameSuffixHash": self.chance(15), "labels": self.labels()});
        json!([{"name": name, "behavior": self.one(behaviour), "literals": [literal], "options": options}])
    }

    /// `is_alone` says that only one copy of the base is below, so that its objects can be named.
    fn kustomization(&mut self, mut fields: Value, is_alone: bool) -> Value {
        let label = |dice: &mut Self| json!({"pairs": dice.labels(), "includeSelectors": dice.chance(30), "includeTemplates": dice.chance(30)});
        let image = |dice: &mut Self| {
            let (key, value) = dice
                .0
                .choice([("newName", "db"), ("newTag", "3"), ("digest", "sha256:cd"), ("tagSuffix", "-x")])
                .unwrap();
            json!({"name": dice.one("db|shop/web|proxy|.*/web"), key: value})
        };
        let mut patches = self.some(3, Self::patch);
        patches.retain(|patch| is_alone || patch.get("target").is_some() && patch.get("options").is_none());
        for (key, percent, value) in [
            ("namespace", 30, json!(self.one("one|two|default"))),
            ("namePrefix", 30, json!(self.one("a-|b-"))),
            ("nameSuffix", 20, json!(self.one("-y|-z"))),
            ("commonLabels", 25, self.labels()),
            ("commonAnnotations", 20, self.labels()),
            ("labels", 25, json!(self.some(2, label))),
            ("images", 30, json!(self.some(3, image))),
            ("replicas", 15, json!([{"name": self.one("web|db"), "count": self.0.u8(..4)}])),
            ("patches", 60, json!(patches)),
            (
                "patchesJson6902",
                15,
                json!([{"patch": self.operations(), "target": {"kind": "Deployment", "name": ".*"}}]),
            ),
            ("patchesStrategicMerge", 15 * u8::from(is_alone), json!([self.merge().1])),
            ("replacements", 25 * u8::from(is_alone), json!(self.some(2, Self::replacement))),
            ("configMapGenerator", 25 * u8::from(is_alone), self.generator("settings", "merge|replace")),
            ("secretGenerator", 15 * u8::from(is_alone), self.generator("keys", "merge|replace")),
        ] {
            if fields.get(key).is_none() && self.chance(percent) {
                fields[key] = value;
            }
        }
        fields
    }

    /// A base, one or two overlays of it, perhaps a component, and an overlay of those.
    fn folder(&mut self) -> Folder {
        let more = ["Deployment", "Service"].map(|kind| self.object(kind, "more", false)).join("\n---\n");
        let is_alone = self.chance(65);
        let mut base = json!({
            "resources": ["shop.yaml", "more.yaml"],
            "configMapGenerator": self.generator("settings", "create"), "secretGenerator": self.generator("keys", ""),
        });
        if is_alone && self.chance(30) {
            base["vars"] = json!([{"name": "V", "objref": {"apiVersion": "v1", "kind": "Service", "name": "web"}}]);
        }
        let left =
            json!({"resources": ["../base"], "components": if self.chance(40) { vec!["../part"] } else { vec![] }});
        let right = json!({"resources": ["../base"], self.one("namePrefix|nameSuffix"): "r", "namespace": self.one("one|three|")});
        let top = json!({"resources": if is_alone { vec!["left"] } else { vec!["left", "right"] }});
        // Two copies of one Namespace would only ever collide.
        let shop = SHOP.replace("kind: Namespace", if is_alone { "kind: Namespace" } else { "kind: Node" });
        let mut folder = root(&self.kustomization(top, is_alone).to_string())
            .with("base/shop.yaml", &shop)
            .with("base/more.yaml", &more);
        for (name, fields) in
            [("base", base), ("left", left), ("right", right), ("part", json!({"kind": "Component", "resources": []}))]
        {
            folder = folder.with(&format!("{name}/kustomization.yaml"), &self.kustomization(fields, true).to_string());
        }
        folder
    }
}

fn seeds() -> Range<u64> {
    let Ok(text) = env::var("LUMPER_OVERLAY_SEEDS") else { return 0..100 };
    let (first, end) = text.split_once("..").expect("LUMPER_OVERLAY_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn generated_overlays_give_the_same_objects_or_are_refused() {
    let (mut same, mut failed, mut refused, mut faults) = (0, 0, 0, Vec::new());
    for seed in seeds() {
        let folder = Dice(Rng::with_seed(seed)).folder();
        let fault = match (folder.build(), folder.kustomize()) {
            (Ok(ours), Ok(theirs)) => difference(&values(&ours), &theirs).or_else(|| {
                same += 1;
                None
            }),
            (Ok(_), Err(error)) => Some(format!("only kustomize fails: {error:.600}")),
            (Err(Error::Invalid(problem)), Ok(_)) => Some(format!("only Lumper fails: {problem}")),
            (Err(_), theirs) => {
                *(if theirs.is_ok() { &mut refused } else { &mut failed }) += 1;
                None
            }
        };
        faults.extend(
            fault.map(|fault| format!("seed {seed}: {fault}\n  its files are in {}", folder.write().keep().display())),
        );
    }
    println!("{same} are the same, {failed} fail in both, {refused} are left to kustomize");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(same > failed + refused, "too few of the overlays build to show anything");
}
