//! JSON to YAML in kubectl's layout, as a stream: no tree of values is built, and no line is folded.

use std::fmt;

use serde::{
    Deserializer, Serialize,
    de::{DeserializeSeed, MapAccess, SeqAccess, Visitor},
};

use super::quote::{Spelling, push_quoted, spelling};

/// YAML allows a key 1,024 characters on its line, and a longer one needs a `?`.
const LONGEST_KEY: usize = 1000;

/// One document with sorted keys, no `---`, and a final line end.
///
/// # Panics
/// If `value` is no JSON value, as a map whose keys are not strings is not.
pub fn to_yaml(value: &impl Serialize) -> String {
    let mut out = String::new();
    let written = serde_json::to_value(value).and_then(|value| Writer::root(&mut out).deserialize(value));
    written.expect("only JSON values are written as YAML");
    out
}

/// Appends one document, with its keys in the order of the JSON. The caller must have bounded its depth.
pub fn push_as_yaml(out: &mut String, json: &[u8]) -> serde_json::Result<()> {
    let mut json = serde_json::Deserializer::from_slice(json);
    json.disable_recursion_limit();
    Writer::root(out).deserialize(&mut json)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Root,
    Key,
    Value,
    Item,
}

/// Writes one value and its line end, or one key and its colon.
struct Writer<'a> {
    out: &'a mut String,
    position: Position,
    /// The column of the key or the dash that the value follows.
    column: usize,
    /// What comes before a key or a dash. It is written only once there turns out to be one.
    lead: Lead,
}

#[derive(Clone, Copy)]
enum Lead {
    Nothing,
    Indent,
    NewLine,
}

impl<'a> Writer<'a> {
    fn root(out: &'a mut String) -> Self {
        Self { out, position: Position::Root, column: 0, lead: Lead::Nothing }
    }

    /// A key or an item of the collection that this writer is at.
    fn member(&mut self, position: Position, is_first: bool) -> Writer<'_> {
        let column = match (self.position, position) {
            (Position::Root, _) | (Position::Value, Position::Item) => self.column,
            _ => self.column + 2,
        };
        let lead = match self.position {
            _ if !is_first => Lead::Indent,
            Position::Value => Lead::NewLine,
            _ => Lead::Nothing,
        };
        Writer { out: self.out, position, column, lead }
    }

    fn indent(&mut self, column: usize) {
        const SPACES: &str = "                                ";
        (0..column / SPACES.len()).for_each(|_| self.out.push_str(SPACES));
        self.out.push_str(&SPACES[..column % SPACES.len()]);
    }

    fn line<E>(self, write: impl FnOnce(&mut String)) -> Result<(), E> {
        if self.position == Position::Value {
            self.out.push(' ');
        }
        write(self.out);
        self.out.push('\n');
        Ok(())
    }

    fn word<E>(self, word: &str) -> Result<(), E> {
        self.line(|out| out.push_str(word))
    }

    fn key(mut self, text: &str) {
        let start = self.out.len();
        match spelling(text) {
            Spelling::Plain => self.out.push_str(text),
            Spelling::Quoted | Spelling::Block => push_quoted(self.out, text),
        }
        if self.out.len() - start > LONGEST_KEY {
            self.out.insert_str(start, "? ");
            self.out.push('\n');
            self.indent(self.column);
        }
        self.out.push(':');
    }

    fn block(mut self, text: &str) {
        self.out.push_str(if self.position == Position::Value { " |" } else { "|" });
        // Else the first line's own indentation would be taken for the block's.
        if text.trim_start_matches('\n').starts_with([' ', '\t']) {
            self.out.push('2');
        }
        self.out.push_str(match text.as_bytes() {
            [.., b'\n', b'\n'] => "+\n",
            [.., b'\n'] => "\n",
            _ => "-\n",
        });
        for line in text.split_terminator('\n') {
            if !line.is_empty() {
                self.indent(self.column + 2);
            }
            self.out.extend([line, "\n"]);
        }
    }
}

