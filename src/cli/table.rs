//! Aligned columns, for people to read.

use console::{Alignment, measure_text_width, pad_str};

use super::output::{INDENT, SCREEN, wrap};

const LONGEST_CELL: usize = 48;

/// Its columns never narrow, so that rows which are printed later line up.
#[derive(Default)]
pub struct Table {
    widths: Vec<usize>,
    max_width: Option<usize>,
}

impl Table {
    /// A cell that is wider pushes only its own row out of line.
    pub fn with_max_width(max_width: usize) -> Self {
        Self { max_width: Some(max_width), ..Self::default() }
    }

    /// For [`Self::wrapped`].
    pub fn for_screen() -> Self {
        Self::with_max_width(LONGEST_CELL)
    }

    /// Whether it has yet to be asked for lines.
    pub fn is_new(&self) -> bool {
        self.widths.is_empty()
    }

    /// One line for each row. A cell may be coloured.
    pub fn lines<const COLUMNS: usize>(&mut self, rows: &[[String; COLUMNS]]) -> Vec<String> {
        self.widths.resize(COLUMNS, 0);
        for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
            let needed = measure_text_width(cell).min(self.max_width.unwrap_or(usize::MAX));
            self.widths[column] = self.widths[column].max(needed);
        }
        rows.iter().map(|row| self.line(row)).collect()
    }

    /// No line is wider than the screen, and nothing is cut: a last cell that does not fit goes below its row.
    pub fn wrapped<const COLUMNS: usize>(&mut self, rows: &[[String; COLUMNS]]) -> String {
        let lines = self.lines(rows);
        let fit = |(line, row): (String, &[String; COLUMNS])| match row.split_last() {
            Some((last, others)) if measure_text_width(&line) > SCREEN => {
                format!("{}\n{}", wrap(&self.line(others)), wrap(&format!("{INDENT}{last}"))).trim_end().to_owned()
            }
            _ => line,
        };
        lines.into_iter().zip(rows).map(fit).collect::<Vec<_>>().join("\n")
    }

    fn line(&self, row: &[String]) -> String {
        let cells = row.iter().zip(&self.widths).map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(table: &mut Table, rows: &[[&str; 2]]) -> Vec<String> {
        table.lines(&rows.iter().map(|row| row.map(String::from)).collect::<Vec<_>>())
    }

    #[test]
    fn later_rows_line_up_with_earlier_ones() {
        let mut table = Table::default();
        assert_eq!(lines(&mut table, &[["NAME", "STATE"], ["checkout", ""]]), ["NAME      STATE", "checkout"]);
        assert_eq!(lines(&mut table, &[["web", "Ready"]]), ["web       Ready"]);
    }

    #[test]
    fn a_cell_is_as_wide_as_a_terminal_shows_it() {
        let rows = [["\x1b[32mok\x1b[0m", "a"], ["東京", "b"]];
        assert_eq!(lines(&mut Table::default(), &rows), ["\x1b[32mok\x1b[0m    a", "東京  b"]);
    }

    #[test]
    fn a_wrapped_table_fits_the_screen_and_loses_nothing() {
        let rows = [["a", "short"], ["b", &"two-word 東京 ".repeat(40)], [&"n".repeat(253), &"x".repeat(300)]];
        let rows = rows.map(|row| row.map(String::from));
        let text = Table::for_screen().wrapped(&rows);
        assert!(text.lines().all(|line| measure_text_width(line) <= SCREEN), "{text}");
        assert_eq!(text.split_whitespace().collect::<String>(), rows.concat().concat().replace(' ', ""));
        assert_eq!(text.lines().next().unwrap().split_whitespace().collect::<Vec<_>>(), ["a", "short"]);
    }

    #[test]
    fn a_cell_over_the_maximum_is_kept_whole() {
        assert_eq!(lines(&mut Table::with_max_width(3), &[["checkout", "a"], ["x", "b"]]), ["checkout  a", "x    b"]);
    }
}
