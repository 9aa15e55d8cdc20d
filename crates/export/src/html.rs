//! One page that runs nothing and loads nothing.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::Block;

const STYLE: &str = include_str!("page.css");
pub const END: &str = "</main></body></html>\n";

pub fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let _ = pulldown_cmark_escape::escape_html(&mut escaped, text);
    escaped
}

pub fn render(block: &Block) -> String {
    match block {
        Block::Heading { title, byline } => {
            let [title, byline] = [title, byline].map(|text| escaped(text));
            format!(
                r#"<!doctype html>
<html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="referrer" content="no-referrer"><title>{title}</title><style>{STYLE}</style></head>
<body><main><h1>{title}</h1><p class="remark">{byline}</p>
"#
            )
        }
        Block::Prompt(text) => format!(
            "<section class=\"prompt\" aria-label=\"User\">{}</section>\n",
            escaped(text.trim())
        ),
        Block::Answer(text) => {
            format!("<section aria-label=\"Assistant\">{}</section>\n", from_markdown(text))
        }
        Block::Remark(text) => format!("<p class=\"remark\">{}</p>\n", escaped(text)),
        Block::Tool(tool) => {
            let texts: String =
                tool.texts().map(|text| format!("<pre>\n{}</pre>", escaped(text))).collect();
            format!("<details>{}{texts}</details>\n", tool.summary())
        }
    }
}

fn from_markdown(text: &str) -> String {
    let mut is_kept = Vec::new();
    let safe = |event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(
            Tag::Link { link_type, dest_url, title, id }
            | Tag::Image { link_type, dest_url, title, id },
        ) => {
            let is_web = ["https://", "http://"].iter().any(|scheme| dest_url.starts_with(scheme));
            is_kept.push(is_web);
            is_web.then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            is_kept.pop()?.then_some(Event::End(TagEnd::Link))
        }
        event => Some(event),
    };
    let (mut html, options) =
        (String::new(), Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    pulldown_cmark::html::push_html(&mut html, Parser::new_ext(text, options).filter_map(safe));
    html
}
