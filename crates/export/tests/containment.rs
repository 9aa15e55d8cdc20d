//! Whatever a text holds, the document around it keeps its shape.
#![allow(clippy::unwrap_used)]

use cotter_conversation::{Body, Cursor, Event, Json};
use cotter_export::{Exporter, Format, Heading, Secrets};
use pulldown_cmark::{Event as Markdown, HeadingLevel, Parser, Tag};

const HOSTILE: [&str; 9] = [
    "```\n</details>\n<script>alert(1)</script>\n````",
    "``\x1b[0m`\n<script>",
    "~~~ never closed",
    "- item\n\n  ```\n  open",
    "<!-- never closed",
    "<div>\n`<script>`\n\n<img src=x onerror=alert(1)>",
    "![leak](https://example.com/pixel) [run](javascript:alert(1))",
    "a\r```\r<script>",
    "</code></summary></title></pre><script>",
];

fn document(format: Format, text: &str) -> String {
    let mut exporter = Exporter::new(format, Secrets::Mask);
    let (text, call_id) = (|| text.to_owned(), || "call".to_owned());
    let mut document =
        exporter.open(Heading { id: text(), agent: "claude".into(), title: Some(text()) });
    for body in [
        Body::User { text: text() },
        Body::Notice { text: "system text".into() },
        Body::ToolCall {
            call_id: call_id(),
            name: text(),
            input: Json::of(&text()),
            parent_call_id: None,
        },
        Body::ToolResult {
            call_id: call_id(),
            text: text(),
            is_error: false,
            parent_call_id: None,
        },
        Body::Error { text: text() },
        Body::Assistant { text: text() },
        Body::User { text: "last".into() },
    ] {
        document += &exporter.add(Event { body, ..Event::reset(Cursor::default()) });
    }
    document + &exporter.close()
}

#[test]
fn markdown_has_only_its_own_html_and_ends_as_it_should() {
    for text in HOSTILE {
        let document = document(Format::Markdown, text);
        let count =
            |is_meant: fn(&Markdown<'_>) -> bool| Parser::new(&document).filter(is_meant).count();
        assert_eq!(
            count(|part| matches!(part, Markdown::Html(_) | Markdown::InlineHtml(_))),
            2,
            "{document}"
        );
        assert_eq!(
            count(|part| matches!(
                part,
                Markdown::Start(Tag::Heading { level: HeadingLevel::H2, .. })
            )),
            2,
            "{document}"
        );
        assert_eq!(count(|part| matches!(part, Markdown::Start(Tag::Image { .. }))), 0);
        assert!(!document.contains("system text"));
    }
}

#[test]
fn a_page_runs_and_loads_nothing() {
    for text in HOSTILE {
        let page = document(Format::Html, text);
        assert!(
            !["<script", "<img", "<!--", "<div", "\"javascript:"]
                .iter()
                .any(|live| page.contains(live)),
            "{page}"
        );
    }
}

#[test]
fn json_is_one_document() {
    let whole: serde_json::Value =
        serde_json::from_str(&document(Format::Json, "TOKEN=abcdefgh")).unwrap();
    assert_eq!(whole["events"].as_array().unwrap().len(), 7);
    let (events, title) = (&whole["events"], &whole["conversation"]["title"]);
    assert_eq!(
        [title, &events[0]["text"], &events[2]["input"], &events[3]["text"]],
        ["TOKEN=[masked]"; 4]
    );
}
