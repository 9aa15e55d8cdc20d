//! Images, which events only mention. Every agent keeps them as base64, each in a field of its own.

use std::io;
use std::ops::ControlFlow;

use cotter_conversation::Place;
use serde_json::Value;

use super::Transcript;
use crate::json;

const MOST: usize = 20;
/// How each format begins in base64. None of these can hold a script.
const OPENINGS: [(&str, &str); 4] =
    [("iVBORw0KGgo", "png"), ("/9j/", "jpeg"), ("R0lGOD", "gif"), ("UklGR", "webp")];

fn as_url(text: &str) -> Option<String> {
    let data = text
        .strip_prefix("data:")
        .and_then(|url| url.split_once(";base64,"))
        .map_or(text, |(_, data)| data);
    let (_, format) = OPENINGS.iter().find(|(opening, _)| data.starts_with(opening))?;
    let is_base64 = data.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    is_base64.then(|| format!("data:image/{format};base64,{data}"))
}

fn gather(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => {
            found.extend(as_url(text).filter(|url| found.len() < MOST && !found.contains(url)))
        }
        Value::Array(items) => items.iter().for_each(|item| gather(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| gather(field, found)),
        _ => {}
    }
}

impl Transcript {
    /// As `data:` URLs: those of the record at `upto`, and of any between `after` and it.
    pub fn images(&mut self, after: Place, upto: Place) -> io::Result<Vec<String>> {
        self.check()?;
        let (after, mut found) = (after.offset.min(upto.offset.saturating_sub(1)), Vec::new());
        let start = self.marks.at_or_before(after).map_or(0, |mark| mark.offset);
        let _ = self.source.scan(start, &mut |record| {
            if record.end > upto.offset {
                return ControlFlow::Break(());
            }
            if record.end > after {
                gather(
                    &serde_json::from_str(&json::readable(record.bytes)).unwrap_or_default(),
                    &mut found,
                );
            }
            ControlFlow::Continue(())
        })?;
        Ok(found)
    }
}
