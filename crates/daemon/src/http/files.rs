//! A session's files: what it has changed, what it is given, and the reply that it is writing.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::response::Response;
use cotter_agents::checkout::branch_at;
use cotter_api::{Changes, Code, Problem, Reply, Upload, UploadQuery};
use cotter_git::Comparison;
use futures_util::{StreamExt, stream};
use tokio::io::AsyncWriteExt;

use super::streams::{Manner, Message};
use super::{Named, Params, Result};
use crate::session::Session;
use crate::{blocking, web};

const LONGEST_PATCH: usize = 4 << 20;
const LARGEST_UPLOAD: u64 = 100 << 20;
/// Code points, of four bytes at most.
const LONGEST_NAME: usize = 60;
const REPLY_PACE: Duration = Duration::from_millis(30);

/// What has changed in the session's folder since the last commit or, in a worktree, since its branch began.
#[utoipa::path(
    get, path = "/v1/sessions/{session}/changes", params(("session" = String, Path)),
    responses((status = 200, body = Changes), (status = "4XX", body = Problem))
)]
pub async fn changes(session: Named) -> Result<Json<Changes>> {
    let cwd = PathBuf::from(session.description().cwd);
    let compare = move || {
        let cwd = cotter_git::whereabouts(&cwd, "/".as_ref());
        let (is_repository, (patch, truncated)) = match Comparison::of(&cwd) {
            Err(cotter_git::Error::NoRepository(_)) => Default::default(),
            comparison => (true, comparison?.patch(LONGEST_PATCH)?),
        };
        Ok::<_, cotter_git::Error>(Changes {
            is_repository,
            branch: branch_at(&cwd),
            patch,
            truncated,
        })
    };
    Ok(Json(blocking(compare).await?.map_err(|error| Problem::new(Code::Conflict, error))?))
}

/// Its end is kept, since that tells its type.
fn plain_name(given: &str) -> String {
    let last = given.rsplit(['/', '\\']).next().unwrap_or_default();
    let plain = |sign: char| if sign.is_alphanumeric() || ".-".contains(sign) { sign } else { '_' };
    last.chars().skip(last.chars().count().saturating_sub(LONGEST_NAME)).map(plain).collect()
}

/// Stores the body, of 100 MiB at most, as a file that a prompt can name. It goes with the session.
#[utoipa::path(
    post, path = "/v1/sessions/{session}/uploads", params(("session" = String, Path), UploadQuery),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, body = Upload), (status = "4XX", body = Problem))
)]
pub async fn upload(
    session: Named,
    query: Params<UploadQuery>,
    body: Body,
) -> Result<Json<Upload>> {
    let check = |size| {
        (size <= LARGEST_UPLOAD).then_some(()).ok_or_else(|| {
            Problem::new(Code::TooLarge, "a file may have 100 MiB at most; copy it there with scp")
        })
    };
    let failed = |error| {
        Problem::new(
            Code::Failed,
            format!("cannot store the file: {error}; `cotter doctor` checks the state folder"),
        )
    };
    check(body.size_hint().lower())?;
    let (folder, name) = (session.folder.uploads(), plain_name(&query?.name));
    let _ = cotter_os::file::private_folder().create(&folder);
    let (file, draft) = tempfile::NamedTempFile::new_in(&folder).map_err(failed)?.into_parts();
    let (mut file, mut chunks, mut size) =
        (tokio::fs::File::from_std(file), body.into_data_stream(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk
            .map_err(|_| Problem::new(Code::Invalid, "the upload broke off; send it again"))?;
        size += chunk.len() as u64;
        check(size)?;
        file.write_all(&chunk).await.map_err(failed)?;
    }
    file.flush().await.map_err(failed)?;
    let path = folder.join(format!("{}-{name}", web::random_word::<6>()?.to_lowercase()));
    draft.persist_noclobber(&path).map_err(|error| failed(error.error))?;
    Ok(Json(Upload { path: path.to_string_lossy().into_owned() }))
}

/// Nothing, unless it is of the running turn.
fn being_written(session: &Session) -> Option<String> {
    /// A file's time lags the clock by a tick.
    const TICK: Duration = Duration::from_millis(10);
    let (file, turn) = (session.folder.reply(), session.observations().transcript);
    let began = SystemTime::from(turn.since.filter(|_| turn.is_in_turn() && !session.has_ended())?);
    file.metadata().ok()?.modified().ok().filter(|&at| at + TICK >= began)?;
    // A character may be only half there.
    Some(std::fs::read(file).ok()?.utf8_chunks().next()?.valid().to_owned())
}

/// The reply that the agent is writing, where it tells of that. As a stream: piece by piece.
#[utoipa::path(
    get, path = "/v1/sessions/{session}/reply", params(("session" = String, Path)),
    responses((status = 200, body = Reply), (status = "4XX", body = Problem))
)]
pub async fn reply(session: Named, manner: Manner) -> Response {
    let file = session.feeds.watches.subscribe(vec![session.folder.reply()]);
    let replies =
        stream::unfold((session.0, file, None::<String>), async |(session, file, sent)| {
            loop {
                let (mut written, mut changes) = (file.changes(), session.changes());
                let text = being_written(&session).unwrap_or_default();
                if Some(&text) != sent.as_ref() {
                    let rest = sent.as_deref().and_then(|sent| text.strip_prefix(sent));
                    let reply =
                        Reply { text: rest.unwrap_or(&text).to_owned(), continues: rest.is_some() };
                    return Some((Message::of(&reply), (session, file, Some(text))));
                }
                tokio::time::sleep(REPLY_PACE).await;
                tokio::select! {
                    _ = written.changed() => {}
                    _ = changes.changed() => {}
                }
            }
        });
    manner.respond(replies).await
}
