//! Finds out whether a chart is repeatable, and whether it passes each parameter on unchanged.
//!
//! Each slot is rendered with two probes, and the spots where the one stands for the other become its placeholders.
//! Further values then have to give just what those placeholders would.

use std::{collections::BTreeMap, num::NonZero, thread, time::Duration};

use super::{
    entry::Chart,
    helm::{Failure, Helm, Schema, Zone},
    output::{Object, Output, Text, difference},
    pattern::{Pattern, is_same},
    templates::Actions,
    values::{Slot, Values},
};
use crate::{
    manifest::Problem,
    pallet::{Limits, ParameterType},
};

pub(super) struct Prober<'a> {
    pub chart: &'a Chart,
    pub helm: &'a Helm<'a>,
    pub values: &'a Values<'a>,
    pub limits: &'a Limits,
}

/// A value to try in one slot.
enum Trial {
    Default(String),
    MadeUp(String),
}

/// Two values that sort side by side, so that as keys they keep their place. A number can be a port.
fn probes(index: usize, slot: &Slot) -> [String; 2] {
    match slot.r#type {
        ParameterType::String => ["a", "b"].map(|end| format!("zq{index}x{end}")),
        ParameterType::Integer => [1, 2].map(|end| (47_310 + 10 * index + end).to_string()),
        ParameterType::Boolean => ["true", "false"].map(String::from),
    }
}

fn trials(slot: &Slot, actions: &Actions) -> Vec<Trial> {
    let made_up: &[&str] = match slot.r#type {
        // The first changes if its case is changed, or it is cut or escaped. The second survives a cast.
        ParameterType::String => &["Zq-Probe.of_a/Value", "4731"],
        ParameterType::Integer => &["1"],
        ParameterType::Boolean => return Vec::new(),
    };
    let made_up = made_up.iter().map(|text| (*text).to_owned()).chain(actions.compared_with(slot));
    slot.default.clone().map(Trial::Default).into_iter().chain(made_up.map(Trial::MadeUp)).collect()
}

