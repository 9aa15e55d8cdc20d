//! Tokens and their cost.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use cotter_api::{Grouping, Limit, Report, Row};
use cotter_conversation::Spend;
use cotter_conversation::figures::{cost, counts, rounded};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::table::{self, Cell, folder, line};
use super::{ago, count};
use crate::failure::say;

const BAR: usize = 20;

fn bar(share: f64) -> String {
    let eighths = (share * (BAR * 8) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn label(row: &Row, by: Grouping, zone: &TimeZone) -> String {
    match (by, row.ends_at, row.key.parse()) {
        (Grouping::Project, ..) => folder(&row.key, 40),
        (Grouping::Conversation, ..) => {
            format!("{} {}", line(&row.key, 14), line(row.title.as_deref().unwrap_or_default(), 32))
        }
        (_, Some(end), Ok(start)) => {
            let mark = if end > Timestamp::now() { " (now)" } else { "" };
            format!(
                "{}–{}{mark}",
                zone.to_datetime(start).strftime("%F %R"),
                zone.to_datetime(end).strftime("%R")
            )
        }
        _ => line(&row.key, 40),
    }
}

fn limit(Limit { agent, limit }: &Limit, zone: &TimeZone) -> String {
    let window = match limit.window_minutes {
        Some(minutes @ 1440..) => format!("{}-day ", minutes.div_ceil(1440)),
        Some(minutes) => format!("{}-hour ", minutes.div_ceil(60)),
        None => String::new(),
    };
    let reset = match limit.resets_at {
        Some(at) if at > Timestamp::now() => {
            format!("; resets {}", zone.to_datetime(at).strftime("%F %R"))
        }
        Some(_) => "; it has reset since".to_owned(),
        None => String::new(),
    };
    format!(
        "{agent} {window}limit: {:.0}% used {}{reset}\n",
        limit.used_percent,
        ago(limit.seen_at)
    )
}

fn say_what_is_missing(report: &Report) {
    if !report.unpriced_models.is_empty() {
        let (requests, models) =
            (count(report.total.unpriced_requests, "request"), report.unpriced_models.join(", "));
        say(format_args!(
            "the cost is incomplete: no price is known for {requests} to {models}; [prices] in the config adds one, and needs a rate for each kind of token that was used"
        ));
    }
    if let Some(first) = report.damaged.first() {
        say(format_args!(
            "broken records are not counted, in {}, such as {first}",
            count(report.damaged.len() as u64, "transcript")
        ));
    }
    if report.unrecorded > 0 {
        say(format_args!(
            "usage is not recorded for {}",
            count(report.unrecorded as u64, "conversation")
        ));
    }
}

pub fn table(report: &Report, by: Grouping, zone: &TimeZone) -> io::Result<()> {
    if report.rows.is_empty() {
        say("no usage");
        return Ok(());
    }
    let is_priced = report.total.unpriced_requests == 0;
    let size = |spend: &Spend| {
        if is_priced { spend.cost_usd.unwrap_or(0.0) } else { spend.tokens.total() as f64 }
    };
    let largest = report.rows.iter().map(|row| size(&row.spend)).fold(f64::MIN_POSITIVE, f64::max);
    let cells = |label: &str, spend: &Spend, bar: &str| {
        let shown =
            |count| Cell::number(&if spend.requests > 0 { rounded(count) } else { String::new() });
        let [input, output, read, written] = counts(spend.tokens).map(shown);
        [
            label.into(),
            input,
            output,
            read,
            written,
            Cell::number(&cost(spend)),
            Cell::from(bar).styled(AnsiColor::Cyan.on_default()),
        ]
    };
    let [input, output, read, written, cost] =
        ["INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"].map(Cell::number);
    let scale = if is_priced { "" } else { "TOKENS" };
    let mut rows = vec![[
        <&str>::from(by).to_uppercase().as_str().into(),
        input,
        output,
        read,
        written,
        cost,
        scale.into(),
    ]];
    rows.extend(
        report
            .rows
            .iter()
            .map(|row| cells(&label(row, by, zone), &row.spend, &bar(size(&row.spend) / largest))),
    );
    rows.push(cells("total", &report.total, "").map(|cell| cell.styled(Style::new().bold())));
    let limits: String = report.limits.iter().map(|one| limit(one, zone)).collect();
    write!(
        anstream::stdout(),
        "{}{}{limits}",
        table::render(&rows),
        if limits.is_empty() { "" } else { "\n" }
    )?;
    say_what_is_missing(report);
    Ok(())
}

/// A spreadsheet would run a cell that starts like a formula.
fn inert(text: &str) -> String {
    let text = line(text, usize::MAX);
    if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        format!("'{text}")
    } else {
        text
    }
}

pub fn csv(report: &Report, by: Grouping) -> io::Result<()> {
    let mut out =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    let has_titles = by == Grouping::Conversation;
    let figures = [
        "input",
        "output",
        "cache_read",
        "cache_write",
        "cost_usd",
        "requests",
        "unpriced_requests",
    ];
    out.write_record([by.into()].into_iter().chain(has_titles.then_some("title")).chain(figures))?;
    for Row { key, title, spend, .. } in &report.rows {
        let labels = [inert(key)]
            .into_iter()
            .chain(has_titles.then(|| inert(title.as_deref().unwrap_or_default())));
        let cost = spend.cost_usd.map(|cost| format!("{cost:.6}")).unwrap_or_default();
        let requests = [spend.requests, spend.unpriced_requests].map(|count| count.to_string());
        out.write_record(
            labels
                .chain(counts(spend.tokens).map(|count| count.to_string()))
                .chain([cost])
                .chain(requests),
        )?;
    }
    io::stdout().write_all(&out.into_inner().map_err(csv::IntoInnerError::into_error)?)?;
    say_what_is_missing(report);
    Ok(())
}
