//! A cluster with Lumper installed as a pod, as an operator sees it: through `lumper`, `kubectl` and the app's answers.

use std::{fs, ops::Deref};

use lumper::sandbox::NODE_REGISTRY;
use serde_json::Value;

use super::{Release, real_cluster};
use crate::support::{Cluster, eventually_blocking, running::Ran, stdout_of, tool};

/// All of [`Cluster`]'s methods are there too, among them `stop_registry` and `restart_node`.
pub struct Site {
    cluster: Cluster,
    install_flags: String,
}

pub fn site() -> Site {
    Site::installed_with("")
}

impl Deref for Site {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Site {
    /// A site that has Lumper's image `lumper:v1` in its registry, and nothing installed.
    pub fn bare() -> Self {
        let site = Self { cluster: real_cluster(), install_flags: "--env LUMPER_PLAIN_HTTP=@registry@".into() };
        site.run("image push @registry@/lumper:v1").exits(0);
        site
    }

    pub fn installed_with(flags: &str) -> Self {
        let mut site = Self::bare();
        site.install_flags += &format!(" {flags}");
        site.install().exits(0);
        site
    }

    pub fn install(&self) -> Ran {
        self.run(&format!("install --image @registry@/lumper:v1 {} --timeout 4m", self.install_flags))
    }

    /// Runs the command until it ends with this code, and says all of this.
    pub fn until_said(&self, line: &str, code: i32, words: &[&str]) {
        eventually_blocking(line, || {
            let ran = self.run(line);
            let said = [&ran.out, &ran.err].map(|it| it.split_whitespace().collect::<Vec<_>>().join(" ")).join(" ");
            if ran.code == code && words.iter().all(|it| said.contains(it)) { Ok(()) } else { Err(said) }
        });
    }

    /// Runs `lumper` with the words of `line`, in the site's network. `@registry@` stands for its registry.
    pub fn run(&self, line: &str) -> Ran {
        let registry = NODE_REGISTRY.to_string();
        let mut lumper = self.command(env!("CARGO_BIN_EXE_lumper"));
        lumper.env_clear().env("KUBECONFIG", self.kubeconfig()).env("LUMPER_PLAIN_HTTP", &registry);
        Ran::of(lumper.args(line.replace("@registry@", &registry).split_whitespace()))
    }

    /// Publishes the release with its image, and follows it as the Shipment `web`.
    pub fn ship(&self, release: &Release) -> Ran {
        self.ship_with(release, "")
    }

    /// `flags` are those of `lumper ship`, and hold for later releases too.
    pub fn ship_with(&self, release: &Release, flags: &str) -> Ran {
        release.push_image(self);
        self.ship_manifests("web", &release.version, &release.manifests(), flags)
    }

    /// Publishes the pallet `name`, and follows it as the Shipment of that name.
    pub fn ship_manifests(&self, name: &str, tag: &str, manifests: &str, flags: &str) -> Ran {
        let folder = tempfile::Builder::new().prefix("pallet").tempdir().unwrap();
        fs::create_dir(folder.path().join("runtime")).unwrap();
        fs::write(folder.path().join("pallet.yaml"), format!("name: {name}")).unwrap();
        fs::write(folder.path().join("runtime/all.yaml"), manifests).unwrap();
        let reference = format!("@registry@/warehouse/{name}:{tag}");
        let digest = self.run(&format!("push {} {reference}", folder.path().display())).exits(0).out;
        let shipped = self.run(&format!("ship {reference} --timeout 4m {flags}"));
        // With --no-wait, what the pallet says might otherwise still be of the release before.
        if shipped.code == 0 {
            self.until(&format!("unpackedpallet/{name}-{name}"), |it| it["spec"]["digest"] == digest.trim());
        }
        shipped
    }

