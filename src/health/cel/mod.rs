//! One CEL expression over one object, with the functions that Flux offers and a bound on time and memory.
//!
//! The `cel` crate parses and evaluates. `functions` says what can be called, `meter` rewrites a parsed expression so
//! that each step pays, and `budget` has the prices.

mod budget;
mod functions;
mod meter;

use std::{
    collections::{BTreeSet, HashMap},
    panic::{AssertUnwindSafe, catch_unwind},
};

pub use budget::Budget;
use cel::{
    Context, ExecutionError, IdedExpr,
    common::{
        types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString},
        value::Val,
    },
};
use functions::ENV;
use serde_json::Value;

const MAX_LENGTH: usize = 4096;
const MAX_NESTING: u16 = 32;
/// serde_json reads nothing deeper.
const MAX_OBJECT_DEPTH: usize = 128;
/// The parser and the interpreter recurse in large frames. Only the pages that they touch are ever resident.
const STACK: usize = 32 << 20;

#[derive(Debug)]
pub struct Expression {
    source: Box<str>,
    metered: IdedExpr,
    /// The names that it mentions, so that only those fields of an object are converted.
    names: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {cause}")]
pub struct SyntaxError {
    line: usize,
    column: usize,
    cause: String,
}

/// Why an expression gave no answer. It quotes no value, since the object may be a Secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvaluationError {
    #[error("the object has no `{0}`")]
    Missing(String),
    #[error("it takes too much work; make it loop over less")]
    TooCostly,
    #[error("it gives a value of type {0}, and must give true or false")]
    NotBoolean(String),
    #[error("{0}")]
    Other(String),
}

impl SyntaxError {
    fn at_start(cause: impl Into<String>) -> Self {
        Self { line: 1, column: 1, cause: cause.into() }
    }

    fn at_offset(source: &str, offset: usize, cause: String) -> Self {
        let before = &source[..source.floor_char_boundary(offset)];
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        Self { line: before.matches('\n').count() + 1, column: last_line.chars().count() + 1, cause }
    }

    fn of_parser(errors: cel::ParseErrors) -> Self {
        let Some(first) = errors.errors.into_iter().next() else { return Self::at_start("it cannot be parsed") };
        let [line, column] = [first.pos.0, first.pos.1].map(|number| number.max(1).unsigned_abs());
        if first.msg.to_lowercase().contains("recursion limit") {
            return Self { line, column, cause: meter::TOO_DEEP.into() };
        }
        let cause = first.msg.trim_start_matches("Syntax error: ");
        // What follows is every token of the grammar.
        let cause = cause.split_once(" expecting {").map_or(cause, |(cause, _)| cause);
        Self { line, column, cause: cause.replace("'<EOF>'", "at the end").replace('\n', " ") }
    }
}

impl Expression {
    pub fn compile(source: &str) -> Result<Self, SyntaxError> {
        if source.trim().is_empty() {
            return Err(SyntaxError::at_start("it is empty; write an expression such as `status.phase == 'Ready'`"));
        }
        if source.len() > MAX_LENGTH {
            return Err(SyntaxError::at_start(format!("it is longer than {MAX_LENGTH} bytes; shorten it")));
        }
        let compiled = isolated(|| {
            let parser = ENV.parser().max_recursion_depth(MAX_NESTING).error_recovery_limit(1);
            let (mut metered, positions) = parser.parse_with_source_info(source).map_err(SyntaxError::of_parser)?;
            let names = meter::insert_charges(&mut metered).map_err(|refusal| {
                let (offset, _) = positions.offset_for(refusal.node).unwrap_or_default();
                SyntaxError::at_offset(source, offset as usize, refusal.cause)
            })?;
            Ok(Self { source: source.into(), metered, names })
        });
        compiled.unwrap_or_else(|| Err(SyntaxError::at_start("it cannot be parsed")))
    }

    /// The object's top-level fields are the variables.
    pub fn holds(&self, object: &Value, budget: &Budget) -> Result<bool, EvaluationError> {
        let answer = isolated(|| {
            let mut context = Context::with_env(ENV.clone());
            budget.install(&mut context);
            for (name, field) in self.names.iter().filter_map(|name| Some((name, object.get(name)?))) {
                context.add_variable_as_val(name, convert(field, MAX_OBJECT_DEPTH));
            }
            let value =
                cel::Value::resolve_val(&self.metered, &context).map_err(|error| describe(error, &self.source))?;
            let answer = value.downcast_ref::<CelBool>().map(|answer| *answer.inner());
            answer.ok_or_else(|| EvaluationError::NotBoolean(value.get_type().name().into()))
        });
        if budget.is_spent() {
            return Err(EvaluationError::TooCostly);
        }
        answer.unwrap_or_else(|| Err(EvaluationError::Other("the interpreter broke down".into())))
    }
}

/// Runs the crate's code on a stack of known size. A panic in it costs one answer, and not the watch that asked.
fn isolated<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(|| stacker::grow(STACK, work))).ok()
}

/// Borrows the strings. A whole number is an `int`, as in Kubernetes.
fn convert<'v>(value: &'v Value, depth: usize) -> Box<dyn Val + 'v> {
    match value {
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) if depth > 0 => {
            Box::new(CelList::from(items.iter().map(|item| convert(item, depth - 1)).collect::<Vec<_>>()))
        }
        Value::Object(fields) if depth > 0 => {
            let fields = fields.iter().map(|(name, field)| (CelMapKey::from(name.as_str()), convert(field, depth - 1)));
            Box::new(CelMap::from(fields.collect::<HashMap<_, _>>()))
        }
        _ => Box::new(CelNull),
    }
}

fn describe(error: ExecutionError, source: &str) -> EvaluationError {
    use ExecutionError as E;
    EvaluationError::Other(match error {
        E::NoSuchKey(name) if !source.contains(name.as_str()) => "the object lacks a key that it works out".into(),
        E::NoSuchKey(name) | E::UndeclaredReference(name) => return EvaluationError::Missing(name.to_string()),
        E::NoSuchOverload(_) | E::UnexpectedType { .. } | E::InvalidArgumentCount { .. } => error.to_string(),
        E::FunctionError { function, .. } => format!("`{function}` cannot use what it was given"),
        E::ValuesNotComparable(left, right) => format!("it compares {} with {}", left.type_of(), right.type_of()),
        E::UnsupportedBinaryOperator(name, left, right) => {
            format!("it applies `{name}` to {} and {}", left.type_of(), right.type_of())
        }
        E::IndexOutOfBounds(_) => "an index is beyond the end of its list".into(),
        E::DivisionByZero(_) | E::RemainderByZero(_) => "it divides by zero".into(),
        E::Overflow(..) => "a number overflows".into(),
        _ => "a value has the wrong type".into(),
    })
}
