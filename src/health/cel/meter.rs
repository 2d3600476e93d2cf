//! Rewrites a parsed expression so that it pays for its work, and refuses a call that could never succeed.

use std::{collections::BTreeSet, mem};

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators},
};

use super::{
    budget::{METHOD, PAY, PAY_LOOP, PAY_STEP, PREPAY, worst_case},
    functions::ENV,
};

/// The parser bounds brackets and chains each by themselves, and the two multiply.
const MAX_DEPTH: usize = 64;
pub const TOO_DEEP: &str = "it is nested too deeply; simplify it";
/// Where `all`, `map` and the other macros keep their result so far.
const ACCUMULATOR: &str = "@result";

pub struct Refusal {
    pub node: u64,
    pub cause: String,
}

/// Gives the names that the expression mentions.
pub fn insert_charges(root: &mut IdedExpr) -> Result<BTreeSet<String>, Refusal> {
    let mut meter = Meter::default();
    meter.whole(root)?;
    Ok(meter.names)
}

#[derive(Default)]
struct Meter {
    names: BTreeSet<String>,
    depth: usize,
    nodes: i64,
}

impl Meter {
    /// A node whose value is used as a whole.
    fn whole(&mut self, node: &mut IdedExpr) -> Result<(), Refusal> {
        let is_free = match &node.expr {
            Expr::Literal(LiteralValue::String(text)) => text.inner().len() <= 64,
            Expr::Literal(literal) => !matches!(literal, LiteralValue::Bytes(_)),
            Expr::List(list) => list.elements.is_empty(),
            // The interpreter knows a macro's step by its shape, and would otherwise copy the list at each turn.
            _ => accumulates(node),
        };
        self.children(node)?;
        if !is_free {
            *node = charge(PAY, mem::take(node), None);
        }
        Ok(())
    }

    /// A node of which a field or an item is taken.
    fn container(&mut self, node: &mut IdedExpr) -> Result<(), Refusal> {
        if !matches!(node.expr, Expr::Ident(_) | Expr::Select(_)) {
            return self.whole(node);
        }
        self.children(node)?;
        *node = charge(PAY_STEP, mem::take(node), None);
        Ok(())
    }

    fn children(&mut self, node: &mut IdedExpr) -> Result<(), Refusal> {
        let id = node.id;
        let refuse = |cause: &str| Err(Refusal { node: id, cause: cause.into() });
        if self.depth == MAX_DEPTH {
            return refuse(TOO_DEEP);
        }
        self.depth += 1;
        self.nodes += 1;
        match &mut node.expr {
            Expr::Literal(_) => {}
            Expr::Ident(name) => _ = self.names.insert(name.trim_start_matches('.').into()),
            Expr::Select(select) => self.container(&mut select.operand)?,
            Expr::Call(call) => self.call(id, call)?,
            Expr::List(list) => list.elements.iter_mut().try_for_each(|element| self.whole(element))?,
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    let EntryExpr::MapEntry(entry) = &mut entry.expr else { return refuse("it cannot be parsed") };
                    self.whole(&mut entry.key)?;
                    self.whole(&mut entry.value)?;
                }
            }
            Expr::Comprehension(it) => {
                for part in [&mut it.iter_range, &mut it.accu_init, &mut it.result] {
                    self.whole(part)?;
                }
                let before = self.nodes;
                self.whole(&mut it.loop_step)?;
                // A node that fails never reaches its own charge, and `all` and `exists` go on after a failure.
                let nodes = literal(id, LiteralValue::Int((self.nodes - before).into()));
                it.iter_range = charge(PAY_LOOP, mem::take(&mut it.iter_range), Some(nodes));
            }
            Expr::Struct(_) => return refuse("there are no message types; write a map, such as `{'name': 1}`"),
            Expr::Unspecified => return refuse("it cannot be parsed"),
        }
        self.depth -= 1;
        Ok(())
    }

    fn call(&mut self, id: u64, call: &mut CallExpr) -> Result<(), Refusal> {
        // `sets.contains(a, b)` is parsed as a method of a variable `sets`.
        if let Some(Expr::Ident(library)) = call.target.as_ref().map(|target| &target.expr)
            && let name = format!("{library}.{}", call.func_name)
            && ENV.function(&name).is_some()
        {
            (call.func_name, call.target) = (name, None);
        }
        let name = call.func_name.as_str();
        if name.starts_with(char::is_alphabetic) && ENV.function(name).is_none() {
            let cause = format!("there is no function `{name}` that takes these arguments; check its spelling");
            return Err(Refusal { node: id, cause });
        }
        let takes_part = [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT].contains(&name);
        let appends = name == operators::ADD && call.args.first().is_some_and(accumulates);
        for (index, operand) in call.target.as_deref_mut().into_iter().chain(&mut call.args).enumerate() {
            match index {
                0 if takes_part => self.container(operand)?,
                1 if appends => self.children(operand)?,
                _ => self.whole(operand)?,
            }
        }
        if worst_case(name).is_some() {
            let style = if call.target.is_some() { METHOD } else { "" };
            let callee = [mem::replace(&mut call.func_name, PREPAY.into()), style.into()];
            let callee = callee.map(|text| literal(id, LiteralValue::String(text.into())));
            let receiver = call.target.take().map(|target| *target);
            call.args = receiver.into_iter().chain(mem::take(&mut call.args)).chain(callee).collect();
        }
        Ok(())
    }
}

fn accumulates(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::Ident(name) => name == ACCUMULATOR,
        Expr::Call(call) => call.args.iter().any(accumulates),
        _ => false,
    }
}

fn literal(id: u64, value: LiteralValue) -> IdedExpr {
    IdedExpr { id, expr: Expr::Literal(value) }
}

fn charge(function: &str, node: IdedExpr, detail: Option<IdedExpr>) -> IdedExpr {
    let (id, args) = (node.id, detail.into_iter().chain([node]).collect());
    IdedExpr { id, expr: Expr::Call(CallExpr { func_name: function.into(), target: None, args }) }
}
