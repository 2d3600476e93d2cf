//! Running the command line, and reading what a controller serves.

use std::process::Command;

use lumper::sandbox::Process;

use super::{Shop, eventually};

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self
    }

    /// On standard output or standard error.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "no {text:?} in:\n{}{}", self.out, self.err);
        self
    }
}

impl Shop<'_> {
    /// Runs `lumper` with the words of `line`, as the user `<shop>-cli`. `@repo@` stands for the shop's repository.
    pub fn run(&self, line: &str) -> Ran {
        let kubeconfig = self.cluster.kubeconfig_for(&format!("{}-cli", self.name)).unwrap();
        let line = self.fill(line).replace("@repo@", &self.repo);
        let mut lumper = self.cluster.lumper();
        Ran::of(lumper.env("KUBECONFIG", kubeconfig).env("LUMPER_NAMESPACE", &self.name).args(line.split(' ')))
    }
}

/// The status and body of a page of a controller that was started with `--listen 127.0.0.1:0`.
pub async fn page(controller: &Process, path: &str) -> (u16, String) {
    let address = eventually("the controller to listen", async || {
        let log = controller.log();
        let line = log.lines().find(|line| line.contains("listening")).ok_or(log.clone())?;
        let port: String = line.split("127.0.0.1:").nth(1).unwrap().chars().take_while(char::is_ascii_digit).collect();
        Ok(format!("127.0.0.1:{port}"))
    });
    let url = format!("http://{}{path}", address.await);
    let reply = reqwest::Client::builder().no_proxy().build().unwrap().get(url).send().await.unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}

/// Waits until a page holds this text, and returns it.
pub async fn page_with(controller: &Process, path: &str, text: &str) -> String {
    eventually(text, async || match page(controller, path).await {
        (200, body) if body.contains(text) => Ok(body),
        other => Err(format!("{other:?}\n{}", controller.log())),
    })
    .await
}

/// Waits until the program has ended, and returns how, with the end of its log.
pub async fn ending(process: &mut Process) -> String {
    eventually("the process to end", async || process.check().err().map(|it| it.to_string()).ok_or(process.log())).await
}