    /// The manifests of this installation at another version, whose image is pushed. `edit` may spoil the container.
    pub fn lumper_release(&self, version: &str, edit: impl Fn(&mut Value)) -> String {
        let [first, image] = ["v1", version].map(|tag| format!("{NODE_REGISTRY}/lumper:{tag}"));
        if image != first {
            let label = format!("--label=version={version}");
            stdout_of(self.command(tool("crane")).args(["mutate", "--insecure", &first, &label, "--tag", &image]));
        }
        let exported = self.run(&format!("install --export --image {image} {}", self.install_flags)).exits(0).out;
        let mut objects = lumper::manifest::read_values("export", exported.as_bytes()).unwrap();
        let deployment = objects.iter_mut().find(|object| object["kind"] == "Deployment").unwrap();
        edit(&mut deployment["spec"]["template"]["spec"]["containers"][0]);
        objects.iter().map(|object| format!("---\n{object}\n")).collect()
    }

    /// What the app answers now, through its Service.
    pub fn answer(&self) -> Result<String, String> {
        let service = self.find("service/web")?;
        let url = format!("http://{}/", service["spec"]["clusterIP"].as_str().unwrap());
        let ran = Ran::of(self.command("busybox").args(["timeout", "5", "busybox", "wget", "-Y", "off", "-qO-", &url]));
        if ran.code == 0 { Ok(ran.out) } else { Err(ran.err) }
    }

    /// Waits until the app answers with this version.
    pub fn serves(&self, version: &str) {
        eventually_blocking(&format!("the app to serve {version}"), || match self.answer()? {
            answer if answer == version => Ok(()),
            other => Err(format!("it serves {other}")),
        });
    }

    /// The object or list that `kubectl get` gives for these words.
    pub fn find(&self, what: &str) -> Result<Value, String> {
        let ran = Ran::of(self.kubectl_command().args(["get", "--output=json"]).args(what.split(' ')));
        serde_json::from_str(&ran.out).ok().filter(|_| ran.code == 0).ok_or(ran.err)
    }

    /// Waits until it exists and passes the check.
    pub fn until(&self, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        eventually_blocking(what, || match self.find(what)? {
            found if check(&found) => Ok(found),
            found => Err(format!("it is {found}")),
        })
    }

    /// Waits until a condition of the Shipment's pallet has this reason, and returns its message.
    pub fn pallet_says(&self, shipment: &str, reason: &str) -> String {
        eventually_blocking(&format!("the pallet of {shipment} to say {reason}"), || {
            let pallet = self.find(&format!("unpackedpallet/{shipment}-{shipment}"))?;
            let conditions = &pallet["status"]["conditions"];
            let is_current = |it: &&Value| it["observedGeneration"] == pallet["metadata"]["generation"];
            let found =
                conditions.as_array().into_iter().flatten().filter(is_current).find(|it| it["reason"] == reason);
            found.map(|it| it["message"].as_str().unwrap().to_owned()).ok_or(format!("it has {conditions}"))
        })
    }

    /// Waits until the app has just one pod, and returns it.
    pub fn pod(&self) -> Value {
        self.only_pod("pods --selector=app=web")
    }

    /// Waits until Lumper has just one pod and that one holds the Lease, and returns it.
    pub fn leader(&self) -> Value {
        let pod = self.only_pod("pods --namespace=lumper-system");
        let name = pod["metadata"]["name"].as_str().unwrap();
        let is_holder = |lease: &Value| lease["spec"]["holderIdentity"].as_str().is_some_and(|it| it.starts_with(name));
        self.until("lease/lumper --namespace=lumper-system", is_holder);
        pod
    }

    fn only_pod(&self, what: &str) -> Value {
        self.until(what, |pods| pods["items"].as_array().unwrap().len() == 1)["items"][0].take()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for words in [
            "get shipments,unpackedpallets,pods --all-namespaces",
            "events --all-namespaces",
            "logs --namespace=lumper-system --selector=app.kubernetes.io/name=lumper --tail=60 --prefix",
        ] {
            let ran = Ran::of(self.kubectl_command().args(words.split(' ')));
            eprintln!("--- kubectl {words} ---\n{}{}", ran.out, ran.err);
        }
    }
}
