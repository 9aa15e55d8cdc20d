//! Dates as people type them.

use std::ops::Range;

use jiff::civil::{Date, DateTime};
use jiff::{Span, Timestamp, ToSpan, Zoned};

/// A whole day or month, or an instant.
pub fn parse(text: &str, now: &Zoned) -> Result<Range<Timestamp>, String> {
    let lower = text.trim().to_lowercase();
    let instant = |time: Timestamp| time..time;
    let stretch = |first: Date, length: Span| {
        let start = |day: Date| Some(day.to_zoned(now.time_zone().clone()).ok()?.timestamp());
        Some(start(first)?..start(first.checked_add(length).ok()?)?)
    };
    let day = match numbered_day(&lower)? {
        Some(day) => Some(day),
        None => named_day(&lower, now.date()),
    };
    let month = || {
        stretch(
            with_formats(&format!("1 {lower}"), &["%d %Y-%m", "%d %Y/%m", "%d %B %Y", "%d %b %Y"])?,
            1.month(),
        )
    };
    let exact = || {
        let local = || {
            Some(
                text.trim()
                    .parse::<DateTime>()
                    .ok()?
                    .to_zoned(now.time_zone().clone())
                    .ok()?
                    .timestamp(),
            )
        };
        text.trim().parse().ok().or_else(local).map(instant)
    };
    let ago = || {
        let span = if lower == "now" { Span::new() } else { lower.parse::<Span>().ok()?.abs() };
        Some(instant(now.checked_sub(span).ok()?.timestamp()))
    };
    let found =
        day.and_then(|day| stretch(day, 1.day())).or_else(month).or_else(exact).or_else(ago);
    found.ok_or_else(|| format!("{text:?} is not a date; write it as 2027-01-05, 20270105, \"5 Jan 2027\", 7d or yesterday"))
}

/// `%Y` also takes a year of two digits, which nobody means.
fn with_formats(text: &str, formats: &[&str]) -> Option<Date> {
    formats
        .iter()
        .find_map(|format| Date::strptime(format, text).ok().filter(|date| date.year() > 1900))
}

fn numbered_day(text: &str) -> Result<Option<Date>, String> {
    let dashed = text.replace(['/', '.'], "-");
    if let Some(day) = with_formats(&dashed, &["%Y-%m-%d"])
        .or(with_formats(text, &["%Y%m%d"]).filter(|_| text.len() == 8))
    {
        return Ok(Some(day));
    }
    match ["%d-%m-%Y", "%m-%d-%Y"].map(|format| with_formats(&dashed, &[format])) {
        [Some(one), Some(other)] if one != other => Err(format!(
            "{text:?} could be {one} or {other}; write the one that you mean in that way"
        )),
        [None, None]
            if dashed.len() <= 8
                && dashed
                    .split('-')
                    .filter(|part| part.len() <= 2 && part.parse::<u8>().is_ok())
                    .count()
                    == 3 =>
        {
            Err(format!(
                "{text:?} does not say which number is the year; write it as in 2027-01-05"
            ))
        }
        [one, other] => Ok(one.or(other)),
    }
}

/// With no year or week, it is the last such day.
fn named_day(text: &str, today: Date) -> Option<Date> {
    let is_ordinal = |word: &str| word.starts_with(|first: char| first.is_ascii_digit());
    let words = text.split([' ', ',', '-']).filter(|word| !word.is_empty());
    let words = words.map(|word| {
        if is_ordinal(word) { word.trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']) } else { word }
    });
    let text = words.collect::<Vec<_>>().join(" ");
    let in_year =
        |text: &str| with_formats(text, &["%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"]);
    let mut past = today.series(-1.day()).take(366);
    match text.as_str() {
        "today" => Some(today),
        "yesterday" => today.yesterday().ok(),
        _ => in_year(&text).or_else(|| {
            let is_named = |day: &Date| {
                ["%A", "%a", "%-d %B", "%-d %b", "%B %-d", "%b %-d", "%b %d", "%d %b"]
                    .iter()
                    .any(|format| day.strftime(format).to_string().eq_ignore_ascii_case(&text))
            };
            past.find(is_named)
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<[String; 2], String> {
        let now: Zoned = "2027-01-20T12:00+09:00[+09:00]".parse().unwrap();
        let local =
            |time: Timestamp| now.time_zone().to_datetime(time).strftime("%F %R").to_string();
        parse(text, &now).map(|range| [range.start, range.end].map(local))
    }

    #[test]
    fn each_spelling_of_a_day_is_that_whole_day_in_the_users_zone() {
        for text in [
            "2027-01-19",
            "20270119",
            "2027/1/19",
            " 2027.01.19 ",
            "19.01.2027",
            "1/19/2027",
            "Yesterday",
            "tuesday",
            "Tue",
            "19 Jan 2027",
            "January 19th, 2027",
            "19-JAN-2027",
            "jan 19",
        ] {
            assert_eq!(read(text).unwrap(), ["2027-01-19 00:00", "2027-01-20 00:00"], "{text}");
        }
        assert_eq!(read("2026-12").unwrap(), ["2026-12-01 00:00", "2027-01-01 00:00"]);
    }

    #[test]
    fn a_span_or_a_time_is_an_instant() {
        for text in ["7d", "1w", "7 days ago", "168H", "2027-01-13 12:00", "2027-01-13T03:00:00Z"] {
            assert_eq!(read(text).unwrap(), ["2027-01-13 12:00"; 2], "{text}");
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_the_reason() {
        for (text, reason) in [
            ("01/02/2027", "2027-02-01 or 2027-01-02"),
            ("01/02/27", "which number is the year"),
            ("7", "not a date"),
            ("2027-02-30", "not a date"),
            ("", "not a date"),
        ] {
            assert!(read(text).unwrap_err().contains(reason), "{text}");
        }
    }
}
