//! Aligned columns, for people to read.

use console::{Alignment, measure_text_width, pad_str};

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
    fn a_cell_over_the_maximum_is_kept_whole() {
        assert_eq!(lines(&mut Table::with_max_width(3), &[["checkout", "a"], ["x", "b"]]), ["checkout  a", "x    b"]);
    }
}
