//! Styles an answer a line at a time, so that each is final once it is printed.

use anstyle::Style;
use pulldown_cmark::{Event, Parser, Tag};

use super::styles::{ACCENT, BOLD, FAINT, PLAIN};

#[derive(Default)]
pub struct Markdown {
    /// That of the code block that is open.
    fence: Option<String>,
}

impl Markdown {
    /// The rows of a harmless line. Code is left for the terminal to fold, so that it can be copied.
    pub fn rows(&mut self, line: &str, width: usize) -> Vec<String> {
        let content = line.trim_start();
        let mark = ['`', '~']
            .map(|sign| &content[..content.len() - content.trim_start_matches(sign).len()]);
        let mark = mark.into_iter().find(|mark| mark.len() >= 3);
        match (&self.fence, mark) {
            (None, Some(mark)) => self.fence = Some(mark.to_owned()),
            (Some(open), Some(mark)) if mark.starts_with(open) && mark == content.trim_end() => {
                self.fence = None
            }
            (Some(_), _) => return vec![format!("{ACCENT}{line}{ACCENT:#}")],
            (None, None) => return prose(line, width),
        }
        vec![format!("{FAINT}{line}{FAINT:#}")]
    }
}

fn prose(line: &str, width: usize) -> Vec<String> {
    let content = line.trim_start();
    let (mut styled, mut done) = (line[..line.len() - content.len()].to_owned(), 0);
    for (event, span) in Parser::new(content).into_offset_iter() {
        let (style, signs): (Style, &[char]) = match event {
            _ if span.start < done => continue,
            Event::Start(Tag::Heading { .. }) => (BOLD, &[]),
            Event::Start(Tag::Strong) if content[span.clone()].starts_with('*') => (BOLD, &['*']),
            Event::Start(Tag::Emphasis) => (PLAIN.italic(), &[]),
            Event::Code(_) => (ACCENT, &['`']),
            _ => continue,
        };
        styled += &format!(
            "{}{style}{}{style:#}",
            &content[done..span.start],
            content[span.clone()].trim_matches(signs)
        );
        done = span.end;
    }
    styled += &content[done..];
    // A long word, such as a URL, stays whole.
    let options = textwrap::Options::new(width)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&styled, options).into_iter().map(Into::into).collect()
}
