//! For a pull request. No text can end its own block, or hide what follows it.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::Block;

pub fn render(block: &Block) -> String {
    match block {
        Block::Heading { title, byline } => format!("# {}\n\n{}\n", plain(title), plain(byline)),
        Block::Prompt(text) => format!("\n## User\n\n{}\n", quoted(&contained(text))),
        Block::Answer(text) => format!("\n**Assistant**\n\n{}\n", contained(text)),
        Block::Remark(text) => format!("\n*{}*\n", plain(text)),
        Block::Tool(tool) => {
            format!(
                "\n<details>{}\n\n{}</details>\n",
                tool.summary(),
                tool.texts().map(fenced).collect::<String>()
            )
        }
    }
}

/// One line, with no markup.
fn plain(text: &str) -> String {
    let escaped = |character| {
        r"\`*_[]<>&#!~$|".contains(character).then_some('\\').into_iter().chain([character])
    };
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().flat_map(escaped).collect()
}

fn quoted(text: &str) -> String {
    text.lines()
        .map(|line| format!("> {line}").trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{text}\n{fence}\n\n")
}

/// Markdown that is kept as it is, but with its HTML as text, its images as links, and no open fence.
fn contained(text: &str) -> String {
    /// What an escape brings to light may need one too.
    const ROUNDS: usize = 8;
    let mut text = text.trim_end().to_owned();
    for _ in 0..ROUNDS {
        let live = Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter().flat_map(
            |(event, span)| match event {
                Event::Html(_) | Event::InlineHtml(_) => {
                    text[span.clone()].match_indices('<').map(|(at, _)| span.start + at).collect()
                }
                Event::Start(Tag::Image { .. }) => vec![span.start],
                _ => Vec::new(),
            },
        );
        let live: std::collections::HashSet<_> = live.collect();
        if live.is_empty() {
            return closed(text);
        }
        let mut escaped = String::with_capacity(text.len());
        for (at, character) in text.char_indices() {
            match character {
                '<' if live.contains(&at) => escaped.push_str("&lt;"),
                '!' if live.contains(&at) => escaped.push_str("\\!"),
                _ => escaped.push(character),
            }
        }
        text = escaped;
    }
    fenced(&text)
}

fn closed(text: String) -> String {
    let followed = format!("{text}\n\nnext");
    match Parser::new(&followed).into_offset_iter().last() {
        Some((Event::End(TagEnd::CodeBlock), block)) => {
            let opening = followed[block].trim_start();
            let fence = opening.chars().take_while(|&mark| opening.starts_with(mark));
            format!("{text}\n{}", fence.collect::<String>())
        }
        _ => text,
    }
}
