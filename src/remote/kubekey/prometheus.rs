//! `prometheus`: an instant query to the server that the host's `connector` names.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;

use super::arguments::{self, Form, Parameters};
use super::{Job, answer, failure, http};
use crate::error::{Error, Result};
use crate::project::https::{self, StatusCode};
use crate::value::{Map, Value};

pub(super) const PARAMETERS: Parameters =
    &[("query", Form::Text), ("format", Form::Text), ("time", Form::Text)];

const NO_DATA: &str = "No data";

#[derive(Deserialize)]
struct Reply {
    data: Data,
}

/// A point is a time and a value.
#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
enum Data {
    Vector(Vec<Sample>),
    Scalar((f64, String)),
    String((f64, String)),
    Matrix(Json),
}

#[derive(Deserialize)]
struct Sample {
    metric: BTreeMap<String, String>,
    value: (f64, String),
}

pub(super) fn run(job: &Job) -> Result<Map> {
    let format = job.args.text("format").unwrap_or("json");
    if !["json", "raw", "value", "table"].contains(&format) {
        return Err(job.args.wrong("format", "must be json, raw, value or table"));
    }
    let printed = print(&ask(job)?, format)?;
    let is_secret = job.args.values.values().any(Value::holds_secret);
    Ok(answer(Value::from(printed).secret_if(is_secret)))
}

fn ask(job: &Job) -> Result<Vec<u8>> {
    let connector = job.call.vars.target_variable("connector")?.unwrap_or_default();
    let field = |name| connector.get(name).and_then(Value::as_str);
    let (Some("prometheus"), Some(server)) = (field("type"), field("url")) else {
        return Err(Error::invalid("the host needs a connector with type: prometheus and a url"));
    };
    let timeout = match field("timeout") {
        Some(text) => arguments::duration(text)
            .ok_or_else(|| Error::invalid("the connector's timeout must be a duration"))?,
        None => http::DEFAULT_TIMEOUT,
    };
    let mut url = http::parse_url(&format!("{}/api/v1/query", server.trim_end_matches('/')))?;
    url.query_pairs_mut().append_pair("query", job.args.required("query")?);
    if let Some(time) = job.args.text("time") {
        url.query_pairs_mut().append_pair("time", time);
    }

    let response = http::get(&http::client(job, timeout), &url, http::headers(&url, &connector)?)?;
    let status = response.status;
    let body = http::read_whole(job, response)?;
    if status == StatusCode::OK {
        return Ok(body);
    }
    let said: Json = serde_json::from_slice(&body).unwrap_or_default();
    let why = said["error"].as_str().unwrap_or_default();
    Err(https::failure(&url, format!("the server answered {status} {why}").trim_end()))
}

fn print(body: &[u8], format: &str) -> Result<String> {
    let unreadable = |cause| failure(format!("Prometheus's answer can't be read: {cause}"));
    if format == "raw" {
        return Ok(String::from_utf8_lossy(body).into_owned());
    }
    let json: Json = serde_json::from_slice(body).map_err(unreadable)?;
    if format == "json" {
        return Ok(format!("{json:#}"));
    }
    Ok(match Reply::deserialize(json).map_err(unreadable)?.data {
        Data::Vector(samples) => match samples.first() {
            None => NO_DATA.to_owned(),
            Some(_) if format == "table" => table(&samples),
            Some(first) => first.value.1.clone(),
        },
        _ if format == "table" => return Err(failure("only a vector can be shown as a table")),
        Data::Scalar((_, value)) | Data::String((_, value)) => value,
        Data::Matrix(series) => format!("{series:#}"),
    })
}

fn table(samples: &[Sample]) -> String {
    let mut table = "METRIC\tVALUE\tTIMESTAMP\n".to_owned();
    for Sample { metric, value: (time, value) } in samples {
        let mut labels = metric.clone();
        table += &labels.remove("__name__").unwrap_or_else(|| "undefined".to_owned());
        if !labels.is_empty() {
            let pairs: Vec<_> =
                labels.iter().map(|(key, text)| format!("{key}={text:?}")).collect();
            table += &format!("{{{}}}", pairs.join(", "));
        }
        table += &format!("\t{value}\t{time:.0}\n");
    }
    table
}
