//! Finds what each replacement means in a file. Nothing outside those spans is ever touched.

mod diff;
mod fuzzy;

use std::cell::OnceCell;
use std::ops::Range;

use fuzzy::Folded;
use memchr::memmem::Finder;

use crate::output::check;
use crate::{Cancel, Fault, Replacement, Result};

/// Counting stops here.
const MOST_MATCHES: usize = 10_000;

pub struct Plan<'a> {
    original: &'a [u8],
    /// In order, and apart.
    splices: Vec<Splice>,
}

struct Splice {
    span: Range<usize>,
    text: String,
    /// Of its edit, from 1.
    number: usize,
}

/// Those that overlap one another too.
fn occurrences<'a>(text: &'a [u8], needle: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
    let (finder, mut from) = (Finder::new(needle), 0);
    std::iter::from_fn(move || {
        let start = from + finder.find(text.get(from..)?)?;
        from = start + 1;
        Some(start..start + needle.len())
    })
}

fn with_line_ends(text: &str, ending: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', ending)
}

impl<'a> Plan<'a> {
    pub fn new(
        original: &'a [u8],
        edits: &[Replacement],
        path: &str,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (folded, mut splices) = (OnceCell::new(), Vec::new());
        for (Replacement { old, new }, number) in edits.iter().zip(1..) {
            check(cancel)?;
            let exact = |old: &str| {
                occurrences(original, old.as_bytes()).take(MOST_MATCHES).collect::<Vec<_>>()
            };
            let ways: [&dyn Fn() -> Vec<Range<usize>>; 3] = [
                &|| exact(old),
                &|| {
                    if old.contains('\n') {
                        exact(&with_line_ends(old, "\r\n"))
                    } else {
                        Vec::new()
                    }
                },
                &|| folded.get_or_init(|| Folded::of(original)).find(old),
            ];
            let which = if edits.len() > 1 {
                format!("The oldText of edit {number}")
            } else {
                "That oldText".to_owned()
            };
            match &ways.into_iter().map(|way| way()).find(|spans| !spans.is_empty()).unwrap_or_default()[..] {
                [] => return Err(Fault::NoMatch.saying(format!("{which} is not in {path}, so nothing was changed. Read the file, and copy the text exactly."))),
                [span] => splices.push(Splice::new(original, span.clone(), new, number)),
                several => {
                    let count = format!("{}{}", if several.len() == MOST_MATCHES { "at least " } else { "" }, several.len());
                    return Err(Fault::Ambiguous.saying(format!("{which} is in {path} {count} times, so nothing was changed. Give more of the text around it.")));
                }
            }
        }
        splices.sort_by_key(|splice| splice.span.start);
        if let Some([one, other]) =
            splices.array_windows().find(|[one, other]| one.span.end > other.span.start)
        {
            return Err(Fault::Overlap.saying(format!(
                "Edits {} and {} overlap in {path}, so nothing was changed. Make one edit of them.",
                one.number, other.number
            )));
        }
        let plan = Self { original, splices };
        let touched = plan
            .splices
            .first()
            .zip(plan.splices.last())
            .map(|(first, last)| first.span.start..last.span.end)
            .unwrap_or_default();
        let parts = plan.parts_of(touched.clone(), &plan.splices);
        if parts
            .iter()
            .try_fold(&original[touched], |rest, part| rest.strip_prefix(*part))
            .is_some_and(<[u8]>::is_empty)
        {
            return Err(Fault::NoChange.saying(format!(
                "That would leave {path} as it is: the new text is the same as the old."
            )));
        }
        Ok(plan)
    }

    /// The new file.
    pub fn parts(&self) -> Vec<&[u8]> {
        self.parts_of(0..self.original.len(), &self.splices)
    }

    /// What a stretch of the original becomes, given the splices in it.
    fn parts_of<'b>(&'b self, stretch: Range<usize>, splices: &'b [Splice]) -> Vec<&'b [u8]> {
        let (mut parts, mut done) = (Vec::new(), stretch.start);
        for Splice { span, text, .. } in splices {
            parts.extend([&self.original[done..span.start], text.as_bytes()]);
            done = span.end;
        }
        parts.push(&self.original[done..stretch.end]);
        parts
    }
}

impl Splice {
    /// The new text gets the line ends of the line where it starts.
    fn new(original: &[u8], mut span: Range<usize>, text: &str, number: usize) -> Self {
        let is_crlf_at = |at: usize| at > 0 && original[at - 1..].starts_with(b"\r\n");
        span.start -= usize::from(is_crlf_at(span.start));
        let (before, after) = original.split_at(span.start);
        let line_end = memchr::memchr(b'\n', after)
            .map(|at| span.start + at)
            .or_else(|| memchr::memrchr(b'\n', before));
        let text = match line_end {
            Some(at) => with_line_ends(text, if is_crlf_at(at) { "\r\n" } else { "\n" }),
            None => text.to_owned(),
        };
        Self { span, text, number }
    }
}
