//! `http_get_file`.

use std::time::{Duration, Instant};

use super::arguments::{Form, Parameters};
use super::output_file::OutputFile;
use super::{Job, answer, http};
use crate::error::Result;
use crate::project::https::{self, StatusCode};
use crate::value::Map;

pub(super) const PARAMETERS: Parameters = &[
    ("url", Form::Text),
    ("dest", Form::Text),
    ("timeout", Form::Text),
    ("username", Form::Text),
    ("password", Form::Text),
    ("token", Form::Text),
    ("headers", Form::Data),
];

/// What a timeout of zero stands for.
const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

pub(super) fn run(job: &Job) -> Result<Map> {
    let url = http::parse_url(job.args.required("url")?.trim())?;
    let dest = job.args.required("dest")?;
    let headers = http::headers(&url, &job.args.values.clone().into())?;
    let timeout = match job.args.duration("timeout")? {
        Some(Duration::ZERO) => A_YEAR,
        given => given.unwrap_or(http::DEFAULT_TIMEOUT),
    };

    let start = Instant::now();
    let response = http::get(&http::client(job, timeout), &url, headers)?;
    if response.status != StatusCode::OK {
        return Err(https::failure(&url, format!("the server answered {}", response.status)));
    }
    let mut file = OutputFile::create(job.loader, dest, 0o600)?;
    let unreadable = |cause| https::failure(&url, cause);
    http::drain(job, &mut response.body(), unreadable, |piece| {
        if start.elapsed() > timeout {
            return Err(https::failure(&url, format!("it takes longer than {timeout:?}")));
        }
        file.append(piece)
    })?;
    file.finish()?;
    Ok(answer("success"))
}
