//! Finding the cluster, as kubectl does.

use std::path::PathBuf;

use kube::config::{KubeConfigOptions, Kubeconfig};

use super::Failure;
use crate::{
    api::names,
    cluster::{Client, Cluster},
};

#[derive(clap::Args, Clone, Default)]
pub struct Connection {
    /// The kubeconfig to use, instead of KUBECONFIG, ~/.kube/config or the pod's own account
    #[arg(long, env = "LUMPER_KUBECONFIG", value_name = "FILE", help_heading = "Cluster")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, env = "LUMPER_CONTEXT", value_name = "NAME", help_heading = "Cluster")]
    pub context: Option<String>,
}

impl Connection {
    pub async fn cluster(&self) -> Result<Cluster, Failure> {
        Ok(Cluster::new(self.client().await?, names::SYSTEM_NAMESPACE))
    }

    pub async fn client(&self) -> Result<Client, Failure> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match &self.kubeconfig {
            Some(path) => match Kubeconfig::read_from(path) {
                Ok(file) => {
                    kube::Config::from_custom_kubeconfig(file, &options).await.map_err(|error| error.to_string())
                }
                Err(error) => Err(error.to_string()),
            },
            None if self.context.is_some() => {
                kube::Config::from_kubeconfig(&options).await.map_err(|error| error.to_string())
            }
            None => kube::Config::infer().await.map_err(|error| error.to_string()),
        };
        let help = "set KUBECONFIG or give --kubeconfig; `lumper sandbox` starts a cluster to try things on";
        let config = config.map_err(|why| format!("no cluster to talk to: {why}\n  help: {help}"))?;
        Ok(Client::new(config, concat!("lumper/", env!("CARGO_PKG_VERSION")))?)
    }
}