impl Prober<'_> {
    /// The chart's objects, and the hooks that were dropped from them.
    pub fn run(&self) -> Result<(Pattern, Vec<Object>), Problem> {
        let slots = &self.values.slots;
        let (firsts, seconds): (Vec<_>, Vec<_>) =
            slots.iter().enumerate().map(|(index, slot)| probes(index, slot).into()).unzip();
        let Output { objects, dropped } = self.render(&firsts, Zone::West).map_err(|failure| self.failed(failure))?;
        let mut pattern = Pattern { objects, probes: firsts, spots: BTreeMap::new() };
        let actions = Actions::of(&self.helm.path, self.limits);
        self.refuse_random(&pattern, &actions)?;
        if !slots.is_empty() {
            self.check_schema(&pattern.probes)?;
            self.locate(&mut pattern, &seconds)?;
            let all = slots
                .iter()
                .enumerate()
                .flat_map(|(index, it)| trials(it, &actions).into_iter().map(move |trial| (index, trial)));
            in_parallel(&Vec::from_iter(all), |(index, trial)| self.try_value(&pattern, *index, trial))?;
            self.try_together(&pattern, &seconds)?;
            self.refuse_unused(&pattern)?;
        }
        Ok((pattern, dropped))
    }

    fn render(&self, texts: &[String], zone: Zone) -> Result<Output, Failure> {
        let schema = if texts.is_empty() { Schema::Checked } else { Schema::Skipped };
        let text = self.helm.template(&self.values.with(texts), schema, zone)?;
        Output::read(&text, self.chart, self.limits).map_err(Failure::Other)
    }

    fn failed(&self, failure: Failure) -> Problem {
        let help = match (&failure, self.names()) {
            (Failure::Refused(said), _) if said.contains("missing in charts/") => {
                "run `helm dependency build` on the chart's folder".to_owned()
            }
            (Failure::Refused(said), _) if said.contains("requires kubeVersion") => {
                "set `kubeVersion` to that of your clusters".to_owned()
            }
            (Failure::Refused(said), _) if said.contains("unknown flag") => "install Helm 3.16 or newer".to_owned(),
            (_, names) if names.is_empty() => "correct the values, or the chart".to_owned(),
            (_, names) => {
                format!("correct the values; if the chart parses or checks {names}, give a fixed value there")
            }
        };
        failure.explain("`helm template` failed", &help)
    }

    fn names(&self) -> String {
        let names = std::collections::BTreeSet::from_iter(self.values.slots.iter().map(|it| format!("`{}`", it.name)));
        Vec::from_iter(names).join(", ")
    }

    fn refuse_random(&self, pattern: &Pattern, actions: &Actions) -> Result<(), Problem> {
        if actions.may_read_the_clock() {
            thread::sleep(Duration::from_secs(1));
        }
        let again = self.render(&pattern.probes, Zone::East).map_err(|failure| self.failed(failure))?.objects;
        let differ = |a: &[Object], b: &[Object]| difference(a, b, &mut is_same);
        let mut fields = match pattern.objects.len() == again.len() {
            true => Vec::from_iter(pattern.objects.chunks(1).zip(again.chunks(1)).filter_map(|(a, b)| differ(a, b))),
            false => Vec::from_iter(differ(&pattern.objects, &again)),
        };
        if fields.is_empty() {
            return Ok(());
        }
        fields.truncate(5);
        let cause =
            format!("the chart of `{}` makes a new value each time, in {}", self.chart.name, fields.join(" and "));
        Err(Problem::manifest(cause).help(
            "each release would change it: set it in the values, or give the chart the name of a Secret of your own",
        ))
    }

    /// The values must fit the chart's schema, but a probe need not.
    fn check_schema(&self, probes: &[String]) -> Result<(), Problem> {
        let slots = &self.values.slots;
        let texts =
            Vec::from_iter(slots.iter().zip(probes).map(|(it, probe)| it.default.as_ref().unwrap_or(probe).clone()));
        let Err(Failure::Refused(said)) = self.helm.template(&self.values.with(&texts), Schema::Checked, Zone::West)
        else {
            return Ok(());
        };
        let probed = Vec::from_iter(slots.iter().filter(|it| it.default.is_none()).flat_map(|it| &it.keys));
        let is_about_a_probe = |line: &str| {
            let path = line.split(": ").next().unwrap_or_default().trim_end_matches('\'');
            let mut keys = path.rsplit(['/', '.', ' ']).filter(|key| key.parse::<usize>().is_err());
            keys.next().is_some_and(|key| probed.iter().any(|it| *it == key))
        };
        // A line that ends in `failed` only heads those below it.
        let faults = said.lines().map(str::trim).filter(|line| line.starts_with("- ") && !line.ends_with("failed"));
        match Vec::from_iter(faults.filter(|line| !is_about_a_probe(line))).join(" ") {
            faults if faults.is_empty() => Ok(()),
            faults => Err(Failure::Refused(faults).explain("the values do not fit the chart's schema", "correct them")),
        }
    }

    /// The objects when one slot has this text, and the others their probes.
    fn render_with(&self, pattern: &Pattern, index: usize, text: &str) -> Result<(Vec<String>, Vec<Object>), Problem> {
        let (mut texts, slot) = (pattern.probes.clone(), &self.values.slots[index]);
        text.clone_into(&mut texts[index]);
        let output = self.render(&texts, Zone::West).map_err(|failure| {
            let doing = format!("the chart of `{}` fails for some values of `{}`", self.chart.name, slot.name);
            failure.explain(&doing, "give the chart a fixed value").at(slot.place.clone())
        })?;
        Ok((texts, output.objects))
    }

    fn locate(&self, pattern: &mut Pattern, seconds: &[String]) -> Result<(), Problem> {
        let found = in_parallel(&Vec::from_iter(seconds.iter().enumerate()), |&(index, second)| {
            let (_, other) = self.render_with(pattern, index, second)?;
            pattern.locate(index, second, &other).map_err(|field| self.changed(pattern, index, "", &field))
        })?;
        for (index, spots) in found.into_iter().enumerate() {
            if spots.into_iter().any(|spot| pattern.spots.insert(spot, index).is_some()) {
                return Err(self.changed(pattern, index, "", "a field that another parameter decides too"));
            }
        }
        Ok(())
    }

    fn try_value(&self, pattern: &Pattern, index: usize, trial: &Trial) -> Result<(), Problem> {
        let (Trial::Default(text) | Trial::MadeUp(text)) = trial;
        let (texts, real) = self.render_with(pattern, index, text)?;
        let (when, agree): (_, fn(Text, Text) -> bool) = match trial {
            Trial::Default(_) => (" when it has its default".to_owned(), is_same),
            Trial::MadeUp(_) => (format!(" when it is `{text}`"), is_same_but_for_quotes),
        };
        let field = difference(&pattern.with(&texts), &real, &mut |a, b| agree(a, b));
        field.map_or(Ok(()), |field| Err(self.changed(pattern, index, &when, &field)))
    }

    /// `or .Values.a .Values.b` shows only when both change.
    fn try_together(&self, pattern: &Pattern, seconds: &[String]) -> Result<(), Problem> {
        if seconds.len() < 2 {
            return Ok(());
        }
        let real = self.render(seconds, Zone::West).map_err(|failure| self.failed(failure))?.objects;
        let Some(field) = difference(&pattern.with(seconds), &real, &mut is_same) else { return Ok(()) };
        let cause =
            format!("the chart of `{}` branches on several of {} together: see {field}", self.chart.name, self.names());
        Err(Problem::parameter(self.restore(pattern, cause)).help("give the chart fixed values for those"))
    }

    fn refuse_unused(&self, pattern: &Pattern) -> Result<(), Problem> {
        let mut slots = self.values.slots.iter().enumerate();
        let Some((_, slot)) = slots.find(|(index, _)| !pattern.spots.values().any(|it| it == index)) else {
            return Ok(());
        };
        let cause = format!("the chart of `{}` puts the parameter `{}` in no object", self.chart.name, slot.name);
        Err(Problem::parameter(cause)
            .at(slot.place.clone())
            .help("check the key's spelling; if the chart only branches on it, give it a fixed value"))
    }

    fn changed(&self, pattern: &Pattern, index: usize, when: &str, field: &str) -> Problem {
        let (slot, chart, field) =
            (&self.values.slots[index], &self.chart.name, self.restore(pattern, field.to_owned()));
        let cause = format!(
            "the chart of `{chart}` does not pass the parameter `{}` on unchanged{when}: see {field}",
            slot.name
        );
        Problem::parameter(cause).at(slot.place.clone()).help(
            "it encodes, hashes, casts or branches on it. Give it a fixed value and let the site patch the field, \
             or put the parameter in a Secret or a ConfigMap of your own",
        )
    }

    /// The text with placeholders again for the probes.
    fn restore(&self, pattern: &Pattern, text: String) -> String {
        let slots = self.values.slots.iter().zip(&pattern.probes).filter(|(it, _)| it.r#type != ParameterType::Boolean);
        slots.fold(text, |text, (slot, probe)| text.replace(probe, &slot.placeholder))
    }
}

/// In a file within a ConfigMap, `toYaml` quotes a string that looks like a number. Most parameters never will.
fn is_same_but_for_quotes(expected: Text, real: Text) -> bool {
    is_same(expected, real) || expected.spelling.replace('"', "") == real.spelling.replace('"', "")
}

/// The results in order, or the first error in that order.
fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    each: impl Fn(&T) -> Result<R, Problem> + Sync,
) -> Result<Vec<R>, Problem> {
    let (mut results, each) = (Vec::new(), &each);
    for batch in items.chunks(thread::available_parallelism().map_or(1, NonZero::get).min(8)) {
        thread::scope(|scope| {
            // As much stack as the main thread has, for documents that are nested up to the limit.
            let spawn = |item| thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, move || each(item));
            for running in Vec::from_iter(batch.iter().map(spawn)) {
                let running = running.map_err(|error| Problem::artifact(format!("no thread can start: {error}")))?;
                results.push(running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok::<_, Problem>(())
        })?;
    }
    Ok(results)
}