impl<'de> DeserializeSeed<'de> for Writer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(mut self, json: D) -> Result<(), D::Error> {
        match self.lead {
            Lead::Nothing => {}
            Lead::Indent => self.indent(self.column),
            Lead::NewLine => {
                self.out.push('\n');
                self.indent(self.column);
            }
        }
        if self.position == Position::Item {
            self.out.push_str("- ");
        }
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Writer<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.word("null")
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.word(if value { "true" } else { "false" })
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.word(&value.to_string())
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.word(&value.to_string())
    }

    /// To YAML 1.1, a float has a point, and its exponent a sign.
    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        let text = format!("{value:?}");
        let Some((digits, exponent)) = text.split_once('e') else { return self.word(&text) };
        let (point, sign) =
            (if digits.contains('.') { "" } else { ".0" }, if exponent.starts_with('-') { "" } else { "+" });
        self.word(&format!("{digits}{point}e{sign}{exponent}"))
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        if self.position == Position::Key {
            self.key(text);
            return Ok(());
        }
        match spelling(text) {
            Spelling::Plain => self.word(text),
            Spelling::Block if self.position != Position::Root => {
                self.block(text);
                Ok(())
            }
            Spelling::Quoted | Spelling::Block => self.line(|out| push_quoted(out, text)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let mut is_empty = true;
        while items.next_element_seed(self.member(Position::Item, is_empty))?.is_some() {
            is_empty = false;
        }
        if is_empty { self.word("[]") } else { Ok(()) }
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        let mut is_empty = true;
        while entries.next_key_seed(self.member(Position::Key, is_empty))?.is_some() {
            entries.next_value_seed(Writer { lead: Lead::Nothing, ..self.member(Position::Value, false) })?;
            is_empty = false;
        }
        if is_empty { self.word("{}") } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::{super::read_values, *};

    #[test]
    fn the_layout_is_kubectl_s() {
        let value = json!({"spec": {"args": ["on", "007", "run"], "script": "a\nb\n", "none": {}}});
        let yaml = "spec:\n  args:\n  - \"on\"\n  - \"007\"\n  - run\n  none: {}\n  script: |\n    a\n    b\n";
        assert_eq!(to_yaml(&value), yaml);
    }

    #[test]
    fn collections_nest_under_a_dash_on_its_line() {
        let value = json!([[1, [-2.5e30]], [], {"a": [{"b": " x\n\ny"}], "c": null}, "z\n\n"]);
        let yaml = "- - 1\n  - - -2.5e+30\n- []\n- a:\n  - b: |2-\n       x\n\n      y\n  c: null\n- |+\n  z\n\n";
        assert_eq!(to_yaml(&value), yaml);
    }

    #[test]
    fn a_key_too_long_for_its_line_reads_back() {
        for key in ["k".repeat(1025), "\0".repeat(200)] {
            let value = json!({&key: {&key: [{&key: "a\nb", "z": 1}]}});
            assert_eq!(read_values("a.yaml", to_yaml(&value).as_bytes()), Ok(vec![value]));
        }
    }

    #[test]
    fn a_key_that_looks_like_a_separator_reads_back() {
        let value = json!({"---#a": "b"});
        assert_eq!(read_values("a.yaml", to_yaml(&value).as_bytes()), Ok(vec![value]));
    }

    fn text() -> impl Strategy<Value = String> {
        prop_oneof![
            "[-+._0-9exXoOb]{0,5}",
            "(y|n|on|~|null|=|<<|---|\\.\\.\\.|\\.inf)",
            "[-a \t\r\n:#'\"\\\\|>?&*!%@`{\\[,\u{85}\u{a0}\u{2028}\u{feff}\u{fffe}\u{7f}\0é]{0,6}",
            "[a \n\t#-]{0,10}",
            any::<String>(),
        ]
    }

    fn value() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            6 => text().prop_map(Value::from),
            1 => any::<i64>().prop_map(Value::from),
            1 => any::<Option<bool>>().prop_map(Value::from),
            1 => (any::<i32>(), 1..30).prop_map(|(n, scale)| json!((f64::from(n) + 0.5) / 2f64.powi(scale))),
        ];
        leaf.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_written_reads_back_the_same(value in value()) {
            let value = json!({"v": value});
            let (yaml, mut streamed) = (to_yaml(&value), String::new());
            push_as_yaml(&mut streamed, value.to_string().as_bytes()).unwrap();
            prop_assert_eq!(&streamed, &yaml);
            prop_assert_eq!(read_values("a.yaml", yaml.as_bytes()), Ok(vec![value]), "{:?}", yaml);
        }
    }
}
