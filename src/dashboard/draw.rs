//! Paints the board. Whatever colour says, a word or a mark says too.

use std::time::Instant;

use ansi_to_tui::IntoText;
use cotter_api::Card;
use cotter_conversation::figures;
use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Text};
use ratatui::widgets::{
    Block, Borders, Cell, Clear, Padding, Paragraph, Row, Table, TableState, Wrap,
};
use unicode_width::UnicodeWidthStr;

use super::board::{Board, Item, Mode, Purpose};
use super::keys::HELP;
use super::preview::Side;
use crate::show::table::{folder, line};
use crate::show::{counts, sessions, status};

/// Columns from which the preview is beside the list, and not below it.
const WIDE: u16 = 150;
/// With fewer, too little of a request is seen to answer it.
const FEWEST_REQUEST_ROWS: u16 = 5;
const LONGEST_CELL: usize = 200;

fn coloured(text: &str) -> Text<'static> {
    text.into_text().unwrap_or_default()
}

/// In minutes at the finest, so that nothing need be drawn each second.
fn age(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_mins() {
        ..1 => "<1m".to_owned(),
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..1440 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

fn row(item: Item<'_>) -> Row<'static> {
    let plain = |text: &str| Cell::from(line(text, LONGEST_CELL));
    let right = |text: String| Cell::from(Line::from(text).right_aligned());
    let last_part = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    Row::new(match item {
        Item::Session(Card { session, project, topic, last_line, since, .. }) => {
            let (style, request) = (
                sessions::style(session),
                session.status.attention.as_ref().map(|attention| &attention.reason),
            );
            let command = session.argv.join(" ");
            let about = request
                .or(topic.as_ref())
                .or(last_line.as_ref())
                .or(Some(&session.title).filter(|title| !title.is_empty()))
                .unwrap_or(&command);
            let place = session.worktree.as_ref().map_or_else(
                || last_part(project),
                |worktree| format!("{}/{worktree}", last_part(project)),
            );
            [
                plain(&session.label()).bold(),
                coloured(&format!("{style}{}{style:#}", sessions::status(session))).into(),
                right(age(*since)).dim(),
                plain(&place),
                right(session.usage.map(|usage| figures::cost(&usage.spend)).unwrap_or_default())
                    .dim(),
                plain(about),
            ]
        }
        Item::Past(past) => [
            plain(&past.agent),
            plain(if past.running { "running" } else { "" }),
            right(age(past.updated_at)).dim(),
            plain(&last_part(past.project.as_deref().unwrap_or_default())),
            right(
                Some(&past.spend)
                    .filter(|spend| spend.requests > 0)
                    .map(figures::cost)
                    .unwrap_or_default(),
            )
            .dim(),
            plain(past.name.as_ref().or(past.title.as_ref()).unwrap_or(&past.id)),
        ],
    })
}

/// Returns the first row that is shown. Only those that fit are made.
fn list(frame: &mut Frame<'_>, area: Rect, board: &Board, items: &[Item<'_>]) -> usize {
    let (place, height) = (board.place_in(items).unwrap_or(0), usize::from(area.height).max(1));
    let first = board
        .rows
        .1
        .min(items.len().saturating_sub(height))
        .clamp((place + 1).saturating_sub(height), place);
    if items.is_empty() {
        let words = match (&board.past, board.filter.is_empty()) {
            (_, false) => "Nothing matches; Esc clears the filter.",
            (Some(_), _) => "There are no past conversations.",
            (None, _) => "No sessions. n starts one, and h resumes a past conversation.",
        };
        frame.render_widget(Line::from(format!("  {words}")), area);
    }
    let name = |item: &Item<'_>| {
        if let Item::Session(card) = item { card.session.label().width() } else { 8 }
    };
    let names = items.iter().map(name).max().unwrap_or(0).min(usize::from(area.width / 4)) as u16;
    let widths = [Length(names), Length(10), Length(4), Length(area.width / 6), Length(8), Fill(1)];
    let table = Table::new(items.iter().skip(first).take(height).copied().map(row), widths)
        .highlight_symbol("› ")
        .row_highlight_style(Style::new().reversed());
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(place - first));
    first
}

/// Returns the id of the request that it has shown.
fn preview(frame: &mut Frame<'_>, area: Rect, board: &Board, borders: Borders) -> Option<String> {
    let (item, side) = (board.chosen()?, board.previewed()?.side);
    let (cwd, session) = match item {
        Item::Session(card) => (card.session.cwd.as_str(), Some(&card.session)),
        Item::Past(past) => (past.cwd.as_deref().unwrap_or_default(), None),
    };
    let title = format!(
        " {} · {} ",
        if side == Side::Screen { "screen" } else { "conversation" },
        folder(cwd, 50)
    );
    let block = Block::new()
        .borders(borders)
        .border_style(Style::new().dim())
        .title(title)
        .padding(Padding::horizontal(1));
    let inner = block.inner(area);
    frame.render_widget(block, area);

    let request = session.and_then(|session| session.status.attention.as_ref());
    let notes =
        session.and_then(|session| session.note.as_ref()).map(|note| line(note, usize::MAX) + "\n");
    let foot = Paragraph::new(coloured(
        &(notes.unwrap_or_default() + &request.map(status::request).unwrap_or_default()),
    ))
    .wrap(Wrap { trim: false });
    let foot_rows = foot.line_count(inner.width) as u16
        * u16::from(request.is_some() || session.is_some_and(|session| session.note.is_some()));
    let [above, below] = Layout::vertical([Fill(1), Max(foot_rows)]).areas(inner);
    let mut body = Paragraph::new(coloured(board.preview.trim_end()));
    if side != Side::Screen {
        body = body.wrap(Wrap { trim: false });
    }
    let hidden = body.line_count(above.width).saturating_sub(above.height.into());
    frame.render_widget(body.scroll((hidden as u16, 0)), above);
    frame.render_widget(foot, below);
    if foot_rows > below.height && below.height > 0 {
        let last = Rect { y: below.bottom() - 1, height: 1, ..below };
        frame.render_widget(Clear, last);
        frame.render_widget(Line::from("… there is more of it; Enter shows all").reversed(), last);
    }
    request
        .filter(|_| below.height >= foot_rows.min(FEWEST_REQUEST_ROWS))
        .map(|request| request.request_id.clone())
}

