use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::Condition};
use kube::CustomResource;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(group = "bench.example.com", version = "v1", kind = "Widget", namespaced)]
#[kube(status = "WidgetStatus", schema = "disabled")]
pub struct WidgetSpec {
    pub image: String,
    replicas: i32,
    env: Vec<Variable>,
    routes: Vec<Route>,
    limits: BTreeMap<String, Quantity>,
    settings: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Variable {
    name: String,
    value: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Route {
    host: String,
    path: String,
    port: i32,
    tls: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WidgetStatus {
    phase: String,
    endpoints: Vec<String>,
    observed_generation: i64,
    conditions: Vec<Condition>,
}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(group = "bench.example.com", version = "v1", kind = "Site", namespaced)]
#[kube(schema = "disabled")]
pub struct SiteSpec {
    pub image: String,
    replicas: i32,
}
