//! The benchmark's `read` operator on kube-rs. bench/README.md gives the arguments and the output.
mod kinds;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::{WatchStreamExt, reflector, watcher};
use kube::{Api, Client, Config, Resource};
use prometheus_client::metrics::{counter::Counter, histogram::Histogram};
use serde::de::DeserializeOwned;
use std::time::{Duration, Instant};
use std::{env, fmt::Debug, io, sync::Arc};

/// kube-rs has no metrics of its own; these are the two that its guide starts with.
struct Metrics {
    runs: Counter,
    seconds: Histogram,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let mut config = Config::new(env::var("BENCH_SERVER")?.parse()?);
    config.root_cert_file = Some(env::var("BENCH_CA_FILE")?.into());
    config.auth_info.token_file = Some(env::var("BENCH_TOKEN_FILE")?);
    let client = Client::try_from(config)?;
    match env::args().nth(2).as_deref() {
        Some("pods") => read(client, |pod: &Pod| pod.spec.as_ref()?.node_name.as_deref()).await,
        Some("widgets") => read(client, |widget: &kinds::Widget| Some(&widget.spec.image)).await,
        _ => read(client, |site: &kinds::Site| Some(&site.spec.image)).await,
    }
}

async fn read<K>(client: Client, field: fn(&K) -> Option<&str>) -> anyhow::Result<()>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let every: u64 = env::var("BENCH_REPORT_EVERY")?.parse()?;
    let mut config = watcher::Config::default();
    if env::var("BENCH_LISTS")? == "streaming" {
        config = config.streaming_lists();
    }
    let (reader, writer) = reflector::store();
    let objects = watcher(Api::<K>::all(client), config)
        .default_backoff()
        .modify(|object| object.meta_mut().managed_fields = None)
        .reflect(writer)
        .applied_objects();
    let metrics = Metrics {
        runs: Counter::default(),
        seconds: Histogram::new([0.01, 0.1, 0.25, 0.5, 1., 5., 15., 60.]),
    };
    let reconcile = move |object: Arc<K>, metrics: Arc<Metrics>| async move {
        let began = Instant::now();
        field(&object).ok_or_else(|| io::Error::other("the field is empty"))?;
        let count = metrics.runs.inc() + 1;
        if count.is_multiple_of(every) {
            println!("reconciled {count}");
        }
        metrics.seconds.observe(began.elapsed().as_secs_f64());
        Ok::<_, io::Error>(Action::await_change())
    };
    let retry = |_, _: &_, _| Action::requeue(Duration::from_secs(5));
    Controller::for_stream(objects, reader)
        .with_config(controller::Config::default().concurrency(16))
        .run(reconcile, retry, Arc::new(metrics))
        .for_each(|result| async {
            if let Err(error) = result {
                eprintln!("{error:?}");
            }
        })
        .await;
    Ok(())
}
