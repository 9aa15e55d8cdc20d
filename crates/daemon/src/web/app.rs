//! The built app, and the headers that keep a browser to it.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::site::Site;
use crate::http::{Refusal, unknown_route};

#[derive(rust_embed::Embed)]
#[folder = "app"]
struct Files;

/// Inline styles are allowed because xterm.js makes its own. They can fetch nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
connect-src 'self'; manifest-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; \
frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types worker";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

pub async fn screen(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let admitted = site.admit(header(header::HOST).unwrap_or_default(), header(header::ORIGIN));
    let mut response = match admitted {
        Ok(()) => next.run(request).await,
        Err(problem) => Refusal::from(problem).into_response(),
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .entry(HeaderName::from_static(name))
            .or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Any path that is no file is one of the app's views.
pub async fn file(method: Method, uri: Uri) -> Response {
    let path = uri.path().trim_start_matches('/');
    if path.starts_with("v1/") || ![Method::GET, Method::HEAD].contains(&method) {
        return unknown_route().await.into_response();
    }
    // An asset's name holds the hash of its content.
    let is_asset = path.starts_with("assets/");
    let Some(file) = Files::get(path).or_else(|| Files::get("index.html").filter(|_| !is_asset))
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let caching = if is_asset { "max-age=31536000, immutable" } else { "no-cache" };
    (
        [(header::CONTENT_TYPE, file.metadata.mimetype()), (header::CACHE_CONTROL, caching)],
        file.data.clone(),
    )
        .into_response()
}
