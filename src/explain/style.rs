//! Text for a terminal. What came from the input never reaches that as a control code.

use crate::Colour;
use crate::render::harmless;
use anstyle::AnsiColor;
use irc_ir::{Names, Place};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Heading,
    Faint,
    Name,
    Added,
    Removed,
}

impl Style {
    fn ansi(self) -> anstyle::Style {
        let plain = anstyle::Style::new();
        match self {
            Style::Plain => plain,
            Style::Heading => plain.bold(),
            Style::Faint => plain.dimmed(),
            Style::Name => AnsiColor::Cyan.on_default(),
            Style::Added => AnsiColor::Green.on_default(),
            Style::Removed => AnsiColor::Red.on_default(),
        }
    }
}

pub struct Text {
    out: String,
    colour: Colour,
}

pub type Cell = (Style, String);

impl Text {
    pub fn new(colour: Colour) -> Self {
        Self { out: String::new(), colour }
    }

    pub fn put(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        let style = if self.colour == Colour::On && !text.as_ref().is_empty() { style } else { Style::Plain }.ansi();
        self.out += &format!("{style}{}{style:#}", text.as_ref().chars().map(harmless).collect::<String>());
        self
    }

    pub fn end_line(&mut self) {
        self.out.push('\n');
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        self.put(Style::Plain, text).end_line();
    }

    /// Leaves an empty line after what has gone before.
    pub fn paragraph(&mut self) -> &mut Self {
        self.out.extend((!self.out.is_empty()).then_some('\n'));
        self
    }

    pub fn place(&mut self, place: Option<&Place>) -> &mut Self {
        self.put(Style::Faint, place.map_or_else(String::new, |place| format!(" ({place})")))
    }

    /// Rows whose cells line up. A very long cell does not widen its column.
    pub fn table(&mut self, indent: usize, rows: &[Vec<Cell>]) {
        const WIDEST: usize = 72;
        let width = |cell: &Cell| cell.1.chars().count();
        let column = |at: usize| {
            let cells = rows.iter().filter_map(|row| row.get(at)).map(width);
            cells.filter(|&width| width <= WIDEST).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(column).collect();
        for row in rows {
            let mut gap = indent;
            for (cell, room) in row.iter().zip(&widths) {
                self.put(Style::Plain, " ".repeat(gap)).put(cell.0, &cell.1);
                gap = 2 + room.saturating_sub(width(cell));
            }
            self.end_line();
        }
    }

    pub fn finish(self) -> String {
        self.out
    }
}

/// A function's name as the text form writes it.
pub fn item(name: &str) -> String {
    let mut names = Names::default();
    let name = names.intern(name);
    names.item(name)
}