fn foot(frame: &mut Frame<'_>, area: Rect, board: &Board) {
    let name = |id| board.cards.get(id).map_or("", |card: &Card| card.session.name.as_str());
    let hints = match &board.mode {
        Mode::Typing(purpose, input) => {
            let label = match purpose {
                Purpose::Filter => "/".to_owned(),
                Purpose::Prompt(id) => format!("prompt {}: ", line(name(id), 20)),
                Purpose::Answer(id, _) => format!("answer {}: ", line(name(id), 20)),
                Purpose::Start(cwd, host) => format!(
                    "in {}: cotter new ",
                    cotter_hosts::on_host(host.as_deref(), folder(cwd, 24))
                ),
            };
            let [start, field] =
                Layout::horizontal([Length(label.width() as u16), Fill(1)]).areas(area);
            let before =
                line(&input.value().chars().take(input.cursor()).collect::<String>(), usize::MAX)
                    .width()
                    .min(u16::MAX.into()) as u16;
            let scroll = before.saturating_sub(field.width.saturating_sub(1));
            frame.render_widget(label.bold(), start);
            frame.render_widget(
                Paragraph::new(line(input.value(), usize::MAX)).scroll((0, scroll)),
                field,
            );
            return frame.set_cursor_position((field.x + before - scroll, field.y));
        }
        Mode::ConfirmingKill(id) => {
            return frame.render_widget(
                format!("Kill {}? y does; any other key does not", line(name(id), 30)).bold(),
                area,
            );
        }
        Mode::Help => "any key goes back",

        Mode::Browsing if board.past.is_some() => "Enter resume  / filter  Esc back",
        Mode::Browsing
            if board.chosen_card().is_some_and(|card| card.session.status.question().is_some()) =>
        {
            "y approve  d deny  1-9 option  p words  Tab next  Enter attach  ? help  q quit"
        }
        Mode::Browsing => {
            "Enter attach  p prompt  n new  s sleep  x kill  h history  / filter  ? help"
        }
    };
    frame.render_widget(hints.dim(), area);
}

pub fn draw(frame: &mut Frame<'_>, board: &mut Board) {
    let width = frame.area().width.max(1);
    let message = Paragraph::new(line(&board.message, usize::MAX)).bold().wrap(Wrap { trim: true });
    let message_rows =
        if board.message.is_empty() { 0 } else { message.line_count(width).min(4) as u16 };
    let [head, body, said, last] =
        Layout::vertical([Length(1), Fill(1), Length(message_rows), Length(1)]).areas(frame.area());
    frame.render_widget(message, said);
    let all: Vec<_> = board.cards.values().map(|card| &card.session).collect();
    let summary = if board.past.is_some() {
        "past conversations".to_owned()
    } else {
        counts::line(counts::SUMMARY, &all).unwrap_or_default()
    };
    let filter = if board.filter.is_empty() {
        String::new()
    } else {
        format!("  /{}", line(&board.filter, 30))
    };
    frame.render_widget(Line::from(vec!["cotter  ".bold(), summary.into(), filter.bold()]), head);
    foot(frame, last, board);
    if matches!(board.mode, Mode::Help) {
        board.shown_request = None;
        return frame.render_widget(
            Table::new(
                HELP.map(|(keys, what)| Row::new([keys.bold(), what.into()])),
                [Length(9), Fill(1)],
            )
            .block(Block::new().padding(Padding::new(2, 0, 1, 0))),
            body,
        );
    }

    let items = board.items();
    let ([rows, rest], borders) = match width {
        WIDE.. => (Layout::horizontal([Fill(1), Fill(1)]).spacing(1).areas(body), Borders::LEFT),
        _ => (
            Layout::vertical([
                Length((items.len().max(1) as u16).min(body.height * 2 / 5).max(1)),
                Fill(1),
            ])
            .areas(body),
            Borders::TOP,
        ),
    };
    let (first, request) = (list(frame, rows, board, &items), preview(frame, rest, board, borders));
    board.rows = (rows, first);
    if board.shown_request.as_ref().map(|(id, _)| id) != request.as_ref() {
        board.shown_request = request.map(|id| (id, Instant::now()));
    }
}
